"""Each monitor's usual level, and its usual straight-line slopes on the weather.

The network fits what the level leaves, so it needs no sharp view of place and date, which is what
would let it memorise weather episodes. The level does not depend on the day's weather, and so
cancels in the response to warming. The slopes only make one of the network's inputs.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from data_pipeline import Season
from ozone.model.kriging import Kernel, SiteField
from ozone.model.ridge import pooled, products_by_part
from ozone.model.rows import Places, Rows, first_days, seasonal_basis, weekdays
from ozone.model.shrinkage import fading

LEVEL_KERNEL = Kernel(length_km=300, nugget=0.15, per_row=20)
SLOPE_KERNEL = Kernel(length_km=300, nugget=0.05, per_row=10, smooth=True)
FEWEST_TREND_YEARS = 4
OUTLIER_SHARE = 0.0005
WEEKDAYS = (5, 6, 0)  # Saturday, Sunday and Monday follow the weekend's lighter traffic
SLOPE_SEASON_TERMS = 2
PARTS, PART_DAYS = 4, 15  # turns at blocks of days, each longer than a weather episode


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
class SiteRegressions:
    """Coefficients by place. The trend runs between ``years``, and is level outside them."""

    years: tuple[int, int]
    level: SiteField
    slopes: SiteField

    @classmethod
    def fit(cls, rows: Rows) -> SiteRegressions:
        """Fit level and slopes together, so that hot years do not pass for a trend."""
        first, last = int(rows.year.min()), int(rows.year.max())
        years = (first if len(np.unique(rows.year)) >= FEWEST_TREND_YEARS else last, last)
        terms, anomaly = _level_terms(rows, years), rows.anomaly()
        factors = _slope_basis(rows.season).take(rows.day, axis=0)
        spread = np.maximum(anomaly.std(axis=0, dtype=float), 1e-9).astype("f4")
        weather = [factors * column[:, None] for column in (anomaly / spread).T]
        table = np.column_stack([terms, *weather, without_outliers(rows.value)])
        counts = np.bincount(rows.place)
        sites, counts = rows.places[np.flatnonzero(counts)], counts[counts > 0]
        priors = _priors(terms.shape[1], factors.shape[1], len(spread))
        part = rows.dates().astype(int) // PART_DAYS % PARTS
        products = products_by_part(table, rows.place, part, PARTS)
        whole = products.sum(axis=0)
        coefficients = pooled([whole, *(whole - products)], sites.km, priors)
        level, slopes = np.split(coefficients, [terms.shape[1]], axis=2)
        return cls(
            years,
            SiteField.fit(sites, level[0], counts, LEVEL_KERNEL),
            _slope_field(sites, slopes / spread.repeat(factors.shape[1]), counts),
        )

    def usual(self, rows: Rows) -> np.ndarray:
        """The value for each row's place and date in normal weather."""
        coefficients = self.level.at(rows.places).take(rows.place, axis=0)
        return np.einsum("rt,rt->r", _level_terms(rows, self.years), coefficients)

    def daily_slopes(self, rows: Rows) -> np.ndarray:
        """The slope on each covariate's anomaly at each row's place and day, (rows, covariates)."""
        slopes = self.slopes.kriged(rows.places.km)
        slopes = slopes.reshape(len(rows.places), len(rows.covariates), -1)
        return rows.through_season(slopes.swapaxes(1, 2), _slope_basis(rows.season))


def without_outliers(values: np.ndarray) -> np.ndarray:
    """Values with the most extreme pulled in, so that one dust storm cannot set a mean."""
    return values.clip(*np.quantile(values, [OUTLIER_SHARE, 1 - OUTLIER_SHARE]).astype("f4"))


def _level_terms(rows: Rows, years: tuple[int, int]) -> np.ndarray:
    """A constant, the year, the weekdays and the season, (rows, terms)."""
    season = seasonal_basis(rows.season, extra=1)
    seasons = np.arange(int(rows.year.min()), int(rows.year.max()) + 1)
    dates = first_days(rows.season, seasons)[:, None] + np.arange(len(season))
    calendar = np.ones((*dates.shape, 1 + len(WEEKDAYS) + season.shape[1]), "f4")
    calendar[..., 1] = seasons.clip(*years)[:, None] - sum(years) / 2
    calendar[..., 2 : 2 + len(WEEKDAYS)] = (weekdays(dates)[..., None] == WEEKDAYS) - 1 / 7
    calendar[..., 2 + len(WEEKDAYS) :] = season[:, 1:]
    at = (rows.year - seasons[0]) * len(season) + rows.day
    return calendar.reshape(dates.size, -1).take(at, axis=0)


def _slope_basis(season: Season) -> np.ndarray:
    """What a slope varies with: a constant and the season, (days, terms)."""
    return seasonal_basis(season)[:, : 1 + max(SLOPE_SEASON_TERMS, len(season.months) // 3)]


def _priors(level_terms: int, slope_terms: int, covariates: int) -> np.ndarray:
    """A :class:`Prior` for each column but the constant, (3, columns)."""
    level = ["trend", *["week"] * len(WEEKDAYS), *["season"] * (level_terms - len(WEEKDAYS) - 2)]
    slope = ["slope", *["slope by season"] * (slope_terms - 1)]
    return np.array([PRIORS[name] for name in level + slope * covariates]).T


def _slope_field(sites: Places, slopes: np.ndarray, counts: np.ndarray) -> SiteField:
    """Krige the first of (samples, sites, columns), faded by how the others differ."""
    together = SiteField.fit(sites, np.hstack(list(slopes)), counts, SLOPE_KERNEL)
    first, *others = np.split(together.kriged(sites.km).astype(float), len(slopes), axis=1)
    matrix, own = fading(first, np.array(others)), slice(slopes.shape[2])
    mean = first.mean(axis=0) + (together.mean[own] - first.mean(axis=0)) @ matrix
    return replace(together, values=slopes[0], weights=together.weights[:, own] @ matrix, mean=mean)
