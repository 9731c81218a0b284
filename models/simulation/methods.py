"""The estimators that the study compares. They see the training rows, and never the target."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import least_squares

from models.specs import Architecture, Huber, Schedule
from models.training import Network, Sample, fit_stack

REFERENCE_ROWS = 1024

Predictor = Callable[[np.ndarray], np.ndarray]
"""Maps (rows, inputs) to (rows,). Each `fit` returns one a sample, or None where it diverged."""


@dataclass(frozen=True)
class Constant:
    """The Huber estimate of location, which ignores the inputs."""

    def fit(
        self, samples: Sequence[Sample], loss: Huber, seeds: Sequence[int], device: str
    ) -> list[Predictor | None]:
        return [_linear(sample.x, sample.y, loss, columns=0) for sample in samples]


@dataclass(frozen=True)
class Networks:
    """The mean of `members` networks. The weight decay is scaled by √(`REFERENCE_ROWS` / n)."""

    architecture: Architecture
    schedule: Schedule
    members: int = 1

    def fit(
        self, samples: Sequence[Sample], loss: Huber, seeds: Sequence[int], device: str
    ) -> list[Predictor | None]:
        groups = self.groups(samples, loss, seeds, device)
        return [partial(_mean_prediction, group) if group else None for group in groups]

    def schedule_for(self, rows: int) -> Schedule:
        decay = self.schedule.weight_decay * math.sqrt(REFERENCE_ROWS / rows)
        return replace(self.schedule, weight_decay=decay)

    def groups(
        self, samples: Sequence[Sample], loss: Huber, seeds: Sequence[int], device: str
    ) -> list[list[Network]]:
        """Each sample's networks, all fitted as one stack; none at all if one diverged."""
        networks = fit_stack(
            [sample for sample in samples for _ in range(self.members)],
            self.architecture,
            loss,
            self.schedule_for(len(samples[0].y)),
            [seed + member for seed in seeds for member in range(self.members)],
            device,
        )
        groups = [networks[i : i + self.members] for i in range(0, len(networks), self.members)]
        return [[] if any(network.diverged for network in group) else group for group in groups]


@dataclass(frozen=True)
class Rescaled:
    """Networks that spend their flexibility on the inputs that a pilot fit found to matter.

    An input's relevance is the pilot's root-mean-square slope in it, as a share of the largest.
    The final networks see it multiplied by `stretch × relevance ** power`, so weight decay
    flattens them along the weak inputs. A linear fit to their residuals restores those trends.
    """

    pilot: Networks
    final: Networks
    stretch: float
    power: float

    def fit(
        self, samples: Sequence[Sample], loss: Huber, seeds: Sequence[int], device: str
    ) -> list[Predictor | None]:
        pilots = self.pilot.groups(samples, loss, seeds, device)
        scales = [self.scales(group, s.x) for group, s in zip(pilots, samples, strict=True)]
        scaled = [Sample(s.x * scale, s.y) for s, scale in zip(samples, scales, strict=True)]
        finals = self.final.groups(scaled, loss, seeds, device)
        return [
            _with_trend(final, scale, sample, loss) if pilot and final else None
            for pilot, final, scale, sample in zip(pilots, finals, scales, samples, strict=True)
        ]

    def scales(self, pilot: Sequence[Network], x: np.ndarray) -> np.ndarray:
        """What to multiply each input by. A pilot that is flat, or diverged, changes nothing."""
        slopes = sum((network.gradient(x)[:, 0] for network in pilot), np.zeros_like(x))
        size = np.sqrt(np.mean(slopes**2, axis=0))
        return self.stretch * (size / size.max()) ** self.power if size.any() else size + 1


Method = Constant | Networks | Rescaled


def _mean_prediction(group: Sequence[Network], x: np.ndarray) -> np.ndarray:
    return np.mean([network.predict(x)[:, 0] for network in group], axis=0)


def _with_trend(
    group: Sequence[Network], scale: np.ndarray, sample: Sample, loss: Huber
) -> Predictor:
    residuals = sample.y - _mean_prediction(group, sample.x * scale)
    trend = _linear(sample.x, residuals, loss, columns=len(scale))
    return lambda x: _mean_prediction(group, x * scale) + trend(x)


def _linear(x: np.ndarray, y: np.ndarray, loss: Huber, columns: int) -> Predictor:
    """Huber regression on an intercept and the first `columns` inputs."""
    design = np.column_stack([np.ones(len(x)), x[:, :columns]])
    coefficients = least_squares(
        lambda b: design @ b - y,
        np.zeros(columns + 1),
        jac=lambda b: design.copy(),  # scipy scales the Jacobian in place
        loss="huber",
        f_scale=loss.threshold,
    ).x
    return lambda new: coefficients[0] + new[:, :columns] @ coefficients[1:]
