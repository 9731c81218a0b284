"""Reading any mix of monitor files into one row per site and day."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from data_pipeline.covariates import COVARIATES
from data_pipeline.errors import CoverageError, FileError, SettingsError, UnknownFileError
from data_pipeline.files import existing, files_under, fingerprint, is_netcdf
from data_pipeline.monitors.cleaning import INCOMPLETE, OUTSIDE, clean
from data_pipeline.monitors.exclusions import Exclusion, read_exclusions
from data_pipeline.monitors.hours import by_duration, hourly_records, with_daily_values
from data_pipeline.monitors.layouts import RESERVED_ROLES, header_spec, one_spelling
from data_pipeline.monitors.records import (
    IMPOSSIBLE,
    UNREADABLE,
    Origins,
    Records,
    daily_records,
    monitor_table,
)
from data_pipeline.notes import STUCK, Tally, date_span, first_few, unique, value_span
from data_pipeline.options import Options
from data_pipeline.plausibility import check_values
from data_pipeline.pollutants import Pollutant, get_pollutant
from data_pipeline.sources import as_tuple
from data_pipeline.tables.containers import TABLE_SUFFIXES, open_sheets
from data_pipeline.tables.specs import Choices, named_columns
from data_pipeline.tables.table import read_headers
from data_pipeline.tasks import run_each

Table: TypeAlias = Path | pd.DataFrame
OZONE_IN_PPM = (0.001, 0.2)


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
    utc_offset: float | None = None,
    clock: str | None = None,
    hour_stamps: str | None = None,
    implausible: str = "stop",
) -> pd.DataFrame:
    """Read and clean monitor data, of every month. Hourly data gives daily values, by EPA's rules.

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
    utc_offset : {-5, -6, -7, -8}, optional
        The hours from UTC of the sites' standard time, for hourly times in UTC or with an offset.
    clock : {"standard", "daylight", "utc"}, optional
        The clock of hourly times that name no zone. "daylight" follows daylight saving. Default:
        local standard time, unless the table speaks against it.
    hour_stamps : {"start", "end"}, optional
        Which side of its hour each time is, where the table does not show it. Default: the start.
    implausible : {"stop", "warn"}, default "stop"
        What to do about data that would spoil a study, such as a year or a site in another unit.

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
        If a file is damaged, ambiguous or implausible, or no data is left. The message says what
        to do.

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
    options = Options(
        get_pollutant(pollutant),
        events,
        date_order,
        unit,
        columns or {},
        position,
        drop_stuck,
        utc_offset=utc_offset,
        clock=clock,
        hour_stamps=hour_stamps,
    )
    if implausible not in ("stop", "warn"):
        raise SettingsError(f"implausible is stop or warn, not {implausible!r}.")
    known = (*RESERVED_ROLES, *COVARIATES, "dewpoint")
    unknown = [role for role in options.columns if role not in known]
    if unknown:
        raise SettingsError(
            f"No monitor table has the role {first_few(unknown)}. The main roles of columns= are "
            "value, date, site, lat and lon."
        )
    tally = Tally()
    tables = monitor_tables(paths, tally.warnings, columns)
    if not tables:
        raise SettingsError("No monitor files were given. Pass at least one file or folder.")
    rows, _ = site_days(tables, options, read_exclusions(exclude, options, tally), tally)
    sound = rows[~_is_stuck(rows, tally)] if STUCK not in tally.dropped else rows
    check_values(sound, options.pollutant, options.pollutant.season, tally)
    tally.settle_doubts(implausible)
    tally.warnings += tally.stuck_warnings()
    tally.log()
    frame = without_categories(rows)
    frame.attrs = tally.to_record() | {
        "monitor_labels": unique(tally.labels),
        "pollutant": options.pollutant.name,
    }
    return frame


def monitor_tables(sources: Any, skipped: list[str], columns: Choices = None) -> list[Table]:
    """The files and DataFrames that sources stand for. Files passed over go in `skipped`."""
    tables = []
    for source in as_tuple(sources):
        table = source if isinstance(source, pd.DataFrame) else existing(source)
        if isinstance(table, Path) and table.is_dir():
            files = [file for file in files_under(table) if is_monitor_file(file, skipped, columns)]
            if not files:
                raise FileError(
                    f"The folder {table} has no monitor files. Check the path (--monitors)."
                )
            tables += files
        else:
            tables.append(table)
    return tables


def is_monitor_file(file: Path, skipped: list[str], columns: Choices) -> bool:
    """Whether to read a file found in a folder. One named like a table must prove to be one."""
    if file.suffix.lower() in TABLE_SUFFIXES:
        return True
    if is_netcdf(file):
        return False
    spec = header_spec()
    with suppress(UnknownFileError):
        for header in read_headers(file, spec, columns):
            if spec.score(header, columns) >= 3:
                return True
    skipped.append(f"Skipped {file}: it is not a monitor table.")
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
    if not parts:
        raise _nothing_left(options.pollutant, tally)
    _respell_sites(parts)
    parts = with_daily_values(parts, options.pollutant, tally)
    _check_choices(parts, options, tally)
    rows, origins = clean(parts, options, exclusions, tally)
    if rows.empty:
        raise _nothing_left(options.pollutant, tally)

    tally.doubts += _sites_in_ppm(tally, options.pollutant)
    faults = {UNREADABLE: "unreadable", IMPOSSIBLE: "with an impossible value"}
    for rule, fault in faults.items():
        if rule in tally.dropped:
            tally.warnings.append(
                f"Dropped {tally.dropped[rule]:,} row(s) {fault}, first at "
                f"{tally.first_dropped[rule]}."
            )
    for rule in tally.skipped_rules:
        tally.readings.append(f"Skipped the rule on {rule}.")
    if tally.preliminary_rows:
        tally.readings.append(
            f"{tally.preliminary_rows:,} row(s) are preliminary values from AirNow."
        )
    _note_contents(rows, options.pollutant, tally)
    return rows, origins


def without_categories(rows: pd.DataFrame) -> pd.DataFrame:
    """Site-days as users get them: numbered from 0, without names, and with sites as text."""
    sites = rows["site"].array
    rows = rows.drop(columns="name").assign(site=sites.categories.array.take(sites.codes))
    return rows.reset_index(drop=True)


def fingerprints(tables: Sequence[Table]) -> list[dict[str, str]]:
    """The name and SHA-256 of each file or DataFrame."""
    return list(run_each(_fingerprint, list(zip(tables)), None, "Hashing", thread_safe=True))


def _read_table(table: Table, options: Options) -> tuple[list[Records], Tally]:
    """One file's records, with an account of its own, so that a worker can read it."""
    tally = Tally()
    spec = header_spec(options.pollutant)
    parts = []
    with open_sheets(table, tally.warnings, spec, options.columns) as sheets:
        for sheet in sheets:
            if found := monitor_table(sheet, options, tally):
                days, hours = by_duration(*found, options.pollutant)
                layout = found[1]
                if days is not None:
                    parts.append(daily_records(days, layout, options, tally))
                if hours is not None:
                    parts.append(hourly_records(hours, layout, options, tally))
    return [*filter(None, parts)], tally


def _respell_sites(parts: Sequence[Records]) -> None:
    """Give one name to the sites of different tables that differ only in letter case."""
    tables = [part.rows for part in parts]
    respelled = one_spelling([(rows["site"].array, rows["lat"], rows["lon"]) for rows in tables])
    for rows in tables if respelled else []:
        rows["site"] = rows["site"].astype(str).replace(respelled).astype("category")


def _is_stuck(rows: pd.DataFrame, tally: Tally) -> np.ndarray:
    """Which site-days fall in a period of a stuck or dead monitor."""
    stuck = np.zeros(len(rows), bool)
    for period in tally.stuck:
        at_site = np.flatnonzero(rows["site"] == period["site"])
        stuck[at_site] |= rows["date"].iloc[at_site].between(period["first"], period["last"])
    return stuck


def _sites_in_ppm(tally: Tally, pollutant: Pollutant) -> list[str]:
    """The doubt, if any, about monitors that pass for dead, but vary as ozone does in ppm."""
    least, most = OZONE_IN_PPM
    periods = [
        period for period in tally.stuck if least <= period["lowest"] < period["highest"] <= most
    ]
    if not periods or not pollutant.is_ozone_in_ppb:
        return []
    first = periods[0]
    return [
        f"Ozone at site {first_few(period['site'] for period in periods)} seems to be in ppm, and "
        f"is read as ppb: {first['lowest']:g} to {first['highest']:g} from {first['first']} to "
        f"{first['last']}. Convert those rows, add a 'unit' column, or delete them."
    ]


def _check_choices(parts: Sequence[Records], options: Options, tally: Tally) -> None:
    """Refuse a heading for the values that no table has, and one position for several sites."""
    heading = options.columns.get("value")
    headings_read = [table["columns"]["value"] for table in tally.tables]
    if heading is not None and not named_columns(headings_read, heading):
        raise SettingsError(f"No monitor table has the column {heading!r}. Check --column value.")
    placed = [
        part.rows.groupby(["site", "date"], as_index=False, observed=True)["value"].mean()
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
        tally.readings.append("The monitors keep their own lat and lon, whatever --position is.")


def _note_contents(rows: pd.DataFrame, pollutant: Pollutant, tally: Tally) -> None:
    """Note the values, dates and sites that are left."""
    headings = first_few((repr(table["columns"]["value"]) for table in tally.tables), 9)
    units = first_few((table["units"]["value"] for table in tally.tables), 9)
    values = (
        f"value from {headings}, in {units}, as the {pollutant.statistic} of {pollutant.label}: "
        f"{value_span(rows['value'], pollutant.unit)}, mean {rows['value'].mean():.3f}"
    )
    tally.contents.insert(0, values)
    tally.dates.append(date_span(rows["date"].unique()))
    lat, lon = (
        " to ".join(unique(rows[name].agg(["min", "max"]).map("{:.3f}".format)))
        for name in ("lat", "lon")
    )
    sites = rows["site"].unique()
    tally.places.append(f"{len(sites):,} site(s): {first_few(sites)}; lat {lat}, lon {lon}")


def _nothing_left(pollutant: Pollutant, tally: Tally) -> CoverageError:
    """The error that says where every row went."""
    account = f"{tally.rows_read:,} rows read"
    for rule, count in tally.dropped.items():
        account += f"; {count:,} dropped as {rule} (first at {tally.first_dropped[rule]})"
    fix = "Check the files and --pollutant."
    if INCOMPLETE in tally.dropped:
        fix = "A day needs three quarters of its hours, and for ozone those of the next night too."
    if OUTSIDE in tally.dropped:
        fix = (
            "Only the 48 contiguous states and DC are covered. If the sites are there, check "
            "that lat and lon are not swapped and that longitudes are negative."
        )
    sentences = [
        f"No {pollutant.label} data is left: {account}.",
        *unique(tally.warnings + tally.stuck_warnings())[:3],
    ]
    return CoverageError(" ".join([*sentences, fix]))


def _fingerprint(table: Table) -> dict[str, str]:
    """The name and SHA-256 of a file or a DataFrame."""
    if isinstance(table, Path):
        return fingerprint(table)
    digest = hashlib.sha256(repr([*table.index.names, *table.dtypes.items()]).encode())
    digest.update(pd.util.hash_pandas_object(table.astype(str)).to_numpy().tobytes())
    return {"name": "DataFrame", "sha256": digest.hexdigest()}
