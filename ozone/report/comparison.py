"""The folder of ``ozone compare``: its tables, fields, maps and page."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from data_pipeline.notes import first_few
from maps.figure import MapFigure
from maps.files import write_netcdf
from maps.panels import Panel, Scale
from ozone import __version__
from ozone.analyses.comparison import CASE, Comparison
from ozone.report.figures import save_map
from ozone.report.page import render_page
from ozone.report.page_data import picture
from ozone.report.view import View, rows_for, select
from ozone.report.words import level_name, public, year_runs
from ozone.settings import flag
from ozone.store.contents import Section, TextTable
from ozone.store.provenance import differing_inputs, differing_settings
from ozone.store.record import write_json
from ozone.store.saved_run import SavedRun
from ozone.store.staging import staged
from ozone.store.tables import write_csv

FORMAT_VERSION = 1
MOST_COUNTIES = 260
MOST_FILES_NAMED = 4
MEANINGS = {
    "difference": "the run's change minus the baseline's",
    "lower": "lower end of the 90% interval of the difference",
    "upper": "upper end of the 90% interval of the difference",
}
INPUT_CHANGES = {
    "changed": "Input files whose content differs",
    "gone": "Read only by the first run",
    "new": "Read only by the second run",
}

log = logging.getLogger(__name__)


class ComparisonReport:
    """What is written and said of a comparison."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.baseline = comparison.baseline
        self.case = comparison.case
        views = [View(run) for run in comparison.runs.values()]
        self.view = views[0]
        self.banner = max(view.banner for view in views)
        self.credits = " ".join(dict.fromkeys(line for view in views for line in view.credits))
        warming = self.view.warming(self.case["delta"])
        if any(view.has_pattern for view in views):
            warming = f"each run's warming at --delta {self.case['delta']:g}"
        level = level_name(self.case["quantile"])
        self.about = f"{warming}, at quantile {level}, over the whole season"

    def sections(self) -> list[Section]:
        """A section for each run but the baseline."""
        return [
            Section(f"{name} minus {self.baseline}", self._paragraphs(name), self._tables(name))
            for name in self.comparison.pairs
        ]

    def write(self, out: Path) -> None:
        log.info("Writing the tables, maps and page")
        runs = self.comparison.runs
        fields = {name: pair.estimates() for name, pair in self.comparison.pairs.items()}
        with staged(out, owner="compare", whole=True) as folder:
            for name, table in self.comparison.tables.items():
                write_csv(table, folder / f"{name}.csv")
            self._write_fields(fields, folder / "difference.nc")
            pictures = {}
            for name, sheet in self._sheets(fields).items():
                save_map(self.view, folder / name, sheet)
                pictures[sheet.title] = picture(folder / f"{name}.png")
            render_page(
                "comparison.html",
                folder,
                paths=None,
                title=f"Comparison of {', '.join(runs)}",
                banner=self.banner,
                pictures=pictures,
                settings=settings_table(self.comparison.tables["settings"]),
                sections=self.sections(),
            )
            records = {name: run.record for name, run in runs.items()}
            about = {"format_version": FORMAT_VERSION, "version": __version__, "runs": records}
            write_json(about, folder / "comparison.json")

    def _cells(self, row: pd.Series) -> list[str]:
        """Both changes, their difference, its interval and the supported share, as text."""
        columns = ["baseline_change", "change", *MEANINGS]
        *values, lower, upper = map(self.view.signed, row[columns])
        interval = "–" if np.isnan(row["lower"]) else f"{lower} to {upper}"
        return [*values, interval, f"{row['supported_share']:.0%}"]

    def _paragraphs(self, name: str) -> list[str]:
        pair = self.comparison.pairs[name]
        view = self.view
        overall = rows_for(self.comparison.tables["overall"], self.case | {"run": name}).iloc[0]
        first, second, difference, interval, _ = self._cells(overall)
        if interval != "–":
            difference += f" (90% interval {interval})"
        paragraphs = [
            f"With {self.about}, {view.label} changes by {second} {view.unit} in {name} and by "
            f"{first} in {self.baseline}: a difference of {difference}. These are means by "
            "area over the cells that both runs map."
        ]

        settings = differing_settings({"first": pair.first, "second": pair.second})
        differing = settings["setting"]
        if "train_years" in set(differing):
            first, second = map(view.signed, pair.own_slopes())
            slopes = (
                "At the monitors that both have, the slope on the daily high from each period's "
                f"own days is {first} {view.unit} per °C in {view.train_years} and {second} in "
                f"{year_runs(pair.second.settings.train_years)}. "
            )
            paragraphs.append(
                "This difference does not measure how the sensitivity changed between the training "
                "periods, and can have the opposite sign: each fit extends its own drift towards "
                f"its --year. {slopes if first != '–' else ''}The trends command follows it by "
                "year."
            )
        paragraphs.append(pair.basis.value)
        if flags := ", ".join(map(flag, differing)):
            paragraphs.append(f"The settings that differ are {flags}.")
        else:
            paragraphs.append("The settings are the same.")
        return paragraphs + input_changes(pair.first, pair.second, MOST_FILES_NAMED)

    def _tables(self, name: str) -> list[TextTable]:
        def listing(kind: str, rows: pd.DataFrame, labels: pd.Series, note: str = "") -> TextTable:
            return TextTable(
                f"Change in {self.view.unit}, by {kind.lower()}{note}",
                [kind, self.baseline, name, "Difference", "90% interval", "Supported"],
                [[labels[at], *self._cells(row)] for at, row in rows.iterrows()],
            )

        tables = self.comparison.tables
        case = self.case | {"run": name}
        states = rows_for(tables["states"], case)
        counties = rows_for(tables["counties"], case)
        note = ""
        if len(counties) > MOST_COUNTIES:
            note = f" with the {MOST_COUNTIES} largest differences"
            largest = counties["difference"].abs().nlargest(MOST_COUNTIES).index
            counties = counties.loc[largest].sort_index()
        del case["scenario"]
        scenarios = rows_for(tables["overall"], case)
        return [
            listing("Scenario", scenarios, scenarios["scenario"]),
            listing("State", states, states["name"]),
            listing("County", counties, counties["name"] + ", " + counties["state"], note),
        ]

    def _write_fields(self, fields: dict[str, xr.Dataset], path: Path) -> None:
        runs = pd.Index(list(fields), name="run", dtype=object)
        stacked = xr.concat([run[list(MEANINGS)] for run in fields.values()], runs, join="outer")
        periods = [period for period in self.view.periods if period in stacked["period"]]
        stacked = stacked.reindex(period=periods).transpose("run", *CASE, "y", "x").astype("f4")
        dataset = self.view.grid.template()
        dataset.coords.update({dim: stacked[dim].data for dim in ("run", *CASE)})
        for name, meaning in MEANINGS.items():
            facts = {"long_name": meaning, "units": self.view.unit, "grid_mapping": "crs"}
            dataset[name] = (stacked[name].dims, stacked[name].data, facts)
        title = f"{self.banner} Each run's change minus that of {self.baseline}".strip()
        write_netcdf(dataset.assign_attrs(title=title, format_version=FORMAT_VERSION), path)

    def _sheets(self, fields: dict[str, xr.Dataset]) -> dict[str, MapFigure]:
        """The figure of each run's change, and that of the differences."""
        view = self.view
        shown = xr.concat([run.sel(self.case) for run in fields.values()], "run")
        shown = shown.transpose("run", "y", "x")
        pairs = self.comparison.pairs.values()
        supports = np.array([select(pair.supported, self.case) for pair in pairs])

        changes = [view.field("change", **self.case), *shown["second"].data]
        masks = [np.logical_or.reduce(supports), *supports]
        scale = Scale.fitting(view.scale.label, np.where(masks, changes, np.nan))
        each = [
            Panel(name, change, scale, mask)
            for name, change, mask in zip(self.comparison.runs, changes, masks, strict=True)
        ]

        scale = Scale.fitting(f"Difference ({view.unit})", shown["difference"].data[supports])
        differences = []
        for at, name in enumerate(fields):
            run = shown.isel(run=at)
            title = f"{name} minus {self.baseline}"
            if not run["lower"].count():
                title += ", no interval"
            spans_zero = (run["lower"].data <= 0) & (run["upper"].data >= 0)
            differences.append(
                Panel(title, run["difference"].data, scale, supports[at], spans_zero)
            )

        def sheet(title: str, panels: list[Panel]) -> MapFigure:
            subtitle = (
                f"With {self.about}.\nOnly cells that the compared runs both support are coloured."
            )
            return MapFigure(title, subtitle, panels, self.credits, self.banner)

        return {
            "maps": sheet(f"Change in {view.label} in each run", each),
            "difference": sheet("Differences between the runs", differences),
        }


def input_changes(first: SavedRun, second: SavedRun, most: int = 10_000) -> list[str]:
    """Sentences that name the files in which the second run's inputs differ from the first's."""
    return [
        f"{INPUT_CHANGES[kind]}: {first_few(names, most)}."
        for kind, names in differing_inputs(first, second).items()
        if names
    ]


def settings_table(differing: pd.DataFrame) -> list[TextTable]:
    """The table of the settings that differ, by their flags, if any do."""
    rows = [[flag(name), *map(public, values)] for name, *values in differing.to_numpy()]
    header = ["Setting", *differing.columns[1:]]
    return [TextTable("Settings that differ", header, rows)] if rows else []
