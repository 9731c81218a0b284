"""What a file says outside its headings, or under headings of its own, is honoured or refused."""

import numpy as np
import pandas as pd
import pytest

import ozone
from data_pipeline.options import Options
from data_pipeline.people import read_county_counts, read_death_rates
from data_pipeline.weather.station_tables import read_stations

DATES = pd.date_range("2020-06-01", periods=60)
PPB = 20.0 + np.arange(60) * 7 % 13
MARKED = np.arange(60) % 15 == 3
PLACE = {"site": "A", "date": DATES.strftime("%F"), "lat": 39.7, "lon": -75.5}
MONITOR = pd.DataFrame({**PLACE, "ozone": PPB})
STATION = pd.DataFrame({**PLACE, "tmax (C)": PPB, "tmin (C)": PPB - 10})
COUNTIES = ["10001", "10003", "10005"]


@pytest.fixture
def saved(tmp_path):
    def save(table, title=""):
        (tmp_path / "t.csv").write_text(title + table.to_csv(index=False), encoding="utf-8")
        return tmp_path / "t.csv"

    return save


def values(source, **options):
    return ozone.read_monitors(source, **options)["value"].tolist()


@pytest.mark.parametrize(
    ("heading", "good", "bad", "role"),
    [
        ("Review Status", "accepted", "rejected", "quality"),
        ("Notes", "", "do not use", "quality"),
        ("exclude_from_analysis", "no", "yes", "invalid"),
        ("passes_qc", "True", "False", "valid"),
        ("Qual Code", "", "AN", "invalid"),
        ("Valid (0=yes)", "0", "1", "invalid"),
    ],
)
def test_marks_under_any_heading_stop_until_they_have_a_role(saved, heading, good, bad, role):
    path = saved(MONITOR.assign(**{heading: np.where(MARKED, bad, good)}))
    with pytest.raises(ozone.DataError, match=f"--column {role}=NAME"):
        values(path)
    assert values(path, columns={role: heading}) == PPB[~MARKED].tolist()
    assert values(path, columns={"ignore": heading}) == PPB.tolist()


@pytest.mark.parametrize(
    ("heading", "usual", "other"),
    [("Status", "Good", "Moderate"), ("Qualifier", "", "IT"), ("Valid Obs", "24", "22")],
)
def test_columns_that_condemn_nothing_drop_nothing(saved, heading, usual, other):
    path = saved(MONITOR.assign(**{heading: np.where(MARKED, other, usual)}))
    assert values(path) == PPB.tolist()


def test_a_bad_air_day_is_not_bad_data(saved):
    with pytest.raises(ozone.DataError, match="ignore=NAME"):
        values(saved(MONITOR.assign(Status=np.where(MARKED, "Bad air day", "Good"))))


@pytest.mark.parametrize(
    ("title", "more", "factor"),
    [
        ("Units: µg/m³\n", {}, 1.963),
        ("Ozone in ug/m3; PM2.5 in mg/m3\n", {}, 1.963),
        ("", {"Unit of Measure": "ug/m3"}, 1.963),
        ("", {"o3_units": "ug/m3", "units": "C"}, 1.963),
        ("PM2.5 is in ug/m3\n", {}, 1),
        ("The standard is 0.070 ppm\n", {}, 1),
    ],
)
def test_a_unit_is_read_wherever_it_is_stated(saved, title, more, factor):
    assert values(saved(MONITOR.assign(ozone=PPB * factor, **more), title)) == PPB.tolist()


@pytest.mark.parametrize(
    ("title", "cause"),
    [
        ("Daily Air Quality Index values\n", "an index"),
        ("Daily maximum 1-hour ozone\n", "1-hour maximum"),
        ("Values in ppb or ug/m3\n", "--unit"),
    ],
)
def test_a_title_that_says_they_are_something_else_is_refused(saved, title, cause):
    with pytest.raises(ozone.DataError, match=cause):
        values(saved(MONITOR, title))


@pytest.mark.parametrize("period", [[93, 95, 97, 94] * 7, [95, 94] * 4, [20, 21] * 8])
def test_a_stuck_monitor_that_flickers_is_dropped(period):
    record = np.concatenate([PPB[:15] + 20, period, PPB[15 + len(period) :] + 20])
    assert len(values(MONITOR.assign(ozone=record), drop_stuck=True)) == 60 - len(period)


def highs(path, **options):
    (table,) = read_stations(path, ["tmmx", "tmmn"], Options(**options))
    return table.rows.set_index("date")["tmmx"].dropna()


@pytest.mark.parametrize(
    ("title", "more", "moved"),
    [
        ("Temperature: midnight to midnight. Precipitation: 24 hours ending at 7 AM\n", {}, 0),
        ("Last observation time: 10:00\n", {}, 0),
        ("Data retrieved 2023-01-05 12:00 UTC\n", {}, 0),
        ("", {"Time Observed": "7:00 AM"}, 1),
        ("", {"obs_time": 0.2916667}, 1),
    ],
)
def test_only_words_on_the_temperatures_day_move_the_highs(saved, title, more, moved):
    found = highs(saved(STATION.assign(**more), title))
    assert found.index[0] == DATES[0] - pd.Timedelta(days=moved) and found.iloc[0] == PPB[0]


@pytest.mark.parametrize("title", ["Day runs from 7 AM to 7 AM\n", "Maximum is reset at 8 AM\n"])
def test_an_hour_of_the_morning_in_a_title_asks_for_the_flag(saved, title):
    with pytest.raises(ozone.DataError, match="--weather-day-ends"):
        highs(saved(STATION, title))
    assert highs(saved(STATION, title), day_ends="morning").index[0] < DATES[0]


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [("tmax_flag", "", "invalid"), ("invalid", "0", "1"), ("Null Code", "", "AN")],
)
def test_highs_that_are_marked_invalid_are_left_out(saved, heading, good, bad):
    path = saved(STATION.assign(**{heading: np.where(MARKED, bad, good)}))
    assert highs(path).tolist() == PPB[~MARKED].tolist()


def test_a_mean_is_not_taken_for_the_high(saved):
    path = saved(STATION.rename(columns={"tmax (C)": "TAVG (C)"}))
    with pytest.raises(ozone.DataError, match="another temperature"):
        highs(path, columns={"tmmx": "TAVG (C)"})


@pytest.mark.parametrize(
    ("heading", "size"),
    [("POPK", 1000), ("Population 7/1/2022", 1), ("Population (Vintage 2024)", 1)],
)
def test_a_population_heading_gives_its_people(saved, heading, size):
    path = saved(pd.DataFrame({"fips": COUNTIES, heading: 200_000 // size}))
    assert read_county_counts(path, COUNTIES).counts.sum() == 600_000


@pytest.mark.parametrize(
    ("title", "more"), [("Residents, in thousands\n", {}), ("", {"unit": "Thousands of persons"})]
)
def test_thousands_that_are_stated_elsewhere_are_refused(saved, title, more):
    path = saved(pd.DataFrame({"fips": COUNTIES, "population": 200, **more}), title)
    with pytest.raises(ozone.DataError, match=r"population \(thousands\)"):
        read_county_counts(path, COUNTIES)


@pytest.mark.parametrize(
    ("title", "columns", "cause"),
    [
        ("Age-adjusted death rates\n", {"rate": 700}, "age-adjusted"),
        ("", {"rate": 700, "measure": "Age-adjusted"}, "age-adjusted"),
        ("", {"year": "2021-2022", "deaths": 3600, "population": 200_000}, "same number of years"),
    ],
)
def test_deaths_that_are_qualified_elsewhere_are_refused(saved, title, columns, cause):
    with pytest.raises(ozone.DataError, match=cause):
        read_death_rates(saved(pd.DataFrame({"fips": COUNTIES, **columns}), title), COUNTIES)


def test_a_table_of_nothing_but_totals_has_no_death_rate(saved):
    table = pd.DataFrame({"Notes": "Total", "fips": COUNTIES, "rate": 900})
    with pytest.raises(ozone.DataError, match=r"No county in .* has a death rate"):
        read_death_rates(saved(table), COUNTIES)


def test_columns_of_a_cause_or_a_group_limit_the_deaths(saved):
    table = pd.DataFrame({"fips": COUNTIES, "Rate (not age-adjusted)": 900})
    found = read_death_rates(saved(table.assign(cause="All causes", sex="Both")), COUNTIES)
    assert (found.causes, found.groups) == ([], [])
    assert found.counties["rate"].tolist() == pytest.approx([900] * 3)
    found = read_death_rates(saved(table.assign(cause="Cardiovascular", sex="Male")), COUNTIES)
    assert (found.causes, found.groups) == (["Cardiovascular"], ["Male"])
