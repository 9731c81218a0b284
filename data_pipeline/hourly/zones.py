"""Time zones as tables name them, and those of the contiguous US by position."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from data_pipeline.hourly.rules import DAYLIGHT, STANDARD, UTC, UTC_OFFSETS

FIXED = "fixed"
_EXTENTS = (
    (-5, 24.0, 50.0, -87.8, -66.0),
    (-5, 45.0, 50.0, -90.5, -66.0),
    (-6, 24.0, 50.0, -102.7, -84.7),
    (-6, 24.0, 37.1, -103.2, -84.7),
    (-6, 24.0, 32.1, -105.1, -84.7),
    (-6, 47.0, 50.0, -104.2, -84.7),
    (-7, 24.0, 50.0, -115.0, -100.1),
    (-7, 41.5, 50.0, -118.4, -100.1),
    (-8, 24.0, 50.0, -125.5, -113.9),
)
"""Boxes (offset, south, north, west, east) that together cover each zone, with room to spare."""
_BY_INITIAL = {name[0].lower(): offset for offset, name in UTC_OFFSETS.items()}
_OFFSET = re.compile(r"(?:utc|gmt)? ?([-+]?)(\d\d?)(?::?([0-5]\d)|\.0)?")
_AMERICAN = re.compile(
    r"(?:([ecmp])([sdp]?)t|(eastern|central|mountain|pacific)( standard| daylight| prevailing)?"
    r"(?: time)?)(?: \(.*\))?"
)
_LOCAL = {
    "lst|(local )?standard( time)?": STANDARD,
    "l[dp]t|dst|(local )?(daylight( savings?)?|prevailing)( time)?": DAYLIGHT,
    "|lt|local( time)?": "",
}
_IN_PROSE = re.compile(
    r"(?i)(?<![a-z])("
    r"(?:america|us|etc)/[\w/+-]+|(?:utc|gmt)(?: ?[-+−]\d\d?(?::?\d\d)?)?|zulu"
    r"|(?:eastern|central|mountain|pacific)(?: standard| daylight| prevailing)? time"
    r"|(?:local )?(?:standard|daylight(?: savings?)?|prevailing) time|local (?:standard|daylight)"
    r"|[ecmpl][sd]t|(?-i:[ECMP]P?T))(?![a-z])"
)


@dataclass(frozen=True)
class Zone:
    """What a name says of a clock."""

    clock: str = ""
    """STANDARD or DAYLIGHT time wherever the site is, FIXED, or "" if it does not say."""
    offset: float = 0
    """The hours from UTC of a FIXED clock."""
    standard: float | None = None
    """Those of the zone's standard time, if the name says."""

    def __str__(self) -> str:
        if self.clock != FIXED:
            return f"{self.clock} time"
        return f"UTC{self.offset:+g}" if self.offset else "UTC"


@lru_cache(2**10)
def zone_named(name: str) -> Zone | None:
    """The zone that a cell names; None if it is not known.

    >>> zone_named("CDT")
    Zone(clock='fixed', offset=-5, standard=-6)
    >>> zone_named("UTC-05:00")
    Zone(clock='fixed', offset=-5.0, standard=None)
    """
    text = name.lower().replace("−", "-").strip("()[] ")
    if text in (UTC, "gmt", "z", "zulu"):
        return Zone(FIXED)
    if match := _OFFSET.fullmatch(text):
        hours = int(match[2]) + int(match[3] or 0) / 60
        return Zone(FIXED, -hours if match[1] == "-" else hours)
    if match := _AMERICAN.fullmatch(text):
        standard = _BY_INITIAL[text[0]]
        season = (match[2] or match[4] or "").strip()[:1]
        if season in ("s", "d"):
            return Zone(FIXED, standard + (season == "d"), standard)
        return Zone(DAYLIGHT, standard=standard)
    for names, clock in _LOCAL.items():
        if re.fullmatch(names, text):
            return Zone(clock)
    with suppress(KeyError, ValueError, OSError):
        zone = ZoneInfo(name.strip("()[] "))
        winter, summer = (
            (zone.utcoffset(datetime(2020, month, 1)) or timedelta()) / timedelta(hours=1)
            for month in (1, 7)
        )
        if winter == summer:
            return Zone(FIXED, winter, winter or None)
        if winter in UTC_OFFSETS:
            return Zone(DAYLIGHT, standard=winter)
    return None


def zones_in(text: str) -> list[str]:
    """The names of zones in a heading or a title.

    >>> zones_in("Date Time, GMT-04:00"), zones_in("timeLST"), zones_in("Estimate")
    (['GMT-04:00'], ['LST'], [])
    """
    if "/" not in text:
        text = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", text)
    text = re.sub(r"(?i)^(date|time|hour|stamp)+", "", text)
    return [name for name in _IN_PROSE.findall(text) if zone_named(name)]


def offsets_at(lat: float, lon: float) -> set[float]:
    """The offsets that standard time may have at a place: two near a border, and none abroad.

    >>> offsets_at(32.8, -96.8), sorted(offsets_at(39.8, -86.2))
    ({-6}, [-6, -5])
    """
    return {
        offset
        for offset, south, north, west, east in _EXTENTS
        if south <= lat <= north and west <= lon <= east
    }
