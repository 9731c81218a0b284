"""The numbers that the finding quotes, and how they are written."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ozone.present.view import PAPER, View


@dataclass(frozen=True)
class Estimate:
    """A value and its 90% interval, whose ends are NaN in a run without refits."""

    value: float
    lower: float
    upper: float

    @property
    def has_interval(self) -> bool:
        return bool(np.isfinite(self.lower))

    @property
    def spans_zero(self) -> bool:
        return self.lower <= 0 <= self.upper

    def interval(self, decimals: int, label: str = "") -> str:
        if not self.has_interval:
            return ""
        return f" ({label}{signed(self.lower, decimals)} to {signed(self.upper, decimals)})"


def signed(value: float, decimals: int) -> str:
    """Return a number with its sign, and with none when it rounds to zero.

    >>> signed(0.456, 2), signed(-0.456, 2), signed(-0.001, 2)
    ('+0.46', '−0.46', '0.00')
    """
    if np.isnan(value):
        return "–"
    if round(value, decimals) == 0:
        return f"{0:.{decimals}f}"
    return f"{value:+.{decimals}f}".replace("-", "−")


def percent(share: float) -> str:
    """Return a share that never rounds to all or none unless it is.

    >>> percent(0.5), percent(0.999), percent(0.001), percent(1)
    ('50%', 'more than 99%', 'less than 1%', '100%')
    """
    if 0 < share <= 0.005:
        return "less than 1%"
    return "more than 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def rows_for(table: pd.DataFrame, case: dict[str, Any]) -> pd.DataFrame:
    """Return the rows of one case."""
    return table[np.all([table[name] == value for name, value in case.items()], axis=0)]


def area_answers(view: View, areas: str, **chosen: Any) -> pd.DataFrame:
    """Return one case of a regional table, with a row for each area and `scenario`."""
    case = view.case(**chosen)
    frames = [rows_for(view.needed(f"regions/{areas}"), case).assign(scenario=PAPER)]
    if view.has_humidity:
        del case["model"]
        frames.append(rows_for(view.needed(f"regions/{areas}-scenarios"), case))
    return pd.concat(frames, ignore_index=True)


def overall_answers(view: View, **chosen: Any) -> dict[str, Estimate]:
    """Return the mean over the whole region, under each of the view's answers."""
    rows = area_answers(view, "overall", **chosen).set_index("scenario")
    return {name: Estimate(*rows.loc[name, ["change", "lower", "upper"]]) for name in view.answers}


def amount(view: View, estimate: Estimate, label: str = "") -> str:
    """Return a change with its unit and interval."""
    decimals = view.scale.decimals
    return f"{signed(estimate.value, decimals)} {view.unit}{estimate.interval(decimals, label)}"


def counted(count: float, one: str, many: str = "") -> str:
    """Return a count with its noun.

    >>> counted(1, "county", "counties"), counted(1200, "monitor"), counted(0, "monitor")
    ('1 county', '1,200 monitors', '0 monitors')
    """
    return f"{count:,.0f} {one if count == 1 else many or one + 's'}"


def people(count: float) -> str:
    """Return a number of people, to three figures.

    >>> people(337_924_709), people(3_675_069), people(41_260), people(0)
    ('338 million people', '3.68 million people', '41,300 people', '0 people')
    """
    rounded = float(f"{count:.3g}")
    return f"{rounded / 1e6:g} million people" if rounded >= 1e6 else f"{rounded:,.0f} people"


def listed(names: list[str], most: int = 8) -> str:
    """Return names as a list within a sentence.

    >>> listed(["a"]), listed(["a", "b", "c"]), listed(["a", "b", "c", "d"], 2)
    ('a', 'a, b and c', 'a, b and 2 more')
    """
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
