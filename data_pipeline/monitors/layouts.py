"""The kinds of monitor table, as column specifications, and telling them by their header."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from data_pipeline.errors import FileError
from data_pipeline.monitors import marks
from data_pipeline.pollutants import MAXIMUM, MEAN, POLLUTANTS, Pollutant
from data_pipeline.tables.specs import (
    Choices,
    ColumnSpec,
    TableSpec,
    column_flag,
    plain,
    words_in,
)

SITE = ColumnSpec(
    "site",
    "siteid|aqssiteid|aqsid|site|sitecode",
    "site",
    otherwise=("stationid|station",),
)
SITE_PARTS = (
    ColumnSpec("state", "statecode|statefipscode"),
    ColumnSpec("county", "countycode|countyfipscode", "code", width=3),
    ColumnSpec("number", "sitenum|sitenumber", "code", width=4),
)
DATE = ColumnSpec(
    "date",
    "datelocal|localdate",
    "date",
    required=True,
    otherwise=(
        "date|sampledate|datetime|day|time|timestamp|(?!.*(end|stop))(?=.*local).*(date|time).*"
        "|(date|time|datetime)?(lst|[ecmp][sd]t)",
        "startdate|datestart|begindate",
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
    replace(
        END, names="(end|stop)(date|day|time|datetime)(local)?|(date|time)(end|to)|end"
    ),
    ColumnSpec(
        "statistic",
        "statistic|stat|metric|aggregation|(averaging|avg)(period|time)?|duration",
    ),
    ColumnSpec("zone", "timezone|tz"),
    ColumnSpec(
        "monitor",
        "(monitor|instrument|sensor|device|analy[sz]er|sampler)(id|name|number)?",
        "name",
    ),
)
"""Columns that change what a row means, which only users' own tables have."""
_VALUE = ColumnSpec("value", "value|1stmaxvalue", "number")
_MAIN_COLUMNS = (SITE, OPTIONAL_DATE, LAT, LON, _VALUE)
ANY_LAYOUT = TableSpec(
    "a monitor table",
    [*_MAIN_COLUMNS, *SITE_PARTS, NAME, CODE, POLLUTANT, *_RULES, _UNIT, _SOURCE],
)
"""Enough to find the header, from which `layout_of` then tells the rest."""
RESERVED_ROLES = (
    *(column.role for column in (*ANY_LAYOUT.columns, *_MEANINGS)),
    *marks.ROLES,
    marks.IGNORE,
    "exclude",
)

INDEX_ADVICE = (
    "The Air Quality Index is not a concentration, and its scale has changed over the years. Use "
    'the concentrations from EPA\'s "Download Daily Data" page or from AirData.'
)
_INDEX = r"aqh?i(\b|val|daily|\d)|(quality|sub|pollution|ozone|o3|pm25|pm10|[ns]o2|\bco) ?index"
_OZONE_NAMES = (
    "o3|(?=.*(8|eight))"
    "(daily|o3|ozone|max(imum)?8?|(8|eight)h(r|our)?|mda8|md8a|dma?8h?|avg|average|mean"
    "|conc(entration)?|obs(erved)?|value)+"
)
"""O3, or any spelling of the daily maximum 8-hour average."""
_SUMMARY_COLUMNS = {"validdaycount", "requireddaycount", "quarterlycriteriamet"}


@dataclass(frozen=True)
class Layout:
    """One kind of monitor table, known by the column that holds its values."""

    name: str
    rule_columns: tuple[str, ...] = ()
    """Columns that the kind comes with and that a cleaning rule reads."""
    from_epa: bool = True


AIRDATA = Layout(
    "an AirData file or API reply",
    ("parameter_code", "duration", "standard", "event", "percent", "poc"),
)
DOWNLOAD = Layout('a "Download Daily Data" file', ("parameter_code", "percent", "poc"))
OWN = Layout("your own monitor table", from_epa=False)


def layout_of(
    header: Sequence[str], pollutant: Pollutant, chosen: Mapping[str, str], file: str
) -> tuple[Layout, TableSpec]:
    """The kind of a monitor table and the columns to read from it."""
    names = set(map(plain, header))
    if _SUMMARY_COLUMNS & names and plain(MEAN) in names and "datelocal" not in names:
        raise FileError(
            f"{file} is an annual or quarterly summary, and daily values are needed. Use AirData's "
            "daily files or the API's dailyData, or leave the file out."
        )
    airdata = plain(pollutant.column)
    value_names = {
        AIRDATA: f"{airdata}|{airdata.replace('max', 'maximum')}",
        DOWNLOAD: plain(pollutant.download_column),
        OWN: f"value|concentration|{pollutant_names(pollutant)}",
    }
    for layout in value_names:
        value = replace(_VALUE, names=value_names[layout])
        value_columns = value.find(header, None if layout.from_epa else chosen)
        if value_columns:
            break
    else:
        raise _no_values(header, pollutant, file)

    parameter = CODE if CODE.find(header, chosen) else POLLUTANT
    if (
        layout is DOWNLOAD and parameter is CODE
    ):  # Pasted downloads: the codes tell rows apart.
        value = replace(value, otherwise=(download_columns(but=pollutant),))
    columns = [*site_columns(header, chosen), DATE]
    if layout.from_epa:
        columns += [*_EPA_POSITION, value, NAME, *_RULES, _UNIT, _SOURCE, parameter]
        if "percent" not in ANY_LAYOUT.match(header, chosen):
            columns.append(_COMPLETE)
        header = [heading for heading in header if _COMPLETE.unit_in(heading) is None]
    else:
        # Of several columns of units, one that names the pollutant comes first.
        word = "(units?|uom)(of)?(measure(ment)?s?|name)?"
        general = f"(reporting|conc(entration)?|value|result|measurement)?{word}"
        fallbacks = (_UNIT.names, *_UNIT.otherwise, general)
        unit = ColumnSpec(
            "unit", f"({pollutant_names(pollutant)}){word}", otherwise=fallbacks
        )
        columns += [
            LAT,
            LON,
            value,
            NAME,
            *_RULES,
            unit,
            _SOURCE,
            parameter,
            *_MEANINGS,
        ]
    columns += marks.mark_columns(header, value_columns[0].heading, pollutant, chosen)
    return layout, replace(ANY_LAYOUT, columns=columns)


def header_spec(pollutant: Pollutant) -> TableSpec:
    """`ANY_LAYOUT`, in which the pollutant's names also count towards a header."""
    named = ColumnSpec("pollutant's values", pollutant_names(pollutant))
    return replace(ANY_LAYOUT, columns=[*ANY_LAYOUT.columns, named])


def site_columns(header: Sequence[str], chosen: Choices) -> list[ColumnSpec]:
    """EPA's three parts of a site's code if all are there and no site is chosen; or else `SITE`."""
    roles = TableSpec("", [ColumnSpec("site", ""), *SITE_PARTS]).match(header, chosen)
    return [*SITE_PARTS] if set(roles) == {"state", "county", "number"} else [SITE]


def has_values(header: Sequence[str], pollutant: Pollutant, chosen: Choices) -> bool:
    """Whether a header has a column of this pollutant's values, or of a built-in one's."""
    names = ["value|concentration|1stmax(imum)?value", plain(MEAN)]
    for candidate in (pollutant, *POLLUTANTS.values()):
        names += [pollutant_names(candidate), plain(candidate.download_column)]
    return bool(ColumnSpec("value", "|".join(names)).find(header, chosen))


def other_pollutant(header: Sequence[str], pollutant: Pollutant) -> Pollutant | None:
    """The pollutant that a "Download Daily Data" header names, if it is not the one wanted."""
    names = set(map(plain, header)) - {""}
    named = {
        built_in.code: built_in
        for built_in in POLLUTANTS.values()
        if plain(built_in.download_column) in names
    }
    if plain(pollutant.download_column) in names or pollutant.code in named:
        return None
    return next(iter(named.values()), None)


def pollutant_names(pollutant: Pollutant) -> str:
    """An expression for what users call a pollutant's daily values."""
    names = f"{plain(pollutant.name)}|{plain(pollutant.label)}"
    return f"{names}|{_OZONE_NAMES}" if pollutant.name == "ozone" else names


def download_columns(but: Pollutant) -> str:
    """An expression for the value's heading in the downloads of all pollutants but one."""
    return "|".join(
        plain(other.download_column)
        for other in POLLUTANTS.values()
        if other.code != but.code
    )


def names_index(text: str) -> bool:
    """Whether a heading or a label speaks of the Air Quality Index.

    >>> [names_index(text) for text in ("DAILY_AQI_VALUE", "Ozone index", "heat_index", "Yaqui")]
    [True, True, False, False]
    """
    return bool(re.search(_INDEX, " ".join(words_in(text))))


def _no_values(header: Sequence[str], pollutant: Pollutant, file: str) -> FileError:
    """The error for a header without the pollutant's values."""
    for column in (MEAN, MAXIMUM):
        if plain(column) in map(plain, header):
            return FileError(
                f"{file} has {column!r} but not {pollutant.column!r}, which holds the "
                f"{pollutant.statistic} of {pollutant.label}. The two differ: use a copy of "
                "the file that has that column."
            )
    advice = f"Name it 'value', or say which it is with {column_flag('value')}."
    if any(map(names_index, header)):
        advice = (
            f"{INDEX_ADVICE} If a column does hold concentrations, name it 'value'."
        )
    return FileError(
        f"{file} has no column of {pollutant.label} values among {', '.join(header)[:300]}. "
        f"{advice} Only daily data can be read."
    )
