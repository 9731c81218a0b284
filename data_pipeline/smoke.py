"""A user's own table of the days that had smoke.

The smoke plumes of NOAA's Hazard Mapping System (HMS): one zipped shapefile a day.
"""

import logging
import re
import warnings
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyogrio
import pyproj
import shapely

from data_pipeline.download.cache import download_published
from data_pipeline.download.remotes import Remote, under
from data_pipeline.errors import FileError
from data_pipeline.files import existing, files_under, sha256
from data_pipeline.monitors import layouts
from data_pipeline.monitors.sites import site_codes
from data_pipeline.notes import FileDescription, date_span, some
from data_pipeline.sources import Sources, is_url
from data_pipeline.tables.cells import is_missing, known_site, number
from data_pipeline.tables.specs import ColumnSpec, TableSpec, column_flag, plain
from data_pipeline.tables.table import UserTable, read_headers, read_table
from data_pipeline.tasks import progress_bars

log = logging.getLogger(__name__)

HMS_SERVER = "https://satepsanone.nesdis.noaa.gov/pub/FIRE/web/HMS/Smoke_Polygons/Shapefile"
FIRST_DAY = pd.Timestamp("2005-08-05")
TYPICAL_BYTES = 20_000
UNKNOWN, CLEAR, SMOKE = -1, 0, 1
DENSITIES = ("", "light", "medium", "heavy")
"""Of the flags `SMOKE` and above. Early files state none."""
_FLAGS = {"light": 2, "medium": 3, "heavy": 4, "5": 2, "16": 3, "21": 4, "27": 4}
_NAME = re.compile(r"hms_smoke(\d{8})\.(zip|shp)", re.IGNORECASE)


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


_FLAG = ColumnSpec(
    "smoke", "(is)?smok[ey](day|flag)?", otherwise=("hms(smoke)?(flag)?|plume|(smoke)?density",)
)
_COLUMNS = (layouts.DATE, layouts.END, _FLAG)
SMOKE_TABLE = TableSpec("a table of smoke days", [layouts.SITE, *layouts.SITE_PARTS, *_COLUMNS])
_WORDS = {
    **dict.fromkeys(("false", "f", "no", "n", "none", "clear", "nosmoke", "nosmokeday"), CLEAR),
    **dict.fromkeys(("true", "t", "yes", "y", "smoke", "smokeday"), SMOKE),
    **{name: SMOKE + rank for rank, name in enumerate(DENSITIES) if name},
}
_NOTES = r"|x|unnamed\d+|notes?|reasons?|comments?|remarks?|description|fire(name)?|(site)?name"
_PLACES = "site|aqs|monitor|station|location|county|state|city|^lat|^lon|^id$"
_EVERY = ("*", "all")


def read_smoke_table(
    source: Any, columns: Mapping[str, str] | None = None, date_order: str | None = None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Each row's `site` ("" for all), `first` and `last` day and `flag`; and the headings read."""
    columns = columns or {}
    header = next(iter(read_headers(source, SMOKE_TABLE, columns)), [])
    spec = replace(SMOKE_TABLE, columns=[*layouts.site_columns(header, columns), *_COLUMNS])
    table = read_table(source, spec, columns, date_order)
    unread = [heading for heading in table.ignored if not re.fullmatch(_NOTES, plain(heading))]
    if unread and "smoke" not in table:
        raise FileError(
            f"Cannot tell whether every row of {table.name} is a smoke day, or one of its columns "
            f"says ({some(unread, 6)}). Name it with {column_flag('smoke')}, or delete them."
        )
    places = [h for h in unread if re.search(_PLACES, plain(h))]
    if places and "site" not in table and "number" not in table:
        raise FileError(
            f"{table.name} has no site column, and its column {places[0]!r} may say where the "
            f"smoke was. Name the sites' column with {column_flag('site')}, or delete that one."
        )
    rows = table.frame()
    if rows.empty:
        raise FileError(f"{table.name} has a header and no rows. List the days that had smoke.")
    first, last = rows["date"], rows.get("end", rows["date"]).fillna(rows["date"])
    if (bad := ~(first <= last).to_numpy()).any():
        raise FileError(f"{table.where(bad.argmax())} needs a date, and any end not before it.")
    site = site_codes(table).map(str, object)
    if ("site" in table or "number" in table) and (site == "").any():
        raise FileError(
            f"{table.where((site == '').argmax())} needs a site. Write all for every one."
        )
    site[[text.lower() in _EVERY for text in site]] = ""
    found = pd.DataFrame({"site": site, "first": first, "last": last, "flag": _flags(table)})
    return found, table.headings


def _flags(table: UserTable) -> np.ndarray:
    if "smoke" not in table:
        return np.full(len(table), SMOKE)

    def flag(text: str) -> float:
        if (value := number(text)) in (0, 1):
            return SMOKE if value else CLEAR
        return _WORDS.get(plain(text), UNKNOWN if is_missing(text) else np.nan)

    flags = table.text("smoke").map(flag, float)
    if (bad := np.isnan(flags)).any():
        raise FileError(
            f"{table.show(bad.argmax(), 'smoke')}. Write yes or no, 1 or 0, or none, light, medium "
            "or heavy."
        )
    return flags.astype(int)


def table_flags(
    source: Any,
    days: pd.DatetimeIndex,
    sites: pd.Index,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
) -> tuple[np.ndarray, list[str]]:
    """The flag of each site-day, (days, sites), and sentences on how the table was read.

    A table that marks no day as clear is a list of smoke days, and all others are clear. In any
    other, a site-day that it leaves out is unknown. Smoke in any row outweighs clear in another.
    """
    rows, headings = read_smoke_table(source, columns, date_order)
    marks = rows["flag"].to_numpy()
    is_list = bool((marks >= SMOKE).all())
    flags = np.full((len(days), len(sites)), CLEAR if is_list else UNKNOWN, "i1")
    names = rows["site"].map({name: known_site(name, sites) for name in rows["site"].unique()})
    place, every = sites.get_indexer(names), (names == "").to_numpy()
    start, stop = days.searchsorted(rows["first"]), days.searchsorted(rows["last"], "right")
    for row in np.flatnonzero(((place >= 0) | every) & (stop > start)):
        span = flags[start[row] : stop[row], slice(None) if every[row] else place[row]]
        np.maximum(span, int(marks[row]), out=span)
    notes = [_meaning(is_list, headings)]
    if every.all() and len(sites) > 1:
        notes.append("It names no site, so its days apply at every monitor.")
    if len(lost := names[(place < 0) & ~every]):
        notes.append(f"Its sites {some(lost, 5)} are not in this run.")
    return flags, notes


def _meaning(is_list: bool, headings: Mapping[str, str]) -> str:
    read = f"Smoke is read from the column {headings['smoke']!r}. " if "smoke" in headings else ""
    if is_list:
        return f"{read}The table lists only smoke days, so every other day counts as clear."
    return f"{read}Days that the table leaves out or leaves blank are unknown, and are not used."


def describe_smoke_table(
    path: Path, columns: Mapping[str, str] | None = None, date_order: str | None = None
) -> FileDescription:
    """What a table of smoke days would be read as."""
    rows, headings = read_smoke_table(path, columns, date_order)
    smoky, every = (rows["flag"] >= SMOKE).sum(), (rows["site"] == "").any()
    return FileDescription(
        "smoke days (ozone smoke --smoke)",
        [f"smoke in {smoky:,} of {len(rows):,} rows"],
        dates=date_span(rows["first"]),
        places="every site" if every else f"{rows['site'].nunique():,} sites",
        notes=[_meaning(smoky == len(rows), headings)],
    )
