"""One place has one value, whether asked of a GeoTIFF, `response.nc` or the study."""

from pathlib import Path

import numpy as np
import pyproj
import pytest
import rasterio
import xarray as xr

import ozone
from data_pipeline.errors import SettingsError
from ozone.report.rasters import write_rasters
from ozone.report.view import rows_for

COLUMBUS = 39.96, -83.0
DOVER = 39.16, -75.52
VERSION_2 = Path(__file__).parents[1] / "study/released/v2"
STORED_AS = {
    **{name: name for name in ("change", "lower", "upper", "band_lower", "band_upper")},
    **{f"days_{end}": f"exceedance_{end}" for end in ("change", "lower", "upper")},
    "days": "exceedance_days",
}
CASE = {"model": "relu-fnn", "quantile": 0.1, "delta": 0.5}


def test_a_city_has_the_same_value_everywhere(study, tmp_path):
    write_rasters(study, tmp_path)
    with rasterio.open(tmp_path / "rasters" / "change_relu-fnn_q0.1_delta0.5.tif") as raster:
        assert raster.crs.to_epsg() == 5070
        assert raster.descriptions == ("June", "July", "Overall")
        assert (raster.units[0], raster.tags()["synthetic"]) == ("ppb", "true")
        x, y = pyproj.Transformer.from_crs(4269, raster.crs).transform(*COLUMBUS)
        (from_geotiff,) = raster.sample([(x, y)])
        assert np.array_equal(raster.read_masks(1) > 0, study.response["mask"] == 1)
    with xr.open_dataset(study.path / "response.nc", decode_coords="all") as response:
        assert pyproj.CRS.from_cf(response["crs"].attrs).to_epsg() == 5070
        cell = response["change"].sel(CASE).sel(x=x, y=y, method="nearest").load()
    assert (float(cell.lat), float(cell.lon)) == pytest.approx(COLUMBUS, abs=0.15)
    asked = rows_for(study.at(*COLUMBUS), CASE)
    assert from_geotiff.tolist() == cell.values.tolist() == asked["change"].tolist()


def test_scenarios_and_years_have_rasters(full, tmp_path):
    write_rasters(full, tmp_path)
    response = full.response.sel(quantile=0.5, delta=1.0)
    expected = {
        "scenario_upper_fixed-vapour_q0.5": response["scenario_upper"].sel(scenario="fixed-vapour"),
        "robust_sign_q0.5": response["robust_sign"],
        "exceedance_change_by_year": response["exceedance_change_by_year"],
    }
    for name, field in expected.items():
        with rasterio.open(tmp_path / "rasters" / f"{name}_delta1.0.tif") as raster:
            np.testing.assert_allclose(raster.read(), field.transpose(..., "y", "x"), rtol=1e-6)
            bands = raster.descriptions
    assert bands == ("2011", "2012", "2013", "2014")


def test_a_network_without_intervals_gets_no_empty_raster(study, tmp_path):
    write_rasters(study, tmp_path)
    names = {path.name.split("_")[1] for path in (tmp_path / "rasters").glob("lower_*")}
    assert names == {"silu-resnet"}


@pytest.mark.parametrize("released", [False, True])
def test_a_place_has_every_scenario_as_the_file_has_it(full, released):
    study = ozone.load(VERSION_2) if released else full
    table = study.at(*(DOVER if released else COLUMBUS))
    stored = study.response
    offset = np.hypot(stored.lat - table["cell_lat"][0], stored.lon - table["cell_lon"][0])
    cell = stored.isel(offset.argmin(...))
    assert set(zip(table["scenario"], table["model"], strict=True)) == {
        ("temperature-only", "silu-resnet"),
        ("temperature-only", "relu-fnn"),
        ("fixed-vapour", "silu-resnet-humidity"),
        ("fixed-relative-humidity", "silu-resnet-humidity"),
    }
    assert len(table) == 2 * cell["change"].size
    for row in table.to_dict("records"):
        is_paper = row["scenario"] == "temperature-only"
        dims = ("model" if is_paper else "scenario", "quantile", "delta", "period")
        case = cell.sel({dim: row[dim] for dim in dims})
        for column, name in STORED_AS.items():
            expected = case.get(name if is_paper else f"scenario_{name}", np.nan)
            if row["model"] == "relu-fnn" and column.startswith("days"):
                expected = np.nan
            assert row[column] == pytest.approx(float(expected), nan_ok=True)


def test_a_place_on_the_shore_takes_the_nearest_cell(study):
    cleveland = study.at(41.5, -81.7)
    assert cleveland["change"].notna().all()
    assert cleveland["distance_km"].max() < 25


@pytest.mark.parametrize("place", [(39.74, -104.99), (39.96, 83.0), (-183.0, 39.96), (np.nan, -83)])
def test_a_place_off_the_map_is_refused(study, place):
    with pytest.raises(SettingsError, match=r"outside the cells|not a place"):
        study.at(*place)
