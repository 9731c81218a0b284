"""``summary.csv``: the finding's numbers, with a row for each scenario and Δ."""

from pathlib import Path

import pandas as pd

from ozone.report import details
from ozone.report.directions import Direction
from ozone.report.finding import lost_to_climatology
from ozone.report.view import View, rows_for
from ozone.response.intervals import BOUNDS
from ozone.response.spread import MODEL_BOUNDS
from ozone.store.saved_run import SavedRun
from ozone.store.tables import with_pathways, write_csv

FILE = "summary.csv"
PEOPLE = ["population", "people_rising", "people_falling", "people_unsupported"]
DAYS = {"days": "days", "days_change": "days_change", "lower": "days_lower", "upper": "days_upper"}


def write_summary(study: SavedRun, folder: Path) -> None:
    """Write it into `folder`, from the regional tables there or else the study's."""
    view = View(study, folder)
    observed = round(view.observed_days.mean(), 4)
    table = pd.concat([_rows(view.at(delta), observed) for delta in view.deltas])
    write_csv(with_pathways(table, study.futures), folder / FILE)


def _rows(view: View, observed_days: float) -> pd.DataFrame:
    """Return the rows of the view's Δ. A number that the run lacks is blank."""
    means = view.area_rows("overall").set_index("scenario").loc[list(view.scenarios)]
    table = means[["name", "delta", "quantile"]].assign(unit=view.unit)
    table = table.join(means.reindex(columns=BOUNDS))
    table["direction"] = Direction.of(view.overall().values()).value
    table = table.join(means.reindex(columns=[*MODEL_BOUNDS, "local_warming", "weighting"]))

    table["standard"] = view.pollutant["standard"]
    table = table.join(view.overall_days()[list(DAYS)].rename(columns=DAYS))
    table["observed_days"] = observed_days
    table["monitors_newly_exceeding"] = details.monitors_newly_exceeding(view)
    table["supported_area_share"] = round(view.area_mean(view.supported()), 4)

    people = view.table("regions/overall-people")
    case = {"quantile": view.quantile, "delta": view.delta}
    for name in PEOPLE:
        table[name] = float("nan") if people is None else rows_for(people, case)[name].iloc[0]
    table["monitors"] = view.record["training_sites"]
    table["train_years"] = view.train_years.replace("–", " to ")
    table["caveat"] = f"{view.banner} {lost_to_climatology(view)}".strip()
    table = table.reset_index()
    return table[["name", *table.columns.drop("name")]]
