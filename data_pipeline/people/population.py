"""A table of people, or of any other weight, by county. The Census Bureau's is one."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.download.cache import download_all
from data_pipeline.download.remotes import Remote
from data_pipeline.errors import FileError
from data_pipeline.people.counties import (
    CODE_COLUMNS,
    PLANNING_REGIONS,
    check_once,
    county_codes,
    is_mapped,
    on_mapped_counties,
    unmatched,
)
from data_pipeline.people.headings import LABEL_COLUMNS, Heading, check_context
from data_pipeline.sources import Sources, is_url
from data_pipeline.tables.containers import open_sheets
from data_pipeline.tables.sheets import Sheet
from data_pipeline.tables.specs import ColumnSpec, TableSpec, column_flag, plain
from data_pipeline.tables.table import UserTable, read_headers, read_table
from data_pipeline.tally import some

CENSUS_URL = (
    "https://www2.census.gov/programs-surveys/popest/datasets/2020-2024/counties/totals/"
    "co-est2024-alldata.csv"
)
CENSUS_BYTES = 1_800_000
SMALL_COUNTY = 1_000
"""Fractions that are mostly below this are not counts of people."""
CONNECTICUT = "Connecticut's planning regions are shared out among its eight counties, as in 2020."
WEIGHT = ColumnSpec(
    "population", "weights?", "count", otherwise=("population", "pop", "totalpopulation")
)
POPULATION_TABLE = TableSpec("a table by county", [*CODE_COLUMNS, WEIGHT, *LABEL_COLUMNS])
_ESTIMATE = re.compile(r"popestimate(\d{4})")
_NUMBER = re.compile(r"[-+]?[\d.,\s']+([eE][-+]?\d+)?")
_PEOPLE = re.compile("pop|people|persons|residents|inhabitants")
_NOT_A_COUNT = re.compile("dens|chg|change|growth|percent|pct|share|rank|per(sq|km|mi)")


@dataclass(frozen=True)
class CountyCounts:
    """A number for each mapped county, by FIPS code, and how the table was read.

    `are_people` is whether the column says so, and `year` is that of a Census Bureau estimate.
    `group` is what limits the heading to some people, such as their ages.
    """

    counts: pd.Series
    unmatched: tuple[str, ...]
    heading: str
    are_people: bool
    year: int | None
    notes: list[str]
    group: str = ""


def fetch_census(sources: Sources, known: Collection[str]) -> Path:
    """The Census Bureau's county estimates: from $OZONE_CENSUS if it is set, else its server."""
    source = os.environ.get("OZONE_CENSUS", "").strip() or CENSUS_URL
    if not is_url(source):
        return Path(source).expanduser()

    def verify(path: Path) -> None:
        read_county_counts(path, known)

    return download_all([Remote(source, "--weights", verify, CENSUS_BYTES)], sources)[0]


def read_county_counts(
    source: Any, known: Collection[str], columns: Mapping[str, str] | None = None
) -> CountyCounts:
    """Read a table with a row for each county. `known` are the codes of the mapped counties."""
    chosen = columns or {}
    columns = dict(chosen)
    notes: list[str] = []
    headers = read_headers(source, POPULATION_TABLE, columns)
    if len(headers) == 1 and WEIGHT.role not in POPULATION_TABLE.match(headers[0], columns):
        with open_sheets(source, [], POPULATION_TABLE, columns) as sheets:
            columns[WEIGHT.role], notes = _weight_heading(next(sheets), columns)
    table = read_table(source, POPULATION_TABLE, columns)
    if table.sheet.overlong:
        raise FileError(
            f"Row {table.sheet.overlong[0]} of {table.name} has more values than the header has "
            "names. Quote any value that holds the separator."
        )
    codes = county_codes(table, known)
    mapped = is_mapped(codes, known).to_numpy()
    qualified = Heading.of(table, WEIGHT.role, mapped)
    table = table.select(mapped)
    own = codes[mapped]
    check_once(table, own.to_frame(), "Keep one row per county.")
    heading = table.headings[WEIGHT.role]
    is_chosen = table.is_chosen(WEIGHT.role, chosen)
    are_people = bool(_PEOPLE.search(plain(heading))) or is_chosen
    values = _weights(table)
    if are_people:
        _check_people(qualified, values, is_chosen, table.name)
        check_context(table, {WEIGHT.role: qualified})
    if are_people and (size := qualified.size) > 1:
        values = values * size
        notes.append(f"The column {qualified.text!r} is multiplied by {size:,}.")
    counts = pd.DataFrame({"count": values}, own.to_numpy())
    estimate = _ESTIMATE.fullmatch(plain(heading))
    return CountyCounts(
        on_mapped_counties(counts)["count"],
        unmatched(codes, known),
        heading,
        are_people,
        int(estimate[1]) if estimate else None,
        notes + _connecticut(counts["count"], table.name),
        qualified.group,
    )


def _check_people(heading: Heading, values: np.ndarray, is_chosen: bool, file: str) -> None:
    """Refuse a column that is given as people, and whose heading or numbers say otherwise."""
    column = f"The column {heading.text!r} of {file}"
    if heading.is_ratio or heading.is_person_years:
        raise FileError(
            f"{column} is a density, a share or another measure, and not a count of people. Give "
            "each county's population. To weight the means by it, name the column `weight`."
        )
    if heading.unexplained and not is_chosen:
        raise FileError(
            f"{column} has the qualifier {heading.unexplained!r}, which may change what its "
            f"numbers mean. If they are counts of people, say so with {column_flag(WEIGHT.role)}."
        )
    if heading.size == 1 and np.median(values) < SMALL_COUNTY and (values % 1 > 0).any():
        raise FileError(
            f"{column} holds small fractions, such as {values[values % 1 > 0][0]:g}, and so not "
            "counts of people. Give whole people, or a heading such as `population (thousands)`."
        )


def _weight_heading(sheet: Sheet, columns: Mapping[str, str]) -> tuple[str, list[str]]:
    """In a table with no `population`: the latest estimate, or the only column that could be."""
    estimates = sorted((h for h in sheet.header if _ESTIMATE.fullmatch(plain(h))), key=plain)
    if estimates:
        return estimates[-1], [f"The latest estimate, {estimates[-1]}, is used."]
    matched = POPULATION_TABLE.match(sheet.header, columns)
    used = {column.position for found in matched.values() for column in found}
    others = [
        at
        for at, heading in enumerate(sheet.header)
        if at not in used and not re.fullmatch(r"|x|unnamed\d+|year", plain(heading))
    ]
    read = sheet.read(others)[0] if others else {}
    numeric = [
        sheet.header[at]
        for at, cells in read.items()
        if 2 * cells.map(_NUMBER.fullmatch, bool).sum() > cells.filled().sum()
    ]
    found = [heading for heading in numeric if _PEOPLE.search(plain(heading))] or numeric
    if len(found) != 1 or _NOT_A_COUNT.search(plain(found[0])):
        raise FileError(
            f"Cannot tell which column of {sheet.name} holds the weights (numbers are in: "
            f"{some(found, 9) or 'none'}). Name that column `population` or `weight`, or say which "
            f"it is with {column_flag(WEIGHT.role)}."
        )
    return found[0], [f"The column {found[0]!r} is used."]


def _weights(table: UserTable) -> np.ndarray:
    values = table.values(WEIGHT.role)
    if (bad := ~(values >= 0)).any():
        row = int(bad.argmax())
        raise FileError(
            f"Row {table.lines[row]} of {table.name} has the weight "
            f"{table.text(WEIGHT.role).text(row)[:40]!r}. Give a number of zero or more."
        )
    if not values.any():
        raise FileError(f"Every weight in {table.name} is zero.")
    return values


def _connecticut(counts: pd.Series, name: str) -> list[str]:
    codes = counts.index[counts.index.str.startswith("09") & (counts > 0)]
    regions = codes.isin(PLANNING_REGIONS)
    if regions.any() and not regions.all():
        raise FileError(
            f"{name} has both Connecticut's planning regions (09110 to 09190) and its counties "
            "(09001 to 09015), so its people would count twice. Keep one set."
        )
    return [CONNECTICUT] if regions.any() else []
