"""How far ozone on smoke days lay above what their weather gives on clear ones."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline import Sources
from data_pipeline import smoke as plumes
from data_pipeline.cache import digest
from data_pipeline.errors import OzoneError
from data_pipeline.files import existing, fingerprint
from data_pipeline.notes import some
from data_pipeline.smoke import CLEAR, DENSITIES, SMOKE, UNKNOWN, table_flags
from data_pipeline.sources import is_url, without_secrets
from data_pipeline.tasks import progress_bars
from ozone.cluster import one_thread
from ozone.fit.plan import recipe_for
from ozone.recipes import HUMIDITY_MODEL, MAIN_MODEL
from ozone.response.design_values import design_values, with_counties
from ozone.response.intervals import half_width
from ozone.rows import Rows
from ozone.store.saved_run import SavedRun

HMS = "NOAA's Hazard Mapping System"
UNUSUAL = 97.5  # the percentile of clear days' excess
FEWEST_CLEAR_DAYS = 100  # for a fit, and for a monitor to be compared with its own
YEAR_PRIOR_DAYS = 10
HUMID_SHARE = 0.98  # of the days, for the model with humidity to be used
EPISODE_DAYS = 14

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SmokeFlags:
    """`flags` is (days, the run's monitors). `label` names the source, and `inputs` record it."""

    flags: np.ndarray
    days: pd.DatetimeIndex
    label: str
    inputs: dict[str, Any]
    notes: list[str]


def find_flags(
    study: SavedRun,
    source: Any,
    sources: Sources,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
) -> SmokeFlags:
    """Flag the days of the training seasons. No `source` means $OZONE_SMOKE, or else NOAA's."""
    days, monitors = pd.DatetimeIndex(np.unique(_season_days(study)["date"])), study.monitors
    if source is None:
        source = os.environ.get("OZONE_SMOKE", "").strip() or plumes.HMS_SERVER
    if source is plumes.HMS_SERVER and study.record["synthetic"]:
        raise OzoneError(
            "This run's data are synthetic, so real smoke plumes say nothing about them. To try "
            "the analysis, give --smoke a table of dates."
        )
    path = None if isinstance(source, pd.DataFrame) or is_url(source) else existing(source)
    if not (is_url(source) or (path and (path.is_dir() or plumes.plume_day(path)))):
        flags, notes = table_flags(source, days, pd.Index(monitors["site"]), columns, date_order)
        inputs = fingerprint(path) if path else {"name": "DataFrame"}
        return SmokeFlags(flags, days, path.name if path else "your table", inputs, notes)
    files = plumes.plume_files(source, days, sources)
    name = path.name if path else without_secrets(source)
    if not files:
        raise OzoneError(
            f"{name} has no smoke file (hms_smokeYYYYMMDD.zip) for this run's days, "
            f"{days[0]:%Y-%m-%d} to {days[-1]:%Y-%m-%d}. NOAA's begin on "
            f"{plumes.FIRST_DAY:%Y-%m-%d}. Give --smoke another source, or your own table."
        )
    flags, damaged = plumes.plume_flags(files, days, monitors["lat"].array, monitors["lon"].array)
    notes = []
    if absent := len(days) - len(files):
        notes.append(f"{absent:,} of the {len(days):,} days have no smoke file, and are not used.")
    if damaged:
        notes.append(f"Damaged files are not used: {some((p.name for p in damaged), 6)}.")
    read = {"name": name, "files": len(files), "digest_of_flags": digest(flags)}
    return SmokeFlags(flags, days, HMS, read, notes)


def _season_days(study: SavedRun) -> pd.DataFrame:
    """What the run's monitors observed in its seasons, with any days that its fit left out."""
    observed, settings = study.observed, study.settings
    dates = observed["date"]
    within = settings.season.contains(dates) & observed["site"].isin(study.monitors["site"])
    return observed[within & np.isin(settings.season.year_of(dates), settings.train_years)]


def smoke_days(study: SavedRun, found: SmokeFlags) -> tuple[pd.DataFrame, str]:
    """`smoke/days.csv`, and the name of the model behind its `expected`.

    Days that the run left out of its fit have no weather, and so no expected value.
    """
    observed, sites = _season_days(study), pd.Index(study.monitors["site"])
    place, day = sites.get_indexer(observed["site"]), found.days.get_indexer(observed["date"])
    flag = found.flags[day, place]
    if not (flag >= SMOKE).any():
        raise OzoneError(
            " ".join(
                [f"{found.label} flags no day of this run's monitors and seasons.", *found.notes]
            )
        )
    rows, network = _weather_rows(study)
    row_day = found.days.get_indexer(rows.dates().astype(found.days.dtype))
    row_flag = np.where(row_day >= 0, found.flags[row_day, rows.place], UNKNOWN)
    used, expected = row_flag != UNKNOWN, np.full(found.flags.shape, np.nan)
    expected[row_day[used], rows.place[used]] = expected_values(
        study, rows[used], row_flag[used] == CLEAR, network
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


def _weather_rows(study: SavedRun) -> tuple[Rows, str]:
    rows = study.training_rows
    if study.has_humidity:
        humid = rows.complete(study.models.covariates[HUMIDITY_MODEL])
        if len(humid) >= HUMID_SHARE * len(rows):
            return humid, HUMIDITY_MODEL
    return rows.complete(study.models.covariates[MAIN_MODEL]), MAIN_MODEL


def expected_values(study: SavedRun, rows: Rows, clear: np.ndarray, network: str) -> np.ndarray:
    """The median for each row's weather, from a network that is fitted to the `clear` rows alone.

    Smoke comes in some years more than others, and emissions differ between years too. So each
    monitor's season is moved by the median of what its own clear days leave.
    """
    from ozone.fit.networks import NetworkMethod

    if clear.sum() < FEWEST_CLEAR_DAYS:
        raise OzoneError(
            f"Only {clear.sum()} site-days are known to be clear, and {FEWEST_CLEAR_DAYS} are "
            "needed to learn what is usual. Give smoke files or flags for more of the run's days."
        )
    log.info("Fitting to the %s clear site-days", f"{clear.sum():,}")
    settings = study.settings
    method = NetworkMethod(network, recipe_for(settings, "default"), (0.5,), settings.seed)
    with one_thread(), progress_bars() as bars:
        bars.add_task("Fitting", total=None)
        model = method.fit(rows[clear])
        median = model.predict(rows)[:, model.levels.index(0.5)]
    left = pd.Series(np.where(clear, rows.value - median, np.nan)).groupby([rows.place, rows.year])
    count = left.transform("count")
    return (
        median + (left.transform("median").fillna(0) * count / (count + YEAR_PRIOR_DAYS)).to_numpy()
    )


def clear_percentiles(days: pd.DataFrame) -> np.ndarray:
    """The percentage of its monitor's clear days that have a smaller excess than each day.

    A monitor with few clear days is compared with all monitors'.
    """
    excess = days["excess"].to_numpy()
    clear, found = ~days["smoke"].to_numpy() & np.isfinite(excess), np.empty(len(days))
    pooled = np.sort(excess[clear])
    for at in days.groupby("site", observed=True).indices.values():
        own = np.sort(excess[at][clear[at]])
        usual = own if len(own) >= FEWEST_CLEAR_DAYS else pooled
        found[at] = 100 * np.searchsorted(usual, excess[at]) / len(usual)
    return np.where(np.isfinite(excess), found, np.nan)


def mean_excess(days: pd.DataFrame) -> tuple[float, float]:
    """The mean excess, and half its 90% interval from leaving out one fortnight at a time."""
    days = days.dropna(subset="excess")
    fortnight = days["date"].to_numpy("datetime64[D]").astype(int) // EPISODE_DAYS
    parts = days["excess"].groupby(fortnight).agg(["sum", "count"])
    others = parts.sum() - parts
    half = half_width(others["sum"] / others["count"]) if len(parts) > 2 else np.nan
    return float(days["excess"].mean()), float(half)


def summarise(days: pd.DataFrame, by: Any, least_exceedance: float) -> pd.DataFrame:
    """For each group of days: how many had smoke, their excess, and those above the standard."""
    smoke, high = days["smoke"], days["value"] >= least_exceedance
    parts = {
        "days": 1,
        "smoke_days": smoke,
        "unusual_days": days["unusual"],
        "days_above_standard": high,
        "smoke_days_above_standard": high & smoke,
        "unusual_days_above_standard": high & days["unusual"],
    }
    table = pd.DataFrame(parts).groupby(by, observed=True).sum()
    table.insert(2, "mean_excess", days["excess"].where(smoke).groupby(by, observed=True).mean())
    return table.round(3)


def design_values_without(study: SavedRun, days: pd.DataFrame) -> pd.DataFrame:
    """The region's design values with all days, without the flagged, and without the unusual.

    `valid` is that of all days: as in the regulation, a day set aside still counts as monitored.
    """
    monitors, standard = study.monitors[study.monitors["inside"]], study.settings.daily_standard
    observed = with_counties(study.observed, monitors)
    sites, keys = pd.Index(monitors["site"]), ["site", "last_year"]

    def site_days(table: pd.DataFrame) -> np.ndarray:
        dates = table["date"].to_numpy("datetime64[D]").astype(int)
        return dates * (len(sites) + 1) + sites.get_indexer(table["site"])

    table, all_days = (
        design_values(observed, standard)[[*keys, "design_value", "valid"]],
        site_days(observed),
    )
    for name, flag in (("without_smoke", "smoke"), ("without_unusual", "unusual")):
        kept = observed[~np.isin(all_days, site_days(days[days[flag]]))]
        values = design_values(kept, standard).set_index(keys)["design_value"]
        table = table.join(values.rename(name), on=keys)
    table = monitors[["site", "name", "county"]].merge(table.dropna(subset="design_value"))
    return table.reset_index(drop=True)
