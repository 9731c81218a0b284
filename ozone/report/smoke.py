"""The report's section on smoke, with its figure and a small plot of each monitor."""

import logging
from pathlib import Path
from typing import Any

import matplotlib.dates
import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from data_pipeline.tasks import progress_bars
from maps.figure import house_style
from ozone import __version__
from ozone.analyses.smoke import UNUSUAL, SmokeScreen, mean_excess
from ozone.recipes import HUMIDITY_MODEL
from ozone.report.figures import saved_chart
from ozone.report.view import View
from ozone.report.words import Estimate, capitalised, period, signed
from ozone.store.contents import Section, TextTable
from ozone.store.record import write_json

FORMAT_VERSION = 1
MOST_SHOWN = 15
SCREENING = (
    "A plume may be aloft, and clear days scatter too. This screens days for an exceptional-event "
    "demonstration, and proves none."
)
SMOKE_COLOUR = "#e69f00"
DOTS: dict[str, dict[str, Any]] = {
    "Clear": {"marker": "o", "ms": 1.8, "color": "#b0b0b0"},
    "Smoke": {"marker": "o", "ms": 2.8, "color": SMOKE_COLOUR},
    "Smoke, with an unusual excess": {"marker": "^", "ms": 4.5, "color": "#a01800"},
}

log = logging.getLogger(__name__)


def render_smoke(screen: SmokeScreen, view: View, folder: Path) -> Section:
    """Write what goes beside the tables, and return the section."""
    flags = screen.flags
    days = screen.days
    years = screen.tables["years"]
    credit = f"Smoke: {flags.label}."
    _plot_sites(view, days, screen.tables["sites"], folder, credit)
    about = {
        "format_version": FORMAT_VERSION,
        "ozone-sensitivity": __version__,
        "smoke": flags.inputs,
        "model": screen.network,
        "notes": [SCREENING, *flags.notes],
    }
    write_json(about, folder / "about.json")

    places = _decimals(view)
    total = years.drop(columns="mean_excess").sum()
    smoky = days[days["smoke"]]
    clear = days["excess"][~days["smoke"]]
    paragraphs = [
        f"{total['smoke_days']:,} of the {total['days']:,} monitor-days checked in {view.region} "
        "are flagged as smoke."
    ]
    figures = {}
    if smoky["excess"].count() and clear.count():
        mean, half = mean_excess(smoky)
        interval = Estimate(mean, mean - half, mean + half).interval(places, "90% interval ")
        paragraphs[0] += (
            f" On them, {view.label} differed from what the weather gives without smoke by "
            f"{signed(mean, places)} {view.unit} on average{interval}, against "
            f"{signed(clear.mean(), places)} on clear days."
        )
        paragraphs.append(
            f"Of the {total['days_above_standard']:,} monitor-days above the standard, "
            f"{total['smoke_days_above_standard']:,} had smoke. On "
            f"{total['unusual_days_above_standard']:,} of those the excess was unusual: larger "
            f"than on {UNUSUAL}% of the monitor's clear days, which for the region is about "
            f"{clear.quantile(UNUSUAL / 100):.{places}f} {view.unit}."
        )
        _draw(view, days, years, folder / "excess", credit)
        figures["excess.png"] = (
            "The excess on smoke days beside clear days, and smoke days by year."
        )

    shown = [_year_table(view, years)]
    if len(screen.tables.get("design_values", ())):
        sentence, table = _design_values(view, screen.tables["design_values"])
        paragraphs.append(sentence)
        if table.rows:
            shown.append(table)
    if unexplained := smoky["expected"].isna().sum():
        paragraphs.append(
            f"{unexplained:,} flagged days have no expected value: the run left them out of its "
            "fit, or lacks their weather."
        )
    weather = "temperature and humidity" if screen.network == HUMIDITY_MODEL else "temperature"
    method = (
        f"The flags are from {flags.label}. The expected value is the median for the day's "
        f"{weather}, from a fit to clear days alone."
    )
    paragraphs.append(" ".join([SCREENING, method, *flags.notes]))
    return Section("Smoke days", paragraphs, shown, figures)


def _monitor(name: str, site: str) -> str:
    return site if name in ("", site) else f"{name} ({site})"


def _decimals(view: View) -> int:
    """Three figures of the standard."""
    return max(0, 2 - int(np.floor(np.log10(view.study.settings.daily_standard))))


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
    last = values["last_year"].max()
    standard = view.study.settings.daily_standard
    now = values[values["valid"] & (values["last_year"] == last)]
    names = ["design_value", "without_smoke", "without_unusual"]
    above = (now[names] > standard).sum()
    sentence = (
        f"For {period(last)}, {above['design_value']:,} of {len(now):,} monitors have an "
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
    caption = f"The design values for {period(last)} that smoke days move most ({view.unit})"
    header = ["Monitor", "All days", "Without smoke days", "Without unusual smoke days"]
    return sentence, TextTable(caption, header, rows)


def _draw(view: View, days: pd.DataFrame, years: pd.DataFrame, path: Path, credit: str) -> None:
    title = f"{capitalised(view.label)} on smoke days in {view.region}"
    subtitle = (
        "The excess is what a monitor measured, minus what that day's weather gives without smoke."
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


def _plot_sites(
    view: View, days: pd.DataFrame, sites: pd.DataFrame, folder: Path, credit: str
) -> None:
    """Draw each site that has a file's name in `plot`.

    There may be 1,400. So all share their axes, which are drawn once, and only the dots and the
    title are drawn again.
    """
    sites = sites[sites["plot"] != ""]
    if sites.empty:
        return
    log.info("Plotting %s monitors", f"{len(sites):,}")
    (folder / "sites").mkdir()
    value = days["value"].to_numpy()
    across = (matplotlib.dates.date2num(days["date"].to_numpy()), days["expected"].to_numpy())
    # its place among DOTS
    kind = days["smoke"].to_numpy(int) + days["unusual"].to_numpy(int)
    by_site = days.groupby("site", observed=True).indices
    with house_style(), progress_bars() as bars:
        figure = _axes(view, days, credit)
        canvas = FigureCanvasAgg(figure)
        title = figure.text(0.01, 0.97, "", va="top", size=9)
        for ax in figure.axes:
            for label, style in DOTS.items():
                ax.plot([], [], ls="", mew=0, label=label, **style)
        dots = [list(ax.lines)[-len(DOTS) :] for ax in figure.axes]
        figure.legend(handles=dots[0], loc=(0.06, 0.82), ncols=3, frameon=False, handletextpad=0)
        canvas.draw()
        blank = canvas.copy_from_bbox(figure.bbox)
        for site in bars.track(list(sites.itertuples()), description="Plotting"):
            canvas.restore_region(blank)
            name = f"{site.name[:39]}…" if len(site.name) > 40 else site.name
            title.set_text(
                f"{_monitor(name, site.site)}: {site.smoke_days:,} smoke days, mean excess "
                f"{signed(site.mean_excess, _decimals(view))} {view.unit}"
            )
            figure.draw_artist(title)
            rows = by_site[site.site]
            for lines, x in zip(dots, across, strict=True):
                for which, line in enumerate(lines):
                    at = rows[kind[rows] == which]
                    line.set_data(x[at], value[at])
                    figure.draw_artist(line)
            picture = Image.fromarray(np.asarray(canvas.buffer_rgba()))
            picture = picture.quantize(255, Image.Quantize.FASTOCTREE)
            picture.save(folder / site.plot, compress_level=1)


def _axes(view: View, days: pd.DataFrame, credit: str) -> Figure:
    figure = Figure(figsize=(8, 3.5), dpi=110)
    series = figure.add_axes((0.07, 0.2, 0.6, 0.6))
    against = figure.add_axes((0.72, 0.2, 0.265, 0.6), sharey=series)
    low = min(0, days["value"].min())
    high = 1.03 * days["value"].max()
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
