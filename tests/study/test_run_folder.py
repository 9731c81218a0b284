"""One small study, seen as its user sees it."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from rasterio.warp import transform

import ozone

COLUMBUS = (39.96, -83.0)


@pytest.fixture
def frame(study):
    site = study.table("sites").iloc[0]
    place = {"site": site["site"], "lat": site["lat"], "lon": site["lon"]}
    weather = {"tmmx": [25.0, 33.0], "tmmn": [14.0, 18.0]}
    return pd.DataFrame({**place, "date": ["2025-06-10", "2025-07-04"], **weather}, index=[7, 3])


def test_the_response_has_the_documented_shape(study):
    data = study.response
    assert data["change"].dims == ("model", "quantile", "delta", "period", "y", "x")
    assert data["period"].values.tolist() == ["June", "July", "Overall"]
    assert (data["change"].notnull() == data["mask"]).all()
    silu = data.sel(model="silu-resnet").where(data["mask"] == 1)
    ends = [silu[name] for name in ("band_lower", "lower", "change", "upper", "band_upper")]
    assert np.nanmin(np.diff(ends, axis=0)) > 0
    assert data["lower"].sel(model="relu-fnn").isnull().all()
    assert float(abs(silu["daytime"] + silu["nighttime"] - silu["change"]).max()) < 1e-4


def test_table_3_is_that_of_the_stored_fields(study):
    for row in study.table("diagnostics").itertuples():
        fields = study.response["change"].sel(model=row.model, period=row.period).values
        measure = ozone.spatial_roughness if row.metric == "SR" else ozone.extreme_value_fraction
        expected = np.mean([measure(field) for level in fields for field in level])
        assert row.value == pytest.approx(expected, rel=1e-3)


def test_a_shift_that_leaves_the_data_is_unsupported_and_warned_of(study):
    share = study.response["supported"].where(study.response["mask"] == 1).mean(["y", "x"])
    assert share[0] > 0.9 and share[1] == 0
    assert any("100% at Δ = 12" in warning for warning in study.record["warnings"])


def test_a_raster_and_the_netcdf_agree_at_a_city(study):
    with rasterio.open(study.path / "rasters/change_silu-resnet_q0.5_delta0.7.tif") as raster:
        (x,), (y,) = transform("EPSG:4326", raster.crs, [COLUMBUS[1]], [COLUMBUS[0]])
        assert raster.crs.to_epsg() == 5070
        values = next(raster.sample([(x, y)]))
    data = xr.load_dataset(study.path / "response.nc").sel(x=x, y=y, method="nearest")
    assert (float(data["lat"]), float(data["lon"])) == pytest.approx(COLUMBUS, abs=0.15)
    assert np.array_equal(values, data["change"].sel(model="silu-resnet", quantile=0.5, delta=0.7))


def test_the_map_is_what_predict_gives_day_by_day(study, inputs):
    cell = study.response.isel(x=8, y=8)
    days = pd.DataFrame({"date": pd.date_range("2025-07-01", "2025-07-31")})
    days = ozone.sample_weather(
        inputs / "gridmet", days.assign(lat=float(cell.lat), lon=float(cell.lon))
    )
    warmed = days.assign(tmmx=days["tmmx"] + 0.7, tmmn=days["tmmn"] + 0.7)
    for model in ("silu-resnet", "relu-fnn"):
        change = (study.predict(warmed, model) - study.predict(days, model)).mean()
        stored = cell["change"].sel(model=model, delta=0.7, period="July")
        assert change.tolist() == pytest.approx(stored.values, abs=1e-3)


def test_predict_keeps_the_index_and_orders_the_levels(study, frame):
    found = study.predict(frame)
    assert found.index.tolist() == [7, 3] and found.columns.tolist() == [0.1, 0.3, 0.5, 0.87]
    assert (np.diff(found) > 0).all()
    assert study.predict(frame.iloc[:0]).shape == (0, 4)


def test_a_site_counts_however_it_is_typed(study, frame):
    known, site = study.predict(frame), frame["site"].iloc[0]
    for typed in (int(site), float(site), f"{site[:2]}-{site[2:5]}-{site[5:]}"):
        assert study.predict(frame.assign(site=typed)).equals(known)
    anonymous = study.predict(frame.drop(columns="site"))
    assert not anonymous.equals(known)
    assert np.allclose(study.predict(frame.assign(site=[None, "new"])), anonymous, atol=1e-4)


@pytest.mark.parametrize("change", [{"lon": -120.0}, {"date": "2025-01-01"}, {"tmmx": np.nan}])
def test_what_the_model_cannot_know_is_nan(study, frame, change):
    found = study.predict(pd.concat([frame, frame.assign(**change)]))
    assert found.isna().all(axis=1).tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"tmmx": 300.0}, "°C"), ({"date": "06/07/2025"}, "2025-07-31"), ({"lat": "x"}, "numbers")],
)
def test_a_bad_frame_names_its_cause(study, frame, change, cause):
    with pytest.raises(ozone.OzoneError, match=cause):
        study.predict(frame.assign(**change))


def test_a_uniform_pattern_equals_its_delta_and_reuses_the_saved_models(
    study, small, run_quickly, tmp_path
):
    axes = {"lat": np.arange(35.0, 45), "lon": np.arange(-90.0, -75)}
    field = xr.DataArray(np.full((10, 15), 0.7), axes, name="warming", attrs={"units": "K"})
    field.to_netcdf(tmp_path / "warming.nc")
    out = shutil.copytree(study.path, tmp_path / "out")
    options = {"warming": tmp_path / "warming.nc", "out": out, "cache": tmp_path / "empty"}
    again = run_quickly(**small, **options)
    assert again.record["fits_reused"] == again.record["fits"] == 10
    assert float(again.response["warming"].mean()) == pytest.approx(0.7)
    for name in (
        "change",
        "lower",
        "exceedance_change",
        "scenario_change",
        "scenario_lower",
        "scenario_exceedance_change",
    ):
        ours, plain = (s.response[name].isel(delta=0) for s in (again, study))
        # A refit is mapped at the nearest whole Δ, and scaled.
        np.testing.assert_allclose(ours, plain, atol=0.03 if "lower" in name else 1e-4)


def test_a_study_gives_its_rows_models_and_refits(study):
    rows = study.rows
    assert list(rows) == ["site", "date", "lat", "lon", "value", "tmmx", "tmmn", "sph", "vs"]
    assert len(rows) == study.record["training_rows"] and study.settings.delta == (0.7, 12)
    median = study.models.open("silu-resnet").predict(study.training_rows)[:, 2]
    assert study.predict(rows)[0.5].to_numpy() == pytest.approx(median, abs=1e-3)
    refits = study.models.refits("silu-resnet-humidity")
    assert list(refits) == ["2022", "2023", "2024"]
    assert len({refit.predict(study.training_rows[:5]).tobytes() for refit in refits.values()}) == 3


def test_a_home_folder_may_be_written_with_a_tilde(study, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(study.path.parent))
    assert ozone.load("~/out").record == study.record


@pytest.mark.parametrize(
    "read", [lambda s: s.response, lambda s: s.table("skill"), lambda s: s.rows, lambda s: s.models]
)
def test_an_open_study_never_reads_the_run_that_replaced_it(study, tmp_path, read):
    opened = ozone.load(shutil.copytree(study.path, tmp_path / "out"))
    (opened.path / "run.json").write_text(json.dumps(study.record | {"created": "later"}))
    with pytest.raises(ozone.OzoneError, match="replaced"):
        read(opened)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("run.json", lambda s: s),
        ("response.nc", lambda s: s.response),
        ("refits.nc", lambda s: s.refits),
        ("data/rows.parquet", lambda s: s.rows),
        ("models/index.json", lambda s: s.models),
        ("models/silu-resnet.safetensors", lambda s: s.models.open("silu-resnet")),
    ],
)
def test_a_damaged_file_is_named(study, tmp_path, name, read):
    folder = shutil.copytree(study.path, tmp_path / "out")
    os.truncate(folder / name, (folder / name).stat().st_size // 2)
    with pytest.raises(ozone.OzoneError, match="damaged"):
        read(ozone.load(folder))


def test_the_record_says_how_the_run_was_made(study):
    record = study.record
    assert record["training_rows"] == record["training_sites"] * 3 * 61
    assert record["rows_read"] == record["training_rows"] + sum(record["dropped"].values())
    assert record["synthetic"] and "Synthetic weather" in record["credits"][1]
    assert {"daily_44201_2022.zip", "tmmn_2025.nc"} <= {file["name"] for file in record["inputs"]}
    assert {"torch", "dask"} <= set(record["versions"])
