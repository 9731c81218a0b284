"""Researchers' own tables and lists: each column is honoured, or refused by name."""

import numpy as np
import pandas as pd
import pytest

from data_pipeline import POLLUTANTS, DataError, Pollutant
from data_pipeline.monitors.reading import read_monitors
from tests.data_pipeline.made import SITE, own_table, row, write

DAYS = [f"2020-06-{day}" for day in range(14, 19)]
TWO = own_table(DAYS[:2], [38, 42])


def values(*sources, **options):
    return read_monitors(sources, **options)["value"].tolist()


def long_table(heading, ours, other):
    return own_table(DAYS[:2] * 2, [60, 61, 12, 13]).assign(**{heading: [ours] * 2 + [other] * 2})


@pytest.mark.parametrize(
    ("heading", "ours", "other"),
    [
        ("pollutant", "O3", "NO2"),
        ("Species", "Ozone (ppb)", "PM2.5"),
        ("variable", "mda8", "tmax"),
        ("pollutant_code", 44201, 42602),
        ("statistic", "MDA8", "mean"),
        ("Averaging Period", "8-hour max", "1-hour max"),
        ("valid", True, False),
        ("QC flag", "ok", "invalid"),
    ],
)
def test_a_column_that_picks_rows_is_honoured(heading, ours, other):
    assert values(long_table(heading, ours, other)) == [60, 61]


@pytest.mark.parametrize(
    ("heading", "ours", "other"),
    [
        ("what", "ours", "theirs"),
        ("name", "a", "b"),
        ("source", "observed", "model"),
        ("height_m", 2, 300),
    ],
)
def test_any_other_column_that_parts_a_days_rows_is_refused(tmp_path, heading, ours, other):
    path = write(tmp_path / "a.csv", long_table(heading, ours, other).to_csv())
    with pytest.raises(DataError, match=f"'{heading}' tells apart.*--column monitor="):
        read_monitors(path)
    assert values(path, columns={"monitor": heading}) == [36, 37]


def test_monitors_side_by_side_are_still_averaged():
    assert values(long_table("instrument", "a", "b").assign(temp=[20, 21, 22, 23])) == [36, 37]
    assert values(long_table("sky", "clear", "clear").reset_index()) == [36, 37]


def test_close_values_that_a_column_parts_are_averaged_only_when_asked():
    table = long_table("method", "UV", "CL").assign(value=[60, 61, 62, 63])
    with pytest.raises(DataError, match="'method' tells apart"):
        read_monitors(table)
    assert values(table, columns={"monitor": "method"}) == [61, 62]


def test_a_column_that_might_have_been_meant_is_named():
    assert "not o3_1h_max" in read_monitors(TWO.assign(o3_1h_max=80)).attrs["readings"][0]
    assert values(TWO.assign(co_8hr_max=1, tmax=30, tags=[["a"], []])) == [38, 42]


@pytest.mark.parametrize("heading", ["measure", "name"])
def test_pollutants_under_any_heading_are_not_pooled_even_on_different_days(heading):
    table = own_table(DAYS[:3], [60, 55, 9]).assign(**{heading: ["O₃", "NO2", "PM2.5"]})
    with pytest.raises(DataError, match=f"'{heading}'.*--column pollutant="):
        read_monitors(table)
    assert values(table, columns={"pollutant": heading}) == [60]
    assert values(table.rename(columns={"value": "mda8"})) == [60, 55, 9]


@pytest.mark.parametrize(
    "parts", [{"Year": 2020, "Month": 6.0, "Day": [14, 15]}, {"YEAR": 2020, "DOY": [166, 167]}]
)
def test_a_date_in_several_columns(tmp_path, parts):
    table = TWO.drop(columns="date").assign(**parts)
    for source in (table, write(tmp_path / "a.csv", table.to_csv())):
        assert read_monitors(source).equals(read_monitors(TWO))
    with pytest.raises(DataError, match="unreadable"):
        read_monitors(table.replace(2020, 20))


def test_columns_joined_on_to_epas_leave_its_own_in_charge():
    table = read_monitors(pd.DataFrame([row()]).assign(lat=31, mda8=9, date="2020-06-20"))
    assert table.iloc[0].tolist() == [SITE, pd.Timestamp("2020-06-15"), 30.498, -87.881, 52]


def test_sites_that_differ_in_an_accent_stay_apart_in_windows_text(tmp_path):
    text = own_table(DAYS[:1] * 2, [40, 80], ["Cañon", "Caçon"]).to_csv().encode("cp1252")
    table = read_monitors(write(tmp_path / "a.csv", text))
    assert sorted(table["value"]) == [40, 80]
    assert "CSV UTF-8" in table.attrs["warnings"][0]


@pytest.mark.parametrize("first", ["ozone", "value", "O3 (ppb)"])
@pytest.mark.parametrize(
    "second", ["mda8", "max8", "o3_peak", "daily_max", "mda8_final", "o3_corrected"]
)
def test_two_columns_of_values_are_settled_by_name(first, second):
    table = TWO.rename(columns={"value": first})
    assert values(table.assign(o3_8hr_max=[38, 42], mda8_predicted=5)) == [38, 42]
    table[second] = [61, 72]
    with pytest.raises(DataError, match=f"'{second}'.*--column value=NAME"):
        read_monitors(table)
    assert values(table, columns={"value": second.upper(), "tmmx": "High"}) == [61, 72]


def clocks(**headings):
    local = pd.to_datetime(["2020-06-15 18:00", "2020-06-16 14:00"])
    times = {"local": local, "utc": local + pd.Timedelta(hours=6), "hour": local.strftime("%H:%M")}
    times |= {"zulu": times["utc"].tz_localize("UTC"), "day": local.day}
    return TWO.drop(columns="date").assign(**{h: times[kind] for h, kind in headings.items()})


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        (clocks(time="utc", time_local="local"), {"date": "time_local"}),
        (clocks(**{"Date (UTC)": "utc", "Date (Local)": "local"}), {}),
        (clocks(time_utc="utc", timestamp="local"), {}),
        (clocks(day="day", time_local="hour", date="local"), {}),
        (own_table(["2020-06-15T05:00:00Z", "2020-06-16T05:00:00Z"]), {}),
    ],
)
def test_the_day_is_the_local_one(table, columns):
    assert read_monitors(table, columns=columns)["date"].dt.day.tolist() == [15, 16]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (clocks(time="utc", time_local="local"), {}, "'time' and 'time_local'.*--column date="),
        (clocks(time="utc", eastern="local"), {}, "'eastern' has the day before.*--column date="),
        (TWO.assign(pollutant="NOx"), {}, "pollutant is 'NOx'"),
        (clocks(date="zulu"), {}, "in UTC.*day before"),
        (clocks(**{"Time (GMT)": "utc"}), {}, "in UTC"),
        (clocks(date="utc").assign(timezone="UTC"), {}, "in UTC"),
        (TWO.assign(end_date="2020-06-28"), {}, "end_date.*covers several days"),
        (TWO.assign(statistic="daily mean"), {}, "statistic is 'daily mean'"),
        (TWO.rename(columns={"value": "ozone (daily mean)"}), {}, "daily mean"),
        (TWO, {"columns": {"value": "MDA9"}}, "No monitor table has the column 'MDA9'"),
        (TWO.assign(Peak=70), {"columns": {"values": "Peak"}}, "has the role values"),
        (TWO, {"columns": ["value=MDA8"]}, "Cannot use the columns"),
        (TWO.drop(columns=["lat", "lon"]), {}, "--position LAT LON"),
        (TWO, {"position": (-111.9, 40.7)}, "Cannot use the position"),
        (
            own_table(DAYS[:2], site=["A", "B"]).drop(columns=["lat", "lon"]),
            {"position": (40, -90)},
            "places one site",
        ),
    ],
)
def test_what_is_left_open_is_refused(table, options, message):
    with pytest.raises(DataError, match=message):
        read_monitors(table, **options)


def test_a_number_is_an_aqs_code_only_in_its_own_state():
    serials = ["10030011", "150000007", "20240001", "720000001", "80000002"]
    table = own_table(DAYS, site=serials, lat=39.2, lon=-75.5)
    assert read_monitors(table)["site"].tolist() == serials
    assert values(table, exclude=pd.DataFrame({"site": [20240001]})) == [52] * 4
    like_epas = table.rename(columns={"value": "1st Max Value"})[1:3]
    assert read_monitors(like_epas, unit="ppb")["site"].tolist() == serials[1:3]
    tijuana = own_table(site="800020012", lat=32.5, lon=-117.0)
    assert read_monitors([own_table(site=10030010), tijuana])["site"].tolist() == [SITE]


def test_the_record_says_whose_layout_was_read():
    read = read_monitors([pd.DataFrame([row()]), TWO.assign(sky=1)]).attrs["monitor_tables"]
    assert [table["from_epa"] for table in read] == [True, False]
    assert (read[1]["ignored"], read[1]["units"]) == (["sky"], {"value": "ppb (assumed)"})


def test_without_a_site_column_each_position_is_a_site():
    table = own_table(DAYS[:1] * 2, [40, 80], lat=[30.5, 30.503]).drop(columns="site")
    for same in (table, table.assign(site_name="Park")):
        assert read_monitors(same)["site"].tolist() == ["30.503N 87.881W", "30.5N 87.881W"]
    assert read_monitors(table.assign(site_name=["A", "B"]))["site"].tolist() == ["A", "B"]


def test_a_position_places_only_the_tables_that_have_none():
    bare = TWO[["date", "value"]]
    table = read_monitors([bare[:1], bare[1:], TWO], position=(40.7, 248.1))
    assert table["lon"].tolist() == [-87.881, -87.881, -111.9, -111.9]
    with pytest.raises(DataError, match="disagree on a day"):
        read_monitors([bare, bare.assign(value=70)], position=(40.7, -111.9))


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("site,date,end_date\nA,2020-06-15,2020-06-17\nA,2020-06-18,\n", [14]),
        ("From,To,reason\n6/14/2020,6/16/2020,fire\n", [17, 18]),
        ("site,date,pollutant\nA,2020-06-14,PM2.5\nA,2020-06-15,O3\nA,2020-06-16,\n", [14, 17, 18]),
        ("date,species\n2020-06-14,NO2/ozone\n2020-06-15,all\n", [16, 17, 18]),
        ("date,Parameter Code\n2020-06-14,88101\n2020-06-15,44201\n", [14, 16, 17, 18]),
        ("date,exclude\n2020-06-14,yes\n2020-06-15,no\n2020-06-16,\n", [15, 16, 17, 18]),
        ("site,date,fire\nA,2020-06-14,Creek\n", [15, 16, 17, 18]),
    ],
)
def test_a_list_to_exclude_is_read_with_all_its_columns(tmp_path, text, left):
    table = read_monitors(own_table(DAYS, site="A"), exclude=write(tmp_path / "a.csv", text))
    assert table["date"].dt.day.tolist() == left


def test_one_monitor_of_a_site_can_be_excluded():
    table = pd.DataFrame([row(), row(poc=2, top=0.09)])
    assert values(table, exclude=pd.DataFrame({"site": [SITE], "POC": 2})) == [52]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"back on": "2020-06-17"}, "'back on'.*--column end="),
        ({"resumed": "June 17, 2020"}, "'resumed'.*--column end="),
        ({"status": "rejected"}, "'status'.*--column exclude="),
        ({"affects": "PM2.5"}, "'affects'.*--column pollutant="),
        ({"smoke": False}, "'smoke'.*--column exclude="),
        ({"days": 3}, "'days'.*end_date"),
        ({"end_date": "2020-06-01"}, "not before it"),
        ({"pollutant": "smog"}, "cannot read the pollutant 'smog'"),
        ({"site": "", "state": "Ohio"}, "Cannot tell what"),
    ],
)
def test_a_list_whose_columns_may_narrow_it_is_refused(columns, message):
    with pytest.raises(DataError, match=message):
        read_monitors(TWO, exclude=pd.DataFrame({"site": SITE, "date": DAYS[:1]} | columns))


def test_the_least_value_that_exceeds_each_standard():
    least = {name: pollutant.least_exceedance() for name, pollutant in POLLUTANTS.items()}
    assert least == {"ozone": 71, "pm25": 35.5, "pm10": 155, "no2": 100.5, "co": 9.5, "so2": 75.5}
    assert POLLUTANTS["pm25"].least_exceedance(25) == 25.5
    assert 45 < POLLUTANTS["pm10"].least_exceedance(45) < 45.001
    assert 7 < Pollutant(name="benzene", unit="ppb", standard=7).least_exceedance() < 7.001


@pytest.mark.parametrize(
    ("pattern", "position", "site_days", "mean"),
    [
        ("colorado_springs/daily_*", None, 3_416, 48.390),
        ("smokelyze_maine_*", None, 823, 29.004),
        ("smokelyze_salt_lake_*", (40.736, -111.872), 2_448 - 31, 55.407),
    ],
)
def test_real_tables_as_saved(real, pattern, position, site_days, mean):
    read = values(*(real / "samples" / "own").glob(pattern), position=position)
    assert (len(read), np.mean(read)) == (site_days, pytest.approx(mean, abs=5e-4))


@pytest.mark.parametrize("answer", ["10", "✓"])
def test_a_list_to_exclude_takes_only_yes_or_no(answer):
    def days_left(*answers):
        listed = pd.DataFrame({"date": days, "exclude": answers})
        return read_monitors(own_table(days), exclude=listed)["date"].dt.day.tolist()

    days = ["2020-06-15", "2020-06-16", "2020-06-17"]
    assert days_left("1.0", "0.0", "") == [16, 17]
    with pytest.raises(DataError, match=f"'{answer}'. Write yes or no"):
        days_left(answer, "no", "no")


@pytest.mark.parametrize("county", ["003", "3"])
def test_a_site_is_judged_as_one_however_its_rows_spell_it(county):
    days = own_table(pd.date_range("2020-06-01", periods=9), range(50, 59))
    days = days.drop(columns="site").assign(state_code="01", site_num="0010")
    table = pd.concat(
        [
            days.assign(county_code="003", method="new"),
            days.assign(county_code=county, method="old", value=days["value"] - 20),
        ]
    )
    with pytest.raises(DataError, match="the column 'method' tells apart"):
        read_monitors(table)
    with pytest.raises(DataError, match="Most monitor-days have several different values"):
        read_monitors(table.assign(poc=1))
