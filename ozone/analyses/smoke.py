"""How far ozone on smoke days lay above what their weather gives on clear ones.

excess = value − the median expected from the weather, by a network fitted to clear days alone
"""

import logging
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline import Sources
from data_pipeline.cache import digest
from data_pipeline.errors import OzoneError
from data_pipeline.files import existing, fingerprint
from data_pipeline.forms import FOURTH_HIGHEST
from data_pipeline.notes import file_names
from data_pipeline.smoke import (
    CLEAR,
    DENSITIES,
    FIRST_DAY,
    HMS_SERVER,
    SMOKE,
    UNKNOWN,
    plume_day,
    plume_files,
    plume_flags,
    table_flags,
)
from data_pipeline.sources import is_url, without_secrets
from data_pipeline.tasks import progress_bars
from data_pipeline.weather.coverage import season_days
from ozone.cluster import one_thread
from ozone.fit.networks import NetworkMethod
from ozone.fit.plan import predict_levels, recipe_for
from ozone.recipes import HUMIDITY_MODEL, MAIN_MODEL
from ozone.response.design_values import design_values, with_counties
from ozone.response.intervals import half_width
from ozone.rows import Rows
from ozone.store.saved_run import SavedRun

log = logging.getLogger(__name__)

HMS = "NOAA's Hazard Mapping System"
UNUSUAL = 97.5  # the percentile of clear days' excess
FEWEST_CLEAR_DAYS = 100  # for a fit, and for a monitor to be compared with its own
YEAR_PRIOR_DAYS = 10
HUMID_SHARE = 0.98  # of the days, for the model with humidity to be used
EPISODE_DAYS = 14


@dataclass(frozen=True)
class SmokeFlags:
    """`flags` is (days, the run's monitors). `label` names the source, and `inputs` record it."""

    flags: np.ndarray
    days: pd.DatetimeIndex
    label: str
    inputs: dict[str, Any]
    notes: list[str]


@dataclass(frozen=True)
class SmokeScreen:
    """The ``tables``, with the region's own ``days`` and the ``network`` that gave the expected."""

    tables: dict[str, pd.DataFrame]
    flags: SmokeFlags
    days: pd.DataFrame
    network: str


def screen_days(
    study: SavedRun,
    source: Any,
    sources: Sources,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
) -> SmokeScreen:
    """Flag a run's days, and find their excess.

    `days` and the lists to exclude cover every monitor trained on; the other tables, the region's.
    """
    flags = find_flags(study, source, sources, columns, date_order)
    days, network = smoke_days(study, flags)
    inside = study.monitors["inside"]
    monitors = study.monitors[inside] if inside.any() else study.monitors
    regional = days[days["site"].isin(monitors["site"])]

    least = study.settings.least_exceedance
    by_site = (
        count_smoke_days(regional, regional["site"], least).reset_index().astype({"site": str})
    )
    sites = monitors[["site", "name", "county", "lat", "lon"]].merge(by_site)
    year = study.settings.season.year_of(regional["date"])
    tables = {
        "days": days,
        "sites": sites.assign(plot=plot_names(sites["site"]).where(sites["smoke_days"] > 0, "")),
        "years": count_smoke_days(regional, year, least).rename_axis("year").reset_index(),
        "exclude": days.loc[days["smoke"], ["site", "date"]].reset_index(drop=True),
        "exclude-unusual": days.loc[days["unusual"], ["site", "date"]].reset_index(drop=True),
    }
    if study.settings.pollutant.forms == (FOURTH_HIGHEST,) and inside.any():
        tables["design_values"] = design_values_without(study, days)
    return SmokeScreen(tables, flags, regional, network)


def find_flags(
    study: SavedRun,
    source: Any,
    sources: Sources,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
) -> SmokeFlags:
    """Flag the days of the training seasons. No `source` means $OZONE_SMOKE, or else NOAA's."""
    days = pd.DatetimeIndex(np.unique(_observed_in_seasons(study)["date"]))
    monitors = study.monitors
    if source is None:
        source = os.environ.get("OZONE_SMOKE", "").strip() or HMS_SERVER
    if source is HMS_SERVER and study.record["synthetic"]:
        raise OzoneError(
            "This run's data are synthetic, so real smoke plumes say nothing about them. To try "
            "the analysis, give --smoke a table of dates."
        )
    sites = pd.Index(monitors["site"])
    if isinstance(source, pd.DataFrame):
        flags, notes = table_flags(source, days, sites, columns, date_order)
        return SmokeFlags(flags, days, "your table", {"name": "DataFrame"}, notes)
    path = None if is_url(source) else existing(source)
    if path and not (path.is_dir() or plume_day(path)):
        flags, notes = table_flags(source, days, sites, columns, date_order)
        return SmokeFlags(flags, days, path.name, fingerprint(path), notes)

    files = plume_files(source, days, sources)
    name = path.name if path else without_secrets(source)
    if not files:
        raise OzoneError(
            f"{name} has no smoke file (hms_smokeYYYYMMDD.zip) for this run's days, "
            f"{days[0]:%Y-%m-%d} to {days[-1]:%Y-%m-%d}. NOAA's begin on "
            f"{FIRST_DAY:%Y-%m-%d}. Give --smoke another source, or your own table."
        )
    flags, damaged = plume_flags(files, days, monitors["lat"].array, monitors["lon"].array)
    notes = []
    absent = len(days) - len(files)
    if absent:
        notes.append(f"{absent:,} of the {len(days):,} days have no smoke file, and are not used.")
    if damaged:
        notes.append(f"Damaged files are not used: {file_names(damaged, 6)}.")
    inputs = {"name": name, "files": len(files), "digest_of_flags": digest(flags)}
    return SmokeFlags(flags, days, HMS, inputs, notes)


def smoke_days(study: SavedRun, smoke: SmokeFlags) -> tuple[pd.DataFrame, str]:
    """`smoke/days.csv`, and the name of the model behind its `expected`.

    Days that the run left out of its fit have no weather, and so no expected value.
    """
    observed = _observed_in_seasons(study)
    sites = pd.Index(study.monitors["site"])
    place = sites.get_indexer(observed["site"])
    day = smoke.days.get_indexer(observed["date"])
    flag = smoke.flags[day, place]
    if not (flag >= SMOKE).any():
        problem = f"{smoke.label} flags no day of this run's monitors and seasons."
        raise OzoneError(" ".join([problem, *smoke.notes]))

    rows, network = _weather_rows(study)
    row_day = smoke.days.get_indexer(rows.dates().astype(smoke.days.dtype))
    row_flag = np.where(row_day >= 0, smoke.flags[row_day, rows.place], UNKNOWN)
    known = row_flag != UNKNOWN
    expected = np.full(smoke.flags.shape, np.nan)
    expected[row_day[known], rows.place[known]] = expected_values(
        study, rows[known], row_flag[known] == CLEAR, network
    )

    table = pd.DataFrame(
        {
            "site": pd.Categorical.from_codes(place, sites),
            "date": observed["date"].to_numpy(),
            "value": observed["value"].to_numpy(),
            "smoke": flag >= SMOKE,
            "expected": expected[day, place].round(3),
        }
    )
    table["excess"] = (table["value"] - table["expected"]).round(3)
    table["density"] = pd.Categorical.from_codes(np.maximum(flag - SMOKE, 0), DENSITIES)
    table = table[flag != UNKNOWN].reset_index(drop=True)
    table.insert(6, "percentile", clear_percentiles(table).round(1))
    table.insert(7, "unusual", table["smoke"] & (table["percentile"] >= UNUSUAL))
    return table, network


def expected_values(study: SavedRun, rows: Rows, clear: np.ndarray, network: str) -> np.ndarray:
    """The median for each row's weather, from a network that is fitted to the `clear` rows alone.

    Smoke comes in some years more than others, and emissions differ between years too. So each
    monitor's season is moved by the median residual of its n clear days, times
    n / (n + `YEAR_PRIOR_DAYS`).
    """
    if clear.sum() < FEWEST_CLEAR_DAYS:
        raise OzoneError(
            f"Only {clear.sum()} site-days are known to be clear, and {FEWEST_CLEAR_DAYS} are "
            "needed to learn what is usual. Give smoke files or flags for more of the run's days."
        )
    log.info(f"Fitting to the {clear.sum():,} clear site-days")
    settings = study.settings
    method = NetworkMethod(network, recipe_for(settings, "default"), (0.5,), settings.seed)
    with one_thread(), progress_bars() as bars:
        bars.add_task("Fitting", total=None)
        median = predict_levels(method.fit(rows[clear]), rows, [0.5])[:, 0]
    residual = pd.Series(rows.value - median).where(clear)
    seasons = residual.groupby([rows.place, rows.year])
    count = seasons.transform("count")
    shift = seasons.transform("median").fillna(0) * count / (count + YEAR_PRIOR_DAYS)
    return median + shift.to_numpy()


def clear_percentiles(days: pd.DataFrame) -> np.ndarray:
    """The percentage of its monitor's clear days that have a smaller excess than each day.

    A monitor with few clear days is compared with all monitors'.
    """
    excess = days["excess"].to_numpy()
    clear = ~days["smoke"].to_numpy() & np.isfinite(excess)
    all_monitors = np.sort(excess[clear])
    percentile = np.empty(len(days))
    for site_days in days.groupby("site", observed=True).indices.values():
        reference = np.sort(excess[site_days][clear[site_days]])
        if len(reference) < FEWEST_CLEAR_DAYS:
            reference = all_monitors
        percentile[site_days] = 100 * np.searchsorted(reference, excess[site_days]) / len(reference)
    return np.where(np.isfinite(excess), percentile, np.nan)


def mean_excess(days: pd.DataFrame) -> tuple[float, float]:
    """The mean excess, and half its 90% interval from leaving out one fortnight at a time."""
    days = days.dropna(subset="excess")
    fortnight = days["date"].to_numpy("datetime64[D]").astype(int) // EPISODE_DAYS
    parts = days["excess"].groupby(fortnight).agg(["sum", "count"])
    others = parts.sum() - parts
    half = half_width(others["sum"] / others["count"]) if len(parts) > 2 else np.nan
    return float(days["excess"].mean()), float(half)


def count_smoke_days(days: pd.DataFrame, by: Any, least_exceedance: float) -> pd.DataFrame:
    """For each group of days: how many had smoke, their excess, and those above the standard."""
    smoke = days["smoke"]
    high = days["value"] >= least_exceedance
    counted = {
        "days": 1,
        "smoke_days": smoke,
        "unusual_days": days["unusual"],
        "days_above_standard": high,
        "smoke_days_above_standard": high & smoke,
        "unusual_days_above_standard": high & days["unusual"],
    }
    table = pd.DataFrame(counted).groupby(by, observed=True).sum()
    table.insert(2, "mean_excess", days["excess"].where(smoke).groupby(by, observed=True).mean())
    return table.round(3)


def design_values_without(study: SavedRun, days: pd.DataFrame) -> pd.DataFrame:
    """The region's design values with all days, without the flagged, and without the unusual.

    `valid` is that of all days: as in the regulation, a day set aside still counts as monitored.
    """
    monitors = study.monitors[study.monitors["inside"]]
    standard = study.settings.daily_standard
    observed = with_counties(study.observed, monitors)
    keys = ["site", "last_year"]
    table = design_values(observed, standard)[[*keys, "design_value", "valid"]]
    site_days = pd.MultiIndex.from_frame(observed[["site", "date"]])
    for name, flag in (("without_smoke", "smoke"), ("without_unusual", "unusual")):
        flagged = pd.MultiIndex.from_frame(days.loc[days[flag], ["site", "date"]])
        values = design_values(observed[~site_days.isin(flagged)], standard)
        table = table.join(values.set_index(keys)["design_value"].rename(name), on=keys)
    return monitors[["site", "name", "county"]].merge(table.dropna(subset="design_value"))


def plot_names(sites: pd.Series) -> pd.Series:
    """A file name for each site that is safe on every system, and that no other has."""
    stems = sites.map(lambda site: re.sub(r"[^A-Za-z0-9-]", "_", site)[:60])
    repeat = stems.groupby(stems.str.lower()).cumcount()
    return "sites/site-" + stems.mask(repeat > 0, stems + "." + repeat.astype(str)) + ".png"


def _observed_in_seasons(study: SavedRun) -> pd.DataFrame:
    """What the run's monitors observed in its seasons, with any days that its fit left out."""
    observed = study.observed
    days = season_days(study.settings.season, study.settings.train_years)
    in_training = observed["date"].isin(days)
    return observed[in_training & observed["site"].isin(study.monitors["site"])]


def _weather_rows(study: SavedRun) -> tuple[Rows, str]:
    """The rows to fit and their network: that with humidity if nearly all days have it."""
    rows = study.training_rows
    if study.has_humidity:
        humid = rows.complete(study.models.covariates[HUMIDITY_MODEL])
        if len(humid) >= HUMID_SHARE * len(rows):
            return humid, HUMIDITY_MODEL
    return rows.complete(study.models.covariates[MAIN_MODEL]), MAIN_MODEL
