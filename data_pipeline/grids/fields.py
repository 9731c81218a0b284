"""The variables of a NetCDF file or a raster: their names, units, axes and packing.

Both kinds of file are opened as one kind of lazy dataset, with its values still packed. xarray's
own unpacking is not used. It turns every cell read into float64, where only those near a place
are needed, and it takes NetCDF's default fill value for data.
"""

import math
import mmap
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pandas as pd
import xarray as xr

from data_pipeline.errors import DamagedFileError, DataError, FileError
from data_pipeline.files import NETCDF_SUFFIXES
from data_pipeline.grids.axes import GridCells, calendar_of, find_axes, read_cells, read_steps
from data_pipeline.notes import Notes, unique
from data_pipeline.tables.specs import alphanumeric
from data_pipeline.units import temperature_unit, temperature_units_in

RASTER_SUFFIXES = (".tif", ".tiff", ".geotiff", ".asc", ".img")
GRID_SUFFIXES = NETCDF_SUFFIXES + RASTER_SUFFIXES
NEEDS_ASCII_PATHS = sys.platform == "win32"

_NO_UNIT = ("unknown", "none", "na", "deg", "degree", "degrees")
_FAHRENHEIT = r"(?<![A-Z])F(?![A-Za-z\d])|(?i:fah?renheit|degf)"


@dataclass(frozen=True, eq=False)
class GridField:
    """A variable or band of an open file. Its values stay on disk until they are asked for."""

    path: Path
    dataset: xr.Dataset
    key: str
    axes: dict[str, list[str]]
    """As `find_axes` gives them."""

    def __str__(self) -> str:
        return f"{self.name} in {self.path}"

    @property
    def stored(self) -> xr.Variable:
        """Its numbers as the file holds them, with their attributes."""
        return self.dataset.variables[self.key]

    @property
    def attrs(self) -> dict[Any, Any]:
        return self.stored.attrs

    @property
    def all_attrs(self) -> list[tuple[Any, Any]]:
        """The names and values of its own attributes, and then of the file's."""
        return [*self.attrs.items(), *self.dataset.attrs.items()]

    @property
    def is_band(self) -> bool:
        return "band" in self.stored.encoding

    @property
    def name(self) -> str:
        """What the user knows it by: a band goes by its description."""
        return str(self.attrs.get("long_name", self.key)) if self.is_band else self.key

    @property
    def descriptions(self) -> list[str]:
        """What its attributes say it is. `time: maximum` of X is "daily maximum X"."""
        attrs = self.attrs
        keys = ("long_name", "standard_name", "description")
        texts = [str(attrs[key]) for key in keys if key in attrs]
        if method := re.search(r"time: *(maximum|minimum|mean)", str(attrs.get("cell_methods"))):
            texts.append(f"daily {method[1]} {attrs.get('standard_name', self.name)}")
        return texts

    @property
    def labels(self) -> list[str]:
        """Its name and its descriptions."""
        return [self.name, *self.descriptions]

    @cached_property
    def cells(self) -> GridCells:
        return read_cells(self.dataset, self.key, self.axes, self.path)

    @cached_property
    def chunk_sizes(self) -> dict[Any, int]:
        """The length of its chunks along each dimension; empty if it is not chunked."""
        sizes = self.stored.encoding.get("chunksizes") or ()
        return dict(zip(self.stored.dims, sizes, strict=False))

    @property
    def other_dims(self) -> list[str]:
        """Its dimensions besides the grid's two."""
        return [str(dim) for dim in self.stored.dims if dim not in self.cells.dims]

    @property
    def layer_dims(self) -> list[str]:
        """Its dimensions besides the grid's two and time."""
        return [dim for dim in self.other_dims if dim != self.time_dim]

    @cached_property
    def time(self) -> str | None:
        """The name of its time axis: one that it varies along, else a lone date."""
        times = {name: self.dataset.variables[name] for name in self.axes["T"]}
        for name, time in times.items():
            if time.ndim == 1 and time.dims[0] in self.other_dims:
                return name
        return next((name for name, time in times.items() if time.size == 1), None)

    @property
    def time_dim(self) -> str | None:
        """The dimension of its time axis, unless that is a lone date that it does not have."""
        dims = self.dataset.variables[self.time].dims if self.time else ()
        return next((dim for dim in self.other_dims if dim in dims), None)

    @property
    def time_attrs(self) -> dict[Any, Any]:
        return self.dataset.variables[self.time].attrs if self.time else {}

    @property
    def calendar(self) -> str:
        return calendar_of(self.dataset, self.time) if self.time else "standard"

    @cached_property
    def steps(self) -> pd.DataFrame | None:
        """See `read_steps`."""
        return read_steps(self.dataset, self.time, self.path) if self.time else None

    @property
    def unit(self) -> str:
        """The unit in its attributes, or else in the file's; "" for none."""
        for key, value in self.all_attrs:
            text = str(value).strip()
            if (
                alphanumeric(key) in ("units", "unit")
                and text
                and alphanumeric(text) not in _NO_UNIT
            ):
                return text
        return ""

    def temperature_unit(self, given: str | None, flag: str) -> str:
        """The unit in its attributes, name or description, else the one `given`, else "".

        `flag` is the one that gives the unit. It must be used if °F is in doubt.
        """
        stated = [] if self.unit in ("", "1") else [temperature_unit(self.unit) or self.unit]
        for label in self.labels:
            stated += temperature_units_in(label)
        stated = unique(stated)
        conflicting = "°F" in stated and len(stated) > 1
        if stated and not conflicting:
            return stated[0]
        if given:
            return given
        if conflicting:
            raise FileError(
                f"{self} is labelled both {' and '.join(stated)}. Say which is right with {flag}."
            )
        about_units = [value for key, value in self.all_attrs if "unit" in alphanumeric(key)]
        texts = [value for _, value in self.all_attrs if isinstance(value, str)]
        # With the full stop, a file name that ends in _f is no unit.
        texts.append(f"{self.path.stem}.")
        in_labels = re.search(_FAHRENHEIT, str(self.labels + about_units))
        if in_labels or any("°F" in temperature_units_in(text) for text in texts):
            raise FileError(
                f"{self} has no units attribute, but the file mentions °F. Give the unit with "
                f"{flag} F or {flag} C."
            )
        return ""

    @property
    def packing_fault(self) -> str:
        """A sentence, after a space, if its values cannot be unpacked."""
        if any(isinstance(self.attrs.get(key), str) for key in ("scale_factor", "add_offset")):
            return " Its scale and offset are stored as text, so its values cannot be trusted."
        return ""

    def holds_data(self, stored: np.ndarray) -> np.ndarray:
        """Whether each stored number is a value."""
        valid = stored != self._fills[0]
        for fill in self._fills[1:]:
            valid &= stored != fill
        return valid & np.isfinite(stored) if stored.dtype.kind == "f" else valid

    def unpack(self, stored: np.ndarray) -> np.ndarray:
        """Stored numbers as float64, in the file's unit."""
        if self.packing_fault:
            raise FileError(f"{self}:{self.packing_fault} Save it again with them as numbers.")
        if stored.dtype.kind == "i" and str(self.attrs.get("_Unsigned")).lower() == "true":
            stored = stored.view(stored.dtype.str.replace("i", "u"))
        values = np.multiply(stored, self.attrs.get("scale_factor", 1), dtype=float)
        values += self.attrs.get("add_offset", 0)
        return values

    def read(self, window: Mapping[Any, slice | int]) -> np.ndarray:
        """The values in a window, with the grid's axes last and NaN where there are none."""
        stored = self.stored.isel(window).load().transpose(..., *self.cells.dims).to_numpy()
        values = self.unpack(stored)
        values[~self.holds_data(stored)] = np.nan
        return values

    @cached_property
    def _fills(self) -> np.ndarray:
        """The stored numbers that mark gaps: those declared, or else NetCDF's default."""
        dtype = self.stored.dtype
        fills = []
        for key in ("_FillValue", "missing_value"):
            declared = self.attrs.get(key, "")
            if not isinstance(declared, str):
                fills += [n for n in np.ravel(declared) if dtype.kind == "f" or np.isfinite(n)]
        fills = fills or [netCDF4.default_fillvals[dtype.str[1:]]]
        return np.unique([np.asarray(fill).astype(dtype) for fill in fills])


@contextmanager
def open_fields(path: Path) -> Iterator[list[GridField]]:
    """A file's variables that may hold values on a grid: not axes, bounds or quality flags."""
    with open_raw(path) as dataset:
        axes = find_axes(dataset)
        degrees = axes["latitude"] + axes["longitude"]
        fields = [
            GridField(path, dataset, str(key), axes)
            for key, variable in dataset.data_vars.items()
            if variable.ndim >= 2
            and variable.dtype.kind in "iuf"
            and not re.search("(bnds|bounds|vertices)$", str(key))
            and key not in degrees
            and "flag_meanings" not in variable.attrs
        ]
        spatial_dims: set[Any] = set()
        for name in degrees + axes["Y"] + axes["X"]:
            spatial_dims.update(dataset.variables[name].dims)
        on_grid = [field for field in fields if len(spatial_dims & set(field.stored.dims)) > 1]
        yield on_grid or fields


@contextmanager
def open_field(path: Path, key: str) -> Iterator[GridField]:
    """One variable of a file, by its name there."""
    with open_raw(path) as dataset:
        yield GridField(path, dataset, key, find_axes(dataset))


def field_notes(kind: str, used: list[GridField], fields: list[GridField]) -> Notes:
    """The places and dates of the first field that is `used`, and the `fields` that are not."""
    cells = used[0].cells
    projection = cells.crs.coordinate_operation.method_name if cells.crs else "degrees"
    notes = Notes([kind], ignored=[field.name for field in fields if field not in used])
    notes.places.append(
        f"{cells.shape[0]:,} × {cells.shape[1]:,} cells ({projection}), {cells.extent()}"
    )
    steps = used[0].steps
    labels = [] if steps is None else sorted(steps["label"])
    if len(labels) > 1:
        labels = [f"{labels[0]} to {labels[-1]} ({len(labels):,} steps)"]
    notes.dates += labels
    return notes


@contextmanager
def open_raw(path: Path) -> Iterator[xr.Dataset]:
    """The file's variables. Each band of a raster is one, named `band 1`, `band 2` and so on.

    Damage that shows only when the values are read, within the block, is reported too.
    """
    is_raster = path.suffix.lower() in RASTER_SUFFIXES
    try:
        with ExitStack() as stack:
            yield _open_raster(path, stack) if is_raster else _open_netcdf(path, stack)
    except DataError:
        raise
    except (OSError, RuntimeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise DamagedFileError(
            f"{path} is truncated, damaged or not {'a raster' if is_raster else 'NetCDF'}, and "
            f"cannot be read ({cause}).",
            "Download or save it again.",
        ) from None


def _open_netcdf(path: Path, stack: ExitStack) -> xr.Dataset:
    file = stack.enter_context(path.open("rb"))
    if NEEDS_ASCII_PATHS and not str(path).isascii():
        # The NetCDF library may misspell such a path. Python opens it, and lends the bytes.
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        store = xr.backends.NetCDF4DataStore(netCDF4.Dataset("mapped", memory=content))
    else:
        store = xr.backends.NetCDF4DataStore.open(str(path.absolute()))
    stack.callback(store.close)
    # Half of `xarray.open_dataset`'s time goes on indexes, which nothing here uses.
    dataset = xr.backends.StoreBackendEntrypoint().open_dataset(
        store, mask_and_scale=False, decode_times=False, decode_timedelta=False, decode_coords=False
    )
    if file.read(3) == b"CDF" and path.stat().st_size < _least_size(dataset):
        raise DamagedFileError(
            f"{path} is truncated, and cannot be read.", "Download or save it again."
        )
    return dataset


def _least_size(dataset: xr.Dataset) -> int:
    """NetCDF-3 reads zeros past the end of a file cut short, but its least size is known.

    The header has an entry for each dimension, variable and attribute: the length of its name,
    the name and a body, each padded to four bytes. The values follow.
    """

    def entry(name: Any, body: int) -> int:
        return 4 * (1 + math.ceil(len(name) / 4) + math.ceil(body / 4))

    def attributes(attrs: dict[Any, Any]) -> int:
        size = 8
        for name, value in attrs.items():
            length = len(value) if isinstance(value, str) else np.asarray(value).nbytes
            size += entry(name, 8 + length)
        return size

    least = 24 + attributes(dataset.attrs) + sum(entry(dim, 4) for dim in dataset.dims)
    for name, variable in dataset.variables.items():
        least += entry(name, 16 + 4 * variable.ndim) + attributes(variable.attrs)
        least += variable.size if variable.dtype.kind == "O" else variable.nbytes
    return least


def _open_raster(path: Path, stack: ExitStack) -> xr.Dataset:
    """A raster laid out as a NetCDF file. Its encoding has the `pixel`'s size and `type`."""
    import rasterio  # slow to load, and most studies have no raster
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
    dataset = xr.Dataset(coords={"y": bands.y, "x": bands.x}, attrs=source.tags())
    dataset["crs"] = (), 0, {"crs_wkt": source.crs.to_wkt()}
    for index, number in enumerate(source.indexes):
        band = bands.variable[index]
        band.encoding = {"band": number}
        band.attrs = source.tags(number)
        if source.descriptions[index]:
            band.attrs["long_name"] = source.descriptions[index]
        if source.units[index]:
            band.attrs["units"] = source.units[index]
        band.attrs.update(
            scale_factor=source.scales[index], add_offset=source.offsets[index], _FillValue=np.nan
        )
        dataset[f"band {number}"] = band
    dataset.encoding = {"pixel": (source.transform.e, source.transform.a), "type": source.dtypes[0]}
    return dataset
