"""A day that ends in the morning holds the high of the day before, and the low of its own."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from data_pipeline import DataError
from data_pipeline.options import Options
from data_pipeline.weather.gridded import sample_weather
from data_pipeline.weather.station_tables import read_stations

DAYS = pd.date_range("2022-07-10", periods=5)
HIGHS = [30.0, 31, 38, 33, 34]
LOWS = [20.0, 21, 25, 23, 24]
TABLE = pd.DataFrame({"date": DAYS, "tmax (C)": HIGHS, "tmin (C)": LOWS})
AS_DATED = "07-12"
MOVED = "07-11"
PRISM = "PRISM day definition: 24 hours ending at 1200 UTC on the day shown"
DECLARATIONS = [
    (PRISM, MOVED),
    ("Each value is the 24-hour period ending in the early morning of the specified day", MOVED),
    ("Time of observation: 0700", MOVED),
    ("Instruments are read daily at 7 a.m. local time", MOVED),
    ("The day ends at 12Z", MOVED),
    ("Observation time: 5 pm", AS_DATED),
    ("Days ending at midnight, Mountain Standard Time (7 UTC the next calendar day)", AS_DATED),
    ("Daily summary for the period ending 7 August", AS_DATED),
    ("Our roof", AS_DATED),
]
UNCLEAR = ["Extracted from PRISM", "24 hours ending at 1200 UTC on the following day", "12Z to 12Z"]


def read(source, names=("tmmx", "tmmn"), **options):
    (table,) = read_stations(source, names, Options(position=(39, -75.5), **options))
    return table.rows


def hottest(rows):
    """The date of the highest high, once the highest low is seen to have kept its own."""
    assert f"{rows['date'][rows['tmmn'].idxmax()]:%m-%d}" == AS_DATED
    return f"{rows['date'][rows['tmmx'].idxmax()]:%m-%d}"


def from_csv(folder, title, **options):
    (folder / "a.csv").write_text(f"Weather\n{title}\n{TABLE.to_csv(index=False)}")
    return read(folder / "a.csv", **options)


def from_workbook(folder, title, **options):
    with pd.ExcelWriter(folder / "a.xlsx") as book:
        pd.DataFrame([title]).to_excel(book, header=False, index=False)
        TABLE.to_excel(book, startrow=2, index=False)
    return read(folder / "a.xlsx", **options)


def grid(comment=""):
    attrs = {"units": "degC", "comment": comment}
    columns = {"tmax": HIGHS, "tmin": LOWS}
    dims = ("time", "lat", "lon")
    fields = {name: (dims, np.reshape(v, (-1, 1, 1)), attrs) for name, v in columns.items()}
    return xr.Dataset(fields, {"time": DAYS, "lat": [39.0], "lon": [-75.5]})


def sampled(folder, dataset, **options):
    dataset.to_netcdf(folder / "a.nc")
    days = pd.DataFrame({"lat": 39, "lon": -75.5, "date": DAYS})
    return sample_weather(folder / "a.nc", days, **options)


def from_variable(folder, title, **options):
    return sampled(folder, grid(title), **options)


def from_dataset(folder, title, **options):
    return sampled(folder, grid().assign_attrs(note=title), **options)


FORMS = [from_csv, from_workbook, from_variable, from_dataset]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("title", "date"), DECLARATIONS)
def test_what_a_file_declares_dates_its_highs(form, title, date, tmp_path):
    assert hottest(form(tmp_path, title)) == date


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("title", UNCLEAR)
def test_a_hint_of_the_morning_stops_until_the_flag_settles_it(form, title, tmp_path):
    with pytest.raises(DataError, match="--weather-day-ends morning"):
        form(tmp_path, title)
    assert hottest(form(tmp_path, title, day_ends="morning")) == MOVED
    assert hottest(form(tmp_path, title, day_ends="midnight")) == AS_DATED


@pytest.mark.parametrize("form", FORMS)
def test_the_flag_neither_repeats_nor_undoes_what_a_file_declares(form, tmp_path):
    assert hottest(form(tmp_path, PRISM, day_ends="morning")) == MOVED
    assert hottest(form(tmp_path, PRISM, day_ends="midnight")) == MOVED
    assert hottest(form(tmp_path, "Days end at midnight", day_ends="morning")) == AS_DATED


@pytest.mark.parametrize("hour", [11, 12, 15])
def test_time_bounds_that_end_in_the_morning(hour, tmp_path):
    ends = np.arange(5) * 24 + hour
    time = ("time", ends, {"units": "hours since 2022-07-10", "bounds": "edges"})
    dataset = (
        grid().assign_coords(time=time).assign(edges=(("time", "two"), np.c_[ends - 24, ends]))
    )
    assert hottest(sampled(tmp_path, dataset)) == MOVED


@pytest.mark.parametrize(
    ("column", "date"),
    [
        ({"OBS_TIME": 700}, MOVED),
        ({"Time of Observation": ["0800", "", "9999", "0800", "0800"]}, MOVED),
        ({"observation time": "7:30 AM"}, MOVED),
        ({"obs_time": [np.nan, 600, np.nan, 600, 600]}, MOVED),
        ({"obs time (UTC)": "1400"}, MOVED),
        ({"TMAX_ATTRIBUTES": ",,7,0700"}, MOVED),
        ({"obs time (UTC)": "0600"}, AS_DATED),
        ({"OBS_TIME": "7:00 PM"}, AS_DATED),
        ({"TMAX_ATTRIBUTES": ",,W,2400"}, AS_DATED),
    ],
)
def test_a_time_of_observation_dates_the_high(column, date):
    assert hottest(read(TABLE.assign(**column))) == date


@pytest.mark.parametrize("time", ["early", "99:99"])
def test_a_time_that_cannot_be_read_is_refused(time):
    with pytest.raises(DataError, match="time of observation"):
        read(TABLE.assign(obs_time=time))


def test_an_observer_who_changes_to_the_morning_has_one_high_a_day():
    rows = read(TABLE.assign(obs_time=[2400, 2400, 700, 700, 700]))
    assert rows["date"].tolist() == DAYS.tolist()
    np.testing.assert_array_equal(rows["tmmx"], [30, 31, 33, 34, np.nan])


def test_the_days_means_move_with_the_high_and_a_users_covariate_stays():
    table = TABLE.assign(obs_time=700, sph=[0.01, 0.01, 0.02, 0.01, 0.01], NOx=[1, 1, 9, 1, 1])
    peaks = read(table, ["tmmx", "sph", "NOx"]).set_index("date")[["sph", "NOx"]].idxmax()
    assert peaks.dt.strftime("%m-%d").tolist() == [MOVED, AS_DATED]


def test_a_volunteer_with_no_time_stops_and_the_flag_leaves_airports_alone():
    names = {"USC00070001": 39.0, "USW00013707": 39.2}
    table = pd.concat(TABLE.assign(station=name, lat=names[name], lon=-75.5) for name in names)
    with pytest.raises(DataError, match=r"USC00070001.*--weather-day-ends"):
        read(table)
    rows = read(table, day_ends="morning")
    assert [hottest(own) for _, own in rows.groupby("station")] == [MOVED, AS_DATED]
