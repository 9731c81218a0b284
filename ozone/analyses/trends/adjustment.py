"""Each monitor's seasonal mean and 98th percentile, as observed and with the weather taken out.

A year's adjustment is the modelled effect of its weather, less that of all years' weather at the
same monitor and dates (Wells et al. 2021). A regression within years gives each day's mean
effect, and the run's network the spread around it. The network predicts every day as if it fell in
one and the same year, so only the weather tells the years apart.
"""

from dataclasses import replace
from itertools import combinations_with_replacement, product

import numpy as np
import pandas as pd
from scipy.special import logit

from ozone.model.long_records import within_years
from ozone.model.ridge import pooled, products_by_site
from ozone.model.rows import Model, Rows, seasonal_basis
from ozone.model.sensitivity_trend import SensitivityTrend
from ozone.model.site_regressions import Prior, without_outliers
from ozone.response.counterfactual import mean_weights
from ozone.response.exceedance import probability_above

HIGH_LEVEL = 0.98
THRESHOLDS = 8
SLOPE_PRIOR, CURVATURE_PRIOR = Prior(300, 1, 1), Prior(3e3, 3e4, 300)


def site_years(model: Model, rows: Rows) -> pd.DataFrame:
    """``place, year, statistic, observed, adjusted``, for the statistics ``mean`` and ``p98``.

    Days that lack one of the model's inputs count in what was observed, and not in the adjustment.
    """
    values = pd.Series(rows.value, dtype=float).groupby([rows.place, rows.year])
    observed = {"mean": values.mean(), "p98": values.quantile(HIGH_LEVEL)}
    effects = _effects(model, rows.complete(rows.covariates))
    tables = {
        name: pd.DataFrame({"observed": seen, "adjusted": seen - effects[name]}).dropna()
        for name, seen in observed.items()
    }
    table = pd.concat(tables, names=["statistic", "place", "year"]).reset_index()
    return table[["place", "year", "statistic", "observed", "adjusted"]]


def _effects(model: Model, rows: Rows) -> pd.DataFrame:
    """What the weather added to each statistic, by place and year."""
    middle = np.full_like(rows.year, np.median(np.unique(rows.year)))
    quantiles = model.predict(replace(rows, year=middle))
    modelled = quantiles @ mean_weights(model.levels)
    effect = _from_usual(rows, _regression(rows))
    quantiles += (effect - _from_usual(rows, modelled))[:, None]
    mean = pd.Series(effect, dtype=float).groupby([rows.place, rows.year]).mean()
    effects = pd.DataFrame({"mean": mean, "p98": _high_effect(rows, quantiles, model.levels)})
    drift = SensitivityTrend.fit(
        rows.year, within_years(rows, effect), _from_usual(rows, rows.value)
    )
    return effects.mul(1 + drift.gain(effects.index.get_level_values(1).to_numpy()), axis=0)


def _regression(rows: Rows) -> np.ndarray:
    """A quadratic in the weather's anomalies at each monitor, shrunk to its neighbours'.

    A network takes part of a step in emissions for an effect of the weather that those years had.
    This compares only days of the same year, which no step tells apart.
    """
    anomaly = rows.anomaly()
    anomaly /= np.maximum(anomaly.std(axis=0, dtype=float), 1e-9).astype("f4")
    season = list(seasonal_basis(rows.season, extra=1)[rows.day, 1:].T)
    terms = [*anomaly.T, *season]
    first = len(terms)
    terms += [a * b for a, b in combinations_with_replacement(anomaly.T, 2)]
    terms += [a * b for a, b in product(anomaly.T, season[:2])]
    columns = [within_years(rows, c).astype("f4") for c in [*terms, without_outliers(rows.value)]]
    products = products_by_site(np.column_stack([np.ones(len(rows), "f4"), *columns]), rows.place)
    places, site = np.unique(rows.place, return_inverse=True)
    priors = np.array([SLOPE_PRIOR] * first + [CURVATURE_PRIOR] * (len(terms) - first)).T
    own = pooled([products], rows.places.km[places], priors)[0, :, 1:].astype("f4")
    return np.sum([term * own[site, n] for n, term in enumerate(terms)], axis=0)


def _from_usual(rows: Rows, values: np.ndarray) -> np.ndarray:
    """Values less their mean over all years at that monitor on that day of the season."""
    usual = pd.Series(values).groupby([rows.place, rows.day]).transform("mean")
    return values - usual.to_numpy()


def _high_effect(rows: Rows, quantiles: np.ndarray, levels: tuple[float, ...]) -> pd.Series:
    """The 98th percentile of the days' pooled distributions, less that in all years' weather.

    It is found between a few thresholds at each monitor. Pooling years widens a distribution, so
    each monitor's effects are centred.
    """
    tops = pd.Series(quantiles[:, -1]).groupby(rows.place)
    lowest = pd.Series(quantiles[:, levels.index(0.5)]).groupby(rows.place).median()
    ladder = pd.DataFrame(np.linspace(lowest, tops.max(), THRESHOLDS, axis=1), lowest.index)
    steps = ladder.loc[rows.place].to_numpy("f4").T
    chance = pd.DataFrame(
        {n: probability_above(quantiles - at[:, None], levels, 0) for n, at in enumerate(steps)}
    )
    usual = chance.groupby([rows.place, rows.day]).transform("mean")
    own, every = (
        _crossing(days.groupby([rows.place, rows.year]).mean(), ladder) for days in (chance, usual)
    )
    return (own - every) - (own - every).groupby(level=0).transform("mean")


def _crossing(chance: pd.DataFrame, ladder: pd.DataFrame) -> pd.Series:
    """The threshold that 2% of each season's days are above."""
    odds = -logit(chance.to_numpy(float).clip(1e-9, 1 - 1e-9))
    pairs = zip(odds, ladder.loc[chance.index.get_level_values(0)].to_numpy(), strict=True)
    return pd.Series([np.interp(logit(HIGH_LEVEL), *pair) for pair in pairs], chance.index)
