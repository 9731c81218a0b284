"""Tables with a row for each element, such as TMAX and TMIN, given a column for each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from data_pipeline.covariates import COVARIATES
from data_pipeline.stations.columns import roles_in
from data_pipeline.tables.cells import Column, is_missing
from data_pipeline.tables.sheets import Sheet
from data_pipeline.tables.specs import ColumnSpec, TableSpec, plain

MOST_ELEMENTS = 500
_NOAA_ELEMENT = ColumnSpec("element", "element|elem|datatype(id)?")
ELEMENTS = TableSpec(
    "a table with a row for each element",
    [
        replace(
            _NOAA_ELEMENT,
            otherwise=(
                "(variable|var|parameter|param|measure(ment)?|element|obs(ervation)?)"
                "(name|code|id|type)?|metric|key|type|stat(istic)?",
            ),
        ),
        ColumnSpec("value", "(data|obs)?value|val|result|reading"),
        ColumnSpec("unit", "units?|uom"),
    ],
)


def with_element_columns(sheet: Sheet, names: Sequence[str], columns: Mapping[str, str]) -> Sheet:
    """The same rows, with each value in a column headed by its element and its unit.

    A sheet of any other layout is returned as it is.
    """
    chosen = [heading for role, heading in columns.items() if role in COVARIATES]
    in_header = [heading for heading in chosen if plain(heading) in map(plain, sheet.header)]
    found = ELEMENTS.match(sheet.header)
    if "value" not in found and in_header:
        found = ELEMENTS.match(sheet.header, {"value": in_header[0]})
    if "element" not in found or "value" not in found:
        return sheet
    element = found["element"][0]
    value = found["value"][0]
    replaced = sorted(matches[0].position for matches in found.values())
    cells, _ = sheet.read(replaced)
    labels = cells[element.position].map(str, object)
    if "unit" in found:
        labels += cells[found["unit"][0].position].map(_in_brackets, object)
    else:
        labels += _in_brackets(value.unit)
    headings = list(dict.fromkeys(labels))
    from_noaa = _NOAA_ELEMENT.unit_in(element.heading) is not None
    if len(headings) > MOST_ELEMENTS:
        return sheet
    if not from_noaa and not roles_in(headings, [*COVARIATES, *names], columns):
        return sheet
    width = len(sheet.header)

    def read(positions: Sequence[int]) -> tuple[dict[int, Column], np.ndarray]:
        read, lines = sheet.read(sorted({value.position, *(at for at in positions if at < width)}))
        values = read[value.position]
        for at in positions:
            if at >= width:
                own = labels == headings[at - width]
                codes = np.where(own, values.codes.astype(int), len(values.texts))
                read[at] = Column([*values.texts, ""], codes).select(np.ones(len(own), bool))
        return {at: read[at] for at in positions}, lines

    header = ["" if at in replaced else heading for at, heading in enumerate(sheet.header)]
    header = ["station" if plain(heading) == "id" and from_noaa else heading for heading in header]
    return replace(sheet, header=[*header, *headings], read=read, value_heading=value.heading)


def _in_brackets(unit: str) -> str:
    return "" if is_missing(unit, ()) else f" ({unit})"
