"""Presenting a saved run again, or with a further analysis."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from data_pipeline import Sources
from ozone.analyses.regions import ABOUT, OF_PEOPLE, earlier_file, population_for, write_regions
from ozone.present.figures import write_figures
from ozone.present.report.page import write_report
from ozone.present.sections import Section
from ozone.run_folder.saved_run import SavedRun
from ozone.runtime.staging import staged

log = logging.getLogger(__name__)


def redraw(
    folder: Path,
    polygons: str | Path | None = None,
    weights: str | Path | None = None,
    sources: Sources | None = None,
    columns: Mapping[str, str] | None = None,
) -> None:
    """Replace a run's report and figures, and its regional tables if either file is given.

    The file that is not given stays as it was for the existing tables.
    """
    outdated = []
    with _opened(folder, owner="run") as (study, fresh):
        if polygons or weights or not (folder / ABOUT).is_file():
            areas = polygons or earlier_file(folder, "polygons")
            people = population_for(folder, weights, sources, columns)
            for warning in write_regions(study, fresh, areas, people):
                log.warning(warning)
            if people and not people.are_people:
                outdated = [path for name in OF_PEOPLE for path in folder.glob(name)]
        write_report(study, fresh)
        write_figures(study, fresh)
    for path in outdated:
        path.unlink()


def add_analysis(
    folder: str | Path, name: str, write: Callable[[SavedRun, Path], Section]
) -> Section:
    """Replace the folder ``name`` of a run, and its section of the report, whole or not at all.

    ``write`` is given the run and an empty folder for its tables and figures.
    """
    with _opened(Path(folder).expanduser(), owner=f"run/{name}", whole=True) as (study, fresh):
        (fresh / name).mkdir()
        section = write(study, fresh / name)
        section.save(fresh / name)
        write_report(study, fresh)
    return section


@contextmanager
def _opened(folder: Path, owner: str, whole: bool = False) -> Iterator[tuple[SavedRun, Path]]:
    SavedRun(folder)  # A folder that holds no run is refused before anything is written in it.
    with staged(folder, owner=owner, whole=whole) as fresh:
        yield SavedRun(folder), fresh
