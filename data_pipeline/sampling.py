"""Reading one weather variable at places and dates, a few chunks at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from .grids import Grid, open_raw
from .nearest import KM_PER_DEGREE, nearest_cells, reach_km
from .packing import fill_values, holds_data, unpack

MAX_SLAB_BYTES = 200 * 2**20
MIN_TILE_CELLS = 96
UNCHUNKED_DAYS = 32


@dataclass(frozen=True)
class Points:
    """Pairs of a place and a date. `place` indexes `lat` and `lon`."""

    lat: np.ndarray
    lon: np.ndarray
    place: np.ndarray
    dates: np.ndarray

    def take(self, rows: np.ndarray) -> "Points":
        """Some of the pairs, with only the places that they use."""
        place = self.place[rows]
        used = np.bincount(place, minlength=len(self.lat)) > 0
        renumber = (np.cumsum(used) - 1).astype(np.int32)
        return Points(self.lat[used], self.lon[used], renumber[place], self.dates[rows])


def sample_grid(grid: Grid, points: Points) -> tuple[np.ndarray, np.ndarray]:
    """The value and the cell's distance in km for pairs sorted by date; NaN and inf with none."""
    distance = np.full(len(points.place), np.inf, np.float32)
    with open_raw(grid.path) as dataset:
        field = dataset[grid.key]
        reader = _Reader(field, grid, points)
        stored = np.zeros(len(distance), field.dtype.newbyteorder("="))
        starts, stops = (np.searchsorted(points.dates, grid.dates, s) for s in ("left", "right"))
        for step, layer in reader.layers(np.flatnonzero(stops > starts)):
            rows = slice(starts[step], stops[step])
            cells, kilometres = reader.nearest(layer)
            stored[rows] = layer.take(cells[points.place[rows]])
            distance[rows] = kilometres[points.place[rows]]
        found = np.isfinite(distance)
        values = np.full(len(distance), np.nan, np.float32)
        values[found] = unpack(stored[found], field, grid)
    distance[np.isnan(values)] = np.inf
    return values, distance


class _Reader:
    """Decompresses each chunk near the places once, and keeps it packed."""

    def __init__(self, field: xr.DataArray, grid: Grid, points: Points) -> None:
        spare = {dim: 0 for dim in field.dims if dim not in grid.dims.values()}
        self.field, self.grid, self.points = field.variable.isel(spare), grid, points
        self.fills, self.reach = fill_values(field), reach_km(grid.lat, grid.lon)
        sizes = dict(zip(field.dims, field.encoding.get("chunksizes") or (), strict=False))
        self.chunks = {axis: sizes.get(dim) for axis, dim in grid.dims.items()}
        self.tiles = self._tiles()
        self.valid = np.zeros(0, bool)

    def _tiles(self) -> list[tuple[slice, slice]]:
        """The rectangles of whole chunks that have a cell within reach of a place."""
        margin = 1.01 * self.reach / KM_PER_DEGREE
        narrowing = np.cos(np.radians(np.minimum(np.abs(self.points.lat) + margin, 89)))
        rows = self._bands("lat", self.grid.lat, self.points.lat, margin)
        columns = self._bands("lon", self.grid.lon, self.points.lon, margin / narrowing)
        return [(r, c) for r, in_row in rows for c, in_col in columns if (in_row & in_col).any()]

    def _bands(
        self, axis: str, cells: np.ndarray, places: np.ndarray, margin: np.ndarray | float
    ) -> list[tuple[slice, np.ndarray]]:
        chunk = self.chunks[axis] or len(cells)
        width = chunk * -(-MIN_TILE_CELLS // chunk)
        bands = [slice(at, min(at + width, len(cells))) for at in range(0, len(cells), width)]
        low, high = places - margin, places + margin
        return [(band, (high >= cells[band].min()) & (low <= cells[band].max())) for band in bands]

    def layers(self, steps: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each time step with its (lat, lon) array, empty outside the tiles."""
        if not self.tiles or not len(steps):
            return
        shape = (len(self.grid.lat), len(self.grid.lon))
        chunk = self.chunks.get("day") or UNCHUNKED_DAYS
        room = MAX_SLAB_BYTES // (shape[0] * shape[1] * self.field.dtype.itemsize)
        depth = max(1, min(chunk, room))
        slab = np.full((min(depth, np.ptp(steps) + 1), *shape), self.fills[0])
        for block in np.split(steps, np.flatnonzero(np.diff(steps // depth)) + 1):
            days = slice(block[0], block[-1] + 1)
            for rows, columns in self.tiles:
                slab[: days.stop - days.start, rows, columns] = self._read(days, rows, columns)
            yield from ((step, slab[step - days.start]) for step in block)

    def _read(self, days: slice, rows: slice, columns: slice) -> np.ndarray:
        window = {"day": days, "lat": rows, "lon": columns}
        dims = {self.grid.dims[axis]: at for axis, at in window.items() if axis in self.grid.dims}
        return self.field.isel(dims).load().transpose(*dims).to_numpy()

    def nearest(self, layer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each place's flat cell index and distance; searched again only if the mask changes."""
        valid = holds_data(layer, self.fills)
        if not np.array_equal(valid, self.valid):
            self.valid, self.found = valid, self._search(valid)
        return self.found

    def _search(self, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lat, lon = self.points.lat, self.points.lon
        rows, columns = np.nonzero(valid)
        if not len(rows):
            return np.zeros(len(lat), int), np.full(len(lat), np.inf)
        cell_lat, cell_lon = self.grid.lat[rows], self.grid.lon[columns]
        index, distance = nearest_cells(cell_lat, cell_lon, lat, lon, self.reach)
        return rows[index] * valid.shape[1] + columns[index], distance
