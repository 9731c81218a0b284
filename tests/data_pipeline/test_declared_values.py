"""What a table says of its values, in marks, units and headings, is honoured or refused."""

import numpy as np
import pandas as pd
import pytest

from data_pipeline import DataError, Pollutant
from data_pipeline.monitors.reading import read_monitors
from tests.data_pipeline.made import own_table, row

THREE = own_table(pd.date_range("2020-06-14", periods=3), [50, 400, 52])
SUMMER = pd.date_range("2020-05-01", "2020-09-30")
PPB = 30 + np.arange(len(SUMMER)) * 7 % 23


@pytest.fixture(params=["frame", "file"])
def values(request, tmp_path):
    def read(table, *arguments, **options):
        if request.param == "file":
            table.to_csv(tmp_path / "a.csv", index=False)
            table = tmp_path / "a.csv"
        return read_monitors(table, *arguments, **options)["value"].tolist()

    return read


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [
        ("invalid", 0, 1),
        ("isInvalid", False, True),
        ("Invalidated (Y/N)", "N", "Y"),
        ("marked_invalid", None, "x"),
        ("rejected", np.nan, 1.0),
        ("exclude", "no", "yes"),
        ("Null Code", None, "BA"),
        ("AQS.Null.Data.Code", None, "AN"),
        ("invalid_reason", None, "power cut"),
        ("ozone_flag", "valid", "invalid"),
        ("O3 QC Status", "OK", "Invalid - span check"),
        ("Flag (ozone)", None, "Calibration"),
        ("mda8_qa", "passed", "suspect"),
        ("Data.Flag", "good", "not valid"),
        ("o3_valid", 1, 0),
        ("validity_indicator", "Y", "N"),
        ("qc_pass", True, False),
    ],
)
def test_rows_marked_invalid_are_dropped(values, heading, good, bad):
    assert values(THREE.assign(**{heading: [good, bad, good]})) == [50, 52]


def test_every_column_of_marks_counts(values):
    assert values(THREE.assign(flag=["bad", "ok", "ok"], qc=["ok", "void", "ok"])) == [52]
    peak = THREE.rename(columns={"value": "Peak"}).assign(Peak_flag=["ok", "bad", "ok"])
    assert values(peak, "no2", columns={"value": "Peak"}) == [50, 52]
    epa = pd.DataFrame([row(1), row(2, top=0.4)]).assign(invalid=[0, 1])
    assert values(epa) == [52]


@pytest.mark.parametrize(
    ("heading", "marks"),
    [
        ("tmax_flag", ["ok", "invalid", "ok"]),
        ("PM2.5 invalid", [0, 1, 0]),
        ("smoke_flag", [0, 1, 0]),
        ("valid_hours", [24, 20, 18]),
        ("qc", [1, 1, 1]),
    ],
)
def test_marks_on_something_else_drop_nothing(values, heading, marks):
    assert values(THREE.assign(**{heading: marks})) == [50, 400, 52]


@pytest.mark.parametrize(
    ("heading", "marks", "role"),
    [
        ("flag", [None, "AN", None], "invalid"),
        ("flag", [0, 1, 0], "invalid"),
        ("qc", [1, 0, 1], "valid"),
        ("remarks", [None, "invalid: zero check", None], "quality"),
    ],
)
def test_unclear_marks_are_refused_until_their_role_is_given(values, heading, marks, role):
    table = THREE.assign(**{heading: marks})
    with pytest.raises(DataError, match=f"{heading}.*--column {role}=NAME"):
        values(table)
    assert values(table, columns={role: heading}) == [50, 52]


def test_an_unticked_row_is_not_taken_for_valid(values):
    with pytest.raises(DataError, match="Cannot tell whether"):
        values(THREE.assign(valid=["x", None, "x"]))


def test_a_mark_on_a_row_without_a_value_needs_no_meaning(values):
    assert values(THREE.assign(value=[50, None, 52], flag=[None, "M", None])) == [50, 52]


def test_ozone_that_may_be_by_mass_is_refused_until_its_unit_is_given(values):
    table = own_table(SUMMER, (PPB * 1.963).round(1))
    with pytest.raises(DataError, match="--unit ug/m3 or --unit ppb"):
        values(table)
    assert values(table, unit="ug/m3") == PPB.tolist()
    assert values(table.rename(columns={"value": "O3 (µg/m³)"})) == PPB.tolist()
    assert values(table, unit="ppb") == table["value"].tolist()


def test_a_low_winter_does_not_hide_the_unit(values):
    year = pd.date_range("2020-01-01", "2020-12-31")
    with pytest.raises(DataError, match="states no unit"):
        values(own_table(year, np.where(year.isin(SUMMER), 70, 30) + year.day % 9))


@pytest.mark.parametrize(
    ("pollutant", "unit", "given", "expected"),
    [("no2", "ug/m3", 188, 100), ("so2", "µg/m³", 196.5, 75), ("co", "mg/m3", 10.3, 9)],
)
def test_other_gases_are_converted_as_their_standards_are(values, pollutant, unit, given, expected):
    assert values(own_table(value=given), pollutant, unit=unit) == [pytest.approx(expected, 2e-3)]


INDEX = THREE.assign(value=[38, 61, 93])


@pytest.mark.parametrize(
    ("heading", "others"),
    [
        ("Ozone", {"Overall AQI Value": [55, 70, 99]}),
        ("Ozone", {"Main.Pollutant": "PM2.5"}),
        ("o3", {"AQI": [45, 61, 93]}),
        ("value", {"data_type": "AQI"}),
        ("Ozone AQI Value", {}),
        ("DAILY_AQI_VALUE", {}),
        ("o3aqi", {}),
        ("Air Quality Index", {}),
        ("Ozone (AQI)", {}),
    ],
)
def test_the_index_is_never_read_as_a_concentration(values, heading, others):
    table = INDEX.rename(columns={"value": heading}).assign(**others)
    for options in ({}, {"columns": {"value": heading}}, {"unit": "ppb"}):
        with pytest.raises(DataError, match="Index is not a concentration") as refusal:
            values(table, **options)
        assert "--column" not in str(refusal.value) and "--unit" not in str(refusal.value)


def test_the_index_is_known_by_a_label_or_the_name_of_the_file(values, tmp_path):
    assert values(THREE.assign(metric=["MDA8", "AQI", "MDA8"])) == [50, 52]
    with pytest.raises(DataError, match="'Ozone AQI'"):
        values(INDEX.assign(parameter="Ozone AQI"))
    INDEX.to_csv(tmp_path / "aqidaily2020.csv")
    with pytest.raises(DataError, match="file's name"):
        read_monitors(tmp_path / "aqidaily2020.csv", "pm25")


def test_concentrations_beside_their_index_are_read(values):
    table = THREE.assign(value=[41, 58, 68], AQI=[38, 61, 93], heat_index=[41, 58, 68])
    assert values(table) == [41, 58, 68]
    stated = table.rename(columns={"value": "ozone_ppb"}).assign(main_pollutant="Ozone")
    assert values(stated) == [41, 58, 68]


@pytest.mark.parametrize(
    ("heading", "message"),
    [
        ("o3_1h_max", "not the daily maximum 8"),
        ("Daily Mean", "not the daily"),
        ("NO2", "not ozone"),
    ],
)
def test_a_chosen_column_must_hold_the_pollutants_statistic(values, heading, message):
    with pytest.raises(DataError, match=message):
        values(INDEX.rename(columns={"value": heading}), columns={"value": heading})


def test_another_statistic_is_read_by_defining_it(values):
    keys = {"name": "ozone", "statistic": "daily maximum 1-hour average", "standard": 120}
    table = INDEX.rename(columns={"value": "o3_1h_max"})
    chosen = {"value": "o3_1h_max"}
    assert values(table, Pollutant.from_mapping(keys), columns=chosen) == [38, 61, 93]
