"""Means of gridded fields over states, counties or any other areas, by area or by population."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike
from rasterio import Affine, features
from scipy.sparse import csr_array, diags_array, vstack
from scipy.spatial import KDTree

from maps.boundaries import counties, nation
from maps.grid import CELL, Grid

PIXEL = CELL / 10  # metres: the side of a pixel of population
NEAREST_METRES = 60_000
"""Run folders of formats 1 and 2 lack the cells whose centre is at sea. There a coastal area takes
the nearest cell within this distance, which reaches Nantucket and the San Juan Islands."""
_SLIVER = 1e-6  # A smaller share of a county is rounding along a shared border.
_FIELDS_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class CountyWeights:
    """A weight for each county by FIPS code, and the file's codes that name no county."""

    counts: pd.Series
    unmatched: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class RasterWeights:
    """Counts on 2 km pixels of EPSG:5070."""

    counts: np.ndarray
    transform: Affine


Weights = CountyWeights | RasterWeights


def national_pixels() -> tuple[Affine, tuple[int, int]]:
    """Return the transform and the shape of the pixels that cover the contiguous US."""
    west, south, east, north = np.array(nation().bounds) // CELL * CELL + [0, 0, CELL, CELL]
    shape = round((north - south) / PIXEL), round((east - west) / PIXEL)
    return Affine(PIXEL, 0, west, 0, -PIXEL, north), shape


@dataclass(frozen=True, eq=False)
class Zones:
    """The weight of each cell in each area. Make one with `Zones.of`.

    Every matrix has a row for each of `areas`, and a column for each cell that has values.
    `overlaps` holds the square metres that they share. `area_weights` is the same, except that an
    area with no overlap may have its nearest cell. `people` has each area's people on each cell,
    and `population` their number, with any who live far from every cell.
    """

    areas: gpd.GeoSeries
    cells: "_Cells"
    overlaps: csr_array
    area_weights: csr_array
    people: csr_array
    population: np.ndarray

    @classmethod
    def of(
        cls, areas: gpd.GeoSeries, grid: Grid, filled: np.ndarray, weights: Weights | None = None
    ) -> Self:
        """Weight the cells where `filled` is true by overlap with each area, or by population.

        Only an area's part in the grid's region counts. If it has no population it is weighted
        by area.
        """
        whole_shapes = areas.to_numpy()
        shapes = clip(whole_shapes, grid)
        cells = _Cells(grid, filled)
        overlaps = cells.overlaps(shapes)
        area_weights = cells.or_nearest(overlaps, shapes)
        if weights is None:
            people = 0 * overlaps
            population = np.zeros(len(areas))
        elif isinstance(weights, RasterWeights):
            rows, totals = zip(*(cells.raster_people(weights, s) for s in shapes), strict=True)
            people = vstack(rows, format="csr")
            population = np.array(totals)
        elif _are_counties(areas):  # No cutting is needed, which is 2.5 times as fast nationally.
            share_in_region = _ratio(shapely.area(shapes), shapely.area(whole_shapes))
            counts = weights.counts.reindex(areas.index, fill_value=0).to_numpy()
            population = counts * share_in_region
            people = _spread(population, area_weights)
        else:
            people, population = cells.county_people(weights, shapes)
        return cls(areas, cells, overlaps, area_weights, people, population)

    def joined(self, areas: gpd.GeoSeries, parents: ArrayLike) -> "Zones":
        """Return the zones of `areas` that these make up exactly, without measuring them again.

        `parents` has, for each of these, the index label of the area that it is part of.
        """
        add_up = _membership(areas.index.get_indexer(parents), len(areas))
        overlaps = add_up @ self.overlaps
        area_weights = self.cells.or_nearest(overlaps, areas.to_numpy())
        people = add_up @ self.people
        return Zones(areas, self.cells, overlaps, area_weights, people, add_up @ self.population)

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """How each area was covered.

        `mapped_share` is the share of it that lies in the region and in cells with values,
        `nearest_cell` whether it took the nearest cell, and `weighting` "population" or "area".
        """
        covered = self.overlaps.sum(axis=1)
        columns = {
            "mapped_share": _ratio(covered, shapely.area(self.areas.to_numpy())).clip(0, 1),
            "nearest_cell": (covered == 0) & (self.area_weights.sum(axis=1) > 0),
            "weighting": np.where(self.people.sum(axis=1) > 0, "population", "area"),
        }
        return pd.DataFrame(columns, index=self.areas.index)

    def mean(self, fields: np.ndarray) -> np.ndarray:
        """Average fields of shape (..., y, x) to (..., areas), leaving out cells that are NaN."""
        unpeopled = self.people.sum(axis=1) <= 0
        weights = self.people + diags_array(unpeopled, dtype=float) @ self.area_weights
        maps = fields.reshape(-1, *self.cells.filled.shape)
        means = []
        for start in range(0, len(maps), _FIELDS_AT_ONCE):
            block = maps[start : start + _FIELDS_AT_ONCE, self.cells.filled]
            values = np.ascontiguousarray(block.T, float)
            known = np.isfinite(values)
            values[~known] = 0
            totals = weights.sum(axis=1)[:, None] if known.all() else weights @ known
            means.append(_ratio(weights @ values, totals, empty=np.nan).T)
        return np.concatenate(means).reshape(*fields.shape[:-2], -1)


def clip(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    """Return each shape's part in the grid's region: empty where the two only touch.

    They only touch if they share under 0.5% of the smaller one's area.
    """
    region = grid.region.geometry
    shapely.prepare(region)
    parts = np.where(shapely.intersects(region, shapes), shapes, shapely.Polygon())
    crossing = ~shapely.is_empty(parts) & ~shapely.covers(region, shapes)
    parts[crossing] = shapely.buffer(shapely.intersection(shapes[crossing], region), 0)
    smaller_area = np.minimum(shapely.area(shapes), region.area)
    parts[crossing & (shapely.area(parts) < smaller_area / 200)] = shapely.Polygon()
    return parts


class _Cells:
    """The cells that have values. Every matrix has a row per shape and a column per such cell."""

    def __init__(self, grid: Grid, filled: np.ndarray) -> None:
        self.filled = filled
        self.boxes = shapely.STRtree(grid.cells[filled])
        self.centres = KDTree(np.stack(np.meshgrid(grid.x, grid.y), axis=-1)[filled])
        self.without_weather = shapely.STRtree(grid.cells[grid.mask & ~filled])

    def overlaps(self, shapes: np.ndarray) -> csr_array:
        """Return the square metres of each shape in each cell."""
        rows, cells = self.boxes.query(shapes, predicate="intersects")
        shapely.prepare(shapes)
        boxes = self.boxes.geometries[cells]
        area = np.full(len(rows), CELL**2)
        cut = ~shapely.contains(shapes[rows], boxes)
        area[cut] = shapely.area(shapely.intersection(shapes[rows[cut]], boxes[cut]))
        return csr_array((area, (rows, cells)), shape=(len(shapes), len(self.boxes)))

    def or_nearest(self, overlaps: csr_array, shapes: np.ndarray) -> csr_array:
        """Give the nearest cell to each shape that lies beside the grid's valid cells."""
        uncovered = np.flatnonzero(overlaps.sum(axis=1) == 0)
        uncovered = uncovered[~self.lack_weather(shapes[uncovered])]
        near, cells = self.boxes.query_nearest(shapes[uncovered], NEAREST_METRES, all_matches=False)
        return overlaps + csr_array((np.ones(len(near)), (uncovered[near], cells)), overlaps.shape)

    def lack_weather(self, shapes: np.ndarray) -> np.ndarray:
        """Whether each shape meets a valid cell that has no value, which no other may replace."""
        meeting, _ = self.without_weather.query(shapes, predicate="intersects")
        return np.isin(np.arange(len(shapes)), meeting)

    def county_people(
        self, weights: CountyWeights, shapes: np.ndarray
    ) -> tuple[csr_array, np.ndarray]:
        """Return each shape's people on each cell, and their number.

        A county's people live evenly over it. A piece is the part of one county in one shape.
        """
        county_shapes = counties().geometry.loc[weights.counts.index].to_numpy()
        shape, county = shapely.STRtree(county_shapes).query(shapes, predicate="intersects")
        pieces = county_shapes[county]
        touching = shapely.touches(shapes[shape], pieces)
        cut = ~touching & ~shapely.covers(shapes[shape], pieces)
        pieces[cut] = shapely.buffer(shapely.intersection(shapes[shape[cut]], pieces[cut]), 0)
        share = shapely.area(pieces) / shapely.area(county_shapes[county])
        kept = ~touching & (share > _SLIVER)
        pieces = pieces[kept]
        population = (weights.counts.to_numpy()[county] * share)[kept]
        people = _spread(population, self.or_nearest(self.overlaps(pieces), pieces))
        add_up = _membership(shape[kept], len(shapes))
        return add_up @ people, add_up @ population

    def raster_people(
        self, weights: RasterWeights, shape: shapely.Geometry
    ) -> tuple[csr_array, float]:
        """Return one shape's people on each cell, and their number.

        A pixel's people go to the cell with the nearest centre, unless that is far away or their
        own cell lacks weather.
        """
        one_row = (1, len(self.boxes))
        if shape.area == 0:
            return csr_array(one_row), 0.0
        west, south, east, north = shape.bounds
        origin_x = weights.transform.c
        origin_y = weights.transform.f
        edges = np.array([west - origin_x, origin_y - north, east - origin_x, origin_y - south])
        left, top, right, bottom = (edges // PIXEL).astype(int).clip(0)
        counts = weights.counts[top : bottom + 1, left : right + 1]
        window = Affine(PIXEL, 0, origin_x + left * PIXEL, 0, -PIXEL, origin_y - top * PIXEL)
        inside = features.geometry_mask([shape], counts.shape, window, invert=True)
        row, column = np.nonzero(inside & (counts > 0))
        x = window.c + (column + 0.5) * PIXEL
        y = window.f - (row + 0.5) * PIXEL
        distance, nearest = self.centres.query(np.column_stack([x, y]))
        placed = distance < NEAREST_METRES + CELL
        maybe_outside = distance > CELL / 2
        points = shapely.points(x[maybe_outside], y[maybe_outside])
        placed[maybe_outside] &= ~self.lack_weather(points)
        people = counts[row, column].astype(float)
        on_cells = np.bincount(nearest[placed], people[placed], len(self.boxes))
        return csr_array(on_cells[None], dtype=float), people.sum()


def _are_counties(areas: gpd.GeoSeries) -> bool:
    bundled = counties().geometry.reindex(areas.index).to_numpy()
    return bool(shapely.equals_exact(bundled, areas.to_numpy()).all())


def _spread(population: np.ndarray, area_weights: csr_array) -> csr_array:
    """Share out each shape's population over its cells, in proportion to their weights."""
    return diags_array(_ratio(population, area_weights.sum(axis=1))) @ area_weights


def _membership(parents: np.ndarray, count: int) -> csr_array:
    """Return the matrix that adds each row of another to its parent, one of `count` rows."""
    parts = np.arange(len(parents))
    return csr_array((np.ones(len(parts)), (parents, parts)), shape=(count, len(parts)))


def _ratio(top: np.ndarray, bottom: np.ndarray, empty: float = 0.0) -> np.ndarray:
    """Return top / bottom, and `empty` where the bottom is not positive."""
    return np.divide(top, bottom, out=np.full(top.shape, empty), where=bottom > 0)
