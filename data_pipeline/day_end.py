"""When a day of weather ends, as a file declares it.

A day that ends in the morning holds the afternoon before. Its high, and its means, belong to the
day before its date. Its low comes at dawn, and belongs to the date itself.
"""

import re
from collections.abc import Iterable

from data_pipeline.covariates import COVARIATES, LOW
from data_pipeline.errors import FileError

MORNING = "morning"
MIDNIGHT = "midnight"
"""Also stands for the afternoon and the evening: the day's high has passed by then."""
DAY_ENDS = (MORNING, MIDNIGHT)
DAYTIME_VARIABLES = set(COVARIATES) - {LOW, "rmax"}
"""Those that belong to the afternoon. The low and the highest humidity come at dawn."""
LOCAL_MORNING = (3, 12)
UTC_MORNING = (10, 17)
"""The first and last hour of the morning, in the contiguous US."""
MOVED = "moved to the day before, since the day ends in the morning"
ADVICE = (
    "Give --weather-day-ends morning if each high is dated the morning after it, or "
    "--weather-day-ends midnight if it is dated its own day."
)

_CLOCK = (
    r"(?<![\d:/.-])(?P<hour>[01]?\d|2[0-4])(?::?(?P<minute>[0-5]\d))?(?::00|\.0)?(?![\d/-]|\.\d)"
    r" ?(?P<half>[ap]\.?m\b)?"
)
_TIME = rf"(?:(?P<word>morning|dawn|sunrise|midnight)|{_CLOCK})"
# Such as "24 hours ending at 1200 UTC", "read daily at 7 am" or "time of observation: 0700".
_DECLARATION = re.compile(
    r"(?:\b(?:days?|daily|hours?|hrs?|24 ?hr?s?|period)\b[^.;]{0,30}?\bend(?:s|ing)?"
    r"|\b(?:read|readings?|taken|observed) (?:daily )?(?=at |in the |each |every )"
    r"|\bobs(?:ervation)?\.? (?:time|hour)|\btime of obs(?:ervation)?)"
    rf"(?:[\s:=,]|at|in|the|early|each|every|local|about|is)*{_TIME}(?P<rest>[^.;]{{0,40}})"
)
_UTC = re.compile(r"\W*(utc|gmt|z)\b")
_REDATED = re.compile(r"\b(next|following|after|shifted|re-?dated)\b")
# Data sets whose days end in the morning, and morning hours that are mentioned in passing.
_MORNING_SOURCES = re.compile(
    r"(?<![a-z])(prism|nclimgrid|ncdd)(?![a-z])|(?<![\w:])12(:?00)? ?(utc|z)\b"
    r"|\b(days?|observ\w*|readings?|reset|24 ?h\w*)\b[^.;]{0,30}?"
    r"(?<![\d:/-])(0?[5-9](:[03]0)? ?am|0[5-9]:?[03]0)\b(?! to (1[3-9]|2\d))"
)
_OF_OTHER_THINGS = re.compile(
    r"precip|\brain|\bsnow|\b(retrieved|downloaded|accessed|created|generated|updated|last|first)\b"
)
_OF_TEMPERATURE = re.compile(r"temp|tmax|\bhighs?\b")


def day_end_at(time: str, in_utc: bool = False) -> str | None:
    """When a day ends that is read at this time; None if the text is not a time.

    >>> [day_end_at(time) for time in ("0700", "7:30 AM", "7 pm", "2400", "soon")]
    ['morning', 'morning', 'midnight', 'midnight', None]
    """
    if re.fullmatch(r"0\.\d+", time):  # a spreadsheet's share of a day
        time = f"{round(24 * float(time)):02d}00"
    time = time.lower()
    time = {"am": MORNING, "pm": MIDNIGHT}.get(time, time)
    match = re.search(rf"{_TIME}(?P<rest>.*)", time)
    return _day_end(match, in_utc) if match else None


def day_end_of(texts: Iterable[str], given: str | None, name: str) -> str | None:
    """What title lines or attributes declare, else what is `given`, else None.

    A file that leaves it open, but names a source whose days end in the morning, is refused.
    `name` is the file's, for that message.

    >>> day_end_of(["Day definition: 24 hours ending at 1200 UTC on the day shown"], None, "a.csv")
    'morning'
    """
    text = "; ".join(texts).lower().replace("_", " ").replace("a.m.", "am").replace("p.m.", "pm")
    # A rain gauge's hour, or the time of a download, says nothing about the temperatures.
    text = "; ".join(
        clause
        for clause in re.split(r"; |\. ", text)
        if _OF_TEMPERATURE.search(clause) or not _OF_OTHER_THINGS.search(clause)
    )
    declarations = list(filter(_is_time_of_day, _DECLARATION.finditer(text)))
    ends = set(map(_day_end, declarations))
    redated = any(_REDATED.search(declaration["rest"]) for declaration in declarations)
    if ends == {MIDNIGHT} or (ends == {MORNING} and not redated):
        return ends.pop()
    hint = declarations[0] if declarations else _MORNING_SOURCES.search(text)
    if hint and not given:
        raise FileError(
            f"{name} mentions {hint[0].strip()!r}, so its days may end in the morning, but it does "
            f"not say which day its highs belong to. {ADVICE}"
        )
    return given


def _day_end(time: re.Match[str], in_utc: bool = False) -> str:
    """MORNING or MIDNIGHT, for a match of `_TIME` and the `rest` of its clause."""
    if time["word"]:
        return MIDNIGHT if time["word"] == "midnight" else MORNING
    hour = int(time["hour"]) + int(time["minute"] or 0) / 60
    if time["half"]:
        hour %= 12
        if time["half"].startswith("p"):
            hour += 12
    first, last = UTC_MORNING if in_utc or _UTC.match(time["rest"]) else LOCAL_MORNING
    return MORNING if first <= hour <= last else MIDNIGHT


def _is_time_of_day(time: re.Match[str]) -> bool:
    """In prose a bare number is more often a day or a year, as in "period ending 7 July"."""
    starts_a_span = re.match(r" ?(to|through|-) ?(1[3-9]|2\d)", time["rest"])
    if starts_a_span:
        return False
    marked = time["word"] or time["half"] or _UTC.match(time["rest"])
    return bool(marked) or time["minute"] in ("00", "30")
