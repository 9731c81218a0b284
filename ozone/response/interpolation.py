"""The error of interpolating between monitors, which every refit shares and so cannot show.

The map is close to a weighted mean of the monitors' own responses, with the kriging weights W of
the site regressions. If the true response has a part ρ that varies over short distances, the map
misses it by Wρ − ρ. The monitors' gaps from the map show how large ρ is at each scale, and fields
of that size, drawn at random and put through W, show what the map may miss at any place or area.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import linalg, optimize
from scipy.spatial.distance import cdist

from ozone.fit.kriging import SiteField
from ozone.fit.site_regressions import SLOPE_KERNEL, jackknife_products, monitors_of, ridge
from ozone.response.counterfactual import mean_weights
from ozone.response.scenarios import Scenario
from ozone.rows import Model, Rows

ROUGH_KM = (15.0, 45.0, 135.0)
"""The scales of ρ. Each is the length of a Gaussian correlation."""
MISFIT_KM = 200.0
"""The scale of what the network misses over whole districts, although monitors show it."""
CLUSTER_KM = 30.0  # monitors this near each other count as about one
HALF_WEIGHT_ROWS = 300  # a monitor with so many has half the weight of a long record
FEWEST_CLUSTERS = 5
USUAL_ROUGHNESS = 0.03
"""The standard deviation of ρ for a degree, as a share of the daily scatter about the model. It
is that of US ozone, 0.24 of 8 ppb, and stands in where monitors are too few to show their own."""

DRAWS = 200
WAVES = 1024
PLACES_AT_ONCE = 2048

FOLDS = 8
BLOCK_DAYS = 10  # longer than a weather episode
CLIPPED_SHARE = 0.001


def interpolation_errors(
    model: Model, rows: Rows, scenarios: Sequence[Scenario], km: np.ndarray
) -> np.ndarray:
    """Errors that the map may have at the places ``km`` for a Δ of 1: (draws, scenarios, places).

    ``model`` was fitted to ``rows``. The draws have mean zero, and move together between places as
    the error does, so the error of a mean over an area is that of the draws' means.
    """
    monitors, counts = monitors_of(rows)
    residual = rows.value - predict_as_mapped(model, rows)
    field = scenarios[0].field
    # The degrees that a Δ of 1 stands for at the monitors
    degrees = float(np.sqrt(np.mean(field.size(monitors.km) ** 2))) if field else 1.0
    deviations = np.sqrt(_variances(rows, residual, scenarios, degrees))

    patterns = []
    for length in ROUGH_KM:
        kriging = SiteField.fit(monitors, random_fields(monitors.km, length), counts, SLOPE_KERNEL)
        patterns.append(kriging.kriged(km) - random_fields(km, length))
    patterns.append(random_fields(km, MISFIT_KM))
    errors = np.einsum("sk,kpd->dsp", deviations.astype("f4"), patterns)
    if field:
        errors *= field.size(km) / max(degrees, 1e-9)
    return errors


def own_response(
    rows: Rows, values: np.ndarray, scenarios: Sequence[Scenario]
) -> tuple[np.ndarray, np.ndarray]:
    """How ``values`` change for a Δ of 1 at each monitor that has rows, from its own days alone.

    The values are regressed on the weather's anomalies within each year. The response is
    Σ slope × the scenario's mean shift, summed over the covariates.

    Returns the response, (scenarios, monitors), and the same without each of ``FOLDS`` folds of
    the days, (folds, scenarios, monitors), from which the jackknife gives its noise.
    """
    columns = pd.DataFrame(np.column_stack([rows.anomaly(), values]), dtype=float)
    yearly_means = columns.groupby([rows.place, rows.year]).transform("mean")
    table = np.array(columns - yearly_means, order="C")
    limits = np.quantile(table[:, -1], [CLIPPED_SHARE, 1 - CLIPPED_SHARE])
    table[:, -1] = table[:, -1].clip(*limits)

    # This prior only keeps a short record solvable.
    one_row = table[:, :-1].var(axis=0) + 1e-12
    samples = jackknife_products(table, rows, FOLDS, BLOCK_DAYS)
    slopes = [ridge(products, one_row) for products in samples]

    shifts = []
    for scenario in scenarios:
        moved = scenario.warm(rows, 1.0).weather - rows.weather
        shifts.append(pd.DataFrame(moved).groupby(rows.place).mean())
    response = np.einsum("fmc,smc->fsm", slopes, shifts)
    return response[0], response[1:]


def predict_as_mapped(model: Model, rows: Rows) -> np.ndarray:
    """Each row's mean as the map has it: for its place, and not knowing which monitor is there."""
    unmonitored = replace(rows.places, site=np.full(len(rows.places), ""))
    return model.predict(replace(rows, places=unmonitored)) @ mean_weights(model.levels)


def random_fields(km: np.ndarray, length: float) -> np.ndarray:
    """Fields of variance 1 with a Gaussian correlation, (places, draws), as sums of waves.

    Each is Σ a cos(ω·x) + b sin(ω·x), with normal a and b, and ω normal with deviation 1 / length.
    The same length gives the same fields in every call, so any places can be asked for.
    """
    rng = np.random.default_rng(round(length))
    frequencies = rng.standard_normal((2, WAVES), "f4") / np.float32(length)
    amplitudes = rng.standard_normal((2, WAVES, DRAWS), "f4") / np.float32(WAVES**0.5)
    fields = []
    for batch in np.split(km.astype("f4"), range(PLACES_AT_ONCE, len(km), PLACES_AT_ONCE)):
        phase = batch @ frequencies
        fields.append(np.cos(phase) @ amplitudes[0] + np.sin(phase) @ amplitudes[1])
    return np.concatenate(fields)


def _variances(
    rows: Rows, residual: np.ndarray, scenarios: Sequence[Scenario], degrees: float
) -> np.ndarray:
    """The variance at each of ``ROUGH_KM`` and then ``MISFIT_KM``, (scenarios, scales).

    With A = I − W, C the correlation at a scale and N the jackknife's covariance of the monitors'
    responses, the gaps g between those and the map have

        E[g gᵀ] = Σ σ² A C Aᵀ + τ² C(MISFIT_KM) + A N Aᵀ

    which is solved for the variances by non-negative least squares. Monitors in a cluster share
    one weight, so that a city does not speak for the country around it. With too few clusters,
    the middle scale makes ρ up to the ``USUAL_ROUGHNESS`` for so many ``degrees``.
    """
    monitors, counts = monitors_of(rows)
    distance = cdist(monitors.km, monitors.km).astype("f4")
    identity = np.eye(len(monitors), dtype="f4")
    kriging = SiteField.fit(monitors, identity, counts, SLOPE_KERNEL)
    missed = identity - kriging.kriged(monitors.km)

    nearby = _correlation(distance, CLUSTER_KM)
    reliability = counts / (counts + HALF_WEIGHT_ROWS)
    root_weight = np.sqrt(reliability / (nearby @ reliability)).astype("f4")
    missed *= root_weight[:, None]
    terms = [missed @ _correlation(distance, length) @ missed.T for length in ROUGH_KM]
    terms.append(np.outer(root_weight, root_weight) * _correlation(distance, MISFIT_KM))
    products = np.empty((len(terms), len(terms)))
    for row, column in np.ndindex(products.shape):
        products[row, column] = np.sum(terms[row] * terms[column], dtype=float)
    root = linalg.cholesky(products + 1e-6 * products.max() * np.eye(len(terms)))

    gaps, folds = own_response(rows, residual, scenarios)
    noises = (folds - folds.mean(axis=0)) * np.sqrt(1 - 1 / len(folds))
    variances = np.empty((len(scenarios), len(terms)))
    for index in range(len(scenarios)):
        gap = gaps[index] * root_weight
        noise = noises[:, index] @ missed.T
        moments = [gap @ term @ gap - np.sum(noise @ term * noise) for term in terms]
        variances[index], _ = optimize.nnls(root, linalg.solve(root.T, moments))

    if np.sum(1 / nearby.sum(axis=1)) < FEWEST_CLUSTERS:
        usual = (USUAL_ROUGHNESS * residual.std() * degrees) ** 2
        variances[:, 1] += (usual - variances[:, :-1].sum(axis=1)).clip(min=0)
    return variances


def _correlation(distance: np.ndarray, length: float) -> np.ndarray:
    return np.exp(-0.5 * (distance / np.float32(length)) ** 2)
