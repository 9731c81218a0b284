"""The paper's two measures of a field, and its paired bootstrap over dates.

The measures are spatial roughness (SR) and the extreme value fraction (EVF).
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from data_pipeline.errors import SettingsError

METRICS = ("SR", "EVF")
RESAMPLES = 1000
INTERVAL = (0.05, 0.95)
RESAMPLED_PAIRS = 6000  # neighbours vary together: more would not change SR's deviation
COLUMNS_AT_ONCE = 96  # a block of all resamples stays in the processor's cache


def spatial_roughness(field: ArrayLike) -> float:
    """Measure a map's spatial roughness (SR).

    This is the mean absolute difference between valid cells that are side by side or one above the
    other. Smooth does not mean right: a map of zeros scores perfectly.

    Parameters
    ----------
    field : array_like
        The map, (y, x), in any unit, such as ppb. NaN or a mask marks the cells outside it.

    Returns
    -------
    float
        The roughness, in the field's unit. It is NaN if no two valid cells are neighbours.

    Raises
    ------
    OzoneError
        If the field does not have two dimensions.

    Examples
    --------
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
    """Measure a map's extreme value fraction (EVF).

    This is the share of valid cells whose absolute value exceeds a threshold.

    Parameters
    ----------
    field : array_like
        The map, of any shape and in any unit, such as ppb. NaN or a mask marks the cells outside.
    threshold : float, default 3.0
        In the field's unit. A cell that equals it is not extreme.

    Returns
    -------
    float
        The share, from 0 to 1. It is NaN if no cell is valid.

    Examples
    --------
    >>> extreme_value_fraction([[-4, 3], [np.nan, 0.5]])
    0.3333333333333333
    """
    values = _filled(field)
    return _mean(np.abs(values[np.isfinite(values)]) > threshold)


def neighbour_pairs(valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of both cells of each horizontal or vertical pair of valid cells."""
    index = np.arange(valid.size).reshape(valid.shape)
    across = valid[:, :-1] & valid[:, 1:]
    down = valid[:-1] & valid[1:]
    first = np.concatenate([index[:, :-1][across], index[:-1][down]])
    second = np.concatenate([index[:, 1:][across], index[1:][down]])
    return first, second


def draw_dates(month: np.ndarray, seed: int, resamples: int = RESAMPLES) -> np.ndarray:
    """How often each day is drawn, within its month: (1 + resamples, days). Row 0 is the season."""
    rng = np.random.default_rng(seed)
    counts = np.ones((1 + resamples, len(month)), "f4")
    for value, days in zip(*np.unique(month, return_counts=True), strict=True):
        counts[1:, month == value] = rng.multinomial(days, np.full(days, 1 / days), resamples)
    return counts


def resample(
    daily: np.ndarray, mask: np.ndarray, month: np.ndarray, counts: np.ndarray, threshold: float
) -> np.ndarray:
    """SR and EVF of each period's mean field under each row of ``counts``: (2, periods, rows).

    ``daily`` is (days, cells), for the cells of ``mask`` in order and days in order of month. The
    periods are the months and then the season. On a large map SR is resampled on a sample of the
    pairs of cells, and then scaled so that the first row has the SR of all pairs.
    """
    complete = np.isfinite(daily).all(axis=0)
    daily = daily.compress(complete, axis=1)
    valid = mask.copy()
    valid[mask] = complete
    column = np.cumsum(valid) - 1
    first, second = neighbour_pairs(valid)
    steps = daily.take(column[first], axis=1) - daily.take(column[second], axis=1)

    stride = 1 + len(first) // RESAMPLED_PAIRS
    rough = _absolute_means(steps[:, ::stride], month, counts)
    exact = _absolute_means(steps, month, counts[:1])
    rough *= np.divide(exact, rough[:, :1], out=np.ones_like(exact), where=rough[:, :1] > 0)

    # No mean passes its largest day.
    possible = daily[:, np.abs(daily).max(axis=0) > threshold]
    extreme = _absolute_means(possible, month, counts, threshold)
    return np.stack([rough / (len(first) or np.nan), extreme / (valid.sum() or np.nan)])


def diagnostics_table(results: Mapping[str, np.ndarray], periods: Sequence[str]) -> pd.DataFrame:
    """The paper's Table 3, from each model's :func:`resample` averaged over levels and Δ."""
    rows = []
    for index, period in enumerate(periods):
        for model, values in results.items():
            for metric, draws in zip(METRICS, values[:, index], strict=True):
                rows.append((period, model, metric, draws[0], draws[1:].std(ddof=1)))
    return pd.DataFrame(rows, columns=["period", "model", "metric", "value", "sd"])


def differences_table(difference: np.ndarray, periods: Sequence[str]) -> pd.DataFrame:
    """A difference between two models' :func:`resample`, with the 90% range centred on it.

    The bounds are value + the resamples' percentile − their median. Resampling adds roughness of
    its own, so uncentred ranges can miss the value itself.
    """
    rows = difference.swapaxes(0, 1).reshape(len(periods) * len(METRICS), -1)
    value = rows[:, 0]
    draws = rows[:, 1:]
    lower, upper = value + np.quantile(draws, INTERVAL, axis=1) - np.median(draws, axis=1)
    index = pd.MultiIndex.from_product([periods, METRICS], names=["period", "metric"])
    return pd.DataFrame({"value": value, "lower": lower, "upper": upper}, index).reset_index()


def _absolute_means(
    daily: np.ndarray, month: np.ndarray, counts: np.ndarray, threshold: float | None = None
) -> np.ndarray:
    """The sum over columns of each period's absolute mean, (periods, rows of ``counts``).

    With a ``threshold`` it is instead the number of columns whose absolute mean is above that.
    """
    edges = [0, *(np.flatnonzero(np.diff(month)) + 1), len(month)]
    months = [slice(*edge) for edge in pairwise(edges)]
    lengths = [*np.diff(edges), len(month)]
    draws = [np.ascontiguousarray(counts[:, days].T) for days in months]
    totals = np.zeros((len(lengths), len(counts)))

    def add(period: int, sums: np.ndarray) -> None:
        sizes = np.abs(sums, out=sums)
        if threshold is None:
            totals[period] += np.ones(len(sizes), "f4") @ sizes / lengths[period]
        else:
            totals[period] += (sizes > threshold * lengths[period]).sum(axis=0)

    for start in range(0, daily.shape[1], COLUMNS_AT_ONCE):
        block = daily[:, start : start + COLUMNS_AT_ONCE].T
        season = np.zeros((len(block), len(counts)), "f4")
        for period, days in enumerate(months):
            sums = block[:, days] @ draws[period]
            season += sums
            add(period, sums)
        add(-1, season)
    return totals


def _filled(field: ArrayLike) -> np.ndarray:
    """The field as floats, with NaN for its masked cells."""
    return np.ma.asarray(field, dtype=float).filled(np.nan)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else np.nan
