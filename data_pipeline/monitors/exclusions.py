"""A user's list of sites and dates to leave out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from data_pipeline.errors import FileError
from data_pipeline.monitors import layouts
from data_pipeline.monitors.records import Options
from data_pipeline.monitors.selection import NO, YES, names_another, names_it
from data_pipeline.monitors.sites import site_codes
from data_pipeline.tables.cells import Column, digits, is_missing
from data_pipeline.tables.containers import open_sheets
from data_pipeline.tables.dates import check_local, read_dates
from data_pipeline.tables.sheets import Sheet
from data_pipeline.tables.specs import ColumnSpec, TableSpec, column_flag, plain
from data_pipeline.tables.table import UserTable, read_sheet
from data_pipeline.tally import some

EVERY = ("*", "all")
EVER = 10**5
"""A day further from 1970 than any record."""
_START = "(date|day)?(start|starting|begin|from|1st)(date|day|time|datetime)?(local)?"
_NOTES = r"|notes?|reasons?|comments?|remarks?|description|why|unnamed\d+|x"
_COLUMNS = [
    replace(layouts.DATE, required=False, otherwise=(f"{layouts.DATE.otherwise[0]}|{_START}",)),
    layouts.END,
    layouts.POC,
    layouts.CODE,
    layouts.POLLUTANT,
    ColumnSpec("exclude", "excluded?|drop|remove|omit"),
]
_REFUSED = {
    "(n|num|numberof)?days|duration(days)?|length|(start|end|begin)?hours?": (
        "Give the first day as date and the last as end_date: whole days are left out."
    ),
    "keep|included?|use|action": "List only what is to be left out, and delete the column.",
    "monitor(id)?|instrument(id)?|sensor(id)?": "Name a monitor by its POC, in a column poc.",
}
EXCLUSIONS = TableSpec(
    "a list to exclude", [layouts.SITE, *_COLUMNS, *layouts.SITE_PARTS], _REFUSED
)


@dataclass(frozen=True)
class Exclusion:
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
    if not isinstance(options, Options):  # TEMPORARY
        options = Options(layouts.POLLUTANTS["ozone"], date_order=options)
    return [entry for _, entries in exclusion_tables(source, options, notes) for entry in entries]


def exclusion_tables(
    source: Any, options: Options, notes: list[str] | None = None
) -> list[tuple[UserTable, list[Exclusion]]]:
    """Each table of a list to exclude, with its entries."""
    if source is None:
        return []
    notes, skipped = [] if notes is None else notes, list[str]()
    with open_sheets(source, skipped, EXCLUSIONS, options.columns) as sheets:
        tables = [_table(sheet, options, notes) for sheet in sheets]
    if not tables:
        raise FileError(
            f"{skipped[0]} A list to exclude needs a site column, a date column or both."
        )
    notes += skipped
    return [(table, list(_entries(table, options))) for table in tables]


def _table(sheet: Sheet, options: Options, notes: list[str]) -> UserTable:
    """Read a sheet, and refuse it if a column that is not understood could narrow what it lists."""
    spec = replace(
        EXCLUSIONS, columns=[*layouts.site_columns(sheet.header, options.columns), *_COLUMNS]
    )
    found = spec.match(sheet.header, options.columns)
    used = {column.position for columns in found.values() for column in columns}
    unread = [
        at
        for at, h in enumerate(sheet.header)
        if at not in used and not re.fullmatch(_NOTES, plain(h))
    ]
    has_site = bool(found.keys() & {"site", "number"})
    if not (has_site or "date" in found) or (unread and not (has_site and "date" in found)):
        raise FileError(
            f"Cannot tell what {sheet.name} excludes from its columns ({', '.join(sheet.header)})."
            " Give it the columns site and date; an empty cell means every site or every date."
        )
    spec = replace(
        spec, columns=[*spec.columns, *(ColumnSpec(f"unread {at}", "") for at in unread)]
    )
    named = {f"unread {at}": sheet.header[at] for at in unread}
    table = read_sheet(sheet, spec, {**options.columns, **named}, options.date_order)
    if sheet.overlong:
        raise FileError(f"{sheet.where(sheet.overlong[0])} has more cells than the header. Fix it.")
    open_ended = (
        table.text("number" if "number" in table else "site").missing()
        | table.text("date").missing()
    )
    for role, heading in named.items():
        column = table.text(role)
        texts = [text for text in column.texts if not is_missing(text)]
        labels, fix = set(map(plain, texts)), ""
        if labels & set(NO) and labels <= {*YES, *NO}:
            fix = f"If it says which rows to leave out, pass {column_flag('exclude')}"
        elif texts and all(
            re.fullmatch(r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}([T ].*)?", t) for t in texts
        ):
            is_stamp = re.search("change|added|created|modified|updated|review", plain(heading))
            fix = (
                "" if is_stamp else f"If it is the last day to leave out, pass {column_flag('end')}"
            )
        elif any(
            t[:1].isalpha()
            and len(t) < 6
            and plain(t) != "co"
            and names_another(t, options.pollutant)
            for t in texts
        ):
            fix = f"If it names the pollutant, pass {column_flag('pollutant')}"
        elif (open_ended & ~column.missing()).any():
            fix = "A row with no site or no date leaves out every one: fill those in"
        if fix:
            raise FileError(
                f"Cannot tell what the column {heading!r} ({some(texts)}) of {sheet.name} means. "
                f"{fix}, or else delete the column."
            )
    if named:
        notes.append(f"Ignored the column(s) {some(named.values(), 6)} of {sheet.name}.")
    return replace(table, matched={role: table.matched[role] for role in found})


def _entries(table: UserTable, options: Options) -> Iterator[Exclusion]:
    sites, pollutant = site_codes(table), options.pollutant
    cells = {column.role: table.text(column.role) for column in table.spec.columns}
    # Both ends are read as one column, so that they take the same order of day and month.
    starts, ends = cells["date"], cells["end"]
    both = Column(
        [*starts.texts, *ends.texts],
        np.append(starts.codes, ends.codes.astype(int) + len(starts.texts)),
    )
    check_local(starts, table.headings.get("date", ""), table.where)
    days = read_dates(both, table.date_order, lambda row: table.where(row % len(table))).reshape(
        2, -1
    )
    site_roles = ("state", "county", "number") if "number" in table else ("site",)
    is_range = "end" in table and bool(
        re.fullmatch(_START, plain(table.headings.get("date", "from")))
    )

    for row in range(len(table)):
        given = {role: text for role, c in cells.items() if not is_missing(text := c.text(row))}
        named = {role: text for role, text in given.items() if text.lower() not in EVERY}
        site = sites.text(row) if named.keys() & site_roles else None
        kind = named.get("parameter_code") or named.get("pollutant") or pollutant.name
        kinds = [kind] if names_it(kind, pollutant) else re.split(r"\s*(?:[,;/&+]| and )\s*", kind)
        ours = any(names_it(digits(one, 5) or one, pollutant) for one in kinds)
        unclear = {
            "site": site == "",
            "date": "date" in named and np.isnat(days[0, row]),
            "end": "end" in named
            and not days[1, row] >= (days[0, row] if "date" in named else days[1, row]),
            "poc": not digits(named.get("poc", "1"), 3),
            "pollutant": not ours and not all(names_another(one, pollutant) for one in kinds),
            "exclude": "exclude" in table and plain(given.get("exclude", "0")) not in YES + NO,
        }
        for role in filter(unclear.get, unclear):
            text = (
                kind
                if role == "pollutant"
                else "-".join(given.get(r, "") for r in (site_roles if role == "site" else [role]))
            )
            raise FileError(f"{table.where(row)}: cannot read the {role} {text!r}. {_ADVICE[role]}")
        if ("date" in given) != ("end" in given) and ("end" in given or is_range):
            raise FileError(
                f"{table.where(row)} has one end of a period. Write both, or * for no limit."
            )
        first = int(days[0, row].astype(int)) if "date" in named else -EVER
        last = (
            int(days[1, row].astype(int))
            if "end" in named
            else EVER
            if "end" in given or "date" not in named
            else first
        )
        wanted = "exclude" not in table or plain(given.get("exclude", "0")) in YES
        if ours and wanted and (site is not None or named.keys() & {"date", "end"}):
            poc = int(digits(named["poc"], 3)) if "poc" in named else None
            yield Exclusion(site, first, last, poc, table.where(row))


_ADVICE = {
    "site": "Write all nine digits.",
    "date": "Write it like 2023-06-07.",
    "end": "Write it like 2023-06-07, and not before the first day.",
    "poc": "Write the monitor's number.",
    "pollutant": "Write its name, such as ozone or PM2.5, or its parameter code.",
    "exclude": "Write yes or no.",
}
