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

BLOCK_ROWS = 2**20  # random numbers are drawn for this many rows at once, over all members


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

    def take(self, rows: Tensor) -> Batch:
        """The rows numbered in `rows`, which is (members, rows)."""
        values = self.values.index_select(0, rows.reshape(-1)).view(*rows.shape, -1)
        return Batch(*values.split_with_sizes([self.inputs, 1, 1], dim=-1))

    def spread(self, count: int) -> Batch:
        """`count` evenly spaced rows of each member, repeated if it has fewer."""
        rows = [span.start + np.arange(count) * len(span) // count for span in self.spans]
        return self.take(self._on_device(np.stack(rows)))

    def batches(self, schedule: Schedule, seeds: Sequence[int]) -> Iterator[Batch]:
        """One batch for each step. A member's draws do not depend on the other members."""
        streams = [_Stream(span, seed) for span, seed in zip(self.spans, seeds, strict=True)]
        columns = np.flatnonzero(schedule.jitter)
        jittered = self._on_device(columns)
        deviations = np.array(schedule.jitter, dtype=np.float32)[columns]
        block = max(1, BLOCK_ROWS // (len(seeds) * schedule.batch_size))
        for start in range(0, schedule.steps, block):
            shape = (min(block, schedule.steps - start), schedule.batch_size)
            rows = np.stack([stream.rows(shape) for stream in streams], axis=1)
            noise = np.stack([stream.noise(shape, deviations) for stream in streams], axis=1)
            for chosen, shift in zip(self._on_device(rows), self._on_device(noise), strict=True):
                batch = self.take(chosen)
                if columns.size:
                    batch.x.index_add_(2, jittered, shift)
                yield batch

    def _on_device(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.values.device)


class _Stream:
    """One member's endless shuffled passes over its rows, and its jitter."""

    def __init__(self, span: range, seed: int) -> None:
        self.all = np.arange(span.start, span.stop)
        self.waiting = self.all[:0]
        self.order_rng, self.noise_rng = np.random.default_rng(seed).spawn(2)

    def rows(self, shape: tuple[int, int]) -> np.ndarray:
        count = shape[0] * shape[1]
        if count > len(self.waiting):
            passes = -((len(self.waiting) - count) // len(self.all))
            fresh = self.order_rng.permuted(np.tile(self.all, (passes, 1)), axis=1)
            self.waiting = np.concatenate([self.waiting, fresh.ravel()])
        drawn, self.waiting = self.waiting[:count], self.waiting[count:]
        return drawn.reshape(shape)

    def noise(self, shape: tuple[int, int], deviations: np.ndarray) -> np.ndarray:
        size = (*shape, len(deviations))
        return self.noise_rng.standard_normal(size, dtype=np.float32) * deviations
