"""How the response to weather has grown or faded over the years, as one rate for all places."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import stats

from ozone.model.site_regressions import FEWEST_TREND_YEARS

PLAUSIBLE_RATE = 0.03  # the prior standard deviation, a year


@dataclass(frozen=True)
class SensitivityTrend:
    """The weather's effect in a year is ``1 + rate × (year − middle)`` times its average.

    The line holds between ``years``: from the first on record to one past the last.
    """

    years: tuple[int, int]
    middle: float
    rate: float

    @classmethod
    def fit(cls, year: np.ndarray, effect: np.ndarray, residual: np.ndarray) -> SensitivityTrend:
        """Fit a line to each year's slope of ``residual`` on ``effect``, and shrink it by its
        scatter, so that a short or a noisy record shows little drift.
        """
        years, index = np.unique(year, return_inverse=True)
        span, middle = (int(years[0]), int(years[-1]) + 1), float(year.mean())
        effect = effect - (np.bincount(index, effect) / np.bincount(index))[index]
        power = np.bincount(index, effect**2)
        usable = power > 0.05 * np.median(power) + 1e-12
        if usable.sum() < FEWEST_TREND_YEARS:
            return cls(span, middle, 0.0)
        strength = np.bincount(index, effect * residual)[usable] / power[usable]
        line = stats.linregress(years[usable], strength)
        trust = PLAUSIBLE_RATE**2 / (PLAUSIBLE_RATE**2 + np.nan_to_num(line.stderr) ** 2)
        return cls(span, middle, float(line.slope * trust))

    def gain(self, year: np.ndarray) -> np.ndarray:
        """The share by which each year's effect is above the average. It never turns the sign."""
        return np.maximum(self.rate * (year.clip(*self.years) - self.middle), -1).astype("f4")
