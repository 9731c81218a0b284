"""From one table's text to typed monitor records, with the unreadable rows set aside."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from data_pipeline.errors import FileError
from data_pipeline.monitors import units
from data_pipeline.monitors.layouts import Match, match, other_pollutant, plain
from data_pipeline.monitors.selection import OTHER_POLLUTANT, check_unmixed, selected_rows
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.cells import (
    Column,
    degrees,
    digits,
    is_missing,
    number,
    rows_where,
    run_starts,
    site_id,
)
from data_pipeline.tables.dates import TIME_OF_DAY, read_dates
from data_pipeline.tables.sheets import Sheet
from data_pipeline.tally import Tally, some

UNREADABLE = "unreadable"
NO_VALUE = "no value"
IMPOSSIBLE = "impossible value"
NO_EVENT, EVENT_INCLUDED, EVENT_EXCLUDED = 0, 1, 2
NO_POC = -1
COMPLETE_PERCENT = 75
SKIPPED = {
    "parameter": "pollutant check (no Parameter Code column)",
    "duration": "sample duration (no Sample Duration column)",
    "standard": "newest standard (no Pollutant Standard column)",
    "event": "exceptional events (no Event Type column)",
    "percent": "completeness (no Observation Percent or Percent Complete column)",
    "poc": "one value per monitor (no POC column)",
}
_EVENTS = {"noevents": NO_EVENT, "included": EVENT_INCLUDED, "eventsincluded": EVENT_INCLUDED}


@dataclass(frozen=True)
class Options:
    """The settings that reading one file needs."""

    pollutant: Pollutant
    events: str = "keep"
    date_order: str | None = None
    unit: str | None = None
    site_names: bool = True


@dataclass(frozen=True)
class Records:
    """One table's rows as arrays. `site` and `name` are codes into `sites` and `names`."""

    origin: str
    """Put before a line number, this gives a row's place."""
    columns: dict[str, np.ndarray]
    sites: list[str]
    names: list[str]


def read_records(sheet: Sheet, options: Options, tally: Tally) -> Records | None:
    """The readable rows of the pollutant; None if the table has no rows of it."""
    if other := other_pollutant(sheet.header, options.pollutant):
        _count_other_pollutant(sheet, other, options.pollutant, tally)
        return None
    found = match(sheet.header, options.pollutant, sheet.name)
    _note_skipped_rules(sheet, found, options, tally)
    if not options.site_names:
        found = found.without("name")
    table = selected_rows(sheet, found, options.pollutant, tally)
    tally.rows_read += len(sheet.overlong)
    if sheet.overlong:
        first = f"{sheet.where(sheet.overlong[0])}: more cells than the header"
        tally.drop(UNREADABLE, len(sheet.overlong), first)
    if table is None:
        tally.warnings.append(f"{sheet.name} has no rows of {_wanted(options.pollutant)}.")
        return None
    tally.labels += [sheet.label] if sheet.label else []
    records = _Interpreter(sheet, table, found, options, tally).records()
    check_unmixed(records.columns, sheet, found)
    return records


def _wanted(pollutant: Pollutant) -> str:
    return f"{pollutant.label} as a {pollutant.statistic}"


def _count_other_pollutant(sheet: Sheet, other: Pollutant, wanted: Pollutant, tally: Tally) -> None:
    position = list(map(plain, sheet.header)).index(plain(other.download_column))
    count, ours = 0, {plain(wanted.download_column)} - {""}
    for batch in sheet.batches({"value": position}):
        if (headers := rows_where(batch["value"], lambda text: plain(text) in ours)).any():
            raise sheet.second_header(batch["line"][headers.argmax()].as_py())
        count += len(batch)
    tally.rows_read += count
    tally.drop(OTHER_POLLUTANT, count, sheet.name)
    tally.warnings.append(
        f"{sheet.name} holds {other.label}: read it with --pollutant {other.name}."
    )


def _note_skipped_rules(sheet: Sheet, found: Match, options: Options, tally: Tally) -> None:
    if "parameter" in found.columns and not options.pollutant.code:
        raise FileError(
            f"{sheet.name} has EPA parameter codes, but the pollutant {options.pollutant.name} "
            "has none to pick its rows by. Add its code to its definition."
        )
    needed = [*found.layout.rule_columns, *(["event"] if options.events != "keep" else [])]
    for role in dict.fromkeys(needed):
        if role not in found.columns:
            tally.skip(SKIPPED[role], sheet.name)


class _Interpreter:
    """Reads each column of one table, and sets aside the rows that make no sense."""

    def __init__(
        self, sheet: Sheet, table: pa.Table, found: Match, options: Options, tally: Tally
    ) -> None:
        self.sheet, self.found, self.options, self.tally = sheet, found, options, tally
        self.lines = table["line"].to_numpy().astype(np.int32)
        self.cells = {role: Column.of(table[role]) for role in found.columns}
        self.keep = np.ones(len(table), bool)
        self.faults: list[tuple[str, np.ndarray]] = []

    def records(self) -> Records:
        site, sites = self._sites()
        names = self._column("name")
        columns = {
            "site": site,
            "date": self._dates(site),
            "lat": self._degrees("lat", 90),
            "lon": self._degrees("lon", 180),
            "value": self._values(),
            "name": names.codes.astype(np.int32),
            "line": self.lines,
            **self._qualifiers(),
        }
        self._drop_unusable(columns["value"])
        if not self.keep.all():
            columns = {role: values[self.keep] for role, values in columns.items()}
        self.tally.preliminary_rows += int(columns["preliminary"].sum())
        texts = ["" if is_missing(text) else text for text in names.texts]
        return Records(f"{self.sheet.name}, {self.sheet.row_word}", columns, sites, texts)

    def _where(self, row: int) -> str:
        return self.sheet.where(self.lines[row])

    def _column(self, role: str) -> Column:
        return self.cells.get(role) or Column([""], np.zeros(len(self.lines), np.intp))

    def _fault(self, role: str, rows: np.ndarray) -> None:
        if rows.any():
            self.faults.append((role, rows))

    def _sites(self) -> tuple[np.ndarray, list[str]]:
        if "site" in self.cells:
            codes, sites = self.cells["site"].codes, list(map(site_id, self.cells["site"].texts))
        else:
            codes, sites = self._sites_from_parts()
        self._fault("site" if "site" in self.cells else "number", (np.array(sites) == "")[codes])
        return codes.astype(np.int32), sites

    def _sites_from_parts(self) -> tuple[np.ndarray, list[str]]:
        columns = [self.cells[role] for role in ("state", "county", "number")]
        shape = [len(column.texts) for column in columns]
        starts = run_starts([column.codes for column in columns])
        runs, keys = pd.factorize(np.ravel_multi_index([c.codes[starts] for c in columns], shape))
        codes = runs.astype(np.int32).repeat(np.diff(starts, append=len(self.lines)))
        states = ["CC" if text.upper() == "CC" else digits(text, 2) for text in columns[0].texts]
        counties = [digits(text, 3) for text in columns[1].texts]
        numbers = [digits(text, 4) for text in columns[2].texts]
        parts = zip(*np.unravel_index(keys, shape), strict=True)
        sites = [states[s] + counties[c] + numbers[n] for s, c, n in parts]
        return codes, [site if len(site) == 9 else "" for site in sites]

    def _dates(self, site: np.ndarray) -> np.ndarray:
        column, month_first = self.cells["date"], self.found.layout.month_first
        dates = read_dates(column, self.options.date_order, self._where, month_first=month_first)
        self._fault("date", np.isnat(dates))
        if len({time[0] for time in map(TIME_OF_DAY.search, column.texts) if time}) > 1:
            stamps = pd.DataFrame({"site": site, "date": dates, "stamp": column.codes}).dropna()
            if stamps.drop_duplicates().duplicated(["site", "date"]).mean() > 0.25:
                raise FileError(
                    f"{self.sheet.name} has several times of day for a site and date. Reduce it "
                    f"to one {self.options.pollutant.statistic} a day."
                )
        return dates.astype(np.int32)

    def _degrees(self, role: str, limit: float) -> np.ndarray:
        values = self.cells[role].map(degrees, float)
        self._fault(role, ~(np.abs(values) <= limit))
        return values

    def _numbers(self, role: str) -> np.ndarray:
        """NaN for a missing cell; any other that is not a number is a fault."""
        column = self._column(role)
        decimal = "," if any("," in text for text in self.cells["lat"].texts) else "."
        values = column.map(partial(number, decimal=decimal), float)
        self._fault(role, np.isnan(values) & ~column.map(is_missing, bool))
        return values

    def _values(self) -> np.ndarray:
        pollutant, column = self.options.pollutant, self._column("unit")
        given = self.found.unit or self.options.unit
        usual = pollutant.file_unit if self.found.layout.from_epa else pollutant.unit
        # A researcher's converted column often sits beside EPA's unit column, and outranks it.
        named = {t: t for t in column.texts if not is_missing(t) and not self.found.unit}
        factors = column.map(lambda t: units.factor(named.get(t, given or usual), pollutant), float)
        if np.isnan(factors).all():
            raise FileError(
                f"{self.sheet.name} is in {some(named) or given}, which cannot be converted to "
                f"{pollutant.unit} of {pollutant.label}. Convert the values, or check --pollutant."
            )
        self._fault("unit", np.isnan(factors))
        values = units.convert(self._numbers("value"), factors, pollutant)
        units.check_scale(values, pollutant, self.sheet.name, stated=bool(named or given))
        return values

    def _qualifiers(self) -> dict[str, np.ndarray]:
        """The columns that later rules read. Without one, no row fails its rule."""
        if "parameter" in self.cells:
            self._fault("parameter", self.cells["parameter"].map(lambda t: not digits(t, 5), bool))
        if "duration" in self.cells:
            self._check_durations(self.cells["duration"])
        poc = self._numbers("poc")
        self._fault("poc", (poc < 0) | (poc > 999))
        return {
            "poc": np.where((poc >= 0) & (poc <= 999), poc, NO_POC).astype(np.int16),
            "complete": ~(self._numbers("percent") < COMPLETE_PERCENT),
            "standard": self._column("standard").map(_standard_year, np.int16),
            "event": self._column("event").map(self._event, np.int8),
            "preliminary": self._column("source").map(lambda t: plain(t) == "airnow", bool),
        }

    def _check_durations(self, column: Column) -> None:
        self._fault("duration", column.map(lambda text: not plain(text), bool))
        labels = {plain(text): text for text in column.texts if plain(text)}
        if not self.options.pollutant.durations and len(labels) > 1:
            raise FileError(
                f"{self.sheet.name} has several sample durations ({some(labels.values())}). "
                "List the ones to keep as durations in the pollutant's definition."
            )

    def _event(self, text: str) -> int:
        label = plain(text)
        if is_missing(text) or label in _EVENTS:
            return _EVENTS.get(label, NO_EVENT)
        if "excluded" in label:
            return EVENT_EXCLUDED
        self.tally.warnings.append(
            f"{self.sheet.name} has the unknown Event Type {text!r}, treated like 'Included'."
        )
        return EVENT_INCLUDED

    def _drop_unusable(self, values: np.ndarray) -> None:
        if self.faults:
            self._drop_unreadable(np.any([rows for _, rows in self.faults], axis=0))
        low, high = self.options.pollutant.limits
        self._drop(NO_VALUE, np.isnan(values), "value")
        self._drop(IMPOSSIBLE, (values < low) | (values > high), "value")

    def _drop_unreadable(self, rows: np.ndarray) -> None:
        role = next(role for role, faulty in self.faults if faulty[rows.argmax()])
        if rows.all() or (rows.mean() > 0.5 and rows.sum() > 20):
            raise FileError(
                f"{rows.sum():,} of {len(rows):,} rows are unreadable, first at "
                f"{self._show(int(rows.argmax()), role)}. Correct that column, or use the file "
                "as it was downloaded."
            )
        self._drop(UNREADABLE, rows, role)

    def _drop(self, rule: str, rows: np.ndarray, role: str) -> None:
        rows = rows & self.keep
        if rows.any():
            self.tally.drop(rule, rows.sum(), self._show(int(rows.argmax()), role))
            self.keep &= ~rows

    def _show(self, row: int, role: str) -> str:
        roles = ("state", "county", "number") if role == "number" else (role,)
        header, positions = self.sheet.header, self.found.columns
        cells = (f"{header[positions[r]]} is {self.cells[r].text(row)[:40]!r}" for r in roles)
        return f"{self._where(row)}: {', '.join(cells)}"


def _standard_year(text: str) -> int:
    """The year in a standard's name; 1 if it has none, and 0 if no standard is named."""
    year = re.search(r"(19|20)\d\d", text)
    return int(year[0]) if year else int(not is_missing(text))
