"""What a weather file holds: its variables, coordinates and dates, without reading values."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from data_pipeline.covariates import COVARIATES
from data_pipeline.errors import DataError, FileError
from data_pipeline.monitors.layouts import plain

MAX_GRID_CELLS = 30_000_000
MAX_DAYS = 40_000
_AXES = {
    "lat": ("lat", "latitude", "lats", "y", "degreesnorth"),
    "lon": ("lon", "longitude", "lons", "long", "x", "degreeseast"),
    "day": ("day", "time", "date", "days", "t", "validtime"),
}
_MEANINGS = {
    plain(alias): variable.name
    for variable in COVARIATES.values()
    for alias in (variable.name, variable.label, *variable.aliases)
}
_SHARED_NAMES = ("airtemperature", "relativehumidity")


@dataclass(frozen=True, eq=False)
class WeatherGrid:
    """One variable of one file."""

    path: Path
    key: str
    """Its name in the file."""
    variable: str
    dims: dict[str, str]
    """The file's dimension for "lat", "lon" and, unless the file is one bare day, "day"."""
    lat: np.ndarray
    lon: np.ndarray
    dates: np.ndarray
    provisional: np.ndarray
    """For each date, whether gridMET may still revise it."""
    title: str


@contextmanager
def open_raw(path: Path) -> Iterator[xr.Dataset]:
    """A NetCDF file, lazily and with its values still packed."""
    try:
        with xr.open_dataset(path, engine="netcdf4", decode_cf=False, cache=False) as dataset:
            yield dataset
    except DataError:
        raise
    except (OSError, RuntimeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FileError(
            f"{path} is truncated, damaged or not NetCDF ({cause}). Download or save it again."
        ) from None


def describe(path: Path) -> list[WeatherGrid]:
    """The gridMET variables in a file; none if it holds something else."""
    with open_raw(path) as dataset:
        _check_whole(dataset, path)
        fields = [str(key) for key, field in dataset.data_vars.items() if field.ndim >= 2]
        fields = [key for key in fields if not key.endswith(("_bnds", "_bounds"))]
        named = {key: _identify(dataset[key], path, alone=len(fields) == 1) for key in fields}
        return [_grid(dataset, key, name, path) for key, name in named.items() if name]


def _identify(field: xr.DataArray, path: Path, alone: bool) -> str | None:
    """Which variable a field is: by its names and description, and only then by the file's name."""
    texts = [field.name, *map(field.attrs.get, ("long_name", "standard_name", "description"))]
    spelled = {plain(re.sub(r"\(.*\)", "", str(text))) for text in texts}
    found = {_MEANINGS[text] for text in spelled if text in _MEANINGS}
    if not found and alone:
        words = re.findall(r"[a-z]+", path.stem.lower())
        found = {_MEANINGS[word] for word in words if word in _MEANINGS}
    if len(found) > 1 or (not found and spelled.intersection(_SHARED_NAMES)):
        doubt = f"is labelled both {' and '.join(sorted(found))}" if found else "is unlabelled"
        raise FileError(
            f"{path}: {field.name} {doubt}, so it could be the daily maximum or minimum. Set its "
            "name and long_name to its gridMET name, such as tmmx or tmmn."
        )
    return found.pop() if found else None


def _grid(dataset: xr.Dataset, key: str, variable: str, path: Path) -> WeatherGrid:
    axes = {axis: _axis(dataset, key, axis, path) for axis in _AXES}
    dims = {axis: str(values.dims[0]) for axis, values in axes.items() if values.ndim}
    dims = {axis: dim for axis, dim in dims.items() if dim in dataset[key].dims}
    _check_shape(dataset[key], dims, path)
    dates = _dates(axes["day"], path, _text_packing(dataset[key]))
    if fault := _text_packing(dataset[key]):
        raise FileError(f"{path}:{fault} Crop the original again, keeping its attributes.")
    lat, lon = _degrees(axes["lat"], 90, path), _degrees(axes["lon"], 360, path)
    lon = np.where(lon > 180, lon - 360, lon)
    provisional = _provisional(dates, dataset.attrs.get("last_permanent_slice"))
    title = str(dataset.attrs.get("title", "")).strip()
    return WeatherGrid(path, key, variable, dims, lat, lon, dates, provisional, title)


def _axis(dataset: xr.Dataset, key: str, axis: str, path: Path) -> xr.Variable:
    dims = set(dataset[key].dims)
    for alias in _AXES[axis]:
        for name, values in dataset.variables.items():
            names = (name, *map(values.attrs.get, ("standard_name", "long_name", "units")))
            along = values.ndim == 1 and values.dims[0] in dims
            if alias in map(plain, names) and (along or (axis == "day" and values.size == 1)):
                return values
    what = {"lat": "latitudes", "lon": "longitudes", "day": "dates"}[axis]
    raise FileError(
        f"{path} has no {what} for {key}. It needs one-dimensional lat, lon and day (or time) "
        "coordinates: save it again with them."
    )


def _check_shape(field: xr.DataArray, dims: dict[str, str], path: Path) -> None:
    extra = [str(dim) for dim, size in field.sizes.items() if dim not in dims.values() and size > 1]
    if extra or len(set(dims.values())) < len(dims):
        raise FileError(
            f"{path}: {field.name} has the dimensions {', '.join(map(str, field.dims))}. "
            "Reduce it to a grid of day, lat and lon."
        )
    cells = field.sizes[dims["lat"]] * field.sizes[dims["lon"]]
    if cells > MAX_GRID_CELLS or field.size > cells * MAX_DAYS:
        raise FileError(
            f"{path} is past the limit of {MAX_GRID_CELLS:,} cells and {MAX_DAYS:,} days in a "
            "weather file. Crop or split it."
        )
    if not field.size:
        raise FileError(f"{path} has no cells or no days. Check the crop's bounds and dates.")


def _check_whole(dataset: xr.Dataset, path: Path) -> None:
    """NetCDF-3 reads zeros past the end of a file cut short, but its least size is known."""

    def entry(name: Any, size: int) -> int:
        return sum(-(-part // 4) * 4 for part in (4, len(name), size))

    def attributes(attrs: dict[Any, Any]) -> int:
        sizes = {
            k: len(v) if isinstance(v, str) else np.asarray(v).nbytes for k, v in attrs.items()
        }
        return 8 + sum(entry(name, 8 + size) for name, size in sizes.items())

    with path.open("rb") as file:
        if file.read(3) != b"CDF":
            return
    least = 24 + attributes(dataset.attrs) + sum(entry(dim, 4) for dim in dataset.dims)
    for name, values in dataset.variables.items():
        least += entry(name, 16 + 4 * values.ndim) + attributes(values.attrs) + values.nbytes
    if path.stat().st_size < least:
        raise FileError(f"{path} is truncated. Download or save it again.")


def _text_packing(field: xr.DataArray) -> str:
    if any(isinstance(field.attrs.get(name), str) for name in ("scale_factor", "add_offset")):
        return " Its scale and offset are stored as text, so its values cannot be trusted."
    return ""


def _dates(time: xr.Variable, path: Path, other_fault: str) -> np.ndarray:
    try:
        with warnings.catch_warnings(action="ignore"):
            decoded = xr.decode_cf(xr.Dataset({"stamp": time}))["stamp"].to_numpy().ravel()
        if decoded.dtype.kind not in "MOU":
            raise ValueError
        dates = np.array([str(stamp)[:10] for stamp in decoded], "datetime64[D]")
    except (ValueError, OverflowError):
        raise FileError(
            f"{path} has no dates: the units of its time axis are {time.attrs.get('units')!r}, "
            f"not like 'days since 1900-01-01'.{other_fault} Crop the original again, keeping "
            "its time axis."
        ) from None
    if len(np.unique(dates)) < len(dates) or np.isnat(dates).any():
        raise FileError(f"{path} has repeated or empty dates. Give it one time step for each day.")
    return dates


def _degrees(axis: xr.Variable, limit: float, path: Path) -> np.ndarray:
    values = axis.to_numpy().astype(float)
    indices = len(values) > 1 and values.min() in (0, 1) and "units" not in axis.attrs
    if indices or not (np.abs(values) <= limit).all():
        raise FileError(
            f"{path}: {axis.dims[0]} runs from {values[0]:g} to {values[-1]:g}, which is not "
            "degrees. Use a file on a latitude-longitude grid, not a projected one."
        )
    return values


def _provisional(dates: np.ndarray, last_permanent: Any) -> np.ndarray:
    """The attribute is a 1-based day of the file's (last) year."""
    day = re.fullmatch(r"\s*(\d{1,3})(\.0*)?\s*", str(last_permanent))
    if not day:
        return np.zeros(len(dates), bool)
    return dates >= dates.max().astype("datetime64[Y]") + np.timedelta64(int(day[1]), "D")
