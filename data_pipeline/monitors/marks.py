"""Columns that say whether a row's value may be used. A mark of unknown meaning is refused."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from data_pipeline.notes import Tally, first_few
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.cells import NO_CELLS, YES_CELLS, is_missing
from data_pipeline.tables.specs import (
    Choices,
    ColumnSpec,
    column_flag,
    is_named,
    named_columns,
    plain,
    words_in,
)
from data_pipeline.tables.table import UserTable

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
"""The marks, as `plain` spells them, that let a value stand, and those that drop it."""
IGNORE = "ignore"
"""The role for a column that the user says has no marks."""
MARKS_ADVICE = (
    "If every mark other than 0, no or valid means invalid, give "
    f"{column_flag('invalid')}; if 1 or yes means valid and 0 or no invalid, --column valid=NAME; "
    "if it has words such as invalid, --column quality=NAME; and if it does not say which values "
    "are valid, --column ignore=NAME."
)
_QUALITY = "flag(s|ged)?|q[acf]|quality|status|qualifiers?|validat(ed|ion)"
ROLES = {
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
    r"|sensor|indicator|mark(er)?|codes?|desc(ription)?|check|control|\d"
)
"""Words of a heading that leave it about the values. Any other, as in tmax_flag, does not."""
_EVENT_QUALIFIER = "[IR][A-Z]"
"""AQS's codes for fires and other events, whose values stand."""
_MEASUREMENTS = re.compile(
    "o3|ozone|pm|pm25|pm10|no[2xy]|so2|co|temp(erature)?|tm(ax|in|mx|mn)|rh|humidity|wind|w[sd]"
    "|weather|met|smoke"
)
_ALIASES = {"ozone": "o3 mda8", "pm25": "pm", "pm10": "pm"}


def mark_columns(
    header: Sequence[str], value: str, pollutant: Pollutant, chosen: Mapping[str, str]
) -> list[ColumnSpec]:
    """A role for each column of marks on the values, whose heading is `value`.

    Several columns may play one role, and are numbered: "quality", "quality 2".
    """
    value_words = map(plain, [value, *words_in(value), *_pollutant_words(pollutant)])
    fillers = "|".join([_FILLERS, _QUALITY, *filter(None, value_words)])
    chosen_roles = [
        role for role in (*ROLES, IGNORE) if named_columns(header, chosen.get(role))
    ]
    columns = [ColumnSpec(role, "") for role in chosen_roles]
    counts = Counter(chosen_roles)
    for heading in dict.fromkeys(header):
        if heading == value or is_of_another_measurement(heading, pollutant):
            continue
        for role, keyword in ROLES.items():
            if is_named(heading, f"({fillers})*({keyword})({fillers})*"):
                counts[role] += 1
                numbered = f"{role} {counts[role]}".removesuffix(" 1")
                spellings = f"{plain(heading)}|{plain(heading.removeprefix('Data.'))}"
                columns.append(ColumnSpec(numbered, spellings))
                break
    return columns


def valid_rows(table: UserTable, chosen: Choices, tally: Tally) -> UserTable:
    """The rows that no column marks as invalid."""
    verdicts = {
        role: _verdicts(table, role, chosen)
        for role in table.headings
        if role.split()[0] in ROLES
    }
    valid = np.ones(len(table), bool)
    for role, verdict in verdicts.items():
        marked = valid & (verdict == "invalid")
        tally.drop(INVALID, marked.sum(), table.show(marked.argmax(), role))
        valid &= ~marked
    for role, verdict in verdicts.items():
        unknown = valid & (verdict == "unknown") & ~table.text("value").missing()
        marks = table.text(role).select(unknown).texts
        if len(table.text(role).texts) > 1:
            doubt = f"Cannot tell whether the rows marked {first_few(map(repr, marks))} are valid."
            table.refuse(unknown, f"{doubt} {MARKS_ADVICE}", role)
        elif marks:
            tally.readings.append(
                f"Every row of {table.name} has {marks[0]!r} in {table.headings[role]!r}, which "
                "therefore marks none as invalid."
            )
    return table.select(valid)


def is_of_another_measurement(heading: str, pollutant: Pollutant) -> bool:
    """Whether a heading names weather or another pollutant, and not this one."""
    words = words_in(heading)
    names_a_measurement = any(map(_MEASUREMENTS.fullmatch, words))
    return names_a_measurement and _pollutant_words(pollutant).isdisjoint(words)


def _pollutant_words(pollutant: Pollutant) -> set[str]:
    aliases = _ALIASES.get(pollutant.name, "").split()
    return {plain(pollutant.name), plain(pollutant.label), *aliases}


def _verdicts(table: UserTable, role: str, chosen: Choices) -> np.ndarray:
    """Whether each row is "valid", "invalid" or "unknown" by one column."""
    kind = role.split()[0]
    column = table.text(role)
    heading = table.headings[role]
    is_chosen = table.is_chosen(role, chosen)
    answers = {text.lower() for text in column.texts if text}

    # A column such as "Valid obs" may count hours, and then marks nothing.
    are_counts = all(map(str.isdigit, answers)) and answers - {"0", "1"}
    if are_counts and re.search("obs|hours", plain(heading)):
        return np.full(len(table), "valid")
    # A column of AQS null codes or of reasons holds nothing but grounds to drop a row.
    any_mark_drops = kind == "invalid" and (
        is_chosen or re.search("null|reason", plain(heading))
    )
    # Where only valid rows are ticked, an empty cell may mean no as well as not checked.
    only_ticks = (
        kind == "valid" and answers & set(YES_CELLS) and answers.isdisjoint(NO_CELLS)
    )
    # A key in the heading, as in "Valid (0=yes)", may turn the usual meaning round.
    is_yes_or_no = kind != "quality" and (is_chosen or "=" not in heading)

    def verdict(text: str) -> str:
        if is_missing(text):
            return "unknown" if only_ticks else "valid"
        is_event = "qualifier" in plain(heading) and re.fullmatch(
            _EVENT_QUALIFIER, text
        )
        if is_event or GOOD.fullmatch(plain(text)):
            return "valid"
        if BAD.fullmatch(plain(text)):
            return "invalid"
        if is_yes_or_no and text.lower() in YES_CELLS:
            return kind
        if is_yes_or_no and text.lower() in NO_CELLS:
            return "invalid" if kind == "valid" else "valid"
        return "invalid" if any_mark_drops else "unknown"

    return column.map(verdict)
