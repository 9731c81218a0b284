"""Reading a user's own polygons."""

import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely

from maps.boundaries import nation
from maps.errors import MapError
from maps.projection import albers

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
