"""Faults in which every value is readable."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import ozone
from data_pipeline import POLLUTANTS, Season
from data_pipeline.notes import Notes
from data_pipeline.plausibility import check_training_table
from ozone.prepare.preparation import prepare_training

SUMMER = Season(5, 9)


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    dates = np.concatenate([SUMMER.dates(year) for year in range(2018, 2023)])
    sites = pd.DataFrame({"site": list("ABCDEFGH"), "lat": 40 + np.arange(8) / 10, "lon": -83.0})
    table = sites.merge(pd.DataFrame({"date": dates}), how="cross")
    hot = 3 * np.tile(rng.normal(size=len(dates)), len(sites)) + rng.normal(size=len(table))
    value = (50 + 1.5 * hot + rng.normal(0, 6, len(table))).round()
    return table.assign(tmmx=28 + hot, value=value, year=table["date"].dt.year)


def judged(rows, where, column, change, pollutant="ozone"):
    changed = rows[column].mask(rows.eval(where), change(rows[column]))
    table = rows.assign(**{column: changed}).dropna()
    return suspicions(table, pollutant, ["tmmx"])


def suspicions(table, pollutant, covariates):
    """The `text` of each note, and whether it `spoils` the map."""
    notes = Notes()
    check_training_table(table, POLLUTANTS[pollutant], SUMMER, covariates, notes)
    return [
        SimpleNamespace(text=text, spoils=text in notes.doubts)
        for text in notes.doubts + notes.readings
    ]


@pytest.mark.parametrize(
    ("where", "column", "change", "words", "spoils"),
    [
        ("year == 2020", "value", lambda v: v * 1.96, "in 2020", True),
        ("site == 'C'", "value", lambda v: v * 1.96, "site C.*another unit", True),
        ("site == 'C' and year == 2021", "value", lambda v: v * 1.96, "site C in 2021", True),
        ("year > 0", "value", lambda v: v * 1.96, "µg/m³", True),
        ("year > 0", "tmmx", lambda v: v.shift(1), r"by 1 day\(s\):.*later", True),
        ("year > 0", "tmmx", lambda v: v.shift(-10), r"by 10 day\(s\):.*earlier", True),
        ("year == 2020", "tmmx", lambda v: v.shift(2), r"by 2 day\(s\) in 2020", True),
        ("site == 'C'", "tmmx", lambda v: v.shift(1), "shifted.*at site C", True),
        ("year == 2022", "tmmx", lambda v: v * 0, "-28 °C from 2021 to 2022", True),
    ],
)
def test_a_fault_is_named(rows, where, column, change, words, spoils):
    (found,) = judged(rows, where, column, change)
    assert pd.Series([found.text]).str.contains(words).item(), found.text
    assert found.spoils is spoils


@pytest.mark.parametrize(
    ("where", "change", "pollutant"),
    [
        ("year == 2020", lambda v: v * 1.25, "ozone"),
        ("site == 'C'", lambda v: v / 2, "ozone"),
        ("date.dt.day % 3 > 0", lambda v: v * np.nan, "ozone"),
        ("year == 2020", lambda v: v * 3, "pm25"),
        ("site == 'C' and date.dt.month < 8", lambda v: v * 0, "so2"),
    ],
)
def test_what_real_air_does_is_not(rows, where, change, pollutant):
    assert judged(rows, where, "value", change, pollutant) == []


def test_other_pollutants_are_held_to_wider_limits(rows):
    for change in (lambda v: v / 1000, lambda v: v * 0):
        (found,) = judged(rows, "year == 2022", "value", change, "no2")
        assert "in 2022" in found.text and found.spoils


@pytest.mark.parametrize(("factor", "spoils"), [(40, False), (1000, True), (0.001, True)])
def test_a_site_may_be_far_above_its_neighbours_but_not_a_thousand_times(rows, factor, spoils):
    (found,) = judged(rows, "site == 'C'", "value", lambda v: v * factor, "so2")
    assert "site C" in found.text and found.spoils is spoils


def test_a_covariate_that_repeats_the_high_or_the_value_is_named(rows):
    table = rows.assign(heat=rows["tmmx"] * 1.8, aqi=rows["value"] - 3, nox=rows["value"] % 7)
    found = suspicions(table, "ozone", ["tmmx", "heat", "aqi", "nox"])
    assert [finding.text.split()[2] for finding in found] == ["heat", "aqi"]


def test_a_run_stops_unless_the_user_vouches_for_the_data(settings, tables):
    late = tables[1].assign(DATE=tables[1]["DATE"] + pd.Timedelta(days=1))
    with pytest.raises(ozone.OzoneError, match=r"shifted by 1 day.*--implausible warn"):
        prepare_training(settings(weather=late))
    record = prepare_training(settings(weather=late, implausible="warn")).joined.notes.to_record()
    assert any("shifted by 1 day" in text for text in record["warnings"])
