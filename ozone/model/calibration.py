"""Each monitor's recent offset, the spread of its lower and upper quantiles, and its own habits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ozone.model.kriging import SiteField
from ozone.model.rows import Model, Rows
from ozone.model.site_corrections import SiteCorrections
from ozone.model.site_regressions import LEVEL_KERNEL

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
