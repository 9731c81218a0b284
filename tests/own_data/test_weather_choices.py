"""What a study does with weather that is late, doubtful, split between files or of no use."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozone
from data_pipeline import DataError
from ozone.prepare.checks import check_inputs
from ozone.prepare.preparation import prepare_training


@pytest.fixture
def late(tables):
    """The stations as volunteers would report them, with each high dated the next morning."""
    stations = tables[1].assign(STATION=tables[1]["STATION"].str.replace("USW", "Farm "))
    highs = stations.drop(columns="TMIN").assign(DATE=stations["DATE"] + pd.Timedelta(days=1))
    return stations.drop(columns="TMAX").merge(highs, how="outer")


def test_morning_readings_give_the_rows_of_midnight_ones(settings, late):
    right = prepare_training(settings()).joined.table
    with pytest.raises(ozone.OzoneError, match=r"shifted by 1 day.*--weather-day-ends morning"):
        prepare_training(settings(weather=late))
    for changes in (
        {"weather": late, "weather_day_ends": "morning"},
        {"weather": late.assign(OBS_TIME="0700")},
    ):
        training = prepare_training(settings(**changes))
        pd.testing.assert_frame_equal(training.joined.table, right)
        assert "moved to the day before" in training.weather.notes.readings[0]


def test_a_morning_flag_that_moves_nothing_is_refused(settings):
    with pytest.raises(DataError, match="applies to none"):
        check_inputs(settings(weather_day_ends="morning"))


def test_highs_and_lows_may_be_in_two_tables(settings, tables):
    stations = tables[1].rename(columns={"TMIN": "TMIN (F)"})
    apart = [stations.drop(columns="TMIN (F)"), stations.drop(columns="TMAX")]
    together = prepare_training(settings()).joined.table
    pd.testing.assert_frame_equal(prepare_training(settings(weather=apart)).joined.table, together)


def test_two_stations_at_one_position_must_agree(settings, tables):
    twin = tables[1].assign(STATION="Twin " + tables[1]["STATION"], TMAX=tables[1]["TMAX"] + 5)
    with pytest.raises(DataError, match="are at one position"):
        check_inputs(settings(weather=[tables[1], twin]))


def test_a_table_with_no_known_column_is_refused(settings, tables):
    unknown = tables[1].rename(columns={"TMAX": "hot", "TMIN": "cold"})
    with pytest.raises(DataError, match=r"no known column of weather.*hot, cold.*--column"):
        check_inputs(settings(weather=[tables[1], unknown]))


def write(path, name, celsius, calendar="standard"):
    days = xr.date_range("2021-05-01", "2023-09-30", calendar=calendar)
    axes = {"time": days, "lat": np.arange(38.0, 43), "lon": np.arange(-86.0, -79)}
    values = celsius + np.random.default_rng(0).uniform(0, 1, (len(days), 5, 7))
    xr.DataArray(values, axes, name=name, attrs={"units": "degC"}).to_netcdf(path)


def test_a_study_takes_each_file_in_its_role(settings, tmp_path):
    write(tmp_path / "a.nc", "t2m", 15)
    write(tmp_path / "b.nc", "t2m", 30)
    (tmp_path / "notes.txt").write_text("Downloaded in May")
    study = settings(weather=tmp_path, column=["tmmx=b.nc:t2m", "tmmn=a.nc:t2m"], humidity="off")
    joined = prepare_training(study, plan=check_inputs(study)).joined
    assert joined.table[["tmmx", "tmmn"]].mean().tolist() == pytest.approx([30.5, 15.5], abs=0.1)
    assert joined.notes.warnings == []
    assert "notes.txt" in joined.notes.readings[0]


@pytest.mark.parametrize(
    ("name", "calendar", "doubt"),
    [("tas", "standard", "mean temperature"), ("tasmax", "noleap", "climate model's calendar")],
)
def test_what_monitors_did_not_see_stops_a_study(settings, tmp_path, name, calendar, doubt):
    write(tmp_path / "a.nc", name, 30, calendar)
    write(tmp_path / "b.nc", "tmin", 15)
    study = {"weather": tmp_path, "column": f"tmmx={name}"}
    with pytest.raises(DataError, match=f"{doubt}.*--implausible warn"):
        prepare_training(settings(**study))
    record = prepare_training(settings(**study, implausible="warn")).joined.notes.to_record()
    assert doubt in record["warnings"][0]


def test_the_months_of_layers_keep_their_order_through_the_record():
    given = ozone.Settings(year=2025, warming="a.nc", warming_months=["11-2", "July"])
    assert given.warming_months == (11, 12, 1, 2, 7)
    assert ozone.Settings(**given.to_record()).warming_months == given.warming_months
    for months in ("6 6", "13"):
        with pytest.raises(ozone.OzoneError, match="--warming-months"):
            ozone.Settings(year=2025, warming="a.nc", warming_months=months)
