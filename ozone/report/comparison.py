"""The folder of ``ozone compare``: its tables, fields, maps and page."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from data_pipeline.forms import Form
from data_pipeline.notes import first_few, unique, year_runs
from maps.figure import MapFigure
from maps.files import write_netcdf
from maps.panels import Panel, Scale
from ozone import __version__
from ozone.analyses.comparison import CASE, Comparison
from ozone.report.figures import save_map
from ozone.report.page import render_page
from ozone.report.page_data import DAY_DECIMALS, picture
from ozone.report.view import PAPER, View, rows_for, select
from ozone.report.words import counted, level_name, period, public, signed
from ozone.settings import flag
from ozone.store.contents import Section, TextTable, regions_about
from ozone.store.provenance import differing_inputs, differing_settings
from ozone.store.record import write_json
from ozone.store.saved_run import SavedRun
from ozone.store.staging import staged
from ozone.store.tables import write_csv

FORMAT_VERSION = 1
MOST_COUNTIES = 260
MOST_MONITORS = 30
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
        phrases = unique(view.warming(self.case["delta"]) for view in views)
        warming = " against ".join(phrases)
        if any(view.has_pattern and not view.is_global for view in views):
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

    def _cells(self, row: pd.Series, decimals: int) -> list[str]:
        """Both changes, their difference, its interval and the supported share, as text."""
        columns = ["baseline_change", "change", *MEANINGS]
        *values, lower, upper = (signed(value, decimals) for value in row[columns])
        interval = "–" if np.isnan(row["lower"]) else f"{lower} to {upper}"
        return [*values, interval, f"{row['supported_share']:.0%}"]

    def _paragraphs(self, name: str) -> list[str]:
        pair = self.comparison.pairs[name]
        view = self.view
        overall = rows_for(self.comparison.tables["overall"], self.case | {"run": name}).iloc[0]
        first, second, difference, interval, _ = self._cells(overall, view.decimals)
        if interval != "–":
            difference += f" (90% interval {interval})"
        basis = "by temperatures alone, " if view.has_scenarios else ""
        paragraphs = [
            f"With {self.about}, {basis}{view.label} changes by {second} {view.unit} in {name} and "
            f"by {first} in {self.baseline}: a difference of {difference}. {self._weighting(name)}",
            self._extra_days(name),
            *self._design_values(name),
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

    def _weighting(self, name: str) -> str:
        pair = self.comparison.pairs[name]
        first, second = (regions_about(run.path) for run in pair.runs)
        cells = "over the cells that both runs map"
        if pair.weights is None:
            reason = ", as only one has weights" if first["weights"] or second["weights"] else ""
            return f"These are means by area {cells}{reason}."
        whose = ""
        if any(first[key] != second[key] for key in ("weights_sha256", "weights_columns")):
            whose = f" The runs' weights differ, and those of {self.baseline} are used for both."
        return f"These are means weighted by population, {cells}.{whose}"

    def _day_rows(self, name: str) -> pd.DataFrame:
        """The extra days at the headline Δ, under the names of the change's columns."""
        days = rows_for(self.comparison.tables["days"], {"run": name, "delta": self.case["delta"]})
        return days.rename(columns=lambda column: column.replace("days_", ""))

    def _extra_days(self, name: str) -> str:
        pair = self.comparison.pairs[name]
        if pair.days_mismatch:
            return pair.days_mismatch
        row = rows_for(self._day_rows(name), {"region": "all", "scenario": PAPER}).iloc[0]
        first, second, difference, interval, _ = self._cells(row, DAY_DECIMALS)
        interval = "" if interval == "–" else f" (90% interval {interval})"
        text = (
            f"The days a season above {self.view.standard} change by {second} in {name} and by "
            f"{first} in {self.baseline}: a difference of {difference}{interval}."
        )
        years = [year_runs(run.fields["year"].data) for run in pair.runs]
        if years[0] != years[1]:
            text += f" They are counted in the weather of {years[1]} and of {years[0]}."
        return text

    def _monitor_rows(self, name: str) -> dict[Form, pd.DataFrame]:
        """Each form's monitors that have a current design value in both runs, in the main case."""
        table = self.comparison.tables.get("design_values")
        if table is None:
            return {}
        rows = rows_for(table, {"run": name, "scenario": PAPER, "delta": self.case["delta"]})
        by_form = {form: rows_for(rows, {"form": form.name}) for form in self.view.forms}
        return {form: rows for form, rows in by_form.items() if len(rows)}

    def _design_values(self, name: str) -> list[str]:
        view = self.view
        paragraphs = []
        for form, rows in self._monitor_rows(name).items():
            sides = []
            for prefix, run in (("", name), ("baseline_", self.baseline)):
                values = rows[f"{prefix}design_value"]
                warmed = rows[f"{prefix}warmed_design_value"].fillna(values)
                sides.append(
                    f"In {run} the highest, for {period(rows[f'{prefix}last_year'].max())}, is "
                    f"{form.text(values.max())} {view.unit} and {form.text(warmed.max())} once "
                    f"warmed, and the mean change is {view.signed(rows[f'{prefix}change'].mean())}."
                )
            differing = (rows["design_value_difference"] != 0).sum()
            paragraphs.append(
                f"Both runs have a valid {view.design_value_name(form)} at "
                f"{counted(len(rows), 'monitor')}, and it differs at {differing:,}. "
                + " ".join(sides)
            )
        return paragraphs

    def _design_value_table(self, name: str, form: Form, rows: pd.DataFrame) -> TextTable:
        """The highest monitors, as observed and once warmed in each run."""
        values = ["baseline_design_value", "design_value"]
        values += [column.replace("design", "warmed_design") for column in values]
        lines = [
            [
                f"{row['name']} ({row['site']})",
                *("–" if np.isnan(value) else form.text(value) for value in row[values]),
                self.view.signed(row["difference"]),
            ]
            for _, row in rows.nlargest(MOST_MONITORS, "baseline_design_value").iterrows()
        ]
        runs = [self.baseline, name]
        header = ["Monitor", *runs, *(f"{run}, warmed" for run in runs), "Difference in change"]
        caption = f"The highest {self.view.design_value_name(form)}s, in {self.view.unit}"
        return TextTable(caption, header, lines)

    def _tables(self, name: str) -> list[TextTable]:
        def listing(
            kind: str, rows: pd.DataFrame, labels: pd.Series, note: str = "", of_days: bool = False
        ) -> TextTable:
            subject = "Extra days" if of_days else f"Change in {self.view.unit}"
            decimals = DAY_DECIMALS if of_days else self.view.decimals
            return TextTable(
                f"{subject}, by {kind.lower()}{note}",
                [kind, self.baseline, name, "Difference", "90% interval", "Supported"],
                [[labels[at], *self._cells(row, decimals)] for at, row in rows.iterrows()],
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
        listings = [
            listing("Scenario", scenarios, scenarios["scenario"]),
            listing("State", states, states["name"]),
            listing("County", counties, counties["name"] + ", " + counties["state"], note),
        ]
        if not self.comparison.pairs[name].days_mismatch:
            days = self._day_rows(name)
            overall = rows_for(days, {"region": "all"})
            by_state = days[days["region"].isin(states["region"]) & (days["scenario"] == PAPER)]
            listings.append(listing("Scenario", overall, overall["scenario"], of_days=True))
            listings.append(listing("State", by_state, by_state["name"], of_days=True))
        monitors = self._monitor_rows(name).items()
        return listings + [self._design_value_table(name, *pair) for pair in monitors]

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
        scale = Scale.fitting(view.change_label, np.where(masks, changes, np.nan))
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
