"""Colour scales."""

import math
from dataclasses import dataclass

import numpy as np

GREY = "#bdbdbd"
MIXED = "#f1e39a"


@dataclass(frozen=True)
class Scale:
    """Blue to red about zero, out to ± `limit`; or, for counts, pale to dark from zero."""

    label: str
    limit: float
    diverging: bool = True

    @classmethod
    def fitting(cls, label: str, values: np.ndarray, diverging: bool = True) -> "Scale":
        """Return the scale whose round limit holds all but the largest 1% of the values.

        >>> Scale.fitting("ppb", np.array([-1.7, 0.2, np.nan])).limit
        2.0
        """
        sizes = np.abs(values[np.isfinite(values)])
        top = float(np.quantile(sizes, 0.99)) if sizes.size else 0.0
        if top < 1e-12:
            return cls(label, 1.0, diverging)
        power = math.floor(math.log10(top))
        limits = (float(f"{step}e{power}") for step in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10))
        return cls(label, next(limit for limit in limits if limit >= top), diverging)

    @property
    def colormap(self) -> str:
        """The name of a ColorBrewer scheme that is safe for colour-blind readers."""
        return "RdBu_r" if self.diverging else "YlOrBr"

    @property
    def decimals(self) -> int:
        """Decimal places that resolve a hundredth of the limit, or better."""
        return max(0, 2 - math.floor(math.log10(self.limit)))
