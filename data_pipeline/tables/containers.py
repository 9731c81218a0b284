"""Telling from a file's content what holds its tables: zip, gzip, xlsx, Parquet, JSON or text.

CSV and its relatives: find the header, then read the rows in blocks.
"""

import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath
from typing import IO, Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv as arrow_csv

from data_pipeline.errors import DataError, FileError, UnknownFileError
from data_pipeline.files import existing, is_clutter, unreadable
from data_pipeline.tables.cells import Column, decoded, tidy
from data_pipeline.tables.sheets import HEADER_SEARCH_ROWS, Sheet, frame_sheet, with_whole_dates
from data_pipeline.tables.specs import TableSpec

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


MAX_UNPACKED_BYTES = 4 * 10**9
MAX_IN_MEMORY_BYTES = 10**9
"""For JSON and xlsx, which cannot be streamed."""
MAX_NESTING = 3
TABLE_SUFFIXES = (".csv", ".tsv", ".zip", ".gz", ".json", ".parquet", ".xlsx", ".xls")
SYNTHETIC_MARK = "Synthetic"
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, pa.ArrowException)


@contextmanager
def open_sheets(
    source: Any,
    notes: list[str],
    spec: TableSpec,
    columns: Mapping[str, str] | None = None,
) -> Iterator[Iterator[Sheet]]:
    """The tables in a file, each to be read before the next. Parts passed over go in `notes`."""
    dated = any(column.kind == "date" for column in spec.columns)
    prepare = with_whole_dates if dated else lambda sheet: sheet
    if isinstance(source, pd.DataFrame):
        yield iter([prepare(frame_sheet(source, "the DataFrame"))])
        return
    path = existing(source)
    try:
        with path.open("rb") as stream:
            _check_size(path.stat().st_size, str(path), MAX_UNPACKED_BYTES)
            yield map(prepare, _Unpacker(spec, columns, notes).sheets(stream, str(path), depth=0))
    except _DAMAGE as error:
        raise FileError(
            f"{path} is truncated or damaged ({error}). Download or save it again."
        ) from None
    except OSError as error:
        raise unreadable(path, error) from None


@dataclass(frozen=True)
class _Unpacker:
    """Finds the tables of one kind in a file, however they are packed."""

    spec: TableSpec
    columns: Mapping[str, str] | None
    notes: list[str]

    def sheets(self, stream: IO[bytes], name: str, depth: int) -> Iterator[Sheet]:
        if depth > MAX_NESTING:
            raise FileError(f"{name} is packed more than {MAX_NESTING} archives deep. Unpack it.")
        start = stream.read(512)
        stream.seek(0)
        if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            yield from self._zip(stream, name, depth)
        elif start.startswith(b"\x1f\x8b"):
            yield from self.sheets(cast(IO[bytes], gzip.GzipFile(fileobj=stream)), name, depth + 1)
        elif start.startswith(b"PAR1"):
            yield _parquet_sheet(stream, name)
        elif re.match(r'\s*(\{\s*["}]|\[\s*[{\]])', decoded(start)):
            yield from _json_sheets(stream, name, self.notes)
        else:
            yield text_sheet(stream, name, MAX_UNPACKED_BYTES, self._score, self.spec.summary)

    def _score(self, row: Sequence[object]) -> int:
        return self.spec.score(row, self.columns)

    def _zip(self, stream: IO[bytes], name: str, depth: int) -> Iterator[Sheet]:
        with zipfile.ZipFile(stream) as archive:
            is_workbook = "xl/workbook.xml" in archive.namelist()
            size = sum(member.file_size for member in archive.infolist())
            _check_size(size, name, MAX_IN_MEMORY_BYTES if is_workbook else MAX_UNPACKED_BYTES)
            if is_workbook:
                yield from self._workbook(stream, name)
                return
            members = [
                member
                for member in archive.namelist()
                if not member.endswith("/")
                and not any(map(is_clutter, PurePosixPath(member).parts))
            ]
            if not members:
                raise FileError(f"{name} is an empty zip. Download it again, or leave it out.")
            comment = decoded(archive.comment)
            for member in members:
                inner = name if len(members) == 1 else f"{name} ({member})"
                for sheet in self._member(archive, member, inner, depth):
                    sheet.label = comment if comment.startswith(SYNTHETIC_MARK) else sheet.label
                    yield sheet

    def _member(
        self, archive: zipfile.ZipFile, member: str, name: str, depth: int
    ) -> Iterator[Sheet]:
        try:
            stream = archive.open(member)
        except RuntimeError:
            raise FileError(
                f"{name} has a password or an unusual compression. Unzip it and pass its files."
            ) from None
        with stream:
            try:
                yield from self.sheets(stream, name, depth + 1)
            except UnknownFileError:
                if member.lower().endswith(TABLE_SUFFIXES):
                    raise
                self.notes.append(f"Skipped {name}: {member} is not a table.")

    def _workbook(self, stream: IO[bytes], name: str) -> Iterator[Sheet]:
        try:
            book = pd.read_excel(
                stream,
                sheet_name=None,
                header=None,
                dtype=object,
                na_filter=False,
                engine="openpyxl",
            )
        except (KeyError, ValueError, SyntaxError) as error:
            raise FileError(f"{name} is a damaged workbook ({error}). Save it again.") from None
        tabs = {tab: cells for tab, cells in book.items() if len(cells)}
        scores = {
            tab: [*map(self._score, cells.head(HEADER_SEARCH_ROWS).to_numpy())]
            for tab, cells in tabs.items()
        }
        enough = 2 if any(max(rows) >= 2 for rows in scores.values()) else 1
        for tab, cells in tabs.items():
            if max(scores[tab]) < enough:
                self.notes.append(
                    f"Skipped {name} (sheet {tab}): it has no header of {self.spec.summary}."
                )
                continue
            top = int(np.argmax(scores[tab]))
            table = cells.iloc[top + 1 :].set_axis(list(cells.iloc[top]), axis=1)
            sheet = frame_sheet(table, f"{name} (sheet {tab})", first=top + 2)
            sheet.title = "; ".join(" ".join(map(str, row)) for row in cells.to_numpy()[:top])
            yield sheet


def _check_size(size: int, name: str, limit: int) -> None:
    if size > limit:
        raise FileError(
            f"{name} is larger, unpacked, than the limit of {limit / 1e9:g} GB for its kind. "
            "Split it into smaller files, by year for example."
        )


def _parquet_sheet(stream: IO[bytes], name: str) -> Sheet:
    file = pq.ParquetFile(stream)
    groups = (file.metadata.row_group(index) for index in range(file.num_row_groups))
    size = sum(group.total_byte_size for group in groups)
    _check_size(max(size, 40 * file.metadata.num_rows), name, MAX_UNPACKED_BYTES)
    header = file.schema_arrow.names

    def read(positions: Sequence[int]) -> tuple[dict[int, Column], np.ndarray]:
        table = file.read([header[at] for at in positions], use_threads=False)
        frame = table.to_pandas(ignore_metadata=True)
        return {at: Column.of(frame[header[at]]) for at in positions}, np.arange(len(frame)) + 1

    return Sheet(name, header, read, "row")


def _json_sheets(stream: IO[bytes], name: str, notes: list[str]) -> Iterator[Sheet]:
    _check_size(stream.seek(0, 2), name, MAX_IN_MEMORY_BYTES)
    stream.seek(0)
    try:
        # JSON has no \x: one that stands for a byte needs its backslash doubled.
        reply = json.loads(re.sub(r"(\\\\)|\\(x)", r"\\\\\2", decoded(stream.read())))
        records = _api_records(reply, name)
    except DataError:
        raise
    except (ValueError, RecursionError) as error:
        raise FileError(f"{name} is not valid JSON ({error}). Save the reply again.") from None
    if records:
        yield frame_sheet(pd.DataFrame(records, dtype=object).map(_scalar), name, "record")
    else:
        notes.append(f"{name} is an AQS reply in which no data matched the request.")


def _scalar(value: Any) -> Any:
    return str(value) if isinstance(value, list | dict) else value


def _is_reply(item: Any) -> bool:
    return isinstance(item, dict) and any(key.lower() == "header" for key in item)


def _api_records(reply: Any, name: str) -> list[dict[str, Any]]:
    """The rows of one reply or of a list. An address holds the user's key, and is never read."""
    if isinstance(reply, list) and reply and all(map(_is_reply, reply)):
        return [record for one in reply for record in _api_records(one, name)]
    parts = {"data": reply} if isinstance(reply, list) else {k.lower(): v for k, v in reply.items()}
    header = parts.get("header") or {}
    header = header[0] if isinstance(header, list) else header
    status = str(header.get("status", "")).lower() if isinstance(header, dict) else ""
    if status.startswith("fail"):
        reason = re.sub(r"(?i)\b(key|email)\s*[=:]\s*[^&\s']+", r"\1=…", str(header.get("error")))
        raise FileError(f"{name} is a failed AQS request: {reason}. Fix and repeat the request.")
    records = parts.get("data", [] if status.startswith("no data") else parts.get("results"))
    if not isinstance(records, list) or not all(isinstance(row, dict) for row in records):
        raise UnknownFileError(
            f"{name} is JSON but has no 'Data' list of records. Pass a saved dailyData reply."
        )
    return records
