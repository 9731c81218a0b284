"""``ozone compare``: runs side by side, and each one's difference from the first."""

import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import xarray as xr

from data_pipeline.errors import OzoneError, SettingsError
from maps.figure import MapFigure, render
from maps.files import write_netcdf
from maps.panels import Outlines, Panel, Scale
from ozone import __version__
from ozone.analyses.comparison import CASE, RunPair
from ozone.prepare.target import OVERALL
from ozone.report.figures import write_files
from ozone.report.finding import signed
from ozone.report.page_data import picture
from ozone.report.sections import Section, TextTable
from ozone.report.view import View, level_name, public, select
from ozone.response.scenarios import TEMPERATURE_ONLY
from ozone.store.files import write_csv
from ozone.store.provenance import differing_inputs, differing_settings
from ozone.store.saved_run import SavedRun
from ozone.store.staging import staged

FORMAT_VERSION = 1
MOST_RUNS, MOST_LISTED, MOST_NAMED = 8, 260, 4
Run = str | Path | SavedRun
_MEANINGS = {
    "difference": "the run's change less the baseline's",
    "lower": "lower end of the 90% interval of the difference",
    "upper": "upper end of the 90% interval of the difference",
}

log = logging.getLogger(__name__)


def compare(*runs: Run | Iterable[Run], out: str | Path | None = None) -> dict[str, pd.DataFrame]:
    """Take the first run's change from each other's. A run is a folder or a :class:`Study`.

    The tables are ``overall``, ``states``, ``counties``, ``settings`` (those that differ) and
    ``intervals`` (what each rests on, or why there is none). With ``out``, they are also written
    there, with the maps, ``difference.nc`` and ``report.html``.
    """
    listed = [one for run in runs for one in ([run] if isinstance(run, Run) else run)]
    comparison = Comparison(listed, out)
    if out is not None:
        comparison.write(Path(out).expanduser())
    return comparison.tables


def input_changes(first: SavedRun, second: SavedRun, most: int | None = None) -> list[str]:
    """Sentences that name the files in which the second run's inputs differ from the first's."""
    words = {"changed": "Input files whose content differs", "gone": "Read only by the first run"}
    words["new"] = "Read only by the second run"
    sentences = []
    for kind, names in differing_inputs(first, second).items():
        more = f" and {len(names) - most} more" if most and len(names) > most else ""
        sentences += [f"{words[kind]}: {', '.join(names[:most])}{more}."] if names else []
    return sentences


def settings_table(differing: pd.DataFrame) -> list[TextTable]:
    """Settings that differ, by their flags."""
    rows = [
        [f"--{name.replace('_', '-')}", *map(public, values)]
        for name, *values in differing.to_numpy()
    ]
    header = ["Setting", *differing.columns[1:]]
    return [TextTable("Settings that differ", header, rows)] if rows else []


class Comparison:
    """The tables of a comparison, and what its page says."""

    def __init__(self, runs: list[Run], out: str | Path | None = None) -> None:
        if not 2 <= len(runs) <= MOST_RUNS:
            raise SettingsError(f"Give 2 to {MOST_RUNS} runs to compare, not {len(runs)}.")
        if out is not None and (Path(out).expanduser() / "run.json").exists():
            raise OzoneError(
                f"{out} holds a run, whose report would be lost. Choose another --out."
            )
        opened = [run if isinstance(run, SavedRun) else SavedRun(run) for run in runs]
        self.runs = dict(zip(_labels([run.path for run in opened]), opened, strict=True))
        self.baseline, *others = self.runs
        self.view = View(opened[0])
        self.pairs = {name: RunPair(opened[0], self.runs[name]) for name in others}
        self.case = self._headline()
        areas = {}
        for name, pair in self.pairs.items():
            log.info("Comparing %s with %s", name, self.baseline)
            areas[name] = pair.area_tables()
        self.tables = {kind: self._stacked(areas, kind) for kind in areas[others[0]]}
        self.tables["settings"] = differing_settings(self.runs)
        bases = [
            (name, pair.basis.name.lower(), pair.basis.value) for name, pair in self.pairs.items()
        ]
        self.tables["intervals"] = pd.DataFrame(bases, columns=["run", "basis", "note"])

    def sections(self) -> list[Section]:
        return [
            Section(f"{name} less {self.baseline}", self._paragraphs(name), self._text_tables(name))
            for name in self.pairs
        ]

    def write(self, out: Path) -> None:
        log.info("Writing the tables, maps and page")
        fields = [pair.estimates() for pair in self.pairs.values()]
        with staged(out, owner="compare", whole=True) as folder:
            for name, table in self.tables.items():
                write_csv(table, folder / f"{name}.csv")
            self._write_fields(fields, folder / "difference.nc")
            figures = self._draw(fields, folder)
            self._write_page(figures, folder)
            made = {name: run.record for name, run in self.runs.items()}
            about = {"format_version": FORMAT_VERSION, "version": __version__, "runs": made}
            (folder / "comparison.json").write_text(json.dumps(about, indent=1), encoding="utf-8")

    def _headline(self) -> dict[str, Any]:
        """Of the cases that every run has, the nearest to the median and to a Δ of 1."""
        case: dict[str, Any] = {"scenario": TEMPERATURE_ONLY.name, "period": OVERALL}
        for dim, usual in {"quantile": 0.5, "delta": 1}.items():
            shared = set.intersection(*(set(pair.cases[dim]) for pair in self.pairs.values()))
            if not shared:
                raise OzoneError(f"No {dim} is in all of the runs. Compare them two at a time.")
            case[dim] = min((value == 0, abs(value - usual), -value, value) for value in shared)[-1]
        return case

    def _stacked(self, areas: dict[str, dict[str, pd.DataFrame]], kind: str) -> pd.DataFrame:
        tables = [own[kind].assign(run=name, baseline=self.baseline) for name, own in areas.items()]
        table = pd.concat(tables, ignore_index=True)
        table = table.rename(columns={"first": "baseline_change", "second": "change"})
        measured = table.columns.difference(CASE)
        table = table.round(dict.fromkeys(measured, self.view.scale.decimals + 4))
        leading = ["region", "name", "run", "baseline"]
        return table[[*leading, *table.columns.drop(leading)]]

    def _rows(self, kind: str, name: str, **case: Any) -> pd.DataFrame:
        table, wanted = self.tables[kind], (case or self.case) | {"run": name}
        return table[(table[list(wanted)] == pd.Series(wanted)).all(axis=1)]

    def _cells(self, row: pd.Series) -> list[str]:
        columns = ["baseline_change", "change", *_MEANINGS]
        *values, lower, upper = (signed(row[c], self.view.scale.decimals) for c in columns)
        interval = "–" if np.isnan(row["lower"]) else f"{lower} to {upper}"
        return [*values, interval, f"{row['supported_share']:.0%}"]

    @property
    def _about(self) -> str:
        patterns = any("warming" in run.response for run in self.runs.values())
        delta = self.case["delta"]
        warming = (
            f"each run's warming at --delta {delta:g}" if patterns else self.view.scenario(delta)
        )
        return f"{warming}, at quantile {level_name(self.case['quantile'])}, over the whole season"

    def _paragraphs(self, name: str) -> list[str]:
        pair, view = self.pairs[name], self.view
        first, second, difference, interval, _ = self._cells(self._rows("overall", name).iloc[0])
        bounds = "" if interval == "–" else f" (90% interval {interval})"
        differing = differing_settings({"first": pair.first, "second": pair.second})["setting"]
        flags = ", ".join(f"--{setting.replace('_', '-')}" for setting in differing)
        paragraphs = [
            f"With {self._about}, {view.label} changes by {second} {view.unit} in {name} and by "
            f"{first} in {self.baseline}: a difference of {difference}{bounds}. These are means by "
            "area over the cells that both runs map.",
            pair.basis.value,
            f"The settings that differ are {flags}." if flags else "The settings are the same.",
            *input_changes(*pair.runs, MOST_NAMED),
        ]
        if "train_years" in set(differing):
            paragraphs.insert(1, self._periods(name))
        return paragraphs

    def _periods(self, name: str) -> str:
        pair, view = self.pairs[name], self.view
        first, second = (signed(slope, view.scale.decimals) for slope in pair.own_slopes())
        slopes = (
            f"At the monitors that both have, the slope on the daily high from each period's own "
            f"days is {first} {view.unit} per °C in {view.train_years} and {second} in "
            f"{View(pair.second).train_years}. "
        )
        return (
            "This difference does not measure how the sensitivity changed between the training "
            "periods, and can have the opposite sign: each fit extends its own drift towards its "
            f"--year. {slopes if first != '–' else ''}The trends command follows it by year."
        )

    def _text_tables(self, name: str) -> list[TextTable]:
        header = [self.baseline, name, "Difference", "90% interval", "Supported"]
        scenarios = self._rows("overall", name, **{d: self.case[d] for d in CASE[1:]})
        counties = self._rows("counties", name)
        largest = counties.loc[
            counties["difference"].abs().nlargest(MOST_LISTED).index
        ].sort_index()
        some = f" with the {MOST_LISTED} largest differences" * (len(largest) < len(counties))
        states = self._rows("states", name)
        listings = [
            ("Scenario", "", scenarios, scenarios["scenario"]),
            ("State", "", states, states["name"]),
            ("County", some, largest, largest["name"] + ", " + largest["state"]),
        ]
        return [
            TextTable(
                f"Change in {self.view.unit}, by {kind.lower()}{note}",
                [kind, *header],
                [[names[at], *self._cells(row)] for at, row in rows.iterrows()],
            )
            for kind, note, rows, names in listings
        ]

    def _write_fields(self, fields: list[xr.Dataset], path: Path) -> None:
        runs = pd.Index(list(self.pairs), name="run", dtype=object)
        stacked = xr.concat([own[list(_MEANINGS)] for own in fields], runs, join="outer")
        stacked = stacked.reindex(period=[p for p in self.view.periods if p in stacked["period"]])
        dataset = self.view.grid.template().assign_coords(
            {dim: stacked[dim].data for dim in ("run", *CASE)}
        )
        for name, meaning in _MEANINGS.items():
            facts = {"long_name": meaning, "units": self.view.unit, "grid_mapping": "crs"}
            field = stacked[name].transpose("run", *CASE, "y", "x").astype("f4")
            dataset[name] = (field.dims, field.data, facts)
        title = f"{self._banner} Each run's change less that of {self.baseline}".strip()
        write_netcdf(dataset.assign_attrs(title=title, format_version=FORMAT_VERSION), path)

    @property
    def _banner(self) -> str:
        return max(View(run).banner for run in self.runs.values())

    def _draw(self, fields: list[xr.Dataset], folder: Path) -> dict[str, str]:
        """Save the maps, and return what each shows."""
        view, shown = self.view, [own.sel(self.case) for own in fields]
        supports = [select(pair.supported, self.case).to_numpy() for pair in self.pairs.values()]
        first = view.field("change", quantile=self.case["quantile"], delta=self.case["delta"])
        changes = [first, *(own["second"].to_numpy() for own in shown)]
        differences = [own["difference"].to_numpy() for own in shown]
        masks = [np.any(supports, axis=0), *supports]
        scale = Scale.fitting(view.scale.label, np.where(masks, changes, np.nan))
        finer = Scale.fitting(f"Difference ({view.unit})", np.where(supports, differences, np.nan))
        spans = [((own["lower"] <= 0) & (own["upper"] >= 0)).to_numpy() for own in shown]
        names = [
            f"{name} less {self.baseline}" + ", no interval" * bool(own["lower"].isnull().all())
            for name, own in zip(self.pairs, shown, strict=True)
        ]
        sheets = {
            "maps": (
                f"Change in {view.label} in each run",
                list(map(Panel, self.runs, changes, [scale] * len(masks), masks)),
            ),
            "difference": (
                "Differences between the runs",
                list(map(Panel, names, differences, [finer] * len(names), supports, spans)),
            ),
        }
        credits = dict.fromkeys(line for run in self.runs.values() for line in View(run).credits)
        subtitle = (
            f"With {self._about}.\nOnly cells that the compared runs both support are coloured."
        )
        for name, (title, panels) in sheets.items():
            sheet = MapFigure(title, subtitle, panels, " ".join(credits), self._banner)
            write_files(folder / name, render(sheet, view.grid, Outlines.around(view.grid)))
        return {f"{name}.png": title for name, (title, _) in sheets.items()}

    def _write_page(self, figures: dict[str, str], folder: Path) -> None:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("ozone.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
        )
        page = environment.get_template("comparison.html").render(
            title=f"Comparison of {', '.join(self.runs)}",
            banner=self._banner,
            pictures={about: picture(folder / name) for name, about in figures.items()},
            settings=settings_table(self.tables["settings"]),
            sections=self.sections(),
        )
        (folder / "report.html").write_text(page, encoding="utf-8", newline="\n")


def _labels(paths: list[Path]) -> list[str]:
    """The folders' names, with as many of their parents' as tell them apart."""
    parts = [path.resolve().parts for path in paths]
    for depth in range(1, max(map(len, parts)) + 1):
        if len(set(labels := ["/".join(own[-depth:]) for own in parts])) == len(paths):
            return labels
    raise SettingsError("One run is given twice. Give the folders of different runs.")
