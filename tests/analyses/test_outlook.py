"""The outlook, on simulated monitors and on EPA's published values."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.outlook import back_test, summary
from data_pipeline.forms import FOURTH_HIGHEST, Form
from ozone.analyses.outlook import DRIFT, STEP, forecast

REAL = Path(__file__).parents[3] / "shared/data/reference"
YEARS = range(2005, 2014)
EXACT = Form(name="exact", rank=4)


def outlook(*records, adjusted=None, km=None, form=EXACT):
    observed = pd.DataFrame(records, columns=YEARS, dtype=float)
    km = np.zeros((len(records), 2)) if km is None else np.array(km)
    without = observed if adjusted is None else pd.DataFrame(adjusted, columns=YEARS, dtype=float)
    return forecast(observed, without, km, form)


def test_a_level_record_stays_where_it_is_whatever_years_it_lacks():
    found = outlook([72] * 9, [np.nan] * 8 + [65], form=FOURTH_HIGHEST)
    np.testing.assert_allclose(found.expected, [72 - 1 / 3, 65 - 1 / 3])
    assert found.error[1] / 65 > found.error[0] / 72 > 0


def test_a_trend_brings_the_level_to_the_last_year_and_is_not_extended():
    falling = 90 - 2 * np.arange(9)
    assert falling[-1] < outlook(falling).expected[0] < falling[-3]


def test_a_hot_last_year_raises_the_spread_and_not_the_level():
    calm = outlook([70] * 9)
    hot = outlook([70] * 8 + [85], adjusted=[[70] * 9])
    assert hot.expected[0] == pytest.approx(70)
    assert hot.error[0] > calm.error[0]
    assert outlook([70] * 8 + [85]).expected[0] > 74


def test_an_erratic_monitor_among_calm_ones_has_a_wide_interval():
    found = outlook([np.nan] * 4 + [67, 117, 116, 70, 133], *[[70, 71, 69] * 3] * 30)
    assert found.error[0] > 15 and found.error[1] < 5


def test_many_like_monitors_do_not_lift_an_areas_outlook_far_above_its_own():
    found = outlook(*[[70, 66, 73, 69, 71, 68, 72, 70, 70]] * 50)
    assert 0 < found.draws.max(axis=1).mean() - found.expected.max() < 2
    np.testing.assert_allclose(found.draws.std(), found.error, rtol=1e-3)


def test_intervals_hold_nine_in_ten_of_simulated_monitors():
    rng = np.random.default_rng(1)
    shape = (1500, 12)
    steps = STEP * rng.normal(size=shape) + DRIFT * rng.normal(size=(shape[0], 1))
    values = 70 + 5 * (steps.cumsum(axis=1) + rng.normal(size=shape))
    found = outlook(*values[:, :9], km=rng.uniform(0, 3000, (shape[0], 2)))
    errors = (values[:, 9:].mean(axis=1) - found.expected) / found.error
    assert (errors.abs() < 1.645).mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.skipif(not REAL.exists(), reason="../shared is absent")
def test_it_beats_carrying_epas_values_forward():
    yearly = pd.read_csv(REAL / "epa_fourth_highest.csv", dtype={"site": str})
    yearly = yearly.pivot(index="site", columns="year", values="fourth_highest_ppb")
    states = pd.Series(yearly.index.str[:2], yearly.index)
    km = pd.DataFrame({"x": 2000.0 * states.astype(int), "y": 0.0})  # Each state on its own.
    scores = pd.concat(back_test(yearly, km, states, start) for start in (2001, 2004, 2007, 2010))
    by_start = summary(scores, ["level", "start"]).loc["monitors"]
    assert by_start.loc[2010, "rmse"] < by_start.loc[2010, "rmse_carried"]
    assert (by_start["brier"] < by_start["brier_carried"]).all()
    assert 0.85 < by_start["coverage"].mean() < 0.96
