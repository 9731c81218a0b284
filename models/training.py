"""Fit many networks at once, as one stack. A stack of one is the single fit."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from models.devices import resolve_device
from models.errors import ModelError
from models.network import Network
from models.objectives import Objective, objective_for
from models.specs import Architecture, Logistic, Loss, Schedule
from models.stack import Parameters, Stack, affine_shapes

# AdamW's β1, β2 and ε, as in torch.
MOMENTUM = 0.9
SQUARE_MOMENTUM = 0.999
EPSILON = 1e-8

# Rows are gathered for several steps at once, so that each member's are read while in cache.
BLOCK_ROWS = 2**19
BLOCK_STEPS = 64

PROBE_ROWS = 2048  # on which the loss is measured before and after training
PROGRESS_STEPS = 50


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


@torch.inference_mode()
def fit_stack(
    samples: Sequence[Sample],
    architecture: Architecture,
    loss: Loss,
    schedule: Schedule,
    seeds: Sequence[int],
    device: str = "cpu",
    progress: Callable[[int], None] = lambda steps: None,
) -> list[Network]:
    """Fit one network to each sample, with the seed in the same position.

    Up to rounding, a member depends only on its own sample and seed, and its initial parameters
    on the seed alone. `progress` receives the number of steps taken since its last call.
    A member whose loss ends non-finite, or over twice where it began, is marked `diverged`.
    """
    _check_stack(samples, loss, schedule, seeds)
    target = resolve_device(device)
    table = Table(samples, target)
    objective = objective_for(loss, target)
    starts = [
        initial_parameters(architecture, table.inputs, objective, seed, schedule.gain)
        for seed in seeds
    ]
    stack = Stack(architecture, starts, target)
    probe = table.evenly_spaced(PROBE_ROWS)

    def mean_losses() -> list[float]:
        raw = stack.chain.forward(probe.x, remember=False)
        return (objective.value(raw, probe.y) * probe.weight).mean(dim=(1, 2)).tolist()

    first_losses = mean_losses()
    _train(stack, objective, table.batches(schedule, seeds), schedule, progress)
    networks = []
    for member, last_loss in enumerate(mean_losses()):
        parameters = stack.member(member)
        finite = all(np.isfinite(array).all() for pair in parameters for array in pair)
        # The constant spares a fit that began almost perfect, as on a constant response.
        bounded = math.isfinite(last_loss) and last_loss <= 2 * first_losses[member] + 0.1
        diverged = not (finite and bounded)
        networks.append(Network(architecture, loss, parameters, last_loss, diverged))
    return networks


def initial_parameters(
    architecture: Architecture, inputs: int, objective: Objective, seed: int, gain: float = 1.0
) -> Parameters:
    """Uniform within ±1/√inputs, as torch.nn.Linear starts. Hidden weights are times `gain`."""
    rng = np.random.default_rng(seed)
    parameters = []
    for shape in affine_shapes(architecture, inputs, objective.outputs):
        weight = rng.uniform(-1, 1, shape) / math.sqrt(shape[0])
        bias = rng.uniform(-1, 1, shape[1]) / math.sqrt(shape[0])
        parameters.append((weight.astype("float32"), bias.astype("float32")))
    first, *hidden, last = parameters
    hidden = [(weight * gain, bias) for weight, bias in hidden]
    return [first, *hidden, objective.start(*last)]


class Batch(NamedTuple):
    """`x` is (members, rows, inputs); `y` and `weight` are (members, rows, 1)."""

    x: Tensor
    y: Tensor
    weight: Tensor


class Table:
    """Every member's rows end to end, on the device. A sample that members share is stored once.

    The columns are the inputs, the response, and the weight scaled to a mean of 1.
    """

    def __init__(self, samples: Sequence[Sample], device: torch.device) -> None:
        distinct = dict.fromkeys(samples)
        self.inputs = samples[0].x.shape[1]
        total_rows = sum(len(sample.y) for sample in distinct)
        values = np.empty((total_rows, self.inputs + 2), dtype="float32")
        spans = {}
        start = 0
        for sample in distinct:
            stop = start + len(sample.y)
            rows = values[start:stop]
            rows[:, :-2] = sample.x
            rows[:, -2] = sample.y
            rows[:, -1] = 1 if sample.weight is None else sample.weight / np.mean(sample.weight)
            spans[sample] = np.arange(start, stop)
            start = stop
        self.member_rows = [spans[sample] for sample in samples]
        self.values = torch.from_numpy(values).to(device)

    def evenly_spaced(self, count: int) -> Batch:
        """`count` evenly spaced rows of each member, repeated if it has fewer."""
        chosen = [rows[np.arange(count) * len(rows) // count] for rows in self.member_rows]
        return self._take(np.stack(chosen))

    def batches(self, schedule: Schedule, seeds: Sequence[int]) -> Iterator[Batch]:
        """One batch for each step. A member's draws do not depend on the other members."""
        streams = list(map(_Stream, self.member_rows, seeds))
        size = schedule.batch_size
        block_steps = max(1, min(BLOCK_STEPS, BLOCK_ROWS // (len(seeds) * size)))
        jittered = np.flatnonzero(schedule.jitter)
        for start in range(0, schedule.steps, block_steps):
            count = min(block_steps, schedule.steps - start) * size
            block = self._take(np.stack([stream.next_rows(count) for stream in streams]))
            if len(jittered):
                shape = (count, len(jittered))
                draws = [stream.noise_rng.standard_normal(shape, "float32") for stream in streams]
                noise = torch.from_numpy(np.stack(draws)).to(block.x.device)
                for index, column in enumerate(jittered):
                    block.x[..., column].add_(noise[..., index], alpha=schedule.jitter[column])
            yield from map(Batch, *(part.split(size, dim=1) for part in block))

    def _take(self, rows: np.ndarray) -> Batch:
        if self.values.is_cpu:  # numpy gathers short rows twice as fast
            values = torch.from_numpy(self.values.numpy().take(rows, axis=0))
        else:
            values = self.values[torch.from_numpy(rows).to(self.values.device)]
        return Batch(*values.split_with_sizes([self.inputs, 1, 1], dim=-1))


class _Stream:
    """One member's random draws: endless shuffled passes over its rows, and its jitter."""

    def __init__(self, rows: np.ndarray, seed: int) -> None:
        self.rows = rows
        self.waiting = rows[:0]
        self.order_rng, self.noise_rng = np.random.default_rng(seed).spawn(2)

    def next_rows(self, count: int) -> np.ndarray:
        missing = count - len(self.waiting)
        if missing > 0:
            passes = np.tile(self.rows, (math.ceil(missing / len(self.rows)), 1))
            self.waiting = np.append(self.waiting, self.order_rng.permuted(passes, axis=1))
        drawn = self.waiting[:count]
        self.waiting = self.waiting[count:]
        return drawn


def _train(
    stack: Stack,
    objective: Objective,
    batches: Iterator[Batch],
    schedule: Schedule,
    progress: Callable[[int], None],
) -> None:
    """Take a step of AdamW on each batch, then average the last steps if the schedule says so.

    With running means m of the gradient and v of its square, step t at rate η shrinks the weights
    by 1 − η × weight decay, and moves each parameter by −η m̂ / (√v̂ + ε), where m̂ = m / (1 − β1ᵗ)
    and v̂ = v / (1 − β2ᵗ). That is torch.optim.AdamW, whose overhead per call exceeds a small
    stack's whole step. Every operation is elementwise, so members cannot affect each other.
    """
    gradient = stack.track_gradient()
    mean = torch.zeros_like(gradient)
    mean_square = torch.zeros_like(gradient)
    average = torch.zeros_like(gradient)
    unaveraged_steps = schedule.steps - round(schedule.average * schedule.steps)
    for step, batch in enumerate(batches, start=1):
        slope = objective.slope(stack.chain.forward(batch.x, remember=True), batch.y)
        stack.chain.backward(slope.mul_(batch.weight).mul_(1 / schedule.batch_size))

        rate = schedule.rate(step - 1)
        if schedule.weight_decay:
            stack.weights.mul_(1 - rate * schedule.weight_decay)
        mean.lerp_(gradient, 1 - MOMENTUM)
        mean_square.lerp_(gradient.square_(), 1 - SQUARE_MOMENTUM)
        correction = math.sqrt(1 - SQUARE_MOMENTUM**step)
        denominator = torch.sqrt(mean_square, out=gradient).add_(EPSILON * correction)
        corrected_rate = rate * correction / (1 - MOMENTUM**step)
        stack.values.addcdiv_(mean, denominator, value=-corrected_rate)

        if step > unaveraged_steps:
            average.lerp_(stack.values, 1 / (step - unaveraged_steps))
        if step % PROGRESS_STEPS == 0:
            progress(PROGRESS_STEPS)
    if schedule.steps > unaveraged_steps:
        stack.values.copy_(average)
    progress(schedule.steps % PROGRESS_STEPS)


def _check_values(name: str, values: np.ndarray, shape: tuple[int, ...]) -> None:
    if np.shape(values) != shape:
        raise ModelError(f"{name} has shape {np.shape(values)}, where {shape} was expected.")
    if not np.isfinite(values).all():
        raise ModelError(f"{name} holds NaN or infinite values. Drop or fill those rows.")


def _check_stack(
    samples: Sequence[Sample], loss: Loss, schedule: Schedule, seeds: Sequence[int]
) -> None:
    if len(samples) == 0 or len(samples) != len(seeds):
        raise ModelError(f"Give one seed a sample: got {len(seeds)} for {len(samples)} samples.")
    if not all(isinstance(seed, Integral) and seed >= 0 for seed in seeds):
        raise ModelError(f"Seeds must be whole numbers from 0 up, not {list(seeds)}.")
    inputs = sorted({sample.x.shape[1] for sample in samples})
    if len(inputs) > 1:
        raise ModelError(f"The samples of a stack need the same columns; found {inputs}.")
    if schedule.jitter and len(schedule.jitter) != inputs[0]:
        raise ModelError(f"jitter has {len(schedule.jitter)} values for {inputs[0]} columns.")
    for sample in samples:
        if isinstance(loss, Logistic) and (sample.y.min() < 0 or sample.y.max() > 1):
            raise ModelError("The logistic loss needs responses between 0 and 1.")
