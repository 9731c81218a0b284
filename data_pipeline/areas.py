"""Lists of what areas are made of: the Census Bureau's metropolitan areas, or a user's own."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.download.references import Reference
from data_pipeline.errors import FileError
from data_pipeline.monitors.layouts import site_codes, site_columns, site_role
from data_pipeline.people import CODE_COLUMNS, RENAMED, county_codes
from data_pipeline.tables.specs import Choices, ColumnSpec, TableSpec
from data_pipeline.tables.table import read_headers, read_table

METROS = Reference(
    "OZONE_METROS",
    [
        "https://www2.census.gov/programs-surveys/metro-micro/geographies/reference-files/2023/"
        "delineation-files/list1_2023.xlsx"
    ],
    150_000,
)
_GREEN_BOOK = "https://www3.epa.gov/airquality/greenbook/shapefile"
NONATTAINMENT = {
    pollutant: Reference("OZONE_NONATTAINMENT", [f"{_GREEN_BOOK}/{name}"], 3_000_000)
    for pollutant, name in {
        "ozone": "ozone_8hr_2015std_naa_shapefile.zip",
        "pm25": "pm25_2012std_naa_shapefile.zip",
    }.items()
}
"""By pollutant, the shapes of EPA's nonattainment areas."""

COMBINED_IN_VIRGINIA = {
    "901": "003 540", "903": "005 580", "907": "015 790 820", "911": "031 680", "913": "035 640",
    "918": "053 570 730", "919": "059 600 610", "921": "069 840", "923": "081 595",
    "929": "089 690", "931": "095 830", "933": "121 750", "939": "143 590", "941": "149 670",
    "942": "153 683 685", "944": "161 775", "945": "163 530 678", "947": "165 660",
    "949": "175 620", "951": "177 630", "953": "191 520", "955": "195 720", "958": "199 735",
}  # fmt: skip
"""The Bureau of Economic Analysis gives a county and its independent cities one code."""
_PARTS = {old: [new] for old, new in RENAMED.items()} | {
    f"51{code}": [f"51{part}" for part in parts.split()]
    for code, parts in COMBINED_IN_VIRGINIA.items()
}
"""The counties that a code stands for, if it is not itself a county's."""

_AREA_COLUMNS = (
    ColumnSpec(
        "area",
        "area|areaname|cbsatitle",
        required=True,
        otherwise=("nonattainment(area)?(name)?", "metro(area)?|cbsaname"),
    ),
    ColumnSpec("area_code", "cbsacode"),
)
_NAME = "a table of areas"


def read_members(
    source: Any, known: Collection[str], columns: Choices = None, notes: list[str] | None = None
) -> pd.DataFrame:
    """Read `code, name, site, county`: a row for each monitor or county of an area.

    A row that has a site stands for that monitor alone, and its county is "". Rows without an area
    and counties outside the contiguous US are passed over. `notes` is told of the first. `known`
    are the mapped counties.
    """
    spec = TableSpec(_NAME, [*_AREA_COLUMNS, *site_columns([], columns), *CODE_COLUMNS])
    for header in read_headers(source, spec, columns)[:1]:
        sites = site_columns(header, columns)
        counties = CODE_COLUMNS if len(sites) == 1 else ()  # EPA's three parts have those roles.
        spec = TableSpec(_NAME, [*_AREA_COLUMNS, *sites, *counties])
    table = read_table(source, spec, columns)
    table.sheet.check_row_lengths()
    names = pd.Series(table.values("area")).str.split().str.join(" ")
    is_named = (names != "").to_numpy()
    if not is_named.any():
        raise FileError(f"No row of {table.name} names an area.")
    if is_named[0] and not is_named.all() and names[is_named].is_unique:
        table.refuse(
            ~is_named,
            "has no area, and no area has a second row, as when cells are merged. Name the area on "
            "every row, and delete the rows that belong to none.",
        )
    if notes is not None and not is_named.all():
        notes.append(
            f"Rows of the table that name no area are passed over: {(~is_named).sum():,}, first "
            f"{table.sheet.row_word} {table.lines[is_named.argmin()]}."
        )
    table = table.select(is_named)
    names = names[is_named]

    site = np.full(len(table), "", object)
    if site_role(table) in table:
        site = site_codes(table).map()
        is_unreadable = (site == "") & table.text(site_role(table)).filled()
        table.refuse(is_unreadable, "Write all the digits of the site's code.", site_role(table))
    county = np.full(len(table), "", object)
    by_county = site == ""
    if by_county.all() or (by_county.any() and any(spec.role in table for spec in CODE_COLUMNS)):
        rows = table.select(by_county)
        codes, mapped, unmatched = county_codes(rows, {*known, *_PARTS})
        is_unknown = np.isin(codes, [*unmatched, ""]) | pd.Series(codes).str.endswith("000")
        rows.refuse(is_unknown, "names no county. Give a county's five-digit code, or a site.")
        county[by_county] = np.where(mapped, codes, "")
    else:
        table.refuse(by_county, "has an area and no site. Give the site, or delete the row.")

    # Spellings that differ only in case are one area.
    names = names.groupby(names.str.casefold()).transform("first").to_numpy()
    codes = table.text("area_code").map()
    members = pd.DataFrame(
        {"code": np.where(codes == "", names, codes), "name": names, "site": site, "county": county}
    )
    members["county"] = [_PARTS.get(code, [code]) for code in county]
    return members[(site != "") | (county != "")].explode("county", ignore_index=True)
