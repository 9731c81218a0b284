"""Reading any mix of monitor files into one row per site and day."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from data_pipeline.errors import CoverageError, FileError, SettingError, UnknownFileError
from data_pipeline.files import existing, files_under, is_netcdf
from data_pipeline.monitors.cleaning import OUTSIDE, clean
from data_pipeline.monitors.exclusions import Exclusion, read_exclusions
from data_pipeline.monitors.layouts import is_header
from data_pipeline.monitors.origins import Origins
from data_pipeline.monitors.records import IMPOSSIBLE, UNREADABLE, Options, Records, read_records
from data_pipeline.monitors.units import check_unit
from data_pipeline.pollutants import Pollutant, get_pollutant
from data_pipeline.sources import as_tuple
from data_pipeline.tables.containers import TABLE_SUFFIXES, open_sheets
from data_pipeline.tables.dates import check_date_order
from data_pipeline.tally import Tally
from data_pipeline.tasks import run_each

EVENT_CHOICES = ("keep", "drop-flagged")
Table: TypeAlias = Path | pd.DataFrame
log = logging.getLogger(__name__)


def read_monitors(
    paths: Any,
    pollutant: str | Pollutant = "ozone",
    *,
    events: str = "keep",
    exclude: Any = None,
    date_order: str | None = None,
    unit: str | None = None,
) -> pd.DataFrame:
    """Read and clean daily monitor data, of every month.

    `paths` is any mix of files, folders and DataFrames. `events="drop-flagged"` leaves out days
    with an exceptional event, and `exclude` is a table of sites and dates to leave out.
    `date_order` ("mdy" or "dmy") and `unit` settle files that are ambiguous.

    Returns site, date, lat, lon and value (in the pollutant's unit), sorted by site and date.
    `.attrs` has `rows_read`, and `dropped` and `first_dropped` by rule; warnings are logged.
    """
    options = replace(checked_options(pollutant, events, date_order, unit), site_names=False)
    tally = Tally()
    tables = monitor_tables(paths, tally.warnings)
    frame, _ = site_days(tables, options, read_exclusions(exclude, date_order), tally)
    frame = frame.drop(columns="name").assign(site=site_text(frame["site"])).reset_index(drop=True)
    frame.attrs = tally.to_record()
    for warning in frame.attrs["warnings"]:
        log.warning(warning)
    return frame


def site_text(sites: pd.Series) -> Any:
    """A categorical column as ordinary text."""
    return sites.cat.categories.array.take(sites.cat.codes.to_numpy())


def checked_options(
    pollutant: str | Pollutant, events: str, date_order: str | None, unit: str | None
) -> Options:
    """The reading options, refused now if one is not usable."""
    if events not in EVENT_CHOICES:
        raise SettingError(f"Unknown events choice {events!r}. Use {' or '.join(EVENT_CHOICES)}.")
    check_date_order(date_order)
    check_unit(unit, get_pollutant(pollutant))
    return Options(get_pollutant(pollutant), events, date_order, unit)


def monitor_tables(sources: Any, notes: list[str]) -> list[Table]:
    """The files and DataFrames that sources stand for. Files passed over go in `notes`."""
    tables: list[Table] = []
    for source in as_tuple(sources):
        if isinstance(source, pd.DataFrame):
            tables.append(source)
        elif not (path := existing(source)).is_dir():
            tables.append(path)
        elif found := [file for file in files_under(path) if _is_table(file, notes)]:
            tables += found
        else:
            raise FileError(f"The folder {path} has no monitor files. Check the path (--aqs).")
    if not tables:
        raise SettingError("No monitor files were given. Pass at least one file or folder.")
    return tables


def _is_table(file: Path, notes: list[str]) -> bool:
    """Whether to read a file found in a folder. One named like a table must prove to be one."""
    if file.suffix.lower() in TABLE_SUFFIXES:
        return True
    if is_netcdf(file):
        return False
    try:
        with open_sheets(file, []) as sheets:
            if any(is_header(sheet.header) for sheet in sheets):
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
    cleaned = clean(parts, options, exclusions, tally) if parts else None
    if cleaned is None or cleaned[0].empty:
        raise CoverageError(_nothing_left(options.pollutant, tally))
    tally.warnings += _warnings(tally)
    return cleaned


def _read_table(table: Table, options: Options) -> tuple[list[Records], Tally]:
    tally = Tally()
    with open_sheets(table, tally.warnings) as sheets:
        parts = [read_records(sheet, options, tally) for sheet in sheets]
    return [part for part in parts if part is not None], tally


def _warnings(tally: Tally) -> list[str]:
    faults = {UNREADABLE: "unreadable", IMPOSSIBLE: "with an impossible value"}
    warnings = [
        f"Dropped {tally.dropped[rule]:,} row(s) {text}, first at {tally.first_dropped[rule]}."
        for rule, text in faults.items()
        if rule in tally.dropped
    ]
    warnings += [f"Skipped the rule on {rule}." for rule in tally.to_record()["skipped_rules"]]
    if tally.preliminary_rows:
        warnings.append(f"{tally.preliminary_rows:,} row(s) are preliminary values from AirNow.")
    return warnings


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
    return " ".join([f"No {pollutant.label} data is left: {account}.", *tally.warnings[:3], fix])
