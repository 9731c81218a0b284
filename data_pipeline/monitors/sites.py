"""Which site a row is from, and where that is."""

import re

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.tables.cells import Column, digits, site_id
from data_pipeline.tables.specs import column_flag
from data_pipeline.tables.table import UserTable

EVERY = ("*", "all")
"""How a user's list says every site, or every date."""
_BOUNDS = {
    "01": (30.0, 35.1, -88.6, -84.8),
    "02": (51.0, 72.0, -180.0, -129.0),
    "04": (31.2, 37.1, -114.9, -108.9),
    "05": (32.9, 36.6, -94.7, -89.5),
    "06": (32.4, 42.1, -124.6, -114.0),
    "08": (36.9, 41.1, -109.2, -101.9),
    "09": (40.9, 42.2, -73.9, -71.7),
    "80": (14.0, 32.8, -118.0, -97.0),
}
"""South, north, west and east of the places whose AQS codes need telling from serial numbers:
the states whose leading zero is easily lost, and Mexico."""
_OUTSIDE_STATES = ("02", "15", "66", "72", "78", "80", "CC")
"""Alaska, Hawaii, Guam, Puerto Rico, the Virgin Islands, Mexico and Canada."""


def positions(
    table: UserTable, given: tuple[float, float] | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's latitude and longitude: its own, or `given` if the table has neither."""
    lacking = [role for role in ("lat", "lon") if role not in table]
    if not lacking:
        return table.values("lat"), table.values("lon")
    if given is None or len(lacking) == 1:
        raise FileError(
            f"{table.name} has no column for {' or '.join(lacking)}. Say which it is with "
            f"{column_flag(lacking[0])} or, for a table of one site with neither, give "
            "--position LAT LON (position= in Python)."
        )
    return np.full(len(table), given[0]), np.full(len(table), given[1])


def site_role(table: UserTable) -> str:
    """The role of the column that tells sites apart: "number" if a code is in three parts."""
    return "number" if "number" in table else "site"


def site_codes(table: UserTable) -> Column:
    """The sites as the table writes them, in one column or EPA's three; "" where unreadable."""
    if "number" not in table:
        column = table.text("site")
        return Column([*map(site_id, column.texts)], column.codes)

    def whole_code(state: str, county: str, number: str) -> str:
        state = "CC" if state.upper() == "CC" else digits(state, 2)
        code = state + digits(county, 3) + digits(number, 4)
        return code if len(code) == 9 else ""

    return Column.combining(
        [*map(table.text, ("state", "county", "number"))], whole_code
    )


def identify_sites(
    table: UserTable, lat: np.ndarray, lon: np.ndarray, from_epa: bool
) -> tuple[Column, np.ndarray]:
    """Each row's site, and whether its AQS code puts it outside the contiguous US.

    In a user's table, a number is an AQS code only where the site lies in that code's state.
    Without a site column, each position is a site.
    """
    if site_role(table) not in table:
        return _by_position(table, lat, lon), np.zeros(len(table), bool)
    column = site_codes(table)
    names = list(column.texts)
    abroad = np.zeros(len(names), bool)
    for index, name in enumerate(names):
        if not re.fullmatch(r"(\d\d?|CC)\d{7}", name):
            continue
        code = name.zfill(9)
        state = code[:2]
        outside = state in _OUTSIDE_STATES
        is_code = "number" in table or state == "CC" or (from_epa and not outside)
        if not is_code and state in _BOUNDS:
            south, north, west, east = _BOUNDS[state]
            site_lat = lat[column.codes == index]
            site_lon = lon[column.codes == index]
            in_latitude = (south <= site_lat) & (site_lat <= north)
            is_code = any(in_latitude & (west <= site_lon) & (site_lon <= east))
        if is_code:
            names[index] = code
            abroad[index] = outside
    return Column(names, column.codes), abroad[column.codes]


def _by_position(table: UserTable, lat: np.ndarray, lon: np.ndarray) -> Column:
    """Sites take the table's names if each has one place, or else are like 40.736N 111.872W."""
    names = table.text("name")
    some_unnamed = names.missing().any()
    codes, places = pd.factorize(
        lat.round(4) + 1j * lon.round(4), use_na_sentinel=False
    )
    if not some_unnamed and pd.Series(codes).groupby(names.codes).nunique().max() == 1:
        return names
    if len(names.texts) > len(places) + some_unnamed:
        raise FileError(
            f"{table.name} has no site column, and neither its positions nor "
            f"{table.headings['name']!r} tells the sites apart. Say which column does with "
            f"{column_flag('site')}."
        )
    labels = [
        f"{place.real:.7g}N {abs(place.imag):.7g}{'W' if place.imag < 0 else 'E'}"
        for place in places
    ]
    return Column(labels, codes)
