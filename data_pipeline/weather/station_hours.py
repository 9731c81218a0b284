"""Hourly tables of weather: finding their columns, and making days of their readings.

A day runs from midnight to midnight in local standard time, and needs 18 of its hours.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from data_pipeline.covariates import HIGH, LOW, WIND
from data_pipeline.errors import FileError
from data_pipeline.hourly.days import daily_values, day_keys
from data_pipeline.hourly.rules import HIGHEST_HOUR, HOURS_IN_A_DAY, LOWEST_HOUR, MEAN_OF_HOURS
from data_pipeline.hourly.stamps import HOUR, TIME, is_hourly
from data_pipeline.monitors.layouts import DATE, LAT, LON, site_columns
from data_pipeline.tables.sheet import Sheet
from data_pipeline.tables.specs import ColumnSpec, TableSpec
from data_pipeline.tables.table import read_sheet
from data_pipeline.weather.station_layouts import (
    DEW_POINT,
    HOURLY_HEADINGS,
    HOURLY_HUMIDITY,
    value_column,
)

RULES = {HIGH: HIGHEST_HOUR, "rmax": HIGHEST_HOUR, LOW: LOWEST_HOUR, "rmin": LOWEST_HOUR}
"""Any other variable is the mean of its hours."""
TELLING_HOURS = {HIGH: slice(12, 18), LOW: slice(2, 8)}
FEWEST_TELLING_HOURS = 4
"""A high also needs so many of the afternoon's hours, and a low of those around dawn."""
MOST_SHARED_TIMES = 0.25
"""Two kinds of report from one station sometimes fall on the same minute."""
KEYS = ["station", "date"]


def with_hourly_roles(sheet: Sheet, columns: Mapping[str, str], as_weather: bool) -> Sheet:
    """The same sheet, in which hourly columns stand in for daily ones that are absent or empty.

    A monitor's temperature may be that of its shelter. So unless its table is given `as_weather`,
    only the one chosen as tmmx is taken.
    """
    header = sheet.header
    hourly = TableSpec("", [*map(ColumnSpec, HOURLY_HEADINGS, HOURLY_HEADINGS.values())])
    found = hourly.match(header, {HIGH: columns[HIGH]} if HIGH in columns else None)
    is_chosen = ColumnSpec(HIGH, "").find(header, columns)
    if not found or not (as_weather or is_chosen) or not DATE.find(header, columns):
        return sheet
    daily = [value_column(role) for role in (HIGH, LOW, DEW_POINT, WIND)]
    spec = TableSpec(
        "a table of weather", [*site_columns(header, columns), DATE, TIME, LAT, LON, *daily]
    )
    table = read_sheet(sheet, spec, columns)
    if not is_hourly(table):
        return sheet

    choices = {role: matches[0].heading for role, matches in found.items()}
    if HIGH in choices and not (is_chosen and value_column(HIGH).find([choices[HIGH]])):
        choices[LOW] = choices[HIGH]
    for role in (HIGH, LOW, DEW_POINT, WIND):
        if role in table and not table.text(role).missing().all():
            choices.pop(role, None)
    if HIGH not in choices and not is_chosen:
        choices.pop(HOURLY_HUMIDITY, None)  # It is of use only with that hour's temperature.
    return replace(sheet, choices=sheet.choices | choices)


def varies_within_days(rows: pd.DataFrame, name: str) -> bool:
    """Whether a variable changes in a station's day. An hourly table may have daily ones too."""
    distinct = rows.groupby(KEYS)[name].nunique()
    return bool(distinct[distinct > 0].median() > 1)


def check_one_series(readings: pd.DataFrame, names: Sequence[str], file: str) -> None:
    """Refuse a station that mostly has several different values for one time."""
    for name in names:
        values = readings.dropna(subset=name).groupby(["station", "date", "minute"])[name].nunique()
        if (values > 1).mean() > MOST_SHARED_TIMES:
            raise FileError(
                f"{file} has several values of {name} for one station and time, as from two "
                "instruments or heights. Keep the rows of one, or give each station its own name "
                "and position."
            )


def days_of(readings: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """station, date, lat, lon and each variable's daily value, or NaN if the day is incomplete.

    `readings` have those and the `minute` of the day. Several in one hour count once, as their
    highest, lowest or mean.
    """
    days = readings.groupby(KEYS, as_index=False)[["lat", "lon"]].last()
    station = pd.factorize(days["station"])[0]
    keys = day_keys(station, days["date"].to_numpy("datetime64[D]").astype(int))
    slot = readings.groupby(KEYS).ngroup() * HOURS_IN_A_DAY + readings["minute"] // HOUR
    for name in names:
        rule = RULES.get(name, MEAN_OF_HOURS)
        by_hour = readings[name].groupby(slot).agg(rule.of_windows if name in RULES else "mean")
        hours = by_hour.reindex(range(len(days) * HOURS_IN_A_DAY)).to_numpy(float)
        hours = hours.reshape(-1, HOURS_IN_A_DAY)
        values, complete = daily_values(keys, hours, rule)
        if name in TELLING_HOURS:
            known = np.isfinite(hours[:, TELLING_HOURS[name]])
            complete &= known.sum(axis=1) >= FEWEST_TELLING_HOURS
        days[name] = np.where(complete, values, np.nan).astype("f4")
    return days


def split_days(readings: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """`days_of` several tables together, for each day on which a station's record in one ends.

    Files that are cut at midnight UTC each have a part of such a day.
    """
    ends = [
        table.groupby("station", as_index=False)["date"].agg(end)
        for table in readings
        for end in ("min", "max")
    ]
    together = pd.concat(readings).merge(pd.concat(ends).drop_duplicates(), on=KEYS)
    return days_of(together, together.columns.difference([*KEYS, "lat", "lon", "minute"]))
