"""What a user's file would be read as: tell its kind, then hand it to that kind's own reader."""

import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from data_pipeline import DataError
from data_pipeline.description import FileDescription, value_span
from data_pipeline.errors import FileError, UnknownFileError
from data_pipeline.files import existing, files_under, is_netcdf
from data_pipeline.gridded.description import describe_grid
from data_pipeline.gridded.opening import GRID_SUFFIXES
from data_pipeline.monitors import layouts
from data_pipeline.monitors.description import describe_exclusions, describe_monitors
from data_pipeline.monitors.exclusions import is_list_to_exclude
from data_pipeline.monitors.reading import checked_options, site_days
from data_pipeline.monitors.records import Options
from data_pipeline.sources import is_url, without_secrets
from data_pipeline.tables.containers import TABLE_SUFFIXES
from data_pipeline.tables.specs import TableSpec
from data_pipeline.tables.table import read_headers
from data_pipeline.tally import Tally, some
from maps import MapError
from maps.polygons import read_polygons
from ozone.errors import OzoneError
from ozone.settings import Settings

POLYGON_SUFFIXES = (".shp", ".gpkg", ".geojson", ".kml", ".fgb")


def describe_files(
    sources: Iterable[str | Path], settings: Settings, kind: str | None = None
) -> Iterator[tuple[str, list[FileDescription]]]:
    """Each file's name, with what it would give a run or why it would be refused.

    A folder stands for its files. `kind` is one of `KINDS`; without it, the content decides.
    """
    for source in sources:
        folder = Path(source).expanduser()
        inside = files_under(folder) if folder.is_dir() else []
        for file in inside or [source]:
            yield without_secrets(str(file)), _describe(file, settings, kind, bool(inside))


def _describe(
    source: str | Path, settings: Settings, kind: str | None, in_folder: bool
) -> list[FileDescription]:
    try:
        if is_url(source):
            raise FileError("Only local files can be inspected. Download it first.")
        if (path := existing(source)).is_dir():
            raise FileError(f"The folder {path} has no files.")
        kind = kind or _kind_of(path, settings)
        return KINDS[kind](path, settings)
    except UnknownFileError as error:
        if in_folder and path.suffix.lower() not in TABLE_SUFFIXES:
            return [FileDescription("not an input; a run passes over it")]
        return [FileDescription("unknown", refusal=str(error))]
    except (DataError, MapError, OzoneError) as error:
        return [FileDescription(kind or "unknown", refusal=str(error))]


def _kind_of(path: Path, settings: Settings) -> str:
    if path.suffix.lower() in GRID_SUFFIXES or is_netcdf(path):
        return "grid"
    if path.suffix.lower() in POLYGON_SUFFIXES or _is_zipped_shapefile(path):
        return "polygons"
    header = _header(path, settings, layouts.header_spec(settings.pollutant))
    if layouts.has_values(header, settings.pollutant, settings.column):
        return "monitors"
    return "exclude" if is_list_to_exclude(path, settings.column) else "monitors"


def _header(path: Path, settings: Settings, spec: TableSpec) -> list[str]:
    with suppress(UnknownFileError):
        return next(iter(read_headers(path, spec, settings.column)), [])
    return []


def _is_zipped_shapefile(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return any(name.lower().endswith(".shp") for name in archive.namelist())
    return False


def _options(settings: Settings) -> Options:
    return checked_options(
        settings.pollutant,
        settings.events,
        settings.date_order,
        settings.unit,
        settings.column,
        settings.position,
    )


def _monitors(path: Path, settings: Settings) -> list[FileDescription]:
    rows, _ = site_days([path], _options(settings), [], tally := Tally())
    return [describe_monitors(rows, tally, settings.pollutant)]


def _exclusions(path: Path, settings: Settings) -> list[FileDescription]:
    return [describe_exclusions(path, _options(settings))]


def _grid(path: Path, settings: Settings) -> list[FileDescription]:
    warming = {
        "variables": settings.warming_variable,
        "layers": settings.warming_layer,
        "unit": settings.warming_unit,
        "baseline": settings.warming_baseline,
        "future": settings.warming_future,
    }
    months = settings.season.months
    return [describe_grid(path, settings.column, settings.weather_unit, months, warming)]


def _polygons(path: Path, settings: Settings) -> list[FileDescription]:
    areas = read_polygons(path)
    sizes = value_span((areas.area / 1e6).round(1), "km²")
    return [
        FileDescription(
            "areas to tabulate (--polygons or --region)",
            [f"codes {some(areas.index)}; names {some(areas['name'])}"],
            places=f"{len(areas):,} area(s) of {sizes}",
        )
    ]


KINDS: dict[str, Callable[[Path, Settings], list[FileDescription]]] = {
    "monitors": _monitors,
    "exclude": _exclusions,
    "grid": _grid,
    "polygons": _polygons,
}
"""By the flag that takes them. A grid may suit --weather, --warming or --weights."""
