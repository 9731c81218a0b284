"""From hourly tables to daily records, by the pollutant's `HourlyRule`.

Each table gives a row for each monitor and day, with its 24 hours. The days' values are made only
when all tables are read, since a window may run on into the next file.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from data_pipeline.errors import FileError
from data_pipeline.hourly.clocks import LocalTimes, Series
from data_pipeline.hourly.days import DAY_SPAN, daily_values, day_keys
from data_pipeline.hourly.rules import HOURS_IN_A_DAY, HourlyRule
from data_pipeline.hourly.stamps import DAY, EARLIEST, HOUR, as_text, is_hourly
from data_pipeline.monitors.layouts import Layout
from data_pipeline.monitors.records import (
    EVENT_INCLUDED,
    Records,
    has_hour_of_peak,
    monitor_columns,
    note_table,
    usable_rows,
)
from data_pipeline.monitors.selection import flags_an_event, selected_rows, validity
from data_pipeline.monitors.values import (
    check_hourly_reading,
    check_not_too_large,
    check_typical_values,
    converted,
)
from data_pipeline.notes import Tally
from data_pipeline.options import Options
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.cells import distinct_rows
from data_pipeline.tables.specs import alphanumeric, column_flag
from data_pipeline.tables.table import UserTable

MERGED = "hours merged into their day"
ONE_HOUR = ("1 HOUR", "1 hr", "1 h", "1", "hour", "hourly", "60 min", "60 minutes")
AFTERNOON = slice(10, 18)
"""The hours whose mean stands for a day when the unit is judged."""
NINES = (-9999, -999.9, -999, -99.9, -99, 999, 999.9, 9999)
"""Codes for no value in users' tables. Some pollutants' limits would let the last three through."""
_NULL_CODE = re.compile(r"[A-Z]{1,4}|(?i:cal(ib\w*)?|zero|span|invld|invalid|down|nodata|<samp)")
"""What agencies and loggers write in place of an hour's value."""
_OF_A_MONITOR = (
    *("site", "state", "county", "number", "name", "lat", "lon", "poc", "monitor"),
    *("parameter_code", "duration", "standard", "event", "source", "country"),
)
"""The roles that `monitor_columns` reads. They seldom change from one row to the next."""
_MONITOR = ["site", "poc", "instrument", "preliminary"]
_TWO_VALUES = (
    "If they are of different monitors, say which column tells them apart with "
    f"{column_flag('monitor')}. If the times follow daylight saving, give --clock daylight. "
    "Otherwise keep one value an hour, on a 24-hour clock."
)


def by_duration(
    table: UserTable, layout: Layout, pollutant: Pollutant
) -> tuple[UserTable | None, UserTable | None]:
    """A table's rows of whole days and its other rows, if it is hourly; None for either it lacks.

    The API's samples of particles are partly hours, and partly filters that ran for a day.
    """
    has_hours = layout.is_hourly or (
        not layout.from_epa and is_hourly(table) and not has_hour_of_peak(table)
    )
    if not has_hours:
        return table, None
    whole_days = [alphanumeric(label) for label in pollutant.durations if label.startswith("24")]
    is_day = table.text("duration").map(lambda text: alphanumeric(text) in whole_days, bool)
    if not is_day.any():
        return None, table
    return table.select(is_day), None if is_day.all() else table.select(~is_day)


def hourly_records(
    table: UserTable, layout: Layout, options: Options, tally: Tally
) -> Records | None:
    """A row for each monitor and day, with its `hours` and as yet no value; None if it has none."""
    pollutant = replace(options.pollutant, statistic="1-hour mean", durations=ONE_HOUR)
    if not options.pollutant.hourly:
        raise FileError(
            f"{table.name} is hourly, and the pollutant {pollutant.name} does not say how its "
            f"{options.pollutant.statistic} is made from hours. Add `hourly` to its definition."
        )
    table = selected_rows(table, layout, pollutant, options.events, tally)
    if not table:
        return None
    valid = validity(table, options.columns, tally, from_epa=layout.from_epa)
    if not valid.any():
        return None
    if not layout.from_epa:
        tally.readings += check_hourly_reading(table, valid, pollutant, options.columns)

    # What is said of the monitor is read once for all the rows that repeat it.
    described, first_rows = table.distinct_rows(_OF_A_MONITOR)
    monitors, faults = monitor_columns(table.select(first_rows), layout, options, tally)
    faults = {role: rows[described] for role, rows in faults.items() if rows.any()}
    written = table.values("value")
    is_null_code = table.text("value").map(_NULL_CODE.fullmatch, bool)
    faults["value"] = table.unreadable("value", written) & ~is_null_code
    if not layout.from_epa:
        written[np.isin(written, NINES)] = np.nan
    values, faults["unit"], units, is_stated = converted(
        table, written, layout.from_epa, pollutant, options.unit, tally
    )
    del written
    values[~valid] = np.nan
    check_not_too_large(values, pollutant, table.name, is_stated)

    monitor, _ = distinct_rows(_monitor_codes([monitors]))
    places = monitors[["lat", "lon"]].mask(monitors["abroad"]).groupby(monitor).first()
    series = Series(monitor[described], *places.to_numpy().T)
    sunlit = None
    if pollutant.name == "ozone":
        low, high = pollutant.limits
        sunlit = np.where((low <= values) & (values <= high), values, np.nan)
    times = LocalTimes(table, series, options, tally, layout.times, sunlit)
    tally.warnings += times.assumptions
    faults["time" if len(times.stamps.headings) > 1 else "date"] = times.minutes < EARLIEST
    usable = usable_rows(table, faults, values, pollutant, tally, among=valid)
    if not usable.any():
        return None

    rows = np.flatnonzero(usable) if not usable.all() else slice(None)
    day, first_hours, hours = _by_day(table, series.codes, times.minutes, values, rows)
    records = monitors.iloc[described[first_hours]].reset_index(drop=True)
    records["date"] = times.minutes[first_hours] // DAY
    records["line"] = table.lines[first_hours].astype(np.int32)
    flagged = flags_an_event(table) | (monitors["event"] > 0).to_numpy()[described]
    records.loc[day[flagged[rows]], "event"] = EVENT_INCLUDED
    tally.drop(MERGED, len(day) - len(records), table.where(first_hours[0]))

    afternoons = pd.DataFrame(hours[:, AFTERNOON]).mean(axis=1).to_numpy()
    dates = records["date"].to_numpy().astype("datetime64[D]")
    check_typical_values(table, afternoons, dates, pollutant, is_stated, layout.from_epa)
    note_table(table, layout, records, (units, is_stated), tally, hourly=True)
    origin = f"{table.name}, {table.sheet.row_word}"
    return Records(origin, records, placed="lat" not in table, hours=hours)


def with_daily_values(parts: list[Records], pollutant: Pollutant, tally: Tally) -> list[Records]:
    """The same records, with each hourly one's value and completeness in place of its hours.

    A monitor's day that is in several tables stays in the first. `parts` is emptied.
    """
    daily = [part for part in parts if part.hours is None]
    hourly = [part for part in parts if part.hours is not None]
    parts.clear()
    rule = pollutant.hourly
    if not hourly or not rule:
        return daily
    for part in daily:
        if part.is_one_moment:
            raise FileError(
                f"{part.origin} {part.rows['line'].iloc[0]} has a time of day, and the table has "
                "no other date. Beside hourly tables it could be an hour or a day. Add an hour's "
                "rows to an hourly table, or delete the time of a day's."
            )
    monitor, _ = distinct_rows(_monitor_codes([part.rows for part in hourly]))
    row_keys = day_keys(monitor, np.concatenate([part.rows["date"] for part in hourly]))
    keys, source = _days(row_keys, rule)
    row_days = keys.searchsorted(row_keys)
    event = np.zeros(len(keys), np.int8)
    np.maximum.at(event, row_days, np.concatenate([part.rows["event"] for part in hourly]))

    starts = np.cumsum([0, *(len(part.rows) for part in hourly)])
    hours = np.full((len(keys), HOURS_IN_A_DAY), np.nan)
    for number, start in enumerate(starts[:-1]):
        days = row_days[start : starts[number + 1]]
        _add_hours(hours, days, hourly[number], seen=source[days] < start)
        hourly[number] = replace(hourly[number], hours=None)
    values, complete = daily_values(keys, hours, rule, pollutant.least_exceedance())

    # A day with no hour of its own has a value only from those of the night before or after.
    has_hours = row_keys[source] == keys
    counts = complete | (pollutant.exceedance_is_complete & (values > pollutant.standard))
    only_days = _whole_only_days(keys, hours, rule) & ~counts
    if only_days.any():
        tally.warnings.append(
            f"{only_days.sum():,} monitor(s) have one day of hours, without the night that "
            "follows. That day takes the highest of the windows that it holds. Add the next day's "
            "hours to be sure of it."
        )
    kept = has_hours | counts
    tally.drop(MERGED, len(row_keys) - kept.sum(), hourly[0].origin.rpartition(",")[0])
    tally.hourly.append(_completeness(kept, complete, counts, rule))
    tally.readings += tally.hourly
    for part, start in zip(hourly, starts, strict=False):
        days = np.flatnonzero(kept & (start <= source) & (source < start + len(part.rows)))
        own = source[days] - start
        rows = part.rows.iloc[own].reset_index(drop=True)
        rows["date"] += (keys[days] - row_keys[source[days]]).astype(np.int32)
        rows = rows.assign(
            value=values[days], complete=(complete | only_days)[days], event=event[days]
        )
        daily.append(replace(part, rows=rows))
    return daily


def _monitor_codes(frames: Sequence[pd.DataFrame]) -> list[np.ndarray]:
    """The columns that tell monitors apart, through all of some records, as integers."""
    columns = [[frame[name] for frame in frames] for name in _MONITOR]
    return [
        union_categoricals(parts).codes if parts[0].dtype == "category" else np.concatenate(parts)
        for parts in columns
    ]


def _by_day(
    table: UserTable,
    monitor: np.ndarray,
    minutes: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray | slice,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lay some rows out by monitor-day and hour. Two values for one hour are refused.

    Gives each row's monitor-day, and for each of those its first row in the table and its hours.
    """
    date, hour = np.divmod(minutes[rows] // HOUR, HOURS_IN_A_DAY)
    day, first = distinct_rows([monitor[rows], date])
    slot = day * np.int64(HOURS_IN_A_DAY) + hour
    hours = np.full(len(first) * HOURS_IN_A_DAY, np.nan)
    hours[slot] = values[rows]
    numbers = np.arange(len(table), dtype=np.int32)[rows]
    differing = np.flatnonzero(hours[slot] != values[rows])
    if len(differing):
        same_hour = numbers[slot == slot[differing[0]]]
        if len(set(minutes[same_hour])) > 1:
            raise FileError(
                f"{table.where(same_hour[0])} starts an hour with values at {len(same_hour)} "
                "times. Average them to one value an hour."
            )
        raise FileError(
            f"{table.where(same_hour[0])} and {table.sheet.row_word} {table.lines[same_hour[-1]]} "
            f"give one site different values for {as_text(minutes[same_hour[0]] // HOUR * HOUR)} "
            f"standard time. {_TWO_VALUES}"
        )
    return day, numbers[first], hours.reshape(-1, HOURS_IN_A_DAY)


def _days(row_keys: np.ndarray, rule: HourlyRule) -> tuple[np.ndarray, np.ndarray]:
    """The sorted keys of the days that may have a value, and the first row that gives each.

    Inside a monitor's record they include a day with no hours whose windows reach the next.
    """
    keys, source = np.unique(row_keys, return_index=True)
    if not rule.hours_after:
        return keys, source
    steps = np.diff(keys)
    after_a_gap = np.flatnonzero((steps > 1) & (steps < DAY_SPAN // 2)) + 1
    return (
        np.insert(keys, after_a_gap, keys[after_a_gap] - 1),
        np.insert(source, after_a_gap, source[after_a_gap]),
    )


def _whole_only_days(keys: np.ndarray, hours: np.ndarray, rule: HourlyRule) -> np.ndarray:
    """Whether a day is its monitor's only one, and has every window that its own hours can give.

    A request for one day ends at midnight, so by the rule it could never be complete.
    """
    monitor = keys // DAY_SPAN
    alone = np.flatnonzero(np.bincount(monitor)[monitor] == 1)
    last_start = min(rule.last_start, HOURS_IN_A_DAY - rule.fewest_hours)
    is_whole = np.zeros(len(keys), bool)
    if rule.first_start <= last_start < rule.last_start:
        inside = replace(
            rule, last_start=last_start, fewest_windows=last_start - rule.first_start + 1
        )
        is_whole[alone] = daily_values(keys[alone], hours[alone], inside)[1]
    return is_whole


def _add_hours(hours: np.ndarray, days: np.ndarray, part: Records, seen: np.ndarray) -> None:
    """Put a table's hours on their `days`. Those `seen` in an earlier table must agree with it."""
    assert part.hours is not None
    earlier = hours[days[seen]]
    differ = abs(earlier - part.hours[seen]) > 1e-9
    if differ.any():
        row, hour = np.argwhere(differ)[0]
        site, date, line = part.rows[seen].iloc[row][["site", "date", "line"]]
        raise FileError(
            f"Site {site} has one value for {as_text(date * DAY + hour * HOUR)} standard time from "
            f"{part.origin} {line} on, and another in an earlier file. Leave out the older file "
            "or, if they are of different monitors, add a column `monitor` that names them."
        )
    hours[days] = part.hours
    hours[days[seen]] = np.fmax(earlier, part.hours[seen])


def _completeness(
    kept: np.ndarray, complete: np.ndarray, counts: np.ndarray, rule: HourlyRule
) -> str:
    """The note on how many days had enough hours."""
    windows = rule.last_start - rule.first_start + 1
    enough = f"{max(rule.fewest_windows, rule.fewest_hours)} of their hours"
    if rule.window > 1 and windows > 1:
        enough = f"{rule.fewest_windows} of their {windows} {rule.window}-hour means"
    note = (
        f"The hours give {kept.sum():,} monitor-day(s), of which {complete.sum():,} are complete, "
        f"with at least {enough}."
    )
    if excused := (counts & ~complete).sum():
        note += f" {excused:,} more count because they exceed the standard."
    return note
