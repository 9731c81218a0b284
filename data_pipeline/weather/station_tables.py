"""Reading tables of weather into one row for each station and day.

Giving each value of a station its calendar day, and each day one value.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from data_pipeline.covariates import COVARIATES, HIGH, LOW, VAPOUR, WIND
from data_pipeline.day_end import (
    ADVICE,
    DAYTIME_VARIABLES,
    MIDNIGHT,
    MORNING,
    MOVED,
    day_end_at,
    day_end_of,
)
from data_pipeline.errors import FileError
from data_pipeline.monitors.marks import BAD, GOOD
from data_pipeline.monitors.reading import Table
from data_pipeline.monitors.selection import NO, YES
from data_pipeline.monitors.sites import positions, sites
from data_pipeline.notes import FileDescription, date_span, some, value_span
from data_pipeline.tables.cells import is_missing
from data_pipeline.tables.containers import open_sheets
from data_pipeline.tables.sheets import Sheet
from data_pipeline.tables.specs import column_flag, plain
from data_pipeline.tables.table import UserTable, read_sheet
from data_pipeline.units import in_summer
from data_pipeline.weather import station_layouts as units
from data_pipeline.weather.station_layouts import (
    DEW_POINT,
    STATION_ID,
    STATIONS,
    ColumnUnit,
    choices,
    element_sheet,
    names_other_temperature,
    roles_in,
    station_spec,
    value_column,
    with_element_columns,
)

COOPERATIVE = r"(GHCND:)?USC\d{8}"
"""NOAA's volunteers, most of whom read their instruments in the morning."""
AIRPORT = r"(GHCND:)?USW\d{8}"
NO_HOUR = ("9999", "99", "-9999", "m", "unknown")
MOST_SPREAD_DEGREES = 0.25
AGREEING = 0.02
"""In standard deviations: two copies of a value may differ by their rounding."""


def ends_in_the_morning(
    table: UserTable, role: str, rows: pd.DataFrame, known: np.ndarray, given: str | None
) -> np.ndarray:
    """Whether each of a column's `known` values covers a day that ends in the morning.

    A row's own time of observation decides, then that of the station's nearest earlier or later
    row, then the title lines, and last what is `given` by --weather-day-ends.
    """
    ends = rows.assign(end=_ends_by_row(table, role))[known].sort_values("date")
    ends["end"] = ends.groupby("station")["end"].ffill()
    ends["end"] = ends.groupby("station")["end"].bfill()
    if (undeclared := ends["end"].isna()).any():
        end = day_end_of(
            [table.sheet.title, table.headings[role], PurePath(table.name).name], given, table.name
        )
        stations = ends.loc[undeclared, "station"].astype("category")
        volunteers = stations[stations.str.fullmatch(COOPERATIVE)]
        if len(volunteers) and not end:
            raise FileError(
                f"{table.name} gives no time of observation for {some(volunteers.unique())}, and "
                "most of NOAA's cooperative stations are read in the morning. Download it with its "
                f"flags, which hold the time, or say when it is read. {ADVICE}"
            )
        ends.loc[undeclared, "end"] = end or MIDNIGHT
        # A flag that is meant for volunteers must not move the airports beside them.
        if given:
            airports = stations.index[stations.str.fullmatch(AIRPORT)]
            ends.loc[airports, "end"] = MIDNIGHT
    return (ends["end"] == MORNING).reindex(rows.index, fill_value=False).to_numpy()


def _ends_by_row(table: UserTable, role: str) -> pd.Series:
    """From the last of NOAA's four flags, or else from a column of times."""
    in_utc = plain(table.headings.get("hour", "")).endswith(("utc", "gmt"))

    def from_time(time: str) -> str | None:
        if is_missing(time.removesuffix(".0"), NO_HOUR):
            return None
        if end := day_end_at(time, in_utc):
            return end
        raise FileError(
            f"Cannot read the time of observation {time!r} in {table.name}. Write it like 0700."
        )

    def from_flags(flags: str) -> str | None:
        return from_time("".join(flags.split(",")[3:4]).strip())

    ends = pd.Series(table.text(f"{role} flags").map(from_flags, object), dtype="string")
    if "hour" not in table:
        return ends
    return ends.fillna(pd.Series(table.text("hour").map(from_time, object), dtype="string"))


def by_calendar_day(
    rows: pd.DataFrame, names: Sequence[str], morning: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """A row for each station and day, with the values that are marked `morning` a day earlier.

    Where an observer changes from midnight to morning, the value that is not moved is kept.
    Rows that repeat a day stay apart, for `check_repeats` to see.
    """
    keys = ["station", "date"]
    parts = []
    for name in names:
        part = rows[[*keys, "lat", "lon", name]].assign(moved=morning.get(name, False))
        part = part.dropna(subset=name)
        part["date"] -= pd.to_timedelta(part["moved"].astype(int), "D")
        part = part[part["moved"] == part.groupby(keys)["moved"].transform("min")]
        parts.append(part.drop(columns="moved").assign(repeat=part.groupby(keys).cumcount()))
    days = pd.concat(parts).groupby([*keys, "repeat"], as_index=False).first()
    return days.drop(columns="repeat")


def check_repeats(rows: pd.DataFrame, names: list[str]) -> None:
    """Refuse rows of station, date, lat, lon and file that give one place and day two values."""
    by_station = rows.groupby("station")[["lat", "lon"]]
    if (far := (by_station.max() - by_station.min()).max(axis=1) > MOST_SPREAD_DEGREES).any():
        files = some(rows["file"][rows["station"] == far.idxmax()].unique())
        raise FileError(
            f"The station {far.idxmax()} is in two places, in {files}. Give each station its own "
            "name, or correct the coordinates."
        )
    if len(day := _first_disagreement(rows, ["station", "date"], names)):
        raise FileError(
            f"The station {day['station'].iloc[0]} has different values of {some(names)} for "
            f"{day['date'].iloc[0]:%Y-%m-%d}, in {some(day['file'])}. Keep one row for each "
            "station and day: reduce hourly values to days, or name the stations with --column "
            "site=NAME."
        )
    if len(day := _first_disagreement(rows, ["lat", "lon", "date"], names)):
        raise FileError(
            f"The stations {some(day['station'])} are at one position, and have different values "
            f"of {some(names)} for {day['date'].iloc[0]:%Y-%m-%d}, in {some(day['file'])}. Keep "
            "one of them, or give each its own lat and lon."
        )


def _first_disagreement(rows: pd.DataFrame, keys: list[str], names: list[str]) -> pd.DataFrame:
    """The first rows that share their keys and not their values; none if there are none."""
    groups = rows[rows.duplicated(keys, keep=False)].groupby(keys)
    differ = (groups[names].max() - groups[names].min() > AGREEING * rows[names].std()).any(axis=1)
    return groups.get_group(differ.idxmax()) if differ.any() else rows[:0]


KIND = "station weather (--weather)"
GHCN_CREDIT = "NOAA GHCN-Daily (Menne et al. 2012, doi:10.1175/JTECH-D-11-00103.1)"
NO_VALUE_CODES = (-999, -999.9, -999.99, -9999, -9999.9, -99999, 9999.9)
SOUND = ("", "0", "ok", "good", "pass", "passed", "valid", "v")
MOST_UNREADABLE = 0.5
NOAA_QUALITY = "qflag|flq"


@dataclass(frozen=True)
class StationOptions:
    """The flags that settle how a table of weather is read."""

    columns: Mapping[str, str] = field(default_factory=dict)
    date_order: str | None = None
    unit: str | None = None
    """Of temperatures that state none."""
    position: tuple[float, float] | None = None
    day_ends: str | None = None
    """Of days whose end the table does not declare: "morning" or "midnight"."""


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
    warnings: list[str]
    readings: list[str]
    moved: bool
    """Whether any of its days end in the morning."""


@contextmanager
def _sheets(
    source: Table, names: Sequence[str], columns: Mapping[str, str]
) -> Iterator[Iterator[Sheet]]:
    if isinstance(source, Path) and (sheet := element_sheet(source)):
        yield iter([with_element_columns(sheet, names, columns)])
        return
    own = [value_column(name) for name in names if name not in COVARIATES]
    spec = replace(STATIONS, columns=[*STATIONS.columns, *own])
    with open_sheets(source, [], spec, columns) as sheets:
        yield (with_element_columns(sheet, names, columns) for sheet in sheets)


def weather_sheets(source: Table, names: Sequence[str], columns: Mapping[str, str]) -> list[Sheet]:
    """The tables of a file, for their headers alone: the file is closed again."""
    with _sheets(source, names, columns) as sheets:
        return list(sheets)


def read_stations(
    source: Table, names: Sequence[str], options: StationOptions, *, of_monitors: bool = False
) -> list[StationTable]:
    """Each table of a file that has any of the variables `names`."""
    found = []
    with _sheets(source, names, options.columns) as sheets:
        for sheet in sheets:
            if roles_in(sheet.header, names, options.columns):
                found.append(_Reader(sheet, names, options, of_monitors).read(names))
    return found


def describe_stations(
    source: Table,
    options: StationOptions | None = None,
    *,
    covariates: Sequence[str] = (),
    humidity: bool = True,
    of_monitors: bool = False,
) -> list[FileDescription]:
    """What each table of weather in a file would be read as. Raises what reading it would."""
    options = options or StationOptions()
    names = [HIGH, LOW, *covariates]
    sheets = weather_sheets(source, names, options.columns)
    if humidity and any(roles_in(sheet.header, [VAPOUR], options.columns) for sheet in sheets):
        names += [VAPOUR, WIND]
    tables = read_stations(source, names, options, of_monitors=of_monitors)
    for table in tables:
        if not of_monitors:
            check_repeats(table.rows.assign(file=table.name), list(table.variables))
    return [table.description for table in tables]


class _Reader:
    """The steps from one sheet to a `StationTable`, each adding to its notes."""

    def __init__(
        self, sheet: Sheet, names: Sequence[str], options: StationOptions, of_monitors: bool
    ) -> None:
        self.options = options
        self.of_monitors = of_monitors
        self.warnings: list[str] = []
        self.readings: list[str] = []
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

    def read(self, names: Sequence[str]) -> StationTable:
        table = self.table
        variables: dict[str, str] = {}
        morning: dict[str, np.ndarray] = {}
        for name in dict.fromkeys([HIGH, *names]):
            role = DEW_POINT if name == VAPOUR and name not in table else name
            try:
                found = self._values(role) if role in table else None
            except FileError:
                if name in names:
                    raise
                continue  # the highs, which were wanted only for their unit
            if not found or name not in names:
                continue
            values, unit = found
            self.rows[name] = values.astype("f4")
            variables[name] = f"{name} from {table.headings[role]}"
            if str(unit):
                variables[name] += f" ({unit})"
            if name in DAYTIME_VARIABLES and (early := self._morning(role, values)).any():
                morning[name] = early
        if morning or (table.sheet.value_heading and variables):
            self.rows = by_calendar_day(self.rows, list(variables), morning)
        self._check_order()
        description = self._description(variables, morning)
        for name, early in morning.items():
            variables[name] += f", with {early.sum():,} value(s) {MOVED},"
        own = f"the user's table {Path(table.name).name}"
        return StationTable(
            name=table.name,
            rows=self.rows,
            of_monitors=self.of_monitors,
            placed="lat" not in table,
            credit=GHCN_CREDIT if self.from_noaa and not self.of_monitors else own,
            variables=variables,
            description=description,
            warnings=self.warnings,
            readings=self.readings,
            moved=bool(morning),
        )

    def _morning(self, role: str, values: np.ndarray) -> np.ndarray:
        if self.from_noaa and role != HIGH and plain(self.table.headings[role]) != "prcp":
            return np.zeros(len(values), bool)  # NOAA's daily means are of the calendar day
        known = np.isfinite(values)
        return ends_in_the_morning(self.table, role, self.rows, known, self.options.day_ends)

    def _description(
        self, variables: dict[str, str], morning: dict[str, np.ndarray]
    ) -> FileDescription:
        rows = self.rows
        spans = []
        notes = [*self.warnings, *self.readings]
        for name, source in variables.items():
            unit = COVARIATES[name].unit if name in COVARIATES else ""
            spans.append(f"{source}: {value_span(rows[name].astype(float).round(4), unit)}")
            if name in morning:
                spans[-1] += f", dated {date_span(rows['date'][rows[name].notna()])}"
                notes.append(f"{morning[name].sum():,} value(s) of {name} are {MOVED}.")
        stations = rows.drop_duplicates("station", keep="last")
        where = [f"{s} at {lat:.3f}, {lon:.3f}" for s, _, lat, lon, *_ in stations.to_numpy()]
        places = f"{len(where):,} station(s): {some(where, 2)}"
        dates = date_span(rows["date"])
        return FileDescription(KIND, spans, dates, places, self.table.ignored, notes)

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
        if not self.of_monitors:
            self.warnings.append(note)

    def _values(self, role: str) -> tuple[np.ndarray, ColumnUnit] | None:
        """A column in its covariate's unit, with NaN for gaps; None if it is empty."""
        table, values = self.table, self.table.values(role).copy()
        if names_other_temperature(role, table.headings[role]):
            raise FileError(
                f"The column {table.headings[role]!r} of {table.name} is headed as another "
                f"temperature than the {COVARIATES[role].label}. Choose that with "
                f"{column_flag(role)}, or correct the heading."
            )
        if plain(table.headings[role]) == "prcp":
            values[table.text(role).map(lambda text: text == "T", bool)] = 0  # a trace
        text = table.unreadable(role, values)
        if text.sum() > np.isfinite(values).sum():
            raise FileError(
                f"{table.show(text.argmax(), role)}, and {role} must be a number in each row. "
                "Write a flag as 1 and 0, or yes and no."
            )
        self.warnings += self._drop(values, text, role, "are not numbers")
        codes = np.isin(values, NO_VALUE_CODES)
        self.readings += self._drop(values, codes, role, "are codes for no value")
        failed = self._flagged(role) & np.isfinite(values)
        self.readings += self._drop(values, failed, role, "fail a quality check")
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

    def _drop(self, values: np.ndarray, rows: np.ndarray, role: str, why: str) -> list[str]:
        """Blank some values, and say so."""
        if not rows.any():
            return []
        values[rows] = np.nan
        first = self.table.show(rows.argmax(), role)
        return [f"{rows.sum():,} value(s) {why} and are left out, first at {first}."]

    def _flagged(self, role: str) -> np.ndarray:
        """NOAA's flags are measurement, quality, source and hour. Any quality flag is a failure."""
        flags = self.table.text(f"{role} flags")
        failed = flags.map(lambda text: bool("".join(text.split(",")[1:2]).strip()), bool)
        return failed | self._marked("quality") | self._marked(f"{role} marks")

    def _marked(self, role: str) -> np.ndarray:
        """Which rows a column of marks calls invalid."""
        marks = self.table.text(role)
        heading = plain(self.table.headings.get(role, ""))
        if "nullcode" in heading or (self.from_noaa and re.search(NOAA_QUALITY, heading)):
            return ~marks.missing()
        sound: tuple[str, ...] = SOUND
        unsound: tuple[str, ...] = ()
        if "invalid" in heading:
            sound = ("", *NO)
            unsound = YES
        elif "valid" in heading:
            sound = YES
            unsound = NO

        def is_sound(text: str) -> bool:
            if plain(text) in sound or GOOD.fullmatch(plain(text)):
                return True
            if plain(text) in unsound or BAD.fullmatch(plain(text)):
                return False
            raise FileError(
                f"Cannot tell what {text!r} in the column {self.table.headings[role]!r} of "
                f"{self.table.name} means. Delete the rows that are not to be used, and then "
                "the column."
            )

        return ~marks.map(is_sound, bool)

    def _check_range(self, values: np.ndarray, role: str, unit: ColumnUnit) -> None:
        """A stray impossible value goes. A station's year of them is in another unit."""
        low, high = COVARIATES.get(role, COVARIATES[LOW]).limits
        impossible = (values < low) | (values > high)
        keys = [self.rows["station"], self.rows["date"].dt.year]
        share = pd.Series(impossible).where(np.isfinite(values)).astype(float).groupby(keys)
        wrong = (share.mean() > 0.25) & (share.sum() >= min(10, np.isfinite(values).sum()))
        if role == HIGH:
            summer = pd.Series(values).where(in_summer(self.dates)).groupby(keys)
            cold = summer.median() < units.SUMMER_HIGHS[0] / 2
            wrong |= cold & (summer.count() >= units.FEWEST_SUMMER_DAYS)
        if wrong.any():
            cases = some(f"{station} in {year}" for station, year in wrong.index[wrong])
            raise FileError(
                f"Read as {unit.name}, the column {self.table.headings[role]!r} of "
                f"{self.table.name} is impossible at {cases}. Put all its rows in one unit, and "
                "state it in the heading or, for temperatures, with --weather-unit."
            )
        self.warnings += self._drop(values, impossible, role, "are impossible")

    def _check_order(self) -> None:
        """Real stations have the odd low above the high; many of them is a mix-up."""
        if HIGH in self.rows and LOW in self.rows:
            span = self.rows[HIGH] - self.rows[LOW]
            if (span <= 0).sum() > max(5, 0.05 * span.count()):
                station, date = self.rows.loc[(span <= 0).idxmax(), ["station", "date"]]
                raise FileError(
                    f"The low is at or above the high on {(span <= 0).sum():,} days in "
                    f"{self.table.name}, first at {station} on {date:%Y-%m-%d}. Check the columns "
                    f"and their units, or choose with {column_flag(HIGH)}."
                )
