"""Finding or downloading the files that a study needs, and telling a good copy of each."""

import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import pandas as pd

from data_pipeline.download.cache import Remote, download_all, download_published, under
from data_pipeline.download.crops import Window
from data_pipeline.errors import FileError, SettingsError
from data_pipeline.files import NETCDF_SUFFIXES, existing, files_under
from data_pipeline.grids.daily import WeatherGrid, weather_grids
from data_pipeline.grids.fields import open_field
from data_pipeline.grids.variables import WEATHER, meanings, words
from data_pipeline.monitors.layouts import DATE
from data_pipeline.monitors.reading import Table, site_days
from data_pipeline.notes import Notes, Tally, unique
from data_pipeline.options import Options
from data_pipeline.pollutants import Pollutant
from data_pipeline.season import Season
from data_pipeline.sources import GRIDMET_MIRROR, GRIDMET_SERVER, local_and_remote
from data_pipeline.tables.containers import TABLE_SUFFIXES, open_sheets
from data_pipeline.tables.specs import TableSpec
from data_pipeline.tables.table import read_sheet
from data_pipeline.weather.coverage import calendar_years, require_monitor_years
from data_pipeline.weather.gridded import grid_paths, needed_grids
from data_pipeline.weather.plan import WeatherPlan
from data_pipeline.weather.source import (
    GriddedWeather,
    StudyWeather,
    WeatherSource,
    naming_humidity_off,
)

TYPICAL_AQS_BYTES = 4_500_000
TYPICAL_GRIDMET_BYTES = 145_000_000
_NETCDF_LOCK = threading.Lock()
"""Files are verified on the threads that download them, and netCDF4 is not thread-safe."""
AIRDATA_NAME = re.compile(r"(?:daily|hourly)_(\d{5})_(\d{4})\.(?:zip|csv)")


@dataclass(frozen=True)
class Inputs:
    """A study's monitors and weather, all on this machine."""

    monitors: Sequence[Table]
    """The monitor files and DataFrames."""
    grids: Sequence[Path]
    """The NetCDF files behind `weather`."""
    weather: StudyWeather
    notes: Notes
    """Those of the plan, and any doubts about the required variables' grids."""


def fetch(plan: WeatherPlan, window: Window | None = None, client: Any = None) -> Inputs:
    """Find or download monitors for the training years, and weather for those and the target.

    The plan's required variables must cover the seasons. Its optional ones are taken for whichever
    years the sources have, up to the first that they lack altogether. With a `window`, a grid that
    is downloaded may hold no more than that. `client` is a local Dask cluster to read grids on.
    """
    files = plan.files
    gridded = plan.gridded
    pollutant = files.options.pollutant
    monitor_years = calendar_years(plan.season, plan.train_years)
    weather_years = calendar_years(plan.season, plan.years)
    remote_monitors = aqs_remotes(plan.monitor_urls, pollutant, monitor_years)
    remote_grids = gridmet_remotes(
        plan.grid_urls if gridded else [], gridded, weather_years, window
    )

    # What is local is checked first, so that a mistake there does not wait for a download.
    tables = plan.monitors
    if not remote_monitors:
        tables = _narrow_by_name(tables, pollutant, plan.season, plan.train_years)
    if not remote_grids:
        needed_grids(plan.grids, gridded, plan.days)
    downloads = download_all([*remote_monitors, *remote_grids], plan.sources)
    tables = tables + downloads[: len(remote_monitors)]
    grids = plan.grids + files.grids(downloads[len(remote_monitors) :], [])
    grids = needed_grids(grids, gridded, plan.days)
    notes = Notes().add(plan.notes)
    for grid in grids:
        notes.doubts += grid.notes.doubts

    parts: list[WeatherSource] = unique(
        plan.tabled[name] for name in plan.variables if name in plan.tabled
    )
    if gridded:
        parts.append(GriddedWeather(grids, gridded, files, client))
    added = []
    optional_grids = []
    for name in plan.optional:
        held = []
        if name not in plan.tabled:
            with naming_humidity_off():
                held = _optional_grids(name, plan, window)
            if not held:
                break
            grids = grids + held
        if name not in plan.variables:
            added.append(name)
            optional_grids += held
    parts += [plan.tabled[name] for name in added if name in plan.tabled]
    if names := tuple(name for name in added if name not in plan.tabled):
        parts.append(GriddedWeather(optional_grids, names, files, client, gaps=True))
    weather = StudyWeather(parts, plan.variables, tuple(added))
    return Inputs(tables, grid_paths(grids), weather, notes)


def airdata_name(table: Table) -> tuple[str, int] | None:
    """The parameter code and the year of a file that is named as AirData names its own."""
    match = AIRDATA_NAME.fullmatch(table.name) if isinstance(table, Path) else None
    return (match[1], int(match[2])) if match else None


def aqs_remotes(urls: Sequence[str], pollutant: Pollutant, years: Sequence[int]) -> list[Remote]:
    """AirData's file for each year under a base address, and any files addressed directly."""
    files, base = _files_and_base(urls, TABLE_SUFFIXES, "--aqs")
    if base and not pollutant.code:
        raise SettingsError(
            f"The pollutant {pollutant.name} has no EPA parameter code, so it cannot be "
            "downloaded. Add its code, or pass your own files with --aqs."
        )
    files += [under(base, f"daily_{pollutant.code}_{year}.zip") for year in years if base]
    return [Remote(url, "--aqs", _verify_monitors, TYPICAL_AQS_BYTES) for url in files]


def gridmet_remotes(
    urls: Sequence[str],
    variables: Sequence[str],
    years: Sequence[int],
    window: Window | None = None,
) -> list[Remote]:
    """gridMET's file for each variable and year, and any files addressed directly.

    With a `window`, only that part of each annual file is fetched, where the server allows.
    """
    files, base = _files_and_base(urls, NETCDF_SUFFIXES, "--gridmet")
    remotes = [Remote(url, "--gridmet", _verify_weather, TYPICAL_GRIDMET_BYTES) for url in files]
    if not base:
        return remotes
    # The latest year is the likeliest to be missing, and should fail before the rest is fetched.
    for year in sorted(years, reverse=True):
        for variable in variables:
            name = f"{variable}_{year}.nc"
            mirrors = (f"{GRIDMET_MIRROR}/{variable}/{name}",) if base == GRIDMET_SERVER else ()
            verify = partial(_verify_weather, expected=(variable, year))
            url = under(base, name)
            remotes.append(Remote(url, "--gridmet", verify, TYPICAL_GRIDMET_BYTES, mirrors, window))
    return remotes


def _narrow_by_name(
    tables: list[Table], pollutant: Pollutant, season: Season, seasons: Sequence[int]
) -> list[Table]:
    """Leave out AirData files of other years and pollutants, if each year has its own file.

    Names only save time. When they suggest that a year is missing, the content decides.
    """
    years = calendar_years(season, seasons)
    names = list(map(airdata_name, tables))
    wanted = {(pollutant.code, year) for year in years}
    if wanted.issubset(names):
        # The windows of a year's last day, or its first, reach into another year's hours.
        rule = pollutant.hourly
        steps = {-np.sign(rule.hours_before), np.sign(rule.hours_after)} if rule else set()
        beside = {f"hourly_{pollutant.code}_{year + step}" for year in years for step in steps}
        return [
            table
            for table in tables
            if airdata_name(table) in {None, *wanted} or Path(table).stem in beside
        ]
    if all(names):
        rows, _ = site_days(tables, Options(pollutant, date_order="mdy"), [], Tally())
        dates = pd.DatetimeIndex(rows["date"].unique())
        require_monitor_years(dates, years, season, seasons, pollutant.label)
    return tables


def _optional_grids(name: str, plan: WeatherPlan, window: Window | None) -> list[WeatherGrid]:
    """The grids that hold an optional variable on any of the study's days.

    A file that a server does not publish is passed over. Any other failure is an error.
    """
    sources = plan.sources
    days = plan.days
    years = calendar_years(plan.season, plan.years)
    addressed = gridmet_remotes(plan.grid_urls, [], [])
    annual = gridmet_remotes(plan.grid_urls, [name], years, window)[len(addressed) :]
    paths = download_all(addressed, replace(sources, refresh=False))
    purpose = f"{name} for the humidity scenarios; --humidity off does without"
    paths += filter(None, download_published(annual, sources, purpose))
    grids = plan.grids + plan.files.grids(paths, [])
    held = needed_grids(grids, [name], days, gaps=True)
    if held and np.isin(days, np.concatenate([grid.dates for grid in held])).all():
        return held

    # A file that is named for the variable and gave nothing must not pass for a missing one.
    readable = grid_paths(grids)
    local, _ = local_and_remote(sources.weather)
    for file in chain(*(files_under(existing(source)) for source in local)):
        is_named_for_it = meanings(words(file.name).split(), [WEATHER[name]])
        if is_named_for_it and file not in readable and set(file.suffixes) & set(NETCDF_SUFFIXES):
            raise FileError(
                f"{file} is named for {name}, but no {name} can be read from it. Unpack it or "
                f"download it again, or name its variable with --column {name}=NAME."
            )
    return held


def _files_and_base(
    urls: Sequence[str], suffixes: tuple[str, ...], flag: str
) -> tuple[list[str], str]:
    """Addresses of files, and the one base address ("" if none)."""
    try:
        files = [url for url in urls if urlsplit(url).path.lower().endswith(suffixes)]
    except ValueError as error:
        raise SettingsError(f"An address in {flag} is malformed ({error}). Correct it.") from None
    bases = {url.rstrip("/") for url in urls if url not in files}
    if len(bases) > 1:
        raise SettingsError(f"{flag} has {len(bases)} base addresses. Give one.")
    return files, bases.pop() if bases else ""


def _verify_monitors(path: Path) -> None:
    """Read to the end, which checks a zip's checksum, and find at least one dated row."""
    spec = TableSpec("a monitor table", [DATE])
    with open_sheets(path, [], spec) as sheets:
        counts = [len(read_sheet(sheet, spec)) for sheet in sheets]
    if not any(counts):
        raise FileError(f"{path} has no rows, as for a year that is not published yet.")


def _verify_weather(path: Path, expected: tuple[str, int] | None = None) -> None:
    """Find the `expected` variable and year, or any weather, and decompress every chunk of it."""
    with _NETCDF_LOCK:
        grids = weather_grids(path, Options(), [])
        held = {(grid.variable, int(str(day)[:4])) for grid in grids for day in grid.dates}
        if expected and expected not in held:
            raise FileError(f"{path} holds no {expected[0]} for {expected[1]}.")
        if not grids:
            raise FileError(f"{path} holds no gridMET variable.")
        for grid in grids:
            with open_field(path, grid.key) as field:
                time = field.time_dim
                depth = field.chunk_sizes.get(time, 32)
                for start in range(0, len(grid.dates), depth):
                    field.stored.isel({time: slice(start, start + depth)} if time else {}).load()
