"""One table of a file, whatever the file's format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.tables.cells import Column
from data_pipeline.tables.specs import Choices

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
    choices: dict[str, str] = field(default_factory=dict)
    """{role: heading}, for the columns that its layout settles as --column would."""

    def chosen(self, columns: Choices) -> dict[str, str]:
        """Its `choices` with the user's, which come first."""
        return self.choices | dict(columns or {})

    def where(self, line: int) -> str:
        """A row's place, for a message."""
        return f"{self.name}, {self.row_word} {line}"

    def with_columns(
        self, sources: list[int], makers: Mapping[str, Callable[[dict[int, Column]], Column]]
    ) -> "Sheet":
        """The same rows with new columns, by heading, in place of those at `sources`.

        A maker takes the cells of `sources`, by position. It runs only if its column is read.
        """
        width = len(self.header)
        added = dict(enumerate(makers.values(), width))

        def read(positions: Sequence[int]) -> Cells:
            cells, lines = self.read(sorted({*positions, *sources} - set(added)))
            for at in added.keys() & positions:
                cells[at] = added[at](cells)
            return {at: cells[at] for at in positions}, lines

        header = ["" if at in sources else heading for at, heading in enumerate(self.header)]
        return replace(self, header=[*header, *makers], read=read)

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


def frame_sheet(frame: pd.DataFrame, name: str, row_word: str = "row", first: int = 1) -> Sheet:
    """A sheet over a DataFrame whose first row is number `first`. Named index levels count."""
    levels = [level for level in frame.index.names if level and level not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)

    def read(positions: Sequence[int]) -> Cells:
        columns = {position: Column.of(frame.iloc[:, position]) for position in positions}
        return columns, first + np.arange(len(frame))

    return Sheet(name, [*map(str, frame.columns)], read, row_word)
