"""Complete a run's fields with their intervals, support and signs.

Turn fitted models into fields, as Dask tasks: the counterfactuals and the paper's bootstrap.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ozone.cluster import completed, one_thread, share
from ozone.fit.fitted import FittedModels
from ozone.fit.plan import TAIL_MODEL
from ozone.prepare.target import Target, WeatherYears
from ozone.recipes import HUMIDITY_MODEL, MAIN_MODEL, PAPER_MODELS
from ozone.response.counterfactual import MEAN, exceedance_days, respond
from ozone.response.diagnostics import draw_dates, resample
from ozone.response.interpolation import interpolation_errors
from ozone.response.intervals import (
    at_whole_degrees,
    band_half_width,
    field_half_width,
    interpolation_band,
    shared_sign,
)
from ozone.response.scenarios import (
    DAY_ONLY,
    HUMIDITY_SCENARIOS,
    TEMPERATURE_ONLY,
    Scenario,
    WarmingField,
)
from ozone.response.support import Support
from ozone.rows import Model, Rows

if TYPE_CHECKING:
    from distributed import Client, Future
CASE = ("quantile", "delta", "period", "place")
DAILY_BYTES = 160 * 2**20  # the most that one task holds of daily changes
REFIT_DAY_STEP, REFIT_SAMPLE = 6, 16  # a refit only measures spread, for which few days are plenty
THRESHOLD_STEP = 0.01  # of the threshold, to find how many days a unit more of the pollutant adds


@dataclass(frozen=True)
class Fields:
    """Variables along ``place``: the estimates, and each refit's if there are any.

    ``resampled`` holds the paper's two networks' SR and EVF, averaged over levels and Δ.
    """

    estimates: xr.Dataset
    refits: xr.Dataset | None
    resampled: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Mapper:
    """What every mapping task of a run has in common. Its methods are the tasks.

    ``mask`` marks the grid's valid cells, which are the first places. ``threshold`` is where a
    day exceeds the standard, and ``extreme`` where a change counts towards EVF.
    """

    levels: tuple[float, ...]
    deltas: tuple[float, ...]
    field: WarmingField | None
    threshold: float
    mask: np.ndarray
    extreme: float
    seed: int = 0
    device: str = "cpu"

    def with_bootstrap(
        self, model: Model, target: Target, scenarios: Sequence[Scenario]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The response, the first scenario's resampled SR and EVF summed over levels and Δ, and
        the season's mean without warming.
        """
        daily = np.empty((len(self.levels), len(self.deltas), *target.weather.shape[:2]), "f4")
        baseline = np.empty(len(target.places), "f4")
        levels: list[float | str] = [*self.levels, MEAN]
        means = respond(model, target, levels, self.deltas, self._over(scenarios), daily, baseline)
        month, cells = target.month, daily.reshape(-1, *daily.shape[2:])[..., : self.mask.sum()]
        counts = draw_dates(month, self.seed)
        measures = [resample(days, self.mask, month, counts, self.extreme) for days in cells]
        return means, np.sum(measures, axis=0), baseline

    def change(self, model: Model, target: Target, scenarios: Sequence[Scenario]) -> np.ndarray:
        return respond(model, target, (*self.levels, MEAN), self.deltas, self._over(scenarios))

    def refit_change(
        self, model: Model, target: Target, scenarios: Sequence[Scenario]
    ) -> np.ndarray:
        days = target.every(REFIT_DAY_STEP)
        change = partial(
            respond, model, days, (*self.levels, MEAN), scenarios=self._over(scenarios)
        )
        return at_whole_degrees(change, self.deltas, axis=2)

    def days(self, model: Model, years: WeatherYears) -> np.ndarray:
        """The days above the threshold, (1 + Δ, years, places), and those that one unit adds."""
        scenario = TEMPERATURE_ONLY.over(self.field)
        step = THRESHOLD_STEP * self.threshold
        thresholds = (self.threshold, self.threshold - step)
        days, more_days = exceedance_days(model, years, thresholds, self.deltas, scenario)
        return np.stack([days, (more_days - days) / np.float32(step)])

    def errors(
        self, model: Model, rows: Rows, target: Target, scenarios: Sequence[Scenario]
    ) -> np.ndarray:
        """Draws of the error of interpolation for a Δ of 1, (draws, scenarios, places)."""
        rows = rows.complete(target.places.covariates)
        errors = interpolation_errors(model, rows, self._over(scenarios), target.places.km)
        errors[..., np.isnan(target.weather).any(axis=(0, 2))] = np.nan
        return errors

    def few_days(self, model: Model, years: WeatherYears) -> tuple[WeatherYears, np.ndarray]:
        """The days that refits are given, and the whole fit's quantiles on them."""
        days = years.pooled(REFIT_SAMPLE)
        return days, model.predict(days.rows(slice(None))).reshape(*days.weather.shape[:2], -1)

    def refit_days(self, model: Model, few: tuple[WeatherYears, np.ndarray]) -> np.ndarray:
        """A refit moves the whole fit's quantiles, and not its own.

        The last years set the level that ozone is at. A refit without one of them would answer for
        another level, and the jackknife would take that for an error in the response.
        """
        (sample, start), scenario = few, TEMPERATURE_ONLY.over(self.field)

        def change(deltas: tuple[float, ...]) -> np.ndarray:
            days = exceedance_days(model, sample, [self.threshold], deltas, scenario, start)
            return days[0, 1:, 0] - days[0, 0, 0]

        return at_whole_degrees(change, self.deltas, axis=0)

    def _over(self, scenarios: Sequence[Scenario]) -> list[Scenario]:
        return [scenario.over(self.field) for scenario in scenarios]


def map_all(
    client: Client,
    mapper: Mapper,
    models: FittedModels,
    shared_models: Future,
    rows: Future,
    target: Target,
    weather_years: WeatherYears,
) -> dict[str, list[Future]]:
    """Start every task, longest first. ``shared_models`` is ``models`` on the cluster, and
    ``rows`` what they were fitted to.
    """
    paper_target, years = (
        share(client, target.select(models.covariates[MAIN_MODEL])),
        share(client, weather_years),
    )

    def submit(task: Callable[..., Any], name: str, without: str | None, *more: Any) -> Future:
        opened = (shared_models, name, without, mapper.device)
        return client.submit(_with_model, task, *opened, *more, pure=False)

    def refits(task: Callable[..., Any], name: str, *more: Any) -> list[Future]:
        return [submit(task, name, part, *more) for part in models.parts]

    step = max(1, DAILY_BYTES // (4 * target.weather[..., 0].size * len(mapper.levels)))
    groups = [mapper.deltas[at : at + step] for at in range(0, len(mapper.deltas), step)]
    futures: dict[str, list[Future]] = {}
    for name in PAPER_MODELS:
        scenarios = (TEMPERATURE_ONLY, DAY_ONLY) if name == MAIN_MODEL else (TEMPERATURE_ONLY,)
        tasks = [replace(mapper, deltas=group).with_bootstrap for group in groups]
        futures[name] = [submit(task, name, None, paper_target, scenarios) for task in tasks]
    if HUMIDITY_MODEL in models.names:
        humid_target = share(client, target.select(models.covariates[HUMIDITY_MODEL]))
        humid = (humid_target, tuple(HUMIDITY_SCENARIOS))
        futures["scenarios"] = [submit(mapper.change, HUMIDITY_MODEL, None, *humid)]
        futures["scenario_change"] = refits(mapper.refit_change, HUMIDITY_MODEL, *humid)
        if models.parts:
            futures["scenario_error"] = [submit(mapper.errors, HUMIDITY_MODEL, None, rows, *humid)]
    futures["days"] = [submit(mapper.days, TAIL_MODEL, None, years)]
    paper = (paper_target, (TEMPERATURE_ONLY,))
    futures["change"] = refits(mapper.refit_change, MAIN_MODEL, *paper)
    if models.parts:
        futures["error"] = [submit(mapper.errors, TAIL_MODEL, None, rows, *paper)]
        few = submit(mapper.few_days, TAIL_MODEL, None, years)
        futures["exceedance_change"] = refits(mapper.refit_days, TAIL_MODEL, few)
    return futures


def _with_model(
    task: Callable[..., Any], models: FittedModels, name: str, without: str, device: str, *more: Any
) -> Any:
    with one_thread():
        return task(models.open(name, without, device), *more)


def label_fields(
    futures: dict[str, list[Future]],
    mapper: Mapper,
    target: Target,
    years: list[int],
    parts: Sequence[str],
) -> Fields:
    """Wait for the tasks of :func:`map_all`, and label their results."""
    for future in completed([future for group in futures.values() for future in group], "Mapping"):
        if future.status == "error":
            future.result()
    results = {name: [future.result() for future in group] for name, group in futures.items()}
    paper = [np.concatenate([part[0] for part in results[m]], axis=2) for m in PAPER_MODELS]
    change, daytime = paper[0]
    days, _ = results["days"][0]
    estimates = xr.Dataset(
        {
            **_with_mean("", change, ()),
            "change": (("model", *CASE), np.stack([means[0, :-1] for means in paper])),
            "mean_baseline": ("place", results[MAIN_MODEL][0][2]),
            "daytime": (CASE, daytime[:-1]),
            "nighttime": (CASE, (change - daytime)[:-1]),
        },
        {
            "model": list(PAPER_MODELS),
            "quantile": list(mapper.levels),
            "delta": list(mapper.deltas),
            "period": target.periods,
            "year": np.array(years, "i4"),
        },
    )
    days = np.where(np.isfinite(change[0, 0, -1]), days, np.nan)
    estimates["exceedance_days_by_year"] = (("year", "place"), days[0])
    estimates["exceedance_change_by_year"] = (("delta", "year", "place"), days[1:] - days[0])
    for name in ("exceedance_days", "exceedance_change"):
        estimates[name] = estimates[f"{name}_by_year"].mean("year")
    if "scenarios" in results:
        estimates.coords["scenario"] = [scenario.name for scenario in HUMIDITY_SCENARIOS]
        estimates.update(_with_mean("scenario_", results["scenarios"][0], ("scenario",)))
    refits = _centred_refits(results, estimates, parts) if parts else None
    if refits is not None and mapper.field:  # each month's error is in step with its warming
        monthly = mapper.field.monthly_size(target.places.km)
        season = mapper.field.size(target.places.km)
        scale = np.vstack([monthly, season]) / np.maximum(season, 1e-9)
        refits["error_scale"] = (("period", "place"), scale.astype("f4"))
    count = len(mapper.levels) * len(mapper.deltas)
    resampled = {m: np.sum([part[1] for part in results[m]], 0) / count for m in PAPER_MODELS}
    return Fields(estimates, refits, resampled)


def _centred_refits(
    results: dict[str, Any], estimates: xr.Dataset, parts: Sequence[str]
) -> xr.Dataset:
    """Each refit's fields, moved so that their mean is the estimate from the whole record, and
    the draws of the error of interpolation.
    """
    variables = _with_mean("", np.array(results["change"])[:, 0], ("refit",))
    variables["exceedance_change"] = (("refit", "delta", "place"), results["exceedance_change"])
    if "scenario_change" in results:
        humid = np.array(results["scenario_change"])
        variables |= _with_mean("scenario_", humid, ("refit", "scenario"))
    refits = xr.Dataset(variables, {"refit": [f"without {part}" for part in parts]})
    main = estimates[list(refits)].sel(model=MAIN_MODEL, drop=True)
    refits = refits - refits.mean("refit", skipna=False) + main

    _, days_per_unit = results["days"][0]
    by_year = xr.DataArray(days_per_unit[1:], dims=("delta", "year", "place"))
    refits["days_per_unit"] = by_year.mean("year")
    refits["error"] = (("draw", "place"), results["error"][0][:, 0])
    if "scenario_error" in results:
        refits["scenario_error"] = (("draw", "scenario", "place"), results["scenario_error"][0])
    return refits


def _with_mean(prefix: str, means: np.ndarray, dims: tuple[str, ...]) -> dict[str, Any]:
    """A response whose last level is the mean, as the quantiles' change and the mean's."""
    return {
        f"{prefix}change": ((*dims, *CASE), means[..., :-1, :, :, :]),
        f"{prefix}mean_change": ((*dims, "delta", "place"), means[..., -1, :, -1, :]),
        f"{prefix}period_mean_change": ((*dims, *CASE[1:]), means[..., -1, :, :, :]),
    }


def with_uncertainty(fields: Fields, support: Support, cells: int) -> xr.Dataset:
    """The estimates, with bounds that are NaN without refits. ``cells`` are the first places."""
    estimates, refits = fields.estimates.copy(), fields.refits
    estimates["supported"] = (("delta", "place"), support.supported)
    estimates["monitor_distance"] = ("place", support.distance_km.astype("f4"))
    is_main = estimates["model"] == MAIN_MODEL
    halves = {}
    for prefix in ("", "exceedance_", "scenario_"):
        if (name := f"{prefix}change") in estimates:
            half = xr.full_like(estimates[name], np.nan)
            if refits is not None:
                half = half.fillna(field_half_width(refits, name))
            halves[prefix] = (estimates[name], half if prefix else half.where(is_main))
    band = xr.full_like(estimates["change"], np.nan)
    if refits is not None:
        replicates, main = refits["change"].to_numpy(), band.sel(model=MAIN_MODEL).data
        per_degree = interpolation_band(refits["error"].to_numpy()[:, :cells])
        scale = refits.get("error_scale", xr.ones_like(refits["change"][0, 0, 0]))
        sizes = (abs(refits["delta"]) * scale).to_numpy()[..., :cells]
        for level, delta, period in np.ndindex(replicates.shape[1:-1]):
            sampling = band_half_width(replicates[:, level, delta, period, :cells])
            main[level, delta, period, :cells] = np.hypot(
                sampling, sizes[delta, period] * per_degree
            )
    for prefix, (change, half) in {**halves, "band_": (estimates["change"], band)}.items():
        estimates[f"{prefix}lower"], estimates[f"{prefix}upper"] = change - half, change + half
    if "scenario_change" in estimates:
        answers = [
            estimates["change"].sel(model=MAIN_MODEL).data,
            *estimates["scenario_change"].data,
        ]
        estimates["robust_sign"] = (CASE, shared_sign(answers))
    return estimates
