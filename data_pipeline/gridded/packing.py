"""From the numbers stored in a weather file to values in users' units."""

import netCDF4
import numpy as np
import xarray as xr

from data_pipeline.covariates import COVARIATES, KELVIN
from data_pipeline.errors import FileError
from data_pipeline.gridded.grids import WeatherGrid
from data_pipeline.monitors.layouts import plain

MAX_IMPOSSIBLE_SHARE = 0.01
# For each of users' units: what a file may call a unit, and its (scale, offset).
_CONVERSIONS: dict[str, dict[tuple[str, ...], tuple[float, float]]] = {
    "°C": {
        ("k", "kelvin", "kelvins"): (1, -KELVIN),
        ("c", "celsius", "centigrade"): (1, 0),
        ("f", "fahrenheit"): (5 / 9, -160 / 9),
    },
    "%": {("percent", "percentage", "pct"): (1, 0), ("1", "fraction"): (100, 0)},
    "kg/kg": {("kgkg", "kgkg1", "1", "massfraction"): (1, 0), ("gkg", "gkg1"): (0.001, 0)},
    "kPa": {("kpa",): (1, 0), ("hpa", "mb"): (0.1, 0), ("pa",): (0.001, 0)},
    "W/m²": {("wm2", "wm"): (1, 0)},
    "m/s": {("ms", "ms1"): (1, 0)},
    "mm": {("mm", "mmday", "mmday1", "mmd", "kgm2"): (1, 0), ("in", "inches"): (25.4, 0)},
}


def fill_values(field: xr.DataArray) -> np.ndarray:
    """The stored numbers that mean "no data". Never empty."""
    given = [field.attrs[name] for name in ("_FillValue", "missing_value") if name in field.attrs]
    given = [value for item in given if not isinstance(item, str) for value in np.ravel(item)]
    default = netCDF4.default_fillvals[field.dtype.str[1:]]
    usable = [value for value in given if field.dtype.kind == "f" or np.isfinite(value)]
    return np.unique([np.asarray(value).astype(field.dtype) for value in usable or [default]])


def holds_data(stored: np.ndarray, fills: np.ndarray) -> np.ndarray:
    """Whether each stored number is a value."""
    valid = stored != fills[0]
    for fill in fills[1:]:
        valid &= stored != fill
    return valid & np.isfinite(stored) if stored.dtype.kind == "f" else valid


def unpack(stored: np.ndarray, field: xr.DataArray, grid: WeatherGrid) -> np.ndarray:
    """float32 values in users' units. A rare impossible one is NaN; many are refused."""
    if stored.dtype.kind == "i" and str(field.attrs.get("_Unsigned")).lower() == "true":
        stored = stored.view(stored.dtype.str.replace("i", "u"))
    values = np.multiply(stored, field.attrs.get("scale_factor", 1), dtype=float)
    values += field.attrs.get("add_offset", 0)
    unit = str(field.attrs.get("units", ""))
    scale, offset = _conversion(unit, values, grid)
    converted = np.empty(len(values), np.float32)
    np.add(values if scale == 1 else values * scale, offset, out=converted)
    variable = COVARIATES[grid.variable]
    impossible = (converted < variable.limits[0] - 1e-6) | (converted > variable.limits[1])
    if np.count_nonzero(impossible) > MAX_IMPOSSIBLE_SHARE * len(values):
        raise FileError(
            f"{grid.path} has {grid.variable} values such as {values[impossible][0]:.6g} (units: "
            f"{unit or 'none given'}), impossible for {variable.label}. Its unit or packing is "
            "wrong, as when converted values are saved with the original's attributes. Correct "
            "them, or use the original file."
        )
    converted[impossible] = np.nan
    return converted


def _conversion(unit: str, values: np.ndarray, grid: WeatherGrid) -> tuple[float, float]:
    wanted = COVARIATES[grid.variable].unit
    name = plain(unit).removeprefix("degrees").removeprefix("degree").removeprefix("deg")
    if name in ("", "unknown"):
        # Air in kelvin and air in °C cannot be mistaken for each other.
        return (1, -KELVIN) if wanted == "°C" and len(values) and values.mean() > 150 else (1, 0)
    for names, conversion in _CONVERSIONS[wanted].items():
        if name in names:
            return conversion
    raise FileError(
        f"{grid.path} gives {grid.variable} in {unit!r}, which is not understood. "
        f"Convert it to {wanted} and set its units attribute."
    )
