"""Sources of weather: places and dates in, named columns out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from data_pipeline.files import fingerprint
from data_pipeline.gridded.weather import Weather, weather_by_period


class WeatherSource(Protocol):
    """Daily values of ``covariates`` at any place."""

    @property
    def covariates(self) -> tuple[str, ...]: ...

    @property
    def inputs(self) -> list[dict[str, str]]:
        """The name and sha256 of each file behind it."""
        ...

    def at(
        self, lat: np.ndarray, lon: np.ndarray, periods: Iterable[pd.DatetimeIndex]
    ) -> Iterator[Weather]:
        """The weather of each period in turn, at every place."""
        ...


@dataclass(frozen=True)
class GriddedWeather:
    """gridMET, or other NetCDF files. ``client`` is a local Dask cluster to read them on."""

    paths: Sequence[Path]
    covariates: tuple[str, ...]
    client: Any = None

    @cached_property
    def inputs(self) -> list[dict[str, str]]:
        return [fingerprint(path) for path in self.paths]

    def at(
        self, lat: np.ndarray, lon: np.ndarray, periods: Iterable[pd.DatetimeIndex]
    ) -> Iterator[Weather]:
        return weather_by_period(self.paths, self.covariates, lat, lon, periods, client=self.client)
