"""Studies whose weather or covariates come from tables."""

import numpy as np
import pandas as pd
import pytest

import ozone
from benchmarks import stations as benchmark
from data_pipeline import DataError
from data_pipeline.monitors import reading
from data_pipeline.synthetic import write_gridmet
from data_pipeline.weather import gridded
from ozone.cli.main import main
from ozone.prepare.checks import check_inputs
from ozone.prepare.preparation import prepare_target, prepare_training
from ozone.store.record import describe

LAT, LON = np.arange(38, 42.6, 0.5), np.arange(-85.5, -80, 0.5)


def celsius(stations, number):
    own = stations[stations["STATION"] == f"USW0000000{number}"]
    return (own.set_index("DATE")["TMAX"] - 32) / 1.8


def highs_at(training, site):
    return training.joined.table.query("site == @site").set_index("date")["tmmx"]


@pytest.fixture(scope="module")
def grids(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grids")
    days = pd.date_range("2021-05-01", "2023-09-30")
    highs = np.random.default_rng(0).uniform(20, 30, (len(days), len(LAT), len(LON)))
    for name, values in {"tmmx": highs, "tmmn": highs - 9, "sph": highs / 3000}.items():
        write_gridmet(folder, name, values, days, LAT, LON)
    return folder


def test_a_planted_slope_is_recovered_with_and_without_its_confounder_held():
    assert benchmark.errors(seed=0, years=5).abs().max(axis=None) < 0.25


def test_each_monitor_keeps_to_its_nearest_station_and_cells_end_at_the_reach(settings, tables):
    study = settings(region="Ohio", station_km=30)
    training = prepare_training(study)
    for number in range(4):
        found, own = highs_at(training, f"Site {number}"), celsius(tables[1], number)
        wanted = own[(own.index.year < 2023) & own.index.month.isin(range(5, 10))]
        assert found.index.tolist() == wanted.index.tolist()
        np.testing.assert_allclose(found, wanted, atol=1e-4)
    target, _, notes = prepare_target(study, training)
    lat, lon = np.array(benchmark.PLACES).T[:, None] + [[[0.1]], [[0]]]
    cells = training.cells
    east = (cells.lon[:, None] - lon) * np.cos(np.radians(lat))
    km = 111.2 * np.hypot(cells.lat[:, None] - lat, east).min(axis=1)
    mapped = np.isfinite(target.weather[:, : len(cells)]).all(axis=(0, 2))
    assert mapped[km < 29.5].all() and not mapped[km > 30.5].any()
    assert "nearest day of that month" in notes.warnings[-1]


def test_a_station_with_a_thin_record_yields_to_a_farther_one(settings, tables):
    thin = tables[1].query("STATION == 'USW00000000' and DATE.dt.year == 2021")
    thin = thin.assign(STATION="US1OHFR0001", LATITUDE=39.97, TMAX=thin["TMAX"] + 9)
    found = highs_at(prepare_training(settings(weather=[tables[1], thin])), "Site 0")
    np.testing.assert_allclose(found, celsius(tables[1], 0)[found.index], atol=1e-4)


def test_monitors_out_of_reach_are_named(settings, tables):
    one = tables[1].query("STATION == 'USW00000000'")
    training = prepare_training(settings(weather=one))
    assert training.grid.region.name == "Ohio within 50 km of the weather station"
    assert "left out: Site 1, Site 2, Site 3" in training.joined.notes.warnings[0]
    with pytest.raises(DataError, match=r"nearest is 11 km away.*--station-km"):
        prepare_training(settings(weather=one, station_km=5))


def test_a_few_monitors_may_be_down_for_a_month_or_a_year(settings, tables):
    site = tables[0].query("site == 'Site 0' and date.dt.year != 2022")
    site = site[site["date"].dt.strftime("%Y-%m") != "2021-08"]
    training = prepare_training(settings(monitors=site, train_years="2021-2023", humidity="off"))
    assert training.joined.notes.warnings == [
        "There is no ozone data in August of 2021.",
        "There is no ozone data in 2022.",
    ]
    with pytest.raises(DataError, match=r"lack tmmx, tmmn on 100%.*in 2022"):
        weather = tables[1].query("DATE.dt.year != 2022")
        prepare_training(settings(weather=weather, train_years="2021-2023"))


def test_flags_that_change_the_reading_are_in_the_caches_keys(settings, tables):
    both = tables[1].assign(Other=tables[1]["TMAX"] + 9)
    first = prepare_training(settings(weather=both))
    second = prepare_training(settings(weather=both, column="tmmx=Other"))
    for part in (lambda t: t.rows.column("tmmx"), lambda t: t.cells.normal[:, 0, 0]):
        assert np.nanmean(part(second) - part(first)) == pytest.approx(5, abs=1e-3)


def test_a_monitor_s_covariate_joins_grids_and_is_not_lent_to_a_neighbour(settings, tables, grids):
    monitors = tables[0].query("date < '2023'")
    twin = monitors.query("site == 'Site 0'").assign(site="Twin", NOx=lambda t: t["NOx"] + 7)
    bare = twin.drop(columns="NOx").assign(site="Bare")
    study = settings(monitors=[monitors, twin, bare], weather=grids, covariates="nox")
    training = prepare_training(study)
    means = training.joined.table.groupby("site")["nox"].mean()
    assert means["Twin"] - means["Site 0"] == pytest.approx(7, abs=1e-3) and "Bare" not in means
    target, _, notes = prepare_target(study, training)
    assert target.cells_without_weather == 0 and "usual value" in notes.warnings[0]
    assert abs(target.column("nox") - 20).max() < 12


def test_grids_are_described_and_hashed_once_and_credited(settings, grids, monkeypatch):
    calls = []
    for module, name in ((gridded, "weather_grids"), (reading, "fingerprint")):
        real = getattr(module, name)
        counted = lambda path, *more, f=real: calls.append((f, path)) or f(path, *more)  # noqa: E731
        monkeypatch.setattr(module, name, counted)
    study = settings(weather=grids)
    training = prepare_training(study, plan=check_inputs(study))
    record = describe(study, training, "", prepare_target(study, training)[2])
    assert len(calls) == len(set(calls)) == 2 * 9
    assert len(record["inputs"]) == 1 + 9
    assert record["exceedances_outside_season"] > 0
    assert "EPA" not in record["credits"][0] and "Abatzoglou" not in record["credits"][1]


def test_files_of_the_season_alone_claim_nothing_of_other_months(settings, tables):
    study = settings(monitors=tables[0].query("5 <= date.dt.month <= 9"))
    assert describe(study, prepare_training(study), "")["exceedances_outside_season"] is None


def test_one_site_with_highs_alone_goes_from_its_file_to_a_report(
    tables, cluster, tmp_path, capsys
):
    site = tables[0].query("site == 'Site 0'").set_index("date")
    high = celsius(tables[1], 0) * 1.8 + 32
    table = pd.DataFrame({"MDA8": site["ozone"], "High": high, "Smoke?": site["NOx"] > 25})
    table.rename_axis("Date").to_csv(tmp_path / "site.csv")
    flags = "--year 2023 --train-years 2021-2023 --position 39.96 -83 --covariates smoke --offline"
    flags += " --refits 0 --epochs 60 --quantiles 0.5 --no-figures"
    out = ["--monitors", str(tmp_path / "site.csv"), "--out", str(tmp_path / "out")]
    assert main(["run", *flags.split(), *out], client=cluster) == 0
    assert "tmmx from High (°F" in capsys.readouterr().err
    study = ozone.load(tmp_path / "out")
    assert study.record["variables"] == ["tmmx", "smoke"]
    assert "the user's table site.csv" in study.record["credits"][1]
    assert "site.csv" in (study.path / "report.html").read_text(encoding="utf-8")
    overall = study.table("sites").query("period == 'Overall' and model == 'silu-resnet'")
    assert 1.2 < overall["change"].item() < 2.5
    day = {"lat": 39.96, "lon": -83, "date": "2023-07-15", "tmmx": 30}
    clear, smoky = study.predict(pd.DataFrame(day | {"smoke": [0, 1]}))[0.5]
    assert smoky > clear + 2


@pytest.mark.parametrize(
    ("name", "more", "rows", "value", "high"),
    [
        ("colorado_springs", {}, 1475, 55.451, 27.995),
        ("colorado_springs", {"season": "1-12", "year": 2022}, 3416, 48.390, 18.905),
        (
            "smokelyze_maine_230031100.csv",
            {"season": "4-9", "train_years": "2019-2023"},
            714,
            None,
            None,
        ),
        (
            "smokelyze_salt_lake_490353006.csv",
            {"position": "40.736 -111.872", "train_years": "2006-2022", "year": 2022},
            2346,  # without 71 days that were filled with the month's mean
            55.416,
            None,
        ),
    ],
)
def test_researchers_files_as_saved(settings, samples, name, more, rows, value, high):
    files = {"monitors": samples / name, "weather": samples / name if high else ()}
    study = settings(**{"train_years": "2018-2022"} | files | more)
    training = prepare_training(study, plan=check_inputs(study))
    table = training.joined.table
    assert len(table) == rows
    assert value is None or table["value"].mean() == pytest.approx(value, abs=1e-3)
    whole = training.plan.tables[0].rows["tmmx"].mean()
    expected = high or {714: 17.087, 2346: 29.751}[rows]
    assert (table["tmmx"].mean() if high else whole) == pytest.approx(expected, abs=1e-3)
    assert not any("shifted" in text or "unit" in text for text in training.joined.notes.warnings)
