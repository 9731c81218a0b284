"""Columns of a user's table that play no role, and yet may change what its rows mean."""

import re
from contextlib import suppress
from pathlib import PurePath

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.monitors.layouts import INDEX_ADVICE, names_index, pollutant_names
from data_pipeline.monitors.marks import MARKS_ADVICE, is_of_another_measurement
from data_pipeline.monitors.selection import (
    is_other_statistic,
    names_it,
    names_some_pollutant,
)
from data_pipeline.monitors.values import declarations, declared_units
from data_pipeline.notes import first_few
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.cells import NO_CELLS, YES_CELLS, Column, number, read_dates
from data_pipeline.tables.specs import Choices, column_flag, plain, words_in
from data_pipeline.tables.table import UserTable

EQUAL_TO_INDEX_SHARE = 0.25
LEAST_TELLING_INDEX = 10
"""Below this, a concentration and its index can be the same number."""
_LABELS = ("pollutant", "statistic", "source", "name")
"""Roles whose cells are checked as those of an unread column are."""
_SUMMARY_OF_INDEX = (
    "overallaqi.*|(main|primary|dominant|responsible)pollutant|definingparameter"
)
"""Headings of a table that compares pollutants, which it can do only by their index."""
_VERDICT_HEADING = (
    r"\b((in)?valid\w*|(ex|in)clu[ds]\w*|(un)?usable|use|ignored?|approved|reject\w*|pass\w*"
    r"|fail\w*|q[ac]|qual\w*|flg|deleted|errors?|suspicious|questionable)\b"
)
_CONDEMNING = re.compile(
    r"(?i)\b(invalid|not valid|calibration|malfunction|reject|fail|void|do not use"
    r"|(suspect|faulty)\b|bad\b(?! air| ozone| weather))"
)
_HOURS = r"(?<!\d)([18])[ _-]?h(?:ou)?r?(?![a-z])"
_VERSIONS = "correct|adjust|calibrated|final|clean|validated|raw"
"""In a heading, a sign of another version of the measurements."""
_DERIVED = (
    "pred|model|fit|resid|lag|prev|count|flag|aqi|time|date|unit|hour$|exceed|standard"
)
"""In a heading, a sign of something other than the measurements."""


def check_reading(table: UserTable, pollutant: Pollutant, chosen: Choices) -> list[str]:
    """Refuse a monitor table whose other columns put its values or dates in doubt.

    Returns notes on how it was read.
    """
    unread = unread_columns(table, *_LABELS, fractions=False)
    if pollutant.unit.lower() != "aqi":
        _check_not_index(table, unread, pollutant)
    _check_pollutant_and_statistic(table, unread, pollutant)
    _check_remarks(table, unread, pollutant)

    # Local time runs behind UTC, so another column that has the day before may be the local one.
    if not table.is_chosen("date", chosen) and "local" not in plain(
        table.headings["date"]
    ):
        dates = table.values("date")
        for heading, column in unread.items():
            lead = (dates - as_dates(column)) / np.timedelta64(1, "D")
            if set(lead[~np.isnan(lead)]) in ({1}, {0, 1}):
                raise FileError(
                    f"{table.show(np.argmax(lead == 1), 'date')}, but {heading!r} has the day "
                    f"before. Say which holds the local date with {column_flag('date')}."
                )
    return [] if table.is_chosen("value", chosen) else _rival_values(table, pollutant)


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
        kinds = column.select(rows.index)
        labels = kinds.texts
        are_labels = len(labels) < len(rows) or np.isnan(kinds.numbers(number)).any()
        if len(labels) > 9 or not are_labels or "airnow" in map(plain, labels):
            continue
        kinds_a_day = rows.assign(kind=kinds.codes).groupby(keys)["kind"].nunique()
        if (kinds_a_day > 1).mean() > 0.5:
            raise FileError(
                f"{table.where(rows.index[0])} starts site-days with several values, which the "
                f"column {heading!r} tells apart ({first_few(labels)}). Keep one kind of row or, "
                f"if they are monitors to be averaged, say so with {column_flag('monitor')}."
            )


def unread_columns(
    table: UserTable, *roles: str, fractions: bool = True
) -> dict[str, Column]:
    """The cells of the ignored columns and of some roles, by heading, for the table's rows.

    Columns of decimal fractions are slow to read as text, and `fractions=False` leaves them out.
    """
    sheet = table.sheet
    headings = [table.headings[role] for role in roles if role in table] + table.ignored
    positions = set(map(sheet.header.index, headings))
    if not fractions:
        positions -= sheet.fractions
    if not positions:
        return {}
    columns, lines = sheet.read(sorted(positions))
    rows = lines.searchsorted(table.lines)
    return {sheet.header[at]: column.select(rows) for at, column in columns.items()}


def as_dates(column: Column) -> np.ndarray:
    """The cells that are written as dates, in whichever order; NaT for any other."""
    like_a_date = re.compile(r"\d\D+\d|^\d{8}$").search
    if not column.is_numeric and any(map(like_a_date, column.texts[:9])):
        with suppress(FileError):
            return read_dates(column, "mdy", str)
    return np.full(len(column.codes), "NaT", "datetime64[D]")


def _check_not_index(
    table: UserTable, unread: dict[str, Column], pollutant: Pollutant
) -> None:
    """Refuse values that are the Air Quality Index, or that the rest of the table says may be."""
    heading = table.headings["value"]
    if names_index(heading):
        raise FileError(
            f"The column {heading!r} of {table.name} is an index. {INDEX_ADVICE}"
        )
    if table.units["value"] or "unit" in table or declared_units(table, pollutant):
        return
    signs = [
        f"it has the column {other!r}"
        for other in table.ignored
        if re.fullmatch(_SUMMARY_OF_INDEX, plain(other))
    ]
    values = table.values("value")
    telling = values > LEAST_TELLING_INDEX
    indexes = [*filter(names_index, table.ignored)]
    for other, column in (unread_columns(table) if indexes else unread).items():
        if other in indexes:
            equal = telling & (column.numbers(number) == values)
            if equal.sum() > EQUAL_TO_INDEX_SHARE * telling.sum():
                signs.append(f"they equal those of {other!r}")
        elif not column.is_numeric and {"aqi", "airqualityindex"} & {
            *map(plain, column.texts)
        }:
            signs.append(f"{other!r} says so")
    if (
        not indexes
    ):  # Otherwise the title and the file's name may be speaking of that column.
        if any(map(names_index, declarations(table, pollutant))):
            signs.append("the lines above them say so")
        if names_index(PurePath(table.name).name):
            signs.append("the file's name says so")
    if signs:
        raise FileError(
            f"The values in {heading!r} of {table.name} seem to be an index: {signs[0]}. "
            f"{INDEX_ADVICE} If they are concentrations, put their unit in the heading."
        )


def _check_pollutant_and_statistic(
    table: UserTable, unread: dict[str, Column], pollutant: Pollutant
) -> None:
    """Refuse values that their heading, the title or another column show to be something else."""
    heading = table.headings["value"]
    heading_names_it = names_it(heading, pollutant)
    if not heading_names_it:
        names_another = names_some_pollutant(words_in(heading), but=pollutant)
        if names_another and is_of_another_measurement(heading, pollutant):
            raise FileError(
                f"The column {heading!r} of {table.name} is not {pollutant.label}. "
                "Check --pollutant."
            )
        if is_other_statistic(heading, pollutant):
            raise FileError(
                f"The column {heading!r} of {table.name} is not the {pollutant.statistic}, which "
                f"the standard for {pollutant.label} uses. Give that statistic, or define a "
                "pollutant with this one in a settings file."
            )

    text = " ".join([heading, *declarations(table, pollutant)]).lower()
    wanted = set(re.findall(_HOURS, pollutant.statistic))
    named = re.findall(_HOURS, text)
    if (
        wanted
        and named
        and wanted.isdisjoint(named)
        and "max" in text
        and "mda8" not in text
    ):
        raise FileError(
            f"The title of {table.name} speaks of a {min(named)}-hour maximum, and the standard "
            f"for {pollutant.label} uses the {pollutant.statistic}. If the values are that, say so "
            "in their heading."
        )

    if heading_names_it or "parameter_code" in table:
        return
    for other, column in unread.items():
        if not column.is_numeric and names_some_pollutant(column.texts, but=pollutant):
            raise FileError(
                f"The column {other!r} of {table.name} names pollutants ({first_few(column.texts)}). "
                f"If it says what each value is, have it read with {column_flag('pollutant')}. "
                "If not, delete it."
            )


def _check_remarks(
    table: UserTable, unread: dict[str, Column], pollutant: Pollutant
) -> None:
    """Refuse a column that calls some rows invalid, under a heading that does not say of what."""

    def is_mark(text: str) -> object:
        return text.lower() in YES_CELLS + NO_CELLS or re.fullmatch("[A-Z]{1,3}", text)

    has_value = ~table.text("value").missing()
    for heading, column in unread.items():
        if heading not in table.ignored or is_of_another_measurement(
            heading, pollutant
        ):
            continue
        cells = column.select(has_value)
        may_pass_verdict = re.search(_VERDICT_HEADING, " ".join(words_in(heading)))
        if (
            may_pass_verdict
            and len(cells.texts) > 1
            and all(map(is_mark, cells.labels))
        ):
            raise FileError(
                f"The column {heading!r} of {table.name} may say which values are valid. "
                + MARKS_ADVICE
            )
        if not cells.is_numeric and any(map(_CONDEMNING.search, cells.texts)):
            row = np.argmax(has_value & column.map(_CONDEMNING.search, bool))
            raise FileError(
                f"{table.where(row)} has {column.text(row)[:40]!r} in {heading!r}. {MARKS_ADVICE}"
            )


def _rival_values(table: UserTable, pollutant: Pollutant) -> list[str]:
    """Refuse a heading that says the daily statistic better than the one read, and note others."""
    read = table.headings["value"]
    is_specific = "8" in read
    statistic = (
        "max|peak" if "maximum" in pollutant.statistic else "mean|avg|average|24h"
    )
    hours = "|mda8|8h|eighth" if "8-hour" in pollutant.statistic else ""
    rivals = _VERSIONS if is_specific else f"{statistic}{hours}|{_VERSIONS}"
    named = []
    bare = []
    for heading in table.ignored:
        if re.search(pollutant_names(pollutant) + hours, plain(heading)):
            named.append(heading)
        elif re.fullmatch(f"(daily)?({statistic})(value)?", plain(heading)):
            bare.append(heading)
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
    return [
        f"Read {read!r} of {table.name} as the {pollutant.statistic}, and not {first_few(named)}."
    ]
