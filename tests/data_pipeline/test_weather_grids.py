"""Weather that is not gridMET's, and what `ozone inspect` says of any grid."""

import logging
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozone
from data_pipeline import DataError
from data_pipeline.grids import fields, nearest
from data_pipeline.weather.gridded import WeatherFiles, sample_weather
from data_pipeline.weather.source import GriddedWeather
from ozone import inspection
from tests.data_pipeline.made import points, saved, write
from tests.data_pipeline.made_grids import PROJECTIONS, projected, raster

DAYS = pd.date_range("2021-07-14", periods=3)
ASKED = points([40] * 3, -90, DAYS)
SINCE = "days since 2021-07-14"


def series(name="tmax", stamps=(0, 1, 2), time=None, bounds=None, values=(20, 30, 25), **attrs):
    axes = {"time": ("time", list(stamps), time or {"units": SINCE}), "lat": [40], "lon": [270]}
    field = (("time", "lat", "lon"), np.reshape(values, (-1, 1, 1)), attrs or {"units": "degC"})
    edges = {} if bounds is None else {"time_bnds": (("time", "two"), bounds)}
    return xr.Dataset({name: field, **edges}, axes)


def sampled(tmp_path, dataset, **options):
    return sample_weather(saved(dataset, tmp_path / "a.nc"), ASKED, **options)


@pytest.mark.parametrize("with_degrees", [False, True])
@pytest.mark.parametrize("kind", PROJECTIONS)
def test_a_projected_grid_equals_brute_force(kind, with_degrees, tmp_path, monkeypatch):
    monkeypatch.setattr(nearest, "MIN_TILE_CELLS", 30)
    rng = np.random.default_rng(0)

    def ragged(lat, lon):
        return np.where(np.sin(lat) * np.sin(lon) > 0.3, np.nan, rng.uniform(0, 40, lat.shape))

    dataset, lat, lon = projected(kind, "tmax", ragged, with_degrees)
    chunks = {"tmax": {"chunksizes": (30, 30)}}
    path = saved(dataset.assign_coords(time=DAYS[0]), tmp_path / "a.nc", encoding=chunks)
    asked = points(rng.uniform(28, 48, 100), rng.uniform(-112, -80, 100), DAYS[0])
    land = np.isfinite(values := dataset["tmax"].to_numpy())
    a, b = np.radians(asked[["lat"]].to_numpy()), np.radians(lat[land])
    across = np.cos(np.radians(asked[["lon"]].to_numpy() - lon[land]))
    km = 6371 * np.arccos(np.sin(a) * np.sin(b) + np.cos(a) * np.cos(b) * across)
    found, near, far = (sample_weather(path, asked)["tmmx"], km.min(1) < 54, km.min(1) > 64)
    np.testing.assert_allclose(found[near], values[land][km.argmin(1)][near], atol=1e-4)
    assert far.any() and found[far].isna().all()


EDGES = np.array([[0, 1], [1, 2], [2, 3]])


@pytest.mark.parametrize(
    ("dataset", "note"),
    [
        (series(stamps=(1, 2, 3), bounds=EDGES), "time bounds"),
        (series(stamps=(1.5, 2.5, 3.5), bounds=EDGES + 0.5), "ends in the morning"),
        (series(stamps=(1.25, 2.25, 3.25), bounds=EDGES + 0.25), "time bounds"),
        (series(stamps=(0.5, 1.5, 2.5), bounds=EDGES), ""),
        (series(time={"units": SINCE, "bounds": "cropped_away"}), ""),
        (series(bounds=EDGES * np.nan), ""),
        (series(stamps=np.arange(3) - 1e-7), ""),
        (series(time={"units": f"{SINCE} 20:00:00 -06:00"}), ""),
        (series(time={"units": f"{SINCE}T00:00+10:00"}), ""),
        (
            series(
                time={"units": "days since 2020-02-27", "calendar": "noleap"},
                stamps=(502, 503, 504),
            ),
            "noleap",
        ),
        (series("t", standard_name="air_temperature", cell_methods="time: maximum", units="C"), ""),
        (series("TX", long_name="Daily Maximum Near-Surface Air Temperature (°C)"), ""),
        (series(values=(68, 86, 77), long_name="highs in degrees F"), ""),
        (series(long_name="highs"), "no unit"),
        (series().expand_dims(height=[2], member=1), ""),
    ],
)
def test_what_a_file_declares_is_honoured(dataset, note, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    assert sampled(tmp_path, dataset)["tmmx"].tolist() == pytest.approx([20, 30, 25])
    assert note in caplog.text and bool(note) == bool(caplog.text)


@pytest.mark.parametrize(
    ("dataset", "cause"),
    [
        (series(time={"units": SINCE, "calendar": "360_day"}), "360-day calendar"),
        (series(time={"units": SINCE, "calendar_type": "360"}), "360-day calendar"),
        (series().assign_attrs(Calendar="360_DAY"), "360-day calendar"),
        (series(time={"units": SINCE, "calendar": "martian"}), "calendar 'martian'"),
        (series(time={"units": "days since 2021-02-28", "calendar": "all_leap"}), "all_leap"),
        (series(stamps=(0, 31, 62)), "monthly"),
        (series(stamps=(0, 7, 14), bounds=EDGES * 7), "not daily"),
        (series(cell_methods="time: maximum within days time: mean over days"), "not daily"),
        (series(stamps=(0, 0.25, 0.5)), "hourly"),
        (series(stamps=(5, 6, 7), bounds=EDGES), "outside their own bounds"),
        (series("tas"), "tas is a mean temperature"),
        (series("air_temperature", cell_methods="time: mean"), "is a mean temperature"),
        (series(long_name="tmax anomaly", units="K"), "a change in temperature"),
        (series().merge(series("tasmax")), "both tmax and tasmax.*--column tmmx=NAME"),
        (series("t2m"), "only t2m.*--column tmmx=NAME"),
        (series(values=(68, 86, 77), long_name="highs"), "--weather-unit"),
        (series(values=(50, 60, 55), long_name="highs"), "°C or °F.*--weather-unit"),
        (series("tmin", values=(40, 45, 50), long_name="lows"), "°C or °F.*--weather-unit"),
    ],
)
def test_what_is_not_daily_weather_is_refused_with_the_reason(dataset, cause, tmp_path):
    with pytest.raises(DataError, match=cause):
        sampled(tmp_path, dataset)


def test_flags_settle_the_variable_and_the_unit(tmp_path):
    bare = series("hot", values=(68, 86, 77), long_name="highs").merge(
        series("tasmax", values=[9] * 3)
    )
    found = sampled(tmp_path, bare, columns={"tmmx": "hot", "value": "MDA8"}, unit="F")
    assert found["tmmx"].tolist() == pytest.approx([20, 30, 25])
    assert sampled(tmp_path, series(), unit="F")["tmmx"].tolist() == [20, 30, 25]
    with pytest.raises(DataError, match="called tmmn by --column, and tmmx by the file"):
        sampled(tmp_path, series(), columns={"tmmn": "tmax"})


@pytest.mark.parametrize(
    ("name", "unit", "stored", "expected"),
    [
        ("pr", "kg m-2 s-1", 1e-4, 8.64),
        ("pr", "inches", 1, 25.4),
        ("vs", "knots", 10, 5.14444),
        ("vs", "mph", 10, 4.4704),
        ("vs", "ms-1", 10, 10),
        ("sph", "g/kg", 12, 0.012),
        ("rmin", "fraction", 0.4, 40),
        ("vpd", "mb", 12, 1.2),
        ("srad", "Wm-2", 300, 300),
    ],
)
def test_other_units(name, unit, stored, expected, tmp_path):
    found = sampled(tmp_path, series(name, values=[stored] * 3, units=unit))
    assert found[name][0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("attrs", "credit"),
    [
        ({"note2": "Citation: Abatzoglou, J.T., 2013, DOI: 10.1002/joc.3413"}, "gridMET (Abatz"),
        ({"author": "John Abatzoglou", "note2": "TerraClimate"}, "the user's files"),
        ({"title": "Our network"}, "Our network"),
        ({}, "the user's files"),
    ],
)
def test_a_file_is_credited_as_gridmet_only_if_it_says_so(attrs, credit, tmp_path):
    path = saved(series("tmmx").assign_attrs(attrs), tmp_path / "tmmx_2021.nc")
    files = WeatherFiles()
    (found,) = GriddedWeather(files.grids(path, []), ("tmmx",), files).notes.credits
    assert found.startswith(credit)


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_the_netcdf_library_need_not_see_a_path_with_accents(form, tmp_path, monkeypatch):
    path = saved(series(), tmp_path / "a.nc", format=form).rename(tmp_path / "Peña.nc")
    monkeypatch.setattr(fields, "NEEDS_ASCII_PATHS", True)
    with fields.open_raw(path) as dataset:
        assert "Peña" not in str(dataset["tmax"].encoding)
    assert sample_weather(path, ASKED)["tmmx"].tolist() == [20, 30, 25]


def inspected(path, use=None, **flags):
    """The notes on one grid, with its `refusal`."""
    settings = ozone.Settings(year=2025, warming=path, **flags)
    ((_, notes, refusal),) = inspection.inspect_files([path], settings, use)
    return SimpleNamespace(**vars(notes), refusal=refusal)


def test_a_description_gives_kind_values_dates_places_and_what_is_ignored(tmp_path, monkeypatch):
    path = saved(series().merge(series("snow")), tmp_path / "a.nc")
    found = inspected(path)
    assert found.contents == ["tmmx from tmax (°C): 20 to 30 °C"] and found.ignored == ["snow"]
    assert found.dates == ["2021-07-14 to 2021-07-16 (3 steps)"]
    assert "longitudes -90.0 to" in found.places[0]
    monkeypatch.setattr(inspection, "MOST_VALUES", 0)
    assert inspected(path).contents[0].endswith("20 to 20 °C in a sample")


def test_each_kind_of_grid_is_told_apart(tmp_path):
    def band(value, *labels):
        return inspected(raster(tmp_path / "a.tif", [[[value]]], (-90, 40), 1, labels))

    assert band(3.6, "warming (degF)").contents == ["tmmx: 2 to 2 °C", "tmmn: 2 to 2 °C"]
    assert band(2, "tasmin (K)").contents == ["tmmn: 2 to 2 °C"]
    assert "--warming-unit" in band(2, "tasmin").refusal
    assert band(3, "people").kinds == band(300).kinds == ["population (--weights)"]
    assert "scale factor" in band(200, "warming").refusal
    monthly = inspected(saved(series(stamps=(0, 31, 62)), tmp_path / "a.nc"))
    assert "--warming-baseline" in monthly.kinds[0] and "monthly" in monthly.readings[0]
    assert "monthly" in inspected(tmp_path / "a.nc", use="weather").refusal
    assert "--as warming" in band(200).readings[-1]
    assert "scale factor" in inspected(tmp_path / "a.tif", use="warming").refusal
    assert "cannot be read" in inspected(write(tmp_path / "empty.nc", "")).refusal


def test_a_description_follows_the_warming_flags(tmp_path):
    path = raster(tmp_path / "a.tif", [[[9]], [[3.6]]], (-90, 40), 1, ("ssp585", "ssp245"))
    assert "ssp585, ssp245" in inspected(path).refusal
    found = inspected(path, warming_layer="ssp245", warming_unit="F")
    assert found.contents[0] == "tmmx: 2 to 2 °C" and found.ignored == ["ssp585"]


def test_a_run_has_one_line_for_each_variable(tmp_path):
    paths = [saved(series(stamps=np.arange(3) + at), tmp_path / f"{at}.nc") for at in (0, 7)]
    files = WeatherFiles()
    assert GriddedWeather(files.grids(paths, []), ("tmmx",), files).notes.readings == [
        "Weather: tmmx from tmax (°C) in 0.nc and 1 more, 2021-07-14 to 2021-07-23 "
        "(6 days with data)."
    ]


def test_real_grids_that_are_not_gridmet(real):
    folder = real / "samples" / "grids"
    found = sample_weather(list(folder.glob("tasm*")), points(42.65, -73.75, "2095-07-15"))
    assert found.loc[0, ["tmmx", "tmmn"]].tolist() == pytest.approx([37.95, 23.98], abs=0.006)
    for name, cause in {"daymet*": "monthly", "tas_A*": "is a mean", "ncep*": "is a mean"}.items():
        with pytest.raises(DataError, match=cause):
            sample_weather(list(folder.glob(name)), ASKED)
    ncep = next(folder.glob("ncep*")), points(39.1286, -84.5041, "2022-07-15")
    assert sample_weather(*ncep, columns={"tmmx": "air"})["tmmx"][0] == pytest.approx(
        24.26, abs=0.006
    )
