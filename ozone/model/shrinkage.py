"""Fade the part of a map's variation that a different sample of days would not repeat.

Weather episodes cover whole regions, so their noise looks like a smooth pattern and survives
kriging. Only other days can tell it from a true one.
"""

import numpy as np
from scipy import linalg


def fading(field: np.ndarray, refits: np.ndarray) -> np.ndarray:
    """The matrix that scales the columns of ``field``, (places, columns), about their means.

    ``refits`` is (parts, places, columns), each without one part of the days. What remains has the
    variance that is left once the jackknife's is taken off. The least squared error would come
    from fading further, but that bias would be outside the intervals.

    Columns' errors cancel, as day's and night's do, so the scaling is along directions in which
    both the field and its noise are uncorrelated.
    """
    field, noise = field - field.mean(axis=0), refits - refits.mean(axis=0)
    noise = (noise - noise.mean(axis=1, keepdims=True)).reshape(-1, field.shape[1])
    sampling = (1 - 1 / len(refits)) * noise.T @ noise
    total = field.T @ field
    total += np.diag(1e-6 * total.diagonal() + 1e-30)  # few places or twin columns
    share, directions = linalg.eigh(sampling, total)
    return directions * np.sqrt(1 - share.clip(0, 1)) @ directions.T @ total
