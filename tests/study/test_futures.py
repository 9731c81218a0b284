"""A pathway, from its flags to its tables and words, with a planted ensemble as its models."""

import re
import shutil
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozone
from benchmarks import chemistry_model
from data_pipeline.download import cmip6
from ozone.cli.flags import read_settings
from ozone.cli.main import main
from ozone.prepare import demo
from ozone.prepare.checks import check_inputs
from ozone.repetition import settings_again
from ozone.report.figures import sheets
from ozone.report.finding import finding_text
from ozone.report.view import View, rows_for
from tests.conftest import MID_CENTURY, MODELS
from tests.data_pipeline.climate_models import flat, saturated, write_patterns
from tests.data_pipeline.loopback import Server

CASE = {"scenario": "projected-humidity", "quantile": 0.5, "delta": 1.07, "period": "Overall"}


@pytest.mark.parametrize(
    ("train_years", "future", "deltas"),
    [
        ("1995-2014", "2081-2100", (1.85, 3.55)),
        ("2011-2020", "2021-2040", (0.41, 0.51)),
        ("2005-2013", "2041-2060", (1.05, 1.45)),
        ("2015-2024", "2041-2060", (0.76, 1.16)),
        ("2022-2024", "2041-2060", (0.67, 1.07)),
    ],
)
def test_a_pathway_is_the_ipccs_warming_less_that_of_the_training_years(
    train_years, future, deltas
):
    given = MID_CENTURY | {"warming_future": future}
    settings = ozone.Settings(year=2025, train_years=train_years, **given)
    assert (settings.delta, settings.warming) == (deltas, ("cmip6",))
    assert settings.folder.name == f"ozone-2025-ssp585-ssp245-{future}"
    assert ozone.Settings(**settings.to_record()) == settings


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (MID_CENTURY | {"delta": 1}, "--pathway sets --delta"),
        (MID_CENTURY | {"warming": "a.nc"}, "Give one or the other"),
        (MID_CENTURY | {"warming_future": 2050}, "For 2050 that is 2041-2060"),
        (MID_CENTURY | {"pathway": "rcp45"}, "takes ssp126, ssp245"),
        (MID_CENTURY | {"warming_baseline": "1995-2014"}, "--warming-baseline needs a file"),
        (MID_CENTURY | {"train_years": 2060}, "already as warm"),
        ({"pathway": "ssp245"}, "needs --warming-future"),
        ({"warming": "CMIP6", "warming_future": "2041-2060"}, "needs --pathway"),
        ({"warming": ["cmip6", "a.nc"]}, "not both"),
    ],
)
def test_flags_that_contradict_each_other_are_refused(given, cause):
    with pytest.raises(ozone.DataError, match=cause):
        ozone.Settings(year=2025, **given)


def test_in_a_settings_file_cmip6_is_not_a_path(tmp_path):
    (tmp_path / "a.toml").write_text('year = 2025\nwarming = "cmip6"')
    assert ozone.Settings(**read_settings(tmp_path / "a.toml")).is_cmip6


def test_a_future_year_points_to_pathways(small, monkeypatch):
    with Server() as server:
        monkeypatch.setenv("OZONE_AQS", server.url)
        monkeypatch.setenv("OZONE_GRIDMET", server.url)
        for given in ({}, {"train_years": "2015-2024"}, small):
            with pytest.raises(ozone.DataError, match="--pathway ssp245 ssp585 --warming-future"):
                check_inputs(ozone.Settings(**given | {"year": 2150}))
        assert not server.gets


def test_fetch_gets_the_patterns(flags, tmp_path, monkeypatch, capsys):
    hashes = write_patterns(tmp_path, MODELS)
    words = ["fetch", *flags, "--warming=cmip6", f"--cache={tmp_path / 'cache'}"]
    with Server() as server, mock.patch.dict(cmip6.HASHES, hashes, clear=True):
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("OZONE_CMIP6", server.url)
        server.files = {name: (tmp_path / name).read_bytes() for name in hashes}
        assert main(words) == main([*words, "--offline"]) == 0
        assert len(server.gets) == len(hashes)
    assert "10 CMIP6 pattern file(s)" in capsys.readouterr().out


def test_a_pathway_trains_nothing(future):
    assert future.record["fits_reused"] == future.record["fits"] > 0


def test_the_planted_ensemble_is_recovered_with_its_spread(future, inputs):
    cells = future.grid.mask
    lat = xr.DataArray(future.grid.lat[cells])
    lon = xr.DataArray(future.grid.lon[cells])

    def weather(name):
        (values,) = xr.load_dataset(inputs / f"gridmet/{name}_2025.nc").drop_vars("crs").values()
        return values.sel(day=slice("2025-06", "2025-07")).sel(lat=lat, lon=lon, method="nearest")

    celsius = (weather("tmmx") + weather("tmmn")) / 2 - 273.15
    relative = weather("sph") / saturated(celsius)

    def dew_point(vapour):
        logarithm = np.log(vapour / saturated(0))
        return 243.5 * logarithm / (17.67 - logarithm)

    def by_the_law(degrees, points):
        after = (relative + points / 100) * saturated(celsius + degrees)
        moistening = float((dew_point(after) - dew_point(weather("sph"))).mean())
        dry = demo.true_response(lat, lon).mean() - demo.DEW_POINT_SLOPE * demo.DEW_POINT_FOLLOWS
        return float(dry * degrees + demo.DEW_POINT_SLOPE * moistening)

    planted = np.array([by_the_law(*(1.07 * np.array(model))) for model in MODELS.values()])
    row = rows_for(future.table("regions/overall-scenarios"), CASE).iloc[0]
    assert row["local_warming"] == pytest.approx(1.3 * 1.07, abs=1e-3)
    assert row["lower"] < planted.mean() < row["upper"]
    ends = row[["models_lower", "models_upper"]].to_numpy(float) - row["change"]
    assert ends == pytest.approx(np.quantile(planted, [0.1, 0.9]) - planted.mean(), abs=0.1)
    assert ends[1] - ends[0] > 1


def test_a_models_change_is_that_of_its_own_map(future, on_the_cache, tmp_path):
    own = on_the_cache(tmp_path, warming=sorted(future.path.parent.glob("D_*")), delta=1.07)
    assert own.model_changes is None and "models_lower" not in own.table("sites-scenarios")
    assert "from one model alone, D." in finding_text(own)
    direct = own.fields["change"].sel(scenario=CASE["scenario"], delta=1.07)
    linear = future.model_changes.sel(climate_model="D", delta=1.07)
    mean = future.fields["change"].sel(scenario=CASE["scenario"], delta=1.07)
    assert abs(linear - direct).mean() < 0.05 * abs(mean - direct).mean()
    assert (linear.notnull() == direct.notnull()).all()


def test_no_change_in_relative_humidity_is_the_scenario_that_holds_it(on_the_cache, tmp_path):
    warming = xr.concat([flat(1.0, "K"), flat(2.5, "K")], "model")
    level = (0 * warming).assign_attrs(units="%")
    xr.Dataset({"tas": warming, "hurs": level}).to_netcdf(tmp_path / "a.nc")
    run = on_the_cache(tmp_path, warming=tmp_path / "a.nc")
    for name in ("change", "upper", "mean_change", "exceedance_change"):
        projected, held = run.fields[name].sel(
            scenario=[CASE["scenario"], "fixed-relative-humidity"]
        )
        np.testing.assert_allclose(projected, held, atol=1e-4)


def test_without_humidity_the_spread_is_that_of_temperatures_alone(future, on_the_cache, tmp_path):
    run = on_the_cache(tmp_path, warming=sorted(future.path.parent.glob("*.nc")), humidity="off")
    row = rows_for(run.table("regions/overall"), {"quantile": 0.5, "period": "Overall"}).iloc[0]
    ends = row[["models_lower", "models_upper"]].to_numpy(float) / row["change"]
    assert ends == pytest.approx(np.array([0.88, 1.8]) / 1.3, abs=0.03)
    assert "between climate models" in finding_text(run)


def test_the_finding_names_each_future_and_its_limits(future):
    text = finding_text(future)
    assert "With the warming of SSP5-8.5 by 2041–2060, ozone" in text
    assert "SSP2-4.5, 2041–2060, is 0.67 °C of global warming since 2022–2024, and +0.9 °C" in text
    assert "Emissions are held at those of 2024" in text and "at least halved" in text
    assert "mean of 5 CMIP6 models" in text and "can miss summer drying" in text
    names = [name for name, _ in sheets(View(future))]
    assert {"climate-models", "scenarios", "scenarios-ssp245-2041-2060"} <= set(names)


def test_the_finding_gives_the_share_of_people_beyond_past_weather(future, on_the_cache, tmp_path):
    folder = future.path.parent
    warming = sorted(folder.glob("*_tas_*"))
    run = on_the_cache(tmp_path, warming=warming, delta=2.7, weights=folder / "people.csv")
    counties = rows_for(run.table("regions/counties"), {"quantile": 0.5, "period": "Overall"})
    share = 1 - counties["supported_share"].mean()  # Each has as many people.
    stated = re.search(r"cannot support the result for (\d+)% of the people", finding_text(run))
    assert 0.05 < share < 0.95 and int(stated[1]) == pytest.approx(100 * share, abs=1)


def test_every_table_names_its_pathway(future, tmp_path):
    run = ozone.load(shutil.copytree(future.path, tmp_path / "copy"))
    tables = [
        run.at(40, -83),
        *run.attainment().values(),
        *run.health(mortality=900).values(),
        *ozone.compare([future, run], out=tmp_path / "compared").values(),
    ]
    tables += [pd.read_csv(path) for path in tmp_path.rglob("*.csv")]
    tables = [table for table in tables if "delta" in table and len(table)]
    assert len(tables) > 40
    for table in tables:
        labels = set(table[["delta", "pathway", "future"]].itertuples(index=False, name=None))
        assert labels == {(0.67, "ssp245", "2041-2060"), (1.07, "ssp585", "2041-2060")}
    for name in ("attainment/areas", "health/overall", "exceedances-scenarios", "design_values"):
        assert CASE["scenario"] in set(run.table(name)["scenario"])
    assert run.response["pathway"].data.tolist() == ["ssp245", "ssp585"]
    assert (run.path / "rasters/exceedance_change_delta1.07_ssp585-2041-2060.tif").is_file()
    assert (run.path / "health/benmap/projected-humidity_ssp245-2041-2060.csv").is_file()
    page = (run.path / "report.html").read_text(encoding="utf-8")
    assert "% under SSP2-4.5) live where" in page and "ppb under SSP2-4.5" in page
    assert "With the warming of SSP2-4.5 by 2041–2060" in page


def test_a_rerun_works_out_its_delta_again(future, study):
    assert settings_again(future, train_years="2015-2024").delta == (0.76, 1.16)
    one_degree = settings_again(future, delta=1)
    assert (one_degree.is_cmip6, one_degree.futures, one_degree.delta) == (True, [], (1.0,))
    assert settings_again(study, **MID_CENTURY).delta == (0.67, 1.07)


def test_the_check_against_epas_model_scores_planted_states():
    rows = [
        (state, variant, "O3_Mortality", model, degrees, 1e-6 * degrees * slope * factor)
        for state, slope in {"North": 3, "Middle": 1, "South": -1}.items()
        for variant in (2011, 2040)
        for model, factor in (("wet", 0.5), ("dry", 1.5))
        for degrees in (1, 2, 4)
    ]
    columns = ["state", "variant", "impactType", "model", "modelUnitValue", "value"]
    theirs = chemistry_model.deaths_per_degree(pd.DataFrame(rows, columns=columns))[2011]
    assert theirs.to_dict() == pytest.approx({"North": 3, "Middle": 1, "South": -1})
    ours = pd.DataFrame({"alike": theirs / 2, "higher": theirs + 2, "opposite": -theirs})
    scores = chemistry_model.agreement(ours, theirs)
    assert scores["same_sign"].tolist() == pytest.approx([1, 2 / 3, 0])
    assert scores["correlation"].tolist() == pytest.approx([1, 1, -1])
    assert scores.loc["higher", "other_sign"] == "South"
