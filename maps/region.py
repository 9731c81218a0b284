"""The part of the country that a study covers.

Reading a user's own polygons.
"""

import difflib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from numpy.typing import ArrayLike

from maps.boundaries import albers, distinct_points, held_by, nation, nearest_areas, project, states
from maps.errors import MapError

_NAME_COLUMNS = ("name", "namelsad", "area_name", "region", "label", "title")
_CODE_COLUMNS = ("geoid", "fips", "code", "id")
_NORTH_AMERICA = (-140.0, 10.0, -50.0, 60.0)
_ADVICE = "Give a GeoPackage, GeoJSON or shapefile of polygons."


def read_polygons(path: str | Path) -> gpd.GeoDataFrame:
    """Return a file's polygons in EPSG:5070, indexed by a code as text, each with a `name`.

    The code and the name come from the usual columns. With none, rows are numbered from 1.
    """
    path = Path(path).expanduser()
    frame = _open(path)
    _check_shapes(frame, path)
    shapes = _projected(frame.geometry, path)
    if not shapes.intersects(nation()).any():
        raise MapError(
            f"No polygon in {path} touches the contiguous US. Check the file's coordinate "
            "system, and that longitude comes before latitude and is negative."
        )
    codes = _codes(frame)
    return gpd.GeoDataFrame(
        {"name": _names(frame, codes).to_numpy()},
        geometry=shapes.to_numpy(),
        crs=albers(),
        index=pd.Index(codes, name="region"),
    )


def _open(path: Path) -> gpd.GeoDataFrame:
    if not path.exists():
        raise MapError(f"The polygon file {path} does not exist. {_ADVICE}")
    try:
        frame = gpd.read_file(path, layer=_only_layer(path)).reset_index(drop=True)
        _check_none_skipped(frame, path)
    except (RuntimeError, ValueError, OSError, shapely.errors.ShapelyError) as error:
        raise MapError(f"{path} cannot be read as polygons ({error}). {_ADVICE}") from error
    return frame


def _check_none_skipped(frame: gpd.GeoDataFrame, path: Path) -> None:
    """GDAL passes over a malformed GeoJSON feature without a word."""
    if path.suffix.lower() in {".geojson", ".json"}:
        listed = json.loads(path.read_text("utf-8-sig", errors="replace")).get("features", [])
        if len(listed) > len(frame):
            raise MapError(
                f"Only {len(frame)} of the {len(listed)} features in {path} can be read. "
                'Each needs "type": "Feature", spelled just so.'
            )


def _only_layer(path: Path) -> str:
    layers = [
        name
        for name, kind in pyogrio.list_layers(path)
        if kind and "Point" not in kind and "Line" not in kind
    ]
    if not layers:
        raise MapError(f"{path} holds no polygons. {_ADVICE}")
    if len(layers) > 1:
        raise MapError(
            f"{path} holds several layers ({', '.join(layers)}). "
            "Save the one that you want as a file of its own."
        )
    return str(layers[0])


def _check_shapes(frame: gpd.GeoDataFrame, path: Path) -> None:
    if frame.empty:
        raise MapError(f"{path} holds no polygons. {_ADVICE}")
    if frame.crs is None:
        raise MapError(
            f"{path} does not state its coordinate system. Save it with one; "
            "a shapefile needs its .prj file beside it."
        )
    flat = (shapely.get_dimensions(frame.geometry.to_numpy()) < 2) | frame.is_empty
    if flat.any():
        raise MapError(
            f"Feature {np.argmax(flat) + 1} of {path} is not a polygon. Remove it, "
            "or buffer points and lines into areas."
        )


def _projected(shapes: gpd.GeoSeries, path: Path) -> gpd.GeoSeries:
    """Project shapes, first adding vertices so that an edge along a parallel stays on it."""
    crs = albers()
    shapes = _valid(shapes.force_2d())
    if shapes.crs.is_geographic:
        if np.nanmax(np.abs(shapes.total_bounds)) > 360:
            raise MapError(
                f"{path} is marked as longitude and latitude, but its coordinates are not "
                "degrees. Save it with its true coordinate system, or as a GeoPackage."
            )
        shapes = shapes.segmentize(0.1)
    else:
        shapes = shapes.segmentize(max(np.ptp(shapes.total_bounds[::2]) / 200, 1000))
    degrees = shapes.to_crs(crs.geodetic_crs).transform(_western)
    # Albers turns shapes that reach round the globe inside out.
    near = _valid(degrees).intersection(shapely.box(*_NORTH_AMERICA).segmentize(1))
    return _valid(near.to_crs(crs))


def _western(coordinates: np.ndarray) -> np.ndarray:
    """Turn longitudes of 180 to 360 into negative ones."""
    return coordinates - np.where(coordinates[:, :1] > 180.001, [360, 0], 0)


def _valid(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    return shapes.make_valid(method="structure", keep_collapsed=False)


def _columns(frame: pd.DataFrame, wanted: tuple[str, ...]) -> list[pd.Series]:
    found = {str(column).lower(): column for column in frame.columns}
    return [frame[found[name]] for name in wanted if name in found]


def _codes(frame: gpd.GeoDataFrame) -> pd.Series:
    for column in _columns(frame, _CODE_COLUMNS + _NAME_COLUMNS):
        if column.notna().all() and column.is_unique:
            return column.convert_dtypes().astype(str)
    return pd.Series(np.arange(1, len(frame) + 1)).astype(str)


def _names(frame: gpd.GeoDataFrame, codes: pd.Series) -> pd.Series:
    similar = tuple(str(name).lower() for name in frame.columns if "name" in str(name).lower())
    text = [frame[name] for name in frame.columns if pd.api.types.is_string_dtype(frame[name])]
    candidates = [*_columns(frame, _NAME_COLUMNS + similar), *text, codes]
    return candidates[0].astype("string").fillna(codes)


_NATION = "the contiguous United States"
_NATION_SPELLINGS = {"conus", "us", "usa", "unitedstates", "contiguousus", "national", "all"}
_ELSEWHERE = {"alaska", "ak", "02", "2", "hawaii", "hi", "15", "puertorico", "pr", "72"}
_FILE_SUFFIXES = {".gpkg", ".geojson", ".json", ".shp", ".zip", ".kml", ".fgb", ".gdb"}
_FORMS = (
    'Give state names or codes (Ohio, OH, 39, "New York"), a box as W,S,E,N in degrees, '
    "or a polygon file. A number is a state's FIPS code: for an EPA region, list its states."
)
_BORDER_METRES = 3000  # How far the simplified state lines can lie from the true ones.
_LONGEST_NAME = 5  # Words, as in "Washington District of Columbia".


@dataclass(frozen=True)
class Region:
    """A named part of the contiguous US.

    `parts` are the states or polygons that make it up, in EPSG:5070 and clipped to the country.
    `states` holds their postal codes when the parts are whole states, and `drawn` the user's
    shapes as they were given.
    """

    name: str
    parts: tuple[shapely.Geometry, ...] = field(repr=False)
    states: tuple[str, ...] = ()
    drawn: tuple[shapely.Geometry, ...] = field(default=(), repr=False)

    @classmethod
    def conus(cls) -> "Region":
        """Return the 48 contiguous states and DC."""
        return cls.of_states(states()["state"])

    @classmethod
    def of_states(cls, codes: Iterable[str]) -> "Region":
        """Return the region made of the states with these postal codes."""
        chosen = states()[states()["state"].isin(list(codes))]
        names = list(chosen["name"] if len(chosen) <= 3 else chosen["state"])
        name = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
        if len(chosen) > 8:
            name = _NATION if len(chosen) == len(states()) else f"{len(chosen)} states"
        return cls(name, tuple(chosen.geometry), tuple(chosen["state"]))

    @classmethod
    def parse(cls, specs: Sequence[str]) -> "Region":
        """Return the region that `--region` names: states, a box as W,S,E,N, or a polygon file.

        >>> Region.parse(["new york,NJ"]).name
        'New Jersey and New York'
        """
        specs = [specs] if isinstance(specs, str | Path) else specs
        text = " ".join(map(str, specs)).strip().replace("−", "-")
        if Path(text).suffix.lower() in _FILE_SUFFIXES or "/" in text or "\\" in text:
            return cls._clipped(Path(text).stem, read_polygons(text).geometry)
        if _key(text) in _NATION_SPELLINGS:
            return cls.conus()
        numbers = re.split(r"[\s,;]+", text.strip("()[] "))
        if all(map(_is_number, numbers)) and not all(map(_is_code, numbers)):
            west, south, east, north = bounds = _bounds(numbers, text)
            return cls._clipped(f"the box {west:g}, {south:g}, {east:g}, {north:g}", [_box(bounds)])
        return cls.of_states(_state_codes(specs))

    @classmethod
    def around(cls, lat: ArrayLike, lon: ArrayLike) -> "Region":
        """Return the states that hold these monitors, or the whole country if they span it."""
        points, _ = distinct_points(lat, lon)
        if not len(points):
            raise MapError("There are no monitors to draw a region around.")
        region = cls.of_states(_covered_states(points))
        spread = region.geometry.convex_hull.intersection(nation()).area / nation().area
        return cls.conus() if spread > 0.85 and region.geometry.area > nation().area / 2 else region

    @classmethod
    def _clipped(cls, name: str, shapes: Iterable[shapely.Geometry]) -> "Region":
        drawn = tuple(shapes)
        parts = tuple(shapely.intersection(shape, nation()).buffer(0) for shape in drawn)
        if not any(part.area for part in parts):
            raise MapError(
                f"The region ({name}) holds no land of the contiguous US. "
                "A box is west, south, east, north, with negative longitudes: -85,38,-80,42."
            )
        return cls(name, tuple(part for part in parts if part.area), drawn=drawn)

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
        return re.findall(r"\w+(?:\.\d+)?", text.removeprefix("the ").lower())

    def contains(self, lat: ArrayLike, lon: ArrayLike, margin_km: float = 0) -> np.ndarray:
        """Return whether each point lies in the region or within `margin_km` of it."""
        points, inverse = distinct_points(lat, lon)
        return shapely.dwithin(self.geometry, points, margin_km * 1000)[inverse]

    def holds(self, lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
        """Return whether each place belongs to the region, allowing for the simplified coast."""
        points, inverse = distinct_points(lat, lon)
        held = held_by(self.drawn or [self.geometry], points)
        return np.logical_or.reduce(held)[inverse]


def _covered_states(points: np.ndarray) -> set[str]:
    """Return the monitors' states. One that sits on a state line does not bring in a neighbour."""
    codes = states()["state"].to_numpy()
    point, state = states().sindex.query(points, predicate="dwithin", distance=_BORDER_METRES)
    certain = np.unique(state[np.bincount(point)[point] == 1])
    unexplained = np.delete(points, point[np.isin(state, certain)])
    return {*codes[certain], *codes[nearest_areas(states(), unexplained)]}


def _is_number(text: str) -> bool:
    return re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)", text) is not None


def _is_code(text: str) -> bool:
    return text.isdigit() and len(text) <= 2 and (text in _spellings() or text in _ELSEWHERE)


def _bounds(numbers: list[str], text: str) -> tuple[float, float, float, float]:
    if len(numbers) != 4:
        raise MapError(f"The region {text!r} is not a state or a box of four numbers. {_FORMS}")
    west, south, east, north = map(float, numbers)
    west, east = (lon - 360 if lon > 180 else lon for lon in (west, east))
    if not (-180 <= west < east <= 180 and -90 <= south < north <= 90):
        raise MapError(
            f"The box {text!r} is not in the order west, south, east, north, "
            "with negative longitudes, as in -85,38,-80,42."
        )
    return west, south, east, north


def _box(bounds: tuple[float, float, float, float]) -> shapely.Geometry:
    """Project a box of degrees, keeping its edges on their parallels and meridians."""
    near = shapely.box(*bounds).intersection(shapely.box(-130, 20, -60, 55)).buffer(0)
    return shapely.transform(
        near.segmentize(0.1), lambda xy: np.column_stack(project(xy[:, 1], xy[:, 0]))
    )


def _key(text: str) -> str:
    """Drop case, spaces and punctuation, but not between digits: 4 6 and 4-6 are not 46."""
    return re.sub(r"(?<=\d)([\W_]+)(?=\d)|[\W_]", r"\1", text.casefold())


@cache
def _spellings() -> dict[str, str]:
    known = dict.fromkeys(["washingtondc", "washingtondistrictofcolumbia"], "DC")
    for fips, name, code in states()[["name", "state"]].itertuples():
        short = re.sub(r"^(North|South|West) ", lambda match: match[1][0], name)
        forms = (fips, fips.lstrip("0"), name, short, code, f"US{code}", f"{name} State")
        known |= dict.fromkeys(map(_key, forms), code)
    return known


def _state_codes(specs: Sequence[str]) -> list[str]:
    """Match the longest run of words first, so that West Virginia needs no quotes."""
    text = re.sub(r"(?i)washington,\s*(?=d\.?c\b)", "Washington ", " ".join(specs))
    codes = []
    for phrase in re.split(r"(?i)[,;&]|\band\b", text):
        words = phrase.split()
        while words:
            runs = (words[:count] for count in range(_LONGEST_NAME, 0, -1))
            run = next((run for run in runs if _key(" ".join(run)) in _spellings()), None)
            if run is None:
                raise MapError(_unknown_state(words))
            codes.append(_spellings()[_key(" ".join(run))])
            words = words[len(run) :]
    if not codes:
        raise MapError(f"The region is empty. {_FORMS}")
    return codes


def _unknown_state(words: list[str]) -> str:
    text = " ".join(words)
    if {_key(words[0]), _key(" ".join(words[:2]))} & _ELSEWHERE:
        return f"The region {text!r} is outside the 48 contiguous states and DC, which we map."
    close = difflib.get_close_matches(text.title(), list(states()["name"]), n=1)
    hint = f"Did you mean {close[0]}? " if close else ""
    return f"The region {text!r} is not a state. {hint}{_FORMS}"
