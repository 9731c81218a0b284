"""What a user's file would be read as, in words.

The account of what happened to every row read.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from data_pipeline.errors import FileError

STUCK = "from a stuck or dead monitor"
STUCK_PERIODS_SHOWN = 10


@dataclass
class Tally:
    """Rows read, less the sum of `dropped`, is the number of rows that remain."""

    rows_read: int = 0
    preliminary_rows: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    first_dropped: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, list[str]] = field(default_factory=dict)
    tables: list[dict[str, Any]] = field(default_factory=list)
    """How each table was read: name, kind, from_epa, columns, units and ignored."""
    labels: list[str] = field(default_factory=list)
    stuck: list[dict[str, Any]] = field(default_factory=list)
    """Each period of a stuck or dead monitor: site, monitor, first, last, days, lowest, highest."""
    readings: list[str] = field(default_factory=list)
    """How something was read, where that leaves no value in doubt."""
    warnings: list[str] = field(default_factory=list)

    def drop(self, rule: str, count: int, first: str) -> None:
        """Count rows against a rule; `first` says where the first of them is."""
        if count:
            self.dropped[rule] = self.dropped.get(rule, 0) + int(count)
            self.first_dropped.setdefault(rule, first)

    def skip(self, rule: str, file: str) -> None:
        """Note that a file lacks the column that a rule reads."""
        self.skipped.setdefault(rule, []).append(file)

    def add(self, other: "Tally") -> None:
        """Take in the account of a later file."""
        self.rows_read += other.rows_read
        self.preliminary_rows += other.preliminary_rows
        for rule, count in other.dropped.items():
            self.drop(rule, count, other.first_dropped[rule])
        for rule, files in other.skipped.items():
            self.skipped.setdefault(rule, []).extend(files)
        self.tables += other.tables
        self.labels += other.labels
        self.stuck += other.stuck
        self.readings += other.readings
        self.warnings += other.warnings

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
        """Plain values that JSON can hold."""
        return {
            "rows_read": self.rows_read,
            "dropped": dict(self.dropped),
            "first_dropped": dict(self.first_dropped),
            "skipped_rules": [
                f"{rule} in {first_few(files)}" for rule, files in self.skipped.items()
            ],
            "preliminary_rows": self.preliminary_rows,
            "monitor_tables": list(self.tables),
            "monitor_labels": list(dict.fromkeys(self.labels)),
            "stuck_periods": list(self.stuck),
            "readings": list(dict.fromkeys(self.readings)),
            "warnings": list(dict.fromkeys(self.warnings + self.stuck_warnings())),
        }


def _stuck_period(period: dict[str, Any]) -> str:
    monitor = f" (monitor {period['monitor']})" if period["monitor"] else ""
    values = " to ".join(
        dict.fromkeys(f"{period[edge]:g}" for edge in ("lowest", "highest"))
    )
    return f"site {period['site']}{monitor} read {values} from {period['first']} to {period['last']}"


def first_few(items: Any, shown: int = 3) -> str:
    """The first few items and a count of the rest.

    >>> first_few(range(5))
    '0, 1, 2 and 2 more'
    """
    texts = list(dict.fromkeys(map(str, items)))
    more = f" and {len(texts) - shown} more" if len(texts) > shown else ""
    return ", ".join(texts[:shown]) + more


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
        raise FileError(
            f"{' '.join(doubts[:3])} If the data are right, give --implausible warn."
        )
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
        f"{n:,.0f}" if abs(n) >= 1e5 else f"{n:,.6g}"
        for n in np.quantile(numbers, [0, 1])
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
