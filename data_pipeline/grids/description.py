"""What a NetCDF file or a raster would be read as, in words."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.covariates import TEMPERATURES
from data_pipeline.errors import DataError, FileError
from data_pipeline.grids.daily import WeatherGrid, converted, unit_of, weather_grids
from data_pipeline.grids.fields import GridField, open_field, open_fields
from data_pipeline.grids.population import (
    check_counts,
    density_factor,
    population_field,
)
from data_pipeline.grids.variables import POPULATION, WEATHER, meanings
from data_pipeline.grids.warming import LARGEST_CHANGE, WarmingFiles
from data_pipeline.grids.warming_layers import LayerChooser
from data_pipeline.notes import (
    FileDescription,
    date_span,
    first_few,
    value_span,
    vouched_for,
)
from data_pipeline.units import in_summer
from data_pipeline.weather.gridded import (
    grid_doubts,
    grid_readings,
    points_from,
    sample_points,
)

MOST_VALUES = 20_000_000
"""Of a larger field, only a sample is read."""
OVERLAP_DAYS = 3
"""About how many of the days that two files share are compared."""
_NO_UNIT = "no stated unit"
_IN_A_SAMPLE = " in a sample"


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
    refusals = []
    try:
        with open_fields(path) as fields:
            uses = [use] if use else _possible_uses(fields)
            for use in uses:
                try:
                    if use == "weather":
                        grids = weather_grids(fields, columns, unit, day_ends)
                        description = _as_weather(fields, grids, implausible)
                    elif use == "warming":
                        description = _as_warming(
                            fields, path, months, options, implausible
                        )
                    else:
                        description = _as_population(fields, path)
                except DataError as error:
                    refusals.append(
                        f"Not {use}: {error}" if len(uses) > 1 else str(error)
                    )
                    continue
                notes = description.notes + refusals
                if uses == ["warming", "weights"]:
                    notes.append("Say which it is with --as warming or --as weights.")
                return replace(description, notes=notes)
    except DataError as error:
        refusals = [str(error)]
    return FileDescription("grid", refusal=" ".join(refusals))


def weather_summary(grids: Sequence[WeatherGrid]) -> list[str]:
    """A line for each weather variable, for a run to print. No file is opened."""
    lines = []
    for variable in dict.fromkeys(grid.variable for grid in grids):
        group = [grid for grid in grids if grid.variable == variable]
        keys = first_few(f"{grid.key} ({grid.unit or _NO_UNIT})" for grid in group)
        files = first_few((grid.path.name for grid in group), 1)
        dates = date_span(np.concatenate([grid.dates for grid in group]))
        lines.append(f"Weather: {variable} from {keys} in {files}, {dates}.")
    return lines + grid_readings(grids)


def check_overlaps(grids: Sequence[WeatherGrid]) -> None:
    """Refuse files that a run would, judging by some of their cells on days that they share."""
    for grid in grids:
        rivals = [
            other
            for other in grids
            if other.variable == grid.variable and other is not grid
        ]
        rival_days = np.concatenate(
            [grid.dates[:0], *(rival.dates for rival in rivals)]
        )
        days = np.intersect1d(grid.dates, rival_days)
        if not len(days):
            continue
        days = days[:: max(1, len(days) // OVERLAP_DAYS)]
        with open_field(grid.path, grid.key) as field:
            lat, lon = field.cells.degrees(*field.cells.outline())
        places = np.tile(lat.ravel(), len(days)), np.tile(lon.ravel(), len(days))
        sample_points(
            [grid, *rivals],
            [grid.variable],
            points_from(*places, days.repeat(lat.size)),
        )


def _possible_uses(fields: list[GridField]) -> list[str]:
    """The uses to try, in order."""
    texts = [text for field in fields for text in (*field.labels, field.unit)]
    dated = any(field.time for field in fields)
    if meanings(texts, [POPULATION]):
        return ["weights"]
    if texts == ["band 1", ""]:  # a raster that says nothing about itself
        return ["warming", "weights"]
    return ["weather", "warming"] if dated else ["warming"]


def _as_weather(
    fields: list[GridField], grids: dict[GridField, WeatherGrid], implausible: str
) -> FileDescription:
    lines = []
    for field, grid in grids.items():
        values, sampled = _values(field)
        unit = stated = grid.unit
        if not unit:  # judged by a summer's day, if there is one
            step = int(in_summer(grid.dates).argmax())
            day = field.read({field.time_dim: step} if field.time_dim else {})
            day = day[~np.isnan(day)]
            unit = unit_of(day, np.full(len(day), grid.dates[step]), grid)
            stated = f"{_NO_UNIT}, read as {unit}"
        span = value_span(
            converted(values, unit, grid), WEATHER[grid.variable].units[0]
        )
        dated = f", dated {date_span(grid.dates)}" if grid.moved else ""
        lines.append(
            f"{grid.variable} from {grid.key} ({stated}): {span}{sampled}{dated}"
        )
    daily = list(grids.values())
    notes = vouched_for(grid_doubts(daily), implausible) + grid_readings(daily)
    return _description("daily weather (--weather)", lines, list(grids), fields, notes)


def _as_population(fields: list[GridField], path: Path) -> FileDescription:
    field = population_field(fields, path)
    values, sampled = _values(field)
    per_km2, notes = density_factor(field)
    check_counts(field, values.min(initial=0), values.max(initial=0))
    span = value_span(
        values * (per_km2 or 1), "people per km²" if per_km2 else "people per pixel"
    )
    lines = [f"{field.name}: {span}{sampled}"]
    return _description("population (--weights)", lines, [field], fields, notes)


def _as_warming(
    fields: list[GridField],
    path: Path,
    months: Sequence[int],
    options: dict[str, Any],
    implausible: str,
) -> FileDescription:
    choices = {
        name: options[name]
        for name in ("variables", "layers", "unit")
        if name in options
    }
    layers = LayerChooser(**choices).layers([path])
    layer = layers[0]
    keys = {layer.key for layer in layers}
    used = [field for field in fields if field.key in keys]
    field = used[0]
    # Dated values that are too large for a change are the temperatures themselves. The years
    # that the flags name may be in other files.
    values, sampled = _values(field)
    if (
        layer.unit
        and layer.steps["first_year"].all()
        and values.max(initial=0) > LARGEST_CHANGE
    ):
        lines = [
            f"{field.name}: {value_span(_values(field)[0], layer.unit)}{sampled}"
            for field in used
        ]
        kind = "temperatures (--warming, with --warming-baseline and --warming-future)"
        return _description(kind, lines, used, fields, [])

    # One temperature alone is no fault either: the other may be in a second file.
    alone = {layer.temperature for layer in layers} < set(TEMPERATURES)
    if alone and len(used) == 1:
        options = options | {"variables": [layer.name]}
    files = WarmingFiles(path, months, **options, implausible=implausible)
    rows, columns = field.cells.outline()
    first_step = dict.fromkeys(field.other_dims, 0) | layer.at
    filled = np.isfinite(_outline_rows(field, first_step)[:, columns[0]])
    if not filled.any():
        raise FileError(f"{field} has no values, or too few to find.")
    change = files.at(*field.cells.degrees(rows[filled], columns[filled]))
    sampled = "" if rows.shape == field.cells.shape else _IN_A_SAMPLE
    names = [layer.temperature] if alone else TEMPERATURES
    lines = [
        f"{name}: {value_span(change.values[name], '°C')}{sampled}" for name in names
    ]
    notes = files.notes
    if alone:
        notes = ["The other temperature needs a second file, or --warming-variable."]
    kind = "temperature change (--warming)"
    return _description(kind, lines, used, fields, notes + change.warnings)


def _description(
    kind: str,
    lines: list[str],
    used: list[GridField],
    fields: list[GridField],
    notes: list[str],
) -> FileDescription:
    """With the places and dates of the first field `used`, and the `fields` that are not."""
    cells = used[0].cells
    projection = cells.crs.coordinate_operation.method_name if cells.crs else "degrees"
    places = f"{cells.shape[0]:,} × {cells.shape[1]:,} cells ({projection}), {cells.extent()}"
    steps = used[0].steps
    labels = [] if steps is None else sorted(steps["label"])
    dates = "".join(labels)
    if len(labels) > 1:
        dates = f"{labels[0]} to {labels[-1]} ({len(labels):,} steps)"
    ignored = [field.name for field in fields if field not in used]
    return FileDescription(kind, lines, dates, places, ignored, notes)


def _values(field: GridField) -> tuple[np.ndarray, str]:
    """All its values or, of a large grid, those of one step or some rows; and words for which."""
    window = {}
    if field.stored.size > MOST_VALUES:
        window = {dim: field.stored.sizes[dim] // 2 for dim in field.other_dims}
    if np.prod(field.cells.shape) > MOST_VALUES:
        values = _outline_rows(field, window)
    else:
        values = field.read(window)
    return values[
        ~np.isnan(values)
    ], _IN_A_SAMPLE if field.stored.size > MOST_VALUES else ""


def _outline_rows(field: GridField, at: dict[str, int]) -> np.ndarray:
    """The rows of one layer and step that the grid's outline crosses."""
    y = field.cells.dims[0]
    rows = field.cells.outline()[0][:, 0]
    return np.concatenate([field.read({**at, y: slice(row, row + 1)}) for row in rows])
