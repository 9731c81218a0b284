"""Score the networks and the baselines on held-out years and monitors.

Test dates are always new to the fit: holding out sites alone would reward memorised episodes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from data_pipeline.covariates import HIGH
from data_pipeline.errors import SettingsError
from maps import states_at
from ozone.cluster import one_thread
from ozone.fit.baselines import Boosting, Climatology, LinearBySite, LocalBoosting
from ozone.fit.networks import NetworkMethod
from ozone.fit.plan import ALL, Holdout, Years, score, skill_split
from ozone.recipes import (
    HUMIDITY_MODEL,
    MAIN_MODEL,
    NETWORKS,
    PAPER_MODELS,
    RECIPES,
    TAIL_LEVELS,
    Recipe,
)
from ozone.response.counterfactual import probability_above
from ozone.rows import Method, Normals, Places, Rows

WITHOUT_TEMPERATURE = "no-temperature"

SPLITS = ("years", "random-sites", "site-blocks")
DEFAULT_TEST_YEARS = 4
FEWEST_EARLIER_YEARS = 3  # before a default test year
HELD_SHARE = 0.15  # of the monitors
BLOCK_KM = 200.0
FEWEST_GROUPS = 3  # of monitors, for some to be held out

CLIMATE_REGIONS = {  # NOAA's nine, with DC in the Northeast
    "Northeast": "CT DC DE ME MD MA NH NJ NY PA RI VT",
    "Upper Midwest": "IA MI MN WI",
    "Ohio Valley": "IL IN KY MO OH TN WV",
    "Southeast": "AL FL GA NC SC VA",
    "Northern Rockies and Plains": "MT NE ND SD WY",
    "South": "AR KS LA MS OK TX",
    "Southwest": "AZ CO NM UT",
    "Northwest": "ID OR WA",
    "West": "CA NV",
}
ANOMALY_EDGES = (-np.inf, -4, -2, 0, 2, 4, 6, np.inf)  # °C

Outcomes = dict[tuple[str, str, str], pd.DataFrame]
"""Results of `predict_fold` by split, test period and method. The period ``ALL`` joins the rest."""


@dataclass(frozen=True)
class Baseline:
    """``make(levels, seed)`` gives the method. With ``humidity`` it takes that model's inputs."""

    make: Callable[[tuple[float, ...], int], Method]
    humidity: bool = False
    by_default: bool = True


BASELINES = {
    "climatology": Baseline(Climatology),
    "linear-by-site": Baseline(LinearBySite),
    "lightgbm": Baseline(Boosting),
    "lightgbm-local": Baseline(LocalBoosting, by_default=False),
    "lightgbm-humidity": Baseline(Boosting, humidity=True),
    "lightgbm-local-humidity": Baseline(LocalBoosting, humidity=True, by_default=False),
}


def method_names() -> list[str]:
    """Every method that can be scored."""
    return [*PAPER_MODELS, HUMIDITY_MODEL, *BASELINES, WITHOUT_TEMPERATURE]


def takes_humidity(name: str) -> bool:
    return BASELINES[name].humidity if name in BASELINES else name == HUMIDITY_MODEL


def method_named(
    name: str,
    levels: tuple[float, ...],
    recipe: Recipe = RECIPES["default"],
    seed: int = 0,
    device: str = "cpu",
) -> Method:
    """One of :func:`method_names`, unfitted. Only the networks take the recipe and the device."""
    if name == WITHOUT_TEMPERATURE:
        return WithoutTemperature(NetworkMethod(MAIN_MODEL, recipe, levels, seed, device))
    if name in NETWORKS:
        return NetworkMethod(name, recipe, levels, seed, device)
    return BASELINES[name].make(levels, seed)


@dataclass
class WithoutTemperature:
    """The same method, shown each day's normal temperatures in place of its own."""

    method: Method

    def fit(self, rows: Rows) -> WithoutTemperature:
        self.model = self.method.fit(self._at_normal(rows))
        self.levels = self.model.levels
        return self

    def predict(self, rows: Rows) -> np.ndarray:
        return self.model.predict(self._at_normal(rows))

    def _at_normal(self, rows: Rows) -> Rows:
        normal = replace(rows, weather=rows.normal())
        return rows.with_columns({name: normal.column(name) for name in rows.temperatures})


@dataclass(frozen=True, eq=False)
class Fold:
    """One fit and its test on ``dates``. ``held`` marks the sites left out of the fit, if any."""

    split: str
    dates: Holdout
    held: np.ndarray | None = None

    def training(self, rows: Rows) -> Rows:
        """Only earlier years, as in real use; or the other dates of a single year."""
        if isinstance(self.dates, Years):
            keep = rows.year < min(self.dates.years)
        else:
            keep = ~self.dates.mask(rows)
        if self.held is not None:
            keep &= ~self.held[rows.place]
        return rows[keep]

    def test(self, rows: Rows, cells: Places) -> Rows:
        """A held-out site's normal comes from its surroundings, as for any unmonitored place."""
        rows = rows[self.dates.mask(rows)]
        if self.held is None:
            return rows
        sites = rows.places
        around = Normals.of(cells + sites[~self.held]).locate(sites.lat, sites.lon).normal
        normal = np.where(self.held[:, None, None] & np.isfinite(around), around, sites.normal)
        return replace(rows[self.held[rows.place]], places=replace(sites, normal=normal))


def plan_folds(
    rows: Rows, splits: tuple[str, ...], test_years: tuple[int, ...] | None, seed: int
) -> list[Fold]:
    """Each test year at all sites, and the last of them at held-out sites.

    Sites are held out in whole groups and in random order, until they are ``HELD_SHARE`` of those
    that can be tested. At least one group stays.
    """
    years = np.unique(rows.year).tolist()
    for year in test_years or ():
        if year not in years[1:]:
            raise SettingsError(
                f"--test-years {year} must be one of --train-years, with at least one before it."
            )
    tested_years = test_years or years[FEWEST_EARLIER_YEARS:][-DEFAULT_TEST_YEARS:]
    periods: list[Holdout] = [Years((year,)) for year in tested_years]
    if not periods:  # a short record is tested as an ordinary run is
        periods = [skill_split(rows)[1]]
    folds = [Fold("years", dates) for dates in periods if "years" in splits]

    testable = np.unique(rows.place[periods[-1].mask(rows)])
    _, blocks = np.unique(np.floor(rows.places.km / BLOCK_KM), axis=0, return_inverse=True)
    groups_by_split = {"random-sites": np.arange(len(rows.places)), "site-blocks": blocks.ravel()}
    for split, groups in groups_by_split.items():
        order = np.random.default_rng(seed).permutation(np.unique(groups[testable]))
        if split in splits and len(order) >= FEWEST_GROUPS:
            share = np.cumsum(np.bincount(groups[testable])[order]) / len(testable)
            count = min(np.searchsorted(share, HELD_SHARE) + 1, len(order) - 1)
            folds.append(Fold(split, periods[-1], np.isin(groups, order[:count])))
    if not folds:
        raise SettingsError("There are too few monitors to hold some out. Use --splits years.")
    return folds


@one_thread()
def predict_fold(
    method: Method,
    fold: Fold,
    data: tuple[Rows, Places],
    covariates: tuple[str, ...],
    levels: tuple[float, ...],
    threshold: float,
) -> pd.DataFrame:
    """Fit to a fold's training rows and predict its test rows. ``data`` is all rows, and the cells.

    Each test row has its ``place``, ``value``, tmmx ``anomaly``, a column for each level, and the
    ``chance`` of a value above ``threshold``, which is NaN for a model without the tail's levels.
    """
    rows, cells = data
    rows = rows.complete(covariates)
    test = fold.test(rows, cells.select(covariates))
    model = method.fit(fold.training(rows))
    predicted = model.predict(test).astype("f4")
    anomaly = test.select([HIGH]).anomaly()[:, 0]
    table = pd.DataFrame(
        {"place": test.place, "value": test.value, "anomaly": anomaly, "chance": np.nan}
    )
    if set(TAIL_LEVELS) <= set(model.levels):
        table["chance"] = probability_above(predicted, model.levels, threshold)
    for level in levels:
        table[repr(level)] = predicted[:, model.levels.index(level)]
    return table


def skill_table(outcomes: Outcomes, sites: Places, levels: Sequence[float]) -> pd.DataFrame:
    """``split, test, model, region, rows, metric, quantile, value``, by climate region."""
    region_of: dict[str, str] = {}
    for name, states in CLIMATE_REGIONS.items():
        region_of |= dict.fromkeys(states.split(), name)
    region = pd.Categorical([region_of[state] for state in states_at(sites.lat, sites.lon)])
    columns = [repr(level) for level in levels]
    scores = {}
    for key, outcome in outcomes.items():
        regions = outcome.groupby(region[outcome["place"].to_numpy()], observed=True)
        for name, days in [(ALL, outcome), *regions]:
            predicted = days[columns].to_numpy()
            scores[*key, name, len(days)] = score(predicted, days["value"].to_numpy(), levels)
    names = ["split", "test", "model", "region", "rows"]
    return pd.concat(scores, names=names).reset_index(names).reset_index(drop=True)


def exceedance_table(outcomes: Outcomes, least: float) -> pd.DataFrame:
    """Observed and predicted days above the standard, and the Brier score, by tmmx anomaly.

    ``least`` is the least value that exceeds. The score is the mean of (chance − [exceeded])².
    """
    rows = []
    for key, outcome in outcomes.items():
        if outcome["chance"].isna().all():
            continue
        bands = outcome.groupby(pd.cut(outcome["anomaly"], ANOMALY_EDGES), observed=True)
        for band, days in [(ALL, outcome), *bands]:
            exceeded = days["value"].astype(float).round(4) >= least
            chance = days["chance"].astype(float)
            brier = ((chance - exceeded) ** 2).mean()
            rows.append((*key, str(band), len(days), exceeded.sum(), chance.sum(), brier))
    columns = ["split", "test", "model", "anomaly", "rows", "observed", "predicted", "brier"]
    return pd.DataFrame(rows, columns=columns)
