"""Weather files in every layout, and the nearest cell against brute force."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from data_pipeline import COVARIATES, DataError
from data_pipeline.grids import daily, nearest
from data_pipeline.synthetic import write_gridmet
from data_pipeline.weather.gridded import sample_weather
from tests.data_pipeline.made import brute_force, grid, points, saved, write
from tests.data_pipeline.made_grids import daily_highs

LAT, LON = np.arange(49.0, 24, -1), np.array([-91.0, -90, -89])
DAYS = ["2020-06-15", "2020-06-16"]
JUNE = pd.date_range("2020-06-01", "2020-06-30")
PACKED = {"dtype": "uint16", "scale_factor": 0.1, "add_offset": 220.0, "_FillValue": 32767}


def plane():
    """The value is the latitude, plus the column and the day in tenths."""
    return grid(LAT[:, None] + [0, 0.1, 0.2] + np.array([0, 0.5])[:, None, None], LAT, LON, DAYS)


def converted(dataset, scale, offset, **attrs):
    field = (dataset["air_temperature"] * scale + offset).drop_attrs(deep=False)
    return dataset.assign(air_temperature=field.assign_attrs(long_name="tmmx", **attrs))


LAYOUTS = {
    "annual": lambda d: d,
    "latitude ascending": lambda d: d.sortby("lat"),
    "lon before lat": lambda d: d.transpose("day", "lon", "lat"),
    "day last": lambda d: d.transpose("lon", "lat", "day"),
    "days reversed": lambda d: d.isel(day=[1, 0]),
    "long names": lambda d: d.rename(lat="latitude", lon="longitude", day="time"),
    "x and y": lambda d: d.rename(lat="y", lon="x"),
    "0 to 360": lambda d: d.assign_coords(lon=d["lon"] + 360),
    "noon": lambda d: d.assign_coords(day=d["day"] + np.timedelta64(12, "h")),
    "spare dimension": lambda d: d.expand_dims("crs"),
    "celsius": lambda d: converted(d, 1, -273.15, units="degC"),
    "celsius, no unit": lambda d: converted(d, 1, -273.15),
    "kelvin, no unit": lambda d: converted(d, 1, 0),
    "fahrenheit": lambda d: converted(d, 1.8, -459.67, units="degF"),
    "thredds": lambda d: d.rename(air_temperature="daily_maximum_temperature").drop_attrs(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout):
    path = saved(LAYOUTS[layout](plane()), tmp_path / "crop.nc")
    asked = points([27, 47, 47.1], [-89, -91, 270], [DAYS[1], DAYS[0], DAYS[1]])
    found = sample_weather(path, asked.set_axis([7, 7, 3]))
    assert found["tmmx"].tolist() == pytest.approx([27.7, 47, 47.6], abs=1e-4)
    assert found.index.tolist() == [7, 7, 3]


def test_one_bare_day_and_several_files_for_a_year(tmp_path):
    saved(plane().isel(day=0), tmp_path / "a.nc")
    saved(plane().isel(day=[1], lat=slice(10)), tmp_path / "b.nc", format="NETCDF3_CLASSIC")
    saved(plane().isel(day=[1], lat=slice(10, None)), tmp_path / "c.nc")
    found = sample_weather(tmp_path, points([47, 40, 39], -91, [DAYS[0], DAYS[1], DAYS[1]]))
    assert found["tmmx"].tolist() == pytest.approx([47, 40.5, 39.5])


def test_tmmx_and_tmmn_are_told_by_content_with_their_own_offsets(tmp_path):
    for variable, name, celsius, offset in [("tmmx", "tmmn", 32.35, 220), ("tmmn", "a", 9.85, 210)]:
        encoding = {"air_temperature": {**PACKED, "add_offset": float(offset)}}
        saved(
            grid(celsius, LAT, LON, variable=variable), tmp_path / f"{name}.nc", encoding=encoding
        )
    found = sample_weather(tmp_path, points(40, -90))
    assert found.loc[0, ["tmmx", "tmmn"]].tolist() == pytest.approx([32.35, 9.85], abs=1e-4)


def test_an_unlabelled_temperature_needs_its_file_name(tmp_path):
    bare = plane().drop_attrs()
    assert "tmmn" in sample_weather(saved(bare, tmp_path / "tmmn_2020.nc"), points(40, -90))
    with pytest.raises(DataError, match="could be the daily maximum or minimum"):
        sample_weather(saved(bare, tmp_path / "crop.nc"), points(40, -90))


def test_the_odd_inverted_cell_passes_but_swapped_files_do_not(tmp_path):
    places = points(np.repeat(LAT, 3), np.tile(LON, len(LAT)))
    saved(grid(30, LAT, LON), tmp_path / "high.nc")
    lows = np.full((len(LAT), 3), 20.0)
    lows[0, 0] = 31
    saved(grid(lows, LAT, LON, variable="tmmn"), tmp_path / "low.nc")
    assert sample_weather(tmp_path, places)["tmmn"].max() == pytest.approx(31)
    saved(grid(40, LAT, LON, variable="tmmn"), tmp_path / "low.nc")
    with pytest.raises(DataError, match="swapped or mislabelled"):
        sample_weather(tmp_path, places)


@pytest.mark.parametrize(
    ("variable", "subset_name", "value"),
    [
        ("tmmn", "daily_minimum_temperature", 14.45),
        ("rmax", "daily_maximum_relative_humidity", 91.5),
        ("rmin", "daily_minimum_relative_humidity", 30.5),
        ("sph", "daily_mean_specific_humidity", 0.0123),
        ("vpd", "daily_mean_vapor_pressure_deficit", 1.25),
        ("srad", "daily_mean_shortwave_radiation_at_surface", 310.5),
        ("vs", "daily_mean_wind_speed", 3.5),
        ("pr", "precipitation_amount", 0.0),
    ],
)
def test_every_variable_in_annual_files_and_subsets(tmp_path, variable, subset_name, value):
    (annual,) = write_gridmet(tmp_path, variable, np.full((1, 25, 3), value), DAYS[:1], LAT, LON)
    subset = xr.load_dataset(annual).drop_encoding().drop_attrs()
    subset = subset.rename({COVARIATES[variable].annual_name: subset_name})
    for path in (annual, saved(subset, tmp_path / "subset.nc")):
        assert sample_weather(path, points(40, -90))[variable][0] == pytest.approx(value, abs=1e-5)


def test_a_site_in_a_sea_cell_takes_the_nearest_land(tmp_path):
    values = np.arange(9.0).reshape(3, 3)
    values[1, 1] = np.nan
    path = saved(grid(values, [30.04, 30, 29.96], [-88.04, -88, -87.96]), tmp_path / "a.nc")
    assert sample_weather(path, points(30, -87.995))["tmmx"][0] == pytest.approx(5)


def test_the_distance_limit_is_25_km_or_a_coarse_cells_diagonal(tmp_path):
    fine = saved(grid(20, [40.04, 40], [-90.04, -90]), tmp_path / "fine.nc")
    south = points(40 - np.array([24.9, 25.1]) / 111.195, -90)
    assert sample_weather(fine, south)["tmmx"].isna().tolist() == [False, True]
    far = points([55, 10, 50, np.nan], [-95, -80.5, -90, -90])
    found = sample_weather(saved(plane(), tmp_path / "coarse.nc"), far)
    assert found["tmmx"].isna().tolist() == [True, True, False, True]
    assert found.attrs["missing_values"] == {"tmmx": 3}


@pytest.mark.parametrize("seed", range(8))
def test_sampling_equals_brute_force(tmp_path, monkeypatch, seed):
    """Ragged shores, a mask that changes from day to day, an empty day, and many small chunks."""
    monkeypatch.setattr(nearest, "MIN_TILE_CELLS", 12)
    rng = np.random.default_rng(seed)
    lat, lon = (45 - np.arange(40) / 24)[:: (-1) ** seed], -90 + np.arange(50) / 24
    values = rng.uniform(0, 40, (6, 40, 50))
    sea = np.kron(rng.random((8, 10)) < 0.1 * seed, np.ones((5, 5), bool))
    values[:, sea | (rng.random((40, 50)) < 0.02)] = np.nan
    values[1, rng.random((40, 50)) < 0.5] = values[5] = np.nan
    chunks = {"air_temperature": {"chunksizes": (2, 13, 17), "zlib": True}}
    path = saved(grid(values, lat, lon, JUNE[:6]), tmp_path / "a.nc", encoding=chunks)
    days = rng.integers(6, size=400)
    asked = points(rng.uniform(43, 45.4, 400), rng.uniform(-90.4, -87.6, 400), JUNE[days])
    places = zip(days, asked["lat"], asked["lon"], strict=True)
    expected = [brute_force(values[day], lat, lon, y, x) for day, y, x in places]
    assert 50 < np.isnan(expected).sum() < 350
    np.testing.assert_allclose(sample_weather(path, asked)["tmmx"], expected, atol=1e-4)


def test_only_the_chunks_needed_are_read(tmp_path, monkeypatch):
    lat, lon = 45 - np.arange(200) / 24, -90 + np.arange(200) / 24
    chunks = {"air_temperature": {**PACKED, "chunksizes": (10, 100, 100), "zlib": True}}
    path = saved(grid(20.05, lat, lon, JUNE), tmp_path / "a.nc", encoding=chunks)
    shapes, load = [], xr.Variable.load
    monkeypatch.setattr(xr.Variable, "load", lambda self: shapes.append(self.shape) or load(self))
    assert sample_weather(path, points(44, -89))["tmmx"][0] == pytest.approx(20.05)
    assert [shape for shape in shapes if len(shape) == 3] == [(1, 100, 100)]


def test_missing_and_provisional_days_are_reported(tmp_path, caplog):
    june = grid(20, LAT, LON, JUNE.delete(9)).assign_attrs(last_permanent_slice="180")
    path = saved(june, tmp_path / "a.nc")
    found = sample_weather(path, points(np.full(30, 40), -90, JUNE))
    assert found.attrs["missing_dates"] == ["2020-06-10"]
    assert found.attrs["provisional_dates"] == ["2020-06-29", "2020-06-30"]
    assert "missing on 1 day" in caplog.text and "provisional on 2 day" in caplog.text
    weather = daily_highs(path, [40, 60], [-90, -90], JUNE)
    assert np.isnan(weather.values["tmmx"]).sum(axis=0).tolist() == [1, 30]
    assert (list(weather.missing_dates), len(weather.provisional_dates)) == ([JUNE[9]], 2)


def test_a_final_value_outranks_a_provisional_one(tmp_path):
    saved(grid(20, LAT, LON).assign_attrs(last_permanent_slice="100"), tmp_path / "a.nc")
    saved(grid(21, LAT, LON), tmp_path / "b.nc")
    found = sample_weather(tmp_path, points(40, -90))
    assert (found["tmmx"].tolist(), found.attrs["provisional_dates"]) == ([21], [])


@pytest.mark.parametrize(
    "unfinished", [lambda d: d.isel(day=slice(20)), lambda d: d.shift(day=-10)]
)
def test_an_unfinished_year_never_passes_as_whole(tmp_path, unfinished):
    path = saved(unfinished(grid(20, LAT, LON, JUNE)), tmp_path / "tmmx_2020.nc")
    with pytest.raises(DataError, match=r"2020-06-21 to 2020-06-30.*--refresh"):
        daily_highs(path, [40], [-90], JUNE)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_converted_values_saved_with_the_sources_packing_are_refused(tmp_path):
    celsius = converted(grid(32.35, LAT, LON), 1, -273.15, units="K")
    path = saved(celsius, tmp_path / "a.nc", encoding={"air_temperature": PACKED})
    with pytest.raises(DataError, match=r"such as 6585\.9|such as 6586"):
        sample_weather(path, points(40, -90))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.assign_coords(day=[1, 2]), "has no dates"),
        (lambda d: d.drop_vars("lat"), "has no latitudes"),
        (lambda d: d.assign_coords(lat=LAT * 1e5), "not degrees"),
        (lambda d: d.expand_dims(model=2), "Reduce it to a grid"),
        (lambda d: d.isel(day=[0, 0]), "repeated or empty dates"),
        (lambda d: converted(d, 1, 0, units="degC"), "unit or packing is wrong"),
        (lambda d: converted(d, 1, 0, units="m"), "not understood"),
        (lambda d: converted(d, 1, 0, scale_factor="0.1"), "stored as text"),
        (lambda d: d.rename(air_temperature="height").drop_attrs(), "no gridMET variable"),
    ],
)
def test_files_that_cannot_be_trusted(tmp_path, spoil, message):
    with pytest.raises(DataError, match=message):
        sample_weather(saved(spoil(plane()), tmp_path / "a.nc"), points(40, -90))


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize("lost", [4, 10_000])
def test_a_truncated_file_is_refused(tmp_path, form, lost):
    whole = saved(grid(20, LAT, LON, JUNE), tmp_path / "a.nc", format=form).read_bytes()
    with pytest.raises(DataError, match=r"b\.nc is truncated"):
        sample_weather(write(tmp_path / "b.nc", whole[:-lost]), points(25, -89, "2020-06-30"))


def test_files_passed_over_in_a_folder_are_named(tmp_path, caplog):
    saved(plane(), tmp_path / "tmmx_2020.nc")
    saved(plane().rename(air_temperature="height").drop_attrs(), tmp_path / "terrain.nc")
    for name in ("tmmn_2020.nc.gz", "tmmn.tif", "daily.csv"):
        write(tmp_path / name, "other")
    sample_weather(tmp_path, points(40, -90))
    assert "tmmn.tif, tmmn_2020.nc.gz." in caplog.text and "terrain.nc" in caplog.text
    assert "daily.csv" not in caplog.text


def test_the_limit_on_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(daily, "MAX_GRID_CELLS", 74)
    with pytest.raises(DataError, match="past the limit of 74 cells"):
        sample_weather(saved(plane(), tmp_path / "a.nc"), points(40, -90))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (points(40, -90).drop(columns="lon"), "no lon column"),
        (points(40, -90, "03/04/2020"), "day or the month"),
        (points(40, -90, "June"), "read the date 'June'"),
        (points("north", -90), "must be numbers"),
    ],
)
def test_bad_points(tmp_path, asked, message):
    with pytest.raises(DataError, match=message):
        sample_weather(saved(plane(), tmp_path / "a.nc"), asked)
