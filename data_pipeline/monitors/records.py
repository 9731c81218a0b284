"""Which file and line each row came from.

From one table to typed monitor records, with the unreadable rows set aside.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from data_pipeline.errors import FileError
from data_pipeline.monitors import layouts, marks, selection, unread
from data_pipeline.monitors import values as units
from data_pipeline.monitors.layouts import Layout
from data_pipeline.monitors.sites import positions, sites
from data_pipeline.notes import Tally, some
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.cells import digits, is_missing
from data_pipeline.tables.dates import TIME_OF_DAY, check_local
from data_pipeline.tables.sheets import Sheet
from data_pipeline.tables.specs import ColumnSpec, TableSpec, plain
from data_pipeline.tables.table import UserTable, read_sheet

UNREADABLE = "unreadable"
NO_VALUE = "no value"
IMPOSSIBLE = "impossible value"
NO_EVENT, EVENT_INCLUDED, EVENT_EXCLUDED = 0, 1, 2
NO_POC = -1
COMPLETE_PERCENT = 75
SKIPPED = {
    "parameter_code": "pollutant check (no Parameter Code column)",
    "duration": "sample duration (no Sample Duration column)",
    "standard": "newest standard (no Pollutant Standard column)",
    "event": "exceptional events (no Event Type column)",
    "percent": "completeness (no Observation Percent or Percent Complete column)",
    "poc": "one value per monitor (no POC column)",
}


@dataclass(frozen=True)
class Options:
    """The settings that reading one file needs; see `read_monitors`."""

    pollutant: Pollutant
    events: str = "keep"
    date_order: str | None = None
    unit: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    position: tuple[float, float] | None = None
    drop_stuck: bool = True


@dataclass(frozen=True)
class Records:
    """One table's rows as arrays. `site`, `name` and `instrument` are codes into the lists."""

    origin: str
    """Put before a line number, this gives a row's place."""
    columns: dict[str, np.ndarray]
    sites: list[str]
    names: list[str]
    instruments: list[str]
    placed: bool
    """Whether the position is the one given with the options."""


def read_records(sheet: Sheet, options: Options, tally: Tally) -> Records | None:
    """The readable rows of the pollutant; None if the table has no rows of it."""
    pollutant = options.pollutant
    if other := layouts.other_pollutant(sheet.header, pollutant):
        value = ColumnSpec("value", layouts.download_columns(but=pollutant), "number")
        dated = replace(layouts.DATE, required=False)
        count = len(read_sheet(sheet, TableSpec("", [layouts.SITE, dated, layouts.POC, value])))
        tally.rows_read += count
        tally.drop(selection.OTHER_POLLUTANT, count, sheet.name)
        tally.warnings.append(selection.holds(sheet.name, other))
        return None

    layout, spec = layouts.layout_of(sheet.header, pollutant, options.columns, sheet.name)
    table = read_sheet(sheet, spec, options.columns, options.date_order)
    table = replace(table, month_first=layout is layouts.DOWNLOAD)
    if "parameter_code" in table and not pollutant.code:
        raise FileError(
            f"{sheet.name} has EPA parameter codes, but the pollutant {pollutant.name} "
            "has none to pick its rows by. Add its code to its definition."
        )
    for role in layout.rule_columns:
        if role not in table and not (role == "percent" and "complete" in table):
            tally.skip(SKIPPED[role], sheet.name)
    tally.rows_read += len(table) + len(sheet.overlong)
    if sheet.overlong:
        first = f"{sheet.where(sheet.overlong[0])}: more cells than the header"
        tally.drop(UNREADABLE, len(sheet.overlong), first)
    table = selection.selected_rows(table, layout, pollutant, tally)
    if not len(table):
        tally.warnings.append(
            f"{sheet.name} has no rows of {pollutant.label} as a {pollutant.statistic}."
        )
        return None
    if options.events != "keep" and "event" not in table:
        raise FileError(
            f"{sheet.name} has no Event Type column, so --events {options.events} would keep its "
            "smoke days. Use AirData's files, or leave --events out and list the days with "
            "--exclude."
        )
    table = marks.valid_rows(table, options.columns, tally)
    if not len(table):
        return None
    tally.labels += [sheet.label] if sheet.label else []
    return _records(table, layout, options, tally)


def _records(table: UserTable, layout: Layout, options: Options, tally: Tally) -> Records:
    pollutant = options.pollutant
    lat, lon = positions(table, options.position)
    site, abroad = sites(table, lat, lon, layout.from_epa)
    dates, raw, poc, percent = (table.values(role) for role in ("date", "value", "poc", "percent"))
    if not layout.from_epa:
        tally.readings += unread.check_reading(table, pollutant, options.columns)
    _check_daily(table, site.codes, dates, pollutant)
    values, stated, bad_unit = units.converted(table, raw, layout, pollutant, options.unit, tally)
    faults = {
        "number" if "number" in table else "site": ~site.filled(),
        "date": np.isnat(dates),
        "lat": np.isnan(lat),
        "lon": np.isnan(lon),
        "unit": bad_unit,
        "value": table.unreadable("value", raw),
        "parameter_code": table.text("parameter_code").map(lambda t: not digits(t, 5), bool),
        "duration": table.text("duration").map(lambda text: not plain(text), bool),
        "poc": table.unreadable("poc", poc) | (poc < 0) | (poc > 999),
        "percent": table.unreadable("percent", percent),
    }
    keep = _usable(
        table, {role: faults[role] for role in faults if role in table}, values, pollutant, tally
    )
    names = table.text("name")
    instruments = table.text("monitor")
    said_incomplete = table.text("complete").map(lambda text: plain(text) in selection.NO, bool)
    columns = {
        "site": site.codes,
        "date": dates.astype(np.int32),
        "lat": lat,
        "lon": lon,
        "value": values,
        "name": names.codes,
        "instrument": instruments.codes,
        "line": table.lines.astype(np.int32),
        "abroad": abroad,
        "poc": np.where((poc >= 0) & (poc <= 999), poc, NO_POC).astype(np.int16),
        "complete": ~(percent < COMPLETE_PERCENT) & ~said_incomplete,
        "standard": table.text("standard").map(_standard_year, np.int16),
        "event": table.text("event").map(lambda text: _event(text, table.name, tally), np.int8),
        "preliminary": table.text("source").map(lambda text: plain(text) == "airnow", bool),
    }
    if not keep.all():
        columns = {role: column[keep] for role, column in columns.items()}
    selection.check_unmixed(table, layout, columns)
    if not layout.from_epa:
        rows = {role: columns[role] for role in ("site", "date", "poc", "value")}
        unread.check_repeats(table, pd.DataFrame(rows, np.flatnonzero(keep)))
        _note_sites(table, site.texts, tally)

    tally.preliminary_rows += int(columns["preliminary"].sum())
    tally.tables.append(
        {
            "name": table.name,
            "kind": layout.name,
            "from_epa": layout.from_epa,
            "columns": table.headings,
            "units": {"value": stated},
            "ignored": table.ignored,
        }
    )
    texts = ["" if is_missing(text) else text for text in names.texts]
    origin = f"{table.name}, {table.sheet.row_word}"
    return Records(origin, columns, site.texts, texts, instruments.texts, placed="lat" not in table)


def _note_sites(table: UserTable, names: list[str], tally: Tally) -> None:
    if "site" not in table and "number" not in table:
        tally.readings.append(
            f"{table.name} has no site column. Its {len(names):,} site(s): {some(names)}."
        )
    if garbled := [name for name in names if "\\x" in name]:
        tally.warnings.append(
            f"{table.name} is not UTF-8, so a site is spelled {garbled[0]}. Save it as CSV UTF-8."
        )


def _check_daily(
    table: UserTable, site: np.ndarray, dates: np.ndarray, pollutant: Pollutant
) -> None:
    """Refuse rows that are not each one local day of one sample duration."""
    fix = f"Reduce it to one {pollutant.statistic} a day."
    column = table.text("date")
    if any(re.fullmatch("(etc)?(utc|gmt|z)0*", plain(t)) for t in table.text("zone").texts):
        check_local(column, table.headings["date"], table.where, in_utc=True)
    if len({time[0] for time in map(TIME_OF_DAY.search, column.texts) if time}) > 1:
        stamps = pd.DataFrame({"site": site, "date": dates, "stamp": column.codes}).dropna()
        if stamps.drop_duplicates().duplicated(["site", "date"]).mean() > 0.25:
            raise FileError(f"{table.name} has several times of day for a site and date. {fix}")
    if "end" in table and (long := table.values("end") - dates > np.timedelta64(1, "D")).any():
        raise FileError(
            f"{table.show(long.argmax(), 'date', 'end')}: the row covers several days. {fix}"
        )
    durations = {plain(text): text for text in table.text("duration").texts if plain(text)}
    if not pollutant.durations and len(durations) > 1:
        raise FileError(
            f"{table.name} has several sample durations ({some(durations.values())}). "
            "List the ones to keep as durations in the pollutant's definition."
        )


def _usable(
    table: UserTable,
    faults: dict[str, np.ndarray],
    values: np.ndarray,
    pollutant: Pollutant,
    tally: Tally,
) -> np.ndarray:
    """Whether each row is readable and has a possible value. The others are counted."""
    bad = np.any(list(faults.values()), axis=0)
    if bad.any():
        role = next(role for role, rows in faults.items() if rows[bad.argmax()])
        first = table.show(
            bad.argmax(), *(("state", "county", role) if role == "number" else (role,))
        )
        if bad.all() or (bad.mean() > 0.5 and bad.sum() > 20):
            raise FileError(
                f"{bad.sum():,} of {len(bad):,} rows are unreadable, first at {first}. Correct "
                "that column, or use the file as it was downloaded."
            )
        tally.drop(UNREADABLE, bad.sum(), first)
    low, high = pollutant.limits
    for rule, rows in (
        (NO_VALUE, np.isnan(values)),
        (IMPOSSIBLE, (values < low) | (values > high)),
    ):
        if (rows := rows & ~bad).any():
            tally.drop(rule, rows.sum(), table.show(rows.argmax(), "value"))
            bad |= rows
    return ~bad


def _event(text: str, file: str, tally: Tally) -> int:
    label = plain(text)
    if is_missing(text) or label in ("noevents", *selection.NO) or re.match(r"(?i)no[\W_]", text):
        return NO_EVENT
    if "excluded" in label:
        return EVENT_EXCLUDED
    if label not in ("included", "eventsincluded"):
        tally.warnings.append(
            f"{file} has the unknown Event Type {text!r}, treated like 'Included'."
        )
    return EVENT_INCLUDED


def _standard_year(text: str) -> int:
    """The year in a standard's name; 1 if it has none, and 0 if no standard is named."""
    year = re.search(r"(19|20)\d\d", text)
    return int(year[0]) if year else int(not is_missing(text))


class Origins:
    """Rows are numbered from 0 in the order in which they were read, through all tables."""

    def __init__(self, parts: Sequence[Records]) -> None:
        self.names = [part.origin for part in parts]
        self.lines = [part.columns["line"] for part in parts]
        self.starts = np.cumsum([0, *map(len, self.lines)])

    def first(self, numbers: ArrayLike) -> str:
        """The file and line of whichever of these rows was read first."""
        number = np.min(numbers)
        table = np.searchsorted(self.starts, number, "right") - 1
        return f"{self.names[table]} {self.lines[table][number - self.starts[table]]}"
