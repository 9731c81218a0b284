"""Bringing a table's values to the pollutant's unit. A wrong unit is refused, never guessed."""

import math
import re
import unicodedata

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.monitors.marks import is_of_another_measurement
from data_pipeline.notes import Tally, first_few
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.specs import plain
from data_pipeline.tables.table import UserTable

GRAMS_PER_MOLE = {"44201": 48.00, "42602": 46.01, "42401": 64.07, "42101": 28.01}
"""Of the gases, by parameter code."""
LITRES_PER_MOLE = 24.45
"""At 25 °C and 1 atmosphere, which are EPA's reference conditions."""
DOUBTFUL_OZONE_PPB = 60.0
"""Few sites have a summer median above this in ppb, and few have one below it in µg/m³."""
SUMMER_MONTHS = (5, 6, 7, 8, 9)
FEWEST_DAYS_TO_JUDGE = 20
_MEASURES = {
    "ppbc|partsperbillioncarbon": ("carbon ratio", 1.0),
    "ppb|partsperbillion": ("ratio", 1.0),
    "ppm|partspermillion": ("ratio", 1000.0),
    "ugm|microgram": ("mass", 1.0),
    "mgm|milligram": ("mass", 1000.0),
    "ngm|nanogram": ("mass", 0.001),
}
"""By how a unit's plain spelling starts: what it measures, and its size."""
_UNITS_IN_PROSE = {
    "ppb": r"\b(ppbv?|parts per billion)\b",
    "ppm": r"\b(ppmv?|parts per million)\b",
    "ug/m3": r"\b([uμ]g(\W*m\W*3)?|micrograms?)\b",
    "mg/m3": r"\b(mg\W*m\W*3|milligrams?)\b",
}
_SAY_UNIT = "Say which with --unit, such as ppm, ppb or ug/m3 (unit= in Python)."


def converted(
    table: UserTable,
    values: np.ndarray,
    from_epa: bool,
    pollutant: Pollutant,
    given: str | None,
    tally: Tally,
) -> tuple[np.ndarray, str, np.ndarray]:
    """A table's values in the pollutant's unit, the units read, and the rows in an unusable one.

    The unit is the heading's, or else the row's, the one given, the title's or the usual. The
    heading comes first because a researcher's converted column often sits beside EPA's unit
    column.
    """
    column = table.text("unit")
    row_units = [] if table.units["value"] else column.labels
    table_unit = table.units["value"] or given
    if not (row_units or table_unit or from_epa):
        declared = declared_units(table, pollutant)
        if len(declared) > 1:
            raise FileError(
                f"{table.name} names {first_few(declared)} above its values. {_SAY_UNIT}"
            )
        table_unit = "".join(declared)
    is_stated = bool(row_units or table_unit)
    default = table_unit or (pollutant.file_unit if from_epa else pollutant.unit)
    units = dict.fromkeys(column.texts, default) | {unit: unit for unit in row_units}
    units_read = first_few(row_units) or default

    factors = column.map(lambda text: factor(units[text], pollutant), float)
    if np.isnan(factors).all():
        raise FileError(
            f"The column {table.headings['value']!r} of {table.name} is in {units_read}, "
            f"which cannot be converted to {pollutant.unit} of {pollutant.label} as a "
            f"{pollutant.statistic}. Convert the values, or check --pollutant."
        )
    # A 32-bit 0.070 ppm must be exactly 70 ppb, and 0.0706 ppm the same as 70.6 ppb.
    scaled = np.round(values * factors, 3 if pollutant.whole_numbers else 9)
    np.copyto(scaled, values, where=factors == 1)
    if (
        pollutant.whole_numbers
    ):  # A mass gives ppb only roughly, and 69.98 must not be cut to 69.
        by_mass = column.map(lambda text: _is_gas_by_mass(units[text], pollutant), bool)
        scaled[by_mass] = scaled[by_mass].round()
    for unit in row_units or [default]:
        if _is_gas_by_mass(unit, pollutant):
            tally.readings.append(
                f"Converted {table.name} from {unit} to {pollutant.unit} at 25 °C and 1 atmosphere."
            )

    _check_scale(scaled[scaled > 0], pollutant, table.name, is_stated)
    if not is_stated:
        units_read += " (assumed)"
        if not from_epa and pollutant.name == "ozone" and pollutant.unit == "ppb":
            _check_not_mass(table, scaled, pollutant)
    return scaled, units_read, np.isnan(factors)


def factor(unit: str, pollutant: Pollutant) -> float:
    """What to multiply a value in `unit` by; NaN if it cannot be converted.

    A gas goes from µg/m³ to ppb by LITRES_PER_MOLE / GRAMS_PER_MOLE.
    """
    kind, size = _measure(unit)
    wanted_kind, wanted_size = _measure(pollutant.unit)
    if _is_gas_by_mass(unit, pollutant):
        return size / wanted_size * LITRES_PER_MOLE / GRAMS_PER_MOLE[pollutant.code]
    return size / wanted_size if kind == wanted_kind else math.nan


def declarations(table: UserTable, pollutant: Pollutant) -> list[str]:
    """The title's phrases that may be about the values, and any text under their heading."""
    phrases = re.split(r"[;,]|\. ", table.sheet.title)
    phrases = [
        phrase for phrase in phrases if not is_of_another_measurement(phrase, pollutant)
    ]
    first_cell = table.text("value").text(0)
    if re.match(r"\W*[^\W\d]", first_cell):
        phrases.append(first_cell)
    return phrases


def declared_units(table: UserTable, pollutant: Pollutant) -> list[str]:
    """The units that the heading names anywhere, or else the `declarations`.

    A unit after a number, as in "the standard is 0.070 ppm", is not that of the values.
    """
    for text in (table.headings["value"], "; ".join(declarations(table, pollutant))):
        text = unicodedata.normalize("NFKC", text).lower().replace("_", " ")
        text = re.sub(r"(?<![\w.])[\d.]+ ?(pp[bm]|[uμm]g)", "", text)
        units = [
            unit for unit, names in _UNITS_IN_PROSE.items() if re.search(names, text)
        ]
        if units:
            break
    return units


def _is_gas_by_mass(unit: str, pollutant: Pollutant) -> bool:
    wants_ratio = _measure(pollutant.unit)[0] == "ratio"
    return (
        wants_ratio and _measure(unit)[0] == "mass" and pollutant.code in GRAMS_PER_MOLE
    )


def _measure(unit: str) -> tuple[str, float]:
    """What a unit measures, and its size. An unknown unit is of a kind of its own."""
    for names, measure in _MEASURES.items():
        if re.match(names, plain(unit)):
            return measure
    return plain(unit), 1.0


def _check_scale(
    positive: np.ndarray, pollutant: Pollutant, file: str, is_stated: bool
) -> None:
    """Refuse converted values that look a thousand times too large or too small."""
    if not len(positive):
        return
    unit = pollutant.unit
    fix = "Correct the unit that the file or --unit states." if is_stated else _SAY_UNIT
    too_large = (positive > pollutant.limits[1]) & ~np.isin(
        positive, (999, 9999, 99999)
    )
    if too_large.mean() > 0.5:
        raise FileError(
            f"The values in {file} come to about {np.median(positive):g} {unit}, too high for "
            f"{pollutant.label}: they are in another unit (ppb for ppm?). {fix}"
        )
    if _measure(unit)[0] != "ratio" or (is_stated and not pollutant.whole_numbers):
        return
    share_too_small = np.mean(positive < pollutant.standard / 200)
    if share_too_small == 1 and unit != "ppm":
        raise FileError(
            f"The values in {file} are at most {positive.max():g}, which looks like ppm, but "
            f"{pollutant.label} is read in {unit}. {fix}"
        )
    if share_too_small > 0.02 and pollutant.whole_numbers:
        raise FileError(
            f"{file} seems to mix ppm and ppb: {share_too_small:.0%} of its values are like "
            f"{positive.min():g} and others reach {positive.max():g}. Put them in one unit, or "
            "add a 'unit' column."
        )


def _check_not_mass(table: UserTable, values: np.ndarray, pollutant: Pollutant) -> None:
    """Refuse ozone of no stated unit that is high enough to be in µg/m³, 1.96 times its ppb."""
    days = pd.Series(values, table.values("date"))
    days = days[days.between(1, pollutant.limits[1])]
    days = days[days.diff() != 0]  # so that a stuck monitor does not set the median
    summer = days[days.index.month.isin(SUMMER_MONTHS)]
    if len(summer) >= FEWEST_DAYS_TO_JUDGE:
        days = summer
    if len(days) >= FEWEST_DAYS_TO_JUDGE and days.median() > DOUBTFUL_OZONE_PPB:
        raise FileError(
            f"{table.name} states no unit, and its typical ozone of {days.median():.0f} is high "
            "for ppb and usual for µg/m³. Put the unit in the heading, as in 'ozone (ug/m3)'. "
            "If all your tables that state none share one, give --unit ug/m3 or --unit ppb "
            "(unit= in Python)."
        )
