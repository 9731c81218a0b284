"""Telling files that adjoin from files that give different values for one place and day."""

import numpy as np

from data_pipeline.errors import FileError
from data_pipeline.gridded.fields import open_field
from data_pipeline.gridded.grids import WeatherGrid, sampler_of
from data_pipeline.gridded.nearest import EARTH_RADIUS_KM, on_sphere
from data_pipeline.gridded.sampling import Points
from data_pipeline.gridded.variables import WEATHER

AGREEING = 0.001
"""The share of a variable's possible range by which two copies may differ: 0.1 °C, as rounded."""
SAME_CELL = 0.75
"""In widths of a cell. The centres of cells that adjoin are one width apart."""
LEAST_WIDTH_KM = 0.1


def differing(variable: str, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Where both have a value, and the two are not copies of each other."""
    low, high = WEATHER[variable].limits
    return np.abs(one - other) > AGREEING * (high - low)


def refuse_overlap(one: WeatherGrid, other: WeatherGrid, points: Points) -> None:
    """Refuse grids whose values differ at these points, unless their cells only adjoin there.

    A final value may differ from a provisional one, which it replaces.
    """
    provisional = [np.isin(points.dates, grid.dates[grid.provisional]) for grid in (one, other)]
    points = points.take(provisional[0] == provisional[1])
    centres, widths = _cells(one, points)
    other_centres, other_widths = _cells(other, points)
    apart = EARTH_RADIUS_KM * np.linalg.norm(centres - other_centres, axis=1)
    same = apart < SAME_CELL * np.maximum(widths, other_widths)
    if not same.any():
        return
    row = same.argmax()
    place = points.place[row]
    raise FileError(
        f"{one.path} and {other.path} both give {one.variable} for {points.dates[row]} at "
        f"{points.lat[place]:.2f}, {points.lon[place]:.2f}, and their values differ. If they are "
        "versions of one variable, keep one. If one holds highs and the other lows, give each file "
        f"its role, as in --column tmmx=HIGHS.nc:{one.key} tmmn=LOWS.nc:{other.key} (columns= in "
        "Python). A pattern such as max/*.nc stands for several files."
    )


def _cells(grid: WeatherGrid, points: Points) -> tuple[np.ndarray, np.ndarray]:
    """Each point's cell: its centre on the unit sphere, and its lesser width in km."""
    index = np.zeros(len(points.place), int)
    with open_field(grid.path, grid.key) as field:
        cells = field.cells
        sampler = sampler_of(field, points)
        for step, _, _ in sampler.sample(np.flatnonzero(np.isin(grid.dates, points.dates))):
            today = points.dates == grid.dates[step]
            index[today] = sampler.chosen_cells[points.place[today]]
    rows, columns = np.divmod(index, cells.shape[1])
    centres = on_sphere(*cells.degrees(rows, columns))
    neighbours = []
    if cells.shape[0] > 1:
        neighbours.append(cells.degrees(np.abs(rows - 1), columns))
    if cells.shape[1] > 1:
        neighbours.append(cells.degrees(rows, np.abs(columns - 1)))
    if not neighbours:
        return centres, np.full(len(centres), LEAST_WIDTH_KM)
    chords = [np.linalg.norm(centres - on_sphere(*beside), axis=1) for beside in neighbours]
    return centres, EARTH_RADIUS_KM * np.min(chords, axis=0)
