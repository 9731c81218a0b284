"""What is refused before anything is fitted.

`check_inputs` judges the flags and the local files, before any download and before the cluster
starts. `check_joined` judges the table that they give.
"""

from datetime import date
from pathlib import Path

import numpy as np

from data_pipeline.covariates import HIGH
from data_pipeline.errors import CoverageError, FileError, OzoneError, SettingsError
from data_pipeline.monitors.exclusions import EXCLUSIONS, read_exclusions
from data_pipeline.monitors.layouts import RESERVED_ROLES, header_spec, layout_of, other_pollutant
from data_pipeline.monitors.reading import site_days
from data_pipeline.notes import Tally, first_few
from data_pipeline.options import Options
from data_pipeline.plausibility import check_training_table
from data_pipeline.sources import is_url
from data_pipeline.tables.containers import open_sheets
from data_pipeline.tables.sheet import Sheet
from data_pipeline.tables.specs import ColumnSpec
from data_pipeline.tables.table import read_headers
from data_pipeline.weather.coverage import check_monitor_coverage
from data_pipeline.weather.gridded import needed_grids
from data_pipeline.weather.inputs import airdata_name
from data_pipeline.weather.joining import Joined
from data_pipeline.weather.plan import WeatherPlan, plan_weather
from data_pipeline.weather.station_layouts import WEATHER_ROLES, roles_in
from maps import Grid, read_polygons
from ozone.prepare.region import Surroundings
from ozone.prepare.warming import warming_files
from ozone.settings import Settings

SMALL_BYTES = 5_000_000
"""Monitor files up to this size in all are read whole. Of larger ones only the headers are."""
BYTES_IN_A_ROW = 50
"""What a DataFrame's row counts towards that size."""
MOST_SITES = 5000
FEWEST_ROWS = 100
FEWEST_DATES = 20


def check_inputs(settings: Settings, *, target: bool = True) -> WeatherPlan | None:
    """Check every flag and local file. Gives the plan of the weather, which a demo lacks as yet.

    Without `target`, the year that is warmed is not needed.
    """
    options = reading_options(settings)
    vicinity = Surroundings.of(settings, again=False)
    if settings.warming_files:
        warming = warming_files(settings, settings.warming_files)
        if vicinity:
            warming.check(*Grid.covering(vicinity.region).land)
        else:  # The monitors will decide the region, somewhere in the contiguous US.
            warming.check_any(*contiguous_lattice())
        warming.notes.settle_doubts(settings.implausible)
    if settings.polygons:
        read_polygons(settings.polygons)
    read_exclusions(settings.exclude, options)
    if settings.demo:
        return None
    plan = _plan_or_pathway(settings, target)

    tables = plan.monitors
    users_tables = [table for table in tables if not airdata_name(table)]
    spec = header_spec(settings.pollutant)
    opened: list[Sheet] = []
    size = 0
    for table in users_tables:
        with open_sheets(table, [], spec, settings.column) as sheets:
            opened += sheets
        size += table.stat().st_size if isinstance(table, Path) else BYTES_IN_A_ROW * len(table)
    if settings.column:
        headings = [heading for sheet in opened for heading in sheet.header]
        _check_column_choices(settings, headings + plan.headings)
    for sheet in opened:
        _check_monitor_header(sheet, options)
    years = settings.train_years
    if not plan.monitor_urls and len(users_tables) == len(tables) and size <= SMALL_BYTES:
        tally = Tally()
        rows, _ = site_days(tables, options, [], tally)
        label = settings.pollutant.label
        check_monitor_coverage(rows, settings.season, years, label, vicinity, tally)

    if not plan.grid_urls:
        needed_grids(plan.grids, plan.gridded, plan.days)
    return plan


def check_joined(joined: Joined, settings: Settings, covariates: tuple[str, ...]) -> None:
    """Refuse a table that would spoil the map. Lesser suspicions go in its notes."""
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
    check_training_table(
        joined.table, settings.pollutant, settings.season, covariates, joined.notes
    )
    joined.notes.settle_doubts(settings.implausible)


def weather_plan(settings: Settings, *, target: bool = True) -> WeatherPlan:
    """Where each of the study's variables comes from."""
    return plan_weather(
        settings.sources,
        settings.variables,
        settings.season,
        settings.train_years,
        settings.year if target else None,
        reading_options(settings),
        km=settings.station_km,
        humidity=settings.humidity == "auto",
    )


def reading_options(settings: Settings) -> Options:
    """How the study's monitors and weather are read."""
    return Options(
        settings.pollutant,
        settings.events,
        settings.date_order,
        settings.unit,
        settings.column,
        settings.position,
        weather_unit=settings.weather_unit,
        day_ends=settings.weather_day_ends,
        utc_offset=settings.utc_offset,
        clock=settings.clock,
        hour_stamps=settings.hour_stamps,
    )


def contiguous_lattice() -> np.ndarray:
    """The latitudes and longitudes of points that cover the contiguous US."""
    return np.mgrid[24.5:49.5:0.25, -125:-66.5:0.25].reshape(2, -1)


def _plan_or_pathway(settings: Settings, target: bool) -> WeatherPlan:
    """The plan of the weather. A year still to come has none, but for a user's own files."""
    this_year = date.today().year
    if not target or settings.year <= this_year:
        return weather_plan(settings, target=target)
    cause = f"--year is the year whose weather is warmed, and {settings.year} has had none yet."
    advice = (
        f"For a future climate, give a past year and a pathway: --year {this_year - 1} --pathway "
        "ssp245 ssp585 --warming-future 2041-2060."
    )
    if settings.train_years[-1] > this_year:
        raise SettingsError(cause, advice)
    try:
        plan = weather_plan(settings)
        if not plan.grid_urls:
            needed_grids(plan.grids, plan.gridded, plan.days)
    except CoverageError as error:
        raise CoverageError(f"{error} {cause}", advice) from None
    if plan.grid_urls:
        raise SettingsError(cause, advice)
    return plan


def _check_column_choices(settings: Settings, headings: list[str]) -> None:
    """A --column that settles nothing would leave some other column to be read in its place."""
    if settings.weights:  # that table has roles and headings of its own
        return
    if settings.exclude is not None:
        for header in read_headers(settings.exclude, EXCLUSIONS, settings.column):
            headings += header
    weather_roles = (*WEATHER_ROLES, *settings.covariates)
    for role, heading in settings.column.items():
        if role not in (*weather_roles, *RESERVED_ROLES):
            raise SettingsError(
                f"--column {role}={heading}: no table has the role {role!r}. The main roles are "
                "value, date, site, lat, lon, tmmx, tmmn, sph, dewpoint, vs and the names in "
                "--covariates."
            )
        sources = settings.weather if role in weather_roles else settings.monitors
        on_a_server = any(map(is_url, sources))
        if not on_a_server and not ColumnSpec(role, "").find(headings, settings.column):
            raise SettingsError(
                f"--column {role}={heading}: none of your files has that column. They have "
                f"{first_few(filter(None, headings), 40) or 'no columns of your own'}."
            )


def _check_monitor_header(sheet: Sheet, options: Options) -> None:
    """Refuse a table whose header shows that its rows cannot be read as monitors."""
    name = sheet.name
    if other_pollutant(sheet.header, options.pollutant):
        return
    try:
        sheet, _, spec = layout_of(sheet, options.pollutant, options.columns)
    except FileError as error:
        if roles_in(sheet.header, [HIGH], options.columns):
            raise FileError(
                str(error), "If it is a table of weather, give it with --weather."
            ) from None
        raise
    roles = spec.check(sheet.header, options.columns, name)
    if not options.position and not {"lat", "lon"} <= roles.keys():
        raise FileError(
            f"{name} lacks a column for lat or lon. Say which they are with --column lat=NAME "
            "lon=NAME or, for a table of one site with neither, give --position LAT LON."
        )
