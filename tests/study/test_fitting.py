"""The model recovers a planted law, and its fits are planned, trained and kept."""

import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from distributed import Client
from sklearn.linear_model import QuantileRegressor

import ozone
from ozone.cluster import one_thread, share
from ozone.fit import jobs
from ozone.fit.baselines import Climatology, quantile_regression
from ozone.fit.calibration import SiteCorrections
from ozone.fit.fitted import dumps, loads
from ozone.fit.jobs import FitCache, stacks, train_all
from ozone.fit.networks import NetworkMethod, dithered
from ozone.fit.plan import Fit, Plan, Years, score
from ozone.fit.site_regressions import SiteRegressions
from ozone.recipes import PAPER_MODELS, RECIPES, TAIL_LEVELS
from ozone.response.counterfactual import respond
from tests.study import planted_rows

LEVELS = (0.1, 0.3, 0.5, 0.87)
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
COVARIATES = dict.fromkeys(PAPER_MODELS, ("tmmx", "tmmn"))
QUICK = replace(RECIPES["default"], epochs=10)


@pytest.fixture(autouse=True, scope="module")
def single_threaded():
    with one_thread():
        yield


@pytest.fixture(scope="module")
def rows():
    return planted_rows.rows(range(2001, 2009))


@pytest.fixture(scope="module")
def models(rows, single_threaded):
    return {
        name: NetworkMethod(name, RECIPES["default"], LEVELS).fit(rows) for name in PAPER_MODELS
    }


@pytest.mark.parametrize("name", PAPER_MODELS)
def test_the_default_recipe_recovers_slopes_and_their_growth_with_level(models, name):
    target = planted_rows.target([(50, 150), (150, 150), (250, 150)])
    change, truth = (respond(m, target, LEVELS, [1.0]) for m in (models[name], planted_rows.Law()))
    assert change[0, :, 0, -1] == pytest.approx(truth[0, :, 0, -1], abs=0.17)


def test_coarsely_rounded_values_keep_their_slope(rows):
    slope, noise = 0.05, np.random.default_rng(0).normal(0, 0.5, len(rows))
    steps = (3 + slope * rows.anomaly()[:, 0] + noise).round()
    rounded = replace(rows, value=(steps / 10).astype("f4"))
    model = NetworkMethod("silu-resnet", RECIPES["default"], LEVELS).fit(rounded)
    change = respond(model, planted_rows.target([(150, 150)]), [0.5], [1.0])[0, 0, 0, -1, 0]
    assert change == pytest.approx(slope / 10, rel=0.3)


def test_only_coarse_site_years_are_dithered(rows):
    coarse = (rows.place == 3) & (rows.year == 2002)
    values = np.where(coarse, (rows.value / 20).round() * 20, rows.value.round()).astype("f4")
    moved = np.abs(dithered(replace(rows, value=values)).value - values)
    assert 9 < moved[coarse].max() <= 10 and not moved[~coarse].any()


def test_new_years_are_covered_at_their_levels(models):
    test = planted_rows.rows([2009, 2010, 2011], seed=1)
    covered = (test.value[:, None] <= models["silu-resnet"].predict(test)).mean(axis=0)
    assert covered == pytest.approx(TAIL_LEVELS, abs=0.035)


def test_quantiles_never_cross_even_far_outside_the_data(models, rows):
    wild = planted_rows.shifted(rows, np.random.default_rng(0).normal(0, 30, (len(rows), 2)))
    for model in models.values():
        assert (np.diff(model.predict(wild)) >= 0).all()


def test_both_networks_have_the_same_parameter_count(models):
    assert len({model.parts[0].network.parameter_count for model in models.values()}) == 1


def test_a_far_target_year_is_not_extrapolated(models, rows):
    near, far = (replace(rows[:50], year=np.full(50, year, "i2")) for year in (2009, 2037))
    assert np.array_equal(*(models["silu-resnet"].predict(when) for when in (near, far)))


def test_the_site_regressions_find_offsets_and_trend_and_ignores_a_hot_year(rows):
    hot = planted_rows.shifted(rows, np.where(rows.year == 2008, 4, 0)[:, None])
    usual = 55 + 3 * (rows.place == 5) - 0.8 * (rows.year - 2001)
    planted = replace(hot, value=(usual + 2 * hot.anomaly()[:, 0]).astype("f4"))
    assert SiteRegressions.fit(planted).usual(planted) == pytest.approx(usual, abs=0.15)


def test_a_monitors_own_habits_are_found_and_stay_at_that_monitor(rows):
    habit = (rows.place == 5) * (0.8 * rows.anomaly()[:, 0] - 4 * (rows.weekday() == 6))
    habit = habit.astype("f4")
    corrections = SiteCorrections.fit(rows, rows.value - planted_rows.Law().parts(rows)[0] + habit)
    correction = corrections.at(rows)
    there = rows.place == 5
    assert np.corrcoef(correction[there], habit[there])[0, 1] > 0.9
    assert 0.25 < correction[there].std() / habit[there].std() < 1
    assert correction[~there].std() < 0.5 * correction[there].std()
    cells = replace(rows, places=planted_rows.places(rows.places.km, monitors=False))
    assert not corrections.at(cells).any()


def test_a_fit_gives_a_steep_monitor_a_steeper_response_than_its_cell(rows):
    value = rows.value + (rows.place == 5) * 2 * rows.anomaly()[:, 0]
    model = NetworkMethod("silu-resnet", QUICK, LEVELS).fit(replace(rows, value=value.astype("f4")))
    cell = planted_rows.target(rows.places.km[5:6])
    at_cell, at_site = (
        respond(model, target, [0.5], [1.0])[0, 0, 0, -1, 0]
        for target in (cell, replace(cell, places=rows.places[5:6]))
    )
    assert at_site > at_cell + 0.4


def cache_of(rows, folder):
    return FitCache.of(dict.fromkeys(PAPER_MODELS, rows), folder)


def plan_of(fits):
    return SimpleNamespace(fits=fits, covariates=COVARIATES, rows=1000)


def files(fits, rows, device="cpu"):
    return jobs.train_and_finish(fits, rows, [jobs.design(fit, rows) for fit in fits], device)


@pytest.fixture
def client():
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1"}
    options |= {"protocol": "tcp://", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with Client(**options, dashboard_address=None, set_as_default=False) as client:
        yield client


def test_stages_as_separate_tasks_give_each_fit_its_own_file(client, rows, tmp_path):
    brief = replace(RECIPES["default"], steps=100)
    fits = [Fit("silu-resnet", brief, TAIL_LEVELS, 0, Years((y,))) for y in (2002, 2008)]
    done, _ = train_all(client, share(client, rows), plan_of(fits), cache_of(rows, tmp_path), "cpu")
    assert done == {fit: files([fit], rows)[0] for fit in fits}


def test_a_long_fit_is_kept_before_the_next_is_trained(client, rows, tmp_path, monkeypatch):
    fits = [Fit("silu-resnet", QUICK, TAIL_LEVELS, seed) for seed in (0, 1)]
    fit_cache, train, earlier = cache_of(rows, tmp_path), NetworkMethod.train, []

    def once_the_earlier_is_kept(method, *arguments):
        deadline = time.monotonic() + 60
        while not all(map(fit_cache.find, earlier)):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        earlier.append(fits[method.seed])
        return train(method, *arguments)

    monkeypatch.setattr(NetworkMethod, "train", once_the_earlier_is_kept)
    train_all(client, share(client, rows), plan_of(fits), fit_cache, "cpu")
    assert set(earlier) == set(fits)


def test_a_given_client_is_used_and_left_open(client):
    with jobs.cluster_for(ozone.Settings(year=2009, device="cpu"), client) as (used, device):
        assert used is client and device == "cpu"
    assert client.submit(abs, -2).result() == 2


def test_a_client_plans_and_submits_fits_without_torch():
    script = "import sys, ozone.fit.jobs, ozone.validation.scoring; "
    script += "sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_left_out_values_cannot_reach_a_fit(rows):
    fit = Fit("silu-resnet", QUICK, TAIL_LEVELS, 0, Years((2004,)))
    spoiled = replace(rows, value=np.where(rows.year == 2004, 500, rows.value).astype("f4"))
    assert files([fit], rows) == files([fit], spoiled)
    whole = [replace(fit, without=None)]
    assert files(whole, rows) != files(whole, spoiled)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
def test_stacked_refits_equal_single_ones_on_the_cpu(rows, device):
    fits = [Fit("silu-resnet", QUICK, TAIL_LEVELS, 0, Years((y,))) for y in (2002, 2008)]
    assert next(stacks([*fits, replace(fits[0], network="relu-fnn")], 12)) == fits
    for fit, stacked in zip(fits, files(fits, rows, device), strict=True):
        alone = loads(files([fit], rows)[0]).predict(rows)
        together = replace(loads(stacked), device=device).predict(rows)
        assert together == pytest.approx(alone, abs=0.15)


def test_a_model_survives_its_file_and_a_damaged_one_is_named(models, rows):
    model = models["relu-fnn"].parts[0]
    assert np.array_equal(loads(dumps(model)).predict(rows), model.predict(rows))
    with pytest.raises(ozone.OzoneError, match="damaged"):
        loads(dumps(model)[:-9])


def test_the_cache_knows_a_fit_by_its_data_and_recipe(models, rows, tmp_path):
    fit, content = (Fit("relu-fnn", QUICK, TAIL_LEVELS, 0), dumps(models["relu-fnn"].parts[0]))
    fit_cache = cache_of(rows, tmp_path)
    fit_cache.keep(fit, content)
    assert cache_of(rows, tmp_path).find(fit) == content
    assert fit_cache.find(replace(fit, seed=1)) is None
    assert cache_of(replace(rows, value=rows.value + 1), tmp_path).find(fit) is None
    next(tmp_path.rglob("*.safetensors")).write_bytes(content[:100])
    assert fit_cache.find(fit) is None


def test_the_paper_recipe_is_the_papers(rows):
    plan = Plan.of(ozone.Settings(year=2009, recipe="paper"), rows, COVARIATES)
    assert [fit.levels for fit in plan.models["relu-fnn"]] == [(level,) for level in LEVELS]
    recipe = plan.models["relu-fnn"][0].recipe
    schedule = recipe.schedule(10_240, ())
    assert (recipe.depth, recipe.width, schedule.steps, schedule.batch_size) == (6, 128, 2000, 1024)
    assert {schedule.rate(step) for step in (0, 1999)} == {1e-3}


def test_a_fit_that_serves_two_roles_is_planned_once(rows):
    assert len(Plan.of(ozone.Settings(year=2009), rows, COVARIATES).fits) == 2 + 8 + 1


def test_many_weathers_at_once_are_predicted_as_each_alone(models, rows):
    cases = [planted_rows.shifted(rows[:500], shift) for shift in (0, 1.5, [-3, 2])]
    model = models["silu-resnet"]
    together = model.predict_each(cases[0], [case.weather for case in cases])
    assert np.array_equal(together, [model.predict(case) for case in cases])


def test_reweighting_reaches_the_linear_programme(rows):
    x, y = np.column_stack([np.ones(900), rows.weather[:900]]), rows.value[:900]
    for level, line in zip(LEVELS, quantile_regression(x, y, LEVELS), strict=True):
        exact = QuantileRegressor(quantile=level, alpha=0, fit_intercept=False).fit(x, y).coef_
        ours, best = (score((x @ c)[:, None], y, [level])["value"][0] for c in (line, exact))
        assert ours == pytest.approx(best, rel=1e-3)


def test_climatology_is_by_month(rows):
    planted = replace(rows, value=np.where(rows.day < 30, 10, 20).astype("f4"))
    assert np.array_equal(Climatology((0.5,)).fit(planted).predict(planted)[:, 0], planted.value)


def test_scores_by_hand():
    table = score(np.array([[1.0, 3.0], [4.0, 2.0]]), np.array([3.0, 0.0]), [0.1, 0.9])
    losses = [(0.2 + 3.6) / 2, (0 + 0.2) / 2]
    assert table["value"].tolist() == pytest.approx([np.mean(losses), *losses, 0.5, 1.0, 0.5])
