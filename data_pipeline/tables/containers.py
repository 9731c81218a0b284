"""Finding the tables in a file by its content: zip, gzip, xlsx, Parquet, JSON, or CSV and its like.

Text goes to pyarrow in blocks. Only the search for the header, and a block whose rows are ragged
or span lines, go to the standard `csv` module. No one parser does both jobs. On AirData's files
`csv` takes 30 times as long as pyarrow, and pandas nearly 4 times. But pyarrow cannot pad a short
row, read a quoted cell that follows a space, or pass over a ragged row that is not UTF-8.
"""

import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv as arrow_csv

from data_pipeline.errors import DamagedFileError, FileError, UnknownFileError
from data_pipeline.files import existing, is_clutter, unreadable
from data_pipeline.tables.cells import Column, decoded, tidy
from data_pipeline.tables.reshaping import places_above, with_places, with_whole_dates
from data_pipeline.tables.sheet import Cells, Sheet, frame_sheet
from data_pipeline.tables.specs import Choices, TableSpec

TABLE_SUFFIXES = (".csv", ".tsv", ".zip", ".gz", ".json", ".parquet", ".xlsx", ".xls")
SYNTHETIC_MARK = "Synthetic"
"""How the comment of a zip of made-up data starts."""
MAX_UNPACKED_BYTES = 4 * 10**9
MAX_IN_MEMORY_BYTES = 10**9
"""For JSON and xlsx, which cannot be streamed."""
MAX_LINE_BYTES = 2**28
"""So long because a file whose rows end in a bare carriage return is read as one line."""
MAX_NESTING = 3
DELIMITERS = ",;\t|"
HEADER_SEARCH_ROWS = 50
MOST_PLACES = 500
"""In a table of places above the header."""
HEAD_BYTES = 2**17 - 1
BLOCK_BYTES = 2**23
PARSING_THREADS = 2
_CELL = pa.dictionary(pa.int32(), pa.binary())
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, pa.ArrowException)


@contextmanager
def open_sheets(
    source: Any, skipped: list[str], spec: TableSpec, columns: Choices = None
) -> Iterator[Iterator[Sheet]]:
    """The tables in a file, each to be read before the next. Parts passed over go in `skipped`."""
    is_dated = any(column.kind == "date" for column in spec.columns)
    prepare = with_whole_dates if is_dated else lambda sheet: sheet
    if isinstance(source, pd.DataFrame):
        yield map(prepare, [frame_sheet(source, "the DataFrame")])
        return
    path = existing(source)
    finder = _TableFinder(lambda row: spec.score(row, columns), spec.summary, skipped)
    try:
        with path.open("rb") as stream:
            _check_size(path.stat().st_size, str(path), MAX_UNPACKED_BYTES)
            yield map(prepare, finder.sheets(stream, str(path), depth=0))
    except _DAMAGE as error:
        raise DamagedFileError(
            f"{path} is truncated or damaged ({error}).", "Download or save it again."
        ) from None
    except OSError as error:
        raise unreadable(path, error) from None


@dataclass(frozen=True)
class _TableFinder:
    """Finds the tables of one kind in a file, however they are packed."""

    score: Callable[[Any], int]
    """How many known headings a row has."""
    wanted: str
    """The kind of table, for a message."""
    skipped: list[str]

    def sheets(self, stream: Any, name: str, depth: int) -> Iterator[Sheet]:
        """The tables in a binary stream that lies `depth` archives deep."""
        if depth > MAX_NESTING:
            raise FileError(f"{name} is packed more than {MAX_NESTING} archives deep. Unpack it.")
        start = stream.read(512)
        stream.seek(0)
        if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            with zipfile.ZipFile(stream) as archive:
                size = sum(member.file_size for member in archive.infolist())
                if "xl/workbook.xml" in archive.namelist():
                    _check_size(size, name, MAX_IN_MEMORY_BYTES)
                    yield from self._workbook(stream, name)
                else:
                    _check_size(size, name, MAX_UNPACKED_BYTES)
                    yield from self._zip(archive, name, depth)
        elif start.startswith(b"\x1f\x8b"):
            yield from self.sheets(gzip.open(stream), name, depth + 1)  # noqa: SIM115
        elif start.startswith(b"PAR1"):
            yield _parquet_sheet(stream, name)
        elif re.match(r'\s*(\{\s*["}]|\[\s*[{\]])', decoded(start)):
            yield from self._json(stream, name)
        else:
            yield self._text(stream, name)

    def _zip(self, archive: zipfile.ZipFile, name: str, depth: int) -> Iterator[Sheet]:
        members = [
            member
            for member in archive.namelist()
            if not member.endswith("/") and not any(map(is_clutter, PurePosixPath(member).parts))
        ]
        if not members:
            raise FileError(f"{name} is an empty zip.", "Download it again, or leave it out.")
        comment = decoded(archive.comment)
        for member in members:
            inner = name if len(members) == 1 else f"{name} ({member})"
            try:
                stream = archive.open(member)
            except RuntimeError:
                raise FileError(
                    f"{inner} has a password or an unusual compression. Unzip it and pass its "
                    "files."
                ) from None
            try:
                with stream:
                    for sheet in self.sheets(stream, inner, depth + 1):
                        if comment.startswith(SYNTHETIC_MARK):
                            sheet.label = comment
                        yield sheet
            except UnknownFileError:
                if member.lower().endswith(TABLE_SUFFIXES):
                    raise
                self.skipped.append(f"Skipped {inner}: {member} is not a table.")

    def _workbook(self, stream: Any, name: str) -> Iterator[Sheet]:
        try:
            book = pd.read_excel(
                stream, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
            )
        except (KeyError, ValueError, SyntaxError) as error:
            raise FileError(f"{name} is a damaged workbook ({error}).", "Save it again.") from None
        tabs = {f"{name} (sheet {tab})": cells.to_numpy() for tab, cells in book.items()}
        places = {
            tab: places_above(rows[:MOST_PLACES]) or slice(0, 0) for tab, rows in tabs.items()
        }
        scores = {
            tab: [*map(self.score, rows[places[tab].stop :][:HEADER_SEARCH_ROWS])]
            for tab, rows in tabs.items()
            if len(rows)
        }
        # One known heading makes a header only where no sheet has two.
        enough = 2 if any(max(by_row) >= 2 for by_row in scores.values()) else 1
        for tab, by_row in scores.items():
            if max(by_row) < enough:
                self.skipped.append(f"Skipped {tab}: it has no header of {self.wanted}.")
                continue
            rows = tabs[tab]
            top = places[tab].stop + by_row.index(max(by_row))
            table = pd.DataFrame(rows[top + 1 :], columns=list(rows[top]), dtype=object)
            sheet = frame_sheet(table, tab, first=top + 2)
            titles = np.delete(rows[:top], places[tab], axis=0)
            sheet.title = "; ".join(" ".join(map(str, row)) for row in titles)
            yield with_places(sheet, rows[places[tab]]) if places[tab].stop else sheet

    def _json(self, stream: Any, name: str) -> Iterator[Sheet]:
        _check_size(stream.seek(0, io.SEEK_END), name, MAX_IN_MEMORY_BYTES)
        stream.seek(0)
        # JSON has no \x: one that stands for a byte needs its backslash doubled.
        text = re.sub(r"(\\\\)|\\(x)", r"\\\\\2", decoded(stream.read()))
        try:
            reply = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise FileError(
                f"{name} is not valid JSON ({error}).", "Save the reply again."
            ) from None
        records = _api_records(reply, name)
        if not records:
            self.skipped.append(f"{name} is an AQS reply in which no data matched the request.")
            return
        table = pd.DataFrame(records, dtype=object)
        table = table.map(lambda cell: str(cell) if isinstance(cell, list | dict) else cell)
        yield frame_sheet(table, name, "record")

    def _text(self, stream: Any, name: str) -> Sheet:
        """A sheet over delimited text, with or without title lines."""
        lines = stream.read(HEAD_BYTES).splitlines(keepends=True)
        place_lines, places = _places(lines[:MOST_PLACES])
        # Blanked, they keep the other lines' numbers.
        searched = [b"\n"] * place_lines.stop + lines[place_lines.stop :]
        head = b"".join(searched[: place_lines.stop + HEADER_SEARCH_ROWS + 10])
        delimiter, header, header_end = self._find_header(head, name)
        below = [row for row, start, _ in _rows(head, delimiter) if start >= header_end]
        # R's write.table gives row names a column but no heading.
        if set(map(len, below)) == {len(header) + 1} and below[0][-1].strip():
            header = ["", *header]
        width = len(header)

        def parse_ragged(block: bytes, first_line: int, names: list[str]) -> pa.Table:
            """Parse a block with short rows, long rows or line breaks inside cells."""
            rows = {}
            for row, start, end in _rows(block, delimiter):
                line = first_line + start
                if end > start + 1 and max(cell.count(delimiter) for cell in row) >= width - 1:
                    raise FileError(
                        f"{sheet.where(line)} opens a quotation mark that swallows the rows after "
                        "it. Close or remove the mark."
                    )
                if not "".join(row[width:]).strip():
                    rows[line] = row + [""] * (width - len(row))
                elif self.score(row) >= 3:
                    raise sheet.second_header(line)
                else:
                    sheet.overlong.append(line)
            cells = {at: pa.array([row[int(at)] for row in rows.values()], _CELL) for at in names}
            return pa.table(cells | {"line": pa.array(list(rows), pa.int64())})

        def read(positions: Sequence[int]) -> Cells:
            names = [*map(str, positions)]
            stream.seek(sum(map(len, lines[:header_end])))
            sheet.overlong.clear()
            line = header_end + 1
            # An empty table comes first, so that a file of no rows has columns.
            tables = [parse_ragged(b"", line, names)]
            for block, count, table in _parsed(_blocks(stream, name), delimiter, width, names):
                if table and len(table) == count:
                    tables.append(table.append_column("line", [line + np.arange(count)]))
                else:
                    tables.append(parse_ragged(block, line, names))
                line += count
            whole = pa.concat_tables(tables)
            tables.clear()
            columns = {}
            for position in positions:
                cells = whole[str(position)].combine_chunks()
                whole = whole.drop_columns(str(position))
                texts = [tidy(decoded(cell)) for cell in cells.dictionary.to_pylist()]
                # Nine million rows of a dozen columns must fit in memory.
                smallest = np.min_scalar_type(-len(texts) - 1)
                columns[position] = Column(texts, cells.indices.to_numpy().astype(smallest))
                pa.default_memory_pool().release_unused()
            return columns, whole["line"].to_numpy().astype(np.int32)

        above = lines[: place_lines.start] + lines[place_lines.stop : header_end - 1]
        titles = [decoded(line).replace('"', "").strip() for line in above]
        sheet = Sheet(name, header, read, title="; ".join(titles))
        for row in below:
            sheet.fractions |= {
                at for at, cell in enumerate(row) if re.fullmatch(r"-?\d+[.,]\d+", cell)
            }
        return with_places(sheet, places) if places else sheet

    def _find_header(self, head: bytes, name: str) -> tuple[str, list[str], int]:
        """The delimiter, the row with the most known headings, and the line on which it ends."""
        # Split at spaces, a title is a row of words: only R's quoted headings count.
        delimiters = DELIMITERS + " " if head.startswith(b'"') else DELIMITERS
        if b"\0" in head[:16]:
            delimiters = ""
        best = None
        best_score = 0
        for delimiter in delimiters:
            for row, _, end in islice(_rows(head, delimiter), HEADER_SEARCH_ROWS):
                score = self.score(row)
                if score >= 5:  # This is the header, whatever is pasted below it.
                    return delimiter, row, end
                if score > best_score:
                    best = (delimiter, row, end)
                    best_score = score
        if best:
            return best
        if not head.strip():
            raise UnknownFileError(f"{name} is empty.", "Download or save it again.")
        if head.lstrip().startswith(b"<"):
            raise UnknownFileError(
                f"{name} is a web page, not a table.", "Download the data file itself."
            )
        if b"\0" in head:
            raise UnknownFileError(
                f"{name} is not UTF-8 text, a zip, xlsx, Parquet or JSON.",
                "If it is a table (UTF-16 text or an old .xls, say), save it as 'CSV UTF-8' or "
                "xlsx.",
            )
        raise UnknownFileError(
            f"{name} has no header of {self.wanted} in its first {HEADER_SEARCH_ROWS} lines.",
            "Add one, name its columns with --column ROLE=NAME, or leave the file out.",
        )


def _blocks(stream: Any, name: str) -> Iterator[bytes]:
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
        if stream.tell() > MAX_UNPACKED_BYTES:
            raise FileError(
                f"{name} unpacks past the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB. Split it."
            )
        yield b"".join([block, *lines])


def _places(lines: list[bytes]) -> tuple[slice, list[list[str]]]:
    """The lines and the rows of a table of places above the header, if there is one."""

    def rows(some: list[bytes], delimiter: str) -> Iterator[list[str]]:
        for line in some:
            text = decoded(line).rstrip("\r\n").replace("\0", "")
            yield next(csv.reader([text], delimiter=delimiter))

    for delimiter in DELIMITERS:
        with suppress(csv.Error):
            if found := places_above(rows(lines, delimiter)):
                return found, list(rows(lines[found], delimiter))
    return slice(0, 0), []


def _parsed(
    blocks: Iterator[bytes], delimiter: str, width: int, names: list[str]
) -> Iterator[tuple[bytes, int, pa.Table | None]]:
    """Each block, its number of lines and its `_parse_regular`, while the next are unpacked."""

    def parse(block: bytes) -> tuple[bytes, int, pa.Table | None]:
        feeds = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        count = (feeds or block.count(b"\r")) + (block[-1:] not in b"\n\r")
        return block, count, _parse_regular(block, delimiter, width, names)

    waiting: deque[Future] = deque()
    with ThreadPoolExecutor(PARSING_THREADS) as pool:
        for block in blocks:
            waiting.append(pool.submit(parse, block))
            if len(waiting) > PARSING_THREADS:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _parse_regular(block: bytes, delimiter: str, width: int, names: list[str]) -> pa.Table | None:
    """Parse a block whose rows all have `width` cells; None for any other.

    Columns are named by their positions, and only those in `names` are kept.
    """
    with suppress(pa.ArrowInvalid):
        return arrow_csv.read_csv(
            pa.py_buffer(block),
            arrow_csv.ReadOptions(column_names=[*map(str, range(width))], use_threads=False),
            arrow_csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                include_columns=names, column_types=dict.fromkeys(names, _CELL)
            ),
        )
    return None


def _rows(data: bytes, delimiter: str) -> Iterator[tuple[list[str], int, int]]:
    """Each row that is not blank, with the number of lines before it and up to its end."""
    text = io.StringIO(decoded(data), newline="")
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for row in reader:
            if row:
                yield row, start, reader.line_num
            start = reader.line_num
    except csv.Error:  # A cell without end is given as one that has swallowed rows.
        yield [delimiter * HEAD_BYTES], start, start + 2


def _parquet_sheet(stream: Any, name: str) -> Sheet:
    file = pq.ParquetFile(stream)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    size = sum(group.total_byte_size for group in groups)
    _check_size(max(size, 40 * file.metadata.num_rows), name, MAX_UNPACKED_BYTES)
    header = file.schema_arrow.names

    def read(positions: Sequence[int]) -> Cells:
        table = file.read([header[at] for at in positions], use_threads=False)
        frame = table.to_pandas(ignore_metadata=True)
        columns = {at: Column.of(frame[header[at]]) for at in positions}
        return columns, np.arange(len(frame)) + 1

    return Sheet(name, header, read, "row")


def _api_records(reply: Any, name: str) -> list[dict[str, Any]]:
    """The rows of one reply of the AQS API, or of a list of replies, or a list of rows itself.

    A reply's address holds the user's key, and is never read.
    """
    if isinstance(reply, list):
        are_replies = (isinstance(one, dict) and "header" in map(str.lower, one) for one in reply)
        if all(are_replies):
            return [record for one in reply for record in _api_records(one, name)]
        reply = {"data": reply}
    parts = {key.lower(): part for key, part in reply.items()}
    header = parts.get("header") or {}
    if isinstance(header, list):
        header = header[0]
    status = str(header.get("status")).lower() if isinstance(header, dict) else ""
    if status.startswith("fail"):
        reason = re.sub(r"(?i)\b(key|email)\s*[=:]\s*[^&\s']+", r"\1=…", str(header.get("error")))
        raise FileError(f"{name} is a failed AQS request: {reason}. Fix and repeat the request.")
    records = parts.get("data", [] if status.startswith("no data") else parts.get("results"))
    if not isinstance(records, list) or not all(isinstance(row, dict) for row in records):
        raise UnknownFileError(
            f"{name} is JSON but has no 'Data' list of records. Pass a saved dailyData reply."
        )
    return records


def _check_size(size: int, name: str, limit: int) -> None:
    if size > limit:
        raise FileError(
            f"{name} is larger, unpacked, than the limit of {limit / 1e9:g} GB for its kind.",
            "Split it into smaller files, by year for example.",
        )
