"""A stuck or dead monitor's days are dropped and listed, and true repeats are kept."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import ozone
from data_pipeline import Pollutant, Season
from data_pipeline.options import Options
from data_pipeline.sources import Sources
from data_pipeline.synthetic import write_gridmet
from data_pipeline.weather.joining import training_table
from ozone.cli.main import main
from tests.data_pipeline.made import fetched, own_table, row

read_monitors = partial(ozone.read_monitors, drop_stuck=True)

DAYS = pd.date_range("2020-01-01", "2020-12-31")
START = 160
OZONE = 35.0 + np.arange(len(DAYS)) * 7 % 23
"""From 35 to 57, and never the same on two days in a row."""
ORDINARY = {
    "ozone": OZONE,
    "pm25": (OZONE / 4).round(1),
    "pm10": OZONE - 20,
    "no2": OZONE - 15,
    "co": ((OZONE - 33) / 30).round(1),
    "so2": ((OZONE - 35) / 5).round(1),
}


def with_period(pollutant, period):
    values = ORDINARY[pollutant].copy()
    values[START : START + len(period)] = period
    return own_table(DAYS, values, "A")


@pytest.mark.parametrize(
    ("pollutant", "period"),
    [
        ("ozone", [95] * 7),
        ("ozone", [60] * 7),
        ("ozone", [95] * 200),
        ("ozone", [95, 94, 96] * 5),
        ("ozone", [2] * 7),
        ("ozone", [1, 4, 2, 3] * 4),
        ("ozone", [0] * 5),
        ("pm25", [0] * 12),
        ("pm25", [3.1, 3.2] * 7),
        ("pm10", [985] * 7),
        ("no2", [60] * 10),
        ("no2", [0] * 30),
        ("co", [4.5] * 10),
        ("so2", [12] * 10),
    ],
)
def test_a_stuck_period_is_dropped_and_listed(pollutant, period):
    table = read_monitors(with_period(pollutant, period), pollutant)
    stuck = DAYS[START : START + len(period)]
    assert table["date"].tolist() == DAYS.difference(stuck).tolist()
    assert table.attrs["dropped"] == {"from a stuck or dead monitor": len(period)}
    (warning,) = table.attrs["warnings"]
    assert "site A" in warning and f"from {stuck[0]:%F} to {stuck[-1]:%F}" in warning


@pytest.mark.parametrize(
    ("pollutant", "period"),
    [
        ("ozone", [95] * 6),
        ("ozone", [60] * 6),
        ("ozone", [74, 77, 75, 76, 74, 77, 75, 76]),
        ("ozone", [8, 4, 9, 7, 10, 6, 5, 8, *[2] * 8, 7, 9]),
        ("co", [0.3] * 120),
        ("co", [0.9] * 15),
        ("so2", [0] * 150),
        ("so2", [2] * 40),
    ],
)
def test_what_real_air_does_is_kept(pollutant, period):
    assert len(read_monitors(with_period(pollutant, period), pollutant)) == len(DAYS)


def test_coarse_or_steady_records_are_kept():
    assert len(read_monitors(own_table(DAYS, 1.0 + (DAYS.month > 9)), "co")) == len(DAYS)
    methane = Pollutant(name="methane", unit="ppb", standard=3000)
    assert len(read_monitors(own_table(DAYS, 1900 + OZONE), methane)) == len(DAYS)


def test_a_period_is_found_across_missing_days_and_overlapping_files():
    table = with_period("ozone", [95] * 48)[::6]
    read = read_monitors([table[:32], table[29:].iloc[::-1]])
    assert read["value"].tolist() == [value for value in table["value"] if value != 95]


def test_two_sites_do_not_add_up_to_a_period():
    table = own_table(DAYS[:8], 95, list("AAAABBBB"))
    assert len(read_monitors(table)) == 8


def test_zeros_that_stand_for_no_value_are_dropped():
    table = read_monitors(own_table(DAYS, OZONE * (DAYS.day != 15)))
    assert table["date"].tolist() == DAYS[DAYS.day != 15].tolist()
    assert len(table.attrs["stuck_periods"]) == 12 and "and 9 more" in table.attrs["warnings"][0]


def test_a_stuck_monitor_is_not_averaged_with_the_sound_one_beside_it():
    sound = [row(day, top=(30 + day) / 1000) for day in range(1, 11)]
    stuck = [row(day, top=0.095, poc=2) for day in range(1, 11)]
    assert read_monitors(pd.DataFrame(sound + stuck))["value"].tolist() == list(range(31, 41))
    one = own_table(DAYS, OZONE, "A").assign(instrument="old")
    other = with_period("ozone", [95] * 20).assign(instrument="new")
    table = read_monitors(pd.concat([one, other]))
    assert table["value"].tolist() == OZONE.tolist()
    assert table.attrs["stuck_periods"][0]["monitor"] == "new"


def test_the_plain_reading_keeps_what_was_reported_and_lists_the_period():
    table = ozone.read_monitors(with_period("ozone", [95] * 12))
    assert len(table) == len(DAYS) and table.attrs["stuck_periods"][0]["days"] == 12
    assert "from 2020-06-09 to 2020-06-20" in table.attrs["warnings"][0]


def test_stuck_days_set_no_design_value(caplog):
    years = pd.date_range("2019-01-01", "2021-12-31")
    values = 35.0 + np.arange(len(years)) * 7 % 23
    values[(years.month == 7) & (years.day <= 28) & (years.year > 2019)] = 95
    last = ozone.design_values(ozone.read_monitors(own_table(years, values))).iloc[-1]
    assert (last["design_value"], last["valid"]) == (57, True)
    assert "stuck or dead from 2021-07-01 to 2021-07-28" in caplog.text


def test_stuck_days_leave_the_observed_days_though_excluded_ones_stay(tmp_path):
    for name, celsius in {"tmmx": 20.0, "tmmn": 10.0}.items():
        write_gridmet(
            tmp_path, name, np.full((366, 2, 2), celsius), DAYS, [30.6, 30.5], [-88, -87.9]
        )
    inputs = fetched(Sources(with_period("ozone", [95] * 12), tmp_path), Season(5, 9), [2020])
    exclude = pd.DataFrame({"date": [DAYS[START - 3]], "end_date": DAYS[START + 8]})
    joined = training_table(inputs, Options(), Season(5, 9), [2020], exclude=exclude)
    assert (len(joined.table), len(joined.observed)) == (153 - 12 - 3, 366 - 12)
    assert joined.observed["value"].max() == 57
    (period,) = joined.notes.to_record()["stuck_periods"]
    assert (period["site"], period["first"], period["last"]) == ("A", "2020-06-09", "2020-06-20")


def test_inspect_lists_the_period(tmp_path, capsys):
    with_period("ozone", [95] * 12).to_csv(tmp_path / "a.csv", index=False)
    assert main(["inspect", str(tmp_path / "a.csv")]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert "site A read 95 from 2020-06-09 to 2020-06-20" in shown and "35 to 57 ppb" in shown
