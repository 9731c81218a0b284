"""Trends with and without the weather, and the sensitivity to heat, for areas and monitors.

    adjusted = observed − (the effect of that year's weather − the effect of all years' weather)

Both effects are for the same monitor and dates (Wells et al. 2021). A regression within years gives
each day's mean effect, and the run's network the spread around it. The network predicts every day
as if it fell in one and the same year, so only the weather tells the years apart.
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
from ozone.fit.plan import TAIL_MODEL
from ozone.fit.site_regressions import (
    Prior,
    SensitivityTrend,
    pooled_ridge,
    products_by_site,
    spread_of,
    within_years,
    without_outliers,
)
from ozone.recipes import HUMIDITY_MODEL
from ozone.response.counterfactual import mean_weights, probability_above
from ozone.response.intervals import CONFIDENCE, half_width
from ozone.response.monitors import monthly_anomalies
from ozone.rows import Model, Rows, seasonal_basis
from ozone.store import upgrades
from ozone.store.saved_run import SavedRun

log = logging.getLogger(__name__)

WHOLE_REGION = "all"
SERIES = ("observed", "adjusted")

# Which monitors and which model
FEWEST_YEARS = 3
FEWEST_DAYS = 12  # in a season
COMPLETE_SHARE = 0.75  # of a season's sampling days, and of the years
HUMID_SHARE = 0.9  # of the days, for the model with humidity to be used

# The adjustment
HIGH_LEVEL = 0.98
THRESHOLDS = 8
SLOPE_PRIOR = Prior(300, 1, 1)
CURVATURE_PRIOR = Prior(3e3, 3e4, 300)

# Areas
BLOCK_DAYS = 10  # longer than a weather episode
FEWEST_BLOCKS = 6
SWEEPS = 50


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
    """The trends of the monitors that have most of the season in most of the training years."""
    rows = study.training_rows
    monitors = study.monitors
    inside = monitors["inside"].to_numpy()
    if inside.any():
        rows = rows[inside[rows.place]]
    candidates = len(np.unique(rows.place))
    years = len(np.unique(rows.year))
    if years < FEWEST_YEARS:
        raise OzoneError(
            f"A trend needs {FEWEST_YEARS} years or more, and the monitors of {study.path} have "
            f"{years}. Repeat the run with more --train-years."
        )
    rows = _long_running(rows)
    if not len(rows):
        raise OzoneError(
            f"No monitor of {study.path} reported on {COMPLETE_SHARE:.0%} of its sampling days in "
            f"the season {rows.season}, in {_years_needed(years)} of the {years} years. Repeat the "
            "run with a --season and --train-years that some monitors cover."
        )
    yearly, covariates = _adjusted(study, rows)

    log.info("Finding each year's sensitivity to heat")
    everywhere = pd.Series(WHOLE_REGION, monitors.index)
    states = monitors["county"].str[:2]
    sites = yearly.rename(columns={"place": "region"})
    sites["region"] = yearly["place"].map(monitors["site"])
    sites.insert(1, "name", yearly["place"].map(monitors["name"]))
    tables = {
        "overall": _by_area(yearly, everywhere),
        "states": _by_area(yearly, states),
        "sites": sites.sort_values(["region", "statistic", "year"], ignore_index=True),
        "sensitivity": yearly_sensitivity(rows, [everywhere, states]),
    }
    names = {WHOLE_REGION: study.grid.region.name, **boundaries.states()["name"]}
    for table in tables.values():
        if "name" not in table:
            table.insert(1, "name", table["region"].map(names))
    tables["rates"] = _rates(tables)
    return Trends(tables, covariates, candidates, bool(inside.any()))


def weather_effects(study: SavedRun) -> pd.DataFrame:
    """``site, year, statistic, effect``: what each calendar year's weather added, where known."""
    rows = _long_running(study.training_rows)
    months = rows.season.months
    if not len(rows) or months[0] > months[-1]:
        return pd.DataFrame(columns=["site", "year", "statistic", "effect"])
    yearly, _ = _adjusted(study, rows)
    yearly["site"] = yearly["place"].map(study.monitors["site"])
    yearly["effect"] = yearly["observed"] - yearly["adjusted"]
    return yearly[["site", "year", "statistic", "effect"]]


def mean_slopes(study: SavedRun, by_state: bool = False) -> pd.DataFrame:
    """The means of ``slopes.csv`` by region and half of the record, with ``monitors`` and ``days``.

    Every table of slopes is made from these. They are over the monitors that trends are, if there
    are any, and by :func:`area_means`, so a monitor that opens or closes is no change in slope.
    """
    monitors = study.monitors
    chosen = monitors["inside"].to_numpy() | (not monitors["inside"].any())
    if upgrades.has_rows(study.record):
        rows = study.training_rows
        lasting = np.isin(monitors.index, _long_running(rows[chosen[rows.place]]).place)
        chosen = lasting if lasting.any() else chosen
    monitors = monitors[chosen].set_index("site")
    slopes = study.table("slopes").dropna(subset="conventional").drop(columns="name")
    slopes = slopes[slopes["site"].isin(monitors.index)]
    slopes = slopes.assign(half=slopes["half"].map(half_name)).set_index(["site", "half"])
    if slopes.empty:
        return slopes
    areas = [pd.Series(WHOLE_REGION, monitors.index)]
    if by_state:
        areas.append(monitors["county"].str[:2])
    tables = []
    for regions in areas:
        days = slopes["days"].groupby(_region_and_year(slopes.index, regions))
        means = {name: area_means(slopes[name], regions) for name in slopes.columns.drop("days")}
        tables.append(pd.DataFrame(means).assign(monitors=days.size(), days=days.sum()))
    return pd.concat(tables).rename_axis(["region", "half"]).sort_index()


def half_name(half: str) -> str:
    """A half of the record as readers see it.

    >>> half_name("2005-2009"), half_name("2013-2013")
    ('2005–2009', '2013')
    """
    return "–".join(dict.fromkeys(half.split("-")))


def site_years(model: Model, rows: Rows) -> pd.DataFrame:
    """``place, year, statistic, observed, adjusted``, for the statistics ``mean`` and ``p98``.

    Days that lack one of the model's inputs count in what was observed, and not in the adjustment.
    """
    values = pd.Series(rows.value, dtype=float).groupby([rows.place, rows.year])
    statistics = {"mean": values.mean(), "p98": values.quantile(HIGH_LEVEL)}
    effects = _effects_by_year(model, rows.complete(rows.covariates))
    tables = {
        name: pd.DataFrame({"observed": observed, "adjusted": observed - effects[name]}).dropna()
        for name, observed in statistics.items()
    }
    table = pd.concat(tables, names=["statistic", "place", "year"]).reset_index()
    return table[["place", "year", "statistic", *SERIES]]


def yearly_sensitivity(rows: Rows, areas: Sequence[pd.Series]) -> pd.DataFrame:
    """``region, year, slope, lower, upper``. Each of ``areas`` gives the places' regions.

    The slope comes from that year's own days and no model. It is the mean of the monitors'
    Σ x y / Σ x², where x is the daily high and y the value, each minus its monthly mean. The
    jackknife for its interval leaves out a block of dates at all monitors at once, because they
    share their weather episodes.
    """
    high, value = monthly_anomalies(rows, np.column_stack([rows.column(HIGH), rows.value])).T
    days = int(rows.day.max()) + 1
    block = rows.day.astype(int) * max(FEWEST_BLOCKS, days // BLOCK_DAYS) // days
    products = pd.DataFrame({"xy": high * value, "xx": high**2})
    sums = products.groupby([rows.place, rows.year, block]).sum().unstack(fill_value=0)
    # A block can be left out only if there are two.
    sums = sums[(sums["xx"] > 0).sum(axis=1) > 1]
    xy = sums["xy"]
    xx = sums["xx"]
    slopes = xy.sum(axis=1) / xx.sum(axis=1)
    without_block = xy.rsub(xy.sum(axis=1), axis=0) / xx.rsub(xx.sum(axis=1), axis=0)
    tables = []
    for regions in areas:
        slope = area_means(slopes, regions)
        replicates = without_block.groupby(_region_and_year(sums.index, regions)).mean()
        half = half_width(replicates, axis=1)
        tables.append(pd.DataFrame({"slope": slope, "lower": slope - half, "upper": slope + half}))
    return pd.concat(tables).reset_index()


def area_means(values: pd.Series, regions: pd.Series) -> pd.Series:
    """Means by region and year, from values by place and year.

    They fit value = the year's mean + the monitor's offset, by alternating least squares. So a
    monitor that misses a year is taken to be as far from the others as it usually is, and a high
    or a low one's absence is no change.

    >>> values = pd.Series({(0, 2001): 40.0, (0, 2002): 38.0, (1, 2001): 60.0})
    >>> area_means(values, pd.Series(["a", "a"])).round(3).tolist()
    [50.0, 48.0]
    """
    means = {}
    for region, in_region in values.groupby(values.index.get_level_values(0).map(regions)):
        table = in_region.unstack()
        known = table.to_numpy()
        yearly = table.mean().to_numpy()
        for _ in range(SWEEPS):
            offset = np.nanmean(known - yearly, axis=1, keepdims=True)
            yearly = np.nanmean(known - (offset - offset.mean()), axis=0)
        means[region] = pd.Series(yearly, table.columns)
    return pd.concat(means, names=["region", "year"]).sort_index()


def yearly_rate(year: np.ndarray, values: np.ndarray) -> tuple[float, float, float]:
    """The least-squares change a year, and the ends of its 90% interval.

    A step leaves runs of years on one side of the line. The variance is multiplied by
    (1 + r) / (1 − r) for a positive correlation r between one year's residual and the next.

    >>> np.round(yearly_rate(np.arange(4), np.array([4.0, 2, 2, 0])), 2).tolist()
    [-1.2, -2.03, -0.37]
    """
    if len(year) < FEWEST_YEARS:
        return np.nan, np.nan, np.nan
    time = year - year.mean()
    values = values - values.mean()
    rate = time @ values / (time @ time)
    residual = values - rate * time
    r = max(0, residual[1:] @ residual[:-1] / (residual @ residual + 1e-30))
    freedom = len(year) - 2
    variance = residual @ residual / freedom / (time @ time) * (1 + r) / (1 - r)
    half = stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(variance)
    return rate, rate - half, rate + half


def _adjusted(study: SavedRun, rows: Rows) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The :func:`site_years` of the fullest model that the rows allow, and its inputs."""
    model = TAIL_MODEL
    if study.has_humidity:
        with_humidity = rows.complete(study.models.covariates[HUMIDITY_MODEL])
        if len(with_humidity) >= HUMID_SHARE * len(rows):
            model = HUMIDITY_MODEL
        else:
            log.warning("Too many days lack humidity or wind, so the adjustment does without them.")
    covariates = study.models.covariates[model]
    used = len(np.unique(rows.place))
    log.info(f"Taking the weather out of {len(rows):,} days at {used:,} monitors")
    return site_years(study.models.open(model), rows.select(covariates)), covariates


def _years_needed(years: int) -> int:
    return max(FEWEST_YEARS, int(np.ceil(COMPLETE_SHARE * years)))


def _long_running(rows: Rows) -> Rows:
    """The complete seasons of monitors that have enough of them. Sampling may be every nth day."""
    days = pd.DataFrame({"place": rows.place, "year": rows.year, "day": rows.day})
    days["gap"] = days.sort_values("day").groupby(["place", "year"])["day"].diff()
    gaps = days.groupby(["place", "year"])["gap"]
    count = gaps.transform("size")
    covered = count * gaps.transform("median").astype(float)
    season_days = len(rows.season.dates(int(rows.year.max())))
    complete = (count >= FEWEST_DAYS) & (covered >= COMPLETE_SHARE * season_days)
    complete_years = days["year"].where(complete).groupby(rows.place).transform("nunique")
    needed = _years_needed(len(np.unique(rows.year)))
    return rows[(complete & (complete_years >= needed)).to_numpy()]


def _effects_by_year(model: Model, rows: Rows) -> pd.DataFrame:
    """What the weather added to each statistic, by place and year.

    The network's quantiles are moved so that their mean follows the regression. The effects are
    then scaled by the trend in the weather's strength.
    """
    middle_year = np.full_like(rows.year, np.median(np.unique(rows.year)))
    quantiles = model.predict(replace(rows, year=middle_year))
    network_effect = _from_usual(rows, quantiles @ mean_weights(model.levels))
    effect = _from_usual(rows, _regression(rows))
    quantiles += (effect - network_effect)[:, None]
    mean = pd.Series(effect, dtype=float).groupby([rows.place, rows.year]).mean()
    effects = pd.DataFrame({"mean": mean, "p98": _high_effect(rows, quantiles, model.levels)})
    residual = _from_usual(rows, rows.value)
    trend = SensitivityTrend.fit(rows.year, within_years(rows, effect), residual)
    return effects.mul(1 + trend.gain(effects.index.get_level_values(1).to_numpy()), axis=0)


def _regression(rows: Rows) -> np.ndarray:
    """Each row's value of a quadratic in the weather's anomalies, fitted at its monitor.

    The slopes vary with the season, and all coefficients are shrunk to the neighbours'. A network
    takes part of a step in emissions for an effect of the weather that those years had. This
    compares only days of the same year, which no step tells apart.
    """
    anomaly = rows.anomaly()
    anomaly /= spread_of(anomaly)
    season = seasonal_basis(rows.season, extra=1)[rows.day, 1:].T
    linear = [*anomaly.T, *season]
    pairs = [*combinations_with_replacement(anomaly.T, 2), *product(anomaly.T, season[:2])]
    terms = linear + [a * b for a, b in pairs]
    priors = np.transpose([SLOPE_PRIOR] * len(linear) + [CURVATURE_PRIOR] * len(pairs))

    columns = [within_years(rows, c).astype("f4") for c in [*terms, without_outliers(rows.value)]]
    products = products_by_site(np.column_stack([np.ones(len(rows), "f4"), *columns]), rows.place)
    places, site = np.unique(rows.place, return_inverse=True)
    fitted = pooled_ridge([products], rows.places.km[places], priors)
    coefficients = fitted[0, :, 1:].astype("f4")
    return np.sum([term * coefficients[site, n] for n, term in enumerate(terms)], axis=0)


def _from_usual(rows: Rows, values: np.ndarray) -> np.ndarray:
    """Values minus their mean over all years at that monitor on that day of the season."""
    usual = pd.Series(values).groupby([rows.place, rows.day]).transform("mean")
    return values - usual.to_numpy()


def _high_effect(rows: Rows, quantiles: np.ndarray, levels: tuple[float, ...]) -> pd.Series:
    """The 98th percentile of a season's predicted days, minus that in all years' weather.

    It is the value that the days have a mean chance of 2% of exceeding, interpolated in log-odds
    between a few thresholds at each monitor. Pooling years widens a distribution, so each monitor's
    effects are centred.
    """
    lowest = pd.Series(quantiles[:, levels.index(0.5)]).groupby(rows.place).median()
    highest = pd.Series(quantiles[:, -1]).groupby(rows.place).max()
    thresholds = pd.DataFrame(np.linspace(lowest, highest, THRESHOLDS, axis=1), lowest.index)
    chance = pd.DataFrame()
    for step, threshold in enumerate(thresholds.loc[rows.place].to_numpy("f4").T):
        chance[step] = probability_above(quantiles - threshold[:, None], levels, 0)

    def percentile(daily_chance: pd.DataFrame) -> pd.Series:
        seasons = daily_chance.groupby([rows.place, rows.year]).mean()
        odds = -logit(seasons.to_numpy(float).clip(1e-9, 1 - 1e-9))
        values = thresholds.loc[seasons.index.get_level_values(0)].to_numpy()
        crossings = [np.interp(logit(HIGH_LEVEL), *pair) for pair in zip(odds, values, strict=True)]
        return pd.Series(crossings, seasons.index)

    usual_chance = chance.groupby([rows.place, rows.day]).transform("mean")
    effect = percentile(chance) - percentile(usual_chance)
    return effect - effect.groupby(level=0).transform("mean")


def _region_and_year(index: pd.Index, regions: pd.Series) -> list[pd.Index]:
    """The keys that group an index of (place, year) by area."""
    return [index.get_level_values(0).map(regions).rename("region"), index.get_level_values(1)]


def _by_area(yearly: pd.DataFrame, regions: pd.Series) -> pd.DataFrame:
    """The means of :func:`site_years` over each region, and how many monitors each has."""
    tables = {}
    for statistic, sites in yearly.set_index(["place", "year"]).groupby("statistic"):
        table = pd.DataFrame({series: area_means(sites[series], regions) for series in SERIES})
        table["monitors"] = sites.groupby(_region_and_year(sites.index, regions)).size()
        tables[statistic] = table
    table = pd.concat(tables, names=["statistic"]).reset_index()
    table = table.sort_values(["region", "statistic", "year"], ignore_index=True)
    return table[["region", "year", "statistic", *SERIES, "monitors"]]


def _rates(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each area, statistic and series. ``table`` names the file that has its years."""
    slopes = tables["sensitivity"].rename(columns={"slope": "observed"}).assign(statistic="slope")
    rows = []
    for file, table in (tables | {"sensitivity": slopes}).items():
        # Plain arrays, because a national run has thousands of groups.
        year = table["year"].to_numpy(float)
        names = table["name"].to_numpy()
        columns = {series: table[series].to_numpy() for series in SERIES if series in table}
        groups = table.groupby(["region", "statistic"]).indices
        for (region, statistic), group in groups.items():
            area = (file, region, names[group[0]])
            for series, values in columns.items():
                rate = yearly_rate(year[group], values[group])
                rows.append((*area, statistic, series, len(group), *rate))
    labels = ["table", "region", "name", "statistic", "series", "years"]
    return pd.DataFrame(rows, columns=[*labels, "trend", "lower", "upper"])
