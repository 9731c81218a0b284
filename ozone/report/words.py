"""How numbers, names and paths are written for readers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PureWindowsPath

import numpy as np

from data_pipeline.forms import YEARS
from data_pipeline.sources import without_secrets

MODEL_NAMES = {
    "silu-resnet": "SiLU ResNet",
    "relu-fnn": "ReLU FNN",
    "silu-resnet-humidity": "SiLU ResNet with humidity",
    "climatology": "Climatology",
}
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
    lower: float
    upper: float

    @property
    def has_interval(self) -> bool:
        return bool(np.isfinite(self.lower))

    @property
    def spans_zero(self) -> bool:
        return self.lower <= 0 <= self.upper

    def interval(self, decimals: int, label: str = "") -> str:
        if not self.has_interval:
            return ""
        return f" ({label}{signed(self.lower, decimals)} to {signed(self.upper, decimals)})"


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


def listed(names: list[str], most: int = 8) -> str:
    """Return names as a list within a sentence.

    >>> listed(["a"]), listed(["a", "b", "c"]), listed(["a", "b", "c", "d"], 2)
    ('a', 'a, b and c', 'a, b and 2 more')
    """
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def model_name(model: str) -> str:
    return MODEL_NAMES.get(model, model)


def level_name(level: float) -> str:
    """Return a level with two decimals, or more if it has them.

    >>> level_name(0.5), level_name(0.975)
    ('0.50', '0.975')
    """
    return f"{level:g}".ljust(4, "0")


def day_name(level: float) -> str:
    """Return a level for readers who do not know quantiles.

    >>> day_name(0.5), day_name(0.87), day_name(0.025)
    ('typical day', 'high day (87%)', 'low day (2.5%)')
    """
    if level == 0.5:
        return "typical day"
    return f"{'high' if level > 0.5 else 'low'} day ({100 * level:g}%)"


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
