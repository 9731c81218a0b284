"""Deciding where each variable comes from: grids, station tables or the monitor tables."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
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
from data_pipeline.monitors.layouts import RESERVED_ROLES, layout_of
from data_pipeline.monitors.reading import Table, monitor_tables
from data_pipeline.notes import some
from data_pipeline.pollutants import POLLUTANTS
from data_pipeline.season import Season
from data_pipeline.sources import GRIDMET_SERVER, Sources, aqs_sources, gridmet_sources, is_url
from data_pipeline.tables.containers import TABLE_SUFFIXES
from data_pipeline.tables.specs import TableSpec, column_flag
from data_pipeline.weather.coverage import season_days
from data_pipeline.weather.gridded import WeatherFiles
from data_pipeline.weather.inputs import table_fingerprint
from data_pipeline.weather.source import CombinedWeather, GriddedWeather, WeatherSource
from data_pipeline.weather.station_layouts import (
    TENTHS,
    WEATHER_ROLES,
    is_temperature,
    roles_in,
    value_column,
)
from data_pipeline.weather.station_tables import (
    StationOptions,
    StationTable,
    read_stations,
    weather_sheets,
)
from data_pipeline.weather.stations import STATION_KM, StationWeather

HUMIDITY = (VAPOUR, WIND)
WITHOUT_HUMIDITY = "To go without the humidity scenarios, give --humidity off."
TAKEN_NAMES = {*RESERVED_ROLES, *WEATHER_ROLES, "station", "file"} - set(COVARIATES)
COMMON = 0.5
"""The daily lows are used if they come with this share of the highs."""
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WeatherPlan:
    """Where a study's variables are. The tables are read already; the grids may be on a server."""

    variables: tuple[str, ...]
    sources: Sources
    """The monitors and the grids."""
    files: WeatherFiles
    headings: list[str]
    """Of the tables that were looked at, and the names in the local grids."""
    stations: StationWeather | None = None
    humidity: StationWeather | None = None
    """sph, and vs with it, where the tables have them."""
    warnings: list[str] = field(default_factory=list)
    readings: list[str] = field(default_factory=list)

    @property
    def tabled(self) -> tuple[str, ...]:
        return self.stations.covariates if self.stations else ()

    @property
    def gridded(self) -> tuple[str, ...]:
        return tuple(name for name in self.variables if name not in self.tabled)

    @property
    def tables(self) -> Sequence[StationTable]:
        weather = self.stations or self.humidity
        return weather.tables if weather else ()

    def source(self, paths: Sequence[Path], client: Any = None) -> WeatherSource:
        """All the variables, given the local files of the `gridded` ones."""
        parts: list[WeatherSource] = [self.stations] if self.stations else []
        if self.gridded:
            grids = [grid for grid in self.files.grids(paths, []) if grid.variable in self.gridded]
            parts.append(GriddedWeather(grids, self.gridded, self.files, client))
        return CombinedWeather(parts, self.variables)


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A user's file, and the variables that its header has."""

    source: Table
    of_monitors: bool
    header: list[str]
    has: list[str]
    value_headings: list[str]
    """Where it has a row for each element, the columns that hold their values."""

    def __str__(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else "the DataFrame"


def plan_weather(
    sources: Sources,
    variables: Sequence[str],
    season: Season,
    train_years: Sequence[int],
    target_year: int | None,
    options: StationOptions,
    *,
    km: float | None = None,
    humidity: bool = True,
) -> WeatherPlan:
    """Find each variable, and read the tables that hold any. Nothing is downloaded.

    A variable comes from the tables among the weather sources, else from the grids, else from
    the monitor tables. Those come first for the temperatures when no weather source is named.
    """
    if taken := [n for n in variables if n in TAKEN_NAMES]:
        raise SettingsError(
            f"A covariate cannot be called {taken[0]!r}, which means something else in a table. "
            f"Give it another name: --covariates OTHER --column OTHER={taken[0]}"
        )
    if warm := [name for name in variables if name not in COVARIATES and is_temperature(name)]:
        raise SettingsError(
            f"The covariate {warm[0]!r} is a temperature, and holding it fixed would hide the "
            "effect of warming. Name the daily high and low with --column tmmx=NAME tmmn=NAME."
        )
    names, columns = list(dict.fromkeys([*variables, *HUMIDITY])), options.columns
    readings: list[str] = []
    grids, given, warnings = _sort_weather(gridmet_sources(sources), names, columns)
    unnamed = not sources.gridmet and (grids == [GRIDMET_SERVER] or HIGH in columns)
    monitors, candidates = list(aqs_sources(sources)), given
    if given or unnamed or columns or set(variables) - set(TEMPERATURES):
        monitors, candidates = _sort_monitors(monitors, given, names, columns)
        identities = {_identity(c.source) for c in given}
        given = [c for c in candidates if _identity(c.source) in identities]
    own = [c for c in candidates if c.of_monitors]
    if unnamed and any(HIGH in c.has for c in own):
        if HIGH in columns or (all(HIGH in c.has for c in own) and not any(map(is_url, monitors))):
            grids = []
            log.info("The monitor table has weather. For gridMET's instead, give --weather gridmet")
        else:
            readings.append(
                "Only some monitor tables have a daily high, so the weather is gridMET's. To use "
                f"theirs, give {column_flag(HIGH)}."
            )
    files = WeatherFiles(
        columns, None if options.unit == TENTHS else options.unit, options.day_ends
    )
    local = [source for source in grids if not is_url(source)]
    described = files.grids(local, readings) if local else []
    in_grids = set(COVARIATES) if len(local) < len(grids) else {g.variable for g in described}
    where = _locate(variables, in_grids, given, candidates, columns)
    headings = [heading for c in candidates for heading in (*c.header, *c.value_headings)]
    headings += _grid_headings(described, columns)
    plan = WeatherPlan(
        tuple(variables),
        replace(sources, aqs=tuple(monitors), gridmet=tuple(grids)),
        files,
        headings,
    )
    years = sorted({*train_years, *([] if target_year is None else [target_year])})
    besides_grids = [] if VAPOUR in in_grids else given
    optional = _locate_humidity(where, besides_grids, variables) if humidity else {}
    tables, inputs = _read(where, optional, options)
    used = [c for found in (*where.values(), *optional.values()) for c in found]
    readings += _unused(given, used)
    warnings += [warning for table in tables for warning in table.warnings]
    readings += [reading for table in tables for reading in table.readings]
    moved = any(table.moved for table in tables) or any(grid.moved for grid in described)
    if options.day_ends == MORNING and not moved and len(local) == len(grids):
        raise SettingsError(
            "--weather-day-ends morning applies to none of the weather: each file says when its "
            "days end, or is gridMET's or a NOAA airport's. Drop the flag, or correct the dates."
        )

    left_out, reasons = _left_out(tables, where, season)
    tabled = tuple(name for name in variables if name in where and name not in left_out)
    stations = StationWeather(tables, tabled, inputs, season, years, km or STATION_KM, options)
    stations.require(train_years, target_year)
    days = season_days(season, train_years)
    added = tuple(name for name in optional if _count(tables, name, days))
    has_humidity = bool(added) and VAPOUR in (*added, *tabled)
    return replace(
        plan,
        variables=tuple(name for name in variables if name not in left_out),
        stations=stations if tabled else None,
        humidity=replace(stations, covariates=added) if has_humidity else None,
        warnings=warnings,
        readings=readings + reasons,
    )


def _grid_headings(grids: Sequence[WeatherGrid], columns: Mapping[str, str]) -> list[str]:
    """The grids' names, and the choices of --column that name a file with one of them."""
    chosen = [
        choice
        for choice in columns.values()
        if any(is_chosen(choice, grid.path, grid.key) for grid in grids)
    ]
    return [*(grid.key for grid in grids), *chosen]


def _locate_humidity(
    where: dict[str, list[_Candidate]], given: list[_Candidate], variables: Sequence[str]
) -> dict[str, list[_Candidate]]:
    """The tables that add sph and vs to a study's variables. Wind is of no use without sph."""
    tables = list(dict.fromkeys([*where.get(HIGH, []), *given]))
    found = {name: [c for c in tables if name in c.has] for name in HUMIDITY}
    if not found[VAPOUR] and VAPOUR not in where:
        return {}
    return {name: found[name] for name in HUMIDITY if found[name] and name not in variables}


def _unused(given: list[_Candidate], used: list[_Candidate]) -> list[str]:
    """Name the tables that the study has no need of. One with no known column is refused."""
    if unknown := [c for c in given if not c.has]:
        raise FileError(
            f"{unknown[0]} is given with --weather, but has no known column of weather, only "
            f"{some(filter(None, unknown[0].header), 40)}. Say which it is with "
            f"{column_flag(HIGH)}, or leave the file out."
        )
    return [
        f"Nothing is read from {c}: the study has no use for its {some(c.has)}."
        for c in given
        if c not in used
    ]


def _count(tables: list[StationTable], name: str, days: np.ndarray | None = None) -> int:
    """How many values of a variable the tables have, on these days or on any."""
    frames = [table.rows for table in tables if name in table.variables]
    if days is not None:
        frames = [rows[rows["date"].isin(days)] for rows in frames]
    return sum(rows[name].count() for rows in frames)


def _left_out(
    tables: list[StationTable], where: dict[str, list[_Candidate]], season: Season
) -> tuple[list[str], list[str]]:
    """The variables that the model goes without, and why."""
    counts = {name: _count(tables, name) for name in where}
    if empty := [name for name in where if not counts[name] and name != LOW]:
        raise CoverageError(f"The column for {empty[0]} in {some(where[empty[0]])} is empty.")
    names = []
    reasons = []
    if HIGH in where and counts[LOW] < COMMON * counts[HIGH]:
        names.append(LOW)
        reasons.append(
            f"The tables have {'few' if counts[LOW] else 'no'} daily lows, so the model takes the "
            "high alone. Nights are taken to warm as they have with hot days, and their part is "
            "not shown apart."
        )
    if steady := [n for n in where if n not in COVARIATES and _is_steady(tables, n, season)]:
        names += steady
        reasons.append(
            f"The covariate {some(steady)} is left out: it never changes from day to day at a "
            "site, so there is nothing to hold."
        )
    return names, reasons


def _is_steady(tables: list[StationTable], name: str, season: Season) -> bool:
    rows = pd.concat(t.rows[["station", "date", name]] for t in tables if name in t.variables)
    return rows[season.contains(rows["date"])].groupby("station")[name].nunique().max() <= 1


def _sort_weather(
    sources: Sequence[Any], names: Sequence[str], columns: Mapping[str, str]
) -> tuple[list[Any], list[_Candidate], list[str]]:
    """The sources of grids, the tables, and notes. A folder with any NetCDF file is of grids."""
    grids, tables, notes = list[Any](), list[_Candidate](), list[str]()
    for source in sources:
        if isinstance(source, pd.DataFrame):
            tables.append(_candidate(source, names, columns))
        elif str(source).lower() == "gridmet" and not Path(source).exists():
            grids.append(GRIDMET_SERVER)
        elif is_url(source):
            if source.partition("?")[0].lower().endswith((*TABLE_SUFFIXES, ".dly")):
                raise SettingsError("A table in --weather must be a local file. Download it first.")
            grids.append(source)
        elif any(
            map(is_netcdf, files := files_under(p) if (p := existing(source)).is_dir() else [p])
        ):
            grids.append(source)
        elif p.is_dir():
            found = [c for file in files if (c := _in_folder(file, names, columns, notes))]
            if not found:
                raise FileError(
                    f"The folder {p} has no NetCDF file, and no table with a daily high. Check the "
                    f"path (--weather), or say which column it is with {column_flag(HIGH)}."
                )
            tables += found
        else:
            tables.append(_candidate(p, names, columns))
    return grids, tables, notes


def _candidate(source: Table, names: Sequence[str], columns: Mapping[str, str]) -> _Candidate:
    sheets = weather_sheets(source, names, columns)
    has = [name for sheet in sheets for name in roles_in(sheet.header, names, columns)]
    header = [heading for sheet in sheets for heading in sheet.header]
    return _Candidate(source, False, header, has, [sheet.value_heading for sheet in sheets])


def _in_folder(
    file: Table, names: Sequence[str], columns: Mapping[str, str], notes: list[str]
) -> _Candidate | None:
    try:
        found = _candidate(file, names, columns)
    except UnknownFileError as error:
        notes.append(f"Skipped, among the weather: {error}")
        return None
    return found if found.has else None


def _sort_monitors(
    sources: Sequence[Any],
    given: list[_Candidate],
    names: Sequence[str],
    columns: Mapping[str, str],
) -> tuple[list[Any], list[_Candidate]]:
    """The monitor sources, without the station tables among them; and every table, once."""
    local = [source for source in sources if not is_url(source)]
    tables = {_identity(c.source): c for c in given}
    found, stations = monitor_tables(local, [], columns) if local else [], []
    for table in found:
        known = tables.get(_identity(table))
        named = any(_identity(source) == _identity(table) for source in local)
        if known and not named and not _has_values(known.header, columns):
            stations.append(table)
        else:
            with suppress(UnknownFileError):  # the monitors' reader will say so
                candidate = known or _candidate(table, names, columns)
                tables[_identity(table)] = replace(candidate, of_monitors=True)
    if stations:
        kept = [table for table in found if not any(table is other for other in stations)]
        if not kept:
            raise FileError(f"{some(local)} has only tables of weather. Check --monitors.")
        sources = [*filter(is_url, sources), *kept]
    return list(sources), list(tables.values())


def _identity(source: Any) -> Any:
    return id(source) if isinstance(source, pd.DataFrame) else existing(source).resolve()


def _has_values(header: list[str], columns: Mapping[str, str]) -> bool:
    """Whether a table may be of any pollutant, as well as of weather."""
    for pollutant in POLLUTANTS.values():
        with suppress(FileError):
            return bool(layout_of(header, pollutant, columns, ""))
    return False


def _locate(
    variables: Sequence[str],
    in_grids: set[str],
    given: list[_Candidate],
    candidates: list[_Candidate],
    columns: Mapping[str, str],
) -> dict[str, list[_Candidate]]:
    """The tables to read each variable from. One that is not listed comes from the grids."""
    where: dict[str, list[_Candidate]] = {}
    for name in variables:
        if name == LOW:
            if HIGH in where:
                where[LOW] = [c for c in dict.fromkeys([*where[HIGH], *given]) if LOW in c.has]
            continue
        having = [c for c in candidates if name in c.has]
        named = [c for c in having if c in given]
        chosen = [c for c in having if name in columns and _has_heading(c, name, columns)]
        if named and name in in_grids and not chosen:
            raise SettingsError(
                f"Both {some(named)} and the grids in --weather could give {name}. For the "
                f"table's, give {column_flag(name)}. For the grids', remove that column."
            )
        if chosen or named or (having and name not in in_grids):
            where[name] = named + [c for c in chosen if c not in named] or having
        elif name not in COVARIATES or not in_grids:
            headings = dict.fromkeys(h for c in candidates for h in c.header if h.strip())
            what = "the daily high" if name == HIGH else f"the covariate {name!r}"
            raise CoverageError(
                f"No local table has a column for {what}. Their columns are "
                f"{some(headings, 40) or 'not known'}. Say which it is with {column_flag(name)}"
                + (", or add gridmet to --weather." if name in COVARIATES else ".")
            )
    return where


def _has_heading(candidate: _Candidate, name: str, columns: Mapping[str, str]) -> bool:
    return bool(
        TableSpec("", [replace(value_column(name), names="")]).match(candidate.header, columns)
    )


def _read(
    where: dict[str, list[_Candidate]],
    optional: dict[str, list[_Candidate]],
    options: StationOptions,
) -> tuple[list[StationTable], list[dict[str, str]]]:
    """The tables, and their fingerprints. A fault in an `optional` column says how to avoid it."""
    tables: list[StationTable] = []
    inputs = []
    wanted = where | optional
    for c in dict.fromkeys(c for candidates in wanted.values() for c in candidates):
        names = [name for name in wanted if c in wanted[name]]
        read = partial(read_stations, c.source, options=options, of_monitors=c.of_monitors)
        try:
            tables += read(names)
        except FileError as error:
            read([name for name in names if name in where])  # raises if the fault is in these
            raise FileError(f"{error} {WITHOUT_HUMIDITY}") from None
        inputs.append(table_fingerprint(c.source))
    return tables, inputs
