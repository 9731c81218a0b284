"""Which file and line each row came from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from data_pipeline.monitors.records import Records


class Origins:
    """Rows are numbered from 0 in the order in which they were read, through all tables."""

    def __init__(self, parts: Sequence[Records]) -> None:
        self.names = [part.origin for part in parts]
        self.lines = [part.columns["line"] for part in parts]
        self.starts = np.cumsum([0, *map(len, self.lines)])

    def first(self, numbers: ArrayLike) -> str:
        """The file and line of whichever of these rows was read first."""
        number = np.min(numbers)
        table = np.searchsorted(self.starts, number, "right") - 1
        return f"{self.names[table]} {self.lines[table][number - self.starts[table]]}"
