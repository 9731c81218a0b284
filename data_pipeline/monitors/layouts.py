"""The kinds of monitor table, as column specifications."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from data_pipeline.errors import FileError
from data_pipeline.monitors import marks
from data_pipeline.pollutants import MAXIMUM, MEAN, POLLUTANTS, Pollutant
from data_pipeline.tables.specs import ColumnSpec, TableSpec, column_flag, plain

SITE = ColumnSpec(
    "site", "siteid|aqssiteid|aqsid|site|sitecode", "site", otherwise=("stationid|station",)
)
SITE_PARTS = (
    ColumnSpec("state", "statecode|statefipscode", "text"),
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
END = ColumnSpec(
    "end",
    "(date|day|time)?(end|ending|stop|finish|to|until|till|through|thru)(date|day|time|datetime)?(local)?"
    "|(last|final)(date|day)",
    "date",
)
LAT = ColumnSpec("lat", "latitude|sitelatitude|lat", "lat")
LON = ColumnSpec("lon", "longitude|sitelongitude|lon|long|lng", "lon")
_EPA_POSITION = (
    replace(LAT, names="latitude|sitelatitude", otherwise=(LAT.names,)),
    replace(LON, names="longitude|sitelongitude", otherwise=(LON.names,)),
)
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
_RULES = (
    POC,
    ColumnSpec("duration", "sampleduration|durationdescription", "name"),
    ColumnSpec("standard", "pollutantstandard"),
    ColumnSpec("event", "eventtype|exceptionaldatatype"),
    ColumnSpec("percent", "observationpercent|percentcomplete", "number"),
    _UNIT,
    ColumnSpec("source", "source"),
)
# Columns that change what a row means, which only users' own tables have.
_MEANINGS = (
    replace(END, names="(end|stop)(date|day|time|datetime)(local)?|(date|time)(end|to)|end"),
    ColumnSpec(
        "statistic", "statistic|stat|metric|aggregation|(averaging|avg)(period|time)?|duration"
    ),
    ColumnSpec("zone", "timezone|tz"),
    ColumnSpec(
        "monitor", "(monitor|instrument|sensor|device|analy[sz]er|sampler)(id|name|number)?", "name"
    ),
)
_COMPLETE = ColumnSpec("complete", "validityindicator|dailycriteriaindicator")
"""EPA's verdict on a day's completeness, read where the percentage has been deleted."""
_INDEX = re.compile(
    r"aqh?i(\b|val|daily|\d)|(quality|sub|pollution|ozone|o3|pm25|pm10|[ns]o2|\bco) ?index"
)
INDEX_ADVICE = (
    "The Air Quality Index is not a concentration, and its scale has changed over the years. Use "
    'the concentrations from EPA\'s "Download Daily Data" page or from AirData.'
)
_MDA8 = (
    "(?=.*(8|eight))"
    "(daily|o3|ozone|max(imum)?8?|(8|eight)h(r|our)?|mda8|md8a|dma?8h?|avg|average|mean"
    "|conc(entration)?|obs(erved)?|value)+"
)
_SUMMARY_COLUMNS = {"validdaycount", "requireddaycount", "quarterlycriteriamet"}

_VALUE = ColumnSpec("value", "value|1stmaxvalue", "number")
ANY_LAYOUT = TableSpec(
    "a monitor table",
    [
        SITE,
        replace(DATE, required=False),
        LAT,
        LON,
        _VALUE,
        *SITE_PARTS,
        NAME,
        CODE,
        POLLUTANT,
        *_RULES,
    ],
)
"""Enough to find the header, from which `layout_of` then tells the rest."""
RESERVED_ROLES = (
    *(column.role for column in (*ANY_LAYOUT.columns, *_MEANINGS)),
    *marks.ROLES,
    marks.IGNORE,
    "exclude",
)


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


def pollutant_names(pollutant: Pollutant) -> str:
    """An expression for what users call a pollutant's daily values."""
    ozone = ["o3", _MDA8] if pollutant.name == "ozone" else []
    return "|".join([plain(pollutant.name), plain(pollutant.label), *ozone])


def _own_unit_column(pollutant: Pollutant) -> ColumnSpec:
    """The column of units in a user's table. One that names the pollutant comes first."""
    unit = "(units?|uom)(of)?(measure(ment)?s?|name)?"
    general = f"(reporting|conc(entration)?|value|result|measurement)?{unit}"
    named = f"({pollutant_names(pollutant)}){unit}"
    return ColumnSpec("unit", named, otherwise=(_UNIT.names, *_UNIT.otherwise, general))


def names_index(text: str) -> bool:
    """Whether a heading or a label speaks of the Air Quality Index.

    >>> [names_index(text) for text in ("DAILY_AQI_VALUE", "Ozone index", "heat_index", "Yaqui")]
    [True, True, False, False]
    """
    return bool(_INDEX.search(" ".join(marks.words_in(text))))


def header_spec(pollutant: Pollutant) -> TableSpec:
    """`ANY_LAYOUT`, in which the pollutant's names also count towards a header."""
    named = ColumnSpec("pollutant's values", pollutant_names(pollutant))
    return replace(ANY_LAYOUT, columns=[*ANY_LAYOUT.columns, named])


def site_columns(header: Sequence[str], chosen: Mapping[str, str]) -> list[ColumnSpec]:
    """EPA's three parts of a site's code if all are there, or else the one column."""
    found = TableSpec("", [replace(SITE, names="", otherwise=()), *SITE_PARTS]).match(
        header, chosen
    )
    return [*SITE_PARTS] if found.keys() == {"state", "county", "number"} else [SITE]


def other_pollutant(header: Sequence[str], pollutant: Pollutant) -> Pollutant | None:
    """The pollutant that a "Download Daily Data" header names, if it is not the one wanted."""
    names = set(map(plain, header)) - {""}
    named = [p for p in POLLUTANTS.values() if plain(p.download_column) in names]
    if plain(pollutant.download_column) in names or any(p.code == pollutant.code for p in named):
        return None
    return named[0] if named else None


def download_columns(but: Pollutant) -> str:
    """An expression for the value's heading in the downloads of all pollutants but one."""
    return "|".join(plain(p.download_column) for p in POLLUTANTS.values() if p.code != but.code)


def has_values(header: Sequence[str], pollutant: Pollutant, chosen: Mapping[str, str]) -> bool:
    """Whether a header has a column of this pollutant's values, or of a built-in one's."""
    names = ["value|concentration|1stmax(imum)?value", plain(MEAN)]
    for one in (pollutant, *POLLUTANTS.values()):
        names += [pollutant_names(one), plain(one.download_column)]
    return bool(TableSpec("", [ColumnSpec("value", "|".join(names))]).match(header, chosen))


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
    coded = bool(TableSpec("", [CODE]).match(header, chosen))
    airdata = plain(pollutant.column)
    values = {
        AIRDATA: f"{airdata}|{airdata.replace('max', 'maximum')}",
        DOWNLOAD: plain(pollutant.download_column),
        OWN: f"value|concentration|{pollutant_names(pollutant)}",
    }
    for layout, value_names in values.items():
        value = ColumnSpec("value", value_names, "number")
        if found := TableSpec("", [value]).match(header, None if layout.from_epa else chosen):
            if layout is DOWNLOAD and coded:  # Pasted downloads: their codes tell the rows apart.
                value = replace(value, otherwise=(download_columns(but=pollutant),))
            # In EPA's files, a lat or lon is a column that someone has joined on.
            place = _EPA_POSITION if layout.from_epa else (LAT, LON)
            columns = [*site_columns(header, chosen), DATE, *place, value, NAME, *_RULES]
            columns += [CODE if coded else POLLUTANT, *(() if layout.from_epa else _MEANINGS)]
            if not layout.from_epa:
                columns[columns.index(_UNIT)] = _own_unit_column(pollutant)
            others = header
            if layout.from_epa:
                others = [heading for heading in header if _COMPLETE.unit_in(heading) is None]
                if not ANY_LAYOUT.match(header, chosen).get("percent"):
                    columns.append(_COMPLETE)
            columns += marks.mark_columns(others, found["value"][0].heading, pollutant, chosen)
            return layout, TableSpec("a monitor table", columns)
    for column in (MEAN, MAXIMUM):
        if plain(column) in names:
            raise FileError(
                f"{file} has {column!r} but not {pollutant.column!r}, which holds the "
                f"{pollutant.statistic} of {pollutant.label}. The two differ: use a copy of "
                "the file that has that column."
            )
    advice = f"Name it 'value', or say which it is with {column_flag('value')}."
    if any(map(names_index, header)):
        advice = f"{INDEX_ADVICE} If a column does hold concentrations, name it 'value'."
    raise FileError(
        f"{file} has no column of {pollutant.label} values among {', '.join(header)[:300]}. "
        f"{advice} Only daily data can be read."
    )
