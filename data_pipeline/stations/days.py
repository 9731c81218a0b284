"""Giving each value of a station its calendar day, and each day one value."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.tables.cells import is_missing
from data_pipeline.tables.day_end import ADVICE, MIDNIGHT, MORNING, day_end_at, day_end_of
from data_pipeline.tables.specs import plain
from data_pipeline.tables.table import UserTable
from data_pipeline.tally import some

COOPERATIVE = r"(GHCND:)?USC\d{8}"
"""NOAA's volunteers, most of whom read their instruments in the morning."""
AIRPORT = r"(GHCND:)?USW\d{8}"
NO_HOUR = ("9999", "99", "-9999", "m", "unknown")
MOST_SPREAD_DEGREES = 0.25
AGREEING = 0.02
"""In standard deviations: two copies of a value may differ by their rounding."""


def ends_in_the_morning(
    table: UserTable, role: str, rows: pd.DataFrame, known: np.ndarray, given: str | None
) -> np.ndarray:
    """Whether each of a column's `known` values covers a day that ends in the morning.

    A row's own time of observation decides, then that of the station's nearest earlier or later
    row, then the title lines, and last what is `given` by --weather-day-ends.
    """
    ends = rows.assign(end=_ends_by_row(table, role))[known].sort_values("date")
    ends["end"] = ends.groupby("station")["end"].ffill()
    ends["end"] = ends.groupby("station")["end"].bfill()
    if (undeclared := ends["end"].isna()).any():
        end = day_end_of(
            [table.sheet.title, table.headings[role], PurePath(table.name).name], given, table.name
        )
        stations = ends.loc[undeclared, "station"].astype("category")
        volunteers = stations[stations.str.fullmatch(COOPERATIVE)]
        if len(volunteers) and not end:
            raise FileError(
                f"{table.name} gives no time of observation for {some(volunteers.unique())}, and "
                "most of NOAA's cooperative stations are read in the morning. Download it with its "
                f"flags, which hold the time, or say when it is read. {ADVICE}"
            )
        ends.loc[undeclared, "end"] = end or MIDNIGHT
        # A flag that is meant for volunteers must not move the airports beside them.
        if given:
            airports = stations.index[stations.str.fullmatch(AIRPORT)]
            ends.loc[airports, "end"] = MIDNIGHT
    return (ends["end"] == MORNING).reindex(rows.index, fill_value=False).to_numpy()


def _ends_by_row(table: UserTable, role: str) -> pd.Series:
    """From the last of NOAA's four flags, or else from a column of times."""
    in_utc = plain(table.headings.get("hour", "")).endswith(("utc", "gmt"))

    def from_time(time: str) -> str | None:
        if is_missing(time.removesuffix(".0"), NO_HOUR):
            return None
        if end := day_end_at(time, in_utc):
            return end
        raise FileError(
            f"Cannot read the time of observation {time!r} in {table.name}. Write it like 0700."
        )

    def from_flags(flags: str) -> str | None:
        return from_time("".join(flags.split(",")[3:4]).strip())

    ends = pd.Series(table.text(f"{role} flags").map(from_flags, object), dtype="string")
    if "hour" not in table:
        return ends
    return ends.fillna(pd.Series(table.text("hour").map(from_time, object), dtype="string"))


def by_calendar_day(
    rows: pd.DataFrame, names: Sequence[str], morning: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """A row for each station and day, with the values that are marked `morning` a day earlier.

    Where an observer changes from midnight to morning, the value that is not moved is kept.
    Rows that repeat a day stay apart, for `check_repeats` to see.
    """
    keys = ["station", "date"]
    parts = []
    for name in names:
        part = rows[[*keys, "lat", "lon", name]].assign(moved=morning.get(name, False))
        part = part.dropna(subset=name)
        part["date"] -= pd.to_timedelta(part["moved"].astype(int), "D")
        part = part[part["moved"] == part.groupby(keys)["moved"].transform("min")]
        parts.append(part.drop(columns="moved").assign(repeat=part.groupby(keys).cumcount()))
    days = pd.concat(parts).groupby([*keys, "repeat"], as_index=False).first()
    return days.drop(columns="repeat")


def check_repeats(rows: pd.DataFrame, names: list[str]) -> None:
    """Refuse rows of station, date, lat, lon and file that give one place and day two values."""
    by_station = rows.groupby("station")[["lat", "lon"]]
    if (far := (by_station.max() - by_station.min()).max(axis=1) > MOST_SPREAD_DEGREES).any():
        files = some(rows["file"][rows["station"] == far.idxmax()].unique())
        raise FileError(
            f"The station {far.idxmax()} is in two places, in {files}. Give each station its own "
            "name, or correct the coordinates."
        )
    if len(day := _first_disagreement(rows, ["station", "date"], names)):
        raise FileError(
            f"The station {day['station'].iloc[0]} has different values of {some(names)} for "
            f"{day['date'].iloc[0]:%Y-%m-%d}, in {some(day['file'])}. Keep one row for each "
            "station and day: reduce hourly values to days, or name the stations with --column "
            "site=NAME."
        )
    if len(day := _first_disagreement(rows, ["lat", "lon", "date"], names)):
        raise FileError(
            f"The stations {some(day['station'])} are at one position, and have different values "
            f"of {some(names)} for {day['date'].iloc[0]:%Y-%m-%d}, in {some(day['file'])}. Keep "
            "one of them, or give each its own lat and lon."
        )


def _first_disagreement(rows: pd.DataFrame, keys: list[str], names: list[str]) -> pd.DataFrame:
    """The first rows that share their keys and not their values; none if there are none."""
    groups = rows[rows.duplicated(keys, keep=False)].groupby(keys)
    differ = (groups[names].max() - groups[names].min() > AGREEING * rows[names].std()).any(axis=1)
    return groups.get_group(differ.idxmax()) if differ.any() else rows[:0]
