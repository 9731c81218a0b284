"""The regression problems: y = target(x) + scale(x) × Student's t, with x uniform on a cube."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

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
