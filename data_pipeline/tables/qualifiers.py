"""What the heading of a column of people or deaths says of its numbers."""

import re
import unicodedata

from data_pipeline.tables.specs import words_in

_RESPELLINGS = {
    r"\b\d\d?/\d\d?/(?=\d{4})|(?<=population) per county": "",  # A date leaves its year.
    r"\b(un|no[tn][\W_]*(age[\W_]*)?)adjusted": "crude",
    r"\b(pop(ulation)?)(?=(k|thousands?|millions?)\b)": r"\1 ",
    r"(?:10\^|1e\+?0?)(\d)\b": lambda power: str(10 ** int(power[1])),
    r"(?<!\d{4})(?<=\d)[,.' _](?=000(?!\d))": "",
    "%": " percent ",
    "‰": " per 1000 ",
    "/": " per ",
    r"\+": " plus ",
    "[≥>]": " over ",
    r"(?<=\d{4}) per (?=\d\d(\d\d)?\b)(?!10)": " ",  # 2021/22 is two years.
    r"\b1 ?m\b": "million",
    "per(?=capita|million|thousand)": "per ",
    r"\d+": r" \g<0> ",
}
"""Applied in turn, these spell out signs, close up thousands and part numbers from letters. All
the expressions below are for the resulting words, joined by single spaces."""
_SIZES = {
    "ten": 10,
    **dict.fromkeys(("hundred", "hundreds"), 100),
    **dict.fromkeys(("k", "thousand", "thousands", "thous", "thou", "mille"), 1000),
    **dict.fromkeys(("mn", "mil", "million", "millions"), 1_000_000),
}
_SIZE = rf"\b(?:1000+|0{{3}}|0{{6}}|{'|'.join(_SIZES)})\b"
_SIZE_PHRASE = re.compile(rf"(?:\b\d{{1,3}} )?{_SIZE}(?: {_SIZE})*(?: s\b)?")
_BASE = re.compile(rf"(?:[1-9]\d*\b|{_SIZE})(?: {_SIZE})*")
"""What follows "per" in a rate."""
_COUNT = r"\d+|two|three|four|five|six|seven|eight|nine|ten|multi"
_YEAR = r"\b(?:19|20)\d\d\b"
_SPAN = re.compile(
    rf"{_YEAR}(?: (?:to|through|and))? (?:{_YEAR}|\d\d\b)|\b(?:{_COUNT}) (?:years?|yrs?)\b"
)
"""Several years."""
_YEARLY = re.compile(r"\b(?:(?:per|a|each) (?:year|yr|annum)|annual|yearly|average|avg|mean)\b")
_GROUP = re.compile(
    r"\b(?:(?:ages?|aged|over|under) )+\d{1,2}\b(?: (?:to )?\d{1,2}\b)?(?: (?:and|or) \w+)?"
    r"(?: years?)?|\b\d{1,2} (?:years? )?(?:plus|up|(?:and|or) (?:over|older|up))\b"
    r"|(?<!\d )\b\d{1,2} (?:to )?\d{1,2}\b(?! \d)(?: years?)?"
    r"|\b(?:adults?|child|children|infants?|elderly|seniors?|(?:fe)?males?|(?:wo)?men"
    r"|white|black|asian|hispanic|urban|rural)\b"
)
"""Ages, or another kind of people."""
_RATIO = re.compile(
    r"\b(?:per|percent|percentage|pct|share|proportion|fraction|ratio|index|rank|density|dens"
    r"|change|chg|growth|log|sq)\b|density|percent|per(?:sq|km|mi)"
)
_ADJUSTED = re.compile(r"adj|standardi[sz]ed|\b(?:aa|aa[dm]?r|as[dm]?r|smr)\b")
_PART_OF_YEAR = re.compile(
    r"\b(daily|weekly|monthly|quarterly|partial|per (day|week|month|quarter))\b"
)
_HARMLESS = re.compile(
    rf"{_YEAR}|\b(?:all (?:ages?|causes?|sexes)|both sexes|total|count|number|no|n|crude|deaths?"
    r"|people|persons?|residents?|inhabitants|population|pop|estimates?|estimated|est|census|acs"
    r"|vintage|decennial|final|nchs|cy|by (?:county of )?residence|all races"
    r"|projected|projection|(?:1 )?(?:july|april)(?: 1)?|mid|years?|sum|summed|rate|in|of"
    r"|as|x|and)\b"
)
"""Words in brackets that leave the numbers meaning what they seem to."""


class Heading:
    """A heading, and the qualifiers in it.

    >>> Heading("Population ('000s)").size, Heading("pop_65+").group
    (1000, '65 plus')
    >>> Heading("Deaths (2018-22)").spans_years, Heading("Deaths (COPD, 2020)").unexplained
    (True, 'copd')
    >>> [Heading(text).base for text in ("Rate (per million)", "deaths_per_100k", "Rate, %")]
    [1000000, 100000, 100]
    """

    def __init__(self, text: str) -> None:
        words = _words(text)
        self.text = text
        self.words = words
        self.group = ", ".join(_GROUP.findall(words))
        """The words that limit it to some people, or ""."""
        self.is_ratio = bool(_RATIO.search(_YEARLY.sub("", words)))
        """Whether it holds a density, a share, a rate or a change, and so no count."""
        self.is_adjusted = bool(_ADJUSTED.search(words))
        """Whether it is adjusted to a standard population."""
        self.is_part_of_year = bool(_PART_OF_YEAR.search(words))
        self.is_yearly = bool(_YEARLY.search(words))
        """Whether it says that it is for an average year."""
        self.spans_years = not self.is_yearly and bool(_SPAN.search(_GROUP.sub("", words)))
        """Whether it names several years, and does not say that it is for one of them."""
        self.is_person_years = bool(re.search(r"person ?years|\bsum(med)?\b", words))
        """Whether it says that people are summed over years."""

        words = _without_periods(words)
        counted, per, denominator = words.partition("per ")
        size = _size(_SIZE_PHRASE.search(counted))
        self.size = size or 1
        """How many one unit stands for: 1,000 in "thousands". The Census Bureau's POP100 is 1."""
        self.base = _size(_BASE.match(denominator)) if per else size
        """How many people a rate is for, or None if the heading does not say."""
        if re.search(r"\b(percent|pct)\b", words):
            self.base = 100
        elif re.search(r"\bper (capita|person|head)\b", words):
            self.base = 1

        bracketed = " ".join(re.findall(r"[(\[](.*)[)\]]", text))
        words = _without_periods(_words(bracketed))
        words = re.sub(rf"per {_BASE.pattern}|{_SIZE_PHRASE.pattern}", "", words)
        words = re.sub(r"\b(per|percent|pct|capita|head)\b", "", words)
        self.unexplained = " ".join(_HARMLESS.sub("", words).split())
        """The words in its brackets that mean nothing known, or ""."""


def _words(text: str) -> str:
    text = unicodedata.normalize("NFKC", text.replace("10⁵", "100000"))
    return " ".join(words_in(text, _RESPELLINGS))


def _without_periods(words: str) -> str:
    """Without ages and years, whose numbers are no unit."""
    for pattern in (_GROUP, _SPAN, _YEARLY):
        words = pattern.sub("", words)
    return words


def _size(phrase: re.Match[str] | None) -> int | None:
    """The number in words such as "100 k", "thousands" or "000 s", if any were found."""
    if not phrase:
        return None
    size = 1
    for word in phrase[0].removesuffix(" s").split():
        size *= _SIZES.get(word) or int(word) or 10 ** len(word)
    return size
