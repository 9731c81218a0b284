"""Columns that say whether a row's value may be used. A mark of unknown meaning is refused."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from data_pipeline.errors import FileError
from data_pipeline.notes import Tally, some
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.cells import Column, is_missing
from data_pipeline.tables.specs import ColumnSpec, column_flag, named_columns, plain
from data_pipeline.tables.table import UserTable

INVALID = "marked as invalid"
_TRUE = ("1", "1.0", "true", "t", "yes", "y", "x")
_FALSE = ("0", "0.0", "false", "f", "no", "n")
GOOD = re.compile(
    "valid(ated)?|good|ok(ay)?|pass(ed)?|final|accepted|approved|verified|normal|provisional"
    "|preliminary|(un)?certified|(in)?active|closed|(non)?attainment|exceedance|smoke|wildfire"
    "|moderate|(very)?unhealthy.*|hazardous"
)
BAD = re.compile(
    "(invalid|notvalid|reject|void|malfunction|fault).*|(bad|suspect)(data|value|reading)?"
    "|(q[ac])?fail(s|ed|ure)?(q[ac])?|calibration|maintenance|error|missing|donotuse"
)
_EVENT_QUALIFIER = re.compile("[IR][A-Z]")
"""AQS's codes for fires and other events, whose values stand."""
IGNORE = "ignore"
SETTLE = (
    "If every mark other than 0, no or valid means invalid, give "
    f"{column_flag('invalid')}; if 1 or yes means valid and 0 or no invalid, --column valid=NAME; "
    f"if it has words such as invalid, --column quality=NAME; and if it does not say which values "
    f"are valid, --column {IGNORE}=NAME."
)
_QUALITY = "flag(s|ged)?|q[acf]|quality|status|qualifiers?|validat(ed|ion)"
_HEADINGS = {
    "invalid": (
        ".*invalid(ated)?(reason)?|not(valid|ok)|null(ed)?|bad|rejected|reject|void(ed)?|suspect"
        "|excluded?|omit|drop|discard(ed)?|removed?|outlier|fault[sy]?|fail(ed)?"
        "|malfunction|error(flag|code)"
    ),
    "valid": "valid(ity)?|good|ok|pass(ed)?|usable|accepted|keep|use|included?",
    "quality": f"{_QUALITY}|missing|calibration|maintenance",
}
ROLES = tuple(_HEADINGS)
_FILLERS = (
    "is|data|value|sample|obs(ervation)?|daily|day|reading|result|measurement|record|aqs|epa"
    "|conc(entration)?|max|mean|avg|(8|24)h(r|our)?|pp[bm]|ugm3|instrument|monitor|analy[sz]er"
    r"|sensor|indicator|mark(er)?|codes?|desc(ription)?|check|control|\d"
)
"""Words of a heading that leave it about the values. Any other, as in tmax_flag, does not."""
_VERDICT_HEADING = re.compile(
    r"\b((in)?valid\w*|(ex|in)clu[ds]\w*|(un)?usable|use|ignored?|approved|reject\w*|pass\w*"
    r"|fail\w*|q[ac]|qual\w*|flg|deleted|errors?|suspicious|questionable)\b"
)
_OTHER_MEASUREMENTS = re.compile(
    "o3|ozone|pm|pm25|pm10|no[2xy]|so2|co|temp(erature)?|tm(ax|in|mx|mn)|rh|humidity|wind|w[sd]"
    "|weather|met|smoke"
)


def mark_columns(
    header: Sequence[str], value: str, pollutant: Pollutant, chosen: Mapping[str, str]
) -> list[ColumnSpec]:
    """A role for each column of marks on the values, whose heading is `value`.

    Several columns may play one role, and are numbered: "quality", "quality 2".
    """
    names = [plain(value), *map(plain, words_in(value)), *_own_words(pollutant)]
    fillers = f"({'|'.join([_FILLERS, _QUALITY, *filter(None, names)])})*"
    columns = [
        ColumnSpec(role, "") for role in (*ROLES, IGNORE) if named_columns(header, chosen.get(role))
    ]
    counts = Counter(column.role for column in columns)
    for heading in dict.fromkeys(header):
        if heading == value or is_of_another_measurement(heading, pollutant):
            continue
        for role, core in _HEADINGS.items():
            if ColumnSpec(role, f"{fillers}({core}){fillers}").unit_in(heading) is not None:
                counts[role] += 1
                numbered = role if counts[role] == 1 else f"{role} {counts[role]}"
                spellings = f"{plain(heading)}|{plain(heading.removeprefix('Data.'))}"
                columns.append(ColumnSpec(numbered, spellings))
                break
    return columns


def may_hold_marks(heading: str, cells: Column) -> bool:
    """Whether a column that has no role seems, by its heading and cells, to pass a verdict."""
    if not _VERDICT_HEADING.search(" ".join(words_in(heading))) or len(cells.texts) < 2:
        return False
    given = [text for text in cells.texts if not is_missing(text)]
    return all(text.lower() in _TRUE + _FALSE or re.fullmatch("[A-Z]{1,3}", text) for text in given)


def words_in(text: str) -> list[str]:
    """The words of a heading or a cell, in lower case.

    >>> words_in("PM2.5_qcFlag (final)")
    ['pm25', 'qc', 'flag', 'final']
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"2[._]5", "25", text))
    return re.findall(r"[^\W_]+", spaced.lower())


def _own_words(pollutant: Pollutant) -> list[str]:
    aliases = {"ozone": ["o3", "mda8"], "pm25": ["pm"], "pm10": ["pm"]}
    return [plain(pollutant.name), plain(pollutant.label), *aliases.get(pollutant.name, [])]


def is_of_another_measurement(heading: str, pollutant: Pollutant) -> bool:
    """Whether a heading names weather or another pollutant, and not this one."""
    words = words_in(heading)
    if set(words) & set(_own_words(pollutant)):
        return False
    return any(_OTHER_MEASUREMENTS.fullmatch(word) for word in words)


def valid_rows(table: UserTable, chosen: Mapping[str, str], tally: Tally) -> UserTable:
    """The rows that no column marks as invalid."""
    roles = [role for role in table.headings if role.split()[0] in ROLES]
    if not roles:
        return table
    verdicts = {role: _verdicts(table, role, chosen) for role in roles}
    invalid = np.zeros(len(table), bool)
    for role in roles:
        marked = (verdicts[role] == "invalid") & ~invalid
        if marked.any():
            tally.drop(INVALID, marked.sum(), table.show(marked.argmax(), role))
        invalid |= marked
    in_use = ~invalid & ~table.text("value").missing()
    for role in roles:
        unknown = in_use & (verdicts[role] == "unknown")
        if not unknown.any():
            continue
        marks = table.text(role).select(unknown).texts
        if len(table.text(role).texts) == 1:
            tally.readings.append(
                f"Every row of {table.name} has {marks[0]!r} in {table.headings[role]!r}, which "
                "therefore marks none as invalid."
            )
            continue
        raise FileError(
            f"{table.show(unknown.argmax(), role)}. Cannot tell whether the rows marked "
            f"{some(map(repr, marks))} are valid. {SETTLE}"
        )
    return table.select(~invalid)


def _verdicts(table: UserTable, role: str, chosen: Mapping[str, str]) -> np.ndarray:
    """Whether each row is "valid", "invalid" or "unknown" by one column."""
    kind = role.split()[0]
    column = table.text(role)
    # A column of AQS null codes or of reasons holds nothing but grounds to drop a row.
    lists_reasons = bool(re.search("null|reason", plain(table.headings[role])))
    any_mark_drops = kind == "invalid" and (lists_reasons or table.is_chosen(role, chosen))
    # Where only valid rows are ticked, an empty cell may mean no as well as not checked.
    answers = {text.lower() for text in column.texts}
    only_ticks = kind == "valid" and answers & set(_TRUE) and not answers & set(_FALSE)
    heading = table.headings[role]
    of_aqs = "qualifier" in plain(heading)
    # A key in the heading, as in "Valid (0=yes)", may turn the usual meaning round.
    is_yes_or_no = kind != "quality" and ("=" not in heading or table.is_chosen(role, chosen))
    counts_hours = re.search("obs|hours", plain(heading)) and answers - {*_TRUE, *_FALSE, ""}
    if counts_hours and all(text.isdigit() for text in answers if text):
        return np.full(len(table), "valid")

    def verdict(text: str) -> str:
        if is_missing(text):
            return "unknown" if only_ticks else "valid"
        if GOOD.fullmatch(plain(text)) or (of_aqs and _EVENT_QUALIFIER.fullmatch(text)):
            return "valid"
        if BAD.fullmatch(plain(text)):
            return "invalid"
        if is_yes_or_no and text.lower() in _TRUE:
            return kind
        if is_yes_or_no and text.lower() in _FALSE:
            return "invalid" if kind == "valid" else "valid"
        return "invalid" if any_mark_drops else "unknown"

    return column.map(verdict, object)
