"""Daily weather in one file: which variables it holds, and their values at places and dates."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from data_pipeline.covariates import HIGH, LOW
from data_pipeline.day_end import DAYTIME_VARIABLES, MORNING, MOVED, UTC_MORNING, day_end_of
from data_pipeline.errors import FileError
from data_pipeline.grids.fields import GridField, field_notes, open_field, open_fields
from data_pipeline.grids.nearest import CellSampler, NearestValues, chord_km
from data_pipeline.grids.variables import EXTREMES, WEATHER, meanings, mentions, words
from data_pipeline.notes import Notes, first_few
from data_pipeline.options import Options
from data_pipeline.tables.specs import alphanumeric
from data_pipeline.units import TENTHS, conversion, in_summer

MAX_GRID_CELLS = 30_000_000
MAX_DAYS = 40_000
MAX_IMPOSSIBLE_SHARE = 0.01
COLDEST_SUMMER_IN_F = {HIGH: 50, LOW: 32}
"""A usual value of June to August below this can only be in °C, in the contiguous US."""
SAME_CELL_WIDTHS = 0.75
"""Centres nearer than this are one cell's. Those of cells that adjoin are one width apart."""
LONE_CELL_KM = 0.1
"""The width of a grid's only cell."""
GRIDMET_CREDIT = "gridMET (Abatzoglou 2013, doi:10.1002/joc.3413)"

_REAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")
_MEAN = r"^(tas|tavg|tmean|tg)$|\b(mean|average)\b.*\btemperature|^daily mean (air|t 2 m)$"
_LONGER_THAN_DAILY = r"\b(monthly|annual|over days|over years|months since)\b"
_NOT_ABOUT_DAYS = r"(?i)history|^units$|coverage|date|creat|reference|citation"
"""The names of attributes whose times say nothing of when a day ends."""
_NOT_FOR_WEATHER = "A study needs each day's high and low; this file may suit --warming."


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


@dataclass(frozen=True, eq=False)
class WeatherGrid:
    """One variable of one file."""

    path: Path
    key: str
    """Its name in the file."""
    variable: str
    unit: str
    """As the file or --weather-unit gives it; "" if neither does."""
    extent: str
    dates: np.ndarray
    provisional: np.ndarray
    """For each date, whether gridMET may still revise it."""
    credit: str
    """Its file's title; else gridMET if the file says that it is; else ""."""
    moved: bool
    """Whether its days end in the morning, so that `dates` are a day before the file's."""
    notes: Notes
    """Its doubts are why it may not be the weather that monitors saw."""


def weather_grids(path: Path, options: Options, skipped: list[str]) -> list[WeatherGrid]:
    """The daily weather variables in a file, without reading their values.

    If it has none, the reason goes in `skipped`.
    """
    with open_fields(path) as fields:
        chosen = _choose_fields(fields, options.columns)
        grids = [_weather_grid(field, name, options) for name, field in chosen.items()]
        if grids:
            grids[0].notes.add(field_notes("daily weather (--weather)", [*chosen.values()], fields))
            return grids
        names = first_few(field.name for field in fields)
        reason = f"it holds no known daily weather, only {names}."
        for field in fields:
            labels = set(map(alphanumeric, field.labels))
            if labels & {"airtemperature", "relativehumidity"} and not _is_mean(field):
                raise _maximum_or_minimum(field, "is unlabelled")
        if means := list(filter(_is_mean, fields)):
            reason = f"{means[0].name} is a mean temperature. {_NOT_FOR_WEATHER}"
    skipped.append(f"Skipped {path}: {reason}")
    return []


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


def sample_grid(grid: WeatherGrid, points: Points) -> tuple[np.ndarray, np.ndarray, str]:
    """For pairs sorted by date, the value and the cell's distance in km; and the unit read.

    A pair with no value has NaN and inf.
    """
    distance = np.full(len(points.place), np.inf, np.float32)
    values = np.full_like(distance, np.nan)
    with open_field(grid.path, grid.key) as field:
        stored = np.zeros(len(distance), field.stored.dtype.newbyteorder("="))
        for rows, place, sample in _daily_samples(field, grid, points):
            stored[rows] = sample.stored.take(place)
            distance[rows] = sample.km.take(place)
        in_reach = np.isfinite(distance)
        unpacked = field.unpack(stored[in_reach])
        unit = grid.unit or _unit_of(unpacked, points.dates[in_reach], grid)
        values[in_reach] = _converted(unpacked, unit, grid)
    distance[np.isnan(values)] = np.inf
    return values, distance, unit


def refuse_overlap(one: WeatherGrid, other: WeatherGrid, points: Points) -> None:
    """Refuse grids whose values differ at these points, unless their cells only adjoin there.

    A final value may differ from a provisional one, which it replaces. The points are sorted by
    date.
    """
    provisional = [np.isin(points.dates, grid.dates[grid.provisional]) for grid in (one, other)]
    points = points.take(provisional[0] == provisional[1])
    centres, widths = _cells_at(one, points)
    other_centres, other_widths = _cells_at(other, points)
    same = chord_km(centres, other_centres) < SAME_CELL_WIDTHS * np.maximum(widths, other_widths)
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


def _unit_of(values: np.ndarray, dates: np.ndarray, grid: WeatherGrid) -> str:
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


def _converted(values: np.ndarray, unit: str, grid: WeatherGrid) -> np.ndarray:
    """float32 values in users' units. A rare impossible one is NaN; many are refused."""
    variable = WEATHER[grid.variable]
    scale_and_offset = conversion(unit, variable.units)
    if not scale_and_offset:
        raise FileError(
            f"{grid.path} gives {grid.variable} in {unit!r}, which is not understood. "
            f"Convert it to {variable.units[0]} and set its units attribute."
        )
    scale, offset = scale_and_offset
    result = np.empty(len(values), np.float32)
    # Written so as to make few large copies.
    np.add(values if scale == 1 else values * scale, offset, out=result)
    low, high = variable.limits
    impossible = (result < low - 1e-6) | (result > high)
    if np.count_nonzero(impossible) > MAX_IMPOSSIBLE_SHARE * len(values):
        raise FileError(
            f"{grid.path} has {grid.variable} values such as {values[impossible][0]:.6g} (units: "
            f"{grid.unit or 'none given'}), impossible for {variable.label}. Its unit or packing "
            "is wrong, as when converted values are saved with the original's attributes. Correct "
            "them, or use the original file. --weather-unit is for temperatures that state no unit."
        )
    result[impossible] = np.nan
    return result


def _choose_fields(fields: list[GridField], columns: Mapping[str, str]) -> dict[str, GridField]:
    """Each variable's field: by `columns`, by what it declares, and last by the file's name."""
    given = {}
    for variable in WEATHER:
        for field in fields:
            if is_chosen(columns.get(variable, ""), field.path, field.name):
                given[variable] = field
    chosen = dict(given)
    for field in fields:
        file_name = field.path.stem if len(fields) == 1 else ""
        declared = meanings(field.labels, WEATHER.values())
        roles = [variable for variable in given if given[variable] is field]
        if roles:
            if not declared and roles[0] in EXTREMES:
                declared = _extremes_in(field.descriptions) or _extremes_in(file_name)
            if len(roles) > 1 or (declared and roles[0] not in declared):
                raise FileError(
                    f"{field} is called {' and '.join(roles)} by --column, and "
                    f"{first_few(declared) or 'neither'} by the file. Correct --column or the "
                    f"file. To give each file its role, write --column tmmx=HIGHS.nc:{field.name} "
                    f"tmmn=LOWS.nc:{field.name}."
                )
            continue
        if not declared and not _is_mean(field):
            declared = meanings(words(file_name).split(), WEATHER.values())
        if len(declared) > 1:
            raise _maximum_or_minimum(field, f"is labelled both {' and '.join(declared)}")
        if not declared or declared[0] in given:
            continue
        variable = declared[0]
        if variable in chosen:
            raise FileError(
                f"{field.path}: both {chosen[variable].name} and {field.name} could be "
                f"{variable}. Choose with --column {variable}=NAME."
            )
        chosen[variable] = field
    return chosen


def _is_mean(field: GridField) -> bool:
    return any(mentions(_MEAN, label) for label in field.labels)


def _extremes_in(text: object) -> list[str]:
    """The temperatures whose "max" or "min" is in a text."""
    return [name for name in EXTREMES if mentions(rf"\b(t|tas)?{EXTREMES[name]}(imum)?\b", text)]


def _maximum_or_minimum(field: GridField, doubt: str) -> FileError:
    return FileError(
        f"{field.path}: {field.name} {doubt}, so it could be the daily maximum or minimum. Say "
        f"which, as with --column tmmx={field.name}, or set its long_name to its gridMET name."
    )


def _weather_grid(field: GridField, variable: str, options: Options) -> WeatherGrid:
    """Check that a field can be read as this variable, and say how it will be."""
    path = field.path
    steps, dates = _daily_steps(field)
    if field.packing_fault:
        raise FileError(f"{path}:{field.packing_fault} Crop the original again, with attributes.")
    if spare := [dim for dim in field.layer_dims if field.stored.sizes[dim] > 1]:
        raise FileError(
            f"{field} also varies over {first_few(spare)}. Reduce it to a grid of day, lat and lon."
        )
    if np.prod(field.cells.shape) > MAX_GRID_CELLS or len(dates) > MAX_DAYS:
        raise FileError(
            f"{path} is past the limit of {MAX_GRID_CELLS:,} cells and {MAX_DAYS:,} days in a "
            "weather file. Crop or split it."
        )
    is_temperature = WEATHER[variable].units[0] == "°C"
    # Only stations report in tenths, so that --weather-unit is not meant for a grid.
    given = None if options.weather_unit == TENTHS else options.weather_unit
    unit = field.temperature_unit(given, "--weather-unit") if is_temperature else field.unit
    if is_temperature and mentions(r"anomal|\b(change|difference)\b", field.descriptions):
        raise FileError(f"{field} is described as a change in temperature. {_NOT_FOR_WEATHER}")

    provisional = _provisional(field, dates)
    dates, moved = _calendar_days(field, variable, steps, dates, options.day_ends)
    title = str(field.dataset.attrs.get("title", "")).strip()
    notes = Notes(titles=[title])
    if moved:
        notes.readings.append(f"The values of {variable} are {MOVED}.")
    elif steps["moved"].any():
        notes.readings.append(
            f"The days of {variable} are those of its time bounds, not of its stamps."
        )
    if is_temperature and not unit:
        notes.readings.append(
            f"{variable} states no unit, and is read in the only one that fits it."
        )

    if variable in EXTREMES and _is_mean(field) and not meanings(field.labels, WEATHER.values()):
        notes.doubts.append(f"{field} is a mean temperature, but --column makes it {variable}.")
    if field.calendar not in _REAL_CALENDARS:
        notes.doubts.append(
            f"{path} has a climate model's calendar ({field.calendar}), and a model's days are "
            "not the weather that the monitors saw. It may suit --warming."
        )
    credit = title or (GRIDMET_CREDIT if _is_gridmet(field) else "")
    return WeatherGrid(
        path,
        field.key,
        variable,
        unit,
        field.cells.extent(),
        dates,
        provisional,
        credit,
        moved,
        notes,
    )


def _daily_steps(field: GridField) -> tuple[pd.DataFrame, np.ndarray]:
    """The field's steps and their dates. Anything but one value a day is refused."""
    steps = field.steps
    calendar = field.calendar
    time_units = field.time_attrs.get("units")
    if steps is None or steps.empty:
        in_calendar = "" if calendar in _REAL_CALENDARS else f", in the calendar {calendar!r}"
        raise FileError(
            f"{field.path} has no dates for {field.name}: it needs a time axis with units like "
            f"'days since 1900-01-01' (found: {time_units!r}{in_calendar})."
            f"{field.packing_fault} Crop the original again, keeping its time axis."
        )
    months = steps["label"].to_numpy("U7").astype("M8[M]")
    dates = months.astype("M8[D]") + (steps["day"].to_numpy() - 1)
    gaps = np.diff(np.sort(dates)).astype(int)
    length = steps["length"]
    a_month_apart = len(gaps) > 1 and gaps.min() >= 28 and gaps.max() <= 31
    declared = [*field.descriptions, field.attrs.get("cell_methods"), time_units]
    if (length > 1.5).any() or a_month_apart or mentions(_LONGER_THAN_DAILY, declared):
        raise FileError(
            f"{field} has monthly or longer means, not daily values. {_NOT_FOR_WEATHER}"
        )
    # A day that real months lack, such as 30 February, has spilled into the next month.
    if calendar.startswith("360") or (dates.astype("M8[M]") != months).any():
        raise FileError(
            f"{field.path} has a {'360-day' if '360' in calendar else calendar} calendar, whose "
            "days are not real dates and cannot be matched to monitors. It may suit --warming."
        )
    if (gaps == 0).any() or length.between(0, 0.7, "neither").any():
        raise FileError(
            f"{field.path} has repeated or empty dates, as hourly values do. Reduce it to one time "
            "step for each day, such as the day's maximum."
        )
    return steps, dates


def _calendar_days(
    field: GridField, variable: str, steps: pd.DataFrame, dates: np.ndarray, given: str | None
) -> tuple[np.ndarray, bool]:
    """The day on which each value fell, and whether that is the day before its step ended."""
    moved = variable in DAYTIME_VARIABLES
    if steps["end_hour"].between(*UTC_MORNING).all():
        # A step with bounds is dated by its middle, which until noon is on the day before its end.
        middle_is_before = steps["end_hour"] <= 12 * steps["length"]
        dates = dates + middle_is_before.to_numpy(int)
    elif steps["moved"].any() or _is_gridmet(field):
        moved = False
    elif moved:
        attrs = [*field.attrs.items(), *field.time_attrs.items(), *field.dataset.attrs.items()]
        texts = [f"{key}: {text}" for key, text in attrs if not re.search(_NOT_ABOUT_DAYS, key)]
        moved = day_end_of([*texts, field.path.stem], given, str(field.path)) == MORNING
    return (dates - 1 if moved else dates), moved


def _provisional(field: GridField, dates: np.ndarray) -> np.ndarray:
    """Whether each date is after gridMET's last final one, a 1-based day of the (last) year."""
    last_final = str(field.dataset.attrs.get("last_permanent_slice"))
    day = re.fullmatch(r"\s*(\d{1,3})(\.0*)?\s*", last_final)
    if not day:
        return np.zeros(len(dates), bool)
    new_year = dates.max().astype("datetime64[Y]")
    return dates >= new_year + np.timedelta64(int(day[1]), "D")


def _is_gridmet(field: GridField) -> bool:
    """gridMET's files have no title, and cite its paper in a note."""
    attrs = field.dataset.attrs
    return (
        "10.1002/joc.3413" in str(attrs.get("note2"))
        or alphanumeric(str(attrs.get("source"))) == "gridmet"
    )


def _daily_samples(
    field: GridField, grid: WeatherGrid, points: Points
) -> Iterator[tuple[slice, np.ndarray, NearestValues]]:
    """For each date with data: its rows of the sorted points, their places, and its sample."""
    starts = np.searchsorted(points.dates, grid.dates, "left")
    stops = np.searchsorted(points.dates, grid.dates, "right")
    for sample in CellSampler(field, points.lat, points.lon).sample(np.flatnonzero(stops > starts)):
        rows = slice(starts[sample.step], stops[sample.step])
        yield rows, points.place[rows].astype(np.intp), sample


def _cells_at(grid: WeatherGrid, points: Points) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """Each point's cell: the latitude and longitude of its centre, and its lesser width in km."""
    index = np.zeros(len(points.place), int)
    with open_field(grid.path, grid.key) as field:
        cells = field.cells
        for rows, place, sample in _daily_samples(field, grid, points):
            index[rows] = sample.cells[place]
    row, column = np.divmod(index, cells.shape[1])
    centres = cells.degrees(row, column)
    widths: list[np.ndarray | float] = []
    if cells.shape[0] > 1:
        widths.append(chord_km(centres, cells.degrees(abs(row - 1), column)))
    if cells.shape[1] > 1:
        widths.append(chord_km(centres, cells.degrees(row, abs(column - 1))))
    return centres, np.min(np.array(widths or [LONE_CELL_KM]), axis=0)
