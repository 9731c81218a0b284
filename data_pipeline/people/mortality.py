"""Baseline death rates by county, from a CDC WONDER export or a user's table."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.people.counties import (
    CODE_COLUMNS,
    check_once,
    county_codes,
    is_mapped,
    on_mapped_counties,
    unmatched,
)
from data_pipeline.tables.specs import ColumnSpec, TableSpec, column_flag, plain
from data_pipeline.tables.table import UserTable, read_table

PER = 100_000
_WITHHELD = ("suppressed", "unreliable", "missing", "not applicable", "not available")
_RATE = "(crude|baseline|death|mortality)*rate|mortality"
MORTALITY_TABLE = TableSpec(
    "a table of deaths by county",
    [
        *CODE_COLUMNS,
        ColumnSpec("deaths", "deaths|deathcount|totaldeaths", "count", missing=_WITHHELD),
        ColumnSpec("population", "population|pop|personyears", "count", missing=_WITHHELD),
        ColumnSpec("rate", rf"({_RATE}|deaths(?=per))(per\d+k?)?", "number", missing=_WITHHELD),
        ColumnSpec("year", "yearcode", otherwise=("year",)),
        ColumnSpec("notes", "notes"),
    ],
)
_GROUP = re.compile(r"(?i)[^:]*\b(ages?|gender|sex|race|hispanic|education)\b[^:]*:")
_SOME_DEATHS = re.compile(
    r"(?i)[^:]*\b(icd|causes?|injury|place of death|weekday|autopsy)\b[^:]*:|Year.*partial"
)


@dataclass(frozen=True)
class DeathRates:
    """`counties` has, by FIPS code, the `rate` per 100,000 a year, NaN where it is withheld, and
    the `person_years` behind it, NaN if the table has none.

    `groups` are the lines of a WONDER query that limit it to some people, and `causes` those that
    limit it to some of their deaths.
    """

    counties: pd.DataFrame
    headings: dict[str, str]
    unmatched: tuple[str, ...]
    groups: list[str]
    causes: list[str]


def read_death_rates(
    source: Any, known: Collection[str], columns: Mapping[str, str] | None = None
) -> DeathRates:
    """Read deaths and population over the same years, or else a crude rate, for each county.

    A county with a row for each year has a rate only if none of its years is suppressed.
    """
    table = read_table(source, MORTALITY_TABLE, columns)
    counted = "deaths" in table and "population" in table and "rate" not in (columns or {})
    roles = ["deaths", "population"] if counted else ["rate"]
    if roles[0] not in table:
        raise FileError(
            f"{table.name} needs the columns deaths and population, or a crude rate per 100,000 "
            "a year (an age-adjusted rate does not give a county's deaths). It has "
            f"{', '.join(table.sheet.header)[:300]}. Say which with {column_flag('rate')}."
        )
    query = _query(table)
    table = table.select(np.any([table.text(role).filled() for role in roles], axis=0))
    codes = county_codes(table, known)
    mapped = is_mapped(codes, known).to_numpy()
    table, own = table.select(mapped), codes[mapped].to_numpy()
    rows = _rows(table, own, roles)
    if counted:
        known_rows = (rows["population"] > 0) & rows["deaths"].notna()
        withheld = (rows["population"] > 0) & rows["deaths"].isna()
        rows = rows.mul(known_rows & ~withheld.groupby(level=0).transform("any"), axis=0)
    else:
        rate = rows["rate"] / _rate_base(table.headings["rate"])
        rows = pd.DataFrame({"deaths": rate, "population": rate.notna().astype(float)})
    sums = on_mapped_counties(rows.fillna(0))
    people = sums["population"].where(sums["population"] > 0)
    if people.isna().all():
        raise FileError(f"No county in {table.name} has a death rate. Export more years together.")
    counties = {
        "rate": PER * sums["deaths"] / people,
        "person_years": people if counted else np.nan,
    }
    return DeathRates(
        pd.DataFrame(counties),
        {role: table.headings[role] for role in roles},
        tuple(code for code in unmatched(codes, known) if code != "(blank)"),
        [line for line in query if _GROUP.match(line)],
        [line for line in query if _SOME_DEATHS.match(line)],
    )


def _query(table: UserTable) -> list[str]:
    """The limits of a WONDER query, from the notes at its foot."""
    notes = table.text("notes").map(str, object)
    lines = dropwhile(lambda line: not line.startswith("Query Parameters"), notes)
    return list(takewhile(lambda line: not line.startswith(("Group By", "---")), lines))


def _rows(table: UserTable, codes: np.ndarray, roles: list[str]) -> pd.DataFrame:
    """The numbers by county code. WONDER's totals over a county's years are left out."""
    detail = table.text("notes").map(plain, object) != "total"
    table, codes = table.select(detail), codes[detail]
    if table.sheet.overlong:
        raise FileError(
            f"{table.sheet.where(table.sheet.overlong[0])} has more cells than the header. Quote "
            "any cell that holds the separator."
        )
    check_once(
        table,
        pd.DataFrame({"county": codes, "year": table.text("year").map(str, object)}),
        "Group the deaths by county alone, or by county and year.",
    )
    rows = pd.DataFrame({role: table.values(role) for role in roles}, codes)
    for role in roles:
        values = rows[role].to_numpy()
        if (bad := table.unreadable(role, values) | (values < 0)).any():
            raise FileError(
                f"{table.show(bad.argmax(), role)}. Give a number of zero or more, or leave the "
                "cell empty."
            )
    if "deaths" in rows and (bad := (rows["deaths"] > rows["population"]).to_numpy()).any():
        raise FileError(f"{table.show(bad.argmax(), *roles)}. Deaths cannot outnumber the people.")
    return rows


def _rate_base(heading: str) -> float:
    """How many people a rate is for: 100,000 unless its heading says otherwise.

    >>> [_rate_base(text) for text in ("Crude Rate", "Rate (per 1,000)", "deaths_per_100k")]
    [100000, 1000, 100000]
    """
    if "%" in heading:
        return 100
    base = re.search(r"(?:per|/)[\W_]*(\d[\d,. ]*)(k?)", heading.lower())
    return int(re.sub(r"\D", "", base[1])) * (1000 if base[2] else 1) if base else PER
