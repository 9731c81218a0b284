"""The months of the year that a study covers."""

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
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


@dataclass(frozen=True)
class Season:
    """Whole months from `first` to `last`. A season is named by the year it starts in.

    >>> Season.parse("11-2").months
    (11, 12, 1, 2)
    """

    first: int
    last: int

    def __post_init__(self) -> None:
        if not all(isinstance(m, Integral) and 1 <= m <= 12 for m in (self.first, self.last)):
            raise SettingsError(
                f"The season {self} has a month outside 1 to 12. Write it like 5-9 or 11-2."
            )

    @classmethod
    def parse(cls, text: str | Season) -> Season:
        """Read "5-9", "11-2", "May-September" or one month, "7"."""
        if isinstance(text, Season):
            return text
        parts = re.split(r"\s*(?:-|–|\bto\b)\s*", str(text).strip().lower())
        months = [_month_number(part) for part in parts]
        if len(months) > 2 or not all(1 <= month <= 12 for month in months):
            raise SettingsError(
                f"Cannot read the season {text!r}. Give its first and last month, "
                "like 5-9, or 11-2 for a winter."
            )
        return cls(months[0], months[-1])

    def __str__(self) -> str:
        return f"{self.first}-{self.last}"

    @property
    def months(self) -> tuple[int, ...]:
        """Month numbers in the order they come."""
        count = (self.last - self.first) % 12 + 1
        return tuple((self.first - 1 + step) % 12 + 1 for step in range(count))

    @property
    def month_names(self) -> tuple[str, ...]:
        """English names of `months`."""
        return tuple(MONTH_NAMES[month - 1] for month in self.months)

    def calendar_years(self, year: int) -> tuple[int, ...]:
        """The one or two calendar years that the season of `year` touches."""
        return (year,) if self.first <= self.last else (year, year + 1)

    def dates(self, year: int) -> pd.DatetimeIndex:
        """Every day of the season that starts in `year`."""
        import pandas as pd

        start = pd.Timestamp(year, self.first, 1)
        return pd.date_range(start, start + pd.DateOffset(months=len(self.months), days=-1))

    def year_of(self, dates: Any) -> np.ndarray:
        """The year of each date's season.

        A date out of season goes with its calendar year's season or, for a season that spans
        the new year, with the season that started last.
        """
        months = _days(dates).astype("datetime64[M]").astype("int64")
        shift = 0 if self.first <= self.last else self.first - 1
        return (months - shift) // 12 + 1970

    def day_of(self, dates: Any) -> np.ndarray:
        """Days since the first day of each date's season."""
        start = ((self.year_of(dates) - 1970) * 12 + self.first - 1).astype("datetime64[M]")
        return (_days(dates) - start.astype("datetime64[D]")).astype("int64")

    def contains(self, dates: Any) -> np.ndarray:
        """Whether each date falls in the season."""
        months = _days(dates).astype("datetime64[M]").astype("int64")
        return (months - (self.first - 1)) % 12 < len(self.months)


def _month_number(text: str) -> int:
    if text.isdecimal():
        return int(text)
    names = (name.lower() for name in MONTH_NAMES)
    return next((n for n, name in enumerate(names, 1) if text[2:] and name.startswith(text)), 0)


def _days(dates: Any) -> np.ndarray:
    import pandas as pd

    return pd.DatetimeIndex(dates).tz_localize(None).to_numpy().astype("datetime64[D]")
