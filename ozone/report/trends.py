"""A run's ``trends`` folder: the tables, their figures and the report's section."""

import logging
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from maps import project
from maps.panels import Dots, Scale
from ozone.analyses.trends import SERIES, WHOLE_REGION, Trends, find_trends
from ozone.report.figures import save_map, saved_chart
from ozone.report.finding import signed
from ozone.report.publishing import add_analysis
from ozone.report.sections import Section, TextTable
from ozone.report.view import View, capitalised, year_runs
from ozone.store.files import write_csv
from ozone.store.saved_run import SavedRun

FOLDER = "trends"
STATISTICS = {"mean": "Seasonal mean", "p98": "98th percentile"}
_INPUTS = {"tmmx": "daily highs", "tmmn": "nightly lows", "sph": "humidity", "vs": "wind"}
_BLUE, _ORANGE, _GREY = "#14507f", "#c4560a", "#777777"
_FEW_YEARS = 8

log = logging.getLogger(__name__)


def add_trends(run: str | Path | SavedRun) -> tuple[dict[str, pd.DataFrame], Section]:
    """Write the folder and the report's section, and return the tables and that section."""
    tables: dict[str, pd.DataFrame] = {}

    def write(study: SavedRun, folder: Path) -> Section:
        trends = find_trends(study)
        page = _TrendsPage(View(study), trends)
        for name, table in trends.tables.items():
            tables[name] = table.round(page.decimals + 3)
            write_csv(tables[name], folder / f"{name}.csv")
        log.info("Drawing the figures and the report")
        return Section("Trends", page.paragraphs(), page.text_tables(), page.draw(folder))

    return tables, add_analysis(run, FOLDER, write)


class _TrendsPage:
    def __init__(self, view: View, trends: Trends) -> None:
        self.view, self.trends, self.tables = view, trends, trends.tables
        overall = self.tables["overall"]
        self.decimals = Scale.fitting("", overall["observed"].to_numpy() / 20).decimals
        self.years = np.unique(overall["year"])
        self.period = year_runs(self.years)
        self.rates = self.tables["rates"].set_index(["table", "region", "statistic", "series"])
        self.rates = self.rates.sort_index()
        self.states = self.tables["states"].groupby("name")["region"].first()
        self.slopes = dict(list(self.tables["sensitivity"].groupby("region")))
        self.months = "–".join(dict.fromkeys([view.months[0], view.months[-1]]))

    def paragraphs(self) -> list[str]:
        view, unit = self.view, self.view.unit
        mean, high = (("overall", WHOLE_REGION, statistic) for statistic in STATISTICS)
        slope = ("sensitivity", WHOLE_REGION, "slope", "observed")
        early, late = self._halves(WHOLE_REGION)
        inputs = ", ".join(_INPUTS.get(name, name) for name in self.trends.covariates)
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
            f"per °C a year. It averaged {early} {unit} for each °C of the daily high in "
            f"{self._half_names[0]} and {late} in {self._half_names[1]}. Each year's slope comes "
            "from that year's own days. It is not the map's change, which also warms the nights.",
            f"Monitors used: {used:,} of the {self.trends.candidates:,} {where}, for having "
            "three quarters of the season in three quarters of the years. The adjustment takes "
            f"out: {inputs}. All else stays in, such as emissions, smoke and other weather. A "
            "trend is the period's average rate, so look for steps in the yearly values.",
        ]
        if len(self.years) < _FEW_YEARS:
            paragraphs.append(f"With only {len(self.years)} years, one unusual year sets a trend.")
        return paragraphs

    def text_tables(self) -> list[TextTable]:
        areas = [("overall", capitalised(self.view.region), WHOLE_REGION)]
        if len(self.states) > 1:
            areas += [("states", name, code) for name, code in self.states.items()]
        cases = [(statistic, series) for statistic in STATISTICS for series in SERIES]
        monitors = pd.concat([self.tables["overall"], self.tables["states"]]).groupby("region")
        counts, unit = monitors["monitors"].max(), self.view.unit
        trends = [
            [name, f"{counts[code]:,}", *(self._rate(level, code, *case) for case in cases)]
            for level, name, code in areas
        ]
        slopes = [
            [
                name,
                *self._halves(code),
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
                ["Area", *self._half_names, "Change a year"],
                slopes,
            ),
        ]

    def draw(self, folder: Path) -> dict[str, str]:
        """Save the figures, and return what each shows."""
        view, label = self.view, capitalised(self.view.label)
        about = f"{capitalised(view.measure)} at monitors in {view.region}, {self.months}."
        per_degree = f"{view.unit} per °C of the daily high"
        shown = {"overall": f"{label} by year, as observed and with the weather taken out"}
        with saved_chart(view, folder / "overall", shown["overall"], about, height=2.7) as figure:
            for ax, (statistic, title) in zip(
                figure.subplots(1, 2), STATISTICS.items(), strict=True
            ):
                self._series(ax, self.tables["overall"], statistic, _BLUE)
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
        save_map(view, folder / "sites", shown["sites"], about, self._dots())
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
        own = self.tables["states"].loc[lambda table: table["region"] == code]
        for statistic, colour in zip(STATISTICS, (_BLUE, _ORANGE), strict=True):
            self._series(ax, own, statistic, colour)

    def _series(self, ax: Axes, table: pd.DataFrame, statistic: str, colour: str) -> None:
        own = table[table["statistic"] == statistic].set_index("year")
        own = own.reindex(range(self.years[0], self.years[-1] + 1))
        ax.plot(own["observed"], ".--", color=_GREY, linewidth=0.7, markersize=2.5)
        ax.plot(own["adjusted"], ".-", color=colour, linewidth=1.2, markersize=3.5)
        self._frame(ax)

    def _sensitivity(self, ax: Axes, code: str) -> None:
        ax.axhline(0, color=_GREY, linewidth=0.5)
        if (own := self.slopes.get(code)) is not None:
            ax.vlines(own["year"], own["lower"], own["upper"], color=_BLUE, linewidth=0.7)
            ax.plot(own["year"], own["slope"], ".", color=_BLUE, markersize=5)
        self._frame(ax)

    def _frame(self, ax: Axes) -> None:
        ax.set_xlim(self.years[0] - 0.5, self.years[-1] + 0.5)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins=6))
        ax.ticklabel_format(useOffset=False)
        ax.spines[["top", "right"]].set_visible(False)

    def _dots(self) -> list[Dots]:
        rates = self.tables["rates"].query("table == 'sites' and series == 'adjusted'")
        rates = rates.merge(self.view.monitors, left_on="region", right_on="site")
        scale = Scale.fitting(f"Trend ({self.view.unit} a year)", rates["trend"].to_numpy())
        return [
            Dots(
                STATISTICS[name],
                own["trend"].to_numpy(),
                scale,
                np.array(project(own["lat"], own["lon"])),
            )
            for name, own in rates.groupby("statistic")
        ]

    @property
    def _half_names(self) -> list[str]:
        return [year_runs(half) for half in np.array_split(self.years, 2)]

    def _halves(self, code: str) -> list[str]:
        slope = self.slopes[code].set_index("year")["slope"]
        halves = np.array_split(self.years, 2)
        return [signed(slope.reindex(half).mean(), self.decimals) for half in halves]

    def _rate(self, *key: str, more: int = 0) -> str:
        ends = self.rates.loc[key, ["trend", "lower", "upper"]]
        return "{} ({} to {})".format(*(signed(value, self.decimals + more) for value in ends))

    def _verdict(self, *key: str) -> str:
        lower, upper = self.rates.loc[key, ["lower", "upper"]]
        return "rose" if lower > 0 else "fell" if upper < 0 else "showed no clear trend"
