"""Where a variable's cells are, and when its steps are."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from cf_xarray.criteria import coordinate_criteria
from xarray.coding.times import decode_cf_datetime

from data_pipeline.errors import FileError
from data_pipeline.grids.nearest import KM_PER_DEGREE, MAX_DISTANCE_KM, on_sphere, reach_km
from data_pipeline.grids.variables import plain

# For files that do not follow the CF conventions, by cf-xarray's name for the axis.
_USUAL_NAMES = {
    "latitude": ("lat", "latitude", "lats", "xlat", "navlat"),
    "longitude": ("lon", "longitude", "lons", "long", "xlong", "navlon"),
    "Y": ("y", "northing", "rlat"),
    "X": ("x", "easting", "rlon"),
    "T": ("day", "time", "date", "days", "t", "validtime", "year"),
}
YEARS = (1800, 2500)


def find_axes(dataset: xr.Dataset) -> dict[str, list[str]]:
    """The variables that may be each axis: those that declare it, then those of a usual name."""
    declared: dict[str, list[str]] = {axis: [] for axis in _USUAL_NAMES}
    named: dict[str, list[str]] = {axis: [] for axis in _USUAL_NAMES}
    for name, values in dataset.variables.items():
        attrs = {key: text for key, text in values.attrs.items() if isinstance(text, str)}
        spelled = {plain(name), plain(attrs.get("long_name"))}
        for axis, usual in _USUAL_NAMES.items():
            if any(attrs.get(key) in texts for key, texts in coordinate_criteria[axis].items()):
                declared[axis].append(str(name))
            elif spelled.intersection(usual) or (
                axis == "T" and " since " in attrs.get("units", "")
            ):
                named[axis].append(str(name))
    return {axis: declared[axis] + named[axis] for axis in _USUAL_NAMES}


@dataclass(frozen=True, eq=False)
class GridCells:
    """The centres of a grid's cells.

    With a `crs`, `y` and `x` are its axes. Without, they are latitude and longitude (−180 to
    180), either as axes or for each cell.
    """

    dims: tuple[str, str]
    y: np.ndarray
    x: np.ndarray
    crs: Any = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.y), self.x.shape[-1]

    def degrees(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The latitude and longitude of some cells."""
        if self.y.ndim == 2:
            return self.y[rows, columns].astype(float), self.x[rows, columns].astype(float)
        if self.crs is None:
            return self.y[rows], self.x[columns]
        return self._transform(self.y[rows], self.x[columns], "INVERSE")

    def position(self, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Places in the terms of `y` and `x`."""
        return (lat, lon) if self.crs is None else self._transform(lat, lon, "FORWARD")

    def _transform(self, y: np.ndarray, x: np.ndarray, way: str) -> tuple[np.ndarray, np.ndarray]:
        import pyproj

        # Starting from the grid's own datum, PROJ never seeks a shift grid.
        to_grid = pyproj.Transformer.from_crs(self.crs.source_crs, self.crs, always_xy=True)
        # pyproj mistakes an array of one for a number, so a spare point goes along.
        across, up = to_grid.transform(np.append(x, 0), np.append(y, 0), direction=way)
        return up[:-1].reshape(y.shape), across[:-1].reshape(x.shape)

    def margins(self, lat: np.ndarray, lon: np.ndarray, km: float) -> tuple[np.ndarray, np.ndarray]:
        """How far along `y` and `x` a cell within `km` of each place can be."""
        north = np.full(len(lat), 1.01 * km / KM_PER_DEGREE)
        east = north / np.cos(np.radians(np.minimum(np.abs(lat) + north, 89)))
        if self.crs is None:
            return north, east
        moved = np.array([self.position(lat + north, lon), self.position(lat, lon + east)])
        with np.errstate(invalid="ignore"):
            up, across = 1.2 * np.hypot(*(moved - self.position(lat, lon)))
        return up, across

    def outline(self, most: int = 40) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns, each of shape (rows, columns), of cells spread from edge to edge."""
        rows, columns = (np.linspace(0, n - 1, min(n, most)).astype(int) for n in self.shape)
        return rows[:, None] + 0 * columns, columns + 0 * rows[:, None]

    def extent(self) -> str:
        """Where the grid lies, in words."""
        lat, lon = (values[np.isfinite(values)] for values in self.degrees(*self.outline()))
        return (
            f"latitudes {lat.min():.1f} to {lat.max():.1f} and "
            f"longitudes {lon.min():.1f} to {lon.max():.1f}"
        )

    def reach_km(self) -> float:
        """How far a place may be from its cell: 25 km, or a cell's diagonal on a coarser grid."""
        if self.crs is None and self.y.ndim == 1:
            return reach_km(self.y, self.x)
        rows, columns = (index.ravel() for index in self.outline())
        beside = self.degrees(np.maximum(rows - 1, 0), np.maximum(columns - 1, 0))
        chords = np.linalg.norm(
            on_sphere(*self.degrees(rows, columns)) - on_sphere(*beside), axis=1
        )
        return max(MAX_DISTANCE_KM, float(np.degrees(np.nanmedian(chords)) * KM_PER_DEGREE))


def read_cells(dataset: xr.Dataset, key: str, axes: dict[str, list[str]], path: Any) -> GridCells:
    """Each cell's own latitude and longitude if it has them, else the axes and grid mapping."""
    field = dataset.variables[key]

    def axis(*kinds: str) -> xr.Variable | None:
        found = (dataset.variables[name] for kind in kinds for name in axes[kind])
        values = next((v for v in found if v.ndim and set(v.dims) <= set(field.dims)), None)
        if values is None:
            return None
        values = values[0] if values.ndim == 3 else values  # WRF repeats them at every time
        scale, offset = values.attrs.get("scale_factor", 1), values.attrs.get("add_offset", 0)
        return values.copy(deep=False, data=values.to_numpy() * scale + offset)

    lat, lon = axis("latitude"), axis("longitude")
    if lat is not None and lon is not None and lat.ndim == lon.ndim == 2:
        dims = str(lat.dims[0]), str(lat.dims[1])
        north, east = lat.to_numpy(), lon.transpose(*dims).to_numpy()
        return GridCells(dims, np.where(abs(north) <= 90, north, np.nan), _wrapped(east))
    y, x = axis("latitude", "Y"), axis("longitude", "X")
    if y is None or x is None or y.dims == x.dims or y.ndim + x.ndim != 2:
        raise FileError(
            f"{path} has no grid for {key}: it has no latitudes and longitudes, nor x and y with a "
            "grid mapping. Save it again with one of those."
        )
    dims, up, across = (str(y.dims[0]), str(x.dims[0])), y.to_numpy(), x.to_numpy()
    if not up.size or not across.size:
        raise FileError(f"{path} has no cells. Check the crop's bounds.")
    up, across, unit = up.astype(float), across.astype(float), plain(x.attrs.get("units", ""))
    scale = 1000 if unit == "km" or unit.startswith("kilomet") else 1
    in_range = (abs(up) <= 90).all() and (abs(across) <= 360).all()
    crs = None if in_range and unit.endswith("east") else _crs(dataset, key, scale, path)
    if crs is not None and crs.is_geographic:
        return GridCells(dims, up, _wrapped(across), crs)
    if crs is not None and (lat is None or not in_range):
        scale = scale / crs.axis_info[0].unit_conversion_factor if scale > 1 else 1
        return GridCells(dims, up * scale, across * scale, crs)
    if "rlat" in dims or y.attrs.get("standard_name") == "grid_latitude":
        raise FileError(
            f"{path} is on a rotated pole, but has lost the grid mapping that says where the pole "
            "is. Save it again with its rotated_pole variable, or with lat and lon."
        )
    counters = any(len(a) > 1 and a.min() in (0, 1) for a in (up, across)) and not unit
    in_length = scale > 1 or unit in ("m", "meter", "meters", "metre", "metres")
    if not in_range or in_length or (counters and lat is None and "pixel" not in dataset.encoding):
        raise FileError(
            f"{path}: {dims[0]} runs from {up[0]:g} to {up[-1]:g} and {dims[1]} from {across[0]:g} "
            f"to {across[-1]:g}, which is not degrees, and no grid mapping gives the projection. "
            "Save it again with its grid mapping, or with lat and lon."
        )
    return GridCells(dims, up, _wrapped(across))


def _wrapped(lon: np.ndarray) -> np.ndarray:
    return np.where(lon > 180, lon - 360, lon)


def _crs(dataset: xr.Dataset, key: str, scale: float, path: Any) -> Any:
    """The projection or rotated pole, or None for plain latitude and longitude."""
    import pyproj

    own = str(dataset[key].attrs.get("grid_mapping")).partition(":")[0]
    for name in [own] if own in dataset.variables else dataset.variables:
        attrs = dict(dataset.variables[name].attrs)
        if {"grid_mapping_name", "crs_wkt", "spatial_ref"} & set(attrs):
            try:
                for shift in {"false_easting", "false_northing"} & set(attrs):
                    attrs[shift] = float(attrs[shift]) * scale  # CF gives it in the axes' unit
                crs = pyproj.CRS(pyproj.CRS.from_cf(attrs).to_wkt()).to_2d()
            except (pyproj.exceptions.CRSError, KeyError) as error:
                raise FileError(
                    f"{path}: the grid mapping {name} ({attrs.get('grid_mapping_name')}) is "
                    f"incomplete or unknown: {error}. Save the file again with lat and lon."
                ) from None
            crs = crs.source_crs if crs.is_bound and crs.source_crs else crs
            return crs if crs.is_projected or crs.is_derived else None
    return None


def calendar_of(dataset: xr.Dataset, name: str) -> str:
    """The calendar that a time axis states, or else the file, as CF spells it."""
    attrs = [*dataset.variables[name].attrs.items(), *dataset.attrs.items()]
    stated = (text for key, text in attrs if plain(key) in ("calendar", "calendartype"))
    calendar = str(next(stated, "standard")).strip().lower()
    return f"{calendar}_day" if calendar.isdigit() else calendar


def read_steps(dataset: xr.Dataset, name: str, path: Any) -> pd.DataFrame | None:
    """When each step of a time axis is, in the file's own calendar; None if it has no dates.

    A step with bounds is dated by its middle, wherever its stamp is. Columns: `label`, `month`
    (0 for a span of several), `day`, `first_year`, `last_year`, `length` in days (NaN without
    bounds), the `end_hour` of its bounds, and whether they `moved` it off its stamp's day. Bounds
    from one July to a later July, as climatologies have, give the month July.
    """
    time = dataset.variables[name]
    numbers = time.to_numpy().ravel()
    units = re.sub("(?i) since ", " since ", str(time.attrs.get("units", "")))
    if numbers.dtype.kind in "iuf" and " since " not in units:
        if not len(numbers) or not ((numbers >= YEARS[0]) & (numbers <= YEARS[1])).all():
            return None
        years = numbers.astype(int)
        when = {"label": years.astype(str), "first_year": years, "last_year": years}
        monthly = len(years) > 1 and np.allclose(np.diff(numbers), 1 / 12, rtol=0.15)
        month = (numbers % 1 * 12 + 1.1).astype(int) if monthly else 0
        return pd.DataFrame(when).assign(
            month=month, day=0, length=365.0, end_hour=np.nan, moved=False
        )
    # Programs that edit a file often keep its bounds, but drop the attribute that names them.
    names = [time.attrs.get("bounds"), time.attrs.get("climatology")] + [
        key
        for key, values in dataset.variables.items()
        if re.search("bnd|bound", str(key)) and values.shape == (*time.shape, 2)
        if values.dims[:-1] == time.dims and (time.ndim or name in str(key))
    ]
    bounds = next((dataset.variables[n] for n in names if n in dataset.variables), None)
    calendar = calendar_of(dataset, name)
    try:
        stamp = start = middle = end = _decoded(numbers, units, calendar)
        length = end_hour = np.full(len(numbers), np.nan)
        if bounds is not None and bounds.notnull().all():
            own = str(bounds.attrs.get("units"))
            units = own if " since " in own else units
            pairs = bounds.transpose(*time.dims, ...).to_numpy().reshape(len(numbers), 2)
            start, end = (_decoded(edge, units, calendar) for edge in np.sort(pairs).T)
            if ((stamp < start) | (stamp > end)).any():
                raise FileError(
                    f"{path}: some dates in {name} lie outside their own bounds, so either could "
                    "be meant. Correct the bounds, or drop them."
                )
            length = ((end - start) / pd.Timedelta(days=1)).to_numpy().astype(float)
            end_hour = np.where(length > 0, end.hour, np.nan)
            end = end - pd.to_timedelta((length > 0).astype(int), "s")
            middle = start + (end - start) / 2
    except (ValueError, OverflowError, TypeError) as error:
        if isinstance(error, FileError):
            raise
        return None
    long = length > 32
    month = np.where(long, np.where(start.month == end.month, start.month, 0), middle.month)
    parts = np.array([middle.year, middle.month, middle.day], int)
    first_year, last_year = np.where(long, [start.year, end.year], parts[0])
    return pd.DataFrame(
        {
            "label": [f"{y:04d}-{m:02d}-{d:02d}" for y, m, d in parts.T.tolist()],
            "first_year": first_year,
            "last_year": last_year,
            "month": month,
            "day": parts[2],
            "length": length,
            "end_hour": end_hour,
            "moved": parts[2] != stamp.day,
        }
    )


def _decoded(numbers: np.ndarray, units: str, calendar: str) -> Any:
    """A DatetimeIndex or, in another calendar, a CFTimeIndex."""
    if numbers.dtype.kind in "OUS":
        return pd.DatetimeIndex(np.array([text[:10] for text in numbers.astype(str)], "M8[D]"))
    if not np.isfinite(numbers).all():
        raise ValueError
    # A day is the file's own, not Greenwich's, and a stamp a second short of midnight means it.
    units, numbers = re.sub(r"(:[\d.]+) ?[+-][\d:]+$", r"\1", units.strip()), numbers.round(4)
    # Whole months only have a length in a year of twelve equal ones.
    if counted := re.search(r"(month|year)s? since (\d+-\d+)(?:-(\d+))?", units.lower()):
        numbers = numbers * (30.0 if counted[1] == "month" else 360.0)
        units, calendar = f"days since {counted[2]}-{min(int(counted[3] or 1), 30)}", "360_day"
    with warnings.catch_warnings(action="ignore"):
        dates = decode_cf_datetime(numbers, units, calendar)
    return pd.DatetimeIndex(dates) if dates.dtype.kind == "M" else xr.CFTimeIndex(dates)
