"""Reading any mix of monitor files into one row per site and day, and saying how they read."""

import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from data_pipeline.covariates import COVARIATES
from data_pipeline.errors import (
    CoverageError,
    FileError,
    SettingsError,
    UnknownFileError,
)
from data_pipeline.files import existing, files_under, is_netcdf
from data_pipeline.monitors.cleaning import OUTSIDE, clean
from data_pipeline.monitors.exclusions import (
    EVER,
    Exclusion,
    entries,
    exclusion_tables,
    read_exclusions,
)
from data_pipeline.monitors.layouts import ANY_LAYOUT, DATE, RESERVED_ROLES, header_spec
from data_pipeline.monitors.records import (
    IMPOSSIBLE,
    UNREADABLE,
    Options,
    Origins,
    Records,
    read_records,
)
from data_pipeline.monitors.values import factor
from data_pipeline.notes import FileDescription, Tally, date_span, first_few, value_span
from data_pipeline.pollutants import Pollutant, get_pollutant
from data_pipeline.sources import as_tuple
from data_pipeline.tables.cells import check_date_order
from data_pipeline.tables.containers import TABLE_SUFFIXES, open_sheets
from data_pipeline.tables.specs import Choices, TableSpec, named_columns
from data_pipeline.tables.table import read_headers, read_sheet
from data_pipeline.tasks import run_each

log = logging.getLogger(__name__)

Table: TypeAlias = Path | pd.DataFrame


def read_monitors(
    paths: Any,
    pollutant: str | Pollutant = "ozone",
    *,
    events: str = "keep",
    exclude: Any = None,
    date_order: str | None = None,
    unit: str | None = None,
    columns: Choices = None,
    position: tuple[float, float] | None = None,
    drop_stuck: bool = False,
) -> pd.DataFrame:
    """Read and clean daily monitor data, of every month.

    Parameters
    ----------
    paths : path, DataFrame, or a list of them
        Any mix of files, folders and DataFrames: EPA's AirData files, "Download Daily Data" files
        and saved API replies, or tables of your own. A file may be CSV (zipped or not), xlsx,
        Parquet or JSON.
    pollutant : str or Pollutant, default "ozone"
        "ozone", "pm25", "pm10", "no2", "co", "so2", or one of your own.
    events : {"keep", "drop-flagged"}, default "keep"
        Whether to leave out the days that are flagged for an exceptional event.
    exclude : path or DataFrame, optional
        A table of sites and dates to leave out.
    date_order : {"mdy", "dmy"}, optional
        Whether the month or the day comes first, where a file's dates do not show it.
    unit : str, optional
        The unit of the values, such as "ppm", "ppb" or "ug/m3", where neither their heading nor a
        column of units states one.
    columns : dict, optional
        {role: heading}, for columns that are not recognised or are ambiguous. The main roles are
        value, date, site, lat and lon.
    position : (float, float), optional
        The latitude and longitude, in degrees north and east, of a one-site table that has none.
    drop_stuck : bool, default False
        Whether to leave out the days of a stuck or dead monitor, as runs and design values always
        do. Otherwise they stay as they were reported.

    Returns
    -------
    pandas.DataFrame
        One row for each site and day, sorted by both: site, date, lat and lon (degrees), and value
        (in the pollutant's unit, which is ppb for ozone). Monitors at one site are averaged.
        `.attrs` has `rows_read`, `dropped` and `first_dropped` by rule, the `stuck_periods`, and
        how each of the `monitor_tables` was read. Its `warnings` and `readings` are also logged.

    Raises
    ------
    DataError
        If a file is damaged or ambiguous, or no data is left. The message says what to do.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame(
    ...     {"site": "A", "date": ["2023-06-07", "2023-06-08"], "Peak (ppm)": [0.071, None]}
    ... )
    >>> days = read_monitors(table, columns={"value": "Peak"}, position=(40.7, -74))
    >>> days
      site       date   lat   lon  value
    0    A 2023-06-07  40.7 -74.0   71.0
    >>> days.attrs["dropped"]
    {'no value': 1}
    """
    options = checked_options(pollutant, events, date_order, unit, columns, position)
    options = replace(options, drop_stuck=drop_stuck)
    known = (*RESERVED_ROLES, *COVARIATES, "dewpoint")
    unknown = [role for role in options.columns if role not in known]
    if unknown:
        raise SettingsError(
            f"No monitor table has the role {first_few(unknown)}. The main roles of columns= are "
            "value, date, site, lat and lon."
        )
    tally = Tally()
    tables = monitor_tables(paths, tally.warnings, columns)
    exclusions = read_exclusions(exclude, options, tally.readings)
    frame, _ = site_days(tables, options, exclusions, tally)
    frame = (
        frame.drop(columns="name")
        .assign(site=site_text(frame["site"]))
        .reset_index(drop=True)
    )
    frame.attrs = tally.to_record()
    for reading in frame.attrs["readings"]:
        log.info(reading)
    for warning in frame.attrs["warnings"]:
        log.warning(warning)
    return frame


def checked_options(
    pollutant: str | Pollutant,
    events: str = "keep",
    date_order: str | None = None,
    unit: str | None = None,
    columns: Choices = None,
    position: Any = None,
) -> Options:
    """The reading options of `read_monitors`, refused now if one is not usable."""
    if events not in ("keep", "drop-flagged"):
        raise SettingsError(
            f"Unknown events choice {events!r}. Use keep or drop-flagged."
        )
    check_date_order(date_order)
    pollutant = get_pollutant(pollutant)
    if unit is not None and math.isnan(factor(unit, pollutant)):
        raise SettingsError(
            f"Cannot convert {pollutant.label} from {unit!r} to {pollutant.unit}. "
            f"Convert the values to {pollutant.unit} and leave --unit out."
        )
    if columns is None:
        columns = {}
    if not isinstance(columns, Mapping) or not all(
        isinstance(h, str) for h in columns.values()
    ):
        raise SettingsError(
            f"Cannot use the columns {columns!r}. Give them like {{'value': 'MDA8'}}."
        )
    if position is not None:
        numbers = pd.to_numeric(pd.Series(position), errors="coerce").tolist()
        if len(numbers) != 2 or not (
            abs(numbers[0]) <= 90 and -180 <= numbers[1] <= 360
        ):
            raise SettingsError(
                f"Cannot use the position {position}. Give LAT LON, like 40.74 -111.87."
            )
        lat, lon = map(float, numbers)
        position = (lat, round(lon - 360 if lon > 180 else lon, 10))
    return Options(pollutant, events, date_order, unit, dict(columns), position)


def monitor_tables(
    sources: Any, notes: list[str], columns: Choices = None
) -> list[Table]:
    """The files and DataFrames that sources stand for. Files passed over go in `notes`."""
    tables = []
    for source in as_tuple(sources):
        table = source if isinstance(source, pd.DataFrame) else existing(source)
        if isinstance(table, Path) and table.is_dir():
            files = [
                file
                for file in files_under(table)
                if is_monitor_file(file, notes, columns)
            ]
            if not files:
                raise FileError(
                    f"The folder {table} has no monitor files. Check the path (--monitors)."
                )
            tables += files
        else:
            tables.append(table)
    if not tables:
        raise SettingsError(
            "No monitor files were given. Pass at least one file or folder."
        )
    return tables


def is_monitor_file(file: Path, notes: list[str], columns: Choices) -> bool:
    """Whether to read a file found in a folder. One named like a table must prove to be one."""
    if file.suffix.lower() in TABLE_SUFFIXES:
        return True
    if is_netcdf(file):
        return False
    with suppress(UnknownFileError):
        for header in read_headers(file, ANY_LAYOUT, columns):
            if ANY_LAYOUT.score(header, columns) >= 3:
                return True
    notes.append(f"Skipped {file}: it is not a monitor table.")
    return False


def site_days(
    tables: Sequence[Table],
    options: Options,
    exclusions: Sequence[Exclusion],
    tally: Tally,
    client: Any = None,
) -> tuple[pd.DataFrame, Origins]:
    """The cleaned site-days of all tables, as `cleaning.clean` gives them. Never empty."""
    parts: list[Records] = []
    jobs = [(table, options) for table in tables]
    for records, account in run_each(
        _read_table, jobs, client, "Monitors", thread_safe=True
    ):
        parts += records
        tally.add(account)
    if not parts:
        raise _nothing_left(options.pollutant, tally)
    _check_choices(parts, options, tally)
    rows, origins = clean(parts, options, exclusions, tally)
    if rows.empty:
        raise _nothing_left(options.pollutant, tally)

    for rule, fault in {
        UNREADABLE: "unreadable",
        IMPOSSIBLE: "with an impossible value",
    }.items():
        if rule in tally.dropped:
            tally.warnings.append(
                f"Dropped {tally.dropped[rule]:,} row(s) {fault}, first at "
                f"{tally.first_dropped[rule]}."
            )
    for rule in tally.to_record()["skipped_rules"]:
        tally.readings.append(f"Skipped the rule on {rule}.")
    if tally.preliminary_rows:
        tally.readings.append(
            f"{tally.preliminary_rows:,} row(s) are preliminary values from AirNow."
        )
    return rows, origins


def site_text(sites: pd.Series) -> Any:
    """A categorical column as ordinary text."""
    return sites.cat.categories.array.take(sites.array.codes)


def count_dated_rows(path: Path) -> int:
    """How many rows a monitor file has. Reading to the end also checks a zip's checksum."""
    spec = TableSpec("a monitor table", [DATE])
    with open_sheets(path, [], spec) as sheets:
        return sum(len(read_sheet(sheet, spec)) for sheet in sheets)


def describe_monitors(
    rows: pd.DataFrame, tally: Tally, pollutant: Pollutant
) -> FileDescription:
    """What a monitor file would be read as, from its site-days and the account of reading it."""
    tables = tally.tables
    headings = first_few((repr(table["columns"]["value"]) for table in tables), 9)
    units = first_few((table["units"]["value"] for table in tables), 9)
    values = (
        f"value from {headings}, in {units}, as the {pollutant.statistic} of {pollutant.label}: "
        f"{value_span(rows['value'], pollutant.unit)}, mean {rows['value'].mean():.3f}"
    )

    def extent(name: str) -> str:
        edges = [f"{edge:.3f}" for edge in rows[name].agg(["min", "max"])]
        return f"{name} {' to '.join(dict.fromkeys(edges))}"

    sites = rows["site"].unique()
    account = f"{tally.rows_read:,} rows give {len(rows):,} site-days."
    counts = [f"{count:,} {rule}" for rule, count in tally.dropped.items()]
    if counts:
        account += f" Dropped: {'; '.join(counts)}."
    return FileDescription(
        f"monitors (--monitors): {first_few(table['kind'] for table in tables)}",
        [values, *dict.fromkeys(_other_roles(table["columns"]) for table in tables)],
        date_span(rows["date"]),
        f"{len(sites):,} site(s): {first_few(sites)}; {extent('lat')}, {extent('lon')}",
        list(
            dict.fromkeys(heading for table in tables for heading in table["ignored"])
        ),
        [
            account,
            *dict.fromkeys(tally.readings + tally.warnings),
            *tally.stuck_warnings(shown=len(tally.stuck)),
        ],
    )


def describe_exclusions(source: Table, options: Options) -> FileDescription:
    """What a list to exclude would be read as. Raises what reading it would."""
    notes: list[str] = []
    pollutant = options.pollutant
    tables = exclusion_tables(source, options, notes)
    listed = [entry for table in tables for entry in entries(table, pollutant)]
    days = [
        np.arange(entry.first, entry.last + 1) for entry in listed if entry.last < EVER
    ]
    dates = [date_span(np.concatenate(days))] if days else []
    if len(days) < len(listed):
        dates.append("every day")
    count = f"{len(listed):,} of {sum(map(len, tables)):,} rows leave out {pollutant.label}."
    return FileDescription(
        "days to leave out (--exclude)",
        [_other_roles(table.headings) for table in tables],
        "; ".join(dates),
        first_few(entry.site or "every site" for entry in listed),
        [heading for table in tables for heading in table.ignored],
        [count, *notes],
    )


def _other_roles(headings: dict[str, str]) -> str:
    """Which column plays each role but that of the values."""
    return ", ".join(
        f"{role} from {name!r}" for role, name in headings.items() if role != "value"
    )


def _read_table(table: Table, options: Options) -> tuple[list[Records], Tally]:
    """One file's records, with an account of its own, so that a worker can read it."""
    tally = Tally()
    spec = header_spec(options.pollutant)
    with open_sheets(table, tally.warnings, spec, options.columns) as sheets:
        parts = [read_records(sheet, options, tally) for sheet in sheets]
    return [*filter(None, parts)], tally


def _check_choices(parts: Sequence[Records], options: Options, tally: Tally) -> None:
    """Refuse a heading for the values that no table has, and one position for several sites."""
    heading = options.columns.get("value")
    headings_read = [table["columns"]["value"] for table in tally.tables]
    if heading is not None and not named_columns(headings_read, heading):
        raise SettingsError(
            f"No monitor table has the column {heading!r}. Check --column value."
        )
    placed = [
        part.rows.groupby(["site", "date"], as_index=False, observed=True)[
            "value"
        ].mean()
        for part in parts
        if part.placed
    ]
    if placed:
        days = pd.concat(placed).drop_duplicates()
        if days["site"].nunique() > 1 or not days["date"].is_unique:
            raise FileError(
                "--position places one site, but the tables without lat and lon hold several, or "
                "disagree on a day. Add the columns site, lat and lon."
            )
    elif options.position:
        tally.readings.append(
            "The monitors keep their own lat and lon, whatever --position is."
        )


def _nothing_left(pollutant: Pollutant, tally: Tally) -> CoverageError:
    """The error that says where every row went."""
    account = f"{tally.rows_read:,} rows read"
    for rule, count in tally.dropped.items():
        account += (
            f"; {count:,} dropped as {rule} (first at {tally.first_dropped[rule]})"
        )
    fix = "Check the files and --pollutant."
    if OUTSIDE in tally.dropped:
        fix = (
            "Only the 48 contiguous states and DC are covered. If the sites are there, check "
            "that lat and lon are not swapped and that longitudes are negative."
        )
    sentences = [
        f"No {pollutant.label} data is left: {account}.",
        *tally.to_record()["warnings"][:3],
    ]
    return CoverageError(" ".join([*sentences, fix]))
