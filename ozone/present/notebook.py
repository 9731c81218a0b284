"""One map on a user's own axes."""

import textwrap
from functools import cache

import cartopy.crs as ccrs
import matplotlib.pyplot as plt
from cartopy.mpl.geoaxes import GeoAxes

from maps.plotting.outlines import Outlines
from maps.plotting.panels import PLAIN, colours, key, paint
from ozone.errors import SettingsError
from ozone.present.figures import change_panel
from ozone.present.view import MAIN_MODEL, OVERALL, View, level_name, model_name
from ozone.run_folder.saved_run import SavedRun


@cache
def projection() -> ccrs.Projection:
    """Return EPSG:5070 as cartopy spells it, which unlike `ccrs.epsg` has room for a margin."""
    return ccrs.AlbersEqualArea(
        central_longitude=-96,
        central_latitude=23,
        standard_parallels=(29.5, 45.5),
        globe=ccrs.Globe(ellipse="GRS80"),
    )


def draw(
    study: SavedRun,
    ax: GeoAxes | None = None,
    *,
    model: str = MAIN_MODEL,
    quantile: float = 0.5,
    delta: float | None = None,
    period: str = OVERALL,
) -> GeoAxes:
    """Draw the change, with its colour bar and key, and return the axes.

    `ax` may have any projection, and keeps an extent that was set on it. `delta` defaults to
    the run's Δ nearest to 1.
    """
    view = View(study)
    delta = view.delta if delta is None else delta
    case = view.case(model=model, quantile=quantile, delta=delta, period=period)
    if ax is None:
        ax = plt.figure(figsize=(8, 6)).add_subplot(projection=projection())
    if not isinstance(ax, GeoAxes):
        raise SettingsError("Give cartopy axes, as from plt.axes(projection=ccrs.PlateCarree()).")
    outlines, panel = Outlines.around(view.grid), change_panel(view, "", **case)
    if ax.get_autoscale_on():
        west, south, east, north = outlines.frame
        ax.set_extent((west, east, south, north), projection())
    extent = ax.get_xlim(), ax.get_ylim()
    # In our own projection, cartopy's slow reprojection has nothing to do.
    crs = None if ax.projection is projection() else projection()
    paint(ax, view.grid, outlines, panel, crs=crs)
    ax.set(xlim=extent[0], ylim=extent[1])
    bar = ax.figure.colorbar(
        colours(view.scale), ax=ax, location="bottom", extend="both", shrink=0.6, pad=0.1
    )
    bar.set_label(view.scale.label, **PLAIN)
    if marks := key(view.grid, [panel], "90% interval spans zero"):
        ax.legend(handles=marks, loc="lower left", fontsize="x-small")
    _caption(ax, view, case)
    return ax


def _caption(ax: GeoAxes, view: View, case: dict) -> None:
    title = (
        f"{model_name(case['model'])}, quantile {level_name(case['quantile'])}, "
        f"{view.shift(case['delta'])}, {view.when(case['period'])}"
    )
    ax.set_title(f"{view.banner}\n{title}".strip(), size="medium", **PLAIN)
    credits = textwrap.fill(" ".join(view.credits), 130)
    ax.text(0.5, -0.01, credits, size=5, ha="center", va="top", transform=ax.transAxes, **PLAIN)
