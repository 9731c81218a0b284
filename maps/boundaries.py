"""The bundled states, counties and cities of the contiguous US, and their projection.

All geometry is kept in metres of EPSG:5070, which is Albers equal-area for the contiguous US.
"""

import os
from functools import cache
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import rasterio
import shapely
from numpy.typing import ArrayLike

from maps.errors import MapError

EPSG = 5070
DATA_FOLDER = Path(__file__).parent / "data"
CREDIT = "Boundaries: US Census Bureau (2017), through us-atlas"
CITIES_CREDIT = "Cities: GeoNames (CC BY 4.0)"

POSTAL_CODES = {
    "01": "AL", "04": "AZ", "05": "AR", "06": "CA", "08": "CO", "09": "CT", "10": "DE",
    "11": "DC", "12": "FL", "13": "GA", "16": "ID", "17": "IL", "18": "IN", "19": "IA",
    "20": "KS", "21": "KY", "22": "LA", "23": "ME", "24": "MD", "25": "MA", "26": "MI",
    "27": "MN", "28": "MS", "29": "MO", "30": "MT", "31": "NE", "32": "NV", "33": "NH",
    "34": "NJ", "35": "NM", "36": "NY", "37": "NC", "38": "ND", "39": "OH", "40": "OK",
    "41": "OR", "42": "PA", "44": "RI", "45": "SC", "46": "SD", "47": "TN", "48": "TX",
    "49": "UT", "50": "VT", "51": "VA", "53": "WA", "54": "WV", "55": "WI", "56": "WY",
}  # fmt: skip

# Simplification left these counties no area, so each is a disc: latitude, longitude, metres.
_COLLAPSED_COUNTIES = {"51610": (38.885, -77.175, 1300)}
SHORELINE_METRES = 5000
"""How far out to sea the simplified coast can leave a place that is on land."""


@cache
def albers() -> pyproj.CRS:
    """Return EPSG:5070, once both pyproj and rasterio have shown that they can look it up."""
    try:
        with rasterio.Env():
            rasterio.CRS.from_epsg(EPSG)
        return pyproj.CRS.from_epsg(EPSG)
    except (pyproj.exceptions.ProjError, rasterio.errors.CRSError) as error:
        advice = [
            f"Unset {name}, which points to {os.environ[name]}."
            for name in ("PROJ_DATA", "PROJ_LIB")
            if name in os.environ
        ]
        remedy = " ".join(advice) or "Reinstall pyproj and rasterio."
        raise MapError(f"PROJ cannot find its database of projections. {remedy}") from error


def project(lat: ArrayLike, lon: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return x and y, in metres of EPSG:5070, of points given in degrees.

    >>> [round(float(value)) for value in project(23, -96)]
    [0, 0]
    """
    x, y = _transformer().transform(_for_pyproj(lon), _for_pyproj(lat))
    return np.reshape(x, np.shape(lat)), np.reshape(y, np.shape(lat))


def unproject(x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return latitude and longitude, in degrees, of points in metres of EPSG:5070."""
    lon, lat = _transformer().transform(_for_pyproj(x), _for_pyproj(y), direction="INVERSE")
    return np.reshape(lat, np.shape(x)), np.reshape(lon, np.shape(x))


@cache
def states() -> gpd.GeoDataFrame:
    """Return the 48 states and DC by FIPS code, with `name` and the postal code as `state`."""
    return _layer("states")


@cache
def counties() -> gpd.GeoDataFrame:
    """Return the 3,108 counties by FIPS code, with `name` and the postal code as `state`."""
    frame = _layer("counties")
    for code, (lat, lon, radius) in _COLLAPSED_COUNTIES.items():
        disc = shapely.Point(*project(lat, lon)).buffer(radius)
        neighbours = frame.intersects(disc)
        frame.loc[neighbours, "geometry"] = frame[neighbours].difference(disc)
        frame.loc[code, "geometry"] = disc
    # Six independent cities share a name with a county. Cities' codes run from 510 up.
    is_city = frame.duplicated(["name", "state"], keep=False) & (frame.index.str[2:] >= "510")
    frame.loc[is_city, "name"] += " city"
    return frame


def county_name(code: str, name: str) -> str:
    """Return a county's name as people say it.

    >>> county_name("39049", "Franklin"), county_name("51510", "Alexandria")
    ('Franklin County', 'Alexandria city')
    """
    if code[:2] == "11" or (code[2:] >= "510" and name.lower().endswith(" city")):
        return name
    if code[2:] >= "510":
        return f"{name} city"
    return f"{name} Parish" if code[:2] == "22" else f"{name} County"


@cache
def cities() -> pd.DataFrame:
    """Return cities and towns, largest first: name, state, county, lat, lon, population, x, y."""
    frame = pd.read_csv(DATA_FOLDER / "cities.csv", dtype={"county": str}, keep_default_na=False)
    x, y = project(frame["lat"], frame["lon"])
    return frame.assign(x=x, y=y)


@cache
def nation() -> shapely.Geometry:
    """Return the 48 states and DC as one shape."""
    return states().union_all()


def states_at(lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
    """Return the postal code of the state that holds each point, or else of the nearest one.

    >>> states_at([39.96, 24.55], [-83.0, -81.78]).tolist()
    ['OH', 'FL']
    """
    points, inverse = distinct_points(lat, lon)
    nearest = nearest_areas(states(), points)
    return states()["state"].to_numpy(dtype=str)[nearest][inverse]


def nearest_areas(areas: gpd.GeoDataFrame, points: np.ndarray) -> np.ndarray:
    """Return the position in `areas` of the one nearest to each shapely point."""
    return areas.sindex.nearest(points, return_all=False)[1]


def held_by(shapes: ArrayLike, points: np.ndarray) -> np.ndarray:
    """Return whether each shape holds each shapely point, as (shapes, points).

    A point just off the simplified coast that no shape holds belongs to one that has the
    nearest land. On land there is no allowance.
    """
    shapes = np.asarray(shapes)[:, None]
    country = nation()
    shapely.prepare(country)
    shapely.prepare(shapes)
    held = shapely.intersects(shapes, points)
    offshore = ~shapely.intersects(country, points) & ~held.any(axis=0)
    offshore &= shapely.dwithin(country, points, SHORELINE_METRES)
    landings = shapely.get_point(shapely.shortest_line(country, points[offshore]), 0)
    held[:, offshore] |= shapely.dwithin(shapes, landings, 1)
    return held


def distinct_points(lat: ArrayLike, lon: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return each place once as a projected point, and the index that restores the input."""
    places, inverse = np.unique(np.asarray(lat) + 1j * np.asarray(lon), return_inverse=True)
    points = np.atleast_1d(shapely.points(*project(places.real, places.imag)))
    return points, inverse.reshape(np.shape(lat))


@cache
def _transformer() -> pyproj.Transformer:
    # Starting from the projection's own datum, a metre from WGS84, PROJ never seeks a shift grid.
    return pyproj.Transformer.from_crs(albers().geodetic_crs, albers(), always_xy=True)


def _for_pyproj(values: ArrayLike) -> np.ndarray | float:
    """Return floats, and a single one as a scalar, which is how pyproj wants it."""
    array = np.asarray(values, dtype=float)
    return array.item() if array.size == 1 else array


def _layer(name: str) -> gpd.GeoDataFrame:
    """Read the states or the counties, without those outside the contiguous US."""
    crs = albers()
    frame = gpd.read_file(DATA_FOLDER / "counties-10m.json", layer=name)
    frame = frame.assign(state=frame["id"].str[:2].map(POSTAL_CODES)).dropna(subset="state")
    frame = frame.set_crs(crs.geodetic_crs).to_crs(crs)
    frame.geometry = frame.make_valid(method="structure", keep_collapsed=False)
    return frame.set_index("id").rename_axis("region").sort_index()
