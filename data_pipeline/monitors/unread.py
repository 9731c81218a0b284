"""Columns of a user's table that play no role, and yet may change what its rows mean."""

import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.monitors.layouts import pollutant_names
from data_pipeline.monitors.selection import is_other_statistic, names_it, names_some_pollutant
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.cells import Column, number
from data_pipeline.tables.dates import read_dates
from data_pipeline.tables.specs import column_flag, plain
from data_pipeline.tables.table import UserTable
from data_pipeline.tally import some

SIDE_BY_SIDE = 0.85
"""On most days, the lower of two monitors at a site reads more than this share of the higher."""
_LABELS = ("pollutant", "statistic", "source", "name")
_DERIVED = "pred|model|fit|resid|lag|prev|count|flag|aqi|time|date|unit|hour$|exceed|standard"


def unread_columns(table: UserTable, *roles: str, fractions: bool = True) -> dict[str, Column]:
    """The cells of the ignored columns and of some roles, by heading, for the table's rows.

    Columns of decimal fractions are slow to read as text, and `fractions=False` leaves them out.
    """
    header = table.sheet.header
    headings = [*(table.headings[role] for role in roles if role in table), *table.ignored]
    wanted = {*map(header.index, headings)} - (set() if fractions else table.sheet.fractions)
    if not wanted:
        return {}
    cells, lines = table.sheet.read(sorted(wanted))
    rows = np.searchsorted(lines, table.lines)
    return {header[at]: column.select(rows) for at, column in cells.items()}


def as_dates(column: Column) -> np.ndarray:
    """The cells that are written as dates, in whichever order; NaT for any other."""
    if not column.is_numeric and any(re.search(r"\d\D+\d|^\d{8}$", t) for t in column.texts[:9]):
        with suppress(FileError):
            return read_dates(column, "mdy", str)
    return np.full(len(column.codes), "NaT", "datetime64[D]")


def check_reading(table: UserTable, pollutant: Pollutant, chosen: Mapping[str, str]) -> list[str]:
    """Refuse a monitor table whose other columns put its values or dates in doubt; or warnings."""
    unread = unread_columns(table, *_LABELS, fractions=False)
    _check_pollutants(table, unread, pollutant)
    if not table.is_chosen("date", chosen):
        _check_clocks(table, unread)
    return [] if table.is_chosen("value", chosen) else _rival_values(table, pollutant)


def _rival_values(table: UserTable, pollutant: Pollutant) -> list[str]:
    """Refuse a heading that says the daily statistic better than the one read, and note others."""
    read, names = table.headings["value"], pollutant_names(pollutant)
    if "8" in read:
        return []
    statistic = "max|peak" if "maximum" in pollutant.statistic else "mean|avg|average|24h"
    hours = "|mda8|8h|eighth" if "8-hour" in pollutant.statistic else ""
    named = [h for h in table.ignored if re.search(names + hours, plain(h))]
    bare = [h for h in table.ignored if re.fullmatch(f"(daily)?({statistic})(value)?", plain(h))]
    for heading in named + bare:
        if (
            re.search(statistic + hours, plain(heading))
            and not re.search(_DERIVED, plain(heading))
            and not is_other_statistic(heading, pollutant)
            and (pollutant.name == "co" or not re.match(r"(?i)co[\W_\d]", heading))
            and not names_some_pollutant(re.split(r"[\W_]+", heading), but=pollutant)
        ):
            raise FileError(
                f"{table.name} has {read!r} and {heading!r}, and either could be the "
                f"{pollutant.statistic}. Say which to read with {column_flag('value')}."
            )
    note = (
        f"Read {read!r} of {table.name} as the {pollutant.statistic}, and not {some(named)}. "
        f"Choose another with {column_flag('value')}."
    )
    return [note] if named else []


def _check_pollutants(table: UserTable, unread: dict[str, Column], pollutant: Pollutant) -> None:
    """Refuse values of no stated pollutant beside a column that names other pollutants."""
    if names_it(table.headings["value"], pollutant) or "parameter_code" in table:
        return
    for heading, column in unread.items():
        if not column.is_numeric and names_some_pollutant(column.texts, but=pollutant):
            raise FileError(
                f"The column {heading!r} of {table.name} names pollutants ({some(column.texts)}). "
                f"If it says what each value is, have it read with {column_flag('pollutant')}. "
                "If not, delete it."
            )


def _check_clocks(table: UserTable, unread: dict[str, Column]) -> None:
    """Refuse dates that another column puts a day earlier, as local time does with UTC."""
    if "local" in plain(table.headings["date"]):
        return
    dates = table.values("date")
    for heading, column in unread.items():
        lead = (dates - as_dates(column)) / np.timedelta64(1, "D")
        if set(lead[~np.isnan(lead)]) in ({1}, {0, 1}):
            raise FileError(
                f"{table.show((lead == 1).argmax(), 'date')}, but {heading!r} has the day before. "
                f"Say which holds the local date with {column_flag('date')}."
            )


def check_repeats(table: UserTable, rows: pd.DataFrame) -> list[str]:
    """Refuse to average a site-day's rows that some column shows to be of different kinds.

    Such a column, whatever it is called, has a few labels that come back day after day. Values
    as close as those of monitors side by side are averaged, with the warning that is returned.
    `rows` has site, date, poc and value, and is indexed by place in the table.
    """
    keys, warnings = ["site", "date", "poc"], []
    rows = rows.drop_duplicates([*keys, "value"])
    rows = rows[rows.duplicated(keys, keep=False)]
    if rows.empty or "monitor" in table:
        return []
    for heading, column in unread_columns(table, *_LABELS).items():
        kinds = column.select(rows.index.to_numpy())
        days = rows.assign(kind=kinds.codes).groupby(keys)
        are_labels = len(kinds.texts) < len(rows) or np.isnan(kinds.numbers(number)).any()
        if len(kinds.texts) > 9 or not are_labels or "airnow" in map(plain, kinds.texts):
            continue
        if (days["kind"].nunique() > 1).mean() > 0.5:
            found = (
                f"{table.where(rows.index[0])} starts site-days with several values, "
                f"which the column {heading!r} tells apart ({some(kinds.texts)})."
            )
            if (days["value"].min() / days["value"].max()).median() < SIDE_BY_SIDE:
                raise FileError(
                    f"{found} Keep one kind of row or, if they are monitors to be averaged, say "
                    f"so with {column_flag('monitor')}."
                )
            warnings.append(f"{found} They are averaged, as monitors side by side.")
    return warnings
