"""The months of the year that a study covers.

pandas is imported only where it is needed, so that the command line starts quickly.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

from data_pipeline.errors import SettingsError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

# Not calendar.month_name, which follows the locale: these names label stored results.
MONTH_NAMES = (
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
)


@dataclass(frozen=True)
class Season:
    """Whole months from `first` to `last`. A season is named by the year it starts in.

    Parameters
    ----------
    first, last : int
        Months, from 1 for January to 12. If `last` is less than `first`, the season spans the
        new year.

    Examples
    --------
    >>> str(Season(5, 9))
    '5-9'
    >>> Season(11, 2).months
    (11, 12, 1, 2)
    """

    first: int
    last: int

    def __post_init__(self) -> None:
        for month in (self.first, self.last):
            if not (isinstance(month, Integral) and 1 <= month <= 12):
                raise SettingsError(
                    f"The season {self} has a month outside 1 to 12. Write it like 5-9 or 11-2."
                )

    @classmethod
    def parse(cls, text: str | Season) -> Season:
        """Read a season as people write it.

        Parameters
        ----------
        text : str or Season
            Like "5-9", "11-2", "May-September" or, for one month, "7". A `Season` is returned
            as it is.

        Returns
        -------
        Season

        Examples
        --------
        >>> Season.parse("Nov to February")
        Season(first=11, last=2)
        """
        if isinstance(text, Season):
            return text
        parts = re.split(r"\s*(?:-|–|\bto\b)\s*", str(text).strip().lower())
        months = [*map(_month_number, parts)]
        if len(months) > 2 or min(months) < 1 or max(months) > 12:
            raise SettingsError(
                f"Cannot read the season {text!r}. Give its first and last month, "
                "like 5-9, or 11-2 for a winter."
            )
        return cls(months[0], months[-1])

    def __str__(self) -> str:
        return f"{self.first}-{self.last}"

    @property
    def months(self) -> tuple[int, ...]:
        """The numbers of its months, in the order in which they come.

        Examples
        --------
        >>> Season(12, 2).months
        (12, 1, 2)
        """
        count = (self.last - self.first) % 12 + 1
        return tuple((self.first - 1 + step) % 12 + 1 for step in range(count))

    @property
    def month_names(self) -> tuple[str, ...]:
        """The English names of `months`.

        Examples
        --------
        >>> Season(6, 8).month_names
        ('June', 'July', 'August')
        """
        return tuple(MONTH_NAMES[month - 1] for month in self.months)

    def calendar_years(self, year: int) -> tuple[int, ...]:
        """The calendar years that one year's season touches.

        Parameters
        ----------
        year : int
            The year in which the season starts.

        Returns
        -------
        tuple of int
            One year, or two for a season that spans the new year.

        Examples
        --------
        >>> Season(11, 2).calendar_years(2019)
        (2019, 2020)
        """
        return (year,) if self.first <= self.last else (year, year + 1)

    def dates(self, year: int) -> pd.DatetimeIndex:
        """Every day of one year's season.

        Parameters
        ----------
        year : int
            The year in which the season starts.

        Returns
        -------
        pandas.DatetimeIndex

        Examples
        --------
        >>> len(Season(5, 9).dates(2020))
        153
        """
        import pandas as pd

        start = pd.Timestamp(year, self.first, 1)
        return pd.date_range(start, start + pd.DateOffset(months=len(self.months), days=-1))

    def year_of(self, dates: Any) -> np.ndarray:
        """The year in which each date's season starts.

        A date out of season goes with its calendar year's season or, for a season that spans
        the new year, with the season that started last.

        Parameters
        ----------
        dates : sequence of dates
            Anything that `pandas.DatetimeIndex` takes. A time counts in its own zone.

        Returns
        -------
        numpy.ndarray of int

        Examples
        --------
        >>> Season(11, 2).year_of(["2019-11-01", "2020-02-29"]).tolist()
        [2019, 2019]
        """
        shift = 0 if self.first <= self.last else self.first - 1
        return (_since_1970(dates, "M") - shift) // 12 + 1970

    def day_of(self, dates: Any) -> np.ndarray:
        """Each date's place in its season, which is the one that `year_of` gives.

        Parameters
        ----------
        dates : sequence of dates
            Anything that `pandas.DatetimeIndex` takes. A time counts in its own zone.

        Returns
        -------
        numpy.ndarray of int
            Days since the season's first day, which is 0.

        Examples
        --------
        >>> Season(5, 9).day_of(["2020-05-01", "2020-06-01"]).tolist()
        [0, 31]
        """
        start = ((self.year_of(dates) - 1970) * 12 + self.first - 1).astype("datetime64[M]")
        return _since_1970(dates, "D") - start.astype("datetime64[D]").astype("int64")

    def contains(self, dates: Any) -> np.ndarray:
        """Whether each date falls in the season.

        Parameters
        ----------
        dates : sequence of dates
            Anything that `pandas.DatetimeIndex` takes. A time counts in its own zone.

        Returns
        -------
        numpy.ndarray of bool

        Examples
        --------
        >>> Season(5, 9).contains(["2020-04-30", "2020-05-01"]).tolist()
        [False, True]
        """
        return (_since_1970(dates, "M") - (self.first - 1)) % 12 < len(self.months)


def _month_number(text: str) -> int:
    """From digits, or from three letters or more of a name in lower case; otherwise 0."""
    if text.isdecimal():
        return int(text)
    for number, name in enumerate(MONTH_NAMES, 1):
        if len(text) >= 3 and name.lower().startswith(text):
            return number
    return 0


def _since_1970(dates: Any, unit: str) -> np.ndarray:
    """Whole days ("D") or months ("M") from January 1970 to each date."""
    import pandas as pd

    local = pd.DatetimeIndex(dates).tz_localize(None).to_numpy()
    return local.astype(f"datetime64[{unit}]").astype("int64")
