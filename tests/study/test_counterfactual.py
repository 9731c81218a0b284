from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from data_pipeline import Season
from ozone.prepare.target import WeatherYears
from ozone.prepare.warming import WarmingField
from ozone.prepare.weather import fit_normals, sample_days
from ozone.response.counterfactual import (
    MEAN,
    ROWS_AT_ONCE,
    TellingDays,
    exceedance_days,
    probability_above,
    respond,
    threshold_for,
)
from ozone.response.mapping import Mapper
from ozone.response.scenarios import (
    DAY_ONLY,
    SCENARIOS,
    TEMPERATURE_ONLY,
)
from ozone.response.support import Support, find_support
from ozone.rows import seasonal_basis
from tests.study import planted_rows
from tests.study.planted_rows import Law

KM = [(0, 0), (200, 0), (400, 0)]


def test_the_response_of_a_known_law():
    """The places before the last three fill more than one batch."""
    others = [(100, 0)] * (ROWS_AT_ONCE // planted_rows.DAYS - 1)
    cases = ([0.1, 0.5], [1.0, -2.0], [TEMPERATURE_ONLY, DAY_ONLY])
    change, daytime = respond(Law(), planted_rows.target(others + KM), *cases)[..., -3:]
    assert change.shape == (2, 2, 3, 3)
    assert change[1, 0, -1] == pytest.approx([0.5, 1.0, 1.5], abs=1e-4)
    assert change[1, 1, 0] == pytest.approx([-1, -2, -3], abs=1e-4)
    assert change[0, 0, 1, 0] == pytest.approx(0.5 - 0.2 * 1.28155, abs=1e-4)
    assert daytime[1, 0, -1] == pytest.approx([1.0, 1.5, 2.0], abs=1e-4)


def test_the_mean_of_a_skewed_law_is_not_its_median():
    class Lognormal(Law):
        def predict(self, rows):
            spread = 0.3 + 0.1 * (rows.column("tmmx") - 28)
            return 40 * np.exp(spread[:, None] * stats.norm.ppf(self.levels))

    target, baseline = planted_rows.target(KM), np.empty(3)
    target.weather[..., 0] = 28
    median, mean = respond(Lognormal(), target, [0.5, MEAN], [1.0], baseline=baseline)[0, :, 0, -1]
    assert baseline == pytest.approx(40 * np.exp(0.3**2 / 2), rel=0.005)
    assert median == pytest.approx(0, abs=1e-4)
    assert mean == pytest.approx(40 * (np.exp(0.4**2 / 2) - np.exp(0.3**2 / 2)), rel=0.05)


def test_a_pattern_acts_by_month_place_and_temperature():
    change = {"tmmx": np.array([[0, 2, 0], [0, 0, 0]]), "tmmn": np.array([[0, 0, 0], [0, 0, 4]])}
    scenario = TEMPERATURE_ONLY.over(WarmingField(np.array(KM), change))
    june, july, overall = respond(Law(), planted_rows.target(KM), [0.5], [0.5], [scenario])[0, 0, 0]
    assert june == pytest.approx([0, 1.5, 0], abs=1e-4)
    assert july == pytest.approx([0, 0, -1], abs=1e-4)
    assert overall == pytest.approx((30 * june + 31 * july) / 61, abs=1e-4)


def test_the_humidity_scenarios_hold_what_they_say():
    rows = planted_rows.rows(sites=1)[:1]
    places = replace(rows.places, covariates=("vs", "tmmn", "sph", "tmmx"))
    rows = replace(rows, places=places, weather=np.array([[3, 15, 0.01, 25]], "f4"))
    vapour, relative = (scenario.warm(rows, 2.0).weather[0] for scenario in SCENARIOS[1:3])
    assert vapour == pytest.approx([3, 17, 0.01, 27])
    assert relative == pytest.approx([3, 17, 0.01 * 26.43 / 23.37, 27], rel=1e-3)  # hPa, 22 and 20°


def every_year(targets, count):
    """The targets as the weather of 2001 and the years after, with so many days of each."""
    parts = [
        sample_days(target.weather, target.column("tmmx"), year, count)
        for year, target in enumerate(targets, 2001)
    ]
    days = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return WeatherYears(targets[0].places, targets[0].season, 2004, **days)


def days_above_65(model, years, delta):
    """Without warming and then with it, by temperatures alone: (2, years, places)."""
    before, after = exceedance_days(model, years, [65], [delta], [TEMPERATURE_ONLY])
    return np.array([before[0], after[0, 0, 0]])


def true_days(target, delta):
    mean, sd = Law().parts(planted_rows.shifted(target.rows(slice(None)), delta))
    return stats.norm.sf(65, mean, sd).reshape(61, -1).sum(axis=0)


def test_exceedance_days_are_those_of_the_law_in_each_years_weather():
    cool = planted_rows.target(KM)
    years = [cool, replace(cool, weather=cool.weather + np.float32([3, 0]))]
    before, after = days_above_65(Law(), every_year(years, 61), 2.0)
    expected = np.array([[true_days(year, delta) for year in years] for delta in (0, 2)])
    assert before == pytest.approx(expected[0], rel=0.03)
    assert after - before == pytest.approx(expected[1] - expected[0], rel=0.04)


class HumidLaw(Law):
    """Each g/kg of water vapour above 10 takes 2 ppb away."""

    def parts(self, rows):
        mean, sd = super().parts(rows)
        return mean - 2000 * (rows.column("sph") - 0.01), sd


def test_each_scenarios_extra_days_are_the_laws_in_the_years_that_have_humidity():
    dry = planted_rows.target(KM)
    places = replace(dry.places, covariates=("tmmx", "tmmn", "sph"))
    vapour = np.random.default_rng(1).uniform(0.008, 0.012, (61, 3))
    years = [
        replace(dry, places=places, weather=np.dstack([dry.weather, sph]).astype("f4"))
        for sph in (vapour, np.full_like(vapour, np.nan))
    ]
    deltas = (1.0, 3.0)
    mapper = Mapper(SCENARIOS[1:3], (0.5,), deltas, 65.0, np.zeros(0, bool), 3.0)
    extra = mapper.days(HumidLaw(), every_year(years, 61))["exceedance_change_by_year"]
    assert extra.sel(year=2002).isnull().all()

    def days(delta, sph):
        rows = planted_rows.shifted(years[0].rows(slice(None)), [delta, delta, 0])
        mean, sd = HumidLaw().parts(rows.with_columns({"sph": sph.ravel()}))
        return stats.norm.sf(65, mean, sd).reshape(61, 3).sum(axis=0)

    celsius = dry.weather.mean(axis=2)
    for delta in deltas:
        # Clausius and Clapeyron, with a latent heat over the gas constant of 5,310 K
        growth = np.exp(5310 * (1 / (273.15 + celsius) - 1 / (273.15 + celsius + delta)))
        for name, sph in {
            "fixed-vapour": vapour,
            "fixed-relative-humidity": vapour * growth,
        }.items():
            expected = days(delta, sph) - days(0, vapour)
            counted = extra.sel(scenario=name, delta=delta, year=2001).data
            assert counted == pytest.approx(expected, rel=0.05, abs=0.05)


def test_the_days_that_a_unit_adds_are_the_laws():
    target = planted_rows.target(KM)
    mapper = Mapper([TEMPERATURE_ONLY], (0.5,), (2.0,), 65.0, np.zeros(0, bool), 3.0)
    per_unit = mapper.days(Law(), every_year([target], 61))["days_per_unit"].data
    mean, sd = Law().parts(TEMPERATURE_ONLY.warm(target.rows(slice(None)), 2.0))
    density = stats.norm.pdf(65, mean, sd).reshape(61, -1).sum(axis=0)
    assert per_unit[0, 0] == pytest.approx(density, rel=0.1)


def test_a_sample_of_each_years_days_is_unbiased():
    target = planted_rows.target([(200, 0)] * 400)
    few, whole = (days_above_65(Law(), every_year([target], count), 2.0) for count in (15, 61))
    assert few.mean(axis=-1) == pytest.approx(whole.mean(axis=-1), rel=0.005)
    assert not np.allclose(few, whole)


def test_a_refit_at_another_level_gives_the_same_extra_days():
    class Higher(Law):
        def predict(self, rows):
            return super().predict(rows) + 5

    days = every_year([planted_rows.target(KM)], 61)
    telling = TellingDays.drawn(Law(), days, 65, 30)
    whole, higher = (telling.extra(law, 65, [TEMPERATURE_ONLY], [1.0]) for law in (Law(), Higher()))
    assert higher == pytest.approx(whole, rel=1e-3)
    assert (days_above_65(Higher(), days, 1.0) > 1.5 * days_above_65(Law(), days, 1.0)).all()


@pytest.mark.parametrize("delta", [-1.0, 1.0, 4.0])
def test_a_few_telling_days_give_the_extra_days_of_them_all_without_bias(delta):
    target = planted_rows.target(np.tile(KM, (100, 1)))
    days = every_year([target], 61)
    days.weather[::7, ::2] = np.nan
    before, after = days_above_65(Law(), days, delta)[:, 0]
    drawn = TellingDays.drawn(Law(), days, 65, 10).extra(Law(), 65, [TEMPERATURE_ONLY], [delta])
    assert drawn.mean() == pytest.approx((after - before).mean(), rel=0.02)
    assert np.median(abs(drawn / (after - before) - 1)) < 0.15


def test_a_humid_refits_extra_days_are_those_of_all_the_days_in_a_small_region():
    """The refit differs from the whole fit only on the driest days, which a few days would miss."""

    class Steeper(HumidLaw):
        def parts(self, rows):
            mean, sd = super().parts(rows)
            return mean + (rows.column("sph") < 0.0082) * (rows.column("tmmx") - 28), sd

    dry = planted_rows.target(KM)
    places = replace(dry.places, covariates=("tmmx", "tmmn", "sph"))
    vapour = np.random.default_rng(1).uniform(0.008, 0.012, (61, 3))
    weather = np.dstack([dry.weather, vapour]).astype("f4")
    years = every_year([replace(dry, places=places, weather=weather)], 61)
    mapper = Mapper(SCENARIOS[1:2], (0.5,), (1.0,), 65.0, np.zeros(0, bool), 3.0)
    refit = mapper.refit_days(Steeper(), mapper.refit_start(HumidLaw(), years))

    rows = years.rows(slice(None))
    mean, sd = HumidLaw().parts(rows)
    warmed_mean, warmed_sd = Steeper().parts(planted_rows.shifted(rows, [1, 1, 0]))
    moved = mean + warmed_mean - Steeper().parts(rows)[0]
    extra = stats.norm.sf(65, moved, warmed_sd) - stats.norm.sf(65, mean, sd)
    expected = extra.reshape(61, 3).sum(axis=0)
    assert refit["exceedance_change"].data[0, 0] == pytest.approx(expected, rel=0.03)


def test_probability_is_exact_at_the_levels_and_survives_ties():
    quantiles, levels = (np.array([[40.0, 50, 60], [7, 7, 7], [np.nan] * 3]), (0.1, 0.5, 0.9))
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


@pytest.mark.parametrize("averaged_share", [0, 0.09, 0.11, 0.5, 1])
@pytest.mark.parametrize("monitors", [2, 3])
def test_averaging_monitors_does_not_move_the_threshold(averaged_share, monitors):
    rng = np.random.default_rng(0)
    reported = rng.integers(20, 120, (monitors, 2000))
    values = np.where(rng.random(2000) < averaged_share, reported.mean(axis=0), reported[0])
    assert threshold_for(71, values.astype("f4")) == 70.5
    assert threshold_for(35.5, values.astype("f4")) == 35.5


def test_unrounded_values_must_reach_the_rules_own_threshold():
    values = np.random.default_rng(0).uniform(20, 120, 2000).astype("f4")
    assert threshold_for(71, values) == 71
