"""Presenting a saved run again, or with a further analysis."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ozone.analyses.regions import ABOUT, read_about, write_regions
from ozone.errors import OzoneError
from ozone.present.figures import write_figures
from ozone.present.report.page import write_report
from ozone.present.sections import Section
from ozone.run_folder.saved_run import SavedRun
from ozone.runtime.staging import staged

log = logging.getLogger(__name__)


def redraw(folder: Path, polygons: Path | None = None, weights: Path | None = None) -> None:
    """Replace a run's report and figures, and its regional tables if either file is given.

    The file that is not given stays as it was for the existing tables.
    """
    with _opened(folder, owner="run") as (study, fresh):
        if polygons or weights or not (folder / ABOUT).is_file():
            files = (
                polygons or _earlier(folder, "polygons"),
                weights or _earlier(folder, "weights"),
            )
            for warning in write_regions(study, fresh, *files):
                log.warning(warning)
        write_report(study, fresh)
        write_figures(study, fresh)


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


def _earlier(folder: Path, option: str) -> Path | None:
    name = read_about(folder)[option]
    if name is not None and not Path(name).exists():
        raise OzoneError(
            f"The regional tables were made with --{option} {name}, which is no longer there. "
            f"Give --{option} again, so that all the tables stay in step."
        )
    return None if name is None else Path(name)
