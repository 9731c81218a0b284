"""A user's list of sites and dates to leave out."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from data_pipeline.errors import FileError, UnknownFileError
from data_pipeline.monitors import layouts
from data_pipeline.monitors.records import Options
from data_pipeline.monitors.selection import NO, YES, names_another, names_it, names_some_pollutant
from data_pipeline.monitors.sites import site_codes
from data_pipeline.monitors.unread import as_dates, unread_columns
from data_pipeline.notes import some
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.cells import Column, is_missing, number
from data_pipeline.tables.containers import open_sheets
from data_pipeline.tables.sheets import Sheet
from data_pipeline.tables.specs import ColumnSpec, TableSpec, column_flag, plain
from data_pipeline.tables.table import UserTable, read_sheet

EVERY = ("*", "all")
EVER = 10**5
"""A day further from 1970 than any record."""
_START = "(date|day)?(start|starting|begin|from|1st)(date|day|time|datetime)?(local)?"
_NOTES = (
    r"|notes?|reasons?|comments?|remarks?|description|unnamed\d+|x|.*(lastchange|added|updated).*"
)
_NOT_EXCLUDED = ("keep", "kept", "include", "rejected", "denied", "pending", "notconcurred")
_COLUMNS = (
    replace(layouts.DATE, required=False, otherwise=(f"{layouts.DATE.otherwise[0]}|{_START}",)),
    *(layouts.END, layouts.POC, layouts.CODE, layouts.POLLUTANT),
    ColumnSpec("exclude", "excluded?|drop|remove|omit"),
)
_REFUSED = {
    "(n|num|numberof)?(days|nights|weeks)|duration(days)?|length|(start|end|begin)?hours?": (
        "Give the first day as date and the last as end_date: whole days are left out."
    ),
    "keep|included?|use|action": "List only what is to be left out, and delete the column.",
    "(monitor|instrument|sensor)(id)?": "Name a monitor by its POC, in a column poc.",
}
EXCLUSIONS = TableSpec("a list to exclude", [layouts.SITE, *_COLUMNS, *layouts.SITE_PARTS])


class Exclusion(NamedTuple):
    """One row of the list. None stands for every site or monitor, and days count from 1970."""

    site: str | None
    first: int
    last: int
    poc: int | None
    where: str


def read_exclusions(
    source: Any, options: Options, notes: list[str] | None = None
) -> list[Exclusion]:
    """The entries that concern the pollutant. What is passed over goes in `notes`."""
    tables = (
        [] if source is None else exclusion_tables(source, options, [] if notes is None else notes)
    )
    return [entry for table in tables for entry in entries(table, options.pollutant)]


def is_list_to_exclude(source: Any, columns: Mapping[str, str]) -> bool:
    """Whether a table has sites or dates, and no further column of measurements."""
    with suppress(UnknownFileError), open_sheets(source, [], EXCLUSIONS, columns) as sheets:
        for table in (read_sheet(sheet, EXCLUSIONS, columns) for sheet in sheets):
            return bool(table.matched.keys() & {"site", "number", "date"}) and not any(
                np.isfinite(column.numbers(number)).any()
                for heading, column in unread_columns(table).items()
                if not re.fullmatch("|".join([_NOTES, *_REFUSED]), plain(heading))
            )
    return False


def exclusion_tables(source: Any, options: Options, notes: list[str]) -> list[UserTable]:
    """Each table of a list to exclude."""
    with open_sheets(source, notes, EXCLUSIONS, options.columns) as sheets:
        tables = [_table(sheet, options, notes) for sheet in sheets]
    if not tables:
        raise FileError(f"{source} needs a site column, a date column or both, to be excluded.")
    return tables


def _table(sheet: Sheet, options: Options, notes: list[str]) -> UserTable:
    """Read a sheet, and refuse it if a column that is not understood could narrow what it lists."""
    columns = [*layouts.site_columns(sheet.header, options.columns), *_COLUMNS]
    spec = TableSpec(EXCLUSIONS.name, [replace(c, missing=EVERY) for c in columns], _REFUSED)
    unclear = FileError(
        f"Cannot tell what {sheet.name} excludes from its columns ({', '.join(sheet.header)}). "
        "Give it the columns site and date; an empty cell means every site or every date."
    )
    if not spec.match(sheet.header, options.columns).keys() & {"site", "number", "date"}:
        raise unclear
    table = read_sheet(sheet, spec, options.columns, options.date_order)
    if not len(table):
        notes.append(f"{sheet.name} lists nothing to exclude.")
    unread = [heading for heading in table.ignored if not re.fullmatch(_NOTES, plain(heading))]
    if not unread:
        return table
    # Where a row has no site or no date, a column not understood may hold it.
    site = table.text("number" if "number" in table else "site")
    is_open = site.missing(EVERY) | table.text("date").missing(EVERY)
    for heading, column in unread_columns(table).items():
        if heading in unread and not column.missing()[is_open].all():
            raise unclear
        if heading in unread and (role := _looks_like(column)):
            raise FileError(
                f"Cannot tell what the column {heading!r} ({some(column.texts)}) of "
                f"{sheet.name} means. Delete it, or have it read with {column_flag(role)}."
            )
    notes.append(f"Ignored the column(s) {some(unread, 6)} of {sheet.name}.")
    return table


def _looks_like(column: Column) -> str:
    """The role that a column's cells suggest, or ""."""
    labels = {plain(text) for text in column.texts if not is_missing(text)}
    if labels & set(_NOT_EXCLUDED) or (labels & set(NO) and labels <= {*YES, *NO}):
        return "exclude"
    if not np.isnat(as_dates(column)).all():
        return "end"
    return "pollutant" if names_some_pollutant(column.texts) else ""


def entries(table: UserTable, pollutant: Pollutant) -> list[Exclusion]:
    """The rows of a list that leave something of the pollutant out."""
    rows = table.frame().reindex(columns=[column.role for column in table.spec.columns])
    sites, found = site_codes(table), []
    starts_a_period = re.fullmatch(_START, plain(table.headings.get("date", "")))
    starts, ends = (rows[role].astype("M8[ns]").to_numpy("M8[D]") for role in ("date", "end"))
    for at, row in enumerate(rows.fillna({"poc": -1}).astype(object).fillna("").to_dict("records")):
        where, site = table.where(at), sites.text(at)
        if not site and any(row.get(part) for part in ("state", "county", "number")):
            raise FileError(f"{where}: cannot read the site. Write its state, county and number.")
        last = starts[at] if np.isnat(ends[at]) and not starts_a_period else ends[at]
        if (row["date"] or row["end"]) and not starts[at] <= last:
            raise FileError(f"{where}: a period needs a first day and an end_date not before it.")
        answer = plain(row["exclude"]) or "no" if "exclude" in table else "yes"
        if answer not in YES + NO:
            raise FileError(f"{table.show(at, 'exclude')}. Write yes or no.")
        named = row["parameter_code"] or row["pollutant"] or pollutant.name
        names = [named, *re.split(r"\s*(?:[,;/&+]| and )\s*", named)]
        ours = any(names_it(name, pollutant) for name in names)
        if not ours and not all(names_another(name, pollutant) for name in names[1:]):
            raise FileError(f"{where}: cannot read the pollutant {named!r}. Write it like PM2.5.")
        site = "" if site.lower() in EVERY else site
        if ours and answer in YES and (site or row["date"]):
            days = np.array([starts[at], last]).astype(int) if row["date"] else (-EVER, EVER)
            poc = None if row["poc"] < 0 else int(row["poc"])
            found.append(Exclusion(site or None, int(days[0]), int(days[1]), poc, where))
    return found
