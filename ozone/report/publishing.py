"""Presenting a saved run again, or with a further analysis."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from data_pipeline import Sources
from data_pipeline.errors import OzoneError
from data_pipeline.files import fingerprint, sha256
from ozone.analyses.regions import ABOUT, earlier_file, population_for, read_about, write_regions
from ozone.report.figures import write_figures
from ozone.report.page import write_report
from ozone.report.sections import Section
from ozone.store.contents import (
    OPTIONAL_REGIONAL_TABLES,
    analysis_files,
    matching,
    run_id,
    stored_section,
)
from ozone.store.provenance import local_files, named_files, settings_in_force
from ozone.store.saved_run import SavedRun
from ozone.store.staging import staged

log = logging.getLogger(__name__)


def redraw(
    run: str | Path | SavedRun,
    polygons: str | Path | None = None,
    weights: str | Path | None = None,
    sources: Sources | None = None,
    columns: Mapping[str, str] | None = None,
    *,
    tabulate: bool = False,
) -> None:
    """Replace a run's report and figures, and its regional tables if either file is given.

    The file that is not given stays as it was for the existing tables. With ``tabulate`` they are
    made again in any case.
    """
    run = run if isinstance(run, SavedRun) else SavedRun(run)
    folder = run.path
    if polygons or weights or not (folder / ABOUT).is_file():
        tabulate = True
    optional = OPTIONAL_REGIONAL_TABLES if tabulate else ()
    inputs = _inputs(run, [polygons, weights])
    with staged(
        folder, owner="run", outdated=lambda: matching(folder, optional), inputs=inputs
    ) as fresh:
        study = _reopened(run)
        if tabulate:
            areas = polygons or earlier_file(folder, "polygons")
            people = population_for(folder, weights, sources, columns)
            for warning in write_regions(study, fresh, areas, people):
                log.warning(warning)
        write_report(study, fresh)
        write_figures(study, fresh)


def add_analysis(
    run: str | Path | SavedRun,
    name: str,
    write: Callable[[SavedRun, Path], Section],
    sources: Iterable[object] = (),
) -> Section:
    """Replace the folder ``name`` of a run, and its section of the report, whole or not at all.

    ``write`` is given the run and an empty folder for its tables and figures. A file that the run
    read, or that is among the analysis's own ``sources``, stays as it is.
    """
    run = run if isinstance(run, SavedRun) else SavedRun(run)
    analysis = run.path / name
    inputs = _inputs(run, sources) + _recorded_inputs(run, analysis)
    with staged(
        run.path, owner=f"run/{name}", whole=True, outdated=lambda: _listed(analysis), inputs=inputs
    ) as fresh:
        study = _reopened(run)
        (fresh / name).mkdir()
        section = write(study, fresh / name)
        _make_way(fresh / name, analysis, inputs)
        section.save(fresh / name, run_id(study.record))
        write_report(study, fresh)
    return section


def _reopened(run: SavedRun) -> SavedRun:
    """The same run as its files have it, now that no other command can write to the folder."""
    run.check_not_replaced()
    return SavedRun(run.path)


def _inputs(run: SavedRun, sources: Iterable[object]) -> list[Path]:
    """The files that the run and its regional tables were made from, and those of ``sources``."""
    regional = named_files(read_about(run.path))
    return named_files(settings_in_force(run)) + regional + local_files(sources)


def _recorded_inputs(run: SavedRun, analysis: Path) -> list[Path]:
    """The run's inputs in an analysis's folder, known by content even if the folder has moved."""
    recorded = run.record.get("inputs", [])
    names = {entry["name"] for entry in recorded}
    named = (path for path in analysis.rglob("*") if path.name in names and path.is_file())
    return [path for path in named if fingerprint(path) in recorded]


def _listed(analysis: Path) -> list[Path]:
    """The files that the analysis now in a folder says are its own."""
    with suppress(FileNotFoundError, OzoneError):
        if "files" in stored_section(analysis):
            return analysis_files(analysis)
    return []


def _make_way(fresh: Path, analysis: Path, inputs: Collection[Path]) -> None:
    """Give another name to each new file that would change an input."""
    protected = {path.resolve() for path in inputs}
    for new in sorted(fresh.rglob("*")):
        held = analysis / new.relative_to(fresh)
        if held.resolve() in protected and sha256(held) != sha256(new):
            renamed = new.rename(new.with_stem(f"{new.stem}.new"))
            log.warning("%s is an input, so it stays. The new one is %s.", held, renamed.name)
