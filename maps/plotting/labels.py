"""Naming cities on a map, without names that collide."""

from collections.abc import Sequence
from typing import NamedTuple

import shapely
from matplotlib.axes import Axes
from matplotlib.patheffects import Normal, Stroke

from maps.plotting.layout import letter_width

_POINTS, _MOST = 6.5, 28
_CLEAR = 0.1  # inches around each name


class City(NamedTuple):
    """A name, at a point in metres of EPSG:5070."""

    name: str
    x: float
    y: float


def label_cities(ax: Axes, cities: Sequence[City], metres_per_inch: float) -> None:
    """Mark and name each city that has room, the earlier first."""
    taken: list[shapely.Geometry] = []
    clear, east = _CLEAR * metres_per_inch, ax.get_xlim()[1]
    halo = [Stroke(linewidth=1.4, foreground="#ffffffd0"), Normal()]
    for name, x, y in cities:
        width = len(name) * letter_width(_POINTS) * metres_per_inch
        side = 1 if x + width < east else -1
        room = shapely.box(x - side * clear, y - clear, x + side * (width + clear), y + clear)
        if len(taken) < _MOST and not shapely.intersects(room, taken).any():
            taken.append(room)
            ax.plot(x, y, "o", ms=3, mew=0.5, c="#111111", mec="white", zorder=4)
            align = "left" if side > 0 else "right"
            text = ax.text(x + side * clear / 2.5, y, name, size=_POINTS, ha=align, va="center")
            text.set(path_effects=halo, zorder=4)
