"""The first cleaning rule: which rows of a table are the pollutant, at its sample duration."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.monitors.layouts import DOWNLOAD, Layout, names_index, pollutant_names
from data_pipeline.notes import Tally, some
from data_pipeline.pollutants import POLLUTANTS, Pollutant
from data_pipeline.tables.cells import digits, is_missing
from data_pipeline.tables.specs import ColumnSpec, plain
from data_pipeline.tables.table import UserTable

OTHER_POLLUTANT = "another pollutant"
OTHER_DURATION = "another sample duration"
YES, NO = ("1", "10", "true", "t", "yes", "y", "x"), ("0", "00", "false", "f", "no", "n")
"""As `plain` spells them, so 1.0 is 10."""
DISTINCT_SHARE = 0.05
"""Two values of a monitor-day that differ by more than this share are not one value rounded."""
MIN_MIXED_DAYS = 5
_NAMES = {
    "44201": ("ozone", "o3"),
    "88101": ("pm25", "pm25localconditions"),
    "88502": ("acceptablepm25", "acceptablepm25aqispeciationmass"),
    "81102": ("pm10", "pm10total010umstp"),
    "42602": ("no2", "nitrogendioxide", "nitrogendioxideno2"),
    "42401": ("so2", "sulfurdioxide", "sulphurdioxide"),
    "42101": ("co", "carbonmonoxide"),
}
_OTHER_THINGS = re.compile(
    "no[xy]?|nitricoxide|t?vocs?|hcho|co2|ch4|nh3|h2s|pm1?|bc|blackcarbon|aqi"
    "|(air)?temp(erature)?|tm(ax|in|mx|mn)|rh|(relative)?humidity|w[sd]|wind(speed)?"
)
"""What else a monitoring station measures."""


def selected_rows(
    table: UserTable, layout: Layout, pollutant: Pollutant, tally: Tally
) -> UserTable:
    """The rows of the pollutant and its daily statistic."""

    def without(
        role: str, rule: str, fails: Callable[[str], bool], warn: bool = False
    ) -> UserTable:
        if role not in table or not (rows := table.text(role).map(fails, bool)).any():
            return table
        first = table.show(rows.argmax(), role)
        tally.drop(rule, rows.sum(), first)
        if warn:
            tally.warnings.append(
                f"Dropped {rows.sum():,} row(s) not coded or named as {pollutant.label}, "
                f"first at {first}."
            )
        return table.select(~rows)

    # A download is meant to be of one pollutant, and so is a column that is named after it.
    named = not layout.from_epa and names_it(table.headings["value"], pollutant)
    warn, codes = layout is DOWNLOAD or named, ("", pollutant.code)
    held = {digits(text, 5) for text in table.text("parameter_code").texts}
    if pollutant.code not in held:
        tally.warnings += [holds(table.name, p) for p in POLLUTANTS.values() if p.code in held]
    table = without("parameter_code", OTHER_POLLUTANT, lambda t: digits(t, 5) not in codes, warn)
    table = without(
        "pollutant", OTHER_POLLUTANT, lambda t: names_another(t, pollutant, layout.from_epa), warn
    )
    if durations := {*map(plain, pollutant.durations)}:
        table = without("duration", OTHER_DURATION, lambda t: plain(t) not in {"", *durations})
    if (hours := _hours(pollutant.durations)) and "duration" not in table:
        table = without("standard", OTHER_DURATION, lambda t: bool(_hours([t]) - hours))
    table = without("statistic", OTHER_DURATION, lambda t: is_other_statistic(t, pollutant))

    given = [text for text in table.text("pollutant").texts if not is_missing(text)]
    unknown = dict.fromkeys(text for text in given if not names_it(text, pollutant))
    is_other = len(unknown) == 1 and _OTHER_THINGS.fullmatch(plain(next(iter(unknown))))
    if (is_other and pollutant.code in _NAMES) or any(text not in unknown for text in given):
        return without("pollutant", OTHER_POLLUTANT, unknown.__contains__, warn=True)
    if len(set(map(plain, unknown))) > 1:
        raise FileError(
            f"{table.name} has several parameters ({some(unknown)}) in "
            f"{table.headings['pollutant']!r}, and none is named {pollutant.label}. Keep only its "
            "rows, or restore the Parameter Code column."
        )
    if unknown and (not named or names_index(given[0])):
        raise FileError(
            f"{table.name} has the parameter {given[0]!r} in {table.headings['pollutant']!r}, "
            f"which is not a known name of {pollutant.label}. Check --pollutant. If the values are "
            f"its concentrations, write {pollutant.label} in that column or delete the column."
        )
    if unknown:
        tally.readings.append(
            f"Took the parameter {given[0]!r} in {table.name} for {pollutant.label}."
        )
    return table


def holds(file: str, other: Pollutant) -> str:
    """The warning for a file of another pollutant."""
    return f"{file} holds {other.label}: read it with --pollutant {other.name}."


def _hours(labels: Iterable[str]) -> set[str]:
    """The averaging times that durations or standards name.

    >>> sorted(_hours(["8-HR RUN AVG END HOUR", "CO 1-hour 1971", "PM25 Annual 2012"]))
    ['1', '8']
    """
    pattern = r"(?:(?<=mda)\d+|\d+(?=[-_ ]?h(?:our|r|(?![a-z]))))"
    return {hours for label in labels for hours in re.findall(pattern, label.lower())}


def is_other_statistic(text: str, pollutant: Pollutant) -> bool:
    """Whether a label such as "mean" or "1-hour max" is not the pollutant's daily statistic."""
    name, wants_maximum = plain(text), "maximum" in pollutant.statistic
    if names_index(text):
        return pollutant.unit.lower() != "aqi"
    if not wants_maximum and "mean" not in pollutant.statistic:
        return False
    if hours := _hours([text]):
        return hours != (_hours([pollutant.statistic]) or {"24"})
    if re.search("max|mda|peak", name):
        return not wants_maximum
    if re.search("mean|avg|average", name):
        return wants_maximum
    return bool(re.search("(^|daily)min(imum)?($|val|conc|o3|ozone)|median|std", name))


def names_it(text: str, pollutant: Pollutant) -> bool:
    """Whether a label is a name or the code of the pollutant."""
    names = [pollutant_names(pollutant), pollutant.code, *_NAMES.get(pollutant.code, ())]
    unit = ColumnSpec("", "|".join(names)).unit_in(text)
    return unit is not None and not is_other_statistic(unit, pollutant)


def names_another(text: str, pollutant: Pollutant, from_epa: bool = False) -> bool:
    """Whether a label is known to mean some other pollutant."""
    if is_missing(text) or names_it(text, pollutant):
        return False
    if (from_epa and pollutant.code in _NAMES) or (pollutant.code and digits(text, 5)):
        return digits(text, 5) != pollutant.code
    name = plain(text)
    others = (other for code in _NAMES.keys() - {pollutant.code} for other in _NAMES[code])
    return any(name == other or (other != "co" and name.startswith(other)) for other in others)


def names_some_pollutant(labels: Iterable[str], but: Pollutant | None = None) -> bool:
    """Whether any label is just a pollutant's name. CO and NO may be a state and an answer."""
    known = {"nox", "pm", *(name for names in _NAMES.values() for name in names)} - {"co"}
    return any(plain(t) in known and not (but and names_it(t, but)) for t in labels)


def check_unmixed(table: UserTable, layout: Layout, columns: dict[str, np.ndarray]) -> None:
    """Refuse a table whose monitor-days mostly have several values, with nothing to choose by."""
    lacking = [] if "duration" in table else ["Sample Duration"]
    lacking += [] if "parameter_code" in table or "pollutant" in table else ["Parameter Code"]
    if not lacking or layout is DOWNLOAD or ("poc" not in table and not layout.from_epa):
        return
    keys = ["site", "date", "poc", "standard", "event", "preliminary"]
    rows = pd.DataFrame({role: columns[role] for role in (*keys, "value", "line")})
    days = rows.groupby(keys).agg(low=("value", "min"), top=("value", "max"), line=("line", "min"))
    mixed = days["top"] - days["low"] > DISTINCT_SHARE * days["top"].abs()
    if mixed.sum() >= MIN_MIXED_DAYS and mixed.mean() > 0.5:
        raise FileError(
            f"Most monitor-days have several different values, first at "
            f"{table.sheet.where(days['line'][mixed].min())}, and there is no "
            f"{' or '.join(lacking)} column to choose by. Use a copy that has it, or reduce hourly "
            "data to one value a day."
        )
