from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio

from data_pipeline import Sources
from data_pipeline.errors import DataError, DownloadError
from data_pipeline.people import PLANNING_REGIONS
from maps import project
from ozone.cli.main import main
from ozone.prepare.weights import load_population
from ozone.report.publishing import redraw
from tests.data_pipeline.loopback import Server
from tests.present.fake_run import FakeRun

EXPECTED = {"01001": 58_805, "39049": 1_323_807}
CENSUS = """SUMLEV,REGION,STATE,COUNTY,CTYNAME,POPESTIMATE2024,POPESTIMATE2023,NPOPCHG2024
040,1,09,000,Connecticut,3000,2900,100
050,1,09,120,Greater Bridgeport Planning Region,1000,950,50
050,1,09,190,Western Connecticut Planning Region,2000,1950,50
050,4,15,001,Hawaii County,70,60,10
050,4,35,013,Doña Ana County,500,400,100
""".encode("latin-1")
REAL = Path(__file__).parents[3] / "shared/data/samples/people/co-est2024-alldata.csv"


def table(tmp_path, text):
    (tmp_path / "people.csv").write_bytes(text.encode())
    return load_population(tmp_path / "people.csv").weights


def raster(tmp_path, values, crs="EPSG:4326", nodata=None, size=0.1, west=-84):
    """Write pixels of `size` degrees, from 41 N."""
    height, width = values.shape
    place = {
        "crs": crs,
        "transform": rasterio.Affine(size, 0, west, 0, -size, 41),
        "nodata": nodata,
    }
    with rasterio.open(
        tmp_path / "people.tif", "w", "GTiff", width, height, 1, dtype="float32", **place
    ) as file:
        file.write(values, 1)
    return load_population(tmp_path / "people.tif").weights


@pytest.mark.parametrize(
    "text",
    [
        "fips,population\n01001,58805\n39049,1323807\n",
        "\ufeffFIPS , Population\r\n1001,58805\r\n\r\n39049,1323807\r\n,\r\n",
        'People by county\n\nfips,pop_2020\n1001.0,"58,805"\n39049.0,"1,323,807"\n',
        "fips;population\n01001;58.805\n39049;1.323.807\n",
        "fips\tweight\n01001\t58805,0\n39049\t1323807,0\n",
        '"","GEOID","n"\n"1","0500000US01001",58805\n"2","0500000US39049",1323807\n',
        "STATE,COUNTY,POPESTIMATE2020\n1,0,5024279\n1,1,58805\n39,49,1323807\n",
    ],
)
def test_a_county_table_as_people_save_it(text, tmp_path):
    weights = table(tmp_path, text)
    assert (weights.counts.to_dict(), weights.unmatched) == (EXPECTED, ())


@pytest.mark.parametrize(("suffix", "save"), [("xlsx", "to_excel"), ("parquet", "to_parquet")])
def test_a_workbook_or_parquet_file(suffix, save, tmp_path):
    frame = pd.DataFrame({"fips": list(map(int, EXPECTED)), "population": EXPECTED.values()})
    getattr(frame, save)(tmp_path / f"people.{suffix}")
    assert load_population(tmp_path / f"people.{suffix}").weights.counts.to_dict() == EXPECTED


def test_a_table_on_a_later_sheet_is_found_but_not_chosen_among_several(tmp_path):
    path, frame = (
        tmp_path / "people.xlsx",
        pd.DataFrame(EXPECTED.items(), columns=["fips", "pop"]),
    )
    pd.DataFrame({"Notes": ["From the census"]}).to_excel(path, index=False)
    with pd.ExcelWriter(path, mode="a") as book:
        frame.to_excel(book, sheet_name="2020")
    assert load_population(path).weights.counts.to_dict() == EXPECTED
    with pd.ExcelWriter(path, mode="a") as book:
        frame.to_excel(book, sheet_name="2010")
    with pytest.raises(DataError, match=r"sheet 2020.*sheet 2010"):
        load_population(path)


def test_codes_that_match_no_county_are_named(tmp_path):
    weights = table(tmp_path, "fips,population\n39049,5\n39999,6\n02020,1\nTotal,11\n")
    assert weights.unmatched == ("39999", "Total")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fips,population\n39049,5\n39049,6\n", "39049 comes again on row 3"),
        ("fips,population\n39049,5\n39041,-6\n", "Row 3 .* '-6'"),
        ("fips,population\n39049,5\n39041,\n", "Row 3"),
        ("fips,population\n39049,1,323,807\n", "Row 2 .* more values"),
        ("fips,population\n39049,950\n39041,214.124\n", "thousands or decimals"),
        ("fips,pop2010,pop2020\n39049,5,6\n", "pop2010, pop2020"),
        ("fips,population\n39049,0\n", "zero"),
        ("county,population\nFranklin,5\n", "No code"),
        ("39049,5\n", "no header"),
        ("", "is empty"),
        ("fips,population\n09110,5\n09003,6\n", "count twice"),
        ("fips,pop_density\n39049,5\n", "Cannot tell"),
    ],
)
def test_a_bad_table_names_its_cause(text, cause, tmp_path):
    with pytest.raises(DataError, match=cause):
        table(tmp_path, text)


@pytest.mark.parametrize("finer", [1, 13, 50])
def test_a_raster_keeps_its_people_and_their_place(finer, tmp_path, monkeypatch):
    monkeypatch.setattr("data_pipeline.grids.population.STRIP_PIXELS", 50_000)
    values = np.full((20, 20), -9999.0)
    values[4, 14], values[0, 0] = 1000 / finer**2, np.nan
    values = values.repeat(finer, axis=0).repeat(finer, axis=1)
    weights = raster(tmp_path, values, nodata=-9999, size=0.1 / finer)
    counts = weights.counts
    assert counts.sum() == pytest.approx(1000, rel=1e-3)
    row, column = (np.average(index, weights=counts) + 0.5 for index in np.indices(counts.shape))
    place = weights.transform.c + 2000 * column, weights.transform.f - 2000 * row
    np.testing.assert_allclose(place, project(40.55, -82.55), atol=500)


@pytest.mark.parametrize(
    ("value", "crs", "cause"),
    [(-9999.0, "EPSG:4326", "nodata"), (0.0, "EPSG:4326", "no population"), (1.0, None, "system")],
)
def test_a_bad_raster_names_its_cause(value, crs, cause, tmp_path):
    with pytest.raises(DataError, match=cause):
        raster(tmp_path, np.full((5, 5), value), crs)


def test_a_raster_of_another_continent_is_refused(tmp_path):
    with pytest.raises(DataError, match="no population in the contiguous US"):
        raster(tmp_path, np.ones((5, 5)), west=10)


def test_the_census_file_is_fetched_once_and_then_works_offline(tmp_path, monkeypatch):
    with Server() as server:
        server.files["counties.csv"] = CENSUS
        monkeypatch.setenv("OZONE_CENSUS", f"{server.url}/counties.csv")
        with pytest.raises(DownloadError, match="--offline"):
            load_population("census", Sources(cache=tmp_path, offline=True))
        load_population("census", Sources(cache=tmp_path))
        people = load_population("census", Sources(cache=tmp_path, offline=True))
    assert len(server.gets) == 1
    assert people.weights.counts.to_dict() == {"09001": 1000 + 1904, "09005": 96, "35013": 500}
    assert (people.source, people.are_people, people.weights.unmatched) == ("census", True, ())
    assert "2024" in people.label
    assert "POPESTIMATE2024" in people.notes.readings[0]
    assert "planning regions" in people.notes.state_readings[0][1]
    assert "3,500 in all" in people.notes.contents[0]


def test_what_fetch_keeps_serves_a_report_offline(flags, tmp_path, monkeypatch):
    cache = ["--cache", str(tmp_path / "cache")]
    run = FakeRun(("CT",), (0.5,), (1.0,), ("July",)).write(tmp_path / "run")
    with Server() as server:
        server.files["counties.csv"] = CENSUS
        monkeypatch.setenv("OZONE_CENSUS", f"{server.url}/counties.csv")
        assert main(["fetch", *flags, "--weights", "census", *cache]) == 0
    sources = Sources(cache=tmp_path / "cache", offline=True)
    redraw(run, weights="census", sources=sources, figures=False)
    assert set(run.table("regions/states-people")["population"]) == {3000}

    # Weights that are not people leave no count of people behind.
    (tmp_path / "a.csv").write_text("fips,weight\n09001,0.5\n")
    redraw(run, weights=tmp_path / "a.csv", figures=False)
    assert not run.has_table("regions/states-people")
    assert "population" not in run.table("regions/states")


def test_a_download_that_is_not_the_census_file_stays_out_of_the_cache(tmp_path, monkeypatch):
    with Server() as server:
        server.files["counties.csv"] = b"This page has moved.\n"
        monkeypatch.setenv("OZONE_CENSUS", f"{server.url}/counties.csv")
        with pytest.raises(DownloadError, match="--weights"):
            load_population("census", Sources(cache=tmp_path))
    assert not list(tmp_path.rglob("counties.csv"))


def test_no_one_in_connecticut_is_lost():
    assert [sum(shares.values()) for shares in PLANNING_REGIONS.values()] == pytest.approx([1] * 9)


@pytest.mark.parametrize(
    ("heading", "chosen", "people"),
    [
        ("residents", {}, True),
        ("weight", {}, False),
        ("n", {}, False),
        ("n", {"population": "n"}, True),
    ],
)
def test_weights_count_as_people_only_when_said_to_be(heading, chosen, people, tmp_path):
    (tmp_path / "a.csv").write_text(f"fips,{heading}\n39049,5\n")
    assert load_population(tmp_path / "a.csv", columns=chosen).are_people is people


@pytest.mark.skipif(not REAL.exists(), reason="../shared is absent")
def test_the_real_census_file():
    counts = load_population(REAL).weights.counts
    assert (len(counts), round(counts.sum())) == (3108, 337_924_709)
    assert round(counts[counts.index.str[:2] == "09"].sum()) == 3_675_069
