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
from data_pipeline.people.headings import LABEL_COLUMNS, Heading, check_context
from data_pipeline.tables.specs import ColumnSpec, TableSpec, column_flag, plain
from data_pipeline.tables.table import UserTable, read_table

PER = 100_000
FEW_DEATHS = 50
"""With fewer in one year, a county may have under 10 in another, which WONDER suppresses."""
_WITHHELD = ("suppressed", "unreliable", "missing", "not applicable", "not available")
_RATE = "(crude|baseline|death|mortality)*rate|mortality"
MORTALITY_TABLE = TableSpec(
    "a table of deaths by county",
    [
        *CODE_COLUMNS,
        ColumnSpec("deaths", "deaths|deathcount|totaldeaths", "count", missing=_WITHHELD),
        ColumnSpec("population", "population|pop|personyears", "count", missing=_WITHHELD),
        ColumnSpec("rate", rf"({_RATE}|deaths(?=per))(per\d+k?)?", "number", missing=_WITHHELD),
        ColumnSpec("year", "yearcode", otherwise=("year", "years", "period")),
        ColumnSpec("cause", "causes?(ofdeath)?", otherwise=("icd(10)?(code|chapter)?",)),
        ColumnSpec("sex", "sex", otherwise=("gender",)),
        ColumnSpec("age", "age(group|range)?"),
        ColumnSpec("race", "race"),
        *LABEL_COLUMNS,
        ColumnSpec("notes", "notes"),
    ],
)
_GROUP = re.compile(r"(?i)[^:]*\b(ages?|gender|sex|race|hispanic|education)\b[^:]*:")
_SOME_DEATHS = re.compile(r"(?i)[^:]*\b(icd|causes?|injury|place of death|weekday|autopsy)\b[^:]*:")
_NO_LIMIT = re.compile(r"(?i)[^:]*:\s*all( (ages|causes( of death)?|races|genders|origins))?\s*$")


@dataclass(frozen=True)
class DeathRates:
    """`counties` has, by FIPS code, the `rate` per 100,000 a year, NaN where it is withheld, and
    the `person_years` behind it, NaN if the table has none.

    `groups` are the headings and the lines of a WONDER query that limit it to some people, and
    `causes` those that limit it to some of their deaths.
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

    A county with a row for each year has a rate only if none of its years is suppressed,
    whether the table shows that year or leaves it out.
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
    notes = list(table.text("notes").map(str, object))
    query = _query(notes)
    table = table.select(np.any([table.text(role).filled() for role in roles], axis=0))
    codes = county_codes(table, known)
    mapped = is_mapped(codes, known).to_numpy()
    headings = {role: Heading.of(table, role, mapped) for role in roles}
    _check_meaning(headings, query, table.name)
    table = table.select(mapped)
    check_context(table, headings)
    _check_single_years(table, headings)
    own = codes[mapped].to_numpy()
    rows = _rows(table, own, headings)
    withheld = rows["withheld"].groupby(level=0).any() | _has_hidden_years(rows, notes)
    if not counted:
        rows = rows.assign(deaths=rows["rate"] / (headings["rate"].base or PER), population=1.0)
    usable = (rows["population"] > 0) & rows["deaths"].notna() & ~withheld[rows.index].to_numpy()
    sums = on_mapped_counties(rows[["deaths", "population"]].mul(usable, axis=0).fillna(0))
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
        [line for line in query if _GROUP.match(line)]
        + [heading.text for heading in headings.values() if heading.group]
        + _limits_in(table, "sex", "age", "race"),
        [line for line in query if _SOME_DEATHS.match(line)]
        + [heading.text for heading in headings.values() if heading.unexplained]
        + _limits_in(table, "cause"),
    )


def _query(notes: list[str]) -> list[str]:
    """The limits of a WONDER query, from the notes at its foot."""
    lines = dropwhile(lambda line: not line.startswith("Query Parameters"), notes)
    limits = takewhile(lambda line: not line.startswith(("Group By", "---")), lines)
    return [line for line in limits if not _NO_LIMIT.match(line)]


def _check_meaning(headings: dict[str, Heading], query: list[str], file: str) -> None:
    """Refuse headings, or a query, from which a county's crude yearly rate does not follow."""
    if partial := [line for line in query if re.match("Year.*partial", line)]:
        raise FileError(f"{file} has a part of a year ({partial[0]}). Export whole years only.")
    for role, heading in headings.items():
        column = f"The column {heading.text!r} of {file}"
        if heading.is_adjusted:
            raise FileError(
                f"{column} is age-adjusted, which does not give a county's deaths. Give deaths "
                f"and population, or the crude rate: {column_flag('rate')}."
            )
        if heading.is_part_of_year:
            raise FileError(f"{column} is for a part of a year. Give deaths for whole years.")
        if role != "rate" and heading.is_ratio:
            raise FileError(
                f"{column} is a rate, a share or a density, and not a count. Give counts, or name "
                f"a crude death rate with {column_flag('rate')}."
            )
        if role == "rate" and heading.is_ratio and heading.base is None:
            raise FileError(
                f"{column} does not say how many people its rate is for. Write the heading like "
                "`rate (per 100,000)`."
            )
        if role == "population" and heading.unexplained:
            raise FileError(
                f"{column} has the qualifier {heading.unexplained!r}, which may change what its "
                "numbers mean. If they are counts of people, name the column `population`."
            )
    if "rate" in headings:
        return
    deaths = headings["deaths"]
    people = headings["population"]
    in_doubt = deaths.is_yearly if people.is_person_years else deaths.spans_years
    if in_doubt:
        raise FileError(
            f"In {file}, {deaths.text!r} and {people.text!r} may not cover the same number of "
            "years. Give `deaths (per year)` with one year's `population`, or several years' "
            "`deaths` with `person-years`, the population summed over those years."
        )


def _limits_in(table: UserTable, *roles: str) -> list[str]:
    """The cells of these columns that name some deaths or some people, and not all."""
    cells = [text for role in roles for text in table.text(role).texts if text]
    return [text for text in cells if not re.match(r"(?i)(all|both|total|overall)\b", text)]


def _check_single_years(table: UserTable, headings: dict[str, Heading]) -> None:
    """Refuse counts for a span of years beside what may be one year's people."""
    spans = [text for text in table.text("year").texts if Heading(text).spans_years]
    if not spans or "rate" in headings:
        return
    if not (headings["deaths"].is_yearly or headings["population"].is_person_years):
        raise FileError(
            f"{table.name} has the years {spans[0]}, so its deaths and its population may not "
            "cover the same number of years. Head them `deaths (per year)` and `population`, or "
            "`deaths` and `person-years`, the population summed over those years."
        )


def _has_hidden_years(rows: pd.DataFrame, notes: list[str]) -> pd.Series:
    """By county, whether it lacks years that were left out for having few deaths.

    WONDER does that by default, and the years that remain are the county's worst. Where its notes
    are gone, a county with few deaths that lacks some of the table's years is taken to be such.
    """
    held = rows["year"].groupby(level=0).nunique()
    years = set(rows["year"].dropna())
    deaths = rows.get("deaths", pd.Series(0, rows.index))
    is_small = deaths.groupby(level=0).min() < FEW_DEATHS
    if not any(re.match("Show (Suppressed|Zero Values): False", line) for line in notes):
        return is_small & (held < len(years)) & (held.max() > 1)
    if years and "deaths" in rows and is_small.all():  # No county is sure to show every year.
        years |= _years_queried(notes)
    return held < len(years)


def _years_queried(notes: list[str]) -> set[int]:
    """The years that a WONDER query names, or else all those of its dataset."""
    text = "\n".join(notes)
    if limit := re.search(r"(?m)^Year[^:\n]*:([^:]*)", text):
        return set(map(int, re.findall(r"\b\d{4}\b", limit[1])))
    span = re.search(r"(?m)^Dataset:.*?(\d{4})-(\d{4})", text)
    return set(range(int(span[1]), int(span[2]) + 1)) if span else set()


def _rows(table: UserTable, codes: np.ndarray, headings: dict[str, Heading]) -> pd.DataFrame:
    """The numbers by county code, with each row's `year` and whether its deaths are `withheld`.

    WONDER's totals over a county's years are left out.
    """
    roles = list(headings)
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
    withheld = rows[roles[0]].isna().to_numpy()
    if "deaths" in rows:
        rows *= [heading.size for heading in headings.values()]
        if (bad := (rows["deaths"] > rows["population"]).to_numpy()).any():
            raise FileError(
                f"{table.show(bad.argmax(), *roles)}. Deaths cannot outnumber the people."
            )
        # A year with neither deaths nor people is one in which the county did not exist.
        suppressed = table.text("deaths").map(plain, object) == "suppressed"
        withheld = withheld & ((rows["population"] > 0).to_numpy() | suppressed)
    year = pd.Series(table.text("year").map(str, object)).str.extract(r"(\d{4})", expand=False)
    return rows.assign(year=pd.to_numeric(year).to_numpy(), withheld=withheld)
