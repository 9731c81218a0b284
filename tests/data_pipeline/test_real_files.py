"""Real files, against answers worked out independently."""

import pandas as pd
import pytest

from data_pipeline import DataError, Season, Sources
from data_pipeline.monitors.reading import read_monitors
from data_pipeline.options import Options
from data_pipeline.weather.gridded import sample_weather
from data_pipeline.weather.joining import training_table
from tests.data_pipeline.made import fetched, points

CINCINNATI = (39.1286, -84.5041)


@pytest.mark.parametrize(
    ("file", "pollutant", "site_days", "sites", "mean"),
    [
        ("daily_88101_2014.zip", "pm25", 183_738, 930, 8.613),
        ("airdata_six_pollutants.csv", "ozone", 5, 1, 34.0),
        ("airdata_six_pollutants.csv", "no2", 5, 1, 24.42),
        ("airdata_six_pollutants.csv", "pm25", 5, 1, 9.76),
        ("airdata_ozone_ny_2022_saved_by_r.csv", "ozone", 7_506, 30, 39.805),
        ("airdata_pm25_nc_saved_by_r.csv", "pm25", 84, 3, 7.59),
        ("download_ozone_nc_2019_old_header.csv", "ozone", 10_592, 38, 43.315),
        ("download_ozone_nc_2017_saved_by_excel.csv", "ozone", 10_219, 40, 42.106),
        ("download_ozone_ma_2024_new_header.csv", "ozone", 6_188, 19, 37.364),
        ("download_pm25_va_2023_new_header.csv", "pm25", 4_641, 19, 8.567),
        ("api_ozone.json", "ozone", 10, 5, 57.5),
        ("api_no2.json", "no2", 2, 2, 11.5),
        ("api_pm25.json", "pm25", 59, 1, 10.125),
        ("../../conus-2005-2014/aqs/daily_44201_2013.zip", "ozone", 339_742, 1_180, 41.248),
    ],
)
def test_monitor_samples(real, file, pollutant, site_days, sites, mean):
    table = read_monitors(real / "samples" / "aqs" / file, pollutant)
    assert (len(table), table["site"].nunique()) == (site_days, sites)
    assert table["value"].mean() == pytest.approx(mean, abs=5e-4)
    assert (table["site"].str.len() == 9).all()
    assert table.attrs["rows_read"] - sum(table.attrs["dropped"].values()) == site_days


@pytest.mark.parametrize(
    ("pattern", "date", "expected"),
    [
        ("thredds_*.nc", "2010-05-22", {"tmmx": 25.35, "tmmn": 14.45}),
        ("one_day_*.nc", "2019-01-21", {"tmmx": -7.45}),
        ("terra_crop_tmmx_2024.nc", "2024-07-15", {"tmmx": 34.35}),
    ],
)
def test_weather_samples(real, pattern, date, expected):
    files = list((real / "samples" / "gridmet").glob(pattern))
    found = sample_weather(files, points(*CINCINNATI, date)).drop(columns=["lat", "lon", "date"])
    assert found.iloc[0].to_dict() == pytest.approx(expected, abs=1e-3)


def test_the_broken_crop_is_refused_with_both_causes(real):
    file = real / "samples" / "gridmet" / "terra_crop_broken_tmmx_2024.nc"
    with pytest.raises(DataError, match=r"no dates.*stored as text"):
        sample_weather(file, points(*CINCINNATI, "2024-07-15"))


def test_places_off_the_true_grid_have_no_weather(real):
    file = real / "samples" / "gridmet" / "one_day_tmmx_2019-01-21.nc"
    places = points([55, 10, 24.555, 25.79], [-95, -80.5, -81.78, -80.11], "2019-01-21")
    assert sample_weather(file, places)["tmmx"].isna().tolist() == [True, True, True, False]


def test_the_national_study(real):
    study = real / "conus-2005-2014"
    season = Season(5, 9)
    years = range(2005, 2014)
    inputs = fetched(Sources(study / "aqs", study / "gridmet"), season, years, 2014)
    joined = training_table(inputs, Options(), season, years)
    table, record = joined.table, joined.notes.to_record()
    assert (record["rows_read"], len(joined.sites)) == (2_947_922, 1_455)
    assert record["rows_read"] - sum(record["dropped"].values()) == len(table)
    means = table[["tmmx", "tmmn"]].astype(float).mean().tolist()
    assert means == pytest.approx([28.17, 16.04], abs=5e-3)

    # The independent answers keep the days of stuck monitors, as read_monitors does by default.
    reported = read_monitors(inputs.monitors)
    reported = reported[
        season.contains(reported["date"]) & reported["site"].isin(table["site"].unique())
    ]
    assert len(reported) == 1_478_997
    assert reported["value"].mean() == pytest.approx(47.482, abs=5e-4)

    periods = pd.DataFrame(record["stuck_periods"])
    days = reported.reset_index().merge(periods, on="site")
    stuck = days.loc[days["date"].between(days["first"], days["last"]), "index"]
    sound = reported.drop(stuck).reset_index(drop=True)
    pd.testing.assert_frame_equal(table[sound.columns], sound)
    assert len(stuck) == 248
    assert periods.nlargest(2, "days")["site"].tolist() == ["120990020", "120990009"]
