"""What a NetCDF file or a raster would be read as."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from data_pipeline.errors import DataError, FileError
from data_pipeline.gridded import grids, population
from data_pipeline.gridded.fields import GridField, fields_in
from data_pipeline.gridded.opening import open_raw
from data_pipeline.gridded.variables import POPULATION, WEATHER, meanings
from data_pipeline.gridded.warming import WarmingFiles
from data_pipeline.gridded.warming_layers import LayerChooser

MOST_VALUES = 20_000_000
_SOME_ROWS = 40


@dataclass(frozen=True)
class GridDescription:
    """Texts for a person to read. A file that suits no flag has only a `refusal`."""

    kind: str
    variables: list[str] = field(default_factory=list)
    """Each with what it is taken for, its unit and its range of values."""
    dates: str = ""
    places: str = ""
    ignored: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    refusal: str = ""


def describe_grid(
    path: Path,
    columns: Mapping[str, str] | None = None,
    unit: str | None = None,
    months: Sequence[int] = (5, 6, 7, 8, 9),
) -> GridDescription:
    """Try the file as daily weather, a projection, a change in temperature, and population.

    `columns` and `unit` are --column and --weather-unit, and `months` the season's.
    """
    notes: list[str] = []
    try:
        with open_raw(path) as dataset:
            fields = fields_in(dataset, path)
            try:
                if daily := grids.describe(path, notes, columns, unit):
                    return replace(_as_weather(fields, daily), notes=notes)
                not_weather = notes[-1].removeprefix(f"Skipped {path}: ")
            except FileError as error:
                not_weather = str(error)
            return _as_other(fields, path, months, not_weather)
    except DataError as error:
        return GridDescription("grid", refusal=str(error))


def _as_weather(fields: list[GridField], daily: list[grids.WeatherGrid]) -> GridDescription:
    by_key, variables = {f.key: f for f in fields}, []
    for grid in daily:
        values, extent = _values(by_key[grid.key])
        read = _span(grids.converted(values, grid), WEATHER[grid.variable].units[0])
        variables.append(
            f"{grid.variable} from {grid.key} ({grid.unit or 'no unit'}): {read}{extent}"
        )
    used = [by_key[grid.key] for grid in daily]
    return _described("daily weather (--weather)", variables, used, fields)


def _as_other(
    fields: list[GridField], path: Path, months: Sequence[int], not_weather: str
) -> GridDescription:
    texts = [text for f in fields for text in (f.name, *f.descriptions, f.unit)]
    is_people = bool(meanings(texts, [POPULATION]))
    try:
        if not is_people:
            return _as_warming(fields, path, months, not_weather)
    except DataError as error:
        if meanings(texts, WEATHER.values()) and any(f.time for f in fields):
            raise FileError(f"As weather: {not_weather} As warming: {error}") from None
        if len(fields) != 1 or fields[0].name != "band 1" or fields[0].unit:
            raise
        doubt = [f"As warming it would be refused: {error}"]
    else:
        doubt = []
    people = population.population_field(fields, path)
    (values, extent), (per_km2, notes) = _values(people), population.density_factor(people)
    population.check_counts(people, values.min(initial=0), values.max(initial=0))
    read = _span(values * (per_km2 or 1), "people per km²" if per_km2 else "people per pixel")
    found = _described(
        "population (--weights)", [f"{people.name}: {read}{extent}"], [people], fields
    )
    return replace(found, notes=notes + doubt)


def _as_warming(
    fields: list[GridField], path: Path, months: Sequence[int], not_weather: str
) -> GridDescription:
    layers = LayerChooser((), (), None).layers([path])
    used = [f for f in fields if f.key in {layer.key for layer in layers}]
    values, extent = _values(used[0])
    steps = layers[0].steps
    # Dated values that are too large for a change are the temperatures themselves.
    if (
        len(steps) > 1
        and steps["first_year"].all()
        and layers[0].unit
        and values.max(initial=0) > 15
    ):
        variables = [f"{f.name}: {_span(_values(f)[0], f.unit)}{extent}" for f in used]
        kind = "temperatures (--warming, with --warming-baseline and --warming-future)"
        return replace(
            _described(kind, variables, used, fields), notes=[f"Not weather: {not_weather}"]
        )
    # One temperature alone is no fault: the other may be in a second file.
    alone = [used[0].name] if len(used) == 1 and not layers[0].label else []
    files, cells = WarmingFiles(path, months, variables=alone), used[0].cells
    rows, columns = cells.outline(_SOME_ROWS)
    window = {**files.layers[0].at, **({t: 0} if (t := used[0].time_dim) else {})}
    lines = [used[0].read({**window, cells.dims[0]: slice(r, r + 1)})[0] for r in rows[:, 0]]
    filled = np.isfinite(np.array(lines)[:, columns[0]])
    if not filled.any():
        raise FileError(f"{used[0]} has no values, or too few to find.")
    change = files.at(*cells.degrees(rows[filled], columns[filled]))
    variables = [f"{name}: {_span(read, '°C')}" for name, read in change.values.items()]
    found = _described("temperature change (--warming)", variables, used, fields)
    if alone and layers[0].temperature:
        read = f"{layers[0].temperature} from {alone[0]}: {variables[0].partition(': ')[2]}"
        missing = "The other temperature needs a second file, or --warming-variable."
        return replace(found, variables=[read], notes=[missing, *change.warnings])
    return replace(found, notes=change.notes + change.warnings)


def _described(
    kind: str, variables: list[str], used: list[GridField], fields: list[GridField]
) -> GridDescription:
    cells, steps = used[0].cells, used[0].steps
    projection = cells.crs.coordinate_operation.method_name if cells.crs else "degrees"
    places = f"{cells.shape[0]:,} × {cells.shape[1]:,} cells ({projection}), {cells.extent()}"
    dates = (
        "" if steps is None else f"{len(steps):,}, {steps['label'].min()} to {steps['label'].max()}"
    )
    return GridDescription(
        kind, variables, dates, places, [f.name for f in fields if f not in used]
    )


def _values(field: GridField) -> tuple[np.ndarray, str]:
    """All its values or, of a large grid, those of one step or some rows; and words for which."""
    sizes, (y, _) = field.stored.sizes, field.cells.dims
    windows: list[dict[str, slice | int]] = [{}]
    if field.stored.size > MOST_VALUES:
        windows = [{dim: sizes[dim] // 2 for dim in field.other_dims}]
    if np.prod(field.cells.shape) > MOST_VALUES:
        rows = field.cells.outline(_SOME_ROWS)[0][:, 0]
        windows = [windows[0] | {y: slice(row, row + 1)} for row in rows]
    values = np.concatenate([field.read(window).ravel() for window in windows])
    return values[~np.isnan(values)], " in a sample" if field.stored.size > MOST_VALUES else ""


def _span(values: np.ndarray, unit: str) -> str:
    values = values[~np.isnan(values)]
    return f"{values.min():,.6g} to {values.max():,.6g} {unit}" if values.size else "no values"
