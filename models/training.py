"""Fit many networks at once. A stack of one is the single fit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from numbers import Integral

import numpy as np
import torch

from models.batches import Batch, Sample, Table
from models.errors import ModelError
from models.network import Network
from models.objectives import Objective, objective_for
from models.optimiser import Optimiser
from models.specs import Architecture, Logistic, Loss, Schedule
from models.stack import Parameters, Stack, affine_shapes, random_parameters, resolve_device

__all__ = ["Network", "Sample", "fit_stack"]

PROBE_ROWS = 2048
PROGRESS_STEPS = 50


@torch.inference_mode()
def fit_stack(
    samples: Sequence[Sample],
    architecture: Architecture,
    loss: Loss,
    schedule: Schedule,
    seeds: Sequence[int],
    device: str = "cpu",
    progress: Callable[[int], None] | None = None,
) -> list[Network]:
    """Fit one network to each sample, with the seed in the same position.

    Up to rounding, a member depends only on its own sample and seed, and its initial parameters
    on the seed alone. `progress` receives the number of steps taken since its last call.
    A member whose loss ends non-finite, or well above where it began, is marked `diverged`.
    """
    _check(samples, loss, schedule, seeds)
    target = resolve_device(device)
    table, objective = Table(samples, target), objective_for(loss, target)
    starts = [
        initial_parameters(architecture, table.inputs, objective, seed, schedule.gain)
        for seed in seeds
    ]
    stack = Stack(architecture, starts, target)
    probe = table.spread(PROBE_ROWS)
    before = _mean_losses(stack, objective, probe)
    _train(stack, objective, table, schedule, seeds, progress or (lambda steps: None))
    after = _mean_losses(stack, objective, probe)
    return [
        Network(architecture, loss, parameters, last, _diverged(parameters, first, last))
        for parameters, first, last in zip(stack.members(), before, after, strict=True)
    ]


def initial_parameters(
    architecture: Architecture, inputs: int, objective: Objective, seed: int, gain: float = 1.0
) -> Parameters:
    shapes = affine_shapes(architecture, inputs, objective.outputs)
    first, *hidden, last = random_parameters(shapes, np.random.default_rng(seed))
    return [first, *((weight * gain, bias) for weight, bias in hidden), objective.start(*last)]


def _train(
    stack: Stack,
    objective: Objective,
    table: Table,
    schedule: Schedule,
    seeds: Sequence[int],
    progress: Callable[[int], None],
) -> None:
    optimiser = Optimiser(stack, schedule)
    for batch in table.batches(schedule, seeds):
        slope = objective.slope(stack.chain.forward(batch.x), batch.y)
        stack.chain.backward(slope.mul_(batch.weight).mul_(1 / schedule.batch_size))
        optimiser.step()
        if optimiser.steps % PROGRESS_STEPS == 0:
            progress(PROGRESS_STEPS)
    optimiser.finish()
    progress(schedule.steps % PROGRESS_STEPS)


def _mean_losses(stack: Stack, objective: Objective, batch: Batch) -> list[float]:
    losses = objective.value(stack.chain.infer(batch.x), batch.y) * batch.weight
    return losses.mean(dim=(1, 2)).tolist()


def _diverged(parameters: Parameters, first_loss: float, last_loss: float) -> bool:
    finite = all(np.isfinite(array).all() for pair in parameters for array in pair)
    # The constant spares a fit that began almost perfect, as on a constant response.
    return not (finite and np.isfinite(last_loss) and last_loss <= 2 * first_loss + 0.1)


def _check(samples: Sequence[Sample], loss: Loss, schedule: Schedule, seeds: Sequence[int]) -> None:
    if len(samples) == 0 or len(samples) != len(seeds):
        raise ModelError(f"Give one seed a sample: got {len(seeds)} for {len(samples)} samples.")
    if not all(isinstance(seed, Integral) and seed >= 0 for seed in seeds):
        raise ModelError(f"Seeds must be whole numbers from 0 up, not {list(seeds)}.")
    inputs = {sample.x.shape[1] for sample in samples}
    if len(inputs) > 1:
        raise ModelError(f"The samples of a stack need the same columns; found {sorted(inputs)}.")
    if schedule.jitter and {len(schedule.jitter)} != inputs:
        raise ModelError(f"jitter has {len(schedule.jitter)} values for {inputs.pop()} columns.")
    if isinstance(loss, Logistic) and any(s.y.min() < 0 or s.y.max() > 1 for s in samples):
        raise ModelError("The logistic loss needs responses between 0 and 1.")
