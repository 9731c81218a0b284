"""The kinds of monitor table, declared as data, and matching a header to one."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from data_pipeline.errors import FileError
from data_pipeline.pollutants import MAXIMUM, MEAN, POLLUTANTS, Pollutant

# What each column may be called, best name first, as `plain` spells it.
ROLES = {
    "state": ("statecode", "statefipscode"),
    "county": ("countycode", "countyfipscode"),
    "number": ("sitenum", "sitenumber"),
    "site": ("siteid", "aqssiteid", "aqsid", "site", "sitecode", "stationid", "station"),
    "date": ("datelocal", "date", "sampledate", "datetime", "day", "time"),
    "lat": ("latitude", "sitelatitude", "lat"),
    "lon": ("longitude", "sitelongitude", "lon", "long", "lng"),
    "name": ("localsitename", "sitename", "name"),
    "poc": ("poc",),
    "parameter": ("parametercode", "aqsparametercode"),
    "parameter_name": ("parametername", "aqsparameterdescription", "aqsparameterdesc", "parameter"),
    "duration": ("sampleduration", "durationdescription"),
    "standard": ("pollutantstandard",),
    "event": ("eventtype", "exceptionaldatatype"),
    "percent": ("observationpercent", "percentcomplete"),
    "unit": ("unitsofmeasure", "units", "unit"),
    "source": ("source",),
}
SITE_PARTS = ("state", "county", "number")
_KNOWN = {name for names in ROLES.values() for name in names}
# Names that EPA has given to one and the same column, in files that people stack.
_RENAMED = (
    {"siteid", "aqssiteid"},
    {"sitenum", "sitenumber"},
    {"localsitename", "sitename"},
    {"aqsparameterdescription", "aqsparameterdesc"},
    {"parametername", "parameter"},
    set(ROLES["duration"]),
    set(ROLES["event"]),
)
_SUMMARY_COLUMNS = {"validdaycount", "requireddaycount", "quarterlycriteriamet"}
_R_PREFIX = re.compile(r"^(Data\.|i\.\.|i_|(?i:x?[._<]*u[._+]+feff[._>]*))")
_NOTE = re.compile(r"\(.*\)|\[.*\]")
_UNIT_SUFFIX = re.compile(r"(.+?)(?:in)?(ppb|ppm|ugm3)v?")
_SYNONYMS = {"ozone": ("o3", "mda8", "mda8o3", "o3mda8", "mda8ozone", "ozonemda8")}


def plain(text: object) -> str:
    """A header or label without the spelling that programs change.

    >>> plain("X1st.Max.Value"), plain("first_max_value"), plain("1st Max Value")
    ('1stmaxvalue', '1stmaxvalue', '1stmaxvalue')
    """
    return _plain(str(text))


@lru_cache(2**12)
def _plain(text: str) -> str:
    lower = re.sub("[µμ\ufffd]g", "ug", text.lower()).replace("³", "3")
    return re.sub(r"^(x1st|first)", "1st", re.sub(r"[^a-z0-9]", "", lower))


@lru_cache(2**12)
def heading(cell: str) -> str:
    """A column's plain name, without a note in brackets or what R makes of a BOM or a JSON key.

    >>> heading("Date (Local)"), heading("X.U.FEFF.Date"), heading("Data.site_number")
    ('date', 'date', 'sitenumber')
    """
    return plain(_NOTE.sub("", _R_PREFIX.sub("", cell)))


def _bare(header: Sequence[str]) -> list[str]:
    """The header without R's prefixes, except where one tells two columns apart."""
    taken = set(map(plain, header))
    return [cell if plain(bare := _R_PREFIX.sub("", cell)) in taken else bare for cell in header]


@dataclass(frozen=True)
class Layout:
    """One kind of table, known by the column that holds its values."""

    name: str
    value_names: Callable[[Pollutant], tuple[str, ...]]
    rule_columns: tuple[str, ...] = ()
    """Columns that the kind comes with and that a cleaning rule reads."""
    from_epa: bool = True
    month_first: bool = False


AIRDATA = Layout(
    "an AirData file or API reply",
    lambda pollutant: (pollutant.column, pollutant.column.replace("Max ", "Maximum ")),
    ("parameter", "duration", "standard", "event", "percent", "poc"),
)
DOWNLOAD = Layout(
    'a "Download Daily Data" file',
    lambda pollutant: (pollutant.download_column,),
    ("parameter", "percent", "poc"),
    month_first=True,
)
OWN = Layout(
    "your own table",
    lambda p: ("value", p.name, p.label, *_SYNONYMS.get(p.name, ()), "concentration"),
    from_epa=False,
)
LAYOUTS = (AIRDATA, DOWNLOAD, OWN)


class Twin(NamedTuple):
    """A further column for a role, as when tables with different spellings are bound together."""

    role: str
    position: int


@dataclass(frozen=True)
class Match:
    """A header understood: where each role's column is, and any unit in the value's name."""

    layout: Layout
    columns: dict[str, int]
    twins: dict[str, Twin]
    unit: str = ""

    def without(self, role: str) -> "Match":
        """The same, with one role left unread."""
        columns = {name: at for name, at in self.columns.items() if name != role}
        twins = {key: twin for key, twin in self.twins.items() if twin.role != role}
        return replace(self, columns=columns, twins=twins)


def header_score(cells: Sequence[object]) -> int:
    """How many cells of a row are known column names."""
    return len(_KNOWN.intersection(heading(str(cell)) for cell in cells))


def is_header(cells: Sequence[object]) -> bool:
    """Whether a row has too many column names to be anything but a monitor table's header."""
    return header_score(cells) >= 3


def find_columns(header: Sequence[str], file: str) -> dict[str, int]:
    """The position of each role's column. No two may have the same name."""
    names = list(map(heading, header))
    return {
        role: _only([position for position in at if names[position] == names[at[0]]], header, file)
        for role, at in _role_positions(header).items()
    }


def _role_positions(header: Sequence[str]) -> dict[str, list[int]]:
    names = [plain(_NOTE.sub("", cell)) for cell in _bare(header)]
    found = {role: at for role, aliases in ROLES.items() if (at := _positions(names, aliases))}
    unused = ["site"] if all(part in found for part in SITE_PARTS) else [*SITE_PARTS]
    unused += ["parameter_name"] if "parameter" in found else []
    return {role: at for role, at in found.items() if role not in unused}


def other_pollutant(header: Sequence[str], pollutant: Pollutant) -> Pollutant | None:
    """The pollutant that a "Download Daily Data" header names, if it is not the one wanted."""
    names = set(map(plain, header)) - {""}
    named = [p for p in POLLUTANTS.values() if plain(p.download_column) in names]
    if plain(pollutant.download_column) in names or any(p.code == pollutant.code for p in named):
        return None
    return named[0] if named else None


def match(header: Sequence[str], pollutant: Pollutant, file: str) -> Match:
    """Find the layout and columns of a monitor table, or say what it lacks."""
    found, cells = _role_positions(header), list(map(plain, _bare(header)))
    _refuse_summary(cells, file)
    columns = {role: at[0] for role, at in found.items()}
    twins = {f"{role} {at}": Twin(role, at) for role in found for at in found[role][1:]}
    _require_columns(columns, header, file)
    parts = [_UNIT_SUFFIX.fullmatch(cell) for cell in cells]
    names = [part[1] if part else cell for part, cell in zip(parts, cells, strict=True)]
    for layout in LAYOUTS:
        if at := _positions(names, [plain(name) for name in layout.value_names(pollutant) if name]):
            position = _only(at, header, file)
            part = parts[position]
            return Match(layout, {**columns, "value": position}, twins, part[2] if part else "")
    raise FileError(_no_value_message(names, pollutant, file))


def _positions(names: list[str], aliases: Sequence[str]) -> list[int]:
    """The columns with the best of the aliases, then those with EPA's other name for it."""
    best = next((alias for alias in aliases if alias in names), None)
    same = next((group for group in _RENAMED if best in group), {best})
    usable = dict.fromkeys(alias for alias in aliases if alias in same)
    return [at for alias in usable for at, name in enumerate(names) if name == alias]


def _only(positions: list[int], header: Sequence[str], file: str) -> int:
    if len(positions) > 1:
        name = header[positions[0]]
        raise FileError(f"{file} has more than one column named like {name!r}. Keep only one.")
    return positions[0]


def _refuse_summary(names: list[str], file: str) -> None:
    if _SUMMARY_COLUMNS.intersection(names) and plain(MEAN) in names and "datelocal" not in names:
        raise FileError(
            f"{file} is an annual or quarterly summary, and daily values are needed. Use AirData's "
            "daily files or the API's dailyData, or leave the file out."
        )


def _require_columns(columns: dict[str, int], header: Sequence[str], file: str) -> None:
    needs = {
        "site": "site (or State Code, County Code and Site Num)",
        "date": "date",
        "lat": "lat (latitude)",
        "lon": "lon (longitude)",
    }
    present = {*columns, "site"} if "number" in columns else set(columns)
    fix = "add or rename the columns, or leave the file out"
    if needs.keys() - present == {"site"} and "name" in columns:
        fix = f"if {header[columns['name']]!r} tells the sites apart, rename it to site"
    if missing := [text for role, text in needs.items() if role not in present]:
        raise FileError(
            f"{file} has no column for {'; '.join(missing)}. A monitor table needs site, date, "
            f"lat, lon and value: {fix}."
        )


def _no_value_message(names: list[str], pollutant: Pollutant, file: str) -> str:
    for column in (MEAN, MAXIMUM):
        if plain(column) in names:
            return (
                f"{file} has {column!r} but not {pollutant.column!r}, which holds the "
                f"{pollutant.statistic} of {pollutant.label}. The two differ: use a copy of "
                "the file that has that column."
            )
    return (
        f"{file} has no column of {pollutant.label} values. Name the column 'value', in "
        f"{pollutant.unit}, or keep EPA's {pollutant.column!r}. Only daily data can be read."
    )
