"""Columns of text, and reading numbers and site codes from them as people save them."""

import math
import re
import unicodedata
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

MISSING = frozenset({"", ".", "-", "--", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>"})
_GROUPED = {
    ".": re.compile(r"-?[1-9]\d{0,2}([,' \u202f]\d{3})+(\.\d*)?"),
    ",": re.compile(r"-?[1-9]\d{0,2}([.' \u202f]\d{3})+(,\d*)?"),
}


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
        codes, array = np.where(codes < 0, len(values), codes), values.to_numpy()
        if array.dtype.kind in "iuf":
            gap = np.full(
                int(cells.hasnans), np.nan, array.dtype if array.dtype.kind == "f" else float
            )
            return cls(np.append(array, gap) if len(gap) else array, codes)
        texts = (decoded(v) if isinstance(v, bytes) else str(v) for v in array)
        return cls([*map(tidy, texts), ""], codes).select(np.ones(len(codes), bool))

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

    def text(self, row: int) -> str:
        """One cell."""
        return self.texts[self.codes[row]]

    def map(self, function: Callable[[str], Any], dtype: Any) -> np.ndarray:
        """`function` of every cell."""
        results = np.array([function(text) for text in self.texts], dtype)
        if len(results) and (results == results[0]).all():
            return np.full(len(self.codes), results[0], dtype)
        return results.take(self.codes)

    def numbers(self, parse: Callable[[str], float]) -> np.ndarray:
        """Every cell as a finite number or NaN."""
        if isinstance(self.distinct, list):
            return self.map(parse, float)
        # Going through text keeps a float32 0.07 from becoming 0.07000000029802322.
        exact = self.distinct.astype(str) if self.distinct.dtype == "f4" else self.distinct
        values = exact.astype(float)
        return np.where(np.isfinite(values), values, np.nan).take(self.codes)

    def filled(self) -> np.ndarray:
        """Whether each cell holds anything at all."""
        return ~self.missing() if self.is_numeric else self.map(bool, bool)

    def missing(self, words: Container[str] = ()) -> np.ndarray:
        """Whether each cell says that it has no value."""
        if self.is_numeric:
            return np.isnan(self.distinct).take(self.codes)
        return self.map(lambda text: is_missing(text, words), bool)

    def select(self, rows: np.ndarray) -> "Column":
        """Some of the rows, with only the values that they use."""
        codes, used = self.codes[rows], np.zeros(len(self.distinct), bool)
        used[codes] = True
        kept = (
            self.distinct[used]
            if isinstance(self.distinct, np.ndarray)
            else [*compress(self.distinct, used)]
        )
        return Column(kept, (np.cumsum(used, dtype=np.int32) - 1).take(codes))

    def filled_from(self, other: "Column", rows: np.ndarray) -> "Column":
        """With another column's cells in some rows."""
        codes = np.where(rows, other.codes + len(self.texts), self.codes)
        return Column([*self.texts, *other.texts], codes).select(np.ones(len(codes), bool))


def decoded(data: bytes) -> str:
    r"""Bytes as UTF-8 text. Any other byte is spelled out, so that different names stay different.

    >>> print(decoded("Peña".encode()), decoded("Peña".encode("latin-1")))
    Peña Pe\xf1a
    """
    return data.decode("utf-8", errors="backslashreplace").removeprefix("\ufeff")


@lru_cache(2**14)
def tidy(cell: str) -> str:
    """A cell without padding, or the marks that make a spreadsheet keep it as text."""
    text = (
        unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip().strip("\u200b\ufeff\x1a\0")
    )
    return text.removeprefix("=").strip("\"'").strip()


def is_missing(text: str, words: Container[str] = ()) -> bool:
    """Whether a cell says that it has no value, in the usual ways or in one of `words`."""
    return text.lower() in MISSING or text.lower() in words


def decimal_mark(texts: list[str], is_angle: bool = False) -> str:
    """The decimal mark, if the numbers show it. An angle has no thousands to mark.

    >>> decimal_mark(["1,234", "2,5"]), decimal_mark(["1,234"]), decimal_mark(["1.234.567"])
    (',', '', ',')
    """
    for mark, other in (".,", ",."):
        if any(_fits(text, mark, is_angle) and not _fits(text, other, is_angle) for text in texts):
            return mark
    return ""


def _fits(text: str, mark: str, is_angle: bool) -> bool:
    grouped = not is_angle and _GROUPED[mark].fullmatch(text)
    return bool(grouped or re.fullmatch(rf"[-+−]?\d*[{mark}]\d+([eE][-+]?\d+)?", text))


def number(text: str, decimal: str = ".") -> float:
    """A finite number, or NaN. `decimal` settles what 1,234 and 1.234 mean.

    >>> number("0,041"), number("1,234"), number("1,234", decimal=","), number("−3")
    (0.041, 1234.0, 1.234, -3.0)
    """
    text = unicodedata.normalize("NFKC", text).replace("−", "-").removesuffix("%").strip()
    text = re.sub(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2", text)  # as accountants write −3
    if _GROUPED[decimal].fullmatch(text):
        text = re.sub(rf"[^-\d{decimal}]", "", text)
    try:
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
        return parts[1].zfill(2) + parts[2].zfill(3) + parts[3].zfill(4)
    if parts := re.fullmatch(r"\d[.,]?(\d*)[eE]\+(\d+)", text):
        return digits(text, 9).lstrip("0") if len(parts[1]) >= int(parts[2]) else ""
    if parts := re.fullmatch(r"(?:840(?=\d{9}))?(\d{8,9}|\d{2,3}(?:\D\d{3}){2})([.,]0+)?", text):
        return re.sub(r"\D", "", parts[1])
    return "" if is_missing(text) else re.sub(r"^(\d+)\.0$", r"\1", text)


def known_site(site: str, known: Container[str]) -> str:
    """A site as `known` spells it, if only the leading zero of an AQS code sets them apart.

    >>> known_site("10030010", {"010030010"}), known_site("20240001", {"20240001"})
    ('010030010', '20240001')
    """
    padded = f"0{site}" if re.fullmatch(r"\d{8}", site) else site
    return padded if site not in known and padded in known else site
