"""The one projection that all geometry is kept in: Albers equal-area for the contiguous US."""

import os
from functools import cache

import numpy as np
import pyproj
import rasterio
from numpy.typing import ArrayLike

from maps.errors import MapError

EPSG = 5070


@cache
def albers() -> pyproj.CRS:
    """Return EPSG:5070, once both pyproj and rasterio have shown that they can look it up."""
    try:
        with rasterio.Env():
            rasterio.CRS.from_epsg(EPSG)
        return pyproj.CRS.from_epsg(EPSG)
    except (pyproj.exceptions.ProjError, rasterio.errors.CRSError) as error:
        stray = [name for name in ("PROJ_DATA", "PROJ_LIB") if name in os.environ]
        advice = [f"Unset {name}, which points to {os.environ[name]}." for name in stray]
        remedy = " ".join(advice) or "Reinstall pyproj and rasterio."
        raise MapError(f"PROJ cannot find its database of projections. {remedy}") from error


@cache
def _transformer() -> pyproj.Transformer:
    # Starting from the projection's own datum, a metre from WGS84, PROJ never seeks a shift grid.
    return pyproj.Transformer.from_crs(albers().geodetic_crs, albers(), always_xy=True)


def project(lat: ArrayLike, lon: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return x and y, in metres of EPSG:5070, of points given in degrees.

    >>> [round(float(value)) for value in project(23, -96)]
    [0, 0]
    """
    x, y = _transformer().transform(_plain(lon), _plain(lat))
    return np.reshape(x, np.shape(lat)), np.reshape(y, np.shape(lat))


def unproject(x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return latitude and longitude, in degrees, of points in metres of EPSG:5070."""
    lon, lat = _transformer().transform(_plain(x), _plain(y), direction="INVERSE")
    return np.reshape(lat, np.shape(x)), np.reshape(lon, np.shape(x))


def _plain(values: ArrayLike) -> np.ndarray | float:
    """Return floats, and a single one as a scalar, which is how pyproj wants it."""
    array = np.asarray(values, dtype=float)
    return array.item() if array.size == 1 else array
