"""A window's part of a weather file gives the whole file's numbers, for few of its bytes."""

import logging

import h5py
import numpy as np
import pytest
import xarray as xr

from benchmarks import regional_download
from data_pipeline import DataError, Season, Sources, synthetic
from data_pipeline.download.cache import download_all
from data_pipeline.download.crops import INDEX_BLOCK_BYTES, Window
from data_pipeline.weather.inputs import gridmet_remotes
from tests.data_pipeline.made_grids import daily_highs

NAME = "tmmx_2020.nc"
LAT, LON = 42 - np.arange(50) / 24, -90 + np.arange(75) / 24
YEAR, JUNE = (Season(*months).dates(2020) for months in [(1, 12), (6, 6)])
# Its south edge is a chunk's last row, in a lake whose nearest shore lies in the next chunk.
BOX = (-88.9, LAT[29], -88.8, LAT[24])


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    highs = np.random.default_rng(0).uniform(20, 35, (len(YEAR), len(LAT), len(LON)))
    highs[:, 25:32, 15:40] = np.nan
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(synthetic, "CHUNKS", (61, 15, 20))
        folder = tmp_path_factory.mktemp("whole")
        return synthetic.write_gridmet(folder, "tmmx", highs, YEAR, LAT, LON)[0]


@pytest.fixture
def get(server, whole):
    server.files[NAME] = whole.read_bytes()

    def get(bounds=BOX, days=JUNE, margin_km=0, **options):
        window = bounds and Window(bounds, days.to_numpy(), margin_km)
        wanted = gridmet_remotes([server.url], ["tmmx"], [2020], window)
        return download_all(wanted, Sources(**options))[0]

    return get


def highs(path, bounds=BOX, days=JUNE):
    lon, lat = np.meshgrid(np.linspace(*bounds[::2], 9), np.linspace(*bounds[1::2], 9))
    values = daily_highs(path, lat, lon, days).values["tmmx"]
    assert np.isfinite(values).all()
    return values.tolist()


def revised(path, folder):
    """The same layout and length, to the byte, with another offset."""
    (copy := folder / NAME).write_bytes(path.read_bytes())
    with h5py.File(copy, "r+") as file:
        file["air_temperature"].attrs.modify("add_offset", [221.0])
    return copy


def test_a_crop_is_announced_cached_and_the_same_as_the_whole(server, get, whole, caplog):
    with caplog.at_level(logging.INFO):
        crop = get()
    assert highs(crop) == highs(whole)
    assert server.sent < 0.2 * whole.stat().st_size
    announced = float(caplog.messages[0].split("about ")[1].split(" kB")[0]) * 1e3
    index = 4 * INDEX_BLOCK_BYTES  # read once for the size and once for the crop
    assert announced < server.sent < announced + 2 * index
    with xr.open_dataset(crop) as part, xr.open_dataset(whole) as full:
        xr.testing.assert_identical(part, full.sel(day=part.day, lat=part.lat, lon=part.lon))
    server.gets.clear()
    assert get() == get(offline=True) == get(days=JUNE[:5], margin_km=1, offline=True) == crop
    assert server.gets == []


@pytest.mark.parametrize(
    ("bounds", "days"),
    [
        ((-87.05, 39.9, -86.9, 40.0), JUNE),  # the grid's corner, whose chunks are not full
        (BOX, YEAR[YEAR.month.isin([1, 12])]),  # a winter season
    ],
)
def test_a_crop_never_stands_in_for_what_it_lacks(get, whole, bounds, days):
    first = get()
    with pytest.raises(DataError, match="--offline"):
        get(bounds, days, offline=True)
    other = get(bounds, days)
    assert highs(other, bounds, days) == highs(whole, bounds, days)
    assert other != first == get() and other.stat().st_size < whole.stat().st_size / 4


def test_the_margin_reaches_monitors_outside_the_region(get, whole):
    far = (-88.9 - 60 / 84, 41, -88.8 + 60 / 84, LAT[24] + 60 / 111.2)
    assert highs(get(margin_km=60), far) == highs(whole, far)


def test_a_whole_file_in_the_cache_serves_any_window_and_stays_whole(get, whole):
    get()
    national = get(None)
    assert get(offline=True) == get(refresh=True) == national
    assert national.read_bytes() == whole.read_bytes()


@pytest.mark.parametrize("faults", [["ignore-range"] * 2, ["no-version"] * 2, [416, 501]])
def test_without_trustworthy_ranges_the_whole_file_is_fetched(server, get, whole, faults):
    server.faults = list(faults)
    assert get().read_bytes() == whole.read_bytes()


def test_other_formats_and_large_windows_are_fetched_whole(server, get, whole, tmp_path):
    assert get((-90, 40, -87, 42), YEAR, cache=tmp_path).read_bytes() == whole.read_bytes()
    with xr.open_dataset(whole) as full:
        classic = full.sel(day=JUNE).drop_vars("crs").drop_encoding()
        classic.to_netcdf(tmp_path / NAME, format="NETCDF3_CLASSIC")
    server.files[NAME] = (tmp_path / NAME).read_bytes()
    assert get().read_bytes() == server.files[NAME]


def test_broken_ranges_resume(server, get, whole):
    server.faults = [None, "drop", 503] + ["drop", None] * 6
    assert highs(get()) == highs(whole)
    assert server.faults == [] and None not in server.ranges


def test_a_revised_file_is_never_mixed_with_its_old_parts(server, get, whole, tmp_path):
    old, requests, new = get(), len(server.gets), revised(whole, tmp_path)
    server.files[NAME] = new.read_bytes()
    assert highs(get()) == highs(old) == highs(whole) != highs(new)
    assert highs(get(refresh=True)) == highs(get()) == highs(new)
    server.faults = [whole.read_bytes()] * (requests - 1)  # revised just before the last chunk
    assert highs(get(cache=tmp_path)) == highs(new)


def test_a_damaged_chunk_is_not_cached(server, get, whole):
    with h5py.File(whole) as file:
        at = file["air_temperature"].id.get_chunk_info_by_coord((122, 15, 20)).byte_offset + 99
    server.files[NAME] = server.files[NAME][:at] + bytes(20) + server.files[NAME][at + 20 :]
    with pytest.raises(DataError, match="truncated"):
        get()
    with pytest.raises(DataError, match="--offline"):
        get(offline=True)


def test_the_benchmark_at_a_tiny_size(tmp_path, monkeypatch):
    monkeypatch.setattr(synthetic, "CHUNKS", (122, 16, 24))
    regional_download.build(tmp_path, 44 - np.arange(48) / 6, -87 + np.arange(72) / 6)
    found = regional_download.compare(tmp_path, ["DC"]).loc["DC"]
    assert found["the same"] and found["values"] > 10_000 and found["share of bytes"] < 0.6
