"""Each monitor's usual level: its mean, its trend over the years, its season and its week.

The network fits what is left, so it needs no sharp view of place and date, which is what would
let it memorise weather episodes. The background does not depend on the day's weather, and so
cancels in the response to warming.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ozone.fitting.kriging import Kernel, SiteField
from ozone.fitting.rows import Rows, seasonal_basis

LEVEL_KERNEL = Kernel(length_km=300, nugget=0.15, per_row=20)
SLOPE_KERNEL = Kernel(length_km=300, nugget=0.02, per_row=30, smooth=True)
POOLING_KM = 200.0
FEWEST_TREND_YEARS = 4
# A monitor's coefficient is pulled to its neighbours' as if by so many rows with a regressor of 1.
PRIOR_ROWS = {
    "trend": 2000.0,
    "season": 300.0,
    "week": 600.0,
    "weather": 100.0,
    "rich": 500.0,
    "R": 0,
}
OUTLIER_SHARE = 0.0005
WEEKDAYS = (5, 6, 0)  # Saturday, Sunday and Monday follow the weekend's lighter traffic


@dataclass(frozen=True)
class Background:
    """Coefficients by place. The trend stops at the ``years`` of the first and last rows.

    ``slopes`` are on the weather's anomalies. They keep hot years from passing for a trend.
    """

    years: tuple[int, int]
    level: SiteField
    slopes: SiteField

    @classmethod
    def fit(cls, rows: Rows) -> Background:
        first, last = int(rows.year.min()), int(rows.year.max())
        years = (first if len(np.unique(rows.year)) >= FEWEST_TREND_YEARS else last, last)
        terms, anomaly = _terms(rows, years), weather_terms(rows, rows.anomaly())
        spread = anomaly.std(axis=0) + 1e-9
        counts = np.bincount(rows.place)
        present = np.flatnonzero(counts)
        sites, counts = rows.places[present], counts[present]
        table = np.column_stack([terms, anomaly / spread, without_outliers(rows.value)])
        priors = [
            PRIOR_ROWS["trend"],
            *[PRIOR_ROWS["week"]] * len(WEEKDAYS),
            *[PRIOR_ROWS["season"]] * (terms.shape[1] - len(WEEKDAYS) - 2),
            *[PRIOR_ROWS["weather"]] * 2,
            *[PRIOR_ROWS["rich"]] * (len(spread) - 2),
        ]
        coefficients = _pooled(_products(table, rows.place, counts), sites.km, np.array(priors))
        level, slopes = np.split(coefficients, [terms.shape[1]], axis=1)
        return cls(
            years,
            SiteField.fit(sites, level, counts, LEVEL_KERNEL),
            SiteField.fit(sites, slopes / spread, counts, SLOPE_KERNEL),
        )

    def predict(self, rows: Rows) -> np.ndarray:
        """The usual value for each row's place and date, in normal weather."""
        coefficients = self.level.at(rows.places).take(rows.place, axis=0)
        return np.einsum("rt,rt->r", _terms(rows, self.years), coefficients)


def weather_terms(rows, anomaly):
    if not PRIOR_ROWS["R"]:
        return anomaly
    b = seasonal_basis(rows.season).take(rows.day, axis=0)
    return np.column_stack([anomaly, anomaly * b[:, 1:2], anomaly * b[:, 2:3]])


def without_outliers(values: np.ndarray) -> np.ndarray:
    """Values with the most extreme pulled in, so that one dust storm cannot set a mean."""
    return values.clip(*np.quantile(values, [OUTLIER_SHARE, 1 - OUTLIER_SHARE]).astype("f4"))


def _terms(rows: Rows, years: tuple[int, int]) -> np.ndarray:
    """A constant, the year, the weekdays and the season, (rows, terms)."""
    season = seasonal_basis(rows.season, extra=1)[:, 1:]
    week = (np.arange(7)[:, None] == WEEKDAYS) - 1 / 7
    terms = np.ones((len(rows), 2 + len(WEEKDAYS) + season.shape[1]), "f4")
    terms[:, 1] = rows.year.clip(*years) - np.float32(sum(years) / 2)
    weekday = (rows.dates().astype(int) + 3) % 7  # 1970 began on a Thursday
    terms[:, 2 : 2 + len(WEEKDAYS)] = week.astype("f4").take(weekday, axis=0)
    terms[:, 2 + len(WEEKDAYS) :] = season.take(rows.day, axis=0)
    return terms


def _products(table: np.ndarray, place: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each monitor's cross-products of the columns, (sites, columns, columns)."""
    groups = np.split(np.argsort(place, kind="stable"), np.cumsum(counts)[:-1])
    blocks = (table[group].astype(float) for group in groups)
    return np.stack([block.T @ block for block in blocks])


def _pooled(products: np.ndarray, km: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Regress the last column on the others at each monitor, shrinking to a regional regression.

    The first column is the constant, which is left free.
    """
    means = products[:, 0, 1:] / products[:, 0, :1]
    centred = products[:, 1:, 1:] - products[:, 1:, :1] * means[:, None]
    nearness = np.exp(-cdist(km, km) / POOLING_KM) + 1e-4
    regional = _ridge(np.tensordot(nearness, centred, 1), priors / 100, np.zeros(len(priors)))
    own = _ridge(centred, priors, regional)
    return np.column_stack([means[:, -1] - (means[:, :-1] * own).sum(axis=1), own])


def _ridge(products: np.ndarray, priors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    right = products[:, :-1, -1] + priors * centre
    return np.linalg.solve(products[:, :-1, :-1] + np.diag(priors), right[..., None])[..., 0]
