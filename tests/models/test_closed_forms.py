"""Each loss recovers an answer that is known exactly."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, lambertw

from ozone import DensityRatio, NetworkClassifier, NetworkRegressor, QuantileNetwork

SETTINGS = {"depth": 2, "width": 8, "steps": 500, "batch_size": 512, "random_state": 0}
ROWS = 20_000
GRID = np.linspace(-0.8, 0.8, 9)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("threshold", [None, 2.0, 5.0])
def test_the_mean_and_hubers_location_of_skewed_noise(rng, threshold):
    # For exponential noise of mean 1 and t ≥ m, E clip(e - m, -t, t) = 1 - m - exp(-m - t).
    # For t < m it is exp(t - m) - exp(-t - m) - t. Here the noise has mean 4.
    if threshold is None:
        location = 1.0
    elif (t := threshold / 4) < 0.79:
        location = np.log(2 * np.sinh(t) / t)
    else:
        location = 1 + lambertw(-np.exp(-1 - t)).real
    x = rng.uniform(-1, 1, ROWS)
    y = 100 + 5 * x**2 + 4 * rng.exponential(size=ROWS)
    fit = NetworkRegressor(threshold=threshold, **SETTINGS).fit(x[:, None], y)
    gaps = fit.predict(GRID[:, None]) - (100 + 5 * GRID**2 + 4 * location)
    assert abs(gaps.mean()) < 0.1
    assert np.abs(gaps).max() < 0.3


def test_huber_ignores_a_gross_outlier(rng):
    x = rng.uniform(-1, 1, 2000)
    y = 2 * x + rng.normal(0, 0.1, 2000)
    y[0] = 1e9
    fit = NetworkRegressor(threshold=0.5, **SETTINGS).fit(x[:, None], y)
    assert fit.predict(GRID[:, None]) == pytest.approx(2 * GRID, abs=0.06)


def test_the_quantiles_of_a_widening_gaussian(rng):
    levels, x = (0.1, 0.3, 0.5, 0.87), rng.uniform(-1, 1, ROWS)
    fit = QuantileNetwork(quantiles=levels, random_state=0)
    fit.fit(x[:, None], rng.normal(np.sin(2 * x), 1 + x / 2))
    truth = stats.norm.ppf(levels, np.sin(2 * GRID)[:, None], (1 + GRID / 2)[:, None])
    np.testing.assert_allclose(fit.predict_quantiles(GRID[:, None]), truth, atol=0.12)
    np.testing.assert_allclose(fit.predict(GRID[:, None]), truth[:, 2], atol=0.12)


def test_a_known_probability(rng):
    x = rng.uniform(-1, 1, ROWS)
    labels = np.where(rng.random(ROWS) < expit(3 * x**2 - 1), "yes", "no")
    fit = NetworkClassifier(**SETTINGS).fit(x[:, None], labels)
    assert fit.predict_proba(GRID[:, None])[:, 1] == pytest.approx(expit(3 * GRID**2 - 1), abs=0.03)
    assert fit.predict([[0], [0.9]]).tolist() == ["no", "yes"]


def test_the_density_ratio_of_two_gaussians_from_unequal_samples(rng):
    p, q = stats.norm(0.5, 0.8), stats.norm(0, 1)
    from_p, from_q = p.rvs((ROWS // 2, 1), rng), q.rvs((2 * ROWS, 1), rng)
    x, y = np.vstack([from_p, from_q]), np.repeat([1, 0], [len(from_p), len(from_q)])
    fit = DensityRatio(**SETTINGS).fit(x, y)
    assert fit.predict(GRID[:, None]) == pytest.approx(p.pdf(GRID) / q.pdf(GRID), rel=0.08)
    assert fit.probability(from_q, from_q[:, 0] > 1) == pytest.approx(p.sf(1), abs=0.015)

    def half_loss(mine):
        return mine.expect(lambda v: mine.logpdf(v) - np.logaddexp(p.logpdf(v), q.logpdf(v))) / 2

    assert fit.score(x, y) == pytest.approx(half_loss(p) + half_loss(q), abs=0.005)


def test_weights_give_the_weighted_mean():
    fit = NetworkRegressor(**SETTINGS).fit([[0], [0], [1], [1]], [0, 4, 0, 4], [3, 1, 1, 3])
    assert fit.predict([[0], [1]]) == pytest.approx([1, 3], abs=0.02)
