"""The conventions of tables of weather: their headings, their layouts and their units.

A table has a column for each variable, or a row for each element (such as TMAX and TMIN), as GHCN
daily has in its .dly files and its CSV files "by station". The second is read as if it were the
first.

A column's unit is what its heading states, or else --weather-unit. Failing both, it is the only
unit in which the values could be weather of the contiguous US. If there are two, the reading stops.
"""

import gzip
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from data_pipeline.covariates import COVARIATES, HIGH, LOW, TEMPERATURES, VAPOUR, WIND
from data_pipeline.errors import DamagedFileError, FileError
from data_pipeline.files import unreadable
from data_pipeline.hourly.clocks import ZONE_COLUMNS
from data_pipeline.hourly.stamps import TIME
from data_pipeline.monitors.layouts import DATE, END, LAT, LON, NAME, site_columns
from data_pipeline.notes import unique
from data_pipeline.tables.cells import ALL_ROWS, Column, decoded, is_missing
from data_pipeline.tables.sheet import Sheet, frame_sheet
from data_pipeline.tables.specs import ColumnSpec, TableSpec, alphanumeric, is_named, spellings
from data_pipeline.tables.table import UserTable
from data_pipeline.units import TENTHS, TO_CELSIUS, conversion, in_summer, station_temperature_unit
from data_pipeline.vapour import SEA_LEVEL_HPA, saturation_pressure

# Headings. Each pattern is matched to a whole heading, in lower case and without punctuation.
DEW_POINT = "dewpoint"
HOURLY_HUMIDITY = "hourly rh"
WEATHER_ROLES = (*COVARIATES, DEW_POINT, "elevation", "hour")
"""What --column can settle in a table of weather, besides its station, place and date."""
MISSING = ("m", "missing")
_TEMPERATURE = "(2m)?(air|drybulb)?(temp|temperature|t)(2m?)?"
_MEAN = "(daily)?(mean|avg|average)?({})(mean|avg|average)?"
_HEADINGS = {
    HIGH: f"tmmx|tasmax|tx|(daily)?((max(imum)?|high){_TEMPERATURE}|{_TEMPERATURE}(max|high)|high)",
    LOW: f"tmmn|tasmin|tn|(daily)?((min(imum)?|low){_TEMPERATURE}|{_TEMPERATURE}(min|low)|low)",
    VAPOUR: _MEAN.format("sph|specifichumidity|huss|qv?2m"),
    DEW_POINT: _MEAN.format("dewp(oint|t)?(temp|temperature)?(2m)?|tdew|td|t2mdew"),
    WIND: _MEAN.format("vs|awnd|windspeed(10m)?|wind|wspd|ws(10m)?"),
    "pr": "pr|prcp|precip|precipitation",
    "rmax": "rmax|rhmax|maxrh|rhmx",
    "rmin": "rmin|rhmin|minrh|rhmn",
}
HOURLY_HEADINGS = {
    HIGH: f"(hourly)?(outdoor|ambient)?{_MEAN.format(f'{_TEMPERATURE}|airt|tair|t2m?|tmp')}",
    DEW_POINT: f"hourly({_HEADINGS[DEW_POINT]})",
    WIND: f"hourly({_HEADINGS[WIND]})|windspeed(resultant|scalar)",
    HOURLY_HUMIDITY: _MEAN.format("(hourly)?(rel(ative)?)?humidity(2m)?|rh(2m|um)?|relh"),
}
"""What stands in for a daily column in an hourly table. Its temperature also gives the low."""
SPELLED_OUT = {
    # The Iowa Environmental Mesonet's airport observations.
    "station valid": {
        "valid": "time",
        "tmpf": "temperature (°F)",
        "tmpc": "temperature (°C)",
        "dwpf": "dew point (°F)",
        "dwpc": "dew point (°C)",
        "sknt": "wind speed (knots)",
        "sped": "wind speed (mph)",
    },
}
"""By headings that tell a layout, what its other headings stand for."""
_MARKS = "(qc|qa|qaqc|quality|q)(flag|code|status)?|flag|(is)?(in)?valid|nullcode"
_OF_ANY_TABLE = (
    DATE,
    LAT,
    LON,
    ColumnSpec("elevation", "elevation|elev|altitude", "number", missing=MISSING),
    TIME,
    *ZONE_COLUMNS,
)
_OF_STATIONS = (
    replace(NAME, names=f"stationname|{NAME.names}"),
    replace(END, names="(end|stop)(date|day)|date(end|to)"),
    ColumnSpec("unit", "(temp|temperature)?units?"),
    ColumnSpec("quality", f"{_MARKS}|flq|qualifiers?", otherwise=("status",)),
    ColumnSpec(
        "hour",
        "(flt|(obs|observation|reading)(time|hour)|(time|hour)(of)?(obs(erv(ation|ed))?|read(ing)?))"
        "(local|lst|utc|gmt)?",
    ),
)

# Layouts with a row for each element.
MOST_ELEMENTS = 500
STATION_ID = r"[A-Z]{2}[0-9A-Z]{9}"
_NOAA_ELEMENT = "element|elem|datatype(id)?"
_ANY_ELEMENT = (
    "(variable|var|parameter|param|measure(ment)?|element|obs(ervation)?)"
    "(name|code|id|type)?|metric|key|type|stat(istic)?"
)
_ELEMENT_ROWS = TableSpec(
    "a table with a row for each element",
    [
        ColumnSpec("element", _NOAA_ELEMENT, otherwise=("parameter(name)?", _ANY_ELEMENT)),
        ColumnSpec("value", "(data|obs)?value|val|result|reading|samplemeasurement"),
        ColumnSpec("unit", "units?|uom|unitsofmeasure"),
    ],
)
_GHCN_FIELDS = ["STATION", "DATE", "ELEMENT", "VALUE", "M_FLAG", "Q_FLAG", "S_FLAG", "OBS_TIME"]
_BY_STATION = re.compile(rf"(ID,DATE,ELEMENT,DATA_VALUE,.*\s+)?{STATION_ID},\d{{8}},\w{{4}},")
_DLY = re.compile(rf"{STATION_ID}\d{{6}}[A-Z]\w{{3}}[ \d-]{{5}}")

# Units.
SUMMER_HIGHS = (10.0, 48.0)
"""°C. The usual high of June to August, from Mount Washington's to Death Valley's."""
COOLEST_SUMMER_IN_TENTHS = 125
"""Below this, Death Valley in °F would pass for tenths of a degree."""
FEWEST_SUMMER_DAYS = 10
MOST_IMPOSSIBLE = 0.05
"""The share of the highs that may be impossible in a unit that they are taken to be in."""
_NOAA_WINDS = ("awnd", "dailyaveragewindspeed", "hourlywindspeed")
_NOAA_UNITS = {
    "°F": dict.fromkeys(_NOAA_WINDS, "mph") | {"prcp": "inch"},
    "°C": dict.fromkeys(_NOAA_WINDS, "m/s") | {"prcp": "mm"},
    TENTHS: {"awnd": "0.1 m/s", "prcp": "0.1 mm"},
}
"""By the unit of the temperatures, those of NOAA's other columns."""
_INFERRED = "the only unit that fits its values"


@dataclass(frozen=True)
class ColumnUnit:
    """A column's unit, and why it is taken for that. The covariate is value × scale + offset."""

    name: str
    reason: str = ""
    scale: float = 1.0
    offset: float = 0.0

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.name, self.reason]))


def value_column(role: str) -> ColumnSpec:
    """A weather variable by its usual headings, or any other covariate by its own name."""
    names = _HEADINGS.get(role, re.escape(alphanumeric(role)))
    return ColumnSpec(role, names, "number", missing=MISSING, yes_no=role not in WEATHER_ROLES)


def station_spec(
    header: Sequence[str], names: Sequence[str], columns: Mapping[str, str], *, of_monitors: bool
) -> TableSpec:
    """The columns to read for these variables. A monitor table's flags are about its pollutant."""
    values = [value_column(role) for role in names]
    if VAPOUR in names:
        values += [value_column(DEW_POINT), replace(value_column(HOURLY_HUMIDITY), yes_no=False)]
    # NOAA follows each column with one of flags, such as TMAX_ATTRIBUTES.
    flags = [ColumnSpec(f"{value.role} flags", f"({value.names})?attributes") for value in values]
    for value in values:
        name = value.names
        if value.role in columns:  # "Temp (°F)" may have "temp_flag"
            name += "".join(f"|{re.escape(text)}" for text in spellings(columns[value.role]))
        marks = f"({name})({_MARKS}|status)|({_MARKS})({name})"
        flags.append(ColumnSpec(f"{value.role} marks", marks))
    others = (NAME,) if of_monitors else _OF_STATIONS
    site = site_columns(header, columns)
    return TableSpec("a table of weather", [*site, *_OF_ANY_TABLE, *values, *flags, *others])


STATIONS = station_spec([], tuple(COVARIATES), {}, of_monitors=False)
"""Enough to find the header of any table of weather."""


def column_choices(names: Iterable[str], columns: Mapping[str, str]) -> dict[str, str]:
    """--column's choices. A user's covariate is the column spelled like it, if there is one."""
    return {name: name for name in names if name not in WEATHER_ROLES} | dict(columns)


def roles_in(header: Sequence[str], names: Sequence[str], columns: Mapping[str, str]) -> list[str]:
    """Which of these variables a header has a column for. A dew point gives `sph`."""
    spec = TableSpec("", [value_column(role) for role in (*names, DEW_POINT, HOURLY_HUMIDITY)])
    roles = spec.match(header, column_choices(names, columns))
    has_vapour = DEW_POINT in roles or HOURLY_HUMIDITY in columns
    return [name for name in names if name in roles or (name == VAPOUR and has_vapour)]


def is_temperature(name: str) -> bool:
    """Whether a user's covariate is named like the air's temperature, which warming must move.

    >>> [is_temperature(name) for name in ("TAVG", "Mean temp (F)", "Tmin", "NOx")]
    [True, True, True, False]
    """
    return is_named(name, f"{_HEADINGS[HIGH]}|{_HEADINGS[LOW]}|{_MEAN.format(_TEMPERATURE)}")


def names_other_temperature(role: str, heading: str) -> bool:
    """Whether a column chosen as the high or the low is headed as the other, or as the mean.

    >>> [names_other_temperature("tmmx", heading) for heading in ("TAVG", "tmin", "Temp")]
    [True, True, False]
    """
    other = _HEADINGS[LOW if role == HIGH else HIGH]
    mean = f"(daily)?((mean|avg|average){_TEMPERATURE}|{_TEMPERATURE}(mean|avg|average))"
    return role in TEMPERATURES and is_named(heading, f"{other}|{mean}")


def is_humidity(name: str) -> bool:
    """Whether a covariate is named like a measure of humidity, which moves when `sph` does."""
    known = [_HEADINGS[role] for role in (VAPOUR, DEW_POINT, "rmax", "rmin")]
    return is_named(name, "|".join([*known, _MEAN.format("rh(2m|um|av)?|vpd|.*humid.*")]))


def ghcn_sheet(path: Path) -> Sheet | None:
    """The table of a .dly file or of a CSV "by station"; None for any other file."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            start = decoded(stream.read(200))
            stream.seek(0)
            if by_station := _BY_STATION.match(start):
                header = 0 if by_station[1] else None
                rows = pd.read_csv(stream, names=_GHCN_FIELDS, header=header, dtype=str)
            elif _DLY.match(start):
                rows = _dly_rows(pd.Series(decoded(stream.read()).splitlines()))
            else:
                return None
    except (gzip.BadGzipFile, EOFError, ValueError) as error:
        raise DamagedFileError(
            f"{path} is truncated or damaged ({error}).", "Download it again."
        ) from None
    except OSError as error:
        raise unreadable(path, error) from None
    rows["unit"] = rows["ELEMENT"].map({"TMAX": TENTHS, "TMIN": TENTHS})
    return frame_sheet(rows, str(path), "value")


def spelled_out(sheet: Sheet) -> Sheet:
    """The same sheet, with the headings of a layout in `SPELLED_OUT` as they are there."""
    names = [*map(alphanumeric, sheet.header)]
    for signature, meanings in SPELLED_OUT.items():
        if set(signature.split()) <= set(names) and len(meanings.keys() & names) > 1:
            return replace(sheet, header=[*map(meanings.get, names, sheet.header)])
    return sheet


def with_element_columns(sheet: Sheet, names: Sequence[str], columns: Mapping[str, str]) -> Sheet:
    """The same rows, with each value in a column headed by its element and its unit.

    A sheet of any other layout is returned as it is.
    """
    roles = _ELEMENT_ROWS.match(sheet.header)
    chosen = [
        heading
        for role, heading in columns.items()
        if role in COVARIATES and alphanumeric(heading) in map(alphanumeric, sheet.header)
    ]
    if "value" not in roles and chosen:
        roles = _ELEMENT_ROWS.match(sheet.header, {"value": chosen[0]})
    if "element" not in roles or "value" not in roles:
        return sheet
    element = roles["element"][0]
    value = roles["value"][0]
    replaced = sorted(matches[0].position for matches in roles.values())
    cells, _ = sheet.read(replaced)
    labels = cells[element.position].map()
    if "unit" in roles:
        labels += cells[roles["unit"][0].position].map(_in_brackets)
    else:
        labels += _in_brackets(value.unit)
    headings = unique(labels)
    from_noaa = is_named(element.heading, _NOAA_ELEMENT)
    if len(headings) > MOST_ELEMENTS:
        return sheet
    has_hours = any(is_named(heading, "|".join(HOURLY_HEADINGS.values())) for heading in headings)
    if not (from_noaa or has_hours or roles_in(headings, [*COVARIATES, *names], columns)):
        return sheet

    def of_element(heading: str, cells: dict[int, Column]) -> Column:
        values = cells[value.position]
        codes = np.where(labels == heading, values.codes.astype(int), len(values.texts))
        return Column([*values.texts, ""], codes).select(ALL_ROWS)

    sheet = sheet.with_columns(
        replaced, {heading: partial(of_element, heading) for heading in headings}
    )
    sheet.value_heading = value.heading
    if from_noaa:
        sheet.header = [
            "station" if alphanumeric(heading) == "id" else heading for heading in sheet.header
        ]
    return sheet


def unit_of_highs(
    table: UserTable, highs: np.ndarray, dates: np.ndarray, given: str | None, from_noaa: bool
) -> ColumnUnit:
    """The unit of a table's daily highs, which its other temperatures share if they state none."""
    if stated := _stated_temperature(table, HIGH) or _stated_temperature(table, LOW):
        return _temperature(stated)
    if given:
        return _temperature(given, "from --weather-unit")
    known = np.isfinite(highs)
    summer = highs[known & in_summer(dates)]
    highs = highs[known]
    candidates = ["°C", "°F"]
    if not from_noaa:
        candidates.append("K")
    if (highs % 1 == 0).all():
        candidates.append(TENTHS)
    possible = [name for name in candidates if _could_be(name, highs, summer)]
    if len(possible) != 1:
        verdict = f"could be {' or '.join(possible)}" if possible else "fit no one unit"
        raise FileError(
            f"The column {table.headings[HIGH]!r} of {table.name} states no unit, and its values "
            f"({highs.min():g} to {highs.max():g}) {verdict}. Say which with --weather-unit C, F, "
            "K or tenths, or in the heading, as in 'High (°F)'."
        )
    return _temperature(possible[0], _INFERRED)


def unit_of(
    table: UserTable, role: str, values: np.ndarray, highs: ColumnUnit | None, given: str | None
) -> ColumnUnit:
    """The unit of any column but the highs. A user's own covariate stays as it is."""
    heading = table.headings[role]
    stated = table.units[role]
    if role in (LOW, DEW_POINT):
        if name := _stated_temperature(table, role):
            return _temperature(name)
        if highs:
            return _temperature(highs.name, "as the highs")
        if given:
            return _temperature(given, "from --weather-unit")
    elif role not in COVARIATES:
        return ColumnUnit(stated)
    elif stated:
        return _converting(table, role, stated)
    elif role == VAPOUR:
        name = "kg/kg" if np.nanmedian(values) <= COVARIATES[role].limits[1] else "g/kg"
        return _converting(table, role, name, _INFERRED)
    elif highs and (name := _NOAA_UNITS.get(highs.name, {}).get(alphanumeric(heading))):
        return _converting(table, role, name, f"as NOAA gives it with {highs.name}")
    elif alphanumeric(heading) == role or role not in (WIND, "pr", "vpd"):
        return ColumnUnit(COVARIATES[role].unit, "as in gridMET")
    example = COVARIATES.get(role, COVARIATES[LOW]).unit
    raise FileError(
        f"The column {heading!r} of {table.name} states no unit. Add it to the heading, as in "
        f"'{heading} ({example})'."
    )


def specific_humidity(
    celsius: np.ndarray, metres: np.ndarray, percent: np.ndarray | float = 100
) -> np.ndarray:
    """kg/kg from a dew point, or a temperature and its relative humidity, at some height.

    It is 0.622 e / (p − 0.378 e), with the vapour pressure e by the Magnus formula, and the
    standard atmosphere's pressure p.

    >>> specific_humidity(np.array([20.0, 20.0]), np.array([0, 1500])).round(4).tolist()
    [0.0145, 0.0174]
    """
    vapour = saturation_pressure(celsius) * (percent / 100)
    pressure = SEA_LEVEL_HPA * (1 - 2.25577e-5 * metres) ** 5.25588
    return 0.622 * vapour / (pressure - 0.378 * vapour)


def _dly_rows(lines: pd.Series) -> pd.DataFrame:
    """A line is a month of one element: 21 characters, then 5 and three flags for each day."""
    days = [
        pd.DataFrame(
            {
                "STATION": lines.str[:11],
                "DATE": lines.str[11:17] + f"{day:02d}",
                "ELEMENT": lines.str[17:21],
                "VALUE": lines.str[at : at + 5].str.strip(),
                "Q_FLAG": lines.str[at + 6 : at + 7].str.strip(),
            }
        )
        for day, at in enumerate(range(21, 269, 8), 1)
    ]
    rows = pd.concat(days)
    return rows[~rows["VALUE"].isin(["-9999", ""])].reset_index(drop=True)


def _in_brackets(unit: str) -> str:
    return "" if is_missing(unit) else f" ({unit})"


def _stated_temperature(table: UserTable, role: str) -> str | None:
    """The unit in a heading, or in a column of units. Any other note in brackets is no unit."""
    if name := station_temperature_unit(table.units.get(role, "")):
        return name
    texts = list(filter(None, table.text("unit").texts))
    names = set(map(station_temperature_unit, texts))
    if None in names or len(names) > 1:
        raise FileError(
            f"The column {table.headings['unit']!r} of {table.name} has {', '.join(texts[:4])}, "
            "not one unit of temperature. Convert the rows to one, and put it in the heading."
        )
    return names.pop() if names else None


def _could_be(unit: str, highs: np.ndarray, summer: np.ndarray) -> bool:
    """Whether daily highs, and those of them in summer, are plausible in this unit."""
    scale, offset = TO_CELSIUS[unit]
    lowest, highest = COVARIATES[HIGH].limits
    celsius = highs * scale + offset
    if np.mean((celsius < lowest) | (celsius > highest)) > MOST_IMPOSSIBLE:
        return False
    if len(summer) < FEWEST_SUMMER_DAYS:
        return True
    usual = float(np.median(summer))
    if unit == TENTHS and usual < COOLEST_SUMMER_IN_TENTHS:
        return False
    return SUMMER_HIGHS[0] <= usual * scale + offset <= SUMMER_HIGHS[1]


def _temperature(name: str, reason: str = "") -> ColumnUnit:
    return ColumnUnit(name, reason, *TO_CELSIUS[name])


def _converting(table: UserTable, role: str, name: str, reason: str = "") -> ColumnUnit:
    """The unit `name`, with its conversion to the covariate's."""
    wanted = COVARIATES[role].unit
    scale_and_offset = conversion(name, (wanted,))
    if scale_and_offset is None:
        raise FileError(
            f"The column {table.headings[role]!r} of {table.name} is in {name!r}, which cannot be "
            f"converted to {wanted}. Convert it, or correct the heading."
        )
    return ColumnUnit(name, reason, *scale_and_offset)
