"""What a user's file would be read as, in words."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from data_pipeline.errors import FileError


@dataclass(frozen=True)
class FileDescription:
    """Texts for a person to read. A file that suits no flag has a `refusal`."""

    kind: str
    """With the flag that takes it, such as "station weather (--weather)"."""
    variables: list[str] = field(default_factory=list)
    """Each column or variable, with what it is taken for, its unit and its range of values."""
    dates: str = ""
    places: str = ""
    ignored: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    refusal: str = ""


def vouched_for(doubts: list[str], implausible: str) -> list[str]:
    """Doubts about a file, as warnings. They are an error unless `implausible` is "warn"."""
    if doubts and implausible != "warn":
        raise FileError(f"{' '.join(doubts[:3])} If the data are right, give --implausible warn.")
    return doubts


def value_span(values: ArrayLike, unit: str = "") -> str:
    """The range of some numbers.

    >>> value_span([31.25, np.nan, -4], "°C"), value_span([np.nan])
    ('-4 to 31.25 °C', 'no values')
    """
    numbers = np.asarray(values, float)
    numbers = numbers[~np.isnan(numbers)]
    if not numbers.size:
        return "no values"
    low, high = (
        f"{n:,.0f}" if abs(n) >= 1e5 else f"{n:,.6g}" for n in np.quantile(numbers, [0, 1])
    )
    return f"{low} to {high} {unit}".rstrip()


def date_span(dates: ArrayLike) -> str:
    """The first and last of some dates, and how many there are.

    >>> date_span(["2023-06-09", "2023-06-07", "2023-06-07"])
    '2023-06-07 to 2023-06-09 (2 days with data)'
    """
    days = np.unique(np.asarray(dates).astype("datetime64[D]"))
    days = days[~np.isnat(days)]
    if len(days) < 2:
        return str(days[0]) if len(days) else "none"
    return f"{days[0]} to {days[-1]} ({len(days):,} days with data)"
