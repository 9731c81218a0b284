"""The finding, in plain sentences computed from the results."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ozone.present.view import View, capitalised, level_name
from ozone.run_folder.saved_run import SavedRun

_MOSTLY = 0.5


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


@dataclass(frozen=True)
class Finding:
    """The first sentence, a caution that must be read with it, and the details."""

    headline: str
    caution: str
    details: list[str]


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


def find(view: View, tables: dict[str, pd.DataFrame]) -> Finding:
    """Return the finding from the regional tables, so that it quotes the numbers in them."""
    details = [
        _signs(view),
        _extremes(view, tables["states"]),
        _levels(view, tables["overall"]),
        _exceedances(view, tables.get("overall-exceedances")),
        _day_and_night(view),
    ]
    return Finding(_headline(view, tables["overall"]), _caution(view), [s for s in details if s])


def _estimate(row: pd.Series, value: str = "change") -> Estimate:
    return Estimate(row[value], row["lower"], row["upper"])


def _amount(view: View, estimate: Estimate) -> str:
    decimals = view.scale.decimals
    return f"{signed(estimate.value, decimals)} {view.unit}{estimate.interval(decimals)}"


def _headline(view: View, overall: pd.DataFrame) -> str:
    row = rows_for(overall, view.case()).iloc[0]
    estimate, decimals = _estimate(row), view.scale.decimals
    level = "median" if view.quantile == 0.5 else f"{level_name(view.quantile)} quantile of"
    mean = "Weighted by population" if row["weighting"] == "population" else "On average"
    opening = f"{mean} across {view.region}, {view.scenario()} goes with"
    interval = estimate.interval(decimals, "90% interval ")
    if estimate.spans_zero or round(estimate.value, decimals) == 0:
        amount = f"{signed(estimate.value, decimals)} {view.unit}"
        return f"{opening} no clear change in the {level} {view.measure}: {amount}{interval}."
    direction = "rise" if estimate.value > 0 else "fall"
    return (
        f"{opening} a {direction} of {abs(estimate.value):.{decimals}f} {view.unit} "
        f"in the {level} {view.measure}{interval}."
    )


def _caution(view: View) -> str:
    unsupported = 1 - view.supported().sum() / view.grid.mask.sum()
    notes = [] if view.has_intervals else ["This run has no intervals: it was made without refits."]
    if unsupported > 0:
        notes.append(
            f"The data do not support {percent(unsupported)} of the area, which is grey on the "
            "maps: it is far from any monitor, or its shifted temperatures lie outside what "
            "monitors saw. Means include the networks' extrapolation there."
        )
    return " ".join(notes)


def _signs(view: View) -> str:
    supported = view.supported()
    if not supported.any() or view.delta == 0:
        return ""
    low, high = ("lower", "upper") if view.has_intervals else ("change", "change")
    rises = (view.field(low)[supported] > 0).mean()
    falls = (view.field(high)[supported] < 0).mean()
    clearly = "clearly " if view.has_intervals else ""
    rest = " In the rest the interval spans zero." if view.spans_zero()[supported].any() else ""
    moves = [
        f"{clearly}{verb} in {'all' if share == 1 else percent(share)}"
        for verb, share in (("rises", rises), ("falls", falls))
        if share
    ]
    if not moves:
        return "No supported cell shows a clear change."
    moves[0] += " of the supported area"
    return f"{capitalised(view.label)} {' and '.join(moves)}.{rest}"


def _extremes(view: View, states: pd.DataFrame) -> str:
    rows = rows_for(states, view.case())
    kept = rows[(rows["supported_share"] >= _MOSTLY) & (rows["mapped_share"] >= _MOSTLY)]
    if kept["change"].nunique() < 2:
        return ""
    low, high = (kept.sort_values("change").iloc[end] for end in (0, -1))
    among = "By state" if len(kept) == len(rows) else "Among states that the data mostly cover"
    return (
        f"{among}, the change runs from {_amount(view, _estimate(low))} in {low['name']} "
        f"to {_amount(view, _estimate(high))} in {high['name']}."
    )


def _levels(view: View, overall: pd.DataFrame) -> str:
    if len(view.quantiles) < 2 or view.delta == 0:
        return ""
    levels = min(view.quantiles), max(view.quantiles)
    low, high = (
        _amount(view, _estimate(rows_for(overall, view.case(quantile=level)).iloc[0]))
        for level in levels
    )
    return (
        f"The mean change is {low} at quantile {level_name(levels[0])} and {high} at quantile "
        f"{level_name(levels[1])}. A high quantile is a day that is high for its temperature."
    )


def _exceedances(view: View, table: pd.DataFrame | None) -> str:
    if table is None:
        return ""
    row = rows_for(table, {"delta": view.delta}).iloc[0]
    estimate = _estimate(row, "days_change")
    who = "resident" if row["weighting"] == "population" else "place"
    if max(row["days"], abs(estimate.value)) < 0.005:
        return f"The average {who} can expect almost no days above {view.standard}, warmed or not."
    decimals = 1 if abs(estimate.value) >= 1 else 2
    return (
        f"The average {who} can expect {row['days']:.{decimals}f} days a season above "
        f"{view.standard}. With {view.scenario()} that changes by "
        f"{signed(estimate.value, decimals)} days{estimate.interval(decimals)}."
    )


def _day_and_night(view: View) -> str:
    if "daytime" not in view.response or view.delta == 0:
        return ""
    day, night = (np.nanmean(view.field(name)) for name in ("daytime", "nighttime"))
    decimals = view.scale.decimals
    opposed = (
        " The two pull against each other, so the result depends on how warming divides "
        "between day and night."
    )
    return (
        f"Averaged by area, shifting only the daily highs gives {signed(day, decimals)} "
        f"{view.unit}, and shifting the nightly lows too adds {signed(night, decimals)} "
        f"{view.unit}.{opposed if day * night < 0 else ''}"
    )


def finding_text(study: SavedRun) -> str:
    """Return the report's finding as plain text, with a line for each point."""
    view = View(study)
    names = [f"{areas}{kind}" for areas in ("overall", "states") for kind in ("", "-exceedances")]
    found = find(
        view, {n: study.table(f"regions/{n}") for n in names if study.has_table(f"regions/{n}")}
    )
    lines = [view.banner, found.headline, *(f"- {line}" for line in found.details), found.caution]
    return "\n".join(line for line in lines if line)
