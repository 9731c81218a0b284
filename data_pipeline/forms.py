"""The forms of the standards (40 CFR 50): how three years of daily values give a design value."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from data_pipeline.errors import SettingsError

YEARS = 3


@dataclass(frozen=True, kw_only=True)
class Form:
    """A design value is the rounded mean of three years' values.

    A year's value is its day of some `rank`, its `percentile` or, with neither, the mean of its
    quarterly means.
    """

    name: str
    rank: int = 0
    percentile: float = 0
    standard: float = 0
    """In the pollutant's unit. 0 stands for its daily standard."""
    decimals: int = 0
    truncated: bool = False
    """Daily values and the design value are cut down to those decimals, not rounded."""
    by_season: bool = False
    """Completeness goes by ozone's monitoring season, and not by calendar quarter."""
    schedules: tuple[int, ...] = (1,)
    """A monitor may be scheduled to sample once in so many days."""
    fewest_if_above: int = 100
    """A value above the standard counts in any case, if each quarter has so many samples."""

    def __post_init__(self) -> None:
        numbers = [self.rank, self.percentile, self.standard, self.decimals, self.fewest_if_above]
        schedules = self.schedules if isinstance(self.schedules, list | tuple) else [math.nan]
        is_sound = (
            isinstance(self.name, str)
            and all(isinstance(number, Real) and 0 <= number < math.inf for number in numbers)
            and all(isinstance(number, int) for number in (self.rank, self.decimals, *schedules))
            and min(schedules, default=0) > 0
            and (self.percentile == 0 or 90 <= self.percentile < 100)
            and self.rank <= 30
            and not (self.rank and self.percentile)
        )
        if not is_sound:
            raise SettingsError(
                f"The form {self.name!r} cannot be used. Give it a rank up to 30, a percentile "
                "from 90 to under 100, or neither, and no negative number."
            )
        object.__setattr__(self, "schedules", tuple(sorted(schedules)))

    @classmethod
    def of(cls, given: Form | Mapping[str, Any]) -> Form:
        """A form, given as itself or as a table of its fields."""
        if isinstance(given, Form):
            return given
        known = [field.name for field in fields(cls)]
        if not isinstance(given, Mapping) or "name" not in given or set(given) - set(known):
            raise SettingsError(
                f"A form is a table with a name and any of: {', '.join(known[1:])}."
            )
        return cls(**given)

    @property
    def is_mean(self) -> bool:
        return not (self.rank or self.percentile)

    @property
    def statistic(self) -> str:
        """What a year's value is called."""
        if self.percentile:
            return f"{self.percentile:g}th percentile"
        if self.rank:
            return "fourth-highest day" if self.rank == 4 else f"day of rank {self.rank}"
        return "annual mean"

    def level(self, daily_standard: float) -> float:
        """The standard that this form's design value is compared with."""
        return self.standard or daily_standard

    def rank_among(self, days: Any) -> Any:
        """The rank of the day that counts, in a year with so many days.

        >>> [Form(name="24-hour", percentile=98).rank_among(days) for days in (50, 51, 365)]
        [1, 2, 8]
        """
        return self.rank + 0 * days if self.rank else -(-days * (100 - self.percentile) // 100)

    def rounded(self, mean: Any) -> Any:
        """The design value from the mean of three years. Halves go up.

        >>> Form(name="annual", decimals=1).rounded(9.05), FOURTH_HIGHEST.rounded(70.99)
        (9.1, 70.0)
        """
        scale = 10**self.decimals
        nudge = 1e-5 if self.truncated else 0.5 + 1e-5  # for the errors of floating point
        return (mean * scale + nudge) // 1 / scale

    def least_above(self, standard: float) -> float:
        """The least mean of three years whose design value exceeds a standard.

        >>> FOURTH_HIGHEST.least_above(70), Form(name="annual", decimals=1).least_above(9.0)
        (71.0, 9.05)
        """
        scale = 10**self.decimals
        steps = math.floor(round(standard * scale, 6))
        return (steps + (1 if self.truncated else 0.5)) / scale

    def text(self, value: float) -> str:
        """A design value or a standard, with the decimals that the regulation gives it."""
        return f"{value:.{self.decimals}f}" if value == self.rounded(value) else f"{value:g}"


FOURTH_HIGHEST = Form(name="8-hour", rank=4, truncated=True, by_season=True, fewest_if_above=0)
_FILTERS = (1, 3, 6, 12)
FINE_PARTICLES = (
    Form(name="24-hour", percentile=98, schedules=_FILTERS, fewest_if_above=0),
    Form(name="annual", standard=9.0, decimals=1, schedules=_FILTERS, fewest_if_above=11),
)
"""From Appendices U and N. NO2's is in Appendix S, and SO2's in T."""

NOT_MADE = {
    "no2": "NO2's annual standard is on the mean of all hours, which daily maxima do not give.",
    "so2": "SO2's secondary standard is on the mean of all hours, which daily maxima do not give.",
    "co": "CO's standards are on the second-highest hour and the second-highest of 8-hour means "
    "that do not overlap, which daily maxima do not give.",
    "pm10": "PM10's standard is on the expected number of days above it, which needs each "
    "sampler's required schedule, and daily values do not give that.",
}
"""The forms that cannot be made from a pollutant's daily values."""
