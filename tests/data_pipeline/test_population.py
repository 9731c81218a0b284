"""Rasters of people, put on the 2 km pixels of a map of Ohio."""

import numpy as np
import pyproj
import pytest
import rasterio
import xarray as xr

from data_pipeline import DataError
from data_pipeline.grids import population
from tests.data_pipeline.made_grids import raster

MAP = rasterio.Affine(2000, 0, 900e3, 0, -2000, 2200e3)
CORNER = (-84, 41)


def on_map(path):
    return population.read_population(path, "EPSG:5070", MAP, (200, 200))


def read(tmp_path, values, size=0.1, corner=CORNER, name="people.tif", **profile):
    return on_map(raster(tmp_path / name, [values], corner, size, **profile))


def assert_one_town(counts):
    assert counts.sum() == pytest.approx(1000, rel=1e-3)
    row, column = (np.average(index, weights=counts) + 0.5 for index in np.indices(counts.shape))
    town = pyproj.Proj("EPSG:5070")(-82.55, 40.55)
    np.testing.assert_allclose((MAP.c + 2000 * column, MAP.f - 2000 * row), town, atol=500)


@pytest.mark.parametrize("finer", [1, 13, 50])
def test_a_raster_keeps_its_people_and_their_place(finer, tmp_path, monkeypatch):
    monkeypatch.setattr(population, "STRIP_PIXELS", 50_000)
    values = np.full((20, 20), -9999.0)
    values[4, 14], values[0, 0] = 1000 / finer**2, np.nan
    values = values.repeat(finer, axis=0).repeat(finer, axis=1)
    counts, notes = read(tmp_path, values, 0.1 / finer, nodata=-9999)
    assert_one_town(counts)
    assert not notes.readings + notes.warnings


def test_a_netcdf_south_first_with_longitudes_to_360(tmp_path):
    axes = {"lon": 276.05 + np.arange(20) / 10, "lat": 39.05 + np.arange(20) / 10}
    people = xr.DataArray(np.zeros((20, 20)), axes)
    people[14, 15] = 1000
    xr.Dataset({"area": people + 1, "pop_2020": people}).to_netcdf(tmp_path / "a.nc")
    assert_one_town(on_map(tmp_path / "a.nc")[0])


@pytest.mark.parametrize(
    ("stated", "per_km2", "size"),
    [
        ({"units": ["persons per km2"]}, 1, 0.1),
        ({"units": ["people/km²"]}, 1, 0.005),
        ({"units": ["km-2"]}, 1, 0.1),
        ({"units": ["Persons per square kilometer"]}, 1, 0.1),
        ({"labels": ["people per hectare"]}, 100, 0.1),
        ({"labels": ["Density (per sq. mi)"]}, 1 / 2.58999, 0.1),
        ({"units": ["people per 100 m2"]}, 10_000, 0.1),
    ],
)
def test_a_density_is_multiplied_by_area(stated, per_km2, size, tmp_path):
    counts, notes = read(tmp_path, np.full((round(2 / size),) * 2, 5.0), size, **stated)
    km2 = 6371**2 * np.radians(2) * (np.sin(np.radians(41)) - np.sin(np.radians(39)))
    assert counts.sum() == pytest.approx(5 * per_km2 * km2, rel=0.005)
    assert "density" in notes.readings[0]


@pytest.mark.parametrize(
    "stated", [{"labels": ["population, 1 km2 grid"]}, {"units": ["people per 1 km2 pixel"]}]
)
def test_a_pixels_size_does_not_make_a_density(stated, tmp_path):
    assert read(tmp_path, np.ones((5, 5)), **stated)[0].sum() == pytest.approx(25, rel=1e-3)


def test_a_name_that_suggests_density_needs_a_unit(tmp_path):
    name = "usa_pd_2020.tif"
    with pytest.raises(DataError, match="suggests a density"):
        read(tmp_path, np.ones((5, 5)), name=name)
    counts, _ = read(tmp_path, np.ones((5, 5)), name=name, units=["persons per pixel"])
    assert counts.sum() == pytest.approx(25, rel=1e-3)
    with rasterio.open(raster(tmp_path / "a.tif", np.ones((1, 5, 5)), CORNER, 0.1), "r+") as file:
        file.update_tags(title="Persons per square km")
    with pytest.raises(DataError, match="suggests a density"):
        on_map(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("fill", "dtype"),
    [
        (-9999, "float32"),
        (2**31 - 1, "int32"),
        (2**32 - 1, "uint32"),
        (65535, "uint16"),
        (255, "uint8"),
        (99999, "float32"),
        (99999999, "int32"),
        (1e20, "float64"),
    ],
)
def test_a_fill_value_counts_as_nobody_only_if_declared(fill, dtype, tmp_path):
    values = np.where(np.eye(5), fill, 10)
    assert read(tmp_path, values, dtype=dtype, nodata=fill)[0].sum() == pytest.approx(200, rel=1e-3)
    with pytest.raises(DataError, match=r"fill value.*nodata") as refusal:
        read(tmp_path, values, dtype=dtype)
    assert str(fill) in str(refusal.value)


@pytest.mark.parametrize(
    ("value", "options", "cause"),
    [
        (0, {}, "no population"),
        (1, {"corner": (10, 41)}, "no population in the contiguous US"),
        (1, {"crs": None}, "system"),
        (1, {"labels": ["pop density"]}, "no unit of area"),
        (1, {"units": ["K"]}, "is in 'K'"),
        (1, {"units": ["thousands of people"]}, "is in 'thousands"),
    ],
)
def test_a_bad_raster_names_its_cause(value, options, cause, tmp_path):
    with pytest.raises(DataError, match=cause):
        read(tmp_path, np.full((5, 5), value), **options)


def test_one_of_two_years_is_not_picked(tmp_path):
    path = raster(tmp_path / "a.tif", np.ones((2, 5, 5)), CORNER, 0.1, ("pop 2010", "pop 2020"))
    with pytest.raises(DataError, match="pop 2010, pop 2020"):
        on_map(path)
