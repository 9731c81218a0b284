"""Bringing a file's values to the pollutant's unit. A wrong unit is refused, never guessed."""

import math

import numpy as np

from data_pipeline.errors import FileError, SettingError
from data_pipeline.monitors.layouts import plain
from data_pipeline.pollutants import Pollutant

# How a unit's plain spelling starts: (what it measures, size).
_UNITS = {
    ("ppbc", "partsperbillioncarbon"): ("carbon ratio", 1.0),
    ("ppb", "partsperbillion"): ("ratio", 1.0),
    ("ppm", "partspermillion"): ("ratio", 1000.0),
    ("ugm", "microgram"): ("mass", 1.0),
    ("mgm", "milligram"): ("mass", 1000.0),
    ("ngm", "nanogram"): ("mass", 0.001),
}
_SETTLE = "Say which with --unit ppm or --unit ppb (unit= in Python)."


def factor(unit: str, pollutant: Pollutant) -> float:
    """What to multiply a value in `unit` by; NaN if it cannot be converted."""
    (kind, size), (wanted_kind, wanted_size) = _measure(unit), _measure(pollutant.unit)
    return size / wanted_size if kind == wanted_kind else math.nan


def _measure(unit: str) -> tuple[str, float]:
    name = plain(unit)
    return next((size for names, size in _UNITS.items() if name.startswith(names)), (name, 1.0))


def check_unit(unit: str | None, pollutant: Pollutant) -> None:
    """Refuse a unit that cannot be converted to the pollutant's."""
    if unit is not None and math.isnan(factor(unit, pollutant)):
        raise SettingError(
            f"Cannot convert {pollutant.label} from {unit!r} to {pollutant.unit}. "
            f"Convert the values to {pollutant.unit} and leave --unit out."
        )


def convert(values: np.ndarray, factors: np.ndarray | float, pollutant: Pollutant) -> np.ndarray:
    """Scale values, rounding so that 0.070 ppm is exactly 70 ppb."""
    scaled = values * factors
    scaled.round(0 if pollutant.whole_numbers else 9, out=scaled)
    np.copyto(scaled, values, where=factors == 1)
    return scaled


def check_scale(values: np.ndarray, pollutant: Pollutant, file: str, *, stated: bool) -> None:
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
