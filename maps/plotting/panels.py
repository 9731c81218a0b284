"""Painting one field onto cartopy axes, with nothing but the bundled boundaries."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import cartopy.crs as ccrs
import numpy as np
import shapely
from cartopy.mpl.geoaxes import GeoAxes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize, PowerNorm, to_rgba
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from rasterio import features

from maps.grid import Grid
from maps.plotting.outlines import Outlines, polylines
from maps.plotting.scales import GREY, Scale

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
_HATCH: dict[str, Any] = {
    "hatch": "//////",
    "hatch_linewidth": 0.3,
    "fill": False,
    "edgecolor": "#333333",
}


@dataclass(frozen=True, eq=False)
class Panel:
    """A field of shape (y, x), the cells that data support, and those of uncertain sign."""

    title: str
    values: np.ndarray
    scale: Scale
    supported: np.ndarray
    uncertain: np.ndarray | None = None

    @property
    def shown(self) -> np.ndarray:
        """The cells that are given a colour."""
        return self.supported & np.isfinite(self.values)

    @property
    def hatched(self) -> np.ndarray:
        """The coloured cells whose interval spans zero."""
        return self.shown & (False if self.uncertain is None else self.uncertain)


@dataclass(frozen=True, eq=False)
class Dots:
    """Values at points. `places` holds their x and y in EPSG:5070, with shape (2, points)."""

    title: str
    values: np.ndarray
    scale: Scale
    places: np.ndarray


@cache
def projection() -> ccrs.Projection:
    """Return EPSG:5070 as cartopy spells it, which unlike `ccrs.epsg` has room for a margin."""
    return ccrs.AlbersEqualArea(
        central_longitude=-96,
        central_latitude=23,
        standard_parallels=(29.5, 45.5),
        globe=ccrs.Globe(ellipse="GRS80"),
    )


def colours(scale: Scale) -> ScalarMappable:
    """Return the map from values to colours. Counts are skewed, so they take a square root."""
    limit = scale.limit
    norm = Normalize(-limit, limit) if scale.diverging else PowerNorm(0.5, 0, limit)
    return ScalarMappable(norm, scale.colormap)


def paint(ax: GeoAxes, grid: Grid, outlines: Outlines, panel: Panel | Dots, pen: float = 1) -> None:
    """Draw a panel and its boundaries, with lines and dots `pen` times as thick."""
    # In our own projection, cartopy's slow reprojection has nothing to do.
    transform = ax.transData if ax.projection is projection() else projection()
    if isinstance(panel, Dots):
        _paint_dots(ax, panel, transform, pen)
    else:
        _paint_cells(ax, grid, panel, transform)
    for lines, width, colour in (
        (outlines.counties, 0.2, "#00000066"),
        (outlines.states, 0.35, "#000000b0"),
        (outlines.region, 0.55, "#111111"),
    ):
        drawn = LineCollection(polylines(lines), linewidths=width * pen, colors=colour, zorder=2)
        drawn.set(transform=transform, joinstyle="round")
        ax.add_collection(drawn, autolim=False)


def _paint_cells(ax: GeoAxes, grid: Grid, panel: Panel, transform: Any) -> None:
    west, south, east, north = grid.bounds
    values, scheme = np.where(panel.shown, panel.values, np.nan), colours(panel.scale)
    greyed = grid.mask & ~panel.shown
    if transform is ax.transData:
        # An image, unlike a mesh, goes into a PDF as one pixel per cell.
        pixels = scheme.to_rgba(values)
        pixels[greyed] = to_rgba(GREY)
        ax.imshow(pixels, extent=(west, east, south, north), origin="upper", interpolation="none")
    else:
        edges = np.linspace(west, east, grid.x.size + 1), np.linspace(north, south, grid.y.size + 1)
        mesh = {"transform": transform, "rasterized": True}
        ax.pcolormesh(*edges, np.where(greyed, 1, np.nan), cmap=ListedColormap([GREY]), **mesh)
        ax.pcolormesh(*edges, values, cmap=scheme.cmap, norm=scheme.norm, **mesh)
    if panel.hatched.any():
        shape = _outline(panel.hatched, grid)
        ax.add_artist(PathPatch(shape, transform=transform, linewidth=0, zorder=1.5, **_HATCH))


def _paint_dots(ax: GeoAxes, panel: Dots, transform: Any, pen: float) -> None:
    known = np.isfinite(panel.values)
    size = (3.2 if known.sum() > 300 else 6.5) * pen
    faces = colours(panel.scale).to_rgba(panel.values[known])
    edges: dict[str, Any] = {"edgecolors": "#555555", "linewidths": size / 25}
    ax.scatter(*panel.places[:, known], s=size**2, c=faces, transform=transform, zorder=3, **edges)


def key(grid: Grid, panels: Sequence[Panel | Dots], uncertain: str) -> list[Patch]:
    """Return legend entries for the marks that these panels use."""
    entries, fields = [], [panel for panel in panels if isinstance(panel, Panel)]
    if any((grid.mask & ~panel.shown).any() for panel in fields):
        entries.append(Patch(facecolor=GREY, label="Not supported by the data"))
    if any(panel.hatched.any() for panel in fields):
        entries.append(Patch(linewidth=0.3, label=uncertain, **_HATCH))
    return entries


def _outline(cells: np.ndarray, grid: Grid) -> Path:
    patches = features.shapes(cells.astype("uint8"), mask=cells, transform=grid.transform)
    polygons = [shapely.geometry.polygon.orient(shapely.geometry.shape(p)) for p, _ in patches]
    rings = shapely.get_rings(polygons)
    return Path.make_compound_path(*(Path(np.asarray(ring.coords), closed=True) for ring in rings))
