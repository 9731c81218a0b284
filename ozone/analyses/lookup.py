"""The response at one place."""

import numpy as np
import pandas as pd

from maps import project
from maps.grid import CELL
from maps.zonal.zones import NEAREST_METRES
from ozone.errors import SettingsError
from ozone.run_folder.saved_run import SavedRun

_COLUMNS = ("change", "lower", "upper", "band_lower", "band_upper", "supported")


def response_at(study: SavedRun, lat: float, lon: float) -> pd.DataFrame:
    """Return the change and its bounds for each model, level, Δ and period at a point.

    A point of the region that lies in none of its cells, as just off the simplified coast, takes
    the nearest. `cell_lat`, `cell_lon` and `distance_km` say which cell that was.
    """
    row, column, metres = _cell(study, lat, lon)
    cell = study.response.isel(y=row, x=column).reset_coords()
    table = cell[[name for name in _COLUMNS if name in cell]].to_dataframe(
        ["model", "quantile", "delta", "period"]
    )
    return table.reset_index().assign(
        supported=table["supported"].to_numpy() == 1,
        cell_lat=float(cell["lat"]),
        cell_lon=float(cell["lon"]),
        distance_km=metres / 1000,
    )


def _cell(study: SavedRun, lat: float, lon: float) -> tuple[int, int, float]:
    if not (abs(lat) <= 90 and abs(lon) <= 360):
        raise SettingsError(f"({lat}, {lon}) is not a place. Give latitude, then longitude.")
    grid, (x, y) = study.grid, project(lat, lon)
    across, down = np.meshgrid(grid.x - x, grid.y - y)
    distance = np.where(grid.mask, np.hypot(across, down), np.inf)
    at = np.unravel_index(np.argmin(distance), distance.shape)
    in_cell = max(abs(across[at]), abs(down[at])) <= CELL / 2
    near = distance[at] <= NEAREST_METRES and grid.region.holds(lat, lon)
    if not (in_cell or near):
        raise SettingsError(
            f"Latitude {lat}, longitude {lon} is outside the cells mapped for {grid.region.name}. "
            "Longitudes in the US are negative."
        )
    if not study.filled[at]:
        raise SettingsError(
            f"The run has no weather, and so no value, at latitude {lat}, longitude {lon}."
        )
    return int(at[0]), int(at[1]), float(distance[at])
