"""Resolving sources to the local files that a study needs."""

import hashlib
import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.covariates import VAPOUR, WIND, checked_variables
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
from data_pipeline.sources import Sources, aqs_sources, gridmet_sources, is_url
from data_pipeline.weather.coverage import require_monitor_years, season_days
from data_pipeline.weather.gridded import WeatherFiles, grid_doubts, grid_paths, needed_grids

YEARS = range(1900, 2200)
AIRDATA_NAME = re.compile(r"daily_(\d{5})_(\d{4})\.(?:zip|csv)")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    """Local files (and, for `aqs`, DataFrames), and notes on any that were passed over."""

    aqs: tuple[Any, ...]
    gridmet: tuple[Path, ...]
    notes: tuple[str, ...] = ()


def fetch(
    sources: Sources,
    pollutant: str | Pollutant,
    season: Season,
    train_years: Iterable[int],
    target_year: int | None = None,
    variables: Sequence[str] = ("tmmx", "tmmn"),
    *,
    window: Window | None = None,
    files: WeatherFiles | None = None,
) -> Inputs:
    """Find or download monitors for the training years, and weather for those and the target.

    With a `window`, a weather file that is downloaded may hold no more than that. `files`
    settles how the weather is read. With no `variables`, no weather is looked for.
    """
    pollutant, season = get_pollutant(pollutant), Season.parse(season)
    variables, years = checked_variables(variables), checked_years(train_years)
    all_years = checked_years(years if target_year is None else [*years, target_year])
    aqs, gridmet = aqs_sources(sources), gridmet_sources(sources) if variables else ()
    files, notes, in_a_run = files or WeatherFiles(), list[str](), files is not None
    monitor_years, days = _calendar_years(season, years), season_days(season, all_years)
    remote_aqs = aqs_remotes(_urls(aqs), pollutant, monitor_years)
    weather_years = _calendar_years(season, all_years)
    remote_weather = gridmet_remotes(_urls(gridmet), variables, weather_years, window)
    # What is local is checked first, so that a mistake there does not wait for a download.
    tables = monitor_tables(_local(aqs), notes, files.columns) if _local(aqs) else []
    weather_notes = [] if in_a_run else notes  # a run has them in its plan
    grids = files.grids(_local(gridmet), weather_notes) if _local(gridmet) else []
    if not remote_aqs:
        tables = _narrow_by_name(tables, pollutant, monitor_years)
    if not remote_weather:
        needed_grids(grids, variables, days)
    paths = download_all([*remote_aqs, *remote_weather], sources)
    if remote_weather:
        grids += files.grids(paths[len(remote_aqs) :], weather_notes)
    weather_notes += grid_doubts(grids)
    for note in () if in_a_run else dict.fromkeys(notes):  # a run shows them with its others
        log.warning(note)
    weather = grid_paths(needed_grids(grids, variables, days))
    return Inputs((*tables, *paths[: len(remote_aqs)]), tuple(weather), tuple(notes))


def fetch_humidity(
    sources: Sources,
    season: Season,
    years: Iterable[int],
    window: Window | None,
    files: WeatherFiles,
) -> dict[str, list[WeatherGrid]]:
    """The grids of `sph`, and of `vs` with it, for whichever of the years the sources have.

    A file that a server does not publish is passed over. Any other failure is an error.
    """
    gridmet = gridmet_sources(sources)
    years = checked_years(years)
    days = season_days(season, years)
    addressed = gridmet_remotes(_urls(gridmet), [], [])
    given = [*_local(gridmet), *download_all(addressed, replace(sources, refresh=False))]
    found: dict[str, list[WeatherGrid]] = {}
    for name in (VAPOUR, WIND):
        remotes = gridmet_remotes(_urls(gridmet), [name], _calendar_years(season, years), window)
        purpose = f"{name} for the humidity scenarios; --humidity off does without"
        published = download_published(remotes[len(addressed) :], sources, purpose)
        paths = [*given, *filter(None, published)]
        grids = files.grids(paths, []) if paths else []
        own = [grid for grid in grids if grid.variable == name]
        held = np.concatenate([days[:0], *(grid.dates for grid in own)])
        if not np.isin(days, held).all():
            _refuse_unread(name, _local(gridmet), grid_paths(grids))
        if not np.isin(days, held).any():
            break
        found[name] = [grid for grid in own if np.isin(grid.dates, days).any()]
    return found


def _refuse_unread(name: str, sources: Sequence[Any], read: Sequence[Path]) -> None:
    """A file that is named for a variable and gave nothing must not pass for a missing one."""
    paths = [existing(source) for source in sources]
    files = [file for path in paths for file in (files_under(path) if path.is_dir() else [path])]
    for file in files:
        named = meanings(words(file.name).split(), [WEATHER[name]])
        if named and file not in read and {".nc", ".nc4"} & set(file.suffixes):
            raise FileError(
                f"{file} is named for {name}, but no {name} can be read from it. Unpack it or "
                f"download it again, or name its variable with --column {name}=NAME."
            )


def table_fingerprint(table: Table) -> dict[str, str]:
    """The name and SHA-256 of a file or a DataFrame."""
    if isinstance(table, Path):
        return fingerprint(table)
    digest = hashlib.sha256(repr([*table.index.names, *table.dtypes.items()]).encode())
    digest.update(pd.util.hash_pandas_object(table.astype(str)).to_numpy().tobytes())
    return {"name": "DataFrame", "sha256": digest.hexdigest()}


def checked_years(years: Iterable[int]) -> list[int]:
    """Years, sorted and without repeats."""
    given = list(years)
    if not given or not all(isinstance(year, Integral) and year in YEARS for year in given):
        raise SettingsError(f"Cannot use the years {given}. Give one or more, like 2015-2024.")
    return sorted({int(year) for year in given})


def _calendar_years(season: Season, years: Sequence[int]) -> list[int]:
    return sorted({calendar for year in years for calendar in season.calendar_years(year)})


def _urls(sources: Sequence[Any]) -> list[str]:
    return [source for source in sources if is_url(source)]


def _local(sources: Sequence[Any]) -> list[Any]:
    return [source for source in sources if not is_url(source)]


def _narrow_by_name(tables: list[Table], pollutant: Pollutant, years: list[int]) -> list[Table]:
    """Leave out AirData files of other years and pollutants, if each year has its own file.

    Names only save time. When they suggest that a year is missing, the content decides.
    """
    found = [AIRDATA_NAME.fullmatch(t.name) if isinstance(t, Path) else None for t in tables]
    names = [(name[1], int(name[2])) if name else None for name in found]
    wanted = {(pollutant.code, year) for year in years}
    if wanted.issubset(names):
        return [t for t, name in zip(tables, names, strict=True) if name is None or name in wanted]
    if all(names):
        dates = site_days(tables, Options(pollutant, date_order="mdy"), [], Tally())[0]["date"]
        require_monitor_years(dates.dt.year.unique().tolist(), years, pollutant.label)
    return tables
