"""Columns of cells, and reading numbers, codes and dates from them as people save them.

Whether the day or the month comes first in a date is never guessed.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Container, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError, SettingsError
from data_pipeline.tables.specs import alphanumeric

MISSING = {"", ".", "-", "--", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>"}
YES_WORDS = ("true", "yes", "y")
NO_WORDS = ("false", "no", "n")
"""These may also stand in a column of numbers, where a T could be a trace of rain."""
YES_CELLS = (*YES_WORDS, "t", "x", "1", "1.0")
NO_CELLS = (*NO_WORDS, "f", "0", "0.0")
"""Every way to answer in a column of yes and no, in lower case."""
ALL_ROWS = slice(None)
_WITH_THOUSANDS = {
    ".": re.compile(r"-?[1-9]\d{0,2}([,' \u202f]\d{3})+(\.\d*)?"),
    ",": re.compile(r"-?[1-9]\d{0,2}([.' \u202f]\d{3})+(,\d*)?"),
}
"""A number whose thousands are marked, by its decimal mark."""

EXCEL_EPOCH = np.datetime64("1899-12-30")
TIME_OF_DAY = re.compile(r"(?:T|,?\s+)\d{1,2}:\d\d.*$")
_UTC = r"(?i)(z|utc|gmt|\+00(:?00)?)$"
_BEFORE_FOUR = r"(?i)\D*0?[0-3]:(?!.*pm)"
_MIDNIGHT = r"(?i)\D*(0?0:00|12:00.*am)"
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/. ]+(\d\d?)[-/. ]+(\d\d?)|(\d\d)(\d\d)(?:\.0)?)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)")
_EXCEL_SERIAL = re.compile(r"([2-6]\d{4})(?:[.,]\d+)?")
FEWEST_MONTHS = 10
_MONTH = r"(\d\d?|[A-Za-z]{3,9}\.?)"
_PERIODS = {
    "yearly": re.compile(r"(19|20)\d\d(\.0)?"),
    "monthly": re.compile(
        rf"(19|20)\d\d[-/. M]?{_MONTH}|{_MONTH}[-/. ](19|20)\d\d|[A-Za-z]{{3}}-\d\d"
    ),
}
_SHORT_MONTH_FORMATS = ("%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%Y %b %d")
_LONG_MONTH_FORMATS = ("%d %B %Y", "%d %B %y", "%B %d %Y", "%B %d %y", "%Y %B %d")


@dataclass(frozen=True)
class Column:
    """Cells as codes into their distinct values, so that each is interpreted once."""

    distinct: list[str] | np.ndarray
    """Texts, or the numbers of a DataFrame's numeric column."""
    codes: np.ndarray

    @classmethod
    def of(cls, cells: pd.Series) -> "Column":
        """From a DataFrame's column."""
        try:
            codes, values = pd.factorize(cells)
        except (TypeError, NotImplementedError):  # lists or the like
            codes, values = pd.factorize(cells.map(str))
        distinct = values.to_numpy()
        # A gap takes the value that is appended below.
        codes[codes < 0] = len(distinct)
        if distinct.dtype.kind not in "iuf":
            texts = [decoded(cell) if isinstance(cell, bytes) else str(cell) for cell in distinct]
            return cls([*map(tidy, texts), ""], codes).select(ALL_ROWS)
        if cells.hasnans:
            # A NaN of this type widens no float32 column.
            distinct = np.append(distinct, np.float32("nan"))
        return cls(distinct, codes)

    @classmethod
    def combining(cls, parts: list["Column"], combine: Callable[..., str]) -> "Column":
        """From the cells of several columns, calling `combine` once for each distinct row."""
        codes, first_rows = distinct_rows([part.codes for part in parts])
        return cls([combine(*(part.text(row) for part in parts)) for row in first_rows], codes)

    @property
    def is_numeric(self) -> bool:
        """Whether the cells came as numbers, so that none needs parsing."""
        return isinstance(self.distinct, np.ndarray)

    @cached_property
    def texts(self) -> list[str]:
        """The distinct cells as text."""
        if isinstance(self.distinct, list):
            return self.distinct
        return ["" if text == "nan" else text for text in self.distinct.astype(str).tolist()]

    @property
    def labels(self) -> list[str]:
        """The distinct cells that have a value, as text."""
        return [text for text in self.texts if not is_missing(text)]

    def text(self, row: Any) -> str:
        """One cell."""
        return self.texts[self.codes[row]]

    def map(self, function: Callable[[str], Any] = str, dtype: Any = object) -> np.ndarray:
        """`function` of every cell, which by default is its text."""
        results = np.array([*map(function, self.texts)], dtype)
        if dtype is not object and len(np.unique(results)) == 1:
            return np.full(len(self.codes), results[0])  # ten times quicker
        return results.take(self.codes)

    def numbers(self, parse: Callable[[str], float]) -> np.ndarray:
        """Every cell as a finite number or NaN."""
        if isinstance(self.distinct, list):
            return self.map(parse, float)
        # Going through text keeps a float32 0.07 from becoming 0.07000000029802322.
        exact = self.distinct.astype(str) if self.distinct.dtype == "f4" else self.distinct
        values = exact.astype(float)
        values[np.isinf(values)] = np.nan
        return values.take(self.codes)

    def filled(self) -> np.ndarray:
        """Whether each cell holds anything at all."""
        return ~self.missing() if self.is_numeric else self.map(bool, bool)

    def missing(self, words: Container[str] = ()) -> np.ndarray:
        """Whether each cell says that it has no value, in the usual ways or in one of `words`."""
        if self.is_numeric:
            return np.isnan(self.distinct).take(self.codes)
        return self.map(lambda text: is_missing(text, words), bool)

    def select(self, rows: Any) -> "Column":
        """The rows of a mask, a slice or a list of positions, with only the values they use."""
        codes = self.codes[rows]
        used = np.zeros(len(self.distinct), bool)
        used[codes] = True
        codes = (np.cumsum(used, dtype=np.int32) - 1).take(codes)
        if isinstance(self.distinct, list):
            return Column([*compress(self.distinct, used)], codes)
        return Column(self.distinct[used], codes)

    def merged(self) -> "Column":
        """The same cells, with one code for each text."""
        codes, texts = pd.factorize(np.array(self.texts, object))
        if len(texts) == len(codes):
            return self
        return Column(list(texts), codes.astype(np.int32).take(self.codes))


def distinct_rows(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Number the rows of some columns of integers, so that equal rows have one number.

    With the numbers comes the first row that has each.

    >>> distinct_rows([np.array([5, 5, 7, 5]), np.array([0, 0, 0, 0])])
    (array([0, 0, 1, 0], dtype=int32), array([0, 2]))
    """
    # In a long table most rows repeat the one before, and only the others need looking up.
    is_new = np.zeros(len(columns[0]), bool)
    is_new[:1] = True
    for column in columns:
        is_new[1:] |= column[1:] != column[:-1]
    starts = np.flatnonzero(is_new)
    key = np.zeros(len(starts), np.int64)
    for column in columns:
        part = column[starts].astype(np.int64)
        part -= part.min(initial=0)
        size = int(part.max(initial=0)) + 1
        if int(key.max(initial=0)) * size >= 2**62:
            key = pd.factorize(key)[0]
        key = key * size + part
    numbers = pd.factorize(key)[0].astype(np.int32)
    is_first = np.diff(np.maximum.accumulate(numbers), prepend=-1) > 0
    return numbers.repeat(np.diff(starts, append=len(is_new))), starts[is_first]


def decoded(data: bytes) -> str:
    r"""Bytes as UTF-8 text. Any other byte is spelled out, so that different names stay different.

    >>> print(decoded("Peña".encode()), decoded("Peña".encode("latin-1")))
    Peña Pe\xf1a
    """
    return data.decode("utf-8-sig", errors="backslashreplace")


@lru_cache(2**14)
def tidy(cell: str) -> str:
    """A cell without padding, or the marks that make a spreadsheet keep it as text."""
    text = unicodedata.normalize("NFC", cell).replace("\xa0", " ")
    text = text.strip().strip("\u200b\ufeff\x1a\0")
    return re.sub(r'^=(?="|[-+]?[\d.]+$)', "", text).strip("\"'").strip()


def is_missing(text: str, words: Container[str] = ()) -> bool:
    """Whether a cell says that it has no value, in the usual ways or in one of `words`."""
    return text.lower() in MISSING or text.lower() in words


def as_answer(text: str) -> str:
    """A cell without case or punctuation, to be looked up in YES_CELLS and NO_CELLS.

    >>> [as_answer(text) for text in ("Yes!", "1,0", "10")]
    ['yes', '1', '10']
    """
    return alphanumeric(re.sub(r"[.,]0$", "", text))


def decimal_mark(texts: list[str], is_angle: bool = False) -> str:
    """The decimal mark, if some number fits only one of the two. An angle has no thousands.

    >>> decimal_mark(["1,234", "2,5"]), decimal_mark(["1,234"]), decimal_mark(["1.234.567"])
    (',', '', ',')
    """

    def fits(text: str, mark: str) -> object:
        has_thousands = not is_angle and _WITH_THOUSANDS[mark].fullmatch(text)
        return has_thousands or re.fullmatch(rf"[-+−]?\d*[{mark}]\d+([eE][-+]?\d+)?", text)

    for mark, other in (".,", ",."):
        if any(fits(text, mark) and not fits(text, other) for text in texts):
            return mark
    return ""


def number(text: str, decimal: str = ".") -> float:
    """A finite number, or NaN. `decimal` settles what 1,234 and 1.234 mean.

    >>> number("0,041"), number("1,234"), number("1,234", decimal=","), number("−3")
    (0.041, 1234.0, 1.234, -3.0)
    """
    text = unicodedata.normalize("NFKC", text).replace("−", "-").removesuffix("%").strip()
    # Accountants write −3 as (3) or 3-.
    text = re.sub(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2", text)
    if _WITH_THOUSANDS[decimal].fullmatch(text):
        text = re.sub(rf"[^-\d{decimal}]", "", text)
    try:
        # Python would read 1_0 as 10.
        value = float(text.replace(",", ".").replace("_", "?"))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


@lru_cache(2**13)
def degrees(text: str) -> float:
    """A latitude or longitude, or NaN.

    >>> degrees("81,191° W")
    -81.191
    """
    value = number(text.replace(",", ".").rstrip("°NSEW "))
    return -abs(value) if text.endswith(("S", "W")) else value


@lru_cache(2**12)
def digits(text: str, width: int) -> str:
    """A numeric code with its leading zeros back, or "" if it is not one.

    >>> digits("3.0", 3), digits("44,201", 5), digits("x", 3)
    ('003', '44201', '')
    """
    text = re.sub(r"^\d{7}US", "", text)  # as in the Census Bureau's 0500000US01001
    value = number(text, "," if re.fullmatch(r"\d{1,3}(\.\d{3})+", text) else ".")
    return f"{int(value):0{width}d}" if 0 <= value < 10**width and value.is_integer() else ""


def site_id(text: str) -> str:
    """A site's name or code without a spreadsheet's spelling; "" for a missing or ruined one.

    >>> site_id("10,030,010"), site_id("1-3-10"), site_id("Roof"), site_id("3.7E+08")
    ('10030010', '010030010', 'Roof', '')
    """
    if parts := re.fullmatch(r"(\d\d?|CC)-(\d{1,3})-(\d{1,4})", text):
        return "{:0>2}{:0>3}{:0>4}".format(*parts.groups())
    if parts := re.fullmatch(r"\d[.,]?(\d*)[eE]\+(\d+)", text):
        has_every_digit = len(parts[1]) >= int(parts[2])
        return digits(text, 9).lstrip("0") if has_every_digit else ""
    # AirNow puts the country's code, 840, in front.
    if parts := re.fullmatch(r"(?:840(?=\d{9}))?(\d{8,9}|\d{2,3}(?:\D\d{3}){2})([.,]0+)?", text):
        return re.sub(r"\D", "", parts[1])
    return "" if is_missing(text) else re.sub(r"^(\d+)\.0$", r"\1", text)


def known_site(site: str, known: Collection[str]) -> str:
    """A site as `known` spells it, if only case or an AQS code's leading zero sets them apart.

    >>> known_site("10030010", {"010030010"}), known_site("20240001", {"20240001"})
    ('010030010', '20240001')
    """
    padded = re.sub(r"^(\d{8})$", r"0\1", site)
    if site in known or site.isdigit():
        return padded if site not in known and padded in known else site
    alike = [name for name in known if name.casefold() == site.casefold()]
    return alike[0] if len(alike) == 1 else site


def check_date_order(order: str | None) -> None:
    """Refuse an order that is not one of the two."""
    if order not in (None, "mdy", "dmy"):
        raise SettingsError(f"Unknown date order {order!r}. Use mdy (month first) or dmy.")


def read_dates(
    column: Column, order: str | None, where: Callable[[Any], str], *, month_first: bool = False
) -> np.ndarray:
    """`distinct_dates` for each cell."""
    return distinct_dates(column, order, where, month_first=month_first)[column.codes]


def distinct_dates(
    column: Column, order: str | None, where: Callable[[Any], str], *, month_first: bool = False
) -> np.ndarray:
    """Each distinct cell as datetime64[D], NaT if unreadable. `where` names a row for a message.

    The column's own evidence decides the order, then `order`. `month_first` says that the
    file's source writes the month first, which is believed if it also packs the dates closer.
    """

    def show(among: np.ndarray) -> str:
        row = among[column.codes].argmax()
        return f"{column.text(row)!r} ({where(row)})"

    texts = [TIME_OF_DAY.sub("", text) for text in column.texts]
    unambiguous = _unambiguous_dates(texts)
    year_last = _with_hyphens(texts, _YEAR_LAST)
    mdy = _parse(year_last, "%m-%d-%Y", "%m-%d-%y")
    dmy = _parse(year_last, "%d-%m-%Y", "%d-%m-%y")
    is_unambiguous, fits_mdy, fits_dmy = ~np.isnat([unambiguous, mdy, dmy])
    only_mdy = fits_mdy & ~fits_dmy
    only_dmy = fits_dmy & ~fits_mdy
    fits_both = fits_mdy & fits_dmy

    if not fits_both.any() and _is_half_converted(unambiguous, np.fmin(mdy, dmy)):
        raise FileError(
            f"Days 1 to 12 are spelled like {show(is_unambiguous)} and later days like "
            f"{show(only_mdy | only_dmy)}: a spreadsheet has probably swapped day and month in the "
            "former. Use the original file, or import its dates again as text."
        )
    if only_mdy.any() != only_dmy.any():
        order = "mdy" if only_mdy.any() else "dmy"
    if not order and only_mdy.any():
        raise FileError(
            f"The dates mix two orders: {show(only_mdy)} has the month first and "
            f"{show(only_dmy)} the day. Correct them, or choose with --date-order mdy or dmy "
            "(date_order= in Python)."
        )
    differ = fits_both & (mdy != dmy)
    in_doubt = not order and differ.any()
    if in_doubt and not (month_first and np.ptp(mdy[fits_both]) < np.ptp(dmy[fits_both])):
        raise FileError(
            f"The date {show(differ)} is ambiguous: nothing in the file shows whether the day or "
            "the month comes first.",
            "Pass --date-order mdy or --date-order dmy (date_order= in Python).",
        )
    ordered = dmy if order == "dmy" else mdy
    return np.where(is_unambiguous, unambiguous, ordered)


def longer_period(texts: list[str], dates: np.ndarray) -> str:
    """Whether a column's `texts`, read as `dates`, are "monthly" or "yearly"; "" if neither.

    >>> longer_period(["2020-01", "Feb 2020"], np.array(["NaT"], "datetime64[D]"))
    'monthly'
    """
    days = np.sort(pd.unique(dates[~np.isnat(dates)]))
    if len(days) >= FEWEST_MONTHS:
        steps = np.diff(days).astype(int)
        return "monthly" if steps.min() >= 28 and np.median(steps) <= 31 else ""
    for period, pattern in _PERIODS.items():
        if not len(days) and 2 * sum(bool(pattern.fullmatch(text)) for text in texts) > len(texts):
            return period
    return ""


def check_local(
    column: Column, heading: str, where: Callable[[Any], str], in_utc: bool = False
) -> None:
    """Refuse times in UTC that fall on the evening before, anywhere in the contiguous US.

    Midnight throughout is a date, and 04:00 to 08:00 is how programs write a local midnight.
    """
    all_utc = in_utc or re.search("(?i)utc|gmt", heading)
    times = ["".join(TIME_OF_DAY.findall(text)) for text in column.texts]
    early = [re.match(_BEFORE_FOUR, time) and (all_utc or re.search(_UTC, time)) for time in times]
    if any(early) and any(time and not re.match(_MIDNIGHT, time) for time in times):
        row = np.array(early, bool)[column.codes].argmax()
        raise FileError(
            f"The column {heading!r} is in UTC, and {column.text(row)!r} ({where(row)}) is the day "
            "before in local time. Give local dates, and say which column holds them with "
            "--column date=NAME (columns= in Python)."
        )


def _unambiguous_dates(texts: list[str]) -> np.ndarray:
    """The dates that have the year first, a month's name or Excel's serial number; else NaT."""
    dates = _parse(_with_hyphens(texts, _YEAR_FIRST), "%Y-%m-%d")
    for index, serial in enumerate(map(_EXCEL_SERIAL.fullmatch, texts)):
        if serial:
            dates[index] = EXCEL_EPOCH + int(serial[1])
    if not re.search("[A-Za-z]{3}", " ".join(texts)):
        return dates
    named = _parse([*map(_date_words, texts)], *_SHORT_MONTH_FORMATS, *_LONG_MONTH_FORMATS)
    return np.where(np.isnat(dates), named, dates)


def _date_words(text: str) -> str:
    """Day, month name and year, without a weekday, an ordinal's ending or punctuation."""
    text = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", "", text.lower())
    return " ".join(re.findall(r"[a-z]+|\d+", re.sub(r"sept\b", "sep", text)))


def _with_hyphens(texts: list[str], pattern: re.Pattern[str]) -> list[str]:
    """The three numbers of each text that fits the pattern, like 6-15-20; "" for any other."""
    matches = map(pattern.fullmatch, texts)
    return ["-".join(filter(None, match.groups())) if match else "" for match in matches]


def _parse(texts: list[str], *formats: str) -> np.ndarray:
    """Each text by the first format that makes it a date from 1900 to 2200; else NaT."""
    dates = np.full(len(texts), "NaT", "datetime64[D]")
    if any(texts):
        for form in formats:
            parsed = pd.to_datetime(texts, format=form, errors="coerce")
            fits = np.isnat(dates) & (parsed.year >= 1900) & (parsed.year <= 2200)
            dates[fits] = parsed[fits]
    return dates


def _is_half_converted(unambiguous: np.ndarray, year_last: np.ndarray) -> bool:
    """A spreadsheet set to the other order converts, swapped, just the days 1 to 12."""
    converted = pd.DatetimeIndex(unambiguous).dropna()
    months_left = set(pd.DatetimeIndex(year_last).dropna().month)
    return (
        len(converted) > 1
        and not months_left.isdisjoint(converted.day)
        and converted.day.max() <= 12
        and (len(months_left) == 12 or not months_left.issuperset(converted.month))
    )
