"""The tasks that make a fit, in their order. They run on a worker."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ozone.model.rows import Rows
from ozone.model.ties import dithered
from ozone.runtime.cluster import one_thread, resolve_device
from ozone.training.plan import Fit

if TYPE_CHECKING:
    from ozone.model.designs import Design
    from ozone.model.networks import NetworkMethod, NetworkModel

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
    from ozone.model.storage import dumps

    with one_thread():
        return [
            dumps(_method(fit).calibrate(rows, _kept(fit, rows), stack[member]))
            for member, fit in members.items()
        ]


def train_and_finish(fits: Sequence[Fit], rows: Rows, *options: Any) -> list[bytes]:
    """``train``, with the same arguments, and then ``finish``."""
    return finish(dict(enumerate(fits)), rows, train(fits, rows, *options))


def _method(fit: Fit, device: str = "cpu") -> NetworkMethod:
    from ozone.model.networks import NetworkMethod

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
