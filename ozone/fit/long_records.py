"""The design for decades of data, in which emissions fall by steps that no straight trend follows.

    offset = the local design's offset + level(place, year) + gain(place, era) × effect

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
    monitors_of,
    nearness,
    span_of,
    within_years,
    without_outliers,
)
from ozone.rows import Rows

MOST_SHORT_YEARS = 11  # a record of more years is a long one
ERA_YEARS = 9
LEVEL_PRIOR_ROWS = 20  # how hard a monitor's year is pulled to its neighbours'
GAIN_PRIOR_ROWS = 300  # and a neighbourhood's era to the whole record


@dataclass(frozen=True)
class LongDesign:
    """A :class:`LocalDesign` for what is left once each year's level is taken out.

    ``levels`` has a column for each of ``years``, from the first on record to one past the last.
    ``gains`` has one for each era, the latest first: the share by which the weather's effect then
    was above the record's. The trend within the latest era is the local design's.
    """

    local: LocalDesign
    years: tuple[int, int]
    levels: SiteField
    gains: SiteField

    @classmethod
    def fit(cls, rows: Rows, keep: np.ndarray) -> LongDesign:
        """Fit the regressions, then the years' levels, and then both again."""
        years = span_of(rows.year)
        kept = rows[keep]
        kept = replace(kept, value=without_outliers(kept.value))

        residual, effect = _residual_and_effect(SiteRegressions.fit(kept), kept)
        first_levels = _yearly_levels(kept, residual - effect, years)
        level = first_levels.at(rows.places)[rows.place, rows.year - years[0]]
        local = LocalDesign.fit(replace(rows, value=rows.value - level), keep)

        # The effect's strength is judged within years, where a step in the level cannot reach it.
        residual, effect = _residual_and_effect(local.regressions, kept)
        daily_effect = within_years(kept, effect)
        daily_residual = within_years(kept, residual)
        era = _era(kept.year, years)
        latest = era == era.min()
        trend = SensitivityTrend.fit(
            kept.year[latest], daily_effect[latest], daily_residual[latest]
        )
        trend = replace(trend, years=(max(years[0], years[1] - ERA_YEARS), years[1]))
        strength = 1 + trend.gain(kept.year)
        gains = _era_gains(kept, daily_effect, daily_residual - strength * daily_effect, era)
        strength += gains.kriged(kept.places.km)[kept.place, era]

        levels = _yearly_levels(kept, residual - strength * effect, years)
        return cls(replace(local, trend=trend), years, levels, gains)

    @property
    def scale(self) -> float:
        return self.local.scale

    @property
    def jitter(self) -> tuple[float, ...]:
        return self.local.jitter

    def encoder(self, rows: Rows) -> Encoder:
        encode_locally = self.local.encoder(rows)
        year = rows.year.clip(*self.years)
        level = self.levels.at(rows.places)[rows.place, year - self.years[0]]
        gains = self.gains.kriged(rows.places.km)
        gain = gains[rows.place, _era(year, self.years).clip(max=gains.shape[1] - 1)]
        unit = float(self.local.unit[EFFECT])
        centre = float(self.local.centre[EFFECT])

        def encode(weather: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            inputs, offset = encode_locally(weather)
            return inputs, offset + level + gain * (inputs[:, EFFECT] * unit + centre)

        return encode


def _era(year: np.ndarray, years: tuple[int, int]) -> np.ndarray:
    """Each year's era, from 0 for the latest."""
    return (years[1] - 1 - year).clip(0) // ERA_YEARS


def _residual_and_effect(regressions: SiteRegressions, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Each row's value less the usual one, and the weather's effect Σ slope × anomaly."""
    effect = np.einsum("rc,rc->r", regressions.daily_slopes(rows), rows.anomaly())
    return rows.value - regressions.usual(rows), effect


def _yearly_levels(rows: Rows, residual: np.ndarray, years: tuple[int, int]) -> SiteField:
    """Each monitor's mean residual in each year, or its neighbours' in a year that it missed.

    That is (Σ residual + k × the neighbours' mean) / (rows + k), with k the ``LEVEL_PRIOR_ROWS``.
    A year without any rows lies between those around it, and later years follow the last few.
    """
    years_with_rows, column = np.unique(rows.year, return_inverse=True)
    total = _sums(rows, column, residual)
    count = _sums(rows, column, np.ones(len(rows)))
    sites, site_rows = monitors_of(rows)
    weights = nearness(sites.km)
    neighbours = weights @ total / (weights @ count)
    levels = (total + LEVEL_PRIOR_ROWS * neighbours) / (count + LEVEL_PRIOR_ROWS)

    recent = levels[:, ::-1][:, :RECENT_YEARS]
    forecasts = np.average(recent, axis=1, weights=YEARLY_WEIGHT ** np.arange(recent.shape[1]))
    every_year = np.arange(years[0], years[1] + 1)
    filled = [
        np.interp(every_year, years_with_rows, known, right=forecast)
        for known, forecast in zip(levels, forecasts, strict=True)
    ]
    return SiteField.fit(sites, np.array(filled), site_rows, LEVEL_KERNEL)


def _era_gains(rows: Rows, effect: np.ndarray, residual: np.ndarray, era: np.ndarray) -> SiteField:
    """The slope of the residual r on the effect e, around each monitor in each era.

    That is Σ w e r / (Σ w e² + k × mean e²), with w the nearness and k the ``GAIN_PRIOR_ROWS``.
    """
    sites, site_rows = monitors_of(rows)
    weights = nearness(sites.km)
    cross = weights @ _sums(rows, era, effect * residual)
    power = weights @ _sums(rows, era, effect**2)
    gains = cross / (power + GAIN_PRIOR_ROWS * np.mean(effect**2) + 1e-12)
    return SiteField.fit(sites, gains, site_rows, SLOPE_KERNEL)


def _sums(rows: Rows, column: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Sums by monitor and column, for the monitors that have rows."""
    width = int(column.max()) + 1
    sums = np.bincount(rows.place.astype(int) * width + column, values, len(rows.places) * width)
    return sums.reshape(-1, width)[np.flatnonzero(np.bincount(rows.place))]
