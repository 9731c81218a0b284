"""Fields as other programs see them."""

import netCDF4
import numpy as np
import pytest
import rasterio
import xarray as xr

from maps import Grid, Region
from maps.files import read_netcdf, write_netcdf


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    grid = Grid.covering(Region.parse(["Delaware"]))
    axes = {"model": ["silu-resnet", "relu-fnn"], "delta": [0.5, 1], "period": ["May", "Overall"]}
    values = grid.unflatten(np.arange(8.0).reshape(2, 2, 2, 1).repeat(grid.mask.sum(), -1))
    change = ((*axes, "y", "x"), values, {"units": "µg/m³", "grid_mapping": "crs"})
    dataset = grid.template().assign_coords(axes).assign(change=change)
    path = tmp_path_factory.mktemp("netcdf") / "Peña Δ.nc"
    write_netcdf(dataset, path)
    return dataset, path


@pytest.mark.parametrize("read", [read_netcdf, xr.load_dataset])
def test_labels_select_as_they_were_written(written, read):
    dataset, path = written
    again = read(path)
    xr.testing.assert_equal(again, dataset)
    assert again["change"].sel(model="relu-fnn", delta=0.5, period="Overall").max() == 5
    assert again["change"].units == "µg/m³" and Grid.from_dataset(again).region.states == ("DE",)


def test_coordinates_follow_cf_and_the_file_can_be_added_to(written):
    with netCDF4.Dataset(written[1], "a") as file:
        for name in written[0].coords:
            named = {"long_name", "standard_name", "_FillValue"}.intersection(file[name].ncattrs())
            assert named and "_FillValue" not in named and file[name].dtype is not str


def test_gdal_places_the_bands_and_shows_their_labels(written):
    with rasterio.open(f'netcdf:"{written[1]}":change') as raster:
        band = raster.tags(6)
        assert raster.crs.to_epsg() == 5070 and np.nanmax(raster.read(6)) == 5
    assert band["NETCDF_DIM_delta"] == "0.5"
    for axis, label in {"model": "relu-fnn", "period": "Overall"}.items():
        assert f"{band[f'NETCDF_DIM_{axis}']}: {label}" in band[f"{axis}_labels"]
