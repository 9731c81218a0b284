"""Tables that were stacked from several files, by pasting text or by binding data frames."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.errors import FileError
from data_pipeline.monitors.layouts import ROLES, Match, heading, is_header, plain
from data_pipeline.pollutants import POLLUTANTS
from data_pipeline.tables.cells import Column, is_missing, rows_where, tidy
from data_pipeline.tables.sheets import Sheet

_DOWNLOAD_COLUMNS = {plain(pollutant.download_column) for pollutant in POLLUTANTS.values()}


def data_rows(batch: pa.Table, sheet: Sheet, found: Match) -> np.ndarray:
    """False for empty rows, and for headers repeated where files were pasted together."""
    ends = (pc.min_max(chunk.dictionary).as_py() for chunk in batch["date"].chunks if len(chunk))
    plainly_dated = all(text[:1].isdigit() for pair in ends for text in pair.values())
    if plainly_dated or not rows_where(batch["date"], lambda text: not text[:1].isdigit()).any():
        return np.ones(len(batch), bool)
    headers = rows_where(batch["date"], lambda text: heading(text) in ROLES["date"])
    for row in batch.filter(headers).to_pylist():
        cells = {role: tidy(row[role]) for role in found.columns}
        if is_header(list(cells.values())) and not _same_columns(cells, sheet, found):
            raise sheet.second_header(row["line"])
    filled = [rows_where(batch[role], bool) for role in batch.column_names if role != "line"]
    return np.any(filled, axis=0) & ~headers


def _same_columns(cells: dict[str, str], sheet: Sheet, found: Match) -> bool:
    """Downloads of two pollutants differ in one heading, and their codes tell the rows apart."""
    values = {plain(sheet.header[found.columns["value"]])}
    values |= _DOWNLOAD_COLUMNS if "parameter" in cells else set()
    roles = (heading(text) in ROLES[role] for role, text in cells.items() if role != "value")
    return all(roles) and plain(cells["value"]) in values


def merge_twins(batch: pa.Table, sheet: Sheet, found: Match, is_data: np.ndarray) -> pa.Table:
    """Fill each column's empty cells from its twins, and drop those."""
    for key, (role, position) in found.twins.items():
        main, twin = Column.of(batch[role]), Column.of(batch[key])
        texts = np.array([*main.texts, *twin.texts], object)
        spare, empty = twin.codes + len(main.texts), main.map(is_missing, bool)
        names = sheet.header[found.columns[role]], sheet.header[position]
        both = np.flatnonzero(is_data & ~empty & ~twin.map(is_missing, bool))
        differ = both[texts[main.codes[both]] != texts[spare[both]]]
        if len(differ) and heading(names[0]) == heading(names[1]):
            raise FileError(
                f"{sheet.name} has more than one column named like {names[0]!r}, and they differ "
                f"at {sheet.row_word} {batch['line'][differ[0]]}. Keep only the right one."
            )
        codes = np.where(empty, spare, main.codes).astype(np.int32)
        merged = pa.DictionaryArray.from_arrays(codes, pa.array(texts, pa.binary()))
        batch = batch.set_column(batch.column_names.index(role), role, merged).drop_columns(key)
    return batch
