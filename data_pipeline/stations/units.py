"""Bringing a table's weather to the covariates' units.

A unit is what the heading states, or else --weather-unit. Failing both, it is the only unit in
which the values could be weather of the contiguous US. If there are two, the reading stops.
"""

import re
from dataclasses import dataclass

import numpy as np

from data_pipeline.covariates import COVARIATES, HIGH, LOW, VAPOUR, WIND
from data_pipeline.errors import FileError, SettingError
from data_pipeline.gridded.units import TO_CELSIUS, conversion, in_summer, temperature_unit
from data_pipeline.stations.columns import DEW_POINT
from data_pipeline.tables.specs import plain
from data_pipeline.tables.table import UserTable

TENTHS = "tenths of °C"
TEMPERATURE_UNITS = {**TO_CELSIUS, TENTHS: (0.1, 0.0)}
SUMMER_HIGHS = (10.0, 48.0)
"""°C. The usual high of June to August, from Mount Washington's to Death Valley's."""
COOLEST_SUMMER_IN_TENTHS = 125
"""Below this, Death Valley in °F would pass for tenths of a degree."""
FEWEST_SUMMER_DAYS = 10
MOST_IMPOSSIBLE = 0.05
_NOAA_UNITS = {
    "°F": {"awnd": "mph", "prcp": "inch"},
    "°C": {"awnd": "m/s", "prcp": "mm"},
    TENTHS: {"awnd": "0.1 m/s", "prcp": "0.1 mm"},
}
_SPELLINGS = {"in": "inch", "kt": "knot", "kts": "knot", "kmh": "km/h", "kph": "km/h"}


@dataclass(frozen=True)
class ColumnUnit:
    """A column's unit, why it is taken for that, and the way to the covariate's."""

    name: str
    reason: str = ""
    scale: float = 1.0
    offset: float = 0.0

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.name, self.reason]))


def checked_weather_unit(unit: str | None) -> str | None:
    """The temperature unit that --weather-unit gives.

    >>> checked_weather_unit("degF"), checked_weather_unit("tenths")
    ('°F', 'tenths of °C')
    """
    if unit and not _temperature_unit(unit):
        raise SettingError(f"--weather-unit is {unit!r}. Give C, F, K, or tenths (of a °C).")
    return _temperature_unit(unit) if unit else None


def _temperature_unit(text: str) -> str | None:
    tenths = re.fullmatch("(tenths?(of)?a?|01)(deg(rees?)?)?(c|celsius)?", plain(text))
    return TENTHS if tenths else temperature_unit(text)


def unit_of_highs(
    table: UserTable, highs: np.ndarray, dates: np.ndarray, given: str | None, from_noaa: bool
) -> ColumnUnit:
    """The unit of a table's daily highs, which its other temperatures share if they state none."""
    stated = _stated_temperature(table, HIGH) or _stated_temperature(table, LOW)
    if name := stated or given:
        return _temperature(name, "" if stated else "from --weather-unit")
    known = np.isfinite(highs)
    highs, summer = highs[known], highs[known & in_summer(dates)]
    whole = (highs % 1 == 0).all()
    candidates = ["°C", "°F", *["K"] * (not from_noaa), *[TENTHS] * int(whole)]
    possible = [name for name in candidates if _could_be(name, highs, summer)]
    if len(possible) != 1:
        reading = f"could be {' or '.join(possible)}" if possible else "fit no one unit"
        raise FileError(
            f"The column {table.headings[HIGH]!r} of {table.name} states no unit, and its values "
            f"({highs.min():g} to {highs.max():g}) {reading}. Say which with --weather-unit C, F, "
            "K or tenths, or in the heading, as in 'High (°F)'."
        )
    return _temperature(possible[0], "the only unit that fits its values")


def _could_be(name: str, highs: np.ndarray, summer: np.ndarray) -> bool:
    (scale, offset), (low, high) = TEMPERATURE_UNITS[name], COVARIATES[HIGH].limits
    celsius = highs * scale + offset
    if np.mean((celsius < low) | (celsius > high)) > MOST_IMPOSSIBLE:
        return False
    if len(summer) < FEWEST_SUMMER_DAYS:
        return True
    usual = np.median(summer)
    fits = SUMMER_HIGHS[0] <= usual * scale + offset <= SUMMER_HIGHS[1]
    return bool(fits and (name != TENTHS or usual >= COOLEST_SUMMER_IN_TENTHS))


def unit_of(
    table: UserTable, role: str, values: np.ndarray, highs: ColumnUnit | None, given: str | None
) -> ColumnUnit:
    """The unit of any column but the highs. A user's own covariate stays as it is."""
    heading, stated = table.headings[role], table.units[role]
    if role in (LOW, DEW_POINT):
        if name := _stated_temperature(table, role):
            return _temperature(name)
        if name := highs.name if highs else given:
            return _temperature(name, "as the highs" if highs else "from --weather-unit")
    elif role not in COVARIATES:
        return ColumnUnit(stated)
    elif stated:
        return _converting(table, role, stated)
    elif role == VAPOUR:
        name = "kg/kg" if np.nanmedian(values) <= COVARIATES[role].limits[1] else "g/kg"
        return _converting(table, role, name, "the only unit that fits its values")
    elif highs and (name := _NOAA_UNITS.get(highs.name, {}).get(plain(heading))):
        return _converting(table, role, name, f"as NOAA gives it with {highs.name}")
    elif plain(heading) == role or role not in (WIND, "pr", "vpd"):
        return ColumnUnit(COVARIATES[role].unit, "as in gridMET")
    example = COVARIATES.get(role, COVARIATES[LOW]).unit
    raise FileError(
        f"The column {heading!r} of {table.name} states no unit. Add it to the heading, as in "
        f"'{heading} ({example})'."
    )


def _temperature(name: str, reason: str = "") -> ColumnUnit:
    return ColumnUnit(name, reason, *TEMPERATURE_UNITS[name])


def _stated_temperature(table: UserTable, role: str) -> str | None:
    """The unit in a heading, or in a column of units. Any other note in brackets is no unit."""
    if name := _temperature_unit(table.units.get(role, "")):
        return name
    texts = [text for text in table.text("unit").texts if text]
    names = {_temperature_unit(text) for text in texts}
    if None in names or len(names) > 1:
        raise FileError(
            f"The column {table.headings['unit']!r} of {table.name} has {', '.join(texts[:4])}, "
            "not one unit of temperature. Convert the rows to one, and put it in the heading."
        )
    return names.pop() if names else None


def _converting(table: UserTable, role: str, name: str, reason: str = "") -> ColumnUnit:
    wanted = COVARIATES[role].unit
    found = conversion(_SPELLINGS.get(plain(name), name), (wanted,))
    if found is None:
        raise FileError(
            f"The column {table.headings[role]!r} of {table.name} is in {name!r}, which cannot be "
            f"converted to {wanted}. Convert it, or correct the heading."
        )
    return ColumnUnit(name, reason, *found)


def specific_humidity(dew_point: np.ndarray, metres: np.ndarray) -> np.ndarray:
    """kg/kg from a dew point in °C, at the standard atmosphere's pressure for that height.

    >>> specific_humidity(np.array([20.0, 20.0]), np.array([0, 1500])).round(4).tolist()
    [0.0145, 0.0174]
    """
    vapour = 6.112 * np.exp(17.67 * dew_point / (dew_point + 243.5))
    pressure = 1013.25 * (1 - 2.25577e-5 * metres) ** 5.25588
    return 0.622 * vapour / (pressure - 0.378 * vapour)
