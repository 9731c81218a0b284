"""A user's own table of the days that had smoke."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.description import FileDescription, date_span
from data_pipeline.errors import FileError
from data_pipeline.monitors import layouts
from data_pipeline.monitors.sites import site_codes
from data_pipeline.smoke.plumes import CLEAR, DENSITIES, SMOKE, UNKNOWN
from data_pipeline.tables.cells import is_missing, known_site, number
from data_pipeline.tables.specs import ColumnSpec, TableSpec, column_flag, plain
from data_pipeline.tables.table import UserTable, read_headers, read_table
from data_pipeline.tally import some

_FLAG = ColumnSpec(
    "smoke", "(is)?smok[ey](day|flag)?", otherwise=("hms(smoke)?(flag)?|plume|(smoke)?density",)
)
_COLUMNS = (layouts.DATE, layouts.END, _FLAG)
SMOKE_TABLE = TableSpec("a table of smoke days", [layouts.SITE, *layouts.SITE_PARTS, *_COLUMNS])
_WORDS = {
    **dict.fromkeys(("false", "f", "no", "n", "none", "clear", "nosmoke", "nosmokeday"), CLEAR),
    **dict.fromkeys(("true", "t", "yes", "y", "smoke", "smokeday"), SMOKE),
    **{name: SMOKE + rank for rank, name in enumerate(DENSITIES) if name},
}
_NOTES = r"|x|unnamed\d+|notes?|reasons?|comments?|remarks?|description|fire(name)?|(site)?name"
_PLACES = "site|aqs|monitor|station|location|county|state|city|^lat|^lon|^id$"
_EVERY = ("*", "all")


def read_smoke_table(
    source: Any, columns: Mapping[str, str] | None = None, date_order: str | None = None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Each row's `site` ("" for all), `first` and `last` day and `flag`; and the headings read."""
    columns = columns or {}
    header = next(iter(read_headers(source, SMOKE_TABLE, columns)), [])
    spec = replace(SMOKE_TABLE, columns=[*layouts.site_columns(header, columns), *_COLUMNS])
    table = read_table(source, spec, columns, date_order)
    unread = [heading for heading in table.ignored if not re.fullmatch(_NOTES, plain(heading))]
    if unread and "smoke" not in table:
        raise FileError(
            f"Cannot tell whether every row of {table.name} is a smoke day, or one of its columns "
            f"says ({some(unread, 6)}). Name it with {column_flag('smoke')}, or delete them."
        )
    places = [h for h in unread if re.search(_PLACES, plain(h))]
    if places and "site" not in table and "number" not in table:
        raise FileError(
            f"{table.name} has no site column, and its column {places[0]!r} may say where the "
            f"smoke was. Name the sites' column with {column_flag('site')}, or delete that one."
        )
    rows = table.frame()
    if rows.empty:
        raise FileError(f"{table.name} has a header and no rows. List the days that had smoke.")
    first, last = rows["date"], rows.get("end", rows["date"]).fillna(rows["date"])
    if (bad := ~(first <= last).to_numpy()).any():
        raise FileError(f"{table.where(bad.argmax())} needs a date, and any end not before it.")
    site = site_codes(table).map(str, object)
    if ("site" in table or "number" in table) and (site == "").any():
        raise FileError(
            f"{table.where((site == '').argmax())} needs a site. Write all for every one."
        )
    site[[text.lower() in _EVERY for text in site]] = ""
    found = pd.DataFrame({"site": site, "first": first, "last": last, "flag": _flags(table)})
    return found, table.headings


def _flags(table: UserTable) -> np.ndarray:
    if "smoke" not in table:
        return np.full(len(table), SMOKE)

    def flag(text: str) -> float:
        if (value := number(text)) in (0, 1):
            return SMOKE if value else CLEAR
        return _WORDS.get(plain(text), UNKNOWN if is_missing(text) else np.nan)

    flags = table.text("smoke").map(flag, float)
    if (bad := np.isnan(flags)).any():
        raise FileError(
            f"{table.show(bad.argmax(), 'smoke')}. Write yes or no, 1 or 0, or none, light, medium "
            "or heavy."
        )
    return flags.astype(int)


def table_flags(
    source: Any,
    days: pd.DatetimeIndex,
    sites: pd.Index,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
) -> tuple[np.ndarray, list[str]]:
    """The flag of each site-day, (days, sites), and sentences on how the table was read.

    A table that marks no day as clear is a list of smoke days, and all others are clear. In any
    other, a site-day that it leaves out is unknown. Smoke in any row outweighs clear in another.
    """
    rows, headings = read_smoke_table(source, columns, date_order)
    marks = rows["flag"].to_numpy()
    is_list = bool((marks >= SMOKE).all())
    flags = np.full((len(days), len(sites)), CLEAR if is_list else UNKNOWN, "i1")
    names = rows["site"].map({name: known_site(name, sites) for name in rows["site"].unique()})
    place, every = sites.get_indexer(names), (names == "").to_numpy()
    start, stop = days.searchsorted(rows["first"]), days.searchsorted(rows["last"], "right")
    for row in np.flatnonzero(((place >= 0) | every) & (stop > start)):
        span = flags[start[row] : stop[row], slice(None) if every[row] else place[row]]
        np.maximum(span, int(marks[row]), out=span)
    notes = [_meaning(is_list, headings)]
    if every.all() and len(sites) > 1:
        notes.append("It names no site, so its days apply at every monitor.")
    if len(lost := names[(place < 0) & ~every]):
        notes.append(f"Its sites {some(lost, 5)} are not in this run.")
    return flags, notes


def _meaning(is_list: bool, headings: Mapping[str, str]) -> str:
    read = f"Smoke is read from the column {headings['smoke']!r}. " if "smoke" in headings else ""
    if is_list:
        return f"{read}The table lists only smoke days, so every other day counts as clear."
    return f"{read}Days that the table leaves out or leaves blank are unknown, and are not used."


def describe_smoke_table(
    path: Path, columns: Mapping[str, str] | None = None, date_order: str | None = None
) -> FileDescription:
    """What a table of smoke days would be read as."""
    rows, headings = read_smoke_table(path, columns, date_order)
    smoky, every = (rows["flag"] >= SMOKE).sum(), (rows["site"] == "").any()
    return FileDescription(
        "smoke days (ozone smoke --smoke)",
        [f"smoke in {smoky:,} of {len(rows):,} rows"],
        dates=date_span(rows["first"]),
        places="every site" if every else f"{rows['site'].nunique():,} sites",
        notes=[_meaning(smoky == len(rows), headings)],
    )
