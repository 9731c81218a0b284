"""One table of a file, whatever the file's format."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.tables.cells import Column
from data_pipeline.tables.specs import plain

_DATE_PARTS = (
    ("year", "month", "day"),
    ("year", "mo", "dy"),
    ("year", "doy"),
    ("year", "yday"),
)
Cells = tuple[dict[int, Column], np.ndarray]
"""Columns by their position in the header, and each row's line."""


@dataclass
class Sheet:
    """One table. Nothing past its header is read until `read` is called."""

    name: str
    header: list[str]
    read: Callable[[Sequence[int]], Cells]
    """Reads the columns at the given positions."""
    row_word: str = "line"
    label: str = ""
    """What the file says of its own origin, such as that it is synthetic."""
    overlong: list[int] = field(default_factory=list)
    """Lines left out for having more cells than the header, known once the rows are read."""
    fractions: set[int] = field(default_factory=set)
    """The positions of the columns of text that begin with decimal fractions."""
    title: str = ""
    """The lines above the header."""
    value_heading: str = ""
    """The column that the values came from, if the file has a row for each element."""

    def where(self, line: int) -> str:
        """A row's place, for a message."""
        return f"{self.name}, {self.row_word} {line}"

    def second_header(self, line: int) -> FileError:
        """The error for a table pasted below another whose columns differ."""
        return FileError(
            f"{self.where(line)} starts a second table, with other columns than the first. "
            "Pass the original files separately."
        )

    def check_row_lengths(self) -> None:
        """Refuse the table if a row that was read has more cells than the header."""
        if self.overlong:
            raise FileError(
                f"{self.where(self.overlong[0])} has more cells than the header. Quote any cell "
                "that holds the separator."
            )


def frame_sheet(
    frame: pd.DataFrame, name: str, row_word: str = "row", first: int = 1
) -> Sheet:
    """A sheet over a DataFrame whose first row is number `first`. Named index levels count."""
    levels = [
        level for level in frame.index.names if level and level not in frame.columns
    ]
    if levels:
        frame = frame.reset_index(levels)

    def read(positions: Sequence[int]) -> Cells:
        columns = {
            position: Column.of(frame.iloc[:, position]) for position in positions
        }
        return columns, first + np.arange(len(frame))

    return Sheet(name, [*map(str, frame.columns)], read, row_word)


def with_whole_dates(sheet: Sheet) -> Sheet:
    """A sheet without a date gets one from its year, month and day, or year and day of year."""
    names = [*map(plain, sheet.header)]
    parts = next(filter(set(names).issuperset, _DATE_PARTS), None)
    if not parts or re.search("date|time", " ".join(names)):
        return sheet
    sources = [*map(names.index, parts)]
    added = len(names)

    def read(positions: Sequence[int]) -> Cells:
        if added not in positions:
            return sheet.read(positions)
        columns, lines = sheet.read(sorted({*positions, *sources} - {added}))
        columns[added] = Column.combining([columns[at] for at in sources], _whole_date)
        return {position: columns[position] for position in positions}, lines

    header = [
        "" if at in sources else heading for at, heading in enumerate(sheet.header)
    ]
    header.append(f"date ({', '.join(sheet.header[at] for at in sources)})")
    return replace(sheet, header=header, read=read)


def _whole_date(*parts: str) -> str:
    """As 2020-07-15, or else as the parts stand, so that a message can show them.

    >>> _whole_date("2020.0", "7", "15"), _whole_date("2020", "197"), _whole_date("2021", "366")
    ('2020-7-15', '2020-07-15', '2021-366')
    """
    text = "-".join(part.removesuffix(".0") for part in parts).strip("-")
    with suppress(ValueError):
        day = datetime.strptime(text, "%Y-%j")
        if len(parts) == 2 and day.year == int(text[:4]):
            return f"{day:%Y-%m-%d}"
    # Parts that are not a date must not pass for one of another form.
    return text if re.match(r"\d{4}-|$", text) else f"year {text}"
