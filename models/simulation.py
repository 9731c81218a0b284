"""A trial draws some replicates of a problem, fits them as one stack, and scores each.

The study's models by name. Their settings were chosen on `TUNING_SEED` alone.

The estimators that the study compares. They see the training rows, and never the target.

The regression problems: y = target(x) + scale(x) × Student's t, with x uniform on a cube.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit

from models.specs import Architecture, Huber, Schedule
from models.training import Network, Sample, fit_stack

TEST_POINTS = 10_000
DEGREES_OF_FREEDOM = {"t2": 2, "t4": 4}


def paper_target(x: np.ndarray) -> np.ndarray:
    """The paper's f0, for x of shape (rows, 8)."""
    x1, x2, x3, x4, x5, x6, x7, x8 = x.T
    return (
        np.cos(2 * np.pi * x1) + expit(x2 + x3) + (1 + x4 + x5) ** -3 + 1 / (x6 + np.exp(x7 * x8))
    )


def paper_scale(x: np.ndarray) -> np.ndarray:
    """The paper's g, for x of shape (rows, 8)."""
    x1, x2, x3, x4, x5, x6, x7, x8 = x.T
    return np.sin(np.pi * (x1 + x2) / 2) + np.log1p((x3 * x4 * x5) ** 2) + x8 * expit(x6 + x7)


def two_coordinate_target(x: np.ndarray) -> np.ndarray:
    """A smooth function of the first two columns, so the same in every dimension."""
    return np.cos(2 * np.pi * x[:, 0]) + np.sin(np.pi * x[:, 0] * x[:, 1])


def constant_scale(x: np.ndarray) -> np.ndarray:
    return np.full(len(x), 0.5)


FUNCTIONS = {
    "paper": (paper_target, paper_scale),
    "two-coordinate": (two_coordinate_target, constant_scale),
}


@dataclass(frozen=True)
class Replicate:
    """Training rows, fresh test points with their true values, and a seed for the network."""

    x: np.ndarray
    y: np.ndarray
    test_x: np.ndarray
    test_truth: np.ndarray
    seed: int


@dataclass(frozen=True)
class Problem:
    """`n` rows in `dimension` columns, from one of `FUNCTIONS` with noise "t2" or "t4"."""

    noise: str
    n: int
    target: str = "paper"
    dimension: int = 8

    def draw(self, seed: int, replicate: int) -> Replicate:
        """Every model and threshold gets the same draw, so comparisons between them are paired."""
        freedom = DEGREES_OF_FREEDOM[self.noise]
        target, scale = FUNCTIONS[self.target]
        rng = np.random.default_rng([seed, replicate, freedom, self.n, self.dimension])
        x, test_x = (rng.random((rows, self.dimension)) for rows in (self.n, TEST_POINTS))
        y = target(x) + scale(x) * rng.standard_t(freedom, self.n)
        return Replicate(x, y, test_x, target(test_x), int(rng.integers(2**32)))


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


TUNING_SEED = 1

SHARED = Schedule(4000, 64, 0.01, warmup=0.05, weight_decay=0.45, gain=math.sqrt(6))


def _best(activation: str, weight_decay: float) -> Rescaled:
    """The two-stage estimator, with the weight decay of its second stage."""

    def stage(rate: float, decay: float, members: int) -> Networks:
        schedule = Schedule(1000, 128, rate, 0.05, "constant", decay, average=0.4)
        return Networks(Architecture(3, 16, activation), schedule, members)

    return Rescaled(stage(0.02, 1.0, 2), stage(0.01, weight_decay, 3), stretch=2.0, power=4.0)


METHODS: dict[str, Method] = {
    "relu-fnn": Networks(Architecture(4, 4, "relu", residual=None), SHARED),
    "silu-fnn": Networks(Architecture(4, 4, "silu", residual=None), SHARED),
    "silu-resnet": Networks(Architecture(4, 4, "silu"), SHARED),
    "relu-best": _best("relu", 0.4),
    "silu-best": _best("silu", 0.2),
    "constant": Constant(),
    "relu-wide": Networks(Architecture(4, 16, "relu", residual=None), SHARED),
    "silu-wide": Networks(Architecture(4, 16, "silu", residual=None), SHARED),
}


@dataclass(frozen=True)
class Trial:
    """The unit of work that goes to a worker. It holds no data, and draws its own."""

    problem: Problem
    method: Method
    threshold: float
    seed: int
    replicates: range

    def run(self, device: str = "cpu") -> np.ndarray:
        """The L2 and L∞ error of each replicate, (replicates, 2); NaN where the fit diverged."""
        draws = [self.problem.draw(self.seed, replicate) for replicate in self.replicates]
        samples = [Sample(standardise(draw.x), draw.y - np.median(draw.y)) for draw in draws]
        seeds = [draw.seed for draw in draws]
        fits = self.method.fit(samples, Huber(self.threshold), seeds, device)
        return np.array([_score(fit, draw) for fit, draw in zip(fits, draws, strict=True)])


def standardise(x: np.ndarray) -> np.ndarray:
    """Give uniform values on [0, 1] a mean of 0 and a variance of 1."""
    return (x - 0.5) * math.sqrt(12)


def errors(estimate: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The root-mean-square and the largest absolute difference.

    >>> errors(np.array([1.0, -7.0]), np.zeros(2))
    (5.0, 7.0)
    """
    gaps = np.abs(estimate - truth)
    return float(np.sqrt(np.mean(gaps**2))), float(gaps.max())


def _score(fit: Predictor | None, draw: Replicate) -> tuple[float, float]:
    if fit is None:
        return math.nan, math.nan
    return errors(fit(standardise(draw.test_x)) + np.median(draw.y), draw.test_truth)
