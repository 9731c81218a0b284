import numpy as np
import pandas as pd
import pytest
import rasterio

from maps import MapError, project, read_weights

EXPECTED = {"01001": 58_805, "39049": 1_323_807}


def table(tmp_path, text):
    (tmp_path / "people.csv").write_bytes(text.encode())
    return read_weights(tmp_path / "people.csv")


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
    return read_weights(tmp_path / "people.tif")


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
    assert read_weights(tmp_path / f"people.{suffix}").counts.to_dict() == EXPECTED


def test_a_table_on_a_later_sheet_is_found_but_not_chosen_among_several(tmp_path):
    path, frame = tmp_path / "people.xlsx", pd.DataFrame(EXPECTED.items(), columns=["fips", "pop"])
    pd.DataFrame({"Notes": ["From the census"]}).to_excel(path, index=False)
    with pd.ExcelWriter(path, mode="a") as book:
        frame.to_excel(book, sheet_name="2020")
    assert read_weights(path).counts.to_dict() == EXPECTED
    with pd.ExcelWriter(path, mode="a") as book:
        frame.to_excel(book, sheet_name="2010")
    with pytest.raises(MapError, match="2020, 2010"):
        read_weights(path)


def test_codes_that_match_no_county_are_named(tmp_path):
    weights = table(tmp_path, "fips,population\n39049,5\n09110,6\nTotal,11\n")
    assert weights.unmatched == ("09110", "Total")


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
        ("", "no header"),
    ],
)
def test_a_bad_table_names_its_cause(text, cause, tmp_path):
    with pytest.raises(MapError, match=cause):
        table(tmp_path, text)


@pytest.mark.parametrize("finer", [1, 13, 50])
def test_a_raster_keeps_its_people_and_their_place(finer, tmp_path, monkeypatch):
    monkeypatch.setattr("maps.zonal.weights._STRIP_PIXELS", 50_000)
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
    with pytest.raises(MapError, match=cause):
        raster(tmp_path, np.full((5, 5), value), crs)


def test_a_raster_of_another_continent_is_refused(tmp_path):
    with pytest.raises(MapError, match="no population in the contiguous US"):
        raster(tmp_path, np.ones((5, 5)), west=10)
