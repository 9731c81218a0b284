"""From settings to arrays: fetch, read, join, and lay out the grid and the target season."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline import Inputs, Joined, fetch, training_table
from data_pipeline.covariates import HIGH, VAPOUR, WIND
from data_pipeline.errors import OzoneError
from data_pipeline.notes import some, vouched_for
from data_pipeline.weather.coverage import season_days
from data_pipeline.weather.gridded import grid_doubts
from data_pipeline.weather.plan import WITHOUT_HUMIDITY, WeatherPlan
from data_pipeline.weather.source import CombinedWeather, WeatherSource
from maps import Grid, Region
from ozone.prepare.checks import screened, weather_plan
from ozone.prepare.region import Surroundings, default_region, monitor_homes, weather_window
from ozone.prepare.target import Target, WeatherYears
from ozone.prepare.weather import (
    add_to_target,
    add_to_training,
    days_to_sample,
    fill_gaps,
    fill_humidity,
    find_humidity,
    humidity_covariates,
    naming_humidity_off,
    read_past,
    sample_days,
    shortfall,
    years_without,
)
from ozone.recipes import HUMIDITY_MODEL, PAPER_MODELS
from ozone.rows import Normals, Places, Rows, kilometres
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
    grids = plan.files.grids(inputs.gridmet, []) if inputs.gridmet else []
    doubts = vouched_for(grid_doubts(grids), settings.implausible)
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
    joined.record["warnings"] = plan.warnings + doubts + joined.record["warnings"]
    joined.record["readings"] = plan.readings + joined.record["readings"]
    return inputs, joined, weather


def prepare_training(
    settings: Settings, client: Any = None, *, target: bool = True, plan: WeatherPlan | None = None
) -> Training:
    """What :func:`read_training` gives, as rows with normals, and the grid.

    ``plan`` is what :func:`check_inputs` gave, if it was called. Without ``target`` the rows are
    for comparing models, so humidity must cover every year or none.
    """
    plan = plan or weather_plan(settings, target=target)
    region = Region.parse(settings.region) if settings.region else None
    inputs, joined, weather = read_training(settings, plan, client, target=target)
    joined = screened(joined, settings, weather.covariates)
    grid = Grid.covering(region or default_region(joined.sites, plan))
    site = np.concatenate([np.full(grid.mask.sum(), ""), joined.sites["site"].to_numpy(str)])
    cell_lat, cell_lon = grid.land
    lat = np.concatenate([cell_lat, joined.sites["lat"]])
    lon = np.concatenate([cell_lon, joined.sites["lon"]])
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
    sources = find_humidity(settings, training.plan, client, target=target)
    rows = training.rows
    cells = training.cells
    warnings = training.joined.record["warnings"]
    used: list[WeatherSource] = []

    def with_source(name: str) -> tuple[Rows, Places]:
        cache = settings.sources.cache_dir
        with naming_humidity_off():
            return add_to_training(sources[name], rows, cells, settings.train_years, cache)

    if VAPOUR in sources:
        rows, cells = with_source(VAPOUR)
        used.append(sources[VAPOUR])
    if VAPOUR not in rows.covariates or np.isnan(rows.column(VAPOUR)).all():
        warnings.append(
            "There are no humidity scenarios: the weather has no specific humidity (sph) or dew "
            "point for the training years."
        )
        return training
    if used and (fault := shortfall(rows, settings.refits)):
        raise OzoneError(
            f"The humidity (sph) {fault}. Add the rest, or change --train-years. {WITHOUT_HUMIDITY}"
        )

    if WIND in sources:
        windy_rows, windy_cells = with_source(WIND)
        if fault := shortfall(windy_rows, settings.refits):
            warnings.append(
                f"The humidity scenarios do not hold the wind: with humidity, it {fault}."
            )
        else:
            rows = windy_rows
            cells = windy_cells
            used.append(sources[WIND])
    elif WIND not in rows.covariates:
        warnings.append("The humidity scenarios do not hold the wind: no vs comes with sph.")

    own = training.rows.covariates
    added = rows.covariates[len(own) :]
    for name in added:
        years = years_without(rows, name)
        if years and not target:
            raise OzoneError(
                f"There is no {name} for {some(years, 12)}, and an evaluation must score every "
                f"model on the same years. Add them, or change --train-years. {WITHOUT_HUMIDITY}"
            )
        if years:
            warnings.append(
                f"There is no {name} for {some(years, 12)}, so the humidity scenarios are fitted "
                "to the other years."
            )
    covariates = training.covariates | {HUMIDITY_MODEL: humidity_covariates(own, rows.covariates)}
    humidity = CombinedWeather(used, added) if used else None
    return replace(training, rows=rows, cells=cells, covariates=covariates, humidity=humidity)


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
        with naming_humidity_off():
            target = add_to_target(training.humidity, target, everywhere)
        filled += fill_humidity(target, training.humidity.covariates, training.rows)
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
