"""From one table to typed monitor records, with the unreadable rows set aside."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from data_pipeline.errors import FileError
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
from data_pipeline.monitors.selection import OTHER_POLLUTANT, holds, selected_rows, valid_rows
from data_pipeline.monitors.values import check_kinds_of_row, check_reading, converted
from data_pipeline.notes import Tally, first_few
from data_pipeline.options import Options
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.cells import (
    NO_CELLS,
    TIME_OF_DAY,
    Column,
    as_answer,
    check_local,
    digits,
    is_missing,
)
from data_pipeline.tables.containers import Sheet
from data_pipeline.tables.specs import ColumnSpec, TableSpec, alphanumeric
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


def read_records(sheet: Sheet, options: Options, tally: Tally) -> Records | None:
    """The readable rows of the pollutant; None if the table has no rows of it."""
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

    layout, spec = layout_of(sheet.header, pollutant, options.columns, name)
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

    table = selected_rows(table, layout, pollutant, tally)
    if not table:
        tally.warnings.append(
            f"{name} has no rows of {pollutant.label} as a {pollutant.statistic}."
        )
        return None
    if options.events != "keep" and "event" not in table:
        raise FileError(
            f"{name} has no Event Type column, so --events {options.events} would keep its smoke "
            "days. Use AirData's files, or leave --events out and list the days with --exclude."
        )
    table = valid_rows(table, options.columns, tally)
    if not table:
        return None
    if sheet.label:
        tally.labels.append(sheet.label)
    rows = _typed_rows(table, layout, options, tally)
    return Records(f"{name}, {sheet.row_word}", rows, placed="lat" not in table)


def _typed_rows(table: UserTable, layout: Layout, options: Options, tally: Tally) -> pd.DataFrame:
    """The `rows` of `Records`, from a table that holds only the pollutant."""
    pollutant = options.pollutant
    from_epa = layout.from_epa
    lat, lon = positions(table, options.position)
    site, abroad = identify_sites(table, lat, lon, from_epa)
    dates, written, poc, percent = map(table.values, ("date", "value", "poc", "percent"))
    if not from_epa:
        tally.readings += check_reading(table, pollutant, options.columns)
    _check_daily(table, site.codes, dates, pollutant)
    values, bad_unit, units, is_stated = converted(
        table, written, from_epa, pollutant, options.unit, tally
    )
    faults = {
        site_role(table): ~site.filled(),
        "date": np.isnat(dates),
        "lat": np.isnan(lat),
        "lon": np.isnan(lon),
        "unit": bad_unit,
        "value": table.unreadable("value", written),
        "parameter_code": table.text("parameter_code").map(lambda code: not digits(code, 5), bool),
        "duration": ~table.text("duration").map(alphanumeric, bool),
        "poc": table.unreadable("poc", poc) | (poc < 0) | (poc > 999),
        "percent": table.unreadable("percent", percent),
    }
    usable = _usable(table, faults, values, pollutant, tally)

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
    said_incomplete = table.text("complete").map(lambda text: as_answer(text) in NO_CELLS, bool)
    columns = {
        "site": _categorical(site),
        "name": _categorical(names),
        "instrument": _categorical(table.text("monitor")),
        "date": dates.astype(np.int32),
        "lat": lat,
        "lon": lon,
        "value": values,
        "line": table.lines.astype(np.int32),
        "poc": np.where(usable & (poc >= 0), poc, NO_POC).astype(np.int16),
        "standard": table.text("standard").map(_standard_year, np.int16),
        "event": table.text("event").map(event, np.int8),
        "abroad": abroad,
        "complete": ~(percent < COMPLETE_PERCENT) & ~said_incomplete,
        "preliminary": table.text("source").map(lambda text: alphanumeric(text) == "airnow", bool),
    }
    rows = pd.DataFrame(columns, copy=False)
    if not usable.all():
        rows = rows[usable]
    if not layout.of_one_pollutant and (from_epa or "poc" in table):
        _check_unmixed(table, rows)
    if not from_epa:
        check_kinds_of_row(table, rows)
        if site_role(table) not in table:
            tally.readings.append(
                f"{table.name} has no site column. Its {len(site.texts):,} site(s): "
                f"{first_few(site.texts)}."
            )
        garbled = [text for text in site.texts if "\\x" in text]
        if garbled:
            tally.warnings.append(
                f"{table.name} is not UTF-8, so a site is spelled {garbled[0]}. Save it as CSV "
                "UTF-8."
            )

    tally.preliminary_rows += int(rows["preliminary"].sum())
    table.note_columns(tally)
    tally.kinds.append(f"monitors (--monitors): {layout.name}")
    assumed = "" if is_stated else ", assumed"
    read_as = f"{table.headings['value']!r} ({units}{assumed}) of {layout.name}"
    tally.read_as.append((read_as, table.name))
    tally.tables.append(
        {
            "name": table.name,
            "kind": layout.name,
            "from_epa": from_epa,
            "columns": table.headings,
            "units": {"value": units if is_stated else f"{units} (assumed)"},
            "ignored": table.ignored,
        }
    )
    return rows


def _check_daily(
    table: UserTable, site: np.ndarray, dates: np.ndarray, pollutant: Pollutant
) -> None:
    """Refuse rows that are not each one local day of one sample duration."""
    fix = f"Reduce it to one {pollutant.statistic} a day."
    stamps = table.text("date")
    if any(
        re.fullmatch("(etc)?(utc|gmt|z)0*", alphanumeric(zone)) for zone in table.text("zone").texts
    ):
        check_local(stamps, table.headings["date"], table.where, in_utc=True)
    if len({time[0] for time in map(TIME_OF_DAY.search, stamps.texts) if time}) > 1:
        times = pd.DataFrame({"site": site, "date": dates, "stamp": stamps.codes}).dropna()
        if times.drop_duplicates().duplicated(["site", "date"]).mean() > 0.25:
            raise FileError(f"{table.name} has several times of day for a site and date. {fix}")
    table.refuse_spans(dates, fix)
    durations = {
        alphanumeric(text): text for text in table.text("duration").texts if alphanumeric(text)
    }
    if not pollutant.durations and len(durations) > 1:
        raise FileError(
            f"{table.name} has several sample durations ({first_few(durations.values())}). "
            "List the ones to keep as durations in the pollutant's definition."
        )


def _usable(
    table: UserTable,
    faults: dict[str, np.ndarray],
    values: np.ndarray,
    pollutant: Pollutant,
    tally: Tally,
) -> np.ndarray:
    """Whether each row is readable and has a possible value. The others are counted.

    `faults` has, for each role, the rows in which it cannot be read.
    """
    faults = {role: rows for role, rows in faults.items() if role in table}
    bad = np.any(list(faults.values()), axis=0)
    if bad.any():
        row = bad.argmax()
        role = next(role for role in faults if faults[role][row])
        shown = ["state", "county", role] if role == "number" else [role]
        first = table.show(row, *shown)
        if bad.all() or (bad.mean() > 0.5 and bad.sum() > 20):
            raise FileError(
                f"{bad.sum():,} of {len(bad):,} rows are unreadable, first at {first}. Correct "
                "that column, or use the file as it was downloaded."
            )
        tally.drop(UNREADABLE, bad.sum(), first)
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
            f"{' or '.join(lacking)} column to choose by. Use a copy that has it, or reduce hourly "
            "data to one value a day."
        )


def _standard_year(text: str) -> int:
    """The year in a standard's name; 1 if it has none, and 0 if no standard is named."""
    year = re.search(r"(19|20)\d\d", text)
    return int(year[0] if year else not is_missing(text))


def _categorical(column: Column) -> pd.Categorical:
    return pd.Categorical(column.texts).take(column.codes)
