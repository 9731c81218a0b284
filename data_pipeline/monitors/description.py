"""What a monitor table or a list to exclude would be read as."""

import numpy as np
import pandas as pd

from data_pipeline.description import FileDescription, date_span, value_span
from data_pipeline.monitors.exclusions import EVER, entries, exclusion_tables
from data_pipeline.monitors.reading import Table
from data_pipeline.monitors.records import Options
from data_pipeline.pollutants import Pollutant
from data_pipeline.tally import Tally, some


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
