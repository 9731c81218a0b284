"""Each monitor's usual level, and its usual straight-line slopes on the weather.

The network fits what the level leaves, so it needs no sharp view of place and date, which is what
would let it memorise weather episodes. The level does not depend on the day's weather, and so
cancels in the response to warming. The slopes only make one of the network's inputs.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ozone.fitting.kriging import Kernel, SiteField
from ozone.fitting.rows import Rows, seasonal_basis

LEVEL_KERNEL = Kernel(length_km=300, nugget=0.15, per_row=20)
SLOPE_KERNEL = Kernel(length_km=300, nugget=0.05, per_row=10, smooth=True)
POOLING_KM = 200.0
FEWEST_TREND_YEARS = 4
OUTLIER_SHARE = 0.0005
WEEKDAYS = (5, 6, 0)  # Saturday, Sunday and Monday follow the weekend's lighter traffic
SLOPE_SEASON_TERMS = 2


class Prior(NamedTuple):
    """How hard a coefficient is pulled, in rows with a regressor of 1: a monitor's to its
    neighbourhood's, a neighbourhood's to the whole table's, and the whole table's to zero.
    """

    site: float
    neighbourhood: float
    whole: float


PRIORS = {
    "trend": Prior(2e3, 3e5, 1e3),
    "week": Prior(600, 10, 10),
    "season": Prior(300, 3, 3),
    "slope": Prior(30, 1, 1),
    "slope by season": Prior(150, 3e3, 100),
}


@dataclass(frozen=True)
class Background:
    """Coefficients by place. The trend runs between ``years``, and is level outside them."""

    years: tuple[int, int]
    level: SiteField
    slopes: SiteField

    @classmethod
    def fit(cls, rows: Rows) -> Background:
        """Fit level and slopes together, so that hot years do not pass for a trend."""
        first, last = int(rows.year.min()), int(rows.year.max())
        years = (first if len(np.unique(rows.year)) >= FEWEST_TREND_YEARS else last, last)
        terms, factors, anomaly = _level_terms(rows, years), _slope_terms(rows), rows.anomaly()
        spread = np.maximum(anomaly.std(axis=0, dtype=float), 1e-9).astype("f4")
        weather = [factors * column[:, None] for column in (anomaly / spread).T]
        table = np.column_stack([terms, *weather, without_outliers(rows.value)])
        counts = np.bincount(rows.place)
        sites, counts = rows.places[np.flatnonzero(counts)], counts[counts > 0]
        priors = _priors(terms.shape[1], factors.shape[1], len(spread))
        coefficients = _pooled(products_by_site(table, rows.place), sites.km, priors)
        level, slopes = np.split(coefficients, [terms.shape[1]], axis=1)
        return cls(
            years,
            SiteField.fit(sites, level, counts, LEVEL_KERNEL),
            SiteField.fit(sites, slopes / spread.repeat(factors.shape[1]), counts, SLOPE_KERNEL),
        )

    def usual(self, rows: Rows) -> np.ndarray:
        """The value for each row's place and date in normal weather."""
        coefficients = self.level.at(rows.places).take(rows.place, axis=0)
        return np.einsum("rt,rt->r", _level_terms(rows, self.years), coefficients)

    def linear_effect(self, rows: Rows, anomaly: np.ndarray) -> np.ndarray:
        """What the place's slopes make of the weather's anomalies."""
        slopes = self.slopes.kriged(rows.places.km).reshape(len(rows.places), anomaly.shape[1], -1)
        factors = _slope_terms(rows)
        return np.einsum("rct,rt,rc->r", slopes.take(rows.place, axis=0), factors, anomaly)


def without_outliers(values: np.ndarray) -> np.ndarray:
    """Values with the most extreme pulled in, so that one dust storm cannot set a mean."""
    return values.clip(*np.quantile(values, [OUTLIER_SHARE, 1 - OUTLIER_SHARE]).astype("f4"))


def _level_terms(rows: Rows, years: tuple[int, int]) -> np.ndarray:
    """A constant, the year, the weekdays and the season, (rows, terms)."""
    season = seasonal_basis(rows.season, extra=1)[:, 1:]
    week = (np.arange(7)[:, None] == WEEKDAYS) - 1 / 7
    terms = np.ones((len(rows), 2 + len(WEEKDAYS) + season.shape[1]), "f4")
    terms[:, 1] = rows.year.clip(*years) - np.float32(sum(years) / 2)
    terms[:, 2 : 2 + len(WEEKDAYS)] = week.astype("f4").take(rows.weekday(), axis=0)
    terms[:, 2 + len(WEEKDAYS) :] = season.take(rows.day, axis=0)
    return terms


def _slope_terms(rows: Rows) -> np.ndarray:
    """What a slope varies with: a constant and the season, (rows, terms)."""
    degree = max(SLOPE_SEASON_TERMS, len(rows.season.months) // 3)
    return seasonal_basis(rows.season)[:, : 1 + degree].take(rows.day, axis=0)


def _priors(level_terms: int, slope_terms: int, covariates: int) -> np.ndarray:
    """A :class:`Prior` for each column but the constant, (3, columns)."""
    level = ["trend", *["week"] * len(WEEKDAYS), *["season"] * (level_terms - len(WEEKDAYS) - 2)]
    slope = ["slope", *["slope by season"] * (slope_terms - 1)]
    return np.array([PRIORS[name] for name in level + slope * covariates]).T


def products_by_site(table: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Cross-products of the columns at each monitor that has rows, (sites, columns, columns)."""
    counts = np.bincount(place)
    groups = np.split(np.argsort(place, kind="stable"), np.cumsum(counts[counts > 0])[:-1])
    blocks = (table[group].astype(float) for group in groups)
    return np.stack([block.T @ block for block in blocks])


def _pooled(products: np.ndarray, km: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Regress the last column on the others at each monitor, shrinking to its neighbours.

    The first column is the constant, which is left free.
    """
    means = products[:, 0, 1:] / products[:, 0, :1]
    centred = products[:, 1:, 1:] - products[:, 1:, :1] * means[:, None]
    nearness = np.exp(-cdist(km, km) / POOLING_KM) + 1e-4
    whole = ridge(centred.sum(axis=0, keepdims=True), priors[2], np.zeros(1))
    own = ridge(centred, priors[0], ridge(np.tensordot(nearness, centred, 1), priors[1], whole))
    return np.column_stack([means[:, -1] - (means[:, :-1] * own).sum(axis=1), own])


def ridge(products: np.ndarray, priors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Regress the last column of each cross-product on the others, shrinking to ``centre``."""
    right = products[:, :-1, -1] + priors * centre
    return np.linalg.solve(products[:, :-1, :-1] + np.diag(priors), right[..., None])[..., 0]
