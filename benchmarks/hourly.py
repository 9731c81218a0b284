"""Reading a national year of hourly ozone, beside pyarrow reading the same columns.

    python -m benchmarks.hourly [SITES]

The file is made up, in AirData's layout: 1,050 sites give 9 million rows. It is read zipped and
unzipped, and with a tenth of the sites. Each reading has a process of its own, and the figures are
the best of three in elapsed time, with the process's peak memory.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from pyarrow import csv

from data_pipeline.monitors.reading import read_monitors

HEADER = (
    "State Code,County Code,Site Num,Parameter Code,POC,Latitude,Longitude,Datum,Parameter Name,"
    "Date Local,Time Local,Date GMT,Time GMT,Sample Measurement,Units of Measure,MDL,Uncertainty,"
    "Qualifier,Method Type,Method Code,Method Name,State Name,County Name,Date of Last Change"
)
READ = [HEADER.split(",")[at] for at in (0, 1, 2, 3, 4, 5, 6, 9, 10, 13, 14, 17)]
"""The columns that `read_monitors` reads."""
ROW_END = (
    '"Parts per million",0.005,"","","FEM","087","INSTRUMENTAL - ULTRA VIOLET ABSORPTION",'
    '"Ohio","Hamilton","2024-07-19"\n'
)


def write_year(folder: Path, sites: int) -> tuple[Path, Path]:
    """hourly_44201_2023 as a zip and as a CSV, with one hour in fifty missing."""
    rng = np.random.default_rng(0)
    hours = pd.date_range("2023-01-01", "2023-12-31 23:00", freq="h")
    form = '"%Y-%m-%d","%H:%M",'
    times = np.array(hours.strftime(form) + (hours + pd.Timedelta("5h")).strftime(form), object)
    in_ppm = np.array([f"{ppb / 1000:g}," for ppb in range(200)], object)
    cycle = 32 + 15 * np.cos((hours.hour.to_numpy() - 15) * np.pi / 12)
    folder.mkdir()
    path = folder / "hourly_44201_2023.csv"
    with path.open("w", newline="") as file:
        file.write(",".join(f'"{heading}"' for heading in HEADER.split(",")) + "\n")
        for site in range(sites):
            place = f"{rng.uniform(30, 45):.6f},{rng.uniform(-120, -75):.6f}"
            start = f'"39","{site // 9:03d}","{site % 9:04d}","44201",1,{place},"WGS84","Ozone",'
            ppb = cycle + rng.normal(0, 8, 365).repeat(24) + rng.normal(0, 4, len(hours))
            rows = start + times + in_ppm[ppb.clip(0).astype(int)] + ROW_END
            file.writelines(rows[rng.random(len(rows)) > 0.02])
    with zipfile.ZipFile(path.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path, path.name)
    return path.with_suffix(".zip"), path


def with_pyarrow(path: Path) -> None:
    options = csv.ConvertOptions(include_columns=READ)
    if path.suffix == ".csv":
        csv.read_csv(path, convert_options=options)
        return
    with zipfile.ZipFile(path) as archive, archive.open(f"{path.stem}.csv") as stream:
        csv.read_csv(stream, convert_options=options)


def measured(read: Callable[[Path], object], path: Path) -> tuple[float, float]:
    """Seconds, and the peak memory in GB."""
    start = time.perf_counter()
    read(path)
    seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def main(sites: int = 1050, repeats: int = 3) -> None:
    """Print each file's times and their ratio."""
    fresh = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as name, fresh.Pool(1, maxtasksperchild=1) as pool:
        for count in (max(sites // 10, 1), sites):
            for path in write_year(Path(name, f"{count}-of-{sites}"), count):
                readings = [
                    [pool.apply(measured, (read, path)) for read in (read_monitors, with_pyarrow)]
                    for _ in range(repeats)
                ]
                (ours, memory), (theirs, their_memory) = map(min, zip(*readings, strict=True))
                print(
                    f"{count:>5} sites, {path.suffix}: read_monitors {ours:5.2f} s and "
                    f"{memory:.2f} GB; pyarrow {theirs:5.2f} s and {their_memory:.2f} GB; "
                    f"ratio {ours / theirs:.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
