"""The design value of the next three years, with emissions held at those of the last.

A monitor's yearly value, such as its fourth-highest day, is modelled as

    value = level + weather and other noise,    level = last year's + drift + step,

where the drift is constant and the steps are random. The forecast is the level in the last year,
found from the values with the weather taken out. That is a mean weighted to the latest years, each
brought to the last by a shrunk trend. The trend is not extended, because in back-tests that
forecasts no better than carrying today's design value forward. What it would add counts as error.

The constants come from EPA's fourth-highest values of 1990 to 2001, except for the drift's, which
is about the 1% a year by which they have fallen over decades.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import chdtri, ndtri

from data_pipeline.forms import YEARS, Form

RECENT_YEARS = 10
STEP = 0.4
DRIFT = 0.15
"""The standard deviations of a year's step and of the drift, as multiples of the noise's."""
USUAL_NOISE = 0.078
"""The noise's standard deviation as a share of the level, before a record shows its own."""
USUAL_NOISE_YEARS = 3
"""That counts for as much as so many years of record."""
NEIGHBOUR_KM = 700.0
"""The correlation of two monitors' yearly changes falls by a factor of e over this distance."""
TOGETHER = 0.95
"""The correlation that is given to the errors of an area's monitors. Their yearly changes have only
0.58, but that overstates the area's highest value: its highest monitors tend to fall back towards
the rest, which undoes most of what their separate errors would add."""
DRAWS = 4000


@dataclass(frozen=True)
class Outlook:
    """By site, the `expected` design value and its standard `error`.

    `draws` has joint draws of it, (draws, sites), in which they move together. To the nearest
    step of its form, each is a design value.
    """

    expected: pd.Series
    error: pd.Series
    draws: pd.DataFrame


def forecast(observed: pd.DataFrame, adjusted: pd.DataFrame, km: np.ndarray, form: Form) -> Outlook:
    """The outlook from yearly values, as observed and with the weather taken out.

    Both tables have a row for each site and a column for each of the last `RECENT_YEARS` or fewer,
    with NaN for a year without a value. `km` has the sites' positions, (sites, 2).

    The error is the root of the sum of the squares of: the level's own error, three years' noise,
    the steps to come, and the two years of drift that lie between the last and the middle year.
    """
    time = (observed.columns - observed.columns.max()).to_numpy(float)
    closeness = np.exp(-cdist(km, km) / NEIGHBOUR_KM)
    size = observed.mean(axis=1).abs().clip(lower=1e-9).to_numpy()

    def noise_variance(values: pd.DataFrame) -> np.ndarray:
        """As a share of the level squared, from a monitor's record and its neighbours'.

        It is at least the 5% confidence limit of the monitor's own, for one that is erratic.
        """
        squares = [_fit(time, row, 1).squares for row in values.to_numpy() / size[:, None]]
        freedom = values.count(axis=1).to_numpy() - 1
        weights = closeness / closeness.sum(axis=1, keepdims=True)
        usual = USUAL_NOISE_YEARS * USUAL_NOISE**2
        pooled = (weights @ squares + usual) / (weights @ freedom + USUAL_NOISE_YEARS)
        return np.maximum(pooled, squares / chdtri(freedom.clip(1), 0.05))

    whole_noise = noise_variance(observed)
    share_left = (noise_variance(adjusted) / whole_noise).clip(max=1)
    fits = [_fit(time, *pair) for pair in zip(adjusted.to_numpy(), share_left, strict=True)]
    level, drift, fit_variance = np.array([[f.level, f.drift, f.variance] for f in fits]).T

    ahead = np.arange(1, YEARS + 1)
    steps = STEP**2 * np.minimum.outer(ahead, ahead).mean()
    variance = whole_noise * size**2 * (fit_variance + 1 / YEARS + steps)
    error = np.sqrt(variance + (ahead.mean() * drift) ** 2)
    if form.truncated:  # A mean of three whole numbers loses 0, 1/3 or 2/3.
        level -= 10**-form.decimals / YEARS
    draws = level + error * _joint_normals(len(level))
    sites = observed.index
    return Outlook(
        pd.Series(level, sites), pd.Series(error, sites), pd.DataFrame(draws, columns=sites)
    )


@dataclass(frozen=True)
class _Fit:
    """One monitor's `level` in the last year and its `drift` a year.

    `variance` is that of the level two years of drift later, as a multiple of the noise's. The sum
    of `squares` has the noise's variance × (years − 1) as its expectation.
    """

    level: float
    drift: float
    variance: float
    squares: float


def _fit(time: np.ndarray, values: np.ndarray, noise: float) -> _Fit:
    """Generalised least squares. `time` is 0 in the last year, and `noise` the share left in."""
    known = np.isfinite(values)
    time = time[known]
    values = values[known]
    covariance = noise * np.eye(len(time)) + STEP**2 * np.minimum.outer(-time, -time)
    inverse = np.linalg.inv(covariance)
    design = np.column_stack([np.ones(len(time)), time])
    posterior = np.linalg.inv(design.T @ inverse @ design + np.diag([0, DRIFT**-2]))
    level, drift = posterior @ design.T @ inverse @ values
    residual = values - level - drift * time
    later = np.array([1, (1 + YEARS) / 2])
    squares = residual @ inverse @ residual + (drift / DRIFT) ** 2
    return _Fit(level, drift, later @ posterior @ later, squares)


def _joint_normals(sites: int) -> np.ndarray:
    """Correlated standard normal draws, (draws, sites).

    Each site's are replaced by evenly spaced quantiles in the same order, so that its own chances
    have no sampling error.
    """
    generator = np.random.default_rng(0)
    shared = np.sqrt(TOGETHER) * generator.standard_normal((DRAWS, 1))
    draws = shared + np.sqrt(1 - TOGETHER) * generator.standard_normal((DRAWS, sites))
    ranks = draws.argsort(axis=0).argsort(axis=0)
    return ndtri((np.arange(DRAWS) + 0.5) / DRAWS)[ranks]
