"""A user's rows made ready for training: checked weights, one order, and unit scales."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import norm
from sklearn.utils import check_array

from models.errors import ModelError

INLIERS = 0.9


class Standardiser(NamedTuple):
    """The centre and spread of each column, or of a single one."""

    centre: np.ndarray
    spread: np.ndarray

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.spread

    def undo(self, values: np.ndarray) -> np.ndarray:
        return values * self.spread + self.centre


UNSCALED = Standardiser(np.zeros(1), np.ones(1))


def checked_weights(sample_weight: ArrayLike | None, rows: int) -> np.ndarray:
    """One non-negative weight for each row; ones if none were given."""
    if sample_weight is None:
        return np.ones(rows)
    weight = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weight.shape != (rows,):
        raise ModelError(f"sample_weight has shape {weight.shape}, where {(rows,)} was expected.")
    if weight.min() < 0:
        raise ModelError("Negative values in sample_weight: weights must be zero or more.")
    if weight.max() == 0:
        raise ModelError("Sample weights must contain at least one non-zero number.")
    return weight


def merge_repeats(
    x: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows that have weight, sorted, each with its total weight.

    So a fit does not depend on the order of the rows, and a weight of 3 is exactly three copies.
    """
    kept = weight > 0
    rows, index = np.unique(np.column_stack([x, y])[kept], axis=0, return_inverse=True)
    return rows[:, :-1], rows[:, -1], np.bincount(index.ravel(), weight[kept])


def standard_scale(values: np.ndarray, weight: np.ndarray) -> Standardiser:
    """The weighted mean and standard deviation of each column. A constant one has spread 1."""
    columns = values.reshape(len(values), -1)
    centre = np.average(columns, axis=0, weights=weight)
    spread = np.sqrt(np.average((columns - centre) ** 2, axis=0, weights=weight))
    return Standardiser(centre, np.where(np.ptp(columns, axis=0) > 0, spread, 1.0))


def robust_scale(y: np.ndarray, weight: np.ndarray) -> Standardiser:
    """A centre and a spread that outliers cannot move, equal to the standard ones on a Gaussian."""
    centre = np.quantile(y, [0.5], weights=weight, method="inverted_cdf")
    reach = np.quantile(np.abs(y - centre), [INLIERS], weights=weight, method="inverted_cdf")
    spread = reach / norm.ppf((1 + INLIERS) / 2)
    return Standardiser(centre, spread if spread[0] > 0 else standard_scale(y, weight).spread)
