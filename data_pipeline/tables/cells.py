"""Columns of text, and reading numbers and site codes from them as people save them."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

MISSING = frozenset({"", ".", "-", "--", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>"})
AQS_SITE = re.compile(r"(\d\d|CC)\d{7}")
_GROUPED = {
    ".": re.compile(r"-?[1-9]\d{0,2}([,' \u202f]\d{3})+(\.\d*)?"),
    ",": re.compile(r"-?[1-9]\d{0,2}([.' \u202f]\d{3})+(,\d*)?"),
}


@dataclass(frozen=True)
class Column:
    """Cells as codes into their distinct texts, so that each text is interpreted once."""

    texts: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, cells: pa.ChunkedArray) -> "Column":
        """From dictionary-encoded bytes, keeping only the texts in use."""
        if len(cells) and all(len(chunk.dictionary) == 1 for chunk in cells.chunks):
            only, *others = {chunk.dictionary[0].as_py() for chunk in cells.chunks}
            if not others:
                return cls([tidy(only)], np.zeros(len(cells), np.int32))
        array = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
        codes, used = array.indices.to_numpy(), np.zeros(len(array.dictionary), bool)
        used[codes[:1]] = used[codes[1:][codes[1:] != codes[:-1]]] = True
        texts = [tidy(text) for text in array.dictionary.filter(used).to_pylist()]
        return cls(texts, codes if used.all() else (np.cumsum(used) - 1)[codes])

    def map(self, function: Callable[[str], Any], dtype: Any) -> np.ndarray:
        """`function` of every cell."""
        results = np.array([function(text) for text in self.texts], dtype)
        if len(results) and (results == results[0]).all():
            return np.full(len(self.codes), results[0])
        return results.take(self.codes)

    def text(self, row: int) -> str:
        """One cell."""
        return self.texts[self.codes[row]]


def rows_where(cells: pa.ChunkedArray, holds: Callable[[str], bool]) -> np.ndarray:
    """Whether `holds` is true of each cell. Quick when it is true of none."""
    texts = (text for chunk in cells.chunks for text in chunk.dictionary.to_pylist())
    if any(holds(tidy(text)) for text in texts):
        return Column.of(cells).map(holds, bool)
    return np.zeros(len(cells), bool)


def run_starts(columns: list[np.ndarray]) -> np.ndarray:
    """The first row, and each that differs from the one before in some column.

    >>> run_starts([np.array([0, 0, 0, 1]), np.array([5, 6, 6, 6])]).tolist()
    [0, 1, 3]
    """
    changed = np.any([codes[1:] != codes[:-1] for codes in columns], axis=0)
    return np.flatnonzero(np.append(True, changed))


@lru_cache(2**14)
def tidy(cell: bytes) -> str:
    """A cell without padding, or the marks that make a spreadsheet keep it as text."""
    text = unicodedata.normalize("NFC", cell.decode(errors="replace")).replace("\xa0", " ")
    text = text.strip().strip("\u200b\ufeff\x1a")
    return text.removeprefix("=").strip("\"'").strip()


def is_missing(text: str) -> bool:
    """Whether a cell says that it has no value."""
    return text.lower() in MISSING


def number(text: str, decimal: str = ".") -> float:
    """A finite number, or NaN. `decimal` settles what 1,234 and 1.234 mean.

    >>> number("0,041"), number("1,234"), number("1,234", decimal=","), number("−3")
    (0.041, 1234.0, 1.234, -3.0)
    """
    text = text.replace("−", "-").removesuffix("%").strip()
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

    >>> degrees("81,191° W"), degrees("278.5")
    (-81.191, -81.5)
    """
    value = number(text.replace(",", ".").rstrip("°NSEW "))
    value = -abs(value) if text.endswith(("S", "W")) else value
    return round(value - 360, 10) if 180 < value <= 360 else value


@lru_cache(2**12)
def digits(text: str, width: int) -> str:
    """A numeric code with its leading zeros back, or "" if it is not one.

    >>> digits("3.0", 3), digits("44,201", 5), digits("x", 3)
    ('003', '44201', '')
    """
    value = number(text, "," if re.fullmatch(r"\d{1,3}(\.\d{3})+", text) else ".")
    return f"{int(value):0{width}d}" if 0 <= value < 10**width and value.is_integer() else ""


def site_id(text: str) -> str:
    """An AQS code as nine characters, any other name as it is, and "" for a ruined one.

    >>> site_id("10030010"), site_id("1-3-10"), site_id("Roof"), site_id("3.7E+08")
    ('010030010', '010030010', 'Roof', '')
    """
    if parts := re.fullmatch(r"(\d\d?|CC)-(\d{1,3})-(\d{1,4})", text):
        return parts[1].zfill(2) + parts[2].zfill(3) + parts[3].zfill(4)
    if parts := re.fullmatch(r"\d[.,]?(\d*)[eE]\+(\d+)", text):
        return digits(text, 9) if len(parts[1]) >= int(parts[2]) else ""
    if parts := re.fullmatch(r"(?:840(?=\d{9}))?(\d{8,9}|\d{2,3}(?:\D\d{3}){2})([.,]0+)?", text):
        return re.sub(r"\D", "", parts[1]).zfill(9)
    return "" if is_missing(text) else re.sub(r"^(\d+)\.0$", r"\1", text)
