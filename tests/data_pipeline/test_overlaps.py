"""Several files for one variable: the order of their names must never decide a value."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from data_pipeline import DataError
from data_pipeline.weather.gridded import sample_weather
from ozone.cli.main import main

DAYS = pd.date_range("2023-07-01", periods=3)
LAT = 40 - np.arange(6) / 4
LON = -76.5 + np.arange(8) / 4
PLACE = pd.DataFrame({"lat": [39.1], "lon": -75.6, "date": DAYS[1]})


def write(path, celsius, lat=LAT, lon=LON, days=DAYS, name="t2m", **attrs):
    path.parent.mkdir(exist_ok=True)
    values = np.ones((len(days), len(lat), len(lon))) * celsius + 273.15
    axes = {"time": days, "lat": lat, "lon": lon}
    xr.DataArray(values, axes, name=name, attrs={"units": "K", **attrs}).to_netcdf(path)


@pytest.mark.parametrize(
    "other",
    [
        {},
        {"days": DAYS[1:]},
        {"lat": LAT[2:], "lon": LON[:5]},
        {"lat": LAT + 0.005},
        {"lat": 40 - np.arange(20) / 10, "lon": -76.5 + np.arange(20) / 10},
    ],
)
@pytest.mark.parametrize("name", ["t2m", "tmax"])
def test_two_values_for_one_place_and_day_are_refused(tmp_path, other, name):
    write(tmp_path / "a.nc", 20, name=name)
    write(tmp_path / "b.nc", 30, name=name, **other)
    with pytest.raises(DataError, match=rf"a\.nc and .*b\.nc both give tmmx.*HIGHS\.nc:{name}"):
        sample_weather(tmp_path, PLACE, columns={"tmmx": "t2m"})


def test_copies_that_differ_by_rounding_agree(tmp_path):
    write(tmp_path / "a.nc", 30.04, name="tmax")
    write(tmp_path / "b.nc", 30, name="tmax")
    assert sample_weather(tmp_path, PLACE)["tmmx"][0] == pytest.approx(30, abs=0.05)


def test_areas_that_adjoin_each_give_their_own_cells(tmp_path):
    west = np.where(LON <= -75.75, 1, np.nan)
    write(tmp_path / "a.nc", 20 * west, name="tmax")
    write(tmp_path / "b.nc", 30, lon=LON[4:], name="tmax")
    places = pd.DataFrame({"lat": 39.0, "lon": [-75.7, -75.55, -75.625], "date": DAYS[0]})
    found = sample_weather(tmp_path, places)["tmmx"].round(3).tolist()
    assert found[:2] == [20, 30]
    assert found[2] in (20, 30)


@pytest.mark.parametrize(("high", "low"), [("b.nc", "a.nc"), ("hot/*", "cold/*.nc")])
def test_each_file_can_be_given_its_role(tmp_path, high, low):
    write(tmp_path / "cold" / "a.nc", 20)
    write(tmp_path / "hot" / "b.nc", 30)
    found = sample_weather(tmp_path, PLACE, columns={"tmmx": f"{high}:t2m", "tmmn": f"{low}:t2m"})
    assert found.loc[0, ["tmmx", "tmmn"]].tolist() == pytest.approx([30, 20])


@pytest.mark.parametrize(
    ("file", "attrs"), [("t2m_daily-minimum.nc", {}), ("a.nc", {"cell_methods": "time: minimum"})]
)
def test_a_file_that_says_it_holds_lows_is_not_taken_for_highs(tmp_path, file, attrs):
    write(tmp_path / file, 20, **attrs)
    with pytest.raises(DataError, match="called tmmx by --column, and tmmn by the file"):
        sample_weather(tmp_path, PLACE, columns={"tmmx": "t2m"})


def test_inspect_refuses_the_pair_and_accepts_their_roles(tmp_path, capsys):
    write(tmp_path / "in" / "a.nc", 20)
    write(tmp_path / "in" / "b.nc", 30)
    inspect = ["inspect", str(tmp_path / "in"), "--column"]
    assert main([*inspect, "tmmx=t2m"]) == 1
    assert "HIGHS.nc:t2m" in capsys.readouterr().out
    assert main([*inspect, "tmmx=b.nc:t2m", "tmmn=a.nc:t2m"]) == 0
    assert "tmmx from t2m (K): 30 to 30" in capsys.readouterr().out
