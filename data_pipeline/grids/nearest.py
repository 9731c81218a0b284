"""Finding each place's nearest cell that holds data, reading a grid a few chunks at a time."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.spatial import KDTree

if TYPE_CHECKING:
    from data_pipeline.grids.fields import GridField

EARTH_RADIUS_KM = 6371.0088
KM_PER_DEGREE = np.radians(EARTH_RADIUS_KM)
MAX_DISTANCE_KM = 25.0

MAX_BLOCK_BYTES = 200 * 2**20
MIN_BLOCK_STEPS = 32
"""A block is the steps that are read together: whole chunks, as far as memory allows."""
MIN_TILE_CELLS = 96
UNCHUNKED_TILE_CELLS = 2048
"""A tile is the rows and columns that are read together: whole chunks, at least this wide."""


def on_sphere(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Places as points of the unit sphere, of shape (places, 3)."""
    lat = np.radians(lat)
    lon = np.radians(lon)
    ring = np.cos(lat)
    return np.column_stack([ring * np.cos(lon), ring * np.sin(lon), np.sin(lat)])


def chord_km(places: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> np.ndarray:
    """The straight distance from each place to its other. Both are given as (lat, lon)."""
    return EARTH_RADIUS_KM * np.linalg.norm(on_sphere(*places) - on_sphere(*others), axis=1)


def reach_km(lat: np.ndarray, lon: np.ndarray) -> float:
    """How far a place may be from its cell: 25 km, or a cell's diagonal on a coarser grid."""
    height, width = (np.median(abs(np.diff(axis))) if len(axis) > 1 else 0 for axis in (lat, lon))
    diagonal = KM_PER_DEGREE * np.hypot(height, width * np.cos(np.radians(np.median(lat))))
    return max(MAX_DISTANCE_KM, float(diagonal))


def nearest_cells(
    cell_lat: np.ndarray, cell_lon: np.ndarray, lat: np.ndarray, lon: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each place, a cell's index and its great-circle distance in km: inf past `reach`."""
    tree = KDTree(on_sphere(cell_lat, cell_lon), 32, compact_nodes=False, balanced_tree=False)
    longest_chord = 2 * np.sin(reach / EARTH_RADIUS_KM / 2)
    chord, index = tree.query(on_sphere(lat, lon), distance_upper_bound=longest_chord)
    in_reach = np.isfinite(chord)
    distance = 2 * EARTH_RADIUS_KM * np.arcsin(np.where(in_reach, chord, 0) / 2)
    return np.where(in_reach, index, 0), np.where(in_reach, distance, np.inf)


class _Tile(NamedTuple):
    """A rectangle of whole chunks, and the places within reach of it."""

    rows: slice
    columns: slice
    places: np.ndarray


class NearestValues(NamedTuple):
    """One step of a field, with an entry for each place."""

    step: int
    stored: np.ndarray
    """The number in its nearest cell with data, still packed."""
    km: np.ndarray
    """How far that cell is; inf if none is within reach, and then the rest means nothing."""
    cells: np.ndarray
    """That cell's index in the flattened grid."""


class CellSampler:
    """Decompresses each chunk near the places once, and keeps only cells that may be nearest.

    `at` picks a layer along dimensions other than the grid's; by default the first, at every time.
    Cells are sought within the grid's reach, or within `least_km` if that is further.
    """

    def __init__(
        self,
        field: "GridField",
        lat: np.ndarray,
        lon: np.ndarray,
        at: Mapping[str, int] | None = None,
        least_km: float = 0,
    ) -> None:
        at = at or dict.fromkeys(field.layer_dims, 0)
        self.field = field
        self.cells = field.cells
        self.stored = field.stored.isel(at)
        self.time = None if field.time_dim in at else field.time_dim
        self.lat = lat
        self.lon = lon
        self.y, self.x = self.cells.position(lat, lon)
        self.km = max(self.cells.reach_km(), least_km)
        self.tiles = self._tiles()

    def sample(self, steps: np.ndarray) -> Iterator[NearestValues]:
        """Each of the ascending steps that has data near the places."""
        if not self.tiles or not len(steps):
            return
        step_bytes = math.prod(self.cells.shape) * self.stored.dtype.itemsize
        depth = _whole_chunks(MIN_BLOCK_STEPS, self.field.chunk_sizes.get(self.time, 1))
        depth = max(1, min(depth, MAX_BLOCK_BYTES // step_bytes))
        searched = np.zeros(0, int)
        for block in np.split(steps, np.flatnonzero(np.diff(steps // depth)) + 1):
            span = slice(block[0], block[-1] + 1)
            parts = [self._read(span, tile) for tile in self.tiles]
            candidates = np.concatenate([cells for cells, _ in parts])
            last_valid = np.zeros(0, bool)
            for step in block:
                layer = np.concatenate([stored[step - span.start] for _, stored in parts])
                valid = self.field.holds_data(layer)
                if not valid.any():
                    continue
                # The search is slow, and most files have data in the same cells on every day.
                if not np.array_equal(valid, last_valid):
                    last_valid = valid
                    if not np.array_equal(candidates[valid], searched):
                        searched = candidates[valid]
                        nearest, km = self._search(searched)
                    chosen = np.flatnonzero(valid)[nearest]
                    cells = candidates[chosen]
                yield NearestValues(step, layer.take(chosen), km, cells)

    def _tiles(self) -> list[_Tile]:
        """The tiles that are within reach of some place."""
        cells = self.cells
        # A projection may put a far place at infinity.
        with np.errstate(invalid="ignore"):
            y_margin, x_margin = cells.margins(self.lat, self.lon, self.km)
            y_span = self.y - y_margin, self.y + y_margin
            x_span = self.x - x_margin, self.x + x_margin
        tiles = []
        for rows, columns in itertools.product(*map(self._bands, cells.dims, cells.shape)):
            y = cells.y[rows] if cells.y.ndim == 1 else cells.y[rows, columns]
            x = cells.x[columns] if cells.x.ndim == 1 else cells.x[rows, columns]
            near = _overlaps(y, *y_span) & _overlaps(x, *x_span)
            if near.any():
                tiles.append(_Tile(rows, columns, np.flatnonzero(near)))
        return tiles

    def _bands(self, dim: str, size: int) -> list[slice]:
        width = _whole_chunks(MIN_TILE_CELLS, self.field.chunk_sizes.get(dim, UNCHUNKED_TILE_CELLS))
        return [slice(start, start + width) for start in range(0, size, width)]

    def _read(self, steps: slice, tile: _Tile) -> tuple[np.ndarray, np.ndarray]:
        """The flat indices of a tile's candidate cells, and their (step, cell) stored numbers."""
        cells = self.cells
        window = {self.time: steps} if self.time else {}
        window |= {cells.dims[0]: tile.rows, cells.dims[1]: tile.columns}
        stored = self.stored.isel(window).load().transpose(*window).to_numpy()
        stored = stored.reshape(-1, *stored.shape[-2:])
        valid = self.field.holds_data(stored)
        wanted = valid.any(axis=0)
        if cells.y.ndim == 1:
            axes = cells.y[tile.rows], cells.x[tile.columns]
            places = self.y[tile.places], self.x[tile.places]
            always_valid = np.asarray(valid.all(axis=0))
            wanted &= ~_never_nearest(always_valid, *axes, *places)
        kept = np.flatnonzero(wanted)
        rows, columns = np.divmod(kept, stored.shape[2])
        flat = (rows + tile.rows.start) * cells.shape[1] + columns + tile.columns.start
        return flat, stored.reshape(len(stored), -1).take(kept, axis=1)

    def _search(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each place's index into some flat indices of cells, and its distance in km."""
        lat, lon = self.cells.degrees(*np.divmod(cells, self.cells.shape[1]))
        known = np.isfinite(lat + lon)  # a cell with no position goes to the North Pole
        centres = np.where(known, lat, 90), np.where(known, lon, 0)
        return nearest_cells(*centres, self.lat, self.lon, self.km)


def _whole_chunks(least: int, chunk: int) -> int:
    return chunk * math.ceil(least / chunk)


def _overlaps(cells: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Along one axis, whether each span from `low` to `high` meets the span of the cells."""
    return (high >= np.fmin.reduce(cells, axis=None)) & (low <= np.fmax.reduce(cells, axis=None))


def _never_nearest(
    valid: np.ndarray, grid_y: np.ndarray, grid_x: np.ndarray, y: np.ndarray, x: np.ndarray
) -> np.ndarray:
    """The valid cells that are neither on a shore nor among the four around a place.

    For any of the places, such a cell has a valid neighbour that is nearer.
    """
    northward = np.argsort(grid_y)
    eastward = np.argsort(grid_x)
    land = np.pad(valid[northward][:, eastward], 1)
    inland = np.zeros_like(land)
    inland[1:-1, 1:-1] = land[:-2, 1:-1] & land[2:, 1:-1] & land[1:-1, :-2] & land[1:-1, 2:]
    row = np.searchsorted(grid_y[northward], y)
    column = np.searchsorted(grid_x[eastward], x)
    inland[[row, row, row + 1, row + 1], [column, column + 1, column, column + 1]] = False
    return valid & inland[np.argsort(northward) + 1][:, np.argsort(eastward) + 1]
