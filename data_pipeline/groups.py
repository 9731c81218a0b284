"""A table by county with a head count for each of several groups of people."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.notes import first_few, unique
from data_pipeline.people import (
    CODE_COLUMNS,
    LABEL_COLUMNS,
    POPULATION_TABLE,
    numeric_headings,
    read_county_counts,
)
from data_pipeline.tables.containers import open_sheets
from data_pipeline.tables.qualifiers import Heading
from data_pipeline.tables.specs import (
    Choices,
    TableSpec,
    alphanumeric,
    named_columns,
)

MOST_GROUPS = 30
SVI_GROUPS = {
    "E_TOTPOP": "Everyone",
    "E_AGE17": "Aged 17 and under",
    "E_AGE65": "Aged 65 and over",
    "E_POV150": "Below 150% of the poverty line",
    "E_UNINSUR": "Without health insurance",
    "E_DISABL": "With a disability",
    "E_AFAM": "Black, not Hispanic",
    "E_HISP": "Hispanic or Latino",
    "E_ASIAN": "Asian, not Hispanic",
    "E_AIAN": "American Indian or Alaska Native, not Hispanic",
}
"""The columns of the CDC's Social Vulnerability Index that are read unless others are named."""
_SVI_NOT_PEOPLE = re.compile(
    r"(?i)(m|mp|ep|epl|spl|rpl|f)_.*|area_sqmi"
    r"|e_(hu|hh|hburd|sngpnt|munit|mobile|crowd|noveh|noint)"
)
"""Its margins of error, percentages, ranks and flags, and its counts of homes."""


@dataclass(frozen=True)
class GroupCounts:
    """`counts` has a column for each group, by its heading, and a row for each mapped county.

    `labels` name the groups for readers.
    """

    counts: pd.DataFrame
    labels: dict[str, str]
    notes: list[str]


def read_groups(
    source: Any, known: Collection[str], wanted: Sequence[str] = (), columns: Choices = None
) -> GroupCounts:
    """Read the `wanted` columns, or else every column of numbers but the county's codes.

    Each must be a count of people, as a table's population must. A county without a count, which
    the CDC writes as -999, is NaN.
    """
    with open_sheets(source, [], POPULATION_TABLE, columns) as sheets:
        sheet = next(sheets, None)
        if sheet is None:
            raise FileError(f"{source} holds no table by county.")
        header = sheet.header
        name = sheet.name
        is_svi = {"etotpop", "mtotpop"} <= set(map(alphanumeric, header))
        if is_svi:
            usual = [heading for heading in header if heading.upper() in SVI_GROUPS]
        else:
            usual = numeric_headings(sheet, TableSpec("", [*CODE_COLUMNS, *LABEL_COLUMNS]), columns)

    headings = []
    for heading in wanted:
        positions = named_columns(header, heading)
        if not positions:
            raise FileError(f"{name} has no column {heading!r}. It has {first_few(header, 40)}.")
        headings.append(header[positions[0]])
    headings = unique(headings or usual)
    if not 0 < len(headings) <= MOST_GROUPS:
        raise FileError(
            f"{name} has {len(headings)} columns that could be groups, and 1 to {MOST_GROUPS} are "
            "taken. Name the columns of head counts after the file: --groups FILE COLUMN ..."
        )

    counts = {}
    notes: list[str] = []
    for heading in headings:
        if _SVI_NOT_PEOPLE.fullmatch(heading) and (is_svi or heading.upper().startswith("EP_")):
            raise FileError(
                f"The column {heading!r} of {name} is not a count of people. The index's counts of "
                f"people include {', '.join(SVI_GROUPS)}."
            )
        if Heading(heading).is_ratio:
            raise FileError(
                f"The column {heading!r} of {name} is a share or a rate. Give head counts, and "
                "name their columns after the file: --groups FILE COLUMN ..."
            )
        choices = {**(columns or {}), "population": heading}
        table = read_county_counts(source, known, choices, may_lack=True)
        counts[heading] = table.counts
        notes += table.notes.warnings + table.notes.readings
    labels = {heading: SVI_GROUPS.get(heading.upper(), heading) for heading in headings}
    return GroupCounts(pd.DataFrame(counts), labels, unique(notes))
