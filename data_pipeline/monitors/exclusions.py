"""A user's list of sites and dates to leave out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from data_pipeline.errors import FileError
from data_pipeline.files import existing
from data_pipeline.monitors.layouts import SITE_PARTS, find_columns
from data_pipeline.tables.cells import Column, digits, is_missing, site_id
from data_pipeline.tables.containers import open_sheets
from data_pipeline.tables.dates import read_dates
from data_pipeline.tables.sheets import Sheet

EVERY = ("", "*", "all")


@dataclass(frozen=True)
class Exclusion:
    """One row of the list. None stands for every site, or every day (since 1970)."""

    site: str | None
    day: int | None
    where: str


def read_exclusions(source: Any, date_order: str | None) -> list[Exclusion]:
    """Read a table with a site column, a date column or both."""
    if source is None:
        return []
    table = source if isinstance(source, pd.DataFrame) else existing(source)
    notes: list[str] = []
    with open_sheets(table, notes) as sheets:
        exclusions = [row for sheet in sheets for row in _rows(sheet, date_order)]
    if notes and not exclusions:
        raise FileError(f"{notes[0]} A list to exclude needs a site column, a date column or both.")
    return exclusions


def _rows(sheet: Sheet, date_order: str | None) -> Iterator[Exclusion]:
    batches = [batch for batch in sheet.batches(_columns(sheet)) if len(batch)]
    if sheet.overlong:
        raise FileError(f"{sheet.where(sheet.overlong[0])} has more cells than the header. Fix it.")
    if not batches:
        return
    table = pa.concat_tables(batches)
    places = [sheet.where(line) for line in table["line"].to_pylist()]
    blank = Column([""], np.zeros(len(table), np.intp))
    cells = {role: Column.of(table[role]) for role in table.column_names if role != "line"}
    dates = cells.get("date", blank)
    days = read_dates(dates, date_order, places.__getitem__)
    for row, where in enumerate(places):
        site, day = _site(cells, row, where), _day(dates.text(row), days[row], where)
        if site is not None or day is not None:
            yield Exclusion(site, day, where)


def _columns(sheet: Sheet) -> dict[str, int]:
    found = find_columns(sheet.header, sheet.name)
    wanted = {role: found[role] for role in ("site", "date", *SITE_PARTS) if role in found}
    # With one of the two absent, a column not understood may be it, and far too much would go.
    unknown = [name for at, name in enumerate(sheet.header) if at not in wanted.values()]
    unknown = [name for name in unknown if name.strip() and name.lower() not in ("note", "reason")]
    if not wanted or (unknown and (len(wanted) == 1 or "date" not in wanted)):
        raise FileError(
            f"Cannot tell what {sheet.name} excludes from its columns ({', '.join(sheet.header)})."
            " Give it the columns site and date; an empty cell means every site or every date."
        )
    return wanted


def _site(cells: dict[str, Column], row: int, where: str) -> str | None:
    if "number" in cells:
        parts = [digits(cells[role].text(row), n) for n, role in enumerate(SITE_PARTS, 2)]
        text = "-".join(parts) if any(parts) else ""
    else:
        text = cells["site"].text(row) if "site" in cells else ""
    if text.lower() in EVERY or is_missing(text):
        return None
    if not site_id(text):
        raise FileError(f"{where}: cannot read the site {text!r}. Write all nine digits.")
    return site_id(text)


def _day(text: str, date: np.datetime64, where: str) -> int | None:
    if text.lower() in EVERY or is_missing(text):
        return None
    if np.isnat(date):
        raise FileError(f"{where}: cannot read the date {text!r}. Write it like 2023-06-07.")
    return int(date.astype(int))
