"""The files of a finished study."""

from __future__ import annotations

import json
import platform
from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from models.simulation.recipes import METHODS
from ozone import __version__
from ozone.huber_study import figures, tables
from ozone.huber_study.design import NORMS, SimulationDesign
from ozone.huber_study.findings import Findings

FORMAT_VERSION = 1
PACKAGES = ("torch", "numpy", "scipy", "pandas", "distributed")
DOTS_PER_INCH = 110


def write(
    folder: Path, findings: Findings, design: SimulationDesign, how: Mapping[str, Any]
) -> None:
    """Fill `folder` with the tables, the figures, and a record that includes `how`."""
    means = findings.ours.errors["mean"].unstack("norm")[list(NORMS)]
    frames = {
        "errors": means.reset_index(),
        "replicates": findings.replicates,
        "exponents": findings.ours.exponents.reset_index(),
        "dimension": findings.dimension.errors.reset_index(),
        "claims": findings.claims,
    }
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
    drawings = {f"boxplots-{norm}": figures.boxplots(findings, norm) for norm in NORMS}
    drawings["dimension"] = figures.dimension_curves(findings.dimension)
    for name, drawing in drawings.items():
        drawing.savefig(folder / f"{name}.png", dpi=DOTS_PER_INCH)
    (folder / "summary.md").write_text(tables.document(findings), encoding="utf-8")
    record = json.dumps({**_record(findings, design), **how}, indent=1)
    (folder / "validation.json").write_text(record + "\n", encoding="utf-8")


def _record(findings: Findings, design: SimulationDesign) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "passed": findings.passed,
        "fits": len(findings.replicates),
        "diverged": int(findings.replicates["diverged"].sum()),
        "checks": json.loads(findings.checks.to_json(orient="records")),  # NaN becomes null
        "design": asdict(design),
        "methods": {name: asdict(method) for name, method in METHODS.items()},
        "platform": platform.platform(),
        "packages": {"ozone-sensitivity": __version__, "python": platform.python_version()}
        | {name: version(name) for name in PACKAGES},
    }
