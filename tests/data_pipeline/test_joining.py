"""The joined table: its values, its coverage checks and its cache."""

import json
import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from distributed import Client

from data_pipeline import DataError, Season, Sources
from data_pipeline.options import Options
from data_pipeline.pollutants import POLLUTANTS
from data_pipeline.synthetic import write_airdata, write_gridmet
from data_pipeline.weather import joining
from data_pipeline.weather.joining import training_table
from tests.data_pipeline.made import brute_force, fetched, own_table, write

LAT, LON = 40 - np.arange(8) / 24, -90 + np.arange(9) / 24
DAYS = pd.date_range("2019-11-01", "2020-02-29")
WINTER = Season(12, 1)
PLACES = {"170010001": (39.99, -89.99), "170010002": (39.86, -89.83), "170010003": (45.0, -90.0)}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """A winter across the new year: one site inland, one on a lake and one off the grid."""
    folder, rng = tmp_path_factory.mktemp("world"), np.random.default_rng(0)
    highs = 0.05 + rng.integers(0, 300, (len(DAYS), len(LAT), len(LON))) / 10
    highs[:, 2:5, 3:6] = np.nan
    monitors = pd.concat(
        own_table(DAYS, rng.integers(20, 80, len(DAYS)), site, *place).assign(name=f"No. {site}")
        for site, place in PLACES.items()
    )
    write_airdata(folder / "aqs", monitors)
    write_gridmet(folder / "gridmet", "tmmx", highs, DAYS, LAT, LON)
    write_gridmet(folder / "gridmet", "tmmn", highs - 8, DAYS, LAT, LON)
    inputs = fetched(Sources(folder / "aqs", folder / "gridmet"), WINTER, [2019])
    return inputs, monitors, highs


def join(
    inputs, season=WINTER, years=(2019,), *, exclude=None, cache_dir=None, client=None, **options
):
    return training_table(
        inputs,
        Options(**options),
        season,
        years,
        exclude=exclude,
        cache_dir=cache_dir,
        client=client,
    )


def assert_same(one, other):
    for part in ("table", "sites", "observed"):
        pd.testing.assert_frame_equal(getattr(one, part), getattr(other, part))
    assert one.notes.to_record() == other.notes.to_record()
    assert one.notes.inputs == other.notes.inputs


def test_the_join_equals_brute_force(world):
    inputs, monitors, highs = world
    expected = [
        (site, date, value, brute_force(highs[DAYS.get_loc(date)], LAT, LON, lat, lon))
        for site, date, lat, lon, value, _ in monitors.itertuples(index=False)
        if date.month in (12, 1) and lat < 41
    ]
    table = join(inputs).table
    assert table[["site", "date", "value"]].to_numpy().tolist() == [[*e[:3]] for e in expected]
    np.testing.assert_allclose(table["tmmx"], [e[3] for e in expected], atol=1e-4)
    np.testing.assert_allclose(table["tmmn"], [e[3] - 8 for e in expected], atol=1e-4)


def test_rows_out_of_season_or_without_weather_are_named_by_file_and_line(world, tmp_path):
    inputs, monitors, _ = world
    near = monitors[(monitors["lat"] < 41) & monitors["date"].dt.month.isin([12, 1])]
    late = own_table(DAYS[[40, -1, 0]], [50, 51, 52], "B", *PLACES["170010001"])
    far = own_table(DAYS[[0, 50, 49]], [50, 51, 52], "A", *PLACES["170010003"])
    files = [
        write(tmp_path / f"{name}.csv", table.to_csv(index=False))
        for name, table in {"near": near, "late": late, "far": far}.items()
    ]
    joined = join(replace(inputs, monitors=files))
    assert joined.notes.first_dropped == {
        joining.OUT_OF_SEASON: f"{files[1]}, line 3",
        joining.NO_WEATHER: f"{files[2]}, line 3",
    }
    assert joined.table.index.equals(pd.RangeIndex(len(near) + 1))


def test_the_record_accounts_for_every_row(world):
    inputs, monitors, _ = world
    joined = join(inputs)
    record = json.loads(json.dumps(joined.notes.to_record()))
    assert record["dropped"] == {joining.OUT_OF_SEASON: 3 * 59, joining.NO_WEATHER: 62}
    assert any("left out: 170010003" in warning for warning in record["warnings"])
    assert "Synthetic" in joined.notes.titles[0] and "Synthetic" in joined.notes.labels[0]
    assert joined.sites["name"].tolist() == ["No. 170010001", "No. 170010002"]
    assert len(joined.observed) == len(monitors)
    autumn = "site == '170010001' and date < '2020'"
    observed = joined.observed.query(autumn)["value"].tolist()
    assert len(observed) == 61 and observed == monitors.query(autumn)["value"].tolist()


def test_a_cluster_gives_the_same_table_and_the_same_errors(world, tmp_path):
    inputs = world[0]
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, threads_per_worker=1, **local) as client:
        assert_same(join(inputs, client=client), join(inputs))
        with pytest.raises(DataError, match="is empty"):
            join(replace(inputs, monitors=[write(tmp_path / "a.csv", "")]), client=client)


@pytest.mark.parametrize(
    ("last", "message"),
    [("2019-12-31", "no ozone data for 2020"), ("2020-01-31", "no ozone data in February")],
)
def test_monitors_that_stop_early_are_refused(world, last, message):
    inputs, monitors, _ = world
    with pytest.raises(DataError, match=message):
        join(replace(inputs, monitors=[monitors[monitors["date"] <= last]]), Season(12, 2))


@pytest.mark.parametrize("last", ["2020-01-10", "2020-01-29"])
def test_monitors_that_stop_within_the_last_month_are_reported(world, last):
    inputs, monitors, _ = world
    joined = join(replace(inputs, monitors=[monitors[monitors["date"] <= last]]))
    assert f"2019 is partial: the records stop on {last}" in " ".join(joined.notes.warnings)


def test_a_whole_season_sampled_one_day_in_six_is_not_partial(world):
    inputs, monitors, _ = world
    joined = join(replace(inputs, monitors=[monitors[monitors["date"].isin(DAYS[::6])]]))
    assert not any("partial" in warning for warning in joined.notes.warnings)


def test_what_is_missing_is_found_before_any_join(world):
    sources = Sources(world[0].monitors, world[0].grids)
    with pytest.raises(DataError, match=r"no ozone data for 2018.*--train-years"):
        fetched(sources, WINTER, [2018, 2019])
    with pytest.raises(DataError, match=r"Add tmmx_2020\.nc, tmmx_2021\.nc"):
        fetched(sources, WINTER, [2019], 2020)
    with pytest.raises(DataError, match="but no rmin"):
        fetched(sources, WINTER, [2019], variables=["tmmx", "rmin"])


def test_weather_for_another_area_is_refused(world):
    with pytest.raises(DataError, match="No tmmx cell with data is near"):
        join(replace(world[0], monitors=[own_table(DAYS, 30 + DAYS.day)]))


def test_a_repeat_comes_from_the_cache_unchanged(world, tmp_path, caplog):
    first = join(world[0], cache_dir=tmp_path)
    caplog.clear()
    with caplog.at_level(logging.DEBUG, "data_pipeline"):
        assert_same(join(world[0], cache_dir=tmp_path), first)
    assert caplog.messages == ["Using the joined table from the cache"]


def test_the_cache_is_keyed_by_content_and_by_every_setting(world, tmp_path):
    inputs, monitors, _ = world
    file = write(tmp_path / "own.csv", monitors.assign(event_type="None").to_csv(index=False))
    inputs = replace(inputs, monitors=[file])
    highs_alone = fetched(Sources(file, inputs.grids), WINTER, [2019], variables=["tmmx"])
    changes = [{}, {"season": Season(12, 12)}, {"inputs": highs_alone}, {"events": "drop-flagged"}]
    changes += [{"exclude": pd.DataFrame({"date": [day]})} for day in ("2019-12-01", "2019-12-02")]
    changes += [{"pollutant": POLLUTANTS["no2"]}, {"unit": "ppb"}, {"date_order": "dmy"}]
    changes += [{"columns": {"value": "value"}}, {"position": (40, -90)}]
    for change in changes:
        join(**{"inputs": inputs} | change, cache_dir=tmp_path)
    assert len(list(tmp_path.glob("tables/v*.observed.parquet"))) == len(changes)
    write(file, monitors.assign(value=33 + 10 * (monitors.index % 2)).to_csv(index=False))
    assert set(join(inputs, cache_dir=tmp_path).table["value"]) == {33, 43}


def test_a_damaged_cache_or_one_of_another_version_is_rebuilt(world, tmp_path, monkeypatch):
    first = join(world[0], cache_dir=tmp_path)
    (path,) = [p for p in tmp_path.glob("tables/v*") if "observed" not in p.name]
    whole = path.read_bytes()
    for damaged in (whole[:-20], whole[:400] + bytes(200) + whole[600:]):
        assert joining.load(write(path, damaged)) is None
        assert_same(join(world[0], cache_dir=tmp_path), first)
    assert joining.load(path) is not None
    monkeypatch.setattr(joining, "FORMAT_VERSION", joining.FORMAT_VERSION + 1)
    assert_same(join(world[0], cache_dir=tmp_path), first)
    assert len(list(tmp_path.glob("tables/v*.observed.parquet"))) == 2


def test_a_cache_that_cannot_be_written_only_warns(world, tmp_path):
    joined = join(world[0], cache_dir=write(tmp_path / "a file", ""))
    assert len(joined.table) == 124
    assert "not cached" in joined.notes.warnings[0]
