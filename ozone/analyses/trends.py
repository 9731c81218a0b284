"""Trends with and without the weather, and the sensitivity to heat, for areas and monitors.

The slope on the daily high in each area and year, from that year's own days and no model.

Each monitor's seasonal mean and 98th percentile, as observed and with the weather taken out.

A year's adjustment is the modelled effect of its weather, less that of all years' weather at the
same monitor and dates (Wells et al. 2021). A regression within years gives each day's mean
effect, and the run's network the spread around it. The network predicts every day as if it fell in
one and the same year, so only the weather tells the years apart.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, product

import numpy as np
import pandas as pd
from scipy.special import logit, stdtrit

from data_pipeline.covariates import HIGH
from data_pipeline.errors import OzoneError
from maps import boundaries
from ozone.fit.long_records import within_years
from ozone.fit.plan import TAIL_MODEL
from ozone.fit.site_regressions import (
    Prior,
    SensitivityTrend,
    pooled,
    products_by_site,
    without_outliers,
)
from ozone.recipes import HUMIDITY_MODEL
from ozone.response.counterfactual import mean_weights, probability_above
from ozone.response.intervals import CONFIDENCE, half_width
from ozone.response.monitors import monthly_anomalies
from ozone.rows import Model, Rows, seasonal_basis
from ozone.store.saved_run import SavedRun

log = logging.getLogger(__name__)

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


BLOCK_DAYS, FEWEST_BLOCKS = 10, 6
SWEEPS = 50


def yearly_sensitivity(rows: Rows, areas: Sequence[pd.Series]) -> pd.DataFrame:
    """``region, year, slope, lower, upper``. Each of ``areas`` gives the places' regions.

    The slope is the mean of the monitors' conventional slopes. Its interval leaves out blocks of
    dates at all monitors at once, because they share their weather episodes.
    """
    high, value = monthly_anomalies(rows, np.column_stack([rows.column(HIGH), rows.value])).T
    days = int(rows.day.max()) + 1
    block = rows.day.astype(int) * max(FEWEST_BLOCKS, days // BLOCK_DAYS) // days
    products = pd.DataFrame({"xy": high * value, "xx": high**2})
    sums = products.groupby([rows.place, rows.year, block]).sum().unstack(fill_value=0)
    sums = sums[(sums["xx"] > 0).sum(axis=1) > 1].rename_axis(["place", "year"])
    xy, xx = sums["xy"], sums["xx"]
    slopes = xy.sum(axis=1) / xx.sum(axis=1)
    without = xy.rsub(xy.sum(axis=1), axis=0) / xx.rsub(xx.sum(axis=1), axis=0)
    tables = []
    for regions in areas:
        slope, keys = area_means(slopes, regions), area_keys(without.index, regions)
        half = half_width(without.groupby(keys).mean().to_numpy(), axis=1)
        tables.append(pd.DataFrame({"slope": slope, "lower": slope - half, "upper": slope + half}))
    return pd.concat(tables).reset_index()


def area_keys(index: pd.Index, regions: pd.Series) -> list[pd.Index]:
    """The region and the year of each (place, year)."""
    return [index.get_level_values(0).map(regions).rename("region"), index.get_level_values(1)]


def area_means(values: pd.Series, regions: pd.Series) -> pd.Series:
    """Means by region and year, from values by place and year.

    A monitor that misses a year is taken to be as far from the others as it usually is, so that a
    high or a low one's absence is no change.

    >>> values = pd.Series({(0, 2001): 40.0, (0, 2002): 38.0, (1, 2001): 60.0})
    >>> area_means(values, pd.Series(["a", "a"])).round(3).tolist()
    [50.0, 48.0]
    """
    means = {}
    for region, own in values.groupby(area_keys(values.index, regions)[0]):
        table = own.unstack()
        known, yearly = table.to_numpy(), table.mean().to_numpy()
        for _ in range(SWEEPS):
            offset = np.nanmean(known - yearly, axis=1, keepdims=True)
            yearly = np.nanmean(known - (offset - offset.mean()), axis=0)
        means[region] = pd.Series(yearly, table.columns)
    return pd.concat(means, names=["region", "year"]).sort_index()


FEWEST_YEARS, FEWEST_DAYS = 3, 12
COMPLETE_SHARE = 0.75  # of a season's sampling days, and of the years
HUMID_SHARE = 0.9
WHOLE_REGION = "all"
SERIES = ("observed", "adjusted")


@dataclass(frozen=True)
class Trends:
    """The tables by their files' names, and the inputs of the model that adjusted them.

    ``candidates`` counts the monitors that were eligible, which are those in the region if it has
    any (``inside``), and else those around it.
    """

    tables: dict[str, pd.DataFrame]
    covariates: tuple[str, ...]
    candidates: int
    inside: bool


def find_trends(study: SavedRun) -> Trends:
    """Use the monitors that have most of the season in most of the training years."""
    rows, monitors = study.training_rows, study.monitors
    inside = monitors["inside"].to_numpy()
    rows = rows[inside[rows.place]] if inside.any() else rows
    candidates, rows = len(np.unique(rows.place)), _long_running(rows, study)
    name = _model_for(study, rows)
    covariates, count = study.models.covariates[name], len(np.unique(rows.place))
    log.info("Taking the weather out of %s days at %s monitors", f"{len(rows):,}", f"{count:,}")
    yearly = site_years(study.models.open(name), rows.select(covariates))

    log.info("Finding each year's sensitivity to heat")
    areas = {
        "overall": pd.Series(WHOLE_REGION, monitors.index),
        "states": monitors["county"].str[:2],
    }
    names = {WHOLE_REGION: study.grid.region.name, **boundaries.states()["name"]}
    tables = {level: _named(_by_area(yearly, regions), names) for level, regions in areas.items()}
    sites = monitors.loc[yearly["place"], ["site", "name"]].reset_index(drop=True)
    sites = sites.rename(columns={"site": "region"}).join(yearly.drop(columns="place"))
    tables["sites"] = sites.sort_values(["region", "statistic", "year"], ignore_index=True)
    sensitivity = _named(yearly_sensitivity(rows, list(areas.values())), names)
    rates = _rates(tables, sensitivity)
    tables |= {"sensitivity": sensitivity, "rates": rates}
    return Trends(tables, covariates, candidates, bool(inside.any()))


def yearly_rate(year: np.ndarray, values: np.ndarray) -> tuple[float, float, float]:
    """The least-squares change a year, and the ends of its 90% interval.

    A step leaves runs of years on one side of the line. The variance is multiplied by
    (1 + r) / (1 − r) for a positive correlation r between one year's residual and the next.

    >>> np.round(yearly_rate(np.arange(4), np.array([4.0, 2, 2, 0])), 2).tolist()
    [-1.2, -2.03, -0.37]
    """
    if len(year) < FEWEST_YEARS:
        return np.nan, np.nan, np.nan
    time, values = year - year.mean(), values - values.mean()
    rate = time @ values / (time @ time)
    residual = values - rate * time
    memory = max(0, residual[1:] @ residual[:-1] / (residual @ residual + 1e-30))
    variance = residual @ residual / (len(year) - 2) / (time @ time) * (1 + memory) / (1 - memory)
    half = stdtrit(len(year) - 2, (1 + CONFIDENCE) / 2) * np.sqrt(variance)
    return rate, rate - half, rate + half


def _long_running(rows: Rows, study: SavedRun) -> Rows:
    """The complete seasons of monitors that have enough of them. Sampling may be every nth day."""
    years = len(np.unique(rows.year))
    if years < FEWEST_YEARS:
        raise OzoneError(
            f"A trend needs {FEWEST_YEARS} years or more, and the monitors of {study.path} have "
            f"{years}. Repeat the run with more --train-years."
        )
    days = pd.DataFrame({"place": rows.place, "year": rows.year, "day": rows.day})
    days = days.sort_values(["place", "year", "day"])
    gaps = days["day"].diff().mask(days[["place", "year"]].diff().ne(0).any(axis=1))
    seasons = gaps.groupby([days["place"], days["year"]])
    count, length = seasons.transform("size"), len(rows.season.dates(int(rows.year.max())))
    step = seasons.transform("median")
    complete = (count >= FEWEST_DAYS) & (count * step >= COMPLETE_SHARE * length)
    held = days["year"].where(complete).groupby(days["place"]).transform("nunique")
    needed = max(FEWEST_YEARS, int(np.ceil(COMPLETE_SHARE * years)))
    kept = (complete & (held >= needed)).sort_index().to_numpy()
    if not kept.any():
        raise OzoneError(
            f"No monitor of {study.path} reported on {COMPLETE_SHARE:.0%} of its sampling days in "
            f"the season {rows.season}, in {needed} of the {years} years. Repeat the run with a "
            "--season and --train-years that some monitors cover."
        )
    return rows[kept]


def _model_for(study: SavedRun, rows: Rows) -> str:
    if study.has_humidity:
        if len(rows.complete(study.models.covariates[HUMIDITY_MODEL])) >= HUMID_SHARE * len(rows):
            return HUMIDITY_MODEL
        log.warning("Too many days lack humidity or wind, so the adjustment does without them.")
    return TAIL_MODEL


def _by_area(yearly: pd.DataFrame, regions: pd.Series) -> pd.DataFrame:
    tables = {}
    for statistic, own in yearly.set_index(["place", "year"]).groupby("statistic"):
        table = pd.DataFrame({series: area_means(own[series], regions) for series in SERIES})
        tables[statistic] = table.assign(monitors=own.groupby(area_keys(own.index, regions)).size())
    table = pd.concat(tables, names=["statistic"]).reset_index()
    table = table.sort_values(["region", "statistic", "year"], ignore_index=True)
    return table[["region", "year", "statistic", *SERIES, "monitors"]]


def _named(table: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    table.insert(1, "name", table["region"].map(names))
    return table


def _rates(tables: dict[str, pd.DataFrame], sensitivity: pd.DataFrame) -> pd.DataFrame:
    """A row for each area, statistic and series. ``table`` names the file that has its years."""
    slopes = sensitivity.assign(statistic="slope", observed=sensitivity["slope"])
    found = []
    for level, table in (tables | {"sensitivity": slopes}).items():
        year, names = table["year"].to_numpy(float), table["name"].to_numpy()
        columns = {series: table[series].to_numpy() for series in SERIES if series in table}
        for (region, statistic), at in table.groupby(["region", "statistic"]).indices.items():
            for series, values in columns.items():
                rate = yearly_rate(year[at], values[at])
                found.append((level, region, names[at[0]], statistic, series, len(at), *rate))
    labels = ["table", "region", "name", "statistic", "series", "years"]
    return pd.DataFrame(found, columns=[*labels, "trend", "lower", "upper"])
