"""Reading a user's table by its specification."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.notes import Notes
from data_pipeline.tables import cells
from data_pipeline.tables.cells import Column
from data_pipeline.tables.containers import open_sheets
from data_pipeline.tables.sheet import Sheet
from data_pipeline.tables.specs import (
    Choices,
    ColumnSpec,
    MatchedColumn,
    TableSpec,
    alphanumeric,
    column_flag,
    named_columns,
    unmatched_columns,
    words_in,
)

_YES_NO = dict.fromkeys(cells.YES_WORDS, 1.0) | dict.fromkeys(cells.NO_WORDS, 0.0)
_ADVICE = {
    "date": "Write it like 2023-06-07.",
    "site": "Write all its digits.",
    "code": "Write it in digits.",
    "lat": "It must hold numbers, in degrees from -90 to 90.",
    "lon": "It must hold numbers, in degrees from -180 to 360.",
}
"""For a cell that cannot be read, by its kind."""


@dataclass(frozen=True)
class UserTable:
    """One table's columns by role, without its empty rows and repeated headers."""

    sheet: Sheet
    spec: TableSpec
    matched: dict[str, list[MatchedColumn]]
    columns: dict[int, Column]
    """The cells, by position in the file."""
    lines: np.ndarray
    """Each row's line in the file; in a DataFrame, its place counted from 1."""
    date_order: str | None = None
    month_first: bool = False
    """Whether the table's source is known to write the month first."""
    rows: np.ndarray | None = None
    """Which of the sheet's rows these are, if not all."""

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, role: str) -> bool:
        return role in self.matched

    @property
    def name(self) -> str:
        """The file, and the sheet or member if it has several."""
        return self.sheet.name

    @property
    def headings(self) -> dict[str, str]:
        """The heading of each role that the table has."""
        return {role: columns[0].heading for role, columns in self.matched.items()}

    @property
    def units(self) -> dict[str, str]:
        """The unit in each role's heading, as it is written there, or ""."""
        return {
            role: next((column.unit for column in columns if column.unit), "")
            for role, columns in self.matched.items()
        }

    @property
    def ignored(self) -> list[str]:
        """The headings of the columns that play no role."""
        return [*filter(str.strip, unmatched_columns(self.sheet.header, self.matched).values())]

    def ignored_except(self, names: str) -> list[str]:
        """Those of `ignored` whose `alphanumeric` spelling the expression does not match."""
        return [
            heading for heading in self.ignored if not re.fullmatch(names, alphanumeric(heading))
        ]

    def note_columns(self, notes: Notes) -> None:
        """Note which column plays each role but that of the values, and which play none."""
        headings = self.headings
        roles = [f"{role} from {headings[role]!r}" for role in headings if role != "value"]
        notes.contents.append(", ".join(roles))
        notes.ignored += self.ignored

    def is_chosen(self, role: str, columns: Choices) -> bool:
        """Whether the role's column is the one that the user named for it."""
        return bool(columns and named_columns([self.headings[role]], columns.get(role)))

    def where(self, row: Any) -> str:
        """The file and line of a row, counted from 0, for a message."""
        return self.sheet.where(self.lines[row])

    def show(self, row: Any, *roles: str) -> str:
        """A row's place and its cells in some roles, for a message."""
        shown = (f"{self.headings[role]} is {self.text(role).text(row)[:40]!r}" for role in roles)
        return f"{self.where(row)}: {', '.join(shown)}"

    def refuse(self, bad: Any, message: str, *roles: str) -> None:
        """Raise if a mask has any row. The message follows the first one's place.

        If roles are given, its cells in them are shown, and the message is a new sentence.
        """
        if bad.any():
            row = bad.argmax()
            place = f"{self.show(row, *roles)}." if roles else self.where(row)
            raise FileError(f"{place} {message}")

    def refuse_spans(self, dates: np.ndarray, advice: str) -> None:
        """Raise if the rows are months or years, or a row's "end" is over a day after its date."""
        if period := cells.longer_period(self.text("date").labels, dates):
            raise FileError(f"The rows of {self.name} are {period}, not daily. {advice}")
        if "end" in self:
            is_long = self.values("end") - dates > np.timedelta64(1, "D")
            self.refuse(is_long, f"The row covers several days. {advice}", "date", "end")

    def refuse_ends(self, columns: Choices) -> None:
        """Raise if days are dated by their end, which may be the next date, unless by choice."""
        heading = self.headings["date"]
        if {"end", "ending"} & {*words_in(heading)} and not self.is_chosen("date", columns):
            raise FileError(
                f"The dates of {self.name} are in {heading!r}, and a day that ends at midnight may "
                "end on the next date. If they are the days' own dates, say so with "
                f"{column_flag('date')}."
            )

    def select(self, rows: np.ndarray) -> "UserTable":
        """The rows where a mask is true, or those at some positions."""
        if rows.dtype == bool and rows.all():
            return self
        columns = {at: column.select(rows) for at, column in self.columns.items()}
        held = np.arange(len(self), dtype=np.int32) if self.rows is None else self.rows
        return replace(self, columns=columns, lines=self.lines[rows], rows=held[rows])

    def distinct_rows(self, roles: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        """`cells.distinct_rows` of whichever of these roles the table has."""
        matches = [match for role in roles for match in self.matched.get(role, [])]
        codes = [self.columns[match.position].codes for match in matches]
        return cells.distinct_rows(codes or [np.zeros(len(self), np.int8)])

    def text(self, role: str) -> Column:
        """A role's cells as they are written; all empty if the table lacks the role.

        Several columns for one role must agree, and fill each other's gaps.
        """
        if role not in self:
            return Column([""], np.zeros(len(self), np.int8))
        kind = self.spec[role].kind
        first, *others = self.matched[role]
        column = self.columns[first.position]
        for other in others:
            spare = self.columns[other.position]
            values = self._typed(role, column)
            spare_values = self._typed(role, spare)
            fills = _gaps(values) & ~_gaps(spare_values)
            both = ~_gaps(values) & ~_gaps(spare_values)
            overlap = [values[both], spare_values[both]]
            if kind in ("site", "name"):  # They need only group the rows alike.
                overlap = [pd.factorize(labels)[0] for labels in overlap]
            differing = self.lines[both][np.not_equal(*overlap)]
            units_differ = kind == "number" and alphanumeric(first.unit) != alphanumeric(other.unit)

            reason = ""
            if len(differing):
                reason = f"they differ at {self.sheet.row_word} {differing[0]}"
            elif units_differ and fills.any() and not both.any():
                reason = "their units differ"
            if reason:
                raise FileError(
                    f"{self.name} has more than one column named like {role!r}: "
                    f"{first.heading!r} and {other.heading!r}, and {reason}.",
                    f"Say which to read with {column_flag(role)}.",
                )
            codes = np.where(fills, spare.codes + np.int64(len(column.texts)), column.codes)
            column = Column(column.texts + spare.texts, codes).select(cells.ALL_ROWS)
        return column

    def values(self, role: str) -> np.ndarray:
        """A role's cells as their kind; NaN, NaT or "" where missing or unreadable."""
        column = self.text(role)
        if self.spec[role].kind == "date":
            cells.check_local(column, self.headings.get(role, ""), self.where)
        return self._typed(role, column)

    def unreadable(self, role: str, values: np.ndarray) -> np.ndarray:
        """Whether a cell holds something, though nothing could be made of it in `values`."""
        gaps = _gaps(values)
        return gaps & ~self.text(role).missing(self.spec[role].missing) if gaps.any() else gaps

    def frame(self) -> pd.DataFrame:
        """Every role that the table has, typed and indexed by line. A bad cell is an error."""
        self.sheet.check_row_lengths()
        typed = {role: self.values(role) for role in self.matched}
        for role, values in typed.items():
            kind = self.spec[role].kind
            bad = self.unreadable(role, values)
            if bad.any():
                row = bad.argmax()
                raise FileError(
                    f"{self.where(row)}: cannot read the {role} {self.text(role).text(row)[:40]!r} "
                    f"in the column {self.headings[role]!r}. "
                    + _ADVICE.get(kind, "It must hold numbers.")
                )
            if kind == "date":
                typed[role] = values.astype("datetime64[ns]")
        return pd.DataFrame(typed, pd.Index(self.lines, name="line"))

    def _typed(self, role: str, column: Column) -> np.ndarray:
        spec = self.spec[role]
        match spec.kind:
            case "date":
                return cells.read_dates(
                    column, self.date_order, self.where, month_first=self.month_first
                )
            case "lat":
                lat = column.numbers(cells.degrees)
                lat[abs(lat) > 90] = np.nan
                return lat
            case "lon":
                lon = column.numbers(cells.degrees)
                lon[(lon < -180) | (lon > 360)] = np.nan
                lon[lon > 180] = np.round(lon[lon > 180] - 360, 10)
                return lon
            case "number" | "count":
                mark = self._decimal_mark(role, column)
                words = _YES_NO if spec.yes_no else {}
                return column.numbers(
                    lambda text: words.get(text.lower(), cells.number(text, mark))
                )
            case "code":
                return column.map(lambda text: cells.digits(text, spec.width))
            case "site":
                return column.map(cells.site_id)
        return column.map(lambda text: "" if cells.is_missing(text, spec.missing) else text)

    def _decimal_mark(self, role: str, column: Column) -> str:
        """What 1,234 and 1.234 mean: the column's other cells decide, then the table's."""
        if column.is_numeric or role not in self:
            return "."
        witnesses = [(column, "number")]
        for other, matches in self.matched.items():
            witnesses.append((self.columns[matches[0].position], self.spec[other].kind))
        for witness, kind in witnesses:
            if kind in ("number", "count", "lat", "lon") and not witness.is_numeric:
                mark = cells.decimal_mark(witness.texts, is_angle=kind in ("lat", "lon"))
                if mark:
                    return mark
        dotted = column.map(lambda text: "." in text and text != ".", bool)
        if self.spec[role].kind == "count" and dotted.any():
            row = dotted.argmax()
            raise FileError(
                f"{self.where(row)} has the {role} {column.text(row)!r}, whose point may mark "
                "thousands or decimals. Save the column as whole numbers with no separator."
            )
        return "."


def read_table(
    source: Any, spec: TableSpec, columns: Choices = None, date_order: str | None = None
) -> UserTable:
    """Read the one table in a CSV (zipped or not), xlsx, Parquet or JSON file, or a DataFrame.

    `columns` is {role: heading}, and `date_order` is "mdy" or "dmy". Each settles only what the
    table leaves open.

    >>> highs = TableSpec("a table of highs", [ColumnSpec("tmmx", "tmax|high", "number")])
    >>> table = read_table(pd.DataFrame({"High (°F)": ["88,5"], "Sky": "clear"}), highs)
    >>> table.frame()["tmmx"].tolist(), table.units, table.ignored
    ([88.5], {'tmmx': '°F'}, ['Sky'])
    """
    cells.check_date_order(date_order)
    skipped: list[str] = []
    with open_sheets(source, skipped, spec, columns) as sheets:
        tables = [read_sheet(sheet, spec, columns, date_order) for sheet in sheets]
    if len(tables) > 1:
        names = "; ".join(table.name for table in tables)
        raise FileError(
            f"There are several sheets or files that could be {spec.name}: {names}. Keep one."
        )
    if not tables:
        raise FileError(" ".join([f"{source} does not hold {spec.name}.", *skipped[:3]]))
    return tables[0]


def read_sheet(
    sheet: Sheet, spec: TableSpec, columns: Choices = None, date_order: str | None = None
) -> UserTable:
    """Read one table of an open file. The arguments are those of `read_table`."""
    columns = sheet.chosen(columns)
    matched = spec.check(sheet.header, columns, sheet.name)
    played = [(spec[role], match) for role, matches in matched.items() for match in matches]
    kinds = {match.position: column.kind for column, match in played}
    read, lines = sheet.read(list(kinds))
    keep = np.any([column.filled() for column in read.values()], axis=0)

    # Files that were pasted together repeat the header, perhaps in another spelling. It stands
    # out best in the columns that should hold no words.
    def is_heading(text: str) -> object:
        return text[:1].isalpha() and spec.score([text], columns)

    wordless = [at for at, kind in kinds.items() if kind not in ("text", "name", "site")]
    suspects = [
        read[at].map(is_heading, bool) for at in wordless or kinds if not read[at].is_numeric
    ]
    for row in np.flatnonzero(np.any(suspects, axis=0)):
        texts = {at: column.text(row) for at, column in read.items()}
        if spec.score(texts.values(), columns) >= min(3, len(matched)):
            for column, (at, heading, unit) in played:
                if (
                    alphanumeric(texts[at]) != alphanumeric(heading)
                    and column.unit_in(texts[at]) != unit
                ):
                    raise sheet.second_header(lines[row])
            keep[row] = False
    return UserTable(sheet, spec, matched, read, lines, date_order).select(keep)


def read_headers(source: Any, spec: TableSpec, columns: Choices = None) -> list[list[str]]:
    """The header of each table in a file, without reading its rows."""
    with open_sheets(source, [], spec, columns) as sheets:
        return [sheet.header for sheet in sheets]


def parse_dates(dates: Any, date_order: str | None = None) -> np.ndarray:
    """Any sequence of dates as datetime64[D], NaT where missing. A bad one is an error.

    >>> parse_dates(["6/15/2020", None]).astype(str).tolist()
    ['2020-06-15', 'NaT']
    """
    spec = TableSpec("a list of dates", [ColumnSpec("date", "date", "date")])
    frame = pd.DataFrame({"date": pd.Series(dates).array})
    days = read_table(frame, spec, date_order=date_order).frame()["date"]
    return days.reindex(frame.index + 1).to_numpy("datetime64[D]")


def _gaps(values: np.ndarray) -> np.ndarray:
    """Where typed values are "", NaN or NaT."""
    return values == "" if values.dtype == object else np.isnan(values)
