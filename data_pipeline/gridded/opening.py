"""Opening a NetCDF file or a raster as one kind of lazy dataset, with its values still packed."""

import mmap
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

from data_pipeline.errors import DataError, FileError

RASTER_SUFFIXES = (".tif", ".tiff", ".geotiff", ".asc", ".img")
GRID_SUFFIXES = (".nc", ".nc4", *RASTER_SUFFIXES)
NEEDS_ASCII_PATHS = sys.platform == "win32"
_RAW: dict[str, Any] = dict.fromkeys(
    ("mask_and_scale", "decode_times", "decode_timedelta", "decode_coords"), False
)


@contextmanager
def open_raw(path: Path) -> Iterator[xr.Dataset]:
    """The file's variables. Each band of a raster is one, named `band 1`, `band 2` and so on."""
    is_raster = path.suffix.lower() in RASTER_SUFFIXES
    try:
        with ExitStack() as stack:
            yield (_raster if is_raster else _netcdf)(path, stack)
    except DataError:
        raise
    except (OSError, RuntimeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FileError(
            f"{path} is truncated, damaged or not {'a raster' if is_raster else 'NetCDF'}, and "
            f"cannot be read ({cause}). Download or save it again."
        ) from None


def _netcdf(path: Path, stack: ExitStack) -> xr.Dataset:
    file = stack.enter_context(path.open("rb"))
    if NEEDS_ASCII_PATHS and not str(path).isascii():
        # The NetCDF library may misspell such a path. Python opens it, and lends the bytes.
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        store = xr.backends.NetCDF4DataStore(netCDF4.Dataset("mapped", memory=content))
    else:
        store = xr.backends.NetCDF4DataStore.open(str(path.absolute()))
    stack.callback(store.close)
    # Half of `xarray.open_dataset`'s time goes on indexes, which nothing here uses.
    dataset = xr.backends.StoreBackendEntrypoint().open_dataset(store, **_RAW)
    if file.read(3) == b"CDF" and path.stat().st_size < _least_size(dataset):
        raise FileError(f"{path} is truncated, and cannot be read. Download or save it again.")
    return dataset


def _least_size(dataset: xr.Dataset) -> int:
    """NetCDF-3 reads zeros past the end of a file cut short, but its least size is known."""

    def entry(name: Any, size: int) -> int:
        return sum(-(-part // 4) * 4 for part in (4, len(name), size))

    def attributes(attrs: dict[Any, Any]) -> int:
        sizes = {
            k: len(v) if isinstance(v, str) else np.asarray(v).nbytes for k, v in attrs.items()
        }
        return 8 + sum(entry(name, 8 + size) for name, size in sizes.items())

    least = 24 + attributes(dataset.attrs) + sum(entry(dim, 4) for dim in dataset.dims)
    for name, values in dataset.variables.items():
        least += entry(name, 16 + 4 * values.ndim) + attributes(values.attrs)
        least += values.size if values.dtype.kind == "O" else values.nbytes
    return least


def _raster(path: Path, stack: ExitStack) -> xr.Dataset:
    import rasterio
    import rioxarray

    with warnings.catch_warnings(action="ignore"):
        source = stack.enter_context(rasterio.open(path))
        if source.crs is None or source.transform.b or source.transform.d:
            raise FileError(
                f"{path} is not a north-up raster with a coordinate system. Make it one."
            )
        bands = rioxarray.open_rasterio(source, masked=True, cache=False, decode_times=False)
    assert isinstance(bands, xr.DataArray)
    stack.callback(bands.close)
    dataset = xr.Dataset(coords={name: bands[name] for name in ("y", "x")}, attrs=source.tags())
    dataset["crs"] = (), 0, {"crs_wkt": source.crs.to_wkt()}
    for at, band in enumerate(source.indexes):
        stated = {"long_name": source.descriptions[at], "units": source.units[at]}
        attrs = source.tags(band) | {name: text for name, text in stated.items() if text}
        attrs |= {"scale_factor": source.scales[at], "add_offset": source.offsets[at]}
        values = bands.variable[at]
        values.attrs, values.encoding = attrs | {"_FillValue": np.nan}, {"band": band}
        dataset[f"band {band}"] = values
    dataset.encoding = {"pixel": (source.transform.e, source.transform.a), "type": source.dtypes[0]}
    return dataset
