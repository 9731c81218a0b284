"""What a user's file would be read as: tell its kind, then hand it to that kind's own reader."""

import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from data_pipeline import DataError
from data_pipeline.covariates import COVARIATES, HIGH, VAPOUR
from data_pipeline.errors import FileError, OzoneError, UnknownFileError
from data_pipeline.files import existing, files_under, is_netcdf
from data_pipeline.grids.daily import WeatherGrid, describe_weather
from data_pipeline.grids.description import check_overlaps, describe_grid
from data_pipeline.grids.fields import GRID_SUFFIXES
from data_pipeline.monitors import layouts
from data_pipeline.monitors.exclusions import EXCLUSIONS, is_list_to_exclude
from data_pipeline.monitors.reading import (
    checked_options,
    describe_exclusions,
    describe_monitors,
    is_monitor_file,
    site_days,
)
from data_pipeline.monitors.records import Options
from data_pipeline.notes import FileDescription, Tally, first_few, value_span
from data_pipeline.people import MORTALITY_TABLE, POPULATION_TABLE
from data_pipeline.plausibility import value_suspicions
from data_pipeline.smoke import (
    SMOKE_TABLE,
    describe_plumes,
    describe_smoke_table,
    plume_day,
)
from data_pipeline.sources import is_url, without_secrets
from data_pipeline.tables.specs import TableSpec, column_flag, named_columns
from data_pipeline.tables.table import read_headers
from data_pipeline.weather.station_layouts import STATIONS, roles_in
from data_pipeline.weather.station_tables import describe_stations, weather_sheets
from maps import MapError
from maps.region import read_polygons
from ozone.analyses.mortality import describe_mortality
from ozone.prepare.checks import monitor_reading, station_options
from ozone.prepare.weights import describe_weights
from ozone.settings import Settings

POLYGON_SUFFIXES = (".shp", ".gpkg", ".geojson", ".kml", ".fgb")
_COUNTY_ROLES = {column.role for column in MORTALITY_TABLE.columns} - {"year", "notes"}
_SPECS = (
    MORTALITY_TABLE,
    POPULATION_TABLE,
    STATIONS,
    SMOKE_TABLE,
    EXCLUSIONS,
    layouts.ANY_LAYOUT,
)
_ANY_TABLE = TableSpec(
    "a known table", [c for spec in reversed(_SPECS) for c in spec.columns]
)


def describe_files(
    sources: Iterable[str | Path], settings: Settings, kind: str | None = None
) -> Iterator[tuple[str, list[FileDescription]]]:
    """Each file's name, with what it would give a run or why it would be refused.

    A folder stands for its files. `kind` is one of `KINDS`; without it, the content decides.
    """
    unseen = dict(settings.column)
    grids: list[WeatherGrid] = []
    for source in sources:
        folder = Path(source).expanduser()
        inside = files_under(folder) if folder.is_dir() else []
        files: Sequence[str | Path] = inside or (source,)
        for file in files:
            yield (
                without_secrets(str(file)),
                _describe(file, settings, kind, bool(inside)),
            )
            unseen = _not_in(file, unseen, settings) if unseen else {}
            if kind in (None, "weather"):
                grids += _weather_grids(file, settings)
    try:
        check_overlaps(grids)
    except DataError as error:
        yield (
            "The files together",
            [FileDescription("daily weather", refusal=str(error))],
        )
    for role, heading in unseen.items():
        refusal = "None of these tables has that column."
        yield f"--column {role}={heading}", [FileDescription("flag", refusal=refusal)]


def _weather_grids(source: str | Path, settings: Settings) -> list[WeatherGrid]:
    """A file's daily weather. One that cannot be read has had its refusal."""
    with suppress(DataError):
        if _is_grid(path := existing(source)):
            options = (
                settings.column,
                settings.weather_unit,
                settings.weather_day_ends,
            )
            return describe_weather(path, [], *options)
    return []


def _not_in(
    source: str | Path, chosen: dict[str, str], settings: Settings
) -> dict[str, str]:
    """The choices of --column that name nothing in a file. A grid's reader checks its own."""
    try:
        if _is_grid(path := existing(source)):
            return {
                role: name for role, name in chosen.items() if role not in COVARIATES
            }
        header = _header(path, settings) + _element_header(path, settings)
    except DataError:
        return {}
    return {
        role: name for role, name in chosen.items() if not named_columns(header, name)
    }


def _describe(
    source: str | Path, settings: Settings, kind: str | None, in_folder: bool
) -> list[FileDescription]:
    try:
        if is_url(source):
            raise FileError("Only local files can be inspected. Download it first.")
        if (path := existing(source)).is_dir():
            raise FileError(f"The folder {path} has no files.")
        kind = kind or _kind_of(path, settings)
        doubtful = in_folder and kind in ("monitors", "exclude")
        if doubtful and not is_monitor_file(path, [], settings.column):
            return [FileDescription("not an input; a run passes over it")]
        return KINDS.get(kind, _grid)(path, settings)
    except UnknownFileError as error:
        return [
            FileDescription(
                "unknown", refusal=f"{error} If it is of another kind, give --as."
            )
        ]
    except (DataError, MapError, OzoneError) as error:
        return [FileDescription(kind or "unknown", refusal=str(error))]


def _kind_of(path: Path, settings: Settings) -> str:
    if _is_grid(path):
        return "grid"
    if plume_day(path):
        return "smoke"
    if path.suffix.lower() in POLYGON_SUFFIXES or _is_zipped_shapefile(path):
        return "polygons"
    header = _element_header(path, settings) or _header(path, settings)
    columns = settings.column
    roles = _ANY_TABLE.match(header, columns).keys()
    if layouts.has_values(header, settings.pollutant, columns) and "date" in roles:
        return "monitors"
    if roles_in(header, [*settings.variables, VAPOUR], columns):
        return "weather"
    if not roles & {"date", "end", "site", "number", "lat"} and roles & _COUNTY_ROLES:
        return "mortality" if roles & {"deaths", "rate"} else "weights"
    if "smoke" in roles and "exclude" not in roles:
        return "smoke"
    return "exclude" if is_list_to_exclude(path, columns) else "monitors"


def _is_grid(path: Path) -> bool:
    return path.suffix.lower() in GRID_SUFFIXES or is_netcdf(path)


def _header(path: Path, settings: Settings) -> list[str]:
    """The headings of a file's tables, whatever their kind."""
    with suppress(UnknownFileError):
        return [*chain(*read_headers(path, _ANY_TABLE, settings.column))]
    return []


def _element_header(path: Path, settings: Settings) -> list[str]:
    """The headings of a file that has a row for each element of weather, with the elements."""
    with suppress(UnknownFileError):
        sheets = weather_sheets(path, settings.variables, settings.column)
        return [
            heading
            for sheet in sheets
            if sheet.value_heading
            for heading in sheet.header
        ]
    return []


def _is_zipped_shapefile(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return any(name.lower().endswith(".shp") for name in archive.namelist())
    return False


def _options(settings: Settings) -> Options:
    return checked_options(settings.pollutant, **monitor_reading(settings))


def _monitors(path: Path, settings: Settings) -> list[FileDescription]:
    """With the weather and covariates that the table has."""
    header, options = _header(path, settings), _options(settings)
    columns = {
        role: h for role, h in settings.column.items() if named_columns(header, h)
    }
    rows, _ = site_days([path], replace(options, columns=columns), [], tally := Tally())
    found = describe_monitors(rows, tally, settings.pollutant)
    doubts = value_suspicions(rows, settings.pollutant, settings.season)
    stops = [
        doubt.text
        for doubt in doubts
        if doubt.spoils and settings.implausible == "stop"
    ]
    found = replace(
        found,
        notes=found.notes + [doubt.text for doubt in doubts if doubt.text not in stops],
        refusal=" ".join(
            [*stops, "If the data are right, give --implausible warn."] * bool(stops)
        ),
    )
    header = _element_header(path, settings) or header
    if not roles_in(header, settings.variables, settings.column):
        return [found]
    try:
        weather = _stations(path, settings, of_monitors=True)
    except DataError as error:
        return [replace(found, refusal=f"{found.refusal} As weather: {error}".strip())]
    for part in weather:
        found = replace(
            found,
            variables=found.variables + part.variables,
            ignored=[heading for heading in found.ignored if heading in part.ignored],
            notes=found.notes + part.notes,
        )
    return [found]


def _weather(path: Path, settings: Settings) -> list[FileDescription]:
    if _is_grid(path):
        return _grid(path, settings, "weather")
    if found := _stations(path, settings):
        return found
    raise FileError(
        f"{path} has no column of weather. Say which it is with {column_flag(HIGH)}."
    )


def _stations(
    path: Path, settings: Settings, of_monitors: bool = False
) -> list[FileDescription]:
    return describe_stations(
        path,
        station_options(settings),
        covariates=settings.covariates,
        humidity=settings.humidity == "auto",
        of_monitors=of_monitors,
    )


def _weights(path: Path, settings: Settings) -> list[FileDescription]:
    if _is_grid(path):
        return _grid(path, settings, "weights")
    return [describe_weights(path, settings.column)]


def _mortality(path: Path, settings: Settings) -> list[FileDescription]:
    return [describe_mortality(path, settings.column)]


def _smoke(path: Path, settings: Settings) -> list[FileDescription]:
    if plume_day(path):
        return [describe_plumes(path)]
    return [describe_smoke_table(path, settings.column, settings.date_order)]


def _exclusions(path: Path, settings: Settings) -> list[FileDescription]:
    return [describe_exclusions(path, _options(settings))]


def _grid(
    path: Path, settings: Settings, use: str | None = None
) -> list[FileDescription]:
    warming = {
        "variables": settings.warming_variable,
        "layers": settings.warming_layer,
        "unit": settings.warming_unit,
        "baseline": settings.warming_baseline,
        "future": settings.warming_future,
        "layer_months": settings.warming_months,
    }
    months = settings.season.months
    found = describe_grid(
        path,
        settings.column,
        settings.weather_unit,
        months,
        warming,
        use,
        day_ends=settings.weather_day_ends,
        implausible=settings.implausible,
    )
    return [found]


def _polygons(path: Path, settings: Settings) -> list[FileDescription]:
    areas = read_polygons(path)
    sizes = value_span((areas.area / 1e6).round(1), "km²")
    return [
        FileDescription(
            "areas to tabulate (--polygons or --region)",
            [f"codes {first_few(areas.index)}; names {first_few(areas['name'])}"],
            places=f"{len(areas):,} area(s) of {sizes}",
        )
    ]


KINDS: dict[str, Callable[[Path, Settings], list[FileDescription]]] = {
    "monitors": _monitors,
    "exclude": _exclusions,
    "weather": _weather,
    "warming": partial(_grid, use="warming"),
    "weights": _weights,
    "polygons": _polygons,
    "mortality": _mortality,
    "smoke": _smoke,
}
"""By the flag that takes them."""
