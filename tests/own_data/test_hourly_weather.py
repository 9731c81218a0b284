"""Hourly tables of weather give each day's high, low, humidity and wind."""

import numpy as np
import pandas as pd
import pytest

from data_pipeline import DataError
from data_pipeline.options import Options
from data_pipeline.weather.station_tables import read_stations, taken_together
from ozone.prepare.checks import check_inputs
from ozone.prepare.preparation import prepare_training
from tests.data_pipeline.hourly_tables import DALLAS, airdata_table, in_zone

NAMES = ["tmmx", "tmmn", "sph", "vs"]
TIMES = pd.date_range("2022-07-01", periods=24 * 12, freq="h")
RANDOM = np.random.default_rng(0)
WARMTH = np.cos((TIMES.hour.to_numpy() - 15) * np.pi / 12)
CELSIUS = pd.Series(28 + 6 * WARMTH + RANDOM.normal(0, 1, len(TIMES)), TIMES).round(1)
DEW = pd.Series(RANDOM.uniform(12, 18, len(TIMES)), TIMES).round(1)
WIND = pd.Series(RANDOM.uniform(0, 8, len(TIMES)), TIMES).round(1)
UTC = in_zone(TIMES, "UTC")


def hectopascals(celsius):
    return 6.112 * np.exp(17.67 * celsius / (celsius + 243.5))


DAYS = pd.DataFrame(
    {
        "tmmx": CELSIUS.resample("D").max(),
        "tmmn": CELSIUS.resample("D").min(),
        "sph": (0.622 / (1013.25 / hectopascals(DEW) - 0.378)).resample("D").mean(),
        "vs": WIND.resample("D").mean(),
    }
)


def table(columns):
    place = {"station": "DAL", "lat": DALLAS[0], "lon": DALLAS[1]}
    return pd.DataFrame(place | {name: np.asarray(cells) for name, cells in columns.items()})


def read(*sources, names=NAMES, **options):
    tables = [one for source in sources for one in read_stations(source, names, Options(**options))]
    rows = pd.concat(one.rows for one in taken_together(tables))
    return rows.dropna(subset=names[0]).drop_duplicates().set_index("date")[names]


def assert_days(rows, expected=DAYS):
    assert list(rows.index) == list(expected.index)
    np.testing.assert_allclose(rows, expected[list(rows)], rtol=1e-4)


PLAIN = table({"time": TIMES, "Temp (C)": CELSIUS, "Dew point": DEW, "Wind speed (m/s)": WIND})
MESONET = table(
    {
        "valid": (UTC + pd.Timedelta("53min")).strftime("%Y-%m-%d %H:%M"),
        "tmpf": CELSIUS * 1.8 + 32,
        "dwpf": DEW * 1.8 + 32,
        "sknt": WIND * 3600 / 1852,
    }
)
NOAA = table(
    {
        "DATE": TIMES + pd.Timedelta("51min"),
        "HourlyDryBulbTemperature": CELSIUS,
        "HourlyDewPointTemperature": DEW,
        "HourlyWindSpeed": WIND,
        "DailyMaximumDryBulbTemperature": np.nan * WIND,
    }
)
RELATIVE = PLAIN.drop(columns="Dew point").assign(
    RH=(100 * hectopascals(DEW) / hectopascals(CELSIUS)).to_numpy()
)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (PLAIN, {}),
        (PLAIN.reset_index(names=""), {}),
        (RELATIVE, {}),
        (NOAA, {}),
        (MESONET, {"utc_offset": -6}),
        (PLAIN.assign(time=TIMES.date, hour=TIMES.hour + 1), {}),
        (PLAIN.melt(["station", "lat", "lon", "time"]), {}),
        (RELATIVE.melt(["station", "lat", "lon", "time"]), {}),
        (PLAIN.rename(columns={"Temp (C)": "Ta (C)"}), {"columns": {"tmmx": "Ta"}}),
    ],
)
def test_the_ways_that_hours_are_saved(source, options):
    assert_days(read(source, **options))


def test_times_in_utc_that_do_not_say_so_are_noticed():
    with pytest.raises(DataError, match="--clock utc"):
        read(MESONET)


def test_open_meteos_place_and_offset_stand_above_its_hours(tmp_path):
    path = tmp_path / "point.csv"
    place = "latitude,longitude,utc_offset_seconds,timezone\n32.8,-96.9,-18000,America/Chicago\n\n"
    rows = {"time": in_zone(TIMES).strftime("%Y-%m-%dT%H:%M"), "temperature_2m (°C)": CELSIUS}
    path.write_text(place + pd.DataFrame(rows).to_csv(index=False), "utf-8")
    assert_days(read(path, names=NAMES[:2]))


def test_epas_hourly_temperatures():
    hours = airdata_table(CELSIUS * 1.8 + 32, 62101, "Degrees Fahrenheit", 1)
    assert_days(read(hours.assign(**{"Parameter Name": "Outdoor Temperature"}), names=NAMES[:2]))


def test_a_day_that_two_files_share_is_whole():
    cut = 24 * 5 + 19
    assert_days(read(MESONET[:cut], MESONET[cut:], clock="utc", utc_offset=-6))


def test_extra_readings_in_an_hour_do_not_weigh_more():
    assert_days(read(pd.concat([PLAIN, PLAIN[14::24].assign(time=TIMES[14::24].shift(20, "min"))])))


@pytest.mark.parametrize(
    ("hours", "is_kept"), [((8, 11), True), ((13, 16), False), ((17, 24), False)]
)
def test_a_high_needs_18_hours_and_most_of_the_afternoon(hours, is_kept):
    highs = read(PLAIN.drop(range(48 + hours[0], 48 + hours[1])))["tmmx"]
    assert (pd.Timestamp("2022-07-03") in highs.index) == is_kept


def test_a_daily_value_repeated_on_each_hour_keeps_its_date():
    highs = (20.0 + UTC.day).to_numpy()
    rows = read(table({"time": UTC, "tmax (C)": highs}), names=["tmmx"])
    assert (rows["tmmx"] == 20 + rows.index.day).all()


@pytest.mark.parametrize(("heading", "mark"), [("temp_flag", "invalid"), ("Qualifier", "AN")])
def test_an_hour_that_is_marked_invalid_is_no_high(heading, mark):
    spoiled = PLAIN.assign(**{heading: ""})
    spoiled.loc[9, ["Temp (C)", heading]] = [48, mark]
    assert_days(read(spoiled, names=NAMES[:2]))


def test_two_instruments_under_one_name_are_refused():
    with pytest.raises(DataError, match="two instruments"):
        read(pd.concat([PLAIN, PLAIN.assign(**{"Temp (C)": CELSIUS.to_numpy() + 2})]))


def test_a_days_high_on_an_hour_of_another_date_is_refused():
    with pytest.raises(DataError, match="the day before's"):
        read(PLAIN.assign(time=UTC, tmax=CELSIUS.where(TIMES.hour == 23).to_numpy()), utc_offset=-6)


def test_a_daily_temperature_is_still_no_high():
    assert not read_stations(PLAIN[12::24], ["tmmx"], Options())


def test_a_run_joins_hourly_ozone_to_its_own_hourly_temperature(settings):
    times = pd.date_range("2021-05-01", "2023-10-01 23:00", freq="h")
    heat = np.random.default_rng(0).normal(0, 3, len(times) // 24).repeat(24)
    cycle = np.cos((times.hour.to_numpy() - 15) * np.pi / 12)
    hours = table({"time": times, "o3": 35 + 15 * cycle + 2 * heat, "temp": 22 + 5 * cycle + heat})
    for given in ({"weather": hours}, {"weather": (), "column": {"tmmx": "temp"}}):
        study = settings(monitors=hours, **given)
        rows = prepare_training(study, plan=check_inputs(study)).joined.table
        assert len(rows) == 2 * 153
        np.testing.assert_allclose(rows["tmmx"] - rows["tmmn"], 10, atol=1e-4)
        assert rows["value"].corr(rows["tmmx"]) > 0.99
