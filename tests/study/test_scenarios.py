"""One axis of scenarios, from the counterfactual to the files and back."""

import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.interpolate import make_interp_spline
from scipy.special import expit, logit

import ozone
from ozone.recipes import HUMIDITY_MODEL
from ozone.report.finding import finding_text
from ozone.response.scenarios import SCENARIOS, Scenario
from ozone.rows import Rows
from ozone.store.fields import join_scenarios, split_scenarios
from ozone.store.tables import read_by_scenario, write_by_scenario

STANDARD = 55
YEARS_WITH_HUMIDITY = [2020, 2021, 2022, 2024, 2025]


@pytest.fixture(scope="module")
def five(small, run_quickly, tmp_path_factory):
    """A run with a further scenario for each network, and no humidity in 2023."""
    folder = tmp_path_factory.mktemp("five")
    without = shutil.ignore_patterns("sph_2023*")
    weather = shutil.copytree(small["gridmet"], folder / "gridmet", ignore=without)

    def calmer(before, after):
        return {"vs": before.column("vs") * 0.9}

    SCENARIOS.insert(
        1, Scenario("calm", "less wind", "it drops", "wind", HUMIDITY_MODEL, follow=calmer)
    )
    SCENARIOS.append(Scenario("nights", "warm nights", "days stay", "nights", warmed=("tmmn",)))
    options = {"gridmet": weather, "season": "7-7", "quantiles": 0.5, "refits": 2}
    options["train_years"] = "2020-2024"
    folders = {"out": folder / "out", "cache": folder / "cache"}
    try:
        study = run_quickly(**small | options, **folders, standard=STANDARD)
        return study, finding_text(study)
    finally:
        del SCENARIOS[-1], SCENARIOS[1]


def test_a_run_has_the_scenarios_in_the_order_of_their_list(five):
    study, finding = five
    names = ["temperature-only", "calm", "fixed-vapour", "fixed-relative-humidity", "nights"]
    assert study.fields["scenario"].data.tolist() == names
    assert "depending on wind, humidity and nights" in finding and "all five assumptions" in finding
    means = study.fields["change"].mean(("quantile", "delta", "period", "y", "x"))
    paper, calm, vapour, relative, nights = means.data
    # The demo's law: calm and dry days have more ozone, and warm nights less.
    assert calm > vapour > paper > relative > 0 > nights
    for name in ("lower", "exceedance_lower"):
        assert (study.fields[name].notnull() == study.filled).all()


def test_extra_days_are_those_of_a_plain_count_in_the_years_with_humidity(five, inputs):
    study, finding = five
    cell = study.fields.isel(x=8, y=8).sel(delta=1)
    lat = study.grid.lat[8, 8]
    lon = study.grid.lon[8, 8]
    model = study.models.open(HUMIDITY_MODEL)
    place = study.normals.locate(np.array([lat]), np.array([lon]))

    def count(days):
        """Each day's chance, with the log-odds linear between its quantiles, added up."""
        rows = Rows.of(days.assign(site="", value=0), place, study.settings.season)
        odds = [
            make_interp_spline(quantiles, logit(model.levels), k=1)(STANDARD + 0.5)
            for quantiles in model.predict(rows)
        ]
        return np.sum(1 - expit(odds))

    expected = {"fixed-vapour": [], "fixed-relative-humidity": []}
    for year in YEARS_WITH_HUMIDITY:
        dates = pd.date_range(f"{year}-07-01", f"{year}-07-31")
        days = pd.DataFrame({"date": dates, "lat": lat, "lon": lon})
        days = ozone.sample_weather(inputs / "gridmet", days)
        days["date"] = pd.date_range("2025-07-01", "2025-07-31")  # at that year's level
        warmed = days.assign(tmmx=days["tmmx"] + 1, tmmn=days["tmmn"] + 1)
        mean = (days["tmmx"] + days["tmmn"]) / 2
        growth = np.exp(17.67 * ((mean + 1) / (mean + 244.5) - mean / (mean + 243.5)))
        moister = warmed.assign(sph=days["sph"] * growth)
        expected["fixed-vapour"].append(count(warmed) - count(days))
        expected["fixed-relative-humidity"].append(count(moister) - count(days))

    for name, extra in expected.items():
        stored = cell.sel(scenario=name)
        by_year = stored["exceedance_change_by_year"].dropna("year")
        assert by_year["year"].data.tolist() == YEARS_WITH_HUMIDITY
        assert by_year.data == pytest.approx(extra, abs=0.01)
        assert stored["exceedance_change"] == pytest.approx(np.mean(extra), abs=0.01)
    assert min(expected["fixed-vapour"]) > 0.5
    assert cell["exceedance_change_by_year"].sel(scenario="nights").notnull().all()
    assert "With water vapour held it leaves out 2023" in finding
    assert "With warm nights it leaves out" not in finding


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("name", ["fields", "refit_fields"])
def test_splitting_and_joining_fields_are_each_others_reverse(five, name, count):
    fields = getattr(five[0], name).isel(scenario=slice(count))
    stored = split_scenarios(fields)
    assert "scenario" not in stored["change"].dims
    assert ("scenario_exceedance_change" in stored) == (count > 1)
    xr.testing.assert_equal(join_scenarios(stored), fields)


def test_joining_and_splitting_give_back_the_file(five):
    stored = five[0].response.reset_coords(drop=True)
    again = split_scenarios(join_scenarios(stored))
    assert set(again) == set(stored)
    for name, variable in stored.data_vars.items():
        xr.testing.assert_equal(again[name].transpose(*variable.dims), variable)


@pytest.mark.parametrize("further", [[], ["calm", "nights"]])
@pytest.mark.parametrize("compared", [[], ["relu-fnn"]])
def test_a_table_is_read_as_it_was_written(compared, further, tmp_path):
    names = ["temperature-only", *compared, *further]
    table = pd.DataFrame({"site": "01", "scenario": names, "change": range(len(names))})
    write_by_scenario(table, tmp_path, "sites")
    assert "scenario" not in pd.read_csv(tmp_path / "sites.csv")
    assert (tmp_path / "sites-scenarios.csv").exists() == bool(further)
    again = read_by_scenario(tmp_path, "sites", 1 + len(further))
    assert again.to_dict("records") == table.to_dict("records")
