"""A trial draws some replicates of a problem, fits them as one stack, and scores each."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from models.simulation.methods import Method, Predictor
from models.simulation.problem import Problem, Replicate
from models.specs import Huber
from models.training import Sample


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
