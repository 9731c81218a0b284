"""Spread coarsely rounded values over their reporting step before a fit.

A quantile of CO reported to 0.1 ppm sticks to one step as the temperature rises, and then jumps. A
network fitted to such values shows a slope of nothing, or of twice the truth.
"""

from dataclasses import replace

import numpy as np

from ozone.model.rows import Rows

COARSE_TIE_CHANCE = 0.15  # that two days agree; whole ppb of ozone give about 0.03
FEWEST_ROWS = 30
COMMON_SHARE = 0.1


def dithered(rows: Rows) -> Rows:
    """The rows with uniform noise of one step added, in each site-year that is coarsely rounded."""
    group = rows.place.astype(np.int64) * (int(np.ptp(rows.year)) + 1) + rows.year - rows.year.min()
    bits = (rows.value.astype("f4") + 0).view(np.uint32)
    keys, counts = np.unique(group << 32 | bits, return_counts=True)
    owner, values = keys >> 32, keys.astype(np.uint32).view("f4")
    size, ties = np.bincount(owner, counts), np.bincount(owner, counts * (counts - 1))
    coarse = (size >= FEWEST_ROWS) & (ties > COARSE_TIE_CHANCE * size * (size - 1))
    steps = np.zeros(len(size), "f4")
    for index in np.flatnonzero(coarse):
        own = slice(*np.searchsorted(owner, [index, index + 1]))
        steps[index] = _step(values[own], counts[own])
    noise = np.random.default_rng(0).random(len(rows), np.float32) - 0.5
    return replace(rows, value=rows.value + steps[group] * noise)


def _step(values: np.ndarray, counts: np.ndarray) -> float:
    """The least gap between common values, which an odd average of two monitors does not halve."""
    common = values[counts >= COMMON_SHARE * counts.max()]
    gaps = np.diff(np.sort(common if len(common) > 1 else values))
    return float(gaps.min()) if len(gaps) else 0.0
