"""From addresses and files to a tidy site-day table, and to the weather at any points.

Importing this package is quick: only its readers' modules load pandas, xarray and requests.
"""

from data_pipeline.covariates import COVARIATES
from data_pipeline.errors import DataError
from data_pipeline.pollutants import POLLUTANTS, Pollutant, get_pollutant
from data_pipeline.season import Season
from data_pipeline.sources import Sources

__all__ = [
    "COVARIATES",
    "POLLUTANTS",
    "DataError",
    "Pollutant",
    "Season",
    "Sources",
    "get_pollutant",
]
