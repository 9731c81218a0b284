"""What an analysis adds to the report. It is stored as `NAME/section.json`, beside its tables."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from data_pipeline.errors import OzoneError
from ozone.analyses.regions import latest, read_about
from ozone.store.contents import (
    SECTION,
    analysis_folders,
    damaged_section,
    made_from,
    stored_section,
)
from ozone.store.saved_run import SavedRun

FORMAT_VERSION = 1


@dataclass(frozen=True)
class TextTable:
    """A caption, column headings, and rows of text whose first cell is their own heading."""

    caption: str
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Section:
    """Plain text, of which the first paragraph is the finding, with small tables and figures.

    ``figures`` maps the name of each PNG file in the analysis's folder to a sentence that says
    what it shows, for readers who cannot see it.
    """

    title: str
    paragraphs: list[str]
    tables: list[TextTable] = field(default_factory=list)
    figures: dict[str, str] = field(default_factory=dict)

    def save(self, folder: Path, run: str) -> None:
        """Write it last, with the id of the run that it is about and the folder's other files."""
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        stored = {
            "format_version": FORMAT_VERSION,
            "run": run,
            "files": [path.relative_to(folder).as_posix() for path in files],
            **asdict(self),
        }
        (folder / SECTION).write_text(json.dumps(stored, indent=1), encoding="utf-8")


def read_section(analysis: Path) -> Section:
    """The section in an analysis's folder."""
    stored = stored_section(analysis)
    try:
        if stored["format_version"] > FORMAT_VERSION:
            raise OzoneError(f"{analysis} is from a later release. Upgrade ozone-sensitivity.")
        tables = [TextTable(**table) for table in stored["tables"]]
        return Section(stored["title"], stored["paragraphs"], tables, dict(stored["figures"]))
    except (ValueError, KeyError, TypeError) as error:
        raise damaged_section(analysis) from error


def report_sections(study: SavedRun, fresh: Path) -> tuple[dict[Path, Section], list[str]]:
    """The sections that belong in the report, by folder, and why each of the others does not.

    Analyses and regional tables in ``fresh`` take the place of the study's.
    """
    analyses = analysis_folders(study.path) | analysis_folders(fresh)
    sections = {}
    left_out = []
    for name, analysis in sorted(analyses.items()):
        if not made_from(analysis, study.record):
            left_out.append(from_earlier_run(name))
        elif has_other_population(analysis, latest(study, fresh)):
            left_out.append(
                f"The analysis in the folder {name!r} counts another population than the regional "
                f"tables, so the report leaves it out. Repeat `ozone {name}` to include it."
            )
        else:
            sections[analysis] = read_section(analysis)
    return sections, left_out


def from_earlier_run(name: str) -> str:
    """What to say of an analysis that another run's folder held."""
    return (
        f"The analysis in the folder {name!r} is from an earlier run. Its files are kept, and the "
        "report leaves it out."
    )


def has_other_population(analysis: Path, regions_from: Path) -> bool:
    """Whether an analysis and the regional tables both have weights, and not the same ones."""
    try:
        about = json.loads((analysis / "about.json").read_bytes())
    except FileNotFoundError:
        return False
    except ValueError as error:
        raise OzoneError(f"{analysis / 'about.json'} is damaged. Repeat the analysis.") from error
    regions = read_about(regions_from)
    if "weights" not in about or not regions["weights"]:
        return False
    if about["weights"]["sha256"] != regions.get("weights_sha256"):
        return True
    column = regions["weights_columns"].get("population")
    return about.get("weights_column", column) != column
