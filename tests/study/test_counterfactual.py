from dataclasses import replace

import numpy as np
import pytest
from ozone.data.normals import fit_normals
from scipy import stats

from data_pipeline import Season
from ozone.model.rows import seasonal_basis
from ozone.response import counterfactual
from ozone.response.counterfactual import respond
from ozone.response.exceedance import probability_above
from ozone.response.support import Support, find_support
from tests.study import planted_rows
from tests.study.planted_rows import Law

KM = [(0, 0), (200, 0), (400, 0)]


def test_the_response_of_a_known_law(monkeypatch):
    monkeypatch.setattr(counterfactual, "ROWS_AT_ONCE", 700)
    found = respond(Law(), planted_rows.target(KM), [0.1, 0.5], [1.0, -2.0], daytime=True)
    assert found.change.shape == (2, 2, 3, 3)
    assert found.change[1, 0, -1] == pytest.approx([0.5, 1.0, 1.5], abs=1e-4)
    assert found.change[1, 1, 0] == pytest.approx([-1, -2, -3], abs=1e-4)
    assert found.change[0, 0, 1, 0] == pytest.approx(0.5 - 0.2 * 1.28155, abs=1e-4)
    assert found.daytime[1, 0, -1] == pytest.approx([1.0, 1.5, 2.0], abs=1e-4)


def test_a_pattern_acts_by_month_place_and_temperature():
    target = planted_rows.target(KM)
    target.pattern[:] = 0
    target.pattern[0, 1, 0], target.pattern[1, 2, 1] = 2, 4
    june, july, overall = respond(Law(), target, [0.5], [0.5]).change[0, 0]
    assert june == pytest.approx([0, 1.5, 0], abs=1e-4)
    assert july == pytest.approx([0, 0, -1], abs=1e-4)
    assert overall == pytest.approx((30 * june + 31 * july) / 61, abs=1e-4)


def test_exceedance_days_are_those_of_the_law():
    target = planted_rows.target(KM)
    found = respond(Law(), target, [0.5], [2.0], threshold=65)
    mean, sd = Law().parts(target.rows(slice(None), np.array([[0, 0], [2, 2]], "f4")))
    before, after = stats.norm.sf(65, mean, sd).reshape(2, 61, 3).sum(axis=1)
    assert found.days == pytest.approx(before, rel=0.03)
    assert found.days_change[0] == pytest.approx(after - before, rel=0.04)


def test_probability_is_exact_at_the_levels_and_survives_ties():
    quantiles, levels = np.array([[40.0, 50, 60], [7, 7, 7], [np.nan] * 3]), (0.1, 0.5, 0.9)
    for threshold, chance in [(40, 0.9), (50, 0.5), (60, 0.1)]:
        found = probability_above(quantiles, levels, threshold)
        assert found == pytest.approx([chance, 0, np.nan], nan_ok=True)


def test_support_needs_a_near_monitor_and_seen_temperatures():
    target = planted_rows.target([(0, 0), (-99, 0), (-101, 0), (0, 50)])
    target.weather[:, 3] = np.nan
    support = find_support(planted_rows.rows(), target, [1.0, 12.0])
    assert support.distance_km[:3] == pytest.approx([0, 99, 101])
    assert support.supported.tolist() == [[True, True, False, False], [False] * 4]
    (warning,) = support.warnings([1.0, 12.0], cells=4)
    assert ": 100% at Δ = 12. " in warning


def test_one_unseen_month_is_enough_to_lose_support():
    rows, target = planted_rows.rows(), planted_rows.target([(0, 0)])
    assert not find_support(rows[rows.day < 30], target, [1.0]).supported.any()
    seen = Support(np.zeros(2), np.array([[[0.0, 0.0], [0.2, 0.4], [0.05, 0.05]]]))
    assert seen.supported.tolist() == [[True, False]]


def test_normals_recover_a_seasonal_course_through_gaps():
    season = Season(11, 2)
    course = seasonal_basis(season) @ [5, 2, -3]
    warm, cool = (np.tile((course + offset)[:, None, None], (1, 3, 1)) for offset in (1, -1))
    warm[10:20, 1] = cool[10:20, 1] = warm[20:, 2] = cool[20:, 2] = np.nan
    normal = fit_normals([warm, cool], season)
    assert normal[:2, :, 0] == pytest.approx(np.array([[5, 2, -3]] * 2), abs=1e-4)
    assert np.isnan(normal[2]).all()


def test_a_winter_row_knows_its_date_and_month():
    rows = replace(planted_rows.rows([2003], sites=1)[:3], season=Season(11, 2))
    rows.day[:] = [0, 61, 120]
    assert rows.dates().astype(str).tolist() == ["2003-11-01", "2004-01-01", "2004-02-29"]
    assert rows.month().tolist() == [0, 2, 3]
