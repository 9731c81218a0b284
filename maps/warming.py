"""Sampling a field of temperature change, such as a downscaled climate projection."""

import calendar
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyproj
import xarray as xr
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from maps.errors import MapError
from maps.warming_files import TEMPERATURES, WarmingLayer, open_layers

_LARGEST_CHANGE = 15.0  # °C
_NEAR_KM = 25.0
_ISLAND_KM = 200.0
_ISLAND_SHARE = 0.01
_EARTH_KM = 6371.0
_MOST_CELLS_ACROSS = 800
_CELSIUS = {"", "1", "k", "kelvin", "c", "celsius", "centigrade"}
_FAHRENHEIT = {"f", "fahrenheit"}


def read_warming(
    path: str | Path, lat: ArrayLike, lon: ArrayLike, months: Sequence[int]
) -> dict[str, np.ndarray]:
    """Return the change in `tmmx` and `tmmn`, in °C, each of shape (months, points).

    The file is a NetCDF or GeoTIFF, by month or for the season, for both temperatures or for
    each. A point takes the nearest cell that has a value.
    """
    path = Path(path).expanduser()
    lat, lon = np.ravel(lat).astype(float), np.ravel(lon).astype(float)
    with open_layers(path, months) as layers:
        sampler = _Sampler(lat, lon, path)
        values = {
            (layer.temperature, layer.month): _in_celsius(sampler.sample(layer), layer, path)
            for layer in layers
        }
    _refuse_absolute(np.array(list(values.values())), path)
    return {
        name: np.array([_pick(values, name, month, path) for month in months])
        for name in TEMPERATURES
    }


def _pick(
    values: dict[tuple[str | None, int | None], np.ndarray], name: str, month: int, path: Path
) -> np.ndarray:
    for key in ((name, month), (name, None), (None, month), (None, None)):
        if key in values:
            return values[key]
    if not {name, None} & {temperature for temperature, _ in values}:
        raise MapError(
            f"{path} has a change for one temperature and none for {name}. Add {name}, "
            "or name the field `warming` to apply it to both."
        )
    raise MapError(
        f"{path} has no {name} change for {calendar.month_name[month]}. "
        "Give every month of the season, or one field for all of it."
    )


def _in_celsius(values: np.ndarray, layer: WarmingLayer, path: Path) -> np.ndarray:
    """Convert a difference, which takes no offset, and drop single precision's last digits."""
    units = str(layer.field.attrs.get("units", ""))
    key = re.sub(r"delta|degrees?|deg|[^a-z1%]", "", units.lower())
    if key not in _CELSIUS | _FAHRENHEIT or ("deg" not in units and key == "" and units.strip()):
        raise MapError(f"{path} is in {units!r}, not a temperature change in K, °C or °F.")
    return np.round(values / 1.8 if key in _FAHRENHEIT else values, 5)


def _refuse_absolute(values: np.ndarray, path: Path) -> None:
    if np.abs(values).max() > _LARGEST_CHANGE:
        raise MapError(
            f"{path} runs from {values.min():.1f} to {values.max():.1f} over the region, which "
            f"looks like absolute temperatures or an undeclared fill value: a change is at most "
            f"{_LARGEST_CHANGE:g} °C. Subtract the baseline period and give the difference."
        )


class _Sampler:
    """Finds each point's nearest cell with a value, once for all layers with the same cells."""

    def __init__(self, lat: np.ndarray, lon: np.ndarray, path: Path) -> None:
        self.lat, self.lon, self.path = lat, lon, path
        self.cells = np.empty(0)
        self.nearest = np.empty(0, dtype=int)

    def sample(self, layer: WarmingLayer) -> np.ndarray:
        field = self._crop(layer)
        values = field.to_numpy().astype(float)
        lat, lon = _cell_degrees(field, layer.crs)
        centres = _on_sphere(lat, lon)
        filled = np.isfinite(values) & np.isfinite(centres).all(axis=-1)
        if not np.array_equal(centres[filled], self.cells):
            self.cells = centres[filled]
            self.nearest = self._search(max(_NEAR_KM, _diagonal(centres)))
        return values[filled][self.nearest]

    def _crop(self, layer: WarmingLayer) -> xr.DataArray:
        """Keep the cells near the points, and no more of them than a 20 km map can use."""
        field = layer.field
        if layer.crs is None:
            return field
        to_file = pyproj.Transformer.from_crs(4326, layer.crs, always_xy=True)
        x, y = to_file.transform(list(self.lon), list(self.lat))
        across = field["x"].to_numpy()
        if layer.crs.is_geographic:
            across = (across + 180) % 360 - 180
        margin = 3.0 if layer.crs.is_geographic else 3e5
        return field.isel(x=_span(across, x, margin), y=_span(field["y"].to_numpy(), y, margin))

    def _search(self, limit_km: float) -> np.ndarray:
        distance, nearest = KDTree(self.cells).query(_on_sphere(self.lat, self.lon))
        missed = distance > limit_km
        if missed.mean() > _ISLAND_SHARE or distance.max() > max(limit_km, _ISLAND_KM):
            worst = np.argmax(distance)
            raise MapError(
                f"{self.path} misses the region: it has no value within {limit_km:.0f} km of "
                f"{missed.sum():,} of the {missed.size:,} places to map, such as latitude "
                f"{self.lat[worst]:.2f}, longitude {self.lon[worst]:.2f}. Give a file that "
                "covers the region, or a smaller --region."
            )
        return nearest


def _span(axis: np.ndarray, wanted: list[float], margin: float) -> np.ndarray:
    margin += 2 * np.median(np.abs(np.diff(axis))) if axis.size > 1 else 0
    inside = np.flatnonzero((axis >= min(wanted) - margin) & (axis <= max(wanted) + margin))
    inside = inside[:: inside.size // _MOST_CELLS_ACROSS + 1]
    return inside if inside.size else np.array([0])


def _cell_degrees(field: xr.DataArray, crs: pyproj.CRS | None) -> tuple[np.ndarray, np.ndarray]:
    if crs is None:
        return field["lat"].to_numpy(), field["lon"].to_numpy()
    x, y = np.meshgrid(field["x"].to_numpy().astype(float), field["y"].to_numpy().astype(float))
    if crs.is_geographic or x.size == 1:
        return (y, x) if crs.is_geographic else (y * np.nan, x * np.nan)
    lon, lat = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y)
    return lat, lon


def _on_sphere(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Return points in three dimensions, in km, so that straight lines measure distance."""
    lat, lon = np.radians(lat), np.radians(lon)
    return _EARTH_KM * np.stack(
        [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1
    )


def _diagonal(centres: np.ndarray) -> float:
    steps = np.linalg.norm(centres[1:, 1:] - centres[:-1, :-1], axis=-1)
    steps = steps[np.isfinite(steps)]
    return float(np.median(steps)) if steps.size else 0.0
