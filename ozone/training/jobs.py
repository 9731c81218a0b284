"""Train fits as Dask tasks, keeping each as it finishes so that none is ever repeated.

Models travel as the bytes of their files, so the client never loads torch.
"""

from __future__ import annotations

import logging
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ozone.model.rows import Model, Rows
from ozone.model.ties import dithered
from ozone.runtime.cache import digest, read_arrays, write_whole
from ozone.runtime.cluster import completed, resolve_device
from ozone.training import stages
from ozone.training.plan import Fit

if TYPE_CHECKING:
    from distributed import Client, Future

METHOD_VERSION = 2
"""Raise this whenever the same rows, recipe and seed would give a different fit."""
MOST_STACKED = 12

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FitCache:
    """Finished fits to one table: in the cache, or in the run folder from an earlier run."""

    table: str
    cache: Path
    earlier: Mapping[str, Path]

    @classmethod
    def of(cls, rows: Rows, cache: Path, earlier: Mapping[str, Path] | None = None) -> FitCache:
        arrays = [rows.place, rows.year, rows.day, rows.weather, rows.value]
        return cls(digest(rows.season, *arrays, *vars(rows.places).values()), cache, earlier or {})

    def key(self, fit: Fit) -> str:
        return f"v{METHOD_VERSION}-{digest(self.table, fit)}"

    def find(self, fit: Fit) -> bytes | None:
        paths = filter(None, [self._path(fit), self.earlier.get(self.key(fit))])
        return next((path.read_bytes() for path in paths if read_arrays(path)), None)

    def keep(self, fit: Fit, content: bytes) -> None:
        write_whole(self._path(fit), content)

    def _path(self, fit: Fit) -> Path:
        return self.cache / "fits" / f"{self.key(fit)}.safetensors"


def train_all(
    client: Client, rows: Future, fits: Sequence[Fit], fit_cache: FitCache, device: str
) -> tuple[dict[Fit, bytes], int]:
    """Every fit's file, and how many of them were reused. A GPU trains refits as one stack."""
    done = {fit: content for fit in fits if (content := fit_cache.find(fit))}
    reused, topic = len(done), f"ozone-{uuid.uuid4().hex}"
    if reused:
        log.info("Reusing %d of %d finished fits", reused, len(fits))
    groups = stacks(
        [fit for fit in fits if fit not in done], MOST_STACKED if device == "cuda" else 1
    )
    client.subscribe_topic(topic, lambda event: log.info("%s", event[1]))
    tasks = _submit(client, rows, groups, device, topic)
    for future in completed(tasks, "Fitting"):
        for fit, content in zip(tasks[future], future.result(), strict=True):
            fit_cache.keep(fit, content)
            done[fit] = content
    client.unsubscribe_topic(topic)
    return done, reused


def stacks(fits: Iterable[Fit], most: int) -> list[list[Fit]]:
    """Groups of at most so many fits that differ only in what they leave out."""
    alike: dict[Fit, list[Fit]] = {}
    for fit in fits:
        alike.setdefault(replace(fit, without=None), []).append(fit)
    return [group[at : at + most] for group in alike.values() for at in range(0, len(group), most)]


def _submit(
    client: Client, rows: Future, groups: Sequence[Sequence[Fit]], device: str, topic: str
) -> dict[Future, Sequence[Fit]]:
    """Each stage is a task, so that workers with no network left to train share the other two.

    A worker may begin its next training before a separate finish reaches it. Training by epochs can
    take hours, so there the two are one task, and a killed run loses no trained network.
    """
    submit, tasks = partial(client.submit, pure=False), {}
    rows = submit(dithered, rows)
    for order, group in enumerate(groups):
        designs = [submit(stages.design, fit, rows, priority=2) for fit in group]
        job = (group, rows, designs, device, topic)
        if group[0].recipe.epochs:
            tasks[submit(stages.train_and_finish, *job, priority=-order)] = group
            continue
        stack = submit(stages.train, *job, priority=-order)
        for member, fit in enumerate(group):
            tasks[submit(stages.finish, {member: fit}, rows, stack, priority=1)] = [fit]
    return tasks


def open_model(files: Iterable[bytes], device: str = "cpu") -> Model:
    """The model that these networks make up, on the worker's device."""
    from ozone.model.networks import JoinedLevels
    from ozone.model.storage import loads

    return JoinedLevels(tuple(replace(loads(f), device=resolve_device(device)) for f in files))
