"""From addresses and files to a tidy site-day table, and to the weather at any points.

Importing this package is quick: pandas, xarray and requests load when first needed.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import DataError
from .pollutants import POLLUTANTS, Pollutant, get_pollutant
from .season import Season
from .sources import Sources
from .variables import VARIABLES

if TYPE_CHECKING:
    from .inputs import Inputs, fetch
    from .joining import training_table
    from .monitors import read_monitors
    from .table_cache import Joined
    from .weather import Weather, sample_weather, weather_at, weather_by_period

__all__ = [
    "POLLUTANTS",
    "VARIABLES",
    "DataError",
    "Inputs",
    "Joined",
    "Pollutant",
    "Season",
    "Sources",
    "Weather",
    "fetch",
    "get_pollutant",
    "read_monitors",
    "sample_weather",
    "training_table",
    "weather_at",
    "weather_by_period",
]

_LAZY = {
    "Inputs": "inputs",
    "fetch": "inputs",
    "Joined": "table_cache",
    "training_table": "joining",
    "read_monitors": "monitors",
    "Weather": "weather",
    "sample_weather": "weather",
    "weather_at": "weather",
    "weather_by_period": "weather",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_LAZY[name]}", __name__), name)
