"""From settings to arrays: fetch, read, join, and lay out the grid and the target season."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from data_pipeline import Inputs, Joined, fetch, training_table, weather_at
from maps import Grid, Region, read_warming
from ozone.data.normals import cached_normals
from ozone.errors import OzoneError
from ozone.model.normals import Normals, kilometres
from ozone.model.rows import Places, Rows
from ozone.response.counterfactual import Target
from ozone.response.support import NEAR_KM
from ozone.settings import TEMPERATURES, Settings

MOST_SITES = 5000
FEWEST_ROWS, FEWEST_DATES = 100, 20
MOVED_KM = 10.0
OUTSIDE_REGION = f"more than {NEAR_KM:g} km outside the region"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Training:
    """The joined table as ``rows``, whose places are ``joined.sites`` in order, and the grid."""

    inputs: Inputs
    joined: Joined
    rows: Rows
    grid: Grid
    cells: Places

    @property
    def normals(self) -> Normals:
        return Normals.of(self.cells + self.rows.places)


def read_training(
    settings: Settings, client: Any = None, *, target: bool = True
) -> tuple[Inputs, Joined]:
    """Fetch and join the training years. With ``target``, also fetch the target year's weather.

    ``client`` must be a local cluster, since its workers open the files.
    """
    study, variables = (
        (settings.pollutant, settings.season, settings.train_years),
        settings.variables,
    )
    inputs = fetch(settings.sources, *study, settings.year if target else None, variables)
    names = ("events", "exclude", "date_order", "unit")
    options = {name: getattr(settings, name) for name in names}
    cache = settings.sources.cache_dir
    return inputs, training_table(
        inputs, *study, variables, cache_dir=cache, client=client, **options
    )


def prepare_training(settings: Settings, client: Any = None, *, target: bool = True) -> Training:
    """What :func:`read_training` gives, as rows with normals, and the grid."""
    region = Region.parse(settings.region) if settings.region else None
    inputs, joined = read_training(settings, client, target=target)
    if region is not None:
        joined = _within(joined, region)
    _check_size(joined)
    joined.record["warnings"] += _absent_years(joined, settings) + _moved_sites(joined)
    grid = Grid.covering(region or Region.around(joined.sites["lat"], joined.sites["lon"]))
    site = np.concatenate([np.full(grid.mask.sum(), ""), joined.sites["site"].to_numpy(str)])
    lat, lon = (np.r_[getattr(grid, a)[grid.mask], joined.sites[a]] for a in ("lat", "lon"))
    weather = (inputs.gridmet, joined.record["inputs"], settings.variables)
    when, cache = (settings.season, settings.train_years), settings.sources.cache_dir
    normal = cached_normals(*weather, *when, (lat, lon), cache, client)
    places = Places(site, lat, lon, kilometres(lat, lon), normal)
    rows = _rows(joined.table, _with_normals(places[site != ""], places), settings)
    return Training(inputs, joined, rows, grid, places[site == ""])


def prepare_target(
    settings: Settings, training: Training, client: Any = None
) -> tuple[Target, dict[str, Any]]:
    """The target season at the cells and then the monitors, and a record of its files."""
    places, season = training.cells + training.rows.places, settings.season
    pattern = np.ones((len(season.months), len(places), 2), "f4")
    if settings.warming:
        pattern = _pattern(settings, places, len(training.cells))
    dates, variables = season.dates(settings.year), settings.variables
    found = weather_at(
        training.inputs.gridmet, variables, places.lat, places.lon, dates, client=client
    )
    day = np.flatnonzero(~dates.isin(found.missing_dates))
    weather = np.stack([found.values[name][day] for name in variables], axis=-1)
    usable = np.isfinite(weather).all(axis=(0, 2)) & np.isfinite(places.normal).all(axis=(1, 2))
    weather[:, ~usable] = np.nan
    empty = int((~usable[: len(training.cells)]).sum())
    if empty == len(training.cells):
        raise OzoneError(
            f"No cell of {training.grid.region.name} has weather in both the training years and "
            f"{settings.year}. Give --gridmet files that cover the region."
        )
    record = {"inputs": found.inputs, "titles": found.titles, "cells_without_weather": empty}
    record["warnings"] = [
        f"{len(days)} day(s) of {settings.year}, from {days[0]:%Y-%m-%d}, {problem}."
        for days, problem in (
            (found.missing_dates, "have no weather and are left out of the averages"),
            (found.provisional_dates, "have provisional weather, which gridMET may revise"),
        )
        if len(days)
    ]
    return Target(places, season, settings.year, day, weather, pattern), record


def _pattern(settings: Settings, places: Places, cells: int) -> np.ndarray:
    """The warming field at the cells. A monitor, which may lie outside it, takes its cell's."""
    grid = places[:cells]
    field = read_warming(str(settings.warming), grid.lat, grid.lon, settings.season.months)
    nearest = KDTree(grid.km).query(places.km)[1]
    return np.stack([field[name][:, nearest] for name in TEMPERATURES], axis=-1).astype("f4")


def _within(joined: Joined, region: Region) -> Joined:
    """Keep the monitors that can support a cell of the region."""
    sites = joined.sites[region.contains(joined.sites["lat"], joined.sites["lon"], NEAR_KM)]
    if sites.empty:
        raise OzoneError(
            f"No monitor in the files lies within {NEAR_KM:g} km of {region.name}. "
            "Check --region against --aqs."
        )
    table = joined.table[joined.table["site"].isin(sites["site"])]
    record, inside = dict(joined.record), set(sites["site"])
    if outside := [place for site, place in joined.origins.items() if site not in inside]:
        record["dropped"] = record["dropped"] | {OUTSIDE_REGION: len(joined.table) - len(table)}
        record["first_dropped"] = record["first_dropped"] | {OUTSIDE_REGION: outside[0]}
    return replace(joined, table=table, sites=sites.reset_index(drop=True), record=record)


def _check_size(joined: Joined) -> None:
    rows, dates, sites = len(joined.table), joined.table["date"].nunique(), len(joined.sites)
    if rows < FEWEST_ROWS or dates < FEWEST_DATES:
        raise OzoneError(
            f"Only {rows} site-days on {dates} dates are left to train on; a fit needs "
            f"{FEWEST_ROWS} on {FEWEST_DATES}. Add years or monitors, or widen --season."
        )
    if sites > MOST_SITES:
        raise OzoneError(
            f"There are {sites:,} sites, and the limit is {MOST_SITES:,}. Use a smaller --region."
        )


def _absent_years(joined: Joined, settings: Settings) -> list[str]:
    """The files hold every year, but the region's monitors may not."""
    found = settings.season.year_of(joined.table["date"].unique())
    absent = ", ".join(str(year) for year in settings.train_years if year not in found)
    return [f"The region's monitors have no data in {absent}."] if absent else []


def _moved_sites(joined: Joined) -> list[str]:
    """A site has one level and one normal, so a long move would pass for an effect of weather."""
    seen = joined.table[["site", "lat", "lon"]].drop_duplicates()
    km = pd.DataFrame(kilometres(seen["lat"], seen["lon"])).groupby(seen["site"].to_numpy())
    span = ((km.max() - km.min()) ** 2).sum(axis=1) ** 0.5
    moved = span[span > MOVED_KM]
    if moved.empty:
        return []
    return [
        f"{len(moved):,} site(s) moved more than {MOVED_KM:g} km, such as {moved.idxmax()} by "
        f"{moved.max():,.0f} km, which can bias the response near them. Give each position a site "
        "name of its own, or leave the earlier dates out with --exclude."
    ]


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


def _rows(table: pd.DataFrame, sites: Places, settings: Settings) -> Rows:
    season = settings.season
    return Rows(
        sites,
        season,
        place=pd.Index(sites.site).get_indexer(table["site"]).astype("i4"),
        year=season.year_of(table["date"]).astype("i2"),
        day=season.day_of(table["date"]).astype("i2"),
        weather=np.ascontiguousarray(table[list(settings.variables)].to_numpy("f4")),
        value=table["value"].to_numpy("f4"),
    )
