"""Telling from a file's content what holds its tables: zip, gzip, xlsx, Parquet, JSON or text."""

import gzip
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from data_pipeline.errors import DataError, FileError, UnknownFileError
from data_pipeline.files import is_clutter, unreadable
from data_pipeline.monitors.layouts import header_score
from data_pipeline.tables.delimited import text_sheet
from data_pipeline.tables.sheets import HEADER_SEARCH_ROWS, Sheet, batch_from_frame, frame_sheet

MAX_UNPACKED_BYTES = 4 * 10**9
MAX_IN_MEMORY_BYTES = 10**9
"""For JSON and xlsx, which cannot be streamed."""
MAX_NESTING = 3
TABLE_SUFFIXES = (".csv", ".tsv", ".zip", ".gz", ".json", ".parquet", ".xlsx", ".xls")
SYNTHETIC_MARK = "Synthetic"
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, pa.ArrowException)


@contextmanager
def open_sheets(source: Path | pd.DataFrame, notes: list[str]) -> Iterator[Iterator[Sheet]]:
    """The tables in a file, each to be read before the next. Parts passed over go in `notes`."""
    if isinstance(source, pd.DataFrame):
        yield iter([frame_sheet(source, "the DataFrame")])
        return
    try:
        with source.open("rb") as stream:
            _check_size(source.stat().st_size, str(source), MAX_UNPACKED_BYTES)
            yield _sheets(stream, str(source), notes, depth=0)
    except _DAMAGE as error:
        raise FileError(
            f"{source} is truncated or damaged ({error}). Download or save it again."
        ) from None
    except OSError as error:
        raise unreadable(source, error) from None


def _sheets(stream: IO[bytes], name: str, notes: list[str], depth: int) -> Iterator[Sheet]:
    if depth > MAX_NESTING:
        raise FileError(f"{name} is packed more than {MAX_NESTING} archives deep. Unpack it.")
    start = stream.read(512)
    stream.seek(0)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        yield from _zip_sheets(stream, name, notes, depth)
    elif start.startswith(b"\x1f\x8b"):
        yield from _sheets(cast(IO[bytes], gzip.GzipFile(fileobj=stream)), name, notes, depth + 1)
    elif start.startswith(b"PAR1"):
        yield _parquet_sheet(stream, name)
    elif re.match(rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*[{\]])', start):
        yield from _json_sheets(stream, name, notes)
    else:
        yield text_sheet(stream, name, MAX_UNPACKED_BYTES)


def _check_size(size: int, name: str, limit: int) -> None:
    if size > limit:
        raise FileError(
            f"{name} is larger, unpacked, than the limit of {limit / 1e9:g} GB for its kind. "
            "Split it into smaller files, by year for example."
        )


def _zip_sheets(stream: IO[bytes], name: str, notes: list[str], depth: int) -> Iterator[Sheet]:
    with zipfile.ZipFile(stream) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if "xl/workbook.xml" in archive.namelist():
            _check_size(size, name, MAX_IN_MEMORY_BYTES)
            yield from _excel_sheets(stream, name, notes)
            return
        _check_size(size, name, MAX_UNPACKED_BYTES)
        comment = archive.comment.decode(errors="replace")
        members = _members(archive, name)
        for member in members:
            inner = name if len(members) == 1 else f"{name} ({member.filename})"
            for sheet in _member_sheets(archive, member, inner, notes, depth):
                sheet.label = comment if comment.startswith(SYNTHETIC_MARK) else sheet.label
                yield sheet


def _members(archive: zipfile.ZipFile, name: str) -> list[zipfile.ZipInfo]:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not any(map(is_clutter, PurePosixPath(member.filename).parts))
    ]
    if not members:
        raise FileError(f"{name} is an empty zip. Download it again, or leave it out.")
    return members


def _member_sheets(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str, notes: list[str], depth: int
) -> Iterator[Sheet]:
    try:
        stream = archive.open(member)
    except RuntimeError:
        raise FileError(
            f"{name} has a password or an unusual compression. Unzip it and pass what is inside."
        ) from None
    with stream:
        try:
            yield from _sheets(stream, name, notes, depth + 1)
        except UnknownFileError:
            if member.filename.lower().endswith(TABLE_SUFFIXES):
                raise
            notes.append(f"Skipped {name}: {member.filename} is not a table.")


def _excel_sheets(stream: IO[bytes], name: str, notes: list[str]) -> Iterator[Sheet]:
    try:
        book = pd.read_excel(
            stream, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except (KeyError, ValueError, SyntaxError) as error:
        raise FileError(f"{name} is a damaged workbook ({error}). Save it again.") from None
    tabs = {tab: cells for tab, cells in book.items() if len(cells)}
    for tab, cells in tabs.items():
        scores = [header_score(row) for row in cells.head(HEADER_SEARCH_ROWS).to_numpy()]
        if max(scores) < (1 if len(tabs) == 1 else 2):
            notes.append(f"Skipped {name} (sheet {tab}): it has no header with site and date.")
            continue
        top = scores.index(max(scores))
        table = cells.iloc[top + 1 :].set_axis(list(cells.iloc[top]), axis=1)
        yield frame_sheet(table, f"{name} (sheet {tab})", first=top + 2)


def _parquet_sheet(stream: IO[bytes], name: str) -> Sheet:
    file = pq.ParquetFile(stream)
    groups = (file.metadata.row_group(index) for index in range(file.num_row_groups))
    size = sum(group.total_byte_size for group in groups)
    _check_size(max(size, 40 * file.metadata.num_rows), name, MAX_UNPACKED_BYTES)
    header = file.schema_arrow.names

    def batches(wanted: Mapping[str, int]) -> Iterator[pa.Table]:
        names, first = [header[position] for position in wanted.values()], 1
        for batch in file.iter_batches(2**18, columns=names, use_threads=False):
            frame = batch.to_pandas(ignore_metadata=True)[names]
            yield batch_from_frame(frame, {role: n for n, role in enumerate(wanted)}, first)
            first += len(frame)

    return Sheet(name, header, batches, "row")


def _json_sheets(stream: IO[bytes], name: str, notes: list[str]) -> Iterator[Sheet]:
    _check_size(stream.seek(0, 2), name, MAX_IN_MEMORY_BYTES)
    stream.seek(0)
    try:
        reply = json.loads(stream.read().decode("utf-8-sig", errors="replace"))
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
    records = parts.get("data", [] if status.startswith("no data") else None)
    if not isinstance(records, list) or not all(isinstance(row, dict) for row in records):
        raise UnknownFileError(
            f"{name} is JSON but has no 'Data' list of records. Pass a saved dailyData reply."
        )
    return records
