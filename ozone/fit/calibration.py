"""Each monitor's recent offset, the spread of its lower and upper quantiles, and its own habits.

How each monitor departs from its surroundings: in its response to weather, its season, its week.

A monitor beside a road or on a shore has habits that no smooth map can hold. They apply at that
monitor alone, so the map and every other place are untouched.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from data_pipeline.covariates import HIGH
from ozone.fit.kriging import SiteField
from ozone.fit.site_regressions import LEVEL_KERNEL, products_by_site, ridge
from ozone.rows import Model, Rows, seasonal_basis

PRIOR_ROWS, CORRECTION_YEARLY_WEIGHT = 400, 0.85
CLIPPED_SHARE = 0.025
WEEKEND = np.array([0.3, 0, 0, 0, 0, 0.5, 1], "f4")  # Monday first


@dataclass(frozen=True)
class SiteCorrections:
    """A ridge regression at each monitor. ``spread`` scales the weather's anomalies."""

    site: np.ndarray
    spread: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def fit(cls, rows: Rows, residual: np.ndarray) -> SiteCorrections:
        """Fit to the residuals within each monitor's years, with most weight on the last."""
        residual = residual.clip(*np.quantile(residual, [CLIPPED_SHARE, 1 - CLIPPED_SHARE]))
        age = rows.year.max() - rows.year
        group = rows.place.astype(int) * (int(age.max()) + 1) + age
        residual -= (np.bincount(group, residual) / np.bincount(group).clip(1))[group]
        anomaly = rows.anomaly()
        spread = np.maximum(anomaly.std(axis=0, dtype=float), 1e-9).astype("f4")
        table = np.column_stack([_terms(rows, anomaly / spread), residual.astype("f4")])
        table *= np.sqrt(CORRECTION_YEARLY_WEIGHT**age, dtype="f4")[:, None]
        priors = np.full(table.shape[1] - 1, PRIOR_ROWS)
        coefficients = ridge(products_by_site(table, rows.place), priors, np.zeros(1))
        site = rows.places.site[np.unique(rows.place)]
        return cls(site, spread, coefficients.astype("f4"))

    def at(self, rows: Rows) -> np.ndarray:
        """What to add to every quantile of each row: zero away from the known monitors."""
        shift = np.zeros(len(rows), "f4")
        if (rows.places.site == "").all():
            return shift
        known = pd.Index(self.site).get_indexer(rows.places.site)[rows.place]
        own = known >= 0
        if own.any():
            at_monitors = rows[own]
            terms = _terms(at_monitors, at_monitors.anomaly() / self.spread)
            shift[own] = np.einsum("rt,rt->r", terms, self.coefficients.take(known[own], axis=0))
        return shift


def _terms(rows: Rows, anomaly: np.ndarray) -> np.ndarray:
    """The regressors, (rows, terms), each scaled to how large its effect tends to be."""
    heat = {name: anomaly[:, rows.covariates.index(name)] for name in rows.temperatures}
    high, weekday = heat[HIGH], rows.weekday()
    curvature = [a * b / 1.5 for a, b in combinations_with_replacement(heat.values(), 2)]
    season = 2 * seasonal_basis(rows.season, extra=1)[:, 1:]
    week = 2 * (np.eye(7, dtype="f4") - np.float32(1 / 7))
    weekend_heat = 2 * (WEEKEND - WEEKEND.mean())[weekday] * high
    calendar = [season.take(rows.day, axis=0), week.take(weekday, axis=0)]
    return np.column_stack([anomaly, *curvature, weekend_heat, *calendar])


RECENT_YEARS, YEARLY_WEIGHT = 3, 0.4
DEPARTURE_YEARS = 6
OFFSET_PRIOR_ROWS, SPREAD_PRIOR_ROWS = 100, 600
SPREAD_LEVELS = (0.1, 0.87)
WIDEST_SPREAD = 4.0


@dataclass(frozen=True)
class Calibration:
    """By place: an offset, and the logarithms of two factors on the distance from the median.

    The factors are positive, so quantiles keep their order.
    """

    levels: tuple[float, ...]
    field: SiteField
    corrections: SiteCorrections

    @classmethod
    def fit(cls, rows: Rows, model: Model) -> Calibration:
        """Fit to what ``model`` predicts for recent rows. Its levels include 0.1, 0.5 and 0.87."""
        rows = rows[_latest(rows, DEPARTURE_YEARS)]
        quantiles, levels, last = model.predict(rows), model.levels, _latest(rows, RECENT_YEARS)
        corrections = SiteCorrections.fit(rows, rows.value - quantiles[:, levels.index(0.5)])
        return cls(levels, _field(rows[last], quantiles[last], levels), corrections)

    def adjuster(self, rows: Rows) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """What calibrates these rows' quantiles, given those and the weather that they are for."""
        values = self.field.at(rows.places)
        factors = np.exp(values[:, [1 if level < 0.5 else 2 for level in self.levels]])
        factors, offset = factors.take(rows.place, axis=0), values[:, 0].take(rows.place)

        def adjust(quantiles: np.ndarray, weather: np.ndarray) -> np.ndarray:
            median = quantiles[:, self.levels.index(0.5)]
            own = self.corrections.at(replace(rows, weather=weather))
            adjusted = quantiles - median[:, None]
            adjusted *= factors
            adjusted += (median + offset + own)[:, None]
            return adjusted

        return adjust


def recent(rows: Rows) -> Rows:
    """The rows of the last few years that have any."""
    return rows[_latest(rows, RECENT_YEARS)]


def _latest(rows: Rows, years: int) -> np.ndarray:
    return rows.year >= np.unique(rows.year)[-years:][0]


def _field(rows: Rows, quantiles: np.ndarray, levels: tuple[float, ...]) -> SiteField:
    present, site, counts = np.unique(rows.place, return_inverse=True, return_counts=True)
    median = quantiles[:, levels.index(0.5)]
    residual = rows.value - median
    columns = [_recent_offset(residual, site, rows.year)]
    residual = residual - _by_site(residual, site, 0.5)[site]
    for level in SPREAD_LEVELS:
        reach = np.abs(quantiles[:, levels.index(level)] - median) + 1e-12
        factor = np.abs(_by_site(residual / reach, site, level))
        factor = factor.clip(1 / WIDEST_SPREAD, WIDEST_SPREAD)
        columns.append(np.log(factor) * counts / (counts + SPREAD_PRIOR_ROWS))
    return SiteField.fit(rows.places[present], np.column_stack(columns), counts, LEVEL_KERNEL)


def _recent_offset(residual: np.ndarray, site: np.ndarray, year: np.ndarray) -> np.ndarray:
    """Each site's yearly median residuals, averaged with most weight on the last, and shrunk."""
    by_year = pd.Series(residual, dtype=float).groupby([site, year])
    counts = by_year.size().unstack(fill_value=0)
    weights = counts * YEARLY_WEIGHT ** np.arange(counts.shape[1])[::-1]
    total = (by_year.median().unstack(fill_value=0) * weights).sum(axis=1)
    return (total / (weights.sum(axis=1) + OFFSET_PRIOR_ROWS)).to_numpy()


def _by_site(values: np.ndarray, site: np.ndarray, level: float) -> np.ndarray:
    return pd.Series(values).groupby(site).quantile(level).to_numpy(float)
