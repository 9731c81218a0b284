"""Reading a user's table by its specification."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.tables import cells
from data_pipeline.tables.cells import Column
from data_pipeline.tables.containers import open_sheets
from data_pipeline.tables.dates import check_date_order, check_local, read_dates
from data_pipeline.tables.sheets import Sheet
from data_pipeline.tables.specs import (
    ColumnSpec,
    MatchedColumn,
    TableSpec,
    column_flag,
    named_columns,
    plain,
)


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
        used = {column.position for columns in self.matched.values() for column in columns}
        return [h for at, h in enumerate(self.sheet.header) if at not in used and h.strip()]

    def is_chosen(self, role: str, columns: Mapping[str, str]) -> bool:
        """Whether the role's column is the one that the user named for it."""
        return bool(named_columns([self.headings[role]], columns.get(role)))

    def where(self, row: Any) -> str:
        """The file and line of a row, counted from 0, for a message."""
        return self.sheet.where(self.lines[row])

    def show(self, row: Any, *roles: str) -> str:
        """A row's place and some of its cells, for a message."""
        shown = (f"{self.headings[role]} is {self.text(role).text(row)[:40]!r}" for role in roles)
        return f"{self.where(row)}: {', '.join(shown)}"

    def select(self, rows: np.ndarray) -> "UserTable":
        """The rows where a mask is true."""
        if rows.all():
            return self
        columns = {at: column.select(rows) for at, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

    def text(self, role: str) -> Column:
        """A role's cells as they are written; all empty if the table lacks the role."""
        if role not in self:
            return Column([""], np.zeros(len(self), np.int8))
        first, *others = self.matched[role]
        column = self.columns[first.position]
        for other in others:
            spare = self.columns[other.position]
            one, two = self._typed(role, column), self._typed(role, spare)
            self._check_agreement(role, one, two, first, other)
            column = column.filled_from(spare, _gaps(one) & ~_gaps(two))
        return column

    def values(self, role: str) -> np.ndarray:
        """A role's cells as their kind; NaN, NaT or "" where missing or unreadable."""
        column = self.text(role)
        if self.spec[role].kind == "date":
            check_local(column, self.headings.get(role, ""), self.where)
        return self._typed(role, column)

    def unreadable(self, role: str, values: np.ndarray) -> np.ndarray:
        """Whether a cell holds something, though nothing could be made of it in `values`."""
        gaps = _gaps(values)
        return gaps & ~self.text(role).missing(self.spec[role].missing) if gaps.any() else gaps

    def frame(self) -> pd.DataFrame:
        """Every role that the table has, typed and indexed by line. A bad cell is an error."""
        if self.sheet.overlong:
            where = self.sheet.where(self.sheet.overlong[0])
            raise FileError(
                f"{where} has more cells than the header. Quote any cell that holds the separator."
            )
        typed = {role: self.values(role) for role in self.matched}
        for role, values in typed.items():
            if (bad := self.unreadable(role, values)).any():
                kind, text = self.spec[role].kind, self.text(role).text(int(bad.argmax()))
                raise FileError(
                    f"{self.where(bad.argmax())}: cannot read the {role} {text[:40]!r} in the "
                    f"column {self.headings[role]!r}. {_ADVICE.get(kind, 'It must hold numbers.')}"
                )
            if values.dtype.kind == "M":
                typed[role] = values.astype("datetime64[ns]")
        return pd.DataFrame(typed, pd.Index(self.lines, name="line"))

    def _typed(self, role: str, column: Column) -> np.ndarray:
        spec = self.spec[role]
        match spec.kind:
            case "date":
                return read_dates(column, self.date_order, self.where, month_first=self.month_first)
            case "lat" | "lon":
                values = column.numbers(cells.degrees)
                if spec.kind == "lon" and (east := (values > 180) & (values <= 360)).any():
                    values[east] = np.round(values[east] - 360, 10)
                return np.where(
                    np.abs(values) <= (90 if spec.kind == "lat" else 180), values, np.nan
                )
            case "number" | "count":
                mark, words = self._decimal_mark(role, column), _YES_NO if spec.yes_no else {}
                return column.numbers(lambda t: words.get(t.lower(), cells.number(t, mark)))
            case "code":
                return column.map(partial(cells.digits, width=spec.width), object)
            case "site":
                return column.map(cells.site_id, object)
        return column.map(lambda text: "" if cells.is_missing(text, spec.missing) else text, object)

    def _decimal_mark(self, role: str, column: Column) -> str:
        """What 1,234 and 1.234 mean: the column's other cells decide, then the table's."""
        if column.is_numeric or role not in self:
            return "."
        witnesses = [(column, False)] + [
            (self.columns[found[0].position], self.spec[other].kind in ("lat", "lon"))
            for other, found in self.matched.items()
            if self.spec[other].kind in ("number", "count", "lat", "lon")
        ]
        for witness, is_angle in witnesses:
            if not witness.is_numeric and (mark := cells.decimal_mark(witness.texts, is_angle)):
                return mark
        if (
            self.spec[role].kind == "count"
            and (dotted := column.map(lambda t: "." in t and t != ".", bool)).any()
        ):
            row = int(dotted.argmax())
            raise FileError(
                f"{self.where(row)} has the {role} {column.text(row)!r}, whose point may mark "
                "thousands or decimals. Save the column as whole numbers with no separator."
            )
        return "."

    def _check_agreement(
        self,
        role: str,
        one: np.ndarray,
        two: np.ndarray,
        first: MatchedColumn,
        other: MatchedColumn,
    ) -> None:
        both = np.flatnonzero(~_gaps(one) & ~_gaps(two))
        if self.spec[role].kind in ("site", "name"):
            differ = both[pd.factorize(one[both])[0] != pd.factorize(two[both])[0]]
        else:
            differ = both[one[both] != two[both]]
        reason = (
            f"they differ at {self.sheet.row_word} {self.lines[differ[0]]}" if len(differ) else ""
        )
        if (
            self.spec[role].kind == "number"
            and not len(both)
            and not _gaps(two).all()
            and plain(first.unit) != plain(other.unit)
        ):
            reason = "their units differ"
        if reason:
            raise FileError(
                f"{self.name} has more than one column named like {role!r}: {first.heading!r} and "
                f"{other.heading!r}, and {reason}. Say which to read with {column_flag(role)}."
            )


_YES_NO = dict.fromkeys(("true", "yes", "y"), 1.0) | dict.fromkeys(("false", "no", "n"), 0.0)
_ADVICE = {
    "date": "Write it like 2023-06-07.",
    "site": "Write all its digits.",
    "code": "Write it in digits.",
    "lat": "It must hold numbers, in degrees from -90 to 90.",
    "lon": "It must hold numbers, in degrees from -180 to 360.",
}


def _gaps(values: np.ndarray) -> np.ndarray:
    return np.asarray(values == "") if values.dtype == object else np.isnan(values)


def read_sheet(
    sheet: Sheet,
    spec: TableSpec,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
) -> UserTable:
    """Read one table of an open file. The arguments are those of `read_table`."""
    spec.check(sheet.header, columns, sheet.name)
    matched = spec.match(sheet.header, columns)
    roles = {column.position: role for role, found in matched.items() for column in found}
    read, lines = sheet.read(list(roles))
    table = UserTable(sheet, spec, matched, read, lines, date_order)
    keep = np.any([column.filled() for column in read.values()], axis=0)

    # Files that were pasted together repeat the header, perhaps in another spelling.
    def is_heading(text: str) -> bool:
        return text[:1].isalpha() and spec.score([text], columns) > 0

    typed = [at for at, role in roles.items() if spec[role].kind not in ("text", "name", "site")]
    suspects = [read[at].map(is_heading, bool) for at in typed or roles if not read[at].is_numeric]
    for row in np.flatnonzero(np.any(suspects, axis=0)):
        texts = {at: column.text(int(row)) for at, column in read.items()}
        if spec.score(texts.values(), columns) >= min(3, len(matched)):
            for role, found in matched.items():
                for at, heading, unit in found:
                    if plain(texts[at]) != plain(heading) and spec[role].unit_in(texts[at]) != unit:
                        raise sheet.second_header(lines[row])
            keep[row] = False
    return table.select(keep)


def read_tables(
    source: Any,
    spec: TableSpec,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    notes: list[str] | None = None,
) -> list[UserTable]:
    """Every table in a zip, a workbook or another file. Parts passed over go in `notes`."""
    check_date_order(date_order)
    with open_sheets(source, [] if notes is None else notes, spec, columns) as sheets:
        return [read_sheet(sheet, spec, columns, date_order) for sheet in sheets]


def read_table(
    source: Any,
    spec: TableSpec,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
) -> UserTable:
    """Read the one table in a CSV (zipped or not), xlsx, Parquet or JSON file, or a DataFrame.

    `columns` is {role: heading}, and `date_order` is "mdy" or "dmy". Each settles only what the
    table leaves open.

    >>> highs = TableSpec("a table of highs", [ColumnSpec("tmmx", "tmax|high", "number")])
    >>> table = read_table(pd.DataFrame({"High (°F)": ["88,5"], "Sky": "clear"}), highs)
    >>> table.frame()["tmmx"].tolist(), table.units, table.ignored
    ([88.5], {'tmmx': '°F'}, ['Sky'])
    """
    notes: list[str] = []
    tables = read_tables(source, spec, columns, date_order, notes)
    if len(tables) > 1:
        names = "; ".join(table.name for table in tables)
        raise FileError(
            f"There are several sheets or files that could be {spec.name}: {names}. Keep one."
        )
    if not tables:
        raise FileError(" ".join([f"{source} does not hold {spec.name}.", *notes[:3]]))
    return tables[0]


def read_headers(
    source: Any, spec: TableSpec, columns: Mapping[str, str] | None = None
) -> list[list[str]]:
    """The header of each table in a file, without reading its rows."""
    with open_sheets(source, [], spec, columns) as sheets:
        return [sheet.header for sheet in sheets]


def parse_dates(dates: Any, date_order: str | None = None) -> np.ndarray:
    """Any sequence of dates as datetime64[D], NaT where missing. A bad one is an error.

    >>> parse_dates(["6/15/2020", None]).astype(str).tolist()
    ['2020-06-15', 'NaT']
    """
    frame = pd.DataFrame({"date": pd.Series(dates).array})
    table = read_table(frame, _DATES, date_order=date_order)
    days = table.frame()["date"].reindex(range(1, len(frame) + 1))
    return days.to_numpy("datetime64[D]")


_DATES = TableSpec("a list of dates", [ColumnSpec("date", "date", "date")])
