"""Baseline death rates by county, from a CDC WONDER export or a user's table.

A table of people, or of any other weight, by county. The Census Bureau's is one.

What the heading of a column of people or deaths says of its numbers.

County codes as tables give them, and moving counts onto the counties of our maps (2017).
"""

import os
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from data_pipeline.download.cache import download_all
from data_pipeline.download.remotes import Remote
from data_pipeline.errors import FileError
from data_pipeline.notes import some
from data_pipeline.sources import Sources, is_url
from data_pipeline.tables.cells import digits
from data_pipeline.tables.containers import open_sheets
from data_pipeline.tables.sheets import Sheet
from data_pipeline.tables.specs import ColumnSpec, TableSpec, column_flag, plain
from data_pipeline.tables.table import UserTable, read_headers, read_table

# Any of these may hold something else: REGION is 1 to 4 in the Census Bureau's files, and County
# is a name in CDC's. So each is read, and the one whose codes are counties is taken.
CODE_COLUMNS = (
    ColumnSpec("fips", "fips|fipscode|stcofips", "code"),
    ColumnSpec("geoid", "geoid", "code", otherwise=("geoid20", "geoid10")),
    ColumnSpec("county_code", "countyfips(code)?", "code", otherwise=("countycode|countyfp",)),
    *(ColumnSpec(name, name) for name in ("region", "code", "id", "county")),
    ColumnSpec("state", "state(fp|fips|code|fipscode)", "code", otherwise=("state",)),
)
NOT_MAPPED = ("02", "15", "60", "66", "69", "72", "78")
"""Alaska, Hawaii and the territories."""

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
RENAMED = {"12025": "12086", "46113": "46102", "51515": "51019", "51560": "51005"}
"""Dade, Shannon, and the cities of Bedford and Clifton Forge."""


def county_codes(table: UserTable, known: Collection[str]) -> pd.Series:
    """Each row's five-digit code, or else its cell as written. `known` are the mapped counties."""
    options = {}
    for role in [column.role for column in CODE_COLUMNS[:-1] if column.role in table]:
        cells = table.text(role)
        options[role] = pd.Series(cells.map(lambda text: digits(text, 5) or text, object))
        if "state" in table and role.startswith("county"):
            state = table.text("state").map(lambda text: digits(text, 2), object)
            joined = pd.Series(state + cells.map(lambda text: digits(text, 3), object))
            options[f"state, {role}"] = joined.where(joined.str.len() == 5, options[role])
    counties = [*known, *PLANNING_REGIONS, *RENAMED]
    best = max(
        options.values(), key=lambda codes: codes[codes.isin(counties)].nunique(), default=None
    )
    if best is None or not best.isin(counties).any():
        raise FileError(
            f"No code in {table.name} names a county of the contiguous US. Give a column `fips` of "
            f"five-digit county codes, or say which it is with {column_flag('fips')}."
        )
    return best


def is_mapped(codes: pd.Series, known: Collection[str]) -> pd.Series:
    return codes.isin([*known, *PLANNING_REGIONS, *RENAMED])


def unmatched(codes: pd.Series, known: Collection[str]) -> tuple[str, ...]:
    """The codes that name no county, but for states' totals (county 000) and states not mapped."""
    expected = codes.str.fullmatch(rf"\d\d000|({'|'.join(NOT_MAPPED)})\d{{3}}")
    return tuple(codes[~is_mapped(codes, known) & ~expected].replace("", "(blank)").unique())


def check_once(table: UserTable, keys: pd.DataFrame, advice: str) -> None:
    """Refuse a second row with the same keys, of which the first is the county's code."""
    if (again := keys.duplicated().to_numpy()).any():
        row = int(again.argmax())
        raise FileError(
            f"County {keys.iloc[row, 0]} comes again on row {table.lines[row]} of {table.name}. "
            + advice
        )


def on_mapped_counties(counts: pd.DataFrame) -> pd.DataFrame:
    """Counts indexed by code, added up in the counties of 2017. Totals are kept.

    >>> counts = pd.DataFrame({"people": [1000, 7, 3]}, ["09190", "51019", "51515"])
    >>> on_mapped_counties(counts)["people"].to_dict()
    {'09001': 952.0, '09005': 48.0, '51019': 10.0}
    """
    homes = PLANNING_REGIONS | {old: {new: 1.0} for old, new in RENAMED.items()}
    parts = [
        (row, home, share)
        for row, code in enumerate(counts.index)
        for home, share in homes.get(code, {code: 1.0}).items()
    ]
    rows, codes, shares = map(list, zip(*parts, strict=True))
    return counts.iloc[rows].mul(shares, axis=0).groupby(codes).sum()


LABEL_COLUMNS = (
    ColumnSpec("unit", "units?"),
    ColumnSpec("measure", "measure", otherwise=("(rate|datavalue)?type", "metric", "indicator")),
)
"""Columns that say in each row what a heading might have said."""
_SIZES = {
    "ten": 10,
    **dict.fromkeys(("hundred", "hundreds"), 100),
    **dict.fromkeys(("k", "thousand", "thousands", "thous", "thou", "mille"), 1000),
    **dict.fromkeys(("mn", "mil", "million", "millions"), 1_000_000),
}
_SIZE = rf"\b(?:1000+|0{{3}}|0{{6}}|{'|'.join(_SIZES)})\b"
_SIZE_PHRASE = re.compile(rf"(?:\b\d{{1,3}} )?{_SIZE}(?: {_SIZE})*(?: s\b)?")
_BASE = re.compile(rf"(?:[1-9]\d*\b|{_SIZE})(?: {_SIZE})*")
_COUNT = r"\d+|two|three|four|five|six|seven|eight|nine|ten|multi"
_YEAR = r"\b(?:19|20)\d\d\b"
_SPAN = re.compile(
    rf"{_YEAR}(?: (?:to|through|and))? (?:{_YEAR}|\d\d\b)|\b(?:{_COUNT}) (?:years?|yrs?)\b"
)
_YEARLY = re.compile(r"\b(?:(?:per|a|each) (?:year|yr|annum)|annual|yearly|average|avg|mean)\b")
_GROUP = re.compile(
    r"\b(?:(?:ages?|aged|over|under) )+\d{1,2}\b(?: (?:to )?\d{1,2}\b)?(?: (?:and|or) \w+)?"
    r"(?: years?)?|\b\d{1,2} (?:years? )?(?:plus|up|(?:and|or) (?:over|older|up))\b"
    r"|(?<!\d )\b\d{1,2} (?:to )?\d{1,2}\b(?! \d)(?: years?)?"
    r"|\b(?:adults?|child|children|infants?|elderly|seniors?|(?:fe)?males?|(?:wo)?men"
    r"|white|black|asian|hispanic|urban|rural)\b"
)
_RATIO = re.compile(
    r"\b(?:per|percent|percentage|pct|share|proportion|fraction|ratio|index|rank|density|dens"
    r"|change|chg|growth|log|sq)\b|density|percent|per(?:sq|km|mi)"
)
_ADJUSTED = re.compile(r"adj|standardi[sz]ed|\b(?:aa|aa[dm]?r|as[dm]?r|smr)\b")
_HARMLESS = re.compile(
    rf"{_YEAR}|\b(?:all (?:ages?|causes?|sexes)|both sexes|total|count|number|no|n|crude|deaths?"
    r"|people|persons?|residents?|inhabitants|population|pop|estimates?|estimated|est|census|acs"
    r"|vintage|decennial|final|nchs|cy|by (?:county of )?residence|all races"
    r"|projected|projection|(?:1 )?(?:july|april)(?: 1)?|mid|years?|sum|summed|rate|in|of"
    r"|as|x|and)\b"
)


@dataclass(frozen=True)
class Heading:
    """A heading, and the qualifiers in it.

    >>> Heading("Population ('000s)").size, Heading("pop_65+").group
    (1000, '65 plus')
    >>> Heading("Deaths (2018-22)").spans_years, Heading("Deaths (COPD, 2020)").unexplained
    (True, 'copd')
    """

    text: str

    @classmethod
    def of(cls, table: UserTable, role: str, is_county: np.ndarray) -> Self:
        """A column's heading, with any words under it before the first county: a row of units."""
        cells = (table.text(role).text(row) for row in range(is_county.argmax()))
        units = [cell for cell in cells if re.search(r"[^\W\d_]|[%‰]|^\W+000", cell)]
        return cls(" ".join([table.headings[role], *units]))

    @property
    def size(self) -> int:
        """How many one unit stands for: 1,000 in "thousands". The Census Bureau's POP100 is 1."""
        counted = _without_periods(_words(self.text)).partition("per ")[0]
        phrase = _SIZE_PHRASE.search(counted)
        return _size(phrase[0]) if phrase else 1

    @property
    def base(self) -> int | None:
        """How many people a rate is for, or None if the heading does not say.

        >>> [Heading(text).base for text in ("Rate (per million)", "deaths_per_100k", "Rate, %")]
        [1000000, 100000, 100]
        """
        words = _without_periods(_words(self.text))
        if re.search(r"\b(percent|pct)\b", words):
            return 100
        if re.search(r"\bper (capita|person|head)\b", words):
            return 1
        if "per " in words:
            phrase = _BASE.match(words.partition("per ")[2])
        else:
            phrase = _SIZE_PHRASE.search(words)
        return _size(phrase[0]) if phrase else None

    @property
    def is_ratio(self) -> bool:
        """Whether it holds a density, a share, a rate or a change, and so no count."""
        return bool(_RATIO.search(_YEARLY.sub("", _words(self.text))))

    @property
    def is_adjusted(self) -> bool:
        """Whether it is adjusted to a standard population."""
        return bool(_ADJUSTED.search(_words(self.text)))

    @property
    def spans_years(self) -> bool:
        """Whether it names several years, and does not say that it is for one of them."""
        return not self.is_yearly and bool(_SPAN.search(_GROUP.sub("", _words(self.text))))

    @property
    def is_yearly(self) -> bool:
        """Whether it says that it is for an average year."""
        return bool(_YEARLY.search(_words(self.text)))

    @property
    def is_person_years(self) -> bool:
        """Whether it says that people are summed over years."""
        return bool(re.search(r"person ?years|\bsum(med)?\b", _words(self.text)))

    @property
    def is_part_of_year(self) -> bool:
        """Whether it is for a period shorter than a year."""
        periods = r"\b(daily|weekly|monthly|quarterly|partial|per (day|week|month|quarter))\b"
        return bool(re.search(periods, _words(self.text)))

    @property
    def group(self) -> str:
        """The words that limit it to some people, or ""."""
        return ", ".join(_GROUP.findall(_words(self.text)))

    @property
    def unexplained(self) -> str:
        """The words in its brackets that mean nothing known, or ""."""
        words = _words(" ".join(re.findall(r"[(\[](.*)[)\]]", self.text)))
        words = re.sub(rf"per {_BASE.pattern}|{_SIZE_PHRASE.pattern}", "", _without_periods(words))
        words = re.sub(r"\b(per|percent|pct|capita|head)\b", "", words)
        return " ".join(_HARMLESS.sub("", words).split())


def check_context(table: UserTable, headings: Mapping[str, Heading]) -> None:
    """Refuse a title, or a column of labels, that qualifies the numbers where no heading does."""
    texts = [table.sheet.title]
    for column in LABEL_COLUMNS:
        texts += table.text(column.role).texts
    for text in texts:
        if (
            "rate" in headings
            and Heading(text).is_adjusted
            and "crude" not in _words(headings["rate"].text)
        ):
            raise FileError(
                f"{table.name} says {text[:80]!r}, and an age-adjusted rate does not give a "
                "county's deaths. Give deaths and population, or a column headed `crude rate`."
            )
        counted = "population" in headings and headings["population"].size == 1
        if counted and re.search(r"(?<!per )\b(thousands|millions|000 s)\b", _words(text)):
            raise FileError(
                f"{table.name} says {text[:80]!r}. If that is the unit of its people, put it in "
                "the heading, as in `population (thousands)`. If not, delete it."
            )


def _words(text: str) -> str:
    """Lower-case words and numbers, with signs spelled out and thousands closed up."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text.replace("10⁵", "100000"))
    text = unicodedata.normalize("NFKC", text).lower()
    text = re.sub(r"\b\d\d?/\d\d?/(?=\d{4})|(?<=population) per county", "", text)
    text = re.sub(r"\b(un|no[tn][\W_]*(age[\W_]*)?)adjusted", "crude", text)
    text = re.sub(r"\b(pop(ulation)?)(?=(k|thousands?|millions?)\b)", r"\1 ", text)
    text = re.sub(r"(?:10\^|1e\+?0?)(\d)\b", lambda power: str(10 ** int(power[1])), text)
    text = re.sub(r"(?<!\d{4})(?<=\d)[,.' _](?=000(?!\d))", "", text)
    signs = {"%": "percent", "‰": "per 1000", "/": "per", "+": "plus", "≥": "over", ">": "over"}
    for sign, word in signs.items():
        text = text.replace(sign, f" {word} ")
    text = re.sub(r"(?<=\d{4}) per (?=\d\d(\d\d)?\b)(?!10)", " ", text)  # 2021/22 is two years
    text = re.sub(r"\b1 ?m\b", "million", text)
    text = re.sub(r"per(?=capita|million|thousand)", "per ", text)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", text))


def _without_periods(words: str) -> str:
    """Without ages and years, whose numbers are no unit."""
    for pattern in (_GROUP, _SPAN, _YEARLY):
        words = pattern.sub("", words)
    return words


def _size(phrase: str) -> int:
    """The number in words such as "100 k", "thousands" or "000 s"."""
    size = 1
    for word in phrase.removesuffix(" s").split():
        size *= _SIZES.get(word) or int(word) or 10 ** len(word)
    return size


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
_GROUP_COLUMN = re.compile(r"(?i)[^:]*\b(ages?|gender|sex|race|hispanic|education)\b[^:]*:")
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
        [line for line in query if _GROUP_COLUMN.match(line)]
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
