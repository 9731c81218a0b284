"""From addresses and files to a tidy site-day table, and to the weather at any points.

Importing this package is quick: pandas, xarray and requests load when first needed.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from data_pipeline.covariates import COVARIATES
from data_pipeline.errors import DataError
from data_pipeline.pollutants import POLLUTANTS, Pollutant, get_pollutant
from data_pipeline.season import Season
from data_pipeline.sources import Sources

if TYPE_CHECKING:
    from data_pipeline.monitors.reading import read_monitors
    from data_pipeline.weather.gridded import (
        sample_weather,
        weather_at,
        weather_by_period,
    )
    from data_pipeline.weather.inputs import Inputs, fetch
    from data_pipeline.weather.joining import Joined, training_table

__all__ = [
    "COVARIATES",
    "POLLUTANTS",
    "DataError",
    "Inputs",
    "Joined",
    "Pollutant",
    "Season",
    "Sources",
    "fetch",
    "get_pollutant",
    "read_monitors",
    "sample_weather",
    "training_table",
    "weather_at",
    "weather_by_period",
]

_LAZY = {
    "Inputs": "weather.inputs",
    "fetch": "weather.inputs",
    "Joined": "weather.joining",
    "training_table": "weather.joining",
    "read_monitors": "monitors.reading",
    "sample_weather": "weather.gridded",
    "weather_at": "weather.gridded",
    "weather_by_period": "weather.gridded",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_LAZY[name]}", __name__), name)
