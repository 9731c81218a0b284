"""The report's section on trends, with its figures."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from data_pipeline.notes import year_runs
from maps.figure import MapFigure
from maps.panels import Scale
from ozone.analyses.trends import SERIES, WHOLE_REGION, Trends, half_name, mean_slopes
from ozone.report.figures import dots, save_map, saved_chart
from ozone.report.view import View, rows_for
from ozone.report.words import capitalised, signed
from ozone.store.contents import Section, TextTable

STATISTICS = {"mean": "Seasonal mean", "p98": "98th percentile"}
WEATHER_NAMES = {"tmmx": "daily highs", "tmmn": "nightly lows", "sph": "humidity", "vs": "wind"}
BLUE = "#14507f"
ORANGE = "#c4560a"
GREY = "#777777"
FEW_YEARS = 8


def render_trends(trends: Trends, view: View, folder: Path) -> Section:
    """Draw the figures, and return the section."""
    report = _TrendsReport(trends, view)
    return Section("Trends", report.paragraphs(), report.text_tables(), report.draw(folder))


def rounded_tables(trends: Trends) -> dict[str, pd.DataFrame]:
    """The tables, with three more decimals than the report shows."""
    return {name: table.round(_decimals(trends) + 3) for name, table in trends.tables.items()}


def _decimals(trends: Trends) -> int:
    """Enough for a yearly change of a twentieth of the level."""
    return Scale.fitting("", trends.tables["overall"]["observed"].to_numpy() / 20).decimals


class _TrendsReport:
    def __init__(self, trends: Trends, view: View) -> None:
        self.view = view
        self.trends = trends
        self.tables = trends.tables
        self.decimals = _decimals(trends)
        self.years = np.unique(self.tables["overall"]["year"])
        self.half_names = sorted(view.study.table("slopes")["half"].map(half_name).unique())
        self.period = year_runs(self.years)
        keys = ["table", "region", "statistic", "series"]
        self.rates = self.tables["rates"].set_index(keys).sort_index()
        self.states = self.tables["states"].groupby("name")["region"].first()
        self.slopes = dict(list(self.tables["sensitivity"].groupby("region")))
        self.by_half = mean_slopes(view.study, by_state=True)["conventional"]
        self.months = "–".join(dict.fromkeys([view.months[0], view.months[-1]]))

    def paragraphs(self) -> list[str]:
        view = self.view
        unit = view.unit
        mean, high = (("overall", WHOLE_REGION, statistic) for statistic in STATISTICS)
        slope = ("sensitivity", WHOLE_REGION, "slope", "observed")
        halves = zip(self._slope_by_half(WHOLE_REGION), self.half_names, strict=True)
        by_half = " and ".join(f"{slope} in {name}" for slope, name in halves)
        inputs = ", ".join(WEATHER_NAMES.get(name, name) for name in self.trends.covariates)
        used = self.tables["sites"]["region"].nunique()
        where = f"in {view.region}" if self.trends.inside else "around the region (it has none)"
        paragraphs = [
            f"With the weather taken out, the {self.months} mean of {view.label} "
            f"{self._verdict(*mean, 'adjusted')} over {self.period}: "
            f"{self._rate(*mean, 'adjusted')} {unit} a year, against "
            f"{self._rate(*mean, 'observed')} as observed. The 98th percentile "
            f"{self._verdict(*high, 'adjusted')}: {self._rate(*high, 'adjusted')}, against "
            f"{self._rate(*high, 'observed')}. Brackets hold 90% intervals.",
            f"The sensitivity to heat {self._verdict(*slope)}: {self._rate(*slope, more=1)} {unit} "
            f"per °C a year. In {unit} for each °C of the daily high, it was {by_half}. These "
            "slopes come from the monitors' own days. They are not the map's change, which also "
            "warms the nights.",
            f"Monitors used: {used:,} of the {self.trends.candidates:,} {where}, for having "
            "three quarters of the season in three quarters of the years. The adjustment takes "
            f"out: {inputs}. All else stays in, such as emissions, smoke and other weather. A "
            "trend is the period's average rate, so look for steps in the yearly values.",
        ]
        if len(self.years) < FEW_YEARS:
            paragraphs.append(f"With only {len(self.years)} years, one unusual year sets a trend.")
        return paragraphs

    def text_tables(self) -> list[TextTable]:
        areas = [("overall", capitalised(self.view.region), WHOLE_REGION)]
        if len(self.states) > 1:
            areas += [("states", name, code) for name, code in self.states.items()]
        cases = [(statistic, series) for statistic in STATISTICS for series in SERIES]
        monitors = pd.concat([self.tables["overall"], self.tables["states"]]).groupby("region")
        counts = monitors["monitors"].max()
        unit = self.view.unit
        trends = [
            [name, f"{counts[code]:,}", *(self._rate(level, code, *case) for case in cases)]
            for level, name, code in areas
        ]
        slopes = [
            [
                name,
                *self._slope_by_half(code),
                self._rate("sensitivity", code, "slope", "observed", more=1),
            ]
            for _, name, code in areas
            if code in self.slopes
        ]
        headings = [f"{STATISTICS[statistic]}, {series}" for statistic, series in cases]
        return [
            TextTable(f"Trends in {unit} a year", ["Area", "Monitors", *headings], trends),
            TextTable(
                f"Sensitivity in {unit} per °C of the daily high",
                ["Area", *self.half_names, "Change a year"],
                slopes,
            ),
        ]

    def draw(self, folder: Path) -> dict[str, str]:
        """Save the figures, and return what each shows."""
        view = self.view
        label = capitalised(view.label)
        about = f"{capitalised(view.measure)} at monitors in {view.region}, {self.months}."
        per_degree = f"{view.unit} per °C of the daily high"
        shown = {"overall": f"{label} by year, as observed and with the weather taken out"}
        with saved_chart(view, folder / "overall", shown["overall"], about, height=2.7) as figure:
            for ax, (statistic, title) in zip(
                figure.subplots(1, 2), STATISTICS.items(), strict=True
            ):
                self._series(ax, self.tables["overall"], statistic, BLUE)
                ax.set(title=title, ylabel=view.unit)
            figure.axes[0].legend(["Observed", "Weather-adjusted"], frameon=False)
        shown["sensitivity"] = f"Sensitivity of {view.label} to heat, year by year"
        bars = f"{about}\nBars are 90% intervals."
        with saved_chart(view, folder / "sensitivity", shown["sensitivity"], bars, height=2.4) as f:
            self._sensitivity(f.subplots(), WHOLE_REGION)
            f.axes[0].set_ylabel(per_degree)
        if len(self.states) > 1:
            shown["states"] = f"{label} by state, as observed and with the weather taken out"
            key = "Orange is the 98th percentile and blue the mean, adjusted. Grey is observed."
            self._by_state(
                folder / "states", shown["states"], f"{about} In {view.unit}.\n{key}", self._state
            )
            title = shown["states-sensitivity"] = "Sensitivity to heat by state"
            self._by_state(
                folder / "states-sensitivity", title, f"{bars} In {per_degree}.", self._sensitivity
            )
        shown["sites"] = f"Weather-adjusted trend at each monitor, {self.period}"
        rates = rows_for(self.tables["rates"], {"table": "sites", "series": "adjusted"})
        rates = rates.merge(view.study.monitors, left_on="region", right_on="site")
        scale = Scale.fitting(f"Trend ({view.unit} a year)", rates["trend"].to_numpy())
        panels = [
            dots(STATISTICS[statistic], rows, "trend", scale)
            for statistic, rows in rates.groupby("statistic")
        ]
        sheet = MapFigure(shown["sites"], about, panels, " ".join(view.credits), view.banner)
        save_map(view, folder / "sites", sheet)
        return {f"{name}.png": f"{title}." for name, title in shown.items()}

    def _by_state(
        self, path: Path, title: str, about: str, draw: Callable[[Axes, str], None]
    ) -> None:
        columns = min(6, math.ceil(math.sqrt(len(self.states))))
        lines = math.ceil(len(self.states) / columns)
        with saved_chart(
            self.view, path, title, about, height=0.3 + lines * 5.4 / columns
        ) as figure:
            axes = figure.subplots(lines, columns, sharey=True, squeeze=False).ravel()
            for ax, (name, code) in zip(axes, self.states.items(), strict=False):
                draw(ax, code)
                ax.set_title(name, fontsize=7, pad=2)
                ax.tick_params(labelsize=6)
                ax.set_xticks(self.years[[0, -1]])
            for ax in axes[len(self.states) :]:
                ax.remove()

    def _state(self, ax: Axes, code: str) -> None:
        rows = rows_for(self.tables["states"], {"region": code})
        for statistic, colour in zip(STATISTICS, (BLUE, ORANGE), strict=True):
            self._series(ax, rows, statistic, colour)

    def _series(self, ax: Axes, table: pd.DataFrame, statistic: str, colour: str) -> None:
        rows = rows_for(table, {"statistic": statistic}).set_index("year")
        rows = rows.reindex(range(self.years[0], self.years[-1] + 1))
        ax.plot(rows["observed"], ".--", color=GREY, linewidth=0.7, markersize=2.5)
        ax.plot(rows["adjusted"], ".-", color=colour, linewidth=1.2, markersize=3.5)
        self._frame(ax)

    def _sensitivity(self, ax: Axes, code: str) -> None:
        ax.axhline(0, color=GREY, linewidth=0.5)
        if (rows := self.slopes.get(code)) is not None:
            ax.vlines(rows["year"], rows["lower"], rows["upper"], color=BLUE, linewidth=0.7)
            ax.plot(rows["year"], rows["slope"], ".", color=BLUE, markersize=5)
        self._frame(ax)

    def _frame(self, ax: Axes) -> None:
        ax.set_xlim(self.years[0] - 0.5, self.years[-1] + 0.5)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins=6))
        ax.ticklabel_format(useOffset=False)
        ax.spines[["top", "right"]].set_visible(False)

    def _slope_by_half(self, code: str) -> list[str]:
        return [
            self.view.signed(self.by_half.get((code, half), np.nan)) for half in self.half_names
        ]

    def _rate(self, *key: str, more: int = 0) -> str:
        ends = self.rates.loc[key, ["trend", "lower", "upper"]]
        return "{} ({} to {})".format(*(signed(value, self.decimals + more) for value in ends))

    def _verdict(self, *key: str) -> str:
        lower, upper = self.rates.loc[key, ["lower", "upper"]]
        if lower > 0:
            return "rose"
        return "fell" if upper < 0 else "showed no clear trend"
