"""Fields on the grid as CF NetCDF and GeoTIFF files.

The bytes pass through Python, which raises a clear error when a disk is full. The netCDF library
hides that behind "HDF error", and on Windows may refuse a path that is not ASCII. GDAL only prints
a message, and leaves a short file.
"""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import h5py
import numpy as np
import rasterio
import xarray as xr

from maps.boundaries import EPSG, albers
from maps.grid import Grid


def write_netcdf(dataset: xr.Dataset, path: Path) -> None:
    """Write a dataset that was built on `Grid.template()`.

    CF allows a coordinate no fill value, and text only as characters. GDAL numbers the steps of a
    text axis from 1, so each variable also carries their key, which GDAL shows with every band:
    `NETCDF_DIM_period=2` beside `period_labels=1: May, 2: June`.
    """
    dataset = dataset.drop_encoding().copy()
    legends = {}
    for name, axis in dataset.coords.items():
        if "standard_name" not in axis.attrs:
            axis.attrs.setdefault("long_name", str(name))
        if axis.dtype.kind in "iuf":
            axis.encoding["_FillValue"] = None
        else:
            axis.encoding["dtype"] = "S1"
            steps = [f"{number}: {label}" for number, label in enumerate(axis.values, 1)]
            legends[name] = ", ".join(steps)
    for field in dataset.data_vars.values():
        field.attrs |= {f"{dim}_labels": legends[dim] for dim in field.dims if dim in legends}
        one_map = (1,) * (field.ndim - 2) + field.shape[-2:]
        field.encoding.update(zlib=True, complevel=1, shuffle=True, chunksizes=one_map)
    content = io.BytesIO()
    dataset.to_netcdf(content, engine="h5netcdf")
    with h5py.File(content, "r+") as file:  # Older software reads only fixed-length text.
        for item in (file, *file.values()):
            for key, text in list(item.attrs.items()):
                if isinstance(text, str) and text and text.isascii():
                    item.attrs[key] = np.bytes_(text)
    path.write_bytes(content.getbuffer())


def read_netcdf(path: Path) -> xr.Dataset:
    """Return a whole file, in memory."""
    return xr.load_dataset(io.BytesIO(path.read_bytes()), engine="h5netcdf").drop_encoding()


def write_geotiff(
    path: Path,
    grid: Grid,
    bands: np.ndarray,
    names: Sequence[str],
    unit: str,
    tags: Mapping[str, str],
) -> None:
    """Write `bands`, of shape (names, y, x), in single precision with NaN for no value."""
    albers()  # Explains a broken PROJ installation before rasterio fails on it.
    count, height, width = bands.shape
    with rasterio.MemoryFile() as memory:
        with memory.open(
            driver="GTiff",
            count=count,
            height=height,
            width=width,
            dtype="float32",
            crs=rasterio.CRS.from_epsg(EPSG),
            transform=grid.transform,
            nodata=np.nan,
            compress="deflate",
            zlevel=1,
            predictor=3,
            interleave="band",
        ) as raster:
            raster.write(bands.astype("float32"))
            raster.descriptions = tuple(names)
            raster.units = (unit,) * count
            raster.update_tags(**tags)
        path.write_bytes(memory.read())
