"""Reading tables of weather into one row for each station and day."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from data_pipeline.covariates import COVARIATES, HIGH, LOW, VAPOUR, WIND
from data_pipeline.description import FileDescription, date_span, value_span
from data_pipeline.errors import FileError
from data_pipeline.monitors.reading import Table
from data_pipeline.monitors.sites import positions, sites
from data_pipeline.stations import units
from data_pipeline.stations.columns import (
    DEW_POINT,
    STATIONS,
    choices,
    roles_in,
    station_spec,
    value_column,
)
from data_pipeline.stations.noaa import STATION_ID, element_sheet
from data_pipeline.stations.units import ColumnUnit
from data_pipeline.tables.containers import open_sheets
from data_pipeline.tables.sheets import Sheet
from data_pipeline.tables.specs import column_flag, plain
from data_pipeline.tables.table import read_sheet
from data_pipeline.tally import some

KIND = "station weather (--weather)"
GHCN_CREDIT = "NOAA GHCN-Daily (Menne et al. 2012, doi:10.1175/JTECH-D-11-00103.1)"
NO_VALUE_CODES = (-999, -999.9, -999.99, -9999, -9999.9, -99999, 9999.9)
SOUND = ("", "0", "ok", "good", "pass", "passed", "valid", "v")
MOST_UNREADABLE = 0.5
MORNING = ("0300", "1200")


@dataclass(frozen=True)
class StationOptions:
    """The flags that settle how a table of weather is read."""

    columns: Mapping[str, str] = field(default_factory=dict)
    date_order: str | None = None
    unit: str | None = None
    """Of temperatures that state none."""
    position: tuple[float, float] | None = None


@dataclass(frozen=True)
class StationTable:
    """One table, in the covariates' units."""

    name: str
    rows: pd.DataFrame
    """station, date, lat, lon and a column for each variable that it has."""
    of_monitors: bool
    placed: bool
    """Whether its position is the one given with the options."""
    credit: str
    variables: dict[str, str]
    """What each was read from, and in which unit."""
    description: FileDescription
    """Its notes are warnings."""


@contextmanager
def _sheets(
    source: Table, names: Sequence[str], columns: Mapping[str, str]
) -> Iterator[Iterator[Sheet]]:
    if isinstance(source, Path) and (sheet := element_sheet(source)):
        yield iter([sheet])
        return
    own = [value_column(name) for name in names if name not in COVARIATES]
    with open_sheets(
        source, [], replace(STATIONS, columns=[*STATIONS.columns, *own]), columns
    ) as s:
        yield s


def headers(source: Table, names: Sequence[str], columns: Mapping[str, str]) -> list[list[str]]:
    """The header of each table in a file."""
    with _sheets(source, names, columns) as sheets:
        return [sheet.header for sheet in sheets]


def read_stations(
    source: Table,
    names: Sequence[str],
    options: StationOptions,
    *,
    optional: Sequence[str] = (),
    of_monitors: bool = False,
) -> list[StationTable]:
    """Each table of a file that has any of the variables `names`.

    One of those that is also `optional` is left out, with a note, if it cannot be read.
    """
    found = []
    with _sheets(source, names, options.columns) as sheets:
        for sheet in sheets:
            if roles_in(sheet.header, names, options.columns):
                reader = _Reader(sheet, names, options, of_monitors)
                found.append(reader.read(names, optional))
    return found


def describe_stations(
    source: Table,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    weather_unit: str | None = None,
    position: tuple[float, float] | None = None,
    *,
    covariates: Sequence[str] = (),
    of_monitors: bool = False,
) -> list[FileDescription]:
    """What each table of weather in a file would be read as. Raises what reading it would."""
    unit = units.checked_weather_unit(weather_unit)
    options = StationOptions(columns or {}, date_order, unit, position)
    optional = [name for name in (VAPOUR, WIND) if name not in covariates]
    names = [HIGH, LOW, *covariates, *optional]
    tables = read_stations(source, names, options, optional=optional, of_monitors=of_monitors)
    return [table.description for table in tables]


class _Reader:
    """The steps from one sheet to a `StationTable`, each adding to its notes."""

    def __init__(
        self, sheet: Sheet, names: Sequence[str], options: StationOptions, of_monitors: bool
    ) -> None:
        self.options, self.of_monitors, self.notes = options, of_monitors, list[str]()
        chosen = choices(names, options.columns)
        # The highs are always read, since they tell the other columns' units.
        roles = list(dict.fromkeys([HIGH, *names]))
        spec = station_spec(sheet.header, roles, chosen, of_monitors=of_monitors)
        self.table = read_sheet(sheet, spec, chosen, options.date_order)
        self.rows = self._places_and_dates()
        self.dates = self.rows["date"].to_numpy("datetime64[D]")
        ids = self.rows["station"].unique()
        self.from_noaa = all(re.fullmatch(f"(GHCND:)?{STATION_ID}", name) for name in ids)
        self.highs: ColumnUnit | None = None

    def read(self, names: Sequence[str], optional: Sequence[str]) -> StationTable:
        table, variables, spans = self.table, {}, []
        for name in dict.fromkeys([HIGH, *names]):
            role = DEW_POINT if name == VAPOUR and name not in table else name
            try:
                found = self._values(role) if role in table else None
            except FileError as error:
                if name in names and name not in optional:
                    raise
                self.notes += [f"{name} is not read. {error}"] * (name in names)
                continue
            if found and name in names:
                self.rows[name], unit = found[0].astype("f4"), str(found[1])
                variables[name] = f"{name} from {table.headings[role]}" + f" ({unit})" * bool(unit)
                wanted = COVARIATES[name].unit if name in COVARIATES else ""
                spans.append(f"{variables[name]}: {value_span(found[0].round(4), wanted)}")
        self._check_order()
        stations = self.rows.drop_duplicates("station", keep="last")
        where = [f"{s} at {lat:.3f}, {lon:.3f}" for s, _, lat, lon, *_ in stations.to_numpy()]
        places = f"{len(where):,} station(s): {some(where, 2)}"
        description = FileDescription(
            KIND, spans, date_span(self.dates), places, table.ignored, self.notes
        )
        own = f"the user's table {Path(table.name).name}"
        credit = GHCN_CREDIT if self.from_noaa and not self.of_monitors else own
        placed = "lat" not in table
        return StationTable(
            table.name, self.rows, self.of_monitors, placed, credit, variables, description
        )

    def _places_and_dates(self) -> pd.DataFrame:
        """Rows without a readable station, place or date go, also from the table."""
        table = self.table
        if not len(table):
            raise FileError(f"{table.name} has a header and no rows. Download or save it again.")
        lat, lon = positions(table, self.options.position)
        station, dates = sites(table, lat, lon, from_epa=False)[0], table.values("date")
        rows = pd.DataFrame({"station": station.map(str, object), "date": dates})
        rows = rows.assign(lat=lat, lon=lon)
        faults = {"date": np.isnat(dates), "lat": np.isnan(lat), "lon": np.isnan(lon)}
        faults |= {"site": ~station.filled()} if "site" in table else {}
        if (bad := np.any(list(faults.values()), axis=0)).any():
            row = bad.argmax()
            first = table.show(row, next(role for role in faults if faults[role][row]))
            if bad.mean() > MOST_UNREADABLE:
                raise FileError(f"{bad.sum():,} rows are unreadable, first at {first}. Correct it.")
            self._note_of_stations(f"Dropped {bad.sum():,} unreadable row(s), first at {first}.")
        if table.sheet.overlong:
            first = table.sheet.where(table.sheet.overlong[0])
            self._note_of_stations(f"Dropped rows with more cells than the header, first {first}.")
        if "lat" not in table and rows["station"][~bad].nunique() > 1:
            raise FileError(
                f"--position places one station, and {table.name} has {some(station.texts)}. "
                "Add the columns lat and lon."
            )
        if "end" in table and (long := table.values("end") - dates > np.timedelta64(1, "D")).any():
            raise FileError(
                f"{table.show(long.argmax(), 'date', 'end')}: the row covers several days, and "
                "daily weather is needed."
            )
        self.table = table.select(~bad)
        return rows[~bad].reset_index(drop=True)

    def _note_of_stations(self, note: str) -> None:
        """The monitors' own reader accounts for the rows of their tables."""
        self.notes += [] if self.of_monitors else [note]

    def _values(self, role: str) -> tuple[np.ndarray, ColumnUnit] | None:
        """A column in its covariate's unit, with NaN for gaps; None if it is empty."""
        table, values = self.table, self.table.values(role).copy()
        if plain(table.headings[role]) == "prcp":
            values[table.text(role).map(lambda text: text == "T", bool)] = 0  # a trace
        text = table.unreadable(role, values)
        if text.sum() > np.isfinite(values).sum():
            raise FileError(
                f"{table.show(text.argmax(), role)}, and {role} must be a number in each row. "
                "Write a flag as 1 and 0, or yes and no."
            )
        self._drop(values, text, role, "are not numbers")
        self._drop(values, np.isin(values, NO_VALUE_CODES), role, "are codes for no value")
        self._drop(values, self._flagged(role) & np.isfinite(values), role, "fail a quality check")
        if np.isnan(values).all():
            return None
        if role == HIGH:
            given = self.options.unit
            self.highs = unit = units.unit_of_highs(
                table, values, self.dates, given, self.from_noaa
            )
        else:
            unit = units.unit_of(table, role, values, self.highs, self.options.unit)
        values = values * unit.scale + unit.offset
        if role in COVARIATES or role == DEW_POINT:
            self._check_range(values, role, unit)
        if role == DEW_POINT:
            feet = plain(table.units.get("elevation", "")) in ("ft", "feet")
            metres = np.nan_to_num(table.values("elevation")) * (0.3048 if feet else 1)
            values = units.specific_humidity(values, metres.clip(0, 4400))
            unit = replace(unit, name=f"a dew point in {unit.name}")
        return values, unit

    def _drop(self, values: np.ndarray, rows: np.ndarray, role: str, why: str) -> None:
        if rows.any():
            first = self.table.show(rows.argmax(), role)
            self.notes.append(f"{rows.sum():,} value(s) {why} and are left out, first at {first}.")
            values[rows] = np.nan

    def _flagged(self, role: str) -> np.ndarray:
        """NOAA's flags are measurement, quality, source and hour. Any quality flag is a failure."""
        table, flags = self.table, self.table.text(f"{role} flags")
        parts = {text: [*text.split(","), "", "", ""] for text in flags.texts}
        if role == HIGH:
            early = flags.map(lambda text: MORNING[0] <= parts[text][3] <= MORNING[1], bool)
            if early.any():
                self.notes.append(
                    f"{some(self.rows['station'][early].unique())} of {table.name} is read in the "
                    "morning, so its high is mostly that of the day before. Prefer an airport's."
                )
        marks = table.text("quality")
        valid = "valid" in plain(table.headings.get("quality", ""))
        sound = ("1", "true", "yes", "y") if valid else SOUND
        known = (*sound, *(("0", "false", "no", "n") if valid else ("bad", "fail", "invalid")))
        if unknown := [text for text in marks.texts if plain(text) not in known]:
            raise FileError(
                f"Cannot tell what {some(unknown)} in the column {table.headings['quality']!r} of "
                f"{table.name} means. Delete the rows that are not to be used, then the column."
            )
        failed = flags.map(lambda text: bool(parts[text][1].strip()), bool)
        return failed | marks.map(lambda text: plain(text) not in sound, bool)

    def _check_range(self, values: np.ndarray, role: str, unit: ColumnUnit) -> None:
        """A stray impossible value goes. A station's year of them is in another unit."""
        low, high = COVARIATES.get(role, COVARIATES[LOW]).limits
        impossible = (values < low) | (values > high)
        keys = [self.rows["station"], self.rows["date"].dt.year]
        share = pd.Series(impossible).where(np.isfinite(values)).astype(float).groupby(keys)
        wrong = (share.mean() > 0.25) & (share.sum() >= min(10, np.isfinite(values).sum()))
        if role == HIGH:
            summer = pd.Series(values).where(units.in_summer(self.dates)).groupby(keys)
            cold = summer.median() < units.SUMMER_HIGHS[0] / 2
            wrong |= cold & (summer.count() >= units.FEWEST_SUMMER_DAYS)
        if wrong.any():
            cases = some(f"{station} in {year}" for station, year in wrong.index[wrong])
            raise FileError(
                f"Read as {unit.name}, the column {self.table.headings[role]!r} of "
                f"{self.table.name} is impossible at {cases}. Put all its rows in one unit, and "
                "state it in the heading or, for temperatures, with --weather-unit."
            )
        self._drop(values, impossible, role, "are impossible")

    def _check_order(self) -> None:
        """Real stations have the odd low above the high; many of them is a mix-up."""
        if HIGH in self.rows and LOW in self.rows:
            span = self.rows[HIGH] - self.rows[LOW]
            if (span <= 0).sum() > max(5, 0.05 * span.count()):
                raise FileError(
                    f"The low is at or above the high in {(span <= 0).sum():,} rows, first at "
                    f"{self.table.show((span <= 0).argmax(), HIGH, LOW)}. Check the columns and "
                    f"their units, or choose with {column_flag(HIGH)}."
                )
