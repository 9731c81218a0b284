"""Run the study from its design to its folder.

Spread a design's trials over Dask, keeping each result so that an interrupted run resumes.
"""

from __future__ import annotations

import hashlib
import json
import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

import models
from data_pipeline.files import written_whole
from models.simulation import METHODS, TUNING_SEED, Problem, Trial
from ozone.cluster import completed, connect, resolve_device
from ozone.store.staging import check_writable, staged
from ozone.validation import huber_report as outputs
from ozone.validation.huber_design import NORMS, Setting, SimulationDesign
from ozone.validation.huber_findings import Findings, analyse

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)

STACK = 100
FORMAT_VERSION = 1


class Outcome(NamedTuple):
    """A trial's errors, (replicates, 2), and what computing them took."""

    errors: np.ndarray
    cpu_seconds: float
    device: str


def trials(design: SimulationDesign) -> Iterator[tuple[Setting, Trial]]:
    """The design cut into stacks."""
    for setting, count in design.settings().items():
        problem = Problem(setting.noise, setting.n, setting.target, setting.dimension)
        method = METHODS[setting.model]
        for first in range(0, count, STACK):
            replicates = range(first, min(first + STACK, count))
            yield setting, Trial(problem, method, setting.threshold, design.seed, replicates)


def run(
    design: SimulationDesign, client: Client, device: str, checkpoints: Checkpoints
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """One row for each fit, and a record of how the rows were computed."""
    plan = list(trials(design))
    outcomes = {trial: found for _, trial in plan if (found := checkpoints.get(trial))}
    if resumed := len(outcomes):
        log.info("Resuming: %d of %d stacks are already done.", resumed, len(plan))
    futures = {
        client.submit(compute, trial, device, pure=False): trial
        for _, trial in plan
        if trial not in outcomes
    }
    for future in completed(futures, "Fitting stacks"):
        outcomes[futures[future]] = outcome = future.result()
        checkpoints.put(futures[future], outcome)
    record = {
        "stacks": len(plan),
        "stacks_resumed": resumed,
        "cpu_seconds": round(sum(outcome.cpu_seconds for outcome in outcomes.values()), 1),
        "devices": sorted({outcome.device for outcome in outcomes.values()}),
        "models_sha256": source_digest(),
    }
    frames = [_rows(setting, trial, outcomes[trial]) for setting, trial in plan]
    return pd.concat(frames, ignore_index=True), record


def compute(trial: Trial, device: str) -> Outcome:
    """Run one trial, on a worker."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        device = resolve_device(device)
        started = time.thread_time()
        return Outcome(trial.run(device), time.thread_time() - started, device)
    finally:
        torch.set_num_threads(threads)


def _rows(setting: Setting, trial: Trial, outcome: Outcome) -> pd.DataFrame:
    diverged = ~np.isfinite(outcome.errors).all(axis=1)
    errors = dict(zip(NORMS, np.where(diverged, np.nan, outcome.errors.T), strict=True))
    return pd.DataFrame(
        {**setting._asdict(), "replicate": trial.replicates, **errors, "diverged": diverged}
    )


@cache
def source_digest() -> str:
    """A hash of the code in `models`, so that results of other code are never resumed."""
    files = sorted(Path(models.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


class Checkpoints:
    """A folder with one small file for each finished trial. A damaged file is computed again."""

    def __init__(self, out: Path) -> None:
        check_writable(out)
        self.folder = out / ".validation-resume"

    def get(self, trial: Trial) -> Outcome | None:
        try:
            stored = json.loads(self._path(trial).read_text(encoding="utf-8"))
            errors = np.array(stored["errors"], dtype=float).reshape(len(trial.replicates), 2)
            return Outcome(errors, float(stored["cpu_seconds"]), stored["device"])
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def put(self, trial: Trial, outcome: Outcome) -> None:
        stored = outcome._asdict() | {"errors": outcome.errors.tolist()}
        with written_whole(self._path(trial)) as file:
            file.write_text(json.dumps(stored), encoding="utf-8")

    def discard(self, design: SimulationDesign) -> None:
        """Remove a finished design's files. Those of another, interrupted design stay."""
        for _, trial in trials(design):
            self._path(trial).unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()

    def _path(self, trial: Trial) -> Path:
        key = hashlib.sha256(f"{source_digest()} {trial!r}".encode()).hexdigest()
        return self.folder / f"v{FORMAT_VERSION}-{key[:24]}.json"


def run_validation(
    design: SimulationDesign,
    out: Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    command: str = "",
) -> Findings:
    """Fit every replicate and write the results to `out`, whole or not at all."""
    if design.seed == TUNING_SEED:
        log.warning("The recipes were chosen on seed %d, so it flatters them.", TUNING_SEED)
    started = time.monotonic()
    with connect(workers, scheduler) as client:
        checkpoints = Checkpoints(out)
        log.info("Making %s fits.", f"{sum(design.settings().values()):,}")
        replicates, how = run(design, client, device, checkpoints)
    findings = analyse(replicates, design.seed)
    how |= {"command": command, "wall_seconds": round(time.monotonic() - started, 1)}
    with staged(out, owner="validate") as folder:
        outputs.write(folder, findings, design, how)
    checkpoints.discard(design)
    return findings
