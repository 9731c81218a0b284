"""Parts of the record to leave out: for the jackknife, and for scoring."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ozone.errors import SettingsError
from ozone.model.rows import Rows

FEWEST_YEARS, MOST_DEFAULT_REFITS = 5, 10
DEFAULT_BLOCK_GROUPS, BLOCK_DAYS = 8, 10


@dataclass(frozen=True)
class Years:
    """Whole seasons."""

    years: tuple[int, ...]

    def __str__(self) -> str:
        return "+".join(map(str, self.years))

    def mask(self, rows: Rows) -> np.ndarray:
        return np.isin(rows.year, self.years)


@dataclass(frozen=True)
class DateBlocks:
    """One of ``groups`` that take turns at blocks of dates, each longer than a weather episode."""

    group: int
    groups: int

    def __str__(self) -> str:
        return f"dates-{self.group + 1}-of-{self.groups}"

    def mask(self, rows: Rows) -> np.ndarray:
        dates, rank = np.unique(rows.dates(), return_inverse=True)
        turns = max(
            1, round((np.ptp(rows.day) + 1) * len(np.unique(rows.year)) / BLOCK_DAYS / self.groups)
        )
        blocks = self.groups * min(turns, len(dates) // self.groups)
        return rank * blocks // len(dates) % self.groups == self.group


Holdout = Years | DateBlocks


def jackknife_parts(rows: Rows, refits: int | None = None) -> list[Holdout]:
    """Parts that cover the record once: years where there are enough, and else blocks of dates."""
    years = np.unique(rows.year).tolist()
    if refits is None:
        enough = len(years) >= FEWEST_YEARS
        refits = min(len(years), MOST_DEFAULT_REFITS) if enough else DEFAULT_BLOCK_GROUPS
    if refits <= len(years):
        return [Years(tuple(years[start::refits])) for start in range(refits)]
    if refits > (dates := len(np.unique(rows.dates()))):
        raise SettingsError(f"--refits {refits} is more than the {dates} dates with data.")
    return [DateBlocks(group, refits) for group in range(refits)]


def skill_split(rows: Rows) -> tuple[str, Holdout]:
    """What an ordinary run scores on: its last year, or blocks of dates if it has only one."""
    if rows.year.min() < rows.year.max():
        return "last-year", Years((int(rows.year.max()),))
    return "date-blocks", DateBlocks(DEFAULT_BLOCK_GROUPS // 2, DEFAULT_BLOCK_GROUPS)
