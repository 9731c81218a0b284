"""Each cleaning rule, on a few rows whose result is worked out by hand."""

import pandas as pd
import pytest

from data_pipeline import DataError, Pollutant
from data_pipeline.monitors.reading import read_monitors
from tests.data_pipeline.made import SITE, airdata_text, download_rows, own_table, row, write


@pytest.fixture
def read(tmp_path):
    def read(*rows, **options):
        return read_monitors(write(tmp_path / "daily.csv", airdata_text(*rows)), **options)

    return read


def values(table):
    return table["value"].tolist()


def test_ozone_is_the_maximum_in_ppb_and_not_the_mean(read):
    table = read(row(1), row(2, top=0.07), row(3, top=-0.002), row(4, top=0.04125))
    assert values(table) == [52, 70, -2, 41.25]
    assert list(table.columns) == ["site", "date", "lat", "lon", "value"]
    assert table.iloc[0].tolist() == [SITE, pd.Timestamp("2020-06-01"), 30.498, -87.881, 52]


def test_a_float32_at_the_standard_is_not_above_it():
    frame = pd.DataFrame([row(1, top=0.07, percent=50), row(2, top=0.07)])
    table = read_monitors(frame.astype({"1st Max Value": "float32"}))
    assert values(table) == [70]


def test_the_mean_does_not_stand_in_for_a_deleted_maximum():
    with pytest.raises(DataError, match="has 'Arithmetic Mean' but not '1st Max Value'"):
        read_monitors(pd.DataFrame([row()]).drop(columns="1st Max Value"))


@pytest.mark.parametrize(
    ("pollutant", "code", "duration", "unit", "expected"),
    [
        ("pm25", "88101", "24 HOUR", "Micrograms/cubic meter (LC)", 2.5),
        ("PM2.5", "88101", "24-HR BLK AVG", "Micrograms/cubic meter (LC)", 2.5),
        ("pm10", "81102", "24-HR BLK AVG", "Micrograms/cubic meter (25 C)", 2.5),
        ("no2", "42602", "1 HOUR", "Parts per billion", 4.5),
        ("co", "42101", "8-HR RUN AVG END HOUR", "Parts per million", 4.5),
        ("so2", "42401", "1 HOUR", "Parts per billion", 4.5),
    ],
)
def test_each_pollutant_has_its_code_duration_and_column(
    read, pollutant, code, duration, unit, expected
):
    common = {"unit": unit, "mean": 2.5, "top": 4.5}
    table = read(
        row(1, code=code, duration=duration, **common),
        row(2, code=code, duration="3-HR BLK AVG", **common),
        row(3, code="88502", duration=duration, **common),
        pollutant=pollutant,
    )
    assert values(table) == [expected]
    assert table.attrs["dropped"] == {"another pollutant": 1, "another sample duration": 1}


def test_a_users_own_pollutant(read):
    benzene = Pollutant(name="benzene", unit="ppb", standard=7, code="45201")
    table = read(
        row(1), row(2, code="45201", unit="Parts per billion", mean=1.5), pollutant=benzene
    )
    assert values(table) == [1.5]


def test_the_newest_standard_present_wins_for_each_monitor_day(read):
    old = "Ozone 8-Hour 2008"
    assert values(read(row(1, standard=old, top=0.06), row(1), row(2, standard=old))) == [52, 52]


def test_event_labels(read):
    labels = ["None", "No Events", "Included", "Events Included", "Excluded"]
    labels += ["Concurred Events Excluded", "Volcano"]
    table = read(*(row(day, event=label) for day, label in enumerate(labels, 1)))
    assert table["date"].dt.day.tolist() == [1, 2, 3, 4, 7]
    assert table.attrs["dropped"] == {"computed with events excluded": 2}
    assert "unknown Event Type 'Volcano'" in table.attrs["warnings"][0]


def test_none_that_pandas_turned_into_nan_is_still_no_event(tmp_path):
    path = write(tmp_path / "a.csv", airdata_text(row(1), row(2, event="Included")))
    frame = pd.read_csv(path, dtype=str)
    assert frame["Event Type"].isna().tolist() == [True, False]
    assert read_monitors(frame, events="drop-flagged")["date"].dt.day.tolist() == [1]


def test_none_and_included_count_once_at_the_larger_value(read):
    assert values(read(row(), row(event="Included", top=0.08))) == [80]


def test_drop_flagged_takes_out_the_whole_site_day(read):
    rows = [row(1), row(2), row(2, event="Included"), row(2, poc=2), row(3, event="Excluded")]
    table = read(*rows, row(3), events="drop-flagged")
    assert table["date"].dt.day.tolist() == [1]


def test_completeness_excuses_only_ozone_above_the_standard(read):
    rows = [row(1, percent=75), row(2, percent=74), row(3, percent=10, top=0.071)]
    assert values(read(*rows, row(4, percent=10, top=0.07))) == [52, 71]
    no2 = {"code": "42602", "duration": "1 HOUR", "unit": "Parts per billion", "top": 150}
    assert len(read(row(1, **no2), row(2, percent=10, **no2), pollutant="no2")) == 1


def test_other_states_go_by_their_code_even_on_the_grid(read):
    codes = ["02", "15", "66", "72", "78", "80", "CC"]
    table = read(row(), *(row(state=code) for code in codes))
    assert table["site"].tolist() == [SITE]
    assert table.attrs["dropped"] == {"outside the contiguous US": 7}


def test_monitors_are_averaged_and_a_site_may_move_between_days(read):
    table = read(row(1), row(1, poc=2, top=0.055), row(2, lat=30.5, datum="NAD27"))
    assert values(table) == [53.5, 52]
    assert table["lat"].tolist() == [30.498, 30.5]


def test_overlap_airdata_then_final_then_preliminary_then_own():
    preliminary = download_rows(*((f"06/{day}/2020", "AirNow", "0.090") for day in (15, 16, 17)))
    final = download_rows(("06/15/2020", "AQS", "0.060"), ("06/16/2020", "AQS", "0.060"))
    own = own_table([f"2020-06-{day}" for day in (15, 16, 17, 18)], 99)
    sources = [own, preliminary, final, pd.DataFrame([row(15)])]
    assert values(read_monitors(sources)) == values(read_monitors(sources[::-1]))
    assert values(read_monitors(sources)) == [52, 60, 90, 99]


def test_an_own_table_given_twice_counts_once():
    table = own_table(["2020-06-15"] * 2, [40, 50])
    assert values(read_monitors([table, table[:1]])) == [45]


def test_a_rule_without_its_column_is_reported_as_skipped():
    table = read_monitors(pd.DataFrame([row(percent=10)]).drop(columns="Observation Percent"))
    assert values(table) == [52]
    assert [rule.split()[0] for rule in table.attrs["skipped_rules"]] == ["completeness"]
    assert "completeness" in table.attrs["readings"][0] and not table.attrs["warnings"]


def test_epas_verdict_stands_in_for_a_deleted_percentage():
    table = pd.DataFrame([row(1), row(2), row(3, top=0.08)]).drop(columns="Observation Percent")
    table = read_monitors(table.assign(validity_indicator=["Y", "N", "N"]))
    assert (table["date"].dt.day.tolist(), table.attrs["skipped_rules"]) == ([1, 3], [])


def test_flagged_days_cannot_be_dropped_from_a_table_without_flags():
    with pytest.raises(DataError, match=r"no Event Type column.*--exclude"):
        read_monitors(own_table(), events="drop-flagged")


def test_every_dropped_row_is_counted_with_the_line_of_the_first(read, caplog):
    table = read(
        row(1, name="two\nlines"),
        row(2, top="high"),
        row(3, top="."),
        row(4, top=-999),
        row(5, percent=3),
        row(6, date="2020-06-31"),
        row(7, percent=3),
    )
    counts = {"unreadable": 2, "no value": 1, "impossible value": 1, "under 75% complete": 2}
    assert (table.attrs["rows_read"], table.attrs["dropped"], len(table)) == (7, counts, 1)
    for rule, line in zip(counts, (4, 5, 6, 7), strict=True):
        assert f"daily.csv, line {line}" in table.attrs["first_dropped"][rule]
    assert "line 4: 1st Max Value is 'high'" in caplog.text


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("site,date\n10030010,2020-06-15\n", ["0010-16", "Café-15", "Café-16"]),
        ("Site ID;Date\n01-003-0010;\n;6/16/2020\n", ["Café-15"]),
        ("date\n2020-06-15\n", ["0010-16", "Café-16"]),
        ("site,reason\nCafe\u0301,smoke\n", ["0010-15", "0010-16"]),
        ("State Code,County Code,Site Num,Date Local\n1,3,10,all\n", ["Café-15", "Café-16"]),
    ],
)
def test_exclusion_lists(tmp_path, text, left):
    tables = [own_table(["2020-06-15", "2020-06-16"], site=site) for site in (SITE, "Café")]
    table = read_monitors(tables, exclude=write(tmp_path / "smoke.csv", text))
    assert (table["site"].str[-4:] + table["date"].dt.strftime("-%d")).tolist() == left
    assert table.attrs["dropped"] == {"on the exclusion list": 4 - len(left)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("site,date\n010030010,soon\n", "line 2: cannot read the date 'soon'"),
        ("site,date\n3.7E+08,2020-06-15\n", "line 2: cannot read the site"),
        ("site,when\n010030010,2020-06-01\n", "Cannot tell what"),
    ],
)
def test_unclear_exclusion_lists_are_refused(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read_monitors(own_table(), exclude=write(tmp_path / "smoke.csv", text))


def test_an_excluded_site_that_is_not_in_the_files_is_refused_unless_it_is_an_aqs_code():
    with pytest.raises(DataError, match="'Roof' is not in the monitor files"):
        read_monitors(own_table(), exclude=pd.DataFrame({"site": ["Roof"]}))
    elsewhere = pd.DataFrame({"site": ["360050110"]})
    assert "'360050110'" in read_monitors(own_table(), exclude=elsewhere).attrs["warnings"][0]
    with pytest.raises(DataError, match="'360050110' is not in the monitor files"):
        read_monitors(own_table(site="Bronx"), exclude=elsewhere)


@pytest.mark.parametrize("count", [127, 128, 129, 32_768, 32_769])
def test_sites_keep_their_values_at_every_width_of_code(count):
    sites = [f"S{number:05d}" for number in range(count)]
    values = [20 + number % 97 for number in range(count)]
    table = read_monitors(own_table(["2020-06-15"] * count, values, sites).iloc[::-1], unit="ppb")
    assert (table["site"].tolist(), table["value"].tolist()) == (sites, values)
