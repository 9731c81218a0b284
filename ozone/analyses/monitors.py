"""A run's tables by monitor: computed as Dask tasks from the training rows, and then labelled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ozone.analyses import peaks
from ozone.analyses.curves import curves_table
from ozone.analyses.design_values import design_values
from ozone.analyses.monitoring_seasons import with_counties
from ozone.analyses.slopes import slopes_table
from ozone.baselines.simple import Climatology
from ozone.model.recipes import MAIN_MODEL, PAPER_MODELS
from ozone.model.rows import Rows
from ozone.response.scenarios import TEMPERATURE_ONLY, Scenario
from ozone.runtime.cluster import one_thread
from ozone.settings import Settings
from ozone.training.fitted import FittedModels
from ozone.training.plan import Plan
from ozone.training.skill import predict_levels, score

if TYPE_CHECKING:
    from distributed import Client, Future


def submit_monitor_tasks(
    client: Client,
    models: Future,
    rows: Future,
    plan: Plan,
    settings: Settings,
    scenarios: Sequence[Scenario],
    inside: np.ndarray,
) -> dict[str, Future]:
    """Start what :func:`monitor_tables` needs. ``inside`` marks the region's own monitors."""
    tasks: dict[str, tuple[Any, ...]] = {
        "peaks": (peaks.peak_changes, models, rows, scenarios, settings.delta),
        "skill": (_skill, models, rows, plan, settings.quantiles),
        "slopes": (_slopes, models, rows),
        "curves": (_curves, models, rows, inside, settings.quantiles),
    }
    return {
        name: client.submit(_alone, *task, pure=False, priority=-1) for name, task in tasks.items()
    }


def _alone(task: Callable[..., Any], *arguments: Any) -> Any:
    with one_thread():
        return task(*arguments)


def _skill(fitted: FittedModels, rows: Rows, plan: Plan, levels: tuple[float, ...]) -> pd.DataFrame:
    """Each model is scored on the held-out rows that have its inputs."""
    out = plan.scored.mask(rows)
    models = {name: fitted.open(name, str(plan.scored)) for name in fitted.names}
    models["climatology"] = Climatology(levels).fit(rows[~out])
    scores = {}
    for name, model in models.items():
        test = rows[out].complete(fitted.covariates.get(name, fitted.covariates[MAIN_MODEL]))
        if len(test):
            scores[plan.split, name] = score(
                predict_levels(model, test, levels), test.value, levels
            )
    return pd.concat(scores, names=["split", "model"]).reset_index(["split", "model"])


def _slopes(fitted: FittedModels, rows: Rows) -> pd.DataFrame:
    return slopes_table(fitted.open(MAIN_MODEL), rows.select(fitted.covariates[MAIN_MODEL]))


def _curves(
    fitted: FittedModels, rows: Rows, inside: np.ndarray, levels: tuple[float, ...]
) -> pd.DataFrame:
    """Monitors outside the region are drawn only if it has none of its own."""
    own = rows[inside[rows.place]] if inside.any() else rows
    models = {name: fitted.open(name) for name in PAPER_MODELS}
    return curves_table(models, own.select(fitted.covariates[MAIN_MODEL]), levels)


def observed_tables(
    observed: pd.DataFrame, sites: pd.DataFrame, settings: Settings
) -> dict[str, pd.DataFrame]:
    """What :func:`monitor_tables` takes from the observations alone, which needs no fit."""
    observed = with_counties(observed, sites)
    tables = {"fourth": peaks.last_fourth_highest(observed, settings)}
    if settings.pollutant.name == "ozone":
        tables["design_values"] = design_values(observed, settings.daily_standard)
    return tables


def monitor_tables(
    sites: pd.DataFrame, estimates: xr.Dataset, computed: dict[str, Any], standard: float
) -> dict[str, pd.DataFrame]:
    """The CSV files by name, from the ``estimates`` at the monitors and what was ``computed``."""
    names, places = sites[["site", "name"]], sites[["site", "name", "lat", "lon"]]
    tables = {
        "skill": computed["skill"],
        "sites": _named(_long(estimates[["change", "lower", "upper"]]), places),
        "exceedances": _exceedances(names, estimates, computed["peaks"], computed["fourth"]),
        "slopes": _named(computed["slopes"], names),
        "curves": _named(computed["curves"], names),
    }
    if "scenario_change" in estimates:
        bounds = {f"scenario_{name}": name for name in ("change", "lower", "upper")}
        tables["sites-scenarios"] = _named(_long(estimates[list(bounds)].rename(bounds)), places)
    if "design_values" in computed:
        values = peaks.design_value_table(
            computed["design_values"], sites, computed["peaks"], standard
        )
        tables |= {
            "design_values": values,
            "design_values_counties": peaks.county_table(values, standard),
        }
    return tables


def _exceedances(
    names: pd.DataFrame, estimates: xr.Dataset, changes: xr.Dataset, fourth: pd.DataFrame
) -> pd.DataFrame:
    renamed = {"exceedance_days": "days"} | {
        f"exceedance_{end}": f"days_{end}" for end in ("change", "lower", "upper")
    }
    by_year = estimates["exceedance_change_by_year"]
    days = (
        estimates[list(renamed)]
        .rename(renamed)
        .assign(
            days_lowest_year=by_year.min("year"),
            days_highest_year=by_year.max("year"),
            fourth_highest_change=changes["change"].sel(scenario=TEMPERATURE_ONLY.name, drop=True),
        )
    )
    table = _named(_long(days), names).join(fourth, on="site")
    seasonal = table["season_fourth_highest"] >= peaks.SEASON_SHARE * table["fourth_highest"]
    table["fourth_highest_change"] = table.pop("fourth_highest_change").where(seasonal)
    cases = [table["fourth_highest"].isna(), seasonal]
    return table.assign(
        note=np.select(cases, [peaks.INCOMPLETE, peaks.UNOFFICIAL], peaks.OUT_OF_SEASON)
    )


def _long(variables: xr.Dataset) -> pd.DataFrame:
    order = ("place", "model", "scenario", "quantile", "delta", "period")
    return variables.to_dataframe([dim for dim in order if dim in variables.dims]).reset_index()


def _named(table: pd.DataFrame, sites: pd.DataFrame) -> pd.DataFrame:
    """Replace the ``place`` column by the columns of ``sites``."""
    labels = sites.iloc[table["place"]].reset_index(drop=True)
    return labels.join(table.drop(columns="place").reset_index(drop=True))
