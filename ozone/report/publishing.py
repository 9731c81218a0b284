"""Changing what a saved run's folder shows: redrawing it, and publishing an analysis into it."""

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path

import pandas as pd

from data_pipeline import Sources
from data_pipeline.errors import OzoneError
from data_pipeline.files import fingerprint, sha256
from ozone.analyses.regions import earlier_file, population_for, write_regions
from ozone.report.figures import drawing_figures
from ozone.report.page import write_report
from ozone.report.summary import write_summary
from ozone.report.view import View
from ozone.store.contents import (
    OPTIONAL_REGIONAL_TABLES,
    REGIONS_ABOUT,
    Section,
    listed_files,
    matching,
    regions_about,
    write_section,
)
from ozone.store.provenance import input_sources, local_files, settings_in_force
from ozone.store.saved_run import SavedRun, opened
from ozone.store.staging import staged
from ozone.store.tables import with_pathways, write_csv

log = logging.getLogger(__name__)


def publish(
    run: SavedRun,
    name: str,
    tables: Mapping[str, pd.DataFrame],
    render: Callable[[View, Path], Section],
    sources: Iterable[object] = (),
) -> dict[str, pd.DataFrame]:
    """Replace the folder ``name`` of a run, and its section of the report, whole or not at all.

    ``tables`` are written there as CSV, with the run's pathways, and are returned as written.
    ``render`` is given the folder for any figures, and returns the section. A file that the run
    read, or that is among the analysis's own ``sources``, stays as it is.
    """
    analysis = run.path / name
    futures = run.futures
    tables = {stem: with_pathways(table, futures) for stem, table in tables.items()}
    inputs = _inputs(run, sources)
    # An input that lies in this folder is known by its content, even if the run has been moved.
    recorded = run.record.get("inputs", [])
    names = {entry["name"] for entry in recorded}
    for path in analysis.rglob("*"):
        if path.name in names and path.is_file() and fingerprint(path) in recorded:
            inputs.append(path)

    def earlier_files() -> list[Path]:
        with suppress(FileNotFoundError, OzoneError):
            return listed_files(analysis) or []
        return []

    with staged(
        run.path, owner=f"run/{name}", whole=True, outdated=earlier_files, inputs=inputs
    ) as fresh:
        run = _reopened(run)
        folder = fresh / name
        folder.mkdir()
        log.info("Writing the tables, the figures and the report")
        for stem, table in tables.items():
            write_csv(table, folder / f"{stem}.csv")
        section = render(View(run), folder)

        protected = {path.resolve() for path in inputs}
        for new in sorted(folder.rglob("*")):
            held = analysis / new.relative_to(folder)
            if held.resolve() in protected and sha256(held) != sha256(new):
                renamed = new.rename(new.with_stem(f"{new.stem}.new"))
                log.warning("%s is an input, so it stays. The new one is %s.", held, renamed.name)
        write_section(section, folder, run.record)
        write_report(run, fresh)
    return tables


def redraw(
    run: str | Path | SavedRun,
    polygons: str | Path | None = None,
    weights: str | Path | None = None,
    sources: Sources | None = None,
    columns: Mapping[str, str] | None = None,
    *,
    tabulate: bool = False,
    figures: bool = True,
) -> None:
    """Replace a run's report and ``figures``, and its regional tables if either file is given.

    The file that is not given stays as it was for the existing tables. With ``tabulate`` they are
    made again in any case.
    """
    run = opened(run)
    folder = run.path
    if polygons or weights or not (folder / REGIONS_ABOUT).is_file():
        tabulate = True
    optional = OPTIONAL_REGIONAL_TABLES if tabulate else ()
    inputs = _inputs(run, [polygons, weights])
    with staged(
        folder, owner="run", outdated=lambda: matching(folder, optional), inputs=inputs
    ) as fresh:
        run = _reopened(run)
        if tabulate:
            areas = polygons or earlier_file(folder, "polygons")
            people = population_for(folder, weights, sources, columns)
            for warning in write_regions(run, fresh, areas, people):
                log.warning(warning)
        with drawing_figures(run, fresh) if figures else nullcontext():
            write_summary(run, fresh)
            write_report(run, fresh)


def _reopened(run: SavedRun) -> SavedRun:
    """The same run as its files have it, now that no other command can write to the folder."""
    run.check_not_replaced()
    return SavedRun(run.path)


def _inputs(run: SavedRun, sources: Iterable[object]) -> list[Path]:
    """The files that the run and its regional tables were made from, and those of ``sources``."""
    regional = input_sources(regions_about(run.path))
    return local_files([*input_sources(settings_in_force(run)), *regional, *sources])
