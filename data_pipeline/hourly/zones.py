"""Time zones as tables name them, and those of the contiguous US by position."""

import re
from collections.abc import Iterable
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
_OFFSET = re.compile(r"(?:utc|gmt)? ?([-+]?)(\d\d?(?:\.\d+)?)(?::?([0-5]\d))?")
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
    r"|[ecmpl][sd]t|[ecmp]pt)(?![a-z])"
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
        hours = float(match[2]) + int(match[3] or 0) / 60
        return Zone(FIXED, -hours if match[1] == "-" else hours)
    if match := _AMERICAN.fullmatch(text):
        standard = _BY_INITIAL[text[0]]
        season = (match[2] or match[4] or "").strip()[:1]
        if season in ("s", "d"):
            return Zone(FIXED, standard + (season == "d"), standard)
        return Zone(DAYLIGHT if season else "", standard=standard)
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


def zones_of_heading(heading: str) -> set[Zone]:
    """The zones that a column of times names.

    >>> [str(*zones_of_heading(text)) for text in ("Time, GMT-04:00", "timeLST", "t (local, DST)")]
    ['UTC-4', 'standard time', 'daylight time']
    """
    if "/" not in heading:
        heading = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", heading)
    heading = re.sub(r"(?i)^(date|time|hour|stamp)+", "", heading)
    names = _IN_PROSE.findall(heading) or re.split(r"[\s,()\[\]]+", heading)
    return _zones(name for name in names if not name.isdigit())


def zones_of_title(title: str) -> set[Zone]:
    """The zones that the lines above a header give for its times.

    A time of day in a line is that of the download, and a line that denies something gives none.

    >>> zones_of_title("Not adjusted for daylight time; Saved at 3:15 pm CDT; EST Inc.")
    set()
    """
    names = []
    for clause in re.split(r"; |\. ", title):
        is_of_times = re.search(r"(?i)time|hour|zone|stamp|\bin\b", clause)
        if is_of_times and not re.search(r"(?i)(?<![-+\d])\d\d?:\d\d|\b(not?|without)\b", clause):
            names += _IN_PROSE.findall(clause)
    return _zones(names)


def _zones(names: Iterable[str]) -> set[Zone]:
    """Those that say anything. "Standard time (UTC-6)" is one zone, named twice."""
    zones = {zone for zone in map(zone_named, names) if zone and zone != Zone()}
    plain = {
        zone for zone in zones if zone.clock == FIXED and zone.standard is None and zone.offset
    }
    return zones - plain if len(plain) == 1 and len(zones) == 2 else zones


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
