"""Which rows of a table count: the pollutant's, at its sample duration, and not marked invalid.

A label or a mark of unknown meaning is refused.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from data_pipeline.errors import FileError
from data_pipeline.notes import Tally, first_few
from data_pipeline.pollutants import POLLUTANTS, Pollutant
from data_pipeline.tables.cells import NO_CELLS, YES_CELLS, digits, is_missing
from data_pipeline.tables.specs import (
    Choices,
    ColumnSpec,
    alphanumeric,
    column_flag,
    is_named,
    named_columns,
    unit_if_named,
    words_in,
)
from data_pipeline.tables.table import UserTable

if TYPE_CHECKING:
    from data_pipeline.monitors.layouts import Layout

OTHER_POLLUTANT = "another pollutant"
OTHER_DURATION = "another sample duration"
_NAMES = {
    "44201": "ozone|o3",
    "88101": "pm25|pm25localconditions",
    "88502": "acceptablepm25|acceptablepm25aqispeciationmass",
    "81102": "pm10|pm10total010umstp",
    "42602": "no2|nitrogendioxide|nitrogendioxideno2",
    "42401": "so2|sulfurdioxide|sulphurdioxide",
    "42101": "co$|carbonmonoxide",
}
"""By parameter code, an expression for a pollutant's names, or the start of longer ones."""
_OTHER_THINGS = (
    "no[xy]?|nitricoxide|t?vocs?|hcho|co2|ch4|nh3|h2s|pm1?|bc|blackcarbon|aqi"
    "|(air)?temp(erature)?|tm(ax|in|mx|mn)|rh|(relative)?humidity|w[sd]|wind(speed)?"
)
"""What else a monitoring station measures."""
_INDEX = r"aqh?i(\b|val|daily|\d)|(quality|sub|pollution|ozone|o3|pm25|pm10|[ns]o2|\bco) ?index"
_OZONE_NAMES = (
    "o3|(?=.*(8|eight))"
    "(daily|o3|ozone|max(imum)?8?|(8|eight)h(r|our)?|mda8|md8a|dma?8h?|avg|average|mean"
    "|conc(entration)?|obs(erved)?|value)+"
)
"""O3, or any spelling of the daily maximum 8-hour average."""

# Columns of marks.
INVALID = "marked as invalid"
GOOD = re.compile(
    "valid(ated)?|good|ok(ay)?|pass(ed)?|final|accepted|approved|verified|normal|provisional"
    "|preliminary|(un)?certified|(in)?active|closed|(non)?attainment|exceedance|smoke|wildfire"
    "|moderate|(very)?unhealthy.*|hazardous"
)
BAD = re.compile(
    "(invalid|notvalid|reject|void|malfunction|fault).*|(bad|suspect)(data|value|reading)?"
    "|(q[ac])?fail(s|ed|ure)?(q[ac])?|calibration|maintenance|error|missing|donotuse"
)
"""The marks, as `alphanumeric` spells them, that let a value stand, and those that drop it."""
IGNORE = "ignore"
"""The role for a column that the user says has no marks."""
MARKS_ADVICE = (
    "If every mark other than 0, no or valid means invalid, give "
    f"{column_flag('invalid')}; if 1 or yes means valid and 0 or no invalid, --column valid=NAME; "
    "if it has words such as invalid, --column quality=NAME; and if it does not say which values "
    "are valid, --column ignore=NAME."
)
_QUALITY = "flag(s|ged)?|q[acf]|quality|status|qualifiers?|validat(ed|ion)"
MARK_ROLES = {
    "invalid": (
        ".*invalid(ated)?(reason)?|not(valid|ok)|null(ed)?|bad|rejected|reject|void(ed)?|suspect"
        "|excluded?|omit|drop|discard(ed)?|removed?|outlier|fault[sy]?|fail(ed)?"
        "|malfunction|error(flag|code)"
    ),
    "valid": "valid(ity)?|good|ok|pass(ed)?|usable|accepted|keep|use|included?",
    "quality": f"{_QUALITY}|missing|calibration|maintenance",
}
"""Each kind of column of marks, and the word in a heading that shows it."""
_FILLERS = (
    "is|data|value|sample|obs(ervation)?|daily|day|reading|result|measurement|record|aqs|epa"
    "|conc(entration)?|max|mean|avg|(8|24)h(r|our)?|pp[bm]|ugm3|instrument|monitor|analy[sz]er"
    r"|sensor|indicator|mark(er)?|codes?|cd|desc(ription)?|check|control|\d"
)
"""Words of a heading that leave it about the values. Any other, as in tmax_flag, does not."""
_EVENT_QUALIFIER = "[IR][A-Z]"
"""AQS's codes for fires and other events, whose values stand."""
_NULL_QUALIFIER = re.compile("[AB][A-Z]|CS|DA|DL|EC|FI|M[BC]|S[ACTV]|T[CS]|XX|1C")
"""Those that say why a sample has no value."""
_STANDING_QUALIFIER = re.compile(f"{_EVENT_QUALIFIER}|1?V|MD|ND|NS|[QS]X|EH")
"""Those under which EPA uses a value, and that could not be some other body's marks."""
_VALID, _INVALID, _UNKNOWN = range(3)
LEAST_CODE = 90
"""A value of minus this or less is a code for none, whatever its mark."""
_MEASUREMENTS = re.compile(
    "o3|ozone|pm|pm25|pm10|no[2xy]|so2|co|temp(erature)?|tm(ax|in|mx|mn)|rh|humidity|wind|w[sd]"
    "|weather|met|smoke"
)
_ALIASES = {"ozone": "o3 mda8", "pm25": "pm", "pm10": "pm"}


def selected_rows(
    table: UserTable, layout: "Layout", pollutant: Pollutant, events: str, tally: Tally
) -> UserTable:
    """The rows of the pollutant and its statistic, in a table that can honour --events."""
    table = _of_the_pollutant(table, layout, pollutant, tally)
    if not table:
        tally.warnings.append(
            f"{table.name} has no rows of {pollutant.label} as a {pollutant.statistic}."
        )
        return table
    has_qualifiers = layout.from_epa and layout.is_hourly and _qualifier_roles(table)
    if events != "keep" and not ("event" in table or has_qualifiers or flags_an_event(table).any()):
        raise FileError(
            f"{table.name} has no Event Type column, so --events {events} would keep its smoke "
            "days. Use AirData's files, or leave --events out and list the days with --exclude."
        )
    return table


def _of_the_pollutant(
    table: UserTable, layout: "Layout", pollutant: Pollutant, tally: Tally
) -> UserTable:
    # A download is meant to be of one pollutant, and so is a column that is named after it.
    heading_names_it = not layout.from_epa and names_it(table.headings["value"], pollutant)
    warn = layout.of_one_pollutant or heading_names_it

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
        "parameter_code", OTHER_POLLUTANT, lambda code: digits(code, 5) not in ("", pollutant.code)
    )
    drop("pollutant", OTHER_POLLUTANT, lambda text: names_another(text, pollutant, layout.from_epa))

    # A blank duration is dropped later, as unreadable.
    durations = ["", *map(alphanumeric, pollutant.durations)]
    hours = _hours(*pollutant.durations)
    if pollutant.durations:
        drop("duration", OTHER_DURATION, lambda text: alphanumeric(text) not in durations)
    if hours and "duration" not in table:
        drop("standard", OTHER_DURATION, lambda text: _hours(text) - hours)
    drop("statistic", OTHER_DURATION, lambda text: is_other_statistic(text, pollutant))

    # What remains in a column of parameters is the pollutant's name, or one of unknown meaning.
    labels = table.text("pollutant").labels
    unknown = [label for label in labels if not names_it(label, pollutant)]
    if not unknown:
        return table
    is_other_thing = len(set(unknown)) == 1 and re.fullmatch(
        _OTHER_THINGS, alphanumeric(unknown[0])
    )
    if unknown != labels or (is_other_thing and pollutant.code in _NAMES):
        warn = True
        drop("pollutant", OTHER_POLLUTANT, lambda text: text in unknown)
        return table
    heading = table.headings["pollutant"]
    if len(set(map(alphanumeric, unknown))) > 1:
        raise FileError(
            f"{table.name} has several parameters ({first_few(unknown)}) in {heading!r}, and "
            f"none is named {pollutant.label}. Keep only its rows, or restore the Parameter Code "
            "column."
        )
    label = unknown[0]
    if not heading_names_it or names_index(label):
        raise FileError(
            f"{table.name} has the parameter {label!r} in {heading!r}, which is not a known name "
            f"of {pollutant.label}. Check --pollutant. If the values are its concentrations, "
            f"write {pollutant.label} in that column or delete the column."
        )
    tally.readings.append(f"Took the parameter {label!r} in {table.name} for {pollutant.label}.")
    return table


def mark_columns(
    header: Sequence[str], value: str, pollutant: Pollutant, chosen: Mapping[str, str]
) -> list[ColumnSpec]:
    """A role for each column of marks on the values, whose heading is `value`.

    Several columns may play one role, and are numbered: "quality", "quality 2".
    """
    value_words = map(alphanumeric, [value, *words_in(value), *_pollutant_words(pollutant)])
    fillers = "|".join([_FILLERS, _QUALITY, *filter(None, value_words)])
    chosen_roles = [
        role for role in (*MARK_ROLES, IGNORE) if named_columns(header, chosen.get(role))
    ]
    columns = [ColumnSpec(role, "") for role in chosen_roles]
    counts = Counter(chosen_roles)
    for heading in dict.fromkeys(header):
        if heading == value or is_of_another_measurement(heading, pollutant):
            continue
        for role, keyword in MARK_ROLES.items():
            if is_named(heading, f"({fillers})*({keyword})({fillers})*"):
                counts[role] += 1
                numbered = f"{role} {counts[role]}".removesuffix(" 1")
                spellings = f"{alphanumeric(heading)}|{alphanumeric(heading.removeprefix('Data.'))}"
                columns.append(ColumnSpec(numbered, spellings))
                break
    return columns


def validity(table: UserTable, chosen: Choices, tally: Tally, from_epa: bool = False) -> np.ndarray:
    """Whether no column marks each row as invalid.

    In an hourly file `from_epa`, a value stands under any qualifier but a null code.
    """
    verdicts = {
        role: _verdicts(table, role, chosen, from_epa)
        for role in table.headings
        if role.split()[0] in MARK_ROLES
    }
    valid = np.ones(len(table), bool)
    for role, verdict in verdicts.items():
        marked = valid & (verdict == _INVALID)
        tally.drop(INVALID, marked.sum(), table.show(marked.argmax(), role))
        valid &= ~marked
    for role, verdict in verdicts.items():
        unknown = valid & (verdict == _UNKNOWN)
        if not unknown.any():
            continue
        unknown &= table.values("value") > -LEAST_CODE
        marks = table.text(role).select(unknown).texts
        if len(table.text(role).texts) > 1:
            doubt = f"Cannot tell whether the rows marked {first_few(map(repr, marks))} are valid."
            table.refuse(unknown, f"{doubt} {MARKS_ADVICE}", role)
        elif marks:
            tally.readings.append(
                f"Every row of {table.name} has {marks[0]!r} in {table.headings[role]!r}, which "
                "therefore marks none as invalid."
            )
    return valid


def has_null_code(text: str) -> bool:
    """Whether a cell of AQS's qualifiers has one that voids its value."""
    return any(map(_NULL_QUALIFIER.fullmatch, _aqs_codes(text)))


def flags_an_event(table: UserTable) -> np.ndarray:
    """Whether a row has one of AQS's qualifiers for a fire or another event."""
    flagged = np.zeros(len(table), bool)
    for role in _qualifier_roles(table):
        flagged |= table.text(role).map(_has_event_code, bool)
    return flagged


def is_of_another_measurement(heading: str, pollutant: Pollutant) -> bool:
    """Whether a heading names weather or another pollutant, and not this one."""
    words = words_in(heading)
    names_a_measurement = any(map(_MEASUREMENTS.fullmatch, words))
    return names_a_measurement and _pollutant_words(pollutant).isdisjoint(words)


def pollutant_names(pollutant: Pollutant) -> str:
    """An expression for what users call a pollutant's daily values."""
    names = f"{alphanumeric(pollutant.name)}|{alphanumeric(pollutant.label)}"
    return f"{names}|{_OZONE_NAMES}" if pollutant.name == "ozone" else names


def names_index(text: str) -> bool:
    """Whether a heading or a label speaks of the Air Quality Index.

    >>> [names_index(text) for text in ("DAILY_AQI_VALUE", "Ozone index", "heat_index", "Yaqui")]
    [True, True, False, False]
    """
    return bool(re.search(_INDEX, " ".join(words_in(text))))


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
    name = alphanumeric(text)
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
        re.match(_NAMES[other], alphanumeric(text)) for other in _NAMES if other != pollutant.code
    )


def names_some_pollutant(labels: Iterable[str], but: Pollutant | None = None) -> bool:
    """Whether any label is just a pollutant's name. CO and NO may be a state and an answer."""
    names = f"(?!co$)(nox|pm|{'|'.join(_NAMES.values())})"
    return any(
        re.fullmatch(names, alphanumeric(label)) and not (but and names_it(label, but))
        for label in labels
    )


def _hours(*labels: str) -> set[str]:
    """The averaging times that durations or standards name.

    >>> sorted(_hours("8-HR RUN AVG END HOUR", "CO 1-hour 1971", "PM25 Annual 2012"))
    ['1', '8']
    """
    pattern = r"(?:(?<=mda)\d+|\d+(?=[-_ ]?h(?:our|r|(?![a-z]))))"
    return set(re.findall(pattern, ";".join(labels).lower()))


def _pollutant_words(pollutant: Pollutant) -> set[str]:
    aliases = _ALIASES.get(pollutant.name, "").split()
    return {alphanumeric(pollutant.name), alphanumeric(pollutant.label), *aliases}


def _qualifier_roles(table: UserTable) -> list[str]:
    return [role for role, name in table.headings.items() if "qualifier" in alphanumeric(name)]


def _aqs_codes(text: str) -> list[str]:
    """The codes in a cell of qualifiers, with or without their descriptions.

    >>> _aqs_codes("BF - Precision/Zero/Span."), _aqs_codes("IT, 2"), _aqs_codes("Not OK")
    (['BF'], ['IT', '2'], [])
    """
    if re.fullmatch(r"[A-Z\d]{1,2}([,;| ]+[A-Z\d]{1,2})*", text):
        return re.findall(r"\w+", text)
    return re.findall(r"(?:^|[,;|] ?)([A-Z\d]{1,2}) - ", text)


def _has_event_code(text: str) -> bool:
    return any(re.fullmatch(_EVENT_QUALIFIER, code) for code in _aqs_codes(text))


def _verdicts(table: UserTable, role: str, chosen: Choices, from_epa: bool) -> np.ndarray:
    """Whether each row is _VALID, _INVALID or _UNKNOWN by one column."""
    kind = role.split()[0]
    column = table.text(role)
    heading = table.headings[role]
    is_chosen = table.is_chosen(role, chosen)
    answers = {text.lower() for text in column.texts if text}

    # A column such as "Valid obs" may count hours, and then marks nothing.
    are_counts = all(map(str.isdigit, answers)) and answers - {"0", "1"}
    if are_counts and re.search("obs|hours", alphanumeric(heading)):
        return np.full(len(table), _VALID)
    # A column of AQS null codes or of reasons holds nothing but grounds to drop a row.
    any_mark_drops = kind == "invalid" and (
        is_chosen or re.search("null|reason", alphanumeric(heading))
    )
    # Where only valid rows are ticked, an empty cell may mean no as well as not checked.
    only_ticks = kind == "valid" and answers & set(YES_CELLS) and answers.isdisjoint(NO_CELLS)
    # A key in the heading, as in "Valid (0=yes)", may turn the usual meaning round.
    is_yes_or_no = kind != "quality" and (is_chosen or "=" not in heading)

    has_aqs_codes = "qualifier" in alphanumeric(heading)

    def verdict(text: str) -> int:
        if is_missing(text):
            return _UNKNOWN if only_ticks else _VALID
        codes = _aqs_codes(text) if has_aqs_codes else []
        if (len(codes) == 1 and _has_event_code(text)) or GOOD.fullmatch(alphanumeric(text)):
            return _VALID
        if (codes and has_null_code(text)) or BAD.fullmatch(alphanumeric(text)):
            return _INVALID
        are_known = from_epa or " - " in text or all(map(_STANDING_QUALIFIER.fullmatch, codes))
        if codes and are_known and kind == "quality":
            return _VALID
        if is_yes_or_no and text.lower() in YES_CELLS:
            return _VALID if kind == "valid" else _INVALID
        if is_yes_or_no and text.lower() in NO_CELLS:
            return _INVALID if kind == "valid" else _VALID
        return _INVALID if any_mark_drops else _UNKNOWN

    return column.map(verdict, np.int8)
