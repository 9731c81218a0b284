"""What a kind of table holds, declared as data, and matching a header to it."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

from data_pipeline.errors import FileError

_R_PREFIX = re.compile(r"^(Data\.|i\.\.|i_|(?i:x?[._<]*u[._+]+feff[._>]*))")
_NOTE = re.compile(r"\s*[(\[](.*)[)\]]")
_UNIT_AT_END = re.compile(
    r"(.+?)(?:[\W_]*?(?:in[\W_]*)?(pp[bm]v?|[uμ]g[\W_]*m[\W_−]*3?)"
    r"|[\W_]+?(?:in[\W_]+)?((?:°|deg(?:rees?)?)?[ _.]?(?:[cfk]|celsius|fahrenheit|kelvin)"
    r"|mph|knots|kts?|m[/_.]?s|km[/_.]?h|mm|inch(?:es)?|k?g[/_.]?kg|[hk]pa|w[/_.]?m2|%|pct))"
    r"[\s_.)\]]*",
    re.IGNORECASE,
)


@lru_cache(2**12)
def plain(text: object) -> str:
    """A heading or label without the spelling that programs change.

    >>> plain("X1st.Max.Value"), plain("first_max_value"), plain("µg/m³")
    ('1stmaxvalue', '1stmaxvalue', 'ugm3')
    """
    lower = unicodedata.normalize("NFKC", _unescaped(str(text))).lower()
    return re.sub(r"^(x1st|first)", "1st", re.sub(r"[^a-z0-9]", "", re.sub("[µμ]", "u", lower)))


def _unescaped(text: str) -> str:
    """Without the bytes that were not UTF-8. One before a g is the µ of µg."""
    return re.sub(r"\\x[0-9a-f]{2}", "", re.sub(r"(\\xb5|\ufffd)(?=g)", "u", text))


@lru_cache(2**12)
def _readings(heading: str) -> list[tuple[str, str]]:
    """The (plain name, unit) that a heading may stand for, the most literal first."""
    heading = unicodedata.normalize("NFKC", _unescaped(heading).replace("º", "°")).strip()
    readings = [(plain(heading), "")]
    if unit := _UNIT_AT_END.fullmatch(heading):
        readings.append((plain(unit[1]), (unit[2] or unit[3]).strip(" _.")))
    if note := _NOTE.search(heading):
        readings.append((plain(_NOTE.sub("", heading)), note[1].strip()))
    return readings


def heading_unit(heading: str) -> str:
    """The unit that ends a heading, or else whatever it has in brackets.

    >>> heading_unit("High (°F)"), heading_unit("o3_ppm"), heading_unit("Tmax")
    ('°F', 'ppm', '')
    """
    return next((unit for _, unit in _readings(heading) if unit), "")


@dataclass(frozen=True)
class ColumnSpec:
    """One role that a column can play.

    `names` is a regular expression for the whole heading as `plain` spells it, with or without
    its unit. Columns that all match it must agree, and fill each other's gaps. Those in
    `otherwise` are tried in turn, and only when no column matches. The role's own name is what
    `--column ROLE=NAME` takes.

    >>> ColumnSpec("tmmx", "tmmx|tmax|high", "number").unit_in("High (°F)")
    '°F'
    """

    role: str
    names: str
    kind: Literal["text", "name", "site", "code", "number", "count", "lat", "lon", "date"] = "text"
    """Two columns of "name" or "site" agree when they group the rows alike. A "count" is a
    number in which a point may mark thousands."""
    _: KW_ONLY
    required: bool = False
    otherwise: tuple[str, ...] = ()
    width: int = 5
    """How many digits a "code" has."""
    missing: tuple[str, ...] = ()
    """Further cells that mean no value, in lower case, such as "suppressed"."""
    yes_no: bool = False
    """Whether a "number" may also be written true or false, yes or no, for 1 or 0."""

    def unit_in(self, heading: str, names: str | None = None) -> str | None:
        """The unit in a heading that plays this role, "" if it has none, None if it does not."""
        pattern = "|".join([self.names, *self.otherwise]) if names is None else names
        return _unit_in(heading, pattern)


@lru_cache(2**14)
def _unit_in(heading: str, names: str) -> str | None:
    found = (unit for name, unit in _readings(heading) if name and re.fullmatch(names, name))
    return next(found, None)


class MatchedColumn(NamedTuple):
    """A column that plays a role."""

    position: int
    heading: str
    unit: str


@dataclass(frozen=True)
class TableSpec:
    """A kind of user's table.

    >>> spec = TableSpec("a table of highs", [ColumnSpec("tmmx", "tmax|high", "number")])
    >>> spec.match(["Date", "High (°F)"])
    {'tmmx': [MatchedColumn(position=1, heading='High (°F)', unit='°F')]}
    """

    name: str
    """As used mid-sentence, such as "a county table"."""
    columns: Sequence[ColumnSpec]
    refused: Mapping[str, str] = field(default_factory=dict)
    """{expression for a plain heading: what to do}, for columns that would change a row's
    meaning and are not honoured."""

    def __getitem__(self, role: str) -> ColumnSpec:
        return {column.role: column for column in self.columns}[role]

    @property
    def summary(self) -> str:
        """Its name and main roles, for a message."""
        roles = [c.role for c in self.columns if c.required] or [c.role for c in self.columns][:5]
        return f"{self.name} ({', '.join(roles)})"

    def match(
        self, header: Sequence[str], chosen: Mapping[str, str] | None = None
    ) -> dict[str, list[MatchedColumn]]:
        """The columns for each role that has any. `chosen` is {role: heading}, from --column.

        A choice applies only to a table that has both the role and the heading.
        """
        taken = set(map(plain, header))
        # R's prefixes go, except where one tells two columns apart.
        bare = [h if plain(short := _R_PREFIX.sub("", h)) in taken else short for h in header]
        found = {
            column.role: [MatchedColumn(at, header[at], heading_unit(bare[at])) for at in positions]
            for column in self.columns
            if (positions := named_columns(bare, (chosen or {}).get(column.role)))
        }
        settled = {column.position for columns in found.values() for column in columns}
        for column in self.columns:
            for names in () if column.role in found else (column.names, *column.otherwise):
                matches = [
                    MatchedColumn(at, header[at], unit)
                    for at, heading in enumerate(bare)
                    if at not in settled and (unit := column.unit_in(heading, names)) is not None
                ]
                if matches:
                    found[column.role] = _in_order(matches, names)
                    break
        return found

    def score(self, row: Iterable[object], chosen: Mapping[str, str] | None = None) -> int:
        """How many roles a row would fill if it were the header."""
        return len(self.match([str(cell)[:200] for cell in row], chosen))

    def check(self, header: Sequence[str], chosen: Mapping[str, str] | None, file: str) -> None:
        """Refuse a header that lacks a required column or has a refused one."""
        found = self.match(header, chosen)
        if lacking := [c.role for c in self.columns if c.required and c.role not in found]:
            raise FileError(
                f"{file} has no column for {' or '.join(lacking)}, which {self.name} needs. Its "
                f"columns are {', '.join(filter(None, header))[:300]}. Add one, or say which it is "
                f"with {column_flag(lacking[0])}."
            )
        used = {column.position for columns in found.values() for column in columns}
        for names, advice in self.refused.items():
            for at, heading in enumerate(header):
                if at not in used and ColumnSpec("", names).unit_in(heading) is not None:
                    raise FileError(
                        f"{file} has the column {heading!r}, which changes what a row means. "
                        + advice
                    )


def column_flag(role: str) -> str:
    """How to settle a role, for a message."""
    return f"--column {role}=NAME (columns= in Python)"


def named_columns(header: Sequence[str], name: str | None) -> list[int]:
    """The columns that a user means: spelled just so, else respelled, else with a unit added."""
    if name is None:
        return []
    wanted = plain(name) or None
    return (
        [at for at, heading in enumerate(header) if heading.strip() == name.strip()]
        or [at for at, heading in enumerate(header) if plain(heading) == wanted]
        or [at for at, heading in enumerate(header) if wanted in dict(_readings(heading))]
    )


def _in_order(columns: list[MatchedColumn], names: str) -> list[MatchedColumn]:
    """In the order of the specification's names, so that the file's order decides nothing."""
    rank = {name: number for number, name in enumerate(names.split("|"))}
    return sorted(columns, key=lambda column: rank.get(plain(column.heading), len(rank)))
