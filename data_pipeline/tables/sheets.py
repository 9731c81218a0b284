"""One table of a file, whatever the file's format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.tables.cells import Column

HEADER_SEARCH_ROWS = 50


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

    def where(self, line: int) -> str:
        """A row's place, for a message."""
        return f"{self.name}, {self.row_word} {line}"

    def second_header(self, line: int) -> FileError:
        """The error for a table pasted below another whose columns differ."""
        return FileError(
            f"{self.where(line)} starts a second table, with other columns than the first. "
            "Pass the original files separately."
        )


def frame_sheet(frame: pd.DataFrame, name: str, row_word: str = "row", first: int = 1) -> Sheet:
    """A sheet over a DataFrame whose first row is number `first`. Named index levels count."""
    if levels := [level for level in frame.index.names if level and level not in frame.columns]:
        frame = frame.reset_index(levels)

    def read(positions: Sequence[int]) -> tuple[dict[int, Column], np.ndarray]:
        columns = {at: Column.of(frame.iloc[:, at]) for at in positions}
        return columns, np.arange(first, first + len(frame))

    return Sheet(name, [str(column) for column in frame.columns], read, row_word)
