"""Every case's values, for the map's cells and then the named places, as far as they fit."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ozone.model.recipes import MAIN_MODEL
from ozone.present.report.page_data import pack, pack_estimates
from ozone.present.report.places import NamedPlaces
from ozone.present.view import BOUNDS, CASE, OVERALL, PAPER, View

DAY_DECIMALS = 2
_DAYS = ("days", "days_change", "lower", "upper", "lowest_year", "highest_year")
_DAYS_AT_MONITORS = {f"days_{name}": name for name in _DAYS[2:]}
_PEOPLE = ("people_rising", "people_falling")


@dataclass(frozen=True)
class Cases:
    """What the page offers. `changes` is by Δ, period and answer, and `rest` by Δ."""

    deltas: list[float]
    periods: list[str]
    changes: list[list[dict[str, list[str]]]]
    rest: list[dict[str, Any]]


def pack_cases(view: View, places: NamedPlaces, room: int) -> Cases:
    """Pack all that fits in `room` bytes: the months go first, then the Δ far from the headline."""
    changes, rest = _changes(view, places), _Rest(view, places)

    @cache
    def packed(delta: float, period: str) -> dict[str, list[str]]:
        at = slice(None), view.deltas.index(delta), view.periods.index(period)
        return {
            answer: pack_estimates(np.dstack([cells[at], named[at]]), view.scale.decimals)
            for answer, (cells, named) in changes.items()
        }

    others = cache(rest.packed)
    for deltas, periods in _selections(view):
        parts = (part for d in deltas for part in (others(d), *(packed(d, p) for p in periods)))
        if all(size <= room for size in itertools.accumulate(len(str(part)) for part in parts)):
            break
    by_delta = [[packed(delta, period) for period in periods] for delta in deltas]
    return Cases(deltas, periods, by_delta, list(map(others, deltas)))


def _selections(view: View) -> Iterator[tuple[list[float], list[str]]]:
    yield view.deltas, view.periods
    by_nearness = sorted(view.deltas, key=lambda delta: abs(delta - view.delta))
    for count in (len(by_nearness), 8, 4, 1):
        yield sorted(by_nearness[:count]), [OVERALL]


def _changes(view: View, places: NamedPlaces) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return each answer at the cells and at the places: (level, Δ, period, bound, place)."""
    axes = {"quantile": view.quantiles, "delta": view.deltas, "period": view.periods}
    kinds = [("model", "", "")] + [("scenario", "scenario_", "-scenarios")] * view.has_humidity
    found = {}
    for dim, prefix, suffix in kinds:
        names = view.response[dim].to_numpy().tolist()
        tables = places.changes(suffix, dim)
        named = places.spread(tables, {dim: names, **axes}, BOUNDS)
        fields = [_at_cells(view, view.response[prefix + it], dim, *CASE[1:]) for it in BOUNDS]
        for name, *values in zip(names, np.stack(fields, axis=-2), named, strict=True):
            found[PAPER if name == MAIN_MODEL else name] = (values[0], values[1])
    return found


def _at_cells(view: View, variable: xr.DataArray, *dims: str) -> np.ndarray:
    return variable.transpose(*dims, "y", "x").to_numpy()[..., view.grid.mask]


class _Rest:
    """Support, days above the standard, peaks and people, none of which go by month."""

    def __init__(self, view: View, places: NamedPlaces) -> None:
        self.view, by_delta = view, {"delta": view.deltas}
        at_monitors = view.needed("exceedances").rename(columns=_DAYS_AT_MONITORS)
        tables = places.regional("-exceedances")
        self.supported = places.spread(tables, by_delta, ["supported_share"])[:, 0]
        self.days = places.spread(tables | {"monitor": at_monitors}, by_delta, _DAYS)
        self.people = places.spread(
            places.regional("-people"), by_delta | {"quantile": view.quantiles}, _PEOPLE
        )
        peaks = view.table("design_values")
        if peaks is None:
            peaks = pd.DataFrame(at_monitors[["site", "delta"]])
            peaks = peaks.assign(scenario=PAPER, change=at_monitors["fourth_highest_change"])
        self.peaks = places.spread(
            {"monitor": peaks},
            by_delta | {"scenario": list(view.answers)},
            [*BOUNDS, "warmed_design_value", "warming_to_exceed", "newly_exceeds"],
        )

    def packed(self, delta: float) -> dict[str, Any]:
        view, at = self.view, self.view.deltas.index(delta)
        supported = np.append(view.supported(delta)[view.grid.mask], self.supported[at])
        days = np.hstack([self._days_at_cells(delta), self.days[at]])
        return {
            "supported": pack(supported, 2),
            "days": [pack(days[row], DAY_DECIMALS) for row in (0, 4, 5)],
            "extraDays": pack_estimates(days[None, 1:4], DAY_DECIMALS),
            "people": [[pack(counts) for counts in level] for level in self.people[at]],
            "peaks": {
                name: [
                    pack_estimates(peaks[None, :3], view.scale.decimals),
                    *(pack(row, 2) for row in peaks[3:]),
                ]
                for name, peaks in zip(view.answers, self.peaks[at], strict=True)
            },
        }

    def _days_at_cells(self, delta: float) -> np.ndarray:
        view, mask = self.view, self.view.grid.mask
        fields = [view.field(f"exceedance_{it}", delta=delta)[mask] for it in ("days", *BOUNDS)]
        years = np.full((1, mask.sum()), np.nan)
        if (by_year := view.response.get("exceedance_change_by_year")) is not None:
            years = _at_cells(view, by_year.sel(delta=delta), "year")
        return np.array([*fields, years.min(axis=0), years.max(axis=0)])
