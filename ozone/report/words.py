"""How numbers, names and paths are written for readers."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath

import numpy as np

from data_pipeline.forms import YEARS
from data_pipeline.notes import unique
from data_pipeline.sources import without_secrets

MODEL_NAMES = {
    "silu-resnet": "SiLU ResNet",
    "relu-fnn": "ReLU FNN",
    "silu-resnet-humidity": "SiLU ResNet with humidity",
    "climatology": "Climatology",
}
SEASONS = {  # each one's own months, and those that it may take in
    "summer": ({"June", "July", "August"}, {"May", "September"}),
    "winter": ({"December", "January", "February"}, {"November", "March"}),
}
NEGLIGIBLE = 1e-9
ALMOST_NONE = 0.005
ALMOST_ALL = 0.995
"""Shares beyond these would round to 0% and 100%."""
SMALL_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_WORD_START = r"""(?<![^\s'"`(=\[,])"""
_PATH = re.compile(
    _WORD_START
    + r"""
    (?: [A-Za-z]: | ~[\w.-]* | \.\.? | \\ | file:/{0,2} )?  # a drive, a home or a share,
    [/\\]
    (?: (?:[^\s/\\.,;:]+\ ){0,4} [^\s/\\]+ [/\\]+ )*    # folders, whose names may have spaces,
    (?<=[/\\]) [^\s/\\'"`]*? (?=[.,;:)\]]*(?:[\s'"`]|$))  # and the last name
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Estimate:
    """A value and its 90% interval, whose ends are NaN in a run without refits."""

    value: float
    lower: float = math.nan
    upper: float = math.nan

    @property
    def has_interval(self) -> bool:
        return bool(np.isfinite(self.lower))

    @property
    def spans_zero(self) -> bool:
        return self.lower <= 0 <= self.upper

    @property
    def decimals(self) -> int:
        """Those that give the interval's half-width one figure, and a bare value two.

        A value under 10 keeps one decimal at the least.

        >>> Estimate(1.234, 0.9, 1.5).decimals, Estimate(0.0421).decimals, Estimate(25).decimals
        (1, 3, 0)
        """
        size = (self.upper - self.lower) / 2 if self.has_interval else abs(self.value) / 10
        least = int(abs(self.value) < 10)
        return max(least, -math.floor(math.log10(size))) if size > NEGLIGIBLE else least

    def ends(self) -> str:
        """Return the interval. An end that is near zero shows which side it is on.

        >>> Estimate(0.24, 0.034, 0.44).ends()
        '+0.03 to +0.4'
        """
        ends = (self.lower, self.upper)
        decimals = self.decimals
        return " to ".join(signed(end, decimals + (round(end, decimals) == 0)) for end in ends)

    def interval(self, decimals: int, label: str = "") -> str:
        if not self.has_interval:
            return ""
        return f" ({label}{signed(self.lower, decimals)} to {signed(self.upper, decimals)})"

    def text(self, unit: str, label: str = "") -> str:
        """Return it with its unit and interval, to its own decimals.

        >>> Estimate(1.234, 0.87, 1.598).text("ppb")
        '+1.2 ppb (+0.9 to +1.6)'
        """
        amount = f"{signed(self.value, self.decimals)} {unit}"
        return f"{amount} ({label}{self.ends()})" if self.has_interval else amount


def span(estimates: Iterable[Estimate]) -> str:
    """Return the lowest and the highest value, to the decimals of the less certain.

    One that is clear of zero never rounds to it.

    >>> span([Estimate(1.69, 1.5, 1.9), Estimate(-0.24, -0.3, -0.2)]), span([Estimate(2.04)])
    ('−0.2 to +1.7', '+2.0')
    >>> span([Estimate(1.69, 1.5, 1.9), Estimate(0.04, 0.02, 0.06)])
    '+0.04 to +1.7'
    """
    ordered = sorted(estimates, key=lambda estimate: estimate.value)
    ends = (ordered[0], ordered[-1])
    decimals = min(end.decimals for end in ends)
    texts = []
    for end in ends:
        would_vanish = round(end.value, decimals) == 0 and not end.spans_zero
        texts.append(signed(end.value, end.decimals if would_vanish else decimals))
    return " to ".join(unique(texts))


def signed(value: float, decimals: int) -> str:
    """Return a number with its sign, and with none when it rounds to zero.

    >>> signed(0.456, 2), signed(-0.456, 2), signed(-0.001, 2)
    ('+0.46', '−0.46', '0.00')
    """
    if np.isnan(value):
        return "–"
    if round(value, decimals) == 0:
        return f"{0:.{decimals}f}"
    return f"{value:+.{decimals}f}".replace("-", "−")


def percent(share: float) -> str:
    """Return a share that never rounds to all or none unless it is.

    >>> percent(0.5), percent(0.999), percent(0.001), percent(1)
    ('50%', 'more than 99%', 'less than 1%', '100%')
    """
    if 0 < share <= ALMOST_NONE:
        return "less than 1%"
    return "more than 99%" if ALMOST_ALL <= share < 1 else f"{share:.0%}"


def spelt(count: int) -> str:
    """Return a count as a word, if it is small.

    >>> spelt(3), spelt(12)
    ('three', '12')
    """
    return SMALL_NUMBERS[count] if count < len(SMALL_NUMBERS) else str(count)


def counted(count: float, one: str, many: str = "") -> str:
    """Return a count with its noun.

    >>> counted(1, "county", "counties"), counted(1200, "monitor"), counted(0, "monitor")
    ('1 county', '1,200 monitors', '0 monitors')
    """
    return f"{count:,.0f} {one if count == 1 else many or one + 's'}"


def people(count: float) -> str:
    """Return a number of people, to three figures.

    >>> people(337_924_709), people(3_675_069), people(41_260), people(0)
    ('338 million people', '3.68 million people', '41,300 people', '0 people')
    """
    rounded = float(f"{count:.3g}")
    return f"{rounded / 1e6:g} million people" if rounded >= 1e6 else f"{rounded:,.0f} people"


def listed(names: list[str], most: int = 8, rest: str = "more") -> str:
    """Return names as a list within a sentence.

    >>> listed(["a"]), listed(["a", "b", "c"]), listed(["a", "b", "c", "d"], 2)
    ('a', 'a, b and c', 'a, b and 2 more')
    """
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} {rest}"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def model_name(model: str) -> str:
    return MODEL_NAMES.get(model, model)


def level_name(level: float) -> str:
    """Return a level with two decimals, or more if it has them.

    >>> level_name(0.5), level_name(0.975)
    ('0.50', '0.975')
    """
    return f"{level:g}".ljust(4, "0")


def ordinal(number: float) -> str:
    """Return a percentile's rank.

    >>> ordinal(87), ordinal(2), ordinal(12), ordinal(2.5)
    ('87th', '2nd', '12th', '2.5th')
    """
    text = f"{number:g}"
    is_plain = "." in text or text[-2:-1] == "1"
    return text + ("th" if is_plain else {"1": "st", "2": "nd", "3": "rd"}.get(text[-1], "th"))


def day_name(level: float, season: str = "") -> str:
    """Return a level for readers who do not know quantiles.

    >>> day_name(0.5, "summer"), day_name(0.87)
    ('typical summer day', 'high day (87th percentile)')
    """
    day = f"{season} day".strip()
    if level == 0.5:
        return f"typical {day}"
    return f"{'high' if level > 0.5 else 'low'} {day} ({ordinal(100 * level)} percentile)"


def season_name(months: Sequence[str]) -> str:
    """Return what people call some months, as it reads before a noun. A whole year has no name.

    >>> season_name(["May", "June", "July"]), season_name(["March", "April", "May"])
    ('summer', 'March–May')
    """
    for name, (core, fringe) in SEASONS.items():
        if core & set(months) and core | fringe >= set(months):
            return name
    return "" if len(months) == 12 else "–".join(unique([months[0], months[-1]]))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def period(last_year: float) -> str:
    """Return the three years of a design value.

    >>> period(2013)
    '2011–2013'
    """
    return f"{last_year - YEARS + 1:.0f}–{last_year:.0f}"


def in_sentence(text: str) -> str:
    """Return a name as it reads within a sentence: ozone, but PM2.5."""
    first = text.split(" ")[0]
    return text[:1].lower() + text[1:] if first.isalpha() and first.istitle() else text


def public(text: str, paths: Iterable[str] = ()) -> str:
    r"""Return text in which each path is cut to its file's name, and addresses have no secrets.

    ``paths`` are known to be paths, though they may be relative or have spaces anywhere.

    >>> public(r"See /home/Jo Doe/in/a.csv, C:\Users\jo\b.nc or ~/jo (1 ppb / °C, highs/lows).")
    'See a.csv, b.nc or a folder (1 ppb / °C, highs/lows).'
    >>> public("From https://jo:word@example.org/a.csv?key=1 and jo/my data/c", ["jo/my data/c"])
    'From https://example.org/a.csv and a folder'
    """
    text = without_secrets(text)
    for path in sorted(paths, key=len, reverse=True):
        if path and "://" not in path:
            # A single word is taken for the path only where more of a path follows it.
            within = r"(?:[/\\][^\s'\"`,;:)]*\w)"
            if len(PureWindowsPath(path).parts) > 1:
                within += "?"
            whole = _WORD_START + re.escape(path.rstrip("/\\")) + within + r"(?![\w-])"
            text = re.sub(whole, _shortened, text)
    return _PATH.sub(_shortened, text)


def _shortened(found: re.Match[str]) -> str:
    """A folder's own name may be a user's, so only a file's is kept."""
    if not re.search(r"\w", found[0]):
        return found[0]
    path = PureWindowsPath(found[0])
    is_file = path.suffix and path.parent.name.lower() not in ("home", "users")
    return path.name if is_file else "a folder"
