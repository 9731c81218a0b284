"""The smoke plumes of NOAA's Hazard Mapping System (HMS): one zipped shapefile a day."""

import logging
import re
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pyproj
import shapely

from data_pipeline.description import FileDescription
from data_pipeline.download.cache import download_published
from data_pipeline.download.remotes import Remote, under
from data_pipeline.errors import FileError
from data_pipeline.files import existing, files_under, sha256
from data_pipeline.progress import progress_bars
from data_pipeline.sources import Sources, is_url

HMS_SERVER = "https://satepsanone.nesdis.noaa.gov/pub/FIRE/web/HMS/Smoke_Polygons/Shapefile"
FIRST_DAY = pd.Timestamp("2005-08-05")
TYPICAL_BYTES = 20_000
UNKNOWN, CLEAR, SMOKE = -1, 0, 1
DENSITIES = ("", "light", "medium", "heavy")
"""Of the flags `SMOKE` and above. Early files state none."""
_FLAGS = {"light": 2, "medium": 3, "heavy": 4, "5": 2, "16": 3, "21": 4, "27": 4}
_NAME = re.compile(r"hms_smoke(\d{8})\.(zip|shp)", re.IGNORECASE)

log = logging.getLogger(__name__)


def plume_day(path: Path) -> pd.Timestamp | None:
    """The day of a file that is named as NOAA names them."""
    name = _NAME.fullmatch(path.name)
    day = pd.to_datetime(name[1], format="%Y%m%d", errors="coerce") if name else None
    return None if pd.isna(day) else day


def plume_files(
    source: str | Path, days: pd.DatetimeIndex, sources: Sources
) -> dict[pd.Timestamp, Path]:
    """The file of each of `days` that has one: under a base address, in a folder, or by itself."""
    if is_url(source):
        days = days[days >= FIRST_DAY]
        urls = [under(str(source), f"{day:%Y/%m/hms_smoke%Y%m%d}.zip") for day in days]
        remotes = [Remote(url, "--smoke", _verify, TYPICAL_BYTES) for url in urls]
        paths = download_published(remotes, sources)
        return {day: path for day, path in zip(days, paths, strict=True) if path}
    folder, found = existing(source), dict[pd.Timestamp, Path]()
    for path in files_under(folder) if folder.is_dir() else [folder]:
        if (day := plume_day(path)) is not None and day in days:
            other = found.setdefault(day, path)
            if other != path and other.suffix == path.suffix and sha256(other) != sha256(path):
                raise FileError(f"{other} and {path} differ, and are for one day. Keep one.")
    return found


def _verify(path: Path) -> None:
    """Check only that the zip came whole. A few hold damaged shapefiles, and always will."""
    if not zipfile.is_zipfile(path):
        raise FileError(f"{path} is truncated, or is not a zip.")


def read_plumes(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """A day's plumes as valid shapes in degrees, and the flag of each."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # GDAL's, of rings left open
            about, _, wkb, fields = pyogrio.raw.read(path, force_2d=True)
        shapes = shapely.from_wkb(wkb, on_invalid="fix")
        listed = _rows_listed(path)
    except (RuntimeError, LookupError, ValueError, OSError, zipfile.BadZipFile) as error:
        raise FileError(f"{path} is damaged ({error}).") from None
    if listed != len(shapes) or (listed and shapely.is_missing(shapes).all()):
        raise FileError(f"{path} is damaged: its table lists {listed} plumes that it lacks.")
    if about["crs"] and not pyproj.CRS(about["crs"]).is_geographic:
        raise FileError(f"{path} is not in degrees, as NOAA's files are.")
    stated = dict(zip(map(str.lower, about["fields"]), fields, strict=True))
    texts = stated.get("density", [""] * listed)
    names = (str(text).strip().lower().partition(".")[0] for text in texts)
    flags = np.array([_FLAGS.get(name, SMOKE) for name in names], "i1")
    # Repaired whole, the overlapping parts of one plume would cancel.
    parts, plume = shapely.get_parts(shapes, return_index=True)
    return shapely.make_valid(parts), flags[plume]


def _rows_listed(path: Path) -> int:
    """The count in the header of the shapefile's table. GDAL gives no error if shapes are lost."""
    if path.suffix.lower() == ".shp":
        return int.from_bytes(path.with_suffix(".dbf").read_bytes()[4:8], "little")
    with zipfile.ZipFile(path) as archive:
        tables = [name for name in archive.namelist() if re.search(r"(?i)(^|/)\w+\.dbf$", name)]
        with archive.open(tables[0]) as table:
            return int.from_bytes(table.read(8)[4:], "little")


def plume_flags(
    files: Mapping[pd.Timestamp, Path], days: pd.DatetimeIndex, lat: np.ndarray, lon: np.ndarray
) -> tuple[np.ndarray, list[Path]]:
    """The densest flag over each place, (days, places), and the files that are damaged.

    A day with no sound file is `UNKNOWN`, and a place under no plume is `CLEAR`.
    """
    flags, damaged = np.full((len(days), len(lat)), UNKNOWN, "i1"), []
    places = shapely.STRtree(shapely.points(lon, lat))
    log.info("Reading %s days of smoke plumes", f"{len(files):,}")
    with progress_bars() as bars:
        for day, path in bars.track(sorted(files.items()), description="Reading plumes"):
            try:
                shapes, densities = read_plumes(path)
            except FileError:
                damaged.append(path)
                continue
            plume, place = places.query(shapes, predicate="intersects")
            row = flags[days.get_loc(day)]
            row[:] = CLEAR
            np.maximum.at(row, place, densities[plume])
    return flags, damaged


def describe_plumes(path: Path) -> FileDescription:
    """What one of NOAA's files would be read as."""
    _, flags = read_plumes(path)
    counts = pd.Series(flags).value_counts().sort_index()
    return FileDescription(
        "smoke plumes (ozone smoke --smoke)",
        [
            f"{count} {DENSITIES[flag - SMOKE] or 'of no stated density'}"
            for flag, count in counts.items()
        ],
        dates=f"{plume_day(path):%Y-%m-%d}",
        places=f"{len(flags)} polygons",
    )
