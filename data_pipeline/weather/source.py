"""Sources of weather: places and dates in, named columns out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from data_pipeline.errors import CoverageError, DataError
from data_pipeline.grids.daily import WeatherGrid
from data_pipeline.grids.description import weather_summary
from data_pipeline.notes import first_few
from data_pipeline.weather.coverage import require_weather_days
from data_pipeline.weather.gridded import (
    Weather,
    WeatherFiles,
    date_notes,
    grid_paths,
    needed_grids,
    nowhere_near,
    points_from,
    sample_points,
    titles,
    weather_on,
)

WITHOUT_HUMIDITY = "To go without the humidity scenarios, give --humidity off."


@dataclass(frozen=True)
class MonitorWeather:
    """Weather for the rows of a monitor table, in their order."""

    values: dict[str, np.ndarray]
    distance_km: np.ndarray
    """To the farthest cell or station that a row draws on; inf if it lacks a value."""
    warnings: list[str]
    titles: list[str] = field(default_factory=list)
    readings: list[str] = field(default_factory=list)
    """What the source can say only once it knows the monitors."""


class WeatherSource(Protocol):
    """Daily values of `covariates` at any place, from one kind of file."""

    @property
    def covariates(self) -> tuple[str, ...]: ...

    @property
    def inputs(self) -> list[dict[str, str]]:
        """The name and sha256 of each file behind it."""

    @property
    def key(self) -> Any:
        """Plain values that differ whenever the weather may, for the cache."""

    @property
    def credits(self) -> list[str]: ...

    @property
    def readings(self) -> list[str]:
        """What its files were read as, a line for each kind."""

    def during(self, days: np.ndarray) -> "WeatherSource":
        """The same source, without files that these days do not need."""

    def at(self, lat: np.ndarray, lon: np.ndarray, dates: pd.DatetimeIndex) -> Weather:
        """The weather on every date at every place."""

    def at_monitors(self, rows: pd.DataFrame, days: np.ndarray) -> MonitorWeather:
        """For rows of site, date, lat and lon. It refuses to lack too many of `days`."""


@dataclass(frozen=True)
class StudyWeather:
    """All the weather of a study, from `parts` that each give some of the variables."""

    parts: Sequence[WeatherSource]
    covariates: tuple[str, ...]
    """The required variables. A monitor's day that lacks one is dropped."""
    optional: tuple[str, ...]
    """Those that only the humidity scenarios take. Each has a part of its own, and may have gaps
    of any length: no day is dropped for it, so the main model is the same with it or without."""

    @property
    def names(self) -> tuple[str, ...]:
        """Every variable, in the order of the arrays' last axis: the required ones first."""
        return self.covariates + self.optional

    @property
    def key(self) -> list[Any]:
        return [self.covariates, self.optional, *(part.key for part in self.parts)]

    @property
    def inputs(self) -> list[dict[str, str]]:
        return [entry for part in self.parts for entry in part.inputs]

    @property
    def credits(self) -> list[str]:
        return [credit for part in self.parts for credit in part.credits]

    @property
    def readings(self) -> list[str]:
        return [reading for part in self.parts for reading in part.readings]

    def select(self, names: Sequence[str]) -> "StudyWeather":
        """These variables alone. `names` has all the required ones or none."""
        return StudyWeather(
            [part for part in self.parts if part.covariates[0] in names],
            tuple(name for name in self.covariates if name in names),
            tuple(name for name in self.optional if name in names),
        )

    def during(self, days: np.ndarray) -> "StudyWeather":
        """The same weather, without files that these days do not need."""
        return replace(self, parts=[part.during(days) for part in self.parts])

    def at(self, lat: np.ndarray, lon: np.ndarray, dates: pd.DatetimeIndex) -> Weather:
        """Every variable on every date at every place.

        The missing and provisional dates, titles and inputs are those of the required variables.
        """
        values: dict[str, np.ndarray] = {}
        missing = provisional = dates[:0]
        file_titles = []
        inputs = []
        for part in self.parts:
            if part.covariates[0] in self.optional:
                with naming_humidity_off():
                    weather = part.at(lat, lon, dates)
            else:
                weather = part.at(lat, lon, dates)
                missing = missing.union(weather.missing_dates)
                provisional = provisional.union(weather.provisional_dates)
                file_titles += weather.titles
                inputs += weather.inputs
            values |= weather.values
        return Weather(values, missing, provisional, file_titles, inputs, self.credits)


@dataclass(frozen=True)
class GriddedWeather:
    """gridMET or other NetCDF files, as a `WeatherSource`."""

    grids: Sequence[WeatherGrid]
    covariates: tuple[str, ...]
    files: WeatherFiles
    client: Any = None
    """A local Dask cluster to read them on."""
    gaps: bool = False
    """Whether months and years that the files lack give NaN, in place of an error."""

    @property
    def inputs(self) -> list[dict[str, str]]:
        return self.files.fingerprints(grid_paths(self.grids))

    @property
    def key(self) -> Any:
        read_as = [
            (grid.variable, grid.key, grid.unit, str(grid.dates[0]))
            for grid in self.grids
        ]
        return [self.inputs, read_as]

    @property
    def credits(self) -> list[str]:
        file_names: dict[str, list[str]] = {}
        for grid in self.grids:
            file_names.setdefault(grid.credit, []).append(grid.path.name)
        return [
            f"{credit} {first_few(names, 2)}"
            if credit.startswith("the user's")
            else credit
            for credit, names in file_names.items()
        ]

    @property
    def readings(self) -> list[str]:
        return weather_summary(self.grids)

    def during(self, days: np.ndarray) -> "GriddedWeather":
        if self.gaps:
            return self
        return replace(self, grids=needed_grids(self.grids, self.covariates, days))

    def at(self, lat: np.ndarray, lon: np.ndarray, dates: pd.DatetimeIndex) -> Weather:
        return weather_on(
            dates,
            self.grids,
            self.covariates,
            lat,
            lon,
            self.files,
            self.client,
            gaps=self.gaps,
        )

    def at_monitors(self, rows: pd.DataFrame, days: np.ndarray) -> MonitorWeather:
        dates = rows["date"].to_numpy("datetime64[D]")
        points = points_from(rows["lat"], rows["lon"], dates)
        sample = sample_points(self.grids, self.covariates, points, self.client)
        for name, values in sample.values.items():
            if np.isnan(values).all():
                raise nowhere_near(self.grids, name)
        known = np.isfinite(sample.distance_km)
        if not known.any():
            raise CoverageError(
                "No monitor has every weather variable. Use crops of one area."
            )

        missing = np.isin(days, np.setdiff1d(pd.unique(dates), pd.unique(dates[known])))
        require_weather_days(" or ".join(self.covariates), days, missing)
        warnings = date_notes(days[missing].tolist(), sample.provisional.tolist())
        sites = rows["site"]
        if lost := sorted(set(sites.unique()) - set(sites[known].unique())):
            warnings.append(
                f"{len(lost):,} site(s) have no weather cell near and are left out: {first_few(lost)}."
            )
        return MonitorWeather(
            sample.values, sample.distance_km, warnings, titles(self.grids)
        )


@contextmanager
def naming_humidity_off() -> Iterator[None]:
    """A fault in an optional variable stops the run, and says how to do without it."""
    try:
        yield
    except DataError as error:
        raise type(error)(f"{error} {WITHOUT_HUMIDITY}") from None
