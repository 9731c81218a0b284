"""From settings to arrays: fetch, read, join, and lay out the grid and the target season."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline import DataError, Inputs, Joined, fetch, training_table
from data_pipeline.covariates import HIGH, VAPOUR
from data_pipeline.join.coverage import season_days
from data_pipeline.join.inputs import fetch_humidity
from data_pipeline.join.weather_plan import COMMON, WeatherPlan
from data_pipeline.join.weather_source import WeatherSource
from maps import Grid, Region
from ozone.data.checks import weather_plan
from ozone.data.gaps import fill_gaps
from ozone.data.homes import monitor_homes
from ozone.data.humidity import add_to_target, add_to_training, humidity_covariates
from ozone.data.past_weather import days_to_sample, read_past, sample_days
from ozone.data.screening import screened
from ozone.data.surroundings import Surroundings, default_region, weather_window
from ozone.errors import OzoneError
from ozone.model.normals import Normals, kilometres
from ozone.model.recipes import HUMIDITY_MODEL, PAPER_MODELS
from ozone.model.rows import Places, Rows
from ozone.response.target import Target, WeatherYears
from ozone.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Training:
    """The joined table as ``rows``, whose places are ``sites`` in order, and the grid.

    ``covariates`` names each network's inputs among the rows' columns. ``humidity`` is the source
    of those that only the humidity model takes, and ``past`` the sampled days of ``weather``.
    """

    inputs: Inputs
    joined: Joined
    sites: pd.DataFrame
    rows: Rows
    grid: Grid
    cells: Places
    covariates: dict[str, tuple[str, ...]]
    plan: WeatherPlan
    weather: WeatherSource
    past: dict[str, np.ndarray]
    humidity: WeatherSource | None = None

    @property
    def normals(self) -> Normals:
        return Normals(self.cells + self.rows.places)


def read_training(
    settings: Settings, plan: WeatherPlan, client: Any = None, *, target: bool = True
) -> tuple[Inputs, Joined, WeatherSource]:
    """Fetch and join the training years. With ``target``, also fetch the target year's weather.

    ``client`` must be a local cluster, since its workers open the files.
    """
    study = (settings.pollutant, settings.season, settings.train_years)
    year, window = settings.year if target else None, weather_window(settings)
    inputs = fetch(plan.sources, *study, year, plan.gridded, window=window, files=plan.files)
    weather = plan.source(inputs.gridmet, client)
    names = ("events", "exclude", "date_order", "unit", "position")
    joined = training_table(
        inputs,
        *study,
        cache_dir=settings.sources.cache_dir,
        client=client,
        columns=settings.column,
        vicinity=Surroundings.of(settings),
        weather=weather,
        **{name: getattr(settings, name) for name in names},
    )
    warnings = plan.warnings + joined.record["warnings"]
    if any(table.placed for table in plan.tables):
        warnings = [text for text in warnings if not text.startswith("--position is not used")]
    joined.record["warnings"] = warnings
    return inputs, joined, weather


def find_humidity(
    settings: Settings, plan: WeatherPlan, *, target: bool = True
) -> tuple[dict[str, list[Path]], list[str]]:
    """The files of sph and of vs, where they are to be had, and the reason for any that are not."""
    if plan.humidity or VAPOUR in plan.tabled:
        return {}, []
    if not plan.sources.gridmet:
        return {}, ["The tables have no specific humidity or dew point on most days."]
    years = [*settings.train_years, *([settings.year] if target else [])]
    window = weather_window(settings)
    return fetch_humidity(plan.sources, settings.season, years, window, plan.files)


def prepare_training(
    settings: Settings, client: Any = None, *, target: bool = True, plan: WeatherPlan | None = None
) -> Training:
    """What :func:`read_training` gives, as rows with normals, and the grid.

    ``plan`` is what :func:`check_inputs` gave, if it was called.
    """
    plan = plan or weather_plan(settings, target=target)
    region = Region.parse(settings.region) if settings.region else None
    inputs, joined, weather = read_training(settings, plan, client, target=target)
    joined = screened(joined, settings, weather.covariates)
    grid = Grid.covering(region or default_region(joined.sites, plan))
    site = np.concatenate([np.full(grid.mask.sum(), ""), joined.sites["site"].to_numpy(str)])
    lat, lon = (np.r_[getattr(grid, a)[grid.mask], joined.sites[a]] for a in ("lat", "lon"))
    when, cache = (settings.season, settings.train_years), settings.sources.cache_dir
    past = read_past(weather.during(season_days(*when)), *when, (lat, lon), cache)
    places = Places(site, lat, lon, kilometres(lat, lon), past["normal"], weather.covariates)
    rows = Rows.of(joined.table, _with_normals(places[site != ""], places), settings.season)
    sites, cells = monitor_homes(joined.sites, grid.region), places[site == ""]
    covariates = dict.fromkeys(PAPER_MODELS, rows.covariates)
    training = Training(inputs, joined, sites, rows, grid, cells, covariates, plan, weather, past)
    if settings.humidity == "auto":
        return _with_humidity(training, settings, client, target)
    return training


def _with_humidity(training: Training, settings: Settings, client: Any, target: bool) -> Training:
    """Add the humidity model's inputs where they are to be had, and say so where they are not."""
    own, record, plan = training.rows.covariates, training.joined.record, training.plan
    files, notes = find_humidity(settings, plan, target=target)
    source: WeatherSource | None = plan.humidity
    if added := tuple(name for name in files if name not in own):
        source = plan.grids([path for name in added for path in files[name]], added, client)
    rows, cells = training.rows, training.cells
    try:
        if source:
            cache = settings.sources.cache_dir
            rows, cells = add_to_training(source, rows, cells, settings.train_years, cache)
    except DataError as error:
        notes = [str(error)]
    if plan.humidity and len(rows.complete(rows.covariates)) < COMMON * len(rows):
        rows, notes = training.rows, ["The tables lack humidity or wind on most monitors' days."]
    if VAPOUR not in rows.covariates:
        record["warnings"] += [f"There are no humidity scenarios. {note}" for note in notes]
        return training
    record["warnings"] += [f"The humidity scenarios do not hold the wind. {note}" for note in notes]
    covariates = training.covariates | {HUMIDITY_MODEL: humidity_covariates(own, rows.covariates)}
    return replace(training, rows=rows, cells=cells, covariates=covariates, humidity=source)


def prepare_target(
    settings: Settings, training: Training
) -> tuple[Target, WeatherYears, dict[str, Any]]:
    """The target season at the cells and then the monitors, days of every year's weather there,
    and a record of the target's files.
    """
    everywhere, season = training.cells + training.rows.places, settings.season
    dates, variables = season.dates(settings.year), training.weather.covariates
    places = everywhere.select(variables)
    found = next(training.weather.at(places.lat, places.lon, [dates]))
    day = np.flatnonzero(~dates.isin(found.missing_dates))
    weather = np.stack([found.values[name][day] for name in variables], axis=-1)
    target, plan = Target(places, season, settings.year, day, weather), training.plan
    if not len(day):
        raise OzoneError(
            f"The monitors' stations have no weather in {settings.year}. Change --year."
        )
    filled = fill_gaps(target, plan.tabled)
    usable = np.isfinite(weather).all(axis=(0, 2)) & np.isfinite(places.normal).all(axis=(1, 2))
    weather[:, ~usable] = np.nan
    empty = int((~usable[: len(training.cells)]).sum())
    if empty == len(training.cells):
        raise OzoneError(
            f"No cell of {training.grid.region.name} has weather in both the training years and "
            f"{settings.year}. Give --weather that covers the region, or raise --station-km."
        )
    warnings = [
        f"{len(days)} day(s) of {settings.year}, from {days[0]:%Y-%m-%d}, {problem}."
        for days, problem in (
            (found.missing_dates, "have no weather and are left out of the averages"),
            (found.provisional_dates, "have provisional weather, which gridMET may revise"),
        )
        if len(days)
    ]
    years = _every_year(target, training.past, settings.train_years)
    if training.humidity:
        target = add_to_target(training.humidity, target, everywhere)
        filled += fill_gaps(target, plan.humidity.covariates if plan.humidity else ())
    record = {"inputs": found.inputs, "titles": found.titles, "cells_without_weather": empty}
    return target, years, record | {"warnings": warnings + filled}


def _every_year(
    target: Target, past: dict[str, np.ndarray], years: tuple[int, ...]
) -> WeatherYears:
    """The training years' sampled days, and the target's if it is not one of them."""
    count = days_to_sample(len(target.places), len(years))
    own = sample_days(target.weather, target.column(HIGH), target.year, count)
    own["day"] = target.day[own["day"]]
    parts = [past] if target.year in years else [past, own]
    days = {name: np.concatenate([part[name] for part in parts]) for name in own}
    return WeatherYears(target.places, target.season, target.year, **days)


def _with_normals(sites: Places, places: Places) -> Places:
    """A monitor whose last position has no weather takes the normal of its surroundings."""
    lacking = np.isnan(sites.normal).any(axis=(1, 2))
    normals, normal = Normals.of(places), sites.normal.copy()
    if lacking.any() and len(normals.places):
        normal[lacking] = normals.locate(sites.lat[lacking], sites.lon[lacking]).normal
    if np.isnan(normal).any():
        raise OzoneError(
            f"Site {sites.site[np.isnan(normal).any(axis=(1, 2))][0]} has weather on too few days "
            "at its last position. Check its coordinates, or leave it out with --exclude."
        )
    return replace(sites, normal=normal)
