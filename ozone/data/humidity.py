"""Add humidity and wind to a study's weather, as further columns that may have gaps.

The paper's model does not take them, so its rows and its map are the same with them or without.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.covariates import VAPOUR, WIND
from data_pipeline.join.weather_source import WeatherSource
from data_pipeline.stations.columns import is_humidity
from ozone.data.past_weather import read_past
from ozone.model.rows import Places, Rows
from ozone.response.target import Target


def humidity_covariates(own: tuple[str, ...], available: tuple[str, ...]) -> tuple[str, ...]:
    """The humidity model's inputs. Other measures of humidity could not be held while sph moves.

    >>> humidity_covariates(("tmmx", "tmmn", "rmin", "vs"), ("tmmx", "tmmn", "rmin", "vs", "sph"))
    ('tmmx', 'tmmn', 'vs', 'sph')
    """
    kept = [name for name in own if name == VAPOUR or not is_humidity(name)]
    return tuple(dict.fromkeys([*kept, *(name for name in (VAPOUR, WIND) if name in available)]))


def add_to_training(
    source: WeatherSource, rows: Rows, cells: Places, years: tuple[int, ...], cache: Path
) -> tuple[Rows, Places]:
    """The rows and the cells with the source's covariates too, at sites' last positions."""
    places = cells + rows.places
    past = read_past(source, rows.season, years, (places.lat, places.lon), cache, len(rows.places))
    places = replace(
        places,
        normal=np.concatenate([places.normal, past["normal"]], axis=-1),
        covariates=places.covariates + source.covariates,
    )
    added = past["series"][np.searchsorted(years, rows.year), rows.day, rows.place]
    rows = replace(rows, places=places[len(cells) :], weather=np.hstack([rows.weather, added]))
    return rows, places[: len(cells)]


def add_to_target(source: WeatherSource, target: Target, places: Places) -> Target:
    """The target with the source's covariates too, whose normals ``places`` already has."""
    found = next(source.at(places.lat, places.lon, [target.season.dates(target.year)]))
    added = np.stack([found.values[name][target.day] for name in source.covariates], axis=-1)
    return replace(target, places=places, weather=np.concatenate([target.weather, added], axis=-1))
