"""Sources of weather: places and dates in, named columns out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Protocol

import numpy as np
import pandas as pd

from data_pipeline.errors import CoverageError
from data_pipeline.grids.daily import WeatherGrid
from data_pipeline.grids.description import weather_summary
from data_pipeline.notes import some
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


@dataclass(frozen=True)
class MonitorWeather:
    """Weather for rows of a monitor table, in their order."""

    values: dict[str, np.ndarray]
    distance_km: np.ndarray
    """To the farthest cell or station that a row draws on; inf if it lacks a value."""
    warnings: list[str]
    titles: list[str] = field(default_factory=list)
    readings: list[str] = field(default_factory=list)
    """What the source can say only once it knows the monitors."""


class WeatherSource(Protocol):
    """Daily values of ``covariates`` at any place."""

    @property
    def covariates(self) -> tuple[str, ...]: ...

    @property
    def inputs(self) -> list[dict[str, str]]:
        """The name and sha256 of each file behind it."""

    @property
    def key(self) -> Any:
        """Plain values that differ whenever the weather may."""

    @property
    def credits(self) -> list[str]: ...

    @property
    def readings(self) -> list[str]:
        """What its files were read as, a line for each kind."""

    def during(self, days: np.ndarray) -> "WeatherSource":
        """The same source, with no more files than these days need."""

    def at(
        self, lat: np.ndarray, lon: np.ndarray, periods: Iterable[pd.DatetimeIndex]
    ) -> Iterator[Weather]:
        """The weather of each period in turn, at every place."""

    def at_monitors(self, rows: pd.DataFrame, asked: np.ndarray) -> MonitorWeather:
        """For rows of site, date, lat and lon. It refuses to lack too many of the days `asked`."""


@dataclass(frozen=True)
class GriddedWeather:
    """gridMET, or other NetCDF files. ``client`` is a local Dask cluster to read them on."""

    grids: Sequence[WeatherGrid]
    covariates: tuple[str, ...]
    files: WeatherFiles
    client: Any = None
    gaps: bool = False
    """Whether `at` gives NaN for months and years that the files lack, in place of an error."""

    @property
    def inputs(self) -> list[dict[str, str]]:
        return self.files.fingerprints(grid_paths(self.grids))

    @property
    def key(self) -> Any:
        read = [(grid.variable, grid.key, grid.unit, str(grid.dates[0])) for grid in self.grids]
        return [self.inputs, read]

    @property
    def credits(self) -> list[str]:
        names: dict[str, list[str]] = {}
        for grid in self.grids:
            names.setdefault(grid.credit, []).append(grid.path.name)
        return [
            f"{credit} {some(files, 2)}" if credit.startswith("the user's") else credit
            for credit, files in names.items()
        ]

    @property
    def readings(self) -> list[str]:
        return weather_summary(self.grids)

    def during(self, days: np.ndarray) -> "GriddedWeather":
        return replace(self, grids=needed_grids(self.grids, self.covariates, days))

    def at(
        self, lat: np.ndarray, lon: np.ndarray, periods: Iterable[pd.DatetimeIndex]
    ) -> Iterator[Weather]:
        for dates in periods:
            yield weather_on(
                dates,
                self.grids,
                self.covariates,
                lat,
                lon,
                self.files,
                self.client,
                gaps=self.gaps,
            )

    def at_monitors(self, rows: pd.DataFrame, asked: np.ndarray) -> MonitorWeather:
        days = rows["date"].to_numpy().astype("datetime64[D]")
        points = points_from(rows["lat"], rows["lon"], days)
        sample = sample_points(self.grids, self.covariates, points, self.client)
        found = np.isfinite(sample.distance_km)
        for name, values in sample.values.items():
            if np.isnan(values).all():
                raise nowhere_near(self.grids, name)
        if not found.any():
            raise CoverageError("No monitor has every weather variable. Use crops of one area.")
        missing = np.isin(asked, np.setdiff1d(pd.unique(days), pd.unique(days[found])))
        require_weather_days(" or ".join(self.covariates), asked, missing)
        warnings = date_notes(asked[missing].tolist(), sample.provisional.tolist())
        if lost := sorted(set(rows["site"][~found].unique()) - set(rows["site"][found].unique())):
            warnings.append(
                f"{len(lost):,} site(s) have no weather cell near and are left out: {some(lost)}."
            )
        return MonitorWeather(sample.values, sample.distance_km, warnings, titles(self.grids))


@dataclass(frozen=True)
class CombinedWeather:
    """Sources that each give some of the ``covariates``."""

    parts: Sequence[WeatherSource]
    covariates: tuple[str, ...]

    @property
    def inputs(self) -> list[dict[str, str]]:
        return _gathered(self.parts, "inputs")

    @property
    def key(self) -> Any:
        return [part.key for part in self.parts]

    @property
    def credits(self) -> list[str]:
        return _gathered(self.parts, "credits")

    @property
    def readings(self) -> list[str]:
        return _gathered(self.parts, "readings")

    def during(self, days: np.ndarray) -> "CombinedWeather":
        return replace(self, parts=[part.during(days) for part in self.parts])

    def at(
        self, lat: np.ndarray, lon: np.ndarray, periods: Iterable[pd.DatetimeIndex]
    ) -> Iterator[Weather]:
        for dates in periods:
            found = [next(part.at(lat, lon, [dates])) for part in self.parts]
            yield Weather(
                {name: values for weather in found for name, values in weather.values.items()},
                reduce(pd.Index.union, [weather.missing_dates for weather in found]),
                reduce(pd.Index.union, [weather.provisional_dates for weather in found]),
                *(_gathered(found, name) for name in ("titles", "inputs", "credits")),
            )

    def at_monitors(self, rows: pd.DataFrame, asked: np.ndarray) -> MonitorWeather:
        found = [part.at_monitors(rows, asked) for part in self.parts]
        return MonitorWeather(
            {name: values for weather in found for name, values in weather.values.items()},
            np.max([weather.distance_km for weather in found], axis=0),
            *(_gathered(found, name) for name in ("warnings", "titles", "readings")),
        )


def _gathered(parts: Iterable[Any], name: str) -> list[Any]:
    return [item for part in parts for item in getattr(part, name)]
