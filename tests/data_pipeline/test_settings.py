"""Seasons, pollutants and the package's front door."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from data_pipeline import POLLUTANTS, DataError, Pollutant, Season, Sources


@pytest.mark.parametrize(
    ("text", "months"),
    [("5-9", (5, 6, 7, 8, 9)), ("Nov to February", (11, 12, 1, 2)), (" 7 ", (7,))],
)
def test_seasons_as_typed(text, months):
    assert Season.parse(text).months == months


@pytest.mark.parametrize("text", ["", "0-9", "5-13", "5-7-9", "ju", "summer"])
def test_bad_seasons(text):
    with pytest.raises(DataError, match="like 5-9"):
        Season.parse(text)


def test_a_winter_belongs_to_the_year_it_starts_in():
    winter, dates = (Season(11, 2), pd.to_datetime(["2019-11-01", "2020-02-29", "2020-03-01"]))
    assert winter.dates(2019)[[0, -1]].tolist() == dates[:2].tolist()
    assert winter.contains(dates).tolist() == [True, True, False]
    assert winter.year_of(dates).tolist() == [2019] * 3
    assert winter.day_of(dates).tolist() == [0, 120, 121]


@pytest.mark.parametrize(
    ("name", "standard", "threshold", "season"),
    [
        ("ozone", 70, 3, "5-9"),
        ("pm25", 35, 1.5, "1-12"),
        ("pm10", 150, 6.4286, "1-12"),
        ("no2", 100, 4.2857, "1-12"),
        ("co", 9, 0.3857, "1-12"),
        ("so2", 75, 3.2143, "1-12"),
    ],
)
def test_built_in_pollutants(name, standard, threshold, season):
    pollutant = POLLUTANTS[name]
    assert (pollutant.standard, str(pollutant.season)) == (standard, season)
    assert pollutant.evf_threshold == pytest.approx(threshold, abs=1e-4)
    assert pollutant.evf_source == ("paper" if name == "ozone" else "convention")
    assert Pollutant.from_mapping(pollutant.to_mapping()) == pollutant


def test_a_built_in_name_supplies_the_keys_left_out():
    changed = Pollutant.from_mapping(tomllib.loads('name = "pm25"\nstandard = 14\nseason = "11-2"'))
    assert (changed.code, changed.evf_threshold, changed.season) == ("88101", 0.6, Season(11, 2))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"name": "lead"}, "needs unit and standard"),
        ({"name": "pm25", "units": "ppb"}, "no setting 'units'"),
        ({"name": "pm25", "standard": "35"}, "positive number"),
        ({"name": "a/b", "unit": "ppb", "standard": 1}, "without spaces or slashes"),
    ],
)
def test_bad_pollutants(table, message):
    with pytest.raises(DataError, match=message):
        Pollutant.from_mapping(table)


def test_offline_and_refresh_conflict():
    with pytest.raises(DataError, match="Drop one"):
        Sources(offline=True, refresh=True)


def test_importing_loads_no_heavy_library():
    script = "import sys, data_pipeline; print({'pandas', 'xarray', 'requests'} & set(sys.modules))"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root).strip() == b"set()"
