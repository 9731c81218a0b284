"""Writing fields on the grid as GeoTIFF."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import rasterio

from maps.grid import Grid
from maps.projection import EPSG, albers


def write_geotiff(
    path: Path,
    grid: Grid,
    bands: np.ndarray,
    names: Sequence[str],
    unit: str,
    tags: Mapping[str, str],
) -> None:
    """Write `bands`, of shape (names, y, x), in single precision with NaN for no value."""
    albers()
    count, height, width = bands.shape
    layout = {"count": count, "height": height, "width": width, "dtype": "float32"}
    place = {"crs": rasterio.CRS.from_epsg(EPSG), "transform": grid.transform, "nodata": np.nan}
    packing = {"compress": "deflate", "zlevel": 1, "predictor": 3, "interleave": "band"}
    # GDAL only prints that a disk is full, and leaves a short file. Python raises.
    with rasterio.MemoryFile() as memory:
        with memory.open(driver="GTiff", **layout, **place, **packing) as raster:
            raster.write(bands.astype("float32"))
            raster.descriptions = tuple(names)
            raster.units = (unit,) * count
            raster.update_tags(**tags)
        path.write_bytes(memory.read())
