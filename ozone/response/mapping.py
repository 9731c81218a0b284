"""Turn fitted models into fields, as Dask tasks: the counterfactual and its bootstrap."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ozone.model.recipes import MAIN_MODEL
from ozone.response.counterfactual import Response, Target, respond
from ozone.response.diagnostics import draw_dates, resample
from ozone.runtime.cluster import completed, one_thread
from ozone.training.jobs import open_model
from ozone.training.plan import Fit, Fits, Plan

if TYPE_CHECKING:
    from distributed import Client, Future

DAILY_BYTES = 160 * 2**20  # the most that one task holds of daily changes
REFIT_DAY_STEP = 4  # a refit only measures spread, for which every fourth day is plenty


@dataclass(frozen=True, eq=False)
class MappingTask:
    """The task that maps one model. With ``mask``, it also resamples the dates."""

    files: tuple[bytes, ...]
    device: str
    levels: tuple[float, ...]
    deltas: tuple[float, ...]
    threshold: float | None = None
    daytime: bool = False
    day_step: int = 1
    mask: np.ndarray | None = None
    extreme: float = 0.0
    seed: int = 0

    def __call__(self, target: Target) -> tuple[Response, np.ndarray | None]:
        """The response, and the resampled SR and EVF summed over levels and Δ."""
        target, model = target.every(self.day_step), open_model(self.files, self.device)
        shape = (len(self.levels), len(self.deltas), *target.weather.shape[:2])
        daily = None if self.mask is None else np.empty(shape, "f4")
        options: dict[str, Any] = {
            "threshold": self.threshold,
            "daytime": self.daytime,
            "daily": daily,
        }
        with one_thread():
            response = respond(model, target, self.levels, self.deltas, **options)
            if daily is None or self.mask is None:
                return response, None
            month, cells = target.month, daily.reshape(-1, *shape[2:])[..., : self.mask.sum()]
            counts = draw_dates(month, self.seed)
            measures = [resample(days, self.mask, month, counts, self.extreme) for days in cells]
            return response, np.sum(measures, axis=0)


@dataclass(frozen=True)
class Fields:
    """Every model's response, and for the two main ones the resampled SR and EVF by network."""

    responses: dict[Fits, Response]
    resampled: dict[str, np.ndarray]


def map_all(
    client: Client,
    target: Future,
    size: int,
    plan: Plan,
    files: dict[Fit, bytes],
    base: MappingTask,
) -> Fields:
    """Map the plan's models with the options of ``base``. ``size`` is days × places."""
    step = max(1, DAILY_BYTES // (4 * size * len(base.levels)))
    groups = [base.deltas[at : at + step] for at in range(0, len(base.deltas), step)]
    futures = {
        model: [
            client.submit(
                replace(sweep, files=tuple(files[fit] for fit in model), deltas=deltas),
                target,
                pure=False,
            )
            for deltas in groups
        ]
        for model, sweep in _sweeps(plan, base).items()
    }
    for future in completed([f for group in futures.values() for f in group], "Mapping"):
        if future.status == "error":
            future.result()
    results: dict[Fits, list[Any]] = {
        model: [future.result() for future in group] for model, group in futures.items()
    }
    count = len(base.levels) * len(base.deltas)
    return Fields(
        {model: _joined([part[0] for part in parts]) for model, parts in results.items()},
        {
            name: np.sum([part[1] for part in results[m]], 0) / count
            for name, m in plan.main.items()
        },
    )


def _sweeps(plan: Plan, base: MappingTask) -> dict[Fits, MappingTask]:
    """What to compute for each model: the main ones first, since they take longest."""
    plain = replace(base, threshold=None, mask=None)
    refit = replace(plain, day_step=REFIT_DAY_STEP)
    sweeps = {
        model: replace(base, threshold=None, daytime=name == MAIN_MODEL)
        for name, model in plan.main.items()
    }
    sweeps.setdefault(plan.tail, plain)
    sweeps |= dict.fromkeys(plan.refits(plan.main[MAIN_MODEL]) + plan.refits(plan.tail), refit)
    for model in (plan.tail, *plan.refits(plan.tail)):
        sweeps[model] = replace(sweeps[model], threshold=base.threshold)
    return sweeps


def _joined(parts: list[Response]) -> Response:
    return Response(
        np.concatenate([part.change for part in parts], axis=1),
        np.concatenate([part.daytime for part in parts], axis=1),
        parts[0].days,
        np.concatenate([part.days_change for part in parts]),
    )
