"""Finished fits, kept so that none is ever repeated."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from data_pipeline.files import read_checked
from ozone.model.long_records import is_long
from ozone.model.rows import Rows
from ozone.runtime.cache import digest, write_whole
from ozone.training.plan import Fit

METHOD_VERSION, LONG_METHOD_VERSION = 2, 3
"""Raise these whenever the same rows, recipe and seed would give a different fit."""


@dataclass(frozen=True)
class FitCache:
    """Finished fits: in the cache, or in the run folder from an earlier run.

    ``tables`` holds, by network, a digest of the rows that it is fitted to, and ``earlier`` the
    folder's files by key. A file in the cache is used only if its checksum vouches for it.
    """

    tables: Mapping[str, str]
    cache: Path
    earlier: Mapping[str, bytes]
    long_record: bool = False

    @classmethod
    def of(
        cls, tables: Mapping[str, Rows], cache: Path, earlier: Mapping[str, bytes] | None = None
    ) -> FitCache:
        digests = {network: _digest(rows) for network, rows in tables.items()}
        return cls(digests, cache, earlier or {}, any(map(is_long, tables.values())))

    def key(self, fit: Fit) -> str:
        version = LONG_METHOD_VERSION if self.long_record and fit.recipe.local else METHOD_VERSION
        return f"v{version}-{digest(self.tables[fit.network], fit)}"

    def find(self, fit: Fit) -> bytes | None:
        return read_checked(self._path(fit)) or self.earlier.get(self.key(fit))

    def keep(self, fit: Fit, content: bytes) -> None:
        write_whole(self._path(fit), content)

    def _path(self, fit: Fit) -> Path:
        return self.cache / "fits" / f"{self.key(fit)}.safetensors"


def _digest(rows: Rows) -> str:
    arrays = [rows.place, rows.year, rows.day, rows.weather, rows.value]
    return digest(rows.season, *arrays, *rows.places.arrays.values())
