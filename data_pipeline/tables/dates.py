"""Dates as people and spreadsheets spell them. Day or month first is never guessed."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError, SettingsError
from data_pipeline.tables.cells import Column

DATE_ORDERS = ("mdy", "dmy")
EXCEL_EPOCH = np.datetime64("1899-12-30")
TIME_OF_DAY = re.compile(r"(?:T|,?\s+)\d{1,2}:\d\d.*$")
_UTC = re.compile(r"(?i)(z|utc|gmt|\+00(:?00)?)$")
_EVENING = re.compile(r"(?i)\D*0?[0-3]:(?!.*pm)")
_MIDNIGHT = re.compile(r"(?i)\D*(0?0:00|12:00.*am)")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/. ]+(\d\d?)[-/. ]+(\d\d?)|(\d\d)(\d\d)(?:\.0)?)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)")
_SERIAL = re.compile(r"([2-6]\d{4})(?:[.,]\d+)?")
_NAMED_FORMATS = [
    f"{first} {second} {third}"
    for month in ("%b", "%B")
    for first, second, third in [
        *(("%d", month, year) for year in ("%Y", "%y")),
        *((month, "%d", year) for year in ("%Y", "%y")),
        ("%Y", month, "%d"),
    ]
]


def check_date_order(order: str | None) -> None:
    """Refuse an order that is not one of the two."""
    if order is not None and order not in DATE_ORDERS:
        raise SettingsError(f"Unknown date order {order!r}. Use mdy (month first) or dmy.")


def read_dates(
    column: Column, order: str | None, where: Callable[[int], str], *, month_first: bool = False
) -> np.ndarray:
    """Each cell as datetime64[D], NaT if unreadable. `where` names a row for a message.

    The column's own evidence decides the order, then `order`. `month_first` says that the
    file's source writes the month first, which is believed if it also packs the dates closer.
    """
    texts = [TIME_OF_DAY.sub("", text) for text in column.texts]
    plain = _unambiguous(texts)
    readings = {name: _year_last(texts, name) for name in DATE_ORDERS}

    def show(among: np.ndarray) -> str:
        row = int(np.argmax(among[column.codes]))
        return f"{column.text(row)!r} ({where(row)})"

    _refuse_half_converted(plain, readings, show)
    chosen = readings[_choose_order(readings, order, month_first, show)]
    return np.where(np.isnat(plain), chosen, plain)[column.codes]


def check_local(
    column: Column, heading: str, where: Callable[[int], str], in_utc: bool = False
) -> None:
    """Refuse times in UTC that fall on the evening before, anywhere in the contiguous US.

    Midnight throughout is a date, and 04:00 to 08:00 is how programs write a local midnight.
    """
    in_utc = in_utc or bool(re.search("(?i)utc|gmt", heading))
    times = [time[0] if (time := TIME_OF_DAY.search(text)) else "" for text in column.texts]
    early = [bool(_EVENING.match(time) and (in_utc or _UTC.search(time))) for time in times]
    if any(early) and any(time and not _MIDNIGHT.match(time) for time in times):
        row = int(np.argmax(np.array(early)[column.codes]))
        raise FileError(
            f"The column {heading!r} is in UTC, and {column.text(row)!r} ({where(row)}) is the day "
            "before in local time. Give local dates, and say which column holds them with "
            "--column date=NAME (columns= in Python)."
        )


def _parse(texts: list[str], form: str) -> np.ndarray:
    if not any(texts):
        return np.full(len(texts), "NaT", "datetime64[D]")
    dates = pd.to_datetime(pd.Series(texts, dtype=object), format=form, errors="coerce")
    return dates.where(dates.dt.year.between(1900, 2200)).to_numpy().astype("datetime64[D]")


def _unambiguous(texts: list[str]) -> np.ndarray:
    found = (_YEAR_FIRST.fullmatch(text) for text in texts)
    dates = _parse(["-".join(filter(None, m.groups())) if m else "" for m in found], "%Y-%m-%d")
    for index in np.flatnonzero(np.isnat(dates)):
        if serial := _SERIAL.fullmatch(texts[index]):
            dates[index] = EXCEL_EPOCH + int(serial[1])
    if any(re.search("[A-Za-z]{3}", text) for text in texts):
        words = [_words(text) for text in texts]
        for form in _NAMED_FORMATS:
            dates = np.where(np.isnat(dates), _parse(words, form), dates)
    return dates


def _words(text: str) -> str:
    """Day, month name and year, without a weekday, an ordinal's ending or punctuation."""
    text = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", "", text.lower())
    return " ".join(re.findall(r"[a-z]+|\d+", re.sub(r"sept\b", "sep", text)))


def _year_last(texts: list[str], order: str) -> np.ndarray:
    month, day = (1, 2) if order == "mdy" else (2, 1)
    found = [_YEAR_LAST.fullmatch(text) for text in texts]
    return _parse([f"{_year(m[3])}-{m[month]}-{m[day]}" if m else "" for m in found], "%Y-%m-%d")


def _year(text: str) -> int:
    return int(text) + (0 if len(text) == 4 else 1900 if int(text) >= 69 else 2000)


def _choose_order(
    readings: dict[str, np.ndarray],
    order: str | None,
    month_first: bool,
    show: Callable[[np.ndarray], str],
) -> str:
    mdy, dmy = readings["mdy"], readings["dmy"]
    only_mdy, only_dmy = ~np.isnat(mdy) & np.isnat(dmy), np.isnat(mdy) & ~np.isnat(dmy)
    either = ~np.isnat(mdy) & ~np.isnat(dmy)
    if only_mdy.any() != only_dmy.any():
        return "mdy" if only_mdy.any() else "dmy"
    if order:
        return order
    if only_mdy.any():
        raise FileError(
            f"The dates mix two orders: {show(only_mdy)} has the month first and "
            f"{show(only_dmy)} the day. Correct them, or choose with --date-order mdy or dmy "
            "(date_order= in Python)."
        )
    differ = either & (mdy != dmy)
    if not differ.any() or (month_first and np.ptp(mdy[either]) < np.ptp(dmy[either])):
        return "mdy"
    raise FileError(
        f"The date {show(differ)} is ambiguous: nothing in the file shows whether the day or the "
        "month comes first. Pass --date-order mdy or --date-order dmy (date_order= in Python)."
    )


def _refuse_half_converted(
    plain: np.ndarray, readings: dict[str, np.ndarray], show: Callable[[np.ndarray], str]
) -> None:
    """A spreadsheet set to the other order converts, swapped, just the days 1 to 12."""
    mdy, dmy = ~np.isnat(readings["mdy"]), ~np.isnat(readings["dmy"])
    converted = pd.DatetimeIndex(plain[~np.isnat(plain)])
    if (mdy ^ dmy).any() and not (mdy & dmy).any() and len(converted) > 1:
        left = pd.DatetimeIndex(np.where(mdy, readings["mdy"], readings["dmy"])[mdy ^ dmy])
        if (
            converted.day.max() <= 12
            and set(converted.day) & set(left.month)
            and (set(converted.month) - set(left.month) or len(set(left.month)) == 12)
        ):
            raise FileError(
                f"Days 1 to 12 are spelled like {show(~np.isnat(plain))} and later days like "
                f"{show(mdy ^ dmy)}: a spreadsheet has probably swapped day and month in the "
                "former. Use the original file, or import its dates again as text."
            )
