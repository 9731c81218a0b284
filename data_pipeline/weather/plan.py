"""Deciding where each variable comes from: grids, station tables or the monitor tables."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.covariates import COVARIATES, HIGH, LOW, TEMPERATURES, VAPOUR, WIND
from data_pipeline.day_end import MORNING
from data_pipeline.errors import CoverageError, FileError, SettingsError, UnknownFileError
from data_pipeline.files import existing, files_under, is_netcdf
from data_pipeline.grids.daily import WeatherGrid, is_chosen
from data_pipeline.monitors.layouts import RESERVED_ROLES, has_values
from data_pipeline.monitors.reading import Table, fingerprints, monitor_tables
from data_pipeline.notes import Notes, first_few, unique
from data_pipeline.options import Options
from data_pipeline.season import Season
from data_pipeline.sources import (
    GRIDMET_SERVER,
    Sources,
    is_url,
    local_and_remote,
    monitor_sources,
    weather_sources,
)
from data_pipeline.tables.containers import TABLE_SUFFIXES
from data_pipeline.tables.specs import ColumnSpec, column_flag
from data_pipeline.weather.coverage import season_days
from data_pipeline.weather.gridded import WeatherFiles
from data_pipeline.weather.source import WITHOUT_HUMIDITY
from data_pipeline.weather.station_layouts import WEATHER_ROLES, is_temperature, roles_in
from data_pipeline.weather.station_tables import (
    StationTable,
    read_stations,
    taken_together,
    weather_sheets,
)
from data_pipeline.weather.stations import STATION_KM, StationWeather

HUMIDITY = (VAPOUR, WIND)
"""The optional variables. The wind is of no use without the vapour."""
TAKEN_NAMES = {*RESERVED_ROLES, *WEATHER_ROLES, "station", "file"} - set(COVARIATES)
FEWEST_LOWS_SHARE = 0.5
"""The daily lows are used if the tables have this many for each high."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WeatherPlan:
    """Where a study's variables are. The tables are read already; the grids may be on a server."""

    variables: tuple[str, ...]
    """The required ones, which the main model takes."""
    optional: tuple[str, ...]
    """Those to look for besides, for the humidity scenarios."""
    tabled: dict[str, StationWeather]
    """The source of each variable that tables give. Any other comes from the grids."""
    tables: list[StationTable]
    monitors: list[Table]
    """The monitor tables on this machine."""
    monitor_urls: list[str]
    grids: list[WeatherGrid]
    """The grids on this machine."""
    grid_urls: list[str]
    sources: Sources
    """As they were given, but that `weather` has only the sources of grids."""
    files: WeatherFiles
    headings: list[str]
    """Whatever --column could name in the tables that were looked at and in the local grids."""
    season: Season
    train_years: Sequence[int]
    years: Sequence[int]
    """Those whose weather is needed: the training years, and any target year."""
    notes: Notes

    @property
    def gridded(self) -> tuple[str, ...]:
        """The required variables that come from the grids."""
        return tuple(name for name in self.variables if name not in self.tabled)

    @property
    def days(self) -> np.ndarray:
        """Every day whose weather is needed."""
        return season_days(self.season, self.years)


@dataclass(eq=False)
class _Candidate:
    """A user's table that may give weather, of which only the header has been read."""

    source: Table
    header: list[str]
    variables: list[str]
    """Those that it has a column for."""
    value_headings: list[str]
    """Where it has a row for each element, the columns that hold their values."""
    of_weather: bool = False
    """Whether it is among the weather sources. It may be among the monitors too."""
    of_monitors: bool = False

    @classmethod
    def of(
        cls, source: Table, names: list[str], columns: Mapping[str, str], of_weather: bool = True
    ) -> "_Candidate":
        candidate = cls(source, [], [], [], of_weather)
        for sheet in weather_sheets(source, names, columns, of_weather):
            candidate.header += sheet.header
            candidate.variables += roles_in(sheet.header, names, sheet.chosen(columns))
            candidate.value_headings.append(sheet.value_heading)
        return candidate

    def __str__(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else "the DataFrame"


def plan_weather(
    sources: Sources,
    variables: Sequence[str],
    season: Season,
    train_years: Sequence[int],
    target_year: int | None,
    options: Options,
    *,
    km: float | None = None,
    humidity: bool = True,
) -> WeatherPlan:
    """Find each variable, and read the tables that hold any. Nothing is downloaded.

    A variable comes from the tables among the weather sources, else from the grids, else from
    the monitor tables. Those come first for the temperatures when no weather source is named.
    With `humidity`, the optional variables come both from tables or both from the grids. `km` is
    how far a station's weather reaches.
    """
    _check_names(variables)
    names = unique([*variables, *HUMIDITY])
    columns = options.columns
    years = sorted(train_years if target_year is None else {*train_years, target_year})
    notes = Notes()
    readings = notes.readings

    # Sort the sources into grids, tables of weather and monitors, and read the tables' headers.
    grid_sources, candidates = _sort_weather(
        weather_sources(sources), names, columns, notes.warnings
    )
    none_named = not sources.weather and (grid_sources == [GRIDMET_SERVER] or HIGH in columns)
    local_monitors, monitor_urls = local_and_remote(monitor_sources(sources))
    skipped: list[str] = []
    monitors = monitor_tables(local_monitors, skipped, columns)
    count = len(monitors)
    if candidates or none_named or columns or set(variables) - set(TEMPERATURES):
        monitors, candidates = _sort_monitors(monitors, local_monitors, candidates, names, options)
    if len(monitors) == count:  # A folder that also holds the weather has other files too.
        notes.warnings += skipped
    have_highs = [HIGH in table.variables for table in candidates if table.of_monitors]
    if none_named and any(have_highs):
        if HIGH in columns or (all(have_highs) and not monitor_urls):
            grid_sources = []
            log.info("The monitor table has weather. For gridMET's instead, give --weather gridmet")
        else:
            readings.append(
                "Only some monitor tables have a daily high, so the weather is gridMET's. To use "
                f"theirs, give {column_flag(HIGH)}."
            )
    files = WeatherFiles(options)
    local_grids, grid_urls = local_and_remote(grid_sources)
    grids = files.grids(local_grids, readings)
    in_grids = set(COVARIATES) if grid_urls else {grid.variable for grid in grids}

    # Choose each variable's tables, and read them.
    required = _locate(variables, in_grids, candidates, columns)
    extra = _locate_humidity(variables, in_grids, candidates, required) if humidity else {}
    wanted = required | extra
    used = dict.fromkeys(table for chosen in wanted.values() for table in chosen)
    tables = []
    for candidate in used:
        to_read = [name for name in wanted if candidate in wanted[name]]
        read = partial(
            read_stations,
            candidate.source,
            options=options,
            of_monitors=candidate.of_monitors,
            as_weather=candidate.of_weather,
        )
        try:
            tables += read(to_read)
        except FileError as error:
            # This raises if the fault is in a required variable.
            read([name for name in to_read if name in required])
            raise FileError(str(error), WITHOUT_HUMIDITY) from None
    tables = taken_together(tables)
    readings += [_unused(table) for table in candidates if table.of_weather and table not in used]
    notes.add(*(table.notes for table in tables))
    moved = any(table.moved for table in tables) or any(grid.moved for grid in grids)
    if options.day_ends == MORNING and not moved and not grid_urls:
        raise SettingsError(
            "--weather-day-ends morning applies to none of the weather: each file says when its "
            "days end, or is gridMET's or a NOAA airport's. Drop the flag, or correct the dates."
        )

    # Keep the variables that the tables have enough of.
    left_out = _left_out(tables, required, season, readings)
    variables = tuple(name for name in variables if name not in left_out)
    stations = StationWeather(
        tables,
        tuple(name for name in variables if name in required),
        fingerprints([table.source for table in used]),
        season,
        years,
        km or STATION_KM,
        options,
    )
    stations.require(train_years, target_year)
    tabled = dict.fromkeys(stations.covariates, stations)
    days = season_days(season, train_years)
    optional = tuple(name for name in extra if _count(tables, name, days))
    if VAPOUR in (*optional, *tabled):
        tabled |= {name: replace(stations, covariates=(name,)) for name in optional}
    else:
        optional = HUMIDITY if humidity and grid_sources else ()

    headings = []
    for candidate in candidates:
        headings += candidate.header + candidate.value_headings
    headings += [grid.key for grid in grids]
    # A choice may name a file together with one of its variables.
    for choice in columns.values():
        if any(is_chosen(choice, grid.path, grid.key) for grid in grids):
            headings.append(choice)
    sources = replace(sources, weather=tuple(grid_sources))
    return WeatherPlan(
        variables,
        optional,
        tabled,
        tables,
        monitors,
        monitor_urls,
        grids,
        grid_urls,
        sources,
        files,
        headings,
        season,
        train_years,
        years,
        notes,
    )


def _check_names(variables: Sequence[str]) -> None:
    """Refuse a user's covariate whose name means something else."""
    for name in variables:
        if name in TAKEN_NAMES:
            raise SettingsError(
                f"A covariate cannot be called {name!r}, which means something else in a table. "
                f"Give it another name: --covariates OTHER --column OTHER={name}"
            )
        if name not in COVARIATES and is_temperature(name):
            raise SettingsError(
                f"The covariate {name!r} is a temperature, and holding it fixed would hide the "
                "effect of warming. Name the daily high and low with --column tmmx=NAME tmmn=NAME."
            )


def _sort_weather(
    sources: Sequence[Any], names: list[str], columns: Mapping[str, str], warnings: list[str]
) -> tuple[list[Any], list[_Candidate]]:
    """The sources of grids, and the tables. A folder with any NetCDF file is of grids."""
    grids: list[Any] = []
    tables = []
    for source in sources:
        if isinstance(source, pd.DataFrame):
            tables.append(_Candidate.of(source, names, columns))
        elif str(source).lower() == "gridmet" and not Path(source).exists():
            grids.append(GRIDMET_SERVER)
        elif is_url(source):
            if source.partition("?")[0].lower().endswith((*TABLE_SUFFIXES, ".dly")):
                raise SettingsError("A table in --weather must be a local file. Download it first.")
            grids.append(source)
        else:
            path = existing(source)
            if any(map(is_netcdf, files_under(path))):
                grids.append(source)
            elif path.is_dir():
                tables += _tables_in(path, names, columns, warnings)
            else:
                tables.append(_Candidate.of(path, names, columns))
    return grids, tables


def _tables_in(
    folder: Path, names: list[str], columns: Mapping[str, str], warnings: list[str]
) -> list[_Candidate]:
    """A folder's tables that have any of the variables `names`."""
    tables = []
    for file in files_under(folder):
        try:
            tables.append(_Candidate.of(file, names, columns))
        except UnknownFileError as error:
            warnings.append(f"Skipped, among the weather: {error}")
    tables = [table for table in tables if table.variables]
    if not tables:
        raise FileError(
            f"The folder {folder} has no NetCDF file, and no table with a daily high. Check the "
            f"path (--weather), or say which column it is with {column_flag(HIGH)}."
        )
    return tables


def _sort_monitors(
    tables: list[Table],
    sources: list[Any],
    weather_tables: list[_Candidate],
    names: list[str],
    options: Options,
) -> tuple[list[Table], list[_Candidate]]:
    """The monitor tables, and every table once: first those of weather, then the monitors'.

    `tables` were found in the monitors' `sources`. One folder may be given for both them and the
    weather. Its tables of weather alone are then not among the monitors.
    """
    columns = options.columns
    named = set(map(_identity, sources))
    candidates = {_identity(table.source): table for table in weather_tables}
    kept = []
    for table in tables:
        identity = _identity(table)
        known = candidates.get(identity)
        if (
            known
            and identity not in named
            and not has_values(known.header, options.pollutant, columns)
        ):
            continue
        kept.append(table)
        with suppress(UnknownFileError):  # the monitors' reader will say so
            candidates[identity] = known or _Candidate.of(table, names, columns, of_weather=False)
            candidates[identity].of_monitors = True
    if tables and not kept:
        raise FileError(f"{first_few(sources)} has only tables of weather. Check --monitors.")
    return kept, list(candidates.values())


def _identity(source: Any) -> int | Path:
    return id(source) if isinstance(source, pd.DataFrame) else existing(source).resolve()


def _locate(
    variables: Sequence[str],
    in_grids: set[str],
    candidates: list[_Candidate],
    columns: Mapping[str, str],
) -> dict[str, list[_Candidate]]:
    """The tables to read each required variable from. One that is not listed is in the grids."""
    located: dict[str, list[_Candidate]] = {}
    for name in variables:
        having = [table for table in candidates if name in table.variables]
        if name == LOW:  # it comes from tables if the high does
            if HIGH in located:
                located[LOW] = [
                    table for table in having if table.of_weather or table in located[HIGH]
                ]
            continue
        of_weather = [table for table in having if table.of_weather]

        chosen = [table for table in having if ColumnSpec(name, "").find(table.header, columns)]
        if of_weather and name in in_grids and not chosen:
            raise SettingsError(
                f"Both {first_few(of_weather)} and the grids in --weather could give {name}. For "
                f"the table's, give {column_flag(name)}. For the grids', remove that column."
            )
        if of_weather or chosen:
            located[name] = unique(of_weather + chosen)
        elif having and name not in in_grids:
            located[name] = having
        elif name not in COVARIATES or not in_grids:
            headings = [text for table in candidates for text in table.header if text.strip()]
            what = "the daily high" if name == HIGH else f"the covariate {name!r}"
            advice = ", or add gridmet to --weather" if name in COVARIATES else ""
            raise CoverageError(
                f"No local table has a column for {what}. Their columns are "
                f"{first_few(headings, 40) or 'not known'}. Say which it is with "
                f"{column_flag(name)}{advice}."
            )
    return located


def _locate_humidity(
    variables: Sequence[str],
    in_grids: set[str],
    candidates: list[_Candidate],
    required: dict[str, list[_Candidate]],
) -> dict[str, list[_Candidate]]:
    """The tables to read each optional variable from.

    They are those that give the highs and, unless the grids have humidity, any table of weather.
    """
    tables = required.get(HIGH, [])
    if VAPOUR not in in_grids:
        tables = tables + [table for table in candidates if table.of_weather]
    having = {name: [table for table in tables if name in table.variables] for name in HUMIDITY}
    if not having[VAPOUR] and VAPOUR not in required:
        return {}
    return {name: having[name] for name in HUMIDITY if name not in variables}


def _unused(table: _Candidate) -> str:
    """The note on a table of weather that is not needed. One with no known column is refused."""
    if not table.variables:
        raise FileError(
            f"{table} is given with --weather, but has no known column of weather, only "
            f"{first_few(filter(None, table.header), 40)}. Say which it is with "
            f"{column_flag(HIGH)}, or leave the file out."
        )
    variables = first_few(table.variables)
    return f"Nothing is read from {table}: the study has no use for its {variables}."


def _left_out(
    tables: list[StationTable],
    required: dict[str, list[_Candidate]],
    season: Season,
    readings: list[str],
) -> list[str]:
    """The variables that the model goes without. The reasons are added to `readings`."""
    left_out = []
    for name, candidates in required.items():
        if name != LOW and not _count(tables, name):
            raise CoverageError(f"The column for {name} in {first_few(candidates)} is empty.")
        if name not in COVARIATES:
            rows = pd.concat(table.rows for table in tables if name in table.variables)
            by_station = rows[season.contains(rows["date"])].groupby("station")
            if by_station[name].nunique().max() <= 1:
                left_out.append(name)
    lows = _count(tables, LOW)
    lacks_lows = HIGH in required and lows < FEWEST_LOWS_SHARE * _count(tables, HIGH)
    if lacks_lows:
        readings.append(
            f"The tables have {'few' if lows else 'no'} daily lows, so the model takes the "
            "high alone. Nights are taken to warm as they have with hot days, and their part is "
            "not shown apart."
        )
    if left_out:
        readings.append(
            f"The covariate {first_few(left_out)} is left out: it never changes from day to day "
            "at a site, so there is nothing to hold."
        )
    return [*left_out, LOW] if lacks_lows else left_out


def _count(tables: list[StationTable], name: str, days: np.ndarray | None = None) -> int:
    """How many values of a variable the tables have, on these days or on any."""
    frames = [table.rows for table in tables if name in table.variables]
    if days is not None:
        frames = [rows[rows["date"].isin(days)] for rows in frames]
    return sum(rows[name].count() for rows in frames)
