"""Ingestion beside the plain library calls. Run it on a quiet machine with two cores or more.

    python benchmarks/ingestion.py

Uses the real AirData zips and gridMET's land mask under ../shared/data where they are present,
and otherwise made-up stand-ins of the same size. Each measurement runs in a fresh process, on
files built in a temporary folder; side-by-side ones report the best of three, by the clock.
"""

import csv
import tempfile
import threading
import time
import warnings
import zipfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import netCDF4
import numpy as np
import pandas as pd
import psutil
import xarray as xr
from pyarrow import csv as arrow_csv

from data_pipeline import Season, get_pollutant, read_monitors, weather_at
from data_pipeline.monitors.layouts import match
from data_pipeline.synthetic import CHUNKS, write_airdata, write_gridmet
from data_pipeline.tasks import run_each

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
YEAR, SITES, CELLS = 2023, 1_500, 19_500
REPEATS = 3
PATIENCE = 10
"""Plain `sel` is stopped once it has taken this many times as long as ours."""
DATES = Season(5, 9).dates(YEAR)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float
    added_mb: float


def measure(*calls: tuple, repeats: int = REPEATS) -> list[Cost]:
    """The best cost of each (function, *arguments). They take turns, to share any disturbance."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rounds = [[pool.submit(_measure_here, *c).result() for c in calls] for _ in range(repeats)]
    return [min(costs) for costs in zip(*rounds, strict=True)]


def seconds_up_to(limit: float, task: Callable[..., Any], *args: Any) -> tuple[float, bool]:
    """How long a task ran in a fresh process, and whether it finished within the limit."""
    with get_context("spawn").Pool(1) as pool:
        pool.apply(_measure_here, (int,))  # starts the process
        start = time.perf_counter()
        result = pool.apply_async(task, args)
        result.wait(limit)
        if result.ready():
            result.get()
        return time.perf_counter() - start, result.ready()


def _measure_here(task: Callable[..., Any], *args: Any) -> Cost:
    xr.DataArray([0.0]).chunk().compute(scheduler="synchronous")  # xarray's late imports
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    clock, cpu = time.perf_counter(), time.process_time()
    try:
        task(*args)
    finally:
        done.set()
    clock, cpu = time.perf_counter() - clock, time.process_time() - cpu
    return Cost(clock, cpu, max(sizes) / 1e6, (max(sizes) - sizes[0]) / 1e6)


def land_mask() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    path = SHARED / "samples" / "gridmet" / "elevation_and_land_mask.nc"
    if path.exists():
        with xr.open_dataset(path) as file:
            return file["lat"].to_numpy(), file["lon"].to_numpy(), file["elevation"].notnull().data
    print("gridMET's land mask is absent: using an ellipse of the same area.")
    rows, columns = np.ogrid[-1:1:585j, -1:1:1386j]
    land = rows**2 + columns**2 < 0.76
    return 49.4 - np.arange(585) / 24, -124.7667 + np.arange(1386) / 24, land


def build_weather(folder: Path) -> tuple[Path, np.ndarray, np.ndarray]:
    """A whole year at gridMET's size, packing and chunking, and places on its land.

    The noise is set so that the file compresses to a true one's 145 MB.
    """
    lat, lon, land = land_mask()
    rng, days = np.random.default_rng(0), Season(1, 12).dates(YEAR)
    terrain = np.where(land, 50 - 0.8 * lat[:, None], np.nan).astype(np.float32)
    values = np.empty((len(days), *land.shape), np.float16)
    for step in range(len(days)):
        fronts = 6 * np.sin(lon / 5 + step) * np.cos(lat[:, None] / 4 - step)
        values[step] = terrain + fronts + 1.6 * rng.random(land.shape, np.float32)
    (path,) = write_gridmet(folder, "tmmx", values, days, lat, lon)
    rows, columns = rng.permutation(np.argwhere(land))[: SITES + CELLS].T
    shift = rng.uniform(-0.02, 0.02, (2, len(rows)))
    return path, lat[rows] + shift[0], lon[columns] + shift[1]


def sample_ours(path: Path, lat: np.ndarray, lon: np.ndarray) -> None:
    weather_at(path, ["tmmx"], lat, lon, DATES)


def sample_xarray(path: Path, lat: np.ndarray, lon: np.ndarray, chunks: dict | None) -> None:
    with xr.open_dataset(path, chunks=chunks) as file:
        places = {"lat": xr.DataArray(lat, dims="place"), "lon": xr.DataArray(lon, dims="place")}
        season = file["air_temperature"].sel(day=slice(DATES[0], DATES[-1]))
        season.sel(places, method="nearest").compute(scheduler="synchronous")


def decompress(path: Path, lat: np.ndarray, lon: np.ndarray) -> None:
    """Read just the chunks that hold a place on a day of the season, and do nothing with them."""
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        rows, columns = (file["lat"][0] - lat) * 24, (lon - file["lon"][0]) * 24
        tiles = np.unique(
            np.column_stack([rows, columns]).round().astype(int) // CHUNKS[1:], axis=0
        )
        for block in np.unique((DATES.dayofyear - 1) // CHUNKS[0]):
            for tile in tiles:
                corner = zip((block, *tile), CHUNKS, strict=True)
                file["air_temperature"][tuple(slice(at * n, (at + 1) * n) for at, n in corner)]


def compare_weather(folder: Path) -> None:
    path, lat, lon = build_weather(folder)
    print(f"A season at {len(lat):,} places, from a file of {path.stat().st_size / 1e6:.0f} MB")
    job = (path, lat, lon)
    ours, chunked, bare = measure(
        (sample_ours, *job), (sample_xarray, *job, {}), (decompress, *job)
    )
    plain, finished = seconds_up_to(PATIENCE * ours.seconds, sample_xarray, *job, None)
    over = "" if finished else "over "
    show("weather_at, with the file's SHA-256", ours)
    print(f'  xarray sel(method="nearest"): {over}{plain:.1f} s')
    show("the same, opened with Dask chunks", chunked)
    show("bare decompression", bare)
    print(f"  speed against xarray: {over}{plain / ours.seconds:.1f}x (target: 3)")
    print(f"  speed against xarray with Dask chunks: {chunked.seconds / ours.seconds:.2f}x")
    print(f"  time against decompression: {ours.seconds / bare.seconds:.2f}x (or else 1.25)")
    print(f"  peak memory: {ours.peak_mb:.0f} MB (target: under 1,000)")


def monitor_zips(folder: Path) -> list[Path]:
    if zips := sorted((SHARED / "conus-2005-2014" / "aqs").glob("*.zip")):
        return zips
    print("The real AirData zips are absent: using made-up ones.")
    sites = [f"39{number:07d}" for number in range(900)]
    days = pd.date_range("2005-01-01", "2013-12-31")
    table = pd.MultiIndex.from_product([sites, days], names=["site", "date"]).to_frame(index=False)
    values = np.random.default_rng(0).integers(5, 90, len(table))
    return write_airdata(folder, table.assign(lat=40.0, lon=-83.0, value=values))


def read_pandas(zips: list[Path]) -> None:
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        for path in zips:
            pd.read_csv(path)


def read_arrow(zips: list[Path]) -> None:
    """Only unzip, and parse the columns that cleaning reads, on as many threads as ours."""

    def parse(path: Path) -> None:
        with zipfile.ZipFile(path) as archive, archive.open(archive.namelist()[0]) as file:
            header = next(csv.reader([file.readline().decode()]))
            wanted = [
                header[at] for at in match(header, get_pollutant("ozone"), "").columns.values()
            ]
            wanted.remove("Local Site Name")
            options = arrow_csv.ReadOptions(use_threads=False, column_names=header)
            arrow_csv.read_csv(
                file, options, None, arrow_csv.ConvertOptions(include_columns=wanted)
            )

    list(run_each(parse, [(path,) for path in zips], None, "", thread_safe=True))


def compare_monitors(zips: list[Path]) -> None:
    print(f"Reading {len(zips)} AirData zips")
    ours, plain, bare = measure(
        *((read, zips) for read in (read_monitors, read_pandas, read_arrow))
    )
    show("read_monitors, with cleaning", ours)
    show("pandas.read_csv alone", plain)
    show("pyarrow alone, on the columns needed", bare)
    print(f"  speed against pandas: {plain.seconds / ours.seconds:.2f}x (target: 2)")
    print(f"  the same in CPU time: {plain.cpu_seconds / ours.cpu_seconds:.2f}x")
    print(f"  pyarrow alone against pandas: {plain.seconds / bare.seconds:.2f}x")


def repeated(source: Path, path: Path, old: bytes, replacements: list[bytes]) -> Path:
    """One zip that holds the source's rows once for each replacement of `old`."""
    with zipfile.ZipFile(source) as archive:
        header, rows = archive.read(archive.namelist()[0]).split(b"\n", 1)
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("daily.csv", "w", force_zip64=True) as file,
    ):
        file.write(header + b"\n")
        for new in replacements:
            file.write(rows.replace(old, new))
    return path


def compare_sizes(source: Path, folder: Path) -> None:
    """The source is the file for 2013."""
    years = [b'"%d-' % year for year in range(2013, 2054, 4)[:10]]
    codes = [b'"44201"'] + 9 * [b'"42602"']
    files = [
        repeated(source, folder / "1.zip", b'"2013-', years[:1]),
        repeated(source, folder / "10.zip", b'"2013-', years),
        repeated(source, folder / "mix.zip", b'"44201"', codes),
    ]
    one, ten, diluted = measure(*((read_monitors, file) for file in files))
    print("Growth with the rows in one file")
    show("one year", one)
    show("ten times the rows, all kept", ten)
    show("ten times the rows, a tenth kept", diluted)
    print(f"  time for ten times the rows: {ten.seconds / one.seconds:.1f}x (target: 12)")
    print(f"  added memory, all kept: {ten.added_mb / one.added_mb:.1f}x")
    print(f"  added memory, a tenth kept: {diluted.added_mb / one.added_mb:.1f}x (target: near 1)")


def show(name: str, cost: Cost) -> None:
    times = f"{cost.seconds:6.2f} s {cost.cpu_seconds:6.2f} s of CPU"
    print(f"  {name:<38}{times} {cost.peak_mb:6.0f} MB at peak", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compare_weather(folder)
        zips = monitor_zips(folder)
        compare_monitors(zips)
        compare_sizes(zips[-1], folder)


if __name__ == "__main__":
    main()
