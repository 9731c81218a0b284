"""From one table to typed monitor records, with the unreadable rows set aside."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from data_pipeline.errors import FileError
from data_pipeline.hourly.stamps import times_a_day, written_times
from data_pipeline.monitors.layouts import (
    OPTIONAL_DATE,
    POC,
    SITE,
    Layout,
    download_columns,
    identify_sites,
    layout_of,
    other_pollutant,
    positions,
    site_role,
)
from data_pipeline.monitors.selection import (
    OTHER_POLLUTANT,
    flags_an_event,
    holds,
    selected_rows,
    validity,
)
from data_pipeline.monitors.values import (
    check_daily_reading,
    check_kinds_of_row,
    check_not_too_large,
    check_typical_values,
    converted,
)
from data_pipeline.notes import Tally, first_few
from data_pipeline.options import Options
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.cells import (
    NO_CELLS,
    Column,
    as_answer,
    check_local,
    digits,
    is_missing,
)
from data_pipeline.tables.sheet import Sheet
from data_pipeline.tables.specs import ColumnSpec, TableSpec, alphanumeric, column_flag
from data_pipeline.tables.table import UserTable, read_sheet

UNREADABLE = "unreadable"
NO_VALUE = "no value"
IMPOSSIBLE = "impossible value"
NO_EVENT, EVENT_INCLUDED, EVENT_EXCLUDED = range(3)
NO_POC = -1
COMPLETE_PERCENT = 75
DISTINCT_SHARE = 0.05
"""Two values of a monitor-day that differ by more than this share are not one value rounded."""
MIN_MIXED_DAYS = 5
MOST_MONITORS = 9
"""At one site, with nothing to tell them apart."""
MOST_TIMES_A_DAY = 4 / 3
SKIPPED = {
    "parameter_code": "pollutant check (no Parameter Code column)",
    "duration": "sample duration (no Sample Duration column)",
    "standard": "newest standard (no Pollutant Standard column)",
    "event": "exceptional events (no Event Type column)",
    "percent": "completeness (no Observation Percent or Percent Complete column)",
    "poc": "one value per monitor (no POC column)",
}
"""The rule that cannot be applied without each column."""


@dataclass(frozen=True)
class Records:
    """One table's usable rows."""

    origin: str
    """Put before a line number, this gives a row's place."""
    rows: pd.DataFrame
    """site, name and instrument (categorical), date (days since 1970), lat, lon, value, line, poc,
    standard (its year), event, and whether the row is abroad, complete and preliminary."""
    placed: bool
    """Whether the position is the one given with the options."""
    hours: np.ndarray | None = None
    """Of an hourly table, each row's 24 values. Its rows then lack value and complete."""
    is_one_moment: bool = False
    """Whether all its rows have one date and a time of day, and so could be a single hour."""


class Origins:
    """Which file and line each row came from.

    Rows are numbered from 0 in the order in which they were read, through all tables.
    """

    def __init__(self, parts: Sequence[Records]) -> None:
        self.names = [part.origin for part in parts]
        self.lines = [part.rows["line"].to_numpy() for part in parts]
        self.starts = np.cumsum([0, *map(len, self.lines)])

    def first(self, numbers: ArrayLike) -> str:
        """The file and line of whichever of these rows was read first."""
        number = np.min(numbers)
        table = self.starts.searchsorted(number, "right") - 1
        return f"{self.names[table]} {self.lines[table][number - self.starts[table]]}"


def monitor_table(sheet: Sheet, options: Options, tally: Tally) -> tuple[UserTable, Layout] | None:
    """A sheet's columns, and its layout; None if its header shows another pollutant."""
    pollutant = options.pollutant
    name = sheet.name
    if other := other_pollutant(sheet.header, pollutant):
        value = ColumnSpec("value", download_columns(but=pollutant), "number")
        spec = TableSpec("", [SITE, OPTIONAL_DATE, POC, value])
        count = len(read_sheet(sheet, spec))
        tally.rows_read += count
        tally.drop(OTHER_POLLUTANT, count, name)
        tally.warnings.append(holds(name, other))
        return None

    sheet, layout, spec = layout_of(sheet, pollutant, options.columns)
    table = read_sheet(sheet, spec, options.columns, options.date_order)
    table = replace(table, month_first=layout.month_first)
    if "parameter_code" in table and not pollutant.code:
        raise FileError(
            f"{name} has EPA parameter codes, but the pollutant {pollutant.name} "
            "has none to pick its rows by. Add its code to its definition."
        )
    for role in layout.rule_columns:
        if role not in table and not (role == "percent" and "complete" in table):
            tally.skipped.append((SKIPPED[role], name))
    tally.rows_read += len(table) + len(sheet.overlong)
    for line in sheet.overlong:
        tally.drop(UNREADABLE, 1, f"{sheet.where(line)}: more cells than the header")
    if sheet.label:
        tally.labels.append(sheet.label)
    return table, layout


def daily_records(
    table: UserTable, layout: Layout, options: Options, tally: Tally
) -> Records | None:
    """The readable rows of the pollutant in a table of days; None if it has none."""
    pollutant = options.pollutant
    from_epa = layout.from_epa
    table = selected_rows(table, layout, pollutant, options.events, tally)
    if table:
        table = table.select(validity(table, options.columns, tally))
    if not table:
        return None
    rows, faults = monitor_columns(table, layout, options, tally)
    dates, written, percent = map(table.values, ("date", "value", "percent"))
    if not from_epa:
        tally.readings += check_daily_reading(table, pollutant, options.columns)
    _check_daily(table, dates, pollutant)
    table.refuse_ends(options.columns)
    values, bad_unit, units, is_stated = converted(
        table, written, from_epa, pollutant, options.unit, tally
    )
    check_not_too_large(values, pollutant, table.name, is_stated)
    check_typical_values(table, values, dates, pollutant, is_stated, from_epa)
    faults |= {
        "date": np.isnat(dates),
        "unit": bad_unit,
        "value": table.unreadable("value", written),
        "percent": table.unreadable("percent", percent),
    }
    usable = usable_rows(table, faults, values, pollutant, tally)

    said_incomplete = table.text("complete").map(lambda text: as_answer(text) in NO_CELLS, bool)
    rows["date"] = dates.astype(np.int32)
    rows["value"] = values
    rows["line"] = table.lines.astype(np.int32)
    rows["complete"] = ~(percent < COMPLETE_PERCENT) & ~said_incomplete
    rows.loc[flags_an_event(table) & (rows["event"] == NO_EVENT), "event"] = EVENT_INCLUDED
    if not usable.all():
        rows = rows[usable]
    if not layout.of_one_pollutant and (from_epa or "poc" in table):
        _check_unmixed(table, rows)
    if not from_epa:
        check_kinds_of_row(table, rows)
        _check_one_time_a_day(table)
    note_table(table, layout, rows, (units, is_stated), tally)
    has_one_date = not from_epa and rows["date"].nunique() == 1
    is_one_moment = has_one_date and any(written_times(table)[0].clocks.texts)
    origin = f"{table.name}, {table.sheet.row_word}"
    return Records(origin, rows, placed="lat" not in table, is_one_moment=is_one_moment)


def monitor_columns(
    table: UserTable, layout: Layout, options: Options, tally: Tally
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The columns of `Records.rows` that describe the monitor, and by role the unreadable rows."""
    lat, lon = positions(table, options.position)
    if layout.west_is_positive:
        lon = -abs(lon)
    site, abroad = identify_sites(table, lat, lon, layout.from_epa)
    abroad |= table.text("country").map(
        lambda text: not is_missing(text) and text.upper() not in ("US", "USA", "840"), bool
    )
    poc = table.values("poc")
    faults = {
        site_role(table): ~site.filled(),
        "lat": np.isnan(lat),
        "lon": np.isnan(lon),
        "parameter_code": table.text("parameter_code").map(lambda code: not digits(code, 5), bool),
        "duration": ~table.text("duration").map(alphanumeric, bool),
        "poc": table.unreadable("poc", poc) | (poc < 0) | (poc > 999),
    }

    def event(text: str) -> int:
        label = as_answer(text)
        says_none = label in ("noevents", *NO_CELLS) or re.match(r"(?i)no[\W_]", text)
        if says_none or is_missing(text):
            return NO_EVENT
        if "excluded" in label:
            return EVENT_EXCLUDED
        if label not in ("included", "eventsincluded"):
            tally.warnings.append(
                f"{table.name} has the unknown Event Type {text!r}, treated like 'Included'."
            )
        return EVENT_INCLUDED

    names = table.text("name")
    names = Column(["" if is_missing(text) else text for text in names.texts], names.codes)
    columns = {
        "site": _categorical(site),
        "name": _categorical(names),
        "instrument": _categorical(table.text("monitor")),
        "lat": lat,
        "lon": lon,
        "poc": np.where((poc >= 0) & ~faults["poc"], poc, NO_POC).astype(np.int16),
        "standard": table.text("standard").map(_standard_year, np.int16),
        "event": table.text("event").map(event, np.int8),
        "abroad": abroad,
        "preliminary": table.text("source").map(lambda text: alphanumeric(text) == "airnow", bool),
    }
    return pd.DataFrame(columns, copy=False), faults


def note_table(
    table: UserTable,
    layout: Layout,
    rows: pd.DataFrame,
    unit: tuple[str, bool],
    tally: Tally,
    hourly: bool = False,
) -> None:
    """Note how a table was read. `unit` is that of its values, and whether anything stated it."""
    units, is_stated = unit
    sites = rows["site"].cat.categories
    if not layout.from_epa and site_role(table) not in table:
        tally.readings.append(
            f"{table.name} has no site column. Its {len(sites):,} site(s): {first_few(sites)}."
        )
    garbled = [text for text in sites if "\\x" in text]
    if garbled:
        tally.warnings.append(
            f"{table.name} is not UTF-8, so a site is spelled {garbled[0]}. Save it as CSV UTF-8."
        )
    kind = f"{layout.name}, hourly" if hourly and not layout.is_hourly else layout.name
    tally.preliminary_rows += int(rows["preliminary"].sum())
    table.note_columns(tally)
    tally.kinds.append(f"monitors (--monitors): {kind}")
    assumed = "" if is_stated else ", assumed"
    tally.read_as.append((f"{table.headings['value']!r} ({units}{assumed}) of {kind}", table.name))
    tally.tables.append(
        {
            "name": table.name,
            "kind": kind,
            "from_epa": layout.from_epa,
            "columns": table.headings,
            "units": {"value": units if is_stated else f"{units} (assumed)"},
            "ignored": table.ignored,
        }
    )


def _check_one_time_a_day(table: UserTable) -> None:
    if not has_hour_of_peak(table) and times_a_day(table) > MOST_TIMES_A_DAY:
        raise FileError(
            f"{table.name} has several times of day for a site and date, but too few to be hourly. "
            "Give one value a day, or every hour's. If it is the end of an hourly record, add its "
            "rows to that file."
        )


def has_hour_of_peak(table: UserTable) -> bool:
    """Whether a column of hours only says when each monitor reached its daily value."""
    is_named_daily = re.search("8|max|daily", table.headings["value"].lower())
    return bool(is_named_daily) and "time" in table and times_a_day(table) <= MOST_MONITORS


def _check_daily(table: UserTable, dates: np.ndarray, pollutant: Pollutant) -> None:
    """Refuse rows that are not each one local day of one sample duration."""
    fix = f"Give each day's {pollutant.statistic}, or hourly values."
    stamps = table.text("date")
    if any(
        re.fullmatch("(etc)?(utc|gmt|z)0*", alphanumeric(zone)) for zone in table.text("zone").texts
    ):
        check_local(stamps, table.headings["date"], table.where, in_utc=True)
    table.refuse_spans(dates, fix)
    durations = {
        alphanumeric(text): text for text in table.text("duration").texts if alphanumeric(text)
    }
    if not pollutant.durations and len(durations) > 1:
        raise FileError(
            f"{table.name} has several sample durations ({first_few(durations.values())}). "
            "List the ones to keep as durations in the pollutant's definition."
        )


def usable_rows(
    table: UserTable,
    faults: dict[str, np.ndarray],
    values: np.ndarray,
    pollutant: Pollutant,
    tally: Tally,
    among: np.ndarray | bool = True,
) -> np.ndarray:
    """Whether each row is readable and has a possible value. The others are counted.

    `faults` has, for each role, the rows in which it cannot be read. Only rows `among` count.
    """
    faults = {role: rows for role, rows in faults.items() if role in table}
    bad = np.any(list(faults.values()), axis=0) & among
    if bad.any():
        row = bad.argmax()
        role = next(role for role in faults if faults[role][row])
        shown = {"number": ["state", "county"], "time": ["date"]}.get(role, [])
        first = table.show(row, *shown, role)
        if bad.all() or (bad.mean() > 0.5 and bad.sum() > 20):
            raise FileError(
                f"{bad.sum():,} of {len(bad):,} rows are unreadable, first at {first}. Correct "
                "that column, or use the file as it was downloaded."
            )
        tally.drop(UNREADABLE, bad.sum(), first)
    bad |= np.logical_not(among)
    low, high = pollutant.limits
    rules = {NO_VALUE: np.isnan(values), IMPOSSIBLE: (values < low) | (values > high)}
    for rule, rows in rules.items():
        rows &= ~bad
        tally.drop(rule, rows.sum(), table.show(rows.argmax(), "value"))
        bad |= rows
    return ~bad


def _check_unmixed(table: UserTable, rows: pd.DataFrame) -> None:
    """Refuse a table whose monitor-days mostly have several values, with nothing to choose by."""
    lacking = []
    if "duration" not in table:
        lacking.append("Sample Duration")
    if "parameter_code" not in table and "pollutant" not in table:
        lacking.append("Parameter Code")
    if not lacking:
        return
    days = rows.groupby(["site", "date", "poc", "standard", "event", "preliminary"], observed=True)
    highest = days["value"].max()
    mixed = highest - days["value"].min() > DISTINCT_SHARE * highest.abs()
    if mixed.sum() >= MIN_MIXED_DAYS and mixed.mean() > 0.5:
        first = table.sheet.where(days["line"].min()[mixed].min())
        raise FileError(
            f"Most monitor-days have several different values, first at {first}, and there is no "
            f"{' or '.join(lacking)} column to choose by. Use a copy that has it or, for hourly "
            f"data, say which column has the hour with {column_flag('time')}."
        )


def _standard_year(text: str) -> int:
    """The year in a standard's name; 1 if it has none, and 0 if no standard is named."""
    year = re.search(r"(19|20)\d\d", text)
    return int(year[0] if year else not is_missing(text))


def _categorical(column: Column) -> pd.Categorical:
    return pd.Categorical(column.texts).take(column.codes)
