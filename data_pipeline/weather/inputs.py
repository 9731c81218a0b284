"""Finding or downloading the files that a study needs."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.covariates import TEMPERATURES, checked_variables
from data_pipeline.download.cache import download_all, download_published
from data_pipeline.download.crops import Window
from data_pipeline.download.remotes import aqs_remotes, gridmet_remotes
from data_pipeline.errors import FileError, SettingsError
from data_pipeline.files import existing, files_under, fingerprint
from data_pipeline.grids.daily import WeatherGrid
from data_pipeline.grids.variables import WEATHER, meanings, words
from data_pipeline.monitors.reading import Table, monitor_tables, site_days
from data_pipeline.monitors.records import Options
from data_pipeline.notes import Tally
from data_pipeline.pollutants import Pollutant, get_pollutant
from data_pipeline.season import Season
from data_pipeline.sources import Sources, is_url, monitor_sources, weather_sources
from data_pipeline.weather.coverage import (
    calendar_years,
    require_monitor_years,
    season_days,
)
from data_pipeline.weather.gridded import (
    WeatherFiles,
    grid_doubts,
    grid_paths,
    needed_grids,
)
from data_pipeline.weather.source import (
    GriddedWeather,
    StudyWeather,
    WeatherSource,
    naming_humidity_off,
)

YEARS = range(1900, 2200)
AIRDATA_NAME = re.compile(r"daily_(\d{5})_(\d{4})\.(?:zip|csv)")


@dataclass(frozen=True)
class Inputs:
    """A study's monitors and weather, all on this machine."""

    monitors: Sequence[Table]
    """The monitor files and DataFrames."""
    grids: Sequence[Path]
    """The NetCDF files behind `weather`."""
    weather: StudyWeather
    notes: list[str]
    """On files that were passed over among the monitors."""
    doubts: list[str]
    """Why the required variables' grids may not be the weather that monitors saw."""


def fetch(
    sources: Sources,
    pollutant: str | Pollutant,
    season: Season,
    train_years: Iterable[int],
    target_year: int | None = None,
    variables: Sequence[str] = TEMPERATURES,
    *,
    optional: Sequence[str] = (),
    tabled: Mapping[str, WeatherSource] | None = None,
    files: WeatherFiles | None = None,
    window: Window | None = None,
    client: Any = None,
) -> Inputs:
    """Find or download monitors for the training years, and weather for those and the target.

    `variables` must cover the seasons. The `optional` ones are taken for whichever years the
    sources have, up to the first that they lack altogether. A variable comes from its source in
    `tabled`, or else from grids, which `files` says how to read. With a `window`, a grid that is
    downloaded may hold no more than that. `client` is a local Dask cluster to read the grids on.
    """
    pollutant = get_pollutant(pollutant)
    season = Season.parse(season)
    tabled = tabled or {}
    files = files or WeatherFiles()
    gridded = checked_variables(name for name in variables if name not in tabled)
    years = checked_years(train_years)
    monitor_years = calendar_years(season, years)
    if target_year is not None:
        years = checked_years([*years, target_year])
    weather_years = calendar_years(season, years)
    days = season_days(season, years)
    local_monitors, monitor_urls = local_and_remote(monitor_sources(sources))
    local_grids, grid_urls = local_and_remote(
        weather_sources(sources) if gridded else ()
    )
    remote_monitors = aqs_remotes(monitor_urls, pollutant, monitor_years)
    remote_grids = gridmet_remotes(grid_urls, gridded, weather_years, window)

    # What is local is checked first, so that a mistake there does not wait for a download.
    notes: list[str] = []
    tables = (
        monitor_tables(local_monitors, notes, files.columns) if local_monitors else []
    )
    grids = files.grids(local_grids, []) if local_grids else []
    if not remote_monitors:
        tables = _narrow_by_name(tables, pollutant, monitor_years)
    if not remote_grids:
        needed_grids(grids, gridded, days)
    downloads = download_all([*remote_monitors, *remote_grids], sources)
    tables += downloads[: len(remote_monitors)]
    if remote_grids:
        grids += files.grids(downloads[len(remote_monitors) :], [])
    paths = grid_paths(needed_grids(grids, gridded, days))
    grids = files.grids(paths, []) if paths else []
    doubts = grid_doubts(grids)

    parts = list(dict.fromkeys(tabled[name] for name in variables if name in tabled))
    if gridded:
        required = [grid for grid in grids if grid.variable in gridded]
        parts.append(GriddedWeather(required, gridded, files, client))
    added = []
    for name in optional:
        part = tabled.get(name)
        if not part:
            with naming_humidity_off():
                held = _optional_grids(
                    name, sources, weather_years, days, window, files
                )
            if not held:
                break
            grids += held
            part = GriddedWeather(held, (name,), files, client, gaps=True)
        if name not in variables:
            parts.append(part)
            added.append(name)
    weather = StudyWeather(parts, tuple(dict.fromkeys(variables)), tuple(added))
    return Inputs(tables, grid_paths(grids), weather, notes, doubts)


def local_and_remote(sources: Sequence[Any]) -> tuple[list[Any], list[str]]:
    """The files, folders and DataFrames among some sources, and the web addresses."""
    return [source for source in sources if not is_url(source)], list(
        filter(is_url, sources)
    )


def checked_years(years: Iterable[int]) -> list[int]:
    """Years, sorted and without repeats."""
    given = list(years)
    if not given or not all(
        isinstance(year, Integral) and year in YEARS for year in given
    ):
        raise SettingsError(
            f"Cannot use the years {given}. Give one or more, like 2015-2024."
        )
    return sorted(set(map(int, given)))


def airdata_name(table: Table) -> tuple[str, int] | None:
    """The parameter code and the year of a file that is named as AirData names its own."""
    match = AIRDATA_NAME.fullmatch(table.name) if isinstance(table, Path) else None
    return (match[1], int(match[2])) if match else None


def table_fingerprint(table: Table) -> dict[str, str]:
    """The name and SHA-256 of a file or a DataFrame."""
    if isinstance(table, Path):
        return fingerprint(table)
    digest = hashlib.sha256(repr([*table.index.names, *table.dtypes.items()]).encode())
    digest.update(pd.util.hash_pandas_object(table.astype(str)).to_numpy().tobytes())
    return {"name": "DataFrame", "sha256": digest.hexdigest()}


def _narrow_by_name(
    tables: list[Table], pollutant: Pollutant, years: list[int]
) -> list[Table]:
    """Leave out AirData files of other years and pollutants, if each year has its own file.

    Names only save time. When they suggest that a year is missing, the content decides.
    """
    names = list(map(airdata_name, tables))
    wanted = {(pollutant.code, year) for year in years}
    if wanted.issubset(names):
        return [table for table in tables if airdata_name(table) in {None, *wanted}]
    if all(names):
        rows, _ = site_days(tables, Options(pollutant, date_order="mdy"), [], Tally())
        require_monitor_years(
            rows["date"].dt.year.unique().tolist(), years, pollutant.label
        )
    return tables


def _optional_grids(
    name: str,
    sources: Sources,
    years: list[int],
    days: np.ndarray,
    window: Window | None,
    files: WeatherFiles,
) -> list[WeatherGrid]:
    """The grids that hold an optional variable on any of `days`, in the calendar `years`.

    A file that a server does not publish is passed over. Any other failure is an error.
    """
    local, urls = local_and_remote(weather_sources(sources))
    addressed = gridmet_remotes(urls, [], [])
    annual = gridmet_remotes(urls, [name], years, window)[len(addressed) :]
    paths = local + download_all(addressed, replace(sources, refresh=False))
    purpose = f"{name} for the humidity scenarios; --humidity off does without"
    paths += filter(None, download_published(annual, sources, purpose))
    grids = files.grids(paths, []) if paths else []
    held = [
        grid
        for grid in grids
        if grid.variable == name and np.isin(grid.dates, days).any()
    ]
    if held and np.isin(days, np.concatenate([grid.dates for grid in held])).all():
        return held

    # A file that is named for the variable and gave nothing must not pass for a missing one.
    readable = set(grid_paths(grids))
    for path in map(existing, local):
        for file in files_under(path) if path.is_dir() else [path]:
            named_so = meanings(words(file.name).split(), [WEATHER[name]])
            if (
                named_so
                and file not in readable
                and {".nc", ".nc4"} & set(file.suffixes)
            ):
                raise FileError(
                    f"{file} is named for {name}, but no {name} can be read from it. Unpack it or "
                    f"download it again, or name its variable with --column {name}=NAME."
                )
    return held
