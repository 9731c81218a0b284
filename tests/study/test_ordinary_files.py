"""Files that people in this field download are read, or refused for their true cause."""

import re
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozone
from ozone.prepare.checks import check_inputs
from tests.data_pipeline.hourly_tables import long_table, made_hours
from tests.data_pipeline.made import own_table, write

DAYS = pd.date_range("2023-06-01", periods=14)
HIGHS = 25 + np.arange(14) % 5
PLACE = ["--position", "39", "-75.5"]
SQUARE = "-76,39 -75.9,39 -75.9,39.1 -76,39.1 -76,39"
KML = (
    '<kml xmlns="http://www.opengis.net/kml/2.2"><Placemark><name>Marsh</name><Polygon>'
    f"<outerBoundaryIs><LinearRing><coordinates>{SQUARE}</coordinates></LinearRing>"
    "</outerBoundaryIs></Polygon></Placemark></kml>"
)


def network(sites=12):
    rng = np.random.default_rng(0)
    days = pd.date_range("2020-05-01", "2020-09-30")
    return pd.concat(
        own_table(days, rng.integers(30, 70, len(days)), site=f"S{site}", lat=31 + site / 10)
        for site in range(sites)
    ).astype({"value": float})


def test_several_places_above_their_weather(inspect):
    places = "location_id,latitude,longitude,timezone\n0,39,-75.5,GMT\n1,41,-80,GMT\n\n"
    rows = pd.DataFrame({"location_id": np.repeat([0, 1], 14), "time": np.tile(DAYS, 2)})
    rows["temperature_2m_max (°C)"] = np.r_[HIGHS, HIGHS + 3]
    code, text = inspect(places + rows.to_csv(index=False))
    assert code == 0 and "25 to 32 °C" in text and "41.000, -80.000" in text


def test_a_days_summary_among_its_hourly_reports(inspect):
    summaries = pd.DataFrame({"DATE": DAYS + pd.Timedelta("23:59:00")})
    summaries["DailyMaximumDryBulbTemperature"] = HIGHS * 1.8 + 32
    times = pd.date_range(DAYS[0], periods=14 * 24, freq="h")
    reports = pd.DataFrame({"DATE": times, "HourlyDryBulbTemperature": 60 + times.hour / 4})
    code, text = inspect(pd.concat([summaries, reports]), *PLACE)
    assert code == 0 and "25 to 29 °C" in text


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"tmax": np.nan}, "no column of weather with any value"),
        ({"Max temp of day (C)": HIGHS, "dewpoint (C)": 15}, "No daily high.*tmmx=NAME"),
    ],
)
def test_weather_that_gives_a_run_nothing_is_refused(inspect, columns, cause):
    code, text = inspect(pd.DataFrame({"date": DAYS} | columns), *PLACE)
    assert code == 1 and re.search(cause, text)


@pytest.mark.parametrize("heading", ["tmax (C)", "ozone"])
@pytest.mark.parametrize("form", ["%Y-%m", "%b %Y", "%Y%m", "%m/%Y", "%Y-%m-01", "%Y-%m-15"])
def test_months_are_called_months(inspect, form, heading):
    months = pd.date_range("2020-01", periods=24, freq="MS").strftime(form)
    code, text = inspect(pd.DataFrame({"date": months, heading: range(10, 34)}), *PLACE)
    assert code == 1 and "are monthly" in text


@pytest.mark.parametrize(
    ("rows", "outcome"),
    [
        ("51019,800\n51515,\n", "800 in all"),
        ("46102,140\n46113,NA\n", "140 in all"),
        ("46102,\n46113,130\n", "130 in all"),
        ("09001,\n09120,330\n", "330 in all"),
        ("51019,\n51515,60\n", "REFUSED"),
        ("10001,\n10003,60\n", "REFUSED"),
    ],
)
def test_a_county_may_be_blank_if_its_people_are_in_another_row(inspect, rows, outcome):
    assert outcome in inspect(f"fips,population\n{rows}")[1]


def test_deaths_without_people(inspect):
    code, text = inspect("County Code,Deaths,Population\n09001,8000,Not Available\n")
    assert code == 1 and "no population" in text and "more years" not in text


@pytest.mark.parametrize("name", ["marsh.kmz", "marsh.zip"])
def test_zipped_polygons(inspect, tmp_path, name):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr("doc.kml", KML)
    code, text = inspect(None, name=name)
    assert code == 0 and "1 area(s)" in text


def test_a_history_that_runs_into_its_scenario(inspect, tmp_path):
    def save(name, first, last):
        months = pd.date_range(f"{first}-01", f"{last}-12", freq="MS") + pd.Timedelta("14D")
        axes = {"time": months, "lat": [38.0, 40.0], "lon": [-77.0, -75.0]}
        kelvin = xr.DataArray(290.0, axes, list(axes))
        kelvin = kelvin + 0.05 * (kelvin["time"].dt.year - 2000)
        kelvin.assign_attrs(units="K").to_dataset(name="tas").to_netcdf(tmp_path / name)

    flags = ["later.nc", "--warming-baseline", "2001-2010", "--warming-future", "2021-2030"]
    save("later.nc", 2006, 2030)
    save("earlier.nc", 2001, 2007)
    code, text = inspect(None, *flags, name="earlier.nc")
    assert code == 1 and "overlap" in text and "Cut earlier.nc to end in 2005" in text
    save("earlier.nc", 2001, 2005)
    assert inspect(None, *flags, name="earlier.nc")[0] == 0


def test_files_are_also_checked_together(inspect, tmp_path):
    table = long_table(made_hours())
    write(tmp_path / "b.csv", table[120:].to_csv())
    code, text = inspect(table[:120], "b.csv")
    assert code == 0 and "14 monitor-day(s), of which 13" in text.partition("together")[2]
    assert inspect(table[:130].assign(**{"O3 (ppb)": 30 + table.index[:130] % 9}), "b.csv")[0] == 1
    weather = pd.DataFrame({"date": DAYS, "tmax (C)": HIGHS})
    write(tmp_path / "b.csv", weather[::-1].assign(date=DAYS).to_csv())
    assert inspect(weather, "b.csv", *PLACE)[0] == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"value": lambda rows: rows["value"] / 1000}, "S0 seems to be in ppm"),
        ({"value": lambda rows: rows["value"] * 1.96}, "another unit"),
        ({"lat": lambda rows: rows["lat"] + (rows["date"] > "2020-07")}, "moved"),
    ],
)
def test_read_monitors_refuses_what_inspect_does(inspect, change, cause):
    table = network(80)
    table = pd.concat([table[:153].assign(**change), table[153:]])
    code, text = inspect(table)
    assert code == 1 and cause in text
    with pytest.raises(ozone.DataError, match=cause):
        ozone.read_monitors(table)
    assert cause in " ".join(ozone.read_monitors(table, implausible="warn").attrs["warnings"])


def test_names_that_differ_in_case_are_one_site_only_at_one_position():
    days = ["2020-06-15", "2020-06-16"]
    tables = [
        own_table(days, [40, 50], site=["Roof", "roof"]),
        own_table(["2020-06-17"], [60], site="ROOF"),
        own_table(days, [20, 30], site="rooF", lat=35.0),
    ]
    skip = pd.DataFrame({"site": ["ROOF"], "date": ["2020-06-16"]})
    rows = ozone.read_monitors(tables, exclude=skip)
    assert rows.groupby("site")["value"].agg(list).to_dict() == {"ROOF": [40, 60], "rooF": [20, 30]}


def test_missing_default_years_are_met_with_years_that_work():
    table = network(2)
    monitors = [table, table.assign(date=table["date"] + pd.DateOffset(years=1))]
    given = {"year": 2025, "monitors": monitors, "weather": "http://127.0.0.1:9", "offline": True}
    with pytest.raises(ozone.DataError, match=r"they have 2020, 2021.*--train-years 2020-2021\.$"):
        check_inputs(ozone.Settings(**given))
    assert check_inputs(ozone.Settings(**given, train_years="2020-2021"))


def test_odd_names_stay_text_through_a_run(smallest, run_quickly, tmp_path):
    days = ozone.read_monitors(sorted(smallest["aqs"].glob("*_202[2-4].zip")))
    in_ohio = days["site"][days["lat"].between(39.5, 41) & days["lon"].between(-84, -81.5)]
    names = dict(zip(in_ohio.unique(), ["=SUM(1,2)", "../Peña"], strict=False))
    days.replace({"site": names}).to_csv(tmp_path / "days.csv", index=False)
    given = {"aqs": tmp_path / "days.csv", "unit": "ppb", "cache": tmp_path / "cache"}
    study = run_quickly(**smallest | given, out=tmp_path / "out")
    assert set(names.values()) <= set(study.table("sites")["site"])
    assert '"\'=SUM(1,2)"' in (study.path / "sites.csv").read_text("utf-8")
    assert not list(tmp_path.rglob("*Peña*"))
