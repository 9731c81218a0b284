"""What a table's values are: their unit, and whatever in the table puts their meaning in doubt.

A wrong unit is refused, never guessed. So is a column that plays no role, and yet may change what
the rows mean.
"""

import re
import unicodedata
from contextlib import suppress
from pathlib import PurePath

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.monitors.layouts import INDEX_ADVICE
from data_pipeline.monitors.selection import (
    MARKS_ADVICE,
    has_null_code,
    is_of_another_measurement,
    is_other_statistic,
    names_index,
    names_it,
    names_some_pollutant,
    pollutant_names,
)
from data_pipeline.notes import Tally, first_few
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.cells import ALL_ROWS, NO_CELLS, YES_CELLS, Column, number, read_dates
from data_pipeline.tables.specs import Choices, alphanumeric, column_flag, heading_unit, words_in
from data_pipeline.tables.table import UserTable
from data_pipeline.units import concentration_factor, concentration_measure, is_gas_by_mass

DOUBTFUL_OZONE_PPB = 60.0
"""Few sites have a summer median above this in ppb, and few have one below it in µg/m³."""
SUMMER_MONTHS = (5, 6, 7, 8, 9)
FEWEST_DAYS_TO_JUDGE = 20
_UNITS_IN_PROSE = {
    "ppb": r"\b(ppbv?|parts per billion)\b",
    "ppm": r"\b(ppmv?|parts per million)\b",
    "ug/m3": r"\b([uμ]g(\W*m\W*3)?|micrograms?)\b",
    "mg/m3": r"\b(mg\W*m\W*3|milligrams?)\b",
}
_CORRECT_UNIT = "Correct the unit that the file or --unit states."
_SAY_UNIT = "Say which with --unit, such as ppm, ppb or ug/m3 (unit= in Python)."

# What other columns and the title may say of the values.
EQUAL_TO_INDEX_SHARE = 0.25
LEAST_TELLING_INDEX = 10
"""Below this, a concentration and its index can be the same number."""
_LABELS = ("pollutant", "statistic", "source", "name")
"""Roles whose cells are checked as those of an unread column are."""
_DAILY_LABELS = (*_LABELS, "time", "utc_time", "utc_offset", "zone")
"""A table of days has no use for these further roles."""
_SUMMARY_OF_INDEX = "overallaqi.*|(main|primary|dominant|responsible)pollutant|definingparameter"
"""Headings of a table that compares pollutants, which it can do only by their index."""
_VERDICT_HEADING = (
    r"\b((in)?valid\w*|(ex|in)clu[ds]\w*|(un)?usable|use|ignored?|approved|reject\w*|pass\w*"
    r"|fail\w*|q[ac]|qual\w*|flg|deleted|errors?|suspicious|questionable)\b"
)
_CONDEMNING = re.compile(
    r"(?i)\b(invalid|not valid|calibration|malfunction|reject|fail|void|do not use"
    r"|zero.?span|span check|(suspect|faulty)\b|bad\b(?! air| ozone| weather))"
)
_HOURS = r"(?<!\d)([18])[ _-]?h(?:ou)?r?(?![a-z])"
_OF_AN_ANALYSER = "(aqs|data|op|operating|instrument|analy[sz]er)?(code|cd|mode)"
_CHECKING = re.compile(r"(?i)span|zero|cal(ib\w*)?|audit|maint\w*")
_ONE_HOUR = r"(?<!\d)1[ _-]?h|hourly"
_SEVERAL_HOURS = (
    r"(?<![\d.])(?<!o)([2-9]|12|24)[ _.-]?h(ou)?r?(?![a-z])(?! clock)|o38h|eight|mda8|md8a|dma8"
    r"|running|rolling|moving|nowcast|daily[ _.]?(max|mean|av)"
)
_VERSIONS = "correct|adjust|calibrated|final|clean|validated|raw"
"""In a heading, a sign of another version of the measurements."""
_DERIVED = "pred|model|fit|resid|lag|prev|count|flag|aqi|time|date|unit|hour$|exceed|standard"
"""In a heading, a sign of something other than the measurements."""


def converted(
    table: UserTable,
    values: np.ndarray,
    from_epa: bool,
    pollutant: Pollutant,
    given: str | None,
    tally: Tally,
) -> tuple[np.ndarray, np.ndarray, str, bool]:
    """A table's values in the pollutant's unit, and the rows whose unit is unusable.

    Then come the units read, and whether anything stated them.

    The unit is the heading's, or else the row's, the one given, the title's or the usual. The
    heading comes first because a researcher's converted column often sits beside EPA's unit
    column.
    """
    column = table.text("unit")
    if "unit" not in table:  # as in the parameter O3_PPB
        names = table.text("pollutant")
        column = Column([*map(_unit_in_label, names.texts)], names.codes)
    row_units = [] if table.units["value"] else column.labels
    table_unit = table.units["value"] or given
    if not (row_units or table_unit or from_epa):
        declared = declared_units(table, pollutant)
        if len(declared) > 1:
            raise FileError(
                f"{table.name} names {first_few(declared)} above its values. {_SAY_UNIT}"
            )
        table_unit = "".join(declared)
    is_stated = bool(row_units or table_unit)
    default = table_unit or (pollutant.file_unit if from_epa else pollutant.unit)
    units = dict.fromkeys(column.texts, default) | {unit: unit for unit in row_units}
    units_read = first_few(row_units) or default

    factors = column.map(lambda text: concentration_factor(units[text], pollutant), float)
    if np.isnan(factors).all():
        raise FileError(
            f"The column {table.headings['value']!r} of {table.name} is in {units_read}, "
            f"which cannot be converted to {pollutant.unit} of {pollutant.label} as a "
            f"{pollutant.statistic}. Convert the values, or check --pollutant."
        )
    # A 32-bit 0.070 ppm must be exactly 70 ppb, and 0.0706 ppm the same as 70.6 ppb.
    scaled = values * factors
    scaled.round(3 if pollutant.whole_numbers else 9, out=scaled)
    np.copyto(scaled, values, where=factors == 1)
    if pollutant.whole_numbers:
        # A mass gives ppb only roughly, and 69.98 must not be cut to 69.
        by_mass = column.map(lambda text: is_gas_by_mass(units[text], pollutant), bool)
        scaled[by_mass] = scaled[by_mass].round()
    for unit in row_units or [default]:
        if is_gas_by_mass(unit, pollutant):
            tally.readings.append(
                f"Converted {table.name} from {unit} to {pollutant.unit} at 25 °C and 1 atmosphere."
            )
    return scaled, np.isnan(factors), units_read, is_stated


def _unit_in_label(label: str) -> str:
    unit = heading_unit(label)
    return unit if concentration_measure(unit)[0] in ("ratio", "mass") else ""


def declarations(table: UserTable, pollutant: Pollutant) -> list[str]:
    """The title's phrases that may be about the values, and any text under their heading."""
    phrases = re.split(r"[;,]|\. ", table.sheet.title)
    phrases = [phrase for phrase in phrases if not is_of_another_measurement(phrase, pollutant)]
    first_cell = table.text("value").text(0)
    if re.match(r"\W*[^\W\d]", first_cell):
        phrases.append(first_cell)
    return phrases


def declared_units(table: UserTable, pollutant: Pollutant) -> list[str]:
    """The units that the heading names anywhere, or else the `declarations`.

    A unit after a number, as in "the standard is 0.070 ppm", is not that of the values.
    """
    for text in (table.headings["value"], "; ".join(declarations(table, pollutant))):
        text = unicodedata.normalize("NFKC", text).lower().replace("_", " ")
        text = re.sub(r"(?<![\w.])[\d.]+ ?(pp[bm]|[uμm]g)", "", text)
        units = [unit for unit, names in _UNITS_IN_PROSE.items() if re.search(names, text)]
        if units:
            break
    return units


def check_hourly_reading(
    table: UserTable, valid: np.ndarray, pollutant: Pollutant, chosen: Choices
) -> list[str]:
    """As `check_daily_reading`, for the `valid` rows of a table of hours."""
    heading = table.headings["value"]
    texts = [heading]
    if not re.search(_ONE_HOUR, heading.lower()):
        texts += declarations(table, pollutant)
    for text in texts:
        if re.search(_SEVERAL_HOURS, text.lower()):
            raise FileError(
                f"{table.name} has several times a day, but {text.strip()!r} says that its values "
                f"are not those of single hours. Choose those with {column_flag('value')}, or keep "
                "one row a day."
            )
    table = table.select(valid)
    has_value = table.values("value") >= pollutant.limits[0]
    for other, column in _check_meaning(table, pollutant, _LABELS).items():
        if re.fullmatch(_OF_AN_ANALYSER, alphanumeric(other)):
            voids = column.map(lambda text: has_null_code(text) or _CHECKING.fullmatch(text), bool)
            if alphanumeric(other).startswith("op"):  # Its usual code is that of measuring.
                voids |= column.codes != np.bincount(column.codes).argmax()
            if (voids & has_value).any() and not voids.all():
                row = np.argmax(voids & has_value)
                raise FileError(
                    f"{table.where(row)} has {column.text(row)!r} in {other!r}, which may void its "
                    "value. Empty the values that are void, and delete that column."
                )
    is_settled = table.is_chosen("value", table.sheet.chosen(chosen))
    return [] if is_settled else _rival_values(table, pollutant)


def check_daily_reading(table: UserTable, pollutant: Pollutant, chosen: Choices) -> list[str]:
    """Refuse a monitor table whose other columns put its values or dates in doubt.

    Returns the readings to note.
    """
    unread = _check_meaning(table, pollutant, _DAILY_LABELS)
    _check_statistic(table, pollutant)

    # Local time runs behind UTC, so another column that has the day before may be the local one.
    if not table.is_chosen("date", chosen) and "local" not in alphanumeric(table.headings["date"]):
        dates = table.values("date")
        for heading, column in unread.items():
            lead = (dates - as_dates(column)) / np.timedelta64(1, "D")
            if set(lead[~np.isnan(lead)]) in ({1}, {0, 1}):
                raise FileError(
                    f"{table.show(np.argmax(lead == 1), 'date')}, but {heading!r} has the day "
                    f"before. Say which holds the local date with {column_flag('date')}."
                )
    return [] if table.is_chosen("value", chosen) else _rival_values(table, pollutant)


def check_kinds_of_row(table: UserTable, rows: pd.DataFrame) -> None:
    """Refuse to average a site-day's rows that some column shows to be of different kinds.

    Such a column, whatever it is called, has a few labels that come back day after day.
    `rows` has site, date, poc and value, and is indexed by place in the table.
    """
    keys = ["site", "date", "poc"]
    rows = rows.drop_duplicates([*keys, "value"])
    rows = rows[rows.duplicated(keys, keep=False)]
    if rows.empty or "monitor" in table:
        return
    for heading, column in unread_columns(table, *_DAILY_LABELS).items():
        kinds = column.select(rows.index)
        labels = kinds.texts
        are_labels = len(labels) < len(rows) or np.isnan(kinds.numbers(number)).any()
        if len(labels) > 9 or not are_labels or "airnow" in map(alphanumeric, labels):
            continue
        kinds_a_day = rows.assign(kind=kinds.codes).groupby(keys, observed=True)["kind"].nunique()
        if (kinds_a_day > 1).mean() > 0.5:
            raise FileError(
                f"{table.where(rows.index[0])} starts site-days with several values, which the "
                f"column {heading!r} tells apart ({first_few(labels)}). Keep one kind of row or, "
                f"if they are monitors to be averaged, say so with {column_flag('monitor')}."
            )


def unread_columns(table: UserTable, *roles: str, fractions: bool = True) -> dict[str, Column]:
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
    columns, _ = sheet.read(sorted(positions))
    rows = table.rows if table.rows is not None else ALL_ROWS
    return {sheet.header[at]: column.select(rows) for at, column in columns.items()}


def as_dates(column: Column) -> np.ndarray:
    """The cells that are written as dates, in whichever order; NaT for any other."""
    like_a_date = re.compile(r"\d\D+\d|^\d{8}$").search
    if not column.is_numeric and any(map(like_a_date, column.texts[:9])):
        with suppress(FileError):
            return read_dates(column, "mdy", str)
    return np.full(len(column.codes), "NaT", "datetime64[D]")


def check_not_too_large(
    values: np.ndarray, pollutant: Pollutant, file: str, is_stated: bool
) -> None:
    """Refuse converted values that look a thousand times too large."""
    large = values[values > pollutant.limits[1]]
    large = large[~np.isin(large, (999, 9999, 99999))]
    if len(large) > np.count_nonzero(values > 0) / 2:
        raise FileError(
            f"The values in {file} come to about {np.median(large):g} {pollutant.unit}, too high "
            f"for {pollutant.label}: they are in another unit (ppb for ppm?). "
            + (_CORRECT_UNIT if is_stated else _SAY_UNIT)
        )


def check_typical_values(
    table: UserTable,
    values: np.ndarray,
    dates: np.ndarray,
    pollutant: Pollutant,
    is_stated: bool,
    from_epa: bool,
) -> None:
    """Refuse converted values, one for each day, that look like those of another unit."""
    _check_not_too_small(values[values > 0], pollutant, table.name, is_stated)
    if not is_stated and not from_epa and pollutant.is_ozone_in_ppb:
        _check_not_mass(pd.Series(values, dates), pollutant, table.name)


def _check_meaning(
    table: UserTable, pollutant: Pollutant, labels: tuple[str, ...]
) -> dict[str, Column]:
    """Refuse values that may be an index, another pollutant or invalid. Gives the unread cells."""
    unread = unread_columns(table, *labels, fractions=False)
    if pollutant.unit.lower() != "aqi":
        _check_not_index(table, unread, pollutant)
    _check_pollutant(table, unread, pollutant)
    _check_remarks(table, unread, pollutant)
    return unread


def _check_not_too_small(
    positive: np.ndarray, pollutant: Pollutant, file: str, is_stated: bool
) -> None:
    if not len(positive):
        return
    unit = pollutant.unit
    fix = _CORRECT_UNIT if is_stated else _SAY_UNIT
    if concentration_measure(unit)[0] != "ratio" or (is_stated and not pollutant.whole_numbers):
        return
    share_too_small = np.mean(positive < pollutant.standard / 200)
    if share_too_small == 1 and unit != "ppm":
        raise FileError(
            f"The values in {file} are at most {positive.max():g}, which looks like ppm, but "
            f"{pollutant.label} is read in {unit}. {fix}"
        )
    if share_too_small > 0.02 and pollutant.whole_numbers:
        raise FileError(
            f"{file} seems to mix ppm and ppb: {share_too_small:.0%} of its values are like "
            f"{positive.min():g} and others reach {positive.max():g}. Put them in one unit, or "
            "add a 'unit' column."
        )


def _check_not_mass(days: pd.Series, pollutant: Pollutant, file: str) -> None:
    """Refuse ozone of no stated unit that is high enough to be in µg/m³, 1.96 times its ppb."""
    days = days[days.between(1, pollutant.limits[1])]
    days = days[days.diff() != 0]  # so that a stuck monitor does not set the median
    summer = days[days.index.month.isin(SUMMER_MONTHS)]
    if len(summer) >= FEWEST_DAYS_TO_JUDGE:
        days = summer
    if len(days) >= FEWEST_DAYS_TO_JUDGE and days.median() > DOUBTFUL_OZONE_PPB:
        raise FileError(
            f"{file} states no unit, and its typical ozone of {days.median():.0f} is high "
            "for ppb and usual for µg/m³. Put the unit in the heading, as in 'ozone (ug/m3)'. "
            "If all your tables that state none share one, give --unit ug/m3 or --unit ppb "
            "(unit= in Python)."
        )


def _check_not_index(table: UserTable, unread: dict[str, Column], pollutant: Pollutant) -> None:
    """Refuse values that are the Air Quality Index, or that the rest of the table says may be."""
    heading = table.headings["value"]
    if names_index(heading):
        raise FileError(f"The column {heading!r} of {table.name} is an index. {INDEX_ADVICE}")
    if table.units["value"] or "unit" in table or declared_units(table, pollutant):
        return
    signs = [
        f"it has the column {other!r}"
        for other in table.ignored
        if re.fullmatch(_SUMMARY_OF_INDEX, alphanumeric(other))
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
            *map(alphanumeric, column.texts)
        }:
            signs.append(f"{other!r} says so")
    # With such a column, the title and the file's name may be speaking of that.
    if not indexes:
        if any(map(names_index, declarations(table, pollutant))):
            signs.append("the lines above them say so")
        if names_index(PurePath(table.name).name):
            signs.append("the file's name says so")
    if signs:
        raise FileError(
            f"The values in {heading!r} of {table.name} seem to be an index: {signs[0]}. "
            f"{INDEX_ADVICE} If they are concentrations, put their unit in the heading."
        )


def _check_statistic(table: UserTable, pollutant: Pollutant) -> None:
    """Refuse daily values that their heading or the title show to be another statistic."""
    heading = table.headings["value"]
    if not names_it(heading, pollutant) and is_other_statistic(heading, pollutant):
        raise FileError(
            f"The column {heading!r} of {table.name} is not the {pollutant.statistic}, which the "
            f"standard for {pollutant.label} uses. Give that statistic or every hour's value, or "
            "define a pollutant with this one in a settings file."
        )
    text = " ".join([heading, *declarations(table, pollutant)]).lower()
    wanted = set(re.findall(_HOURS, pollutant.statistic))
    named = re.findall(_HOURS, text)
    if wanted and named and wanted.isdisjoint(named) and "max" in text and "mda8" not in text:
        raise FileError(
            f"The title of {table.name} speaks of a {min(named)}-hour maximum, and the standard "
            f"for {pollutant.label} uses the {pollutant.statistic}. If the values are that, say so "
            "in their heading."
        )


def _check_pollutant(table: UserTable, unread: dict[str, Column], pollutant: Pollutant) -> None:
    """Refuse values that their heading or another column show to be of something else."""
    heading = table.headings["value"]
    if names_it(heading, pollutant):
        return
    names_another = names_some_pollutant(words_in(heading), but=pollutant)
    if names_another and is_of_another_measurement(heading, pollutant):
        raise FileError(
            f"The column {heading!r} of {table.name} is not {pollutant.label}. Check --pollutant."
        )
    if "parameter_code" in table:
        return
    for other, column in unread.items():
        if not column.is_numeric and names_some_pollutant(column.texts, but=pollutant):
            raise FileError(
                f"The column {other!r} of {table.name} names pollutants "
                f"({first_few(column.texts)}). If it says what each value is, have it read with "
                f"{column_flag('pollutant')}. If not, delete it."
            )


def _check_remarks(table: UserTable, unread: dict[str, Column], pollutant: Pollutant) -> None:
    """Refuse a column that calls some rows invalid, under a heading that does not say of what."""

    def is_mark(text: str) -> object:
        return text.lower() in YES_CELLS + NO_CELLS or re.fullmatch("[A-Z]{1,3}", text)

    has_value = ~table.text("value").missing()
    for heading, column in unread.items():
        if heading not in table.ignored or is_of_another_measurement(heading, pollutant):
            continue
        cells = column.select(has_value)
        may_pass_verdict = re.search(_VERDICT_HEADING, " ".join(words_in(heading)))
        if may_pass_verdict and len(cells.texts) > 1 and all(map(is_mark, cells.labels)):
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
    statistic = "max|peak" if "maximum" in pollutant.statistic else "mean|avg|average|24h"
    hours = "|mda8|8h|eighth" if "8-hour" in pollutant.statistic else ""
    rivals = _VERSIONS if is_specific else f"{statistic}{hours}|{_VERSIONS}"
    named = []
    bare = []
    for heading in table.ignored:
        if re.search(pollutant_names(pollutant) + hours, alphanumeric(heading)):
            named.append(heading)
        elif re.fullmatch(f"(daily)?({statistic})(value)?", alphanumeric(heading)):
            bare.append(heading)
    for heading in named + bare:
        if (
            re.search(rivals, alphanumeric(heading))
            and not re.search(_DERIVED, alphanumeric(heading))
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
