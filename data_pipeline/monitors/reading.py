"""What a monitor table or a list to exclude would be read as.

Reading any mix of monitor files into one row per site and day.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from data_pipeline.covariates import COVARIATES
from data_pipeline.errors import CoverageError, FileError, SettingsError, UnknownFileError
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
from data_pipeline.monitors.values import check_unit
from data_pipeline.notes import FileDescription, Tally, date_span, some, value_span
from data_pipeline.pollutants import Pollutant, get_pollutant
from data_pipeline.sources import as_tuple
from data_pipeline.tables.containers import TABLE_SUFFIXES, open_sheets
from data_pipeline.tables.dates import check_date_order
from data_pipeline.tables.specs import TableSpec, named_columns
from data_pipeline.tables.table import read_headers, read_tables
from data_pipeline.tasks import run_each

log = logging.getLogger(__name__)

EVENT_CHOICES = ("keep", "drop-flagged")
Table: TypeAlias = Path | pd.DataFrame


def read_monitors(
    paths: Any,
    pollutant: str | Pollutant = "ozone",
    *,
    events: str = "keep",
    exclude: Any = None,
    date_order: str | None = None,
    unit: str | None = None,
    columns: Mapping[str, str] | None = None,
    position: tuple[float, float] | None = None,
    drop_stuck: bool = False,
) -> pd.DataFrame:
    """Read and clean daily monitor data, of every month.

    `paths` is any mix of files, folders and DataFrames. `events="drop-flagged"` leaves out days
    with an exceptional event, and `exclude` is a table of sites and dates to leave out.
    `date_order` ("mdy" or "dmy"), `unit` and `columns` ({role: heading}) settle files that are
    ambiguous. `position` is the (lat, lon) of a one-site table that has none.

    Returns site, date, lat, lon and value (in the pollutant's unit), sorted by site and date.
    `.attrs` has `rows_read`, `dropped` and `first_dropped` by rule, and how each of the
    `monitor_tables` was read. Its `warnings` and `readings` are also logged.

    The days of a stuck or dead monitor are listed there as `stuck_periods`. They stay in the table
    as they were reported, unless `drop_stuck`. Runs and design values always leave them out.

    >>> table = pd.DataFrame({"site": "A", "date": ["2023-06-07"], "Peak (ppm)": 0.071})
    >>> read_monitors(table, columns={"value": "Peak"}, position=(40.7, -74))["value"].tolist()
    [71.0]
    """
    options = checked_options(pollutant, events, date_order, unit, columns, position)
    options = replace(options, drop_stuck=drop_stuck)
    tally = Tally()
    known = (*RESERVED_ROLES, *COVARIATES, "dewpoint")
    if unknown := [role for role in options.columns if role not in known]:
        raise SettingsError(
            f"No monitor table has the role {some(unknown)}. The main roles of columns= are "
            "value, date, site, lat and lon."
        )
    tables = monitor_tables(paths, tally.warnings, columns)
    frame, _ = site_days(tables, options, read_exclusions(exclude, options, tally.readings), tally)
    frame = frame.drop(columns="name").assign(site=site_text(frame["site"])).reset_index(drop=True)
    frame.attrs = tally.to_record()
    for reading in frame.attrs["readings"]:
        log.info(reading)
    for warning in frame.attrs["warnings"]:
        log.warning(warning)
    return frame


def site_text(sites: pd.Series) -> Any:
    """A categorical column as ordinary text."""
    return sites.cat.categories.array.take(sites.cat.codes.to_numpy())


def checked_options(
    pollutant: str | Pollutant,
    events: str = "keep",
    date_order: str | None = None,
    unit: str | None = None,
    columns: Mapping[str, str] | None = None,
    position: Sequence[float] | None = None,
) -> Options:
    """The reading options, refused now if one is not usable."""
    if events not in EVENT_CHOICES:
        raise SettingsError(f"Unknown events choice {events!r}. Use {' or '.join(EVENT_CHOICES)}.")
    check_date_order(date_order)
    pollutant, columns = get_pollutant(pollutant), {} if columns is None else columns
    check_unit(unit, pollutant)
    if not isinstance(columns, Mapping) or not all(isinstance(h, str) for h in columns.values()):
        raise SettingsError(
            f"Cannot use the columns {columns!r}. Give them like {{'value': 'MDA8'}}."
        )
    place = None
    if position is not None:
        numbers = pd.to_numeric(pd.Series(position), errors="coerce").tolist()
        if len(numbers) != 2 or not (abs(numbers[0]) <= 90 and -180 <= numbers[1] <= 360):
            raise SettingsError(
                f"Cannot use the position {position}. Give LAT LON, like 40.74 -111.87."
            )
        place = (float(numbers[0]), round(float(numbers[1]) - 360 * (numbers[1] > 180), 10))
    return Options(pollutant, events, date_order, unit, dict(columns), place)


def monitor_tables(
    sources: Any, notes: list[str], columns: Mapping[str, str] | None = None
) -> list[Table]:
    """The files and DataFrames that sources stand for. Files passed over go in `notes`."""
    tables: list[Table] = []
    for source in as_tuple(sources):
        if isinstance(source, pd.DataFrame):
            tables.append(source)
        elif not (path := existing(source)).is_dir():
            tables.append(path)
        elif found := [file for file in files_under(path) if is_monitor_file(file, notes, columns)]:
            tables += found
        else:
            raise FileError(f"The folder {path} has no monitor files. Check the path (--monitors).")
    if not tables:
        raise SettingsError("No monitor files were given. Pass at least one file or folder.")
    return tables


def is_monitor_file(file: Path, notes: list[str], columns: Mapping[str, str] | None) -> bool:
    """Whether to read a file found in a folder. One named like a table must prove to be one."""
    if file.suffix.lower() in TABLE_SUFFIXES:
        return True
    if is_netcdf(file):
        return False
    try:
        if any(ANY_LAYOUT.score(h, columns) >= 3 for h in read_headers(file, ANY_LAYOUT, columns)):
            return True
    except UnknownFileError:
        pass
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
    for records, account in run_each(_read_table, jobs, client, "Monitors", thread_safe=True):
        parts += records
        tally.add(account)
    _check_choices(parts, options, tally)
    cleaned = clean(parts, options, exclusions, tally) if parts else None
    if cleaned is None or cleaned[0].empty:
        raise CoverageError(_nothing_left(options.pollutant, tally))
    _sum_up(tally)
    return cleaned


def _read_table(table: Table, options: Options) -> tuple[list[Records], Tally]:
    tally = Tally()
    with open_sheets(
        table, tally.warnings, header_spec(options.pollutant), options.columns
    ) as sheets:
        parts = [read_records(sheet, options, tally) for sheet in sheets]
    return [part for part in parts if part is not None], tally


def _check_choices(parts: Sequence[Records], options: Options, tally: Tally) -> None:
    """Refuse a heading for the values that no table has, and one position for several sites."""
    heading, read = options.columns.get("value"), [t["columns"]["value"] for t in tally.tables]
    if heading is not None and parts and not named_columns(read, heading):
        raise SettingsError(f"No monitor table has the column {heading!r}. Check --column value.")
    placed = [
        pd.DataFrame(
            {
                "site": np.array(p.sites)[p.columns["site"]],
                "date": p.columns["date"],
                "value": p.columns["value"],
            }
        )
        .groupby(["site", "date"], as_index=False)
        .mean()
        for p in parts
        if p.placed
    ]
    if placed:
        rows = pd.concat(placed).drop_duplicates()
        if rows["site"].nunique() > 1 or rows["date"].duplicated().any():
            raise FileError(
                "--position places one site, but the tables without lat and lon hold several, or "
                "disagree on a day. Add the columns site, lat and lon."
            )
    elif options.position and parts:
        tally.readings.append("The monitors keep their own lat and lon, whatever --position is.")


def _sum_up(tally: Tally) -> None:
    faults = {UNREADABLE: "unreadable", IMPOSSIBLE: "with an impossible value"}
    tally.warnings += [
        f"Dropped {tally.dropped[rule]:,} row(s) {text}, first at {tally.first_dropped[rule]}."
        for rule, text in faults.items()
        if rule in tally.dropped
    ]
    tally.readings += [
        f"Skipped the rule on {rule}." for rule in tally.to_record()["skipped_rules"]
    ]
    if tally.preliminary_rows:
        tally.readings.append(
            f"{tally.preliminary_rows:,} row(s) are preliminary values from AirNow."
        )


def _nothing_left(pollutant: Pollutant, tally: Tally) -> str:
    reasons = [
        f"{count:,} dropped as {rule} (first at {tally.first_dropped[rule]})"
        for rule, count in tally.dropped.items()
    ]
    fix = "Check the files and --pollutant."
    if OUTSIDE in tally.dropped:
        fix = (
            "Only the 48 contiguous states and DC are covered. If the sites are there, check "
            "that lat and lon are not swapped and that longitudes are negative."
        )
    account = "; ".join([f"{tally.rows_read:,} rows read", *reasons])
    return " ".join(
        [f"No {pollutant.label} data is left: {account}.", *tally.to_record()["warnings"][:3], fix]
    )


def count_dated_rows(path: Path) -> int:
    """How many rows a monitor file has. Reading to the end also checks a zip's checksum."""
    return sum(map(len, read_tables(path, TableSpec("a monitor table", [DATE]))))


def describe_monitors(rows: pd.DataFrame, tally: Tally, pollutant: Pollutant) -> FileDescription:
    """From the site-days of a file, and the account of reading it."""
    tables = tally.tables
    headings = some((repr(table["columns"]["value"]) for table in tables), 9)
    units = some((table["units"]["value"] for table in tables), 9)
    values = f"{value_span(rows['value'], pollutant.unit)}, mean {rows['value'].mean():.3f}"
    others = [_roles(table["columns"], but="value") for table in tables]
    lat, lon = (
        " to ".join(dict.fromkeys(f"{edge:.3f}" for edge in rows[name].agg(["min", "max"])))
        for name in ("lat", "lon")
    )
    counts = [f"{count:,} {rule}" for rule, count in tally.dropped.items()]
    account = f"{tally.rows_read:,} rows give {len(rows):,} site-days"
    return FileDescription(
        f"monitors (--monitors): {some(table['kind'] for table in tables)}",
        [
            f"value from {headings}, in {units}, as the {pollutant.statistic} of "
            f"{pollutant.label}: {values}",
            *dict.fromkeys(others),
        ],
        date_span(rows["date"]),
        f"{rows['site'].nunique():,} site(s): {some(rows['site'].unique())}; lat {lat}, lon {lon}",
        list(dict.fromkeys(heading for table in tables for heading in table["ignored"])),
        [
            f"{account}. Dropped: {'; '.join(counts)}." if counts else f"{account}.",
            *dict.fromkeys(tally.readings + tally.warnings),
            *tally.stuck_warnings(shown=len(tally.stuck)),
        ],
    )


def describe_exclusions(source: Table, options: Options) -> FileDescription:
    """Raises what reading the list would."""
    notes: list[str] = []
    tables = exclusion_tables(source, options, notes)
    listed = [entry for table in tables for entry in entries(table, options.pollutant)]
    days = [np.arange(entry.first, entry.last + 1) for entry in listed if entry.last < EVER]
    dates = [date_span(np.concatenate(days))] if days else []
    dates += ["every day"] if len(days) < len(listed) else []
    count = (
        f"{len(listed):,} of {sum(map(len, tables)):,} rows leave out {options.pollutant.label}."
    )
    return FileDescription(
        "days to leave out (--exclude)",
        [_roles(table.headings) for table in tables],
        "; ".join(dates),
        some(entry.site or "every site" for entry in listed),
        [heading for table in tables for heading in table.ignored],
        [count, *notes],
    )


def _roles(headings: dict[str, str], but: str = "") -> str:
    return ", ".join(f"{role} from {name!r}" for role, name in headings.items() if role != but)
