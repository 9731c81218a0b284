"""What a kind of table holds, declared as data, and matching a header to it."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from data_pipeline.errors import FileError

_R_PREFIX = re.compile(r"^(Data\.|i\.\.|i_|(?i:x?[._<]*u[._+]+feff[._>]*))")
"""What R puts before a heading: the name of a flattened list, or a byte order mark."""
_BRACKETS = re.compile(r"\s*[(\[](.*)[)\]]")
_UNIT_AT_END = re.compile(
    r"(.+?)(?:[\W_]*?(?:in[\W_]*)?(pp[bm]v?|[uμ]g[\W_]*m[\W_−]*3?)"
    r"|[\W_]+?(?:in[\W_]+)?((?:°|deg(?:rees?)?)?[ _.]?(?:[cfk]|celsius|fahrenheit|kelvin)"
    r"|mph|knots|kts?|m[/_.]?s|km[/_.]?h|mm|inch(?:es)?|k?g[/_.]?kg|[hk]pa|w[/_.]?m2|%|pct))"
    r"[\s_.)\]]*",
    re.IGNORECASE,
)
_PM25_AS_ONE_WORD = {"2[._]5": "25"}
Choices = Mapping[str, str] | None
"""The user's choices of column, as {role: heading}: --column, or columns= in Python."""


class MatchedColumn(NamedTuple):
    """A column that plays a role."""

    position: int
    heading: str
    unit: str


@dataclass(frozen=True)
class ColumnSpec:
    """One role that a column can play.

    `names` is a regular expression for the whole heading as `alphanumeric` spells it, with or
    without its unit. Columns that all match it must agree, and fill each other's gaps. Those in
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

    def unit_in(self, heading: str) -> str | None:
        """The unit in a heading that plays this role, "" if it has none, None if it does not."""
        return unit_if_named(heading, "|".join([self.names, *self.otherwise]))

    def find(self, header: Sequence[str], chosen: Choices = None) -> list[MatchedColumn]:
        """The columns of a header that play this role."""
        return TableSpec("", [self]).match(header, chosen).get(self.role, [])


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
    """{expression for an `alphanumeric` heading: what to do}, for columns that would change a row's
    meaning and are not honoured."""

    def __getitem__(self, role: str) -> ColumnSpec:
        return {column.role: column for column in self.columns}[role]

    @property
    def required(self) -> list[str]:
        """The roles that a table must have."""
        return [column.role for column in self.columns if column.required]

    @property
    def summary(self) -> str:
        """Its name and main roles, for a message."""
        roles = self.required or [column.role for column in self.columns[:5]]
        return f"{self.name} ({', '.join(roles)})"

    def match(
        self, header: Sequence[str], chosen: Choices = None
    ) -> dict[str, list[MatchedColumn]]:
        """The columns for each role that has any.

        A choice applies only to a table that has both the role and the heading.
        """
        taken = set(map(alphanumeric, header))
        bare = []
        # R's prefixes go, except where one tells two columns apart.
        for heading in header:
            short = _R_PREFIX.sub("", heading)
            bare.append(heading if alphanumeric(short) in taken else short)

        matched: dict[str, list[MatchedColumn]] = {}
        for column in self.columns:
            for at in named_columns(bare, (chosen or {}).get(column.role)):
                choice = MatchedColumn(at, header[at], heading_unit(bare[at]))
                matched.setdefault(column.role, []).append(choice)

        unchosen = unmatched_columns(bare, matched)
        for column in self.columns:
            for names in (column.names, *column.otherwise):
                if column.role in matched:
                    break
                candidates = [
                    MatchedColumn(at, header[at], unit)
                    for at, heading in unchosen.items()
                    if (unit := unit_if_named(heading, names)) is not None
                ]
                if candidates:
                    matched[column.role] = _in_order(candidates, names)
        return matched

    def score(self, row: Iterable[object], chosen: Choices = None) -> int:
        """How many roles a row would fill if it were the header."""
        return len(self.match([str(cell)[:200] for cell in row], chosen))

    def check(
        self, header: Sequence[str], chosen: Choices, file: str
    ) -> dict[str, list[MatchedColumn]]:
        """`match` a header, and refuse it if it lacks a required column or has a refused one."""
        matched = self.match(header, chosen)
        lacking = [role for role in self.required if role not in matched]
        if lacking:
            raise FileError(
                f"{file} has no column for {' or '.join(lacking)}, which {self.name} needs. Its "
                f"columns are {', '.join(filter(None, header))[:300]}.",
                f"Add one, or say which it is with {column_flag(lacking[0])}.",
            )
        for names, advice in self.refused.items():
            for heading in unmatched_columns(header, matched).values():
                if is_named(heading, names):
                    raise FileError(
                        f"{file} has the column {heading!r}, which changes what a row means. "
                        + advice
                    )
        return matched


def unmatched_columns(header: Sequence[str], matched: Mapping[str, Any]) -> dict[int, str]:
    """By position, the headings to which `TableSpec.match` gave no role."""
    used = {column.position for columns in matched.values() for column in columns}
    return {at: heading for at, heading in enumerate(header) if at not in used}


def named_columns(header: Sequence[str], name: str | None) -> list[int]:
    """The columns that a user means: spelled just so, else respelled, else with a unit added."""
    if name is None:
        return []
    wanted = alphanumeric(name) or None
    return (
        [at for at, heading in enumerate(header) if heading.strip() == name.strip()]
        or [at for at, heading in enumerate(header) if alphanumeric(heading) == wanted]
        or [at for at, heading in enumerate(header) if wanted in dict(_readings(heading))]
    )


def column_flag(role: str) -> str:
    """How to settle a role, for a message."""
    return f"--column {role}=NAME (columns= in Python)"


@lru_cache(2**12)
def alphanumeric(text: str) -> str:
    """A heading, label or unit as letters and digits alone, which no program respells.

    They are in lower case. A Δ is kept, so that a change never passes for the thing itself.

    >>> [alphanumeric(text) for text in ("X1st.Max.Value", "first_max_value", "µg/m³", "ΔTmax")]
    ['1stmaxvalue', '1stmaxvalue', 'ugm3', 'δtmax']
    """
    lower = _normalised(text).lower().replace("μ", "u")
    return re.sub(r"^(x1st|first)", "1st", re.sub(r"[^a-z0-9δ]", "", lower))


def words_in(text: str, respellings: Mapping[str, Any] = _PM25_AS_ONE_WORD) -> list[str]:
    """The words of a heading or a cell, in lower case.

    `respellings` are {expression: replacement}, applied in turn before the punctuation goes.

    >>> words_in("PM2.5_qcFlag (final)")
    ['pm25', 'qc', 'flag', 'final']
    """
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    for pattern, replacement in respellings.items():
        text = re.sub(pattern, replacement, text)
    return re.findall(r"[^\W_]+", text)


def heading_unit(heading: str) -> str:
    """The unit that ends a heading, or else whatever it has in brackets.

    >>> heading_unit("High (°F)"), heading_unit("o3_ppm"), heading_unit("Tmax")
    ('°F', 'ppm', '')
    """
    return next((unit for _, unit in _readings(heading) if unit), "")


@lru_cache(2**14)
def unit_if_named(heading: str, names: str) -> str | None:
    """The unit in a heading that the expression `names` matches, or ""; None for any other."""
    units = (unit for name, unit in _readings(heading) if name and re.fullmatch(names, name))
    return next(units, None)


def spellings(heading: str) -> list[str]:
    """A heading's `alphanumeric` names, with and without its unit."""
    return [name for name, _ in _readings(heading) if name]


def is_named(heading: str, names: str) -> bool:
    """Whether the expression `names` matches a heading, with or without its unit."""
    return unit_if_named(heading, names) is not None


@lru_cache(2**12)
def _readings(heading: str) -> list[tuple[str, str]]:
    """The (alphanumeric name, unit) that a heading may stand for, the most literal first."""
    heading = _normalised(heading.replace("º", "°")).strip()
    readings = [(alphanumeric(heading), "")]
    if unit := _UNIT_AT_END.fullmatch(heading):
        readings.append((alphanumeric(unit[1]), (unit[2] or unit[3]).strip(" _.")))
    if note := _BRACKETS.search(heading):
        readings.append((alphanumeric(_BRACKETS.sub("", heading)), note[1].strip()))
    return readings


def _normalised(text: str) -> str:
    """In Unicode's NFKC, without the bytes that were not UTF-8. One before a g is the µ of µg."""
    text = re.sub(r"(\\xb5|\ufffd)(?=g)", "u", text)
    return unicodedata.normalize("NFKC", re.sub(r"\\x[0-9a-f]{2}", "", text))


def _in_order(columns: list[MatchedColumn], names: str) -> list[MatchedColumn]:
    """In the order of the specification's names, so that the file's order decides nothing."""
    rank = {name: number for number, name in enumerate(names.split("|"))}
    return sorted(columns, key=lambda column: rank.get(alphanumeric(column.heading), len(rank)))
