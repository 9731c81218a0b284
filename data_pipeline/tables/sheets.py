"""A table from any container, as batches of text cells."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from data_pipeline.errors import FileError

HEADER_SEARCH_ROWS = 50


@dataclass
class Sheet:
    """One table. Nothing past its header is read until `batches` is called."""

    name: str
    header: list[str]
    batches: Callable[[Mapping[str, int]], Iterator[pa.Table]]
    """Given {role: position}, yields those columns as dictionary-encoded bytes, and `line`."""
    row_word: str = "line"
    label: str = ""
    """What the file says of its own origin, such as that it is synthetic."""
    overlong: list[int] = field(default_factory=list)
    """Lines with more cells than the header, filled in as batches are read."""

    def where(self, line: int) -> str:
        """A row's place, for a message."""
        return f"{self.name}, {self.row_word} {line}"

    def second_header(self, line: int) -> FileError:
        """The error for a table pasted below another whose columns differ."""
        return FileError(
            f"{self.where(line)} starts a second table, with other columns than the first. "
            "Pass the original files separately."
        )


def batch_from_rows(
    rows: Sequence[Sequence[str]], lines: Iterable[int], wanted: Mapping[str, int]
) -> pa.Table:
    """A batch from rows of text; a short row ends in empty cells."""
    columns = {
        role: pa.array([row[at] if at < len(row) else "" for row in rows], pa.binary())
        for role, at in wanted.items()
    }
    cells = {role: column.dictionary_encode() for role, column in columns.items()}
    return pa.table({**cells, "line": np.fromiter(lines, np.int64)})


def batch_from_frame(frame: pd.DataFrame, wanted: Mapping[str, int], first: int) -> pa.Table:
    """A batch from typed columns, whose first row is number `first`."""
    cells = {role: _cells(frame.iloc[:, at]) for role, at in wanted.items()}
    return pa.table({**cells, "line": np.arange(first, first + len(frame))})


def frame_sheet(frame: pd.DataFrame, name: str, row_word: str = "row", first: int = 1) -> Sheet:
    """A sheet over a DataFrame. Named index levels count as columns."""
    if levels := [level for level in frame.index.names if level and level not in frame.columns]:
        frame = frame.reset_index(levels)
    header = [str(column) for column in frame.columns]
    return Sheet(
        name, header, lambda wanted: iter([batch_from_frame(frame, wanted, first)]), row_word
    )


def _cells(column: pd.Series) -> pa.DictionaryArray:
    codes, values = pd.factorize(column)
    # Going through NumPy keeps a float32 0.07 from being spelled 0.07000000029802322.
    texts = [*map(str, values.to_numpy()), ""]
    codes = np.where(codes < 0, len(values), codes).astype(np.int32)
    return pa.DictionaryArray.from_arrays(codes, pa.array(texts, pa.binary()))
