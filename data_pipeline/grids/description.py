"""What a NetCDF file or a raster would be read as."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.covariates import TEMPERATURES
from data_pipeline.errors import DataError, FileError
from data_pipeline.grids import daily as grids
from data_pipeline.grids import population
from data_pipeline.grids.fields import GridField, fields_in, open_field, open_raw
from data_pipeline.grids.variables import POPULATION, WEATHER, meanings
from data_pipeline.grids.warming import LARGEST_CHANGE, LayerChooser, WarmingFiles
from data_pipeline.notes import FileDescription, date_span, some, value_span, vouched_for
from data_pipeline.units import in_summer
from data_pipeline.weather.gridded import (
    WeatherFiles,
    grid_doubts,
    grid_readings,
    points_from,
    sample_points,
)

MOST_VALUES = 20_000_000
_SOME_ROWS = 40
_SOME_DAYS = 3
_NO_UNIT = "no stated unit"


def describe_grid(
    path: Path,
    columns: Mapping[str, str] | None = None,
    unit: str | None = None,
    months: Sequence[int] = (5, 6, 7, 8, 9),
    warming: Mapping[str, Any] | None = None,
    use: str | None = None,
    *,
    day_ends: str | None = None,
    implausible: str = "stop",
) -> FileDescription:
    """Read the file for one `use` ("weather", "warming" or "weights"), or the first that suits it.

    `columns`, `unit` and `day_ends` are as in `sample_weather`, `months` are the season's, and
    `warming` holds any options of `WarmingFiles`. `implausible` is as in a run.
    """
    options = {name: value for name, value in (warming or {}).items() if value}
    options["implausible"] = implausible
    files = WeatherFiles(columns, unit, day_ends)
    try:
        with open_raw(path) as dataset:
            fields = fields_in(dataset, path)
            readings = {
                "weather": lambda: _as_weather(fields, path, files, implausible),
                "warming": lambda: _as_warming(fields, path, months, options),
                "weights": lambda: _as_population(fields, path),
            }
            return readings[use]() if use else _first_that_suits(readings, fields)
    except DataError as error:
        return FileDescription("grid", refusal=str(error))


def _first_that_suits(
    readings: Mapping[str, Callable[[], FileDescription]], fields: list[GridField]
) -> FileDescription:
    texts = [text for f in fields for text in (f.name, *f.descriptions, f.unit)]
    uses = ["weather", "warming"] if any(f.time for f in fields) else ["warming"]
    if meanings(texts, [POPULATION]):
        uses = ["weights"]
    elif texts == ["band 1", ""]:
        uses.append("weights")
    refusals: list[str] = []
    for use in uses:
        try:
            found = readings[use]()
        except DataError as error:
            refusals.append(f"Not {use}: {error}" if len(uses) > 1 else str(error))
        else:
            unsure = ["Say which it is with --as warming or --as weights."] * (
                "weights" in uses[1:]
            )
            return replace(found, notes=found.notes + refusals + unsure)
    raise FileError(" ".join(refusals))


def weather_summary(found: Sequence[grids.WeatherGrid]) -> list[str]:
    """A line for each weather variable, for a run to print. No file is opened."""
    lines = []
    for variable in dict.fromkeys(grid.variable for grid in found):
        own = [grid for grid in found if grid.variable == variable]
        lines.append(
            f"Weather: {variable} from {some(f'{g.key} ({g.unit or _NO_UNIT})' for g in own)} in "
            f"{some((g.path.name for g in own), 1)}, "
            f"{date_span(np.concatenate([g.dates for g in own]))}."
        )
    return lines + grid_readings(found)


def check_overlaps(found: Sequence[grids.WeatherGrid]) -> None:
    """Refuse files that a run would, judging by some of their cells on days that they share."""
    for grid in found:
        rivals = [other for other in found if other.variable == grid.variable and other is not grid]
        days = np.intersect1d(
            grid.dates, np.concatenate([grid.dates[:0], *(g.dates for g in rivals)])
        )
        if not len(days):
            continue
        days = days[:: max(1, len(days) // _SOME_DAYS)]
        with open_field(grid.path, grid.key) as field:
            lat, lon = field.cells.degrees(*field.cells.outline(_SOME_ROWS))
        lat = np.tile(lat.ravel(), len(days))
        lon = np.tile(lon.ravel(), len(days))
        points = points_from(lat, lon, days.repeat(len(lat) // len(days)))
        sample_points([grid, *rivals], [grid.variable], points)


def _as_weather(
    fields: list[GridField], path: Path, files: WeatherFiles, implausible: str
) -> FileDescription:
    notes: list[str] = []
    if not (daily := grids.describe(path, notes, files.columns, files.unit, files.day_ends)):
        raise FileError(notes[-1].removeprefix(f"Skipped {path}: "))
    by_key, variables = {f.key: f for f in fields}, []
    for grid in daily:
        values, extent = _values(by_key[grid.key])
        unit = grid.unit or _fitting_unit(by_key[grid.key], grid)
        read = value_span(grids.converted(values, unit, grid), WEATHER[grid.variable].units[0])
        stated = grid.unit or f"{_NO_UNIT}, read as {unit}"
        variables.append(f"{grid.variable} from {grid.key} ({stated}): {read}{extent}")
        if grid.moved:
            variables[-1] += f", dated {date_span(grid.dates)}"
    used = [by_key[grid.key] for grid in daily]
    notes = vouched_for(grid_doubts(daily), implausible) + grid_readings(daily)
    return _described("daily weather (--weather)", variables, used, fields, notes)


def _fitting_unit(field: GridField, grid: grids.WeatherGrid) -> str:
    """The unit of a grid that states none, judging by a summer's day if it has one."""
    step = int(in_summer(grid.dates).argmax())
    values = field.read({field.time_dim: step} if field.time_dim else {})
    values = values[~np.isnan(values)]
    return grids.unit_of(values, np.full(len(values), grid.dates[step]), grid)


def _as_population(fields: list[GridField], path: Path) -> FileDescription:
    people = population.population_field(fields, path)
    (values, extent), (per_km2, notes) = _values(people), population.density_factor(people)
    population.check_counts(people, values.min(initial=0), values.max(initial=0))
    read = value_span(values * (per_km2 or 1), "people per km²" if per_km2 else "people per pixel")
    variables = [f"{people.name}: {read}{extent}"]
    return _described("population (--weights)", variables, [people], fields, notes)


def _as_warming(
    fields: list[GridField], path: Path, months: Sequence[int], options: dict[str, Any]
) -> FileDescription:
    choices = {name: options[name] for name in ("variables", "layers", "unit") if name in options}
    layers = LayerChooser(**choices).layers([path])
    used, first = [f for f in fields if f.key in {layer.key for layer in layers}], layers[0]
    values, extent = _values(used[0])
    # Dated values that are too large for a change are the temperatures themselves. The years
    # that the flags name may be in other files.
    if first.unit and first.steps["first_year"].all() and values.max(initial=0) > LARGEST_CHANGE:
        spans = [f"{f.name}: {value_span(_values(f)[0], first.unit)}{extent}" for f in used]
        kind = "temperatures (--warming, with --warming-baseline and --warming-future)"
        return _described(kind, spans, used, fields, [])
    # One temperature alone is no fault either.
    alone = {layer.temperature for layer in layers} < set(TEMPERATURES)
    options = options | ({"variables": [first.name]} if alone and len(used) == 1 else {})
    files, cells = WarmingFiles(path, months, **options), used[0].cells
    rows, columns = cells.outline(_SOME_ROWS)
    window = {**first.at, **({t: 0} if (t := used[0].time_dim) else {})}
    lines = [used[0].read({**window, cells.dims[0]: slice(r, r + 1)})[0] for r in rows[:, 0]]
    filled = np.isfinite(np.array(lines)[:, columns[0]])
    if not filled.any():
        raise FileError(f"{used[0]} has no values, or too few to find.")
    change = files.at(*cells.degrees(rows[filled], columns[filled]))
    extent = " in a sample" if max(cells.shape) > _SOME_ROWS else ""
    spans = [
        f"{name}: {value_span(change.values[name], '°C')}{extent}"
        for name in ([first.temperature] if alone else TEMPERATURES)
    ]
    lacking = ["The other temperature needs a second file, or --warming-variable."]
    notes = (lacking if alone else files.notes) + change.warnings
    return _described("temperature change (--warming)", spans, used, fields, notes)


def _described(
    kind: str,
    variables: list[str],
    used: list[GridField],
    fields: list[GridField],
    notes: list[str],
) -> FileDescription:
    cells, steps = used[0].cells, used[0].steps
    projection = cells.crs.coordinate_operation.method_name if cells.crs else "degrees"
    places = f"{cells.shape[0]:,} × {cells.shape[1]:,} cells ({projection}), {cells.extent()}"
    labels = [] if steps is None else sorted(steps["label"])
    dates = (
        f"{labels[0]} to {labels[-1]} ({len(labels):,} steps)" if labels[1:] else "".join(labels)
    )
    ignored = [f.name for f in fields if f not in used]
    return FileDescription(kind, variables, dates, places, ignored, notes)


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
