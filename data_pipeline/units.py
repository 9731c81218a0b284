"""Reading the unit that a file states, and converting from it.

Units are read in the notation of UDUNITS, which the CF conventions use, but only those that
weather, areas and concentrations are measured in. A unit that is not listed here is refused, never
guessed.

No library does this for us. cf-units has no wheel for Arm Linux. pint, with cf-xarray's
definitions, takes 1.5 s to load, refuses spellings such as "Inches" and "Watts/m^2", and reads
"nmile" as a nanomile.
"""

import math
import re
from collections import Counter
from fractions import Fraction

import numpy as np

from data_pipeline.covariates import KELVIN
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.specs import alphanumeric

TENTHS = "tenths of °C"
TO_CELSIUS = {"K": (1, -KELVIN), "°C": (1, 0), "°F": (5 / 9, -160 / 9), TENTHS: (0.1, 0)}
"""The scale and the offset of each unit of temperature."""

_BY_INITIAL = {"k": "K", "c": "°C", "f": "°F"}
_TEMPERATURE = r"(?:delta|δ)?(?:degrees?|degs?|o)?(kelvins?|celsius|centigrade|fahrenheit|[kcf])"
_TEMPERATURE_IN_TEXT = re.compile(
    r"(?:(?<!\d)(?<!\d )|(?<=\d{3} ))(?<!from )"  # not after an amount, unless that is a year
    r"(?:(?:[°º˚]|(?<![a-z])deg(?:rees?)?)[ _.]*([kcf])(?![a-z])"
    r"|(kelvin|celsius|fah?renheit)|[(\[]([kcf])[)\]]|(?:_|\bin |, )([kcf])$)",
    re.IGNORECASE,
)

GRAMS_PER_MOLE = {"44201": 48.00, "42602": 46.01, "42401": 64.07, "42101": 28.01}
"""Of the gases, by parameter code."""
LITRES_PER_MOLE = 24.45
"""At 25 °C and 1 atmosphere, which are EPA's reference conditions."""
_CONCENTRATIONS = {
    "ppbc|partsperbillioncarbon": ("carbon ratio", 1.0),
    "ppb|partsperbillion": ("ratio", 1.0),
    "ppm|partspermillion": ("ratio", 1000.0),
    "ugm|microgram": ("mass", 1.0),
    "mgm|milligram": ("mass", 1000.0),
    "ngm|nanogram": ("mass", 0.001),
}
"""By how a unit's `alphanumeric` spelling starts: what it measures, and its size."""


_BASE_UNITS = ("m", "g", "s", "mol")
_DEFINITIONS = {
    "1/100": "%|(?i:percent)",
    "1e-6": "ppmv?",
    "m": "m|(?i:meters?|metres?)",
    "0.0254 m": "in|(?i:inch|inches)",
    "12 in": "ft|(?i:foot|feet)",
    "5280 ft": "mi|(?i:miles?)",
    "1852 m": "(?i:nmiles?|nautical_miles?)",
    "1e4 m2": "ha|(?i:hectares?)",
    "4046.872609874 m2": "(?i:acres?)",
    "dm3": "[lL]|(?i:liters?|litres?)",
    "g": "g|(?i:grams?)",
    "453.59237 g": "lb|(?i:pounds?)",
    "lb/7000": "gr|(?i:grains?)",
    "mol": "mol|(?i:moles?)",
    "s": "s|(?i:secs?|seconds?)",
    "60 s": "min|(?i:minutes?)",
    "60 min": "hr?|(?i:hours?)",
    "24 h": "d|(?i:days?)",
    "7 d": "(?i:weeks?)",
    "yr/12": "(?i:months?)",
    "31556925.9747 s": "yr|(?i:years?)",
    "nmile/h": "kts?|(?i:(international_)?knots?|knot_international)",
    "kg m s-2": "N|(?i:newtons?)",
    "N m-2": "Pa|(?i:pascals?)",
    "1e5 Pa": "(?i:bars?)",
    "101325 Pa": "atm|(?i:atmospheres?)",
    "6894.757293168 Pa": "psi",
    "133322.387415 Pa/m": "Hg",
    "mm Hg": "mm_?[Hh]g|(?i:torr)",
    "in Hg": "in_?Hg|(?i:inch(es)?_Hg)",
    "N m": "J|(?i:joules?)",
    "4.1868 J": "cal|(?i:calories?)",
    "41840 J m-2": "(?i:langleys?)",
    "J/s": "W|(?i:watts?)",
}
"""Each definition, with a regular expression for the symbols and names of the unit it defines."""
_PREFIXES = {
    "1": "",
    "1e6": "M|(?i:mega)",
    "1e3": "k|(?i:kilo)",
    "1e2": "h|(?i:hecto)",
    "1e-1": "d|(?i:deci)",
    "1e-2": "c|(?i:centi)",
    "1e-3": "m|(?i:milli)",
    "1e-6": "[uµμ]|(?i:micro)",
}
_LOOSE_SPELLINGS = {
    "°C": "k27315",  # K @ 273.15
    "%": "pct|percentage",
    "1": "fraction|massfraction|kgkg1?",
    "g/kg": "gkg1?",
    "kPa": "kpa",
    "hPa": "hpa|mb",
    "W/m²": "wm2?",
    "m/s": "ms1?",
    "mile/hour": "mph",
    "km/h": "kmh|kph",
    "knot": "kts?",
    "inch": "in",
    "mm": "mm|mmday1?|mmd",
}
"""Whole units as users write them, less case and punctuation. In a daily value, mm/day is mm."""
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d\d?)?"
_SCALED_TEMPERATURE = rf"(?:(?P<times>{_NUMBER})[ *]*)?(?P<unit>[^\d/]+)(?:/(?P<over>[1-9]\d*))?"
_FACTOR = re.compile(
    rf"""
    (?: \s*(?P<divide>/|\b(?i:per)\b)\s* | [*·] | [.-](?=[^\W\d]) | \s* )
    (?: \((?P<group>[^()]+)\) | (?P<number>{_NUMBER}) | (?P<name>[^\W\d]+|%) )
    (?: (?:\^|\*\*)? (?P<power>[+-]?\d)(?![\d.]\d|\d) )?
    """,
    re.VERBOSE,
)


def conversion(unit: str, wanted: tuple[str, ...]) -> tuple[float, float] | None:
    """The scale and offset from `unit` to the first of `wanted` that is of its kind, if any.

    >>> conversion("kg m-2 s-1", ("mm", "kg m-2 day-1"))
    (86400.0, 0.0)
    >>> conversion("0.01 K", ("°C",))
    (0.01, -273.15)
    """
    for spelling, loose in _LOOSE_SPELLINGS.items():
        if re.fullmatch(loose, alphanumeric(unit)):
            unit = spelling
    if wanted[0] == "°C":
        scaled = re.fullmatch(_SCALED_TEMPERATURE, unit.strip())
        name = scaled and temperature_unit(scaled["unit"])
        if not scaled or not name:
            return None
        scale, offset = TO_CELSIUS[name]
        return scale * float(scaled["times"] or 1) / float(scaled["over"] or 1), offset
    try:
        size, powers = _in_base_units(unit)
    except (ValueError, ZeroDivisionError):
        return None
    for target_size, target_powers in map(_in_base_units, wanted):
        if size and powers == target_powers:
            return float(size / target_size), 0.0
    return None


def temperature_unit(unit: str) -> str | None:
    """K, °C or °F, if the text is one of them.

    >>> [temperature_unit(text) for text in ("degK", "degrees C", "delta_degF", "K/decade")]
    ['K', '°C', '°F', None]
    """
    match = re.fullmatch(_TEMPERATURE, alphanumeric(unit))
    return _BY_INITIAL[match[1][0]] if match and "/" not in unit else None


def station_temperature_unit(unit: str) -> str | None:
    """As `temperature_unit`, or the TENTHS in which stations report.

    >>> station_temperature_unit("degF"), station_temperature_unit("tenths")
    ('°F', 'tenths of °C')
    """
    is_tenths = re.fullmatch("(tenths?(of)?a?|01)(deg(rees?)?)?(c|celsius)?", alphanumeric(unit))
    return TENTHS if is_tenths else temperature_unit(unit)


def temperature_units_in(text: str) -> list[str]:
    """The units that a description mentions, but not those of amounts.

    >>> temperature_units_in("change (degrees F) at 2 °C of global warming")
    ['°F']
    """
    matches = _TEMPERATURE_IN_TEXT.findall(text.replace("℉", "°F"))
    return [_BY_INITIAL["".join(groups)[0].lower()] for groups in matches]


def concentration_factor(unit: str, pollutant: Pollutant) -> float:
    """What to multiply a value in `unit` by; NaN if it cannot be converted.

    A gas goes from µg/m³ to ppb by LITRES_PER_MOLE / GRAMS_PER_MOLE.
    """
    kind, size = concentration_measure(unit)
    wanted_kind, wanted_size = concentration_measure(pollutant.unit)
    if is_gas_by_mass(unit, pollutant):
        return size / wanted_size * LITRES_PER_MOLE / GRAMS_PER_MOLE[pollutant.code]
    return size / wanted_size if kind == wanted_kind else math.nan


def is_gas_by_mass(unit: str, pollutant: Pollutant) -> bool:
    """Whether a gas that is wanted as a mixing ratio is given as a mass in a volume."""
    wants_ratio = concentration_measure(pollutant.unit)[0] == "ratio"
    return (
        wants_ratio
        and concentration_measure(unit)[0] == "mass"
        and pollutant.code in GRAMS_PER_MOLE
    )


def concentration_measure(unit: str) -> tuple[str, float]:
    """What a unit measures, and its size. An unknown unit is of a kind of its own."""
    for names, measure in _CONCENTRATIONS.items():
        if re.match(names, alphanumeric(unit)):
            return measure
    return alphanumeric(unit), 1.0


def in_summer(dates: np.ndarray) -> np.ndarray:
    """Whether each date is in June, July or August, whose values can tell °C from °F."""
    return np.isin(dates.astype("datetime64[M]").astype(int) % 12, (5, 6, 7))


def _in_base_units(unit: str) -> tuple[Fraction, Counter[str]]:
    """A unit's size in base units, and the power of each. Raises ValueError if it is unknown.

    A division applies to the next factor alone, so "kg/m2/s" is "kg m-2 s-1".
    """
    unit = unit.strip().replace("²", "^2").replace("³", "^3")
    if not unit or _FACTOR.sub("", unit):
        raise ValueError(unit)
    size = Fraction(1)
    powers: Counter[str] = Counter()
    for factor in _FACTOR.finditer(unit):
        power = int(factor["power"] or 1) * (-1 if factor["divide"] else 1)
        if factor["number"]:
            size *= Fraction(factor["number"]) ** power
        elif factor["name"] in _BASE_UNITS:
            powers[factor["name"]] += power
        else:
            inner_size, inner_powers = _in_base_units(factor["group"] or _defined(factor["name"]))
            size *= inner_size**power
            for base in inner_powers:
                powers[base] += power * inner_powers[base]
    return size, powers


def _defined(name: str) -> str:
    """The definition of a symbol or name. Prefixes are tried last, so "min" is no milli-inch."""
    for multiple, prefix in _PREFIXES.items():
        for definition, names in _DEFINITIONS.items():
            if re.fullmatch(f"({prefix})({names})", name):
                return f"{multiple} {definition}"
    raise ValueError(name)
