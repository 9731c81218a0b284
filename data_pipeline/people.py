"""Tables by county: people or any other weight, and baseline death rates.

The Census Bureau's estimates are of the first kind, and a CDC WONDER export is of the second.
Counts are moved onto the counties of our maps, which are those of 2017.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.download.references import Reference
from data_pipeline.errors import FileError
from data_pipeline.notes import Notes, file_names, first_few, value_span
from data_pipeline.sources import Sources
from data_pipeline.tables.cells import digits
from data_pipeline.tables.containers import open_sheets
from data_pipeline.tables.qualifiers import Heading
from data_pipeline.tables.sheet import Sheet
from data_pipeline.tables.specs import (
    Choices,
    ColumnSpec,
    TableSpec,
    alphanumeric,
    column_flag,
    unmatched_columns,
)
from data_pipeline.tables.table import UserTable, read_headers, read_table

# Any of these may hold something else: REGION is 1 to 4 in the Census Bureau's files, and County
# is a name in CDC's. So each is read, and the one whose codes are counties is taken.
CODE_COLUMNS = (
    ColumnSpec("fips", "fips|fipscode|stcofips", "code"),
    ColumnSpec("geoid", "geoid", "code", otherwise=("geoid20", "geoid10")),
    ColumnSpec(
        "county_code", "countyfips(code)?", "code", otherwise=("(fips)?countycode|countyfp",)
    ),
    *(ColumnSpec(name, name) for name in ("region", "code", "id", "county")),
    ColumnSpec("state", "state(fp|fips|code|fipscode)|fipsstatecode", "code", otherwise=("state",)),
)
LABEL_COLUMNS = (
    ColumnSpec("unit", "units?"),
    ColumnSpec("measure", "measure", otherwise=("(rate|datavalue)?type", "metric", "indicator")),
)
"""Columns that say in each row what a heading might have said."""
_NO_COUNTY_EXPECTED = r"\d\d000|(02|15|60|66|69|72|78)\d{3}"
"""States' totals, and Alaska, Hawaii and the territories, which are not mapped."""
BLANK = "(blank)"
"""Among the codes that name no county, this stands for an empty cell."""
PLANNING_REGIONS = {
    "09110": {"09003": 0.847, "09013": 0.153},
    "09120": {"09001": 1.0},
    "09130": {"09007": 0.943, "09011": 0.057},
    "09140": {"09009": 0.653, "09003": 0.135, "09005": 0.121, "09001": 0.091},
    "09150": {"09015": 0.965, "09011": 0.027, "09013": 0.008},
    "09160": {"09005": 0.898, "09003": 0.102},
    "09170": {"09009": 1.0},
    "09180": {"09011": 0.913, "09015": 0.087},
    "09190": {"09001": 0.952, "09005": 0.048},
}
"""The share of each of Connecticut's planning regions' people in each county, by town in 2020."""
CONNECTICUT = "Connecticut's planning regions are shared out among its eight counties, as in 2020."
MERGED_CITIES = {"51515": "51019", "51560": "51005", "51780": "51083"}
"""Bedford, Clifton Forge and South Boston, which joined their counties."""
RENAMED = {"12025": "12086", "46113": "46102"} | MERGED_CITIES
"""Those, with Dade and Shannon."""
_SHARES = PLANNING_REGIONS | {old: {new: 1.0} for old, new in RENAMED.items()}
"""For each code that our maps lack, the share of its people in each of their counties."""

CENSUS_URL = (
    "https://www2.census.gov/programs-surveys/popest/datasets/2020-{0}/counties/totals/"
    "co-est{0}-alldata.csv"
)
FIRST_VINTAGE = 2024
PUBLISHED_BY_MONTH = 4
"""A year's county estimates come out in the March after it."""
CENSUS_BYTES = 1_800_000
NO_COUNT = -999
SMALL_COUNTY = 1_000
"""Fractions that are mostly below this are not counts of people."""
WEIGHT = ColumnSpec(
    "population", "weights?", "count", otherwise=("population", "pop", "totalpopulation")
)
POPULATION_TABLE = TableSpec("a table by county", [*CODE_COLUMNS, WEIGHT, *LABEL_COLUMNS])
_ESTIMATE = re.compile(r"popestimate(\d{4})")
_NUMBER = re.compile(r"[-+]?[\d.,\s']+([eE][-+]?\d+)?")
_NO_WEIGHT = r"|x|unnamed\d+|year"
_PEOPLE = re.compile("pop|people|persons|residents|inhabitants")
_NOT_A_COUNT = re.compile("dens|chg|change|growth|percent|pct|share|rank|per(sq|km|mi)")

PER = 100_000
"""The number of people that a death rate is for."""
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
_GROUP_COLUMN = re.compile(r"(?i)[^:]*\b(ages?|gender|sex|race|hispanic|education)\b[^:]*:")
_SOME_DEATHS = re.compile(r"(?i)[^:]*\b(icd|causes?|injury|place of death|weekday|autopsy)\b[^:]*:")
_NO_LIMIT = re.compile(r"(?i)[^:]*:\s*all( (ages|causes( of death)?|races|genders|origins))?\s*$")
"""Lines of a WONDER query that limit it to some people, to some deaths, and not at all."""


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
    notes: Notes
    group: str = ""


@dataclass(frozen=True)
class DeathRates:
    """Baseline death rates, and how their table was read.

    `counties` has, by FIPS code, the `rate` per 100,000 a year, NaN where it is withheld, and
    the `person_years` behind it, NaN if the table has none.

    `groups` are the headings and the lines of a WONDER query that limit it to some people, and
    `causes` those that limit it to some of their deaths.
    """

    counties: pd.DataFrame
    headings: dict[str, str]
    groups: list[str]
    causes: list[str]
    notes: Notes


def fetch_census(sources: Sources, known: Collection[str], today: date | None = None) -> Path:
    """The Census Bureau's latest county estimates: from $OZONE_CENSUS, or else from its server."""
    today = today or date.today()
    latest = today.year - (1 if today.month >= PUBLISHED_BY_MONTH else 2)
    vintages = range(max(latest, FIRST_VINTAGE), FIRST_VINTAGE - 1, -1)
    estimates = Reference("OZONE_CENSUS", list(map(CENSUS_URL.format, vintages)), CENSUS_BYTES)
    return estimates.fetch(sources, lambda path: read_county_counts(path, known), "--weights")


def read_county_counts(
    source: Any, known: Collection[str], columns: Choices = None, *, may_lack: bool = False
) -> CountyCounts:
    """Read a table with a row for each county. `known` are the codes of the mapped counties.

    If it `may_lack` counts, a county whose cell is empty or -999 is left out.
    """
    choices = dict(columns or {})
    notes = Notes()
    headers = read_headers(source, POPULATION_TABLE, columns)
    if len(headers) == 1 and not WEIGHT.find(headers[0], columns):
        with open_sheets(source, [], POPULATION_TABLE, columns) as sheets:
            choices["population"] = _weight_heading(next(sheets), columns, notes)
    table = read_table(source, POPULATION_TABLE, choices)
    if table.sheet.overlong:
        raise FileError(
            f"Row {table.sheet.overlong[0]} of {table.name} has more values than the header has "
            "names. Quote any value that holds the separator."
        )
    codes, mapped, unmatched = county_codes(table, known)
    heading = _heading(table, "population", mapped)
    table = table.select(mapped)
    codes = codes[mapped]
    _check_once(table, codes, "Keep one row per county.")

    values = table.values("population")
    is_blank = table.text("population").missing(_WITHHELD) | (values == NO_COUNT)
    is_given = ~is_blank if may_lack else ~(is_blank & _are_counted_elsewhere(codes, ~is_blank))
    table = table.select(is_given)
    codes = codes[is_given]
    values = values[is_given]
    if not (values >= 0).all():
        row = np.argmin(values >= 0)
        raise FileError(
            f"Row {table.lines[row]} of {table.name} has the weight "
            f"{table.text('population').text(row)[:40]!r}. Give a number of zero or more."
        )
    if not values.any():
        raise FileError(f"Every weight in {table.name} is zero.")

    name = table.headings["population"]
    is_chosen = table.is_chosen("population", columns)
    are_people = is_chosen or bool(_PEOPLE.search(alphanumeric(name)))
    if are_people:
        _check_people(heading, values, is_chosen, table.name)
        _check_context(table, {"population": heading})
        if heading.size > 1:
            values *= heading.size
            notes.readings.append(f"The column {heading.text!r} is multiplied by {heading.size:,}.")

    in_connecticut = {code for code in codes[values > 0] if code.startswith("09")}
    regions = in_connecticut.intersection(PLANNING_REGIONS)
    if regions and regions != in_connecticut:
        raise FileError(
            f"{table.name} has both Connecticut's planning regions (09110 to 09190) and its "
            "counties (09001 to 09015), so its people would count twice. Keep one set."
        )
    if regions:
        notes.state_readings.append(("CT", CONNECTICUT))
    counts = _on_mapped_counties(pd.DataFrame({"count": values}, codes))["count"]
    estimate = _ESTIMATE.fullmatch(alphanumeric(name))
    year = int(estimate[1]) if estimate else None
    kind = "population" if are_people else "weights"
    notes.kinds.append(f"{kind} by county (--weights)")
    notes.contents.append(f"{kind} from {name}: {value_span(counts)}, {counts.sum():,.0f} in all")
    notes.places.append(f"{len(counts):,} counties")
    notes.warnings += _naming_no_county(unmatched, table)
    return CountyCounts(counts, unmatched, name, are_people, year, notes, heading.group)


def read_death_rates(source: Any, known: Collection[str], columns: Choices = None) -> DeathRates:
    """Read deaths and population over the same years, or else a crude rate, for each county.

    A county's rate is PER × Σ deaths / Σ population, over its rows. One with a row for each year
    has a rate only if none of its years is suppressed, whether the table shows that year or leaves
    it out. `known` are the codes of the mapped counties.
    """
    table = read_table(source, MORTALITY_TABLE, columns)
    has_counts = "deaths" in table and "population" in table and "rate" not in (columns or {})
    if not has_counts and "rate" not in table:
        raise FileError(
            f"{table.name} needs the columns deaths and population, or a crude rate per 100,000 "
            "a year (an age-adjusted rate does not give a county's deaths). It has "
            f"{', '.join(table.sheet.header)[:300]}. Say which with {column_flag('rate')}."
        )
    roles = ["deaths", "population"] if has_counts else ["rate"]

    # WONDER gives the limits of its query in the notes at the table's foot.
    footnotes = table.text("notes").map().tolist()
    footer = dropwhile(lambda line: not line.startswith("Query Parameters"), footnotes)
    query = takewhile(lambda line: not line.startswith(("Group By", "---")), footer)
    limits = [line for line in query if not _NO_LIMIT.match(line)]

    table = table.select(np.any([table.text(role).filled() for role in roles], axis=0))
    codes, mapped, unmatched = county_codes(table, known)
    headings = {role: _heading(table, role, mapped) for role in roles}
    _check_meaning(headings, limits, table.name)
    table = table.select(mapped)
    _check_context(table, headings)
    spans = [text for text in table.text("year").texts if Heading(text).spans_years]
    if has_counts and spans:
        years_agree = headings["deaths"].is_yearly or headings["population"].is_person_years
        if not years_agree:
            raise FileError(
                f"{table.name} has the years {spans[0]}, so its deaths and its population may not "
                "cover the same number of years. Head them `deaths (per year)` and `population`, "
                "or `deaths` and `person-years`, the population summed over those years."
            )

    rows = _death_rows(table, codes[mapped], headings)
    withheld = rows["withheld"].groupby(level=0).any() | _has_hidden_years(rows, footnotes)
    if not has_counts:
        rows = rows.assign(deaths=rows["rate"] / (headings["rate"].base or PER), population=1.0)
    usable = (rows["population"] > 0) & rows["deaths"].notna() & ~withheld[rows.index].to_numpy()
    if has_counts and not (rows["population"] > 0).any() and rows["deaths"].any():
        raise FileError(
            f"{table.name} has deaths but no population, so no death rate. WONDER has none for "
            "Connecticut's counties from 2022, when the Census Bureau replaced them with planning "
            "regions. Export years up to 2021, or fill in each county's population."
        )
    if not usable.any():
        raise FileError(f"No county in {table.name} has a death rate. Export more years together.")
    sums = _on_mapped_counties(rows[["deaths", "population"]].mul(usable, axis=0))
    people = sums["population"].replace(0, np.nan)
    rates = PER * sums["deaths"] / people

    def narrowing_cells(*label_roles: str) -> list[str]:
        cells = [text for role in label_roles for text in table.text(role).texts]
        return [text for text in cells if not re.match(r"(?i)$|(all|both|total|overall)\b", text)]

    groups = [*filter(_GROUP_COLUMN.match, limits)]
    causes = [*filter(_SOME_DEATHS.match, limits)]
    for heading in headings.values():
        if heading.group:
            groups.append(heading.text)
        if heading.unexplained:
            causes.append(heading.text)
    groups += narrowing_cells("sex", "age", "race")
    causes += narrowing_cells("cause")
    read = {role: table.headings[role] for role in roles}
    span = value_span(rates, "per 100,000 a year")
    notes = Notes(
        ["deaths by county (ozone health --mortality)"],
        [f"death rate from {' over '.join(read.values())}: {span}"],
        places=[f"{len(rates):,} counties, {rates.isna().sum():,} of them suppressed or missing"],
        readings=[f"Limited to {line}" for line in groups + causes],
        warnings=_naming_no_county([code for code in unmatched if code != BLANK], table),
    )
    counties = pd.DataFrame({"rate": rates, "person_years": people if has_counts else np.nan})
    return DeathRates(counties, read, groups, causes, notes)


def numeric_headings(sheet: Sheet, spec: TableSpec, columns: Choices) -> list[str]:
    """The headings of the columns that play no role in `spec`, and whose cells are mostly numbers.

    A row number and a year are not among them.
    """
    unmatched = unmatched_columns(sheet.header, spec.match(sheet.header, columns))
    others = [at for at in unmatched if not re.fullmatch(_NO_WEIGHT, alphanumeric(unmatched[at]))]
    read = sheet.read(others)[0] if others else {}
    return [
        sheet.header[at]
        for at, cells in read.items()
        if 2 * cells.map(_NUMBER.fullmatch, bool).sum() > cells.filled().sum()
    ]


def county_codes(
    table: UserTable, known: Collection[str]
) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """Each row's code, whether it is a mapped county's, and the codes that name no county.

    A code has five digits, or else is its cell as written. The column, or the pair of state and
    county, that names the most counties is taken.
    """
    state = table.text("state").map(lambda text: digits(text, 2))
    candidates = [pd.Series(dtype=object)]  # for a table that has no column of codes
    for role in [column.role for column in CODE_COLUMNS[:-1] if column.role in table]:
        cells = table.text(role)
        whole = pd.Series(cells.map(lambda text: digits(text, 5) or text))
        candidates.append(whole)
        if role.startswith("county"):
            joined = pd.Series(state + cells.map(lambda text: digits(text, 3)))
            candidates.append(joined.where(joined.str.len() == 5, whole))
    counties = {*known, *_SHARES}
    codes = max(candidates, key=lambda codes: len(counties.intersection(codes)))
    if counties.isdisjoint(codes):
        raise FileError(
            f"No code in {table.name} names a county of the contiguous US. Give a column `fips` of "
            f"five-digit county codes, or say which it is with {column_flag('fips')}."
        )
    mapped = codes.isin(counties)
    unmatched = codes[~mapped & ~codes.str.fullmatch(_NO_COUNTY_EXPECTED)].replace("", BLANK)
    return codes.to_numpy(), mapped.to_numpy(), tuple(unmatched.unique())


def _are_counted_elsewhere(codes: np.ndarray, has_count: np.ndarray) -> np.ndarray:
    """Whether each code's people are in other rows, which have a count, under older or newer codes.

    >>> codes = np.array(["51019", "51515", "46102"])
    >>> _are_counted_elsewhere(codes, has_count=codes == "51019")
    array([False,  True, False])
    """
    counted = set(codes[has_count])
    elsewhere = {old for old, shares in _SHARES.items() if counted.issuperset(shares)}
    for old in counted.intersection(_SHARES) - set(MERGED_CITIES):
        elsewhere.update(_SHARES[old])
    return np.isin(codes, list(elsewhere))


def _naming_no_county(codes: Collection[str], table: UserTable) -> list[str]:
    """The warning, if any, for codes whose rows are passed over."""
    if not codes:
        return []
    return [f"These codes in {file_names([table.name])} name no county: {first_few(codes, 6)}."]


def _on_mapped_counties(counts: pd.DataFrame) -> pd.DataFrame:
    """Counts indexed by code, added up in the counties of 2017. Totals are kept, and NaN is 0.

    >>> counts = pd.DataFrame({"people": [1000, 7, 3]}, ["09190", "51019", "51515"])
    >>> _on_mapped_counties(counts)["people"].to_dict()
    {'09001': 952.0, '09005': 48.0, '51019': 10.0}
    """
    parts = []
    for row, code in enumerate(counts.index):
        for county, share in _SHARES.get(code, {code: 1.0}).items():
            parts.append((row, county, share))
    rows, counties, shares = map(list, zip(*parts, strict=True))
    return counts.iloc[rows].mul(shares, axis=0).groupby(counties).sum()


def _heading(table: UserTable, role: str, mapped: np.ndarray) -> Heading:
    """A column's heading, with any words under it before the first county: a row of units."""
    cells = map(table.text(role).text, range(mapped.argmax()))
    units = [cell for cell in cells if re.search(r"[^\W\d_]|[%‰]|^\W+000", cell)]
    return Heading(" ".join([table.headings[role], *units]))


def _check_once(table: UserTable, codes: np.ndarray, advice: str, years: Any = "") -> None:
    """Refuse a second row for a county, or for a county and year."""
    again = pd.DataFrame({"code": codes, "year": years}).duplicated()
    if again.any():
        row = again.argmax()
        raise FileError(
            f"County {codes[row]} comes again on row {table.lines[row]} of {table.name}. {advice}"
        )


def _check_context(table: UserTable, headings: Mapping[str, Heading]) -> None:
    """Refuse a title, or a column of labels, that qualifies the numbers where no heading does."""
    may_be_adjusted = "rate" in headings and "crude" not in headings["rate"].words
    may_be_scaled = "population" in headings and headings["population"].size == 1
    for text in [table.sheet.title, *table.text("unit").texts, *table.text("measure").texts]:
        context = Heading(text)
        if may_be_adjusted and context.is_adjusted:
            raise FileError(
                f"{table.name} says {text[:80]!r}, and an age-adjusted rate does not give a "
                "county's deaths. Give deaths and population, or a column headed `crude rate`."
            )
        if may_be_scaled and re.search(r"(?<!per )\b(thousands|millions|000 s)\b", context.words):
            raise FileError(
                f"{table.name} says {text[:80]!r}. If that is the unit of its people, put it in "
                "the heading, as in `population (thousands)`. If not, delete it."
            )


def _weight_heading(sheet: Sheet, columns: Choices, notes: Notes) -> str:
    """In a table with no `population`: the latest estimate, or the only column that could be."""
    estimates = [heading for heading in sheet.header if _ESTIMATE.fullmatch(alphanumeric(heading))]
    if estimates:
        latest = sorted(estimates, key=alphanumeric)[-1]
        notes.readings.append(f"The latest estimate, {latest}, is used.")
        return latest
    numeric = numeric_headings(sheet, POPULATION_TABLE, columns)
    candidates = [
        heading for heading in numeric if _PEOPLE.search(alphanumeric(heading))
    ] or numeric
    if len(candidates) != 1 or _NOT_A_COUNT.search(alphanumeric(candidates[0])):
        raise FileError(
            f"Cannot tell which column of {sheet.name} holds the weights (numbers are in: "
            f"{first_few(candidates, 9) or 'none'}). Name that column `population` or `weight`, "
            f"or say which it is with {column_flag('population')}."
        )
    notes.readings.append(f"The column {candidates[0]!r} is used.")
    return candidates[0]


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
            f"numbers mean. If they are counts of people, say so with {column_flag('population')}."
        )
    fractions = values[values % 1 > 0]
    if heading.size == 1 and len(fractions) and np.median(values) < SMALL_COUNTY:
        raise FileError(
            f"{column} holds small fractions, such as {fractions[0]:g}, and so not "
            "counts of people. Give whole people, or a heading such as `population (thousands)`."
        )


def _check_meaning(headings: dict[str, Heading], limits: list[str], file: str) -> None:
    """Refuse headings, or a query, from which a county's crude yearly rate does not follow."""
    for line in limits:
        if re.match("Year.*partial", line):
            raise FileError(f"{file} has a part of a year ({line}). Export whole years only.")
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
    deaths, people = headings.values()
    in_doubt = deaths.is_yearly if people.is_person_years else deaths.spans_years
    if in_doubt:
        raise FileError(
            f"In {file}, {deaths.text!r} and {people.text!r} may not cover the same number of "
            "years. Give `deaths (per year)` with one year's `population`, or several years' "
            "`deaths` with `person-years`, the population summed over those years."
        )


def _death_rows(table: UserTable, codes: np.ndarray, headings: dict[str, Heading]) -> pd.DataFrame:
    """The numbers by county code, with each row's `year` and whether its deaths are `withheld`.

    WONDER's totals over a county's years are left out.
    """
    is_detail = table.text("notes").map(alphanumeric) != "total"
    table = table.select(is_detail)
    codes = codes[is_detail]
    table.sheet.check_row_lengths()
    years = table.text("year").map()
    _check_once(table, codes, "Group the deaths by county alone, or by county and year.", years)

    rows = pd.DataFrame(index=codes)
    for role in headings:
        values = table.values(role)
        rows[role] = values
        bad = table.unreadable(role, values) | (values < 0)
        table.refuse(bad, "Give a number of zero or more, or leave the cell empty.", role)
    withheld = rows.iloc[:, 0].isna()
    if "deaths" in rows:
        rows *= [heading.size for heading in headings.values()]
        too_many = rows["deaths"] > rows["population"]
        table.refuse(too_many, "Deaths cannot outnumber the people.", *headings)
        # A year with neither deaths nor people is one in which the county did not exist.
        suppressed = table.text("deaths").map(alphanumeric) == "suppressed"
        withheld &= (rows["population"] > 0) | suppressed
    year = pd.Series(years, codes).str.extract(r"(\d{4})", expand=False)
    return rows.assign(year=pd.to_numeric(year), withheld=withheld)


def _has_hidden_years(rows: pd.DataFrame, footnotes: list[str]) -> pd.Series:
    """By county, whether it lacks years that were left out for having few deaths.

    WONDER does that by default, and the years that remain are the county's worst. Where its notes
    are gone, a county with few deaths that lacks some of the table's years is taken to be such.
    """
    footer = "\n".join(footnotes)
    years = set(rows["year"].dropna())
    years_held = rows["year"].groupby(level=0).nunique()
    deaths = rows.get("deaths", pd.Series(0, rows.index))
    is_small = deaths.groupby(level=0).min() < FEW_DEATHS
    if not re.search("(?m)^Show (Suppressed|Zero Values): False", footer):
        return is_small & (years_held < len(years)) & (years_held.max() > 1)
    if years and "deaths" in rows and is_small.all():
        # No county is sure to show every year: take the query's years, or else its dataset's.
        if queried := re.search(r"(?m)^Year[^:\n]*:([^:]*)", footer):
            years.update(map(int, re.findall(r"\b\d{4}\b", queried[1])))
        elif span := re.search(r"(?m)^Dataset:.*?(\d{4})-(\d{4})", footer):
            years.update(range(int(span[1]), int(span[2]) + 1))
    return years_held < len(years)
