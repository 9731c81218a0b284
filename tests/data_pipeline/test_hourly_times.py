"""The ways that people save hourly tables give the right day, or name the flag that does."""

import numpy as np
import pandas as pd
import pytest

from data_pipeline import DataError
from data_pipeline.hourly.zones import offsets_at
from data_pipeline.monitors.reading import read_monitors
from tests.data_pipeline.hourly_tables import (
    DALLAS,
    airdata_table,
    as_days,
    in_zone,
    long_table,
    made_hours,
    slow_appendix_u,
    wide_table,
)

HOURS = made_hours("2022-07-08")
DAYS = slow_appendix_u(HOURS.to_dict())
START = HOURS.index
END = START + pd.Timedelta("1h")
DATE = START.strftime("%Y-%m-%d")
UTC = in_zone(START, "UTC")
WALL = in_zone(START)
SERIAL = (START - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")
YEAR = made_hours("2022-01-01", 365)
YEARS_DAYS = slow_appendix_u(YEAR.to_dict())


def saved(table, tmp_path, title=""):
    path = tmp_path / "hours.csv"
    path.write_text(title + table.to_csv(index=False), "utf-8")
    return path


def plain(times):
    return times.strftime("%Y-%m-%d %H:%M")


TIMES = {
    "ISO": {"timestamp": START.strftime("%Y-%m-%dT%H:%M:%S")},
    "American": {"Date": START.strftime("%m/%d/%Y %I:%M:%S %p")},
    "hour and half": {"Date": START.strftime("%m/%d/%y %I %p")},
    "SAS": {"datetime": START.strftime("%d%b%Y:%H:%M:%S")},
    "compact": {"date": START.strftime("%Y%m%d%H")},
    "compact minutes": {"date": START.strftime("%Y%m%d%H%M")},
    "bare midnight": {"date": plain(START).str.removesuffix(" 00:00")},
    "serial": {"date": SERIAL.round(8)},
    "just short": {"date": START - pd.Timedelta("3ms")},
    "half past": {"date": START + pd.Timedelta("30min")},
    "date and datetime": {"date": DATE, "datetime": START},
    "two columns": {"Date": DATE, "Time": START.strftime("%H:%M")},
    "hour": {"date": DATE, "hour": START.hour},
    "hour as float": {"date": DATE, "Start Hour": START.hour * 1.0},
    "hhmm": {"date": DATE, "time": START.hour * 100},
    "share of a day": {"date": DATE, "time": (START.hour / 24).round(6)},
    "time on a dummy day": {"date": DATE, "time": START.strftime("1900-01-01 %H:%M:%S")},
    "midnight on the date": {"date": START.normalize(), "time": START.strftime("%I:%M %p")},
    "parts": {"year": 2022, "month": 7, "day": START.day, "hour": START.hour},
    "parts and time": {"year": 2022, "doy": START.day_of_year, "time": START.hour * 100},
    "spans": {"date": DATE, "time": START.strftime("%H:%M-") + END.strftime("%H:%M")},
    "start and end": {"start_time": START, "end_time": END},
    "1 to 24": {"date": DATE, "hour": START.hour + 1},
    "24:00": {"date": [f"{time:%m/%d/%Y} {time.hour + 1}:00" for time in START]},
    "2400": {"date": DATE, "time": [f"{hour + 1:02d}00" for hour in START.hour]},
    "midnight last": {"date": DATE, "time": END.strftime("%H:%M")},
    "headed as ends": {"Hour Ending": END},
    "ends in two columns": {"date": END.strftime("%Y-%m-%d"), "end time": END.hour},
    "daylight offset": {"time": WALL.strftime("%Y-%m-%dT%H:%M%z")},
    "standard offset": {"time": in_zone(START, "Etc/GMT+6")},
    "abbreviation": {"time": WALL.strftime("%Y-%m-%d %H:%M %Z")},
    "zone in heading": {"Date/Time (CDT)": plain(WALL)},
    "offset in heading": {"Date Time, GMT-05:00": plain(WALL)},
    "local daylight time": {"date": WALL.strftime("%Y-%m-%d"), "Time (LDT)": WALL.hour},
    "column of zones": {"time": plain(WALL), "timezone": "America/Chicago"},
    "UTC with its zone": {"time": UTC, "tz": "US/Central"},
    "UTC with its offset": {"datetime_utc": plain(UTC), "utc_offset": -6},
    "wall clock beside UTC": {"time_utc": plain(UTC), "time_local": plain(WALL)},
    "a logger that drifts": {"date": START + pd.to_timedelta(np.arange(336) % 200 - 99, "s")},
    "offset in brackets": {"time (-05:00)": plain(WALL)},
    "abbreviations in a column": {"time": plain(WALL), "tz_cd": "CDT"},
    "a zone of another kind": {"time": START, "zone": "urban"},
    "local beside UTC": {"datetime_utc": UTC, "datetime_local": WALL},
}


@pytest.mark.parametrize("times", TIMES)
def test_times_that_settle_themselves(times, tmp_path):
    columns = {heading: pd.Series(column, range(336)) for heading, column in TIMES[times].items()}
    table = long_table(HOURS).drop(columns="datetime").assign(**columns)
    assert as_days(read_monitors(saved(table, tmp_path))) == DAYS
    assert as_days(read_monitors(table)) == DAYS


@pytest.mark.parametrize(
    ("times", "flag", "options"),
    [
        ({"time": UTC.strftime("%Y-%m-%dT%H:%MZ")}, "--utc-offset -6", {"utc_offset": -6}),
        ({"Time (GMT)": plain(UTC)}, "--utc-offset -6", {"utc_offset": "-06:00"}),
        ({"time": UTC.as_unit("s").astype(int)}, "--utc-offset -6", {"utc_offset": -6}),
        (
            {"Date GMT": UTC.strftime("%Y-%m-%d"), "Time GMT": UTC.strftime("%H:%M")},
            "--utc-offset -6",
            {"utc_offset": -6},
        ),
        ({"time": plain(UTC)}, "--clock utc", {"clock": "utc", "utc_offset": -6}),
        ({"time": plain(UTC)}, "--utc-offset", {"utc_offset": -6}),
        ({"time": plain(UTC), "utc_offset": -6}, "--clock utc", {"clock": "utc"}),
        ({"time": plain(UTC), "timezone": "CST"}, "--clock utc", {"clock": "utc"}),
        ({"time (Central)": plain(WALL)}, "--clock daylight", {"clock": "daylight"}),
        ({"time": END}, "--hour-stamps end", {"hour_stamps": "end"}),
    ],
)
def test_times_that_need_a_flag(times, flag, options):
    table = long_table(HOURS, **times)
    with pytest.raises(DataError, match=flag):
        read_monitors(table)
    assert as_days(read_monitors(table, **options)) == DAYS


def test_a_flag_leaves_alone_the_tables_that_do_not_need_it():
    stated = long_table(HOURS, **{"start time (LST)": START})
    assert as_days(read_monitors(stated, clock="utc", utc_offset=-6, hour_stamps="end")) == DAYS
    assert as_days(read_monitors(long_table(HOURS), utc_offset=-6)) == DAYS
    with pytest.raises(DataError, match="may or may not apply"):
        read_monitors(long_table(HOURS[:48]), utc_offset=-6)


def test_what_is_assumed_is_said():
    (warning,) = read_monitors(long_table(HOURS)).attrs["warnings"]
    assert "--clock daylight" in warning
    assert "--hour-stamps end" in warning


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("side", ["start", "end"])
def test_a_year_on_the_wall_clock(side, step):
    wall = in_zone(YEAR.index + pd.Timedelta(hours=int(side == "end")))
    table = long_table(YEAR, time=plain(wall))[::step]
    with pytest.raises(DataError, match=r"skips 2022-03-13 02:00.*--clock daylight"):
        read_monitors(table)
    assert as_days(read_monitors(table, clock="daylight", hour_stamps=side)) == YEARS_DAYS
    with_offsets = long_table(YEAR, time=wall)[::step]
    assert as_days(read_monitors(with_offsets, hour_stamps=side)) == YEARS_DAYS


def test_hours_numbered_by_their_end_on_the_wall_clock():
    wall = in_zone(YEAR.index)
    table = long_table(YEAR, date=wall.date, hour=wall.hour + 1)
    with pytest.raises(DataError, match="skips 2022-03-13 03:00"):
        read_monitors(table)
    assert as_days(read_monitors(table, clock="daylight")) == YEARS_DAYS


def test_epas_times_in_gmt_are_not_taken_for_its_local_ones():
    table = airdata_table(HOURS).drop(columns="Time Local")
    with pytest.raises(DataError, match="different clocks"):
        read_monitors(table)
    table = table.drop(columns="Date Local")
    with pytest.raises(DataError, match="--utc-offset -6"):
        read_monitors(table)
    assert as_days(read_monitors(table, utc_offset=-6)) == DAYS


def test_hours_from_1_to_23_may_be_either():
    hours = HOURS[START.hour < 23]
    table = long_table(hours, date=hours.index.date, hour=hours.index.hour + 1)
    with pytest.raises(DataError, match="--hour-stamps end"):
        read_monitors(table)
    assert as_days(read_monitors(table, hour_stamps="end")) == slow_appendix_u(hours.to_dict())


def test_daily_tables_with_times_stay_daily():
    days = pd.DataFrame({"date": DATE[::24], "lat": DALLAS[0], "lon": DALLAS[1], "site": "Roof"})
    monitors = [days.assign(mda8=50 + np.arange(14) + box, hour=box) for box in (0, 1, 2)]
    table = pd.concat(monitors).assign(hour=np.arange(42) % 11 + 8)
    assert read_monitors(table)["value"].tolist() == list(range(51, 65))
    with pytest.raises(DataError, match="may end on the next date"):
        read_monitors(monitors[0].rename(columns={"date": "period_end"}))


@pytest.mark.parametrize(
    ("step", "columns", "message"),
    [
        (1, {"zone": ["indoor", "outdoor"] * 14}, "'zone' tells apart"),
        (1, {"hour": ["morning", "evening"] * 14}, "'hour' tells apart"),
        (2, {"start_time": START[::24] - pd.Timedelta("4h")}, "'start_time' has the day before"),
    ],
)
def test_a_daily_tables_columns_of_times_and_zones_are_still_checked(step, columns, message):
    table = long_table(HOURS[::12], date=DATE[::12])[::step]
    with pytest.raises(DataError, match=message):
        read_monitors(table.assign(**columns))


def test_clocks_that_are_not_as_they_are_said_to_be():
    wall = plain(in_zone(YEAR.index))
    with pytest.raises(DataError, match="repeats 2022-11-06 01:00"):
        read_monitors(long_table(YEAR, time=wall)[4000:])
    with pytest.raises(DataError, match="said to be in UTC-6, but it skips"):
        read_monitors(long_table(YEAR, **{"time (CST)": wall}))
    with pytest.raises(DataError, match=r"2022-03-13 02:00, which a clock.*--clock standard"):
        read_monitors(long_table(YEAR).assign(timezone="America/Chicago"))
    as_advised = read_monitors(long_table(YEAR).assign(tz="America/Chicago"), clock="standard")
    assert as_days(as_advised) == YEARS_DAYS
    with pytest.raises(DataError, match="local already"):
        read_monitors(long_table(HOURS, time=START.tz_localize("UTC")), utc_offset=-6)


def test_an_offset_must_fit_the_site():
    table = long_table(HOURS, time=UTC)
    with pytest.raises(DataError, match="even for summer"):
        read_monitors(table, utc_offset=6)
    with pytest.raises(DataError, match="is -6 hours from UTC"):
        read_monitors(table, utc_offset=-5)
    near_the_border = long_table(HOURS, time=WALL).assign(lat=36.16, lon=-86.78)
    with pytest.raises(DataError, match="--utc-offset -5 or -6"):
        read_monitors(near_the_border)
    assert as_days(read_monitors(near_the_border, utc_offset=-6)) == DAYS


@pytest.mark.parametrize(
    ("place", "offset"),
    [
        ((46.45, -90.17), -5),  # Ironwood, Michigan
        ((38.68, -87.53), -5),  # Vincennes, Indiana
        ((30.71, -84.93), -6),  # Sneads, Florida
        ((36.74, -84.85), -6),  # near Monticello, Kentucky
        ((31.04, -104.83), -6),  # Van Horn, Texas
        ((48.15, -103.62), -6),  # Williston, North Dakota
        ((44.35, -100.38), -7),  # Fort Pierre, South Dakota
        ((32.49, -114.78), -7),  # San Luis, Arizona
        ((43.98, -117.24), -7),  # Vale, Oregon
        ((39.01, -114.12), -8),  # Baker, Nevada
    ],
)
def test_towns_at_the_edges_of_their_zones(place, offset):
    assert offset in offsets_at(*place)


@pytest.mark.parametrize(
    ("title", "times"),
    [
        ("All times are Central Daylight Time\n", WALL),
        ("# Hour ending, CST\n", END),
        ("Times are not adjusted for daylight saving time\n", START),
        ("Hourly ozone at East Hartford CT\n", START),
        ("Hourly report generated Jul 25 2022 3:15 pm CDT\n", START),
        ("Report period ending 07/21/2022\n", START),
        ("All times are local standard time (UTC-6)\n", START),
        ("Downloaded 2023-01-05 14:02 UTC\n", START),
    ],
)
def test_a_title_may_say(title, times, tmp_path):
    table = long_table(HOURS, time=plain(times))
    assert as_days(read_monitors(saved(table, tmp_path, title))) == DAYS


HEADINGS = {
    "numbers": [*map(str, range(24))],
    "1 to 24": [f"H{hour:02d}" for hour in range(1, 25)],
    "hour ending": [f"HE{hour}" for hour in range(1, 25)],
    "clock": [f"{hour:02d}:00" for hour in range(24)],
    "midnight last": [f"{hour % 24:02d}:00" for hour in range(1, 25)],
    "halves": [f"{hour % 12 or 12} {'AP'[hour // 12]}M" for hour in range(24)],
    "words": ["Midnight", *(f"{hour}:00" if hour != 12 else "Noon" for hour in range(1, 24))],
    "spans": [f"{hour:02d}:00-{hour + 1:02d}:00" for hour in range(24)],
    "spans to 59": [f"{hour:02d}:00-{hour:02d}:59" for hour in range(24)],
    "from R": [f"X{hour:02d}.00" for hour in range(24)],
    "hhmm": [f"{hour * 100}" for hour in range(24)],
    "pollutant": [f"O3_{hour:02d} (ppb)" for hour in range(24)],
}


@pytest.mark.parametrize("headings", HEADINGS)
def test_a_column_for_each_hour(headings, tmp_path):
    hours = made_hours(gaps=0.1)
    table = wide_table(hours, HEADINGS[headings]).assign(Max=99, Avg=40)
    expected = slow_appendix_u(hours.to_dict())
    assert as_days(read_monitors(saved(table, tmp_path))) == expected
    assert as_days(read_monitors(table)) == expected


def test_columns_of_hours_in_a_workbook_and_in_any_order(tmp_path):
    table = wide_table(HOURS, [pd.Timestamp(0).replace(hour=hour).time() for hour in range(24)])
    table.to_excel(tmp_path / "hours.xlsx", index=False)
    assert as_days(read_monitors(tmp_path / "hours.xlsx")) == DAYS
    table = wide_table(HOURS, HEADINGS["numbers"])
    assert as_days(read_monitors(table[sorted(table)])) == DAYS
    assert as_days(read_monitors(table[table.columns[::-1]])) == DAYS


@pytest.mark.parametrize("flag", ["F{:02d}", "H{:02d}_flag", "Flag"])
def test_a_flag_beside_each_hour(flag, tmp_path):
    is_bad = START.hour == 14
    values = wide_table(HOURS.mask(is_bad, 300), HEADINGS["1 to 24"])
    flags = pd.DataFrame(np.where(is_bad, "invalid", "").reshape(-1, 24))
    flags.columns = [flag.format(hour) for hour in range(1, 25)]
    path = saved(pd.concat([values, flags], axis=1), tmp_path)
    expected = slow_appendix_u(HOURS[~is_bad].to_dict())
    assert as_days(read_monitors(path)) == expected
    assert as_days(read_monitors(pd.read_csv(path))) == expected


def test_a_days_own_value_comes_before_its_columns_of_hours():
    table = wide_table(HOURS, HEADINGS["numbers"]).assign(mda8=range(30, 44))
    assert read_monitors(table)["value"].tolist() == list(range(30, 44))


@pytest.mark.parametrize("suffix", ["csv", "padded.csv", "xlsx"])
def test_a_table_of_sites_above_the_values(suffix, tmp_path):
    values = wide_table(HOURS, HEADINGS["numbers"]).drop(columns=["lat", "lon"])
    rows = [["Sites"], ["site", "latitude", "longitude"], ["Yard", 40, -100], ["Roof", *DALLAS], []]
    rows += [list(values), *values.to_numpy().tolist()]
    padded = pd.DataFrame([row + [None] * (26 - len(row)) for row in rows])
    path = tmp_path / f"hours.{suffix}"
    if suffix == "csv":
        path.write_text("\n".join(",".join(map(str, row)) for row in rows))
    elif suffix == "xlsx":
        padded.to_excel(path, header=False, index=False)
    else:
        padded.to_csv(path, header=False, index=False)
    days = read_monitors(path)
    assert as_days(days) == DAYS
    assert set(days["lon"]) == {DALLAS[1]}


def test_openaq_stamps_the_end_of_the_hour():
    table = pd.DataFrame(
        {
            "location_id": 207,
            "location_name": "Dallas Hinton",
            "parameter": "o3",
            "value": HOURS.to_numpy() / 1000,
            "unit": "ppm",
            "datetimeUtc": in_zone(END, "UTC").strftime("%Y-%m-%dT%H:%M:%SZ"),
            "datetimeLocal": in_zone(END).map(pd.Timestamp.isoformat),
            "timezone": "America/Chicago",
            "latitude": DALLAS[0],
            "longitude": DALLAS[1],
        }
    )
    assert as_days(read_monitors(table)) == DAYS


def test_airnow_has_a_file_for_each_hour_in_utc():
    table = pd.DataFrame(
        {
            "AQSID": "840481130069",
            "Status": "Active",
            "Latitude": DALLAS[0],
            "Longitude": DALLAS[1],
            "GMTOffset": -6,
            "ValidDate": UTC.strftime("%m/%d/%Y"),
            "ValidTime": UTC.strftime("%H:%M"),
            "OZONE_AQI": 38,
            "OZONE_Measured": 1,
            "OZONE": HOURS.to_numpy(),
            "OZONE_Unit": "PPB",
        }
    )
    table["CountryCode"] = "US"
    abroad = [
        table.assign(AQSID="000040203", CountryCode="CA", Longitude=-66.1, GMTOffset=-4),
        table.assign(AQSID="IN1010001", CountryCode="IN", Longitude=77.2, GMTOffset=5.5),
    ]
    table = pd.concat([table, *abroad])
    days = read_monitors([table.loc[hour] for hour in range(55)], date_order="mdy")
    assert as_days(days) == slow_appendix_u(HOURS[:55].to_dict())
