"""Everything that defines a study, checked at the door. Each field is also a flag."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from data_pipeline import COVARIATES, Pollutant, Season, Sources, get_pollutant
from ozone.errors import SettingsError
from ozone.model.recipes import RECIPES
from ozone.runtime.cluster import DEVICES

TEMPERATURES = ("tmmx", "tmmn")
YEARS = (1900, 2199)
MOST_DELTAS, LARGEST_DELTA = 20, 30.0
MOST_QUANTILES, MOST_REFITS = 19, 100
DEMO_YEAR, DEMO_TRAIN_YEARS, TRAIN_YEARS = 2025, 5, 10
PATH_FIELDS = ("aqs", "gridmet", "out", "cache", "exclude", "warming", "polygons", "weights")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A study. Values are given as on the command line, or as the Python objects themselves.

    >>> Settings(year=2014, train_years="2005-2007,2010", delta=1).train_years
    (2005, 2006, 2007, 2010)
    """

    year: Any = None
    delta: Any = (1.0,)
    train_years: Any = None
    pollutant: Any = "ozone"
    season: Any = None
    region: Any = ()
    quantiles: Any = (0.1, 0.3, 0.5, 0.87)
    covariates: Any = ()
    standard: float | None = None
    warming: str | Path | None = None
    polygons: str | Path | None = None
    weights: str | Path | None = None
    aqs: Any = ()
    gridmet: Any = ()
    cache: str | Path | None = None
    offline: bool = False
    refresh: bool = False
    events: str = "keep"
    exclude: Any = None
    date_order: str | None = None
    unit: str | None = None
    demo: bool = False
    recipe: str = "default"
    epochs: int | None = None
    refits: int | None = None
    seed: int = 0
    workers: int | None = None
    scheduler: str | None = None
    device: str = "auto"
    out: str | Path | None = None

    def __post_init__(self) -> None:
        self._check_choices()
        self._check_counts()
        pollutant = _pollutant(self.pollutant)
        year = DEMO_YEAR if self.demo and self.year is None else self.year
        if year is None:
            raise SettingsError("Give --year, the season whose temperatures are warmed, or --demo.")
        year = _whole("year", year, *YEARS)
        past = range(year - (DEMO_TRAIN_YEARS if self.demo else TRAIN_YEARS), year)
        self._set(
            year=year,
            pollutant=pollutant,
            season=Season.parse(self.season or pollutant.season),
            train_years=parse_years(past if self.train_years is None else self.train_years),
            delta=_deltas(self.delta),
            quantiles=_quantiles(self.quantiles),
            covariates=_covariates(self.covariates),
            region=tuple(map(str, _several(self.region))),
            aqs=self.sources.aqs,
            gridmet=self.sources.gridmet,
        )
        if self.demo and (self.aqs or self.gridmet or self.covariates):
            raise SettingsError("--demo makes its own data: drop --aqs, --gridmet, --covariates.")
        if self.standard is not None:
            self._set(standard=_finite("standard", self.standard))
        if self.standard is not None and self.standard <= 0:
            raise SettingsError(f"--standard must be above zero, in {pollutant.unit}.")

    def _set(self, **values: Any) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def _check_choices(self) -> None:
        switches = dict.fromkeys(("offline", "refresh", "demo"), (True, False))
        for name, options in {"recipe": tuple(RECIPES), "device": DEVICES, **switches}.items():
            if getattr(self, name) not in options:
                shown = ", ".join(str(option).lower() for option in options)
                raise SettingsError(f"--{name} is one of {shown}, not {getattr(self, name)!r}.")

    def _check_counts(self) -> None:
        limits = {"epochs": (1, 100_000), "refits": (0, MOST_REFITS), "workers": (1, 1024)}
        self._set(seed=_whole("seed", self.seed, 0, 2**32 - 1))
        for name, (low, high) in limits.items():
            if getattr(self, name) is not None:
                self._set(**{name: _whole(name, getattr(self, name), low, high)})
        if self.refits == 1:
            raise SettingsError("One refit gives no interval. Use --refits 0, or 2 or more.")

    @property
    def sources(self) -> Sources:
        return Sources(self.aqs, self.gridmet, self.cache, self.offline, self.refresh)

    @property
    def variables(self) -> tuple[str, ...]:
        """The two temperatures, then the covariates that a shift holds fixed."""
        return (*TEMPERATURES, *self.covariates)

    @property
    def folder(self) -> Path:
        """Where a run writes. A demo never lands on a real run by default."""
        default = f"{self.pollutant.name}-{'demo' if self.demo else self.year}"
        return Path(self.out or default).expanduser()

    def to_record(self) -> dict[str, Any]:
        """Plain values for ``run.json``."""
        return {field.name: _plain(getattr(self, field.name)) for field in fields(self)}


def parse_years(years: Any) -> tuple[int, ...]:
    """Years from text such as ``"2015-2019,2021"``, or from numbers."""
    text = " ".join(map(str, _several(years)))
    found: set[int] = set()
    for part in re.split(r"[,;\s]+", re.sub(r"\s*[-–:]\s*", "-", text).strip(", ")):
        span = re.fullmatch(r"(\d{4})(?:-(\d{4}))?", part)
        first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
        if not YEARS[0] <= first <= last <= YEARS[1]:
            raise SettingsError(
                f"Cannot read the years {text!r}. Write them like 2015-2024 or 2017,2019."
            )
        found.update(range(first, last + 1))
    return tuple(sorted(found))


def _pollutant(value: Any) -> Pollutant:
    return Pollutant.from_mapping(value) if isinstance(value, Mapping) else get_pollutant(value)


def _several(values: Any) -> tuple[Any, ...]:
    if values is None:
        return ()
    many = isinstance(values, Iterable) and not isinstance(values, str)
    return tuple(values) if many else (values,)


def _whole(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise SettingsError(f"--{name} must be a whole number from {low} to {high}, not {value!r}.")
    return int(value)


def _finite(name: str, value: Any) -> float:
    try:
        number = float(value.replace("−", "-") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        number = math.nan
    if isinstance(value, bool) or not math.isfinite(number):
        raise SettingsError(
            f"--{name} takes finite numbers, and {value!r} is not one. "
            "Use a decimal point, and spaces between several: 0.5 0.87"
        )
    return number + 0.0


def _numbers(name: str, values: Any, most: int) -> tuple[float, ...]:
    numbers = tuple(sorted({_finite(name, value) for value in _several(values)}))
    if not 1 <= len(numbers) <= most:
        raise SettingsError(f"--{name} takes 1 to {most} values, not {len(numbers)}.")
    return numbers


def _deltas(values: Any) -> tuple[float, ...]:
    deltas = _numbers("delta", values, MOST_DELTAS)
    if abs(largest := max(deltas, key=abs)) > LARGEST_DELTA:
        raise SettingsError(
            f"--delta {largest:g} is past the limit of ±{LARGEST_DELTA:g}. "
            "It is a change in °C (or K), not a temperature."
        )
    return deltas


def _quantiles(values: Any) -> tuple[float, ...]:
    levels = _numbers("quantiles", values, MOST_QUANTILES)
    if levels[0] < 0.001 or levels[-1] > 0.999:
        raise SettingsError("--quantiles lie from 0.001 to 0.999: write 0.87 for the 87th centile.")
    return levels


def _covariates(values: Any) -> tuple[str, ...]:
    names = dict.fromkeys(" ".join(map(str, _several(values))).lower().replace(",", " ").split())
    if unknown := [name for name in names if name not in COVARIATES]:
        raise SettingsError(
            f"Unknown covariate {unknown[0]!r}. Choose from {', '.join(COVARIATES)}."
        )
    return tuple(name for name in names if name not in TEMPERATURES)


def _plain(value: Any) -> Any:
    if isinstance(value, Pollutant):
        return value.to_mapping()
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, str | os.PathLike | Season):
        return without_passwords(str(value))
    return value if value is None or isinstance(value, Real) else type(value).__name__


def without_passwords(text: str) -> str:
    """Text in which addresses have lost any user name and password.

    >>> without_passwords("https://me:secret@example.org/aqs")
    'https://example.org/aqs'
    """
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
