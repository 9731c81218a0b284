"""Reading weather and monitors, beside the plain library calls, in processor time.

    python benchmarks/ingestion.py [AIRDATA_ZIP ...]

The weather is made up, at gridMET's size, packing and chunking. So are the monitors, unless
AirData zips are given. Each figure is the best of three.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from data_pipeline import Season
from data_pipeline.monitors.reading import read_monitors
from data_pipeline.synthetic import write_airdata, write_gridmet
from data_pipeline.weather.gridded import WeatherFiles
from data_pipeline.weather.source import GriddedWeather

YEAR = 2023


def cpu_seconds(task: Callable[[], object], repeats: int) -> float:
    """The least processor time that the task takes."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        task()
        times.append(time.process_time() - start)
    return min(times)


def write_highs(
    folder: Path, year: int, land: np.ndarray, lat: np.ndarray, lon: np.ndarray
) -> Path:
    """A year of made-up highs on the cells of `land`, as gridMET's tmmx_YEAR.nc."""
    rng = np.random.default_rng(0)
    days = Season(1, 12).dates(year)
    values = np.empty((len(days), *land.shape), np.float16)
    for step in range(len(days)):
        fronts = 6 * np.sin(lon / 5 + step) * np.cos(lat[:, None] / 4 - step)
        # With this much noise, the file compresses about as a true one does.
        values[step] = np.where(land, 20 + fronts + 1.6 * rng.random(land.shape), np.nan)
    return write_gridmet(folder, "tmmx", values, days, lat, lon)[0]


def weather_tasks(folder: Path, scale: float) -> dict[str, Callable[[], object]]:
    """A season at 21,000 places, on an ellipse with the area of gridMET's land."""
    shape = round(585 * scale), round(1386 * scale)
    lat = 49.4 - np.arange(shape[0]) / 24
    lon = -124.7667 + np.arange(shape[1]) / 24
    land = np.add.outer(*(np.linspace(-1, 1, count) ** 2 for count in shape)) < 0.76
    path = write_highs(folder, YEAR, land, lat, lon)
    season = Season(5, 9).dates(YEAR)
    rng = np.random.default_rng(0)
    rows, columns = rng.permutation(np.argwhere(land))[: round(21_000 * scale**2)].T

    def as_a_run_does() -> None:
        files = WeatherFiles()
        GriddedWeather(files.grids(path, []), ("tmmx",), files).at(lat[rows], lon[columns], season)

    def with_xarray() -> None:
        places = {"lat": xr.DataArray(lat[rows]), "lon": xr.DataArray(lon[columns])}
        with xr.open_dataset(path, chunks={}) as file:
            summer = file["air_temperature"].sel(day=slice(season[0], season[-1]))
            summer.sel(places, method="nearest").compute(scheduler="synchronous")

    return {
        "GriddedWeather.at": as_a_run_does,
        "xarray's nearest cell, with Dask chunks": with_xarray,
    }


def monitor_tasks(
    folder: Path, scale: float, zips: Sequence[Path]
) -> dict[str, Callable[[], object]]:
    """Nine years of 900 sites, or the zips given."""
    if not zips:
        sites = [f"39{number:07d}" for number in range(max(1, round(900 * scale**2)))]
        days = pd.date_range(end="2013-12-31", periods=round(3287 * scale))
        table = pd.MultiIndex.from_product([sites, days], names=["site", "date"]).to_frame(False)
        values = np.random.default_rng(0).integers(5, 90, len(table))
        zips = write_airdata(folder, table.assign(lat=40.0, lon=-83.0, value=values))
    return {
        "read_monitors, with cleaning": lambda: read_monitors(zips),
        "pandas.read_csv alone": lambda: sum(len(pd.read_csv(z, low_memory=False)) for z in zips),
    }


def main(zips: Sequence[Path] = (), scale: float = 1.0, repeats: int = 3) -> None:
    """Print each task's time. `scale` shrinks the made-up inputs along each axis."""
    with tempfile.TemporaryDirectory() as name:
        tasks = weather_tasks(Path(name), scale) | monitor_tasks(Path(name), scale, zips)
        for label, task in tasks.items():
            print(f"{label:<42}{cpu_seconds(task, repeats):7.2f} s of CPU", flush=True)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
