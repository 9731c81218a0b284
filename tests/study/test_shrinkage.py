"""Variation that other days would not repeat is faded, and the rest is kept."""

from dataclasses import replace

import numpy as np
import pytest

from ozone.fit.kriging import SiteField
from ozone.fit.site_regressions import SLOPE_KERNEL, SiteRegressions, fading
from tests.study import planted_rows

WAVES = np.cos(np.outer(np.arange(3) + 1, np.linspace(0, 2 * np.pi, 60, endpoint=False)))


def refits_with_error(field, error):
    """Two refits whose jackknife standard error is `error` at every place."""
    return np.array([field + error, field - error])


def test_the_variance_that_remains_is_the_total_less_the_jackknifes():
    field = 7 + 5 * WAVES[0][:, None]
    assert fading(field, refits_with_error(field, 3 * WAVES[1][:, None])) == pytest.approx(4 / 5)
    assert fading(field, refits_with_error(field, 6 * WAVES[1][:, None])) == pytest.approx(0)
    assert fading(field, refits_with_error(field, 9.0)) == pytest.approx(1)


def test_errors_that_cancel_between_columns_leave_their_sum_alone():
    field = np.column_stack([WAVES[0] + WAVES[1], WAVES[0] - WAVES[1]])
    faded = field @ fading(field, refits_with_error(field, 2 * np.outer(WAVES[2], [1, -1])))
    assert faded == pytest.approx(np.outer(WAVES[0], [1, 1]), abs=1e-4)


@pytest.mark.parametrize("field", [np.ones((1, 3)), np.outer(WAVES[0], [1, 1, 0])])
def test_one_place_or_twin_columns_are_kept(field):
    field = field - field.mean(axis=0)
    assert field @ fading(field, refits_with_error(field, 0.0)) == pytest.approx(field, abs=1e-4)


def slope_spreads(gradient, seed):
    """How much the tmmx slope varies over 12 regions, whose 4 monitors share their days.

    The first figure is the fitted field's, and the second that of kriging without fading.
    """
    rows = planted_rows.rows(range(2001, 2009), 48, seed)
    rng = np.random.default_rng(seed)
    rows = replace(rows, places=planted_rows.places(rows.places.km * [1, 6]))
    region = rows.place // 4
    episode = (rows.year - 2001, rows.day, region)
    heat, noise = (rng.normal(0, sd, (8, planted_rows.DAYS, 12)) for sd in (3, 8))
    weather = rows.weather.copy()
    weather[:, 0] = planted_rows.NORMAL[0] + heat[episode]
    value = 50 + (1 + gradient * (region < 6)) * heat[episode] + noise[episode]
    rows = replace(rows, weather=weather, value=value.astype("f4"))
    faded = SiteRegressions.fit(rows).slopes
    unfaded = SiteField.fit(rows.places, faded.values, np.bincount(rows.place), SLOPE_KERNEL)
    return [field.kriged(rows.places.km)[:, 0].std() for field in (faded, unfaded)]


def share_kept(gradient):
    faded, unfaded = np.mean([slope_spreads(gradient, seed) for seed in range(10)], axis=0)
    return faded / unfaded


def test_shared_episodes_make_less_of_a_pattern_and_a_true_one_stays():
    assert share_kept(gradient=0) < 0.7
    assert share_kept(gradient=1) > 0.95
