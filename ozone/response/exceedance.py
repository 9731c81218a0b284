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
    """The point on the fitted quantiles' scale from which a day exceeds the standard.

    ``least`` is what the pollutant's rule says: 71 ppb for ozone. Quantiles are continuous, so a
    71 that was reported in whole numbers stands for everything from 70.5. A mean of co-located
    monitors is on that scale too. Values with decimals of their own must reach 71 itself.

    >>> threshold_for(71, np.array([41.0, 52.5, 73.0])), threshold_for(71, np.array([41.3, 70.6]))
    (70.5, 71.0)
    """
    twelfths = 12 * values.astype(float)  # whole for a mean of up to four whole numbers
    whole_share = np.isclose(twelfths, twelfths.round(), rtol=0, atol=1e-3).mean()
    return float(least + whole_share.round(2) * (np.ceil(least) - 0.5 - least))
