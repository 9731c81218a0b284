"""Monitors that the fit never saw: their own response, against the map and its interval."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ozone.cluster import one_thread, share
from ozone.fit.fitted import FittedModels
from ozone.fit.jobs import FitCache, train_all
from ozone.fit.kriging import SiteField
from ozone.fit.plan import Plan
from ozone.fit.site_regressions import SLOPE_KERNEL
from ozone.response.interpolation import interpolation_errors, own_response, predict_as_mapped
from ozone.response.intervals import half_width, joint_half_width, standard_error
from ozone.response.scenarios import Scenario, by_model, scenarios_for
from ozone.rows import Model, Rows
from ozone.settings import Settings

if TYPE_CHECKING:
    from distributed import Client

FEWEST_DAYS_SHARE = 0.5  # of the longest record among those held out


def held_out_responses(
    client: Client,
    settings: Settings,
    rows: Rows,
    held: np.ndarray,
    networks: dict[str, tuple[str, ...]],
    device: str,
) -> pd.DataFrame:
    """Fit ``networks``, given with their covariates, to all years without the ``held`` monitors.

    The table has a row for each scenario and held-out monitor, for the mean and a Δ of 1.
    """
    kept = rows[~held[rows.place]]
    plan = Plan.of(settings, kept, networks)
    plan = replace(plan, models={name: plan.models[name] for name in networks})
    tables = {name: kept.complete(covariates) for name, covariates in networks.items()}
    cache = FitCache.of(tables, settings.sources.cache_dir)
    files, _ = train_all(client, share(client, kept), plan, cache, device)
    models = FittedModels.of(plan, files)
    every_row = share(client, rows)
    tasks = [client.submit(_compare, models, name, every_row, held) for name in networks]
    return pd.concat(client.gather(tasks), ignore_index=True)


def response_summary(responses: pd.DataFrame) -> pd.DataFrame:
    """By split and scenario, how the held-out monitors' own responses bear out the map.

    ``inside`` is the share within the interval, once that is widened by a monitor's own noise.
    With gap = own − map, ``scatter`` is √mean(gap² − its noise²), and ``expected_scatter`` is what
    the interval allows for interpolation.
    """
    summaries = {}
    for key, table in responses.groupby(["split", "scenario"], sort=False):
        gap = table["own"] - table["map"]
        inside = (gap.abs() <= table["allowed_gap"]).where(table["allowed_gap"].notna())
        beyond_noise = (gap**2 - table["gap_noise"] ** 2).mean()
        summaries[key] = {
            "monitors": len(table),
            "correlation": table["own"].corr(table["map"], min_periods=3),
            "inside": inside.astype(float).mean(),
            "scatter": np.sqrt(max(beyond_noise, 0)),
            "expected_scatter": np.sqrt((table["interpolation_error"] ** 2).mean()),
        }
    summary = pd.DataFrame.from_dict(summaries, orient="index")
    return summary.rename_axis(["split", "scenario"]).reset_index()


@one_thread()
def _compare(models: FittedModels, name: str, rows: Rows, held: np.ndarray) -> pd.DataFrame:
    """The task: the held-out monitors' rows of the table, for one network's scenarios.

    A monitor's ``own`` response is the map's plus that of its residuals from the map.
    """
    scenarios = by_model(scenarios_for(models.covariates))[name]
    rows = rows.complete(models.covariates[name])
    present, days = np.unique(rows.place, return_counts=True)
    is_held = held[present]
    if not is_held.any():
        return pd.DataFrame()
    monitors = rows.places[present]
    km = monitors.km[is_held]
    tested = rows[held[rows.place]]

    model = models.open(name)
    mapped = _mapped(model, tested, scenarios)
    errors = interpolation_errors(model, rows[~held[rows.place]], scenarios, km)
    interpolation = np.sqrt(np.mean(errors**2, axis=0))
    half = np.full_like(mapped, np.nan)
    refits = [_mapped(refit, tested, scenarios) for refit in models.refits(name).values()]
    if refits:
        half = joint_half_width(standard_error(refits), interpolation, len(refits))
    gaps, folds = own_response(rows, rows.value - predict_as_mapped(model, rows), scenarios)

    tables = []
    for index, scenario in enumerate(scenarios):
        held_folds = folds[:, index, is_held]
        # The map has the same weather episodes as its neighbours, so part of the noise cancels.
        neighbours = SiteField.fit(
            monitors[~is_held], folds[:, index, ~is_held].T, days[~is_held], SLOPE_KERNEL
        )
        columns = {
            "scenario": scenario.name,
            "site": monitors.site[is_held],
            "days": days[is_held],
            "own": mapped[index] + gaps[index, is_held],
            "own_error": standard_error(held_folds),
            "map": mapped[index],
            "lower": mapped[index] - half[index],
            "upper": mapped[index] + half[index],
            "interpolation_error": interpolation[index],
            "gap_noise": standard_error(held_folds - neighbours.kriged(km).T),
            "allowed_gap": np.hypot(half[index], half_width(held_folds)),
        }
        tables.append(pd.DataFrame(columns))
    table = pd.concat(tables)
    return table[table["days"] >= FEWEST_DAYS_SHARE * table["days"].max()]


def _mapped(model: Model, rows: Rows, scenarios: Sequence[Scenario]) -> np.ndarray:
    """The map's change on each monitor's own days, (scenarios, monitors)."""
    before = predict_as_mapped(model, rows)
    after = [predict_as_mapped(model, scenario.warm(rows, 1.0)) for scenario in scenarios]
    return pd.DataFrame((after - before).T).groupby(rows.place).mean().to_numpy().T
