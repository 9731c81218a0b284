"""Only humidity that is not there gives a run without the scenarios."""

import shutil
import time

import numpy as np
import pandas as pd
import pytest

import ozone
from data_pipeline import DataError, Season, synthetic
from data_pipeline.download import cache as downloads
from data_pipeline.download import transfer
from ozone.cli.main import main
from ozone.prepare.preparation import prepare_target, prepare_training
from ozone.recipes import HUMIDITY_MODEL
from tests.data_pipeline import loopback

STUDY = {"year": 2024, "train_years": "2021-2023", "season": "6-7", "region": "DC"}
ALL = ("tmmx", "tmmn", "sph", "vs")
HUMIDITY = {2021: 0.010, 2022: 0.012, 2023: 0.016, 2024: 0.019}
LAT = 39.5 - np.arange(8) / 6
LON = -77.6 + np.arange(8) / 6


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Each year has one humidity throughout, so that a value tells which years it came from."""
    folder = tmp_path_factory.mktemp("served")
    rng = np.random.default_rng(0)
    days = pd.DatetimeIndex(np.concatenate([Season(6, 7).dates(year) for year in HUMIDITY]))
    shape = (len(days), len(LAT), len(LON))
    values = {
        "tmmx": rng.uniform(25, 35, shape),
        "tmmn": rng.uniform(10, 20, shape),
        "sph": np.ones(shape) * days.year.map(HUMIDITY).to_numpy()[:, None, None],
        "vs": np.full(shape, 3.0),
    }
    for name in values:
        synthetic.write_gridmet(folder, name, values[name], days, LAT, LON)
    table = pd.DataFrame({"site": "110010001", "lat": 38.9, "lon": -77.0, "date": days})
    synthetic.write_airdata(folder, table.assign(value=rng.uniform(30, 70, len(table))))
    return folder


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("OZONE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(downloads, "BACKOFF_SECONDS", 0.0)


@pytest.fixture
def server(files):
    with loopback.Server() as running:
        running.files = {path.name: path.read_bytes() for path in files.iterdir()}
        yield running


@pytest.fixture
def folder(files, tmp_path):
    return shutil.copytree(files, tmp_path / "weather")


@pytest.fixture
def prepare(files):
    def run(weather, **more):
        settings = ozone.Settings(**STUDY | more, monitors=files, weather=weather)
        training = prepare_training(settings)
        target, _, notes = prepare_target(settings, training)
        return (training, target, " ".join(training.joined.notes.warnings + notes.warnings))

    return run


@pytest.fixture(params=["folder", "server"])
def without(request, server, folder):
    """The weather, from a folder or a server, without some of its files."""

    def remove(*patterns):
        for path in [path for pattern in patterns for path in folder.glob(pattern)]:
            path.unlink()
            del server.files[path.name]
        return folder if request.param == "folder" else server.url

    return remove


def fetch(files, server, *more):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in STUDY.items()]
    return main(["fetch", *flags, "--monitors", str(files), "--weather", server.url, *more])


@pytest.mark.parametrize("name", ["sph", "vs"])
def test_a_missing_training_year_leaves_the_others(prepare, without, name):
    training, target, said = prepare(without(f"{name}_2022.nc"))
    assert training.covariates[HUMIDITY_MODEL] == ALL
    assert np.unique(training.rows.year).tolist() == [2021, 2022, 2023]
    rows = training.rows.complete(ALL)
    np.testing.assert_allclose(rows.column("sph"), np.repeat([0.010, 0.016], 61), atol=1e-5)
    np.testing.assert_allclose(target.column("sph"), 0.019, atol=1e-5)
    assert f"no {name} for 2022" in said


def test_a_target_year_without_humidity_or_wind_keeps_the_scenarios(prepare, without):
    training, target, said = prepare(without("sph_2024.nc", "vs_2024.nc"))
    assert len(training.rows.complete(ALL)) == 3 * 61
    assert len(target.select(ALL).day) == 61
    assert target.column("sph").mean() == pytest.approx((0.010 + 0.012 + 0.016) / 3, rel=0.01)
    np.testing.assert_allclose(target.column("vs"), 3, atol=1e-3)
    assert "sph is lacking on 61 day(s) of 2024" in said


def test_humidity_that_is_filled_in_follows_the_nights_as_it_did_in_training(prepare):
    table = station(HUMIDITY)
    lows = np.random.default_rng(0).uniform(10, 20, len(table))
    humidity = 0.01 * (1 + 0.06 * (lows - 15))
    known = table["date"] < "2024"
    table = table.assign(tmax=30.0, tmin=lows, sph=np.where(known, humidity, np.nan))
    _, target, _ = prepare(table)
    np.testing.assert_allclose(target.column("sph")[:, -1], humidity[~known], rtol=0.02)


@pytest.mark.parametrize("absent", ["vs_*", "vs_202[12].nc"])
def test_too_little_wind_costs_the_wind_alone(prepare, without, absent):
    training, _, said = prepare(without(absent))
    assert training.covariates[HUMIDITY_MODEL] == ALL[:3]
    assert len(training.rows.complete(ALL[:3])) == 3 * 61
    assert "do not hold the wind" in said


@pytest.mark.parametrize("absent", ["sph_*", "sph_202[123].nc"])
def test_humidity_that_is_not_there_gives_no_scenarios(prepare, without, absent):
    training, _, said = prepare(without(absent))
    assert HUMIDITY_MODEL not in training.covariates
    assert "no humidity scenarios" in said


@pytest.mark.parametrize(("absent", "refits"), [("sph_202[12].nc", None), ("sph_2022.nc", 2)])
def test_years_that_leave_a_fit_with_no_rows_stop_the_run(prepare, without, absent, refits):
    with pytest.raises(ozone.OzoneError, match=r"only for .*2023.*--humidity off"):
        prepare(without(absent), refits=refits)


def test_models_are_not_compared_on_different_years(files, folder):
    (folder / "sph_2023.nc").unlink()
    settings = ozone.Settings(**STUDY, monitors=files, weather=folder)
    with pytest.raises(ozone.OzoneError, match=r"no sph for 2023.*--train-years.*--humidity off"):
        prepare_training(settings, target=False)


def test_a_passing_fault_is_retried_and_a_lasting_one_stops(prepare, server, files):
    assert fetch(files, server, "--humidity", "off") == 0
    server.faults = [503] * 100
    with pytest.raises(DataError, match=r"sph_20.*503.*--humidity off"):
        prepare(server.url)
    server.faults = [503, 503, "drop"]
    assert len(prepare(server.url)[0].rows.complete(ALL)) == 3 * 61


def test_a_slow_answer_about_size_costs_nothing(prepare, server, files, monkeypatch):
    assert fetch(files, server, "--humidity", "off") == 0
    monkeypatch.setattr(transfer, "CONNECT_SECONDS", 0.4)
    monkeypatch.setattr(loopback._Handler, "do_HEAD", lambda handler: time.sleep(1))
    assert len(prepare(server.url)[0].rows.complete(ALL)) == 3 * 61


def test_offline_knows_what_is_unpublished_from_what_was_never_fetched(prepare, server, files):
    del server.files["sph_2022.nc"]
    assert fetch(files, server, "--humidity", "off") == 0
    with pytest.raises(DataError, match=r"--offline is set.*sph_.*--humidity off"):
        prepare(server.url, offline=True)
    assert fetch(files, server) == 0
    assert len(prepare(server.url, offline=True)[0].rows.complete(ALL)) == 2 * 61


def test_a_damaged_download_stops(prepare, server):
    server.files["sph_2022.nc"] = server.files["sph_2022.nc"][:-2000]
    with pytest.raises(DataError, match=r"sph_2022\.nc.*--humidity off"):
        prepare(server.url)


def test_a_file_that_is_still_packed_or_holds_impossible_values_stops(prepare, folder):
    packed = folder / "sph_2022.nc.gz"
    packed.write_bytes(b"\x1f\x8b")
    assert prepare(folder)[0].covariates[HUMIDITY_MODEL] == ALL
    (folder / "sph_2022.nc").unlink()
    with pytest.raises(DataError, match=r"sph_2022\.nc\.gz is named for sph.*--humidity off"):
        prepare(folder)
    packed.unlink()
    days = Season(6, 7).dates(2022)
    for value, cause in [(0.065, "impossible"), (np.nan, "No sph cell with data")]:
        synthetic.write_gridmet(folder, "sph", np.full((61, 8, 8), value), days, LAT, LON)
        with pytest.raises(DataError, match=f"{cause}.*--humidity off"):
            prepare(folder)
    assert HUMIDITY_MODEL not in prepare(folder, humidity="off")[0].covariates


def station(years, **columns):
    days = np.concatenate([Season(6, 7).dates(year) for year in years])
    return pd.DataFrame({"station": "A", "lat": 38.9, "lon": -77.0, "date": days, **columns})


def test_a_table_adds_its_years_of_humidity_to_grids_that_have_none(prepare, folder):
    _, target, _ = prepare([folder, station([2022], sph=0.011)])
    np.testing.assert_allclose(target.column("sph"), 0.019, atol=1e-5)
    for path in [*folder.glob("sph_*"), *folder.glob("vs_*")]:
        path.unlink()
    training, target, _ = prepare([folder, station([2022], sph=0.011)])
    assert len(training.rows.complete(ALL[:3])) == 61
    np.testing.assert_allclose(target.column("sph"), 0.011, atol=1e-6)


def test_a_stations_gaps_in_humidity_change_no_temperature(prepare):
    table = station(HUMIDITY)
    rng = np.random.default_rng(0)
    table["tmax (C)"] = rng.uniform(25, 35, len(table))
    table["sph"] = np.where(rng.random(len(table)) < 0.8, 0.01, np.nan)
    humid, humid_target, said = prepare(table)
    dry, dry_target, _ = prepare(table, humidity="off")
    assert (humid.weather.covariates, humid.weather.optional) == (("tmmx",), ("sph",))
    assert np.isnan(humid.rows.column("sph")).any() and "sph is lacking" in said
    np.testing.assert_array_equal(humid.rows.select(["tmmx"]).anomaly(), dry.rows.anomaly())
    np.testing.assert_array_equal(humid.past["weather"][..., :1], dry.past["weather"])
    np.testing.assert_array_equal(humid_target.column("tmmx"), dry_target.column("tmmx"))


def test_an_unreadable_column_of_humidity_stops(prepare):
    table = station(HUMIDITY, **{"tmax (C)": 30.0, "sph (furlongs)": 11})
    with pytest.raises(DataError, match=r"furlongs.*--humidity off"):
        prepare(table)
    assert prepare(table, humidity="off")[0].rows.covariates == ("tmmx",)
