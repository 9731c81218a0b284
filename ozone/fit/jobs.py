"""Train fits as Dask tasks, keeping each as it finishes so that none is ever repeated.

Models travel as the bytes of their files, so the client never loads torch.

The tasks that make a fit, in their order. They run on a worker.

Finished fits, kept so that none is ever repeated.
"""

from __future__ import annotations

import logging
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from data_pipeline.cache import digest, write_whole
from data_pipeline.files import read_checked
from ozone.cluster import completed, connect, one_thread, preload, resolve_device
from ozone.fit.long_records import is_long
from ozone.fit.networks import dithered
from ozone.fit.plan import Fit, Plan
from ozone.rows import Rows
from ozone.settings import Settings

if TYPE_CHECKING:
    from distributed import Client, Future

    from ozone.fit.designs import Design
    from ozone.fit.networks import NetworkMethod, NetworkModel

log = logging.getLogger(__name__)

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


REPORT_SECONDS = 60


def prepare(rows: Rows, covariates: Sequence[str]) -> Rows:
    """The rows that a network with these inputs is fitted to, which the other stages take."""
    return dithered(rows.complete(covariates))


def design(fit: Fit, rows: Rows) -> Design:
    """What turns rows into the network's inputs."""
    with one_thread():
        return _method(fit).design(rows, _kept(fit, rows))


def train(
    fits: Sequence[Fit],
    rows: Rows,
    designs: Sequence[Design],
    device: str = "cpu",
    topic: str | None = None,
) -> list[NetworkModel]:
    """Train one stack. A long one sends its progress to ``topic``."""
    method, keeps = _method(fits[0], resolve_device(device)), [_kept(fit, rows) for fit in fits]
    with one_thread():
        return method.train(rows, keeps, designs, _reporter(fits[0].name, topic))


def finish(members: Mapping[int, Fit], rows: Rows, stack: Sequence[NetworkModel]) -> list[bytes]:
    """The files of the fits at these positions in a stack, calibrated."""
    from ozone.fit.fitted import dumps

    with one_thread():
        return [
            dumps(_method(fit).calibrate(rows, _kept(fit, rows), stack[member]))
            for member, fit in members.items()
        ]


def train_and_finish(fits: Sequence[Fit], rows: Rows, *options: Any) -> list[bytes]:
    """``train``, with the same arguments, and then ``finish``."""
    return finish(dict(enumerate(fits)), rows, train(fits, rows, *options))


def _method(fit: Fit, device: str = "cpu") -> NetworkMethod:
    from ozone.fit.networks import NetworkMethod

    return NetworkMethod(fit.network, fit.recipe, fit.levels, fit.seed, device)


def _kept(fit: Fit, rows: Rows) -> np.ndarray:
    return ~fit.without.mask(rows) if fit.without else np.ones(len(rows), bool)


def _reporter(name: str, topic: str | None) -> Callable[[float], None]:
    from distributed import get_worker

    total, last = 0.0, time.monotonic()

    def report(share: float) -> None:
        nonlocal total, last
        total += share
        if topic and time.monotonic() - last > REPORT_SECONDS:
            last = time.monotonic()
            get_worker().log_event(topic, f"{name}: {total:.0%} trained")

    return report


MOST_STACKED = 12


@contextmanager
def working(settings: Settings) -> Iterator[tuple[Client, str]]:
    """The cluster, and the device that its workers will use."""
    with connect(settings.workers, settings.scheduler) as client:
        preload(client, "ozone.fit.fitted")
        device = client.submit(resolve_device, settings.device, pure=False).result()
        yield client, device


def local(client: Client, settings: Settings) -> Client | None:
    """The client, if its workers can open this machine's files."""
    return None if settings.scheduler else client


def train_all(
    client: Client, rows: Future, plan: Plan, fit_cache: FitCache, device: str, reuse: bool = True
) -> tuple[dict[Fit, bytes], int]:
    """Every fit's file, and how many of them were reused. A GPU trains refits as one stack."""
    fits = plan.fits
    done = {fit: content for fit in fits if reuse and (content := fit_cache.find(fit))}
    reused, topic = len(done), f"ozone-{uuid.uuid4().hex}"
    if reused:
        log.info("Reusing %d of %d finished fits", reused, len(fits))
    groups = stacks(
        [fit for fit in fits if fit not in done], MOST_STACKED if device == "cuda" else 1
    )
    client.subscribe_topic(topic, lambda event: log.info("%s", event[1]))
    prepared = {
        names: client.submit(prepare, rows, names, pure=False)
        for names in {plan.covariates[group[0].network] for group in groups}
    }
    tables = {name: prepared[names] for name, names in plan.covariates.items() if names in prepared}
    tasks = _submit(client, tables, groups, device, topic)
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
    client: Client,
    tables: Mapping[str, Future],
    groups: Sequence[Sequence[Fit]],
    device: str,
    topic: str,
) -> dict[Future, Sequence[Fit]]:
    """Each stage is a task, so that workers with no network left to train share the other two.

    A worker may begin its next training before a separate finish reaches it. Training by epochs can
    take hours, so there the two are one task, and a killed run loses no trained network.
    """
    submit, tasks = partial(client.submit, pure=False), {}
    for order, group in enumerate(groups):
        rows = tables[group[0].network]
        designs = [submit(design, fit, rows, priority=2) for fit in group]
        job = (group, rows, designs, device, topic)
        if group[0].recipe.epochs:
            tasks[submit(train_and_finish, *job, priority=-order)] = group
            continue
        stack = submit(train, *job, priority=-order)
        for member, fit in enumerate(group):
            tasks[submit(finish, {member: fit}, rows, stack, priority=1)] = [fit]
    return tasks
