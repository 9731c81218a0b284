"""Train a plan's fits as Dask tasks, keeping each as it finishes so that none is ever repeated.

Models travel as the bytes of their files, so the client never loads torch.
"""

from __future__ import annotations

import logging
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_pipeline.cache import digest, write_whole
from data_pipeline.files import read_checked
from ozone.cluster import completed, connect, one_thread, preload, resolve_device
from ozone.fit.designs import Design
from ozone.fit.networks import NetworkMethod, NetworkModel, dithered
from ozone.fit.plan import Fit, Plan
from ozone.rows import Rows
from ozone.settings import Settings

if TYPE_CHECKING:
    from distributed import Client, Future

log = logging.getLogger(__name__)

METHOD_VERSION = 5
"""Raise this whenever the same rows, recipe and seed would give a different fit."""

MOST_STACKED = 12  # fits that a GPU trains at once
MOST_STACKED_ROWS = 400_000  # in all the tables of a stack on a CPU
REPORT_SECONDS = 60


@dataclass(frozen=True)
class FitCache:
    """Finished fits: in the cache, or in the run folder from an earlier run.

    ``tables`` holds, by network, a digest of the rows that it is fitted to, and ``earlier`` the
    folder's files by key. A file in the cache is used only if its checksum vouches for it.
    """

    tables: Mapping[str, str]
    cache: Path
    earlier: Mapping[str, bytes]

    @classmethod
    def of(
        cls, tables: Mapping[str, Rows], cache: Path, earlier: Mapping[str, bytes] | None = None
    ) -> FitCache:
        digests = {}
        for network, rows in tables.items():
            arrays = [rows.place, rows.year, rows.day, rows.weather, rows.value]
            digests[network] = digest(rows.season, *arrays, *rows.places.arrays.values())
        return cls(digests, cache, earlier or {})

    def key(self, fit: Fit) -> str:
        return f"v{METHOD_VERSION}-{digest(self.tables[fit.network], fit)}"

    def find(self, fit: Fit) -> bytes | None:
        return read_checked(self._path(fit)) or self.earlier.get(self.key(fit))

    def keep(self, fit: Fit, content: bytes) -> None:
        write_whole(self._path(fit), content)

    def _path(self, fit: Fit) -> Path:
        return self.cache / "fits" / f"{self.key(fit)}.safetensors"


@contextmanager
def cluster_for(settings: Settings, client: Client | None = None) -> Iterator[tuple[Client, str]]:
    """A client of the cluster that the settings ask for, and the device that its workers will use.

    A ``client`` that is given is used instead, and left open. Its workers need one thread each, and
    this machine's files unless the settings name a scheduler.
    """
    cluster = nullcontext(client) if client else connect(settings.workers, settings.scheduler)
    with cluster as connected:
        preload(connected, "models.training", "ozone.response.monitors")
        device = connected.submit(resolve_device, settings.device, pure=False).result()
        yield connected, device


def client_if_local(client: Client, settings: Settings) -> Client | None:
    """The client, if its workers can open this machine's files."""
    return None if settings.scheduler else client


def train_all(
    client: Client, rows: Future, plan: Plan, fit_cache: FitCache, device: str, reuse: bool = True
) -> tuple[dict[Fit, bytes], int]:
    """Every fit's file, and how many of them were reused."""
    files = {}
    missing = []
    for fit in plan.fits:
        content = fit_cache.find(fit) if reuse else None
        if content:
            files[fit] = content
        else:
            missing.append(fit)
    reused = len(files)
    if reused:
        log.info("Reusing %d of %d finished fits", reused, len(plan.fits))

    topic = f"ozone-{uuid.uuid4().hex}"
    client.subscribe_topic(topic, lambda event: log.info("%s", event[1]))
    most = MOST_STACKED if device == "cuda" else _stacked_on_a_cpu(client, missing, plan.rows)
    tasks = _submit(client, rows, plan, stacks(missing, most), device, topic)
    for task in completed(tasks, "Fitting"):
        for fit, content in zip(tasks[task], task.result(), strict=True):
            fit_cache.keep(fit, content)
            files[fit] = content
    client.unsubscribe_topic(topic)
    return files, reused


def _stacked_on_a_cpu(client: Client, fits: Sequence[Fit], rows: int) -> int:
    """How many fits a core trains at once. A stack saves up to a fifth of a small table's time.

    Each worker should still get two stacks, and a training by epochs is too long to share.
    """
    if any(fit.recipe.epochs for fit in fits):
        return 1
    by_workers = len(fits) // (2 * max(1, len(client.nthreads())))
    return max(1, min(by_workers, MOST_STACKED_ROWS // rows, MOST_STACKED))


def _submit(
    client: Client, rows: Future, plan: Plan, groups: Iterable[list[Fit]], device: str, topic: str
) -> dict[Future, list[Fit]]:
    """The tasks that give files, with the fits that each gives. Each group is trained as a stack.

    Each stage is a task, so that workers with no network left to train share the other two. But a
    worker may begin its next training before a separate finish reaches it. Training by epochs can
    take hours, so there the two are one task, and a killed run loses no trained network.
    """
    submit = partial(client.submit, pure=False)
    prepared = cache(partial(submit, prepare, rows))  # once for each set of covariates
    tasks = {}
    for order, fits in enumerate(groups):
        table = prepared(plan.covariates[fits[0].network])
        designs = [submit(design, fit, table, priority=2) for fit in fits]
        arguments = (fits, table, designs, device, topic)
        if fits[0].recipe.epochs:
            tasks[submit(train_and_finish, *arguments, priority=-order)] = fits
        else:
            stack = submit(train, *arguments, priority=-order)
            for member, fit in enumerate(fits):
                tasks[submit(finish, {member: fit}, table, stack, priority=1)] = [fit]
    return tasks


def stacks(fits: Iterable[Fit], most: int) -> Iterator[list[Fit]]:
    """Groups of at most so many fits that differ only in what they leave out."""
    alike = defaultdict(list)
    for fit in fits:
        alike[replace(fit, without=None)].append(fit)
    for group in alike.values():
        for start in range(0, len(group), most):
            yield group[start : start + most]


# The tasks that make a fit, in their order. They run on a worker.


def prepare(rows: Rows, covariates: Sequence[str]) -> Rows:
    """The rows that a network with these inputs is fitted to, which the other stages take."""
    return dithered(rows.complete(covariates))


@one_thread()
def design(fit: Fit, rows: Rows) -> Design:
    """What turns rows into the network's inputs."""
    return _method(fit).design(rows, fit.keeps(rows))


@one_thread()
def train(
    fits: Sequence[Fit],
    rows: Rows,
    designs: Sequence[Design],
    device: str = "cpu",
    topic: str | None = None,
) -> list[NetworkModel]:
    """Train one stack. A long one sends its progress to the client's ``topic``."""
    method = _method(fits[0], resolve_device(device))
    keeps = [fit.keeps(rows) for fit in fits]
    return method.train(rows, keeps, designs, _reporter(fits[0].name, topic))


@one_thread()
def finish(members: Mapping[int, Fit], rows: Rows, stack: Sequence[NetworkModel]) -> list[bytes]:
    """The files of the fits at these positions in a stack, calibrated."""
    from ozone.fit.fitted import dumps

    return [
        dumps(_method(fit).calibrate(rows, fit.keeps(rows), stack[member]))
        for member, fit in members.items()
    ]


def train_and_finish(fits: Sequence[Fit], rows: Rows, *options: Any) -> list[bytes]:
    """``train``, with the same arguments, and then ``finish``."""
    return finish(dict(enumerate(fits)), rows, train(fits, rows, *options))


def _method(fit: Fit, device: str = "cpu") -> NetworkMethod:
    return NetworkMethod(fit.network, fit.recipe, fit.levels, fit.seed, device)


def _reporter(name: str, topic: str | None) -> Callable[[float], None]:
    """What adds up the shares of a training that are done, and now and then reports the sum."""
    from distributed import get_worker

    trained = 0.0
    reported_at = time.monotonic()

    def report(share: float) -> None:
        nonlocal trained, reported_at
        trained += share
        if topic and time.monotonic() - reported_at > REPORT_SECONDS:
            reported_at = time.monotonic()
            get_worker().log_event(topic, f"{name}: {trained:.0%} trained")

    return report
