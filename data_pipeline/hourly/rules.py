"""How a day's value is made from its hours, and what a table may leave open about its times."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from data_pipeline.errors import SettingsError

HOURS_IN_A_DAY = 24
OF_WINDOWS = ("max", "min", "mean")

STANDARD = "standard"
DAYLIGHT = "daylight"
"""The clock on the wall: an hour ahead of standard time in the months of daylight saving."""
UTC = "utc"
CLOCKS = (STANDARD, DAYLIGHT, UTC)
START = "start"
END = "end"
HOUR_STAMPS = (START, END)
UTC_OFFSETS = {-5: "Eastern", -6: "Central", -7: "Mountain", -8: "Pacific"}
"""Those of standard time, in hours."""


def utc_offset(given: Any) -> int:
    """One of `UTC_OFFSETS`, as a user types it.

    >>> utc_offset("-06:00"), utc_offset(-5.0)
    (-6, -5)
    """
    match = re.fullmatch(r"[-−]0?([5-8])(:?00|\.0)?", str(given).strip())
    if not match:
        zones = ", ".join(f"{offset} for {name}" for offset, name in UTC_OFFSETS.items())
        raise SettingsError(
            f"--utc-offset is {given}. Give that of the sites' standard time, even for summer "
            f"data: {zones}."
        )
    return -int(match[1])


@dataclass(frozen=True, kw_only=True)
class HourlyRule:
    """Hours are averaged in windows, and the day takes the highest, lowest or mean of its windows.

    The default is the highest single hour of a day that has at least 18.
    """

    window: int = 1
    """Its length in hours."""
    fewest_hours: int = 1
    """A window with fewer does not count."""
    first_start: int = 0
    last_start: int = 23
    """The hours, in local standard time, at which a day's windows start. -1 is the day before."""
    fewest_windows: int = 18
    """A day with fewer is incomplete."""
    of_windows: str = "max"
    decimals: int = 9
    """A window's mean is rounded to so many, halves up."""
    truncated: bool = False
    """Each hour, and then the mean, is cut down to those decimals instead."""
    zero_filled: bool = False
    """A window with too few hours counts if, with zero for the others, it exceeds the standard."""

    def __post_init__(self) -> None:
        has_types = all(
            type(getattr(self, field.name)) is type(field.default) for field in fields(self)
        )
        is_sound = (
            has_types
            and 1 <= self.fewest_hours <= self.window <= HOURS_IN_A_DAY
            and -self.window < self.first_start <= self.last_start < HOURS_IN_A_DAY
            and 1 <= self.fewest_windows <= self.last_start - self.first_start + 1
            and self.of_windows in OF_WINDOWS
            and 0 <= self.decimals <= 9
        )
        if not is_sound:
            raise SettingsError(
                "The pollutant's hourly rule cannot be used. Give whole numbers, with fewest_hours "
                "up to a window of at most 24 hours, starts up to 23, fewest_windows up to the "
                f"number of starts, and of_windows as one of {', '.join(OF_WINDOWS)}."
            )

    def changed(self, given: HourlyRule | Mapping[str, Any]) -> HourlyRule:
        """Another rule, given as itself or as a table of the fields in which it differs."""
        if isinstance(given, HourlyRule):
            return given
        known = [field.name for field in fields(self)]
        if not isinstance(given, Mapping) or set(given) - set(known):
            raise SettingsError(f"An hourly rule is a table with any of: {', '.join(known)}.")
        return replace(self, **given)

    @property
    def hours_before(self) -> int:
        """How far a day's windows reach into the day before."""
        return max(-self.first_start, 0)

    @property
    def hours_after(self) -> int:
        """How far they reach into the next."""
        return max(self.last_start + self.window - HOURS_IN_A_DAY, 0)


HIGHEST_HOUR = HourlyRule()
LOWEST_HOUR = HourlyRule(of_windows="min")
MEAN_OF_HOURS = HourlyRule(window=24, fewest_hours=18, last_start=0, fewest_windows=1)
APPENDIX_U = HourlyRule(
    window=8,
    fewest_hours=6,
    first_start=7,
    fewest_windows=13,
    decimals=0,
    truncated=True,
    zero_filled=True,
)
"""Ozone in ppb, by 40 CFR 50."""
BY_STATISTIC = {"daily mean": MEAN_OF_HOURS, "daily maximum 1-hour average": HIGHEST_HOUR}
"""The rules that a statistic's name is enough for."""
