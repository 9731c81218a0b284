"""Fit many networks at once. A stack of one is the single fit.

AdamW and parameter averaging on a stack's flat tensor.

Training tables held on the device, and each member's own stream of batches from them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from models.errors import ModelError
from models.network import Network
from models.objectives import Objective, objective_for
from models.specs import Architecture, Logistic, Loss, Schedule
from models.stack import Parameters, Stack, affine_shapes, random_parameters, resolve_device

# Rows are gathered for several steps at once, so that each member's are read while in cache.
BLOCK_ROWS, BLOCK_STEPS = 2**19, 64


@dataclass(frozen=True, eq=False)
class Sample:
    """Training rows, already scaled: `x` (rows, inputs), `y` and `weight` (rows,)."""

    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray | None = None

    def __post_init__(self) -> None:
        if np.ndim(self.x) != 2 or np.size(self.x) == 0:
            raise ModelError(f"x must be a non-empty (rows, inputs) array, not {np.shape(self.x)}.")
        _check_values("x", self.x, np.shape(self.x))
        _check_values("y", self.y, (len(self.x),))
        if self.weight is not None:
            _check_values("weight", self.weight, (len(self.x),))
            if np.min(self.weight) < 0 or np.max(self.weight) == 0:
                raise ModelError("Weights must not be negative, nor all zero.")


def _check_values(name: str, values: np.ndarray, shape: tuple[int, ...]) -> None:
    if np.shape(values) != shape:
        raise ModelError(f"{name} has shape {np.shape(values)}, where {shape} was expected.")
    if not np.isfinite(values).all():
        raise ModelError(f"{name} holds NaN or infinite values. Drop or fill those rows.")


class Batch(NamedTuple):
    """`x` is (members, rows, inputs); `y` and `weight` are (members, rows, 1)."""

    x: Tensor
    y: Tensor
    weight: Tensor


class Table:
    """Every member's rows, end to end. A sample that members share is stored once."""

    def __init__(self, samples: Sequence[Sample], device: torch.device) -> None:
        distinct = list(dict.fromkeys(samples))
        edges = np.cumsum([0, *(len(sample.y) for sample in distinct)])
        self.inputs = samples[0].x.shape[1]
        values = np.empty((edges[-1], self.inputs + 2), dtype=np.float32)
        spans = {s: range(edges[i], edges[i + 1]) for i, s in enumerate(distinct)}
        for sample, span in spans.items():
            rows = values[span.start : span.stop]
            rows[:, :-2], rows[:, -2] = sample.x, sample.y
            rows[:, -1] = 1 if sample.weight is None else sample.weight / np.mean(sample.weight)
        self.spans = [spans[sample] for sample in samples]
        self.values = torch.from_numpy(values).to(device)

    def spread(self, count: int) -> Batch:
        """`count` evenly spaced rows of each member, repeated if it has fewer."""
        rows = [span.start + np.arange(count) * len(span) // count for span in self.spans]
        return self._take(np.stack(rows))

    def batches(self, schedule: Schedule, seeds: Sequence[int]) -> Iterator[Batch]:
        """One batch for each step. A member's draws do not depend on the other members."""
        streams = [_Stream(span, seed) for span, seed in zip(self.spans, seeds, strict=True)]
        size = schedule.batch_size
        steps = max(1, min(BLOCK_STEPS, BLOCK_ROWS // (len(seeds) * size)))
        for start in range(0, schedule.steps, steps):
            count = min(steps, schedule.steps - start) * size
            block = self._take(np.stack([stream.rows(count) for stream in streams]))
            if any(schedule.jitter):
                _add_jitter(block.x, np.array(schedule.jitter, dtype=np.float32), streams)
            yield from map(Batch, *(part.split(size, dim=1) for part in block))

    def _take(self, rows: np.ndarray) -> Batch:
        if self.values.is_cpu:  # numpy gathers short rows twice as fast
            values = torch.from_numpy(self.values.numpy().take(rows, axis=0))
        else:
            values = self.values[torch.from_numpy(rows).to(self.values.device)]
        return Batch(*values.split_with_sizes([self.inputs, 1, 1], dim=-1))


def _add_jitter(x: Tensor, deviations: np.ndarray, streams: Sequence[_Stream]) -> None:
    columns = np.flatnonzero(deviations)
    noise = np.stack([stream.noise(x.shape[1], len(columns)) for stream in streams])
    shifts = torch.from_numpy(noise).to(x.device)
    for index, column in enumerate(columns):
        x[..., column].add_(shifts[..., index], alpha=float(deviations[column]))


class _Stream:
    """One member's endless shuffled passes over its rows, and its jitter."""

    def __init__(self, span: range, seed: int) -> None:
        self.all = np.arange(span.start, span.stop)
        self.waiting = self.all[:0]
        self.order_rng, self.noise_rng = np.random.default_rng(seed).spawn(2)

    def rows(self, count: int) -> np.ndarray:
        if count > len(self.waiting):
            passes = -((len(self.waiting) - count) // len(self.all))
            fresh = self.order_rng.permuted(np.tile(self.all, (passes, 1)), axis=1)
            self.waiting = np.concatenate([self.waiting, fresh.ravel()])
        drawn, self.waiting = self.waiting[:count], self.waiting[count:]
        return drawn

    def noise(self, rows: int, columns: int) -> np.ndarray:
        return self.noise_rng.standard_normal((rows, columns), dtype=np.float32)


MOMENTUM, SQUARE_MOMENTUM, EPSILON = 0.9, 0.999, 1e-8


class Optimiser:
    """The update of torch.optim.AdamW, whose overhead per call exceeds a small stack's step.

    Every operation is elementwise, so that members cannot affect each other.
    """

    def __init__(self, stack: Stack, schedule: Schedule) -> None:
        self.stack, self.schedule = stack, schedule
        self.gradient = stack.track_gradient()
        self.mean, self.square, self.average = (torch.zeros_like(stack.values) for _ in range(3))
        self.unaveraged = schedule.steps - round(schedule.average * schedule.steps)
        self.steps = 0

    def step(self) -> None:
        """Apply the gradient that the last backward pass left."""
        rate = self.schedule.rate(self.steps)
        self.steps += 1
        if self.schedule.weight_decay:
            self.stack.weights.mul_(1 - rate * self.schedule.weight_decay)
        self._adam(rate)
        if self.steps > self.unaveraged:
            self.average.lerp_(self.stack.values, 1 / (self.steps - self.unaveraged))

    def finish(self) -> None:
        """Replace the parameters by their average, if the schedule asks for one."""
        if self.steps > self.unaveraged:
            self.stack.values.copy_(self.average)

    def _adam(self, rate: float) -> None:
        self.mean.lerp_(self.gradient, 1 - MOMENTUM)
        self.square.lerp_(self.gradient.square_(), 1 - SQUARE_MOMENTUM)
        correction = math.sqrt(1 - SQUARE_MOMENTUM**self.steps)
        size = torch.sqrt(self.square, out=self.gradient).add_(EPSILON * correction)
        step = rate * correction / (1 - MOMENTUM**self.steps)
        self.stack.values.addcdiv_(self.mean, size, value=-step)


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
