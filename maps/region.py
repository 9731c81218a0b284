"""The part of the country that a study covers: states, counties, a box, or polygons."""

import difflib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from numpy.typing import ArrayLike

from maps.boundaries import (
    albers,
    counties,
    county_name,
    distinct_points,
    held_by,
    nation,
    nearest_areas,
    project,
    states,
)
from maps.errors import MapError

_NATION = "the contiguous United States"
_NATION_SPELLINGS = {"conus", "us", "usa", "unitedstates", "contiguousus", "national", "all"}
_NOT_CONTIGUOUS = {"alaska", "ak", "02", "2", "hawaii", "hi", "15", "puertorico", "pr", "72"}
_LONGEST_NAME = 5  # Words, as in "Washington District of Columbia".
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)")
_COUNTY_CODE = re.compile(r"(?<![\w.+-])\d{4,5}(?![\w.-])")
_BORDER_METRES = 3000  # How far the simplified state lines can lie from the true ones.
_REGION_ADVICE = (
    'Give state names or codes (Ohio, OH, 39, "New York"), five-digit county codes, metro:NAME, '
    "nonattainment:NAME, a box as W,S,E,N in degrees, or a polygon file. A number below 100 is a "
    "state's FIPS code: for an EPA region, list its states."
)

POLYGON_SUFFIXES = {".gpkg", ".geojson", ".json", ".shp", ".zip", ".kml", ".fgb", ".gdb"}
_NAME_COLUMNS = ["name", "namelsad", "area_name", "region", "label", "title"]
_CODE_COLUMNS = ["geoid", "fips", "code", "id"]
_NORTH_AMERICA = shapely.box(-140, 10, -50, 60).segmentize(1)
_FILE_ADVICE = "Give a GeoPackage, GeoJSON or shapefile of polygons."


@dataclass(frozen=True)
class Region:
    """A named part of the contiguous US.

    `parts` are the states or polygons that make it up, in EPSG:5070 and clipped to the country.
    `states` holds their postal codes when the parts are whole states, `counties` their FIPS codes
    when they are counties, and `drawn` the user's shapes as they were given.
    """

    name: str
    parts: tuple[shapely.Geometry, ...] = field(repr=False)
    states: tuple[str, ...] = ()
    drawn: tuple[shapely.Geometry, ...] = field(default=(), repr=False)
    counties: tuple[str, ...] = ()

    @classmethod
    def conus(cls) -> Self:
        """Return the 48 contiguous states and DC."""
        return cls.of_states(states()["state"])

    @classmethod
    def of_states(cls, codes: Iterable[str]) -> Self:
        """Return the region made of the states with these postal codes."""
        chosen = states()[states()["state"].isin(list(codes))]
        if len(chosen) == len(states()):
            name = _NATION
        elif len(chosen) > 8:
            name = f"{len(chosen)} states"
        else:
            name = joined_names(chosen["name" if len(chosen) <= 3 else "state"])
        return cls(name, tuple(chosen.geometry), tuple(chosen["state"]))

    @classmethod
    def of_counties(cls, codes: Iterable[str], name: str = "") -> Self:
        """Return the region made of the counties with these FIPS codes.

        >>> Region.of_counties(["18089", "17031"]).name
        'Cook County, IL and Lake County, IN'
        """
        codes = sorted(set(codes))
        for code in codes:
            if code not in counties().index:
                raise MapError(_why_not_a_county(code))
        chosen = counties().loc[codes]
        if len(chosen) > 3:
            name = name or f"{len(chosen)} counties in {joined_names(chosen['state'].unique())}"
        else:
            labels = chosen[["name", "state"]].itertuples()
            name = name or joined_names(f"{county_name(*row[:2])}, {row.state}" for row in labels)
        return cls(name, tuple(chosen.geometry), counties=tuple(codes))

    @classmethod
    def parse(cls, specs: Sequence[str]) -> Self:
        """Return the region that `--region` names: states, counties, a box or a polygon file.

        >>> Region.parse(["new york,NJ"]).name
        'New Jersey and New York'
        """
        specs = [specs] if isinstance(specs, str | Path) else specs
        text = " ".join(map(str, specs)).strip().replace("−", "-")
        if Path(text).suffix.lower() in POLYGON_SUFFIXES or "/" in text or "\\" in text:
            return cls.of_shapes(Path(text).stem, read_polygons(text).geometry)
        if _normalised(text) in _NATION_SPELLINGS:
            return cls.conus()
        if codes := [code.zfill(5) for code in _COUNTY_CODE.findall(text)]:
            rest = _COUNTY_CODE.sub(",", text).strip("()[] ")
            if re.search(r"\w", rest.replace("and", "")):
                codes += list(counties().index[counties()["state"].isin(_state_codes(rest))])
            return cls.of_counties(codes)
        words = re.split(r"[\s,;]+", text.strip("()[] "))
        if all(map(_NUMBER.fullmatch, words)) and not all(map(_is_fips_code, words)):
            return cls._of_box(words, text)
        return cls.of_states(_state_codes(" ".join(specs)))

    @classmethod
    def around(cls, lat: ArrayLike, lon: ArrayLike) -> Self:
        """Return the states that hold these monitors, or the whole country if they span it.

        A monitor that sits on a state line does not bring in the neighbouring state.
        """
        points, _ = distinct_points(lat, lon)
        if not len(points):
            raise MapError("There are no monitors to draw a region around.")
        point, state = states().sindex.query(points, predicate="dwithin", distance=_BORDER_METRES)
        near_one_state = np.bincount(point)[point] == 1
        certain = state[near_one_state]
        unexplained = np.delete(points, point[np.isin(state, certain)])
        covered = np.append(certain, nearest_areas(states(), unexplained))
        region = cls.of_states(states()["state"].iloc[covered])
        country = nation()
        spanned_share = region.geometry.convex_hull.intersection(country).area / country.area
        if spanned_share > 0.85 and region.geometry.area > country.area / 2:
            return cls.conus()
        return region

    @cached_property
    def geometry(self) -> shapely.Geometry:
        """The region as one shape, in metres of EPSG:5070."""
        shape = shapely.union_all(self.parts)
        shapely.prepare(shape)
        return shape

    @property
    def keywords(self) -> list[str]:
        """Words that tell this region from others in a file's name. The whole country has none.

        >>> Region.parse(["NY"]).keywords, Region.parse(["NY", "NJ"]).keywords
        (['new', 'york'], ['nj', 'ny'])
        """
        if self.name == _NATION:
            return []
        text = " ".join(self.states) if len(self.states) > 1 else self.name
        if 0 < len(self.counties) <= 3:
            text = " ".join(self.counties)
        return re.findall(r"\w+(?:\.\d+)?", text.removeprefix("the ").lower())

    def contains(self, lat: ArrayLike, lon: ArrayLike, margin_km: float = 0) -> np.ndarray:
        """Return whether each point lies in the region or within `margin_km` of it."""
        points, inverse = distinct_points(lat, lon)
        return shapely.dwithin(self.geometry, points, margin_km * 1000)[inverse]

    def holds(self, lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
        """Return whether each place belongs to the region, allowing for the simplified coast."""
        points, inverse = distinct_points(lat, lon)
        held = held_by(self.drawn or [self.geometry], points)
        return np.any(held, axis=0)[inverse]

    @classmethod
    def _of_box(cls, numbers: list[str], text: str) -> Self:
        """Project a box of degrees, keeping its edges on their parallels and meridians."""
        if len(numbers) != 4:
            raise MapError(
                f"The region {text!r} is not a state or a box of four numbers. {_REGION_ADVICE}"
            )
        west, south, east, north = map(float, numbers)
        west, east = (lon - 360 if lon > 180 else lon for lon in (west, east))
        if not (-180 <= west < east <= 180 and -90 <= south < north <= 90):
            raise MapError(
                f"The box {text!r} is not in the order west, south, east, north, "
                "with negative longitudes, as in -85,38,-80,42."
            )
        near_the_us = shapely.box(west, south, east, north) & shapely.box(-130, 20, -60, 55)
        degrees = near_the_us.buffer(0).segmentize(0.1)
        box = shapely.transform(degrees, lambda lon, lat: project(lat, lon), interleaved=False)
        return cls.of_shapes(f"the box {west:g}, {south:g}, {east:g}, {north:g}", [box])

    @classmethod
    def of_shapes(cls, name: str, shapes: Iterable[shapely.Geometry]) -> Self:
        """Return the land within shapes that are in EPSG:5070."""
        drawn = tuple(shapes)
        on_land = [shape.intersection(nation()).buffer(0) for shape in drawn]
        parts = tuple(part for part in on_land if part.area)
        if not parts:
            raise MapError(
                f"The region ({name}) holds no land of the contiguous US. "
                "A box is west, south, east, north, with negative longitudes: -85,38,-80,42."
            )
        return cls(name, parts, drawn=drawn)


def read_polygons(source: str | Path | gpd.GeoDataFrame, joined_by: str = "") -> gpd.GeoDataFrame:
    """Return a file's polygons in EPSG:5070, indexed by a code as text, each with a `name`.

    The code is the first of the usual columns that is complete and unique, or else the row's
    number from 1. The name is from a usual column, a column of text, or the code, in that order.
    If there is a column `joined_by`, the rows that share its value are one area of that name.
    """
    if isinstance(source, gpd.GeoDataFrame):
        path = Path("the GeoDataFrame")
        frame = source.reset_index(drop=not source.index.name)
    else:
        path = Path(source).expanduser()
        frame = _read_polygon_layer(path)
    _check_polygons(frame, path)
    shapes = _projected(frame.geometry, path)
    if not shapes.intersects(nation()).any():
        raise MapError(
            f"No polygon in {path} touches the contiguous US. Check the file's coordinate "
            "system, and that longitude comes before latitude and is negative."
        )
    columns = {str(heading).lower(): column for heading, column in frame.items()}
    if joined_by in columns and columns[joined_by].notna().all():
        names = columns[joined_by].astype(str).to_numpy()
        joined = gpd.GeoDataFrame({"region": names, "name": names}, geometry=shapes.to_numpy())
        return joined.dissolve("region", sort=False).set_crs(albers())[["name", "geometry"]]
    codes = pd.Series(frame.index + 1).astype(str)
    for heading in _CODE_COLUMNS + _NAME_COLUMNS:
        column = columns.get(heading)
        if column is not None and column.notna().all() and column.is_unique:
            codes = column.convert_dtypes().astype(str)
            break
    name_headings = _NAME_COLUMNS + [heading for heading in columns if "name" in heading]
    candidates = [columns[heading] for heading in name_headings if heading in columns]
    candidates += [column for _, column in frame.items() if pd.api.types.is_string_dtype(column)]
    names = candidates[0] if candidates else codes
    return gpd.GeoDataFrame(
        {"name": names.astype("string").fillna(codes).to_numpy()},
        geometry=shapes.to_numpy(),
        crs=albers(),
        index=pd.Index(codes, name="region"),
    )


def _read_polygon_layer(path: Path) -> gpd.GeoDataFrame:
    """Return the file's one layer of polygons, whole."""
    if not path.exists():
        raise MapError(f"The polygon file {path} does not exist. {_FILE_ADVICE}")
    try:
        layers = [
            name
            for name, kind in pyogrio.list_layers(path)
            if kind and "Point" not in kind and "Line" not in kind
        ]
        if not layers:
            raise MapError(f"{path} holds no polygons. {_FILE_ADVICE}")
        if len(layers) > 1:
            raise MapError(
                f"{path} holds several layers ({', '.join(layers)}). "
                "Save the one that you want as a file of its own."
            )
        frame = gpd.read_file(path, layer=layers[0]).reset_index(drop=True)
        if path.suffix.lower() in {".geojson", ".json"}:
            # GDAL passes over a malformed GeoJSON feature without a word.
            listed = json.loads(path.read_text("utf-8-sig", errors="replace")).get("features", [])
            if len(listed) > len(frame):
                raise MapError(
                    f"Only {len(frame)} of the {len(listed)} features in {path} can be read. "
                    'Each needs "type": "Feature", spelled just so.'
                )
    except (RuntimeError, ValueError, OSError, shapely.errors.ShapelyError) as error:
        raise MapError(f"{path} cannot be read as polygons ({error}). {_FILE_ADVICE}") from error
    return frame


def _check_polygons(frame: gpd.GeoDataFrame, path: Path) -> None:
    if frame.empty:
        raise MapError(f"{path} holds no polygons. {_FILE_ADVICE}")
    if frame.crs is None:
        raise MapError(
            f"{path} does not state its coordinate system. Save it with one; "
            "a shapefile needs its .prj file beside it."
        )
    no_area = (shapely.get_dimensions(frame.geometry.to_numpy()) < 2) | frame.is_empty
    if no_area.any():
        raise MapError(
            f"Feature {np.argmax(no_area) + 1} of {path} is not a polygon. Remove it, "
            "or buffer points and lines into areas."
        )


def _projected(shapes: gpd.GeoSeries, path: Path) -> gpd.GeoSeries:
    """Project shapes, first adding vertices so that an edge along a parallel stays on it."""
    shapes = _repaired(shapes.force_2d())
    if shapes.crs.is_geographic:
        if np.nanmax(np.abs(shapes.total_bounds)) > 360:
            raise MapError(
                f"{path} is marked as longitude and latitude, but its coordinates are not "
                "degrees. Save it with its true coordinate system, or as a GeoPackage."
            )
        longest_edge = 0.1
    else:
        width = np.ptp(shapes.total_bounds[::2])
        longest_edge = max(width / 200, 1000)
    degrees = shapes.segmentize(longest_edge).to_crs(albers().geodetic_crs)
    # Longitudes of 180 to 360 become negative.
    degrees = degrees.transform(lambda xy: xy - np.where(xy[:, :1] > 180.001, [360, 0], 0))
    # Albers turns shapes that reach round the globe inside out.
    near_the_us = _repaired(degrees).intersection(_NORTH_AMERICA)
    return _repaired(near_the_us.to_crs(albers()))


def _repaired(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    return shapes.make_valid(method="structure", keep_collapsed=False)


def _state_codes(text: str) -> list[str]:
    """Return the postal codes of the states in a list that someone typed.

    The longest run of words is matched first, so that West Virginia needs no quotes.
    """
    text = re.sub(r"(?i)washington,\s*(?=d\.?c\b)", "Washington ", text)
    codes = []
    for phrase in re.split(r"(?i)[,;&]|\band\b", text):
        words = phrase.split()
        while words:
            for count in range(_LONGEST_NAME, 0, -1):
                code = _state_spellings().get(_normalised(" ".join(words[:count])))
                if code:
                    break
            else:
                raise MapError(_why_not_a_state(words))
            codes.append(code)
            words = words[count:]
    if not codes:
        raise MapError(f"The region is empty. {_REGION_ADVICE}")
    return codes


def _why_not_a_state(words: list[str]) -> str:
    text = " ".join(words)
    if {_normalised(words[0]), _normalised(" ".join(words[:2]))} & _NOT_CONTIGUOUS:
        return f"The region {text!r} is outside the 48 contiguous states and DC, which we map."
    close = difflib.get_close_matches(text.title(), list(states()["name"]), n=1)
    hint = f"Did you mean {close[0]}? " if close else ""
    return f"The region {text!r} is not a state. {hint}{_REGION_ADVICE}"


def _why_not_a_county(code: str) -> str:
    if code[:2] in _NOT_CONTIGUOUS:
        return f"The county {code} is outside the 48 contiguous states and DC, which we map."
    if "09110" <= code <= "09190":
        return (
            f"{code} is one of Connecticut's planning regions. Monitors' codes and our maps go by "
            "its counties, 09001 to 09015: give those, or a polygon file."
        )
    return (
        f"No county has the code {code}. Give its state's two FIPS digits and then its own three, "
        "as in 17031. A metropolitan area's code goes after metro:, as in metro:16980."
    )


def joined_names(names: Iterable[str]) -> str:
    """Return names as "A, B and C"."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def _is_fips_code(number: str) -> bool:
    """Return whether a number is the code of a state, which may lie outside the contiguous US."""
    return number in _state_spellings() or number in _NOT_CONTIGUOUS


@cache
def _state_spellings() -> dict[str, str]:
    """Return the postal code for each `_normalised` way of writing a state."""
    codes = dict.fromkeys(["washingtondc", "washingtondistrictofcolumbia"], "DC")
    for fips, name, code in states()[["name", "state"]].itertuples():
        abbreviated = re.sub(r"^(North|South|West) ", lambda match: match[1][0], name)
        for form in (fips, fips.lstrip("0"), name, abbreviated, code, f"US{code}", f"{name} State"):
            codes[_normalised(form)] = code
    return codes


def _normalised(text: str) -> str:
    """Drop case, spaces and punctuation, but not between digits: 4 6 and 4-6 are not 46."""
    return re.sub(r"(?<=\d)([\W_]+)(?=\d)|[\W_]", r"\1", text.casefold())
