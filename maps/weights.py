"""Reading population weights: a raster of counts, or a table by county."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from rasterio.warp import Resampling, reproject

from maps.boundaries import nation
from maps.county_table import read_county_table
from maps.errors import MapError
from maps.grid import CELL
from maps.projection import albers

PIXEL = CELL / 10


@dataclass(frozen=True, eq=False)
class CountyWeights:
    """A weight for each county by FIPS code, and the file's codes that name no county."""

    counts: pd.Series
    unmatched: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class RasterWeights:
    """Counts on 2 km pixels of EPSG:5070, NaN where the file has none."""

    counts: np.ndarray
    transform: rasterio.Affine


Weights = CountyWeights | RasterWeights


def read_weights(path: str | Path) -> Weights:
    """Return the weights in a raster (.tif, .nc, .asc) or a table by county (.csv, .xlsx)."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise MapError(
            f"The weights file {path} does not exist. Give a population raster or a county table."
        )
    if path.suffix.lower() in {".tif", ".tiff", ".geotiff", ".nc", ".asc", ".img"}:
        return _read_raster(path)
    return CountyWeights(*read_county_table(path))


def _read_raster(path: Path) -> RasterWeights:
    west, south, east, north = np.array(nation().bounds) // CELL * CELL + [0, 0, CELL, CELL]
    shape = round((north - south) / PIXEL), round((east - west) / PIXEL)
    weights = RasterWeights(
        np.full(shape, np.nan, "float32"), rasterio.Affine(PIXEL, 0, west, 0, -PIXEL, north)
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            _sum_into(weights, path)
    except rasterio.errors.RasterioError as error:
        raise MapError(f"{path} cannot be read as a raster: {error}") from error
    if (weights.counts < 0).any():
        raise MapError(f"{path} has negative counts. If they mark gaps, set them as its nodata.")
    if not (weights.counts > 0).any():
        raise MapError(f"{path} has no population in the contiguous US. Check its extent.")
    return weights


def _sum_into(weights: RasterWeights, path: Path) -> None:
    with rasterio.open(path) as source:
        if source.count != 1:
            raise MapError(f"{path} has {source.count} bands. Give one band of population counts.")
        if source.crs is None:
            raise MapError(f"{path} does not state its coordinate system. Save it with one.")
        reproject(
            rasterio.band(source, 1),
            weights.counts,
            dst_transform=weights.transform,
            dst_crs=albers().to_wkt(),
            dst_nodata=np.nan,
            resampling=Resampling.sum,
        )
