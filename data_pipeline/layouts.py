"""The kinds of monitor table, declared as data, and matching a header to one."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from .errors import FileError
from .pollutants import MAXIMUM, MEAN, POLLUTANTS, Pollutant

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
    "duration": ("sampleduration",),
    "standard": ("pollutantstandard",),
    "event": ("eventtype",),
    "percent": ("observationpercent", "percentcomplete"),
    "unit": ("unitsofmeasure", "units", "unit"),
    "source": ("source",),
}
SITE_PARTS = ("state", "county", "number")
_KNOWN = {name for names in ROLES.values() for name in names}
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
    lambda pollutant: (pollutant.column,),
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


@dataclass(frozen=True)
class Match:
    """A header understood: where each role's column is, and any unit in the value's name."""

    layout: Layout
    columns: dict[str, int]
    unit: str = ""


def header_score(cells: Sequence[object]) -> int:
    """How many cells of a row are known column names."""
    return len(_KNOWN.intersection(map(plain, cells)))


def find_columns(header: Sequence[str], file: str) -> dict[str, int]:
    """The position of each role's column."""
    names = [plain(re.sub(r"\(.*\)|\[.*\]", "", cell)) for cell in header]
    found = {role: _position(names, aliases, file) for role, aliases in ROLES.items()}
    columns = {role: position for role, position in found.items() if position is not None}
    unused = ["site"] if all(part in columns for part in SITE_PARTS) else [*SITE_PARTS]
    unused += ["parameter_name"] if "parameter" in columns else []
    return {role: position for role, position in columns.items() if role not in unused}


def other_pollutant(header: Sequence[str], pollutant: Pollutant) -> Pollutant | None:
    """The pollutant that a "Download Daily Data" header names, if it is not the one wanted."""
    names = set(map(plain, header))
    named = [p for p in POLLUTANTS.values() if plain(p.download_column) in names]
    if any(p.code == pollutant.code for p in named):
        return None
    return named[0] if named else None


def match(header: Sequence[str], pollutant: Pollutant, file: str) -> Match:
    """Find the layout and columns of a monitor table, or say what it lacks."""
    columns = find_columns(header, file)
    _require_columns(columns, file)
    parts = [_UNIT_SUFFIX.fullmatch(plain(cell)) for cell in header]
    names = [part[1] if part else plain(cell) for part, cell in zip(parts, header, strict=True)]
    for layout in LAYOUTS:
        aliases = [plain(name) for name in layout.value_names(pollutant) if name]
        position = _position(names, aliases, file)
        if position is not None:
            part = parts[position]
            return Match(layout, {**columns, "value": position}, part[2] if part else "")
    raise FileError(_no_value_message(names, pollutant, file))


def _position(names: list[str], aliases: Sequence[str], file: str) -> int | None:
    alias = next((alias for alias in aliases if alias in names), None)
    if alias is not None and names.count(alias) > 1:
        raise FileError(f"{file} has more than one column named like {alias!r}. Keep only one.")
    return None if alias is None else names.index(alias)


def _require_columns(columns: dict[str, int], file: str) -> None:
    needs = {
        "site": "site (or State Code, County Code and Site Num)",
        "date": "date",
        "lat": "lat (latitude)",
        "lon": "lon (longitude)",
    }
    present = {*columns, "site"} if "number" in columns else set(columns)
    if missing := [text for role, text in needs.items() if role not in present]:
        raise FileError(
            f"{file} has no column for {'; '.join(missing)}. A monitor table needs site, date, "
            "lat, lon and value: add or rename the columns, or leave the file out."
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
