"""What an analysis adds to the report. It is stored as `NAME/section.json`, beside its tables."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ozone.errors import OzoneError

FORMAT_VERSION = 1
FILE = "section.json"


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

    def save(self, folder: Path) -> None:
        stored = {"format_version": FORMAT_VERSION, **asdict(self)}
        (folder / FILE).write_text(json.dumps(stored, indent=1), encoding="utf-8")


def read_sections(*runs: Path) -> dict[Path, Section]:
    """Return each analysis's section by its folder. One in a later of ``runs`` takes its place."""
    paths = {path.parent.name: path for run in runs for path in run.glob(f"[!.]*/{FILE}")}
    return {path.parent: _read(path) for _, path in sorted(paths.items())}


def _read(path: Path) -> Section:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise OzoneError(f"{path} is from a later release. Upgrade ozone-sensitivity.")
        tables = [TextTable(**table) for table in stored["tables"]]
        return Section(stored["title"], stored["paragraphs"], tables, dict(stored["figures"]))
    except (ValueError, KeyError, TypeError) as error:
        raise OzoneError(
            f"{path} is damaged. Repeat the analysis, or delete {path.parent}."
        ) from error
