"""The paper's two measures of a field, and its paired bootstrap over dates."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from data_pipeline.errors import SettingsError

METRICS = ("SR", "EVF")
RESAMPLES = 1000
INTERVAL = (0.05, 0.95)
RESAMPLED_PAIRS = 6000  # neighbours vary together, so more would not change SR's deviation
COLUMNS_AT_ONCE = 96  # a block of all resamples stays in the processor's cache


def spatial_roughness(field: ArrayLike) -> float:
    """The mean absolute difference between valid cells side by side or one above the other.

    ``field`` is (y, x), with NaN or a mask outside the map. With no such pair the result is NaN.

    >>> spatial_roughness([[0, 1, 3], [0, 1, np.nan], [2, 1, 1]])
    0.7777777777777778
    """
    values = _filled(field)
    if values.ndim != 2:
        raise SettingsError(
            f"A field has two dimensions (y, x), not the shape {values.shape}. "
            "Select one model, level, Δ and period."
        )
    first, second = neighbour_pairs(np.isfinite(values))
    return _mean(np.abs(values.flat[first] - values.flat[second]))


def extreme_value_fraction(field: ArrayLike, threshold: float = 3.0) -> float:
    """The share of valid cells whose absolute value exceeds ``threshold``.

    >>> extreme_value_fraction([[-4, 3], [np.nan, 0.5]])
    0.3333333333333333
    """
    values = _filled(field)
    return _mean(np.abs(values[np.isfinite(values)]) > threshold)


def neighbour_pairs(valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of both cells of each horizontal or vertical pair of valid cells."""
    index = np.arange(valid.size).reshape(valid.shape)
    across, down = valid[:, :-1] & valid[:, 1:], valid[:-1] & valid[1:]
    first = np.concatenate([index[:, :-1][across], index[:-1][down]])
    return first, np.concatenate([index[:, 1:][across], index[1:][down]])


def draw_dates(month: np.ndarray, seed: int, resamples: int = RESAMPLES) -> np.ndarray:
    """How often each day is drawn, within its month: (1 + resamples, days). Row 0 is the season."""
    rng, counts = np.random.default_rng(seed), np.ones((1 + resamples, len(month)), "f4")
    for days in (np.flatnonzero(month == value) for value in np.unique(month)):
        counts[1:, days] = rng.multinomial(len(days), np.full(len(days), 1 / len(days)), resamples)
    return counts


def resample(
    daily: np.ndarray, mask: np.ndarray, month: np.ndarray, counts: np.ndarray, threshold: float
) -> np.ndarray:
    """SR and EVF of each period's mean field under each row of ``counts``: (2, periods, rows).

    ``daily`` is (days, cells), for the cells of ``mask`` in order and days in order of month.
    """
    valid = mask.copy()
    valid[mask] = np.isfinite(daily).all(axis=0)
    daily, position = daily[:, valid[mask]], np.cumsum(valid) - 1
    first, second = (position[index] for index in neighbour_pairs(valid))
    steps, every = daily[:, first] - daily[:, second], 1 + len(first) // RESAMPLED_PAIRS
    rough = _absolute_means(steps[:, ::every], month, counts, None)
    whole = _absolute_means(steps, month, counts[:1], None)
    rough *= np.divide(whole, rough[:, :1], out=np.ones_like(whole), where=rough[:, :1] > 0)
    possible = daily[:, np.abs(daily).max(axis=0) > threshold]  # no mean passes its largest day
    extreme = _absolute_means(possible, month, counts, threshold)
    return np.stack([rough / (len(first) or np.nan), extreme / (valid.sum() or np.nan)])


def _absolute_means(
    daily: np.ndarray, month: np.ndarray, counts: np.ndarray, threshold: float | None
) -> np.ndarray:
    """Over columns, the sum of each period's absolute mean, or the count of those above a limit."""
    edges = [0, *(np.flatnonzero(np.diff(month)) + 1), len(month)]
    months = [slice(*edge) for edge in pairwise(edges)]
    lengths = [*np.diff(edges), len(month)]
    draws = [np.ascontiguousarray(counts[:, days].T) for days in months]
    totals, ones = np.zeros((len(lengths), len(counts))), np.ones(COLUMNS_AT_ONCE, "f4")
    for start in range(0, daily.shape[1], COLUMNS_AT_ONCE):
        block = daily[:, start : start + COLUMNS_AT_ONCE].T
        season = np.zeros((len(block), len(counts)), "f4")
        for period, length in enumerate(lengths):
            sums = block[:, months[period]] @ draws[period] if period < len(months) else season
            if sums is not season:
                season += sums
            sizes = np.abs(sums, out=sums)
            if threshold is None:
                totals[period] += ones[: len(block)] @ sizes / length
            else:
                totals[period] += (sizes > threshold * length).sum(axis=0)
    return totals


def diagnostics_table(results: Mapping[str, np.ndarray], periods: Sequence[str]) -> pd.DataFrame:
    """Table 3, from each model's :func:`resample` averaged over levels and Δ."""
    rows = [
        (period, model, metric, values[m, p, 0], values[m, p, 1:].std(ddof=1))
        for p, period in enumerate(periods)
        for model, values in results.items()
        for m, metric in enumerate(METRICS)
    ]
    return pd.DataFrame(rows, columns=["period", "model", "metric", "value", "sd"])


def differences_table(difference: np.ndarray, periods: Sequence[str]) -> pd.DataFrame:
    """A difference between two models, with the resamples' 90% range centred on it.

    Resampling adds roughness of its own, so uncentred ranges can miss the value itself.
    """
    value, draws = difference[..., 0], difference[..., 1:]
    lower, upper = value + np.quantile(draws, INTERVAL, axis=-1) - np.median(draws, axis=-1)
    rows = [
        (period, metric, value[m, p], lower[m, p], upper[m, p])
        for p, period in enumerate(periods)
        for m, metric in enumerate(METRICS)
    ]
    return pd.DataFrame(rows, columns=["period", "metric", "value", "lower", "upper"])


def _filled(field: ArrayLike) -> np.ndarray:
    return np.ma.asarray(field, dtype=float).filled(np.nan)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else float("nan")
