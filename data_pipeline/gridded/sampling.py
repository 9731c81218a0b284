"""Reading a grid at places, a few chunks at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from data_pipeline.gridded.fields import GridField
from data_pipeline.gridded.nearest import candidates, nearest_cells

MAX_BLOCK_BYTES = 200 * 2**20
MIN_TILE_CELLS = 96
MIN_BLOCK_STEPS = 32
UNCHUNKED_CELLS = 2048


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


class _Tile(NamedTuple):
    """A rectangle of whole chunks, and the places within reach of it."""

    rows: slice
    columns: slice
    places: np.ndarray


class CellSampler:
    """Decompresses each chunk near the places once, and keeps only cells that may be nearest.

    `at` fixes the field's dimensions other than the grid's and, unless it is among them, time.
    """

    def __init__(
        self, field: GridField, at: Mapping[str, int], lat: np.ndarray, lon: np.ndarray, km: float
    ) -> None:
        self.field, self.cells, self.stored = field, field.cells, field.stored.isel(at)
        self.time = None if field.time_dim in at else field.time_dim
        self.lat, self.lon, self.km = lat, lon, km
        self.y, self.x = self.cells.position(lat, lon)
        sizes = field.stored.encoding.get("chunksizes") or ()
        self.chunks = dict(zip(field.stored.dims, sizes, strict=False))
        self.tiles = self._tiles()
        self.searched = np.zeros(0, int)
        self.chosen_cells = np.zeros(0, int)
        """The flat index of each place's cell, at the step that `sample` last gave."""

    def _tiles(self) -> list[_Tile]:
        cells, (up, across) = self.cells, self.cells.margins(self.lat, self.lon, self.km)
        rows, columns = (self._bands(*axis) for axis in zip(cells.dims, cells.shape, strict=True))
        if cells.y.ndim == 1:
            ys = [(r, _near(cells.y[r], self.y, up)) for r in rows]
            xs = [(c, _near(cells.x[c], self.x, across)) for c in columns]
            near = ((r, c, y & x) for r, y in ys for c, x in xs)
        else:
            near = (
                (r, c, _near(cells.y[r, c], self.y, up) & _near(cells.x[r, c], self.x, across))
                for r in rows
                for c in columns
            )
        return [_Tile(r, c, np.flatnonzero(places)) for r, c, places in near if places.any()]

    def _bands(self, dim: str, size: int) -> list[slice]:
        chunk = self.chunks.get(dim, UNCHUNKED_CELLS)
        width = chunk * -(-MIN_TILE_CELLS // chunk)
        return [slice(at, min(at + width, size)) for at in range(0, size, width)]

    def sample(self, steps: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each of the ascending steps that has data, with every place's stored number and km."""
        if not self.tiles or not len(steps):
            return
        step_bytes = np.prod(self.cells.shape) * self.stored.dtype.itemsize
        chunk = self.chunks.get(self.time, 1)
        depth = max(1, min(chunk * -(-MIN_BLOCK_STEPS // chunk), MAX_BLOCK_BYTES // step_bytes))
        for block in np.split(steps, np.flatnonzero(np.diff(steps // depth)) + 1):
            parts = [self._read(slice(block[0], block[-1] + 1), tile) for tile in self.tiles]
            cells = np.concatenate([cells for cells, _ in parts])
            valid = np.zeros(0, bool)
            for step in block:
                layer = np.concatenate([stored[step - block[0]] for _, stored in parts])
                if not (today := self.field.holds_data(layer)).any():
                    continue
                if not np.array_equal(today, valid):
                    valid, usable = today, np.flatnonzero(today)
                    index, kilometres = self._nearest(cells[usable])
                    chosen = usable[index]
                    self.chosen_cells = cells[chosen]
                yield step, layer.take(chosen), kilometres

    def _read(self, steps: slice, tile: _Tile) -> tuple[np.ndarray, np.ndarray]:
        """The flat indices of a tile's candidate cells, and their (step, cell) stored numbers."""
        cells = self.cells
        window = {self.time: steps} if self.time else {}
        window |= {cells.dims[0]: tile.rows, cells.dims[1]: tile.columns}
        stored = self.stored.isel(window).load().transpose(*window).to_numpy()
        valid = self.field.holds_data(stored).reshape(-1, *stored.shape[-2:])
        always, wanted = np.asarray(valid.all(axis=0)), valid.any(axis=0)
        if cells.y.ndim == 1:
            axes = cells.y[tile.rows], cells.x[tile.columns]
            wanted &= ~always | candidates(always, *axes, self.y[tile.places], self.x[tile.places])
        kept = np.flatnonzero(wanted)
        rows, columns = np.divmod(kept, always.shape[1])
        flat = (rows + tile.rows.start) * cells.shape[1] + columns + tile.columns.start
        return flat, stored.reshape(len(valid), -1).take(kept, axis=1)

    def _nearest(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each place's index into `cells` and distance; searched again only if they change."""
        if not np.array_equal(cells, self.searched):
            lat, lon = self.cells.degrees(*np.divmod(cells, self.cells.shape[1]))
            known = np.isfinite(lat + lon)  # a cell with no position goes to the North Pole
            centres = np.where(known, lat, 90), np.where(known, lon, 0)
            self.found = nearest_cells(*centres, self.lat, self.lon, self.km)
            self.searched = cells
        return self.found


def _near(cells: np.ndarray, places: np.ndarray, margin: np.ndarray) -> np.ndarray:
    low, high = np.fmin.reduce(cells, axis=None), np.fmax.reduce(cells, axis=None)
    with np.errstate(invalid="ignore"):
        return (places + margin >= low) & (places - margin <= high)
