"""Decades of data, through which emissions fall in steps that no straight trend can follow.

Each year gets its own level. The strength of the weather's effect is found era by era, counted back
from the last year, so the map has the whole record's pattern at the strength of the latest years.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ozone.fit.calibration import RECENT_YEARS, YEARLY_WEIGHT
from ozone.fit.designs import EFFECT, Encoder, LocalDesign
from ozone.fit.kriging import SiteField
from ozone.fit.site_regressions import (
    LEVEL_KERNEL,
    SLOPE_KERNEL,
    SensitivityTrend,
    SiteRegressions,
    nearness,
    without_outliers,
)
from ozone.rows import Rows

MOST_SHORT_YEARS = 11
ERA_YEARS = 9
LEVEL_PRIOR_ROWS = 20  # how hard a monitor's year is pulled to its neighbours'
GAIN_PRIOR_ROWS = 300  # and a neighbourhood's era to the whole record


def is_long(rows: Rows) -> bool:
    return len(np.unique(rows.year)) > MOST_SHORT_YEARS


@dataclass(frozen=True)
class LongDesign:
    """A :class:`LocalDesign` for what is left once each year's level is taken out.

    ``levels`` has a column for each of ``years``, from the first on record to one past the last.
    ``gains`` has one for each era, the latest first: the share by which the weather's effect then
    was above the record's. The drift within the latest era is the local design's.
    """

    local: LocalDesign
    years: tuple[int, int]
    levels: SiteField
    gains: SiteField

    @classmethod
    def fit(cls, rows: Rows, keep: np.ndarray) -> LongDesign:
        """Fit the regressions, then the years' levels, and then both again."""
        years, own = (int(rows.year.min()), int(rows.year.max()) + 1), rows[keep]
        own = replace(own, value=without_outliers(own.value))
        first = SiteRegressions.fit(own)
        rough = _levels(own, own.value - first.usual(own) - _effect(first, own), years)
        level = rough.at(rows.places)[rows.place, rows.year - years[0]]
        local = LocalDesign.fit(replace(rows, value=rows.value - level), keep)

        effect, residual = _effect(local.regressions, own), own.value - local.regressions.usual(own)
        era = _era(own.year, years)
        daily, response = (within_years(own, values) for values in (effect, residual))
        latest = era == era.min()
        trend = SensitivityTrend.fit(own.year[latest], daily[latest], response[latest])
        trend = replace(trend, years=(max(years[0], years[1] - ERA_YEARS), years[1]))
        strength = 1 + trend.gain(own.year)
        gains = _gains(own, daily, response - strength * daily, era)
        strength += gains.kriged(own.places.km)[own.place, era]
        levels = _levels(own, residual - strength * effect, years)
        return cls(replace(local, trend=trend), years, levels, gains)

    @property
    def scale(self) -> float:
        return self.local.scale

    @property
    def jitter(self) -> tuple[float, ...]:
        return self.local.jitter

    def encoder(self, rows: Rows) -> Encoder:
        inner, year = self.local.encoder(rows), rows.year.clip(*self.years)
        level = self.levels.at(rows.places)[rows.place, year - self.years[0]]
        gains = self.gains.kriged(rows.places.km)
        gain = gains[rows.place, _era(year, self.years).clip(max=gains.shape[1] - 1)]
        unit, centre = float(self.local.unit[EFFECT]), float(self.local.centre[EFFECT])

        def encode(weather: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            inputs, offset = inner(weather)
            return inputs, offset + level + gain * (inputs[:, EFFECT] * unit + centre)

        return encode


def _era(year: np.ndarray, years: tuple[int, int]) -> np.ndarray:
    return (years[1] - 1 - year).clip(0) // ERA_YEARS


def _effect(regressions: SiteRegressions, rows: Rows) -> np.ndarray:
    return np.einsum("rc,rc->r", regressions.daily_slopes(rows), rows.anomaly())


def within_years(rows: Rows, values: np.ndarray) -> np.ndarray:
    """Values less their mean at that monitor in that year."""
    group = rows.place.astype(int) * (int(np.ptp(rows.year)) + 1) + rows.year - rows.year.min()
    return values - (np.bincount(group, values) / np.bincount(group).clip(1))[group]


def _totals(rows: Rows, column: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Sums by monitor and column, for the monitors that have rows."""
    width = int(column.max()) + 1
    sums = np.bincount(rows.place.astype(int) * width + column, values, len(rows.places) * width)
    return sums.reshape(-1, width)[np.bincount(rows.place, minlength=len(rows.places)) > 0]


def _levels(rows: Rows, residual: np.ndarray, years: tuple[int, int]) -> SiteField:
    """Each monitor's mean residual in each year, or its neighbours' in a year that it missed.

    A year without any rows lies between those around it, and later years follow the last few.
    """
    present, column = np.unique(rows.year, return_inverse=True)
    total, count = (_totals(rows, column, v) for v in (residual, np.ones(len(rows))))
    sites = rows.places[np.unique(rows.place)]
    weights = nearness(sites.km)
    near = weights @ total / (weights @ count)
    known = (total + LEVEL_PRIOR_ROWS * near) / (count + LEVEL_PRIOR_ROWS)
    recent = known[:, ::-1][:, :RECENT_YEARS]
    ahead = np.average(recent, axis=1, weights=YEARLY_WEIGHT ** np.arange(recent.shape[1]))
    every = np.arange(years[0], years[1] + 1)
    values = [np.interp(every, present, k, right=a) for k, a in zip(known, ahead, strict=True)]
    return SiteField.fit(sites, np.array(values), count.sum(axis=1), LEVEL_KERNEL)


def _gains(rows: Rows, effect: np.ndarray, residual: np.ndarray, era: np.ndarray) -> SiteField:
    """The slope of ``residual`` on ``effect`` around each monitor in each era."""
    sites, counts = np.unique(rows.place, return_counts=True)
    weights = nearness(rows.places.km[sites])
    cross, power = (weights @ _totals(rows, era, effect * v) for v in (residual, effect))
    gains = cross / (power + GAIN_PRIOR_ROWS * np.mean(effect**2) + 1e-12)
    return SiteField.fit(rows.places[sites], gains, counts, SLOPE_KERNEL)
