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

HEADER_SEARCH_ROWS = 50
_DATE_PARTS = (("year", "month", "day"), ("year", "mo", "dy"), ("year", "doy"), ("year", "yday"))


@dataclass
class Sheet:
    """One table. Nothing past its header is read until `read` is called."""

    name: str
    header: list[str]
    read: Callable[[Sequence[int]], tuple[dict[int, Column], np.ndarray]]
    """Gives the columns at some positions, and each row's line."""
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


def with_whole_dates(sheet: Sheet) -> Sheet:
    """A sheet without a date gets one from its year, month and day, or year and day of year."""
    names = [plain(heading) for heading in sheet.header]
    parts = next((parts for parts in _DATE_PARTS if set(parts) <= set(names)), None)
    if parts is None or any("date" in name or "time" in name for name in names):
        return sheet
    sources, last = [names.index(part) for part in parts], len(names)

    def read(positions: Sequence[int]) -> tuple[dict[int, Column], np.ndarray]:
        if last not in positions:
            return sheet.read(positions)
        columns, lines = sheet.read(sorted({*positions, *sources} - {last}))
        cells = pd.MultiIndex.from_arrays([columns[at].map(str, object) for at in sources])
        codes, days = cells.factorize()
        columns[last] = Column([_whole_date(*day) for day in days], codes)
        return {at: columns[at] for at in positions}, lines

    header = ["" if at in sources else heading for at, heading in enumerate(sheet.header)]
    made = f"date ({', '.join(sheet.header[at] for at in sources)})"
    return replace(sheet, header=[*header, made], read=read)


def _whole_date(*parts: str) -> str:
    """As 2020-07-15, or else as the parts stand, so that a message can show them.

    >>> _whole_date("2020.0", "7", "15"), _whole_date("2020", "197"), _whole_date("2021", "366")
    ('2020-7-15', '2020-07-15', '2021-366')
    """
    text = "-".join(part.removesuffix(".0") for part in parts).strip("-")
    with suppress(ValueError):
        if len(parts) == 2 and (day := datetime.strptime(text, "%Y-%j")).year == int(text[:4]):
            return f"{day:%Y-%m-%d}"
    # Parts that are not a date must not pass for one of another form.
    return text if re.match(r"\d{4}-|$", text) else f"year {text}"


def frame_sheet(frame: pd.DataFrame, name: str, row_word: str = "row", first: int = 1) -> Sheet:
    """A sheet over a DataFrame whose first row is number `first`. Named index levels count."""
    if levels := [level for level in frame.index.names if level and level not in frame.columns]:
        frame = frame.reset_index(levels)

    def read(positions: Sequence[int]) -> tuple[dict[int, Column], np.ndarray]:
        columns = {at: Column.of(frame.iloc[:, at]) for at in positions}
        return columns, np.arange(first, first + len(frame))

    return Sheet(name, [str(column) for column in frame.columns], read, row_word)
