"""The run's figures: which fields each one shows and what it says, and how a figure is saved."""

from __future__ import annotations

import math
import string
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from data_pipeline.errors import SettingsError
from maps import project
from maps.boundaries import CITIES_CREDIT
from maps.figure import City, MapFigure, as_files, blank_chart, house_style, render
from maps.panels import (
    LITERAL_TEXT,
    Dots,
    Outlines,
    Panel,
    Scale,
    colours,
    fitted,
    legend_entries,
    paint,
)
from ozone.prepare.target import OVERALL
from ozone.recipes import COMPARED_MODEL, MAIN_MODEL, PAPER_MODELS
from ozone.report import finding, future
from ozone.report.details import beyond_chance, shares_of_area
from ozone.report.view import PAPER, View
from ozone.report.words import capitalised, level_name, model_name
from ozone.response.intervals import shared_sign
from ozone.store import upgrades
from ozone.store.saved_run import SavedRun

if TYPE_CHECKING:
    from cartopy.crs import Projection
    from cartopy.mpl.geoaxes import GeoAxes
    from distributed import Client

DELTAS_PER_SHEET = 4
CITIES_TRIED = 300
SCENARIO_STYLES = (
    ("#111111", "o"),
    ("#d55e00", "s"),
    ("#0072b2", "^"),
    ("#009e73", "D"),
    ("#cc79a7", "v"),
)
"""The colour and the marker of each scenario in a chart."""


@contextmanager
def drawing_figures(
    study: SavedRun, folder: str | Path, client: Client | None = None
) -> Iterator[None]:
    """Let a client's workers draw during the block, and write `maps/*` when it ends.

    The block may write the regional tables: only the briefing needs them, and it is drawn last.
    """
    view = View(study)
    maps = Path(folder) / "maps"
    draw = partial(render, grid=view.grid, outlines=Outlines.around(view.grid))
    named = dict(sheets(view))
    if client is None:
        drawn: Iterator[dict[str, bytes]] = map(draw, named.values())
    else:
        tasks = client.map(draw, list(named.values()), pure=False)
        drawn = (task.result() for task in tasks)
    yield
    tabulated = View(study, Path(folder))
    write_files(maps / "briefing", draw(briefing(tabulated)))
    for other in tabulated.other_futures:
        write_files(maps / f"briefing-{other.future_name(other.delta)}", draw(briefing(other)))
    for name, files in zip(named, drawn, strict=True):
        write_files(maps / name, files)


def sheets(view: View) -> Iterator[tuple[str, MapFigure]]:
    """Yield the name and the content of each figure of the fields that the run has."""
    pages = np.array_split(view.deltas, math.ceil(len(view.deltas) / DELTAS_PER_SHEET))
    for page, deltas in enumerate(pages, start=1):
        name = "levels" if page == 1 else f"levels-{page}"
        yield name, _levels(view, deltas.tolist())
    if view.has_scenarios:
        yield "scenarios", _scenarios(view)
        yield "robust", _robust(view)
    yield "models", _models(view)
    yield "months", _months(view)
    yield "response", _response(view)
    if view.has_intervals:
        yield "intervals", _intervals(view)
    if view.has_lows:
        yield "day-night", _day_night(view)
    yield "exceedances", _exceedances(view)
    if not view.slopes.empty:
        yield "slopes", _slopes(view)
    if view.has_pattern:
        yield "warming", _warming(view)
    if view.spread_scenario:
        yield "climate-models", _climate_models(view)
    for other in view.other_futures:
        name = other.future_name(other.delta)
        yield f"exceedances-{name}", _exceedances(other)
        if view.has_scenarios:
            yield f"scenarios-{name}", _scenarios(other)


def briefing(view: View) -> MapFigure:
    """Return the slide: the finding in one sentence, over the region's cities and counties."""
    towns = view.cities.head(CITIES_TRIED)
    notes = [
        f"{capitalised(view.measure)} on a {view.day()}, in the weather of {view.when()}.",
        finding.data(view),
        future.caution(view),
        *finding.lacks(view),
        *view.credits,
        f"{CITIES_CREDIT}.",
    ]
    return MapFigure(
        finding.title(view),
        "",
        fitted([_agreed_panel(view)]),
        " ".join(notes),
        " ".join(finding.banners(view)),
        uncertain="A 90% interval includes zero",
        cities=[City(*town) for town in towns[["name", "x", "y"]].itertuples(index=False)],
        is_slide=True,
    )


def draw(
    study: SavedRun,
    ax: GeoAxes | None = None,
    *,
    scenario: str | None = None,
    model: str | None = None,
    days: bool = False,
    **chosen: Any,
) -> GeoAxes:
    """Draw one map with its colour bar and key, as :meth:`ozone.Study.draw` describes."""
    from cartopy.mpl.geoaxes import GeoAxes

    view = View(study)
    case = view.case(**{dim: value for dim, value in chosen.items() if value is not None})
    names = _scenarios_to_draw(view, scenario, model, days)
    is_compared = model is not None and model.casefold() == COMPARED_MODEL
    if is_compared:
        panel = _unmarked(view, "", "compared_change", **case)
    else:
        panel = _panel(view, "", names, days, **case)
    (panel,) = fitted([panel])

    network = model_name(COMPARED_MODEL if is_compared else MAIN_MODEL)
    subject = f"{network}, {view.labels[names[0]]}"
    if len(names) > 1:
        subject = f"The scenario with the smallest change, where {view.all} agree"
    shift = view.shift(case["delta"])
    if days:
        details = f"Extra days above {view.standard}, {shift}, weather of {view.weather_years}"
    else:
        level = level_name(case["quantile"])
        details = f"Quantile {level}, {shift}, {view.when(case['period'])}"

    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(figsize=(8, 6)).add_subplot(projection=projection())
    if not isinstance(ax, GeoAxes):
        raise SettingsError("Give cartopy axes, as from plt.axes(projection=ccrs.PlateCarree()).")
    outlines = Outlines.around(view.grid)
    if ax.get_autoscale_on():
        west, south, east, north = outlines.frame
        ax.set_extent((west, east, south, north), projection())
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    # In our own projection, cartopy's slow reprojection has nothing to do.
    crs = None if ax.projection is projection() else projection()
    paint(ax, view.grid, outlines, panel, crs=crs)
    ax.set(**limits)

    bar = ax.figure.colorbar(
        colours(panel.scale), ax=ax, location="bottom", extend="both", shrink=0.6, pad=0.1
    )
    bar.set_label(panel.scale.label, **LITERAL_TEXT)
    if marks := legend_entries(view.grid, [panel], "90% interval includes zero"):
        ax.legend(handles=marks, loc="lower left", fontsize="x-small")
    ax.set_title(f"{view.banner}\n{subject}\n{details}".strip(), size="medium", **LITERAL_TEXT)
    credits = textwrap.fill(" ".join(view.credits), 130)
    ax.text(
        0.5, -0.01, credits, size=5, ha="center", va="top", transform=ax.transAxes, **LITERAL_TEXT
    )
    return ax


@cache
def projection() -> Projection:
    """Return EPSG:5070 as cartopy spells it, which unlike `ccrs.epsg` has room for a margin."""
    import cartopy.crs as ccrs

    return ccrs.AlbersEqualArea(
        central_longitude=-96,
        central_latitude=23,
        standard_parallels=(29.5, 45.5),
        globe=ccrs.Globe(ellipse="GRS80"),
    )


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


def save_map(view: View, path: Path, sheet: MapFigure) -> None:
    """Save a figure of panels over the run's grid. ``path`` has no suffix."""
    write_files(path, render(sheet, view.grid, Outlines.around(view.grid)))


def write_files(path: Path, files: dict[str, bytes]) -> None:
    """Write each content to ``path`` with its suffix added."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for suffix, content in files.items():
        path.with_name(f"{path.name}.{suffix}").write_bytes(content)


def dots(title: str, table: pd.DataFrame, column: str, scale: Scale) -> Dots:
    """Return a panel of one column of a table with `lat` and `lon`."""
    points = np.array(project(table["lat"], table["lon"]))
    return Dots(title, table[column].to_numpy(dtype=float), scale, points)


def _scenarios_to_draw(
    view: View, scenario: str | None, model: str | None, days: bool
) -> list[str]:
    """Return the scenarios that a call of `draw` asks for, or refuse what the run cannot show."""
    if scenario is None and model is None:
        return view.with_days if days else list(view.scenarios)
    name = view.case(scenario=scenario or PAPER)["scenario"]
    if model is not None:
        if model.casefold() not in PAPER_MODELS:
            raise SettingsError(
                f"This run has no model {model!r} to draw. Choose from: "
                f"{', '.join(PAPER_MODELS)}. The other networks' maps go by their scenario."
            )
        if name != PAPER:
            raise SettingsError(f"The model {model!r} is for the scenario {PAPER!r} alone.")
        if days and model.casefold() == COMPARED_MODEL:
            raise SettingsError(f"The model {model!r} has no extra days.")
    if days and name not in view.with_days:
        raise upgrades.lacking(view.study.path, f"count extra days under {name}")
    return [name]


def _panel(
    view: View,
    title: str,
    scenarios: Sequence[str] = (PAPER,),
    days: bool = False,
    **chosen: Any,
) -> Panel:
    """Return one case of the change with its marks, or of the extra `days`.

    Of several scenarios it shows the value nearest to zero, where they all share a sign.
    """
    prefix = "exceedance_" if days else ""
    values = view.field(f"{prefix}change", list(scenarios), **chosen)
    sign = shared_sign(values)
    delta = chosen.get("delta", view.delta)
    return Panel(
        title,
        np.sign(values[0]) * np.abs(values).min(axis=0),
        Scale(f"Change in days {view.per_season}" if days else view.change_label),
        view.supported(delta),
        view.spans_zero(prefix, scenarios, **chosen),
        (sign == 0) & values.any(axis=0),
        view.topic,
    )


def _agreed_panel(view: View) -> Panel:
    """Return what all the scenarios share."""
    panel = _panel(view, "", list(view.scenarios))
    if not view.has_scenarios:
        return panel
    label = f"{view.change_label}, in the scenario with the smallest change"
    return replace(panel, scale=Scale(label))


def _unmarked(view: View, title: str, name: str, **chosen: Any) -> Panel:
    supported = view.supported(chosen.get("delta"))
    return Panel(title, view.field(name, **chosen), Scale(view.change_label), supported)


def _sheet(
    view: View,
    title: str,
    details: str,
    panels: Sequence[Panel | Dots],
    about: str = "",
    **options: Any,
) -> MapFigure:
    about = about or f"{capitalised(view.measure)} in {view.region}, {view.when()}."
    caveat = "An association, not a projection."
    if view.has_pattern:
        caveat = f"A past association, applied to this warming. {view.emissions_held}"
    panels = fitted(panels)
    credits = [f"Trained on {view.train_years}. {caveat}", *view.credits]
    return MapFigure(
        capitalised(title), f"{about}\n{details}", panels, " ".join(credits), view.banner, **options
    )


def _paper_case(view: View, opening: str = "") -> str:
    """Return the caption of a figure that shows the paper's scenario."""
    opening = opening or f"SiLU ResNet, quantile {level_name(view.quantile)}."
    if view.has_scenarios:
        return (
            f"{opening} Temperatures alone. The scenarios figure has other assumptions about "
            f"{view.topic}."
        )
    return f"{opening} Temperatures alone."


def _scenarios(view: View) -> MapFigure:
    panels = [_panel(view, capitalised(label), [name]) for name, label in view.labels.items()]
    meanings = (
        f"({letter}) {scenario.meaning}"
        for letter, scenario in zip(string.ascii_lowercase, view.scenarios.values(), strict=False)
    )
    details = f"Quantile {level_name(view.quantile)}. In {'; in '.join(meanings)}."
    title = f"Change in {view.label} with {view.warming()}, by what is assumed of {view.topic}"
    return _sheet(view, title, details, panels, columns=3 if len(panels) == 3 else None)


def _robust(view: View) -> MapFigure:
    return _sheet(
        view,
        f"Where {view.all} assumptions about {view.topic} agree, with {view.warming()}",
        f"Quantile {level_name(view.quantile)}. {shares_of_area(view)} {beyond_chance(view)}",
        [_agreed_panel(view)],
        uncertain="A 90% interval includes zero",
    )


def _response(view: View) -> MapFigure:
    return _sheet(
        view,
        f"Change in {view.label} with {view.warming()}",
        _paper_case(view),
        [_panel(view, "")],
        monitors=np.array(project(view.monitors["lat"], view.monitors["lon"])),
    )


def _levels(view: View, deltas: list[float]) -> MapFigure:
    panels = [
        _panel(
            view,
            f"Quantile {level_name(level)}, {view.shift(delta, dated=False)}",
            quantile=level,
            delta=delta,
        )
        for level in view.quantiles
        for delta in deltas
    ]
    shifts = f"pathway, {view.future_period}" if view.futures else "temperature shift"
    is_table = len(deltas) > 1 and len(view.quantiles) > 1
    return _sheet(
        view,
        f"Change in {view.label} by quantile and {shifts}",
        _paper_case(
            view, "SiLU ResNet. A high quantile is a day that is high for its temperature."
        ),
        panels,
        columns=len(deltas) if is_table else None,
    )


def _months(view: View) -> MapFigure:
    periods = view.periods if len(view.months) > 1 else view.months
    panels = [
        _panel(view, "Whole season" if period == OVERALL else period, period=period)
        for period in periods
    ]
    title = f"Change in {view.label} with {view.warming()}, by month"
    return _sheet(view, title, _paper_case(view), panels)


def _models(view: View) -> MapFigure:
    panels = []
    for level in view.quantiles:
        for model, name in ((MAIN_MODEL, "change"), (COMPARED_MODEL, "compared_change")):
            title = f"{model_name(model)}, quantile {level_name(level)}"
            panels.append(_unmarked(view, title, name, quantile=level))
    title = f"Change in {view.label} with {view.warming()}, by network"
    details = "Intervals are not marked, so that both networks are drawn alike."
    return _sheet(view, title, details, panels, columns=2, may_turn=True)


def _intervals(view: View) -> MapFigure:
    change = view.field("change")
    panels = []
    half_widths = []
    scale = Scale(view.change_label)
    for kind, prefix in (("Interval", ""), ("Band", "band_")):
        panels += [
            _unmarked(view, f"{kind}: lower end", f"{prefix}lower"),
            Panel("Estimate", change, scale, view.supported(), view.spans_zero(prefix)),
            _unmarked(view, f"{kind}: upper end", f"{prefix}upper"),
        ]
        half = np.median((view.field(f"{prefix}upper") - change)[view.filled])
        half_widths.append(f"{half:.{view.decimals}f}")
    details = (
        f"{_paper_case(view)} The 90% interval (top) is for each cell on its own, "
        "and the 90% band (bottom) aims at the whole map at once. Their median half-widths are "
        f"{' and '.join(half_widths)} {view.unit}."
    )
    title = f"Uncertainty of the change in {view.label} with {view.warming()}"
    return _sheet(
        view, title, details, panels, columns=3, uncertain="Interval or band includes zero"
    )


def _day_night(view: View) -> MapFigure:
    parts = {
        "daytime": "Daily highs shifted",
        "nighttime": "Then nightly lows too",
        "change": "Sum of the two",
    }
    details = f"{_paper_case(view)} Intervals are not marked."
    panels = [_unmarked(view, title, name) for name, title in parts.items()]
    title = f"Daytime and night-time parts of the change with {view.warming()}"
    return _sheet(view, title, details, panels, columns=3)


def _exceedances(view: View) -> MapFigure:
    scale = Scale(f"Expected days {view.per_season}", diverging=False)
    panels = [Panel("Without warming", view.field("exceedance_days"), scale, view.supported())]
    for name in view.with_days:
        title = f"{'Warmed' if view.futures else view.shift()}, {view.labels[name]}"
        panels.append(_panel(view, title, [name], days=True))
    title = f"Days with {view.label} above {view.standard}, and their change with {view.warming()}"
    about = f"{capitalised(view.measure)} in {view.region}, in the weather of {view.weather_years}."
    details = f"Expected at {view.last_year}'s emissions, not observed. No finding on attainment."
    return _sheet(view, title, details, panels, about, columns=2)


def _slopes(view: View) -> MapFigure:
    scale = Scale(f"Slope of {view.label} on temperature ({view.unit} per °C)")
    halves = view.slopes.groupby("half")
    panels = [
        dots(f"{name}, {half}", rows, column, scale)
        for column, name in view.slope_names.items()
        for half, rows in halves
    ]
    details = (
        "A conventional slope regresses daily anomalies, observed or predicted by the SiLU ResNet, "
        "on those of the daily high. The others shift the network's temperatures, as the maps do."
    )
    about = f"{capitalised(view.measure)} at monitors in {view.region}."
    title = "Conventional slopes beside the network's"
    columns = len(halves) if len(halves) > 1 else None
    return _sheet(view, title, details, panels, about, columns=columns, may_turn=True)


def _warming(view: View) -> MapFigure:
    means = view.fields["warming"].mean("month").transpose("temperature", "y", "x")
    scale = Scale("Change in temperature (°C)")
    panels = [
        Panel(title, means.sel(temperature=name).to_numpy(), scale, view.grid.mask)
        for name, title in {"tmmx": "Daily highs", "tmmn": "Nightly lows"}.items()
        if name in view.record["variables"]
    ]
    if "humidity_change" in view.fields:
        points = view.fields["humidity_change"].mean("month").to_numpy()
        scale = Scale("Change in relative humidity (points)")
        panels.append(Panel("Relative humidity", points, scale, view.grid.mask))
    title = "The given warming pattern"
    about = f"As read onto the grid for {view.region}, before any multiplier."
    details = "Mean over the months of the season."
    if view.is_global:
        models = view.record["climate_models"]
        whose = f"mean of {len(models)} CMIP6 models" if view.spread_scenario else models[0]
        title = f"Change for 1 °C of global warming: {whose}"
        about = f"As read onto the grid for {view.region}."
        details = "Annual means."
    return _sheet(view, title, details, panels, about, columns=len(panels))


def _climate_models(view: View) -> MapFigure:
    name = view.spread_scenario
    parts = {
        "models_lower": "10th percentile of the models",
        "change": "Their mean",
        "models_upper": "90th percentile",
    }
    panels = [
        Panel(title, view.field(part, name), Scale(view.change_label), view.supported())
        for part, title in parts.items()
    ]
    details = (
        f"Quantile {level_name(view.quantile)}, {view.labels[name]}. The percentiles are cell by "
        f"cell, over {len(view.record['climate_models'])} models. Intervals are not marked."
    )
    title = f"Change in {view.label} with {view.warming()}, between climate models"
    return _sheet(view, title, details, panels, columns=3)
