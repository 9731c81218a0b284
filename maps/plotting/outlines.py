"""The frame and the boundary lines that go with a grid, for any way of drawing it."""

from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import shapely

from maps.boundaries import counties, states
from maps.grid import CELL, Grid
from maps.region import Region

_COUNTIES_BELOW_METRES = 900_000


@dataclass(frozen=True)
class Outlines:
    """Lines in EPSG:5070, and the `frame` to show: west, south, east, north."""

    frame: tuple[float, float, float, float]
    counties: shapely.Geometry
    states: shapely.Geometry
    region: shapely.Geometry

    @classmethod
    def around(cls, grid: Grid) -> "Outlines":
        """Return the lines near a grid. Counties appear only on a map small enough for them."""
        west, south, east, north = grid.bounds
        span = max(east - west, north - south)
        margin = min(CELL, span / 20)
        # A long thin region gets some of its surroundings, so that panels keep a usable shape.
        wider = margin + max(0, (north - south) / 1.8 - (east - west)) / 2
        taller = margin + max(0, (east - west) / 2.6 - (north - south)) / 2
        frame = (west - wider, south - taller, east + wider, north + taller)
        county_lines = shapely.MultiLineString()
        if span < _COUNTIES_BELOW_METRES:
            county_lines = _county_lines(grid.region)
        state_lines = _edges(states(), frame)
        lines = (county_lines, state_lines, grid.region.geometry.boundary)
        return cls(frame, *(shapely.simplify(line, span / 3000) for line in lines))

    def with_counties(self, grid: Grid) -> "Outlines":
        """Return the same lines with the counties', whatever the size of the map."""
        if not self.counties.is_empty:
            return self
        return replace(self, counties=_county_lines(grid.region))

    def coarsened(self, pixels: float) -> "Outlines":
        """Return the lines without the detail that a map so many pixels wide cannot show."""
        tolerance = (self.frame[2] - self.frame[0]) / pixels / 2
        lines = (self.counties, self.states, self.region)
        return Outlines(self.frame, *shapely.simplify(lines, tolerance, preserve_topology=False))


def _county_lines(region: Region) -> shapely.Geometry:
    """Return the outlines of the counties in a region. Shared edges come twice, as one stroke."""
    shapes = counties().geometry
    if region.states:
        lines = shapes[counties()["state"].isin(region.states)].boundary.to_numpy()
    else:
        near = shapes[shapely.intersects(region.geometry, shapes.to_numpy())]
        lines = near.boundary.intersection(region.geometry).to_numpy()
    parts = shapely.get_parts(lines)
    return shapely.MultiLineString(list(parts[shapely.length(parts) > 0]))


def _edges(areas: gpd.GeoDataFrame, frame: tuple[float, float, float, float]) -> shapely.Geometry:
    """Return each shared edge once."""
    near = areas.geometry[areas.intersects(shapely.box(*frame))]
    return shapely.line_merge(shapely.clip_by_rect(near.boundary.union_all(), *frame))


def polylines(lines: shapely.Geometry) -> list[np.ndarray]:
    """Return the vertices of each line, with shape (points, 2)."""
    parts = shapely.get_parts(lines)
    return [shapely.get_coordinates(part) for part in parts if part.length > 0]
