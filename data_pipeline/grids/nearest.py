"""Finding each place's nearest cell that holds data."""

import numpy as np
from scipy.spatial import KDTree

EARTH_RADIUS_KM = 6371.0088
MAX_DISTANCE_KM = 25.0
KM_PER_DEGREE = np.radians(EARTH_RADIUS_KM)


def reach_km(lat: np.ndarray, lon: np.ndarray) -> float:
    """How far a place may be from its cell: 25 km, or a cell's diagonal on a coarser grid."""
    height, width = (np.median(np.abs(np.diff(a))) if len(a) > 1 else 0.0 for a in (lat, lon))
    diagonal = KM_PER_DEGREE * np.hypot(height, width * np.cos(np.radians(np.median(lat))))
    return max(MAX_DISTANCE_KM, float(diagonal))


def nearest_cells(
    cell_lat: np.ndarray, cell_lon: np.ndarray, lat: np.ndarray, lon: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each place, a cell's index and its great-circle distance in km: inf past `reach`."""
    tree = KDTree(on_sphere(cell_lat, cell_lon), 32, compact_nodes=False, balanced_tree=False)
    limit = 2 * np.sin(reach / EARTH_RADIUS_KM / 2)
    chord, index = tree.query(on_sphere(lat, lon), distance_upper_bound=limit)
    found = np.isfinite(chord)
    distance = 2 * EARTH_RADIUS_KM * np.arcsin(np.where(found, chord, 0) / 2)
    return np.where(found, index, 0), np.where(found, distance, np.inf)


def candidates(
    valid: np.ndarray, grid_y: np.ndarray, grid_x: np.ndarray, y: np.ndarray, x: np.ndarray
) -> np.ndarray:
    """The valid cells of a grid that are on a shore or among the four around a place.

    Any other has a valid neighbour that is nearer to the place.
    """
    northward, eastward = np.argsort(grid_y), np.argsort(grid_x)
    land = np.pad(valid[northward][:, eastward], 1)
    wanted = np.zeros_like(land)
    wanted[1:-1, 1:-1] = ~(land[:-2, 1:-1] & land[2:, 1:-1] & land[1:-1, :-2] & land[1:-1, 2:])
    row = np.searchsorted(grid_y[northward], y)
    column = np.searchsorted(grid_x[eastward], x)
    wanted[[row, row, row + 1, row + 1], [column, column + 1, column, column + 1]] = True
    return valid & wanted[np.argsort(northward) + 1][:, np.argsort(eastward) + 1]


def on_sphere(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Places as points of the unit sphere, of shape (places, 3)."""
    lat, lon = np.radians(lat), np.radians(lon)
    ring = np.cos(lat)
    return np.column_stack([ring * np.cos(lon), ring * np.sin(lon), np.sin(lat)])
