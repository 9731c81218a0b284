"""Picking the pollutant's rows, also where the columns that name them are respelled or gone."""

import pandas as pd
import pytest

from data_pipeline import DataError, Pollutant
from data_pipeline.monitors.reading import read_monitors
from tests.data_pipeline.made import download_rows, own_table, row

DAYS = range(13, 21)
PER_SITE_HEADINGS = {
    "Site Num": "Site Number",
    "Sample Duration": "Duration Description",
    "Date Local": "Date (Local)",
    "Event Type": "Exceptional Data Type",
    "1st Max Value": "First Maximum Value",
}


def carbon_monoxide():
    """Each day under both standards. The 8-hour value is the smaller."""
    kinds = [("1 HOUR", "CO 1-hour 1971", 0.9), ("8-HR RUN AVG END HOUR", "CO 8-hour 1971", 0.4)]
    return pd.DataFrame(
        row(day, code="42101", duration=duration, standard=standard, top=top)
        for day in DAYS
        for duration, standard, top in kinds
    ).assign(**{"Parameter Name": "Carbon monoxide"})


def named(*pairs, **changes):
    """AirData rows of one day, each from its own monitor, with a name and no code."""
    rows = [row(poc=poc, top=v, mean=v, **changes) for poc, (_, v) in enumerate(pairs, 1)]
    table = pd.DataFrame(rows).assign(**{"Parameter Name": [name for name, _ in pairs]})
    return table.drop(columns="Parameter Code")


@pytest.mark.parametrize("value", ["First Maximum Value", "value"])
def test_the_file_of_one_site_has_its_own_headings(value):
    table = carbon_monoxide().assign(**{"Nonreg First Maximum Value": 7.0})
    table.loc[1, "Event Type"] = "Excluded"
    result = read_monitors(
        table.rename(columns={**PER_SITE_HEADINGS, "1st Max Value": value}), "co"
    )
    assert result["value"].tolist() == [0.4] * 7
    assert result.attrs["skipped_rules"] == []


def test_the_standard_gives_a_deleted_duration():
    result = read_monitors(carbon_monoxide().drop(columns="Sample Duration"), "co")
    assert result["value"].tolist() == [0.4] * 8
    assert "Pollutant Standard is 'CO 1-hour" in str(result.attrs["first_dropped"])
    assert "sample duration" in result.attrs["skipped_rules"][0]


def test_a_day_with_only_the_one_hour_standard_is_not_ozone_of_eight_hours():
    table = pd.DataFrame([row(15), row(16, standard="Ozone 1-hour 1979", top=0.09)])
    assert read_monitors(table.drop(columns="Sample Duration"))["value"].tolist() == [52]


def test_values_with_nothing_to_choose_by_are_refused():
    table = carbon_monoxide().drop(columns=["Sample Duration", "Pollutant Standard"])
    with pytest.raises(DataError, match=r"row 1, and there is no Sample Duration column"):
        read_monitors(table, "co")
    gases = pd.DataFrame(
        row(day, top=top, duration="1 HOUR", unit="ppb", standard="")
        for day in DAYS
        for top in (30, 80)
    )
    with pytest.raises(DataError, match="no Parameter Code column"):
        read_monitors(gases.drop(columns=["Parameter Code", "Parameter Name"]), "no2")


def test_hourly_values_with_a_poc_do_not_pass_as_repeats():
    dates = [f"2020-06-{day}" for day in DAYS for _ in range(24)]
    with pytest.raises(DataError, match="hourly"):
        read_monitors(own_table(dates, list(range(30, 54)) * 8).assign(poc=1))


def test_values_that_differ_by_rounding_are_repeats():
    rows = [
        row(day, code="88101", unit="ug/m3", mean=day + v) for day in DAYS for v in (0.125, 0.1)
    ]
    table = pd.DataFrame(rows).drop(columns=["Sample Duration", "Pollutant Standard"])
    assert read_monitors(table, "pm25")["value"].tolist() == [day + 0.125 for day in DAYS]


def test_durations_are_not_averaged_when_their_columns_and_the_poc_are_deleted():
    rows = [row(day, top=top + day / 1000) for day in DAYS for top in (0.03, 0.045)]
    table = pd.DataFrame(rows).drop(columns=["Sample Duration", "Pollutant Standard", "POC"])
    with pytest.raises(DataError, match="no Sample Duration column"):
        read_monitors(table)


@pytest.mark.parametrize(
    ("pollutant", "ours", "others", "duration", "unit"),
    [
        ("pm25", "PM2.5 - Local Conditions", ["Nitrate PM2.5 LC", "PM2.5 Raw"], "24 HOUR", "ug/m3"),
        ("pm10", "PM10 Total 0-10um STP", ["PM10 - LC", "PM10-2.5 STP"], "24 HOUR", "ug/m3"),
        ("no2", "Nitrogen dioxide (NO2)", ["Nitric oxide (NO)"], "1 HOUR", "ppb"),
        ("so2", "Sulfur dioxide", ["SO2 max 5-min avg"], "1 HOUR", "ppb"),
    ],
)
def test_the_name_gives_a_deleted_code(pollutant, ours, others, duration, unit):
    table = named((ours, 20), *((name, 80) for name in others), duration=duration, unit=unit)
    result = read_monitors(table, pollutant)
    assert result["value"].tolist() == [20]
    assert result.attrs["dropped"] == {"another pollutant": len(others)}
    with pytest.raises(DataError, match="Parameter Name is"):
        read_monitors(table.iloc[1:], pollutant)


def test_parameter_names_in_a_table_of_your_own():
    def read(*names):
        values = [20, 40, 60][: len(names)]
        table = own_table(["2020-06-15"] * len(names), values).assign(parameter=names)
        return read_monitors(table, "no2")

    assert read("no", "no2", "nox")["value"].tolist() == [40]
    assert "row 1: parameter is 'no'" in read("no", "no2").attrs["warnings"][0]
    assert read("42601", "42602")["value"].tolist() == [40]
    with pytest.raises(DataError, match="'daily peak' in 'parameter', which is not a known name"):
        read("daily peak")
    named = own_table().rename(columns={"value": "NO2"}).assign(parameter="daily peak")
    assert "Took the parameter 'daily peak'" in read_monitors(named, "no2").attrs["readings"][0]
    with pytest.raises(DataError, match=r"several parameters \(no, nox\)"):
        read("no", "nox")


def test_a_download_says_which_code_it_leaves_out_and_that_code_can_be_read():
    rows = [("06/15/2020", "AQS", "9"), ("06/16/2020", "AQS", "12")]
    table = download_rows(*rows, column="Daily Mean PM2.5 Concentration")
    table = table.assign(**{"AQS Parameter Code": ["88101", "88502"], "Units": "ug/m3 LC"})
    result = read_monitors(table, "pm25")
    assert result["value"].tolist() == [9]
    assert "row 2: AQS Parameter Code is '88502'" in result.attrs["warnings"][0]
    other = Pollutant.from_mapping({"name": "pm25", "code": "88502"})
    assert read_monitors(table, other)["value"].tolist() == [12]


@pytest.mark.parametrize("dated", [True, False])
def test_an_annual_or_quarterly_summary_is_not_daily_data(dated):
    summary = pd.DataFrame([row()]).assign(valid_day_count=88)
    assert len(read_monitors(summary)) == 1
    summary = summary.rename(columns={"Date Local": "date" if dated else "year"})
    with pytest.raises(DataError, match="annual or quarterly summary"):
        read_monitors(summary)
