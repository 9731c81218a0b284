"""How the response to weather has grown or faded over the years, as one rate for all places.

Each monitor's usual level, and its usual straight-line slopes on the weather.

The network fits what the level leaves, so it needs no sharp view of place and date, which is what
would let it memorise weather episodes. The level does not depend on the day's weather, and so
cancels in the response to warming. The slopes only make one of the network's inputs.

Fade the part of a map's variation that a different sample of days would not repeat.

Weather episodes cover whole regions, so their noise looks like a smooth pattern and survives
kriging. Only other days can tell it from a true one.

One ridge regression at each monitor, solved together from cross-products of its rows.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, stats
from scipy.spatial.distance import cdist

from data_pipeline import Season
from ozone.fit.kriging import Kernel, SiteField
from ozone.rows import Places, Rows, first_days, seasonal_basis, weekdays

POOLING_KM = 200.0


def products_by_site(table: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Cross-products of the columns at each monitor that has rows, (sites, columns, columns)."""
    counts = np.bincount(place)
    order = np.argsort(place.astype(np.min_scalar_type(len(counts))), kind="stable")
    groups = np.split(order, np.cumsum(counts[counts > 0])[:-1])
    blocks = (table.take(group, axis=0).astype(float) for group in groups)
    return np.stack([block.T @ block for block in blocks])


def products_by_part(
    table: np.ndarray, place: np.ndarray, part: np.ndarray, parts: int
) -> np.ndarray:
    """The same for each part of the rows, (parts, sites, columns, columns)."""
    site = np.cumsum(np.bincount(place) > 0)[place] - 1
    group, width = part * (site.max() + 1) + site, table.shape[1]
    products = np.zeros((parts * (site.max() + 1), width, width))
    products[np.flatnonzero(np.bincount(group))] = products_by_site(table, group)
    return products.reshape(parts, -1, width, width)


def nearness(km: np.ndarray) -> np.ndarray:
    """How much each monitor counts in each one's neighbourhood, (sites, sites)."""
    return np.exp(-cdist(km, km) / POOLING_KM) + 1e-4


def pooled(samples: Iterable[np.ndarray], km: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Regress the last column on the others at each monitor, shrinking to its neighbours.

    The first column is the constant, which is left free. Each sample holds cross-products by site,
    and the result is (samples, sites, coefficients).
    """
    weights, fits = nearness(km), []
    for products in samples:
        means = products[:, 0, 1:] / products[:, 0, :1].clip(1)
        centred = products[:, 1:, 1:] - products[:, 1:, :1] * means[:, None]
        whole = ridge(centred.sum(axis=0, keepdims=True), priors[2], np.zeros(1))
        near = ridge(np.tensordot(weights, centred, 1), priors[1], whole)
        own = ridge(centred, priors[0], near)
        fits.append(np.column_stack([means[:, -1] - (means[:, :-1] * own).sum(axis=1), own]))
    return np.array(fits)


def ridge(products: np.ndarray, priors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Regress the last column of each cross-product on the others, shrinking to ``centre``."""
    right = products[:, :-1, -1] + priors * centre
    return np.linalg.solve(products[:, :-1, :-1] + np.diag(priors), right[..., None])[..., 0]


def fading(field: np.ndarray, refits: np.ndarray) -> np.ndarray:
    """The matrix that scales the columns of ``field``, (places, columns), about their means.

    ``refits`` is (parts, places, columns), each without one part of the days. What remains has the
    variance that is left once the jackknife's is taken off. The least squared error would come
    from fading further, but that bias would be outside the intervals.

    Columns' errors cancel, as day's and night's do, so the scaling is along directions in which
    both the field and its noise are uncorrelated.
    """
    field, noise = field - field.mean(axis=0), refits - refits.mean(axis=0)
    noise = (noise - noise.mean(axis=1, keepdims=True)).reshape(-1, field.shape[1])
    sampling = (1 - 1 / len(refits)) * noise.T @ noise
    total = field.T @ field
    total += np.diag(1e-6 * total.diagonal() + 1e-30)  # few places or twin columns
    share, directions = linalg.eigh(sampling, total)
    return directions * np.sqrt(1 - share.clip(0, 1)) @ directions.T @ total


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
