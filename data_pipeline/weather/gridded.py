"""The weather at any places and dates, from any number of files."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.covariates import COVARIATES, checked_variables
from data_pipeline.errors import CoverageError, FileError, SettingsError
from data_pipeline.files import existing, files_under, fingerprint, is_netcdf
from data_pipeline.grids.daily import (
    Points,
    WeatherGrid,
    describe,
    differing,
    refuse_overlap,
    sample_grid,
)
from data_pipeline.notes import some
from data_pipeline.sources import as_tuple
from data_pipeline.tables.containers import TABLE_SUFFIXES
from data_pipeline.tables.table import parse_dates
from data_pipeline.tasks import run_each
from data_pipeline.weather.coverage import require_weather_dates, require_weather_days

SAME_DISTANCE_KM = 1e-3
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Weather:
    """Weather on every date at every place."""

    values: dict[str, np.ndarray]
    """By variable, float32 of shape (dates, places); NaN with no near cell or date."""
    missing_dates: pd.DatetimeIndex
    """Dates on which some variable has no value anywhere."""
    provisional_dates: pd.DatetimeIndex
    titles: list[str]
    inputs: list[dict[str, str]]
    """The name and sha256 of each file read."""
    credits: list[str]


@dataclass(frozen=True)
class PointWeather:
    """Weather for pairs of place and date, in their order."""

    values: dict[str, np.ndarray]
    distance_km: np.ndarray
    """To the farthest of the variables' cells; inf if one has none."""
    provisional: np.ndarray
    """The dates of values that gridMET may still revise."""


@dataclass(frozen=True)
class WeatherFiles:
    """Describes and hashes each file once. The options are as in `sample_weather`."""

    columns: Mapping[str, str] | None = None
    unit: str | None = None
    day_ends: str | None = None
    _described: dict[Path, tuple[list[WeatherGrid], list[str]]] = field(default_factory=dict)
    _hashed: dict[Path, dict[str, str]] = field(default_factory=dict)

    def grids(self, sources: Any, notes: list[str]) -> list[WeatherGrid]:
        """Every daily variable in the files and folders, as `describe` gives them for one file."""
        paths = [existing(source) for source in as_tuple(sources)]
        grids: list[WeatherGrid] = []
        earlier = len(notes)
        for path in paths:
            for file in _netcdf_under(path, notes) if path.is_dir() else [path]:
                if file not in self._described:
                    said: list[str] = []
                    found = describe(file, said, self.columns, self.unit, self.day_ends)
                    self._described[file] = found, said
                grids += self._described[file][0]
                notes += self._described[file][1]
        if not grids:
            raise FileError(
                f"There is no gridMET variable in {some(paths) or 'an empty list of files'}. "
                + "".join(f"{note} " for note in notes[earlier:][:3])
                + "Pass NetCDF files (--weather) whose variable is one of "
                f"{', '.join(COVARIATES)}, or name it, as with --column tmmx=NAME."
            )
        return grids

    def fingerprints(self, paths: Sequence[Path]) -> list[dict[str, str]]:
        """Each file's name and SHA-256."""
        if new := [path for path in paths if path not in self._hashed]:
            found = run_each(fingerprint, [(p,) for p in new], None, "Hashing", thread_safe=True)
            self._hashed.update(zip(new, found, strict=True))
        return [self._hashed[path] for path in paths]


def sample_weather(
    paths: Any,
    points: pd.DataFrame,
    *,
    columns: Mapping[str, str] | None = None,
    unit: str | None = None,
    day_ends: str | None = None,
) -> pd.DataFrame:
    """Add to `points` (lat, lon, date) a column for each gridMET variable in the files.

    Temperatures are in °C. A value comes from the nearest cell with data, and is NaN with no
    cell near or no such date. `.attrs` has `missing_dates`, `provisional_dates` and, by
    variable, the count of `missing_values`; all three are also logged. `columns` settles which
    variable of a file is which, as {"tmmx": "t2m"} or, for some files alone,
    {"tmmx": "max/*.nc:t2m"}. `unit` (K, C or F) is that of temperatures that state none, and
    `day_ends` ("morning" or "midnight") is when the days end in files that do not say.

    Example: ``sample_weather("gridmet/", read_monitors("daily_44201_2023.zip"))``
    """
    if missing := [name for name in ("lat", "lon", "date") if name not in points]:
        raise SettingsError(f"The points have no {some(missing)} column. Give lat, lon and date.")
    notes: list[str] = []
    grids = WeatherFiles(columns, unit, day_ends).grids(paths, notes)
    variables = [name for name in COVARIATES if any(grid.variable == name for grid in grids)]
    days = _point_days(points["date"])
    sample = sample_points(grids, variables, points_from(points["lat"], points["lon"], days))
    result = points.assign(**sample.values)
    result.attrs = {**points.attrs, **_gaps(grids, sample, days)}
    for reading in grid_readings(grids):
        log.info(reading)
    for note in notes + grid_doubts(grids) + _gap_notes(result.attrs):
        log.warning(note)
    return result


def weather_at(
    paths: Any, variables: Sequence[str], lat: Any, lon: Any, dates: Any, **options: Any
) -> Weather:
    """The weather on every one of `dates` at every place.

    Refuses when a month lacks more than a fifth of the dates asked of it; fewer missing dates
    are NaN and listed. The options are those of `weather_by_period`.
    """
    return next(weather_by_period(paths, variables, lat, lon, [dates], **options))


def weather_by_period(
    paths: Any,
    variables: Sequence[str],
    lat: Any,
    lon: Any,
    periods: Any,
    *,
    client: Any = None,
    columns: Mapping[str, str] | None = None,
    unit: str | None = None,
    day_ends: str | None = None,
) -> Iterator[Weather]:
    """`weather_at` for each set of dates in `periods`, looking through the files only once.

    `client` is a local Dask cluster of single-threaded processes. The other options are as in
    `sample_weather`.
    """
    variables = checked_variables(variables)
    files = WeatherFiles(columns, unit, day_ends)
    grids = files.grids(paths, [])
    for dates in periods:
        yield weather_on(dates, grids, variables, lat, lon, files, client)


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
    """`weather_at`, from grids that `files` has described. With `gaps`, any dates may be absent."""
    days = pd.DatetimeIndex(dates).tz_localize(None).to_numpy().astype("datetime64[D]")
    if not gaps:
        require_weather_dates(grids, variables, days)
    grids = _holding(grids, variables, days)
    lat, lon = _coordinates(lat, lon)
    place = np.tile(np.arange(len(lat), dtype=np.int32), len(days))
    points = Points(lat, lon, place, days.repeat(len(lat)))
    sample = sample_points(grids, variables, points, client)
    values = {name: flat.reshape(len(days), len(lat)) for name, flat in sample.values.items()}
    missing = np.zeros(len(days), bool)
    for name, daily in values.items():
        empty = np.isnan(daily).all(axis=1)
        if empty.all() and any(grid.variable == name for grid in grids):
            raise nowhere_near(grids, name)
        if not gaps:
            require_weather_days(name, days, empty)
        missing |= empty
    listed = (pd.DatetimeIndex(days[missing]), pd.DatetimeIndex(sample.provisional))
    hashes = files.fingerprints(grid_paths(grids))
    return Weather(values, *listed, titles(grids), hashes, weather_credits(grids))


def _netcdf_under(folder: Path, notes: list[str]) -> list[Path]:
    """A folder's NetCDF files. Monitor tables may lie among them; anything else is noted."""
    files = {file: is_netcdf(file) for file in files_under(folder)}
    others = [file for file, netcdf in files.items() if not netcdf]
    if odd := [f for f in others if ".nc" in f.suffixes or f.suffix.lower() not in TABLE_SUFFIXES]:
        notes.append(f"Skipped as not NetCDF, in {folder}: {some(file.name for file in odd)}.")
    return [file for file, netcdf in files.items() if netcdf]


def needed_grids(
    grids: Sequence[WeatherGrid], variables: Sequence[str], days: np.ndarray
) -> list[WeatherGrid]:
    """The grids that hold any of the variables on any of the days, which they must cover."""
    require_weather_dates(grids, variables, days)
    return _holding(grids, variables, days)


def _holding(
    grids: Sequence[WeatherGrid], variables: Sequence[str], days: np.ndarray
) -> list[WeatherGrid]:
    return [g for g in grids if g.variable in variables and np.isin(g.dates, days).any()]


def grid_paths(grids: Sequence[WeatherGrid]) -> list[Path]:
    """The grids' files, once each."""
    return list(dict.fromkeys(grid.path for grid in grids))


def grid_readings(grids: Sequence[WeatherGrid]) -> list[str]:
    """How the grids were read, where that was not plain."""
    return list(dict.fromkeys(reading for grid in grids for reading in grid.readings))


def grid_doubts(grids: Sequence[WeatherGrid]) -> list[str]:
    """Why the grids may not be the weather that monitors saw."""
    return list(dict.fromkeys(doubt for grid in grids for doubt in grid.doubts))


def titles(grids: Sequence[WeatherGrid]) -> list[str]:
    """The files' title attributes, once each."""
    return list(dict.fromkeys(grid.title for grid in grids if grid.title))


def weather_credits(grids: Sequence[WeatherGrid]) -> list[str]:
    """Whom to credit, once each. A file is gridMET's only if it says so."""
    return list(dict.fromkeys(grid.credit for grid in grids))


def nowhere_near(grids: Sequence[WeatherGrid], variable: str) -> CoverageError:
    """The error for files that have the dates but none of the places."""
    grid = next(grid for grid in grids if grid.variable == variable)
    return CoverageError(
        f"No {variable} cell with data is near any of the places. {grid.path} spans {grid.extent}. "
        "Pass weather files that cover the monitors and the region."
    )


def points_from(lat: Any, lon: Any, days: np.ndarray) -> Points:
    """Rows of latitude, longitude and datetime64[D], with each place held once."""
    lat, lon = _coordinates(lat, lon)
    (lat_code, lats), (lon_code, lons) = pd.factorize(lat), pd.factorize(lon)
    place, pairs = pd.factorize(lat_code * len(lons) + lon_code)
    rows, columns = np.divmod(pairs, max(len(lons), 1))
    return Points(lats[rows], lons[columns], place.astype(np.int32), days)


def sample_points(
    grids: Sequence[WeatherGrid], variables: Sequence[str], points: Points, client: Any = None
) -> PointWeather:
    """Sample every grid. Where files adjoin, the nearer cell counts.

    Where they overlap, a final value replaces a provisional one, and any others must agree.
    """
    count = len(points.place)
    values = {name: np.full(count, np.nan, np.float32) for name in variables}
    distances = {name: np.full(count, np.inf, np.float32) for name in variables}
    givers = {name: np.zeros(count, np.int32) for name in variables}
    jobs = _jobs([grid for grid in grids if grid.variable in variables], points)
    results = run_each(sample_grid, [(g, points.take(rows)) for g, rows in jobs], client, "Weather")
    provisional = [points.dates[:0]]
    for job, ((grid, rows), (found, distance)) in enumerate(zip(jobs, results, strict=True)):
        best = values[grid.variable]
        best_distance = distances[grid.variable]
        giver = givers[grid.variable]
        disputed = differing(grid.variable, best[rows], found)
        for rival in np.unique(giver[rows][disputed]):
            theirs = disputed & (giver[rows] == rival)
            refuse_overlap(jobs[rival][0], grid, points.take(rows).take(theirs))
        nearer = distance < best_distance[rows] - SAME_DISTANCE_KM
        giver[rows] = np.where(nearer, job, giver[rows])
        best[rows] = np.where(nearer, found, best[rows])
        best_distance[rows] = np.where(nearer, distance, best_distance[rows])
        if grid.provisional.any():
            used = points.dates[rows][nearer]
            provisional.append(np.intersect1d(grid.dates[grid.provisional], used))
    _check_temperatures(values)
    farthest = reduce(np.maximum, distances.values(), np.zeros(count, np.float32))
    return PointWeather(values, farthest, np.unique(np.concatenate(provisional)))


def _jobs(
    grids: Sequence[WeatherGrid], points: Points
) -> list[tuple[WeatherGrid, np.ndarray | slice]]:
    """Each grid, those with final values first, with the rows within its span of dates."""
    dates, order = points.dates.view(np.int64), None
    if (dates[1:] < dates[:-1]).any():
        order = np.argsort(dates, kind="stable")
        dates = dates[order]
    jobs = []
    for grid in sorted(grids, key=lambda grid: grid.provisional.sum()):
        span = grid.dates.view(np.int64)
        rows = slice(*np.searchsorted(dates, [span.min(), span.max() + 1]))
        if rows.stop > rows.start:
            jobs.append((grid, rows if order is None else order[rows]))
    return jobs


def _check_temperatures(values: dict[str, np.ndarray]) -> None:
    """Real files have the odd minimum above the maximum; most of them is a mix-up."""
    if "tmmx" in values and "tmmn" in values:
        span = values["tmmx"] - values["tmmn"]
        wrong, right = np.count_nonzero(span <= 0), np.count_nonzero(span > 0)
        if wrong > max(30, 0.05 * right):
            raise FileError(
                f"tmmn is at or above tmmx for {wrong:,} of {wrong + right:,} values, so some "
                "files are swapped or mislabelled. Check which variable each file holds."
            )


def _coordinates(lat: Any, lon: Any) -> tuple[np.ndarray, np.ndarray]:
    """Degrees, with longitude from −180 to 180. A place with no position goes to the pole."""
    try:
        lat, lon = (
            pd.Series(np.ravel(v)).astype("Float64").to_numpy(float, na_value=np.nan)
            for v in (lat, lon)
        )
    except (TypeError, ValueError) as error:
        raise SettingsError(f"lat and lon must be numbers, in degrees: {error}.") from None
    known = (np.abs(lat) <= 90) & (np.abs(lon) <= 360)
    return np.where(known, lat, -90.0), np.where(known, np.where(lon > 180, lon - 360, lon), 0.0)


def _point_days(dates: pd.Series) -> np.ndarray:
    if pd.api.types.is_datetime64_any_dtype(dates) or dates.empty:
        return pd.DatetimeIndex(dates).tz_localize(None).to_numpy().astype("datetime64[D]")
    try:
        return parse_dates(dates)
    except FileError as error:
        raise SettingsError(
            f"The points' dates are unclear. {error} In Python, convert them with "
            "pandas.to_datetime, giving the format."
        ) from None


def _gaps(grids: Sequence[WeatherGrid], sample: PointWeather, days: np.ndarray) -> dict[str, Any]:
    asked = np.unique(days[~np.isnat(days)])
    missing = np.zeros(len(asked), bool)
    for name in sample.values:
        missing |= ~np.isin(asked, np.concatenate([g.dates for g in grids if g.variable == name]))
    return {
        "missing_dates": asked[missing].astype(str).tolist(),
        "provisional_dates": sample.provisional.astype(str).tolist(),
        "missing_values": {name: int(np.isnan(v).sum()) for name, v in sample.values.items()},
    }


def _gap_notes(gaps: dict[str, Any]) -> list[str]:
    counts = [f"{count:,} {name}" for name, count in gaps["missing_values"].items() if count]
    notes = [f"No near cell or no date for {', '.join(counts)} value(s)."] if counts else []
    return notes + date_notes(gaps["missing_dates"], gaps["provisional_dates"])


def date_notes(missing: Sequence[Any], provisional: Sequence[Any]) -> list[str]:
    """Sentences on the days that have no weather, and on those that may be revised."""
    kinds = {"missing": missing, "provisional": provisional}
    return [
        f"The weather is {kind} on {len(days):,} day(s): {some(days)}."
        for kind, days in kinds.items()
        if len(days)
    ]
