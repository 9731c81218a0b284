"""Which files in a run folder belong to the run that it now holds.

An analysis stays where it is when another run replaces the one that it was made from. So its
``section.json`` names that run and lists its own files.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_pipeline.errors import OzoneError
from data_pipeline.files import read_manifest

if TYPE_CHECKING:
    from ozone.store.record import Record

SECTION = "section.json"
OPTIONAL_REGIONAL_TABLES = (
    "regions/custom.csv",
    "regions/custom-exceedances.csv",
    "regions/*-scenarios.csv",
    "regions/*-people.csv",
    "regions/newly-exceeding.csv",
)
OPTIONAL_FILES = (
    "refits.nc",
    "design_values.csv",
    "design_values_counties.csv",
    "sites-scenarios.csv",
    *OPTIONAL_REGIONAL_TABLES,
)
"""Only some runs write these. Left by an earlier run, they would be read as the later one's."""


def matching(folder: Path, patterns: Iterable[str]) -> list[Path]:
    """The files in a folder that match any of the patterns."""
    return [path for pattern in patterns for path in folder.glob(pattern)]


def run_id(record: Record) -> str:
    """What tells a run from every other. Before format 3, only its time did."""
    return record.get("id") or record["created"]


def analysis_folders(folder: Path) -> dict[str, Path]:
    """The folder of each analysis, by name, whichever run it was made from."""
    return {path.parent.name: path.parent for path in sorted(folder.glob(f"[!.]*/{SECTION}"))}


def stored_section(analysis: Path) -> dict[str, Any]:
    """The content of an analysis's ``section.json``."""
    try:
        return dict(json.loads((analysis / SECTION).read_bytes()))
    except (ValueError, TypeError) as error:
        raise damaged_section(analysis) from error


def damaged_section(analysis: Path) -> OzoneError:
    """The error for a ``section.json`` that cannot be read."""
    return OzoneError(
        f"{analysis / SECTION} is damaged. Repeat the analysis, or delete {analysis}."
    )


def made_from(analysis: Path, record: Record) -> bool:
    """Whether an analysis was made from the run with this record."""
    stored = stored_section(analysis)
    if "run" in stored:
        return stored["run"] == run_id(record)
    if "id" in record:
        return False
    # Both are from before format 3. A manifest that lists the run lists all that came after it.
    manifest = read_manifest(analysis.parent)
    return "run.json" not in manifest or f"{analysis.name}/{SECTION}" in manifest


def analysis_files(analysis: Path) -> list[Path]:
    """The files that an analysis wrote. All count for one from before format 3, with no list."""
    files = [path for path in sorted(analysis.rglob("*")) if path.is_file()]
    listed = stored_section(analysis).get("files")
    if listed is None:
        return files
    return [path for path in files if path.relative_to(analysis).as_posix() in listed]


def is_from_earlier_run(folder: Path, name: str, record: Record) -> bool:
    """Whether the file ``name`` lies in an analysis's folder, and was not made from this run."""
    analysis = analysis_folders(folder).get(Path(name).parts[0])
    if analysis is None:
        return False
    return not made_from(analysis, record) or folder / name not in analysis_files(analysis)
