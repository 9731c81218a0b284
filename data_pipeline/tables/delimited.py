"""CSV and its relatives: find the header, then read the rows in blocks."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from data_pipeline.errors import FileError, UnknownFileError
from data_pipeline.tables.cells import Column, decoded, tidy
from data_pipeline.tables.sheets import HEADER_SEARCH_ROWS, Sheet

BLOCK_BYTES = 2**23
HEAD_BYTES = 2**17 - 1
MAX_LINE_BYTES = 2**28
"""So long because a file whose rows end in a bare carriage return is read as one line."""
DELIMITERS = ",;\t| "
_CELL = pa.dictionary(pa.int32(), pa.binary())
Score = Callable[[Sequence[str]], int]
"""How many known headings a row has."""


def text_sheet(stream: IO[bytes], name: str, max_bytes: int, score: Score, needs: str) -> Sheet:
    """A sheet over text, with or without title lines. `needs` says what its header should be."""
    lines = stream.read(HEAD_BYTES).splitlines(keepends=True)
    head = b"".join(lines[: HEADER_SEARCH_ROWS + 10])
    # Split at spaces, a title is a row of words: only R's quoted headings count.
    delimiters = DELIMITERS if head[:1] == b'"' else DELIMITERS.strip(" ")
    best, header, end, delimiter = 0, list[str](), 0, ""
    for mark in "" if b"\0" in head[:16] else delimiters:
        for row, _, row_end in islice(_rows(head, mark), HEADER_SEARCH_ROWS):
            # The first row with five known headings is the header, whatever is pasted below it.
            if best < 5 and (known := score(row)) > best:
                best, header, end, delimiter = known, row, row_end, mark
    if not best:
        raise UnknownFileError(f"{name} {_not_a_table(head, needs)}")
    below = [row for row, start, _ in _rows(head, delimiter) if start >= end]
    # R's write.table gives row names a column but no heading.
    if below and all(len(row) == len(header) + 1 for row in below) and below[0][-1].strip():
        header = ["", *header]

    def read(positions: Sequence[int]) -> tuple[dict[int, Column], np.ndarray]:
        tables, line = [_uneven_rows(b"", delimiter, positions, 0, sheet, score)], end + 1
        stream.seek(sum(map(len, lines[:end])))
        sheet.overlong.clear()
        for block in _blocks(stream, name, max_bytes):
            feeds = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            count = (feeds or block.count(b"\r")) + (block[-1:] not in b"\n\r")
            table = _even_rows(block, delimiter, len(header), positions)
            if table is not None and len(table) == count:
                tables.append(table.append_column("line", [np.arange(line, line + count)]))
            else:
                tables.append(_uneven_rows(block, delimiter, positions, line, sheet, score))
            line += count
        whole = pa.concat_tables(tables)
        return {at: _column(whole[str(at)]) for at in positions}, whole["line"].to_numpy()

    fractions = {
        at for row in below for at, c in enumerate(row) if re.fullmatch(r"-?\d+[.,]\d+", c)
    }
    title = "; ".join(decoded(line).replace('"', "").strip() for line in lines[: end - 1])
    sheet = Sheet(name, header, read, fractions=fractions, title=title)
    return sheet


def _blocks(stream: IO[bytes], name: str, max_bytes: int) -> Iterator[bytes]:
    """Blocks of whole rows. A line with an odd number of quotes may end inside a cell."""
    while block := stream.read(BLOCK_BYTES):
        lines = [stream.readline(MAX_LINE_BYTES), stream.readline(MAX_LINE_BYTES)]
        while lines[-1].count(b'"') % 2 and len(lines) < HEADER_SEARCH_ROWS:
            lines.append(stream.readline(MAX_LINE_BYTES))
        if MAX_LINE_BYTES in map(len, lines):
            raise FileError(
                f"{name} has a line past the limit of {MAX_LINE_BYTES // 2**20} MB. If it is a "
                "table, save it again as CSV."
            )
        if stream.tell() > max_bytes:
            raise FileError(f"{name} unpacks past the limit of {max_bytes / 1e9:g} GB. Split it.")
        yield b"".join([block, *lines])


def _rows(data: bytes, delimiter: str) -> Iterator[tuple[list[str], int, int]]:
    """Each row that is not blank, with the number of lines before it and up to its end."""
    text = io.StringIO(decoded(data), newline="")
    reader, start = csv.reader(text, delimiter=delimiter, skipinitialspace=True), 0
    try:
        for row in reader:
            if row:
                yield row, start, reader.line_num
            start = reader.line_num
    except csv.Error:  # a cell without end
        yield [delimiter * HEAD_BYTES], start, start + 2


def _not_a_table(head: bytes, needs: str) -> str:
    if not head.strip():
        return "is empty. Download or save it again."
    if head.lstrip().startswith(b"<"):
        return "is a web page, not a table. Download the data file itself."
    if b"\0" in head:
        return (
            "is not UTF-8 text, a zip, xlsx, Parquet or JSON. If it is a table (UTF-16 text or an "
            "old .xls, say), save it as 'CSV UTF-8' or xlsx."
        )
    return (
        f"has no header of {needs} in its first {HEADER_SEARCH_ROWS} lines. Add one, name its "
        "columns with --column ROLE=NAME, or leave the file out."
    )


def _even_rows(block: bytes, delimiter: str, width: int, positions: Sequence[int]) -> Any:
    """Parse quickly a block whose rows are all as long as the header; None for any other."""
    names = [str(at) for at in positions]
    try:
        return arrow_csv.read_csv(
            pa.py_buffer(block),
            arrow_csv.ReadOptions(column_names=[str(at) for at in range(width)], use_threads=False),
            arrow_csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                include_columns=names, column_types=dict.fromkeys(names, _CELL)
            ),
        )
    except pa.ArrowInvalid:
        return None


def _uneven_rows(
    block: bytes, delimiter: str, positions: Sequence[int], first: int, sheet: Sheet, score: Score
) -> pa.Table:
    """Parse a block with short rows, long rows or line breaks inside cells."""
    rows, lines, width = [], [], len(sheet.header)
    for row, start, end in _rows(block, delimiter):
        if end > start + 1 and max(cell.count(delimiter) for cell in row) >= width - 1:
            raise FileError(
                f"{sheet.where(first + start)} opens a quotation mark that swallows the rows after "
                "it. Close or remove the mark."
            )
        if not any(cell.strip() for cell in row[width:]):
            rows.append(row + [""] * (width - len(row)))
            lines.append(first + start)
        elif score(row) >= 3:
            raise sheet.second_header(first + start)
        else:
            sheet.overlong.append(first + start)
    cells = {str(at): pa.array([row[at] for row in rows], _CELL) for at in positions}
    return pa.table({**cells, "line": pa.array(lines, pa.int64())})


def _column(cells: pa.ChunkedArray) -> Column:
    array = cells.combine_chunks()
    texts = [tidy(decoded(cell)) for cell in array.dictionary.to_pylist()]
    return Column(texts, array.indices.to_numpy())
