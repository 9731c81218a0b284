"""The layouts of monitor tables: telling one by its header, and finding its columns and sites.

To read a new layout, add one `Layout` to `LAYOUTS`.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.hourly.clocks import ZONE_COLUMNS, Convention
from data_pipeline.hourly.rules import END as HOUR_END
from data_pipeline.hourly.rules import STANDARD, START, UTC
from data_pipeline.hourly.stamps import TIME, ZONE_NAMES
from data_pipeline.monitors.selection import (
    IGNORE,
    MARK_ROLES,
    mark_columns,
    names_index,
    pollutant_names,
)
from data_pipeline.notes import grouped
from data_pipeline.pollutants import MAXIMUM, MEAN, POLLUTANTS, Pollutant
from data_pipeline.tables.cells import Column, digits, site_id
from data_pipeline.tables.reshaping import hour_columns, with_hour_rows
from data_pipeline.tables.sheet import Sheet
from data_pipeline.tables.specs import Choices, ColumnSpec, TableSpec, alphanumeric, column_flag
from data_pipeline.tables.table import UserTable

SITE = ColumnSpec(
    "site", "siteid|aqssiteid|aqsid|site|sitecode", "site", otherwise=("stationid|station",)
)
SITE_PARTS = (
    ColumnSpec("state", "statecode|statefipscode"),
    ColumnSpec("county", "countycode|countyfipscode", "code", width=3),
    ColumnSpec("number", "sitenum|sitenumber", "code", width=4),
)
_MOMENT = "(time|datetime|timestamp|hour|period|interval)"
DATE = ColumnSpec(
    "date",
    "datelocal|localdate",
    "date",
    required=True,
    otherwise=(
        "date|sampledate|datetime|day|time|timestamp|(?!.*(end|stop))(?=.*local).*(date|time).*"
        f"|(date|time|datetime|timestamp)({ZONE_NAMES})|lst|[ecmp][sd]t",
        "startdate|datestart|begindate",
        f"(start|begin){_MOMENT}|{_MOMENT}(start|begin)(n?ing)?({ZONE_NAMES}|utc)?",
        f"end{_MOMENT}|{_MOMENT}end(ing)?({ZONE_NAMES}|utc)?",
        "(date|time|datetime|timestamp)(utc|gmt)|(utc|gmt)(date|time|datetime|timestamp)?",
    ),
)
OPTIONAL_DATE = replace(DATE, required=False)
END = ColumnSpec(
    "end",
    "(date|day|time)?(end|ending|stop|finish|to|until|till|through|thru)"
    "(date|day|time|datetime)?(local)?|(last|final)(date|day)",
    "date",
)
LAT = ColumnSpec("lat", "latitude|sitelatitude|lat", "lat")
LON = ColumnSpec("lon", "longitude|sitelongitude|lon|long|lng", "lon")
NAME = ColumnSpec("name", "localsitename|sitename", "name", otherwise=("name",))
POC = ColumnSpec("poc", "poc", "number")
CODE = ColumnSpec("parameter_code", "parametercode|aqsparametercode", "code")
POLLUTANT = ColumnSpec(
    "pollutant",
    "parametername|aqsparameterdescription|aqsparameterdesc|parameter",
    "name",
    otherwise=(
        "(pollutant|species|compound|analyte|chemical|gas|param)(name|code|id|type)?",
        "variable(name)?",
    ),
)
_UNIT = ColumnSpec("unit", "unitsofmeasure", otherwise=("units|unit|uom",))
_SOURCE = ColumnSpec("source", "source")
_RULES = (
    POC,
    ColumnSpec("duration", "sampleduration|durationdescription", "name"),
    ColumnSpec("standard", "pollutantstandard"),
    ColumnSpec("event", "eventtype|exceptionaldatatype"),
    ColumnSpec("percent", "observationpercent|percentcomplete", "number"),
)
"""Columns that the cleaning rules read."""
_EPA_POSITION = (
    replace(LAT, names="latitude|sitelatitude", otherwise=(LAT.names,)),
    replace(LON, names="longitude|sitelongitude", otherwise=(LON.names,)),
)
"""In EPA's files, a column lat or lon is one that someone has joined on, and so comes second."""
_COMPLETE = ColumnSpec("complete", "validityindicator|dailycriteriaindicator")
"""EPA's verdict on a day's completeness, read where the percentage has been deleted."""
_MEANINGS = (
    replace(END, names="(end|stop)(date|day|time|datetime)(local)?|(date|time)(end|to)|end"),
    ColumnSpec(
        "statistic", "statistic|stat|metric|aggregation|(averaging|avg)(period|time)?|duration"
    ),
    ColumnSpec("country", "country(code|iso)"),
    TIME,
    *ZONE_COLUMNS,
    ColumnSpec(
        "monitor", "(monitor|instrument|sensor|device|analy[sz]er|sampler)(id|name|number)?", "name"
    ),
)
"""Columns that change what a row means, which only users' own tables have."""
_VALUE = ColumnSpec("value", "value|1stmaxvalue", "number")
_MAIN_COLUMNS = (SITE, OPTIONAL_DATE, LAT, LON, _VALUE)
_ANY_LAYOUT = TableSpec(
    "a monitor table", [*_MAIN_COLUMNS, *SITE_PARTS, NAME, CODE, POLLUTANT, *_RULES, _UNIT, _SOURCE]
)
"""The usual headings, enough to find the header of most tables."""
RESERVED_ROLES = (
    *(column.role for column in (*_ANY_LAYOUT.columns, *_MEANINGS)),
    *MARK_ROLES,
    IGNORE,
    "exclude",
)

INDEX_ADVICE = (
    "The Air Quality Index is not a concentration, and its scale has changed over the years. Use "
    'the concentrations from EPA\'s "Download Daily Data" page or from AirData.'
)
_SUMMARY_COLUMNS = {"validdaycount", "requireddaycount", "quarterlycriteriamet"}


EVERY = ("*", "all")
"""How a user's list says every site, or every date."""
_BOUNDS = {
    "01": (30.0, 35.1, -88.6, -84.8),
    "02": (51.0, 72.0, -180.0, -129.0),
    "04": (31.2, 37.1, -114.9, -108.9),
    "05": (32.9, 36.6, -94.7, -89.5),
    "06": (32.4, 42.1, -124.6, -114.0),
    "08": (36.9, 41.1, -109.2, -101.9),
    "09": (40.9, 42.2, -73.9, -71.7),
    "80": (14.0, 32.8, -118.0, -97.0),
}
"""South, north, west and east of the places whose AQS codes need telling from serial numbers:
the states whose leading zero is easily lost, and Mexico."""
ONE_POSITION_DEGREES = 0.01
"""About a kilometre, which allows for rounded coordinates."""
_OUTSIDE_STATES = ("02", "15", "66", "72", "78", "80", "CC")
"""Alaska, Hawaii, Guam, Puerto Rico, the Virgin Islands, Mexico and Canada."""


@dataclass(frozen=True)
class Layout:
    """One kind of monitor table, known by the column that holds its values.

    Headings are given as in `ColumnSpec`: regular expressions for their `alphanumeric` spelling,
    which a unit may follow.
    """

    name: str
    """As used mid-sentence."""
    value_names: Callable[[Pollutant], str]
    """The heading of a pollutant's daily values; "" if the layout has none."""
    names: Mapping[str, str] = field(default_factory=dict)
    """By role, such as site, date, lat or lon, each heading that is not a usual one."""
    month_first: bool = False
    """Whether it writes the month first. That is believed if it also packs the dates closer."""
    from_epa: bool = False
    """Whether it has EPA's codes and units. Any other table is checked as a user's own is."""
    of_one_pollutant: bool = False
    """Whether a file is meant to hold one pollutant, at one sample duration."""
    rule_columns: tuple[str, ...] = ()
    """Columns that it comes with and that a cleaning rule reads."""
    signature: str = ""
    """Headings that it must all have, where its values' does not tell it, with spaces between."""
    is_hourly: bool = False
    """Whether it always is. A table that is not EPA's is also hourly if its times show that."""
    times: Convention = field(default_factory=Convention)
    west_is_positive: bool = False
    """Whether its longitudes may lack their sign."""


def _usual_values(pollutant: Pollutant) -> str:
    return f"value|concentration|{pollutant_names(pollutant)}"


LAYOUTS = [
    Layout(
        "an AirData file or API reply",
        lambda pollutant: alphanumeric(pollutant.column).replace("max", "max(imum)?"),
        from_epa=True,
        rule_columns=("parameter_code", "duration", "standard", "event", "percent", "poc"),
    ),
    Layout(
        'a "Download Daily Data" file',
        lambda pollutant: alphanumeric(pollutant.download_column),
        month_first=True,
        from_epa=True,
        of_one_pollutant=True,
        rule_columns=("parameter_code", "percent", "poc"),
    ),
    Layout(
        "an hourly AirData file or API reply",
        lambda pollutant: "samplemeasurement",
        from_epa=True,
        rule_columns=("parameter_code", "poc"),
        is_hourly=True,
        times=Convention(STANDARD, START, under="local"),
    ),
    Layout(
        "a National Park Service export",
        _usual_values,
        {"site": "airssitecode", "lat": "latdec", "lon": "longdec", "pollutant": "par"},
        month_first=True,
        signature="abbr par longdec",
        times=Convention(STANDARD, START),
        west_is_positive=True,
    ),
    Layout(
        "an hourly AirNow file",
        _usual_values,
        {"date": "validdate", "time": "validtime"},
        month_first=True,
        signature="aqsid gmtoffset validdate validtime",
        is_hourly=True,
        times=Convention(UTC, START),
    ),
    Layout(
        "an OpenAQ file",
        _usual_values,
        {"site": "locationid", "name": "locationname|location"},
        signature="locationid parameter value sensorsid|datetimeutc",
        times=Convention(side=HOUR_END),
    ),
]
"""They are tried in turn, and then `OWN`."""
OWN = Layout("your own monitor table", _usual_values)


def layout_of(
    sheet: Sheet, pollutant: Pollutant, chosen: Mapping[str, str]
) -> tuple[Sheet, Layout, TableSpec]:
    """A monitor table with a row for each value, its kind, and the columns to read from it.

    Columns of hours are read only if no column has the day's value.
    """
    if not _values(OWN, pollutant).find(sheet.header, chosen):
        sheet = with_hour_rows(sheet)
    header = sheet.header
    file = sheet.name
    chosen = sheet.chosen(chosen)
    names = set(map(alphanumeric, header))
    if _SUMMARY_COLUMNS & names and alphanumeric(MEAN) in names and "datelocal" not in names:
        raise FileError(
            f"{file} is an annual or quarterly summary, and daily values are needed. Use AirData's "
            "daily files or the API's dailyData, or leave the file out."
        )
    for layout in (*LAYOUTS, OWN):
        value = _values(layout, pollutant)
        takes_choices = layout is OWN or layout.signature
        value_columns = value.find(header, chosen if takes_choices else None)
        is_signed = all(ColumnSpec("", name).find(header) for name in layout.signature.split())
        if value_columns and is_signed:
            break
    else:
        raise _no_values(header, pollutant, file)

    parameter = CODE if CODE.find(header, chosen) else POLLUTANT
    # In downloads that were pasted together, the codes tell the rows apart.
    if layout.of_one_pollutant and parameter is CODE:
        value = replace(value, otherwise=(download_columns(but=pollutant),))
    columns = [*site_columns(header, chosen), DATE]
    if layout.from_epa:
        columns += [*_EPA_POSITION, value, NAME, *_RULES, _UNIT, _SOURCE, parameter]
        if layout.is_hourly:
            columns.append(TIME)
        elif "percent" not in _ANY_LAYOUT.match(header, chosen):
            columns.append(_COMPLETE)
        header = [heading for heading in header if _COMPLETE.unit_in(heading) is None]
    else:
        # Of several columns of units, one that names the pollutant comes first.
        word = "(units?|uom)(of)?(measure(ment)?s?|name)?"
        general = f"(reporting|conc(entration)?|value|result|measurement)?{word}"
        fallbacks = (_UNIT.names, *_UNIT.otherwise, general)
        unit = ColumnSpec("unit", f"({pollutant_names(pollutant)}){word}", otherwise=fallbacks)
        columns += [LAT, LON, value, NAME, *_RULES, unit, _SOURCE, parameter, *_MEANINGS]
    columns += mark_columns(header, value_columns[0].heading, pollutant, chosen)
    by_role = {column.role: column for column in columns}
    for role, heading in layout.names.items():
        by_role[role] = replace(by_role.get(role, ColumnSpec(role, "")), names=heading)
    return sheet, layout, replace(_ANY_LAYOUT, columns=list(by_role.values()))


def _values(layout: Layout, pollutant: Pollutant) -> ColumnSpec:
    """A layout's column of values. In a user's table it may be named as hourly."""
    value = replace(_VALUE, names=layout.value_names(pollutant))
    if layout is not OWN:
        return value
    words = "(hourly|1h(r|our)?|conc(entration)?)"
    names = f"{words}*({pollutant_names(pollutant)}){words}+(avg|average|mean)?"
    return replace(value, otherwise=(f"{names}|{words}+({value.names})",))


def header_spec(pollutant: Pollutant | None = None) -> TableSpec:
    """Enough to find the header of any layout. A pollutant's names count towards one too."""
    columns = list(_ANY_LAYOUT.columns)
    for layout in LAYOUTS:
        columns += map(ColumnSpec, layout.names, layout.names.values())
    if pollutant:
        columns.append(ColumnSpec("pollutant's values", pollutant_names(pollutant)))
    return replace(_ANY_LAYOUT, columns=columns)


def has_values(header: Sequence[str], pollutant: Pollutant, chosen: Choices) -> bool:
    """Whether a header has a column of this pollutant's values, or of a built-in one's."""
    pollutants = (pollutant, *POLLUTANTS.values())
    columns = [_values(layout, one) for layout in (*LAYOUTS, OWN) for one in pollutants]
    return bool(hour_columns(header)) or any(column.find(header, chosen) for column in columns)


def other_pollutant(header: Sequence[str], pollutant: Pollutant) -> Pollutant | None:
    """The pollutant that a "Download Daily Data" header names, if it is not the one wanted."""
    names = set(map(alphanumeric, header)) - {""}
    named = {
        built_in.code: built_in
        for built_in in POLLUTANTS.values()
        if alphanumeric(built_in.download_column) in names
    }
    if alphanumeric(pollutant.download_column) in names or pollutant.code in named:
        return None
    return next(iter(named.values()), None)


def download_columns(but: Pollutant) -> str:
    """An expression for the value's heading in the downloads of all pollutants but one."""
    return "|".join(
        alphanumeric(other.download_column)
        for other in POLLUTANTS.values()
        if other.code != but.code
    )


def site_columns(header: Sequence[str], chosen: Choices) -> list[ColumnSpec]:
    """EPA's three parts of a site's code if all are there and no site is chosen; or else `SITE`."""
    roles = TableSpec("", [ColumnSpec("site", ""), *SITE_PARTS]).match(header, chosen)
    return [*SITE_PARTS] if set(roles) == {"state", "county", "number"} else [SITE]


def positions(table: UserTable, given: tuple[float, float] | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's latitude and longitude: its own, or `given` if the table has neither."""
    lacking = [role for role in ("lat", "lon") if role not in table]
    if not lacking:
        return table.values("lat"), table.values("lon")
    if given is None or len(lacking) == 1:
        raise FileError(
            f"{table.name} has no column for {' or '.join(lacking)}. Say which it is with "
            f"{column_flag(lacking[0])} or, for a table of one site with neither, give "
            "--position LAT LON (position= in Python)."
        )
    return np.full(len(table), given[0]), np.full(len(table), given[1])


def site_role(table: UserTable) -> str:
    """The role of the column that tells sites apart: "number" if a code is in three parts."""
    return "number" if "number" in table else "site"


def site_codes(table: UserTable) -> Column:
    """The sites as the table writes them, in one column or EPA's three; "" where unreadable."""
    if "number" not in table:
        column = table.text("site")
        return Column([*map(site_id, column.texts)], column.codes)

    def whole_code(state: str, county: str, number: str) -> str:
        state = "CC" if state.upper() == "CC" else digits(state, 2)
        code = state + digits(county, 3) + digits(number, 4)
        return code if len(code) == 9 else ""

    return Column.combining([*map(table.text, ("state", "county", "number"))], whole_code)


def identify_sites(
    table: UserTable, lat: np.ndarray, lon: np.ndarray, from_epa: bool
) -> tuple[Column, np.ndarray]:
    """Each row's site, and whether its AQS code puts it outside the contiguous US.

    In a user's table, a number is an AQS code only where the site lies in that code's state.
    Without a site column, each position is a site.
    """
    if site_role(table) not in table:
        return _by_position(table, lat, lon), np.zeros(len(table), bool)
    column = site_codes(table)
    names = list(column.texts)
    abroad = np.zeros(len(names), bool)
    for index, name in enumerate(names):
        if not re.fullmatch(r"(\d\d?|CC)\d{7}", name):
            continue
        code = name.zfill(9)
        state = code[:2]
        outside = state in _OUTSIDE_STATES
        is_code = "number" in table or state == "CC" or (from_epa and not outside)
        if not is_code and state in _BOUNDS:
            south, north, west, east = _BOUNDS[state]
            site_lat = lat[column.codes == index]
            site_lon = lon[column.codes == index]
            in_latitude = (south <= site_lat) & (site_lat <= north)
            is_code = any(in_latitude & (west <= site_lon) & (site_lon <= east))
        if is_code:
            names[index] = code
            abroad[index] = outside
    # Two spellings of one site, such as the counties 003 and 3, now take one code.
    sites = Column(names, column.codes).merged()
    respelled = one_spelling([(pd.Categorical.from_codes(sites.codes, sites.texts), lat, lon)])
    sites = Column([respelled.get(name, name) for name in sites.texts], sites.codes)
    return sites.merged(), abroad[column.codes]


def one_spelling(tables: Sequence[tuple[Any, Any, Any]]) -> dict[str, str]:
    """The name to give each site that differs from another at its position only in letter case.

    Each table is its rows' sites, as a Categorical, and their lat and lon.

    >>> one_spelling([(pd.Categorical(["roof", "Roof", "ROOF"]), [40, 40, 35], [-75, -75, -90])])
    {'roof': 'Roof'}
    """
    names = sorted({name for sites, _, _ in tables for name in sites.categories})
    alike = grouped((name.casefold(), name) for name in names)
    alike = {key: spellings for key, spellings in alike.items() if len(spellings) > 1}
    if not alike:
        return {}
    rows = pd.concat(
        pd.DataFrame({"site": np.asarray(sites), "lat": np.asarray(lat), "lon": np.asarray(lon)})
        for sites, lat, lon in tables
    )
    places = rows.groupby("site").median().reindex(names)
    respelled: dict[str, str] = {}
    for spellings in alike.values():
        for first, other in combinations(spellings, 2):
            if (abs(places.loc[first] - places.loc[other]) <= ONE_POSITION_DEGREES).all():
                respelled.setdefault(other, respelled.get(first, first))
    return respelled


def _no_values(header: Sequence[str], pollutant: Pollutant, file: str) -> FileError:
    """The error for a header without the pollutant's values."""
    for column in (MEAN, MAXIMUM):
        if alphanumeric(column) in map(alphanumeric, header):
            return FileError(
                f"{file} has {column!r} but not {pollutant.column!r}, which holds the "
                f"{pollutant.statistic} of {pollutant.label}. The two differ: use a copy of "
                "the file that has that column."
            )
    advice = f"Name it 'value', or say which it is with {column_flag('value')}."
    if any(map(names_index, header)):
        advice = f"{INDEX_ADVICE} If a column does hold concentrations, name it 'value'."
    return FileError(
        f"{file} has no column of {pollutant.label} values among {', '.join(header)[:300]}. "
        + advice
    )


def _by_position(table: UserTable, lat: np.ndarray, lon: np.ndarray) -> Column:
    """Sites take the table's names if each has one place, or else are like 40.736N 111.872W."""
    names = table.text("name")
    some_unnamed = names.missing().any()
    codes, places = pd.factorize(lat.round(4) + 1j * lon.round(4), use_na_sentinel=False)
    if not some_unnamed and pd.Series(codes).groupby(names.codes).nunique().max() == 1:
        return names
    if len(names.texts) > len(places) + some_unnamed:
        raise FileError(
            f"{table.name} has no site column, and neither its positions nor "
            f"{table.headings['name']!r} tells the sites apart. Say which column does with "
            f"{column_flag('site')}."
        )
    labels = [
        f"{place.real:.7g}N {abs(place.imag):.7g}{'W' if place.imag < 0 else 'E'}"
        for place in places
    ]
    return Column(labels, codes)
