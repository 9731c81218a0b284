"""Telling files that adjoin from files that give different values for one place and day.

Daily weather in a file: which variables it holds, and their values at places and dates.

Reading a grid at places, a few chunks at a time.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_pipeline.covariates import HIGH, LOW
from data_pipeline.day_end import (
    DAYTIME_VARIABLES,
    MORNING,
    MOVED,
    UTC_MORNING,
    checked_day_end,
    day_end_of,
)
from data_pipeline.errors import FileError
from data_pipeline.grids.axes import calendar_of
from data_pipeline.grids.fields import GridField, fields_in, open_field, open_raw
from data_pipeline.grids.nearest import EARTH_RADIUS_KM, candidates, nearest_cells, on_sphere
from data_pipeline.grids.variables import WEATHER, meanings, plain, words
from data_pipeline.notes import some
from data_pipeline.units import checked_unit, conversion, in_summer

MAX_BLOCK_BYTES = 200 * 2**20
MIN_TILE_CELLS = 96
MIN_BLOCK_STEPS = 32
UNCHUNKED_CELLS = 2048


@dataclass(frozen=True)
class Points:
    """Pairs of a place and a date. `place` indexes `lat` and `lon`."""

    lat: np.ndarray
    lon: np.ndarray
    place: np.ndarray
    dates: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Points":
        """Some of the pairs, with only the places that they use."""
        place = self.place[rows]
        used = np.zeros(len(self.lat), bool)
        used[place] = True
        if not used.all():
            place = (np.cumsum(used) - 1).astype(np.int32)[place]
        return Points(self.lat[used], self.lon[used], place, self.dates[rows])


class _Tile(NamedTuple):
    """A rectangle of whole chunks, and the places within reach of it."""

    rows: slice
    columns: slice
    places: np.ndarray


class CellSampler:
    """Decompresses each chunk near the places once, and keeps only cells that may be nearest.

    `at` fixes the field's dimensions other than the grid's and, unless it is among them, time.
    """

    def __init__(
        self, field: GridField, at: Mapping[str, int], lat: np.ndarray, lon: np.ndarray, km: float
    ) -> None:
        self.field, self.cells, self.stored = field, field.cells, field.stored.isel(at)
        self.time = None if field.time_dim in at else field.time_dim
        self.lat, self.lon, self.km = lat, lon, km
        self.y, self.x = self.cells.position(lat, lon)
        sizes = field.stored.encoding.get("chunksizes") or ()
        self.chunks = dict(zip(field.stored.dims, sizes, strict=False))
        self.tiles = self._tiles()
        self.searched = np.zeros(0, int)
        self.chosen_cells = np.zeros(0, int)
        """The flat index of each place's cell, at the step that `sample` last gave."""

    def _tiles(self) -> list[_Tile]:
        cells, (up, across) = self.cells, self.cells.margins(self.lat, self.lon, self.km)
        rows, columns = (self._bands(*axis) for axis in zip(cells.dims, cells.shape, strict=True))
        if cells.y.ndim == 1:
            ys = [(r, _near(cells.y[r], self.y, up)) for r in rows]
            xs = [(c, _near(cells.x[c], self.x, across)) for c in columns]
            near = ((r, c, y & x) for r, y in ys for c, x in xs)
        else:
            near = (
                (r, c, _near(cells.y[r, c], self.y, up) & _near(cells.x[r, c], self.x, across))
                for r in rows
                for c in columns
            )
        return [_Tile(r, c, np.flatnonzero(places)) for r, c, places in near if places.any()]

    def _bands(self, dim: str, size: int) -> list[slice]:
        chunk = self.chunks.get(dim, UNCHUNKED_CELLS)
        width = chunk * -(-MIN_TILE_CELLS // chunk)
        return [slice(at, min(at + width, size)) for at in range(0, size, width)]

    def sample(self, steps: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each of the ascending steps that has data, with every place's stored number and km."""
        if not self.tiles or not len(steps):
            return
        step_bytes = np.prod(self.cells.shape) * self.stored.dtype.itemsize
        chunk = self.chunks.get(self.time, 1)
        depth = max(1, min(chunk * -(-MIN_BLOCK_STEPS // chunk), MAX_BLOCK_BYTES // step_bytes))
        for block in np.split(steps, np.flatnonzero(np.diff(steps // depth)) + 1):
            parts = [self._read(slice(block[0], block[-1] + 1), tile) for tile in self.tiles]
            cells = np.concatenate([cells for cells, _ in parts])
            valid = np.zeros(0, bool)
            for step in block:
                layer = np.concatenate([stored[step - block[0]] for _, stored in parts])
                if not (today := self.field.holds_data(layer)).any():
                    continue
                if not np.array_equal(today, valid):
                    valid, usable = today, np.flatnonzero(today)
                    index, kilometres = self._nearest(cells[usable])
                    chosen = usable[index]
                    self.chosen_cells = cells[chosen]
                yield step, layer.take(chosen), kilometres

    def _read(self, steps: slice, tile: _Tile) -> tuple[np.ndarray, np.ndarray]:
        """The flat indices of a tile's candidate cells, and their (step, cell) stored numbers."""
        cells = self.cells
        window = {self.time: steps} if self.time else {}
        window |= {cells.dims[0]: tile.rows, cells.dims[1]: tile.columns}
        stored = self.stored.isel(window).load().transpose(*window).to_numpy()
        valid = self.field.holds_data(stored).reshape(-1, *stored.shape[-2:])
        always, wanted = np.asarray(valid.all(axis=0)), valid.any(axis=0)
        if cells.y.ndim == 1:
            axes = cells.y[tile.rows], cells.x[tile.columns]
            wanted &= ~always | candidates(always, *axes, self.y[tile.places], self.x[tile.places])
        kept = np.flatnonzero(wanted)
        rows, columns = np.divmod(kept, always.shape[1])
        flat = (rows + tile.rows.start) * cells.shape[1] + columns + tile.columns.start
        return flat, stored.reshape(len(valid), -1).take(kept, axis=1)

    def _nearest(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each place's index into `cells` and distance; searched again only if they change."""
        if not np.array_equal(cells, self.searched):
            lat, lon = self.cells.degrees(*np.divmod(cells, self.cells.shape[1]))
            known = np.isfinite(lat + lon)  # a cell with no position goes to the North Pole
            centres = np.where(known, lat, 90), np.where(known, lon, 0)
            self.found = nearest_cells(*centres, self.lat, self.lon, self.km)
            self.searched = cells
        return self.found


def _near(cells: np.ndarray, places: np.ndarray, margin: np.ndarray) -> np.ndarray:
    low, high = np.fmin.reduce(cells, axis=None), np.fmax.reduce(cells, axis=None)
    with np.errstate(invalid="ignore"):
        return (places + margin >= low) & (places - margin <= high)


MAX_GRID_CELLS = 30_000_000
MAX_DAYS = 40_000
MAX_IMPOSSIBLE_SHARE = 0.01
COLDEST_SUMMER_IN_F = {HIGH: 50, LOW: 32}
"""A usual value of June to August below this can only be in °C, in the contiguous US."""
GRIDMET_CREDIT = "gridMET (Abatzoglou 2013, doi:10.1002/joc.3413)"
_REAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")
_MEAN = r"^(tas|tavg|tmean|tg)$|\b(mean|average)\b.*\btemperature|^daily mean (air|t 2 m)$"
_EXTREME = {HIGH: "max", LOW: "min"}
_NOT_ABOUT_DAYS = r"(?i)history|^units$|coverage|date|creat|reference|citation"
_USE = "A study needs each day's high and low; this file may suit --warming."


@dataclass(frozen=True, eq=False)
class WeatherGrid:
    """One variable of one file."""

    path: Path
    key: str
    """Its name in the file."""
    variable: str
    unit: str
    """As the file or --weather-unit gives it; "" if neither does."""
    dims: dict[str, str]
    """The file's dimension for "lat", "lon" and, unless the file is one bare day, "day"."""
    extent: str
    dates: np.ndarray
    provisional: np.ndarray
    """For each date, whether gridMET may still revise it."""
    title: str
    credit: str
    """gridMET if the file says that it is; else its title; else "the user's files"."""
    moved: bool
    """Whether its days end in the morning, so that `dates` are a day before the file's."""
    readings: list[str]
    """How it was read, where that was not plain."""
    doubts: list[str]
    """Why it may not be the weather that monitors saw. A study stops at these."""


def describe(
    path: Path,
    notes: list[str] | None = None,
    columns: Mapping[str, str] | None = None,
    unit: str | None = None,
    day_ends: str | None = None,
) -> list[WeatherGrid]:
    """The daily weather variables in a file, without reading their values.

    `columns`, `unit` and `day_ends` are as in `sample_weather`. If the file has no such variable,
    the reason goes in `notes`.
    """
    notes = [] if notes is None else notes
    unit = checked_unit(unit, "--weather-unit")
    day_ends = checked_day_end(day_ends)
    with open_raw(path) as dataset:
        fields = fields_in(dataset, path)
        chosen = _choose(fields, columns or {})
        if not chosen:
            means = [
                f"{field.name} is a mean temperature. {_USE}" for field in filter(_is_mean, fields)
            ]
            held = f"it holds no known daily weather, only {some(field.name for field in fields)}."
            notes.append(f"Skipped {path}: {means[0] if means else held}")
        return [_grid(field, variable, unit, day_ends) for variable, field in chosen.items()]


def _is_mean(field: GridField) -> bool:
    return any(re.search(_MEAN, words(text)) for text in (field.name, *field.descriptions))


def is_chosen(choice: str, path: Path, name: str) -> bool:
    """Whether a choice of --column, NAME or FILE:NAME, means this variable of this file.

    >>> [is_chosen(c, Path("max/a.nc"), "t2m") for c in ("T2M", "max/*.nc:t2m", "b.nc:t2m")]
    [True, True, False]
    """
    if choice.lower() == name.lower():
        return True
    pattern, _, chosen = choice.rpartition(":")
    if chosen.lower() != name.lower() or not Path(pattern).parts:
        return False
    return path.absolute().match(pattern) or path.resolve() == Path(pattern).expanduser().resolve()


def _choose(fields: list[GridField], columns: Mapping[str, str]) -> dict[str, GridField]:
    """Each variable's field: by `columns`, by what it declares, and last by the file's name."""
    given = {
        variable: field
        for variable in WEATHER
        for field in fields
        if is_chosen(columns.get(variable, ""), field.path, field.name)
    }
    chosen = dict(given)
    for field in fields:
        found = meanings([field.name, *field.descriptions], WEATHER.values())
        if named := [variable for variable in given if given[variable] is field]:
            found = found or (_extremes_named(field) if named[0] in _EXTREME else [])
            if len(named) > 1 or (found and named[0] not in found):
                raise FileError(
                    f"{field} is called {' and '.join(named)} by --column, and "
                    f"{some(found) or 'neither'} by the file. Correct --column or the file. To "
                    f"give each file its role, write --column tmmx=HIGHS.nc:{field.name} "
                    f"tmmn=LOWS.nc:{field.name}."
                )
            continue
        if not found and len(fields) == 1 and not _is_mean(field):
            found = meanings(words(field.path.stem).split(), WEATHER.values())
        if len(found) > 1:
            raise _unsure(field, f"is labelled both {' and '.join(found)}")
        if found and found[0] not in given and chosen.setdefault(found[0], field) is not field:
            raise FileError(
                f"{field.path}: both {chosen[found[0]].name} and {field.name} could be "
                f"{found[0]}. Choose with --column {found[0]}=NAME."
            )
    for field in [] if chosen else fields:
        spelled = {plain(text) for text in (field.name, *field.descriptions)}
        if spelled & {"airtemperature", "relativehumidity"} and not _is_mean(field):
            raise _unsure(field, "is unlabelled")
    return chosen


def _extremes_named(field: GridField) -> list[str]:
    """The temperatures whose "max" or "min" is in its descriptions, or else in its file's name."""
    alone = len(fields_in(field.dataset, field.path)) == 1
    for text in (field.descriptions, field.path.stem if alone else ""):
        found = [
            name
            for name, extreme in _EXTREME.items()
            if re.search(rf"\b(t|tas)?{extreme}(imum)?\b", words(text))
        ]
        if found:
            return found
    return []


def _unsure(field: GridField, doubt: str) -> FileError:
    return FileError(
        f"{field.path}: {field.name} {doubt}, so it could be the daily maximum or minimum. Say "
        f"which, as with --column tmmx={field.name}, or set its long_name to its gridMET name."
    )


def _grid(field: GridField, variable: str, given: str | None, day_ends: str | None) -> WeatherGrid:
    path, sizes, attrs = field.path, field.stored.sizes, field.dataset.attrs
    dates = _dates(field)
    if field.packing_fault:
        raise FileError(f"{path}:{field.packing_fault} Crop the original again, with attributes.")
    if spare := [dim for dim in field.other_dims if dim != field.time_dim and sizes[dim] > 1]:
        raise FileError(
            f"{field} also varies over {some(spare)}. Reduce it to a grid of day, lat and lon."
        )
    if np.prod(field.cells.shape) > MAX_GRID_CELLS or len(dates) > MAX_DAYS:
        raise FileError(
            f"{path} is past the limit of {MAX_GRID_CELLS:,} cells and {MAX_DAYS:,} days in a "
            "weather file. Crop or split it."
        )
    unit = field.unit
    if WEATHER[variable].units[0] == "°C":
        unit = field.temperature_unit(given, "--weather-unit")
        if re.search(r"anomal|\b(change|difference)\b", words(field.descriptions)):
            raise FileError(f"{field} is described as a change in temperature. {_USE}")
    dims = dict(zip(("lat", "lon"), field.cells.dims, strict=True))
    dims |= {"day": field.time_dim} if field.time_dim else {}
    provisional = _provisional(dates, attrs.get("last_permanent_slice"))
    title = str(attrs.get("title", "")).strip()
    credit = title or (GRIDMET_CREDIT if _is_gridmet(attrs) else "the user's files")
    dates, moved = _calendar_days(field, variable, dates, day_ends)
    return WeatherGrid(
        path=path,
        key=field.key,
        variable=variable,
        unit=unit,
        dims=dims,
        extent=field.cells.extent(),
        dates=dates,
        provisional=provisional,
        title=title,
        credit=credit,
        moved=moved,
        readings=_readings(field, variable, unit, moved),
        doubts=_doubts(field, variable),
    )


def _calendar_days(
    field: GridField, variable: str, dates: np.ndarray, given: str | None
) -> tuple[np.ndarray, bool]:
    """The day on which each value fell, and whether that is the day before its step ended."""
    assert field.steps is not None
    daytime = variable in DAYTIME_VARIABLES
    end_hour = field.steps["end_hour"]
    if end_hour.between(*UTC_MORNING).all():
        # A step with bounds is dated by its middle, which until noon is on the day before its end.
        middle_is_before = (end_hour <= 12 * field.steps["length"]).to_numpy()
        dates = dates + middle_is_before.astype(int)
        return (dates - 1, True) if daytime else (dates, False)
    if not daytime or field.steps["moved"].any():
        return dates, False
    if _is_gridmet(field.dataset.attrs):
        return dates, False
    time = field.dataset.variables[field.time].attrs
    attrs = [*field.stored.attrs.items(), *time.items(), *field.dataset.attrs.items()]
    texts = [f"{key}: {text}" for key, text in attrs if not re.search(_NOT_ABOUT_DAYS, str(key))]
    moved = day_end_of([*texts, field.path.stem], given, str(field.path)) == MORNING
    return (dates - 1, True) if moved else (dates, False)


def _readings(field: GridField, variable: str, unit: str, moved: bool) -> list[str]:
    readings = []
    if moved:
        readings.append(f"The values of {variable} are {MOVED}.")
    elif field.steps is not None and field.steps["moved"].any():
        readings.append(f"The days of {variable} are those of its time bounds, not of its stamps.")
    if not unit and WEATHER[variable].units[0] == "°C":
        readings.append(f"{variable} states no unit, and is read in the only one that fits it.")
    return readings


def _doubts(field: GridField, variable: str) -> list[str]:
    doubts = []
    declared = meanings([field.name, *field.descriptions], WEATHER.values())
    if variable in _EXTREME and not declared and _is_mean(field):
        doubts.append(f"{field} is a mean temperature, but --column makes it {variable}.")
    calendar = calendar_of(field.dataset, field.time) if field.time else "standard"
    if calendar not in _REAL_CALENDARS:
        doubts.append(
            f"{field.path} has a climate model's calendar ({calendar}), and a model's days are "
            "not the weather that the monitors saw. It may suit --warming."
        )
    return doubts


def _dates(field: GridField) -> np.ndarray:
    """Each step's day. Anything but one value a day is refused with the reason."""
    steps = field.steps
    time = field.dataset.variables[field.time].attrs if field.time else {}
    calendar = calendar_of(field.dataset, field.time) if field.time else "standard"
    if steps is None or steps.empty:
        other = "" if calendar in _REAL_CALENDARS else f", in the calendar {calendar!r}"
        raise FileError(
            f"{field.path} has no dates for {field.name}: it needs a time axis with units like "
            f"'days since 1900-01-01' (found: {time.get('units')!r}{other})."
            f"{field.packing_fault} Crop the original again, keeping its time axis."
        )
    attrs, first = field.stored.attrs, steps["label"].to_numpy("U7").astype("M8[M]")
    dates = first.astype("M8[D]") + (steps["day"].to_numpy() - 1)
    gaps, length = np.diff(np.sort(dates)).astype(int), steps["length"].to_numpy()
    declared = words([*field.descriptions, attrs.get("cell_methods"), time.get("units")])
    if (
        (length > 1.5).any()
        or re.search(r"\b(monthly|annual|over days|over years|months since)\b", declared)
        or (len(gaps) > 1 and gaps.min() >= 28 and gaps.max() <= 31)
    ):
        raise FileError(f"{field} has monthly or longer means, not daily values. {_USE}")
    if calendar.startswith("360") or (dates.astype("M8[M]") != first).any():
        raise FileError(
            f"{field.path} has a {'360-day' if '360' in calendar else calendar} calendar, whose "
            "days are not real dates and cannot be matched to monitors. It may suit --warming."
        )
    if (gaps == 0).any() or ((length > 0) & (length < 0.7)).any():
        raise FileError(
            f"{field.path} has repeated or empty dates, as hourly values do. Reduce it to one time "
            "step for each day, such as the day's maximum."
        )
    return dates


def _provisional(dates: np.ndarray, last_permanent: Any) -> np.ndarray:
    """The attribute is a 1-based day of the file's (last) year."""
    day = re.fullmatch(r"\s*(\d{1,3})(\.0*)?\s*", str(last_permanent))
    if not day:
        return np.zeros(len(dates), bool)
    return dates >= dates.max().astype("datetime64[Y]") + np.timedelta64(int(day[1]), "D")


def _is_gridmet(attrs: Mapping[Any, Any]) -> bool:
    """gridMET's files have no title, and cite its paper in a note."""
    return "10.1002/joc.3413" in str(attrs.get("note2")) or plain(attrs.get("source")) == "gridmet"


def sampler_of(field: GridField, points: Points) -> CellSampler:
    """What reads a field of daily weather at these places."""
    spare = {dim: 0 for dim in field.other_dims if dim != field.time_dim}
    return CellSampler(field, spare, points.lat, points.lon, field.cells.reach_km())


def sample_grid(grid: WeatherGrid, points: Points) -> tuple[np.ndarray, np.ndarray]:
    """The value and the cell's distance in km for pairs sorted by date; NaN and inf with none."""
    distance = np.full(len(points.place), np.inf, np.float32)
    with open_field(grid.path, grid.key) as field:
        sampler = sampler_of(field, points)
        stored = np.zeros(len(distance), field.stored.dtype.newbyteorder("="))
        starts, stops = (np.searchsorted(points.dates, grid.dates, s) for s in ("left", "right"))
        for step, numbers, kilometres in sampler.sample(np.flatnonzero(stops > starts)):
            rows = slice(starts[step], stops[step])
            place = points.place[rows].astype(np.intp)
            stored[rows], distance[rows] = numbers.take(place), kilometres.take(place)
        found = np.isfinite(distance)
        values = np.full(len(distance), np.nan, np.float32)
        unpacked = field.unpack(stored[found])
        unit = grid.unit or unit_of(unpacked, points.dates[found], grid)
        values[found] = converted(unpacked, unit, grid)
    distance[np.isnan(values)] = np.inf
    return values, distance


def unit_of(values: np.ndarray, dates: np.ndarray, grid: WeatherGrid) -> str:
    """The unit of a grid that states none: the usual one, or the only one that fits the values."""
    usual = WEATHER[grid.variable].units[0]
    if usual != "°C" or not len(values):
        return usual
    if values.mean() > 150:
        return "K"
    summer = values[in_summer(dates)]
    if len(summer) and np.median(summer) < COLDEST_SUMMER_IN_F[grid.variable]:
        return "°C"
    raise FileError(
        f"{grid.key} in {grid.path} states no unit, and could be in °C or °F. Say which with "
        "--weather-unit C or F (unit= in Python)."
    )


def converted(values: np.ndarray, unit: str, grid: WeatherGrid) -> np.ndarray:
    """float32 values in users' units. A rare impossible one is NaN; many are refused."""
    variable = WEATHER[grid.variable]
    if not (found := conversion(unit, variable.units)):
        raise FileError(
            f"{grid.path} gives {grid.variable} in {unit!r}, which is not understood. "
            f"Convert it to {variable.units[0]} and set its units attribute."
        )
    (scale, offset), result = found, np.empty(len(values), np.float32)
    np.add(values if scale == 1 else values * scale, offset, out=result)
    impossible = (result < variable.limits[0] - 1e-6) | (result > variable.limits[1])
    if np.count_nonzero(impossible) > MAX_IMPOSSIBLE_SHARE * len(values):
        raise FileError(
            f"{grid.path} has {grid.variable} values such as {values[impossible][0]:.6g} (units: "
            f"{grid.unit or 'none given'}), impossible for {variable.label}. Its unit or packing "
            "is wrong, as when converted values are saved with the original's attributes. Correct "
            "them, or use the original file. --weather-unit is for temperatures that state no unit."
        )
    result[impossible] = np.nan
    return result


AGREEING = 0.001
"""The share of a variable's possible range by which two copies may differ: 0.1 °C, as rounded."""
SAME_CELL = 0.75
"""In widths of a cell. The centres of cells that adjoin are one width apart."""
LEAST_WIDTH_KM = 0.1


def differing(variable: str, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Where both have a value, and the two are not copies of each other."""
    low, high = WEATHER[variable].limits
    return np.abs(one - other) > AGREEING * (high - low)


def refuse_overlap(one: WeatherGrid, other: WeatherGrid, points: Points) -> None:
    """Refuse grids whose values differ at these points, unless their cells only adjoin there.

    A final value may differ from a provisional one, which it replaces.
    """
    provisional = [np.isin(points.dates, grid.dates[grid.provisional]) for grid in (one, other)]
    points = points.take(provisional[0] == provisional[1])
    centres, widths = _cells(one, points)
    other_centres, other_widths = _cells(other, points)
    apart = EARTH_RADIUS_KM * np.linalg.norm(centres - other_centres, axis=1)
    same = apart < SAME_CELL * np.maximum(widths, other_widths)
    if not same.any():
        return
    row = same.argmax()
    place = points.place[row]
    raise FileError(
        f"{one.path} and {other.path} both give {one.variable} for {points.dates[row]} at "
        f"{points.lat[place]:.2f}, {points.lon[place]:.2f}, and their values differ. If they are "
        "versions of one variable, keep one. If one holds highs and the other lows, give each file "
        f"its role, as in --column tmmx=HIGHS.nc:{one.key} tmmn=LOWS.nc:{other.key} (columns= in "
        "Python). A pattern such as max/*.nc stands for several files."
    )


def _cells(grid: WeatherGrid, points: Points) -> tuple[np.ndarray, np.ndarray]:
    """Each point's cell: its centre on the unit sphere, and its lesser width in km."""
    index = np.zeros(len(points.place), int)
    with open_field(grid.path, grid.key) as field:
        cells = field.cells
        sampler = sampler_of(field, points)
        for step, _, _ in sampler.sample(np.flatnonzero(np.isin(grid.dates, points.dates))):
            today = points.dates == grid.dates[step]
            index[today] = sampler.chosen_cells[points.place[today]]
    rows, columns = np.divmod(index, cells.shape[1])
    centres = on_sphere(*cells.degrees(rows, columns))
    neighbours = []
    if cells.shape[0] > 1:
        neighbours.append(cells.degrees(np.abs(rows - 1), columns))
    if cells.shape[1] > 1:
        neighbours.append(cells.degrees(rows, np.abs(columns - 1)))
    if not neighbours:
        return centres, np.full(len(centres), LEAST_WIDTH_KM)
    chords = [np.linalg.norm(centres - on_sphere(*beside), axis=1) for beside in neighbours]
    return centres, EARTH_RADIUS_KM * np.min(chords, axis=0)
