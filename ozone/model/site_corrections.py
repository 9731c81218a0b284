"""How each monitor departs from its surroundings: in its response to weather, its season, its week.

A monitor beside a road or on a shore has habits that no smooth map can hold. They apply at that
monitor alone, so the map and every other place are untouched.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from data_pipeline.covariates import HIGH
from ozone.model.ridge import products_by_site, ridge
from ozone.model.rows import Rows, seasonal_basis

PRIOR_ROWS, YEARLY_WEIGHT = 400, 0.85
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
        table *= np.sqrt(YEARLY_WEIGHT**age, dtype="f4")[:, None]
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
