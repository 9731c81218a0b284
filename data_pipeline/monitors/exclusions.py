"""A user's list of sites and dates to leave out."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from data_pipeline.errors import FileError, UnknownFileError
from data_pipeline.monitors.layouts import (
    CODE,
    DATE,
    END,
    EVERY,
    OPTIONAL_DATE,
    POC,
    POLLUTANT,
    SITE,
    SITE_PARTS,
    site_codes,
    site_columns,
    site_role,
)
from data_pipeline.monitors.selection import names_another, names_it, names_some_pollutant
from data_pipeline.monitors.values import as_dates, unread_columns
from data_pipeline.notes import Notes, date_span, first_few
from data_pipeline.options import Options
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.cells import NO_CELLS, YES_CELLS, Column, as_answer, number
from data_pipeline.tables.containers import open_sheets
from data_pipeline.tables.sheet import Sheet
from data_pipeline.tables.specs import Choices, ColumnSpec, TableSpec, alphanumeric, column_flag
from data_pipeline.tables.table import UserTable, read_sheet

EVER = 10**5
"""A day further from 1970 than any record."""
_START = "(date|day)?(start|starting|begin|from|1st)(date|day|time|datetime)?(local)?"
_NOTES = (
    r"|notes?|reasons?|comments?|remarks?|description|unnamed\d+|x"
    "|.*(lastchange|added|updated).*"
)
"""Headings of columns that can be passed over."""
_NOT_EXCLUDED = {"keep", "kept", "include", "rejected", "denied", "pending", "notconcurred"}
_KEY_ROLES = {"site", "number", "date"}
"""A list must have one of these."""
_COLUMNS = (
    replace(OPTIONAL_DATE, otherwise=(f"{DATE.otherwise[0]}|{_START}",)),
    END,
    POC,
    CODE,
    POLLUTANT,
    ColumnSpec("exclude", "excluded?|drop|remove|omit"),
)
_REFUSED = {
    "(n|num|numberof)?(days|nights|weeks)|duration(days)?|length|(start|end|begin)?hours?": (
        "Give the first day as date and the last as end_date: whole days are left out."
    ),
    "keep|included?|use|action": "List only what is to be left out, and delete the column.",
    "(monitor|instrument|sensor)(id)?": "Name a monitor by its POC, in a column poc.",
}
EXCLUSIONS = TableSpec("a list to exclude", [SITE, *_COLUMNS, *SITE_PARTS])


class Exclusion(NamedTuple):
    """One row of the list. None stands for every site or monitor, and days count from 1970."""

    site: str | None
    first: int
    last: int
    poc: int | None
    where: str


def read_exclusions(source: Any, options: Options, notes: Notes | None = None) -> list[Exclusion]:
    """The entries that concern the pollutant; none if `source` is None."""
    if source is None:
        return []
    notes = notes or Notes()
    with open_sheets(source, notes.readings, EXCLUSIONS, options.columns) as sheets:
        tables = [_checked_table(sheet, options, notes) for sheet in sheets]
    if not tables:
        raise FileError(f"{source} needs a site column, a date column or both, to be excluded.")
    listed = [entry for table in tables for entry in _entries(table, options.pollutant)]

    notes.kinds.append("days to leave out (--exclude)")
    count = f"{len(listed):,} of {sum(map(len, tables)):,} rows"
    notes.contents.append(f"{count} leave out {options.pollutant.label}")
    days = [np.arange(entry.first, entry.last + 1) for entry in listed if entry.last < EVER]
    if days:
        notes.dates.append(date_span(np.concatenate(days)))
    if len(days) < len(listed):
        notes.dates.append("every day")
    notes.places.append(first_few(entry.site or "every site" for entry in listed))
    return listed


def is_list_to_exclude(source: Any, columns: Choices) -> bool:
    """Whether a file's first table has sites or dates, and no further column of measurements."""
    with suppress(UnknownFileError), open_sheets(source, [], EXCLUSIONS, columns) as sheets:
        for sheet in sheets:
            table = read_sheet(sheet, EXCLUSIONS, columns)
            return not _KEY_ROLES.isdisjoint(table.matched) and not any(
                np.isfinite(column.numbers(number)).any()
                for heading, column in unread_columns(table).items()
                if not re.fullmatch("|".join([_NOTES, *_REFUSED]), alphanumeric(heading))
            )
    return False


def _entries(table: UserTable, pollutant: Pollutant) -> list[Exclusion]:
    """The rows of a list that leave something of the pollutant out."""
    rows = table.frame()
    sites = site_codes(table)
    first_days, last_days = map(table.values, ("date", "end"))
    is_dated = ~np.isnat(first_days) | ~np.isnat(last_days)
    # A row without an end is one day, unless its date is headed as the start of a period.
    if not re.fullmatch(_START, alphanumeric(table.headings.get("date", ""))):
        last_days = np.where(np.isnat(last_days), first_days, last_days)

    listed = []
    for index, row in enumerate(rows.to_dict("records")):
        where = table.where(index)
        site = sites.text(index)
        if not site and any(map(row.get, ("state", "county", "number"))):
            raise FileError(f"{where}: cannot read the site. Write its state, county and number.")
        if site.lower() in EVERY:
            site = ""

        days = [-EVER, EVER]
        if is_dated[index]:
            if not first_days[index] <= last_days[index]:
                raise FileError(
                    f"{where}: a period needs a first day and an end_date not before it."
                )
            days = np.array([first_days[index], last_days[index]]).astype(int).tolist()

        answer = as_answer(row.get("exclude", "yes") or "no")
        if answer not in YES_CELLS + NO_CELLS:
            raise FileError(f"{table.show(index, 'exclude')}. Write yes or no.")

        named = row.get("parameter_code") or row.get("pollutant") or pollutant.name
        names = re.split(r"\s*(?:[,;/&+]| and )\s*", named)
        is_ours = any(names_it(name, pollutant) for name in [named, *names])
        if not is_ours and not all(names_another(name, pollutant) for name in names):
            raise FileError(f"{where}: cannot read the pollutant {named!r}. Write it like PM2.5.")

        if is_ours and answer in YES_CELLS and (site or is_dated[index]):
            poc = int(row["poc"]) if row.get("poc", -1) >= 0 else None
            listed.append(Exclusion(site or None, days[0], days[1], poc, where))
    return listed


def _checked_table(sheet: Sheet, options: Options, notes: Notes) -> UserTable:
    """Read a sheet, and refuse it if a column that is not understood could narrow what it lists."""
    columns = [*site_columns(sheet.header, options.columns), *_COLUMNS]
    columns = [replace(column, missing=EVERY) for column in columns]
    spec = TableSpec(EXCLUSIONS.name, columns, _REFUSED)
    unclear = FileError(
        f"Cannot tell what {sheet.name} excludes from its columns ({', '.join(sheet.header)}). "
        "Give it the columns site and date; an empty cell means every site or every date."
    )
    if _KEY_ROLES.isdisjoint(spec.match(sheet.header, options.columns)):
        raise unclear
    table = read_sheet(sheet, spec, options.columns, options.date_order)
    table.note_columns(notes)
    if not table:
        notes.readings.append(f"{sheet.name} lists nothing to exclude.")

    unread = table.ignored_except(_NOTES)
    if not unread:
        return table
    # Where a row has no site or no date, a column not understood may hold it.
    is_open = table.text(site_role(table)).missing(EVERY)
    is_open |= table.text("date").missing(EVERY)
    cells = unread_columns(table)
    for heading in unread:
        column = cells[heading]
        if not column.missing()[is_open].all():
            raise unclear
        if role := _suggested_role(column):
            raise FileError(
                f"Cannot tell what the column {heading!r} ({first_few(column.texts)}) of "
                f"{sheet.name} means. Delete it, or have it read with {column_flag(role)}."
            )
    notes.readings.append(f"Ignored the column(s) {first_few(unread, 6)} of {sheet.name}.")
    return table


def _suggested_role(column: Column) -> str:
    """The role that a column's cells suggest, or ""."""
    labels = set(map(as_answer, column.labels))
    if labels & _NOT_EXCLUDED or (labels & set(NO_CELLS) and labels.issubset(YES_CELLS + NO_CELLS)):
        return "exclude"
    if not np.isnat(as_dates(column)).all():
        return "end"
    return "pollutant" if names_some_pollutant(column.texts) else ""
