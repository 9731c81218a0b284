"""Fit one method in one trial as a Dask task, and tabulate many such outcomes.

What to hold out. Test dates are always new: sites alone would reward memorised episodes.

The methods that can be scored, by name.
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
from ozone.rows import Method, Model, Normals, Places, Rows

WITHOUT_TEMPERATURE = "no-temperature"


@dataclass(frozen=True)
class Baseline:
    """``make(levels, seed)`` gives the method. With ``humidity`` it takes that model's inputs."""

    make: Callable[[tuple[float, ...], int], Method]
    humidity: bool = False
    by_default: bool = True


BASELINES = {
    "climatology": Baseline(lambda levels, seed: Climatology(levels)),
    "linear-by-site": Baseline(lambda levels, seed: LinearBySite(levels)),
    "lightgbm": Baseline(Boosting),
    "lightgbm-local": Baseline(LocalBoosting, by_default=False),
    "lightgbm-humidity": Baseline(Boosting, humidity=True),
    "lightgbm-local-humidity": Baseline(LocalBoosting, humidity=True, by_default=False),
}


def method_names() -> list[str]:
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
    if name == WITHOUT_TEMPERATURE:
        return WithoutTemperature(method_named(MAIN_MODEL, levels, recipe, seed, device))
    if name not in NETWORKS:
        return BASELINES[name].make(levels, seed)

    from ozone.fit.networks import NetworkMethod

    return NetworkMethod(name, recipe, levels, seed, device)


@dataclass(frozen=True)
class WithoutTemperature:
    """The same method, shown each day's normal temperatures in place of its own."""

    method: Method

    def fit(self, rows: Rows) -> ModelWithoutTemperature:
        return ModelWithoutTemperature(self.method.fit(_at_normal(rows)))


@dataclass(frozen=True)
class ModelWithoutTemperature:
    model: Model

    @property
    def levels(self) -> tuple[float, ...]:
        return self.model.levels

    def predict(self, rows: Rows) -> np.ndarray:
        return self.model.predict(_at_normal(rows))


def _at_normal(rows: Rows) -> Rows:
    normal = dict(zip(rows.covariates, rows.normal().T, strict=True))
    return rows.with_columns({name: normal[name] for name in rows.temperatures})


SPLITS = ("years", "random-sites", "site-blocks")
HELD_SHARE = 0.15
BLOCK_KM = 200.0
DEFAULT_TEST_YEARS, FEWEST_EARLIER_YEARS = 4, 3
FEWEST_SITES = 3


@dataclass(frozen=True, eq=False)
class Fold:
    """One fit and its test. ``held`` marks the sites left out of the fit, if any."""

    split: str
    dates: Holdout
    held: np.ndarray | None = None

    def training(self, rows: Rows) -> Rows:
        """Only earlier years, as in real use; or the other dates of a single year."""
        if isinstance(self.dates, Years):
            keep = rows.year < min(self.dates.years)
        else:
            keep = ~self.dates.mask(rows)
        return rows[keep if self.held is None else keep & ~self.held[rows.place]]

    def test(self, rows: Rows, cells: Places) -> Rows:
        """A held-out site's normal comes from its surroundings, as for any unmonitored place."""
        if self.held is None:
            return rows[self.dates.mask(rows)]
        sites, normals = rows.places, Normals.of(cells + rows.places[~self.held])
        around = normals.locate(sites.lat, sites.lon).normal
        replaced = self.held[:, None, None] & np.isfinite(around)
        rows = replace(rows, places=replace(sites, normal=np.where(replaced, around, sites.normal)))
        return rows[self.dates.mask(rows) & self.held[rows.place]]


def plan_trials(
    rows: Rows, splits: tuple[str, ...], test_years: tuple[int, ...] | None, seed: int
) -> list[Fold]:
    """Each test year at all sites, and the last of them at held-out sites."""
    periods = _periods(rows, test_years)
    trials = [Fold("years", dates) for dates in periods if "years" in splits]
    tested = np.bincount(rows.place[periods[-1].mask(rows)], minlength=len(rows.places)) > 0
    blocks = np.unique(np.floor(rows.places.km / BLOCK_KM), axis=0, return_inverse=True)[1].ravel()
    for split, groups in (("random-sites", np.arange(len(tested))), ("site-blocks", blocks)):
        if split in splits and len(np.unique(groups[tested])) >= FEWEST_SITES:
            trials.append(Fold(split, periods[-1], _draw(groups, tested, seed)))
    if not trials:
        raise SettingsError("There are too few monitors to hold some out. Use --splits years.")
    return trials


def _periods(rows: Rows, test_years: tuple[int, ...] | None) -> list[Holdout]:
    years = np.unique(rows.year).tolist()
    if test_years is None:
        late = years[FEWEST_EARLIER_YEARS:][-DEFAULT_TEST_YEARS:]
        return [Years((year,)) for year in late] or [skill_split(rows)[1]]
    if unusable := [year for year in test_years if year not in years[1:]]:
        raise SettingsError(
            f"--test-years {unusable[0]} must be one of --train-years, with at least one before it."
        )
    return [Years((year,)) for year in test_years]


def _draw(groups: np.ndarray, tested: np.ndarray, seed: int) -> np.ndarray:
    """Whole groups in random order, until they hold a share of the sites that can be tested."""
    order = np.random.default_rng(seed).permutation(np.unique(groups[tested]))
    reached = np.cumsum(np.bincount(groups[tested])[order]) / tested.sum()
    return np.isin(groups, order[: min(np.searchsorted(reached, HELD_SHARE) + 1, len(order) - 1)])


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
ANOMALY_EDGES = (-np.inf, -4, -2, 0, 2, 4, 6, np.inf)


@dataclass(frozen=True, eq=False)
class ScoringTask:
    """The task: one method in one trial."""

    model: str
    covariates: tuple[str, ...]
    trial: Fold
    levels: tuple[float, ...]
    recipe: Recipe
    seed: int
    device: str
    threshold: float

    def __call__(self, data: tuple[Rows, Places]) -> pd.DataFrame:
        """For each test row: its place, value and tmmx anomaly, the chance of an exceedance
        (NaN for a model with no tail levels), and a column for each level.
        """
        rows, cells = data[0].complete(self.covariates), data[1].select(self.covariates)
        test = self.trial.test(rows, cells)
        method = method_named(self.model, self.levels, self.recipe, self.seed, self.device)
        with one_thread():
            model = method.fit(self.trial.training(rows))
            predicted = model.predict(test).astype("f4")
        has_tail = set(TAIL_LEVELS) <= set(model.levels)
        chance = probability_above(predicted, model.levels, self.threshold) if has_tail else np.nan
        columns = {
            "place": test.place,
            "value": test.value,
            "anomaly": test.select([HIGH]).anomaly()[:, 0],
        }
        quantiles = {repr(level): predicted[:, model.levels.index(level)] for level in self.levels}
        return pd.DataFrame({**columns, "chance": chance, **quantiles})


def pooled(outcomes: dict[ScoringTask, pd.DataFrame]) -> dict[tuple[str, str, str], pd.DataFrame]:
    """Outcomes by split, test period and model, with every split's periods also joined as one."""
    parts: dict[tuple[str, str, str], list[pd.DataFrame]] = {}
    for attempt, outcome in outcomes.items():
        for period in (ALL, str(attempt.trial.dates)):
            parts.setdefault((attempt.trial.split, period, attempt.model), []).append(outcome)
    return {key: pd.concat(frames) for key, frames in parts.items()}


def skill_table(
    outcomes: dict[tuple[str, str, str], pd.DataFrame], sites: Places, levels: Sequence[float]
) -> pd.DataFrame:
    """``split, test, model, region, rows, metric, quantile, value``."""
    homes = {state: name for name, states in CLIMATE_REGIONS.items() for state in states.split()}
    region = pd.Categorical([homes[state] for state in states_at(sites.lat, sites.lon)])
    columns, scores = [repr(level) for level in levels], {}
    for key, outcome in outcomes.items():
        regions = outcome.groupby(region[outcome["place"].to_numpy()], observed=True)
        for name, part in [(ALL, outcome), *regions]:
            predicted, observed = part[columns].to_numpy(), part["value"].to_numpy()
            scores[(*key, name, len(part))] = score(predicted, observed, levels)
    names = ["split", "test", "model", "region", "rows"]
    return pd.concat(scores, names=names).reset_index(names).reset_index(drop=True)


def exceedance_table(
    outcomes: dict[tuple[str, str, str], pd.DataFrame], least: float
) -> pd.DataFrame:
    """Observed and predicted days above the standard and the Brier score, by tmmx anomaly.

    ``least`` is the least value that exceeds.
    """
    rows = []
    for key, outcome in outcomes.items():
        if outcome["chance"].isna().all():
            continue
        bands = outcome.groupby(pd.cut(outcome["anomaly"], ANOMALY_EDGES), observed=True)
        for band, part in [(ALL, outcome), *bands]:
            above, chance = (
                part["value"].astype(float).round(4) >= least,
                part["chance"].astype(float),
            )
            brier = ((chance - above) ** 2).mean()
            rows.append((*key, str(band), len(part), above.sum(), chance.sum(), brier))
    columns = ["split", "test", "model", "anomaly", "rows", "observed", "predicted", "brier"]
    return pd.DataFrame(rows, columns=columns)
