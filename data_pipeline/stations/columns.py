"""The columns that a table of weather may have."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from data_pipeline.covariates import COVARIATES, HIGH, LOW, VAPOUR, WIND
from data_pipeline.monitors import layouts
from data_pipeline.tables.specs import ColumnSpec, TableSpec, plain

DEW_POINT = "dewpoint"
MISSING = ("m", "missing")
_TEMPERATURE = "(2m)?(air)?(temp|temperature|t)(2m?)?"
_MEAN = "(daily)?(mean|avg|average)?({})(mean|avg|average)?"
_NAMES = {
    HIGH: f"tmmx|tasmax|tx|(daily)?((max(imum)?|high){_TEMPERATURE}|{_TEMPERATURE}(max|high)|high)",
    LOW: f"tmmn|tasmin|tn|(daily)?((min(imum)?|low){_TEMPERATURE}|{_TEMPERATURE}(min|low)|low)",
    VAPOUR: _MEAN.format("sph|specifichumidity|huss|qv?2m"),
    DEW_POINT: _MEAN.format("dewp(oint|t)?(temp|temperature)?(2m)?|tdew|td|t2mdew"),
    WIND: _MEAN.format("vs|awnd|windspeed(10m)?|wind|wspd|ws(10m)?"),
    "pr": "pr|prcp|precip|precipitation",
    "rmax": "rmax|rhmax|maxrh|rhmx",
    "rmin": "rmin|rhmin|minrh|rhmn",
}
WEATHER_ROLES = (*COVARIATES, DEW_POINT, "elevation", "hour")
"""What --column can settle in a table of weather, besides its station, place and date."""

_MARKS = "(qc|qa|qaqc|quality|q)(flag|code|status)?|flag|(is)?(in)?valid|nullcode"
_BESIDES = (
    layouts.DATE,
    layouts.LAT,
    layouts.LON,
    ColumnSpec("elevation", "elevation|elev|altitude", "number", missing=MISSING),
)
_OF_STATIONS = (
    replace(layouts.NAME, names=f"stationname|{layouts.NAME.names}"),
    replace(layouts.END, names="(end|stop)(date|day)|date(end|to)"),
    ColumnSpec("unit", "(temp|temperature)?units?"),
    ColumnSpec("quality", f"{_MARKS}|flq", otherwise=("status",)),
    ColumnSpec(
        "hour",
        "(flt|(obs|observation|reading)(time|hour)|(time|hour)(of)?(obs(erv(ation|ed))?|read(ing)?))"
        "(local|lst|utc|gmt)?",
    ),
)


def value_column(role: str) -> ColumnSpec:
    """A weather variable by its usual headings, or any other covariate by its own name."""
    names = _NAMES.get(role, re.escape(plain(role)))
    return ColumnSpec(role, names, "number", missing=MISSING, yes_no=role not in WEATHER_ROLES)


def is_temperature(name: str) -> bool:
    """Whether a user's covariate is named like the air's temperature, which warming must move.

    >>> [is_temperature(name) for name in ("TAVG", "Mean temp (F)", "Tmin", "NOx")]
    [True, True, True, False]
    """
    names = f"{_NAMES[HIGH]}|{_NAMES[LOW]}|{_MEAN.format(_TEMPERATURE)}"
    return ColumnSpec("", names).unit_in(name) is not None


def names_other_temperature(role: str, heading: str) -> bool:
    """Whether a column chosen as the high or the low is headed as the other, or as the mean.

    >>> [names_other_temperature("tmmx", heading) for heading in ("TAVG", "tmin", "Temp")]
    [True, True, False]
    """
    if role not in (HIGH, LOW):
        return False
    other = _NAMES[LOW if role == HIGH else HIGH]
    means = f"(daily)?((mean|avg|average){_TEMPERATURE}|{_TEMPERATURE}(mean|avg|average))"
    return ColumnSpec("", f"{other}|{means}").unit_in(heading) is not None


def is_humidity(name: str) -> bool:
    """Whether a covariate is named like a measure of humidity, which moves when `sph` does."""
    names = [_NAMES[role] for role in (VAPOUR, DEW_POINT, "rmax", "rmin")]
    others = _MEAN.format("rh(2m|um|av)?|vpd|.*humid.*")
    return ColumnSpec("", "|".join([*names, others])).unit_in(name) is not None


def choices(names: Iterable[str], columns: Mapping[str, str]) -> dict[str, str]:
    """--column's choices. A user's covariate is the column spelled like it, if there is one."""
    return {name: name for name in names if name not in WEATHER_ROLES} | dict(columns)


def roles_in(header: Sequence[str], names: Sequence[str], columns: Mapping[str, str]) -> list[str]:
    """Which of these variables a header has a column for. A dew point gives `sph`."""
    spec = TableSpec("", [value_column(role) for role in (*names, DEW_POINT)])
    found = spec.match(header, choices(names, columns))
    return [name for name in names if name in found or (name == VAPOUR and DEW_POINT in found)]


def station_spec(
    header: Sequence[str], names: Sequence[str], columns: Mapping[str, str], *, of_monitors: bool
) -> TableSpec:
    """The columns to read for these variables. A monitor table's flags are about its pollutant."""
    values = [value_column(role) for role in (*names, *[DEW_POINT] * (VAPOUR in names))]
    # NOAA follows each column with one of flags, such as TMAX_ATTRIBUTES.
    flags = [ColumnSpec(f"{c.role} flags", f"({c.names})?attributes") for c in values]
    for column in values:
        own = f"({column.names})({_MARKS}|status)|({_MARKS})({column.names})"
        flags.append(ColumnSpec(f"{column.role} marks", own))
    others = (layouts.NAME,) if of_monitors else _OF_STATIONS
    site = layouts.site_columns(header, columns)
    return TableSpec("a table of weather", [*site, *_BESIDES, *values, *flags, *others])


STATIONS = station_spec([], tuple(COVARIATES), {}, of_monitors=False)
"""Enough to find the header."""
