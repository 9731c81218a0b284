"""County codes as tables give them, and moving counts onto the counties of our maps (2017)."""

from collections.abc import Collection

import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.tables.cells import digits
from data_pipeline.tables.specs import ColumnSpec, column_flag
from data_pipeline.tables.table import UserTable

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
