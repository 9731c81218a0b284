"""Pollutants, declared as data."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from data_pipeline.errors import SettingsError
from data_pipeline.season import Season

MAXIMUM, MEAN = "1st Max Value", "Arithmetic Mean"
EVF_SHARE_OF_STANDARD = 3 / 70
EVF_SOURCES = ("paper", "convention", "user")
WHOLE_YEAR = Season(1, 12)


@dataclass(frozen=True, kw_only=True)
class Pollutant:
    """What to read and how to label it. Only `name`, `unit` and `standard` are required.

    Reading EPA's files also needs `code` and, where EPA reports several, `durations`.

    >>> Pollutant(name="benzene", unit="ppb", standard=7).evf_threshold
    0.3
    """

    name: str
    unit: str
    standard: float
    """The daily standard, in `unit`."""
    label: str = ""
    """The name as used mid-sentence. Default: `name`."""
    statistic: str = "daily value"
    season: Season = WHOLE_YEAR
    evf_threshold: float = 0.0
    """A change above this is extreme, in `unit`. Default: 3/70 of the standard."""
    evf_source: str = ""
    """Whose threshold that is: "paper", "convention" or "user"."""
    code: str = ""
    """EPA's five-digit parameter code."""
    durations: tuple[str, ...] = ()
    """The `Sample Duration` labels to keep."""
    column: str = MEAN
    """The AirData column that holds the statistic."""
    download_column: str = ""
    """The same column in a "Download Daily Data" file."""
    file_unit: str = ""
    """The unit of an EPA file whose unit column was deleted. Default: `unit`."""
    limits: tuple[float, float] = (-90.0, 1e6)
    """Values outside these, in `unit`, are taken for missing-value codes."""
    whole_numbers: bool = False
    """Values are as a rule whole in `unit`, so one converted from another keeps three decimals."""
    exceedance_is_complete: bool = False
    """A day above the standard counts however few hours it has."""
    rounding: float = 0.0
    """Values are rounded to a multiple of this, halves up, before they meet the standard."""
    truncated: bool = False
    """They are cut down to that multiple instead."""

    def __post_init__(self) -> None:
        self._normalise()
        self._check()
        self._fill_defaults()

    def _set(self, **values: Any) -> None:
        for key, value in values.items():
            object.__setattr__(self, key, value)

    def _normalise(self) -> None:
        durations: Any = self.durations
        self._set(
            season=Season.parse(self.season),
            code=str(self.code),
            durations=tuple(durations) if isinstance(durations, list | tuple) else (durations,),
            limits=tuple(self.limits) if isinstance(self.limits, list | tuple) else (),
        )

    def _check(self) -> None:
        for field in fields(self):
            kind = {"str": str, "bool": bool}.get(str(field.type), object)
            need = "text in quotes" if kind is str else "true or false"
            self._require(field.name, isinstance(getattr(self, field.name), kind), need)
        named = re.fullmatch(r"\w[\w.+-]*", self.name)
        self._require("name", named, "a word without spaces or slashes, since it names folders")
        self._require("unit", self.unit.strip(), "a unit such as ppb")
        self._require("standard", _finite(self.standard) and self.standard > 0, "a positive number")
        threshold = _finite(self.evf_threshold) and self.evf_threshold >= 0
        self._require("evf_threshold", threshold, "a positive number")
        self._require("rounding", _finite(self.rounding) and self.rounding >= 0, "0 or more")
        self._require("evf_source", self.evf_source in ("", *EVF_SOURCES), f"in {EVF_SOURCES}")
        self._require("code", re.fullmatch(r"(\d{5})?", self.code), "five digits")
        self._require("durations", all(isinstance(d, str) for d in self.durations), "text")
        pair = len(self.limits) == 2 and all(map(_finite, self.limits))
        self._require("limits", pair and self.limits[0] < self.limits[1], "[lowest, highest]")

    def _require(self, key: str, holds: object, need: str) -> None:
        if not holds:
            raise SettingsError(
                f"The pollutant's {key} is {getattr(self, key)!r}. It must be {need}."
            )

    def _fill_defaults(self) -> None:
        conventional = float(f"{self.standard * EVF_SHARE_OF_STANDARD:.12g}")
        self._set(
            label=self.label or self.name,
            file_unit=self.file_unit or self.unit,
            standard=float(self.standard),
            rounding=float(self.rounding),
            evf_source=self.evf_source or ("user" if self.evf_threshold else "convention"),
            evf_threshold=float(self.evf_threshold or conventional),
        )

    def least_exceedance(self, standard: float | None = None) -> float:
        """The least daily value, in `unit`, that exceeds a standard (default: the pollutant's).

        Compare with `>=`. The rounding is that of 40 CFR Part 50. A standard that is not a
        multiple of `rounding` is some other body's, and any value above it exceeds it.

        >>> [POLLUTANTS[name].least_exceedance() for name in ("ozone", "pm25", "pm10")]
        [71.0, 35.5, 155.0]
        """
        level = float(self.standard if standard is None else standard)
        if not self.rounding or not round(level / self.rounding, 9).is_integer():
            return math.nextafter(level, math.inf)
        return round(level + self.rounding * (1 if self.truncated else 0.5), 9)

    @classmethod
    def from_mapping(cls, table: Mapping[str, Any]) -> Pollutant:
        """Build one from a TOML table. A built-in `name` supplies the keys left out."""
        known = [field.name for field in fields(cls)]
        if unknown := [key for key in table if key not in known]:
            raise SettingsError(
                f"A pollutant has no setting {unknown[0]!r}. Use only: {', '.join(known)}."
            )
        values = {**_inherited(table), **table}
        if missing := [key for key in ("name", "unit", "standard") if key not in values]:
            raise SettingsError(f"The pollutant's table needs {' and '.join(missing)}.")
        return cls(**values)

    def to_mapping(self) -> dict[str, Any]:
        """Plain values that JSON can hold and `from_mapping` reads back."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        lists = {"durations": list(self.durations), "limits": list(self.limits)}
        return {**values, **lists, "season": str(self.season)}


def _finite(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _inherited(table: Mapping[str, Any]) -> dict[str, Any]:
    base = POLLUTANTS.get(str(table.get("name")))
    if base is None or table.get("unit", base.unit) != base.unit:
        return {}
    values = base.to_mapping()
    if "evf_threshold" in table or base.evf_source == "convention":
        del values["evf_threshold"], values["evf_source"]
    return values


_BUILT_IN = (
    Pollutant(
        name="ozone",
        statistic="daily maximum 8-hour average",
        unit="ppb",
        standard=70,
        season=Season(5, 9),
        evf_threshold=3.0,
        evf_source="paper",
        code="44201",
        durations=("8-HR RUN AVG BEGIN HOUR",),
        column=MAXIMUM,
        download_column="Daily Max 8-hour Ozone Concentration",
        file_unit="ppm",
        limits=(-8, 600),
        whole_numbers=True,
        exceedance_is_complete=True,
        rounding=1,
        truncated=True,
    ),
    Pollutant(
        name="pm25",
        label="PM2.5",
        statistic="daily mean",
        unit="µg/m³",
        standard=35,
        code="88101",
        durations=("24 HOUR", "24-HR BLK AVG"),
        download_column="Daily Mean PM2.5 Concentration",
        limits=(-20, 5000),
        rounding=1,
    ),
    Pollutant(
        name="pm10",
        label="PM10",
        statistic="daily mean",
        unit="µg/m³",
        standard=150,
        code="81102",
        durations=("24 HOUR", "24-HR BLK AVG"),
        download_column="Daily Mean PM10 Concentration",
        limits=(-60, 50_000),
        rounding=10,
    ),
    Pollutant(
        name="no2",
        label="NO2",
        statistic="daily maximum 1-hour average",
        unit="ppb",
        standard=100,
        code="42602",
        durations=("1 HOUR",),
        column=MAXIMUM,
        download_column="Daily Max 1-hour NO2 Concentration",
        limits=(-8, 990),
        rounding=1,
    ),
    Pollutant(
        name="co",
        label="CO",
        statistic="daily maximum 8-hour average",
        unit="ppm",
        standard=9,
        code="42101",
        durations=("8-HR RUN AVG END HOUR",),
        column=MAXIMUM,
        download_column="Daily Max 8-hour CO Concentration",
        limits=(-2, 60),
        rounding=1,
    ),
    Pollutant(
        name="so2",
        label="SO2",
        statistic="daily maximum 1-hour average",
        unit="ppb",
        standard=75,
        code="42401",
        durations=("1 HOUR",),
        column=MAXIMUM,
        download_column="Daily Max 1-hour SO2 Concentration",
        limits=(-8, 9000),
        rounding=1,
    ),
)
POLLUTANTS = {pollutant.name: pollutant for pollutant in _BUILT_IN}


def get_pollutant(pollutant: str | Pollutant) -> Pollutant:
    """Look a name up, as typed ("PM2.5", "O3"); a `Pollutant` is returned as it is."""
    if isinstance(pollutant, Pollutant):
        return pollutant
    name = re.sub(r"[\s._-]", "", str(pollutant).lower())
    name = "ozone" if name == "o3" else name
    if name not in POLLUTANTS:
        raise SettingsError(
            f"Unknown pollutant {pollutant!r}. Choose from {', '.join(POLLUTANTS)}, "
            "or define your own in a settings file."
        )
    return POLLUTANTS[name]
