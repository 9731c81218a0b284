"""Reading one weather variable at places and dates, a few chunks at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr

from data_pipeline.gridded.grids import WeatherGrid, open_raw
from data_pipeline.gridded.nearest import KM_PER_DEGREE, candidates, nearest_cells, reach_km
from data_pipeline.gridded.packing import fill_values, holds_data, unpack

MAX_BLOCK_BYTES = 200 * 2**20
MIN_TILE_CELLS = 96
UNCHUNKED_DAYS = 32


@dataclass(frozen=True)
class Points:
    """Pairs of a place and a date. `place` indexes `lat` and `lon`."""

    lat: np.ndarray
    lon: np.ndarray
    place: np.ndarray
    dates: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Points":
        """Some of the pairs, with only the places that they use."""
        place = self.place[rows]
        used = np.zeros(len(self.lat), bool)
        used[place] = True
        if not used.all():
            place = (np.cumsum(used) - 1).astype(np.int32)[place]
        return Points(self.lat[used], self.lon[used], place, self.dates[rows])


def sample_grid(grid: WeatherGrid, points: Points) -> tuple[np.ndarray, np.ndarray]:
    """The value and the cell's distance in km for pairs sorted by date; NaN and inf with none."""
    distance = np.full(len(points.place), np.inf, np.float32)
    with open_raw(grid.path) as dataset:
        field = dataset[grid.key]
        reader = _Reader(field, grid, points)
        stored = np.zeros(len(distance), field.dtype.newbyteorder("="))
        starts, stops = (np.searchsorted(points.dates, grid.dates, s) for s in ("left", "right"))
        for step, numbers, kilometres in reader.days(np.flatnonzero(stops > starts)):
            rows = slice(starts[step], stops[step])
            place = points.place[rows].astype(np.intp)
            stored[rows], distance[rows] = numbers.take(place), kilometres.take(place)
        found = np.isfinite(distance)
        values = np.full(len(distance), np.nan, np.float32)
        values[found] = unpack(stored[found], field, grid)
    distance[np.isnan(values)] = np.inf
    return values, distance


class _Tile(NamedTuple):
    """A rectangle of whole chunks, and the places within reach of it."""

    rows: slice
    columns: slice
    places: np.ndarray


class _Reader:
    """Decompresses each chunk near the places once, and keeps only cells that may be nearest."""

    def __init__(self, field: xr.DataArray, grid: WeatherGrid, points: Points) -> None:
        spare = {dim: 0 for dim in field.dims if dim not in grid.dims.values()}
        self.field, self.grid, self.points = field.variable.isel(spare), grid, points
        self.fills, self.reach = fill_values(field), reach_km(grid.lat, grid.lon)
        sizes = dict(zip(field.dims, field.encoding.get("chunksizes") or (), strict=False))
        self.chunks = {axis: sizes.get(dim) for axis, dim in grid.dims.items()}
        self.tiles = self._tiles()
        self.searched = np.zeros(0, int)

    def _tiles(self) -> list[_Tile]:
        margin = 1.01 * self.reach / KM_PER_DEGREE
        narrowing = np.cos(np.radians(np.minimum(np.abs(self.points.lat) + margin, 89)))
        rows = self._bands("lat", self.grid.lat, self.points.lat, margin)
        columns = self._bands("lon", self.grid.lon, self.points.lon, margin / narrowing)
        tiles = (_Tile(r, c, np.flatnonzero(ys & xs)) for r, ys in rows for c, xs in columns)
        return [tile for tile in tiles if len(tile.places)]

    def _bands(
        self, axis: str, cells: np.ndarray, places: np.ndarray, margin: np.ndarray | float
    ) -> list[tuple[slice, np.ndarray]]:
        chunk = self.chunks[axis] or len(cells)
        width = chunk * -(-MIN_TILE_CELLS // chunk)
        bands = [slice(at, min(at + width, len(cells))) for at in range(0, len(cells), width)]
        low, high = places - margin, places + margin
        return [(band, (high >= cells[band].min()) & (low <= cells[band].max())) for band in bands]

    def days(self, steps: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each time step that has data, with every place's stored number and distance."""
        if not self.tiles or not len(steps):
            return
        day_bytes = len(self.grid.lat) * len(self.grid.lon) * self.field.dtype.itemsize
        depth = max(1, min(self.chunks.get("day") or UNCHUNKED_DAYS, MAX_BLOCK_BYTES // day_bytes))
        for block in np.split(steps, np.flatnonzero(np.diff(steps // depth)) + 1):
            parts = [self._read(slice(block[0], block[-1] + 1), tile) for tile in self.tiles]
            cells = np.concatenate([cells for cells, _ in parts])
            valid = np.zeros(0, bool)
            for step in block:
                layer = np.concatenate([stored[step - block[0]] for _, stored in parts])
                if not (today := holds_data(layer, self.fills)).any():
                    continue
                if not np.array_equal(today, valid):
                    valid, usable = today, np.flatnonzero(today)
                    index, kilometres = self._nearest(cells[usable])
                    chosen = usable[index]
                yield step, layer.take(chosen), kilometres

    def _read(self, days: slice, tile: _Tile) -> tuple[np.ndarray, np.ndarray]:
        """The flat indices of a tile's candidate cells, and their (day, cell) stored numbers."""
        window = {"day": days, "lat": tile.rows, "lon": tile.columns}
        dims = {self.grid.dims[axis]: at for axis, at in window.items() if axis in self.grid.dims}
        stored = self.field.isel(dims).load().transpose(*dims).to_numpy()
        valid = holds_data(stored, self.fills).reshape(-1, *stored.shape[-2:])
        always = np.asarray(valid.all(axis=0))
        axes = self.grid.lat[tile.rows], self.grid.lon[tile.columns]
        places = self.points.lat[tile.places], self.points.lon[tile.places]
        kept = np.flatnonzero(candidates(always, *axes, *places) | (valid.any(axis=0) & ~always))
        rows, columns = np.divmod(kept, always.shape[1])
        cells = (rows + tile.rows.start) * len(self.grid.lon) + columns + tile.columns.start
        return cells, stored.reshape(len(valid), -1).take(kept, axis=1)

    def _nearest(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each place's index into `cells` and distance; searched again only if they change."""
        if not np.array_equal(cells, self.searched):
            rows, columns = np.divmod(cells, len(self.grid.lon))
            centres = self.grid.lat[rows], self.grid.lon[columns]
            self.found = nearest_cells(*centres, self.points.lat, self.points.lon, self.reach)
            self.searched = cells
        return self.found
