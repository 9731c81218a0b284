"""The folder `smoke` of a run, and its section of the report.

A small plot of each monitor's smoke days.
"""

import json
import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib.dates
import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from data_pipeline import Sources
from data_pipeline.tasks import progress_bars
from maps.figure import house_style
from ozone import __version__
from ozone.analyses.smoke import (
    UNUSUAL,
    SmokeFlags,
    design_values_without,
    find_flags,
    mean_excess,
    smoke_days,
    summarise,
)
from ozone.recipes import HUMIDITY_MODEL
from ozone.report.figures import saved_chart
from ozone.report.finding import signed
from ozone.report.publishing import add_analysis
from ozone.report.sections import Section, TextTable
from ozone.report.view import View, capitalised
from ozone.store.files import write_csv
from ozone.store.saved_run import SavedRun

log = logging.getLogger(__name__)

CLEAR_COLOUR, SMOKE_COLOUR, UNUSUAL_COLOUR = "#b0b0b0", "#e69f00", "#a01800"
_KINDS: dict[str, dict[str, Any]] = {
    "Clear": {"marker": "o", "ms": 1.8, "color": CLEAR_COLOUR},
    "Smoke": {"marker": "o", "ms": 2.8, "color": SMOKE_COLOUR},
    "Smoke, with an unusual excess": {"marker": "^", "ms": 4.5, "color": UNUSUAL_COLOUR},
}


def plot_names(sites: pd.Series) -> pd.Series:
    """A file name for each site that is safe on every system, and that no other has."""
    stems = sites.map(lambda site: re.sub(r"[^A-Za-z0-9-]", "_", site)[:60])
    repeat = stems.groupby(stems.str.lower()).cumcount()
    return "sites/site-" + stems.mask(repeat > 0, stems + "." + repeat.astype(str)) + ".png"


def write_site_plots(
    view: View, days: pd.DataFrame, titles: Mapping[str, tuple[Path, str]], credit: str
) -> None:
    """Draw each site of `titles` to its path.

    There may be 1,400. So all share their axes, which are drawn once, and only the dots and the
    title are drawn again.
    """
    when = matplotlib.dates.date2num(days["date"].to_numpy())
    value, expected = days["value"].to_numpy(), days["expected"].to_numpy()
    kind = days["smoke"].to_numpy(int) + days["unusual"].to_numpy(int)
    rows = days.groupby("site", observed=True).indices
    with house_style(), progress_bars() as bars:
        figure = _axes(view, days, credit)
        canvas, title = FigureCanvasAgg(figure), figure.text(0.01, 0.97, "", va="top", size=9)
        dots = [
            [
                ax.plot([], [], ls="", mew=0, label=name, **style)[0]
                for name, style in _KINDS.items()
            ]
            for ax in figure.axes
        ]
        figure.legend(handles=dots[0], loc=(0.06, 0.82), ncols=3, frameon=False, handletextpad=0)
        canvas.draw()
        blank = canvas.copy_from_bbox(figure.bbox)
        for site, (path, text) in bars.track(titles.items(), description="Plotting"):
            canvas.restore_region(blank)
            title.set_text(text)
            figure.draw_artist(title)
            for lines, x in zip(dots, (when, expected), strict=True):
                for which, line in enumerate(lines):
                    at = rows[site][kind[rows[site]] == which]
                    line.set_data(x[at], value[at])
                    figure.draw_artist(line)
            picture = Image.fromarray(np.asarray(canvas.buffer_rgba()))
            path.parent.mkdir(exist_ok=True)
            picture.quantize(255, Image.Quantize.FASTOCTREE).save(path, compress_level=1)


def _axes(view: View, days: pd.DataFrame, credit: str) -> Figure:
    figure = Figure(figsize=(8, 3.5), dpi=110)
    series = figure.add_axes((0.07, 0.2, 0.6, 0.6))
    against = figure.add_axes((0.72, 0.2, 0.265, 0.6), sharey=series)
    low, high = min(0, days["value"].min()), 1.03 * days["value"].max()
    margin = pd.Timedelta(days=5) + (days["date"].max() - days["date"].min()) / 50
    series.set_xlim(days["date"].min() - margin, days["date"].max() + margin)
    series.xaxis.set_major_formatter(
        matplotlib.dates.ConciseDateFormatter(series.xaxis.get_major_locator())
    )
    series.set(ylim=(low, high), ylabel=f"{capitalised(view.label)} ({view.unit})")
    against.set(xlim=(low, high), xlabel=f"Expected from the weather ({view.unit})")
    against.axline((0, 0), slope=1, color="#555555", linewidth=0.6)
    for ax in (series, against):
        ax.axhline(view.study.settings.daily_standard, color="#555555", linewidth=0.6, ls="--")
        ax.spines[["top", "right"]].set_visible(False)
    figure.text(
        0.99, 0.86, view.banner and "SYNTHETIC DATA", ha="right", color="#b00020", weight="bold"
    )
    note = " ".join(["The dashed line is the standard.", credit, *view.sources])
    figure.text(0.01, 0.01, note, size=6, color="#555555", va="bottom", wrap=True)
    return figure


FORMAT_VERSION = 1
MOST_SHOWN = 15
SCREENING = (
    "A plume may be aloft, and clear days scatter too. This screens days for an exceptional-event "
    "demonstration, and proves none."
)


def add_smoke(
    run: SavedRun, source: Any, sources: Sources, columns: Mapping[str, str], date_order: str | None
) -> dict[str, pd.DataFrame]:
    """Screen a saved run's days for smoke, write `smoke/` and the report, and return the tables."""
    tables: dict[str, pd.DataFrame] = {}

    def write(study: SavedRun, fresh: Path) -> Section:
        found, view = find_flags(study, source, sources, columns, date_order), View(study)
        days, network = smoke_days(study, found)
        inside = study.monitors[study.monitors["inside"]]
        monitors = inside if len(inside) else study.monitors
        own = days[days["site"].isin(monitors["site"])]
        tables.update(_tables(study, days, own, monitors))
        for name, table in tables.items():
            write_csv(table, fresh / f"{name}.csv")
        affected = tables["sites"][tables["sites"]["plot"] != ""]
        log.info("Plotting %s monitors", f"{len(affected):,}")
        titles = {row.site: (fresh / row.plot, _title(view, row)) for row in affected.itertuples()}
        if titles:
            write_site_plots(view, own, titles, f"Smoke: {found.label}.")
        about = {"format_version": FORMAT_VERSION, "ozone-sensitivity": __version__}
        about |= {"smoke": found.inputs, "model": network, "notes": [SCREENING, *found.notes]}
        (fresh / "about.json").write_text(json.dumps(about, indent=1), encoding="utf-8")
        return _section(view, found, network, own, tables, fresh)

    add_analysis(run, "smoke", write, [source])
    return tables


def _tables(
    study: SavedRun, days: pd.DataFrame, own: pd.DataFrame, monitors: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """`days` and the lists to exclude cover every monitor trained on; the rest, the region's."""
    least, year = study.settings.least_exceedance, study.settings.season.year_of(own["date"])
    by_site = summarise(own, own["site"], least).reset_index().astype({"site": str})
    sites = monitors[["site", "name", "county", "lat", "lon"]].merge(by_site)
    tables = {
        "days": days,
        "sites": sites.assign(plot=plot_names(sites["site"]).where(sites["smoke_days"] > 0, "")),
        "years": summarise(own, year, least).rename_axis("year").reset_index(),
        "exclude": days.loc[days["smoke"], ["site", "date"]].reset_index(drop=True),
        "exclude-unusual": days.loc[days["unusual"], ["site", "date"]].reset_index(drop=True),
    }
    if study.settings.pollutant.name == "ozone" and study.monitors["inside"].any():
        tables["design_values"] = design_values_without(study, days)
    return tables


def _monitor(name: str, site: str) -> str:
    return site if name in ("", site) else f"{name} ({site})"


def _title(view: View, site: Any) -> str:
    short = f"{site.name[:39]}…" if site.name[40:] else site.name
    excess = f"{signed(site.mean_excess, _decimals(view))} {view.unit}"
    return f"{_monitor(short, site.site)}: {site.smoke_days:,} smoke days, mean excess {excess}"


def _decimals(view: View) -> int:
    """Three figures of the standard."""
    return max(0, 2 - int(np.floor(np.log10(view.study.settings.daily_standard))))


def _section(
    view: View,
    found: SmokeFlags,
    network: str,
    days: pd.DataFrame,
    tables: dict[str, pd.DataFrame],
    folder: Path,
) -> Section:
    years, unit, places = tables["years"], view.unit, _decimals(view)
    total, clear = years.drop(columns="mean_excess").sum(), days["excess"][~days["smoke"]]
    finding = (
        f"{total['smoke_days']:,} of the {total['days']:,} monitor-days checked in {view.region} "
        "are flagged as smoke."
    )
    paragraphs, figures = [], {}
    if days["excess"][days["smoke"]].notna().any() and clear.notna().any():
        mean, half = mean_excess(days[days["smoke"]])
        ends = f"{signed(mean - half, places)} to {signed(mean + half, places)}"
        finding += (
            f" On them, {view.label} differed from what the weather gives without smoke by "
            f"{signed(mean, places)} {unit} on average"
            + (f" (90% interval {ends})" if np.isfinite(half) else "")
            + f", against {signed(clear.mean(), places)} on clear days."
        )
        paragraphs.append(
            f"Of the {total['days_above_standard']:,} monitor-days above the standard, "
            f"{total['smoke_days_above_standard']:,} had smoke. On "
            f"{total['unusual_days_above_standard']:,} of those the excess was unusual: larger "
            f"than on {UNUSUAL}% of the monitor's clear days, which for the region is about "
            f"{clear.quantile(UNUSUAL / 100):.{places}f} {unit}."
        )
        _draw(view, days, years, folder / "excess", f"Smoke: {found.label}.")
        figures["excess.png"] = (
            "The excess on smoke days beside clear days, and smoke days by year."
        )
    shown = [_year_table(view, years)]
    if len(values := tables.get("design_values", pd.DataFrame())):
        sentence, table = _design_values(view, values)
        paragraphs.append(sentence)
        shown += [table] if table.rows else []
    if blind := (days["smoke"] & days["expected"].isna()).sum():
        paragraphs.append(
            f"{blind:,} flagged days have no expected value: the run left them out of its fit, or "
            "lacks their weather."
        )
    weather = "temperature and humidity" if network == HUMIDITY_MODEL else "temperature"
    method = (
        f"The flags are from {found.label}. The expected value is the median for the day's "
        f"{weather}, from a fit to clear days alone."
    )
    paragraphs = [finding, *paragraphs, " ".join([SCREENING, method, *found.notes])]
    return Section("Smoke days", paragraphs, shown, figures)


def _year_table(view: View, years: pd.DataFrame) -> TextTable:
    header = ["Year", "Monitor-days", "With smoke", f"Mean excess ({view.unit})"]
    rows = [
        [
            str(row.year),
            f"{row.days:,}",
            f"{row.smoke_days:,}",
            signed(row.mean_excess, _decimals(view)),
            f"{row.days_above_standard:,}",
            f"{row.smoke_days_above_standard:,}",
        ]
        for row in years.itertuples()
    ]
    return TextTable("Smoke by year", [*header, "Above the standard", "Of those, with smoke"], rows)


def _design_values(view: View, values: pd.DataFrame) -> tuple[str, TextTable]:
    last, standard = values["last_year"].max(), view.study.settings.daily_standard
    now = values[values["valid"] & (values["last_year"] == last)]
    names = ["design_value", "without_smoke", "without_unusual"]
    above = (now[names] > standard).sum()
    sentence = (
        f"For {last - 2}–{last}, {above['design_value']:,} of {len(now):,} monitors have an "
        f"unofficial design value above {standard:g} {view.unit}. Without the smoke days "
        f"{above['without_smoke']:,} would, and without only the unusual ones "
        f"{above['without_unusual']:,}. Days outside the run's season are not checked, and stay in."
    )
    fall = now["design_value"] - now["without_smoke"]
    moved = now.loc[fall[fall > 0].nlargest(MOST_SHOWN).index]
    rows = [
        [_monitor(row["name"], row["site"]), *(f"{row[name]:.0f}" for name in names)]
        for _, row in moved.iterrows()
    ]
    caption = f"The design values for {last - 2}–{last} that smoke days move most ({view.unit})"
    header = ["Monitor", "All days", "Without smoke days", "Without unusual smoke days"]
    return sentence, TextTable(caption, header, rows)


def _draw(view: View, days: pd.DataFrame, years: pd.DataFrame, path: Path, credit: str) -> None:
    title = f"{capitalised(view.label)} on smoke days in {view.region}"
    subtitle = (
        "The excess is what a monitor measured, less what that day's weather gives without smoke."
    )
    excess = days["excess"]
    edges = np.linspace(-1, 1, 41) * max(excess.abs().quantile(0.998), 1e-9)
    with saved_chart(view, path, title, subtitle, height=2.7, credit=credit) as figure:
        spread, counts = figure.subplots(1, 2)
        for name, smoke, colour in (("Clear", False, "#666666"), ("Smoke", True, SMOKE_COLOUR)):
            values = excess[days["smoke"] == smoke].dropna()
            share = 100 * np.histogram(values, edges)[0] / len(values)
            spread.stairs(share, edges, color=colour, linewidth=1.4, label=name)
        spread.axvline(0, color="#555555", linewidth=0.5)
        spread.set(xlabel=f"Excess ({view.unit})", ylabel="Share of days (%)")
        spread.legend(frameon=False)
        counts.bar(years["year"], 100 * years["smoke_days"] / years["days"], color=SMOKE_COLOUR)
        counts.set(ylabel="Monitor-days with smoke (%)")
        counts.set_xticks(years["year"][:: 1 + len(years) // 7])
        for ax in (spread, counts):
            ax.spines[["top", "right"]].set_visible(False)
