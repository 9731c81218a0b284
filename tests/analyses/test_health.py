"""Deaths against hand calculations, on a run whose change in the mean is planted."""

import math
import re
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozone
from data_pipeline.people import read_death_rates
from maps import boundaries
from ozone.analyses.health import estimate_deaths
from ozone.analyses.mortality import risk_function
from ozone.cli.main import main
from ozone.prepare.weights import load_population
from tests.data_pipeline.loopback import Server
from tests.present.fake_run import FakeRun

REAL = Path(__file__).parents[3] / "shared/data/samples/people/cdc_wonder_all_causes_2010-2016.txt"
FRANKLIN, HAMILTON, VINTON, NOBLE = "39049", "39061", "39163", "39121"
PEOPLE = f"fips,population\n{FRANKLIN},1000000\n{HAMILTON},500000\n{VINTON},10000\n{NOBLE},2000\n"
WONDER = """"Notes"\t"County"\t"County Code"\tDeaths\tPopulation\tCrude Rate\tAge Adjusted Rate
\t"Franklin County, OH"\t"39049"\t16000\t2000000\t800.0\t1.0
\t"Hamilton County, OH"\t"39061"\t11000\t1000000\t1100.0\t1.0
\t"Vinton County, OH"\t"39163"\tSuppressed\t20000\tSuppressed\tSuppressed
\t"King County, TX"\t"48269"\t10\t2000\tUnreliable\tUnreliable
\t"Clifton Forge city, VA"\t"51560"\tMissing\tMissing\tMissing\tMissing
"Total"\t\t\t27015\t3022000\t893.9\t1.0
"---"
"Dataset: Multiple Cause of Death, 1999-2020"
"Query Parameters:"
"Year/Month: 2015; 2016"
"Group By: County"
"---"
"1. Age-adjusted rates: see the help."
"""


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """The mean rises by 2 ppb a degree everywhere, and by 1.7, 2 and 2.3 in three refits."""
    run = FakeRun(("Ohio",), (0.5,), (1.0,), ("July",), refits=3)
    study = run.write(tmp_path_factory.mktemp("planted"))
    two = 2 + 0 * study.fields["exceedance_change"]
    study.fields["mean_change"] = two
    study.refit_fields["mean_change"] = two + xr.DataArray([-0.3, 0, 0.3], dims="refit")
    (study.path / "people.csv").write_text(PEOPLE)
    return study


def estimate(study, mortality, function=None, weights=PEOPLE, **own):
    if isinstance(mortality, str):
        (study.path / "deaths.txt").write_text(mortality)
        mortality = study.path / "deaths.txt"
    (study.path / "people.csv").write_text(weights)
    chosen = risk_function(function, own.get("risk"), own.get("per"), own.get("daily", False))
    return estimate_deaths(study, load_population(study.path / "people.csv"), mortality, chosen)


def counties(found):
    return found.tables["counties"].set_index("region")


def test_one_county_matches_a_hand_calculation(planted):
    row = counties(estimate(planted, WONDER)).loc[FRANKLIN]
    # 8,000 deaths a year × (1.014^0.2 − 1).
    assert row[["population", "rate", "change"]].tolist() == pytest.approx([1e6, 800, 2])
    assert row["deaths"] == pytest.approx(22.2756, abs=1e-3)
    # The refits give 18.930, 22.276 and 25.622: an error of 3.864, times 2.920 for Student's t.
    # β's error is ln(1.019 / 1.009) / 39.2 = 0.0002516, times 1.645 × 8,000 × 2 × 1.0028.
    half = math.hypot(11.282, 6.640)
    assert [row["lower"], row["upper"]] == pytest.approx([22.276 - half, 22.276 + half], abs=0.01)


def test_the_error_of_interpolation_widens_deaths_and_cancels_between_counties(planted):
    study = ozone.load(planted.path)
    study.fields["mean_change"] = planted.fields["mean_change"]
    study.refit_fields["mean_change"] = planted.refit_fields["mean_change"] * 0 + 2
    south = np.sign(39.6 - study.response["lat"]).reset_coords(drop=True)
    errors = xr.DataArray([-0.5, 0.5], dims="draw") * south
    study.refit_fields = study.refit_fields.drop_dims("draw").assign(error=errors)
    found = estimate(study, 900, weights=f"fips,population\n{FRANKLIN},1000000\n{HAMILTON},1000000")
    row = counties(found).loc[FRANKLIN]
    # 9,000 deaths × β × 1.0028 × 0.5 ppb is an error of 6.274, and β's own gives 7.470.
    half = math.hypot(1.645 * 6.274, 7.470)
    assert row["upper"] - row["deaths"] == pytest.approx(half, abs=0.02)
    both = found.tables["overall"].iloc[0]
    assert both["upper"] - both["deaths"] == pytest.approx(2 * 7.470, abs=0.02)


def test_larger_areas_add_up_their_counties_and_share_their_errors(planted):
    found = estimate(planted, WONDER)
    columns = ["population", "deaths", "lower", "upper"]
    for name in ("states", "overall"):
        sums = counties(found)[columns].sum().tolist()
        assert found.tables[name][columns].iloc[0].tolist() == pytest.approx(sums, abs=1e-3)


def test_suppressed_and_absent_counties_take_their_states_rate_and_are_counted(planted):
    found = estimate(planted, WONDER)
    rows = counties(found).loc[[VINTON, NOBLE]]
    assert rows["rate"].tolist() == [900, 900]  # 27,000 in 3,000,000, and not Texas's
    assert rows["rate_source"].tolist() == ["suppressed", "absent"]
    assert found.tables["overall"]["substituted_counties"].item() == 88 - 2
    assert "1 county with suppressed or missing deaths (10,000 people)" in " ".join(found.notes)


@pytest.mark.parametrize(
    ("options", "deaths"),
    [
        ({"function": "turner-2016"}, 9000 * (1.02 ** (0.2 * 153 / 365) - 1)),
        ({"risk": (1.05, 1.0, 1.1), "per": 20}, 9000 * (1.05**0.1 - 1)),
        ({"risk": (1.05, 1.0, 1.1), "daily": True}, 9000 * 153 / 365 * (1.05**0.2 - 1)),
    ],
)
def test_each_function_with_one_rate(planted, options, deaths):
    found = counties(estimate(planted, 900, **options))
    assert found.loc[FRANKLIN, "deaths"] == pytest.approx(deaths, rel=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "fips,rate\n39049,800\n",
        "GEOID;Deaths per 1,000\n39049;8,0\n",
        "fips,deaths_per_100k\n39049,800\n",
        'state,county,deaths,population\n39,49,"8,000","1,000,000"\n',
        "Notes,County Code,Year,Deaths,Population\n,39049,2015,7,1000\n,39049,2016,9,1000\n"
        "Total,39049,,16,2000\n",
    ],
)
def test_a_table_of_deaths_as_people_save_it(text, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    rates = read_death_rates(tmp_path / "a.csv", boundaries.counties().index).counties["rate"]
    assert rates.to_dict() == pytest.approx({FRANKLIN: 800})


def test_a_suppressed_year_withholds_the_county_and_planning_regions_give_rates():
    rows = [(FRANKLIN, 1, 12, 900), (FRANKLIN, 2, "Suppressed", 900), ("09120", 1, 7, 1000)]
    table = pd.DataFrame(rows, columns=["fips", "year", "deaths", "population"])
    rates = read_death_rates(table, boundaries.counties().index).counties["rate"]
    np.testing.assert_allclose(rates[["09001", FRANKLIN]], [700, np.nan])


@pytest.mark.parametrize(
    ("mortality", "options", "cause"),
    [
        (0.009, {}, "per 100,000"),
        (9, {}, "Check its unit"),
        ("fips,rate\n39049,0.008\n", {"risk": (1.01, 1, 1.02)}, "Check its unit"),
        ("fips,Age Adjusted Rate\n39049,800\n", {}, "age-adjusted"),
        ("fips,sex,rate\n39049,F,800\n39049,M,900\n", {}, "comes again"),
        ("fips,rate\n39049,many\n", {}, "'many'"),
        ("fips,deaths,population\n39049,900,8\n", {}, "outnumber"),
        ("fips,rate\n48269,800\n", {}, "most of this run's people"),
        (900, {"weights": "fips,weight\n39049,1\n"}, "not said to be people"),
        (900, {"weights": "fips,population\n48269,1\n"}, "No one"),
        (900, {"function": "sun"}, "sun-2022"),
        (900, {"risk": (1.4, 0.9, 1.9)}, "not a percentage"),
        (900, {"risk": (1.009, 1.014, 1.019)}, "lower and upper"),
        (900, {"daily": True}, "your own --risk"),
        (
            WONDER.replace('"Year/Month', '"Ten-Year Age Groups: 85+ years"\n"Year/Month'),
            {"weights": "STATE,COUNTY,POPESTIMATE2024\n39,49,5\n"},
            "some people only",
        ),
    ],
)
def test_what_cannot_give_deaths_names_its_cause(planted, mortality, options, cause):
    with pytest.raises((ozone.OzoneError, ozone.DataError), match=cause):
        estimate(planted, mortality, **options)


def test_an_export_of_some_causes_is_refused_with_a_risk_for_all(planted):
    limited = WONDER.replace('"Year/Month', '"UCD - ICD-10 Codes: I00-I99"\n"Year/Month')
    with pytest.raises(ozone.OzoneError, match=r"I00-I99.*--risk"):
        estimate(planted, limited)


def test_a_run_without_the_mean_is_told_to_rerun(tmp_path, capsys):
    folder = shutil.copytree(Path(__file__).parents[1] / "study/released/v1", tmp_path / "run")
    assert main(["health", str(folder), "--weights", "census", "--mortality", "900", "--offline"])
    assert "ozone rerun" in capsys.readouterr().err


def test_the_command_writes_tables_a_section_and_what_benmap_imports(
    study, tmp_path, capsys, monkeypatch
):
    folder = shutil.copytree(study.path, tmp_path / "run")
    flags = ["--weights", "census", "--mortality", "900", "--cache", str(tmp_path / "cache")]
    with Server() as server:
        server.files["counties.csv"] = PEOPLE.encode()
        monkeypatch.setenv("OZONE_CENSUS", f"{server.url}/counties.csv")
        assert main(["health", str(folder), *flags]) == 0
    assert re.match("SYNTHETIC.*\n\nScreening estimate", capsys.readouterr().out)
    assert "Screening estimate" in (folder / "report.html").read_text(encoding="utf-8")
    table = ozone.load(folder).table("health/counties").query("region == @FRANKLIN")
    assert len(table) == 3 * len(study.settings.delta)
    assert table["deaths"].to_numpy() == pytest.approx(
        9000 * (1.014 ** (table["change"].to_numpy() / 10) - 1), rel=1e-4
    )

    benmap, delta = folder / "health/benmap", study.settings.delta[0]
    grid = gpd.read_file(benmap / "grid.shp")
    before, after = (
        pd.read_csv(benmap / f"{n}.csv") for n in ("baseline", f"fixed-vapour_{delta}")
    )
    assert ",".join(before) == "Column,Row,Metric,Seasonal Metric,Annual Metric,Values"
    assert before.iloc[0, 2:5].tolist() == ["D8HourMax", "WarmSeason_D8HourMax", "Mean"]
    cells = grid.merge(
        before.assign(change=after["Values"] - before["Values"]),
        left_on=["COL", "ROW"],
        right_on=["Column", "Row"],
        validate="1:1",
    )
    assert len(cells) == len(grid) == len(before) == study.filled.sum()
    centres = cells.to_crs(5070).centroid
    x, y = (xr.DataArray(values.to_numpy()) for values in (centres.x, centres.y))
    there = study.response.sel(scenario="fixed-vapour", delta=delta).sel(x=x, y=y, method="nearest")
    np.testing.assert_allclose(cells["Values"], there["mean_baseline"], atol=1e-4)
    np.testing.assert_allclose(cells["change"], there["scenario_mean_change"], atol=1e-4)


@pytest.mark.skipif(not REAL.exists(), reason="../shared is absent")
def test_a_real_wonder_export():
    rates = read_death_rates(REAL, boundaries.counties().index).counties["rate"]
    assert rates[["01001", "48269"]].tolist() == pytest.approx([895.397, 1e6 / 1935], abs=1e-3)
    notes = read_death_rates(REAL, boundaries.counties().index).notes
    assert notes.places == ["3,108 counties, 1 of them suppressed or missing"]
