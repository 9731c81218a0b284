"""Run the paper's Huber study on Dask, from its design to its folder.

Each finished stack of fits is kept until the study is written, so that an interrupted run resumes.
"""

import hashlib
import json
import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import models
from data_pipeline.cache import digest, write_whole
from data_pipeline.files import read_checked
from models.simulation import METHODS, TUNING_SEED, Problem, Trial
from ozone.cluster import completed, connect, one_thread, resolve_device
from ozone.store.staging import check_writable, staged
from ozone.validation.huber_design import NORMS, Findings, Setting, SimulationDesign
from ozone.validation.huber_report import write_results

log = logging.getLogger(__name__)

STACK = 100  # the most replicates that are fitted together, as one task
RESUME_FOLDER = ".validation-resume"


class Outcome(NamedTuple):
    """The L2 and L∞ error of each of a trial's replicates, and what computing them took."""

    errors: list[list[float]]
    cpu_seconds: float
    device: str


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
    plan = list(trials(design))
    outcomes = {}
    with connect(workers, scheduler) as client:
        check_writable(out)
        log.info("Making %s fits.", f"{sum(design.settings().values()):,}")
        futures = {}
        for _, trial in plan:
            stored = read_checked(checkpoint_path(out, trial))  # None if missing or damaged
            if stored:
                outcomes[trial] = Outcome(*json.loads(stored))
            else:
                futures[client.submit(_compute, trial, device, pure=False)] = trial
        resumed = len(outcomes)
        if resumed:
            log.info("Resuming: %d of %d stacks are already done.", resumed, len(plan))
        for future in completed(futures, "Fitting stacks"):
            trial = futures[future]
            outcomes[trial] = future.result()
            write_whole(checkpoint_path(out, trial), json.dumps(outcomes[trial]).encode())

    rows = [_replicate_rows(setting, trial, outcomes[trial]) for setting, trial in plan]
    findings = Findings(pd.concat(rows, ignore_index=True), design.seed)
    computation = {
        "stacks": len(plan),
        "stacks_resumed": resumed,
        "cpu_seconds": round(sum(outcome.cpu_seconds for outcome in outcomes.values()), 1),
        "devices": sorted({outcome.device for outcome in outcomes.values()}),
        "models_sha256": source_digest(),
        "command": command,
        "wall_seconds": round(time.monotonic() - started, 1),
    }
    with staged(out, owner="validate") as folder:
        write_results(folder, findings, design, computation)

    # Remove this design's checkpoints and their checksums. Another, interrupted design's stay.
    for trial in outcomes:
        for path in out.glob(f"{RESUME_FOLDER}/*{checkpoint_path(out, trial).name}*"):
            path.unlink(missing_ok=True)
    with suppress(OSError):
        (out / RESUME_FOLDER).rmdir()
    return findings


def trials(design: SimulationDesign) -> Iterator[tuple[Setting, Trial]]:
    """The design cut into stacks."""
    for setting, count in design.settings().items():
        problem = Problem(setting.noise, setting.n, setting.target, setting.dimension)
        method = METHODS[setting.model]
        for first in range(0, count, STACK):
            replicates = range(first, min(first + STACK, count))
            yield (setting, Trial(problem, method, setting.threshold, design.seed, replicates))


def checkpoint_path(out: Path, trial: Trial) -> Path:
    """Where a finished trial's `Outcome` is kept. Results of other code are never resumed."""
    return out / RESUME_FOLDER / f"{digest(source_digest(), trial, Outcome._fields)}.json"


@cache
def source_digest() -> str:
    """The SHA-256 of the code in `models`."""
    files = sorted(Path(models.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def _compute(trial: Trial, device: str) -> Outcome:
    """Run one trial, on a worker."""
    with one_thread():
        device = resolve_device(device)
        started = time.thread_time()
        errors = trial.run(device)
        return Outcome(errors.tolist(), time.thread_time() - started, device)


def _replicate_rows(setting: Setting, trial: Trial, outcome: Outcome) -> pd.DataFrame:
    """A row for each fit. One with an error that is not finite has diverged, and has no errors."""
    rows = pd.DataFrame({**setting._asdict(), "replicate": trial.replicates})
    errors = pd.DataFrame(outcome.errors, columns=list(NORMS))
    finite = np.isfinite(errors).all(axis=1)
    return rows.join(errors[finite]).assign(diverged=~finite)
