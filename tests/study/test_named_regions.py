"""Regions of counties and named areas, and the agencies' files that define them."""

import io
import zipfile
from datetime import date
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
import shapely

import ozone
from data_pipeline import POLLUTANTS, Sources
from data_pipeline.errors import DownloadError
from data_pipeline.people import fetch_census
from maps import Grid, Region
from ozone.cli.main import main
from ozone.prepare.areas import load_areas
from ozone.prepare.region import Surroundings, locate_monitors
from tests.data_pipeline.loopback import Server

REAL = Path(__file__).parents[3] / "shared/data/samples/areas"
METROS = [
    ("18140", "Columbus, OH", "39", "049"),
    ("18140", "Columbus, OH", "39", "041"),
    ("17980", "Columbus, GA-AL", "13", "215"),
    ("41180", "St. Louis, MO-IL", "29", "510"),
    ("49020", "Winchester, VA-WV", "51", "921"),
    ("14860", "Bridgeport-Stamford-Danbury, CT", "09", "120"),
    ("11260", "Anchorage, AK", "02", "020"),
]
SHAPES = "ozone_8hr_2015std_naa_shapefile.zip"


def metro_file():
    """In the Census Bureau's layout: two titles above, and a note below."""
    header = ("CBSA Code", "CBSA Title", "FIPS State Code", "FIPS County Code")
    rows = [("Table with row headers",), ("List 1.",), header, *METROS, (), ("Note: as of 2023",)]
    file = io.BytesIO()
    pd.DataFrame(map(pd.Series, rows)).to_excel(file, header=False, index=False)
    return file.getvalue()


@pytest.fixture
def published(tmp_path, monkeypatch):
    """A folder with both agencies' files. Cincinnati has a row for each state, and heights."""
    folder = tmp_path / "published"
    folder.mkdir()
    (folder / "list1_2023.xlsx").write_bytes(metro_file())
    boxes = [(-84.8, 39.1, -84, 39.6), (-84.8, 38.8, -84, 39.1), (-82, 41, -81, 41.5)]
    shapes = shapely.force_3d([shapely.box(*box) for box in boxes])
    names = {"AREA_NAME": ["Cincinnati, OH-KY"] * 2 + ["Cleveland, OH"]}
    gpd.GeoDataFrame(names, geometry=shapes, crs=4326).to_file(tmp_path / "naa.shp")
    with zipfile.ZipFile(folder / SHAPES, "w") as archive:
        for part in tmp_path.glob("naa.*"):
            archive.write(part, part.name)
    for variable in ("OZONE_METROS", "OZONE_NONATTAINMENT"):
        monkeypatch.setenv(variable, str(folder))
    return folder


def region(*words, **settings):
    return Surroundings.of(ozone.Settings(year=2025, region=words, **settings)).region


@pytest.mark.parametrize(
    ("words", "codes"),
    [
        (["17031", "18089"], ("17031", "18089")),
        (["18089,17031"], ("17031", "18089")),
        ([6037], ("06037",)),
        (["DE", "and", "24015"], ("10001", "10003", "10005", "24015")),
    ],
)
def test_county_codes_as_people_type_them(words, codes):
    assert region(*words).counties == codes


@pytest.mark.parametrize(
    ("code", "cause"), [("17999", "No county"), ("09110", "planning regions"), ("02020", "outside")]
)
def test_a_code_of_no_mapped_county_is_refused(code, cause):
    with pytest.raises(ozone.MapError, match=cause):
        region("17031", code)


def test_a_monitor_belongs_to_the_county_of_its_code_and_a_stored_region_keeps_its_counties():
    cook = Grid.from_dataset(Grid.covering(Region.of_counties(["17031"], "Ours")).template()).region
    assert (cook.name, cook.counties) == ("Ours", ("17031",))
    just_over_the_line = {"lat": 41.6, "lon": -87.51}
    sites = pd.DataFrame({"site": ["170310001", "180890001"], **just_over_the_line})
    assert locate_monitors(sites, cook)["inside"].tolist() == [True, False]


@pytest.mark.parametrize(
    ("typed", "name", "counties"),
    [
        ("metro:Columbus, OH", "Columbus, OH", ("39041", "39049")),
        ("Metro: columbus ohio", "Columbus, OH", ("39041", "39049")),
        ("metro:18140", "Columbus, OH", ("39041", "39049")),
        ("metro:Saint Louis", "St. Louis, MO-IL", ("29510",)),
        ("metro:Winchester", "Winchester, VA-WV", ("51069", "51840")),
        (
            "metro:Stamford",
            "Bridgeport-Stamford-Danbury, CT (taken as Fairfield County)",
            ("09001",),
        ),
    ],
)
def test_a_metropolitan_area_by_name(published, typed, name, counties):
    found = region(*typed.split())
    assert (found.name, found.counties) == (name, counties)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("metro:Columbus", "any of: Columbus, GA-AL; Columbus, OH"),
        ("metro:Winchster", "nearest are: Winchester"),
        ("metro:Anchorage", "in the contiguous US"),
        ("nonattainment:", "Give one name"),
    ],
)
def test_an_unclear_name_lists_its_matches(published, typed, message):
    with pytest.raises(ozone.OzoneError, match=message):
        region(typed)


def test_a_nonattainment_area_has_the_parts_in_all_its_states(published):
    found = region("nonattainment:cincinnati")
    assert found.name == "Cincinnati, OH-KY"
    assert found.holds([39.3, 38.9, 41.2], [-84.5, -84.5, -81.5]).tolist() == [True, True, False]
    with pytest.raises(ozone.OzoneError, match=r"ozone and PM2\.5 only"):
        region("nonattainment:cincinnati", pollutant="co")
    with pytest.raises(ozone.OzoneError, match="has no pm25_2012std"):
        region("nonattainment:cincinnati", pollutant="pm25")


def test_what_fetch_keeps_serves_a_study_offline_under_the_areas_name(
    smallest, run_quickly, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    settings = smallest | {"region": "metro:Columbus OH", "cache": tmp_path / "cache"}
    flags = [f"--{name}={settings[name]}" for name in ("aqs", "year", "season", "region", "cache")]
    with Server() as server:
        server.files["list1_2023.xlsx"] = metro_file()
        monkeypatch.setenv("OZONE_METROS", f"{server.url}/mirror")
        weather = ["--weather", *map(str, settings["gridmet"])]
        assert main(["fetch", *flags, *weather, "--train-years=2022-2024", "--refresh"]) == 0
    assert len(server.gets) == 1
    study = run_quickly(**settings, offline=True)
    assert study.path == Path("ozone-2025-metro-columbus-oh")
    assert study.record["region"] == study.grid.region.name == "Columbus, OH"
    assert set(study.table("regions/counties")["region"]) == {"39041", "39049"}
    assert "list1_2023.xlsx" in [entry["name"] for entry in study.record["inputs"]]


def areas_in(tmp_path, text):
    (tmp_path / "areas.csv").write_text(text, encoding="utf-8")
    areas, _ = load_areas(tmp_path / "areas.csv", POLLUTANTS["ozone"], Sources())
    return {area.name: (area.counties, area.sites) for area in areas}


@pytest.mark.parametrize(
    ("text", "areas"),
    [
        ("Area,FIPS\nLA,6037\n la ,06059\n", {"LA": (("06037", "06059"), ())}),
        ("site,area\n06-037-0002,LA\n1,\nRoof,LA\n", {"LA": ((), ("060370002", "Roof"))}),
        ("area,State Code,County Code,Site Num\nLA,6,37,2\n", {"LA": ((), ("060370002",))}),
        ("area,fips,site\nA,17031,\nA,55059,550590019\n", {"A": (("17031",), ("550590019",))}),
    ],
)
def test_a_table_of_areas_as_people_save_it(tmp_path, text, areas):
    assert areas_in(tmp_path, text) == areas


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("area,fips\nA,17031\nA,17999\n", "line 3 names no county"),
        ("area,fips\nA,17031\nA,17000\n", "line 3 names no county"),
        ("area,fips\nA,17031\n,17043\nB,18089\n", "merged"),
        ("area,site\nA,170310001\nA,1.7E+08\n", "all the digits"),
        ("area,site\nA,170310001\nA,\n", "no site"),
        ("place,fips\nA,17031\n", "no column for area"),
    ],
)
def test_a_table_that_would_lose_a_member_is_refused(tmp_path, text, cause):
    with pytest.raises(ozone.DataError, match=cause):
        areas_in(tmp_path, text)


def test_the_census_estimates_are_the_latest_published_or_cached(tmp_path, monkeypatch):
    def fetched(today, **options):
        return fetch_census(Sources(cache=tmp_path, **options), ["39049"], today).name

    with Server() as server:
        monkeypatch.setenv("OZONE_CENSUS", f"{server.url}/")
        for year in (2024, 2025):
            server.files[f"co-est{year}-alldata.csv"] = b"fips,population\n39049,5\n"
        assert fetched(date(2026, 3, 1)) == "co-est2024-alldata.csv"
        assert fetched(date(2027, 1, 1), offline=True) == "co-est2024-alldata.csv"
        assert fetched(date(2027, 1, 1)) == "co-est2025-alldata.csv"
        assert fetched(date(2027, 6, 1)) == "co-est2025-alldata.csv"
        server.faults = [403]
        with pytest.raises(DownloadError, match=r"403 Forbidden: it refused.*browser.*--weights"):
            fetched(date(2027, 1, 1), refresh=True)


@pytest.mark.skipif(not REAL.exists(), reason="../shared is absent")
def test_the_agencies_own_files(monkeypatch):
    monkeypatch.setenv("OZONE_METROS", str(REAL))
    monkeypatch.setenv("OZONE_NONATTAINMENT", str(REAL / "denver_nonattainment.zip"))
    chicago = region("metro:Chicago")
    assert (chicago.name, len(chicago.counties)) == ("Chicago-Naperville-Elgin, IL-IN", 13)
    assert {"51059", "51600", "51610"} < set(region("metro:Washington DC").counties)
    assert region("nonattainment:Denver").holds([39.74, 38.83], [-104.99, -104.82]).tolist() == [
        True,
        False,
    ]
