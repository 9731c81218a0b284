"""Which days had smoke, and where.

That comes from the plumes of NOAA's Hazard Mapping System (HMS), one zipped shapefile a day, or
from a user's own table. Either gives each site-day a flag: `UNKNOWN`, `CLEAR`, or `SMOKE` and up.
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

from data_pipeline.download.cache import Remote, download_published, under
from data_pipeline.errors import DamagedFileError, FileError
from data_pipeline.files import existing, files_under, sha256
from data_pipeline.monitors.layouts import (
    DATE,
    END,
    EVERY,
    SITE,
    SITE_PARTS,
    site_codes,
    site_columns,
    site_role,
)
from data_pipeline.notes import Notes, date_span, first_few
from data_pipeline.sources import Sources, is_url
from data_pipeline.tables.cells import NO_WORDS, YES_WORDS, is_missing, known_site, number
from data_pipeline.tables.specs import Choices, ColumnSpec, TableSpec, alphanumeric, column_flag
from data_pipeline.tables.table import read_headers, read_table
from data_pipeline.tasks import progress_bars

log = logging.getLogger(__name__)

HMS_SERVER = "https://satepsanone.nesdis.noaa.gov/pub/FIRE/web/HMS/Smoke_Polygons/Shapefile"
FIRST_DAY = pd.Timestamp("2005-08-05")
TYPICAL_BYTES = 20_000
UNKNOWN, CLEAR, SMOKE = -1, 0, 1
DENSITIES = ("", "light", "medium", "heavy")
"""Of the flags `SMOKE` and above. Early files state none."""
_PLUME_FLAGS = {"light": 2, "medium": 3, "heavy": 4, "5": 2, "16": 3, "21": 4, "27": 4}
"""By a plume's density, which some years give as a number."""

_SMOKE_COLUMN = ColumnSpec(
    "smoke", "(is)?smok[ey](day|flag)?", otherwise=("hms(smoke)?(flag)?|plume|(smoke)?density",)
)
_COLUMNS = (DATE, END, _SMOKE_COLUMN)
SMOKE_TABLE = TableSpec("a table of smoke days", [SITE, *SITE_PARTS, *_COLUMNS])
_WORD_FLAGS = {
    **dict.fromkeys((*NO_WORDS, "f", "none", "clear", "nosmoke", "nosmokeday"), CLEAR),
    **dict.fromkeys((*YES_WORDS, "t", "smoke", "smokeday"), SMOKE),
    **{name: _PLUME_FLAGS[name] for name in DENSITIES[1:]},
}
_NOTES = r"|x|unnamed\d+|notes?|reasons?|comments?|remarks?|description|fire(name)?|(site)?name"
"""Headings of columns that can be passed over."""
_PLACES = "site|aqs|monitor|station|location|county|state|city|^lat|^lon|^id$"


def plume_day(path: Path) -> pd.Timestamp | None:
    """The day of a file that is named as NOAA names them."""
    name = re.fullmatch(r"(?i)hms_smoke(\d{8})\.(zip|shp)", path.name)
    day = pd.to_datetime(name and name[1], format="%Y%m%d", errors="coerce")
    return None if pd.isna(day) else day


def plume_files(
    source: str | Path, days: pd.DatetimeIndex, sources: Sources
) -> dict[pd.Timestamp, Path]:
    """The file of each of `days` that has one: under a base address, in a folder, or by itself."""
    if is_url(source):
        days = days[days >= FIRST_DAY]
        names = days.strftime("%Y/%m/hms_smoke%Y%m%d.zip")
        remotes = [
            Remote(under(str(source), name), "--smoke", _verify, TYPICAL_BYTES) for name in names
        ]
        paths = download_published(remotes, sources)
        return {day: path for day, path in zip(days, paths, strict=True) if path}

    files: dict[pd.Timestamp, Path] = {}
    for path in files_under(existing(source)):
        day = plume_day(path)
        if day and day in days:
            other = files.setdefault(day, path)
            if other != path and other.suffix == path.suffix and sha256(other) != sha256(path):
                raise FileError(f"{other} and {path} differ, and are for one day. Keep one.")
    return files


def plume_flags(
    files: Mapping[pd.Timestamp, Path], days: pd.DatetimeIndex, lat: np.ndarray, lon: np.ndarray
) -> tuple[np.ndarray, list[Path]]:
    """The densest flag over each place, (days, places), and the files that are damaged.

    A day with no sound file is `UNKNOWN`, and a place under no plume is `CLEAR`.
    """
    flags = np.full((len(days), len(lat)), UNKNOWN, "i1")
    damaged = []
    places = shapely.STRtree(shapely.points(lon, lat))
    log.info("Reading %s days of smoke plumes", f"{len(files):,}")
    with progress_bars() as bars:
        for day, path in bars.track(sorted(files.items()), description="Reading plumes"):
            try:
                shapes, densities, _ = read_plumes(path)
            except FileError:
                damaged.append(path)
                continue
            plume, place = places.query(shapes, predicate="intersects")
            row = flags[days.get_loc(day)]
            row[:] = CLEAR
            np.maximum.at(row, place, densities[plume])
    return flags, damaged


def table_flags(
    source: Any,
    days: pd.DatetimeIndex,
    sites: pd.Index,
    columns: Choices = None,
    date_order: str | None = None,
) -> tuple[np.ndarray, list[str]]:
    """The flag of each site-day, (days, sites), and sentences on how the table was read.

    A table that marks no day as clear is a list of smoke days, and all others are clear. In any
    other, a site-day that it leaves out is unknown. Smoke in any row outweighs clear in another.
    """
    rows, unlisted, notes = read_smoke_table(source, columns, date_order)
    flags = np.full((len(days), len(sites)), unlisted, "i1")
    places = {site: place for place, site in enumerate(sites)} | {"": slice(None)}
    starts = days.searchsorted(rows["first"])
    stops = days.searchsorted(rows["last"], "right")
    absent = []
    for site, start, stop, flag in zip(rows["site"], starts, stops, rows["flag"], strict=True):
        place = places.get(known_site(site, places))
        if place is None:
            absent.append(site)
        else:
            flags[start:stop, place] = np.maximum(flags[start:stop, place], flag)

    if not any(rows["site"]) and len(sites) > 1:
        notes.readings.append("It names no site, so its days apply at every monitor.")
    if absent:
        notes.readings.append(f"Its sites {first_few(absent, 5)} are not in this run.")
    return flags, notes.readings


def read_plumes(path: Path) -> tuple[np.ndarray, np.ndarray, Notes]:
    """A day's plumes as valid shapes in degrees, the flag of each, and notes."""
    try:
        # GDAL warns of rings that are left open.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            about, _, wkb, fields = pyogrio.raw.read(path, force_2d=True)
        shapes = shapely.from_wkb(wkb, on_invalid="fix")
        listed = _rows_listed(path)
    except (RuntimeError, LookupError, ValueError, OSError, zipfile.BadZipFile) as error:
        raise DamagedFileError(f"{path} is damaged ({error}).") from None
    if listed != len(shapes) or (listed and shapely.is_missing(shapes).all()):
        raise DamagedFileError(f"{path} is damaged: its table lists {listed} plumes that it lacks.")
    if about["crs"] and not pyproj.CRS(about["crs"]).is_geographic:
        raise FileError(f"{path} is not in degrees, as NOAA's files are.")
    attributes = dict(zip(map(str.lower, about["fields"]), fields, strict=True))
    flags = np.full(listed, SMOKE, "i1")
    for index, density in enumerate(attributes.get("density", ())):
        flags[index] = _PLUME_FLAGS.get(str(density).strip().lower().partition(".")[0], SMOKE)
    # Repaired whole, the overlapping parts of one plume would cancel.
    parts, plume = shapely.get_parts(shapes, return_index=True)
    flags = flags[plume]
    notes = Notes(["smoke plumes (ozone smoke --smoke)"], places=[f"{len(flags)} polygons"])
    notes.dates.append(f"{plume_day(path):%Y-%m-%d}")
    for flag, count in zip(*np.unique(flags, return_counts=True), strict=True):
        notes.contents.append(f"{count} {DENSITIES[flag - SMOKE] or 'of no stated density'}")
    return shapely.make_valid(parts), flags, notes


def read_smoke_table(
    source: Any, columns: Choices, date_order: str | None
) -> tuple[pd.DataFrame, int, Notes]:
    """A table's rows, the flag of the days that it leaves out, and notes that say so.

    Each row has `site` ("" for all), its `first` and `last` day, and `flag`.
    """
    header = next(iter(read_headers(source, SMOKE_TABLE, columns)), [])
    spec = replace(SMOKE_TABLE, columns=[*site_columns(header, columns), *_COLUMNS])
    table = read_table(source, spec, columns, date_order)
    has_sites = site_role(table) in table
    unread = table.ignored_except(_NOTES)
    if unread and "smoke" not in table:
        raise FileError(
            f"Cannot tell whether every row of {table.name} is a smoke day, or one of its columns "
            f"says ({first_few(unread, 6)}). Name it with {column_flag('smoke')}, or delete them."
        )
    for heading in unread:
        if not has_sites and re.search(_PLACES, alphanumeric(heading)):
            raise FileError(
                f"{table.name} has no site column, and its column {heading!r} may say where the "
                f"smoke was. Name the sites' column with {column_flag('site')}, or delete that one."
            )
    rows = table.frame()
    if rows.empty:
        raise FileError(f"{table.name} has a header and no rows. List the days that had smoke.")
    first = rows["date"]
    last = rows.get("end", first).fillna(first)
    table.refuse(~(first <= last), "needs a date, and any end not before it.")
    sites = site_codes(table)
    table.refuse(has_sites & ~sites.filled(), "needs a site. Write all for every one.")
    site = sites.map(lambda text: "" if text.lower() in EVERY else text)

    def flag_of(text: str) -> float:
        if number(text) in (0, 1):
            return SMOKE if number(text) else CLEAR
        return _WORD_FLAGS.get(alphanumeric(text), UNKNOWN if is_missing(text) else np.nan)

    rows = pd.DataFrame({"site": site, "first": first, "last": last, "flag": SMOKE})
    notes = Notes(["smoke days (ozone smoke --smoke)"], dates=[date_span(first)])
    if "smoke" in table:
        flags = table.text("smoke").map(flag_of, float)
        advice = "Write yes or no, 1 or 0, or none, light, medium or heavy."
        table.refuse(np.isnan(flags), advice, "smoke")
        rows["flag"] = flags.astype(int)
        notes.readings.append(f"Smoke is read from the column {table.headings['smoke']!r}.")
    smoky = sum(rows["flag"] >= SMOKE)
    notes.contents.append(f"smoke in {smoky:,} of {len(rows):,} rows")
    notes.places.append(f"{len(set(site)):,} sites" if all(site) else "every site")
    if smoky == len(rows):
        notes.readings.append(
            "The table lists only smoke days, so every other day counts as clear."
        )
        return rows, CLEAR, notes
    notes.readings.append(
        "Days that the table leaves out or leaves blank are unknown, and are not used."
    )
    return rows, UNKNOWN, notes


def _verify(path: Path) -> None:
    """Check only that the zip came whole. A few hold damaged shapefiles, and always will."""
    if not zipfile.is_zipfile(path):
        raise DamagedFileError(f"{path} is truncated, or is not a zip.")


def _rows_listed(path: Path) -> int:
    """The count in the header of the shapefile's table. GDAL gives no error if shapes are lost."""
    if path.suffix.lower() == ".shp":
        return int.from_bytes(path.with_suffix(".dbf").read_bytes()[4:8], "little")
    with zipfile.ZipFile(path) as archive:
        tables = [name for name in archive.namelist() if re.search(r"(?i)(^|/)\w+\.dbf$", name)]
        with archive.open(tables[0]) as table:
            return int.from_bytes(table.read(8)[4:], "little")
