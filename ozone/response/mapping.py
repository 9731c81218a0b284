"""Fitted models become fields along ``scenario`` and ``place``, as Dask tasks.

The places are the grid's cells, and then the monitors. ``ozone.store.fields`` says what each
variable means.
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
from ozone.prepare.target import OVERALL, Target, WeatherYears
from ozone.prepare.warming import Ensemble
from ozone.recipes import COMPARED_MODEL, MAIN_MODEL
from ozone.response.counterfactual import MEAN, TellingDays, exceedance_days, respond
from ozone.response.diagnostics import draw_dates, resample
from ozone.response.interpolation import interpolation_errors
from ozone.response.intervals import BOUNDS, at_whole_degrees
from ozone.response.scenarios import DAY_ONLY, Scenario, by_model
from ozone.response.spread import MODEL_BOUNDS, model_changes, scenario_with_spread, sensitivities
from ozone.rows import Model, Rows

if TYPE_CHECKING:
    from distributed import Client, Future

DAILY_BYTES = 160 * 2**20  # the most that one task holds of daily changes
REFIT_DAY_STEP = 6  # a refit only measures spread, for which every sixth day is plenty
REFIT_DAYS = 20
REFIT_PLACE_DAYS = 2**16
"""Refits count extra days on so many days at each place, or in a small region so many in all."""
CANDIDATES = 4  # days of all the years' weather, for each that is drawn
FEWEST_YEARS_FOR_A_RANGE = 3  # of weather, among which is the target year's
THRESHOLD_STEP = 0.01  # of the threshold, to find the days that one unit more adds


@dataclass(frozen=True)
class Fields:
    """The estimates, and each refit's if there are any.

    ``resampled`` holds the paper's two networks' SR and EVF, averaged over levels and Δ.
    ``by_model`` is each climate model's change under one scenario, if there are several models.
    """

    estimates: xr.Dataset
    refits: xr.Dataset | None
    resampled: dict[str, np.ndarray]
    by_model: xr.DataArray | None


@dataclass(frozen=True, eq=False)
class Mapper:
    """The scenarios that one network answers, and how. Its methods are the tasks.

    ``mask`` marks the grid's valid cells, which are the first places. ``threshold`` is where a
    day exceeds the standard, and ``extreme`` where a change counts towards EVF.
    """

    scenarios: Sequence[Scenario]
    levels: tuple[float, ...]
    deltas: tuple[float, ...]
    threshold: float
    mask: np.ndarray
    extreme: float
    seed: int = 0

    def change(self, model: Model, target: Target) -> xr.Dataset:
        """The change in each quantile, and in the mean."""
        means = respond(model, target, (*self.levels, MEAN), self.deltas, self.scenarios)
        return self._labelled(means, target)

    def change_with_bootstrap(self, model: Model, target: Target) -> xr.Dataset:
        """That, with the ``mean_baseline``, and the first scenario's ``resampled`` SR and EVF."""
        daily = np.empty((len(self.levels), len(self.deltas), *target.weather.shape[:2]), "f4")
        baseline = np.empty(len(target.places), "f4")
        means = respond(
            model, target, (*self.levels, MEAN), self.deltas, self.scenarios, daily, baseline
        )
        month = target.month
        counts = draw_dates(month, self.seed)
        resampled = []
        for by_delta in daily[..., : self.mask.sum()]:
            resampled.append(
                [resample(days, self.mask, month, counts, self.extreme) for days in by_delta]
            )
        dims = ("quantile", "delta", "metric", "period", "resample")
        return self._labelled(means, target).assign(
            mean_baseline=("place", baseline), resampled=(dims, resampled)
        )

    def refit_change(self, model: Model, target: Target) -> xr.Dataset:
        """What :meth:`change` gives, from fewer days and whole degrees."""
        days = target.every(REFIT_DAY_STEP)
        change = partial(respond, model, days, (*self.levels, MEAN), scenarios=self.scenarios)
        return self._labelled(at_whole_degrees(change, self.deltas, axis=2), target)

    def errors(self, model: Model, rows: Rows, target: Target) -> xr.Dataset:
        """Draws of the error of interpolation, for a Δ of 1."""
        rows = rows.complete(target.places.covariates)
        errors = interpolation_errors(model, rows, self.scenarios, target.places.km)
        errors[..., np.isnan(target.weather).any(axis=(0, 2))] = np.nan
        return xr.Dataset({"error": (("draw", "scenario", "place"), errors)}, self._axes)

    def days(self, model: Model, years: WeatherYears) -> xr.Dataset:
        """The days above the threshold in each year's weather, and those that one unit adds."""
        step = THRESHOLD_STEP * self.threshold
        thresholds = (self.threshold, self.threshold - step)
        before, after = exceedance_days(model, years, thresholds, self.deltas, self.scenarios)
        dims = ("scenario", "delta", "year", "place")
        days = xr.Dataset(
            {
                "exceedance_days_by_year": (dims[2:], before[0]),
                "exceedance_change_by_year": (dims, after[0] - before[0]),
                "days_per_unit": (dims, (after[1] - after[0]) / np.float32(step)),
            },
            self._axes | {"year": np.array(years.years, "i4")},
        )
        return days.assign(days_per_unit=days["days_per_unit"].mean("year"))

    def refit_start(self, model: Model, years: WeatherYears) -> TellingDays:
        """The few days that refits are given."""
        count = max(REFIT_DAYS, REFIT_PLACE_DAYS // len(years.places))
        return TellingDays.drawn(model, years.pooled(CANDIDATES * count), self.threshold, count)

    def refit_days(self, model: Model, days: TellingDays) -> xr.Dataset:
        """The extra days when a refit moves the whole fit's quantiles, and not its own.

        The last years set the level that ozone is at. A refit without one of them would answer for
        another level, and the jackknife would take that for an error in the response.
        """
        change = partial(days.extra, model, self.threshold, self.scenarios)
        extra = at_whole_degrees(change, self.deltas, axis=1)
        variables = {"exceedance_change": (("scenario", "delta", "place"), extra)}
        return xr.Dataset(variables, self._axes)

    @property
    def _axes(self) -> dict[str, Any]:
        names = [scenario.name for scenario in self.scenarios]
        return {"scenario": names, "delta": list(self.deltas)}

    def _labelled(self, means: np.ndarray, target: Target) -> xr.Dataset:
        """What ``respond`` gave, whose last level is the mean and whose last period the season."""
        variables = {
            "change": (("scenario", "quantile", "delta", "period", "place"), means[:, :-1]),
            "mean_change": (("scenario", "delta", "place"), means[:, -1, :, -1]),
            "period_mean_change": (("scenario", "delta", "period", "place"), means[:, -1]),
        }
        axes = {"quantile": list(self.levels), "period": target.periods}
        return xr.Dataset(variables, self._axes | axes)


def map_fields(
    client: Client,
    mapper: Mapper,
    models: FittedModels,
    shared_models: Future,
    rows: Future,
    target: Target,
    years: WeatherYears,
    ensemble: Ensemble | None = None,
    device: str = "cpu",
) -> Fields:
    """Map every scenario of ``mapper``, and beside them what the paper shows of its own.

    ``shared_models`` is ``models`` on the cluster, and ``rows`` what they were fitted to.
    """
    futures = []

    def submit(task: Callable, model: str, *inputs: Any, without: str | None = None) -> Future:
        opening = (shared_models, model, without, device)
        futures.append(client.submit(_with_model, task, *opening, *inputs, pure=False))
        return futures[-1]

    def submit_refits(task: Callable, model: str, *inputs: Any) -> list[Future]:
        return [submit(task, model, *inputs, without=part) for part in models.parts]

    groups = by_model(mapper.scenarios)
    seasons = {name: share(client, target.select(models.covariates[name])) for name in groups}

    # The longest tasks go first. Each takes as many Δ as leave room for its daily changes.
    paper = mapper.scenarios[0]
    step = max(1, DAILY_BYTES // (4 * target.weather[..., 0].size * len(mapper.levels)))
    bootstraps: dict[str, list[Future]] = {MAIN_MODEL: [], COMPARED_MODEL: []}
    for start in range(0, len(mapper.deltas), step):
        for name, scenarios in (
            (MAIN_MODEL, [*groups[MAIN_MODEL], DAY_ONLY.over(paper.field)]),
            (COMPARED_MODEL, [paper]),
        ):
            part = replace(mapper, scenarios=scenarios, deltas=mapper.deltas[start : start + step])
            bootstraps[name].append(submit(part.change_with_bootstrap, name, seasons[MAIN_MODEL]))

    changes = []
    days = []
    errors = []
    refit_changes = []
    refit_days = []
    for name, scenarios in groups.items():
        tasks = replace(mapper, scenarios=scenarios)
        tail = scenarios[0].tail_model
        weather = share(client, years.select(models.covariates[name]))
        if name != MAIN_MODEL:
            changes.append(submit(tasks.change, name, seasons[name]))
        days.append(submit(tasks.days, tail, weather))
        if models.parts:
            errors.append(submit(tasks.errors, tail, rows, seasons[name]))
            refit_changes.append(submit_refits(tasks.refit_change, name, seasons[name]))
            few_days = submit(tasks.refit_start, tail, weather)
            refit_days.append(submit_refits(tasks.refit_days, tail, few_days))

    varied = scenario_with_spread(mapper.scenarios)
    slopes = None
    if ensemble and len(ensemble.models) > 1:
        task = partial(sensitivities, scenario=varied, levels=mapper.levels, deltas=mapper.deltas)
        slopes = submit(task, varied.model, seasons[varied.model])

    for future in completed(futures, "Mapping"):
        if future.status == "error":
            future.result()
    futures.clear()

    def joined(parts: Sequence[xr.Dataset]) -> xr.Dataset:
        """Each network's scenarios on one axis, in the run's order."""
        fields = xr.concat(parts, "scenario", data_vars="all", join="outer")
        names = [scenario.name for scenario in mapper.scenarios]
        return fields if fields["scenario"].data.tolist() == names else fields.sel(scenario=names)

    def joined_refits(parts: list[list[Future]]) -> xr.Dataset:
        """It empties ``parts``, so that the workers can let go of theirs."""
        return joined([xr.concat(client.gather(parts.pop(0)), "refit") for _ in groups])

    networks = {
        name: xr.concat(
            client.gather(parts), "delta", "minimal", compat="override", coords="minimal"
        )
        for name, parts in bootstraps.items()
    }
    resampled = {
        name: fields["resampled"].mean(("quantile", "delta"), skipna=False).to_numpy()
        for name, fields in networks.items()
    }
    main = networks[MAIN_MODEL]
    estimates = joined([main.drop_vars(["mean_baseline", "resampled"]), *client.gather(changes)])

    daytime = main["change"].sel(scenario=DAY_ONLY.name, drop=True)
    estimates["daytime"] = daytime
    both = main["change"].sel(scenario=paper.name, drop=True)
    estimates["nighttime"] = both - daytime
    estimates["mean_baseline"] = main["mean_baseline"]
    compared = networks[COMPARED_MODEL]["change"]
    estimates["compared_change"] = compared.squeeze("scenario", drop=True)

    each_model = None
    if ensemble and slopes:
        change = estimates["change"].sel(scenario=varied.name, drop=True)
        season_used = target.select(models.covariates[varied.model])
        each_model = model_changes(change, slopes.result(), ensemble, season_used)

    exceedances = joined(client.gather(days))
    season = estimates["change"].sel(period=OVERALL, drop=True)
    mapped = season.notnull().any(("quantile", "delta"))
    for name in ("exceedance_days", "exceedance_change"):
        by_year = exceedances[f"{name}_by_year"].where(mapped)
        estimates[f"{name}_by_year"] = by_year
        estimates[name] = by_year.mean("year")
    if not models.parts:
        return Fields(estimates, None, resampled, each_model)

    # Refits see few days, so they are moved to have the whole record's estimate as their mean.
    refits = joined_refits(refit_changes).assign(joined_refits(refit_days))
    for name in map(str, refits):
        refits[name] += estimates[name] - refits[name].mean("refit", skipna=False)
    refits["refit"] = [f"without {part}" for part in models.parts]
    refits["days_per_unit"] = exceedances["days_per_unit"]
    refits["error"] = joined(client.gather(errors))["error"]
    if paper.field:
        scale = paper.field.monthly_scale(target.places.km)
        refits["error_scale"] = (("period", "place"), scale)
    return Fields(estimates, refits, resampled, each_model)


def with_compared_network(fields: xr.Dataset) -> xr.Dataset:
    """``change`` and its bounds, with the ReLU FNN's map after the last scenario.

    That map is of the paper's scenario, and has no interval. Tables and the page show it as one
    more answer, under the network's name.
    """
    compared = xr.Dataset({"change": fields["compared_change"]})
    compared = compared.expand_dims(scenario=[COMPARED_MODEL])
    names = [name for name in (*BOUNDS, *MODEL_BOUNDS) if name in fields]
    return xr.concat([fields[names], compared], "scenario")


def range_of_years(by_year: xr.DataArray) -> dict[str, xr.DataArray]:
    """The ``lowest_year`` and the ``highest_year``. A single training year gives none."""
    several = by_year.where(by_year.count("year") >= FEWEST_YEARS_FOR_A_RANGE)
    return {"lowest_year": several.min("year"), "highest_year": several.max("year")}


@one_thread()
def _with_model(
    task: Callable, models: FittedModels, name: str, without: str, device: str, *inputs: Any
) -> Any:
    return task(models.open(name, without, device), *inputs)
