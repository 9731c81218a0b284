"""The first cleaning rule: which rows of a table are the pollutant, at its sample duration."""

import re
from collections.abc import Callable, Iterable

from data_pipeline.errors import FileError
from data_pipeline.monitors.layouts import (
    DOWNLOAD,
    Layout,
    names_index,
    pollutant_names,
)
from data_pipeline.notes import Tally, first_few
from data_pipeline.pollutants import POLLUTANTS, Pollutant
from data_pipeline.tables.cells import NO_CELLS, YES_CELLS, digits, is_missing
from data_pipeline.tables.specs import plain, unit_if_named
from data_pipeline.tables.table import UserTable

OTHER_POLLUTANT = "another pollutant"
OTHER_DURATION = "another sample duration"
YES = tuple(map(plain, YES_CELLS))
NO = tuple(map(plain, NO_CELLS))
"""As `plain` spells them, so 1.0 is 10."""
_NAMES = {
    "44201": "ozone|o3",
    "88101": "pm25|pm25localconditions",
    "88502": "acceptablepm25|acceptablepm25aqispeciationmass",
    "81102": "pm10|pm10total010umstp",
    "42602": "no2|nitrogendioxide|nitrogendioxideno2",
    "42401": "so2|sulfurdioxide|sulphurdioxide",
    "42101": "co$|carbonmonoxide",
}
"""By parameter code, an expression for a pollutant's plain names, or the start of longer ones."""
_OTHER_THINGS = (
    "no[xy]?|nitricoxide|t?vocs?|hcho|co2|ch4|nh3|h2s|pm1?|bc|blackcarbon|aqi"
    "|(air)?temp(erature)?|tm(ax|in|mx|mn)|rh|(relative)?humidity|w[sd]|wind(speed)?"
)
"""What else a monitoring station measures."""


def selected_rows(
    table: UserTable, layout: Layout, pollutant: Pollutant, tally: Tally
) -> UserTable:
    """The rows of the pollutant and its daily statistic."""
    # A download is meant to be of one pollutant, and so is a column that is named after it.
    heading_names_it = not layout.from_epa and names_it(
        table.headings["value"], pollutant
    )
    warn = layout is DOWNLOAD or heading_names_it

    def drop(role: str, rule: str, fails: Callable[[str], object]) -> None:
        nonlocal table
        rows = table.text(role).map(fails, bool)
        if role in table and rows.any():
            first = table.show(rows.argmax(), role)
            tally.drop(rule, rows.sum(), first)
            if warn and rule == OTHER_POLLUTANT:
                tally.warnings.append(
                    f"Dropped {rows.sum():,} row(s) not coded or named as {pollutant.label}, "
                    f"first at {first}."
                )
            table = table.select(~rows)

    codes = {digits(text, 5) for text in table.text("parameter_code").texts}
    for other in POLLUTANTS.values():
        if other.code in codes and pollutant.code not in codes:
            tally.warnings.append(holds(table.name, other))
    drop(
        "parameter_code",
        OTHER_POLLUTANT,
        lambda code: digits(code, 5) not in ("", pollutant.code),
    )
    drop(
        "pollutant",
        OTHER_POLLUTANT,
        lambda text: names_another(text, pollutant, layout.from_epa),
    )

    durations = [
        "",
        *map(plain, pollutant.durations),
    ]  # A blank one is dropped as unreadable.
    hours = _hours(*pollutant.durations)
    if pollutant.durations:
        drop("duration", OTHER_DURATION, lambda text: plain(text) not in durations)
    if hours and "duration" not in table:
        drop("standard", OTHER_DURATION, lambda text: _hours(text) - hours)
    drop("statistic", OTHER_DURATION, lambda text: is_other_statistic(text, pollutant))

    # What remains in a column of parameters is the pollutant's name, or one of unknown meaning.
    labels = table.text("pollutant").labels
    unknown = [label for label in labels if not names_it(label, pollutant)]
    if not unknown:
        return table
    is_other_thing = len(set(unknown)) == 1 and re.fullmatch(
        _OTHER_THINGS, plain(unknown[0])
    )
    if unknown != labels or (is_other_thing and pollutant.code in _NAMES):
        warn = True
        drop("pollutant", OTHER_POLLUTANT, lambda text: text in unknown)
        return table
    heading = table.headings["pollutant"]
    if len(set(map(plain, unknown))) > 1:
        raise FileError(
            f"{table.name} has several parameters ({first_few(unknown)}) in {heading!r}, and none is "
            f"named {pollutant.label}. Keep only its rows, or restore the Parameter Code column."
        )
    label = unknown[0]
    if not heading_names_it or names_index(label):
        raise FileError(
            f"{table.name} has the parameter {label!r} in {heading!r}, which is not a known name "
            f"of {pollutant.label}. Check --pollutant. If the values are its concentrations, "
            f"write {pollutant.label} in that column or delete the column."
        )
    tally.readings.append(
        f"Took the parameter {label!r} in {table.name} for {pollutant.label}."
    )
    return table


def holds(file: str, other: Pollutant) -> str:
    """The warning for a file of another pollutant."""
    return f"{file} holds {other.label}: read it with --pollutant {other.name}."


def is_other_statistic(text: str, pollutant: Pollutant) -> bool:
    """Whether a label such as "mean" or "1-hour max" is not the pollutant's daily statistic."""
    if names_index(text):
        return pollutant.unit.lower() != "aqi"
    wants_maximum = "maximum" in pollutant.statistic
    if not wants_maximum and "mean" not in pollutant.statistic:
        return False
    if hours := _hours(text):
        return hours != (_hours(pollutant.statistic) or {"24"})
    name = plain(text)
    if re.search("max|mda|peak", name):
        return not wants_maximum
    if re.search("mean|avg|average", name):
        return wants_maximum
    return bool(re.search("(^|daily)min(imum)?($|val|conc|o3|ozone)|median|std", name))


def names_it(text: str, pollutant: Pollutant) -> bool:
    """Whether a label is a name or the code of the pollutant."""
    names = f"{pollutant_names(pollutant)}|{pollutant.code}|{_NAMES.get(pollutant.code, '')}"
    unit = unit_if_named(text, names)
    return unit is not None and not is_other_statistic(unit, pollutant)


def names_another(text: str, pollutant: Pollutant, from_epa: bool = False) -> bool:
    """Whether a label is known to mean some other pollutant."""
    if is_missing(text) or names_it(text, pollutant):
        return False
    code = digits(text, 5)
    if (from_epa and pollutant.code in _NAMES) or (pollutant.code and code):
        return code != pollutant.code
    return any(
        re.match(_NAMES[other], plain(text))
        for other in _NAMES
        if other != pollutant.code
    )


def names_some_pollutant(labels: Iterable[str], but: Pollutant | None = None) -> bool:
    """Whether any label is just a pollutant's name. CO and NO may be a state and an answer."""
    names = f"(?!co$)(nox|pm|{'|'.join(_NAMES.values())})"
    return any(
        re.fullmatch(names, plain(label)) and not (but and names_it(label, but))
        for label in labels
    )


def _hours(*labels: str) -> set[str]:
    """The averaging times that durations or standards name.

    >>> sorted(_hours("8-HR RUN AVG END HOUR", "CO 1-hour 1971", "PM25 Annual 2012"))
    ['1', '8']
    """
    pattern = r"(?:(?<=mda)\d+|\d+(?=[-_ ]?h(?:our|r|(?![a-z]))))"
    return set(re.findall(pattern, ";".join(labels).lower()))
