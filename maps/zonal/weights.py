"""Reading population weights: a raster of counts, or a table by county."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from rasterio.warp import Resampling, reproject, transform_bounds
from rasterio.windows import Window

from maps.boundaries import nation
from maps.errors import MapError
from maps.grid import CELL
from maps.projection import albers
from maps.zonal.county_table import read_county_table

PIXEL = CELL / 10
_STRIP_PIXELS = 8_000_000


@dataclass(frozen=True, eq=False)
class CountyWeights:
    """A weight for each county by FIPS code, and the file's codes that name no county."""

    counts: pd.Series
    unmatched: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class RasterWeights:
    """Counts on 2 km pixels of EPSG:5070."""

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
    counts = np.zeros((round((north - south) / PIXEL), round((east - west) / PIXEL)), "float32")
    transform = rasterio.Affine(PIXEL, 0, west, 0, -PIXEL, north)
    try:
        with _open_raster(path) as source:
            window, step = _national_window(source, (west, south, east, north))
            if window.width and window.height:
                fine = source.window_transform(window)
                coarse = np.multiply(fine[:6], [step, step, 1, step, step, 1])
                reproject(
                    _block_sums(source, window, step),
                    counts,
                    src_transform=rasterio.Affine(*coarse),
                    src_crs=source.crs,
                    dst_transform=transform,
                    dst_crs=albers().to_wkt(),
                    resampling=Resampling.sum,
                )
    except rasterio.errors.RasterioError as error:
        raise MapError(f"{path} cannot be read as a raster: {error}") from error
    if not counts.any():
        raise MapError(f"{path} has no population in the contiguous US. Check its extent.")
    return RasterWeights(counts, transform)


@contextmanager
def _open_raster(path: Path) -> Iterator[rasterio.DatasetReader]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        source = rasterio.open(path)
    with source:
        if source.count != 1:
            raise MapError(f"{path} has {source.count} bands. Give one band of population counts.")
        if source.crs is None:
            raise MapError(f"{path} does not state its coordinate system. Save it with one.")
        yield source


def _national_window(
    source: rasterio.DatasetReader, bounds: tuple[float, float, float, float]
) -> tuple[Window, int]:
    """Return the part of a raster within our `bounds`, and how many of its pixels span ours."""
    west, south, east, north = transform_bounds(albers().to_wkt(), source.crs, *bounds)
    corners = [west, west, east, east], [south, north, south, north]
    rows, columns = rasterio.transform.rowcol(source.transform, *corners)
    step = int(np.ptp(columns) * PIXEL / (bounds[2] - bounds[0]))
    top, bottom = np.clip([min(rows), max(rows) + 1], 0, source.height).tolist()
    left, right = np.clip([min(columns), max(columns) + 1], 0, source.width).tolist()
    return Window(left, top, right - left, bottom - top), max(1, step)


def _block_sums(source: rasterio.DatasetReader, window: Window, step: int) -> np.ndarray:
    """Add up squares of `step` pixels, a strip at a time. Warping each pixel is far slower."""
    strips, tall = [], step * max(1, _STRIP_PIXELS // (window.width * step))
    for top in range(0, window.height, tall):
        height = min(tall, window.height - top)
        part = Window(window.col_off, window.row_off + top, window.width, height)
        people = np.nan_to_num(source.read(1, window=part, masked=True).filled(0))
        if (people < 0).any():
            raise MapError(
                f"{source.name} has negative counts. If they mark gaps, set them as its nodata."
            )
        rows = np.add.reduceat(people, range(0, height, step), axis=0, dtype=float)
        strips.append(np.add.reduceat(rows, range(0, window.width, step), axis=1))
    return np.concatenate(strips)
