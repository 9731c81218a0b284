"""Arranging panels within a journal's page width. Sizes are in inches from the top left."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

WIDTH = 7.2
MARGIN = 0.15
_GAP = 0.08
_TALLEST = 7.4
_SMALLEST_MAP = 1.1


def letter_width(points: float, bold: bool = False) -> float:
    """Return a generous mean width of a letter."""
    return points / 72 * (0.62 if bold else 0.55)


@dataclass(frozen=True)
class PanelLayout:
    """Panels, of height ÷ width `shape`, over `columns`. `order` lists them as they are read."""

    names: Sequence[str]
    order: Sequence[int]
    columns: int
    shape: float

    @classmethod
    def fitting(
        cls, names: Sequence[str], shape: float, columns: int | None, may_turn: bool
    ) -> "PanelLayout":
        """Choose the layout with the largest maps, with a preference for full rows.

        Panels that form a table have their `columns`, which become the rows if it `may_turn`.
        """
        count = len(names)
        choices = [columns] if columns else range(1, count + 1)
        options = [cls(names, range(count), across, shape) for across in choices]
        if columns and may_turn:
            turned = sorted(range(count), key=lambda index: index % columns)
            options.append(cls(names, turned, options[0].rows, shape))
        fitting = [option for option in options if option.total < _TALLEST + 0.1] or options[-1:]
        return max(fitting, key=lambda it: it.width * (count / (it.rows * it.columns)) ** 2)

    @property
    def rows(self) -> int:
        return math.ceil(len(self.names) / self.columns)

    @property
    def font_size(self) -> float:
        return 8 if self.columns < 4 else 7

    @cached_property
    def titles(self) -> list[str]:
        """Each panel's letter and name, in reading order, wrapped to fit its column."""
        names = [self.names[index] for index in self.order]
        if 1 < len(names) <= 26:
            names = [f"({chr(ord('a') + index)}) {name}" for index, name in enumerate(names)]
        room = int(self._across / letter_width(self.font_size))
        if max(map(len, names)) > room:
            names = ["\n".join(name.rsplit(", ", 1)) for name in names]
        return ["\n".join(textwrap.fill(line, room) for line in name.split("\n")) for name in names]

    @property
    def width(self) -> float:
        down = min(2.4 + 2.2 * self.rows, _TALLEST) / self.rows - self._heading
        return min(self._across, max(down, _SMALLEST_MAP) / self.shape)

    @property
    def height(self) -> float:
        return self.width * self.shape

    @property
    def total(self) -> float:
        return self.rows * (self.height + self._heading)

    def corner(self, place: int) -> tuple[float, float]:
        """Return a panel's left edge, and its top measured from above the first titles."""
        row, column = divmod(place, self.columns)
        letters = max(len(line) for title in self.titles for line in title.split("\n"))
        wanted = max(self.width, letters * letter_width(self.font_size)) + 0.3
        centre = WIDTH / 2 + (column - (self.columns - 1) / 2) * min(self._across + _GAP, wanted)
        return centre - self.width / 2, row * (self.height + self._heading) + self._heading

    @property
    def _across(self) -> float:
        return (WIDTH - 2 * MARGIN + _GAP) / self.columns - _GAP

    @property
    def _heading(self) -> float:
        return 0.22 + 0.12 * max(title.count("\n") for title in self.titles)
