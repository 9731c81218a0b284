"""The folder `health` of a run, and its section of the report."""

import json
import logging
import math
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline import Sources
from data_pipeline.errors import SettingsError
from data_pipeline.files import fingerprint
from ozone import __version__
from ozone.analyses.health import HealthEstimate, check_run, estimate_deaths
from ozone.analyses.mortality import RiskFunction
from ozone.analyses.regions import population_for, read_about
from ozone.report.figures import saved_chart
from ozone.report.finding import signed
from ozone.report.publishing import add_analysis, redraw
from ozone.report.rasters import write_benmap
from ozone.report.sections import Section, TextTable, has_other_population
from ozone.report.view import View, capitalised
from ozone.store.files import write_csv
from ozone.store.saved_run import SavedRun

FORMAT_VERSION = 1
MOST_SHOWN = 15
SCREENING = (
    "This is a screening estimate, not a health impact assessment. It holds population, death "
    "rates and emissions as they are, and leaves out the deaths that heat itself causes."
)
_STYLES = (("#111111", "o"), ("#d55e00", "s"), ("#0072b2", "^"))

log = logging.getLogger(__name__)


def add_health(
    run: SavedRun,
    weights: str | Path | None,
    mortality: Any,
    function: RiskFunction,
    sources: Sources,
    columns: Mapping[str, str],
    group: str | None = None,
) -> dict[str, pd.DataFrame]:
    """Estimate deaths for a saved run, write `health/` and the report, and return the tables.

    Regional tables that have other weights are made again with these.
    """
    if mortality is None:
        raise SettingsError("Give mortality: a table by county, or deaths per 100,000 a year.")
    tables: dict[str, pd.DataFrame] = {}

    def write(study: SavedRun, fresh: Path) -> Section:
        check_run(study, function)
        people = population_for(study.path, weights, sources, columns)
        if people is None:
            raise SettingsError("Give --weights: census, a table by county or a population raster.")
        estimate = estimate_deaths(study, people, mortality, function, columns, group)
        view = View(study)
        tables.update(estimate.tables)
        log.info("Writing the tables, the figure and the report")
        for name, table in tables.items():
            write_csv(table, fresh / f"{name}.csv")
        if study.settings.pollutant.name == "ozone":
            write_benmap(view, fresh / "benmap")
        _record(estimate, mortality, fresh / "about.json")
        if has_other_population(fresh, study.path):
            _check_polygons(study)
        return _section(view, estimate, fresh)

    add_analysis(run, "health", write, [weights, mortality])
    if has_other_population(run.path / "health", run.path):
        log.info("Writing the regional tables, figures and report again, with the same weights")
        redraw(run, None, weights, sources, columns, tabulate=True)
    return tables


def _check_polygons(study: SavedRun) -> None:
    """New weights must reach the user's own areas too, so their file is needed again."""
    polygons = read_about(study.path)["polygons"]
    if polygons and not Path(polygons).exists():
        raise SettingsError(
            f"The regional tables have other weights, and cannot be made again without {polygons}. "
            f"First run `ozone report {study.path}` with these --weights and with --polygons."
        )


def _record(estimate: HealthEstimate, mortality: Any, path: Path) -> None:
    is_file = estimate.baseline.table is not None and not isinstance(mortality, pd.DataFrame)
    about = {
        "format_version": FORMAT_VERSION,
        "ozone-sensitivity": __version__,
        "caution": SCREENING,
        "function": asdict(estimate.function),
        "months_counted": estimate.exposure.counted,
        "weights": fingerprint(estimate.people.path),
        "weights_column": estimate.people.columns.get("population"),
        "mortality": fingerprint(Path(mortality).expanduser())
        if is_file
        else estimate.baseline.label,
        "notes": estimate.notes,
    }
    path.write_text(json.dumps(about, indent=1), encoding="utf-8")


def _section(view: View, estimate: HealthEstimate, folder: Path) -> Section:
    function, tables = estimate.function, estimate.tables
    overall = tables["overall"][tables["overall"]["delta"] == view.delta]
    labels = {scenario.name: scenario.label for scenario in view.study.scenarios}
    answers = [f"{_deaths(row)} with {labels[row['scenario']]}" for _, row in overall.iterrows()]
    where = _where(view, tables["counties"])
    finding = (
        f"Screening estimate: with {view.scenario()}, the change in {view.label} would change "
        f"deaths a year in {where} by {'; '.join(answers)}."
    )
    if overall["lower"].notna().all():
        finding += " The ranges are 90% intervals."
    if overall["deaths"].min() < 0 < overall["deaths"].max():
        finding += " Whether deaths rise or fall depends on what warming does to humidity."
    first = overall.iloc[0]
    method = (
        f"The risk is {function.name} ({function.outcome}): {function.risk:g} (95% interval "
        f"{function.lower:g} to {function.upper:g}) for each {function.per:g} {view.unit}. "
        f"{estimate.exposure.describe()} The "
        f"{first['population']:,.0f} people are from {estimate.people.label}, and "
        f"{first['supported_share']:.0%} of them live where the data support the map. Baseline "
        f"deaths are {first['baseline_deaths']:,.0f} a year, from {estimate.baseline.label}."
    )
    kind = "states" if tables["states"]["region"].nunique() > 3 else "counties"
    areas = _largest(view, tables[kind])
    title = f"Change in deaths a year from {view.label}, with {view.scenario()}"
    whose = f"The {kind} with the largest change, of either sign."
    _draw(
        view,
        areas,
        labels,
        folder / "deaths",
        title,
        f"Screening estimate ({function.name}). {whose}",
    )
    by_delta = tables["overall"].assign(name=tables["overall"]["delta"].map(view.shift))
    return Section(
        "Health: a screening estimate",
        [finding, SCREENING, method, *([" ".join(estimate.notes)] if estimate.notes else [])],
        [
            _text_table(f"Change in deaths a year in {where}", "Warming", by_delta, labels),
            _text_table(
                f"{title}. {whose}", "State" if kind == "states" else "County", areas, labels
            ),
        ],
        {"deaths.png": f"{title}, under each scenario. {whose}"},
    )


def _where(view: View, counties: pd.DataFrame) -> str:
    """The region, or the part of it for which the weights have people."""
    population = counties.drop_duplicates("region")["population"]
    if population.all():
        return view.region
    return f"{(population > 0).sum():,} of the {len(population):,} counties of {view.region}"


def _deaths(row: pd.Series) -> str:
    """Deaths and their interval, to the second figure of the largest of the three."""
    values = row[["deaths", "lower", "upper"]].to_numpy(float)
    if np.isnan(values[0]):
        return "–"
    places = min(2, 1 - math.floor(math.log10(max(np.nanmax(np.abs(values)), 1e-9))))
    deaths, lower, upper = (signed(round(value, places), max(0, places)) for value in values)
    return deaths if np.isnan(values[1]) else f"{deaths} ({lower} to {upper})"


def _largest(view: View, table: pd.DataFrame) -> pd.DataFrame:
    """The headline Δ's rows for the areas whose change is largest in any scenario."""
    rows = table[table["delta"] == view.delta].dropna(subset="deaths")
    sizes = rows["deaths"].abs().groupby(rows["region"]).max().nlargest(MOST_SHOWN)
    rows = rows.set_index("region").loc[sizes.index].reset_index()
    if "rate" in rows and table["state"].nunique() > 1:
        rows["name"] += ", " + rows["state"]
    return rows


def _text_table(caption: str, first: str, rows: pd.DataFrame, labels: dict[str, str]) -> TextTable:
    cells = [
        [str(name), *(_deaths(row) for _, row in group.iterrows())]
        for name, group in rows.groupby("name", sort=False)
    ]
    return TextTable(caption, [first, *map(capitalised, labels.values())], cells)


def _draw(
    view: View, areas: pd.DataFrame, labels: dict[str, str], path: Path, title: str, subtitle: str
) -> None:
    places, names = pd.factorize(areas["name"])
    if areas["lower"].notna().any():
        subtitle += " Lines are 90% intervals."
    with saved_chart(view, path, title, subtitle, height=1 + 0.28 * len(names)) as figure:
        ax = figure.subplots()
        for at, (scenario, label) in enumerate(labels.items()):
            own, (colour, marker) = (areas["scenario"] == scenario).to_numpy(), _STYLES[at % 3]
            rows, y = areas[own], places[own] + 0.24 * (at - (len(labels) - 1) / 2)
            ax.hlines(y, rows["lower"], rows["upper"], color=colour, linewidth=0.9)
            ax.plot(rows["deaths"], y, marker, color=colour, ms=3.2, label=capitalised(label))
        for place in range(0, len(names), 2):
            ax.axhspan(place - 0.5, place + 0.5, color="#f2f2f2", linewidth=0, zorder=0)
        ax.axvline(0, color="#555555", linewidth=0.5)
        ax.set_yticks(range(len(names)), names)
        ax.set(ylim=(len(names) - 0.5, -0.5), xlabel="Change in deaths a year")
        ax.tick_params(axis="y", length=0)
        ax.spines[["top", "right", "left"]].set_visible(False)
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(labels), frameon=False)
