"""What a reader has to say of a user's files, beside the data that it returns.

A reader returns `Notes` with its data, or adds to those that it is given. `ozone inspect`, the
terminal and run.json print from them. A note's field says what kind it is, so no code needs to read
its words.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from data_pipeline.errors import FileError

STUCK = "from a stuck or dead monitor"
STUCK_PERIODS_SHOWN = 3
DOUBTS_SHOWN = 6
Key = TypeVar("Key")

log = logging.getLogger(__name__)


@dataclass
class Notes:
    """Texts for a person to read. They may repeat, and are printed once each."""

    # What the files hold.
    kinds: list[str] = field(default_factory=list)
    """With the flag that takes each, such as "station weather (--weather)"."""
    contents: list[str] = field(default_factory=list)
    """Each column or variable, with what it is taken for, its unit and its range of values."""
    dates: list[str] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    """The columns and variables that are not read."""

    # How they were read.
    readings: list[str] = field(default_factory=list)
    """Choices that leave no value in doubt."""
    state_readings: list[tuple[str, str]] = field(default_factory=list)
    """Readings that matter only in one state, each after that state's postal code."""
    warnings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """What is unlikely to be true, and would spoil the map. See `settle_doubts`."""

    # Where they came from.
    inputs: list[dict[str, str]] = field(default_factory=list)
    """The name and sha256 of each file."""
    titles: list[str] = field(default_factory=list)
    """What grids say of their own origin, such as that they are synthetic."""
    credits: list[str] = field(default_factory=list)

    def add(self, *others: "Notes") -> Self:
        """Take in later notes."""
        for other in others:
            for name, entries in vars(other).items():
                vars(self)[name] += entries
        return self

    def settle_doubts(self, implausible: str) -> None:
        """The doubts become warnings if `implausible` is "warn", and otherwise an error."""
        doubts = unique(self.doubts)
        self.doubts = []
        if doubts and implausible != "warn":
            raise FileError(
                " ".join(doubts[:DOUBTS_SHOWN]),
                "If the data are right, give --implausible warn (implausible= in Python).",
            )
        self.warnings += doubts

    def log(self) -> None:
        """Show the readings, the warnings and the doubts."""
        for reading in unique(self.readings):
            log.info(reading)
        for warning in unique(self.warnings + self.doubts):
            log.warning(warning)


@dataclass
class Tally(Notes):
    """Notes on monitor files, which also account for every row.

    Rows read, less the sum of `dropped`, is the number of rows that remain.
    """

    rows_read: int = 0
    preliminary_rows: int = 0
    drops: list[tuple[str, int, str]] = field(default_factory=list)
    """Each rule that dropped rows, how many, and where the first of them is."""
    skipped: list[tuple[str, str]] = field(default_factory=list)
    """Each rule that a file lacks the column for, and that file."""
    read_as: list[tuple[str, str]] = field(default_factory=list)
    """The column, unit and layout of a file's values, and that file."""
    tables: list[dict[str, Any]] = field(default_factory=list)
    """How each table was read: name, kind, from_epa, columns, units and ignored."""
    labels: list[str] = field(default_factory=list)
    """What the files say of their own origin, such as that they are synthetic."""
    stuck: list[dict[str, Any]] = field(default_factory=list)
    """Each period of a stuck or dead monitor: site, monitor, first, last, days, lowest, highest."""
    hourly: list[str] = field(default_factory=list)
    """The one of the readings that says how many days of hourly data were complete."""

    def drop(self, rule: str, count: int, first: str) -> None:
        """Count rows against a rule; `first` says where the first of them is."""
        if count:
            self.drops.append((rule, int(count), first))

    @property
    def dropped(self) -> dict[str, int]:
        """How many rows each rule dropped."""
        counts: dict[str, int] = {}
        for rule, count, _ in self.drops:
            counts[rule] = counts.get(rule, 0) + count
        return counts

    @property
    def first_dropped(self) -> dict[str, str]:
        """Where each rule first dropped a row."""
        places: dict[str, str] = {}
        for rule, _, first in self.drops:
            places.setdefault(rule, first)
        return places

    @property
    def skipped_rules(self) -> list[str]:
        """Each rule that could not be applied, with the files."""
        return [f"{rule} in {first_few(files)}" for rule, files in grouped(self.skipped).items()]

    def stuck_warnings(self, shown: int = STUCK_PERIODS_SHOWN) -> list[str]:
        """The warning, if any, that names the longest periods of stuck or dead monitors."""
        if not self.stuck:
            return []
        longest = sorted(self.stuck, key=lambda period: -period["days"])
        days = sum(period["days"] for period in longest)
        periods = "; ".join(map(_stuck_period, longest[:shown]))
        if len(longest) > shown:
            periods += f"; and {len(longest) - shown:,} more, which the record has as stuck_periods"
        if STUCK in self.dropped:
            return [f"Dropped {days:,} day(s) {STUCK}: {periods}."]
        return [
            f"{days:,} day(s) are {STUCK}: {periods}. A run leaves them out, and so does "
            "read_monitors with drop_stuck=True."
        ]

    def to_record(self) -> dict[str, Any]:
        """Plain values that JSON can hold, under their keys in run.json."""
        return {
            "rows_read": self.rows_read,
            "dropped": self.dropped,
            "first_dropped": self.first_dropped,
            "skipped_rules": self.skipped_rules,
            "preliminary_rows": self.preliminary_rows,
            "monitor_tables": self.tables,
            "stuck_periods": self.stuck,
            "readings": unique(self.readings),
            "warnings": unique(self.warnings),
        }


def unique(items: Iterable[Any]) -> list[Any]:
    """The items in their order, without repeats."""
    return list(dict.fromkeys(items))


def grouped(pairs: Iterable[tuple[Key, Any]]) -> dict[Key, list[Any]]:
    """The second of each pair, listed under the first."""
    groups: dict[Key, list[Any]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups


def first_few(items: Any, shown: int = 3) -> str:
    """The first few items and a count of the rest.

    >>> first_few(range(5))
    '0, 1, 2 and 2 more'
    """
    texts = unique(map(str, items))
    more = f" and {len(texts) - shown} more" if len(texts) > shown else ""
    return ", ".join(texts[:shown]) + more


def file_names(paths: Iterable[Any], shown: int = 3) -> str:
    """`first_few` of some files, without their folders."""
    return first_few((PurePath(path).name for path in paths), shown)


def value_span(values: ArrayLike, unit: str = "") -> str:
    """The range of some numbers.

    >>> value_span([31.25, np.nan, -4], "°C"), value_span([np.nan])
    ('-4 to 31.25 °C', 'no values')
    """
    numbers = np.asarray(values, float)
    numbers = numbers[~np.isnan(numbers)]
    if not numbers.size:
        return "no values"
    ends = [
        f"{end:,.0f}" if abs(end) >= 1e5 else f"{end:,.6g}"
        for end in (numbers.min(), numbers.max())
    ]
    return f"{' to '.join(ends)} {unit}".rstrip()


def year_runs(years: Iterable[int], dash: str = "–", between: str = ", ") -> str:
    """Years, with consecutive ones as ranges.

    >>> year_runs([2005, 2006, 2007, 2010]), year_runs([2005, 2006, 2010], "-", ",")
    ('2005–2007, 2010', '2005-2006,2010')
    """
    ordered = np.array(sorted(years))
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return between.join(f"{run[0]}{dash}{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)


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


def _stuck_period(period: dict[str, Any]) -> str:
    monitor = f" (monitor {period['monitor']})" if period["monitor"] else ""
    values = " to ".join(unique(f"{period[edge]:g}" for edge in ("lowest", "highest")))
    site = f"site {period['site']}{monitor}"
    return f"{site} read {values} from {period['first']} to {period['last']}"
