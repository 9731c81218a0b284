"""The humidity scenarios, and that the paper's answer does not depend on them."""

import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozone
from ozone.prepare.demo import true_response
from ozone.prepare.preparation import prepare_target, prepare_training

SCENARIOS = ["fixed-vapour", "fixed-relative-humidity"]


@pytest.fixture(scope="module")
def dry(study, small, run_quickly, tmp_path_factory):
    """The same study from a folder without humidity, and with a lower standard."""
    folder = tmp_path_factory.mktemp("dry")
    humid = shutil.ignore_patterns("sph*", "vs*")
    weather = shutil.copytree(small["gridmet"], folder / "gridmet", ignore=humid)
    out = shutil.copytree(study.path, folder / "out")
    options = {"gridmet": weather, "out": out, "cache": folder / "cache", "standard": 55}
    return run_quickly(**small | options, delta=[0.7, 12])


def test_the_scenarios_recover_the_demos_law(study):
    data = study.response.sel(quantile=0.5, delta=0.7, period="Overall")
    assert data["scenario"].values.tolist() == SCENARIOS
    assert study.response["scenario_change"].dims[:4] == ("scenario", "quantile", "delta", "period")
    beyond = data["scenario_change"] / 0.7 - true_response(data["lat"], data["lon"])
    assert beyond.mean(["y", "x"]).values == pytest.approx([0.7, -0.3], abs=0.3)
    ends = [data[f"scenario_{name}"] for name in ("lower", "change", "upper")]
    assert np.nanmin(np.diff(ends, axis=0)) > 0


def test_a_sign_is_robust_where_all_three_answers_share_it(study):
    data = study.response.where(study.response["mask"] == 1)
    answers = np.stack([data["change"].sel(model="silu-resnet"), *data["scenario_change"]])
    assert np.array_equal(data["robust_sign"] == 1, (answers > 0).all(axis=0))
    assert np.array_equal(data["robust_sign"] == -1, (answers < 0).all(axis=0))
    assert (data["robust_sign"] == 1).any()


def test_a_scenario_is_what_predict_gives_day_by_day(study, inputs):
    cell = study.response.isel(x=8, y=8)
    days = pd.DataFrame({"date": pd.date_range("2025-07-01", "2025-07-31")})
    days = days.assign(lat=float(cell.lat), lon=float(cell.lon))
    days = ozone.sample_weather(inputs / "gridmet", days)
    mean = (days["tmmx"] + days["tmmn"]) / 2
    growth = np.exp(17.67 * ((mean + 0.7) / (mean + 244.2) - mean / (mean + 243.5)))
    warmed = days.assign(tmmx=days["tmmx"] + 0.7, tmmn=days["tmmn"] + 0.7)
    moister = warmed.assign(sph=days["sph"] * growth)
    for name, after in zip(SCENARIOS, [warmed, moister], strict=True):
        new, old = (study.predict(frame, "silu-resnet-humidity") for frame in (after, days))
        stored = cell["scenario_change"].sel(scenario=name, delta=0.7, period="July")
        assert (new - old).mean().tolist() == pytest.approx(stored.values, abs=1e-3)


def test_without_humidity_a_run_says_so_and_gives_the_same_change(study, dry):
    assert not dry.has_humidity and "scenario_change" not in dry.response
    assert any("no humidity scenarios" in w and "sph" in w for w in dry.record["warnings"])
    assert dry.record["fits_reused"] == dry.record["fits"]
    assert dry.response[["change", "lower"]].equals(study.response[["change", "lower"]])
    assert not list(dry.path.rglob("*scenario*"))


@pytest.mark.parametrize("gap", [1, 30])
def test_gaps_in_humidity_leave_the_papers_rows_and_season_alone(small, tmp_path, gap):
    weather = shutil.copytree(small["gridmet"], tmp_path / "gridmet")
    for year in (2023, 2025):
        humidity = xr.load_dataset(weather / f"sph_{year}.nc")
        humidity["specific_humidity"][40 : 40 + gap] = np.nan
        humidity.to_netcdf(weather / f"sph_{year}.nc")
    found = {}
    for choice in ("auto", "off"):
        options = {"gridmet": weather, "humidity": choice, "cache": tmp_path / "cache"}
        training = prepare_training(settings := ozone.Settings(**small | options))
        found[choice] = training.rows, prepare_target(settings, training)[0]
    (rows, target), (plain_rows, plain_target) = found.values()
    assert np.array_equal(rows.complete(plain_rows.covariates).weather, plain_rows.weather)
    assert np.array_equal(target.select(plain_rows.covariates).weather, plain_target.weather)
    assert np.isnan(rows.column("sph")).sum() == len(rows.places) * gap
    assert len(target.select(rows.covariates).day) == 61


def test_extra_days_are_the_mean_over_every_years_weather(study):
    data = study.response.sel(delta=0.7)
    by_year = data["exceedance_change_by_year"]
    assert by_year["year"].values.tolist() == [2022, 2023, 2024, 2025]
    np.testing.assert_allclose(by_year.mean("year"), data["exceedance_change"], atol=1e-5)
    assert by_year.mean(["y", "x"]).std() > 0


def test_the_share_outside_the_season_follows_the_standard_and_the_region(study, dry):
    inside = dry.monitors.query("inside")["site"]
    assert 0 < len(inside) < len(dry.monitors)
    high = dry.observed.query("value >= 56 and site in @inside")["date"]
    share = dry.record["exceedances_outside_season"]
    assert share == pytest.approx(1 - high.dt.month.isin([6, 7]).mean())
    assert share != study.record["exceedances_outside_season"]
    assert set(dry.table("curves")["site"]) <= set(inside)
