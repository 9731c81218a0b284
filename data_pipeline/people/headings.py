"""What the heading of a column of people or deaths says of its numbers."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from data_pipeline.errors import FileError
from data_pipeline.tables.specs import ColumnSpec
from data_pipeline.tables.table import UserTable

LABEL_COLUMNS = (
    ColumnSpec("unit", "units?"),
    ColumnSpec("measure", "measure", otherwise=("(rate|datavalue)?type", "metric", "indicator")),
)
"""Columns that say in each row what a heading might have said."""
_SIZES = {
    "ten": 10,
    **dict.fromkeys(("hundred", "hundreds"), 100),
    **dict.fromkeys(("k", "thousand", "thousands", "thous", "thou", "mille"), 1000),
    **dict.fromkeys(("mn", "mil", "million", "millions"), 1_000_000),
}
_SIZE = rf"\b(?:1000+|0{{3}}|0{{6}}|{'|'.join(_SIZES)})\b"
_SIZE_PHRASE = re.compile(rf"(?:\b\d{{1,3}} )?{_SIZE}(?: {_SIZE})*(?: s\b)?")
_BASE = re.compile(rf"(?:[1-9]\d*\b|{_SIZE})(?: {_SIZE})*")
_COUNT = r"\d+|two|three|four|five|six|seven|eight|nine|ten|multi"
_YEAR = r"\b(?:19|20)\d\d\b"
_SPAN = re.compile(
    rf"{_YEAR}(?: (?:to|through|and))? (?:{_YEAR}|\d\d\b)|\b(?:{_COUNT}) (?:years?|yrs?)\b"
)
_YEARLY = re.compile(r"\b(?:(?:per|a|each) (?:year|yr|annum)|annual|yearly|average|avg|mean)\b")
_GROUP = re.compile(
    r"\b(?:(?:ages?|aged|over|under) )+\d{1,2}\b(?: (?:to )?\d{1,2}\b)?(?: (?:and|or) \w+)?"
    r"(?: years?)?|\b\d{1,2} (?:years? )?(?:plus|up|(?:and|or) (?:over|older|up))\b"
    r"|(?<!\d )\b\d{1,2} (?:to )?\d{1,2}\b(?! \d)(?: years?)?"
    r"|\b(?:adults?|child|children|infants?|elderly|seniors?|(?:fe)?males?|(?:wo)?men"
    r"|white|black|asian|hispanic|urban|rural)\b"
)
_RATIO = re.compile(
    r"\b(?:per|percent|percentage|pct|share|proportion|fraction|ratio|index|rank|density|dens"
    r"|change|chg|growth|log|sq)\b|density|percent|per(?:sq|km|mi)"
)
_ADJUSTED = re.compile(r"adj|standardi[sz]ed|\b(?:aa|aa[dm]?r|as[dm]?r|smr)\b")
_HARMLESS = re.compile(
    rf"{_YEAR}|\b(?:all (?:ages?|causes?|sexes)|both sexes|total|count|number|no|n|crude|deaths?"
    r"|people|persons?|residents?|inhabitants|population|pop|estimates?|estimated|est|census|acs"
    r"|vintage|decennial|final|nchs|cy|by (?:county of )?residence|all races"
    r"|projected|projection|(?:1 )?(?:july|april)(?: 1)?|mid|years?|sum|summed|rate|in|of"
    r"|as|x|and)\b"
)


@dataclass(frozen=True)
class Heading:
    """A heading, and the qualifiers in it.

    >>> Heading("Population ('000s)").size, Heading("pop_65+").group
    (1000, '65 plus')
    >>> Heading("Deaths (2018-22)").spans_years, Heading("Deaths (COPD, 2020)").unexplained
    (True, 'copd')
    """

    text: str

    @classmethod
    def of(cls, table: UserTable, role: str, is_county: np.ndarray) -> Self:
        """A column's heading, with any words under it before the first county: a row of units."""
        cells = (table.text(role).text(row) for row in range(is_county.argmax()))
        units = [cell for cell in cells if re.search(r"[^\W\d_]|[%‰]|^\W+000", cell)]
        return cls(" ".join([table.headings[role], *units]))

    @property
    def size(self) -> int:
        """How many one unit stands for: 1,000 in "thousands". The Census Bureau's POP100 is 1."""
        counted = _without_periods(_words(self.text)).partition("per ")[0]
        phrase = _SIZE_PHRASE.search(counted)
        return _size(phrase[0]) if phrase else 1

    @property
    def base(self) -> int | None:
        """How many people a rate is for, or None if the heading does not say.

        >>> [Heading(text).base for text in ("Rate (per million)", "deaths_per_100k", "Rate, %")]
        [1000000, 100000, 100]
        """
        words = _without_periods(_words(self.text))
        if re.search(r"\b(percent|pct)\b", words):
            return 100
        if re.search(r"\bper (capita|person|head)\b", words):
            return 1
        if "per " in words:
            phrase = _BASE.match(words.partition("per ")[2])
        else:
            phrase = _SIZE_PHRASE.search(words)
        return _size(phrase[0]) if phrase else None

    @property
    def is_ratio(self) -> bool:
        """Whether it holds a density, a share, a rate or a change, and so no count."""
        return bool(_RATIO.search(_YEARLY.sub("", _words(self.text))))

    @property
    def is_adjusted(self) -> bool:
        """Whether it is adjusted to a standard population."""
        return bool(_ADJUSTED.search(_words(self.text)))

    @property
    def spans_years(self) -> bool:
        """Whether it names several years, and does not say that it is for one of them."""
        return not self.is_yearly and bool(_SPAN.search(_GROUP.sub("", _words(self.text))))

    @property
    def is_yearly(self) -> bool:
        """Whether it says that it is for an average year."""
        return bool(_YEARLY.search(_words(self.text)))

    @property
    def is_person_years(self) -> bool:
        """Whether it says that people are summed over years."""
        return bool(re.search(r"person ?years|\bsum(med)?\b", _words(self.text)))

    @property
    def is_part_of_year(self) -> bool:
        """Whether it is for a period shorter than a year."""
        periods = r"\b(daily|weekly|monthly|quarterly|partial|per (day|week|month|quarter))\b"
        return bool(re.search(periods, _words(self.text)))

    @property
    def group(self) -> str:
        """The words that limit it to some people, or ""."""
        return ", ".join(_GROUP.findall(_words(self.text)))

    @property
    def unexplained(self) -> str:
        """The words in its brackets that mean nothing known, or ""."""
        words = _words(" ".join(re.findall(r"[(\[](.*)[)\]]", self.text)))
        words = re.sub(rf"per {_BASE.pattern}|{_SIZE_PHRASE.pattern}", "", _without_periods(words))
        words = re.sub(r"\b(per|percent|pct|capita|head)\b", "", words)
        return " ".join(_HARMLESS.sub("", words).split())


def check_context(table: UserTable, headings: Mapping[str, Heading]) -> None:
    """Refuse a title, or a column of labels, that qualifies the numbers where no heading does."""
    texts = [table.sheet.title]
    for column in LABEL_COLUMNS:
        texts += table.text(column.role).texts
    for text in texts:
        if (
            "rate" in headings
            and Heading(text).is_adjusted
            and "crude" not in _words(headings["rate"].text)
        ):
            raise FileError(
                f"{table.name} says {text[:80]!r}, and an age-adjusted rate does not give a "
                "county's deaths. Give deaths and population, or a column headed `crude rate`."
            )
        counted = "population" in headings and headings["population"].size == 1
        if counted and re.search(r"(?<!per )\b(thousands|millions|000 s)\b", _words(text)):
            raise FileError(
                f"{table.name} says {text[:80]!r}. If that is the unit of its people, put it in "
                "the heading, as in `population (thousands)`. If not, delete it."
            )


def _words(text: str) -> str:
    """Lower-case words and numbers, with signs spelled out and thousands closed up."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text.replace("10⁵", "100000"))
    text = unicodedata.normalize("NFKC", text).lower()
    text = re.sub(r"\b\d\d?/\d\d?/(?=\d{4})|(?<=population) per county", "", text)
    text = re.sub(r"\b(un|no[tn][\W_]*(age[\W_]*)?)adjusted", "crude", text)
    text = re.sub(r"\b(pop(ulation)?)(?=(k|thousands?|millions?)\b)", r"\1 ", text)
    text = re.sub(r"(?:10\^|1e\+?0?)(\d)\b", lambda power: str(10 ** int(power[1])), text)
    text = re.sub(r"(?<!\d{4})(?<=\d)[,.' _](?=000(?!\d))", "", text)
    signs = {"%": "percent", "‰": "per 1000", "/": "per", "+": "plus", "≥": "over", ">": "over"}
    for sign, word in signs.items():
        text = text.replace(sign, f" {word} ")
    text = re.sub(r"(?<=\d{4}) per (?=\d\d(\d\d)?\b)(?!10)", " ", text)  # 2021/22 is two years
    text = re.sub(r"\b1 ?m\b", "million", text)
    text = re.sub(r"per(?=capita|million|thousand)", "per ", text)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", text))


def _without_periods(words: str) -> str:
    """Without ages and years, whose numbers are no unit."""
    for pattern in (_GROUP, _SPAN, _YEARLY):
        words = pattern.sub("", words)
    return words


def _size(phrase: str) -> int:
    """The number in words such as "100 k", "thousands" or "000 s"."""
    size = 1
    for word in phrase.removesuffix(" s").split():
        size *= _SIZES.get(word) or int(word) or 10 ** len(word)
    return size
