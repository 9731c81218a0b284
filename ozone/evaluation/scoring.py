"""Fit one method in one trial as a Dask task, and tabulate many such outcomes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from data_pipeline.covariates import HIGH
from maps import states_at
from ozone.evaluation.methods import method_named
from ozone.evaluation.splits import Fold
from ozone.model.recipes import TAIL_LEVELS, Recipe
from ozone.model.rows import Places, Rows
from ozone.response.exceedance import probability_above
from ozone.runtime.cluster import one_thread
from ozone.training.skill import ALL, score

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
