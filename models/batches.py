"""Training tables held on the device, and each member's own stream of batches from them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from models.errors import ModelError
from models.specs import Schedule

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
