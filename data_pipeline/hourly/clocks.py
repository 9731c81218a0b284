"""From a table's times to the hours of local standard time that its rows stand for.

The clock is named by the time itself, its heading, the table's layout, --clock, a column of zones
or the title, in that order: the last two may only say where the site is. Times that name none are
taken as EPA writes them, in standard time at the start of the hour, unless anything in the table
speaks against that.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.hourly.rules import DAYLIGHT, END, HOURS_IN_A_DAY, STANDARD, START, UTC
from data_pipeline.hourly.signs import (
    changes_of_clock,
    first_and_last_time,
    is_afternoon,
    peak_hour,
    sign_of_daylight_saving,
)
from data_pipeline.hourly.stamps import (
    DAY,
    EARLIEST,
    HOUR,
    UTC_TIME,
    as_text,
    read_stamps,
    spans_in_minutes,
)
from data_pipeline.hourly.zones import (
    FIXED,
    Zone,
    offsets_at,
    zone_named,
    zones_of_heading,
    zones_of_title,
)
from data_pipeline.notes import Notes, first_few, grouped
from data_pipeline.options import Options
from data_pipeline.tables.cells import distinct_rows, is_missing, number
from data_pipeline.tables.specs import ColumnSpec, alphanumeric, words_in
from data_pipeline.tables.table import UserTable

ZONE_COLUMNS = (
    ColumnSpec(
        "zone",
        "(timezone|tz)(name|id|code|cd|abbr)?|tzone|time(datum|basis|reference|standard)",
        otherwise=("zone",),
    ),
    UTC_TIME,
    ColumnSpec("utc_offset", "(utc|gmt|tz|timezone)offset(hours|seconds)?"),
)
_BY_FLAG = {STANDARD: Zone(STANDARD), DAYLIGHT: Zone(DAYLIGHT), UTC: Zone(FIXED)}
_SIDES = {
    END: (
        r"\b(end|ending|ended|he|to)\b",
        r"\bhours? ending|end of (the|each) hour",
    ),
    START: (
        r"\b(start|starting|begin|beginning|hb|from)\b",
        r"\bhours? (beginning|starting)|(start|beginning) of (the|each) hour",
    ),
}
"""How a heading, and how a title, says which side of the hour a time is."""


@dataclass(frozen=True)
class Convention:
    """What is known of the times in one layout of table."""

    clock: str | None = None
    side: str | None = None
    under: str = ""
    """A word in the headings of the times of which that holds."""


@dataclass(frozen=True)
class Series:
    """Which monitor or station each row is of, and where each of those stands."""

    codes: np.ndarray
    lat: np.ndarray
    lon: np.ndarray


class LocalTimes:
    """Making it reads a table's times, and refuses them if they are in doubt.

    `minutes` has each row's time in local standard time, since 1970, within the hour that the row
    stands for. It is below `EARLIEST` where unreadable. `sunlit` are the table's values, if they
    are known to peak in the afternoon.
    """

    def __init__(
        self,
        table: UserTable,
        series: Series,
        options: Options,
        notes: Notes,
        convention: Convention,
        sunlit: np.ndarray | None = None,
    ) -> None:
        self.table = table
        self.series = series
        self.options = options
        self.notes = notes
        self.sunlit = sunlit
        self.assumed: dict[str, str] = {}
        self.stamps = read_stamps(table)
        holds = all(convention.under in heading.lower() for heading in self.stamps.headings)
        self.convention = convention if holds else Convention()
        self.side = self._stated_side()
        self.minutes = self._in_standard_time()
        if not self.side:
            self._take_for_starts()
        if self.side == END:
            notes.readings.append(f"Each time in {table.name} is the end of its hour.")
            self.minutes = self.minutes - 1

    @property
    def assumptions(self) -> list[str]:
        """The note, if any, on what the table left open."""
        if not self.assumed:
            return []
        return [
            f"Hourly times that do not say are taken to be {' and '.join(self.assumed)}, as "
            f"EPA's are. If yours are not, give {', or '.join(self.assumed.values())}."
        ]

    def _in_standard_time(self) -> np.ndarray:
        table = self.table
        written = self.stamps.minutes
        if self.convention.clock == STANDARD and self.stamps.zones.texts == [""]:
            return written
        cells = [self.stamps.zones, table.text("utc_offset"), table.text("zone")]
        case, first_rows = distinct_rows([self.series.codes, *(cell.codes for cell in cells)])
        texts = [tuple(cell.text(row) for cell in cells) for row in first_rows]
        stated = {key: self._stated_zone(*key) for key in dict.fromkeys(texts)}
        zones = [stated[key] for key in texts]
        unnamed = np.array([not zone.clock for zone in zones])
        if unnamed.all():
            clock = _BY_FLAG[self.options.clock or self._unnamed_clock(zones)]
            zones = [replace(clock, standard=zone.standard) for zone in zones]
        else:
            advice = "This time has no zone, and others have one. Add it."
            table.refuse(unnamed[case] & (written > EARLIEST), advice, "date")
            if len({(zone.clock, zone.offset) for zone in zones}) == 1:
                self._check_one_clock(zones[0])
            is_named = any(self.stamps.zones.texts) or self._zone_of_headings().clock
            if not (is_named or self.convention.clock or any(map(_is_utc, zones))):
                self._check_not_utc()

        shifts = self._shifts(zones, self.series.codes[first_rows])
        on_the_wall = np.array([zone.clock == DAYLIGHT for zone in zones])
        if not shifts.any() and not on_the_wall.any():
            return written
        minutes = written + shifts[case]
        if on_the_wall.any():
            rows = np.flatnonzero(on_the_wall[case] & (written > EARLIEST))
            minutes[rows] -= HOUR * self._is_saving_daylight(rows)
        clocks = first_few(map(str, zones))
        self.notes.readings.append(f"Moved {table.name} from {clocks} to local standard time.")
        after = peak_hour(minutes, self.sunlit)
        seems_local = is_afternoon(self.written_peak)
        if seems_local and after >= 0 and not is_afternoon(after, margin=1):
            self.notes.doubts.append(
                f"Read in {clocks}, the values of {table.name} peak at about {after:.0f}:00 "
                "standard time, so its times seem to be local already. Write them with no zone, "
                "under a heading such as 'time (LST)'."
            )
        return minutes

    def _stated_zone(self, suffix: str, offset: str, name: str) -> Zone:
        """A row's clock, from what follows its time and its cells of offset and zone."""
        table = self.table
        hours = number(offset)
        if abs(hours) > HOURS_IN_A_DAY:
            offset = f"{hours / 3600:g}"
        if alphanumeric(table.headings.get("zone", "")) == "zone":  # perhaps of another kind
            name = name if zone_named(name) and not name.isdigit() else ""
        texts = ["" if is_missing(text) else text for text in (suffix, offset, name)]
        zones = [*filter(None, map(zone_named, texts))]
        if len(zones) < len(texts):
            unknown = next(text for text in texts if not zone_named(text))
            raise FileError(
                f"{table.name} has the time zone {unknown!r}, which is not known. Write it like "
                "UTC, -06:00, CST or America/Chicago."
            )
        of_time, of_offset, of_name = zones
        firm = [
            of_time,
            self._zone_of_headings(),
            _BY_FLAG.get(self.convention.clock or "", Zone()),
        ]
        others = [of_offset, of_name]
        if not any(zone.clock for zone in firm + others):
            others.append(self._zone_of_title())
        standard = next(
            (zone.standard for zone in [of_name, *firm, *others] if zone.standard), None
        )
        if self.options.clock:
            # Neither UTC nor a name such as CDT can be meant as a site's zone.
            others = [zone for zone in others if _is_utc(zone) or _is_summers(zone)]
        zone = next((zone for zone in firm + others if zone.clock), Zone())
        if _is_utc(zone) or (not zone.clock and self.options.clock == UTC):
            standard = standard or of_offset.offset or None
        return replace(zone, standard=standard)

    def _zone_of_headings(self) -> Zone:
        headings = self.stamps.headings
        zones = set().union(*map(zones_of_heading, headings))
        is_local = any("local" in alphanumeric(heading) for heading in headings)
        if len(zones) > 1 or (is_local and _BY_FLAG[UTC] in zones):
            raise FileError(
                f"The date and the time in {self.table.name} are not in one zone: "
                f"{first_few(map(repr, headings))}. Choose a pair that is, with --column "
                "date=NAME time=NAME (columns= in Python)."
            )
        return next(iter(zones), Zone())

    def _zone_of_title(self) -> Zone:
        zones = zones_of_title(self.table.sheet.title)
        if len(zones) > 1 and not self.options.clock:
            raise FileError(
                f"The title of {self.table.name} names several zones. Say which its times are "
                "in, with --clock standard, daylight or utc (clock= in Python)."
            )
        return zones.pop() if len(zones) == 1 else Zone()

    def _unnamed_clock(self, zones: list[Zone]) -> str:
        """STANDARD, unless the times, their zone's name or the values speak against it.

        --utc-offset may be meant for another file, so the values must bear it out.
        """
        name = self.table.name
        if any(zone.standard for zone in zones):
            raise FileError(
                f"{name} names its zone, but not whether its times follow daylight saving. Give "
                "--clock daylight if they do, or else --clock standard or utc (clock= in Python)."
            )
        if self.options.utc_offset and self._fits_utc():
            return UTC
        self._check_not_utc()
        if self.options.utc_offset and not is_afternoon(self.written_peak):
            raise FileError(
                f"The times in {name} name no zone, so --utc-offset may or may not apply to them. "
                "Give --clock utc if it does, and otherwise --clock standard or daylight (clock= "
                "in Python)."
            )
        if sign := sign_of_daylight_saving(self.stamps.minutes, self.side == END):
            raise FileError(
                f"{name} {sign}, as a clock on daylight saving time does. Give --clock daylight "
                "if it is one, or else --clock standard (clock= in Python)."
            )
        self.assumed["in local standard time"] = "--clock daylight or utc"
        return STANDARD

    @cached_property
    def written_peak(self) -> float:
        """The hour at which the values peak on the table's own clock; NaN if at none."""
        return peak_hour(self.stamps.minutes, self.sunlit)

    def _fits_utc(self) -> bool:
        """Whether the values peak in the afternoon only if the times are in UTC."""
        offset = self.options.utc_offset or np.nanmedian(self.series.lon) / 15
        return not is_afternoon(self.written_peak) and is_afternoon(self.written_peak + offset)

    def _check_not_utc(self) -> None:
        if self._fits_utc() and not self.options.clock:
            raise FileError(
                f"The values of {self.table.name} peak at about {self.written_peak:.0f}:00, as "
                "they would in UTC. If its times are that, give --clock utc and --utc-offset, such "
                "as -6 for Central time. If they are local, give --clock standard or daylight "
                "(clock= and utc_offset= in Python)."
            )

    def _check_one_clock(self, zone: Zone) -> None:
        """Refuse times that are said to keep to one offset, and yet move with daylight saving."""
        is_settled = zone.clock == DAYLIGHT or self.options.clock == STANDARD
        if is_settled or _is_utc(zone):
            return
        if sign := sign_of_daylight_saving(self.stamps.minutes, self.side == END):
            raise FileError(
                f"The times in {self.table.name} are said to be in {zone}, but it {sign}, as a "
                "clock on daylight saving time does. If it is one, head the times 'time (LDT)' "
                "and give them no other zone. If not, give --clock standard (clock= in Python)."
            )

    def _is_saving_daylight(self, rows: np.ndarray) -> np.ndarray:
        """Whether a wall clock was an hour ahead at these rows.

        Of a time that comes twice in autumn, the earlier is.
        """
        minutes = self.stamps.minutes[rows]
        codes, hours = pd.factorize(minutes // HOUR)
        skipped, repeated = changes_of_clock(hours)
        if self.side == END:
            counts = pd.Series(np.bincount(codes), hours)
            repeated += [counts.get(hour + 1, 0) > 1.5 * counts.get(hour, 1) for hour in repeated]
        is_ahead = (hours[:, None] > skipped) & (hours[:, None] <= repeated)
        is_ahead = is_ahead.any(axis=1)[codes]
        for hour in skipped:
            if np.isin([hour - 1, hour, hour + 1], hours).all():
                raise FileError(
                    f"{self.table.name} has {as_text(hour * HOUR)}, which a clock on daylight "
                    "saving time skips. If its times are standard time, give --clock standard "
                    "(clock= in Python), and name no daylight time in its headings or title."
                )
        twice = np.flatnonzero(np.isin(hours, repeated)[codes])
        if np.median(np.sign(np.diff(pd.unique(minutes)))) < 0:  # The latest comes first.
            twice = twice[::-1]
        readings = pd.DataFrame({"of": self.series.codes[rows[twice]], "at": minutes[twice]})
        is_ahead[twice] = ~readings.duplicated()
        return is_ahead

    def _shifts(self, zones: list[Zone], of_series: np.ndarray) -> np.ndarray:
        """The minutes from each clock to the standard time of its series, daylight saving aside."""
        places = list(zip(self.series.lat[of_series], self.series.lon[of_series], strict=True))
        shifts = np.zeros(len(zones), np.int32)
        for place, cases in grouped(zip(places, range(len(zones)), strict=True)).items():
            fixed = [case for case in cases if zones[case].clock == FIXED]
            if fixed and offsets_at(*place):  # A site abroad is dropped in any case.
                standard = self._standard_offset(place, [zones[case] for case in fixed])
                shifts[fixed] = [round(HOUR * (standard - zones[case].offset)) for case in fixed]
        return shifts

    def _standard_offset(self, place: tuple[float, float], zones: list[Zone]) -> float:
        """That of a site whose times are on these clocks: from them and its place, or the flag."""
        possible = offsets_at(*place)
        named = possible & {zone.standard for zone in zones}
        fitting = set(possible)
        for zone in zones:
            fitting &= {zone.offset, zone.offset - 1}  # standard time, or daylight time
        for offsets in (named, fitting):
            if len(offsets) == 1:
                return offsets.pop()
        given = self.options.utc_offset
        if "utc_offset" in self.table and any(zone.offset > 0 for zone in zones):
            raise FileError(
                f"The offsets in {self.table.headings['utc_offset']!r} of {self.table.name} are "
                "east of Greenwich. Write them like -6."
            )
        if given in possible:
            return given
        choices = " or ".join(f"{offset:g}" for offset in sorted(possible, reverse=True))
        site = f"the site at {place[0]:.3f}, {place[1]:.3f}"
        several = "For sites in several zones, add a column utc_offset with each one's."
        if given:
            raise FileError(
                f"--utc-offset is {given:g}, but standard time at {site} in {self.table.name} is "
                f"{choices} hours from UTC. Give that. {several}"
            )
        raise FileError(
            f"The times in {self.table.name} are in {zones[0]}, and a day runs by local standard "
            f"time. Give its hours from UTC, which for {site} is --utc-offset {choices} "
            f"(utc_offset= in Python). {several} If a program has only labelled local times so, "
            "write them with no zone."
        )

    def _stated_side(self) -> str | None:
        """Whether each time is the START of its hour or the END, if anything says."""
        table = self.table
        stamps = self.stamps
        spans = spans_in_minutes(table, stamps)
        if len(spans) and np.median(spans) > HOUR:
            raise FileError(
                f"The rows of {table.name} each cover {np.median(spans) / HOUR:g} hours. Give "
                "single hours, or one value a day."
            )
        if len(spans) and np.median(spans) > 0:
            return START

        def named(text: str, kind: int) -> str | None:
            words = " ".join(words_in(text))
            sides = [side for side, names in _SIDES.items() if re.search(names[kind], words)]
            return sides[0] if len(sides) == 1 else None

        return (
            stamps.side
            or named(" ".join(stamps.headings), 0)
            or self.convention.side
            or self.options.hour_stamps
            or named(table.sheet.title, 1)
        )

    def _take_for_starts(self) -> None:
        written, standard = map(first_and_last_time, (self.stamps.minutes, self.minutes))
        if (HOUR, 0) in (written, standard) and standard != (0, DAY - HOUR):
            raise FileError(
                f"The times in {self.table.name} run from 01:00 on the first day to midnight on "
                "the last, as if each were the end of its hour. Give --hour-stamps end if so, or "
                "else --hour-stamps start (hour_stamps= in Python)."
            )
        is_numbered = "hour" in self.stamps.headings[-1].lower()
        if is_numbered and written == (HOUR, DAY - HOUR) and (self.stamps.minutes % DAY).all():
            raise FileError(
                f"The hours in {self.table.name} run from 1 to 23, so either 0 or 24 is missing. "
                "Give --hour-stamps start if the first hour of a day is 0, or --hour-stamps end if "
                "it is 1 (hour_stamps= in Python)."
            )
        self.assumed["at the start of each hour"] = "--hour-stamps end"


def _is_utc(zone: Zone) -> bool:
    return zone.clock == FIXED and not zone.offset


def _is_summers(zone: Zone) -> bool:
    return zone.clock == FIXED and zone.standard not in (None, zone.offset)
