"""Daily values from hours: each pollutant's rule, null codes, and hours in several files."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import hourly as benchmark
from data_pipeline import DataError, Pollutant
from data_pipeline.monitors.reading import read_monitors
from tests.data_pipeline.hourly_tables import (
    airdata_table,
    as_days,
    long_table,
    made_hours,
    slow_appendix_u,
)

HOURS = made_hours()
DAYS = slow_appendix_u(HOURS.to_dict())


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    gaps=st.sampled_from([0, 0.1, 0.25, 0.5]),
    level=st.sampled_from([20, 60, 110]),
    files=st.integers(1, 3),
)
def test_daily_values_are_those_of_a_slow_reading_of_appendix_u(seed, gaps, level, files):
    rng = np.random.default_rng(seed)
    times = pd.date_range("2021-12-27", periods=24 * 9, freq="h")
    tables = []
    expected = {}
    for site in ("0001", "0002"):
        hours = pd.Series((rng.uniform(0.5, 1.5, len(times)) * level).round(1), times)
        outage = rng.integers(24, 150)
        hours = hours.drop(times[outage : outage + rng.integers(40)])
        hours = hours[(rng.random(len(hours)) >= gaps) | (hours.index < "2021-12-28 08:00")]
        expected[f"48113{site}"] = slow_appendix_u(hours.to_dict())
        tables.append(airdata_table(hours, **{"Site Num": site}))
    rows = pd.concat(tables).sample(frac=1, random_state=seed)
    days = read_monitors([rows[start::files] for start in range(files)])
    assert {site: as_days(part) for site, part in days.groupby("site")} == expected
    assert days.attrs["rows_read"] - sum(days.attrs["dropped"].values()) == len(days)


@pytest.mark.parametrize(("last", "counts"), [(115, False), (116, True)])
def test_a_short_window_counts_only_if_it_exceeds_after_truncation(last, counts):
    hours = pd.Series([113] * 4 + [last], pd.date_range("2022-07-20 12:00", periods=5, freq="h"))
    days = as_days(read_monitors(airdata_table(pd.concat([HOURS, hours]))))
    assert days.get(pd.Timestamp("2022-07-20")) == (71 if counts else None)


def test_a_night_alone_gives_the_day_before_it():
    night = pd.Series(90, pd.date_range("2022-07-20", periods=7, freq="h"))
    assert as_days(read_monitors(airdata_table(pd.concat([HOURS, night])))) == DAYS | {
        pd.Timestamp("2022-07-19"): 90
    }


def test_a_monitors_only_day_needs_every_window_that_it_holds():
    days = read_monitors(airdata_table(HOURS[:24]))
    assert days["value"].tolist() == [int(HOURS[7:24].rolling(8).mean().max())]
    assert "without the night" in days.attrs["warnings"][0]
    with pytest.raises(DataError, match="three quarters of its hours"):
        read_monitors(airdata_table(HOURS[:23]))


def test_the_2008_rule_is_a_change_of_two_fields():
    older = Pollutant.from_mapping(
        {"name": "ozone", "hourly": {"first_start": 0, "fewest_windows": 18}}
    )
    assert Pollutant.from_mapping(older.to_mapping()) == older
    highest = HOURS.rolling(8).mean().shift(-7).resample("D").max().astype(int)
    assert as_days(read_monitors(airdata_table(HOURS), older)[:-1]) == highest[:-1].to_dict()


@pytest.mark.parametrize(
    ("name", "code", "unit", "scale", "daily"),
    [
        ("pm25", 88101, "ug/m3", 1, lambda hours: hours.resample("D").sum() * 10 // 24 / 10),
        ("pm10", 81102, "ug/m3", 1, lambda hours: hours.resample("D").sum() // 24),
        ("no2", 42602, "ppb", 1, lambda hours: hours.resample("D").max()),
        ("so2", 42401, "ppb", 1, lambda hours: hours.resample("D").max()),
        (
            "co",
            42101,
            "ppm",
            0.1,
            lambda hours: (hours.rolling(8, 6).mean() + 0.5).resample("D").max() // 1 / 10,
        ),
    ],
)
def test_other_pollutants_take_their_own_statistic(name, code, unit, scale, daily):
    gap = HOURS["2022-07-05 02:00":"2022-07-05 08:00"].index
    days = read_monitors(airdata_table(HOURS.drop(gap), code, unit, scale), name)
    assert as_days(days) == daily(HOURS).drop(pd.Timestamp("2022-07-05")).to_dict()


def test_particles_count_with_few_hours_if_they_exceed_even_so():
    hours = pd.Series(100, pd.date_range("2022-07-20", periods=9, freq="h"))
    table = airdata_table(pd.concat([HOURS, hours]), 88101, "ug/m3", 1)
    assert as_days(read_monitors(table, "pm25"))[pd.Timestamp("2022-07-20")] == 37.5


def test_the_apis_filters_and_hours_of_particles_both_count():
    hours = airdata_table(HOURS[:48] * 0 + 10, 88101, "ug/m3", 1, 3, sample_duration="1 HOUR")
    filters = airdata_table(HOURS[:1] * 0 + 14, 88101, "ug/m3", 1, sample_duration="24 HOUR")
    assert read_monitors(pd.concat([hours, filters]), "pm25")["value"].tolist() == [12, 10]


def test_a_pollutant_of_ones_own():
    table = long_table(HOURS).rename(columns={"O3 (ppb)": "value"})
    nox = {"name": "nox", "unit": "ppb", "standard": 150}
    with pytest.raises(DataError, match="Add `hourly`"):
        read_monitors(table, Pollutant(**nox))
    means = read_monitors(table, Pollutant(**nox, statistic="daily mean"))["value"]
    assert means.tolist() == pytest.approx(HOURS.resample("D").mean().tolist())
    noon = Pollutant(**nox, hourly={"first_start": 12, "last_start": 12, "fewest_windows": 1})
    assert read_monitors(table, noon)["value"].tolist() == HOURS[12::24].tolist()


@pytest.mark.parametrize("rule", [{"window": 0}, {"hours": 8}, {"first_start": 20}, "max"])
def test_an_unusable_rule_is_refused(rule):
    with pytest.raises(DataError, match="hourly rule"):
        Pollutant.from_mapping({"name": "ozone", "hourly": rule})


CALIBRATED = HOURS.index.hour == 14


@pytest.mark.parametrize(
    "table",
    [
        airdata_table(HOURS.mask(CALIBRATED, 400), Qualifier=np.where(CALIBRATED, "BF", "6")),
        long_table(HOURS.mask(CALIBRATED, 400)).assign(
            qualifier=np.where(CALIBRATED, "AN - Machine Malfunction.", "V - Validated Value.")
        ),
        long_table(HOURS.mask(CALIBRATED, 400)).assign(null_code=np.where(CALIBRATED, "AY", "")),
        long_table(HOURS.mask(CALIBRATED, -999)).assign(flag=np.where(CALIBRATED, "M", "")),
        long_table(HOURS.astype(object).mask(CALIBRATED, "CAL")),
        long_table(HOURS.mask(CALIBRATED, 999)),
        long_table(HOURS.mask(CALIBRATED)),
    ],
)
def test_null_codes_void_their_hours(table):
    days = read_monitors(table, clock="standard", hour_stamps="start")
    assert as_days(days) == slow_appendix_u(HOURS[~CALIBRATED].to_dict())
    assert not days.attrs["warnings"]


def test_an_hour_flagged_for_smoke_stands_or_drops_its_day():
    table = airdata_table(HOURS, Qualifier=np.where(HOURS.index == "2022-07-04 15:00", "RT", ""))
    assert as_days(read_monitors(table)) == DAYS
    kept = as_days(read_monitors(table, events="drop-flagged"))
    assert set(DAYS) - set(kept) == {pd.Timestamp("2022-07-04")}


def test_monitors_are_averaged_by_day_and_not_by_hour():
    other = made_hours(seed=1)
    second = slow_appendix_u(other.to_dict())
    expected = {day: (DAYS[day] + second[day]) / 2 for day in DAYS}
    assert as_days(read_monitors([airdata_table(HOURS), airdata_table(other, poc=2)])) == expected
    both = pd.concat([long_table(HOURS).assign(box="a"), long_table(other).assign(box="b")])
    with pytest.raises(DataError, match=r"different values for 2022-07-01 00:00.*monitor=NAME"):
        read_monitors(both)
    assert as_days(read_monitors(both, columns={"monitor": "box"})) == expected


def test_files_that_overlap_must_agree():
    assert as_days(read_monitors([long_table(HOURS[:200]), long_table(HOURS[100:])])) == DAYS
    with pytest.raises(DataError, match=r"2022-07-05 04:00.*earlier file"):
        read_monitors([long_table(HOURS[:200]), long_table(HOURS[100:] + 1)])


@pytest.mark.parametrize("tail", [1, 2])
def test_a_last_file_of_a_few_hours_does_not_pass_for_a_day(tail):
    with pytest.raises(DataError, match="hourly"):
        read_monitors([long_table(HOURS[:240]), long_table(HOURS[240 : 240 + tail])])


def test_epas_daily_value_comes_before_one_from_hours():
    day = airdata_table(HOURS[:1]).drop(columns="Time Local")
    day = day.rename(columns={"Sample Measurement": "1st Max Value"})
    days = read_monitors([airdata_table(HOURS), day.assign(pollutant_standard="8-hour 2015")])
    assert as_days(days) == DAYS | {HOURS.index[0]: HOURS.iloc[0]}


def test_night_time_fractions_of_a_ppb_are_not_taken_for_ppm():
    hours = HOURS.mask(HOURS.index.hour < 4, 0.2)
    assert as_days(read_monitors(long_table(hours))) == slow_appendix_u(hours.to_dict())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (long_table(HOURS).rename(columns={"O3 (ppb)": "O3 8-hr avg"}), "not those of single"),
        (long_table(HOURS).assign(mode=np.where(CALIBRATED, "SPAN", "")), "may void"),
        (long_table(HOURS).assign(op_code=np.where(CALIBRATED, 9, 0)), "may void"),
        (long_table(HOURS / 1000).rename(columns={"O3 (ppb)": "O3"}), "looks like ppm"),
        (long_table(made_hours(days=30) * 2).rename(columns={"O3 (ppb)": "O3"}), "usual for µg/m³"),
        (long_table(HOURS).rename(columns={"O3 (ppb)": "O3 (ppm)"}), "too high"),
        (long_table(HOURS).assign(end_time=HOURS.index + pd.Timedelta("8h")), "cover 8 hours"),
        (
            long_table(HOURS, time=pd.date_range("2022-07-01", periods=336, freq="15min")),
            "Average them",
        ),
    ],
)
def test_values_that_are_not_hours_of_ozone_are_refused(table, message):
    with pytest.raises(DataError, match=message):
        read_monitors(table)


def test_the_apis_hours_give_its_own_daily_value(real):
    folder = real / "samples" / "hourly"
    hourly = read_monitors(folder / "api_hourly_one_site.json")
    assert hourly.equals(read_monitors(folder / "api_daily_one_site.json"))


def test_denvers_hours(real):
    path = real / "samples" / "hourly" / "api_denver_2022-07_saved_by_pandas.csv.gz"
    days = read_monitors(path)
    assert days["site"].nunique() == 12
    assert days.attrs["rows_read"] == 8928
    rows = pd.read_csv(path).dropna(subset="sample_measurement")
    rows.index = pd.to_datetime(rows["date_local"] + " " + rows["time_local"])
    for (county, number), hours in rows.groupby(["county_code", "site_number"]):
        expected = slow_appendix_u((hours["sample_measurement"] * 1000).round(3).to_dict())
        assert as_days(days[days["site"] == f"08{county:03d}{number:04d}"]) == expected


def test_the_park_services_hours_give_epas_days_of_2012(real):
    older = {"name": "ozone", "hourly": {"first_start": 0, "fewest_windows": 18}}
    path = real / "samples" / "hourly" / "nps_four_parks_2010-2014.csv"
    ours = read_monitors(path, Pollutant.from_mapping(older))
    epas = read_monitors(real / "conus-2005-2014" / "aqs" / "daily_44201_2012.zip")
    both = ours.merge(epas, on=["site", "date"])
    assert len(both) >= 1438
    assert (both["value_x"] != both["value_y"]).sum() == 1
    assert (both["lon_x"] - both["lon_y"]).abs().max() < 0.02


def test_the_benchmarks_file_is_read_by_the_columns_that_pyarrow_is_given(tmp_path):
    archive, text = benchmark.write_year(tmp_path / "year", 2)
    days = read_monitors(archive)
    assert days.equals(read_monitors(text))
    assert set(days.attrs["monitor_tables"][0]["columns"].values()) == set(benchmark.READ)
