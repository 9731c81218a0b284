"""Fetching only the chunks of a gridMET file that a window needs, by HTTP ranges.

h5py finds the chunks in the file's index, on the server. They become a smaller file of the same
layout, with the same packed numbers. A note beside it lists the coordinates that were left out, so
it serves any window that needs none of them.
"""

import hashlib
import io
import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from data_pipeline.download.transfer import NoRanges, Ranges, Report
from data_pipeline.files import written_whole
from data_pipeline.grids.nearest import KM_PER_DEGREE, MAX_DISTANCE_KM, reach_km

FOLDER = ".crops-v1"
"""Hidden, so that a crop is never picked up from a folder of inputs."""
NOTE = "left-out.json"
AXES = ("day", "lat", "lon")
INDEX_BLOCK_BYTES = 2**14
COMPRESSION = {"zlib": True, "complevel": 1, "shuffle": True}
LARGEST_SHARE = 0.5
"""Past this share of its bytes, the whole file is fetched, which serves every later study."""


@dataclass(frozen=True, eq=False)
class Window:
    """Where and when a study needs weather: within `margin_km` of `bounds`, on `days`.

    `bounds` is (west, south, east, north), in degrees, and `days` are datetime64[D].
    """

    bounds: tuple[float, float, float, float]
    days: np.ndarray
    margin_km: float = 0.0

    def needs(self, axis: str, values: np.ndarray) -> np.ndarray:
        """Which of a grid's "lat", "lon" or "day" (since 1970) may give some place its weather.

        A place takes the nearest cell with data, which can be 25 km further out.

        >>> Window((-80, 38, -75, 40), np.array([]), 100).needs("lat", np.array([41.1, 41.3]))
        array([ True, False])
        """
        if axis == "day":
            return np.isin(values, self.days.astype("datetime64[D]").astype(int))
        west, south, east, north = self.bounds
        # Callers measure their margin on a map projection, whose scale is true to under 2%.
        margin = 1.05 * (self.margin_km + MAX_DISTANCE_KM) / KM_PER_DEGREE
        if axis == "lat":
            return (south - margin <= values) & (values <= north + margin)
        poleward_edge = min(max(-south, north) + margin, 89)
        margin /= np.cos(np.radians(poleward_edge))
        return (values - (west - margin)) % 360 <= east - west + 2 * margin


def cached_crop(whole: Path, window: Window) -> Path | None:
    """The newest crop that covers the window, of the file that would be cached at `whole`."""
    covering = []
    for path in whole.parent.glob(f"{FOLDER}/*/{whole.name}"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            left_out = json.loads(path.with_name(NOTE).read_bytes())
            if not any(window.needs(axis, np.array(left_out[axis])).any() for axis in AXES):
                covering.append((path.stat().st_mtime_ns, path))
    return max(covering)[1] if covering else None


class Crop:
    """The chunks of a served file that a window needs. Raises `NoRanges` to ask for all of it."""

    def __init__(self, ranges: Ranges, window: Window) -> None:
        self.ranges = ranges
        self.served = _ServedFile(ranges)
        self.kept: dict[str, np.ndarray] = {}
        """For each axis, whether each coordinate is in a chunk that is needed."""
        self.left_out: dict[str, list[float]] = {}
        with self._opened() as dataset, h5py.File(self.served) as file:
            (self.field,) = (name for name in dataset if dataset[name].ndim > 1)
            dates = xr.decode_cf(dataset[["day"]])["day"].to_numpy().astype("datetime64[D]")
            axes = {"day": dates.astype(int), "lat": dataset.lat.data, "lon": dataset.lon.data}
            if reach_km(axes["lat"], axes["lon"]) > MAX_DISTANCE_KM:
                raise NoRanges("its cells are too large for the window's margin")
            stored = file[self.field]
            self.chunk_shape = stored.chunks
            corners = []
            for axis, length in zip(map(str, dataset[self.field].dims), stored.chunks, strict=True):
                values = axes[axis]
                chunk_start = np.arange(len(values)) // length * length
                needed = np.unique(chunk_start[window.needs(axis, values)])
                corners.append(needed.tolist())
                self.kept[axis] = np.isin(chunk_start, needed)
                self.left_out[axis] = values[~self.kept[axis]].tolist()
            chunks = map(stored.id.get_chunk_info_by_coord, itertools.product(*corners))
            self.spans = [
                (chunk.byte_offset, chunk.byte_offset + chunk.size)
                for chunk in chunks
                if chunk.size
            ]
        self.size = sum(stop - start for start, stop in self.spans)
        self.share = self.size / ranges.total
        if not 0 < self.share <= LARGEST_SHARE:
            raise NoRanges("none or most of it is needed")

    def fetch(self, report: Report) -> bytes:
        """The content of the smaller file."""
        # Not left to h5py, which lets in one thread at a time, and so one download.
        for span in self.spans:
            self.ranges.read(*span)
            report(min(self.ranges.size, self.size), self.size)
        with self._opened() as dataset:
            crop = dataset.isel(self.kept).load().drop_encoding()
            chunk_shape = tuple(map(min, self.chunk_shape, crop[self.field].shape))
            crop[self.field].encoding = {"chunksizes": chunk_shape, **COMPRESSION}
            content = io.BytesIO()
            crop.to_netcdf(content, engine="h5netcdf")
        return content.getvalue()

    def write_note(self, whole: Path) -> Path:
        """Say what is left out, and return the path at which the crop belongs."""
        text = json.dumps(self.left_out)
        folder = whole.parent / FOLDER / hashlib.sha256(text.encode()).hexdigest()[:12]
        with written_whole(folder / NOTE) as temporary:
            temporary.write_text(text, "utf-8")
        return folder / whole.name

    @contextmanager
    def _opened(self) -> Iterator[xr.Dataset]:
        self.served.seek(0)
        try:
            with xr.open_dataset(self.served, engine="h5netcdf", decode_cf=False) as dataset:
                yield dataset
        except (OSError, LookupError, TypeError, ValueError, RuntimeError) as error:
            raise NoRanges(f"it does not read as gridMET's files do ({error})") from None


class _ServedFile(io.RawIOBase):
    """A file on a server, for h5py: chunks as they were fetched, and the rest in small blocks."""

    mode = "rb"

    def __init__(self, ranges: Ranges) -> None:
        ranges.read(0, INDEX_BLOCK_BYTES)  # which tells the file's length
        self.ranges = ranges
        self.position = 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = offset + (0, self.position, self.ranges.total)[whence]
        return self.position

    def readinto(self, buffer: Any) -> int:
        start = self.position
        stop = min(start + len(buffer), self.ranges.total)
        if (start, stop) in self.ranges.pieces:
            content = self.ranges.read(start, stop)
        else:
            skipped = start % INDEX_BLOCK_BYTES
            blocks = b"".join(
                self.ranges.read(first, min(first + INDEX_BLOCK_BYTES, self.ranges.total))
                for first in range(start - skipped, stop, INDEX_BLOCK_BYTES)
            )
            content = blocks[skipped:][: stop - start]
        memoryview(buffer).cast("B")[: len(content)] = content
        self.position += len(content)
        return len(content)
