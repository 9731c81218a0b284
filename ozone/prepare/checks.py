"""Checks of the joined table, before anything is fitted to it.

Everything that can be refused before a download, and before the cluster starts.
"""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from data_pipeline import Joined
from data_pipeline.covariates import HIGH
from data_pipeline.errors import FileError, OzoneError, SettingsError
from data_pipeline.monitors import layouts
from data_pipeline.monitors.exclusions import EXCLUSIONS, read_exclusions
from data_pipeline.monitors.reading import checked_options, monitor_tables, site_days
from data_pipeline.monitors.records import Options
from data_pipeline.notes import Tally, some
from data_pipeline.plausibility import Suspicion, findings
from data_pipeline.sources import aqs_sources, is_url
from data_pipeline.tables.specs import ColumnSpec, TableSpec
from data_pipeline.tables.table import read_headers
from data_pipeline.weather.coverage import check_monitor_coverage, season_days
from data_pipeline.weather.gridded import needed_grids
from data_pipeline.weather.inputs import AIRDATA_NAME
from data_pipeline.weather.plan import WeatherPlan, plan_weather
from data_pipeline.weather.station_layouts import WEATHER_ROLES, checked_weather_unit, roles_in
from data_pipeline.weather.station_tables import StationOptions
from maps import read_polygons
from ozone.prepare.region import Surroundings
from ozone.prepare.warming import check_warming
from ozone.rows import kilometres
from ozone.settings import Settings

SMALL_BYTES = 5_000_000
"""Monitor files up to this size in all are read whole. Of larger ones only the headers are."""


def check_inputs(settings: Settings, *, target: bool = True) -> WeatherPlan | None:
    """Check every flag and local file. Gives the plan of the weather, which a demo lacks as yet.

    Without ``target``, the year that is warmed is not needed.
    """
    names = ("pollutant", "events", "date_order", "unit", "column", "position")
    options = checked_options(*(getattr(settings, name) for name in names))
    near = Surroundings.of(settings)
    check_warming(settings)
    if settings.polygons:
        read_polygons(settings.polygons)
    read_exclusions(settings.exclude, options)
    if settings.demo:
        return None
    plan = weather_plan(settings, target=target)
    sources = aqs_sources(plan.sources)
    local = [source for source in sources if not is_url(source)]
    tables = monitor_tables(local, [], settings.column) if local else []
    own = [t for t in tables if not (isinstance(t, Path) and AIRDATA_NAME.fullmatch(t.name))]
    spec = layouts.header_spec(settings.pollutant)
    headers = [(table, h) for table in own for h in read_headers(table, spec, settings.column)]
    _check_choices(settings, plan, [heading for _, header in headers for heading in header])
    for table, header in headers:
        _check_header(header, str(table) if isinstance(table, Path) else "the DataFrame", options)
    size = sum(t.stat().st_size if isinstance(t, Path) else 50 * len(t) for t in own)
    if len(local) == len(sources) and len(own) == len(tables) and size <= SMALL_BYTES:
        tally = Tally()
        days, _ = site_days(own, options, [], tally)
        label = settings.pollutant.label
        check_monitor_coverage(days, settings.season, settings.train_years, label, near, tally)
    if plan.gridded and not any(map(is_url, plan.sources.gridmet)):
        years = [*settings.train_years, *[settings.year] * target]
        grids = plan.files.grids(plan.sources.gridmet, [])
        needed_grids(grids, plan.gridded, season_days(settings.season, years))
    return plan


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


def station_options(settings: Settings) -> StationOptions:
    """How the study's tables of weather are read."""
    return StationOptions(
        settings.column,
        settings.date_order,
        checked_weather_unit(settings.weather_unit),
        settings.position,
        settings.weather_day_ends,
    )


def _check_header(header: list[str], name: str, options: Options) -> None:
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
    if not options.position and not {"lat", "lon"} <= spec.match(header, options.columns).keys():
        raise FileError(
            f"{name} lacks a column for lat or lon. Say which they are with --column lat=NAME "
            "lon=NAME or, for a table of one site with neither, give --position LAT LON."
        )


def _check_choices(settings: Settings, plan: WeatherPlan, headings: list[str]) -> None:
    """A --column that settles nothing would leave some other column to be read in its place."""
    if not settings.column:
        return
    headings = [*headings, *_other_headings(settings, plan)]
    of_weather = (*WEATHER_ROLES, *settings.covariates)
    for role, heading in settings.column.items():
        if role not in (*of_weather, *layouts.RESERVED_ROLES):
            if settings.weights:  # that table has roles of its own
                continue
            raise SettingsError(
                f"--column {role}={heading}: no table has the role {role!r}. The main roles are "
                "value, date, site, lat, lon, tmmx, tmmn, sph, dewpoint, vs and the names in "
                "--covariates."
            )
        unseen = any(map(is_url, settings.gridmet if role in of_weather else settings.aqs))
        spec = TableSpec("", [ColumnSpec(role, "")])
        if not unseen and not settings.weights and not spec.match(headings, settings.column):
            raise SettingsError(
                f"--column {role}={heading}: none of your files has that column. They have "
                f"{some(filter(None, headings), 40) or 'no columns of your own'}."
            )


def _other_headings(settings: Settings, plan: WeatherPlan) -> Iterator[str]:
    yield from plan.headings
    if settings.exclude is not None:
        for header in read_headers(settings.exclude, EXCLUSIONS, settings.column):
            yield from header


MOST_SITES = 5000
FEWEST_ROWS, FEWEST_DATES = 100, 20
MOVED_KM = 10.0
CORRECTED_KM = 25.0
"""EPA gives a relocated monitor a new code, so a small change under one code is a correction."""


def screened(joined: Joined, settings: Settings, covariates: tuple[str, ...]) -> Joined:
    """The table that a study may be fitted to. One that would spoil the map is refused."""
    _check_size(joined)
    found = findings(joined.table, settings.pollutant, settings.season, covariates)
    found += _moved_sites(joined)
    spoiling = [finding.text for finding in found if finding.spoils]
    if spoiling and settings.implausible == "stop":
        raise OzoneError(f"{' '.join(spoiling)} If the data are right, give --implausible warn.")
    joined.record["warnings"] += spoiling
    joined.record["readings"] += [finding.text for finding in found if not finding.spoils]
    return joined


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


def _moved_sites(joined: Joined) -> list[Suspicion]:
    """A site has one level and one normal, so a long move would pass for an effect of weather."""
    seen = joined.table[["site", "lat", "lon"]].drop_duplicates()
    km = pd.DataFrame(kilometres(seen["lat"], seen["lon"])).groupby(seen["site"].to_numpy())
    span = ((km.max() - km.min()) ** 2).sum(axis=1) ** 0.5
    moved = span[span > MOVED_KM]
    corrected = moved.index.astype(str).str.fullmatch(r"\d{9}") & (moved <= CORRECTED_KM)
    found = [
        Suspicion(f"The coordinates of site {site} change by {km:.0f} km between its rows.", False)
        for site, km in moved[corrected].items()
    ]
    moved = moved[~corrected]
    if len(moved):
        text = (
            f"{len(moved):,} site(s) moved more than {MOVED_KM:g} km, such as {moved.idxmax()} by "
            f"{moved.max():,.0f} km, which can bias the response near them. Give each position a "
            "site name of its own, or leave the earlier dates out with --exclude."
        )
        found.append(Suspicion(text, True))
    return found
