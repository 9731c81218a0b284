"""Where a map's sign can be trusted. A sign is +1 for a rise, −1 for a fall and 0 for neither."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from ozone.response.intervals import CONFIDENCE

FALSE_DISCOVERY_RATE = 0.10


def clear_sign(change: np.ndarray, upper: np.ndarray, refits: int) -> np.ndarray:
    """The sign of one map's changes, where it holds with the false discovery rate controlled.

    ``upper`` is the upper end of each 90% interval, from so many ``refits``. Benjamini and
    Hochberg's procedure is applied to the two-sided t tests of all the places that have one, so
    at most a tenth of the signs given are expected to be chance.

    >>> clear_sign(np.array([3.0, -3.0, 1.1, 0.1]), np.array([4.0, -2.0, 2.1, 1.1]), 9).tolist()
    [1.0, -1.0, 0.0, 0.0]
    """
    tested, sign = upper > change, np.zeros(change.shape, "f4")
    if tested.any():
        error = (upper - change)[tested] / stats.t.ppf((1 + CONFIDENCE) / 2, refits - 1)
        chance = 2 * stats.t.sf(np.abs(change[tested]) / error, refits - 1)
        clear = stats.false_discovery_control(chance) <= FALSE_DISCOVERY_RATE
        sign[tested] = np.sign(change[tested]) * clear
    return sign


def shared_sign(answers: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """The sign that all the answers have, and NaN where one is missing.

    >>> shared_sign([np.array([2.0, -1.0, 1.0]), np.array([0.5, -3.0, -1.0])]).tolist()
    [1.0, -1.0, 0.0]
    """
    return np.trunc(np.sign(answers).mean(axis=0)) + 0
