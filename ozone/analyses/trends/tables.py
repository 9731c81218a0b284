"""Trends with and without the weather, and the sensitivity to heat, for areas and monitors."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from maps import boundaries
from ozone.analyses.trends.adjustment import site_years
from ozone.analyses.trends.sensitivity import area_keys, area_means, yearly_sensitivity
from ozone.errors import OzoneError
from ozone.model.recipes import HUMIDITY_MODEL
from ozone.model.rows import Rows
from ozone.response.intervals import CONFIDENCE
from ozone.run_folder.saved_run import SavedRun
from ozone.training.plan import TAIL_MODEL

FEWEST_YEARS, FEWEST_DAYS = 3, 12
COMPLETE_SHARE = 0.75  # of a season's sampling days, and of the years
HUMID_SHARE = 0.9
WHOLE_REGION = "all"
SERIES = ("observed", "adjusted")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trends:
    """The tables by their files' names, and the inputs of the model that adjusted them.

    ``candidates`` counts the monitors that were eligible, which are those in the region if it has
    any (``inside``), and else those around it.
    """

    tables: dict[str, pd.DataFrame]
    covariates: tuple[str, ...]
    candidates: int
    inside: bool


def find_trends(study: SavedRun) -> Trends:
    """Use the monitors that have most of the season in most of the training years."""
    rows, monitors = study.training_rows, study.monitors
    inside = monitors["inside"].to_numpy()
    rows = rows[inside[rows.place]] if inside.any() else rows
    candidates, rows = len(np.unique(rows.place)), _long_running(rows, study)
    name = _model_for(study, rows)
    covariates, count = study.models.covariates[name], len(np.unique(rows.place))
    log.info("Taking the weather out of %s days at %s monitors", f"{len(rows):,}", f"{count:,}")
    yearly = site_years(study.models.open(name), rows.select(covariates))

    log.info("Finding each year's sensitivity to heat")
    areas = {
        "overall": pd.Series(WHOLE_REGION, monitors.index),
        "states": monitors["county"].str[:2],
    }
    names = {WHOLE_REGION: study.grid.region.name, **boundaries.states()["name"]}
    tables = {level: _named(_by_area(yearly, regions), names) for level, regions in areas.items()}
    sites = monitors.loc[yearly["place"], ["site", "name"]].reset_index(drop=True)
    sites = sites.rename(columns={"site": "region"}).join(yearly.drop(columns="place"))
    tables["sites"] = sites.sort_values(["region", "statistic", "year"], ignore_index=True)
    sensitivity = _named(yearly_sensitivity(rows, list(areas.values())), names)
    rates = _rates(tables, sensitivity)
    tables |= {"sensitivity": sensitivity, "rates": rates}
    return Trends(tables, covariates, candidates, bool(inside.any()))


def yearly_rate(year: np.ndarray, values: np.ndarray) -> tuple[float, float, float]:
    """The least-squares change a year, and the ends of its 90% interval.

    A step leaves runs of years on one side of the line. The variance is multiplied by
    (1 + r) / (1 − r) for a positive correlation r between one year's residual and the next.

    >>> np.round(yearly_rate(np.arange(4), np.array([4.0, 2, 2, 0])), 2).tolist()
    [-1.2, -2.03, -0.37]
    """
    if len(year) < FEWEST_YEARS:
        return np.nan, np.nan, np.nan
    time, values = year - year.mean(), values - values.mean()
    rate = time @ values / (time @ time)
    residual = values - rate * time
    memory = max(0, residual[1:] @ residual[:-1] / (residual @ residual + 1e-30))
    variance = residual @ residual / (len(year) - 2) / (time @ time) * (1 + memory) / (1 - memory)
    half = stdtrit(len(year) - 2, (1 + CONFIDENCE) / 2) * np.sqrt(variance)
    return rate, rate - half, rate + half


def _long_running(rows: Rows, study: SavedRun) -> Rows:
    """The complete seasons of monitors that have enough of them. Sampling may be every nth day."""
    years = len(np.unique(rows.year))
    if years < FEWEST_YEARS:
        raise OzoneError(
            f"A trend needs {FEWEST_YEARS} years or more, and the monitors of {study.path} have "
            f"{years}. Repeat the run with more --train-years."
        )
    days = pd.DataFrame({"place": rows.place, "year": rows.year, "day": rows.day})
    days = days.sort_values(["place", "year", "day"])
    gaps = days["day"].diff().mask(days[["place", "year"]].diff().ne(0).any(axis=1))
    seasons = gaps.groupby([days["place"], days["year"]])
    count, length = seasons.transform("size"), len(rows.season.dates(int(rows.year.max())))
    step = seasons.transform("median")
    complete = (count >= FEWEST_DAYS) & (count * step >= COMPLETE_SHARE * length)
    held = days["year"].where(complete).groupby(days["place"]).transform("nunique")
    needed = max(FEWEST_YEARS, int(np.ceil(COMPLETE_SHARE * years)))
    kept = (complete & (held >= needed)).sort_index().to_numpy()
    if not kept.any():
        raise OzoneError(
            f"No monitor of {study.path} reported on {COMPLETE_SHARE:.0%} of its sampling days in "
            f"the season {rows.season}, in {needed} of the {years} years. Repeat the run with a "
            "--season and --train-years that some monitors cover."
        )
    return rows[kept]


def _model_for(study: SavedRun, rows: Rows) -> str:
    if study.has_humidity:
        if len(rows.complete(study.models.covariates[HUMIDITY_MODEL])) >= HUMID_SHARE * len(rows):
            return HUMIDITY_MODEL
        log.warning("Too many days lack humidity or wind, so the adjustment does without them.")
    return TAIL_MODEL


def _by_area(yearly: pd.DataFrame, regions: pd.Series) -> pd.DataFrame:
    tables = {}
    for statistic, own in yearly.set_index(["place", "year"]).groupby("statistic"):
        table = pd.DataFrame({series: area_means(own[series], regions) for series in SERIES})
        tables[statistic] = table.assign(monitors=own.groupby(area_keys(own.index, regions)).size())
    table = pd.concat(tables, names=["statistic"]).reset_index()
    table = table.sort_values(["region", "statistic", "year"], ignore_index=True)
    return table[["region", "year", "statistic", *SERIES, "monitors"]]


def _named(table: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    table.insert(1, "name", table["region"].map(names))
    return table


def _rates(tables: dict[str, pd.DataFrame], sensitivity: pd.DataFrame) -> pd.DataFrame:
    """A row for each area, statistic and series. ``table`` names the file that has its years."""
    slopes = sensitivity.assign(statistic="slope", observed=sensitivity["slope"])
    found = []
    for level, table in (tables | {"sensitivity": slopes}).items():
        year, names = table["year"].to_numpy(float), table["name"].to_numpy()
        columns = {series: table[series].to_numpy() for series in SERIES if series in table}
        for (region, statistic), at in table.groupby(["region", "statistic"]).indices.items():
            for series, values in columns.items():
                rate = yearly_rate(year[at], values[at])
                found.append((level, region, names[at[0]], statistic, series, len(at), *rate))
    labels = ["table", "region", "name", "statistic", "series", "years"]
    return pd.DataFrame(found, columns=[*labels, "trend", "lower", "upper"])
