"""Columns of a user's table that play no role, and yet may change what its rows mean."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePath

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.monitors.layouts import INDEX_ADVICE, names_index, pollutant_names
from data_pipeline.monitors.marks import SETTLE, is_of_another_measurement, may_hold_marks, words_in
from data_pipeline.monitors.selection import is_other_statistic, names_it, names_some_pollutant
from data_pipeline.monitors.values import declarations, declared_units
from data_pipeline.notes import some
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.cells import Column, number
from data_pipeline.tables.dates import read_dates
from data_pipeline.tables.specs import column_flag, plain
from data_pipeline.tables.table import UserTable

EQUAL_TO_INDEX_SHARE = 0.25
LEAST_TELLING_INDEX = 10
"""Below this, a concentration and its index can be the same number."""
_SUMMARY_OF_INDEX = "overallaqi.*|(main|primary|dominant|responsible)pollutant|definingparameter"
"""Headings of a table that compares pollutants, which it can do only by their index."""
_VERSIONS = "correct|adjust|calibrated|final|clean|validated|raw"
_CONDEMNING = re.compile(
    r"(?i)\b(invalid|not valid|calibration|malfunction|reject|fail|void|do not use"
    r"|(suspect|faulty)\b|bad\b(?! air| ozone| weather))"
)
_HOURS = re.compile(r"(?<!\d)([18])[ _-]?h(?:ou)?r?(?![a-z])")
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
    """Refuse a monitor table whose other columns put its values or dates in doubt; or notes."""
    unread = unread_columns(table, *_LABELS, fractions=False)
    _check_not_index(table, unread, pollutant)
    _check_value_heading(table, pollutant)
    _check_title(table, pollutant)
    _check_pollutants(table, unread, pollutant)
    _check_remarks(table, unread, pollutant)
    if not table.is_chosen("date", chosen):
        _check_clocks(table, unread)
    return [] if table.is_chosen("value", chosen) else _rival_values(table, pollutant)


def _check_not_index(table: UserTable, unread: dict[str, Column], pollutant: Pollutant) -> None:
    """Refuse values that are the Air Quality Index, or that the rest of the table says may be."""
    heading = table.headings["value"]
    if pollutant.unit.lower() == "aqi":
        return
    if names_index(heading):
        raise FileError(f"The column {heading!r} of {table.name} is an index. {INDEX_ADVICE}")
    if table.units["value"] or "unit" in table or declared_units(table, pollutant):
        return
    signs = [
        f"it has the column {other!r}"
        for other in table.ignored
        if re.fullmatch(_SUMMARY_OF_INDEX, plain(other))
    ]
    values = table.values("value")
    telling = values > LEAST_TELLING_INDEX
    indexes = [other for other in table.ignored if names_index(other)]
    for other, column in (unread_columns(table) if indexes else unread).items():
        if other in indexes:
            equal = telling & (column.numbers(number) == values)
            if equal.sum() > EQUAL_TO_INDEX_SHARE * telling.sum():
                signs.append(f"they equal those of {other!r}")
        elif not column.is_numeric and {"aqi", "airqualityindex"} & {*map(plain, column.texts)}:
            signs.append(f"{other!r} says so")
    if not indexes and any(map(names_index, declarations(table, pollutant))):
        signs.append("the lines above them say so")
    if not indexes and names_index(PurePath(table.name).name):
        signs.append("the file's name says so")
    if signs:
        raise FileError(
            f"The values in {heading!r} of {table.name} seem to be an index: {signs[0]}. "
            f"{INDEX_ADVICE} If they are concentrations, put their unit in the heading."
        )


def _check_value_heading(table: UserTable, pollutant: Pollutant) -> None:
    """Refuse a chosen column whose heading names another pollutant or another daily statistic."""
    heading = table.headings["value"]
    if names_it(heading, pollutant):
        return
    words = words_in(heading)
    if names_some_pollutant(words, but=pollutant) and is_of_another_measurement(heading, pollutant):
        raise FileError(
            f"The column {heading!r} of {table.name} is not {pollutant.label}. Check --pollutant."
        )
    if is_other_statistic(heading, pollutant):
        raise FileError(
            f"The column {heading!r} of {table.name} is not the {pollutant.statistic}, which the "
            f"standard for {pollutant.label} uses. Give that statistic, or define a pollutant "
            "with this one in a settings file."
        )


def _check_title(table: UserTable, pollutant: Pollutant) -> None:
    """Refuse a title that names the maximum over other hours, where the heading names none."""
    text = " ".join([table.headings["value"], *declarations(table, pollutant)]).lower()
    wanted = set(_HOURS.findall(pollutant.statistic))
    named = set(_HOURS.findall(text))
    if wanted and named and "max" in text and not wanted & named and "mda8" not in text:
        raise FileError(
            f"The title of {table.name} speaks of a {min(named)}-hour maximum, and the standard "
            f"for {pollutant.label} uses the {pollutant.statistic}. If the values are that, say so "
            "in their heading."
        )


def _check_remarks(table: UserTable, unread: dict[str, Column], pollutant: Pollutant) -> None:
    """Refuse a column that calls some rows invalid, under a heading that does not say of what."""
    has_value = ~table.text("value").missing()
    for heading, column in unread.items():
        if heading not in table.ignored or is_of_another_measurement(heading, pollutant):
            continue
        if may_hold_marks(heading, column.select(has_value)):
            raise FileError(
                f"The column {heading!r} of {table.name} may say which values are valid. {SETTLE}"
            )
        if column.is_numeric:
            continue
        condemned = has_value & column.map(lambda text: bool(_CONDEMNING.search(text)), bool)
        if condemned.any():
            row = int(condemned.argmax())
            raise FileError(
                f"{table.where(row)} has {column.text(row)[:40]!r} in {heading!r}. {SETTLE}"
            )


def _rival_values(table: UserTable, pollutant: Pollutant) -> list[str]:
    """Refuse a heading that says the daily statistic better than the one read, and note others."""
    read, names = table.headings["value"], pollutant_names(pollutant)
    is_specific = "8" in read
    statistic = "max|peak" if "maximum" in pollutant.statistic else "mean|avg|average|24h"
    hours = "|mda8|8h|eighth" if "8-hour" in pollutant.statistic else ""
    named = [h for h in table.ignored if re.search(names + hours, plain(h))]
    bare = [h for h in table.ignored if re.fullmatch(f"(daily)?({statistic})(value)?", plain(h))]
    rivals = _VERSIONS if is_specific else f"{statistic}{hours}|{_VERSIONS}"
    for heading in named + bare:
        if (
            re.search(rivals, plain(heading))
            and not re.search(_DERIVED, plain(heading))
            and not is_other_statistic(heading, pollutant)
            and (pollutant.name == "co" or not re.match(r"(?i)co[\W_\d]", heading))
            and not names_some_pollutant(re.split(r"[\W_]+", heading), but=pollutant)
        ):
            raise FileError(
                f"{table.name} has {read!r} and {heading!r}, and either could be the "
                f"{pollutant.statistic}. Say which to read with {column_flag('value')}."
            )
    if is_specific or not named:
        return []
    return [f"Read {read!r} of {table.name} as the {pollutant.statistic}, and not {some(named)}."]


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


def check_repeats(table: UserTable, rows: pd.DataFrame) -> None:
    """Refuse to average a site-day's rows that some column shows to be of different kinds.

    Such a column, whatever it is called, has a few labels that come back day after day.
    `rows` has site, date, poc and value, and is indexed by place in the table.
    """
    keys = ["site", "date", "poc"]
    rows = rows.drop_duplicates([*keys, "value"])
    rows = rows[rows.duplicated(keys, keep=False)]
    if rows.empty or "monitor" in table:
        return
    for heading, column in unread_columns(table, *_LABELS).items():
        kinds = column.select(rows.index.to_numpy())
        days = rows.assign(kind=kinds.codes).groupby(keys)
        are_labels = len(kinds.texts) < len(rows) or np.isnan(kinds.numbers(number)).any()
        if len(kinds.texts) > 9 or not are_labels or "airnow" in map(plain, kinds.texts):
            continue
        if (days["kind"].nunique() > 1).mean() > 0.5:
            raise FileError(
                f"{table.where(rows.index[0])} starts site-days with several values, which the "
                f"column {heading!r} tells apart ({some(kinds.texts)}). Keep one kind of row or, "
                f"if they are monitors to be averaged, say so with {column_flag('monitor')}."
            )
