"""Add humidity and wind to a study's weather, as further columns that may have gaps.

The paper's model does not take them, so its rows and its map are the same with them or without.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline import DataError
from data_pipeline.covariates import VAPOUR, WIND
from data_pipeline.join.inputs import fetch_humidity
from data_pipeline.join.weather_plan import WITHOUT_HUMIDITY, WeatherPlan
from data_pipeline.join.weather_source import GriddedWeather, WeatherSource
from data_pipeline.stations.columns import is_humidity
from data_pipeline.tally import some
from ozone.data.past_weather import read_past
from ozone.data.surroundings import weather_window
from ozone.model.rows import Places, Rows
from ozone.response.target import Target
from ozone.settings import Settings
from ozone.training.holdouts import jackknife_parts, skill_split

LEAST_SHARE = 0.5
"""Of the monitors' days in the years that have humidity, and of the parts that refits leave out."""


@contextmanager
def naming_humidity_off() -> Iterator[None]:
    """A fault in the humidity or the wind stops the run, and says how to do without them."""
    try:
        yield
    except DataError as error:
        raise type(error)(f"{error} {WITHOUT_HUMIDITY}") from None


def find_humidity(
    settings: Settings, plan: WeatherPlan, client: Any = None, *, target: bool = True
) -> dict[str, WeatherSource]:
    """The sources of sph and of vs, for those that the inputs have and the main model does not."""
    found: dict[str, WeatherSource] = {}
    if plan.humidity:
        for name in plan.humidity.covariates:
            found[name] = replace(plan.humidity, covariates=(name,))
    elif plan.sources.gridmet and VAPOUR not in plan.tabled:
        years = [*settings.train_years, settings.year] if target else settings.train_years
        window = weather_window(settings)
        with naming_humidity_off():
            grids = fetch_humidity(plan.sources, settings.season, years, window, plan.files)
        for name in grids:
            found[name] = GriddedWeather(grids[name], (name,), plan.files, client, gaps=True)
    return {name: source for name, source in found.items() if name not in plan.variables}


def years_without(rows: Rows, name: str) -> list[int]:
    """The years in which no row has a value of this covariate."""
    return np.setdiff1d(rows.year, rows.year[np.isfinite(rows.column(name))]).tolist()


def shortfall(rows: Rows, refits: int | None) -> str:
    """Why the rows that have every covariate are too few for the humidity model, or else ""."""
    complete = rows.complete(rows.covariates)
    years = np.unique(complete.year)
    if not len(complete) or len(complete) < LEAST_SHARE * np.isin(rows.year, years).sum():
        return f"is known for only {len(complete):,} of the monitors' {len(rows):,} days"
    left_out = [part.mask(complete) for part in jackknife_parts(rows, refits)]
    scored = skill_split(rows)[1].mask(complete)
    nothing_to_fit = any(mask.all() for mask in (scored, *left_out))
    telling_refits = sum(mask.any() for mask in left_out)
    if nothing_to_fit or telling_refits < LEAST_SHARE * len(left_out):
        return (
            f"is known only for {some(years, 12)}, too few of the training years to score the "
            "fit and give its intervals"
        )
    return ""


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
