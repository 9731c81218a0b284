"""A run's tables by monitor: computed as Dask tasks from the training rows, and then labelled.

The literature's slope of a pollutant on tmmx, beside the network's, at each monitor.

The pollutant against temperature at a few monitors: observations, and the fitted quantiles.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial.distance import cdist

from data_pipeline.covariates import HIGH
from ozone.cluster import one_thread
from ozone.fit.baselines import Climatology
from ozone.fit.calibration import recent
from ozone.fit.fitted import FittedModels
from ozone.fit.plan import Plan, predict_levels, score
from ozone.fit.site_regressions import pooled, products_by_part
from ozone.recipes import MAIN_MODEL, PAPER_MODELS
from ozone.response import peaks
from ozone.response.design_values import design_values, with_counties
from ozone.response.scenarios import DAY_ONLY, TEMPERATURE_ONLY, Scenario
from ozone.rows import Model, Rows
from ozone.settings import Settings

if TYPE_CHECKING:
    from distributed import Client, Future
MONITORS, POINTS = 6, 25


def curves_table(models: Mapping[str, Model], rows: Rows, levels: Sequence[float]) -> pd.DataFrame:
    """``place, kind, quantile, tmmx, value`` over the last few years.

    A curve averages the model over the monitor's dates, with tmmx set to each value in turn and
    the other weather following it as it does at that monitor.
    """
    rows, tables = recent(rows), []
    for place in spread_out(rows):
        own = rows[rows.place == place]
        own = replace(own, places=own.places[np.array([place])], place=0 * own.place)
        seen = {"kind": "observed", "quantile": np.nan, "tmmx": own.column(HIGH)}
        tables.append(pd.DataFrame({"place": place, **seen, "value": own.value}))
        for name, model in models.items():
            tables.append(_curves(model, own, levels).assign(place=place, kind=name))
    return pd.concat(tables, ignore_index=True)


def spread_out(rows: Rows) -> list[int]:
    """Monitors with full records: the one with the highest mean, then each far from the rest."""
    by_place = pd.Series(rows.value).groupby(rows.place).agg(["size", "mean"])
    full = by_place[by_place["size"] >= by_place["size"].median()]
    distance = cdist(*[rows.places.km[full.index]] * 2)
    chosen = [int(full["mean"].argmax())]
    while len(chosen) < min(MONITORS, len(full)) and distance[chosen].min(axis=0).max() > 0:
        chosen.append(int(distance[chosen].min(axis=0).argmax()))
    return full.index[chosen].tolist()


def _curves(model: Model, own: Rows, levels: Sequence[float]) -> pd.DataFrame:
    hot = own.column(HIGH)
    steps = np.linspace(np.quantile(hot, 0.01), np.quantile(hot, 0.99), POINTS)
    line = np.linalg.lstsq(np.column_stack([np.ones(len(hot)), hot]), own.weather, rcond=None)[0]
    # Each step takes the dates whose own temperature was nearest, so that the season follows too.
    nearest = np.argsort(np.abs(hot - steps[:, None]), axis=1, kind="stable")[
        :, : 1 + len(hot) // 3
    ]
    weather = (line[0] + steps[:, None] * line[1]).astype("f4").repeat(nearest.shape[1], axis=0)
    predicted = predict_levels(model, replace(own[nearest.ravel()], weather=weather), levels)
    means = predicted.reshape(POINTS, -1, len(levels)).mean(axis=1)
    columns = {"quantile": np.tile(levels, POINTS), "tmmx": steps.repeat(len(levels)).round(2)}
    return pd.DataFrame({**columns, "value": means.ravel()})


FEWEST_ROWS = 30
SHIFTED_ROWS = 150_000
PRIOR_ROWS = (30, 1, 1)  # a monitor's pull to its neighbours, theirs to all, and all to the network
CLIPPED_SHARE = 0.001


def slopes_table(model: Model, rows: Rows) -> pd.DataFrame:
    """For each monitor and half of the training years, four slopes of the median, per kelvin.

    ``conventional`` regresses the observed anomaly on the tmmx anomaly, both from the monitor's
    mean of that month and year. ``network_conventional`` does the same to the network's
    predictions. ``network_tmmx`` shifts tmmx alone, and ``network_both`` is what the maps show.

    The network has one drift for all places, which says little of how one place has changed. So
    its slopes keep their mean over the record, and differ between halves as the days themselves do.
    """
    halves = [years for years in np.array_split(np.unique(rows.year), 2) if len(years)]
    half = (rows.year > halves[0][-1]).astype(int)
    median, step = _median(model, rows), 1 + len(rows) // SHIFTED_ROWS
    some = rows[::step]
    shifted = {
        name: _median(model, scenario.warm(some, 1)) - median[::step]
        for name, scenario in (("network_tmmx", DAY_ONLY), ("network_both", TEMPERATURE_ONLY))
    }
    anomaly = monthly_anomalies(rows, np.column_stack([rows.value, median, rows.weather]))
    high = anomaly[:, 2 + rows.covariates.index(HIGH)]
    columns = {"conventional": anomaly[:, 0], "network_conventional": anomaly[:, 1], "power": high}
    grouped = pd.DataFrame(columns).mul(high, axis=0).groupby([rows.place, half])
    sums = grouped.sum()
    power = sums.pop("power")
    table = sums.div(power.where(power > 0), axis=0)
    table[list(shifted)] = pd.DataFrame(shifted).groupby([some.place, half[::step]]).mean()
    if len(halves) > 1:
        own = _own_days(rows, half, anomaly[:, 2:], anomaly[:, 0] - anomaly[:, 1])
        table[own.columns] += own.reindex(table.index)
    table = table.astype("f4").rename_axis(["place", "half"])
    table.insert(0, "days", grouped.size().to_numpy())
    table = table[table["days"] >= FEWEST_ROWS].reset_index()
    return table.assign(half=np.array([f"{h[0]}-{h[-1]}" for h in halves])[table["half"]])


def monthly_anomalies(rows: Rows, columns: np.ndarray) -> np.ndarray:
    """Each column less its mean at that monitor in that month and year."""
    frame = pd.DataFrame(columns, dtype=float)
    month = (rows.place.astype(int) * 10_000 + rows.year) * 12 + rows.month()
    return (frame - frame.groupby(month).transform("mean")).to_numpy()


def _own_days(
    rows: Rows, half: np.ndarray, weather: np.ndarray, residual: np.ndarray
) -> pd.DataFrame:
    """The slopes of the network's residuals in each half, less their mean over the two."""
    spread = np.maximum(weather.std(axis=0), 1e-9)
    residual = residual.clip(*np.quantile(residual, [CLIPPED_SHARE, 1 - CLIPPED_SHARE]))
    table = np.column_stack([np.ones(len(rows)), weather / spread, residual]).astype("f4", "C")
    products, places = products_by_part(table, rows.place, half, 2), np.unique(rows.place)

    def slopes(names: tuple[str, ...]) -> dict[str, np.ndarray]:
        at = np.array(rows.places.positions(names))
        chosen = [0, *(at + 1), -1]
        priors = np.repeat(np.array(PRIOR_ROWS)[:, None], len(at), axis=1)
        found = pooled(products[:, :, chosen][..., chosen], rows.places.km[places], priors)
        found = found[..., 1:] / spread[at]
        found -= np.average(found, axis=0, weights=np.bincount(half))
        return dict(zip(names, found.reshape(-1, len(at)).T, strict=True))

    partial = slopes(rows.covariates)
    columns = {
        "network_conventional": slopes((HIGH,))[HIGH],
        "network_tmmx": partial[HIGH],
        "network_both": sum(partial[name] for name in rows.temperatures),
    }
    return pd.DataFrame(columns, pd.MultiIndex.from_product([[0, 1], places]).swaplevel())


def _median(model: Model, rows: Rows) -> np.ndarray:
    return predict_levels(model, rows, [min(model.levels, key=lambda q: abs(q - 0.5))])[:, 0]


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
        "curves": (_curves_task, models, rows, inside, settings.quantiles),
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


def _curves_task(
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
