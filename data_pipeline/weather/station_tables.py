"""Reading a table of weather into one row for each station and calendar day."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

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
from data_pipeline.hourly.clocks import Convention, LocalTimes, Series
from data_pipeline.hourly.stamps import DAY, is_hourly, read_stamps, written_dates
from data_pipeline.monitors.layouts import identify_sites, one_spelling, positions
from data_pipeline.monitors.reading import Table
from data_pipeline.monitors.selection import BAD, GOOD, has_null_code
from data_pipeline.notes import Notes, date_span, file_names, first_few, unique, value_span
from data_pipeline.options import Options
from data_pipeline.tables.cells import NO_CELLS, YES_CELLS, as_answer, is_missing
from data_pipeline.tables.containers import open_sheets
from data_pipeline.tables.reshaping import with_hour_rows
from data_pipeline.tables.sheet import Sheet
from data_pipeline.tables.specs import alphanumeric, column_flag
from data_pipeline.tables.table import read_sheet
from data_pipeline.units import in_summer
from data_pipeline.weather.station_hours import (
    KEYS,
    check_one_series,
    days_of,
    split_days,
    varies_within_days,
    with_hourly_roles,
)
from data_pipeline.weather.station_layouts import (
    DEW_POINT,
    FEWEST_SUMMER_DAYS,
    HOURLY_HUMIDITY,
    STATION_ID,
    STATIONS,
    SUMMER_HIGHS,
    ColumnUnit,
    column_choices,
    ghcn_sheet,
    names_other_temperature,
    roles_in,
    specific_humidity,
    spelled_out,
    station_spec,
    unit_of,
    unit_of_highs,
    value_column,
    with_element_columns,
)

GHCN_CREDIT = "NOAA GHCN-Daily (Menne et al. 2012, doi:10.1175/JTECH-D-11-00103.1)"
COOPERATIVE = r"(GHCND:)?USC\d{8}"
"""NOAA's volunteers, most of whom read their instruments in the morning."""
AIRPORT = r"(GHCND:)?USW\d{8}"
NO_HOUR = ("9999", "99", "-9999", "m", "unknown")
NO_VALUE_CODES = (-999, -999.9, -999.99, -9999, -9999.9, -99999, 9999.9)
SOUND_MARKS = ("", "0", "ok", "good", "pass", "passed", "valid", "v")
NOAA_QUALITY = "qflag|flq"
MOST_UNREADABLE = 0.5
"""The share of a table's rows that may be dropped for their station, place or date."""
MOST_SPREAD_DEGREES = 0.25
"""How far one station's coordinates may differ between its rows."""
AGREEING = 0.02
"""In standard deviations: two copies of a value may differ by their rounding."""


@dataclass(frozen=True)
class StationTable:
    """One table, in the covariates' units."""

    name: str
    rows: pd.DataFrame
    """station, date, lat, lon and a column for each variable that it has."""
    of_monitors: bool
    credit: str
    variables: dict[str, str]
    """What each was read from, and in which unit."""
    notes: Notes
    moved: bool
    """Whether any of its days end in the morning."""
    readings: pd.DataFrame | None = None
    """Of an hourly table, its rows before they were made into days."""


def read_stations(
    source: Table,
    names: Sequence[str],
    options: Options,
    *,
    of_monitors: bool = False,
    as_weather: bool = True,
) -> list[StationTable]:
    """Each table of a file that has any of the variables `names`.

    A file `of_monitors` may be given `as_weather` too.
    """
    with _open_sheets(source, names, options.columns, as_weather) as sheets:
        return [
            _Reader(sheet, names, options, of_monitors).read()
            for sheet in sheets
            if roles_in(sheet.header, names, sheet.chosen(options.columns))
        ]


def weather_sheets(
    source: Table, names: Sequence[str], columns: Mapping[str, str], as_weather: bool = True
) -> list[Sheet]:
    """The tables of a file, for their headers alone: the file is closed again."""
    with _open_sheets(source, names, columns, as_weather) as sheets:
        return list(sheets)


def taken_together(tables: Sequence[StationTable]) -> list[StationTable]:
    """The tables with one spelling for each station, and whole the days that several share."""
    respelled = one_spelling(
        [(pd.Categorical(t.rows["station"]), t.rows["lat"], t.rows["lon"]) for t in tables]
    )
    readings = [table.readings for table in tables if table.readings is not None]
    for rows in [*(table.rows for table in tables), *readings] if respelled else []:
        rows["station"] = rows["station"].replace(respelled)
    if len(readings) > 1:
        whole_days = split_days(readings).set_index(KEYS)
        for table in tables:
            if table.readings is not None:
                whole = whole_days.reindex(pd.MultiIndex.from_frame(table.rows[KEYS]))
                names = table.readings.columns.intersection(list(table.variables))
                table.rows.update(whole[names].set_axis(table.rows.index))
    return list(tables)


def check_repeats(rows: pd.DataFrame, names: list[str]) -> None:
    """Refuse rows of station, date, lat, lon and file that give one place and day two values."""
    by_station = rows.groupby("station")[["lat", "lon"]]
    scattered = (by_station.max() - by_station.min()).max(axis=1) > MOST_SPREAD_DEGREES
    if scattered.any():
        station = scattered.idxmax()
        files = rows["file"][rows["station"] == station].unique()
        raise FileError(
            f"The station {station} is in two places, in {first_few(files)}. Give each station "
            "its own name, or correct the coordinates."
        )
    for keys in (["station", "date"], ["lat", "lon", "date"]):
        repeats = rows[rows.duplicated(keys, keep=False)].groupby(keys)
        spread = repeats[names].max() - repeats[names].min()
        differ = (spread > AGREEING * rows[names].std()).any(axis=1)
        if not differ.any():
            continue
        day = repeats.get_group(differ.idxmax())
        stations = first_few(day["station"])
        date = day["date"].iloc[0]
        values = f"{first_few(names)} for {date:%Y-%m-%d}, in {first_few(day['file'])}"
        if "station" in keys:
            raise FileError(
                f"The station {stations} has different values of {values}. Keep one row for each "
                "station and day: name the stations with --column site=NAME. If the table has "
                "every hour, name their column with --column time=NAME."
            )
        raise FileError(
            f"The stations {stations} are at one position, and have different values of {values}. "
            "Keep one of them, or give each its own lat and lon."
        )


@contextmanager
def _open_sheets(
    source: Table, names: Sequence[str], columns: Mapping[str, str], as_weather: bool
) -> Iterator[Iterable[Sheet]]:
    """A file's tables, each with a column for each variable."""
    ghcn = ghcn_sheet(source) if isinstance(source, Path) else None
    if ghcn:
        yield [with_element_columns(ghcn, names, columns)]
        return
    covariates = [value_column(name) for name in names if name not in COVARIATES]
    spec = replace(STATIONS, columns=[*STATIONS.columns, *covariates])

    def reshaped(sheet: Sheet) -> Sheet:
        if as_weather:
            sheet = spelled_out(sheet)
            if not roles_in(sheet.header, names, {}):
                sheet = with_hour_rows(sheet)
            is_unnamed = sheet.choices.get("value") and not roles_in(sheet.header, names, columns)
            if is_unnamed and not with_element_columns(sheet, names, columns).value_heading:
                raise FileError(
                    f"{sheet.name} has a column for each hour, but does not say of what. If they "
                    "are temperatures, give --column tmmx=value."
                )
        elif "samplemeasurement" in map(alphanumeric, sheet.header):
            return sheet  # EPA's hourly file of a pollutant would take long to search.
        return with_hourly_roles(with_element_columns(sheet, names, columns), columns, as_weather)

    with open_sheets(source, [], spec, columns) as sheets:
        yield map(reshaped, sheets)


class _Reader:
    """The steps from one sheet to a `StationTable`, each adding to its notes."""

    def __init__(
        self,
        sheet: Sheet,
        names: Sequence[str],
        options: Options,
        of_monitors: bool,
    ) -> None:
        self.names = names
        self.options = options
        self.of_monitors = of_monitors
        self.notes = Notes()
        self.unit_of_highs: ColumnUnit | None = None
        # The highs are always read, and first, since they tell the other columns' units.
        self.roles = unique([HIGH, *names])
        chosen = column_choices(names, sheet.chosen(options.columns))
        spec = station_spec(sheet.header, self.roles, chosen, of_monitors=of_monitors)
        self.table = read_sheet(sheet, spec, chosen, options.date_order)
        self.is_hourly = is_hourly(self.table)
        self.rows = self._places_and_dates()
        self.celsius = np.full(len(self.rows), np.nan)
        self.dates = self.rows["date"].to_numpy("datetime64[D]")
        stations = self.rows["station"].unique()
        self.from_noaa = all(re.fullmatch(f"(GHCND:)?{STATION_ID}", name) for name in stations)

    def read(self) -> StationTable:
        table = self.table
        variables: dict[str, str] = {}
        morning: dict[str, np.ndarray] = {}
        hourly: list[str] = []
        for name in self.roles:
            sources = (VAPOUR, DEW_POINT, HOURLY_HUMIDITY) if name == VAPOUR else (name,)
            role = next((role for role in sources if role in table), None)
            if not role:
                continue
            if name not in self.names:
                # The highs are then wanted only for their unit.
                with suppress(FileError):
                    self._values(role)
                continue
            values, unit = self._values(role)
            if unit is None:
                continue
            self.rows[name] = values.astype("f4")
            variables[name] = f"{name} from {table.headings[role]}"
            if str(unit):
                variables[name] += f" ({unit})"
            # NOAA's daily means are of the calendar day.
            as_observed = (
                not self.from_noaa or role == HIGH or alphanumeric(table.headings[role]) == "prcp"
            )
            if self.is_hourly and varies_within_days(self.rows, name):
                hourly.append(name)
                variables[name] += ", hour by hour"
            elif name in DAYTIME_VARIABLES and as_observed:
                early = self._ends_in_the_morning(role, np.isfinite(values))
                if early.any():
                    morning[name] = early
        readings = self._readings(hourly) if hourly else None
        daily = [name for name in variables if name not in hourly]
        if self.is_hourly:
            self._check_dated_alike(daily)
        if daily and (morning or table.sheet.value_heading or self.is_hourly):
            self.rows = _by_calendar_day(self.rows, daily, morning)
        if readings is not None:
            days = self._days_of(readings, hourly)
            if daily:
                days = days.set_index(KEYS).combine_first(self.rows.set_index(KEYS)).reset_index()
            self.rows = days
        self._check_lows_below_highs()

        self._note_contents(variables, morning)
        for name, early in morning.items():
            variables[name] += f", with {early.sum():,} value(s) {MOVED},"
        credit = f"the user's table {file_names([table.name])}"
        if self.from_noaa and not self.of_monitors:
            credit = GHCN_CREDIT
        return StationTable(
            table.name,
            self.rows,
            self.of_monitors,
            credit,
            variables,
            self.notes,
            moved=bool(morning),
            readings=readings,
        )

    def _readings(self, names: list[str]) -> pd.DataFrame:
        """The rows of some hourly variables, with the date and hour in local standard time."""
        if "pr" in names:
            raise FileError(
                f"The rain in {self.table.name} is hourly, and may be each hour's or a running "
                "total. Give each day's total, or leave pr out of --covariates."
            )
        date, minute = np.divmod(self.local_minutes, DAY)
        readings = self.rows[["station", "lat", "lon", *names]].assign(
            date=date.astype("datetime64[D]").astype(self.rows["date"].dtype), minute=minute
        )
        check_one_series(readings, names, self.table.name)
        return readings

    @cached_property
    def local_minutes(self) -> np.ndarray:
        """Each row's time in local standard time."""
        codes, _ = pd.factorize(self.rows["station"])
        series = Series(codes, *self.rows.groupby(codes)[["lat", "lon"]].last().to_numpy().T)
        times = LocalTimes(self.table, series, self.options, self.notes, Convention(), self.celsius)
        self.notes.readings += times.assumptions
        return times.minutes

    def _check_dated_alike(self, names: list[str]) -> None:
        """Refuse a day's value on an hour whose date, as written, is not the local one."""
        for name in names:
            filled = self.rows[name].notna().to_numpy()
            if self.rows[filled].duplicated(KEYS).any():  # It is repeated through its day.
                continue
            local = (self.local_minutes // DAY).astype("datetime64[D]")
            advice = f"Its {name} may be that date's or the day before's. Give it a daily table."
            self.table.refuse(filled & (local != self.dates), advice, "date")

    def _days_of(self, readings: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        days = days_of(readings, names)
        counts = ", ".join(f"{days[name].count():,} for {name}" for name in names)
        self.notes.readings.append(
            f"The hours of {self.table.name} give {len(days):,} station-day(s). Those with enough "
            f"hours are {counts}."
        )
        return days

    def _places_and_dates(self) -> pd.DataFrame:
        """station, date, lat and lon. Rows that lack one are dropped, from the table too."""
        table = self.table
        if not len(table):
            raise FileError(f"{table.name} has a header and no rows. Download or save it again.")
        lat, lon = positions(table, self.options.position)
        station = identify_sites(table, lat, lon, from_epa=False)[0]
        dates = written_dates(table) if self.is_hourly else table.values("date")
        table.refuse_spans(dates, "Daily or hourly weather is needed.")
        if not self.is_hourly:
            table.refuse_ends(self.options.columns)
        rows = pd.DataFrame({"station": station.map(), "date": dates, "lat": lat, "lon": lon})
        faults = rows[["date", "lat", "lon"]].isna()
        if "site" in table:
            faults["site"] = ~station.filled()
        unreadable = faults.any(axis=1).to_numpy()
        # The monitors' own reader accounts for the rows of their tables.
        warnings = [] if self.of_monitors else self.notes.warnings
        if count := unreadable.sum():
            row = unreadable.argmax()
            first = table.show(row, faults.iloc[row].idxmax())
            if unreadable.mean() > MOST_UNREADABLE:
                raise FileError(f"{count:,} rows are unreadable, first at {first}. Correct it.")
            warnings.append(f"Dropped {count:,} unreadable row(s), first at {first}.")
        if table.sheet.overlong:
            first = table.sheet.where(table.sheet.overlong[0])
            warnings.append(f"Dropped rows with more cells than the header, first {first}.")
        rows = rows[~unreadable].reset_index(drop=True)
        if "lat" not in table and rows["station"].nunique() > 1:
            raise FileError(
                f"--position places one station, and {table.name} has {first_few(station.texts)}. "
                "Add the columns lat and lon."
            )
        self.table = table.select(~unreadable)
        return rows

    def _values(self, role: str) -> tuple[np.ndarray, ColumnUnit | None]:
        """A column in its covariate's unit, with NaN for gaps, and the unit that it was in.

        An empty column has no unit.
        """
        table = self.table
        heading = table.headings[role]
        if names_other_temperature(role, heading) and not self.is_hourly:
            raise FileError(
                f"The column {heading!r} of {table.name} is headed as another temperature than the "
                f"{COVARIATES[role].label}. Choose that with {column_flag(role)}, or correct the "
                "heading."
            )
        values = table.values(role).copy()
        if alphanumeric(heading) == "prcp":
            values[table.text(role).map(lambda text: text == "T", bool)] = 0  # a trace
        if role == WIND:
            values[table.text(role).map(lambda text: text.lower() == "calm", bool)] = 0
        not_numbers = table.unreadable(role, values)
        if not_numbers.sum() > np.isfinite(values).sum():
            raise FileError(
                f"{table.show(not_numbers.argmax(), role)}, and {role} must be a number in each "
                "row. Write a flag as 1 and 0, or yes and no."
            )
        self.notes.warnings += self._blank(values, not_numbers, role, "are not numbers")
        codes = np.isin(values, NO_VALUE_CODES)
        self.notes.readings += self._blank(values, codes, role, "are codes for no value")
        failed = table.text(f"{role} flags").map(lambda flags: bool(_noaa_flag(flags, 1)), bool)
        failed |= self._marked_invalid("quality")
        failed |= self._marked_invalid(f"{role} marks")
        failed &= np.isfinite(values)
        self.notes.readings += self._blank(values, failed, role, "fail a quality check")
        if np.isnan(values).all():
            return values, None

        if role == HIGH:
            unit = unit_of_highs(
                table, values, self.dates, self.options.weather_unit, self.from_noaa
            )
            self.unit_of_highs = unit
        else:
            unit = unit_of(table, role, values, self.unit_of_highs, self.options.weather_unit)
        values = values * unit.scale + unit.offset
        if role in (*COVARIATES, DEW_POINT):
            self._check_range(values, role, unit)
        if role == HIGH:
            self.celsius = values
        if role == DEW_POINT:
            values = specific_humidity(values, self._metres())
            unit = replace(unit, name=f"a dew point in {unit.name}")
        if role == HOURLY_HUMIDITY:
            if np.nanmax(values) <= 1.1:
                values = 100 * values
            self._check_range(values, role, ColumnUnit("%"))
            moments = [self.rows["station"], read_stamps(table).minutes]
            celsius = pd.Series(self.celsius).groupby(moments).transform("mean").to_numpy()
            values = specific_humidity(celsius, self._metres(), values)
            unit = ColumnUnit("a relative humidity, with that hour's temperature")
        return values, unit

    def _metres(self) -> np.ndarray:
        """Each row's elevation; sea level if it has none."""
        metres = np.nan_to_num(self.table.values("elevation"))
        if alphanumeric(self.table.units.get("elevation", "")) in ("ft", "feet"):
            metres = metres * 0.3048
        return metres.clip(0, 4400)

    def _blank(self, values: np.ndarray, rows: np.ndarray, role: str, why: str) -> list[str]:
        """Set some of a column's values to NaN, and say so."""
        if not rows.any():
            return []
        values[rows] = np.nan
        first = self.table.show(rows.argmax(), role)
        return [f"{rows.sum():,} value(s) {why} and are left out, first at {first}."]

    def _marked_invalid(self, role: str) -> np.ndarray:
        """Which rows a column of marks calls invalid. A mark of unknown meaning is refused."""
        marks = self.table.text(role)
        heading = alphanumeric(self.table.headings.get(role, ""))
        if "qualifier" in heading:
            return marks.map(lambda text: has_null_code(text) or BAD.fullmatch(text.lower()), bool)
        if "nullcode" in heading or (self.from_noaa and re.search(NOAA_QUALITY, heading)):
            return ~marks.missing()
        sound: tuple[str, ...] = SOUND_MARKS
        unsound: tuple[str, ...] = ()
        if "invalid" in heading:
            sound = ("", *NO_CELLS)
            unsound = YES_CELLS
        elif "valid" in heading:
            sound = YES_CELLS
            unsound = NO_CELLS

        def is_invalid(text: str) -> bool:
            mark = as_answer(text)
            if mark in sound or GOOD.fullmatch(mark):
                return False
            if mark in unsound or BAD.fullmatch(mark):
                return True
            raise FileError(
                f"Cannot tell what {text!r} in the column {self.table.headings[role]!r} of "
                f"{self.table.name} means. Delete the rows that are not to be used, and then "
                "the column."
            )

        return marks.map(is_invalid, bool)

    def _check_range(self, values: np.ndarray, role: str, unit: ColumnUnit) -> None:
        """A stray impossible value is blanked. A station's year of them is in another unit."""
        like = {DEW_POINT: LOW, HOURLY_HUMIDITY: "rmax"}.get(role, role)
        lowest, highest = COVARIATES[like].limits
        impossible = (values < lowest) | (values > highest)
        known = np.isfinite(values)
        station_years = [self.rows["station"], self.rows["date"].dt.year]
        faults = pd.Series(np.where(known, impossible, np.nan)).groupby(station_years)
        wrong = (faults.mean() > 0.25) & (faults.sum() >= min(10, known.sum()))
        if role == HIGH:
            summer = pd.Series(values).where(in_summer(self.dates)).groupby(station_years)
            cold = summer.median() < SUMMER_HIGHS[0] / 2
            wrong |= cold & (summer.count() >= FEWEST_SUMMER_DAYS)
        if wrong.any():
            cases = first_few(f"{station} in {year}" for station, year in wrong.index[wrong])
            raise FileError(
                f"Read as {unit.name}, the column {self.table.headings[role]!r} of "
                f"{self.table.name} is impossible at {cases}. Put all its rows in one unit, and "
                "state it in the heading or, for temperatures, with --weather-unit."
            )
        self.notes.warnings += self._blank(values, impossible, role, "are impossible")

    def _ends_in_the_morning(self, role: str, known: np.ndarray) -> np.ndarray:
        """Whether each of a column's `known` values covers a day that ends in the morning.

        A row's own time of observation decides: that in NOAA's flags, or else in a column of
        times. Then comes that of the station's nearest earlier or later row, then the title lines,
        and last --weather-day-ends.
        """
        table = self.table
        given = self.options.day_ends
        in_utc = alphanumeric(table.headings.get("hour", "")).endswith(("utc", "gmt"))

        def day_end(time: str) -> str | None:
            if is_missing(time.removesuffix(".0"), NO_HOUR):
                return None
            if end := day_end_at(time, in_utc):
                return end
            raise FileError(
                f"Cannot read the time of observation {time!r} in {table.name}. Write it like 0700."
            )

        flagged = table.text(f"{role} flags").map(lambda flags: day_end(_noaa_flag(flags, 3)))
        ends = pd.Series(flagged, dtype="string")
        if "hour" in table:
            ends = ends.fillna(pd.Series(table.text("hour").map(day_end), dtype="string"))
        stations = self.rows[known].sort_values("date")["station"]
        ends = ends[stations.index].groupby(stations).ffill().groupby(stations).bfill()

        undeclared = stations[ends.isna()].astype("category")
        if len(undeclared):
            texts = [table.sheet.title, table.headings[role], Path(table.name).name]
            end = day_end_of(texts, given, table.name)
            volunteers = undeclared[undeclared.str.fullmatch(COOPERATIVE)].unique()
            if len(volunteers) and not end:
                raise FileError(
                    f"{table.name} gives no time of observation for {first_few(volunteers)}, and "
                    "most of NOAA's cooperative stations are read in the morning. Download it with "
                    f"its flags, which hold the time, or say when it is read. {ADVICE}"
                )
            ends = ends.fillna(end or MIDNIGHT)
            if given:
                # A flag that is meant for volunteers must not move the airports beside them.
                ends.loc[undeclared.index[undeclared.str.fullmatch(AIRPORT)]] = MIDNIGHT
        return self.rows.index.isin(ends.index[ends == MORNING])

    def _note_contents(self, variables: dict[str, str], morning: dict[str, np.ndarray]) -> None:
        """Note each variable's values and, unless they are the monitors', the dates and places."""
        rows = self.rows
        notes = self.notes
        for name, source in variables.items():
            unit = COVARIATES[name].unit if name in COVARIATES else ""
            content = f"{source}: {value_span(rows[name].astype(float).round(4), unit)}"
            if name in morning:
                dated = date_span(rows["date"][rows[name].notna()])
                content += f", dated {dated}; {morning[name].sum():,} value(s) are {MOVED}"
            notes.contents.append(content)
        notes.ignored += self.table.ignored
        if not self.of_monitors:
            latest = rows.drop_duplicates("station", keep="last").itertuples()
            stations = [f"{row.station} at {row.lat:.3f}, {row.lon:.3f}" for row in latest]
            notes.kinds.append("station weather (--weather)")
            notes.dates.append(date_span(rows["date"]))
            notes.places.append(f"{len(stations):,} station(s): {first_few(stations, 2)}")

    def _check_lows_below_highs(self) -> None:
        """Real stations have the odd low above the high; many of them is a mix-up."""
        if HIGH not in self.rows or LOW not in self.rows:
            return
        span = self.rows[HIGH] - self.rows[LOW]
        inverted = self.rows[span <= 0]
        if len(inverted) > max(5, 0.05 * span.count()):
            first = inverted.iloc[0]
            raise FileError(
                f"The low is at or above the high on {len(inverted):,} days in {self.table.name}, "
                f"first at {first['station']} on {first['date']:%Y-%m-%d}. Check the columns and "
                f"their units, or choose with {column_flag(HIGH)}."
            )


def _noaa_flag(flags: str, position: int) -> str:
    """One of NOAA's four flags: measurement, quality (any is a failure), source and hour."""
    return "".join(flags.split(",")[position : position + 1]).strip()


def _by_calendar_day(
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
        part = part.dropna(subset=name).drop_duplicates()
        part["date"] -= pd.to_timedelta(part["moved"].astype(int), "D")
        part = part[part["moved"] == part.groupby(keys)["moved"].transform("min")]
        parts.append(part.drop(columns="moved").assign(repeat=part.groupby(keys).cumcount()))
    days = pd.concat(parts).groupby([*keys, "repeat"], as_index=False).first()
    return days.drop(columns="repeat")
