"""The weather at any places and dates, from any number of files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.covariates import COVARIATES, HIGH, LOW
from data_pipeline.errors import CoverageError, FileError, SettingsError
from data_pipeline.files import existing, files_under, is_netcdf
from data_pipeline.grids.axes import wrapped
from data_pipeline.grids.daily import (
    Points,
    WeatherGrid,
    refuse_overlap,
    sample_grid,
    weather_grids,
)
from data_pipeline.monitors.reading import fingerprints
from data_pipeline.notes import Notes, first_few, grouped, unique
from data_pipeline.options import Options
from data_pipeline.sources import as_tuple
from data_pipeline.tables.containers import TABLE_SUFFIXES
from data_pipeline.tables.table import parse_dates
from data_pipeline.tasks import run_each
from data_pipeline.weather.coverage import require_weather_dates, require_weather_days

_GIVE_GRIDS = (
    f"Pass NetCDF files (--weather) whose variable is one of {', '.join(COVARIATES)}, or name it, "
    "as with --column tmmx=NAME."
)
SAME_DISTANCE_KM = 1e-3
AGREEING_SHARE = 0.001
"""The share of a variable's possible range by which two copies may differ: 0.1 °C, as rounded."""


@dataclass(frozen=True)
class Weather:
    """Weather on every date at every place."""

    values: dict[str, np.ndarray]
    """By variable, float32 of shape (dates, places); NaN with no near cell or date."""
    missing_dates: pd.DatetimeIndex
    """Dates on which some variable has no value anywhere."""
    provisional_dates: pd.DatetimeIndex
    notes: Notes


@dataclass(frozen=True)
class WeatherFiles:
    """Finds the weather in NetCDF files, and hashes each of them once."""

    options: Options = field(default_factory=Options)

    _hashed: dict[Path, dict[str, str]] = field(default_factory=dict)

    def grids(self, sources: Any, skipped: list[str]) -> list[WeatherGrid]:
        """Every daily variable in the files and folders. What is passed over goes in `skipped`."""
        paths = [existing(source) for source in as_tuple(sources)]
        files = []
        reasons: list[str] = []
        for path in paths:
            files += _netcdf_under(path, reasons) if path.is_dir() else [path]
        grids = []
        for file in unique(files):
            grids += weather_grids(file, self.options, reasons)
        skipped += reasons
        if paths and not grids:
            cause = f"There is no gridMET variable in {first_few(paths)}."
            raise FileError(" ".join([cause, *reasons[:3]]), _GIVE_GRIDS)
        return grids

    def origins(self, grids: Sequence[WeatherGrid]) -> Notes:
        """The `inputs` and `titles` of these grids' files."""
        paths = grid_paths(grids)
        if new := [path for path in paths if path not in self._hashed]:
            self._hashed.update(zip(new, fingerprints(new), strict=True))
        titles = [title for grid in grids for title in grid.notes.titles]
        return Notes(inputs=[self._hashed[path] for path in paths], titles=titles)


def sample_weather(
    paths: Any,
    points: pd.DataFrame,
    *,
    columns: Mapping[str, str] | None = None,
    unit: str | None = None,
    day_ends: str | None = None,
) -> pd.DataFrame:
    """Add the daily weather in NetCDF files to a table of places and dates.

    Each value is that of the nearest cell with data on that date. The cell must be within 25 km
    or, on a coarser grid, within a cell's diagonal. Where files overlap, a final value replaces
    a provisional one, and any others must agree.

    Parameters
    ----------
    paths : path or list of paths
        Local files or folders of daily weather: gridMET's, or others on a grid of latitude and
        longitude, a map projection or a rotated pole.
    points : pandas.DataFrame
        With the columns ``lat`` (degrees north), ``lon`` (degrees east, from −180 or from 0) and
        ``date``, as `read_monitors` gives them.
    columns : dict, optional
        Which variable of a file is which, where the files do not say: ``{"tmmx": "t2m"}`` or, for
        some files alone, ``{"tmmx": "max/*.nc:t2m"}``.
    unit : {"K", "C", "F"}, optional
        The unit of temperatures that state none.
    day_ends : {"morning", "midnight"}, optional
        When the days end, in files that do not say. If a day ends in the morning, its high and
        its means are moved to the day before.

    Returns
    -------
    pandas.DataFrame
        A copy of `points` with a column for each variable in the files: ``tmmx`` and ``tmmn``
        (the daily high and low, °C), ``rmax`` and ``rmin`` (relative humidity, %), ``sph``
        (specific humidity, kg/kg), ``vpd`` (vapor pressure deficit, kPa), ``srad`` (shortwave
        radiation, W/m²), ``vs`` (wind speed, m/s) and ``pr`` (precipitation, mm). A value is NaN
        where no cell is near or the files lack the date. ``.attrs`` has the ``missing_dates``,
        the ``provisional_dates`` that gridMET may still revise and, by variable, the count of
        ``missing_values``. All three are also logged.

    Raises
    ------
    DataError
        If a file is damaged, ambiguous or not daily weather, or the points cannot be read.

    Examples
    --------
    >>> import tempfile
    >>> import xarray as xr
    >>> axes = {"time": pd.to_datetime(["2023-07-01"]), "lat": [39.0], "lon": [-84.6, -84.5]}
    >>> highs = xr.DataArray([[[303.15, 304.15]]], axes, name="tmax", attrs={"units": "K"})
    >>> places = pd.DataFrame({"lat": [39.01, 45.0], "lon": -84.51, "date": "2023-07-01"})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     highs.to_netcdf(f"{folder}/highs.nc")
    ...     weather = sample_weather(folder, places)
    >>> weather["tmmx"].tolist()
    [31.0, nan]
    >>> weather.attrs["missing_values"]
    {'tmmx': 1}
    """
    if absent := [name for name in ("lat", "lon", "date") if name not in points]:
        raise SettingsError(
            f"The points have no {first_few(absent)} column. Give lat, lon and date."
        )
    notes = Notes()
    options = Options(columns=columns or {}, weather_unit=unit, day_ends=day_ends)
    grids = WeatherFiles(options).grids(paths, notes.warnings)
    if not grids:
        raise FileError(f"There is no gridMET variable in an empty list of files. {_GIVE_GRIDS}")
    dates = grouped((grid.variable, grid.dates) for grid in grids)
    variables = [name for name in COVARIATES if name in dates]
    days = _point_days(points["date"])
    values, provisional = sample_points(
        grids, variables, points_from(points["lat"], points["lon"], days)
    )

    asked = np.unique(days[~np.isnat(days)])
    held = [np.isin(asked, np.concatenate(dates[name])) for name in variables]
    missing = asked[~np.all(held, axis=0)]
    missing_values = {name: int(np.isnan(values[name]).sum()) for name in variables}
    if counts := [f"{count:,} {name}" for name, count in missing_values.items() if count]:
        notes.warnings.append(f"No near cell or no date for {', '.join(counts)} value(s).")
    notes.warnings += date_warnings(missing, provisional)
    notes.add(*(grid.notes for grid in grids)).log()
    result = points.assign(**values)
    result.attrs = points.attrs | {
        "missing_dates": missing.astype(str).tolist(),
        "provisional_dates": provisional.astype(str).tolist(),
        "missing_values": missing_values,
    }
    return result


def weather_on(
    dates: Any,
    grids: Sequence[WeatherGrid],
    variables: Sequence[str],
    lat: Any,
    lon: Any,
    files: WeatherFiles,
    client: Any,
    *,
    gaps: bool = False,
) -> Weather:
    """The weather on every one of `dates` at every place, from grids that `files` has found.

    A month that lacks more than a fifth of the dates asked of it is refused, unless `gaps` are
    allowed. Other missing dates are NaN, and are listed. `client` is None, or a local Dask
    cluster of single-threaded processes.
    """
    days = _as_days(dates)
    grids = needed_grids(grids, variables, days, gaps=gaps)

    flat_values, provisional = sample_points(grids, variables, every_pair(lat, lon, days), client)
    values = {name: flat.reshape(len(days), np.size(lat)) for name, flat in flat_values.items()}
    missing = np.zeros(len(days), bool)
    for name, daily in values.items():
        empty = np.isnan(daily).all(axis=1)
        if empty.all() and any(grid.variable == name for grid in grids):
            raise nowhere_near(grids, name)
        if not gaps:
            require_weather_days(name, days, empty)
        missing |= empty
    return Weather(
        values, pd.DatetimeIndex(days[missing]), pd.DatetimeIndex(provisional), files.origins(grids)
    )


def sample_points(
    grids: Sequence[WeatherGrid], variables: Sequence[str], points: Points, client: Any = None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each variable at the points, and the dates of any values that gridMET may still revise.

    A value is NaN with no near cell or date. Where files adjoin, the nearer cell counts. Where
    they overlap, a final value replaces a provisional one, and any others must agree.
    """
    count = len(points.place)
    values = {name: np.full(count, np.nan, np.float32) for name in variables}
    distances = {name: np.full(count, np.inf, np.float32) for name in variables}
    source_jobs = {name: np.zeros(count, np.int32) for name in variables}
    jobs = _rows_by_grid([grid for grid in grids if grid.variable in variables], points)
    arguments = [(grid, points.take(rows)) for grid, rows in jobs]
    provisional = points.dates[:0]
    for job, (new_values, new_km, unit) in enumerate(
        run_each(sample_grid, arguments, client, "Weather")
    ):
        grid, rows = jobs[job]
        if not grid.unit:
            grid.notes.contents.append(f"{grid.variable} states no unit, and is read as {unit}")
        best = values[grid.variable]
        best_km = distances[grid.variable]
        source_job = source_jobs[grid.variable]
        low, high = COVARIATES[grid.variable].limits
        disputed = abs(best[rows] - new_values) > AGREEING_SHARE * (high - low)
        for rival in np.unique(source_job[rows][disputed]):
            with_rival = disputed & (source_job[rows] == rival)
            refuse_overlap(jobs[rival][0], grid, points.take(rows).take(with_rival))
        nearer = new_km < best_km[rows] - SAME_DISTANCE_KM
        source_job[rows] = np.where(nearer, job, source_job[rows])
        best[rows] = np.where(nearer, new_values, best[rows])
        best_km[rows] = np.where(nearer, new_km, best_km[rows])
        if grid.provisional.any():
            used = np.intersect1d(grid.dates[grid.provisional], points.dates[rows][nearer])
            provisional = np.union1d(provisional, used)
    if HIGH in values and LOW in values:
        # Real files have the odd minimum above the maximum; many of them is a mix-up.
        wrong = np.count_nonzero(values[HIGH] <= values[LOW])
        right = np.count_nonzero(values[HIGH] > values[LOW])
        if wrong > max(30, 0.05 * right):
            raise FileError(
                f"tmmn is at or above tmmx for {wrong:,} of {wrong + right:,} values, so some "
                "files are swapped or mislabelled. Check which variable each file holds."
            )
    return values, provisional


def points_from(lat: Any, lon: Any, days: np.ndarray) -> Points:
    """Rows of latitude, longitude and datetime64[D], with each place held once."""
    lat, lon = _coordinates(lat, lon)
    lat_code, lats = pd.factorize(lat)
    lon_code, lons = pd.factorize(lon)
    place, pairs = pd.factorize(lat_code * len(lons) + lon_code)
    rows, columns = np.divmod(pairs, max(len(lons), 1))
    return Points(lats[rows], lons[columns], place.astype(np.int32), days)


def every_pair(lat: Any, lon: Any, days: np.ndarray) -> Points:
    """Every place on the first of some datetime64[D], then every place on the next."""
    lat, lon = _coordinates(lat, lon)
    place = np.tile(np.arange(len(lat), dtype=np.int32), len(days))
    return Points(lat, lon, place, days.repeat(len(lat)))


def needed_grids(
    grids: Sequence[WeatherGrid], variables: Sequence[str], days: np.ndarray, *, gaps: bool = False
) -> list[WeatherGrid]:
    """The grids that hold any of the variables on any of the days.

    They must cover those days, unless `gaps` are allowed.
    """
    if not gaps:
        require_weather_dates(grids, variables, days)
    return [
        grid for grid in grids if grid.variable in variables and np.isin(grid.dates, days).any()
    ]


def grid_paths(grids: Sequence[WeatherGrid]) -> list[Path]:
    """The grids' files, once each."""
    return unique(grid.path for grid in grids)


def nowhere_near(grids: Sequence[WeatherGrid], variable: str) -> CoverageError:
    """The error for files that have the dates but none of the places."""
    grid = next(grid for grid in grids if grid.variable == variable)
    return CoverageError(
        f"No {variable} cell with data is near any of the places. {grid.path} spans {grid.extent}. "
        "Pass weather files that cover the monitors and the region."
    )


def date_warnings(missing: np.ndarray, provisional: np.ndarray) -> list[str]:
    """Sentences on the days that have no weather, and on those that may be revised."""
    kinds = {"missing": missing, "provisional": provisional}
    return [
        f"The weather is {kind} on {len(days):,} day(s): {first_few(days)}."
        for kind, days in kinds.items()
        if len(days)
    ]


def _netcdf_under(folder: Path, skipped: list[str]) -> list[Path]:
    """A folder's NetCDF files. Monitor tables may lie among them; anything else is noted."""
    netcdf = []
    others = []
    for file in files_under(folder):
        if is_netcdf(file):
            netcdf.append(file)
        elif ".nc" in file.suffixes or file.suffix.lower() not in TABLE_SUFFIXES:
            others.append(file.name)
    if others:
        skipped.append(f"Skipped as not NetCDF, in {folder}: {first_few(others)}.")
    return netcdf


def _rows_by_grid(
    grids: Sequence[WeatherGrid], points: Points
) -> list[tuple[WeatherGrid, np.ndarray | slice]]:
    """Each grid, those with final values first, with the rows within its dates, sorted by date.

    Rows that are already sorted are given as slices, which copy nothing.
    """
    dates = points.dates.view(np.int64)
    order = None
    if (dates[1:] < dates[:-1]).any():
        order = np.argsort(dates, kind="stable")
        dates = dates[order]
    jobs = []
    for grid in sorted(grids, key=lambda grid: grid.provisional.sum()):
        held = grid.dates.view(np.int64)
        rows = slice(*np.searchsorted(dates, [held.min(), held.max() + 1]))
        if rows.stop > rows.start:
            jobs.append((grid, rows if order is None else order[rows]))
    return jobs


def _coordinates(lat: Any, lon: Any) -> tuple[np.ndarray, np.ndarray]:
    """Degrees, with longitude from −180 to 180. A place with no position goes to the pole."""
    try:
        lat, lon = (
            pd.Series(np.ravel(given)).astype("Float64").to_numpy(float, na_value=np.nan)
            for given in (lat, lon)
        )
    except (TypeError, ValueError) as error:
        raise SettingsError(f"lat and lon must be numbers, in degrees: {error}.") from None
    known = (abs(lat) <= 90) & (abs(lon) <= 360)
    return np.where(known, lat, -90.0), np.where(known, wrapped(lon), 0.0)


def _as_days(dates: Any) -> np.ndarray:
    """Dates as datetime64[D], each in its own time zone."""
    return pd.DatetimeIndex(dates).tz_localize(None).to_numpy().astype("datetime64[D]")


def _point_days(dates: pd.Series) -> np.ndarray:
    """A user's column of dates, which may be text, as datetime64[D]."""
    if pd.api.types.is_datetime64_any_dtype(dates) or dates.empty:
        return _as_days(dates)
    try:
        return parse_dates(dates)
    except FileError as error:
        raise SettingsError(
            f"The points' dates are unclear. {error} In Python, convert them with "
            "pandas.to_datetime, giving the format."
        ) from None
