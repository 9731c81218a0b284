"""Ridge regressions at each monitor: its usual level, and its straight-line slopes on the weather.

    value = level(year, weekday, day) + Σ slope(day) × anomaly,  summed over the covariates

The network fits what the level leaves, so it needs no sharp view of place and date, which is what
would let it memorise weather episodes. The level does not depend on the day's weather, and so
cancels in the response to warming. The sum is called the weather's *effect*, and is one of the
network's inputs.

All the monitors' regressions are solved together, from the cross-products of their rows.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy
from scipy import linalg
from scipy.spatial.distance import cdist

from data_pipeline import Season
from ozone.fit.kriging import Kernel, SiteField
from ozone.rows import Places, Rows, first_days, seasonal_basis, weekdays

LEVEL_KERNEL = Kernel(length_km=300, nugget=0.15, per_row=20)
SLOPE_KERNEL = Kernel(length_km=300, nugget=0.05, per_row=10, smooth=True)
POOLING_KM = 200.0
FEWEST_TREND_YEARS = 4
OUTLIER_SHARE = 0.0005
WEEKDAYS = (5, 6, 0)  # Saturday, Sunday and Monday follow the weekend's lighter traffic
SLOPE_SEASON_TERMS = 2
FOLDS = 4
BLOCK_DAYS = 15  # the folds take turns at blocks of days, each longer than a weather episode
PLAUSIBLE_RATE = 0.03  # the prior standard deviation of the effect's relative change a year


class Prior(NamedTuple):
    """How hard a coefficient is pulled, in rows with a regressor of 1.

    A monitor's is pulled to its neighbourhood's, a neighbourhood's to the whole table's, and the
    whole table's to zero.
    """

    site: float
    neighbourhood: float
    whole: float


TREND_PRIOR = Prior(2e3, 3e5, 1e3)
WEEKDAY_PRIOR = Prior(600, 10, 10)
SEASON_PRIOR = Prior(300, 3, 3)
SLOPE_PRIOR = Prior(30, 1, 1)
SLOPE_BY_SEASON_PRIOR = Prior(150, 3e3, 100)


@dataclass(frozen=True)
class SiteRegressions:
    """Coefficients by place. The trend runs between ``years``, and is level outside them."""

    years: tuple[int, int]
    level: SiteField
    slopes: SiteField

    @classmethod
    def fit(cls, rows: Rows) -> SiteRegressions:
        """Fit level and slopes together, so that hot years do not pass for a trend."""
        calendar_years = np.unique(rows.year).tolist()
        has_trend = len(calendar_years) >= FEWEST_TREND_YEARS
        years = (calendar_years[0 if has_trend else -1], calendar_years[-1])

        level_terms = _level_terms(rows, years)
        anomaly = rows.anomaly()
        spread = spread_of(anomaly)
        by_season = _slope_basis(rows.season).take(rows.day, axis=0)
        slope_terms = np.einsum("rc,rs->rcs", anomaly / spread, by_season).reshape(len(rows), -1)
        table = np.column_stack([level_terms, slope_terms, without_outliers(rows.value)])

        level_priors = [TREND_PRIOR] + [WEEKDAY_PRIOR] * len(WEEKDAYS)
        level_priors += [SEASON_PRIOR] * (level_terms.shape[1] - 1 - len(level_priors))
        slope_priors = [SLOPE_PRIOR] + [SLOPE_BY_SEASON_PRIOR] * (by_season.shape[1] - 1)
        priors = np.transpose(level_priors + slope_priors * len(spread))

        sites, counts = monitors_of(rows)
        coefficients = pooled_ridge(
            jackknife_products(table, rows, FOLDS, BLOCK_DAYS), sites.km, priors
        )
        level, slopes = np.split(coefficients, [level_terms.shape[1]], axis=2)
        return cls(
            years,
            SiteField.fit(sites, level[0], counts, LEVEL_KERNEL),
            _faded_field(sites, slopes / spread.repeat(by_season.shape[1]), counts),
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


@dataclass(frozen=True)
class SensitivityTrend:
    """How the weather's effect has grown or faded over the years, as one rate for all places.

    The effect in a year is ``1 + rate × (year − middle)`` times its average. The line holds
    between ``years``: from the first on record to one past the last.
    """

    years: tuple[int, int]
    middle: float
    rate: float

    @classmethod
    def fit(cls, year: np.ndarray, effect: np.ndarray, residual: np.ndarray) -> SensitivityTrend:
        """Fit a line to each year's slope of ``residual`` on ``effect``.

        With s the standard error of the line's slope and τ the ``PLAUSIBLE_RATE``, the rate is
        that slope times τ² / (τ² + s²), so a short or a noisy record shows little trend.
        """
        years, index = np.unique(year, return_inverse=True)
        effect = _centred(effect, index)
        power = np.bincount(index, effect**2)
        usable = power > 0.05 * np.median(power) + 1e-12
        rate = 0.0
        if usable.sum() >= FEWEST_TREND_YEARS:
            strength = np.bincount(index, effect * residual)[usable] / power[usable]
            line = scipy.stats.linregress(years[usable], strength)
            trust = PLAUSIBLE_RATE**2 / (PLAUSIBLE_RATE**2 + np.nan_to_num(line.stderr) ** 2)
            rate = float(line.slope * trust)
        return cls(span_of(year), float(year.mean()), rate)

    def gain(self, year: np.ndarray) -> np.ndarray:
        """The share by which each year's effect is above the average. It never turns the sign."""
        return np.maximum(self.rate * (year.clip(*self.years) - self.middle), -1).astype("f4")


def pooled_ridge(samples: Iterable[np.ndarray], km: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Regress the last column on the others at each monitor, shrinking to its neighbours.

    Each sample holds cross-products by site. The first column is the constant, which is left free,
    and ``priors`` has a :class:`Prior` for each other regressor, (3, regressors). The result is
    (samples, sites, coefficients).
    """
    weights = nearness(km)
    fits = []
    for products in samples:
        means = products[:, 0, 1:] / products[:, 0, :1].clip(1)
        centred = products[:, 1:, 1:] - products[:, 1:, :1] * means[:, None]
        overall = ridge(centred.sum(axis=0, keepdims=True), priors[2])
        neighbourhood = ridge(np.tensordot(weights, centred, 1), priors[1], overall)
        slopes = ridge(centred, priors[0], neighbourhood)
        constant = means[:, -1] - (means[:, :-1] * slopes).sum(axis=1)
        fits.append(np.column_stack([constant, slopes]))
    return np.array(fits)


def ridge(products: np.ndarray, priors: np.ndarray, centre: np.ndarray | float = 0) -> np.ndarray:
    """(XᵀX + Λ)⁻¹ (Xᵀy + Λ centre) at each site, from the cross-products of [X y].

    Λ is the diagonal matrix of ``priors``.
    """
    right = products[:, :-1, -1] + priors * centre
    return np.linalg.solve(products[:, :-1, :-1] + np.diag(priors), right[..., None])[..., 0]


def products_by_site(table: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Cross-products of the columns at each monitor that has rows, (sites, columns, columns)."""
    blocks = (table.take(group, axis=0).astype(float) for group in rows_by_site(place))
    return np.stack([block.T @ block for block in blocks])


def products_by_part(
    table: np.ndarray, place: np.ndarray, part: np.ndarray, parts: int
) -> np.ndarray:
    """Cross-products for each part of the rows, (parts, sites, columns, columns)."""
    site = np.cumsum(np.bincount(place) > 0)[place] - 1
    sites = site.max() + 1
    width = table.shape[1]
    group = part * sites + site
    products = np.zeros((parts * sites, width, width))
    products[np.flatnonzero(np.bincount(group))] = products_by_site(table, group)
    return products.reshape(parts, sites, width, width)


def jackknife_products(
    table: np.ndarray, rows: Rows, folds: int, block_days: int
) -> list[np.ndarray]:
    """Cross-products by site of all the days, and then without each fold of blocks of dates."""
    fold = rows.dates().astype(int) // block_days % folds
    by_fold = products_by_part(table, rows.place, fold, folds)
    whole = by_fold.sum(axis=0)
    return [whole, *(whole - by_fold)]


def fading(field: np.ndarray, refits: np.ndarray) -> np.ndarray:
    """The matrix that fades the variation in a field that other days would not repeat.

    Weather episodes cover whole regions, so their noise looks like a smooth pattern and survives
    kriging. Only other days can tell it from a true one. ``field`` is (places, columns), and
    ``refits`` is (folds, places, columns), each without one fold of the days.

    The columns are scaled about their means by √(1 − jackknife variance / total variance), which
    leaves the variance that is not noise. The least squared error would come from fading further,
    but that bias would be outside the intervals. Columns' errors cancel, as day's and night's do,
    so the scaling is along directions in which both the field and its noise are uncorrelated.
    """
    field = field - field.mean(axis=0)
    noise = refits - refits.mean(axis=0)
    noise = (noise - noise.mean(axis=1, keepdims=True)).reshape(-1, field.shape[1])
    sampling = (1 - 1 / len(refits)) * noise.T @ noise
    total = field.T @ field
    total += np.diag(1e-6 * total.diagonal() + 1e-30)  # few places or twin columns
    noise_share, directions = linalg.eigh(sampling, total)
    return directions * np.sqrt(1 - noise_share.clip(0, 1)) @ directions.T @ total


def nearness(km: np.ndarray) -> np.ndarray:
    """How much each monitor counts in each one's neighbourhood, (sites, sites)."""
    return np.exp(-cdist(km, km) / POOLING_KM) + 1e-4


def monitors_of(rows: Rows) -> tuple[Places, np.ndarray]:
    """The monitors that have rows, and how many each has."""
    counts = np.bincount(rows.place)
    return rows.places[np.flatnonzero(counts)], counts[counts > 0]


def rows_by_site(place: np.ndarray) -> list[np.ndarray]:
    """The positions of each monitor's rows, for the monitors that have any."""
    counts = np.bincount(place)
    # NumPy sorts integers of up to 16 bits in linear time.
    order = np.argsort(place.astype(np.min_scalar_type(len(counts))), kind="stable")
    return np.split(order, np.cumsum(counts[counts > 0])[:-1])


def site_year_of(rows: Rows) -> np.ndarray:
    """A number for each row that only the rows of the same monitor and year share."""
    first, end = span_of(rows.year)
    return rows.place.astype(np.int64) * (end - first) + rows.year - first


def span_of(year: np.ndarray) -> tuple[int, int]:
    """The first year on record, and one past the last."""
    return int(year.min()), int(year.max()) + 1


def within_years(rows: Rows, values: np.ndarray) -> np.ndarray:
    """Values less their mean at that monitor in that year."""
    return _centred(values, site_year_of(rows))


def without_outliers(values: np.ndarray) -> np.ndarray:
    """Values with the most extreme pulled in, so that one dust storm cannot set a mean."""
    return values.clip(*np.quantile(values, [OUTLIER_SHARE, 1 - OUTLIER_SHARE]).astype("f4"))


def spread_of(anomaly: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, kept above zero so that it can divide."""
    # NumPy is slow along the long axis of a narrow table, so this goes column by column.
    deviations = [column.std(dtype=float) for column in anomaly.T]
    return np.maximum(deviations, 1e-9).astype("f4")


def _centred(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Values less the mean of their group."""
    return values - (np.bincount(group, values) / np.bincount(group).clip(1))[group]


def _level_terms(rows: Rows, years: tuple[int, int]) -> np.ndarray:
    """A constant, the year, the weekdays and the season, (rows, terms).

    They are built once for each date and then looked up, since rows far outnumber dates.
    """
    season = seasonal_basis(rows.season, extra=1)
    seasons = np.arange(*span_of(rows.year))
    dates = first_days(rows.season, seasons)[:, None] + np.arange(len(season))
    calendar = np.ones((*dates.shape, 1 + len(WEEKDAYS) + season.shape[1]), "f4")
    calendar[..., 1] = seasons.clip(*years)[:, None] - sum(years) / 2
    calendar[..., 2 : 2 + len(WEEKDAYS)] = (weekdays(dates)[..., None] == WEEKDAYS) - 1 / 7
    calendar[..., 2 + len(WEEKDAYS) :] = season[:, 1:]
    date = (rows.year - seasons[0]) * len(season) + rows.day
    return calendar.reshape(dates.size, -1).take(date, axis=0)


def _slope_basis(season: Season) -> np.ndarray:
    """What a slope varies with: a constant and the season, (days, terms)."""
    return seasonal_basis(season)[:, : 1 + max(SLOPE_SEASON_TERMS, len(season.months) // 3)]


def _faded_field(sites: Places, slopes: np.ndarray, counts: np.ndarray) -> SiteField:
    """Krige the first of ``slopes``, (samples, sites, columns), faded by how the others differ."""
    together = SiteField.fit(sites, np.hstack(list(slopes)), counts, SLOPE_KERNEL)
    field, *refits = np.split(together.kriged(sites.km).astype(float), len(slopes), axis=1)
    matrix = fading(field, np.array(refits))
    width = slopes.shape[2]
    centre = field.mean(axis=0)
    return replace(
        together,
        values=slopes[0],
        weights=together.weights[:, :width] @ matrix,
        mean=centre + (together.mean[:width] - centre) @ matrix,
    )
