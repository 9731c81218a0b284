"""What is refused before anything is fitted.

`check_inputs` judges the flags and the local files, before any download and before the cluster
starts. `check_joined` judges the table that they give.
"""

from pathlib import Path
from typing import Any

import pandas as pd

from data_pipeline.covariates import HIGH
from data_pipeline.errors import FileError, OzoneError, SettingsError
from data_pipeline.monitors import layouts
from data_pipeline.monitors.exclusions import EXCLUSIONS, read_exclusions
from data_pipeline.monitors.reading import checked_options, monitor_tables, site_days
from data_pipeline.monitors.records import Options
from data_pipeline.notes import Tally, first_few
from data_pipeline.plausibility import Suspicion, find_suspicions
from data_pipeline.sources import is_url
from data_pipeline.tables.specs import ColumnSpec, TableSpec
from data_pipeline.tables.table import read_headers
from data_pipeline.weather.coverage import check_monitor_coverage, season_days
from data_pipeline.weather.gridded import needed_grids
from data_pipeline.weather.inputs import airdata_name, local_and_remote
from data_pipeline.weather.joining import Joined
from data_pipeline.weather.plan import WeatherPlan, plan_weather
from data_pipeline.weather.station_layouts import (
    WEATHER_ROLES,
    checked_weather_unit,
    roles_in,
)
from data_pipeline.weather.station_tables import StationOptions
from maps import read_polygons
from ozone.prepare.region import Surroundings
from ozone.prepare.warming import check_warming
from ozone.rows import kilometres
from ozone.settings import Settings

SMALL_BYTES = 5_000_000
"""Monitor files up to this size in all are read whole. Of larger ones only the headers are."""
BYTES_IN_A_ROW = 50
"""What a DataFrame's row counts towards that size."""
MOST_SITES = 5000
FEWEST_ROWS = 100
FEWEST_DATES = 20
MOVED_KM = 10.0
CORRECTED_KM = 25.0
"""EPA gives a relocated monitor a new code, so a small change under one code is a correction."""


def check_inputs(settings: Settings, *, target: bool = True) -> WeatherPlan | None:
    """Check every flag and local file. Gives the plan of the weather, which a demo lacks as yet.

    Without `target`, the year that is warmed is not needed.
    """
    options = checked_options(settings.pollutant, **monitor_reading(settings))
    vicinity = Surroundings.of(settings)
    check_warming(settings)
    if settings.polygons:
        read_polygons(settings.polygons)
    read_exclusions(settings.exclude, options)
    if settings.demo:
        return None
    plan = weather_plan(settings, target=target)

    local, urls = local_and_remote(plan.sources.monitors)
    tables = monitor_tables(local, [], settings.column) if local else []
    users_tables = [table for table in tables if not airdata_name(table)]
    spec = layouts.header_spec(settings.pollutant)
    headers = []
    size = 0
    for table in users_tables:
        name = str(table) if isinstance(table, Path) else "the DataFrame"
        headers += [
            (header, name) for header in read_headers(table, spec, settings.column)
        ]
        size += (
            table.stat().st_size
            if isinstance(table, Path)
            else BYTES_IN_A_ROW * len(table)
        )
    if settings.column:
        headings = [heading for header, _ in headers for heading in header]
        _check_column_choices(settings, headings + plan.headings)
    for header, name in headers:
        _check_monitor_header(header, name, options)
    years = settings.train_years
    if not urls and len(users_tables) == len(tables) and size <= SMALL_BYTES:
        tally = Tally()
        rows, _ = site_days(tables, options, [], tally)
        label = settings.pollutant.label
        check_monitor_coverage(rows, settings.season, years, label, vicinity, tally)

    if plan.gridded and not any(map(is_url, plan.sources.weather)):
        days = season_days(
            settings.season, [*years, settings.year] if target else years
        )
        needed_grids(plan.files.grids(plan.sources.weather, []), plan.gridded, days)
    return plan


def check_joined(
    joined: Joined, settings: Settings, covariates: tuple[str, ...]
) -> None:
    """Refuse a table that would spoil the map. Lesser suspicions go in its record."""
    rows = len(joined.table)
    dates = joined.table["date"].nunique()
    if rows < FEWEST_ROWS or dates < FEWEST_DATES:
        raise OzoneError(
            f"Only {rows} site-days on {dates} dates are left to train on; a fit needs "
            f"{FEWEST_ROWS} on {FEWEST_DATES}. Add years or monitors, or widen --season."
        )
    if len(joined.sites) > MOST_SITES:
        raise OzoneError(
            f"There are {len(joined.sites):,} sites, and the limit is {MOST_SITES:,}. Use a "
            "smaller --region."
        )
    suspicions = find_suspicions(
        joined.table, settings.pollutant, settings.season, covariates
    )
    suspicions += _moved_sites(joined.table)
    spoiling = [suspicion.text for suspicion in suspicions if suspicion.spoils]
    if spoiling and settings.implausible == "stop":
        raise OzoneError(
            f"{' '.join(spoiling)} If the data are right, give --implausible warn."
        )
    joined.record["warnings"] += spoiling
    joined.record["readings"] += [
        suspicion.text for suspicion in suspicions if not suspicion.spoils
    ]


def weather_plan(settings: Settings, *, target: bool = True) -> WeatherPlan:
    """Where each of the study's variables comes from."""
    return plan_weather(
        settings.sources,
        settings.variables,
        settings.season,
        settings.train_years,
        settings.year if target else None,
        station_options(settings),
        km=settings.station_km,
        humidity=settings.humidity == "auto",
    )


def monitor_reading(settings: Settings) -> dict[str, Any]:
    """How the study's monitor tables are read, as keywords of `checked_options`."""
    return {
        "events": settings.events,
        "date_order": settings.date_order,
        "unit": settings.unit,
        "columns": settings.column,
        "position": settings.position,
    }


def station_options(settings: Settings) -> StationOptions:
    """How the study's tables of weather are read."""
    return StationOptions(
        settings.column,
        settings.date_order,
        checked_weather_unit(settings.weather_unit),
        settings.position,
        settings.weather_day_ends,
    )


def _check_column_choices(settings: Settings, headings: list[str]) -> None:
    """A --column that settles nothing would leave some other column to be read in its place."""
    if settings.weights:  # that table has roles and headings of its own
        return
    if settings.exclude is not None:
        for header in read_headers(settings.exclude, EXCLUSIONS, settings.column):
            headings += header
    weather_roles = (*WEATHER_ROLES, *settings.covariates)
    for role, heading in settings.column.items():
        if role not in (*weather_roles, *layouts.RESERVED_ROLES):
            raise SettingsError(
                f"--column {role}={heading}: no table has the role {role!r}. The main roles are "
                "value, date, site, lat, lon, tmmx, tmmn, sph, dewpoint, vs and the names in "
                "--covariates."
            )
        on_a_server = any(
            map(
                is_url, settings.weather if role in weather_roles else settings.monitors
            )
        )
        spec = TableSpec("", [ColumnSpec(role, "")])
        if not on_a_server and not spec.match(headings, settings.column):
            raise SettingsError(
                f"--column {role}={heading}: none of your files has that column. They have "
                f"{first_few(filter(None, headings), 40) or 'no columns of your own'}."
            )


def _check_monitor_header(header: list[str], name: str, options: Options) -> None:
    """Refuse a table whose header shows that its rows cannot be read as monitors."""
    if layouts.other_pollutant(header, options.pollutant):
        return
    try:
        _, spec = layouts.layout_of(header, options.pollutant, options.columns, name)
    except FileError as error:
        if roles_in(header, [HIGH], options.columns):
            raise FileError(
                f"{error} If it is a table of weather, give it with --weather."
            ) from None
        raise
    spec.check(header, options.columns, name)
    if (
        not options.position
        and not {"lat", "lon"} <= spec.match(header, options.columns).keys()
    ):
        raise FileError(
            f"{name} lacks a column for lat or lon. Say which they are with --column lat=NAME "
            "lon=NAME or, for a table of one site with neither, give --position LAT LON."
        )


def _moved_sites(table: pd.DataFrame) -> list[Suspicion]:
    """A site has one level and one normal, so a long move would pass for an effect of weather."""
    positions = table[["site", "lat", "lon"]].drop_duplicates()
    projected = pd.DataFrame(kilometres(positions["lat"], positions["lon"]))
    by_site = projected.groupby(positions["site"].to_numpy())
    diagonal = ((by_site.max() - by_site.min()) ** 2).sum(axis=1) ** 0.5
    moved = diagonal[diagonal > MOVED_KM]
    corrected = moved.index.astype(str).str.fullmatch(r"\d{9}") & (
        moved <= CORRECTED_KM
    )
    suspicions = [
        Suspicion(
            f"The coordinates of site {site} change by {km:.0f} km between its rows.",
            False,
        )
        for site, km in moved[corrected].items()
    ]
    moved = moved[~corrected]
    if len(moved):
        text = (
            f"{len(moved):,} site(s) moved more than {MOVED_KM:g} km, such as {moved.idxmax()} by "
            f"{moved.max():,.0f} km, which can bias the response near them. Give each position a "
            "site name of its own, or leave the earlier dates out with --exclude."
        )
        suspicions.append(Suspicion(text, True))
    return suspicions
