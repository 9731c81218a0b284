"""One variable of a user's grid: what it is called, its unit, its axes and its packing.

Opening a NetCDF file or a raster as one kind of lazy dataset, with its values still packed.
"""

import mmap
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pandas as pd
import xarray as xr

from data_pipeline.errors import DataError, FileError
from data_pipeline.grids.axes import GridCells, find_axes, read_cells, read_steps
from data_pipeline.grids.variables import plain
from data_pipeline.units import temperature_unit, temperature_units_in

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


_NO_UNIT = ("unknown", "none", "na", "deg", "degree", "degrees")


@dataclass(frozen=True, eq=False)
class GridField:
    """A variable or band of an open file. Its values stay on disk until they are asked for."""

    path: Path
    dataset: xr.Dataset
    key: str
    axes: dict[str, list[str]]

    def __str__(self) -> str:
        return f"{self.name} in {self.path}"

    @property
    def stored(self) -> xr.Variable:
        return self.dataset.variables[self.key]

    @property
    def is_band(self) -> bool:
        return "band" in self.stored.encoding

    @property
    def name(self) -> str:
        """What the user knows it by: a band goes by its description."""
        return str(self.stored.attrs.get("long_name", self.key)) if self.is_band else self.key

    @property
    def descriptions(self) -> list[str]:
        """What its attributes say it is. `time: maximum` of X is "daily maximum X"."""
        attrs = self.stored.attrs
        texts = [str(attrs[n]) for n in ("long_name", "standard_name", "description") if n in attrs]
        if method := re.search(r"time: *(maximum|minimum|mean)", str(attrs.get("cell_methods"))):
            texts.append(f"daily {method[1]} {attrs.get('standard_name', self.name)}")
        return texts

    @cached_property
    def cells(self) -> GridCells:
        return read_cells(self.dataset, self.key, self.axes, self.path)

    @property
    def other_dims(self) -> list[str]:
        """Its dimensions besides the grid's two."""
        return [str(dim) for dim in self.stored.dims if dim not in self.cells.dims]

    @cached_property
    def time(self) -> str | None:
        """The name of its time axis: one that it varies along, else a lone date."""
        found = [(name, self.dataset.variables[name]) for name in self.axes["T"]]
        along = [name for name, v in found if v.ndim == 1 and v.dims[0] in self.other_dims]
        return next(iter(along + [name for name, v in found if v.size == 1]), None)

    @property
    def time_dim(self) -> str | None:
        dims = self.dataset.variables[self.time].dims if self.time else ()
        return next((dim for dim in self.other_dims if dim in dims), None)

    @cached_property
    def steps(self) -> pd.DataFrame | None:
        """See `read_steps`."""
        return read_steps(self.dataset, self.time, self.path) if self.time else None

    @property
    def unit(self) -> str:
        """The unit in its attributes, or else in the file's; "" for none."""
        attrs = [*self.stored.attrs.items(), *self.dataset.attrs.items()]
        stated = (str(text).strip() for name, text in attrs if plain(name) in ("units", "unit"))
        return next((text for text in stated if text and plain(text) not in _NO_UNIT), "")

    def temperature_unit(self, given: str | None, flag: str) -> str:
        """The unit in its attributes, name or description, else the one `given`, else ""."""
        stated = [temperature_unit(self.unit) or self.unit] if self.unit not in ("", "1") else []
        stated += [
            u for text in (self.name, *self.descriptions) for u in temperature_units_in(text)
        ]
        if "°F" in stated and len(set(stated)) > 1:
            if given:
                return given
            raise FileError(
                f"{self} is labelled both {' and '.join(dict.fromkeys(stated))}. "
                f"Say which is right with {flag}."
            )
        if stated or given:
            return stated[0] if stated else str(given)
        attrs = [
            *self.stored.attrs.items(),
            *self.dataset.attrs.items(),
            ("", f"{self.path.stem}."),
        ]
        own = [self.name, *self.descriptions, *(v for key, v in attrs if "unit" in plain(key))]
        if re.search(r"(?<![A-Z])F(?![A-Za-z\d])|(?i:fah?renheit|degf)", str(own)) or any(
            "°F" in temperature_units_in(text) for _, text in attrs if isinstance(text, str)
        ):
            raise FileError(
                f"{self} has no units attribute, but the file mentions °F. Give the unit with "
                f"{flag} F or {flag} C."
            )
        return ""

    @property
    def packing_fault(self) -> str:
        """A sentence, after a space, if its values cannot be unpacked."""
        if any(isinstance(self.stored.attrs.get(n), str) for n in ("scale_factor", "add_offset")):
            return " Its scale and offset are stored as text, so its values cannot be trusted."
        return ""

    @cached_property
    def _fills(self) -> np.ndarray:
        attrs, dtype = self.stored.attrs, self.stored.dtype
        given = [attrs[name] for name in ("_FillValue", "missing_value") if name in attrs]
        given = [value for item in given if not isinstance(item, str) for value in np.ravel(item)]
        usable = [value for value in given if dtype.kind == "f" or np.isfinite(value)]
        usable = usable or [netCDF4.default_fillvals[dtype.str[1:]]]
        return np.unique([np.asarray(value).astype(dtype) for value in usable])

    def holds_data(self, stored: np.ndarray) -> np.ndarray:
        """Whether each stored number is a value."""
        valid = stored != self._fills[0]
        for fill in self._fills[1:]:
            valid &= stored != fill
        return valid & np.isfinite(stored) if stored.dtype.kind == "f" else valid

    def unpack(self, stored: np.ndarray) -> np.ndarray:
        """Stored numbers as float64, in the file's unit."""
        attrs = self.stored.attrs
        if self.packing_fault:
            raise FileError(f"{self}:{self.packing_fault} Save it again with them as numbers.")
        if stored.dtype.kind == "i" and str(attrs.get("_Unsigned")).lower() == "true":
            stored = stored.view(stored.dtype.str.replace("i", "u"))
        values = np.multiply(stored, attrs.get("scale_factor", 1), dtype=float)
        values += attrs.get("add_offset", 0)
        return values

    def read(self, window: dict[str, slice | int], gap: float = np.nan) -> np.ndarray:
        """The values in a window, with the grid's axes last and `gap` where there are none."""
        stored = self.stored.isel(window).load().transpose(..., *self.cells.dims).to_numpy()
        values = self.unpack(stored)
        values[~self.holds_data(stored)] = gap
        return values


@contextmanager
def open_field(path: Path, key: str) -> Iterator[GridField]:
    """One variable of a file, by its name there."""
    with open_raw(path) as dataset:
        yield GridField(path, dataset, key, find_axes(dataset))


def fields_in(dataset: xr.Dataset, path: Path) -> list[GridField]:
    """The variables that may hold values on a grid: not axes, bounds or quality flags."""
    axes = find_axes(dataset)
    names = [name for axis in ("latitude", "longitude", "Y", "X") for name in axes[axis]]
    across = {dim for name in names for dim in dataset.variables[name].dims}
    found = [
        GridField(path, dataset, str(key), axes)
        for key, values in dataset.data_vars.items()
        if values.ndim >= 2
        and values.dtype.kind in "iuf"
        and not re.search("(bnds|bounds|vertices)$", str(key))
        and key not in axes["latitude"] + axes["longitude"]
        and "flag_meanings" not in values.attrs
    ]
    return [field for field in found if len(across & set(field.stored.dims)) > 1] or found
