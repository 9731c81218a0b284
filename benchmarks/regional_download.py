"""The bytes that a study of one state fetches, from files of gridMET's size served on loopback.

    python -m benchmarks.regional_download [STATE ...]

The made-up files have gridMET's grid, packing and chunks, and data over the contiguous US. A study
of one training year and one target year, with humidity, is prepared from the server and from the
whole files. Everything that its fits and maps start from must be equal.
"""

import mmap
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import shapely

from benchmarks.ingestion import write_highs
from data_pipeline.covariates import COVARIATES
from data_pipeline.season import Season
from maps import Region, project
from maps.boundaries import unproject
from ozone import Settings
from ozone.prepare.preparation import prepare_target, prepare_training
from ozone.rows import NEAR_KM
from tests.data_pipeline.loopback import Server

STATES = ("Delaware", "Ohio", "Georgia", "Colorado", "California", "Texas")
LAT = 49.4 - np.arange(585) / 24
LON = -124.7667 + np.arange(1386) / 24
YEAR = 2022
TARGET_YEAR = 2023
# Each variable reads the same packed numbers in its own way: unit, scale and offset.
PACKING = {
    "tmmx": ("K", 0.1, 220.0),
    "tmmn": ("K", 0.1, 210.0),
    "sph": ("kg/kg", 1e-5, 0.0),
    "vs": ("m/s", 0.005, 0.0),
}


def build(folder: Path, lat: np.ndarray = LAT, lon: np.ndarray = LON) -> None:
    """Write each variable's file for both years."""
    land = shapely.contains_xy(Region.conus().geometry, *project(*np.meshgrid(lat, lon))).T
    first = write_highs(folder, YEAR, land, lat, lon).rename(folder / "first")
    for name, (unit, scale, offset) in PACKING.items():
        covariate = COVARIATES[name]
        for year in (YEAR, TARGET_YEAR):
            with netCDF4.Dataset(shutil.copy(first, folder / f"{name}_{year}.nc"), "a") as file:
                file["day"][:] += 365 * (year - YEAR)
                field = file["air_temperature"]
                field.setncatts({"units": unit, "scale_factor": scale, "add_offset": offset})
                field.long_name = field.standard_name = name
                field.description = covariate.label.title()
                if field.name != covariate.annual_name:
                    file.renameVariable(field.name, covariate.annual_name)
    first.unlink()


def compare(folder: Path, states: Sequence[str]) -> pd.DataFrame:
    """For each state, from an empty cache: what was fetched of the files in `folder`."""
    files = {}
    for path in folder.glob("*.nc"):
        with path.open("rb") as file:
            files[path.name] = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    rows = {}
    for state in states:
        with Server() as server, tempfile.TemporaryDirectory() as cache:
            server.files = files
            start = time.process_time()
            study = {"year": TARGET_YEAR, "train_years": YEAR, "region": state, "cache": cache}
            settings = Settings(**study, monitors=_monitors(state), weather=server.url)  # type: ignore[arg-type]
            from_crops = _numbers(settings)
            seconds = time.process_time() - start
            from_whole = _numbers(replace(settings, weather=(folder,)))
        rows[state] = {
            "MB": server.sent / 1e6,
            "share of bytes": server.sent / sum(map(len, files.values())),
            "requests": len(server.gets),
            "CPU seconds": seconds,
            "values": np.isfinite(from_whole).sum(),
            "the same": np.array_equal(from_crops, from_whole, equal_nan=True),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _monitors(state: str) -> pd.DataFrame:
    """Monitors every 20 km along the farthest line on which they count, where that is land."""
    edge = Region.parse([state]).geometry.buffer(990 * NEAR_KM).exterior
    points = shapely.line_interpolate_point(edge, np.arange(0, edge.length, 20_000))
    points = points[shapely.contains(Region.conus().geometry, points)]
    lat, lon = unproject(*shapely.get_coordinates(points).T)
    sites = pd.DataFrame({"site": [f"S{n}" for n in range(len(lat))], "lat": lat, "lon": lon})
    table = sites.merge(pd.DataFrame({"date": Season(5, 9).dates(YEAR)}), how="cross")
    return table.assign(value=np.random.default_rng(0).uniform(30, 70, len(table)).round())


def _numbers(settings: Settings) -> np.ndarray:
    """The weather of the training rows and of the target season, and the normals, in one row."""
    training = prepare_training(settings)
    target, years, _ = prepare_target(settings, training)
    assert training.rows.covariates == tuple(PACKING)
    arrays = [training.rows.weather, target.weather, target.places.normal, years.weather]
    return np.concatenate([array.ravel() for array in arrays])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build(folder)
        sizes = [path.stat().st_size for path in folder.iterdir()]
        print(f"May to September, from {len(sizes)} files of {np.mean(sizes) / 1e6:.0f} MB")
        print(compare(folder, sys.argv[1:] or STATES).round(3).to_string())
