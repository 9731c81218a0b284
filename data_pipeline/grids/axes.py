"""Where a variable's cells are, and when its steps are.

cf-xarray says which attributes declare an axis, pyproj reads grid mappings, and xarray turns
numbers into dates. The rest is for what users' files have and those libraries pass over or refuse:
axes known only by names such as XLAT, "months since", bounds that no attribute names, and days in
a time zone, which xarray would move to Greenwich's.
"""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyproj
import xarray as xr
from cf_xarray.criteria import coordinate_criteria
from xarray.coding.times import decode_cf_datetime

from data_pipeline.errors import FileError
from data_pipeline.grids.nearest import KM_PER_DEGREE, MAX_DISTANCE_KM, chord_km, reach_km
from data_pipeline.tables.specs import alphanumeric

FIRST_YEAR = 1800
LAST_YEAR = 2500
"""A time axis of bare numbers between these is taken for years."""
OUTLINE_CELLS = 40

_USUAL_NAMES = {
    "latitude": ("lat", "latitude", "lats", "xlat", "navlat"),
    "longitude": ("lon", "longitude", "lons", "long", "xlong", "navlon"),
    "Y": ("y", "northing", "rlat"),
    "X": ("x", "easting", "rlon"),
    "T": ("day", "time", "date", "days", "t", "validtime", "year"),
}
"""For files that do not follow the CF conventions, by cf-xarray's name for the axis."""


def find_axes(dataset: xr.Dataset) -> dict[str, list[str]]:
    """The variables that may be each axis: those that declare it, then those of a usual name."""
    axes = {}
    for axis, usual_names in _USUAL_NAMES.items():
        criteria = coordinate_criteria[axis].items()
        declared = []
        named = []
        for name, variable in dataset.variables.items():
            attrs = variable.attrs
            labels = {alphanumeric(str(text)) for text in (name, attrs.get("long_name"))}
            counts_time = axis == "T" and " since " in str(attrs.get("units"))
            if any(str(attrs.get(key)) in texts for key, texts in criteria):
                declared.append(str(name))
            elif counts_time or labels.intersection(usual_names):
                named.append(str(name))
        axes[axis] = declared + named
    return axes


@dataclass(frozen=True, eq=False)
class GridCells:
    """The centres of a grid's cells.

    With a `crs`, `y` and `x` are its axes. Without, they are latitude and longitude (−180 to
    180), either as axes or for each cell.
    """

    dims: tuple[Any, ...]
    """The file's dimensions for rows and for columns."""
    y: np.ndarray
    x: np.ndarray
    crs: Any = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.y), self.x.shape[-1]

    def degrees(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The latitude and longitude of some cells."""
        if self.y.ndim == 2:
            at = (rows, columns)
            return self.y[at].astype(float), self.x[at].astype(float)
        return self._transform(self.y[rows], self.x[columns], "INVERSE")

    def position(self, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Places in the terms of `y` and `x`."""
        return self._transform(lat, lon, "FORWARD")

    def margins(self, lat: np.ndarray, lon: np.ndarray, km: float) -> tuple[np.ndarray, np.ndarray]:
        """How far along `y` and `x` a cell within `km` of each place can be, with some to spare."""
        north = np.full(len(lat), 1.01 * km / KM_PER_DEGREE)
        east = north / np.cos(np.radians(np.minimum(abs(lat) + north, 89)))
        if self.crs is None:
            return north, east
        moved = np.array([self.position(lat + north, lon), self.position(lat, lon + east)])
        return 1.2 * np.hypot(*(moved - self.position(lat, lon)))

    def outline(self, side: int = OUTLINE_CELLS) -> tuple[np.ndarray, ...]:
        """The rows and columns of a lattice of up to `side` × `side` cells, from edge to edge."""
        indices = (np.linspace(0, size - 1, min(size, side)) for size in self.shape)
        return tuple(np.array(np.meshgrid(*indices, indexing="ij"), int))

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
        rows, columns = map(np.ravel, self.outline())
        across_corner = self.degrees(np.maximum(rows - 1, 0), np.maximum(columns - 1, 0))
        diagonals = chord_km(self.degrees(rows, columns), across_corner)
        return max(MAX_DISTANCE_KM, float(np.nanmedian(diagonals)))

    def _transform(self, y: np.ndarray, x: np.ndarray, way: str) -> tuple[np.ndarray, np.ndarray]:
        if self.crs is None:
            return y, x
        # Starting from the grid's own datum, PROJ never seeks a shift grid.
        to_grid = pyproj.Transformer.from_crs(self.crs.source_crs, self.crs, always_xy=True)
        # pyproj mistakes an array of one for a number, so a spare point goes along.
        new_x, new_y = to_grid.transform(np.append(x, 0), np.append(y, 0), direction=way)
        return new_y[:-1].reshape(y.shape), new_x[:-1].reshape(x.shape)


def read_cells(dataset: xr.Dataset, key: str, axes: dict[str, list[str]], path: Path) -> GridCells:
    """Each cell's own latitude and longitude if it has them, else the axes and grid mapping."""

    def first_axis(names: list[str]) -> xr.Variable | None:
        for name in names:
            axis = dataset.variables[name]
            if axis.ndim and set(axis.dims) <= set(dataset.variables[key].dims):
                if axis.ndim == 3:  # WRF repeats them at every time
                    axis = axis[0]
                scaled = axis.to_numpy() * axis.attrs.get("scale_factor", 1)
                return axis.copy(deep=False, data=scaled + axis.attrs.get("add_offset", 0))
        return None

    lat = first_axis(axes["latitude"])
    lon = first_axis(axes["longitude"])
    if lat is not None and lon is not None and lat.ndim == lon.ndim == 2:
        known_lat = np.where(abs(lat.data) <= 90, lat.data, np.nan)
        return GridCells(lat.dims, known_lat, wrapped(lon.transpose(*lat.dims).data))
    y_axis = first_axis(axes["latitude"] + axes["Y"])
    x_axis = first_axis(axes["longitude"] + axes["X"])
    if (
        y_axis is None
        or x_axis is None
        or y_axis.dims == x_axis.dims
        or y_axis.ndim + x_axis.ndim > 2
    ):
        raise FileError(
            f"{path} has no grid for {key}: it has no latitudes and longitudes, nor x and y with a "
            "grid mapping. Save it again with one of those."
        )
    dims = y_axis.dims + x_axis.dims
    y = y_axis.data.astype(float)
    x = x_axis.data.astype(float)
    if not y.size or not x.size:
        raise FileError(f"{path} has no cells. Check the crop's bounds.")

    unit = alphanumeric(str(x_axis.attrs.get("units", "")))
    in_km = unit == "km" or unit.startswith("kilomet")
    could_be_degrees = (abs(y) <= 90).all() and (abs(x) <= 360).all()
    says_degrees = could_be_degrees and unit.endswith("east")
    crs = None if says_degrees else _read_crs(dataset, key, in_km, path)
    if crs is not None and crs.is_geographic:  # a rotated pole
        return GridCells(dims, y, wrapped(x), crs)
    if crs is not None and (lat is None or not could_be_degrees):
        scale = 1000 / crs.axis_info[0].unit_conversion_factor if in_km else 1
        return GridCells(dims, y * scale, x * scale, crs)

    if "rlat" in dims or y_axis.attrs.get("standard_name") == "grid_latitude":
        raise FileError(
            f"{path} is on a rotated pole, but has lost the grid mapping that says where the pole "
            "is. Save it again with its rotated_pole variable, or with lat and lon."
        )
    is_length = in_km or re.fullmatch("m|met(er|re)s?", unit)
    unlabelled = not unit and lat is None and "pixel" not in dataset.encoding
    counts_cells = unlabelled and any(len(axis) > 1 and axis.min() in (0, 1) for axis in (y, x))
    if is_length or counts_cells or not could_be_degrees:
        raise FileError(
            f"{path}: {dims[0]} runs from {y[0]:g} to {y[-1]:g} and {dims[1]} from {x[0]:g} "
            f"to {x[-1]:g}, which is not degrees, and no grid mapping gives the projection. "
            "Save it again with its grid mapping, or with lat and lon."
        )
    return GridCells(dims, y, wrapped(x))


def wrapped(lon: np.ndarray) -> np.ndarray:
    """Longitudes past 180 as west longitudes."""
    return np.where(lon > 180, lon - 360, lon)


def calendar_of(dataset: xr.Dataset, name: str) -> str:
    """The calendar that a time axis states, or else the file, as CF spells it."""
    for key, text in [*dataset.variables[name].attrs.items(), *dataset.attrs.items()]:
        if alphanumeric(key) in ("calendar", "calendartype"):
            calendar = str(text).strip().lower()
            return f"{calendar}_day" if calendar.isdigit() else calendar
    return "standard"


def read_steps(dataset: xr.Dataset, name: str, path: Path) -> pd.DataFrame | None:
    """When each step of a time axis is, in the file's own calendar; None if it has no dates.

    A step with bounds is dated by its middle, wherever its stamp is. Bounds from one July to a
    later July, as climatologies have, give the month July. The columns are:

        label                   its date or year, as text
        first_year, last_year   the years that it spans
        month, day              the month is 0 for a span of several
        length                  in days; NaN without bounds
        end_hour                the hour at which its bounds end
        moved                   whether its bounds moved it off its stamp's day
    """
    time = dataset.variables[name]
    numbers = time.to_numpy().ravel()
    units = re.sub("(?i) since ", " since ", str(time.attrs.get("units", "")))
    if numbers.dtype.kind in "iuf" and " since " not in units:
        return _steps_of_years(numbers)
    bounds = _find_bounds(dataset, name)
    calendar = calendar_of(dataset, name)
    length = end_hour = np.full(len(numbers), np.nan)
    try:
        stamp = start = middle = end = _decode_dates(numbers, units, calendar)
        if bounds is not None and bounds.notnull().all():
            if " since " in str(bounds.attrs.get("units")):
                units = bounds.attrs["units"]
            pairs = bounds.transpose(*time.dims, ...).to_numpy().reshape(len(numbers), 2)
            start, end = (_decode_dates(edge, units, calendar) for edge in np.sort(pairs).T)
            length = ((end - start) / pd.Timedelta(days=1)).to_numpy(float)
            end_hour = np.where(length > 0, end.hour, np.nan)
            if ((stamp < start) | (stamp > end)).any():
                raise FileError(
                    f"{path}: some dates in {name} lie outside their own bounds, so either could "
                    "be meant. Correct the bounds, or drop them."
                )
            # A span ends with its last second.
            end = end - pd.to_timedelta((length > 0).astype(int), "s")
            middle = start + (end - start) / 2
    except FileError:
        raise
    except (ValueError, OverflowError, TypeError):
        return None
    over_a_month = length > 32
    only_month = np.where(start.month == end.month, start.month, 0)
    dates = np.array([middle.year, middle.month, middle.day], int)
    year, month, day = dates
    return pd.DataFrame(
        {
            "label": ["{:04d}-{:02d}-{:02d}".format(*date) for date in dates.T.tolist()],
            "first_year": np.where(over_a_month, start.year, year),
            "last_year": np.where(over_a_month, end.year, year),
            "month": np.where(over_a_month, only_month, month),
            "day": day,
            "length": length,
            "end_hour": end_hour,
            "moved": day != stamp.day,
        }
    )


def _read_crs(dataset: xr.Dataset, key: str, in_km: bool, path: Path) -> Any:
    """The projection or rotated pole, or None for plain latitude and longitude."""
    mapping = str(dataset[key].attrs.get("grid_mapping")).partition(":")[0]
    for name in [mapping] if mapping in dataset.variables else dataset.variables:
        attrs = dict(dataset.variables[name].attrs)
        if not {"grid_mapping_name", "crs_wkt", "spatial_ref"} & set(attrs):
            continue
        try:
            # CF gives these in the axes' unit, and pyproj takes them in metres.
            for shift in {"false_easting", "false_northing"} & set(attrs):
                attrs[shift] = float(attrs[shift]) * (1000 if in_km else 1)
            crs = pyproj.CRS(pyproj.CRS.from_cf(attrs).to_wkt()).to_2d()
        except (pyproj.exceptions.CRSError, KeyError) as error:
            raise FileError(
                f"{path}: the grid mapping {name} ({attrs.get('grid_mapping_name')}) is "
                f"incomplete or unknown: {error}. Save the file again with lat and lon."
            ) from None
        if crs.is_bound and crs.source_crs:
            crs = crs.source_crs
        return crs if crs.is_projected or crs.is_derived else None
    return None


def _steps_of_years(numbers: np.ndarray) -> pd.DataFrame | None:
    """The steps of an axis of years, which are months if they rise by twelfths."""
    if not len(numbers) or not ((numbers >= FIRST_YEAR) & (numbers <= LAST_YEAR)).all():
        return None
    years = numbers.astype(int)
    monthly = len(years) > 1 and np.allclose(np.diff(numbers), 1 / 12, rtol=0.15)
    return pd.DataFrame(
        {
            "label": years.astype(str),
            "first_year": years,
            "last_year": years,
            "month": (numbers % 1 * 12 + 1.1).astype(int) if monthly else 0,
            "day": 0,
            "length": 365.0,
            "end_hour": np.nan,
            "moved": False,
        }
    )


def _find_bounds(dataset: xr.Dataset, name: str) -> xr.Variable | None:
    """The bounds of a time axis, if it has any."""
    time = dataset.variables[name]
    for key in (time.attrs.get("bounds"), time.attrs.get("climatology")):
        if key in dataset.variables:
            return dataset.variables[key]
    # Programs that edit a file often keep its bounds, but drop the attribute that names them.
    for key, variable in dataset.variables.items():
        fits = variable.shape == (*time.shape, 2) and variable.dims[:-1] == time.dims
        if fits and re.search("bnd|bound", str(key)) and (time.ndim or name in str(key)):
            return variable
    return None


def _decode_dates(numbers: np.ndarray, units: str, calendar: str) -> Any:
    """A DatetimeIndex or, in another calendar, a CFTimeIndex."""
    if numbers.dtype.kind in "OUS":
        return pd.DatetimeIndex(np.array([text[:10] for text in numbers.astype(str)], "M8[D]"))
    if not np.isfinite(numbers).all():
        raise ValueError("a step has no date")
    # A day is the file's own, not Greenwich's, so any time zone is dropped.
    units = re.sub(r"(:[\d.]+) ?[+-][\d:]+$", r"\1", units.strip())
    numbers = numbers.round(4)  # a stamp a second short of midnight means midnight
    # Whole months only have a length in a year of twelve equal ones.
    if counted := re.search(r"(month|year)s? since (\d+-\d+)(?:-(\d+))?", units.lower()):
        period, first_month, first_day = counted.groups(default="1")
        numbers = numbers * (30.0 if period == "month" else 360.0)
        units = f"days since {first_month}-{min(int(first_day), 30)}"
        calendar = "360_day"
    with warnings.catch_warnings(action="ignore"):
        dates = decode_cf_datetime(numbers, units, calendar)
    return pd.DatetimeIndex(dates) if dates.dtype.kind == "M" else xr.CFTimeIndex(dates)
