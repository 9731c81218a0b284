"""Painting one field onto cartopy axes, with nothing but the bundled boundaries."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import cartopy.crs as ccrs
import numpy as np
import shapely
from cartopy.mpl.geoaxes import GeoAxes
from matplotlib.collections import LineCollection, QuadMesh
from matplotlib.colors import ListedColormap, Normalize, PowerNorm
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from rasterio import features

from maps.grid import Grid
from maps.outlines import Outlines, polylines
from maps.scales import GREY, Scale

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
_HATCH: dict[str, Any] = {"hatch": "//////", "fill": False, "edgecolor": "#555555"}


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


@cache
def projection() -> ccrs.Projection:
    """Return EPSG:5070 as cartopy spells it, which unlike `ccrs.epsg` has room for a margin."""
    return ccrs.AlbersEqualArea(
        central_longitude=-96,
        central_latitude=23,
        standard_parallels=(29.5, 45.5),
        globe=ccrs.Globe(ellipse="GRS80"),
    )


def norm(scale: Scale) -> Normalize:
    """Return the map from values to colours. Counts are skewed, so they take a square root."""
    return (
        Normalize(-scale.limit, scale.limit) if scale.diverging else PowerNorm(0.5, 0, scale.limit)
    )


def paint(ax: GeoAxes, grid: Grid, outlines: Outlines, panel: Panel, pen: float = 1) -> QuadMesh:
    """Draw a panel and its boundaries, with lines `pen` times as thick, and return its mesh."""
    transform = ax.transData if ax.projection is projection() else projection()
    west, south, east, north = grid.bounds
    edges = np.linspace(west, east, grid.x.size + 1), np.linspace(north, south, grid.y.size + 1)
    cells = {"transform": projection(), "rasterized": True}
    if (greyed := grid.mask & ~panel.shown).any():
        ax.pcolormesh(*edges, np.where(greyed, 1, np.nan), cmap=ListedColormap([GREY]), **cells)
    values = np.where(panel.shown, panel.values, np.nan)
    mesh = ax.pcolormesh(*edges, values, cmap=panel.scale.colormap, norm=norm(panel.scale), **cells)
    if panel.hatched.any():
        shape = _outline(panel.hatched, grid)
        ax.add_artist(PathPatch(shape, transform=transform, linewidth=0, zorder=1.5, **_HATCH))
    for lines, width, colour in (
        (outlines.counties, 0.2, "#777777"),
        (outlines.states, 0.35, "#444444"),
        (outlines.region, 0.55, "#111111"),
    ):
        drawn = LineCollection(polylines(lines), linewidths=width * pen, colors=colour, zorder=2)
        drawn.set(transform=transform, joinstyle="round")
        ax.add_collection(drawn, autolim=False)
    return mesh


def key(grid: Grid, panels: list[Panel], uncertain: str) -> list[Patch]:
    """Return legend entries for the marks that these panels use."""
    entries = []
    if any((grid.mask & ~panel.shown).any() for panel in panels):
        entries.append(Patch(facecolor=GREY, label="Not supported by the data"))
    if any(panel.hatched.any() for panel in panels):
        entries.append(Patch(linewidth=0.3, label=uncertain, **_HATCH))
    return entries


def _outline(cells: np.ndarray, grid: Grid) -> Path:
    patches = features.shapes(cells.astype("uint8"), mask=cells, transform=grid.transform)
    polygons = [shapely.geometry.polygon.orient(shapely.geometry.shape(p)) for p, _ in patches]
    rings = shapely.get_rings(polygons)
    return Path.make_compound_path(*(Path(np.asarray(ring.coords), closed=True) for ring in rings))
