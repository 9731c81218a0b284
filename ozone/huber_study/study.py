"""Run the study from its design to its folder."""

from __future__ import annotations

import logging
import time
from pathlib import Path

from models.simulation.recipes import TUNING_SEED
from ozone.huber_study import outputs
from ozone.huber_study.design import SimulationDesign
from ozone.huber_study.findings import Findings, analyse
from ozone.huber_study.running import Checkpoints, run
from ozone.runtime.cluster import connect
from ozone.runtime.staging import staged

log = logging.getLogger(__name__)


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
