"""The areas that agencies answer for: metropolitan, nonattainment, or a user's own."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from data_pipeline import Pollutant, Sources
from data_pipeline.areas import METROS, NONATTAINMENT, read_members
from data_pipeline.errors import FileError, SettingsError
from data_pipeline.tables.specs import Choices
from maps import MapError, Region, boundaries, project, read_polygons
from maps.region import POLYGON_SUFFIXES, joined_names
from ozone.settings import AREA_KINDS, named_area

MOST_LISTED = 12
TAKEN_AS = " (taken as "
NEAREST_COUNTIES = {
    "09110": ("09003", "09013"),
    "09120": ("09001",),
    "09130": ("09007",),
    "09140": ("09009",),
    "09150": ("09015",),
    "09160": ("09005",),
    "09170": ("09009",),
    "09180": ("09011",),
    "09190": ("09001",),
}
"""The counties most like each of Connecticut's planning regions. AQS codes go by county."""


@dataclass(frozen=True)
class Area:
    """It is made of `counties`, of `sites` or of both, or else is a `shape` in EPSG:5070."""

    code: str
    name: str
    counties: tuple[str, ...] = ()
    sites: tuple[str, ...] = ()
    shape: shapely.Geometry | None = None

    @property
    def region(self) -> Region:
        """The region of its shape or its counties."""
        if self.shape is not None:
            return Region.of_shapes(self.name, [self.shape])
        return Region.of_counties(self.counties, self.name)


def load_areas(
    source: Any,
    pollutant: Pollutant,
    sources: Sources,
    columns: Choices = None,
    notes: list[str] | None = None,
) -> tuple[list[Area], Path | None]:
    """The areas that `--areas` gives, and the file that they are from.

    `source` is "metro" or "nonattainment", with or without ":NAME", or else polygons or a table.
    `notes` is told of any rows of a user's table that are passed over.
    """
    if isinstance(source, gpd.GeoDataFrame):
        return _from_polygons(source), None
    if isinstance(source, pd.DataFrame):
        return _from_table(source, columns, notes), None
    kind, name = named_area([str(source)]) or (str(source).lower(), None)
    if kind in AREA_KINDS:
        path = published_file(kind, pollutant, sources)
        areas = _READERS[kind](path)
        return areas if name is None else [find_area(areas, name, kind)], path
    path = Path(source).expanduser()
    if not path.exists():
        raise FileError(
            f"The file of areas {path} does not exist. Give metro, nonattainment, a file of "
            "polygons, or a table with the columns area and either fips or site."
        )
    if path.suffix.lower() in POLYGON_SUFFIXES:
        return _from_polygons(path), path
    return _from_table(path, columns, notes), path


def published_file(kind: str, pollutant: Pollutant, sources: Sources) -> Path:
    """The agency's file of one of `AREA_KINDS`, downloaded if need be."""
    reference = METROS if kind == "metro" else NONATTAINMENT.get(pollutant.name)
    if reference is None:
        raise SettingsError(
            f"EPA's nonattainment areas are fetched for ozone and PM2.5 only. For "
            f"{pollutant.label}, give a file of the area's polygons."
        )
    return reference.fetch(sources, _READERS[kind])


def find_area(areas: Sequence[Area], wanted: str, kind: str) -> Area:
    """The one area that a name means. Where it could mean several, they are listed.

    Its code or whole name comes first, then one of the places in its name, with or without a
    state, and then any name that has all the words.

    >>> areas = [Area("1", "Portland-Vancouver, OR-WA"), Area("2", "Portland-South Portland, ME")]
    >>> [find_area(areas, name, "metro").code for name in ("portland maine", "vancouver")]
    ['2', '1']
    """
    words = _words(wanted)
    state_names = dict(boundaries.states()[["state", "name"]].to_numpy())
    by_closeness: list[list[Area]] = [[], [], []]
    for area in areas:
        title = area.name.partition(TAKEN_AS)[0]
        places, _, codes = title.rpartition(", ")
        states = [*codes.split("-"), *(state_names.get(code, "") for code in codes.split("-"))]
        spellings = [
            _words(f"{place} {state}")
            for place in (places, *re.split("[-/]", places))
            for state in ("", *states)
        ]
        if words in (_words(area.code), _words(title)):
            by_closeness[0].append(area)
        elif words in spellings:
            by_closeness[1].append(area)
        elif set(words) <= set(_words(" ".join([title, *states]))):
            by_closeness[2].append(area)
    matches = next(filter(None, by_closeness), []) if words else []
    if len(matches) == 1:
        return matches[0]
    if matches:
        names = sorted(area.name for area in matches)
        more = f"; and {len(names) - MOST_LISTED} more" if len(names) > MOST_LISTED else ""
        example = names[0].partition(TAKEN_AS)[0]
        raise SettingsError(
            f"{kind}:{wanted} could be any of: {'; '.join(names[:MOST_LISTED])}{more}. Give more "
            f'of the name, as in "{kind}:{example}".'
        )
    first_places = {re.split("[-/,]", area.name)[0].lower(): area.name for area in areas}
    close = difflib.get_close_matches(wanted.lower(), first_places, n=3)
    hint = f" The nearest are: {'; '.join(map(first_places.__getitem__, close))}." if close else ""
    raise SettingsError(
        f"No {AREA_KINDS[kind]} in the contiguous US is named {wanted!r}.{hint} Give one name, "
        f"such as {kind}:Chicago."
    )


def members(areas: Sequence[Area], monitors: pd.DataFrame) -> np.ndarray:
    """Whether each area holds each of `monitors` (site, lat, lon, county), as (areas, monitors)."""
    sites = monitors["site"].map(site_key)
    held = np.zeros((len(areas), len(monitors)), bool)
    for row, area in enumerate(areas):
        listed = sites.isin(list(map(site_key, area.sites)))
        held[row] = monitors["county"].isin(area.counties) | listed
    drawn = [row for row, area in enumerate(areas) if area.shape is not None]
    if drawn:
        points = shapely.points(*project(monitors["lat"], monitors["lon"]))
        shapes = np.array([areas[row].shape for row in drawn])
        held[drawn] = boundaries.held_by(shapes, np.atleast_1d(points))
    return held


def site_key(site: str) -> str:
    """A site's name in any case, or its AQS code with the zero that a spreadsheet drops."""
    return site.zfill(9) if re.fullmatch(r"\d{8}", site) else site.casefold()


def _from_table(source: Any, columns: Choices = None, notes: list[str] | None = None) -> list[Area]:
    counties = boundaries.counties()
    rows = read_members(source, counties.index, columns, notes)
    areas = []
    for (code, name), parts in rows.groupby(["code", "name"], sort=False):
        given = list(filter(None, parts["county"]))
        mapped = {county for part in given for county in NEAREST_COUNTIES.get(part, (part,))}
        if not mapped.issuperset(given):
            taken = joined_names(counties["name"][sorted(mapped)])
            name = f"{name}{TAKEN_AS}{taken} {'Counties' if len(mapped) > 1 else 'County'})"
        sites = tuple(filter(None, parts["site"]))
        areas.append(Area(str(code), str(name), tuple(sorted(mapped)), sites))
    return areas


def _from_polygons(source: Path | gpd.GeoDataFrame) -> list[Area]:
    """EPA's file has a row for each state of an area, which are joined by their `AREA_NAME`."""
    try:
        frame = read_polygons(source, joined_by="area_name")
    except MapError as error:
        raise FileError(str(error)) from error
    return [Area(code, name, shape=shape) for code, name, shape in frame.itertuples()]


def _words(text: str) -> list[str]:
    """In lower case, without accents or punctuation, and with Saint and Fort abbreviated."""
    plain = unicodedata.normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode()
    short = {"saint": "st", "fort": "ft"}
    return [short.get(word, word) for word in re.findall(r"[a-z\d]+", re.sub("['.]", "", plain))]


_READERS: dict[str, Callable[[Path], list[Area]]] = {
    "metro": _from_table,
    "nonattainment": _from_polygons,
}
