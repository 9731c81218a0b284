"""A table's dates and times of day as they are written: in one column or two, in any usual way.

Times are counted in minutes. Which clock they are on is a matter for `clocks`.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.hourly.rules import END, START
from data_pipeline.notes import first_few
from data_pipeline.tables.cells import Column, distinct_dates, distinct_rows
from data_pipeline.tables.specs import ColumnSpec, column_flag
from data_pipeline.tables.table import UserTable

HOUR = 60
DAY = 24 * HOUR
NO_TIME = -(2**30)
"""Stands for an unreadable date or time. Any sum with it is below `EARLIEST`."""
EARLIEST = NO_TIME // 2
ZONE_NAMES = r"local|l[sdp]?t|(local)?(standard|daylight)(time)?|[ecmp][sdp]?t|(utc|gmt)\d{1,4}"
"""How a heading may end. A bare UTC is left out, since a local time beside it comes first."""
_UNIT_OF_TIME = "(time|hour|hr)"
UTC_TIME = ColumnSpec(
    "utc_time", f"(date)?{_UNIT_OF_TIME}(stamp)?(utc|gmt)|(utc|gmt)(date)?{_UNIT_OF_TIME}"
)
TIME = ColumnSpec(
    "time",
    "timelocal|localtime|hourlocal|localhour",
    otherwise=(
        f"(sample|start|begin|local)?{_UNIT_OF_TIME}(ofday|start(ing)?|begin(ning)?)?"
        f"({ZONE_NAMES})?|hh(mm)?|hrmn|hb",
        f"(he|{_UNIT_OF_TIME}end(ing|ed)?|end(ing)?{_UNIT_OF_TIME})({ZONE_NAMES})?",
        UTC_TIME.names,
    ),
)
FEWEST_TIMES_A_DAY = 2.5
"""With fewer for each monitor or station, a table is not hourly."""
SERIES_TO_JUDGE = 50
ROWS_TO_JUDGE = 200_000
DRIFT_MINUTES = 5
_SERIES_ROLES = ("site", "state", "county", "number", "poc", "monitor")
_KIND_ROLES = ("pollutant", "parameter_code", "statistic", "duration")

_MARKED = re.compile(r"(?i)(.*?\d.*?)(?:T|,?\s+(?:at )?|[:_])(\d\d?(?::\d\d| ?[ap]\.?m\b|h).*)")
_COMPACT = re.compile(
    r"((?:19|20)\d\d(?:-\d\d-|\d\d)\d\d(?=[T _]\d|\d\d)|\d\d?/\d\d?/\d{2,4}(?= ))[T _]?(\d.*)"
)
_SERIAL = re.compile(r"([2-6]\d{4})([.,]\d+)")
_UNIX = re.compile(r"(1[0-8]\d{8}|9\d{8})(000)*(\.0)?")
_CLOCK = re.compile(
    r"(?i)(?P<hour>\d\d?)(?:[:h]?(?P<minute>[0-5]\d)(?::?(?P<second>[0-5]\d(?:[.,]\d+)?))?)?h?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?(?![\d:.,])\s*(?P<rest>.*)"
)
_CLOCK_WORDS = {"midnight": "0", "noon": "12"}
_NEXT_MIDNIGHT = re.compile(r"(1900-01-01[ T]|1 days?,? )0?0:00(:00)?")
"""What a spreadsheet's 24:00 becomes."""
_UNTIL = re.compile(r"(?:[-–]|to) ?(.*)")


@dataclass(frozen=True)
class WrittenTimes:
    """Each row's date and time of day, as text, and the headings that they stand under."""

    dates: Column
    clocks: Column
    headings: tuple[str, ...]

    @property
    def vary(self) -> bool:
        """Whether there is more than one time of day."""
        return len({_clock(text)[0] for text in self.clocks.texts} - {NO_TIME}) > 1


@dataclass(frozen=True)
class Stamps:
    """Each row's time on the table's own clock."""

    minutes: np.ndarray
    """Since 1970; below `EARLIEST` where unreadable."""
    zones: Column
    """Whatever follows the time, such as Z, -05:00 or EDT."""
    headings: tuple[str, ...]
    side: str | None
    """START or END, if the times themselves show which side of its hour each is."""


def written_times(table: UserTable) -> list[WrittenTimes]:
    """Each column of dates that has times of day too, or else the dates with each one of times."""
    dated = [_split(table.columns[at], heading) for at, heading, _ in table.matched["date"]]
    dates = max(dated, key=_days_in)

    def has_own_dates(times: WrittenTimes) -> bool:
        """A time alone is often saved with one arbitrary date."""
        return 2 * _days_in(times) > _days_in(dates)

    timed = [times for times in dated if times.vary and has_own_dates(times)]
    if timed:
        return timed
    clocks = []
    for at, heading, _ in table.matched.get("time", []):
        times = _split(table.columns[at], heading)
        if not has_own_dates(times):
            times = WrittenTimes(dates.dates, times.clocks, (*dates.headings, heading))
        clocks.append(times)
    return clocks or [dates]


def is_hourly(table: UserTable) -> bool:
    """Whether its monitors or stations have several times in a day."""
    return times_a_day(table) >= FEWEST_TIMES_A_DAY


def times_a_day(table: UserTable) -> float:
    """How many different times a monitor or station has on a date, on average."""
    times = written_times(table)[0]
    if not times.vary or not times.dates.labels:
        return 1
    roles = [*_SERIES_ROLES, *_KIND_ROLES]
    if "site" not in table and "number" not in table:
        roles += ["lat", "lon", "name"]
    series, _ = table.distinct_rows(roles)
    rows = series < SERIES_TO_JUDGE
    codes = [series[rows], times.dates.codes[rows], times.clocks.codes[rows]]
    return len(distinct_rows(codes)[1]) / len(distinct_rows(codes[:2])[1])


def read_stamps(table: UserTable) -> Stamps:
    """Each row's date and time. 24:00 is the next day's midnight."""
    times = _agreed(written_times(table), table.name)
    dates = distinct_dates(
        times.dates, table.date_order, table.where, month_first=table.month_first
    )
    days = np.where(np.isnat(dates), NO_TIME, dates.astype(np.int64) * DAY).astype(np.int32)
    texts = times.clocks.texts
    if len(times.headings) == 1 and times.vary:
        texts = [text or "0" for text in texts]  # R and Excel write midnight as a bare date.
    clocks, zones = map(list, zip(*map(_clock, texts), strict=True))

    side = None
    if _are_spans(clocks, zones):
        side = START
        zones = [""] * len(zones)
    elif _midnight_ends_the_day(times, clocks, table.name):
        clocks = [clock or DAY for clock in clocks]
    if DAY in clocks and 0 not in clocks:
        side = END
    minutes = days.take(times.dates.codes)
    minutes += _without_drift(np.array(clocks, np.int32)).take(times.clocks.codes)
    suffixes = Column(zones, times.clocks.codes).merged()
    is_beside_utc = table.headings.get("utc_time", times.headings[0]) not in times.headings
    if is_beside_utc and not side and suffixes.texts == [""]:
        suffixes = _offsets_from_utc(minutes, _minutes_of_day(table, "utc_time")) or suffixes
    return Stamps(minutes, suffixes, times.headings, side)


def written_dates(table: UserTable) -> np.ndarray:
    """Each row's date on the table's own clock, NaT where it or the time is unreadable."""
    stamps = read_stamps(table)
    days = ((stamps.minutes - (stamps.side == END)) // DAY).astype("datetime64[D]")
    return np.where(stamps.minutes > EARLIEST, days, np.datetime64("NaT"))


def spans_in_minutes(table: UserTable, stamps: Stamps) -> np.ndarray:
    """From each row's time to that in its column of ends, where it has one."""
    if "end" not in table or table.headings["end"] in stamps.headings:
        return np.array([], int)
    minutes = _minutes_of_day(table, "end")
    return (minutes - stamps.minutes)[(minutes >= 0) & (stamps.minutes > EARLIEST)] % DAY


def as_text(minutes: int) -> str:
    """A time, for a message.

    >>> as_text(90)
    '1970-01-01 01:30'
    """
    return str(np.datetime64(int(minutes), "m")).replace("T", " ")


def _minutes_of_day(table: UserTable, role: str) -> np.ndarray:
    clocks = _split(table.columns[table.matched[role][0].position], "").clocks
    return clocks.map(lambda text: _clock(text)[0], np.int32)


def _offsets_from_utc(minutes: np.ndarray, in_utc: np.ndarray) -> Column | None:
    """Each row's offset, as text, from its time of day in UTC; None if most lack that."""
    known = (in_utc >= 0) & (minutes > EARLIEST)
    if known.mean() < 0.5:
        return None
    hours_behind = pd.Series((in_utc - minutes + HOUR // 2) % DAY // HOUR).where(known)
    codes, distinct = pd.factorize(hours_behind.ffill().bfill())
    return Column([f"-{hours:.0f}" for hours in distinct], codes)


def _without_drift(clocks: np.ndarray) -> np.ndarray:
    """Times of day on the hour, if all are near it and some have reached it.

    A logger's clock wanders. But 13:59 throughout is the end of the hour from 13:00.

    >>> _without_drift(np.array([59, 121])).tolist(), _without_drift(np.array([59, 119])).tolist()
    ([60, 120], [59, 119])
    """
    past = (clocks + DRIFT_MINUTES) % HOUR - DRIFT_MINUTES
    latest = past[clocks >= 0].max(initial=-1)
    return np.where(clocks >= 0, clocks - past, clocks) if 0 <= latest <= DRIFT_MINUTES else clocks


def _days_in(times: WrittenTimes) -> int:
    """How many dates there are, but for those that programs give to a bare time."""
    return sum(not re.match(r"1899|1900|\d days?$", text) for text in times.dates.labels)


def _agreed(candidates: list[WrittenTimes], file: str) -> WrittenTimes:
    """The first of several columns of times, which must all give the same."""
    first, *others = candidates
    for other in others:
        clocks = [times.clocks.map(lambda text: _clock(text)[0], int) for times in (first, other)]
        if ((clocks[0] != clocks[1]) & (clocks[0] >= 0) & (clocks[1] >= 0)).any():
            role = "date" if len(first.headings) == 1 else "time"
            raise FileError(
                f"{file} has different times in {first.headings[-1]!r} and {other.headings[-1]!r}.",
                f"Say which to read with {column_flag(role)}.",
            )
    return first


def _split(column: Column, heading: str) -> WrittenTimes:
    """A column of dates, of times or of both."""
    texts = column.texts
    numbers = pd.to_numeric(pd.Series(texts, dtype=str).str.replace(",", "."), errors="coerce")
    if numbers.max() <= 1 and (numbers % 1 > 0).any():  # a spreadsheet's shares of a day
        parts = [("", _from_days(number)) for number in numbers]
    elif any(_NEXT_MIDNIGHT.fullmatch(text) for text in texts) and "01:00:00" in texts:
        parts = [_date_and_clock(_NEXT_MIDNIGHT.sub("24:00", text)) for text in texts]
    else:
        parts = [*map(_date_and_clock, texts)]
    dates = Column([date for date, _ in parts], column.codes).merged()
    clocks = Column([clock for _, clock in parts], column.codes).merged()
    return WrittenTimes(dates, clocks, (heading,))


def _date_and_clock(text: str) -> tuple[str, str]:
    """The two parts of a cell, of which either may be empty.

    >>> [_date_and_clock(text) for text in ("7/1/22 1 PM", "2022070113", "44743.5", "13:00")]
    [('7/1/22', '1 PM'), ('20220701', '13'), ('44743', '12:00'), ('', '13:00')]
    """
    if re.fullmatch(r"\d\d?[.,]\d+", text):
        return "", _from_days(float(text.replace(",", ".")) / 24)
    text = text.removesuffix(".0")
    is_clock = re.match(r"(?i)\d{1,4}(:|$| ?[ap]\.?m\b|h)|\d\d?(00)? ?- ?\d\d?(00|59)?$", text)
    if is_clock or text.lower() in _CLOCK_WORDS:
        return "", text
    if unix := _UNIX.fullmatch(text):
        time = datetime.fromtimestamp(int(unix[1]), UTC)
        return f"{time:%Y-%m-%d}", f"{time:%H:%M:%S}Z"
    if serial := _SERIAL.fullmatch(text):
        return serial[1], _from_days(float(serial[2].replace(",", ".")))
    parts = _MARKED.fullmatch(text) or _COMPACT.fullmatch(text)
    return (parts[1], parts[2]) if parts else (text, "")


def _from_days(days: float) -> str:
    return "" if np.isnan(days) else "{}:{:02d}".format(*divmod(round(days * DAY), HOUR))


@lru_cache(2**12)
def _clock(text: str) -> tuple[int, str]:
    """The nearest minute of the day, or NO_TIME, and whatever follows the time.

    >>> [_clock(text) for text in ("1300", "1:00 PM EST", "12:59:59.99Z", "12 AM")]
    [(780, ''), (780, 'EST'), (780, 'Z'), (0, '')]
    """
    match = _CLOCK.fullmatch(_CLOCK_WORDS.get(text.lower(), text))
    if not match:
        return NO_TIME, ""
    hour = int(match["hour"])
    if match["half"] and hour <= 12:
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    seconds = float((match["second"] or "0").replace(",", "."))
    # 13:59:59 is how the last moment of an hour is written, and stays in it.
    minutes = hour * HOUR + int(match["minute"] or 0) + (seconds > 30 and seconds != 59)
    return (minutes, match["rest"]) if minutes <= DAY else (NO_TIME, "")


def _are_spans(clocks: list[int], rests: list[str]) -> bool:
    """Whether every time goes on to its hour's end, as in 13:00-14:00, and not to its zone."""
    lengths = set()
    for clock, rest in zip(clocks, rests, strict=True):
        if clock != NO_TIME:
            until = _UNTIL.fullmatch(rest)
            lengths.add((_clock(until[1])[0] - clock) % DAY if until else 0)
    return bool(lengths) and lengths <= {HOUR - 1, HOUR}


def _midnight_ends_the_day(times: WrittenTimes, clocks: list[int], file: str) -> bool:
    """Whether 00:00 follows 23:00 under the same date, and so stands for 24:00.

    If 01:00 then follows under that date too, the date is on another clock, which is refused.
    """
    codes = [times.dates.codes[:ROWS_TO_JUDGE], times.clocks.codes[:ROWS_TO_JUDGE]]
    rows = distinct_rows(codes)[1]
    date = codes[0][rows]
    clock = np.array(clocks)[codes[1][rows]]
    is_in_order = np.count_nonzero(clock[1:] < clock[:-1]) < len(clock) / 10
    turns = np.flatnonzero((clock[:-2] == DAY - HOUR) & (clock[1:-1] == 0))
    same_date = date[turns] == date[turns + 1]
    if not is_in_order or same_date.sum() <= 0.9 * len(turns):
        return False
    if (date[turns] == date[turns + 2]).mean() > 0.5:
        raise FileError(
            f"In {file} the date does not change at midnight, so {first_few(times.headings)} are "
            "on different clocks. Give the date and the time on the same one."
        )
    return True
