"""One map on a user's own axes.

The run's figures: which fields each one shows, and what it says about them.

Saving an analysis's figure as PNG and PDF, with the credits and any synthetic banner.
"""

import math
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cartopy.crs as ccrs
import matplotlib.pyplot as plt
import numpy as np
from cartopy.mpl.geoaxes import GeoAxes
from matplotlib.figure import Figure

from data_pipeline.errors import SettingsError
from maps import project
from maps.boundaries import CITIES_CREDIT
from maps.figure import City, MapFigure, as_files, blank_chart, house_style, render
from maps.panels import PLAIN, Dots, Outlines, Panel, Scale, colours, key, paint
from ozone.report import finding as opening
from ozone.report import finding as places
from ozone.report.finding import meaning_of
from ozone.report.view import MAIN_MODEL, OVERALL, View, capitalised, level_name, model_name
from ozone.response.intervals import shared_sign
from ozone.store.saved_run import SavedRun

if TYPE_CHECKING:
    from distributed import Client


@contextmanager
def saved_chart(
    view: View, path: Path, title: str, subtitle: str = "", *, height: float = 3.5, credit: str = ""
) -> Iterator[Figure]:
    """Yield a figure with ``height`` inches of room for ``figure.subplots()``, then save it.

    ``path`` has no suffix. ``credit`` names any source beyond the run's own.
    """
    credits = " ".join([*view.sources, credit]).strip()
    with house_style():
        figure = blank_chart(title, subtitle, credits, view.banner, height)
        yield figure
        write_files(path, as_files(figure, title, f"{view.banner} {subtitle} {credits}".strip()))


def save_map(
    view: View,
    path: Path,
    title: str,
    subtitle: str,
    panels: Sequence[Panel | Dots],
    *,
    credit: str = "",
) -> None:
    """Save panels over the run's grid. ``path`` has no suffix."""
    credits = " ".join([*view.credits, credit]).strip()
    sheet = MapFigure(title, subtitle, panels, credits, view.banner)
    write_files(path, render(sheet, view.grid, Outlines.around(view.grid)))


def write_files(path: Path, files: dict[str, bytes]) -> None:
    """Write each content to ``path`` with its suffix added."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for suffix, content in files.items():
        path.with_name(f"{path.name}.{suffix}").write_bytes(content)


_DELTAS_PER_SHEET = 4
_CITIES_TRIED = 300


def write_figures(study: SavedRun, folder: str | Path) -> None:
    """Write `maps/*.png` and `.pdf` into `folder`, drawing in this process."""
    with drawing_figures(study, folder, None):
        pass


@contextmanager
def drawing_figures(study: SavedRun, folder: str | Path, client: "Client | None") -> Iterator[None]:
    """Let a client's workers draw during the block, and write the figures when it ends.

    The block may write the regional tables: only the briefing needs them, and it is drawn last.
    """
    view, maps = View(study), Path(folder) / "maps"
    draw = partial(render, grid=view.grid, outlines=Outlines.around(view.grid))
    named = dict(sheets(view))
    if client is None:
        drawn: Iterator[dict[str, bytes]] = map(draw, named.values())
    else:
        drawn = (task.result() for task in client.map(draw, list(named.values()), pure=False))
    yield
    write_files(maps / "briefing", draw(briefing(View(study, Path(folder)))))
    for name, files in zip(named, drawn, strict=True):
        write_files(maps / name, files)


def sheets(view: View) -> Iterator[tuple[str, MapFigure]]:
    """Yield the name and the content of each figure of the fields that the run has."""
    pages = np.array_split(view.deltas, math.ceil(len(view.deltas) / _DELTAS_PER_SHEET))
    for page, deltas in enumerate(pages, start=1):
        yield "levels" if page == 1 else f"levels-{page}", _levels(view, deltas.tolist())
    if view.has_humidity:
        yield "scenarios", _scenarios(view)
        yield "robust", _robust(view)
    yield "models", _models(view)
    yield "months", _months(view)
    yield "response", _response(view)
    if view.has_intervals:
        yield "intervals", _intervals(view)
    if "daytime" in view.response and view.has_lows:
        yield "day-night", _day_night(view)
    if view.has_exceedances:
        yield "exceedances", _exceedances(view)
    if not view.slopes.empty:
        yield "slopes", _slopes(view)
    if view.has_pattern:
        yield "warming", _warming(view)


def change_panel(view: View, title: str, **chosen: Any) -> Panel:
    """Return one case of the change, on the shared scale, with its marks."""
    supported = view.supported(chosen.get("delta"))
    values = view.field("change", **chosen)
    return Panel(title, values, view.scale, supported, view.spans_zero(**chosen))


def _unmarked(view: View, title: str, name: str, scale: Scale, **chosen: Any) -> Panel:
    return Panel(title, view.field(name, **chosen), scale, view.supported())


def _sheet(
    view: View,
    title: str,
    details: str,
    panels: Sequence[Panel | Dots],
    about: str = "",
    **options: Any,
) -> MapFigure:
    about = about or f"{capitalised(view.measure)} in {view.region}, {view.when()}."
    subtitle = f"{about}\n{details}"
    credits = [f"Trained on {view.train_years}. An association, not a projection.", *view.credits]
    return MapFigure(
        capitalised(title), subtitle, panels, " ".join(credits), view.banner, **options
    )


def _headline(view: View) -> str:
    return f"SiLU ResNet, quantile {level_name(view.quantile)}.{_alone(view)}"


def _alone(view: View) -> str:
    others = " The scenarios figure has other assumptions about humidity." * view.has_humidity
    return f" Temperatures alone.{others}"


def _answer_panel(view: View, title: str, name: str) -> Panel:
    spans = (view.answer(name, "lower") <= 0) & (view.answer(name, "upper") >= 0)
    return Panel(title, view.answer(name), view.scale, view.supported(), spans)


def _agreed_panel(view: View) -> Panel:
    """Return the answer nearest to zero, where all share a sign, on a scale of its own."""
    panels = [_answer_panel(view, "", name) for name in view.answers]
    sign = shared_sign([panel.values for panel in panels])
    least = sign * np.abs([panel.values for panel in panels]).min(axis=0)
    label = view.scale.label + ": the smallest of three answers" * view.has_humidity
    sizes = np.abs(np.concatenate([panel.values[panel.shown] for panel in panels]))
    # A level field would otherwise take the darkest colour, however small it is.
    scale = Scale.fitting(label, sizes.clip(2 * np.median(sizes)) if sizes.size else sizes)
    spans = np.any([panel.hatched for panel in panels], axis=0)
    mixed = (sign == 0) & view.has_humidity & (view.delta != 0)
    return Panel("", least, scale, view.supported(), spans, mixed)


def briefing(view: View) -> MapFigure:
    """Return the figure for a slide: the finding, over the region's cities and counties."""
    towns = view.cities.head(_CITIES_TRIED)
    sheet = _sheet(
        view,
        opening.title(view),
        f"{opening.sureness(view)} {places.where(view)}".strip(),
        [_agreed_panel(view)],
        opening.headline(view),
        uncertain="Could be chance",
        cities=[City(*town) for town in towns[["name", "x", "y"]].itertuples(index=False)],
    )
    credits = f"Weather of {view.when()}. {sheet.credits} {CITIES_CREDIT}."
    banner = f"{view.banner} {opening.lost_to_climatology(view)}".strip()
    return replace(sheet, credits=credits, banner=banner)


def _scenarios(view: View) -> MapFigure:
    panels = [_answer_panel(view, capitalised(label), name) for name, label in view.answers.items()]
    meanings = (
        f"({letter}) {meaning_of(view, name)}"
        for letter, name in zip("abc", view.answers, strict=False)
    )
    details = f"Quantile {level_name(view.quantile)}. In {'; in '.join(meanings)}."
    title = f"Change in {view.label} with {view.scenario()}, by what humidity does"
    return _sheet(view, title, details, panels, columns=3)


def _robust(view: View) -> MapFigure:
    return _sheet(
        view,
        f"Where all three assumptions about humidity agree, with {view.scenario()}",
        f"Quantile {level_name(view.quantile)}. {places.where(view)} {places.beyond_chance(view)}",
        [_agreed_panel(view)],
        uncertain="A 90% interval spans zero",
    )


def _response(view: View) -> MapFigure:
    inside = view.own_monitors
    return _sheet(
        view,
        f"Change in {view.label} with {view.scenario()}",
        _headline(view),
        [change_panel(view, "")],
        monitors=np.array(project(inside["lat"], inside["lon"])),
    )


def _levels(view: View, deltas: list[float]) -> MapFigure:
    panels = [
        change_panel(
            view, f"Quantile {level_name(level)}, {view.shift(delta)}", quantile=level, delta=delta
        )
        for level in view.quantiles
        for delta in deltas
    ]
    is_table = len(deltas) > 1 and len(view.quantiles) > 1
    return _sheet(
        view,
        f"Change in {view.label} by quantile and temperature shift",
        f"SiLU ResNet. A high quantile is a day that is high for its temperature.{_alone(view)}",
        panels,
        columns=len(deltas) if is_table else None,
    )


def _months(view: View) -> MapFigure:
    periods = view.periods if len(view.months) > 1 else view.months
    panels = [
        change_panel(view, "Whole season" if period == OVERALL else period, period=period)
        for period in periods
    ]
    title = f"Change in {view.label} with {view.scenario()}, by month"
    return _sheet(view, title, _headline(view), panels)


def _models(view: View) -> MapFigure:
    panels = [
        _unmarked(
            view,
            f"{model_name(model)}, quantile {level_name(level)}",
            "change",
            view.scale,
            model=model,
            quantile=level,
        )
        for level in view.quantiles
        for model in view.models
    ]
    title = f"Change in {view.label} with {view.scenario()}, by network"
    details = "Intervals are not marked, so that both networks are drawn alike."
    return _sheet(view, title, details, panels, columns=len(view.models), may_turn=True)


def _intervals(view: View) -> MapFigure:
    panels = []
    for kind, prefix in (("Interval", ""), ("Band", "band_")):
        lower, upper = f"{prefix}lower", f"{prefix}upper"
        spans = view.spans_zero(lower, upper)
        panels += [
            _unmarked(view, f"{kind}: lower end", lower, view.scale),
            Panel("Estimate", view.field("change"), view.scale, view.supported(), spans),
            _unmarked(view, f"{kind}: upper end", upper, view.scale),
        ]
    details = (
        f"{_headline(view)} The 90% interval (top) is for each cell on its own, "
        "and the 90% band (bottom) aims at the whole map at once. Their median half-widths are "
        f"{_half_width(view, 'upper')} and {_half_width(view, 'band_upper')} {view.unit}."
    )
    title = f"Uncertainty of the change in {view.label} with {view.scenario()}"
    return _sheet(view, title, details, panels, columns=3, uncertain="Interval or band spans zero")


def _half_width(view: View, upper: str) -> str:
    half = (view.field(upper) - view.field("change"))[view.filled]
    return f"{np.median(half):.{view.scale.decimals}f}"


def _day_night(view: View) -> MapFigure:
    parts = {
        "daytime": "Daily highs shifted",
        "nighttime": "Then nightly lows too",
        "change": "Sum of the two",
    }
    values = np.array([view.field(name)[view.supported()] for name in parts])
    own = Scale.fitting(view.scale.label, values)
    scale = own if own.limit > view.scale.limit else view.scale
    wider = " The colour scale is wider than in the other figures." if scale is own else ""
    panels = [_unmarked(view, title, name, scale) for name, title in parts.items()]
    title = f"Daytime and night-time parts of the change with {view.scenario()}"
    return _sheet(
        view, title, f"{_headline(view)} Intervals are not marked.{wider}", panels, columns=3
    )


def _exceedances(view: View) -> MapFigure:
    supported = view.supported()
    days, change = view.field("exceedance_days"), view.field("exceedance_change")
    count = Scale.fitting("Expected days a season", days[supported], diverging=False)
    difference = Scale.fitting("Change in days a season", change[supported])
    spans = view.spans_zero("exceedance_lower", "exceedance_upper")
    panels = [
        Panel("Without warming", days, count, supported),
        Panel(f"Change with {view.scenario()}", change, difference, supported, spans),
    ]
    title = f"Days with {view.label} above {view.standard}"
    about = f"{capitalised(view.measure)} in {view.region}, in the weather of {view.weather_years}."
    details = "SiLU ResNet, temperatures alone. Model estimates, not a finding on attainment."
    return _sheet(view, title, details, panels, about, columns=2)


def _slopes(view: View) -> MapFigure:
    slopes = view.slopes
    label = f"Slope of {view.label} on temperature ({view.unit} per °C)"
    scale = Scale.fitting(label, slopes[list(view.slope_names)].to_numpy(dtype=float))
    panels = [
        Dots(
            f"{name}, {half}",
            rows[column].to_numpy(dtype=float),
            scale,
            np.array(project(rows["lat"], rows["lon"])),
        )
        for column, name in view.slope_names.items()
        for half, rows in slopes.groupby("half")
    ]
    details = (
        "A conventional slope regresses daily anomalies, observed or predicted by the SiLU ResNet, "
        "on those of the daily high. The others shift the network's temperatures, as the maps do."
    )
    about = f"{capitalised(view.measure)} at monitors in {view.region}."
    title, halves = "Conventional slopes beside the network's", slopes["half"].nunique()
    columns = halves if halves > 1 else None
    return _sheet(view, title, details, panels, about, columns=columns, may_turn=True)


def _warming(view: View) -> MapFigure:
    means = view.response["warming"].mean("month").transpose("temperature", "y", "x")
    scale = Scale.fitting("Change in temperature (°C)", means.to_numpy())
    panels = [
        Panel(title, means.sel(temperature=name).to_numpy(), scale, view.grid.mask)
        for name, title in {"tmmx": "Daily highs", "tmmn": "Nightly lows"}.items()
        if name in means["temperature"] and (name == "tmmx" or view.has_lows)
    ]
    about = f"As read onto the grid for {view.region}, before any multiplier."
    details = "Mean over the months of the season."
    return _sheet(view, "The given warming pattern", details, panels, about, columns=len(panels))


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
