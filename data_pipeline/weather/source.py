"""Sources of weather: places and dates in, named columns out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from data_pipeline.errors import CoverageError, DataError
from data_pipeline.grids.daily import WeatherGrid
from data_pipeline.notes import Notes, date_span, file_names, first_few, grouped
from data_pipeline.weather.coverage import require_weather_days
from data_pipeline.weather.gridded import (
    Weather,
    WeatherFiles,
    date_warnings,
    grid_paths,
    needed_grids,
    nowhere_near,
    points_from,
    sample_points,
    weather_on,
)

WITHOUT_HUMIDITY = "To go without the humidity scenarios, give --humidity off."


class WeatherSource(Protocol):
    """Daily values of `covariates` at any place, from one kind of file."""

    @property
    def covariates(self) -> tuple[str, ...]: ...

    @property
    def key(self) -> Any:
        """Plain values that differ whenever the weather may, for the cache."""

    @property
    def notes(self) -> Notes:
        """The inputs behind it, their credits, and readings of what they were read as."""

    def select(self, names: Sequence[str]) -> "WeatherSource":
        """The same source, without files that these variables do not need."""

    def during(self, days: np.ndarray) -> "WeatherSource":
        """The same source, without files that these days do not need."""

    def at(self, lat: np.ndarray, lon: np.ndarray, dates: pd.DatetimeIndex) -> Weather:
        """The weather on every date at every place."""

    def at_monitors(
        self, rows: pd.DataFrame, days: np.ndarray, notes: Notes
    ) -> dict[str, np.ndarray]:
        """Each variable for rows of site, date, lat and lon; NaN where it has none.

        It refuses to lack too many of `days`.
        """


@dataclass(frozen=True)
class StudyWeather:
    """All the weather of a study, from `parts` that each give some of the variables."""

    parts: Sequence[WeatherSource]
    covariates: tuple[str, ...]
    """The required variables. A monitor's day that lacks one is dropped."""
    optional: tuple[str, ...]
    """Those that only the humidity scenarios take. They have parts of their own, and may have gaps
    of any length: no day is dropped for it, so the main model is the same with it or without."""

    @property
    def names(self) -> tuple[str, ...]:
        """Every variable, in the order of the arrays' last axis: the required ones first."""
        return self.covariates + self.optional

    @property
    def key(self) -> list[Any]:
        return [self.covariates, self.optional, *(part.key for part in self.parts)]

    @property
    def notes(self) -> Notes:
        return Notes().add(*(part.notes for part in self.parts))

    def select(self, names: Sequence[str]) -> "StudyWeather":
        """These variables alone. `names` has all the required ones or none."""
        return StudyWeather(
            [part.select(names) for part in self.parts if part.covariates[0] in names],
            tuple(name for name in self.covariates if name in names),
            tuple(name for name in self.optional if name in names),
        )

    def during(self, days: np.ndarray) -> "StudyWeather":
        """The same weather, without files that these days do not need."""
        return replace(self, parts=[part.during(days) for part in self.parts])

    def at(self, lat: np.ndarray, lon: np.ndarray, dates: pd.DatetimeIndex) -> Weather:
        """Every variable on every date at every place.

        The missing and provisional dates and the notes are those of the required variables.
        """
        values: dict[str, np.ndarray] = {}
        missing = provisional = dates[:0]
        notes = Notes()
        for part in self.parts:
            if part.covariates[0] in self.optional:
                with naming_humidity_off():
                    weather = part.at(lat, lon, dates)
            else:
                weather = part.at(lat, lon, dates)
                missing = missing.union(weather.missing_dates)
                provisional = provisional.union(weather.provisional_dates)
                notes.add(weather.notes)
            values |= weather.values
        return Weather(values, missing, provisional, notes)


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
    def key(self) -> Any:
        read_as = [(grid.variable, grid.key, grid.unit, str(grid.dates[0])) for grid in self.grids]
        return [self.files.origins(self.grids).inputs, read_as]

    @property
    def notes(self) -> Notes:
        notes = self.files.origins(self.grids)
        for credit, paths in grouped((grid.credit, grid.path) for grid in self.grids).items():
            notes.credits.append(credit or f"the user's files {file_names(paths, 2)}")
        for variable, grids in grouped((grid.variable, grid) for grid in self.grids).items():
            keys = first_few(f"{grid.key} ({grid.unit or 'no stated unit'})" for grid in grids)
            files = file_names(grid_paths(grids), 1)
            dates = date_span(np.concatenate([grid.dates for grid in grids]))
            notes.readings.append(f"Weather: {variable} from {keys} in {files}, {dates}.")
        for grid in self.grids:
            notes.readings += grid.notes.readings
        return notes

    def select(self, names: Sequence[str]) -> "GriddedWeather":
        grids = [grid for grid in self.grids if grid.variable in names]
        covariates = tuple(name for name in self.covariates if name in names)
        return replace(self, grids=grids, covariates=covariates)

    def during(self, days: np.ndarray) -> "GriddedWeather":
        if self.gaps:
            return self
        return replace(self, grids=needed_grids(self.grids, self.covariates, days))

    def at(self, lat: np.ndarray, lon: np.ndarray, dates: pd.DatetimeIndex) -> Weather:
        return weather_on(
            dates, self.grids, self.covariates, lat, lon, self.files, self.client, gaps=self.gaps
        )

    def at_monitors(
        self, rows: pd.DataFrame, days: np.ndarray, notes: Notes
    ) -> dict[str, np.ndarray]:
        dates = rows["date"].to_numpy("datetime64[D]")
        points = points_from(rows["lat"], rows["lon"], dates)
        values, provisional = sample_points(self.grids, self.covariates, points, self.client)
        for name in values:
            if np.isnan(values[name]).all():
                raise nowhere_near(self.grids, name)
        known = np.isfinite(sum(values.values()))
        if not known.any():
            raise CoverageError("No monitor has every weather variable. Use crops of one area.")

        missing = np.isin(days, np.setdiff1d(pd.unique(dates), pd.unique(dates[known])))
        require_weather_days(" or ".join(self.covariates), days, missing)
        notes.warnings += date_warnings(days[missing], provisional)
        sites = rows["site"]
        if lost := sorted(set(sites.unique()) - set(sites[known].unique())):
            notes.warnings.append(
                f"{len(lost):,} site(s) have no weather cell near and are left out: "
                f"{first_few(lost)}."
            )
        return values


@contextmanager
def naming_humidity_off() -> Iterator[None]:
    """A fault in an optional variable stops the run, and says how to do without it."""
    try:
        yield
    except DataError as error:
        raise type(error)(str(error), WITHOUT_HUMIDITY) from None
