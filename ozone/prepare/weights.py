"""`--weights`: the Census Bureau's estimates, a table by county or a population raster."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from data_pipeline import Sources
from data_pipeline.errors import FileError
from data_pipeline.grids.fields import GRID_SUFFIXES
from data_pipeline.grids.population import read_population
from data_pipeline.notes import Notes
from data_pipeline.people import fetch_census, read_county_counts
from data_pipeline.tables.specs import Choices, named_columns
from maps import boundaries
from maps.boundaries import albers
from maps.zones import CountyWeights, RasterWeights, Weights, national_pixels

CENSUS = "census"


@dataclass(frozen=True)
class Population:
    """Weights as they were read. Only those that `are_people` are ever added up and quoted.

    `source` is "census" or an absolute path, and `label` names it without one, mid-sentence.
    """

    weights: Weights
    source: str
    path: Path
    label: str
    are_people: bool
    notes: Notes
    columns: dict[str, str] = field(default_factory=dict)
    everyone: bool = False
    """Whether the weights are known to count people of all ages."""
    group: str = ""
    """What limits them to some people, if their heading says."""


def load_population(
    source: str | Path, sources: Sources | None = None, columns: Choices = None
) -> Population:
    """Read weights, first fetching "census" into the cache of `sources`."""
    if str(source).lower() != CENSUS:
        return read_weights(Path(source).expanduser(), columns)
    path = fetch_census(sources or Sources(), boundaries.counties().index)
    return replace(read_weights(path, columns), source=CENSUS)


def read_weights(path: Path, columns: Choices) -> Population:
    """Read a table by county or a population raster."""
    if not path.is_file():
        raise FileError(
            f"The weights file {path} does not exist. Give census, a county table or a population "
            "raster."
        )
    source = str(path.resolve())
    if path.suffix.lower() in GRID_SUFFIXES:
        transform, shape = national_pixels()
        counts, notes = read_population(path, albers(), transform, shape)
        return Population(RasterWeights(counts, transform), source, path, path.name, True, notes)

    table = read_county_counts(path, boundaries.counties().index, columns)
    label = f"the Census Bureau's county estimates for {table.year}" if table.year else path.name
    weights = CountyWeights(table.counts, table.unmatched)
    applied = dict(columns or {})
    if not named_columns([table.heading], applied.get("population")):
        applied.pop("population", None)  # It names a column of another table.
    return Population(
        weights,
        source,
        path,
        label,
        table.are_people,
        table.notes,
        applied,
        bool(table.year),
        table.group,
    )
