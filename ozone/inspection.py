"""`ozone inspect`: tell each file's kind, read it with a run's own reader, and give the notes.

A run asks a grid for its values at the monitors and cells. With neither, a grid is asked here for
those at its own cells. Each file is judged alone, and then with the others of its kind.
"""

import math
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from data_pipeline.covariates import COVARIATES, HIGH, TEMPERATURES, VAPOUR
from data_pipeline.errors import DataError, FileError, OzoneError, UnknownFileError
from data_pipeline.files import existing, files_under, is_netcdf
from data_pipeline.grids.axes import OUTLINE_CELLS
from data_pipeline.grids.daily import WeatherGrid, weather_grids
from data_pipeline.grids.fields import GRID_SUFFIXES, GridField, open_field, open_fields
from data_pipeline.grids.nearest import CellSampler
from data_pipeline.grids.projection import LARGEST_CHANGE, UNITS
from data_pipeline.grids.variables import POPULATION, meanings
from data_pipeline.monitors.exclusions import EXCLUSIONS, is_list_to_exclude, read_exclusions
from data_pipeline.monitors.layouts import has_values, header_spec
from data_pipeline.monitors.reading import is_monitor_file, site_days
from data_pipeline.notes import Notes, Tally, date_span, first_few, unique, value_span
from data_pipeline.options import Options
from data_pipeline.people import MORTALITY_TABLE, POPULATION_TABLE, read_death_rates
from data_pipeline.plausibility import check_values
from data_pipeline.smoke import SMOKE_TABLE, plume_day, read_plumes, read_smoke_table
from data_pipeline.sources import is_url, without_secrets
from data_pipeline.tables.sheet import Sheet
from data_pipeline.tables.specs import TableSpec, column_flag, named_columns
from data_pipeline.tables.table import read_headers
from data_pipeline.units import in_summer
from data_pipeline.weather.gridded import every_pair, sample_points
from data_pipeline.weather.plan import HUMIDITY
from data_pipeline.weather.station_layouts import STATIONS, roles_in
from data_pipeline.weather.station_tables import (
    StationTable,
    check_repeats,
    read_stations,
    taken_together,
    weather_sheets,
)
from maps import MapError, boundaries
from maps.region import read_polygons
from ozone.prepare.checks import contiguous_lattice, reading_options
from ozone.prepare.warming import warming_files
from ozone.prepare.weights import read_weights
from ozone.settings import Settings

POLYGON_SUFFIXES = (".shp", ".gpkg", ".geojson", ".topojson", ".kml", ".kmz", ".gml", ".fgb")
MOST_VALUES = 20_000_000
"""Of a larger grid, only one step is read."""
MOST_PAIRS = 2_000_000
"""A grid with more pairs of a cell and a step is read on a lattice that has about so many."""
OVERLAP_DAYS = 3
"""About how many of the days that two files share are compared."""
_PROJECTION = "temperatures (--warming, with --warming-baseline and --warming-future)"
_LIKE_A_HIGH = r"(max|high).*(temp|\bt\b)|temp.*(max|high)|tmax|^hi\b"
_SITE_DAY_ROLES = {"date", "end", "site", "number", "lat"}
_COUNTY_ROLES = {column.role for column in MORTALITY_TABLE.columns} - {"year", "notes"}


def inspect_files(
    sources: Iterable[str | Path], settings: Settings, kind: str | None = None
) -> Iterator[tuple[str, Notes, str]]:
    """Each file's name, its reader's notes, and why a run would refuse it, or "".

    A folder stands for its files. `kind` is one of `KINDS`; without it, the content decides.
    """
    options = reading_options(settings)
    unseen = dict(settings.column)
    sound = []
    for source in sources:
        given = Path(source).expanduser()
        files = files_under(given) if given.is_dir() else []
        for name in list(map(str, files)) or [str(source)]:
            file = _File(name, settings, options)
            refusal = file.read(kind, in_folder=bool(files))
            yield without_secrets(name), file.notes, refusal
            unseen = {
                role: heading for role, heading in unseen.items() if file.lacks(role, heading)
            }
            if not refusal:
                sound.append(file)
    for kind, check in _TOGETHER.items():
        notes = Tally()
        try:
            check([file for file in sound if file.kind == kind], notes)
            notes.settle_doubts(settings.implausible)
        except (OzoneError, MapError) as error:
            yield "The files together", Notes([kind]), str(error)
        else:
            if notes.kinds:
                yield "The files together", notes, ""
    for role, heading in unseen.items():
        yield (
            f"--column {role}={heading}",
            Notes(["flag"]),
            "None of these tables has that column.",
        )


class _File:
    """One file. Each `as_` method reads it as a run would for one flag, and adds to `notes`."""

    def __init__(self, source: str, settings: Settings, options: Options) -> None:
        self.source = source
        self.path = Path(source).expanduser()
        self.settings = settings
        self.options = options
        self.notes = Tally()
        self.as_kind: str | None = None
        self.kind = ""
        self.grids: list[WeatherGrid] = []
        self.stations: list[StationTable] = []

    def read(self, given: str | None, in_folder: bool) -> str:
        """Read it as the kind that is given, or else the first that suits it. Gives any refusal."""
        self.as_kind = given
        try:
            if is_url(self.source):
                raise FileError("Only local files can be inspected. Download it first.")
            if existing(self.source).is_dir():
                raise FileError(f"The folder {self.path} has no files.")
            kinds = [given] if given else self._possible_kinds()
            doubtful = in_folder and kinds[0] in ("monitors", "exclude")
            if doubtful and not is_monitor_file(self.path, [], self.options.columns):
                self.notes.kinds.append("not an input; a run passes over it")
                return ""
        except DataError as error:
            self.notes.kinds.append(given or "unknown")
            return str(error)

        refusals = []
        for kind in kinds:
            self.notes = Tally()
            try:
                KINDS[kind](self)
                self.notes.settle_doubts(self.settings.implausible)
            except UnknownFileError as error:
                self.notes = Tally(["unknown"])
                return f"{error} If it is of another kind, give --as."
            except (OzoneError, MapError) as error:
                refusals.append(f"Not {kind}: {error}" if len(kinds) > 1 else str(error))
            else:
                self.kind = kind
                self.notes.readings += refusals
                if kinds == ["warming", "weights"]:
                    self.notes.readings.append("Say which it is with --as warming or --as weights.")
                return ""
        # Only a file that was read to its end, and then refused, has notes worth showing.
        if not self.notes.places:
            self.notes = Tally([" or ".join(kinds)])
        return " ".join(refusals)

    def lacks(self, role: str, heading: str) -> bool:
        """Whether a choice of --column names nothing in it. A grid's reader checks its own."""
        with suppress(DataError):
            if self.is_grid:
                return role not in COVARIATES
            return not named_columns(self.header + self.element_header, heading)
        return False

    @property
    def is_grid(self) -> bool:
        return self.path.suffix.lower() in GRID_SUFFIXES or is_netcdf(self.path)

    @cached_property
    def header(self) -> list[str]:
        """The headings of its tables, whatever their kind."""
        with suppress(UnknownFileError):
            return [*chain(*read_headers(self.path, _any_table(), self.options.columns))]
        return []

    @cached_property
    def element_header(self) -> list[str]:
        """Its headings and its elements, if it has a row for each element of weather."""
        with suppress(UnknownFileError):
            return [*chain(*(sheet.header for sheet in self.sheets if sheet.value_heading))]
        return []

    @cached_property
    def sheets(self) -> list[Sheet]:
        """Its tables as the reader of weather sees them."""
        columns = self.options.columns
        opened = partial(weather_sheets, self.path, self.settings.variables, columns)
        sheets = opened(as_weather=False)
        header = [heading for sheet in sheets for heading in sheet.header]
        of_monitors = has_values(header, self.options.pollutant, columns)
        return sheets if of_monitors and self.as_kind != "weather" else opened(as_weather=True)

    def has_weather(self, *names: str) -> bool:
        """Whether it has a column for any of these variables."""
        columns = self.options.columns
        with suppress(UnknownFileError):
            return any(
                roles_in(sheet.header, names, sheet.chosen(columns)) for sheet in self.sheets
            )
        return False

    def as_monitors(self) -> None:
        """With the weather and the covariates that the table has."""
        settings = self.settings
        notes = self.notes
        _read_monitors([self], notes)
        if not self.has_weather(*settings.variables):
            return
        try:
            tables = self._read_stations(of_monitors=True)
        except DataError as error:
            raise FileError(f"As weather: {error}") from None
        for table in tables:
            ignored = [heading for heading in notes.ignored if heading in table.notes.ignored]
            notes.add(table.notes)
            notes.ignored = ignored

    def as_exclusions(self) -> None:
        read_exclusions(self.path, self.options, self.notes)

    def as_weather(self) -> None:
        if self.is_grid:
            skipped: list[str] = []
            self.grids = weather_grids(self.path, self.options, skipped)
            if skipped:
                raise FileError(skipped[0])
            for grid in self.grids:
                self._note_values(grid)
            return
        tables = self._read_stations(of_monitors=False)
        held = [name for table in tables for name in table.variables if table.rows[name].count()]
        ignored = [heading for table in tables for heading in table.notes.ignored]
        may_be_highs = [heading for heading in ignored if re.search(_LIKE_A_HIGH, heading.lower())]
        if not held and any(table.readings is not None for table in tables):
            raise FileError(f"No day in {self.path} has the 18 hours that a daily value needs.")
        if not held:
            raise FileError(
                f"{self.path} has no column of weather with any value. Say which it is with "
                f"{column_flag(HIGH)}."
            )
        if HIGH not in held and may_be_highs:
            raise FileError(
                f"No daily high is read from {self.path}. If {first_few(map(repr, may_be_highs))} "
                f"has it, say so with {column_flag(HIGH)}. If the highs come from another file, "
                "delete that column."
            )
        if HIGH not in held:
            self.notes.readings.append("It has no daily highs, so a run needs another file too.")
        self.stations = tables
        for table in tables:
            check_repeats(table.rows.assign(file=table.name), list(table.variables))
            self.notes.add(table.notes)

    def as_warming(self) -> None:
        """The years of a projection, or the other temperature, may be in files of their own."""
        files = warming_files(self.settings, self.path)
        spans = {}
        is_projection = False
        for layer in {layer.key: layer for layer in files.layers}.values():
            with open_field(layer.path, layer.key) as field:
                lat, lon, steps, how_much = _survey(field, layer.steps.index.to_numpy())
                sampler = CellSampler(field, lat, lon, layer.at)
                samples = [sample for sample in sampler.sample(steps) if sample.km.min() < np.inf]
                if not samples:
                    raise FileError(f"{field} has no values, or too few to find.")
                stored = [sample.stored[np.isfinite(sample.km)] for sample in samples]
                values = field.unpack(np.concatenate(stored))
            spans[layer.name] = value_span(values, layer.unit) + how_much
            # Dated values that are too large for a change are the temperatures themselves.
            if layer.unit and not layer.is_humidity and layer.steps["first_year"].all():
                is_projection |= values.max() > LARGEST_CHANGE

        held = {layer.quantity for layer in files.layers if not layer.is_humidity}
        if not held:
            files.notes.readings.append("Give it beside the same model's temperatures.")
        elif is_projection:
            files.notes.kinds = [_PROJECTION]
        else:
            if held < set(TEMPERATURES):
                files.temperatures = list(held)
                files.notes.readings.append(
                    "The other temperature needs a second file, or --warming-variable."
                )
            filled = np.isfinite(samples[0].km)
            change = files.at(lat[filled], lon[filled])
            spans = {name: value_span(change[name], UNITS[name]) + how_much for name in change}
        self.notes.add(files.notes)
        self.notes.contents += [f"{name}: {span}" for name, span in spans.items()]

    def as_weights(self) -> None:
        self.notes.add(read_weights(self.path, self.options.columns).notes)

    def as_polygons(self) -> None:
        areas = read_polygons(self.path)
        sizes = value_span((areas.area / 1e6).round(1), "km²")
        self.notes = Tally(
            ["areas to tabulate (--polygons or --region)"],
            [f"codes {first_few(areas.index)}; names {first_few(areas['name'])}"],
            places=[f"{len(areas):,} area(s) of {sizes}"],
        )

    def as_mortality(self) -> None:
        counties = boundaries.counties().index
        self.notes.add(read_death_rates(self.path, counties, self.options.columns).notes)

    def as_smoke(self) -> None:
        if plume_day(self.path):
            *_, notes = read_plumes(self.path)
        else:
            *_, notes = read_smoke_table(self.path, self.options.columns, self.options.date_order)
        self.notes.add(notes)

    def _possible_kinds(self) -> list[str]:
        """The kinds to try, in order, by its name and its header."""
        path = self.path
        if self.is_grid:
            with open_fields(path) as fields:
                texts = [text for field in fields for text in (*field.labels, field.unit)]
                is_dated = any(field.time for field in fields)
            if meanings(texts, [POPULATION]):
                return ["weights"]
            if texts == ["band 1", ""]:  # a raster that says nothing about itself
                return ["warming", "weights"]
            return ["weather", "warming"] if is_dated else ["warming"]
        if plume_day(path):
            return ["smoke"]
        if _holds_shapes(path):
            return ["polygons"]
        header = self.element_header or self.header
        columns = self.options.columns
        roles = _any_table().match(header, columns).keys()
        if has_values(header, self.options.pollutant, columns) and "date" in roles:
            return ["monitors"]
        if self.has_weather(*self.settings.variables, VAPOUR):
            return ["weather"]
        if roles & _COUNTY_ROLES and not roles & _SITE_DAY_ROLES:
            return ["mortality" if roles & {"deaths", "rate"} else "weights"]
        if "smoke" in roles and "exclude" not in roles:
            return ["smoke"]
        return ["exclude" if is_list_to_exclude(path, columns) else "monitors"]

    def _read_stations(self, of_monitors: bool) -> list[StationTable]:
        names = [*self.settings.variables]
        if self.settings.humidity == "auto" and self.has_weather(VAPOUR):
            names += HUMIDITY
        return read_stations(
            self.path, names, self.options, of_monitors=of_monitors, as_weather=not of_monitors
        )

    def _note_values(self, grid: WeatherGrid) -> None:
        """Sample a grid of weather, and note the range of its values."""
        # Summer's days come first, since they tell °C from °F.
        steps = np.argsort(~in_summer(grid.dates), kind="stable")
        with open_field(grid.path, grid.key) as field:
            lat, lon, steps, how_much = _survey(field, steps)
        values = _sample([grid], lat, lon, grid.dates[steps])
        span = value_span(values, COVARIATES[grid.variable].unit) + how_much
        if grid.moved:
            span += f", dated {date_span(grid.dates)}"
        unit = grid.unit or "no stated unit"
        self.notes.contents.append(f"{grid.variable} from {grid.key} ({unit}): {span}")
        self.notes.add(grid.notes)


KINDS = {
    "monitors": _File.as_monitors,
    "exclude": _File.as_exclusions,
    "weather": _File.as_weather,
    "warming": _File.as_warming,
    "weights": _File.as_weights,
    "polygons": _File.as_polygons,
    "mortality": _File.as_mortality,
    "smoke": _File.as_smoke,
}
"""By the flag that takes them."""


def _read_monitors(files: list[_File], notes: Tally) -> None:
    """Read files of monitors as one, and make the checks of their values that a run makes."""
    settings = files[0].settings
    headings = [heading for file in files for heading in file.header]
    columns = {
        role: name for role, name in settings.column.items() if named_columns(headings, name)
    }
    options = replace(files[0].options, columns=columns)
    rows, _ = site_days([file.path for file in files], options, [], notes)
    account = f"{notes.rows_read:,} rows give {len(rows):,} site-days."
    if counts := [f"{count:,} {rule}" for rule, count in notes.dropped.items()]:
        account += f" Dropped: {'; '.join(counts)}."
    notes.readings.insert(0, account)
    notes.warnings += notes.stuck_warnings(shown=len(notes.stuck))
    check_values(rows, settings.pollutant, settings.season, notes)


def _monitors_together(files: list[_File], notes: Tally) -> None:
    if len(files) < 2:
        return
    whole = Tally()
    _read_monitors(files, whole)
    notes.add(Notes(["monitors"], dates=whole.dates, places=whole.places, doubts=whole.doubts))
    notes.readings += [whole.readings[0], *whole.hourly]


def _weather_together(files: list[_File], notes: Tally) -> None:
    _check_overlaps([grid for file in files for grid in file.grids])
    tables = taken_together([table for file in files for table in file.stations])
    for name in unique(name for table in tables for name in table.variables):
        rows = pd.concat(table.rows.assign(file=table.name) for table in tables)
        check_repeats(rows.dropna(subset=name).reset_index(drop=True), [name])


def _warming_together(files: list[_File], notes: Tally) -> None:
    """With the flags that name its periods, a projection's files must give a change."""
    if files and files[0].settings.warming_future:
        warming = warming_files(files[0].settings, [file.path for file in files])
        warming.check_any(*contiguous_lattice())
        notes.doubts += warming.notes.doubts


_TOGETHER = {
    "monitors": _monitors_together,
    "weather": _weather_together,
    "warming": _warming_together,
}
"""By kind, what a run would find only in several files. Notes with a kind are shown."""


def _any_table() -> TableSpec:
    """Enough to find the header of any kind of table."""
    specs = (header_spec(), EXCLUSIONS, SMOKE_TABLE, STATIONS, POPULATION_TABLE, MORTALITY_TABLE)
    return TableSpec("a known table", [column for spec in specs for column in spec.columns])


def _holds_shapes(path: Path) -> bool:
    """Whether it is named as a file of polygons, is a zip of one, or is GeoJSON."""
    names = [path.name]
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        names += archive.namelist()
    with path.open("rb") as stream:
        is_geojson = re.search(rb'"type"\s*:\s*"(Feature|Topology)', stream.read(1000))
    return bool(is_geojson) or any(name.lower().endswith(POLYGON_SUFFIXES) for name in names)


def _survey(field: GridField, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, str]:
    """The latitudes, longitudes and steps to read, and words to add if they are only a sample."""
    cells = field.cells
    count = math.prod(cells.shape) * len(steps)
    side = int(max(cells.shape) * math.sqrt(MOST_PAIRS / max(count, 1)))
    lat, lon = cells.degrees(*cells.outline(max(side, OUTLINE_CELLS)))
    if count > MOST_VALUES:
        steps = steps[:1]
    how_much = " in a sample" if lat.size * len(steps) < count else ""
    placed = np.isfinite(lat + lon)
    return lat[placed], lon[placed], steps, how_much


def _sample(
    grids: list[WeatherGrid], lat: np.ndarray, lon: np.ndarray, days: np.ndarray
) -> np.ndarray:
    """The variable of some grids, on every day at every place."""
    name = grids[0].variable
    return sample_points(grids, [name], every_pair(lat, lon, days))[0][name]


def _check_overlaps(grids: list[WeatherGrid]) -> None:
    """Refuse files that a run would, judging by some of their cells on days that they share."""
    for grid in grids:
        rivals = [other for other in grids if other.variable == grid.variable and other is not grid]
        rival_days = np.concatenate([grid.dates[:0], *(rival.dates for rival in rivals)])
        days = np.intersect1d(grid.dates, rival_days)
        if len(days):
            with open_field(grid.path, grid.key) as field:
                lat, lon = field.cells.degrees(*field.cells.outline())
            _sample([grid, *rivals], lat, lon, days[:: max(1, len(days) // OVERLAP_DAYS)])
