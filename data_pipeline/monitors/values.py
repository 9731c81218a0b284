"""Bringing a file's values to the pollutant's unit. A wrong unit is refused, never guessed.

What a monitor table says of its values outside their heading: in a title, or a row of units.
"""

import math
import re
import unicodedata

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError, SettingsError
from data_pipeline.monitors.layouts import Layout
from data_pipeline.monitors.marks import is_of_another_measurement
from data_pipeline.notes import Tally, some
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.cells import is_missing
from data_pipeline.tables.specs import plain
from data_pipeline.tables.table import UserTable

_STATED_UNITS = {
    "ppb": r"ppbv?|parts per billion",
    "ppm": r"ppmv?|parts per million",
    "ug/m3": r"[uμ]g(\W*m\W*3)?|micrograms?",
    "mg/m3": r"mg\W*m\W*3|milligrams?",
}


def declarations(table: UserTable, pollutant: Pollutant) -> list[str]:
    """The title's phrases that may be about the values, and any text under their heading."""
    phrases = re.split(r"[;,]|\. ", table.sheet.title)
    own = [phrase for phrase in phrases if not is_of_another_measurement(phrase, pollutant)]
    first_cell = table.text("value").text(0)
    return [*own, first_cell] if re.match(r"\W*[^\W\d]", first_cell) else own


def declared_units(table: UserTable, pollutant: Pollutant) -> list[str]:
    """The units that the heading names anywhere, or else the `declarations`.

    A unit after a number, as in "the standard is 0.070 ppm", is not that of the values.
    """
    for texts in ([table.headings["value"]], declarations(table, pollutant)):
        text = unicodedata.normalize("NFKC", "; ".join(texts)).lower().replace("_", " ")
        text = re.sub(r"(?<![\w.])[\d.]+ ?(pp[bm]|[uμm]g)", "", text)
        if found := [
            unit for unit, names in _STATED_UNITS.items() if re.search(rf"\b({names})\b", text)
        ]:
            return found
    return []


# How a unit's plain spelling starts: (what it measures, size).
_UNITS = {
    ("ppbc", "partsperbillioncarbon"): ("carbon ratio", 1.0),
    ("ppb", "partsperbillion"): ("ratio", 1.0),
    ("ppm", "partspermillion"): ("ratio", 1000.0),
    ("ugm", "microgram"): ("mass", 1.0),
    ("mgm", "milligram"): ("mass", 1000.0),
    ("ngm", "nanogram"): ("mass", 0.001),
}
_SETTLE = "Say which with --unit, such as ppm, ppb or ug/m3 (unit= in Python)."
GRAMS_PER_MOLE = {"44201": 48.00, "42602": 46.01, "42401": 64.07, "42101": 28.01}
"""Of the gases, by parameter code."""
LITRES_PER_MOLE = 24.45
"""At 25 °C and 1 atmosphere, which are EPA's reference conditions."""
DOUBTFUL_OZONE_PPB = 60.0
"""Few sites have a summer median above this in ppb, and few have one below it in µg/m³."""
SUMMER_MONTHS = (5, 6, 7, 8, 9)
FEWEST_DAYS_TO_JUDGE = 20


def factor(unit: str, pollutant: Pollutant) -> float:
    """What to multiply a value in `unit` by; NaN if it cannot be converted."""
    kind, size = _measure(unit)
    wanted_kind, wanted_size = _measure(pollutant.unit)
    if _is_gas_by_mass(unit, pollutant):
        return size / wanted_size * LITRES_PER_MOLE / GRAMS_PER_MOLE[pollutant.code]
    return size / wanted_size if kind == wanted_kind else math.nan


def _is_gas_by_mass(unit: str, pollutant: Pollutant) -> bool:
    kinds = (_measure(unit)[0], _measure(pollutant.unit)[0])
    return kinds == ("mass", "ratio") and pollutant.code in GRAMS_PER_MOLE


def _measure(unit: str) -> tuple[str, float]:
    name = plain(unit)
    return next((size for names, size in _UNITS.items() if name.startswith(names)), (name, 1.0))


def check_unit(unit: str | None, pollutant: Pollutant) -> None:
    """Refuse a unit that cannot be converted to the pollutant's."""
    if unit is not None and math.isnan(factor(unit, pollutant)):
        raise SettingsError(
            f"Cannot convert {pollutant.label} from {unit!r} to {pollutant.unit}. "
            f"Convert the values to {pollutant.unit} and leave --unit out."
        )


def converted(
    table: UserTable,
    values: np.ndarray,
    layout: Layout,
    pollutant: Pollutant,
    given: str | None,
    tally: Tally,
) -> tuple[np.ndarray, str, np.ndarray]:
    """A table's values in the pollutant's unit, the units read, and the rows in an unusable one.

    The unit is the heading's, or else the row's, the one given, the title's or the usual. The
    heading comes first because a researcher's converted column often sits beside EPA's unit
    column.
    """
    column, heading = table.text("unit"), table.units["value"]
    named = {text: text for text in column.texts if not is_missing(text) and not heading}
    if not (named or heading or given or layout.from_epa):
        given = _declared_unit(table, pollutant)
    other = heading or given or (pollutant.file_unit if layout.from_epa else pollutant.unit)
    factors = column.map(lambda text: factor(named.get(text, other), pollutant), float)
    if np.isnan(factors).all():
        raise FileError(
            f"The column {table.headings['value']!r} of {table.name} is in {some(named) or other}, "
            f"which cannot be converted to {pollutant.unit} of {pollutant.label} as a "
            f"{pollutant.statistic}. Convert the values, or check --pollutant."
        )
    # A 32-bit 0.070 ppm must be exactly 70 ppb, and 0.0706 ppm the same as 70.6 ppb.
    scaled = np.round(values * factors, 3 if pollutant.whole_numbers else 9)
    np.copyto(scaled, values, where=factors == 1)
    if pollutant.whole_numbers:  # A mass gives ppb only roughly, and 69.98 must not be cut to 69.
        by_mass = [
            factor(unit, pollutant) for unit in [*named, other] if _is_gas_by_mass(unit, pollutant)
        ]
        scaled = np.where(np.isin(factors, by_mass), scaled.round(), scaled)
    stated = bool(named or heading or given)
    _check_scale(scaled, pollutant, table.name, stated=stated)
    if not stated and not layout.from_epa and (pollutant.name, pollutant.unit) == ("ozone", "ppb"):
        _check_not_mass(table, scaled, pollutant)
    for unit in named or [other]:
        if _is_gas_by_mass(unit, pollutant):
            tally.readings.append(
                f"Converted {table.name} from {unit} to {pollutant.unit} at 25 °C and 1 atmosphere."
            )
    return scaled, some(named) or (other if stated else f"{other} (assumed)"), np.isnan(factors)


def _declared_unit(table: UserTable, pollutant: Pollutant) -> str | None:
    units = declared_units(table, pollutant)
    if len(units) > 1:
        raise FileError(f"{table.name} names {some(units)} above its values. {_SETTLE}")
    return units[0] if units else None


def _check_not_mass(table: UserTable, values: np.ndarray, pollutant: Pollutant) -> None:
    """Refuse ozone of no stated unit that is high enough to be in µg/m³, 1.96 times its ppb."""
    days = pd.Series(values, pd.DatetimeIndex(table.values("date")))
    days = days[days.between(1, pollutant.limits[1])]
    days = days[days.diff() != 0]  # so that a stuck monitor does not set the median
    summer = days[days.index.month.isin(SUMMER_MONTHS)]
    judged = summer if len(summer) >= FEWEST_DAYS_TO_JUDGE else days
    if len(judged) >= FEWEST_DAYS_TO_JUDGE and judged.median() > DOUBTFUL_OZONE_PPB:
        raise FileError(
            f"{table.name} states no unit, and its typical ozone of {judged.median():.0f} is high "
            "for ppb and usual for µg/m³. Put the unit in the heading, as in 'ozone (ug/m3)'. "
            "If all your tables that state none share one, give --unit ug/m3 or --unit ppb "
            "(unit= in Python)."
        )


def _check_scale(values: np.ndarray, pollutant: Pollutant, file: str, *, stated: bool) -> None:
    """Refuse converted values that look a thousand times too large or too small."""
    positive = values[values > 0]
    label, unit = pollutant.label, pollutant.unit
    if not len(positive):
        return
    too_large = (positive > pollutant.limits[1]) & ~np.isin(positive, (999, 9999, 99999))
    if too_large.mean() > 0.5:
        fix = "Correct the unit that the file or --unit states." if stated else _SETTLE
        raise FileError(
            f"The values in {file} come to about {np.median(positive):g} {unit}, too high for "
            f"{label}: they are in another unit (ppb for ppm?). {fix}"
        )
    if _measure(unit)[0] == "ratio" and (pollutant.whole_numbers or not stated):
        _check_too_small(positive, pollutant, file, stated)


def _check_too_small(positive: np.ndarray, pollutant: Pollutant, file: str, stated: bool) -> None:
    small = np.mean(positive < pollutant.standard / 200)
    if small == 1 and pollutant.unit != "ppm":
        fix = "Correct the unit that the file or --unit states." if stated else _SETTLE
        raise FileError(
            f"The values in {file} are at most {positive.max():g}, which looks like ppm, but "
            f"{pollutant.label} is read in {pollutant.unit}. {fix}"
        )
    if small > 0.02 and pollutant.whole_numbers:
        raise FileError(
            f"{file} seems to mix ppm and ppb: {small:.0%} of its values are like "
            f"{positive.min():g} and others reach {positive.max():g}. Put them in one unit, or "
            "add a 'unit' column."
        )
