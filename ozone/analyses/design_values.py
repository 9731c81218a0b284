"""Ozone design values, on which attainment turns (40 CFR 50, Appendix U). Ours are unofficial."""

import logging

import numpy as np
import pandas as pd

from data_pipeline import POLLUTANTS, Season
from data_pipeline.monitors.stuck import stuck_periods
from ozone.analyses.monitoring_seasons import counties_of, days_due, days_in_season
from ozone.errors import SettingsError

RANK, YEARS = 4, 3
COMPLETE_YEAR, COMPLETE_PERIOD = 0.75, 0.90
FEWEST_CHANGES = 60
OZONE = POLLUTANTS["ozone"]

log = logging.getLogger(__name__)


def design_values(table: pd.DataFrame, standard: float = 70.0) -> pd.DataFrame:
    """Each monitor's design value for each three years, from ``site, date, value`` in ppb.

    ``table`` is as :func:`ozone.read_monitors` gives it, with all months. A year's fourth-highest
    day, in whole ppb, is averaged with the two years' before and truncated. The result has:

    - ``site``, ``last_year`` and ``design_value``, which is NaN if a year has no fourth-highest;
    - ``valid``: 90% of the monitoring season's days over the three years and 75% in each, or a
      value above ``standard``. The season is the regulation's for the site's place, which comes
      from ``lat`` and ``lon`` or its AQS code. With neither, it is that of most states;
    - ``mean``, before truncation, and ``completeness``, the three years' share of days;
    - ``critical_value``: the least fourth-highest that would make next year's value exceed.

    Days on which a monitor is stuck or dead are left out, and logged.
    EPA takes each site's primary monitor and drops concurred events, so some of its values differ.

    >>> dates = pd.date_range("2021-01-01", "2023-12-31")
    >>> table = pd.DataFrame({"site": "A", "date": dates, "value": dates.year - 1953.0})
    >>> design_values(table).iloc[-1][["design_value", "valid", "critical_value"]].tolist()
    [np.float64(69.0), np.True_, np.float64(74.0)]
    """
    if missing := [name for name in ("site", "date", "value") if name not in table]:
        raise SettingsError(f"The table has no {missing[0]}. Read it with ozone.read_monitors.")
    if len(table) and table["value"].max() < 1:
        raise SettingsError("Every value is under 1, as in ppm. Give ozone in ppb.")
    table = _without_stuck_days(table)
    whole = np.floor(table["value"].astype(float).round(3))
    annual = annual_values(table.assign(value=whole))
    fourth = last_years(annual, "fourth_highest")
    mean = fourth.mean(axis=1)
    yearly_share = np.nan_to_num(last_years(annual, "completeness"))
    share = _to_whole_percent(yearly_share.mean(axis=1))
    complete = (share >= COMPLETE_PERIOD) & (yearly_share.min(axis=1) >= COMPLETE_YEAR)
    columns = {
        "site": annual["site"],
        "last_year": annual["year"],
        "design_value": np.floor(mean),
        "valid": (complete & np.isfinite(mean)) | (np.floor(mean) > standard),
        "mean": mean.round(3),
        "completeness": share,
        "critical_value": YEARS * (np.floor(standard) + 1) - fourth[:, 1:].sum(axis=1),
    }
    return pd.DataFrame(columns)


def _without_stuck_days(table: pd.DataFrame) -> pd.DataFrame:
    """One row for each site-day, but for those of a stuck or dead monitor.

    A table in which no site varies from day to day is a worked example, and is taken as given.
    """
    table = table.reset_index(drop=True).dropna(subset=["date", "value"])
    table = table.sort_values(["site", "date", "value"])
    table = table.drop_duplicates(["site", "date"], keep="last")
    site, _ = pd.factorize(table["site"])
    day = table["date"].to_numpy("datetime64[D]")
    value = table["value"].to_numpy(float)
    changes = np.bincount(site[1:], np.diff(value) != 0)
    if changes.max(initial=0) < FEWEST_CHANGES:
        return table
    stuck = np.zeros(len(table), bool)
    for period in stuck_periods(site, day.astype(int), value, OZONE):
        stuck[period] = True
        name = table["site"].iloc[period.start]
        first, last = day[period][[0, -1]]
        log.warning("Site %s is stuck or dead from %s to %s: left out.", name, first, last)
    return table[~stuck]


def annual_values(
    table: pd.DataFrame, season: Season | None = None, every: int = 1
) -> pd.DataFrame:
    """``site, year, days, fourth_highest, completeness`` from ``site, date, value``.

    ``completeness`` is the share of the monitoring season's days with a value, or of its runs of
    ``every`` days, for samplers that do not run daily. It is rounded to a whole percent, as EPA's
    is. ``season`` is for other pollutants: ozone's depends on the site and the year.
    """
    table = table.dropna(subset=["date", "value"])
    place, sites = pd.factorize(table["site"], sort=True)
    day, value = table["date"].to_numpy("datetime64[D]"), table["value"].to_numpy(float)
    first = day.astype("datetime64[Y]")
    days = pd.DataFrame({"place": place, "year": first.astype(int) + 1970, "value": value})
    keys, group = np.unique(days["place"] * 10_000 + days["year"], return_inverse=True)
    calendar = np.full((len(keys), 366), -np.inf)
    np.maximum.at(calendar, (group, (day - first).astype(int)), value)
    reported, fourth = np.isfinite(calendar), np.partition(calendar, -RANK, axis=1)[:, -RANK]
    annual = pd.DataFrame({"site": sites.astype(str)[keys // 10_000], "year": keys % 10_000})
    if season:
        required = days_in_season(annual["year"], season)
    else:
        required = days_due(annual.join(counties_of(table), on="site"), reported)
    runs = np.arange(0, 366, every)
    seen, due = (np.logical_or.reduceat(a, runs, axis=1) for a in (reported & required, required))
    return annual.assign(
        days=reported.sum(axis=1),
        fourth_highest=np.where(np.isfinite(fourth), fourth, np.nan),
        completeness=_to_whole_percent(seen.sum(axis=1) / due.sum(axis=1)),
    )


def last_years(annual: pd.DataFrame, column: str) -> np.ndarray:
    """A column in each row's year and the two before, (rows, 3): NaN for a year without a row."""
    values = annual.set_index(["site", "year"])[column]
    keys = ([annual["site"], annual["year"] - age] for age in reversed(range(YEARS)))
    return np.column_stack([values.reindex(pd.MultiIndex.from_arrays(key)) for key in keys])


def _to_whole_percent(share: np.ndarray) -> np.ndarray:
    """Halves go up."""
    return np.floor(np.round(100 * share, 6) + 0.5) / 100
