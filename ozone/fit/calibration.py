"""Calibrate a model's quantiles to each monitor's recent years.

    calibrated = median + offset + correction + factor × (quantile − median)

The offset and the factors, one for each side of the median, are kriged to every place. The
correction is how a monitor departs from its surroundings in its response to weather, its season and
its week. One beside a road or on a shore has habits that no smooth map can hold. They apply at that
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
from ozone.fit.site_regressions import (
    LEVEL_KERNEL,
    monitors_of,
    products_by_site,
    ridge,
    spread_of,
    within_years,
)
from ozone.rows import Model, Rows, seasonal_basis

# The offset and the factors
RECENT_YEARS = 3
YEARLY_WEIGHT = 0.4  # of a year, relative to the one after it
OFFSET_PRIOR_ROWS = 100
SPREAD_PRIOR_ROWS = 600
SPREAD_LEVELS = (0.1, 0.87)
WIDEST_SPREAD = 4.0

# The corrections
CORRECTION_YEARS = 6
CORRECTION_YEARLY_WEIGHT = 0.85
CORRECTION_PRIOR_ROWS = 400
CLIPPED_SHARE = 0.025
WEEKEND = np.array([0.3, 0, 0, 0, 0, 0.5, 1], "f4")  # Monday first


@dataclass(frozen=True)
class Calibration:
    """``field`` has the offset, and the logarithms of the lower and the upper factor.

    The factors are positive, so quantiles keep their order.
    """

    levels: tuple[float, ...]
    field: SiteField
    corrections: SiteCorrections

    @classmethod
    def fit(cls, rows: Rows, model: Model) -> Calibration:
        """Fit to what ``model`` predicts for recent rows. Its levels include 0.1, 0.5 and 0.87."""
        rows = rows[_in_last_years(rows, CORRECTION_YEARS)]
        quantiles = pd.DataFrame(model.predict(rows), columns=model.levels)
        corrections = SiteCorrections.fit(rows, rows.value - quantiles[0.5].to_numpy())
        is_recent = _in_last_years(rows, RECENT_YEARS)
        field = _offsets_and_factors(rows[is_recent], quantiles[is_recent])
        return cls(model.levels, field, corrections)

    def adjuster(self, rows: Rows) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """What calibrates these rows' quantiles, given those and the weather that they are for."""
        by_place = self.field.at(rows.places)
        offset = by_place[:, 0].take(rows.place)
        sides = [1 if level < 0.5 else 2 for level in self.levels]
        factors = np.exp(by_place[:, sides]).take(rows.place, axis=0)

        def adjust(quantiles: np.ndarray, weather: np.ndarray) -> np.ndarray:
            median = quantiles[:, self.levels.index(0.5)]
            correction = self.corrections.at(replace(rows, weather=weather))
            adjusted = quantiles - median[:, None]
            adjusted *= factors
            adjusted += (median + offset + correction)[:, None]
            return adjusted

        return adjust


@dataclass(frozen=True)
class SiteCorrections:
    """A ridge regression of the residuals at each monitor. ``spread`` scales the anomalies."""

    site: np.ndarray
    spread: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def fit(cls, rows: Rows, residual: np.ndarray) -> SiteCorrections:
        """Fit to the residuals within each monitor's years, with most weight on the last."""
        residual = residual.clip(*np.quantile(residual, [CLIPPED_SHARE, 1 - CLIPPED_SHARE]))
        anomaly = rows.anomaly()
        spread = spread_of(anomaly)
        terms = _correction_terms(rows, anomaly / spread)
        table = np.column_stack([terms, within_years(rows, residual).astype("f4")])
        age = rows.year.max() - rows.year
        table *= np.sqrt(CORRECTION_YEARLY_WEIGHT**age, dtype="f4")[:, None]
        priors = np.full(terms.shape[1], CORRECTION_PRIOR_ROWS)
        coefficients = ridge(products_by_site(table, rows.place), priors)
        return cls(rows.places.site[np.unique(rows.place)], spread, coefficients.astype("f4"))

    def at(self, rows: Rows) -> np.ndarray:
        """What to add to every quantile of each row: zero away from the known monitors."""
        correction = np.zeros(len(rows), "f4")
        if (rows.places.site == "").all():  # a shortcut for the map's cells
            return correction
        monitor = pd.Index(self.site).get_indexer(rows.places.site)[rows.place]
        known = monitor >= 0
        if known.any():
            at_monitors = rows[known]
            terms = _correction_terms(at_monitors, at_monitors.anomaly() / self.spread)
            coefficients = self.coefficients.take(monitor[known], axis=0)
            correction[known] = np.einsum("rt,rt->r", terms, coefficients)
        return correction


def recent_rows(rows: Rows) -> Rows:
    """The rows of the last few years that have any."""
    return rows[_in_last_years(rows, RECENT_YEARS)]


def _in_last_years(rows: Rows, years: int) -> np.ndarray:
    return rows.year >= np.unique(rows.year)[-years:][0]


def _offsets_and_factors(rows: Rows, quantiles: pd.DataFrame) -> SiteField:
    """Each monitor's offset and the logarithms of its factors, shrunk to zero by its rows n.

    The offset is Σ w m / (Σ w + ``OFFSET_PRIOR_ROWS``), where m is a year's median residual and w
    its rows times ``YEARLY_WEIGHT`` to the power of its age. A factor is what would make its level
    cover the right share of the days. Its logarithm is scaled by n / (n + ``SPREAD_PRIOR_ROWS``).
    """
    sites, counts = monitors_of(rows)
    residual = rows.value - quantiles[0.5]

    by_year = residual.astype(float).groupby([rows.place, rows.year])
    days = by_year.size().unstack(fill_value=0)
    weights = days * YEARLY_WEIGHT ** np.arange(days.shape[1])[::-1]
    total = (by_year.median().unstack(fill_value=0) * weights).sum(axis=1)
    columns = [total / (weights.sum(axis=1) + OFFSET_PRIOR_ROWS)]

    medians = residual.groupby(rows.place).quantile(0.5).astype(float)
    residual = residual - medians[rows.place].to_numpy()
    for level in SPREAD_LEVELS:
        reach = abs(quantiles[level] - quantiles[0.5]) + 1e-12
        factor = abs((residual / reach).groupby(rows.place).quantile(level))
        factor = factor.clip(1 / WIDEST_SPREAD, WIDEST_SPREAD)
        columns.append(np.log(factor) * counts / (counts + SPREAD_PRIOR_ROWS))
    return SiteField.fit(sites, np.column_stack(columns), counts, LEVEL_KERNEL)


def _correction_terms(rows: Rows, anomaly: np.ndarray) -> np.ndarray:
    """The regressors, (rows, terms), each scaled to how large its effect tends to be.

    They are the anomalies, a quadratic in the temperatures', the daily high's at weekends, the
    season and the day of the week.
    """
    heat = {name: anomaly[:, rows.covariates.index(name)] for name in rows.temperatures}
    weekday = rows.weekday()
    curvature = [a * b / 1.5 for a, b in combinations_with_replacement(heat.values(), 2)]
    weekend_heat = 2 * (WEEKEND - WEEKEND.mean())[weekday] * heat[HIGH]
    season = 2 * seasonal_basis(rows.season, extra=1)[:, 1:]
    week = 2 * (np.eye(7, dtype="f4") - np.float32(1 / 7))
    calendar = [season.take(rows.day, axis=0), week.take(weekday, axis=0)]
    return np.column_stack([anomaly, *curvature, weekend_heat, *calendar])
