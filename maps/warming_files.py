"""Taking a NetCDF or GeoTIFF of temperature change apart into labelled two-dimensional layers."""

import calendar
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyproj
import rasterio
import rioxarray
import xarray as xr

from maps.errors import MapError
from maps.projection import albers

TEMPERATURES = {
    "tmmx": r"tmmx|max|(?<![a-z])tx(?![a-z])",
    "tmmn": r"tmmn|min|(?<![a-z])tn(?![a-z])",
}
_BOTH = r"warming|tas$|tmean|tavg|t2m"
_AXES = {
    "lat": {"lat", "latitude", "xlat", "nav_lat", "degrees_north"},
    "lon": {"lon", "long", "longitude", "xlong", "nav_lon", "degrees_east"},
    "y": {"y", "northing", "projection_y_coordinate"},
    "x": {"x", "easting", "projection_x_coordinate"},
}


@dataclass(frozen=True)
class WarmingLayer:
    """One field over (y, x), for one temperature and month or, where those are None, for all.

    With a `crs` the field has 1-D `x` and `y`; without, 2-D `lat` and `lon`.
    """

    field: xr.DataArray
    crs: pyproj.CRS | None
    temperature: str | None
    month: int | None


@contextmanager
def open_layers(path: Path, months: Sequence[int]) -> Iterator[list[WarmingLayer]]:
    """Yield a file's layers, whose values stay on disk until they are asked for."""
    if not path.is_file():
        raise MapError(f"The warming file {path} does not exist. Give a NetCDF or GeoTIFF file.")
    albers()
    try:
        if path.suffix.lower() in {".tif", ".tiff", ".geotiff"}:
            with _open_geotiff(path) as bands:
                yield _distinct(_band_layers(bands, months, path), path)
        else:
            with _open_netcdf(path) as dataset:
                yield _distinct(_netcdf_layers(dataset, months, path), path)
    except (OSError, RuntimeError, IndexError, ValueError, rasterio.errors.RasterioError) as error:
        raise MapError(
            f"{path} cannot be read as NetCDF (.nc) or GeoTIFF (.tif), or is cut short: {error}"
        ) from error


def _distinct(layers: list[WarmingLayer], path: Path) -> list[WarmingLayer]:
    if len({(layer.temperature, layer.month) for layer in layers}) < len(layers):
        raise MapError(
            f"{path} has {len(layers)} fields, and several for the same month and temperature. "
            "Average over years and models first, and name the fields tmmx and tmmn, or warming."
        )
    return layers


def _temperature_in(label: object) -> str | None:
    text = str(label).lower().replace("warming", "").replace("minus", "")
    found = [name for name, pattern in TEMPERATURES.items() if re.search(pattern, text)]
    return found[0] if len(found) == 1 else None


def _month_in(label: object) -> int | None:
    words = re.findall(r"[a-z]+|\d+", str(label).lower())
    named = [
        month
        for month in range(1, 13)
        if {calendar.month_name[month].lower(), calendar.month_abbr[month].lower()} & set(words)
    ]
    return named[0] if len(named) == 1 else None


def _months_by_position(count: int, months: Sequence[int], what: str) -> list[int | None]:
    if count == 1:
        return [None]
    if count == 12:
        return list(range(1, 13))
    if count == len(months) and count != 2:
        return list(months)
    raise MapError(
        f"{what} has {count} unlabelled layers. Give 1, 12 (January first) or one for each month "
        "of the season, or label them with the month and temperature, as in 'tmmx July'."
    )


def _open_netcdf(path: Path) -> xr.Dataset:
    with path.open("rb") as file:
        is_classic = file.read(4) in (b"CDF\x01", b"CDF\x02")
    if is_classic:
        # netCDF4 reads the lost end of a classic file as zeros, where scipy refuses the file.
        return xr.open_dataset(path, engine="scipy", decode_times=False, mmap=False)
    return xr.open_dataset(path, engine="netcdf4", decode_times=False)


def _open_geotiff(path: Path) -> xr.DataArray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        bands = rioxarray.open_rasterio(path, mask_and_scale=True, cache=False)
    assert isinstance(bands, xr.DataArray)
    return bands


def _band_layers(bands: xr.DataArray, months: Sequence[int], path: Path) -> list[WarmingLayer]:
    if bands.rio.crs is None or "x" not in bands.coords:
        raise MapError(f"{path} is not a north-up raster with a coordinate system. Save it as one.")
    crs, count = pyproj.CRS(bands.rio.crs), bands.sizes["band"]
    labels = np.broadcast_to(bands.attrs.get("long_name", ""), count)
    units = np.broadcast_to(bands.attrs.get("units", ""), count)
    temperatures = [_temperature_in(label) for label in labels]
    layers = []
    for temperature in dict.fromkeys(temperatures):
        own = [band for band in range(count) if temperatures[band] == temperature]
        named = [_month_in(labels[band]) for band in own]
        when = named if all(named) else _months_by_position(len(own), months, str(path))
        for band, month in zip(own, when, strict=True):
            field = bands.isel(band=band).assign_attrs(units=units[band])
            layers.append(WarmingLayer(field, crs, temperature, month))
    return layers


def _netcdf_layers(dataset: xr.Dataset, months: Sequence[int], path: Path) -> list[WarmingLayer]:
    dataset, crs = _located(dataset, path)
    fields = {str(name): var for name, var in dataset.items() if {"y", "x"} <= set(var.dims)}
    chosen = (
        [name for name in fields if _temperature_in(name)]
        or [name for name in fields if re.search(_BOTH, name.lower())]
        or list(fields)
    )
    if not chosen or (len(chosen) > 1 and not all(map(_temperature_in, chosen))):
        raise MapError(
            f"Cannot tell which variable of {path} is the warming (found: {', '.join(fields)}). "
            "Name it `warming`, or give two named `tmmx` and `tmmn`."
        )
    return [
        WarmingLayer(field.transpose("y", "x"), crs, temperature, month)
        for name in chosen
        for temperature, series in _by_temperature(fields[name])
        for month, field in _by_month(series, months, f"{name} in {path}")
    ]


def _located(dataset: xr.Dataset, path: Path) -> tuple[xr.Dataset, pyproj.CRS | None]:
    """Rename the spatial dimensions to y and x, and find what their coordinates mean."""
    lat, lon, y, x = (_find_axis(dataset, _AXES[axis]) for axis in ("lat", "lon", "y", "x"))
    if lat is not None and lon is not None and lat.ndim == 2:
        dataset = dataset.drop_vars([lat.name, lon.name])
        dataset = dataset.assign_coords(lat=lat.variable, lon=lon.variable)
        return _renamed(dataset, *lat.dims), None
    in_degrees = lat is not None and lon is not None
    y, x = (lat, lon) if in_degrees else (y, x)
    crs = pyproj.CRS(4326) if in_degrees else _grid_mapping(dataset)
    if y is None or x is None or crs is None or y.ndim != 1 or y.dims == x.dims:
        raise MapError(
            f"{path} has no grid of latitude and longitude, nor x and y with a grid mapping. "
            "Save it with one of those."
        )
    dataset = _renamed(dataset.drop_vars([y.name, x.name]), *y.dims, *x.dims)
    scale = 1000 if x.attrs.get("units") == "km" else 1
    return dataset.assign_coords(y=y.to_numpy() * scale, x=x.to_numpy() * scale), crs


def _renamed(dataset: xr.Dataset, *dims: object) -> xr.Dataset:
    names = {old: new for old, new in zip(dims, ("y", "x"), strict=True) if old != new}
    return dataset.drop_vars(["y", "x"], errors="ignore").rename(names)


def _find_axis(dataset: xr.Dataset, spellings: set[str]) -> xr.DataArray | None:
    for name, variable in dataset.variables.items():
        labels = (name, variable.attrs.get("standard_name"), variable.attrs.get("units"))
        is_bounds = re.search("bnds|bounds", str(name))
        if variable.ndim and not is_bounds and {str(text).lower() for text in labels} & spellings:
            return dataset[name]
    return None


def _grid_mapping(dataset: xr.Dataset) -> pyproj.CRS | None:
    for variable in dataset.variables.values():
        if {"grid_mapping_name", "crs_wkt", "spatial_ref"} & set(variable.attrs):
            return pyproj.CRS.from_cf(variable.attrs)
    return None


def _by_temperature(field: xr.DataArray) -> list[tuple[str | None, xr.DataArray]]:
    for dim in field.dims:
        if field[dim].dtype.kind in "OUS" and all(map(_temperature_in, field[dim].values)):
            labels = enumerate(field[dim].values)
            return [(_temperature_in(label), field.isel({dim: at})) for at, label in labels]
    return [(_temperature_in(field.name), field)]


def _by_month(
    field: xr.DataArray, months: Sequence[int], what: str
) -> list[tuple[int | None, xr.DataArray]]:
    extra = [dim for dim in field.dims if dim not in ("y", "x")]
    lone = [dim for dim in extra if field.sizes[dim] == 1 and str(dim).lower() != "month"]
    field, extra = field.squeeze(lone), [dim for dim in extra if dim not in lone]
    if not extra:
        return [(None, field)]
    if len(extra) > 1 or not re.search(r"mon|time|date|band|^z$|^t$", str(extra[0]).lower()):
        raise MapError(
            f"{what} varies over {', '.join(map(str, extra))}. "
            "Select or average until only the month, if anything, is left."
        )
    steps = field[extra[0]]
    when = _stated_months(steps) or _months_by_position(steps.size, months, what)
    return [(month, field.isel({extra[0]: at})) for at, month in enumerate(when)]


def _stated_months(steps: xr.DataArray) -> list[int | None] | None:
    if "since" in str(steps.attrs.get("units", "")) and "month" not in steps.attrs["units"]:
        dates = xr.decode_cf(xr.Dataset({"date": ("step", steps.values, steps.attrs)}))["date"]
        return [int(month) for month in dates.dt.month]
    if steps.dtype.kind in "OUS":
        named = [int(text) if str(text).isdigit() else _month_in(text) for text in steps.values]
        return named if all(named) else None
    if "mon" in str(steps.name).lower() and np.isin(steps, range(1, 13)).all():
        return [int(month) for month in steps.values]
    return None
