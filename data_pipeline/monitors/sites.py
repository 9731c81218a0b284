"""Which site a row is from, and where that is."""

import re

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.tables.cells import Column, digits, site_id
from data_pipeline.tables.specs import column_flag
from data_pipeline.tables.table import UserTable

# South, north, west and east of the places whose AQS codes need telling from serial numbers:
# the states whose leading zero is easily lost, and Mexico.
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
_OUTSIDE_STATES = ("02", "15", "66", "72", "78", "80", "CC")


def positions(table: UserTable, given: tuple[float, float] | None) -> tuple[np.ndarray, np.ndarray]:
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


def site_codes(table: UserTable) -> Column:
    """The sites as the table writes them, in one column or EPA's three; "" where unreadable."""
    if "number" not in table:
        column = table.text("site")
        return Column([site_id(text) for text in column.texts], column.codes)
    states, counties, numbers = (table.text(role) for role in ("state", "county", "number"))
    shape = [len(column.texts) for column in (states, counties, numbers)]
    codes, keys = pd.factorize(
        np.ravel_multi_index([states.codes, counties.codes, numbers.codes], shape)
    )
    sites = [
        ("CC" if states.texts[s].upper() == "CC" else digits(states.texts[s], 2))
        + digits(counties.texts[c], 3)
        + digits(numbers.texts[n], 4)
        for s, c, n in zip(*np.unravel_index(keys, shape), strict=True)
    ]
    return Column([site if len(site) == 9 else "" for site in sites], codes)


def sites(
    table: UserTable, lat: np.ndarray, lon: np.ndarray, from_epa: bool
) -> tuple[Column, np.ndarray]:
    """Each row's site, and whether its AQS code puts it outside the contiguous US.

    In a user's table, a number is an AQS code only where the site lies in that code's state.
    Without a site column, each position is a site.
    """
    if "site" not in table and "number" not in table:
        return _by_position(table, lat, lon), np.zeros(len(table), bool)
    column = site_codes(table)
    names, abroad = list(column.texts), np.zeros(len(column.texts), bool)
    for at, name in enumerate(names):
        if re.fullmatch(r"(\d\d?|CC)\d{7}", name):
            code = name.zfill(9)
            state, outside = code[:2], code[:2] in _OUTSIDE_STATES
            trusted = "number" in table or state == "CC" or (from_epa and not outside)
            if not trusted and state in _BOUNDS:
                rows = column.codes == at
                trusted = _lies_in(state, lat[rows], lon[rows])
            if trusted:
                names[at], abroad[at] = code, outside
    return Column(names, column.codes), abroad[column.codes]


def _lies_in(state: str, lat: np.ndarray, lon: np.ndarray) -> bool:
    south, north, west, east = _BOUNDS[state]
    return bool(((south <= lat) & (lat <= north) & (west <= lon) & (lon <= east)).any())


def _by_position(table: UserTable, lat: np.ndarray, lon: np.ndarray) -> Column:
    """Sites take the table's names if each has one place, or else are like 40.736N 111.872W."""
    named = table.text("name")
    codes, places = pd.factorize(np.round(lat, 4) + 1j * np.round(lon, 4), use_na_sentinel=False)
    if not named.missing().any() and pd.Series(codes).groupby(named.codes).nunique().max() == 1:
        return named
    if len(named.texts) > len(places) + named.missing().any():
        raise FileError(
            f"{table.name} has no site column, and neither its positions nor "
            f"{table.headings['name']!r} tells the sites apart. Say which column does with "
            f"{column_flag('site')}."
        )
    return Column(
        [f"{p.real:.7g}N {abs(p.imag):.7g}{'W' if p.imag < 0 else 'E'}" for p in places], codes
    )
