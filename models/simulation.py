"""The simulation of the paper's section 6.1: made-up regression problems, and methods for them.

A `Problem` is y = target(x) + scale(x) × Student's t, with x uniform on a cube. A `Trial` draws
some replicates of it, fits them as one stack with one of `METHODS`, and scores each. Methods see
the training rows, and never the target.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit

from models.network import Network
from models.specs import Architecture, Huber, Schedule
from models.training import Sample, fit_stack

TEST_POINTS = 10_000
DEGREES_OF_FREEDOM = {"t2": 2, "t4": 4}
REFERENCE_ROWS = 1024
TUNING_SEED = 1
"""The settings of `METHODS` were chosen on this seed alone."""

Predictor = Callable[[np.ndarray], np.ndarray]
"""Maps (rows, inputs) to (rows,). Each `fit` returns one a sample, or None where it diverged."""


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


FUNCTIONS: dict[str, tuple[Predictor, Callable]] = {
    "paper": (paper_target, paper_scale),
    "two-coordinate": (two_coordinate_target, lambda x: 0.5),
}
"""Each problem's target, and the scale of its noise."""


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
        x = rng.random((self.n, self.dimension))
        test_x = rng.random((TEST_POINTS, self.dimension))
        y = target(x) + scale(x) * rng.standard_t(freedom, self.n)
        return Replicate(x, y, test_x, target(test_x), int(rng.integers(2**32)))


@dataclass(frozen=True)
class Trial:
    """The unit of work that goes to a worker. It holds no data, and draws its own."""

    problem: Problem
    method: "Method"
    threshold: float
    seed: int
    replicates: range

    def run(self, device: str = "cpu") -> np.ndarray:
        """The L2 and L∞ error of each replicate, (replicates, 2); NaN where the fit diverged.

        They are the root mean square and the largest of |fit − target| over the test points.
        """
        draws = [self.problem.draw(self.seed, replicate) for replicate in self.replicates]
        samples = [Sample(_standardised(draw.x), draw.y - np.median(draw.y)) for draw in draws]
        seeds = [draw.seed for draw in draws]
        predictors = self.method.fit(samples, Huber(self.threshold), seeds, device)
        errors = np.full((len(draws), 2), np.nan)
        for row, predict, draw in zip(errors, predictors, draws, strict=True):
            if predict:
                estimate = predict(_standardised(draw.test_x)) + np.median(draw.y)
                gaps = np.abs(estimate - draw.test_truth)
                row[:] = np.sqrt(np.mean(gaps**2)), gaps.max()
        return errors


@dataclass(frozen=True)
class Constant:
    """The Huber estimate of location, which ignores the inputs."""

    def fit(
        self, samples: Sequence[Sample], loss: Huber, seeds: Sequence[int], device: str
    ) -> list[Predictor | None]:
        return [_linear_fit(sample.x, sample.y, loss, columns=0) for sample in samples]


@dataclass(frozen=True)
class Networks:
    """The mean of an ensemble of `members` networks."""

    architecture: Architecture
    schedule: Schedule
    members: int = 1

    def fit(
        self, samples: Sequence[Sample], loss: Huber, seeds: Sequence[int], device: str
    ) -> list[Predictor | None]:
        ensembles = self.fit_ensembles(samples, loss, seeds, device)
        return [partial(_mean_prediction, ensemble) if ensemble else None for ensemble in ensembles]

    def schedule_for(self, rows: int) -> Schedule:
        """The schedule with its weight decay multiplied by √(`REFERENCE_ROWS` / rows)."""
        decay = self.schedule.weight_decay * math.sqrt(REFERENCE_ROWS / rows)
        return replace(self.schedule, weight_decay=decay)

    def fit_ensembles(
        self, samples: Sequence[Sample], loss: Huber, seeds: Sequence[int], device: str
    ) -> list[list[Network]]:
        """Each sample's networks, all fitted as one stack. It has none if any of them diverged."""
        networks = fit_stack(
            [sample for sample in samples for _ in range(self.members)],
            self.architecture,
            loss,
            self.schedule_for(len(samples[0].y)),
            [seed + member for seed in seeds for member in range(self.members)],
            device,
        )
        ensembles = []
        for first in range(0, len(networks), self.members):
            ensemble = networks[first : first + self.members]
            diverged = any(network.diverged for network in ensemble)
            ensembles.append([] if diverged else ensemble)
        return ensembles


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
        pilots = self.pilot.fit_ensembles(samples, loss, seeds, device)
        factors = list(map(self._input_factors, pilots, samples))
        rescaled = [
            Sample(sample.x * factor, sample.y)
            for sample, factor in zip(samples, factors, strict=True)
        ]
        finals = self.final.fit(rescaled, loss, seeds, device)
        return [
            _with_trend(final, factor, sample, loss) if pilot and final else None
            for pilot, final, factor, sample in zip(pilots, finals, factors, samples, strict=True)
        ]

    def _input_factors(self, pilot: Sequence[Network], sample: Sample) -> np.ndarray:
        """What to multiply each input by. A pilot that is flat, or diverged, changes nothing."""
        slopes = np.zeros_like(sample.x)
        for network in pilot:
            slopes += network.gradient(sample.x)[:, 0]
        typical_slopes = np.sqrt(np.mean(slopes**2, axis=0))
        if not typical_slopes.any():
            return np.ones_like(typical_slopes)
        relevance = typical_slopes / typical_slopes.max()
        return self.stretch * relevance**self.power


Method = Constant | Networks | Rescaled


def _standardised(x: np.ndarray) -> np.ndarray:
    """Give uniform values on [0, 1] a mean of 0 and a variance of 1."""
    return (x - 0.5) * math.sqrt(12)


def _mean_prediction(ensemble: Sequence[Network], x: np.ndarray) -> np.ndarray:
    return np.mean([network.predict(x)[:, 0] for network in ensemble], axis=0)


def _with_trend(predict: Predictor, factors: np.ndarray, sample: Sample, loss: Huber) -> Predictor:
    """A fit to inputs times `factors`, plus a linear fit to its residuals."""
    residuals = sample.y - predict(sample.x * factors)
    trend = _linear_fit(sample.x, residuals, loss, columns=len(factors))
    return lambda x: predict(x * factors) + trend(x)


def _linear_fit(x: np.ndarray, y: np.ndarray, loss: Huber, columns: int) -> Predictor:
    """Huber regression on an intercept and the first `columns` inputs."""
    design = np.column_stack([np.ones(len(x)), x[:, :columns]])
    coefficients = least_squares(
        lambda guess: design @ guess - y,
        np.zeros(columns + 1),
        jac=lambda guess: design.copy(),  # scipy scales the Jacobian in place
        loss="huber",
        f_scale=loss.threshold,
    ).x
    return lambda new_x: coefficients[0] + new_x[:, :columns] @ coefficients[1:]


def _best_method(activation: str, final_weight_decay: float) -> Rescaled:
    """The two-stage method as it was tuned."""
    architecture = Architecture(3, 16, activation)
    pilot = Schedule(1000, 128, 0.02, warmup=0.05, decay="constant", weight_decay=1.0, average=0.4)
    final = replace(pilot, learning_rate=0.01, weight_decay=final_weight_decay)
    return Rescaled(
        Networks(architecture, pilot, members=2),
        Networks(architecture, final, members=3),
        stretch=2.0,
        power=4.0,
    )


SHARED_SCHEDULE = Schedule(4000, 64, 0.01, warmup=0.05, weight_decay=0.45, gain=math.sqrt(6))

METHODS: dict[str, Method] = {
    "relu-fnn": Networks(Architecture(4, 4, "relu", residual=None), SHARED_SCHEDULE),
    "silu-fnn": Networks(Architecture(4, 4, "silu", residual=None), SHARED_SCHEDULE),
    "silu-resnet": Networks(Architecture(4, 4, "silu"), SHARED_SCHEDULE),
    "relu-best": _best_method("relu", 0.4),
    "silu-best": _best_method("silu", 0.2),
    "constant": Constant(),
    "relu-wide": Networks(Architecture(4, 16, "relu", residual=None), SHARED_SCHEDULE),
    "silu-wide": Networks(Architecture(4, 16, "silu", residual=None), SHARED_SCHEDULE),
}
