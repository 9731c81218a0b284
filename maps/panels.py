"""One panel of a map: its colour scale and boundary lines, and painting it onto axes.

The report's page and tables use `Scale` and `Outlines` too, so this module loads neither
matplotlib's axes nor pyplot nor cartopy.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import shapely
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, PowerNorm, to_rgba
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from rasterio import features

from maps.boundaries import counties, states
from maps.grid import CELL, Grid
from maps.region import Region

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GREY = "#bdbdbd"  # cells that the data do not support
MIXED = "#f1e39a"  # cells whose scenarios differ in sign
LITERAL_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Options that keep a user's text from being read as mathematics."""
MANY_POINTS = 300  # More points than this are drawn smaller.
ROUND_LIMITS = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)  # of a scale, times a power of ten

Frame = tuple[float, float, float, float]

_COUNTIES_BELOW_METRES = 900_000
_HATCH: dict[str, Any] = {
    "hatch": "//////",
    "hatch_linewidth": 0.3,
    "fill": False,
    "edgecolor": "#333333",
}


@dataclass(frozen=True)
class Scale:
    """Blue to red about zero, out to ± `limit`; or, for counts, pale to dark from zero."""

    label: str
    limit: float = 1.0
    diverging: bool = True

    @classmethod
    def fitting(cls, label: str, values: np.ndarray, diverging: bool = True) -> Scale:
        """Return the scale whose round limit holds all but the largest 1% of the values.

        >>> Scale.fitting("ppb", np.array([-1.7, 0.2, np.nan])).limit
        2.0
        """
        sizes = np.abs(values[np.isfinite(values)])
        top = float(np.quantile(sizes, 0.99)) if sizes.size else 0.0
        if top < 1e-12:
            return cls(label, 1.0, diverging)
        power = math.floor(math.log10(top))
        limits = (float(f"{step}e{power}") for step in ROUND_LIMITS)
        return cls(label, next(limit for limit in limits if limit >= top), diverging)

    @property
    def colormap(self) -> str:
        """The name of a ColorBrewer scheme that is safe for colour-blind readers."""
        return "RdBu_r" if self.diverging else "YlOrBr"

    @property
    def decimals(self) -> int:
        """Decimal places that resolve a hundredth of the limit, or better."""
        return max(0, 2 - math.floor(math.log10(self.limit)))


@dataclass(frozen=True)
class Outlines:
    """Boundary lines in EPSG:5070, and the `frame` to show: west, south, east, north."""

    frame: Frame
    counties: shapely.Geometry
    states: shapely.Geometry
    region: shapely.Geometry

    @classmethod
    def around(cls, grid: Grid) -> Outlines:
        """Return the lines near a grid."""
        west, south, east, north = grid.bounds
        width = east - west
        height = north - south
        span = max(width, height)
        margin = min(CELL, span / 20)
        # A long thin region gets some of its surroundings, so that panels keep a usable shape.
        wider = margin + max(0, height / 1.8 - width) / 2
        taller = margin + max(0, width / 2.6 - height) / 2
        frame = (west - wider, south - taller, east + wider, north + taller)
        return cls.within(frame, grid.region, span)

    @classmethod
    def within(cls, frame: Frame, region: Region, span: float) -> Outlines:
        """Return a frame's lines, with counties if the region's `span`, in metres, is small."""
        county_lines = shapely.MultiLineString()
        if span < _COUNTIES_BELOW_METRES:
            county_lines = _county_lines(region)
        near_states = states()[states().intersects(shapely.box(*frame))]
        borders = near_states.boundary.union_all()  # each shared edge once
        state_lines = shapely.line_merge(shapely.clip_by_rect(borders, *frame))
        lines = (county_lines, state_lines, region.geometry.boundary)
        return cls(frame, *shapely.simplify(lines, span / 3000))

    def with_counties(self, grid: Grid) -> Outlines:
        """Return the same lines with the counties', whatever the size of the map."""
        if not self.counties.is_empty:
            return self
        return replace(self, counties=_county_lines(grid.region))

    def coarsened(self, pixels: float) -> Outlines:
        """Return the lines without the detail that a map so many pixels wide cannot show."""
        west, _, east, _ = self.frame
        tolerance = (east - west) / pixels / 2
        lines = (self.counties, self.states, self.region)
        return Outlines(self.frame, *shapely.simplify(lines, tolerance, preserve_topology=False))


@dataclass(frozen=True, eq=False)
class Panel:
    """A field of shape (y, x), the cells that data support, and those of uncertain sign.

    `mixed` cells have scenarios of both signs, and take one colour in place of their values.
    """

    title: str
    values: np.ndarray
    scale: Scale
    supported: np.ndarray
    uncertain: np.ndarray | None = None
    mixed: np.ndarray | None = None
    topic: str = "humidity"  # what the scenarios differ in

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
        """The coloured cells whose scenarios differ in sign."""
        return self.shown & (False if self.mixed is None else self.mixed)


@dataclass(frozen=True, eq=False)
class Dots:
    """Values at points. `places` holds their x and y in EPSG:5070, with shape (2, points)."""

    title: str
    values: np.ndarray
    scale: Scale
    places: np.ndarray


AnyPanel = TypeVar("AnyPanel", bound=Panel | Dots)


def fitted(panels: Sequence[AnyPanel]) -> list[AnyPanel]:
    """Return the panels with each scale's limit fitted to the values of all that share it."""
    shown = defaultdict(list)
    for panel in panels:
        values = panel.values[panel.shown] if isinstance(panel, Panel) else panel.values
        shown[panel.scale].append(values)
    scales = {
        scale: Scale.fitting(scale.label, np.concatenate(values), scale.diverging)
        for scale, values in shown.items()
    }
    return [replace(panel, scale=scales[panel.scale]) for panel in panels]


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
    paint_outlines(ax, outlines, transform, pen)


def paint_area(ax: Axes, shape: shapely.Geometry, frame: Frame, colour: str) -> None:
    """Fill the part of a shape that is within a frame."""
    shown = shapely.clip_by_rect(shape, *frame).simplify((frame[2] - frame[0]) / 2000)
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(shown)))
    if len(rings):
        ax.add_artist(PathPatch(_path(rings), facecolor=colour, linewidth=0, zorder=1))


def paint_outlines(ax: Axes, outlines: Outlines, transform: Any, pen: float = 1) -> None:
    """Draw the lines of counties, states and the region."""
    for lines, width, colour in (
        (outlines.counties, 0.2, "#00000066"),
        (outlines.states, 0.35, "#000000b0"),
        (outlines.region, 0.55, "#111111"),
    ):
        if not lines.is_empty:
            boundary = PathPatch(
                _path(lines),
                transform=transform,
                linewidth=width * pen,
                edgecolor=colour,
                fill=False,
                joinstyle="round",
                zorder=2,
            )
            ax.add_artist(boundary)


def legend_entries(grid: Grid, panels: Sequence[Panel | Dots], uncertain: str) -> list[Any]:
    """Return legend entries for the marks that these panels use. `uncertain` names the hatching."""
    fields = [panel for panel in panels if isinstance(panel, Panel)]
    entries = []
    if any((grid.mask & ~panel.shown).any() for panel in fields):
        entries.append(Patch(facecolor=GREY, label="Not supported by the data"))
    if any(panel.split.any() for panel in fields):
        entries.append(Patch(facecolor=MIXED, label=f"Direction depends on {fields[0].topic}"))
    if any(panel.hatched.any() for panel in fields):
        entries.append(Patch(linewidth=0.3, label=uncertain, **_HATCH))
    return entries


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
        ax.pcolormesh(
            grid.x, grid.y, pixels, shading="nearest", transform=transform, rasterized=True
        )
    hatched = panel.hatched
    if hatched.any():
        patches = features.shapes(hatched.astype("uint8"), mask=hatched, transform=grid.transform)
        polygons = [shapely.geometry.shape(patch) for patch, _ in patches]
        rings = shapely.get_rings(shapely.orient_polygons(polygons))  # so that holes stay empty
        hatching = PathPatch(_path(rings), transform=transform, linewidth=0, zorder=1.5, **_HATCH)
        ax.add_artist(hatching)


def _paint_dots(ax: Axes, panel: Dots, transform: Any, pen: float) -> None:
    known = np.isfinite(panel.values)
    x, y = panel.places[:, known]
    many = len(x) > MANY_POINTS
    size = (3.2 if many else 6.5) * pen
    ax.scatter(
        x,
        y,
        s=size**2,
        c=colours(panel.scale).to_rgba(panel.values[known]),
        edgecolors="#555555",
        linewidths=size / 25,
        rasterized=many,  # A PDF takes long to write so many colours as shapes.
        transform=transform,
        zorder=3,
    )


def _county_lines(region: Region) -> shapely.Geometry:
    """Return the outlines of the region's counties. Shared edges come twice, as one stroke."""
    shapes = counties().geometry
    if region.states:
        lines = shapes[counties()["state"].isin(region.states)].boundary
    else:
        near = shapes[shapely.intersects(region.geometry, shapes.to_numpy())]
        lines = near.boundary.intersection(region.geometry)
    parts = shapely.get_parts(lines.to_numpy())
    return shapely.MultiLineString(list(parts[shapely.length(parts) > 0]))


def _path(lines: shapely.Geometry | np.ndarray) -> Path:
    """Return lines as one path, which is drawn many times faster than a collection of them."""
    vertices, line_numbers = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
    starts_a_line = np.diff(line_numbers, prepend=-1)
    return Path(vertices, np.where(starts_a_line, Path.MOVETO, Path.LINETO))
