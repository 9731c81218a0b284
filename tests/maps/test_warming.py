import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr

from maps import Grid, MapError, Region, read_warming

LAT, LON, MONTHS = np.array([47.0, 27.0]), np.array([-110.0, -82.0]), (6, 7, 8)
PLANTED = np.tile(LAT / 10 + LON / 100, (3, 1))
BY_MONTH = np.array(MONTHS)[:, None] / 10


def pattern():
    """A field that tells where it was read."""
    grid = xr.Dataset(coords={"lat": np.arange(20, 55.0), "lon": np.arange(-130, -60.0)})
    return (grid.lat / 10 + grid.lon / 100).rename("warming")


def monthly(dim, labels, months=range(1, 13)):
    return pattern() + xr.DataArray(np.array(months) / 10, {dim: labels}, dim)


def from_netcdf(tmp_path, data, **options):
    data.to_netcdf(tmp_path / "warming.nc", **options)
    return read_warming(tmp_path / "warming.nc", LAT, LON, MONTHS)


def from_geotiff(tmp_path, bands, labels=None):
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(1, 0, -130.5, 0, -1, 54.5)}
    with rasterio.open(
        tmp_path / "warming.tif", "w", "GTiff", 70, 35, len(bands), dtype="float32", **place
    ) as file:
        file.write(np.array(bands)[:, ::-1])
        if labels:
            file.descriptions = labels
    return read_warming(tmp_path / "warming.tif", LAT, LON, MONTHS)


def check(read, tmmx, tmmn=None):
    np.testing.assert_allclose(read["tmmx"], tmmx, atol=1e-5)
    np.testing.assert_allclose(read["tmmn"], tmmx if tmmn is None else tmmn, atol=1e-5)


FORMS = {
    "plain": lambda field: field,
    "north first": lambda field: field.sortby("lat", ascending=False),
    "transposed": lambda field: field.T,
    "0 to 360": lambda field: field.assign_coords(lon=field.lon + 360),
    "other names": lambda field: field.rename(lat="Latitude", lon="Longitude").rename("tas"),
    "kelvin": lambda field: field.assign_attrs(units="K"),
    "celsius": lambda field: field.assign_attrs(units="degrees_Celsius"),
    "fahrenheit": lambda field: (field * 1.8).assign_attrs(units="degF"),
    "one time": lambda field: field.expand_dims(time=[pd.Timestamp("2050-01-01")]),
    "beside rain": lambda field: xr.Dataset({"pr": field * 0, "tas": field}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_one_field_reads_alike(form, tmp_path):
    check(from_netcdf(tmp_path, FORMS[form](pattern())), PLANTED)


def test_a_uniform_single_precision_field_is_exactly_its_delta(tmp_path):
    read = from_netcdf(tmp_path, xr.full_like(pattern(), 1.1, dtype="float32"))
    assert set(np.ravel(list(read.values()))) == {1.1}


def test_packed_values_are_unpacked(tmp_path):
    packing = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 2.0, "_FillValue": -999}
    check(from_netcdf(tmp_path, pattern(), encoding={"warming": packing}), PLANTED)


def test_each_temperature_keeps_its_own_field(tmp_path):
    read = from_netcdf(tmp_path, xr.Dataset({"tasmin": pattern() + 1, "tasmax": pattern()}))
    check(read, PLANTED, PLANTED + 1)


@pytest.mark.parametrize(
    "field",
    [
        monthly("month", range(1, 13)),
        monthly("month", [8, 7, 6], [8, 7, 6]),
        monthly("month", ["Aug", "June", "July"], [8, 6, 7]),
        monthly("time", pd.date_range("2050-04", periods=6, freq="MS"), range(4, 10)),
    ],
)
def test_months_are_matched_by_their_labels(field, tmp_path):
    check(from_netcdf(tmp_path, field.rename("warming")), PLANTED + BY_MONTH)


def test_a_geotiff_for_the_season(tmp_path):
    check(from_geotiff(tmp_path, [pattern()]), PLANTED)


def test_a_geotiff_of_twelve_months(tmp_path):
    check(from_geotiff(tmp_path, [pattern() + m / 10 for m in range(1, 13)]), PLANTED + BY_MONTH)


def test_two_bands_need_labels(tmp_path):
    bands = [pattern() + 1, pattern()]
    check(from_geotiff(tmp_path, bands, ("tmmn", "tmmx")), PLANTED, PLANTED + 1)
    with pytest.raises(MapError, match="2 unlabelled layers"):
        from_geotiff(tmp_path, bands)


@pytest.mark.parametrize("dropped", [[], ["lat", "lon"]])
def test_a_projected_grid(dropped, tmp_path):
    grid = Grid.covering(Region.conus()).template()
    field = (grid.lat / 10 + grid.lon / 100).rename("warming").drop_vars(dropped)
    np.testing.assert_allclose(from_netcdf(tmp_path, field)["tmmx"], PLANTED, atol=0.02)


def test_a_coastal_place_takes_the_nearest_land(tmp_path):
    field = xr.full_like(pattern(), 2.0)
    field.loc[27, -82] = np.nan
    check(from_netcdf(tmp_path, field), np.full((3, 2), 2.0))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pattern() + 290, "absolute temperatures"),
        (pattern() + 20, "absolute temperatures"),
        (pattern().where(pattern().lat > 30, -9999), "fill value"),
        (pattern().sel(lat=slice(35, None)), "misses the region"),
        (pattern().assign_coords(lon=pattern().lon + 140), "misses the region"),
        (pattern() * np.nan, "misses the region"),
        (pattern().assign_attrs(units="mm/day"), "not a temperature change"),
        (pattern().rename("tasmax"), "none for tmmn"),
        (monthly("month", [6, 7], [6, 7]).rename("warming"), "August"),
        (pattern().expand_dims(model=3), "varies over model"),
        (xr.Dataset({"ssp245": pattern(), "ssp585": pattern()}), "ssp245, ssp585"),
        (pattern().drop_vars(["lat", "lon"]), "no grid"),
    ],
)
def test_an_unusable_field_names_its_cause(data, cause, tmp_path):
    with pytest.raises(MapError, match=cause):
        from_netcdf(tmp_path, data)


@pytest.mark.parametrize("name", ["warming.nc", "warming.tif"])
def test_a_missing_or_unreadable_file(name, tmp_path):
    with pytest.raises(MapError, match="does not exist"):
        read_warming(tmp_path / name, LAT, LON, MONTHS)
    (tmp_path / name).write_text("<html>Not found</html>")
    with pytest.raises(MapError, match="cannot be read"):
        read_warming(tmp_path / name, LAT, LON, MONTHS)


@pytest.mark.parametrize("layout", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_a_download_cut_short_is_refused(layout, tmp_path):
    path = tmp_path / "warming.nc"
    data = pattern().to_dataset()
    data[["lat", "lon"]].merge(data).to_netcdf(path, format=layout)
    np.testing.assert_allclose(read_warming(path, LAT, LON, MONTHS)["tmmn"], PLANTED)
    path.write_bytes(path.read_bytes()[:-9000])
    with pytest.raises(MapError, match="cannot be read"):
        read_warming(path, LAT, LON, MONTHS)
