"""Painting one field onto axes, with nothing but the bundled boundaries.

The frame and the boundary lines that go with a grid, for any way of drawing it.

Colour scales.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, PowerNorm, to_rgba
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from rasterio import features

from maps.boundaries import counties, states
from maps.grid import CELL, Grid
from maps.region import Region

GREY = "#bdbdbd"
MIXED = "#f1e39a"


@dataclass(frozen=True)
class Scale:
    """Blue to red about zero, out to ± `limit`; or, for counts, pale to dark from zero."""

    label: str
    limit: float
    diverging: bool = True

    @classmethod
    def fitting(cls, label: str, values: np.ndarray, diverging: bool = True) -> "Scale":
        """Return the scale whose round limit holds all but the largest 1% of the values.

        >>> Scale.fitting("ppb", np.array([-1.7, 0.2, np.nan])).limit
        2.0
        """
        sizes = np.abs(values[np.isfinite(values)])
        top = float(np.quantile(sizes, 0.99)) if sizes.size else 0.0
        if top < 1e-12:
            return cls(label, 1.0, diverging)
        power = math.floor(math.log10(top))
        limits = (float(f"{step}e{power}") for step in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10))
        return cls(label, next(limit for limit in limits if limit >= top), diverging)

    @property
    def colormap(self) -> str:
        """The name of a ColorBrewer scheme that is safe for colour-blind readers."""
        return "RdBu_r" if self.diverging else "YlOrBr"

    @property
    def decimals(self) -> int:
        """Decimal places that resolve a hundredth of the limit, or better."""
        return max(0, 2 - math.floor(math.log10(self.limit)))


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


PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
_HATCH: dict[str, Any] = {
    "hatch": "//////",
    "hatch_linewidth": 0.3,
    "fill": False,
    "edgecolor": "#333333",
}


@dataclass(frozen=True, eq=False)
class Panel:
    """A field of shape (y, x), the cells that data support, and those of uncertain sign.

    `mixed` cells have answers of both signs, and take one colour in place of their values.
    """

    title: str
    values: np.ndarray
    scale: Scale
    supported: np.ndarray
    uncertain: np.ndarray | None = None
    mixed: np.ndarray | None = None

    @property
    def shown(self) -> np.ndarray:
        """The cells that are given a colour."""
        return self.supported & np.isfinite(self.values)

    @property
    def hatched(self) -> np.ndarray:
        """The coloured cells whose interval spans zero."""
        return self.shown & ~self.split & (False if self.uncertain is None else self.uncertain)

    @property
    def split(self) -> np.ndarray:
        """The coloured cells whose answers differ in sign."""
        return self.shown & (False if self.mixed is None else self.mixed)


@dataclass(frozen=True, eq=False)
class Dots:
    """Values at points. `places` holds their x and y in EPSG:5070, with shape (2, points)."""

    title: str
    values: np.ndarray
    scale: Scale
    places: np.ndarray


def colours(scale: Scale) -> ScalarMappable:
    """Return the map from values to colours. Counts are skewed, so they take a square root."""
    limit = scale.limit
    norm = Normalize(-limit, limit) if scale.diverging else PowerNorm(0.5, 0, limit)
    return ScalarMappable(norm, scale.colormap)


def paint(
    ax: Axes, grid: Grid, outlines: Outlines, panel: Panel | Dots, pen: float = 1, crs: Any = None
) -> None:
    """Draw a panel and its boundaries, with lines and dots `pen` times as thick.

    The axes are in metres of EPSG:5070, unless they are cartopy's and `crs` is that projection.
    """
    transform = ax.transData if crs is None else crs
    if isinstance(panel, Dots):
        _paint_dots(ax, panel, transform, pen)
    else:
        _paint_cells(ax, grid, panel, transform)
    for lines, width, colour in (
        (outlines.counties, 0.2, "#00000066"),
        (outlines.states, 0.35, "#000000b0"),
        (outlines.region, 0.55, "#111111"),
    ):
        if not lines.is_empty:
            style: dict[str, Any] = {"linewidth": width * pen, "edgecolor": colour, "fill": False}
            ax.add_artist(
                PathPatch(_path(lines), transform=transform, joinstyle="round", zorder=2, **style)
            )


def _paint_cells(ax: Axes, grid: Grid, panel: Panel, transform: Any) -> None:
    west, south, east, north = grid.bounds
    pixels = colours(panel.scale).to_rgba(np.where(panel.shown, panel.values, np.nan))
    pixels[grid.mask & ~panel.shown] = to_rgba(GREY)
    pixels[panel.split] = to_rgba(MIXED)
    if transform is ax.transData:
        # An image, unlike a mesh, goes into a PDF as one pixel per cell.
        image = np.rint(255 * pixels).astype("uint8")
        ax.imshow(image, extent=(west, east, south, north), origin="upper", interpolation="none")
    else:
        edges = np.linspace(west, east, grid.x.size + 1), np.linspace(north, south, grid.y.size + 1)
        ax.pcolormesh(*edges, pixels, transform=transform, rasterized=True)
    if panel.hatched.any():
        shape = _outline(panel.hatched, grid)
        ax.add_artist(PathPatch(shape, transform=transform, linewidth=0, zorder=1.5, **_HATCH))


def _paint_dots(ax: Axes, panel: Dots, transform: Any, pen: float) -> None:
    known = np.isfinite(panel.values)
    many = bool(known.sum() > 300)  # A PDF takes long to write so many colours as shapes.
    size = (3.2 if many else 6.5) * pen
    faces = colours(panel.scale).to_rgba(panel.values[known])
    style: dict[str, Any] = {"edgecolors": "#555555", "linewidths": size / 25, "rasterized": many}
    x, y = panel.places[:, known]
    ax.scatter(x, y, s=size**2, c=faces, transform=transform, zorder=3, **style)


def key(grid: Grid, panels: Sequence[Panel | Dots], uncertain: str) -> list[Patch]:
    """Return legend entries for the marks that these panels use."""
    entries, fields = [], [panel for panel in panels if isinstance(panel, Panel)]
    if any((grid.mask & ~panel.shown).any() for panel in fields):
        entries.append(Patch(facecolor=GREY, label="Not supported by the data"))
    if any(panel.split.any() for panel in fields):
        entries.append(Patch(facecolor=MIXED, label="Direction depends on humidity"))
    if any(panel.hatched.any() for panel in fields):
        entries.append(Patch(linewidth=0.3, label=uncertain, **_HATCH))
    return entries


def _outline(cells: np.ndarray, grid: Grid) -> Path:
    patches = features.shapes(cells.astype("uint8"), mask=cells, transform=grid.transform)
    polygons = [shapely.geometry.polygon.orient(shapely.geometry.shape(p)) for p, _ in patches]
    return _path(shapely.get_rings(polygons))


def _path(lines: shapely.Geometry | np.ndarray) -> Path:
    """Return lines as one path, which is drawn many times faster than a collection of them."""
    vertices, line = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
    return Path(vertices, np.where(np.diff(line, prepend=-1), Path.MOVETO, Path.LINETO))
