"""Intervals and signs: the grouped jackknife over refits, joined with the error of interpolation.

A sign is +1 for a rise, −1 for a fall and 0 for neither.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import scipy
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy.special import betainc, stdtr, stdtrit

BOUNDS = ["change", "lower", "upper"]
CONFIDENCE = 0.90
FALSE_DISCOVERY_RATE = 0.10
BAND_DRAWS = 1000


def with_intervals(estimates: xr.Dataset, refits: xr.Dataset | None, cells: int) -> xr.Dataset:
    """The estimates with their bounds, which are NaN without refits, and the sign that they share.

    The band is for the first scenario, over the first so many places, which are ``cells``.
    """
    fields = estimates.copy()
    for prefix in ("", "exceedance_"):
        change = fields[f"{prefix}change"]
        half = np.nan if refits is None else field_half_width(refits, f"{prefix}change")
        fields[f"{prefix}lower"] = change - half
        fields[f"{prefix}upper"] = change + half

    first = fields["change"].isel(scenario=0, drop=True)
    band = np.full_like(first, np.nan)
    if refits is not None:
        on_map = refits.isel(scenario=0, place=slice(cells))
        replicates = on_map["change"].transpose("quantile", "delta", "period", ...).data
        per_degree = interpolation_band(on_map["error"].to_numpy())
        for level, delta, period in np.ndindex(replicates.shape[:3]):
            degrees = abs(refits["delta"].data[delta])
            if "error_scale" in refits:
                degrees = degrees * on_map["error_scale"].data[period]
            sampling = band_half_width(replicates[level, delta, period])
            half_band = np.hypot(sampling, degrees * per_degree)
            band[level, delta, period, :cells] = half_band
    fields["band_lower"] = first - band
    fields["band_upper"] = first + band

    if fields.sizes["scenario"] > 1:
        fields["robust_sign"] = (first.dims, shared_sign(fields["change"].to_numpy()))
    return fields


def standard_error(replicates: ArrayLike, axis: int = 0) -> NDArray[np.floating]:
    """The jackknife standard error of an estimate, from its K refits θ_k along ``axis``.

    It is the root of (K − 1) / K × Σ (θ_k − their mean)².

    >>> float(standard_error([1.0, 2.0, 3.0]).round(4))
    1.1547
    """
    values = np.asarray(replicates)
    return np.sqrt((values.shape[axis] - 1) * values.var(axis=axis))


def half_width(replicates: ArrayLike, axis: int = 0) -> NDArray[np.floating]:
    """Half the width of the 90% interval of an estimate, from its refits along ``axis``."""
    values = np.asarray(replicates)
    critical = float(stdtrit(values.shape[axis] - 1, (1 + CONFIDENCE) / 2))
    return critical * standard_error(values, axis)


def joint_half_width(sampling: ArrayLike, interpolation: ArrayLike, refits: int) -> np.ndarray:
    """Half the 90% interval from two standard errors, the first a jackknife's over ``refits``.

    Their variances add. Student's t has Satterthwaite's (refits − 1) / share² degrees of freedom,
    where the share is the jackknife's part of the variance. With two or three refits that could
    narrow the jackknife's own interval, which is therefore the least.

    >>> joint_half_width([1.0, 0.0, 0.6], [0.0, 1.0, 0.8], refits=9).round(2).tolist()
    [1.86, 1.64, 1.67]
    """
    variance = np.square(sampling) + np.square(interpolation)
    share = np.square(sampling) / np.maximum(variance, 1e-30)
    shares = np.linspace(1e-3, 1, 200)
    critical = stdtrit((refits - 1) / shares**2, (1 + CONFIDENCE) / 2)
    joint = np.interp(share, shares, critical) * np.sqrt(variance)
    return np.maximum(joint, critical[-1] * np.asarray(sampling)).astype(variance.dtype)


def field_half_width(
    refits: xr.Dataset,
    name: str,
    reduce: Callable[[xr.DataArray], xr.DataArray] = lambda field: field,
) -> xr.DataArray:
    """Half the 90% interval of a variable of the refits, or of what ``reduce`` makes of it.

    ``reduce`` must be linear, as a mean over areas is. In a mean, the cells' errors partly cancel.
    """
    sampling = reduce(refits[name]).reduce(standard_error, "refit")
    deltas = refits["delta"].reset_coords(drop=True)
    errors = refits["error"]
    if name == "exceedance_change":
        by_delta = refits["days_per_unit"].groupby("delta")
        spread = by_delta.map(lambda days: root_mean_square(reduce(errors * days)))
    else:
        spread = root_mean_square(reduce(errors))
    if "error_scale" in refits and "period" in sampling.dims:
        spread = spread * reduce(refits["error_scale"])
    interpolation = (spread * abs(deltas)).astype(sampling.dtype)
    return xr.apply_ufunc(joint_half_width, sampling, interpolation, refits.sizes["refit"])


def root_mean_square(errors: xr.DataArray) -> xr.DataArray:
    """The standard error that draws of an error show."""
    return (errors**2).mean("draw", skipna=False) ** 0.5


def at_whole_degrees(
    change: Callable[[tuple[float, ...]], np.ndarray], deltas: Sequence[float], axis: int
) -> np.ndarray:
    """A refit's ``change(deltas)``, found at the nearest whole Δ but 0, and scaled to each.

    Refits differ from each other almost in proportion to Δ, so 0.5, 1 and 1.5 cost one Δ.

    >>> at_whole_degrees(lambda deltas: np.square(deltas), [0.5, 1.5, 3], axis=0).tolist()
    [0.5, 1.5, 9.0]
    """
    nearest = [math.copysign(max(1, math.ceil(abs(delta) - 0.5)), delta) for delta in deltas]
    whole, which = np.unique(nearest, return_inverse=True)
    values = np.moveaxis(change(tuple(whole.tolist())), axis, -1)[..., which]
    return np.moveaxis(values * np.divide(deltas, nearest, dtype="f4"), -1, axis)


def band_half_width(replicates: np.ndarray) -> NDArray[np.floating]:
    """Half the width of a 90% band over all cells at once, from refits of shape (refits, cells).

    The refits' residuals at a cell point in some direction, and the t statistic depends only on
    the angle to one unknown direction. Drawing that direction at random shows how small the least
    p-value of the whole map gets by chance, given how the cells move together. The band is the
    interval at that level, which is never stricter than Bonferroni's.

    No cell's error counts as less than the map's median. Smoothing leaves a bias that all refits
    share, and it is no smaller where they happen to agree.
    """
    count = len(replicates)
    error = standard_error(replicates)
    varying = replicates[:, error > 0].astype(float)
    level = (1 - CONFIDENCE) / max(1, varying.shape[1])
    if count > 2 and varying.size:
        draws = np.random.default_rng(0).standard_normal((count, BAND_DRAWS))
        directions = _unit_length(draws).T.astype("f4")
        cells = _unit_length(varying).astype("f4")
        parts = np.array_split(cells, 1 + cells.shape[1] // 256, axis=1)
        cosines = np.max([np.abs(directions @ part).max(axis=1) for part in parts], axis=0)
        chance = betainc(
            (count - 2) / 2, 1 / 2, max(0, 1 - float(np.quantile(cosines, CONFIDENCE)) ** 2)
        )
        level = min(1 - CONFIDENCE, max(level, chance))
    floor = np.median(error[error > 0]) if varying.size else 0
    return float(-stdtrit(count - 1, level / 2)) * np.maximum(error, floor)


def interpolation_band(errors: np.ndarray) -> np.ndarray:
    """Half the width of a band that holds 90% of the draws, (draws, cells), at all their cells."""
    spread = np.sqrt(np.mean(errors**2, axis=0))
    largest = np.abs(errors[:, spread > 0] / spread[spread > 0]).max(axis=1, initial=0)
    return np.quantile(largest, CONFIDENCE) * spread


def clear_sign(change: np.ndarray, upper: np.ndarray, refits: int) -> np.ndarray:
    """The sign of one map's changes, where it holds with the false discovery rate controlled.

    ``upper`` is the upper end of each 90% interval, from so many ``refits``. Benjamini and
    Hochberg's procedure is applied to the two-sided t tests of all the places that have one, so
    at most a tenth of the signs given are expected to be chance.

    >>> clear_sign(np.array([3.0, -3.0, 1.1, 0.1]), np.array([4.0, -2.0, 2.1, 1.1]), 9).tolist()
    [1.0, -1.0, 0.0, 0.0]
    """
    tested = upper > change
    sign = np.zeros(change.shape, "f4")
    if tested.any():
        error = (upper - change)[tested] / stdtrit(refits - 1, (1 + CONFIDENCE) / 2)
        chance = 2 * stdtr(refits - 1, -np.abs(change[tested]) / error)
        clear = scipy.stats.false_discovery_control(chance) <= FALSE_DISCOVERY_RATE
        sign[tested] = np.sign(change[tested]) * clear
    return sign


def shared_sign(answers: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """The sign that all the answers have, and NaN where one is missing.

    >>> shared_sign([np.array([2.0, -1.0, 1.0]), np.array([0.5, -3.0, -1.0])]).tolist()
    [1.0, -1.0, 0.0]
    """
    return np.trunc(np.sign(answers).mean(axis=0)) + 0


def _unit_length(columns: np.ndarray) -> np.ndarray:
    centred = columns - columns.mean(axis=0)
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
