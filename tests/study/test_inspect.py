"""`ozone inspect`, as it is typed."""

import re
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
import shapely
import xarray as xr

import ozone
from data_pipeline.monitors import layouts
from tests.data_pipeline.made import airdata_text, own_table, row, write

TWO = own_table(["2020-06-15", "2020-06-17"], [38, 42], site="Roof")
SUMMERS = pd.date_range("2019-05-01", "2020-09-30")
DOUBLED_IN_2020 = own_table(SUMMERS, (20 + SUMMERS.day) * (SUMMERS.year - 2018))


def test_the_manuals_example(inspect):
    page = (Path(__file__).parents[2] / "docs" / "inputs.md").read_text(encoding="utf-8")
    table, shown = re.search(r"```csv\n(.*?)```.*?\$ [^\n]*(.*?)```", page, re.DOTALL).groups()
    assert inspect(table, name="roof.csv") == (0, " ".join(shown.split()))


def test_a_monitor_table(inspect):
    table = TWO.assign(value=[0.038, 0.042], sky="clear").rename(columns={"value": "O3 (ppm)"})
    code, text = inspect(pd.concat([table, table[:1]]))
    assert code == 0
    for part in (
        "kind monitors (--monitors): your own monitor table",
        "value from 'O3 (ppm)', in ppm,",
        "38 to 42 ppb, mean 40.000",
        "dates 2020-06-15 to 2020-06-17 (2 days with data)",
        "1 site(s): Roof; lat 30.498, lon -87.881",
        "ignores sky",
        "3 rows give 2 site-days. Dropped: 1 repeat of a monitor-day",
    ):
        assert part in text


@pytest.mark.parametrize(
    ("content", "flags", "read"),
    [
        (TWO.assign(mda8=[61, 72]), ["--column", "value=mda8"], "61 to 72 ppb"),
        (TWO.rename(columns={"value": "Peak"}), ["--column", "value=Peak"], "38 to 42 ppb"),
        (TWO[["date", "value"]], ["--position", "40.7", "-111.9"], "lat 40.700, lon -111.900"),
        (TWO.assign(date=["3/4/2020", "5/4/2020"]), ["--date-order", "dmy"], "2020-04-03 to"),
        (DOUBLED_IN_2020, ["--implausible", "warn"], "another unit"),
        (TWO.assign(value=0.05), ["--unit", "ppm"], "50 to 50 ppb"),
        (
            airdata_text(row(code="42602", duration="1 HOUR", top=12, unit="ppb")),
            ["--pollutant", "no2"],
            "of NO2: 12 to 12 ppb",
        ),
    ],
)
def test_a_refusal_names_the_flag_that_settles_it(inspect, content, flags, read):
    code, text = inspect(content)
    assert code == 1 and flags[0] in text.partition("REFUSED")[2]
    code, text = inspect(content, *flags)
    assert code == 0 and read in text


def test_a_list_to_exclude_is_told_from_a_table_of_unknown_values(inspect):
    code, text = inspect("site,date,end_date,reason\nA,2020-06-15,2020-06-18,fire\nB,,,moved\n")
    assert code == 0 and "(--exclude)" in text
    assert "2020-06-15 to 2020-06-18 (4 days with data); every day places A, B" in text
    unknown = "site,date,Peak\nA,2020-06-15,61\n"
    code, text = inspect(unknown)
    assert code == 1 and "--column value=NAME" in text
    assert inspect(unknown, "--as", "exclude")[0] == 0


def test_a_grid_and_the_flags_for_warming(inspect, tmp_path):
    axes = {"lat": [39.0, 40.0], "lon": [-76.0, -75.0]}
    fields = {
        name: xr.DataArray(value, axes, list(axes)) for name, value in {"a": 3.6, "b": 9.0}.items()
    }
    xr.Dataset(fields).to_netcdf(tmp_path / "w.nc")
    assert inspect(None, name="w.nc")[0] == 1
    code, text = inspect(None, "--warming-variable", "a", "--warming-unit", "F", name="w.nc")
    assert code == 0 and "tmmx: 2 to 2 °C" in text and "ignores b" in text


def test_a_grid_that_is_asked_for_one_use(inspect, tmp_path):
    field = xr.DataArray(2.0, {"lat": [39.0, 40.0], "lon": [-76.0, -75.0]}, ["lat", "lon"])
    field.assign_attrs(units="K").to_dataset(name="warming").to_netcdf(tmp_path / "w.nc")
    codes = [inspect(None, "--as", kind, name="w.nc")[0] for kind in ("warming", "weather")]
    assert codes == [0, 1]


@pytest.mark.parametrize(
    ("content", "flags", "parts"),
    [
        (
            TWO.drop(columns="value").assign(**{"High (°F)": [68, 86]}),
            [],
            ["station weather (--weather)", "20 to 30 °C"],
        ),
        (
            TWO.assign(tmax_K=[293.15, 303.15], NOx=[4, 9], sky=1),
            ["--covariates", "NOx"],
            ["(--monitors)", "20 to 30 °C", "NOx from NOx: 4 to 9", "ignores sky note"],
        ),
        ("fips,population\n10001,100\n10003,250\n", [], ["(--weights)", "350 in all"]),
        ("fips,deaths,population\n10001,9,1000\n", [], ["--mortality", "900 to 900 per 100,000"]),
        ("site,date,smoke\nA,2020-06-15,yes\nA,2020-06-16,no\n", [], ["smoke in 1 of 2 rows"]),
    ],
)
def test_each_kind_of_table_is_known_by_its_header(inspect, content, flags, parts):
    code, text = inspect(content, *flags)
    assert code == 0 and [part for part in parts if part not in text] == []


def test_a_chosen_column_need_be_in_only_one_of_the_files(inspect, tmp_path):
    write(tmp_path / "epa.csv", airdata_text(row()))
    assert inspect(TWO.assign(Peak=70), "epa.csv", "--column", "value=Peak")[0] == 0
    code, text = inspect(TWO, "epa.csv", "--column", "value=Peak")
    assert code == 1 and "--column value=Peak kind flag REFUSED" in text


def test_polygons(inspect):
    areas = gpd.GeoDataFrame({"name": ["Bay"]}, geometry=[shapely.box(-76, 39, -75, 40)], crs=4326)
    code, text = inspect(areas.to_json(), name="a.geojson")
    assert code == 0 and "names Bay" in text and "1 area(s) of 9,5" in text


def test_every_file_of_a_folder_is_told_and_one_refusal_sets_the_exit_code(inspect, tmp_path):
    write(tmp_path / "in" / "b.csv", TWO.to_csv())
    write(tmp_path / "in" / "readme.txt", "Downloaded in June, from, the web.")
    code, text = inspect(None, name="in")
    assert code == 0 and "readme.txt kind not an input" in text
    write(tmp_path / "in" / "a.csv", "")
    code, text = inspect(None, name="in")
    assert code == 1 and "is empty" in text and "38 to 42 ppb" in text


def test_what_is_not_a_local_file(inspect):
    code, text = inspect(None, name="nowhere.csv")
    assert code == 1 and "no file or folder" in text
    code, text = inspect(None, name="http://127.0.0.1:9/a.csv?token=made-up")
    assert code == 1 and "local files" in text and "made-up" not in text


def test_a_new_layout_is_one_more_entry_in_one_list(inspect, monkeypatch):
    content = (
        "Stn,Obs Day,Y Deg,X Deg,Ozone Reading (ppm)\n"
        "Ridge,06/07/2023,40.816,-73.902,0.071\n"
        "Ridge,06/08/2023,40.816,-73.902,0.064\n"
    )
    assert inspect(content)[0] == 1
    layout = layouts.Layout(
        "a state network's export",
        value_names=lambda pollutant: f"{pollutant.name}reading",
        names={"site": "stn", "date": "obsday", "lat": "ydeg", "lon": "xdeg"},
        month_first=True,
    )
    monkeypatch.setattr(layouts, "LAYOUTS", [*layouts.LAYOUTS, layout])
    code, text = inspect(content)
    assert code == 0 and "(--monitors): a state network's export" in text
    days = ozone.read_monitors("a.csv").astype({"date": str})
    assert days.to_numpy().tolist() == [
        ["Ridge", "2023-06-07", 40.816, -73.902, 71],
        ["Ridge", "2023-06-08", 40.816, -73.902, 64],
    ]
