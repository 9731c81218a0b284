"""CSV and its relatives: find the header, then stream the rows in blocks."""

import csv
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from data_pipeline.errors import FileError, UnknownFileError
from data_pipeline.monitors.layouts import header_score, is_header
from data_pipeline.tables.sheets import HEADER_SEARCH_ROWS, Sheet, batch_from_rows

BLOCK_BYTES = 2**24
PIECE_BYTES = 2**18
"""Unpacked at a time: small enough that the allocator reuses its memory for the next piece."""
PARSED_BYTES = 2**20
HEAD_BYTES = 2**16
MAX_LINE_BYTES = 2**28
"""So long because a file whose rows end in a bare carriage return is read as one line."""
DELIMITERS = ",;\t| "


@dataclass(frozen=True)
class _Header:
    cells: list[str]
    delimiter: str
    last_line: int


def text_sheet(stream: IO[bytes], name: str, max_bytes: int) -> Sheet:
    """A sheet over UTF-8 text, with or without title lines above its header."""
    blocks = _blocks(stream, name, max_bytes)
    first = next(blocks, memoryview(b""))
    head = bytes(first[:HEAD_BYTES]).splitlines(keepends=True)
    header = _find_header(head, name)
    rest = first[sum(map(len, head[: header.last_line])) :]

    def batches(wanted: Mapping[str, int]) -> Iterator[pa.Table]:
        line = header.last_line + 1
        for block in filter(None, chain([rest], blocks)):
            count = _count_lines(block)
            batch = _even_batch(block, header, wanted, range(line, line + count))
            yield _uneven_batch(block, header, wanted, line, sheet) if batch is None else batch
            line += count

    sheet = Sheet(name, header.cells, batches)
    return sheet


def _blocks(stream: IO[bytes], name: str, max_bytes: int) -> Iterator[memoryview]:
    """Blocks of whole rows. Each overwrites the one before, as fresh memory is slow to get."""
    room = np.empty(BLOCK_BYTES + HEAD_BYTES, np.uint8).data
    while size := _fill(room[:BLOCK_BYTES], stream):
        ending = _ending(stream, name)
        if stream.tell() > max_bytes:
            raise FileError(f"{name} unpacks past the limit of {max_bytes / 1e9:g} GB. Split it.")
        if (end := size + len(ending)) > len(room):
            yield memoryview(bytes(room[:size]) + ending)
        else:
            room[size:end] = ending
            yield room[:end]


def _fill(room: memoryview, stream: IO[bytes]) -> int:
    size = 0
    while piece := stream.read(min(PIECE_BYTES, len(room) - size)):
        room[size : size + len(piece)] = piece
        size += len(piece)
    return size


def _ending(stream: IO[bytes], name: str) -> bytes:
    """The text up to the end of a row. A line with an odd number of quotes may end in a cell."""
    lines = [_line(stream, name), _line(stream, name)]
    while lines[-1].count(b'"') % 2 and len(lines) < HEADER_SEARCH_ROWS:
        lines.append(_line(stream, name))
    return b"".join(lines)


def _line(stream: IO[bytes], name: str) -> bytes:
    line = stream.readline(MAX_LINE_BYTES)
    if len(line) == MAX_LINE_BYTES:
        raise FileError(
            f"{name} has a line past the limit of {MAX_LINE_BYTES // 2**20} MB. If it is a "
            "table, save it again as CSV."
        )
    return line


def _count_lines(block: memoryview) -> int:
    def count(mark: str) -> int:
        pieces = (block[at : at + PIECE_BYTES] for at in range(0, len(block), PIECE_BYTES))
        return sum(int(np.count_nonzero(np.asarray(piece) == ord(mark))) for piece in pieces)

    return (count("\n") or count("\r")) + (block[-1] not in b"\n\r")


def _reader(data: bytes | memoryview, delimiter: str) -> "csv._reader":  # type: ignore[name-defined]
    text = io.StringIO(str(data, "utf-8-sig", errors="replace"), newline="")
    return csv.reader(text, delimiter=delimiter, skipinitialspace=True)


def _find_header(lines: list[bytes], name: str) -> _Header:
    head = b"".join(lines[: HEADER_SEARCH_ROWS + 10])
    candidates = [] if b"\0" in head else [h for d in DELIMITERS for h in _rows(head, d)]
    best = max(candidates, key=lambda header: header_score(header.cells), default=None)
    if best is None or not header_score(best.cells):
        raise UnknownFileError(f"{name} {_not_a_table(head)}")
    below = [h.cells for h in _rows(head, best.delimiter) if h.last_line > best.last_line]
    # R's write.table gives row names a column but no heading.
    if below and all(len(row) == len(best.cells) + 1 for row in below) and below[0][-1].strip():
        return _Header(["", *best.cells], best.delimiter, best.last_line)
    return best


def _rows(head: bytes, delimiter: str) -> Iterator[_Header]:
    reader = _reader(head, delimiter)
    for cells in islice(filter(None, reader), HEADER_SEARCH_ROWS):
        # Split at spaces, a title is a row of words: only R's quoted headings count.
        if delimiter != " " or head.startswith(b'"'):
            yield _Header(cells, delimiter, reader.line_num)


def _not_a_table(head: bytes) -> str:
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
        f"has no header with site, date, lat, lon and value in its first {HEADER_SEARCH_ROWS} "
        "lines. Add one, or leave the file out."
    )


def _even_batch(
    block: memoryview, header: _Header, wanted: Mapping[str, int], lines: range
) -> pa.Table | None:
    """Parse quickly a block with one whole row to a line; None for any other block."""
    names = [str(position) for position in wanted.values()]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(block),
            arrow_csv.ReadOptions(
                column_names=[str(position) for position in range(len(header.cells))],
                use_threads=False,
                block_size=PARSED_BYTES,
            ),
            arrow_csv.ParseOptions(delimiter=header.delimiter, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                include_columns=names, column_types=dict.fromkeys(names, pa.binary())
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != len(lines):
        return None
    cells = map(_encoded, table.columns)
    return pa.table([*cells, np.arange(lines.start, lines.stop)], [*wanted, "line"])


def _encoded(cells: pa.ChunkedArray) -> pa.DictionaryArray:
    """Several of EPA's columns hold one text throughout, which is quicker to see than to hash."""
    if cells[1:].equals(cells[:-1]):
        codes = np.zeros(len(cells), np.int32)
        return pa.DictionaryArray.from_arrays(codes, pa.array([cells[0]]), safe=False)
    return cells.dictionary_encode().combine_chunks()


def _uneven_batch(
    block: memoryview, header: _Header, wanted: Mapping[str, int], first: int, sheet: Sheet
) -> pa.Table:
    """Parse a block with short rows, long rows or line breaks inside cells."""
    reader, width = _reader(block, header.delimiter), len(header.cells)
    rows, lines, line = [], [], first
    try:
        for row in reader:
            spans_lines = first + reader.line_num > line + 1
            if spans_lines and max(cell.count(header.delimiter) for cell in row) >= width - 1:
                raise csv.Error
            if any(cell.strip() for cell in row[width:]):
                if is_header(row):
                    raise sheet.second_header(line)
                sheet.overlong.append(line)
            else:
                rows.append(row)
                lines.append(line)
            line = first + reader.line_num
    except csv.Error:
        raise FileError(
            f"{sheet.where(line)} opens a quotation mark that swallows the rows after it. "
            "Close or remove the mark."
        ) from None
    return batch_from_rows(rows, lines, wanted)
