"""Days above the standard, from a ladder of quantiles."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit


def probability_above(
    quantiles: np.ndarray, levels: Sequence[float], threshold: float
) -> np.ndarray:
    """The chance of a value above ``threshold``, from ascending quantiles on the last axis.

    The log-odds are linear between two levels, and continue so past the outermost: an
    exponential tail.

    >>> float(probability_above(np.array([40.0, 50, 60]), (0.1, 0.5, 0.9), 70).round(4))
    0.0122
    """
    odds = logit(np.array(levels)).astype(quantiles.dtype)
    below = np.zeros(quantiles.shape[:-1], np.intp)
    for level in range(1, len(levels) - 1):
        below += quantiles[..., level] <= threshold
    flat = np.arange(below.size).reshape(below.shape) * len(levels) + below
    low, high = quantiles.take(flat), quantiles.take(flat + 1)
    share = (threshold - low) / np.maximum(high - low, 1e-12)
    return expit(-odds[below] - share * np.diff(odds)[below])


def threshold_for(least: float, values: np.ndarray) -> float:
    """Where a continuous value is reported as ``least`` or more: whole numbers reach 71 at 70.5.

    >>> threshold_for(71, np.array([41.0, 52.0, 73.0])), threshold_for(35.5, np.array([8.2, 9.1]))
    (70.5, 35.5)
    """
    whole = np.mean(values == values.round()) > 0.9
    return float(np.ceil(least) - 0.5 if whole else least)
