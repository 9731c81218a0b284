"""Intervals from refits that each leave out one part of the record: the grouped jackknife."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

CONFIDENCE = 0.90


def standard_error(replicates: ArrayLike, axis: int = 0) -> NDArray[np.floating]:
    """The jackknife standard error of an estimate, from its refits along ``axis``.

    >>> float(standard_error([1.0, 2.0, 3.0]).round(4))
    1.1547
    """
    values = np.asarray(replicates)
    return np.sqrt((values.shape[axis] - 1) * values.var(axis=axis))


def half_width(replicates: ArrayLike, axis: int = 0) -> NDArray[np.floating]:
    """Half the width of the 90% interval of an estimate, from its refits along ``axis``."""
    values = np.asarray(replicates)
    critical = float(stats.t.ppf((1 + CONFIDENCE) / 2, values.shape[axis] - 1))
    return critical * standard_error(values, axis)
