"""Train fits as Dask tasks, keeping each as it finishes so that none is ever repeated.

Models travel as the bytes of their files, so the client never loads torch.
"""

from __future__ import annotations

import logging
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ozone.runtime.cluster import completed, connect, preload, resolve_device
from ozone.settings import Settings
from ozone.training import stages
from ozone.training.fit_cache import FitCache
from ozone.training.plan import Fit, Plan

if TYPE_CHECKING:
    from distributed import Client, Future

MOST_STACKED = 12

log = logging.getLogger(__name__)


@contextmanager
def working(settings: Settings) -> Iterator[tuple[Client, str]]:
    """The cluster, and the device that its workers will use."""
    with connect(settings.workers, settings.scheduler) as client:
        preload(client, "ozone.model.storage")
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
        names: client.submit(stages.prepare, rows, names, pure=False)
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
        designs = [submit(stages.design, fit, rows, priority=2) for fit in group]
        job = (group, rows, designs, device, topic)
        if group[0].recipe.epochs:
            tasks[submit(stages.train_and_finish, *job, priority=-order)] = group
            continue
        stack = submit(stages.train, *job, priority=-order)
        for member, fit in enumerate(group):
            tasks[submit(stages.finish, {member: fit}, rows, stack, priority=1)] = [fit]
    return tasks
