"""Reading the unit that a grid states, and converting from it."""

import re

import numpy as np

from data_pipeline.covariates import KELVIN
from data_pipeline.errors import SettingsError
from data_pipeline.grids.variables import plain

# UDUNITS takes C for coulombs and F for farads, so temperatures are read here.
TO_CELSIUS = {"K": (1, -KELVIN), "°C": (1, 0), "°F": (5 / 9, -160 / 9)}
_SCALES = {"k": "K", "c": "°C", "f": "°F"}
_TEMPERATURE = r"(?:delta|δ)?(?:degrees?|degs?|º|o)?(kelvins?|celsius|centigrade|fahrenheit|[kcf])"
_IN_TEXT = re.compile(
    r"(?:(?<!\d)(?<!\d )|(?<=\d{3} ))(?<!from )"
    r"(?:(?:[°º˚]|(?<![a-z])deg(?:rees?)?)[ _.]*([kcf])(?![a-z])"
    r"|(kelvin|celsius|fah?renheit)|[(\[]([kcf])[)\]]|(?:_|\bin |, )([kcf])$)",
    re.IGNORECASE,
)
_MISSPELLED = {
    "%": ("pct", "percentage"),
    "1": ("fraction", "massfraction", "kgkg", "kgkg1"),
    "g/kg": ("gkg", "gkg1"),
    "kPa": ("kpa",),
    "hPa": ("hpa", "mb"),
    "W/m²": ("wm2", "wm"),
    "m/s": ("ms", "ms1"),
    "mile/hour": ("mph",),
    "mm": ("mm", "mmday", "mmday1", "mmd"),
}


def temperature_unit(unit: str) -> str | None:
    """K, °C or °F, if the text is one of them.

    >>> [temperature_unit(text) for text in ("degK", "degrees C", "delta_degF", "K/decade")]
    ['K', '°C', '°F', None]
    """
    found = re.fullmatch(_TEMPERATURE, plain(unit.replace("℉", "F")))
    return _SCALES[found[1][0]] if found else None


def temperature_units_in(text: str) -> list[str]:
    """The units that a description mentions, but not those of amounts.

    >>> temperature_units_in("change (degrees F) at 2 °C of global warming")
    ['°F']
    """
    found = _IN_TEXT.findall(text.replace("℉", "°F"))
    return [_SCALES["".join(groups)[0].lower()] for groups in found]


def in_summer(dates: np.ndarray) -> np.ndarray:
    """Whether each date is in June, July or August."""
    return np.isin(dates.astype("datetime64[M]").astype(int) % 12, (5, 6, 7))


def checked_unit(unit: str | None, flag: str) -> str | None:
    """The temperature unit that a flag gives."""
    if unit and not temperature_unit(unit):
        raise SettingsError(f"{flag} is {unit!r}. Give K, C or F.")
    return temperature_unit(unit) if unit else None


def conversion(unit: str, wanted: tuple[str, ...]) -> tuple[float, float] | None:
    """The scale and offset from `unit` to the first of `wanted` that is of its kind, if any.

    >>> conversion("kg m-2 s-1", ("mm", "kg m-2 day-1"))
    (86400.0, 0.0)
    """
    if wanted[0] == "°C" and (known := temperature_unit(unit)):
        return TO_CELSIUS[known]
    from cf_units import Unit

    unit = next((right for right, wrong in _MISSPELLED.items() if plain(unit) in wrong), unit)
    try:
        given = Unit(unit)
    except ValueError:
        return None
    for target in filter(given.is_convertible, map(Unit, wanted)):
        offset = given.convert(0.0, target)
        return given.convert(1.0, target) - offset, offset
    return None
