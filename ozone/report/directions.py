"""Which way the pollutant goes in an area, and the places that go each way, by name.

An area rises or falls only if every scenario's 90% interval says so.
"""

from collections.abc import Iterable
from enum import Enum

import numpy as np
import shapely

from data_pipeline.notes import grouped
from maps import boundaries
from maps.grid import CELL
from ozone.report.view import View
from ozone.report.words import Estimate, listed
from ozone.response.intervals import BOUNDS, shared_sign

MOSTLY = 0.5  # of a state, supported and mapped, for it to be named
MOST_OF_A_PART = 2 / 3  # of its states, for a part of the country to be named
QUALIFIERS = {0.8: "", 0.5: "most of ", 0.15: "parts of "}
"""By the share of a part's supported area that the map shows going the same way."""
MOST_NAMED = 3
CITIES_TRIED = 12
CITIES_APART_METRES = 2 * CELL
PARTS_OF_THE_COUNTRY = {
    "the Northeast": "CT DC DE MA MD ME NH NJ NY PA RI VT",
    "the Midwest": "IA IL IN KS MI MN MO ND NE OH SD WI",
    "the South": "AL AR FL GA KY LA MS NC OK SC TN TX VA WV",
    "the Mountain West": "AZ CO ID MT NM NV UT WY",
    "the Pacific states": "CA OR WA",
}


class Direction(Enum):
    """The values are as ``summary.csv`` has them."""

    RISES = "rises"
    FALLS = "falls"
    DEPENDS = "depends on the scenario"
    UNCLEAR = "not established"

    @classmethod
    def of(cls, estimates: Iterable[Estimate]) -> "Direction":
        """Return what the scenarios' estimates for one area allow to be said.

        >>> up, down, level = Estimate(2, 1, 3), Estimate(-2, -3, -1), Estimate(0.5, -1, 2)
        >>> [Direction.of(both).name for both in ([up, up], [up, down], [up, level])]
        ['RISES', 'DEPENDS', 'UNCLEAR']
        """
        estimates = list(estimates)
        if all(estimate.lower > 0 for estimate in estimates):
            return cls.RISES
        if all(estimate.upper < 0 for estimate in estimates):
            return cls.FALLS
        values = [estimate.value for estimate in estimates]
        return cls.DEPENDS if min(values) < 0 < max(values) else cls.UNCLEAR


def by_state(view: View) -> dict[str, Direction]:
    """Return the direction in each state that the data mostly cover, by its name."""
    rows = view.area_rows("states")
    covered = rows[(rows["supported_share"] >= MOSTLY) & (rows["mapped_share"] >= MOSTLY)]
    return {
        str(name): Direction.of(Estimate(*row) for row in state[BOUNDS].to_numpy())
        for name, state in covered.groupby("name")
    }


def named_places(view: View) -> dict[Direction, str]:
    """Return where each direction holds, as in "across the Midwest" or "around Dayton".

    The places are parts of the country, or else states, or within one state its largest cities.
    """
    states = by_state(view)
    if len(states) < 2:
        cities = grouped((direction, name) for name, direction in _by_city(view).items())
        return {
            direction: f"around {listed(names[:MOST_NAMED])}" for direction, names in cities.items()
        }

    codes = dict(view.area_rows("states")[["name", "state"]].to_numpy())
    places = {
        direction: f"on average in {listed(names, MOST_NAMED, 'other states')}"
        for direction, names in grouped((way, name) for name, way in states.items()).items()
    }
    for direction in places:
        going = {codes[name] for name in states if states[name] == direction}
        parts = []
        for part, members in PARTS_OF_THE_COUNTRY.items():
            share = np.mean([code in going for code in members.split()])
            if share >= MOST_OF_A_PART:
                parts.append(_qualified(view, part, direction, all_states=share == 1))
        # Whole parts go first, so that "most of" is not read as covering them too.
        parts = sorted(filter(None, parts), key=lambda part: part not in PARTS_OF_THE_COUNTRY)
        if parts:
            places[direction] = f"across {listed(parts)}"
    return places


def _qualified(view: View, part: str, direction: Direction, all_states: bool) -> str:
    """Return as much of a part of the country as the map's cells bear out, which may be none."""
    change, lower, upper = (view.field(name, list(view.scenarios)) for name in BOUNDS)
    cells = {
        Direction.RISES: (lower > 0).all(axis=0),
        Direction.FALLS: (upper < 0).all(axis=0),
        Direction.DEPENDS: shared_sign(change) == 0,
    }
    cells[Direction.UNCLEAR] = ~np.any(list(cells.values()), axis=0)
    states = boundaries.states()
    outline = states[states["state"].isin(PARTS_OF_THE_COUNTRY[part].split())].union_all()
    inside = shapely.contains_xy(outline, *np.meshgrid(view.grid.x, view.grid.y))
    inside &= view.supported()
    share = view.area_mean(cells[direction], inside) if inside.any() else 0
    if not all_states:
        share = min(share, MOST_OF_A_PART)
    return next((words + part for least, words in QUALIFIERS.items() if share >= least), "")


def _by_city(view: View) -> dict[str, Direction]:
    """Return the direction in the cells of the largest supported cities, leaving out suburbs."""
    supported = view.supported()
    bounds = np.array([view.field(name, list(view.scenarios)) for name in BOUNDS])
    directions: dict[str, Direction] = {}
    taken: list[complex] = []
    for name, x, y in view.cities.head(CITIES_TRIED)[["name", "x", "y"]].to_numpy():
        row, column = view.grid.nearest_cells(x, y)
        is_suburb = any(abs(complex(x, y) - other) < CITIES_APART_METRES for other in taken)
        if supported[row, column] and not is_suburb:
            taken.append(complex(x, y))
            estimates = (Estimate(*ends) for ends in bounds[..., row, column].T)
            directions.setdefault(name, Direction.of(estimates))
    return directions
