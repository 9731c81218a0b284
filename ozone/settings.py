"""Everything that defines a study, checked at the door. Each field is also a flag."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from data_pipeline import (
    COVARIATES,
    POLLUTANTS,
    DataError,
    Pollutant,
    Season,
    Sources,
    get_pollutant,
)
from data_pipeline.covariates import TEMPERATURES
from data_pipeline.day_end import DAY_ENDS
from data_pipeline.errors import SettingsError
from data_pipeline.sources import as_tuple, without_secrets
from ozone.cluster import DEVICES
from ozone.recipes import RECIPES

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | Path | pd.DataFrame"
UNSET: Any = None  # a field that is always filled in from the others
GENERAL_NAMES = {"monitors": "aqs", "weather": "gridmet"}
HUMIDITY_CHOICES = ("auto", "off")
IMPLAUSIBLE_CHOICES = ("stop", "warn")
YEARS = (1900, 2199)
MOST_DELTAS, LARGEST_DELTA = 20, 30.0
MOST_QUANTILES, MOST_REFITS = 19, 100
DEMO_YEAR, DEMO_TRAIN_YEARS, TRAIN_YEARS = 2025, 5, 10
DERIVED_FIELDS = ("train_years", "season", "refits")
SOURCE_FIELDS = ("aqs", "gridmet", "monitors", "weather", "warming")
PATH_FIELDS = (*SOURCE_FIELDS, "out", "cache", "exclude", "polygons", "weights")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A study. Values are given as on the command line, or as the Python objects themselves.

    Afterwards each field has the type that it declares. ``monitors`` and ``weather`` are the
    general names of ``aqs`` and ``gridmet``, and are moved there.

    >>> Settings(year=2014, train_years="2005-2007,2010", delta=1).train_years
    (2005, 2006, 2007, 2010)
    """

    year: int = UNSET
    delta: tuple[float, ...] = (1.0,)
    train_years: tuple[int, ...] = UNSET
    pollutant: Pollutant = POLLUTANTS["ozone"]
    season: Season = UNSET
    region: tuple[str, ...] = ()
    quantiles: tuple[float, ...] = (0.1, 0.3, 0.5, 0.87)
    covariates: tuple[str, ...] = ()
    humidity: str = "auto"
    standard: float | None = None
    warming: str | Path | tuple[str | Path, ...] | None = None
    warming_baseline: tuple[int, ...] | None = None
    warming_future: tuple[int, ...] | None = None
    warming_variable: tuple[str, ...] = ()
    warming_unit: str | None = None
    warming_layer: tuple[str, ...] = ()
    warming_months: tuple[int, ...] = ()
    polygons: str | Path | None = None
    weights: str | Path | None = None
    aqs: tuple[Source, ...] = ()
    gridmet: tuple[Source, ...] = ()
    monitors: tuple[Source, ...] = ()
    weather: tuple[Source, ...] = ()
    column: Mapping[str, str] = field(default_factory=dict, hash=False)
    position: tuple[float, float] | None = None
    station_km: float | None = None
    weather_unit: str | None = None
    weather_day_ends: str | None = None
    implausible: str = "stop"
    cache: str | Path | None = None
    offline: bool = False
    refresh: bool = False
    events: str = "keep"
    exclude: Source | None = None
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
        self._set(_left_out=[name for name in DERIVED_FIELDS if getattr(self, name) is None])
        self._check_choices()
        self._check_counts()
        self._check_reading()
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
            covariates=_covariates(
                self.covariates, own_tables=bool(self.sources.aqs + self.sources.gridmet)
            ),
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
        choices: dict[str, Any] = {
            "recipe": RECIPES,
            "device": DEVICES,
            "humidity": HUMIDITY_CHOICES,
            "implausible": IMPLAUSIBLE_CHOICES,
        }
        for name, options in (choices | switches).items():
            if getattr(self, name) not in tuple(options):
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

    def _check_reading(self) -> None:
        """The flags that say where the inputs are, and settle how they are read."""
        for general, name in GENERAL_NAMES.items():
            given = [found for key in (general, name) if (found := as_tuple(getattr(self, key)))]
            if len(given) > 1:
                raise SettingsError(f"--{general} and --{name} are one setting. Give one of them.")
            self._set(**{general: (), name: given[0] if given else ()})
        for name in ("warming_baseline", "warming_future"):
            if getattr(self, name) is not None:
                self._set(**{name: parse_years(getattr(self, name))})
        files = as_tuple(self.warming)
        self._set(
            warming=files if len(files) > 1 else next(iter(files), None),
            warming_variable=tuple(map(str, _several(self.warming_variable))),
            warming_layer=tuple(map(str, _several(self.warming_layer))),
            warming_months=_months(self.warming_months),
            column=parse_columns(self.column),
            position=None if self.position is None else _position(self.position),
        )
        for name in (f.name for f in fields(self) if f.name.startswith("warming_")):
            if getattr(self, name) and not self.warming:
                raise SettingsError(f"--{name.replace('_', '-')} needs a file from --warming.")
        if self.weather_day_ends not in (None, *DAY_ENDS):
            raise SettingsError(
                f"--weather-day-ends is morning or midnight, not {self.weather_day_ends!r}."
            )
        if self.station_km is not None:
            self._set(station_km=_finite("station-km", self.station_km))
        if self.station_km is not None and self.station_km <= 0:
            raise SettingsError("--station-km must be above zero.")

    @property
    def warming_files(self) -> list[Path]:
        return [Path(path).expanduser() for path in as_tuple(self.warming)]

    @property
    def daily_standard(self) -> float:
        """The value above which days are counted: ``standard``, or else the pollutant's."""
        return self.standard or self.pollutant.standard

    @property
    def least_exceedance(self) -> float:
        """The least value that is above the standard once rounded as its regulation says."""
        return self.pollutant.least_exceedance(self.standard)

    @property
    def sources(self) -> Sources:
        return Sources(self.aqs, self.gridmet, self.cache, self.offline, self.refresh)

    @property
    def variables(self) -> tuple[str, ...]:
        """The two temperatures, then the covariates that a shift holds fixed."""
        return (*TEMPERATURES, *self.covariates)

    @property
    def folder(self) -> Path:
        """Where a run writes. By default a demo, and each region, has a folder of its own."""
        if self.out:
            return Path(self.out).expanduser()
        words = [self.pollutant.name, "demo" if self.demo else str(self.year)]
        if self.region:
            from maps import Region

            words += Region.parse(self.region).keywords
        return Path("-".join(words))

    def requested(self) -> dict[str, Any]:
        """The settings whose default follows from others, as they were given: None if left out."""
        values = {name: _plain(getattr(self, name)) for name in DERIVED_FIELDS}
        return values | dict.fromkeys(vars(self)["_left_out"])

    def to_record(self) -> dict[str, Any]:
        """Plain values for ``run.json``."""
        return {f.name: _plain(getattr(self, f.name)) for f in fields(self)}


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


def _months(values: Any) -> tuple[int, ...]:
    """Months in the order given, from numbers, names and spans such as ``"10-9"``."""
    spans = " ".join(map(str, _several(values))).replace(",", " ").split()
    try:
        months = tuple(month for span in spans for month in Season.parse(span).months)
    except DataError:
        months = ()
    if len(set(months)) < max(len(months), len(spans)):
        raise SettingsError("--warming-months takes each month once, as in 1-12, 10-9 or 6 7 8.")
    return months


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
        number = float(str(value).replace("−", "-"))
    except (TypeError, ValueError):
        number = math.nan
    if isinstance(value, bool) or not math.isfinite(number):
        raise SettingsError(
            f"--{name} takes finite numbers, and {value!r} is not one. "
            "Use a decimal point, and spaces between several: 0.5 0.87"
        )
    return float(f"{number:.12g}") + 0.0  # numpy.linspace's 0.30000000000000004 is 0.3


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


def _covariates(values: Any, own_tables: bool) -> tuple[str, ...]:
    """gridMET's names in lower case. Any other is a column of the user's tables, as typed."""
    names = []
    for text in ",".join(map(str, _several(values))).split(","):
        words = text.lower().split()
        names += words if set(words) <= set(COVARIATES) else [text.strip()]
    if not own_tables and (unknown := [name for name in names if name not in COVARIATES]):
        raise SettingsError(
            f"Unknown covariate {unknown[0]!r}. Choose from {', '.join(COVARIATES)}, or pass "
            "the table that has such a column with --monitors or --weather."
        )
    return tuple(name for name in dict.fromkeys(names) if name not in TEMPERATURES)


def parse_columns(values: Any) -> dict[str, str]:
    """Headings by role, from a mapping or from text such as ``"value=MDA8"``."""
    texts = (
        map("{0[0]}={0[1]}".format, values.items())
        if isinstance(values, Mapping)
        else _several(values)
    )
    columns: dict[str, str] = {}
    for text in texts:
        role, _, heading = (part.strip() for part in str(text).partition("="))
        if not role or not heading:
            raise SettingsError(f"--column takes ROLE=NAME, such as value=MDA8, not {text!r}.")
        if columns.setdefault(role, heading) != heading:
            raise SettingsError(f"--column gives {role} two headings. Keep one.")
    return columns


def _position(values: Any) -> tuple[float, float]:
    words = " ".join(map(str, _several(values))).replace(",", " ").split()
    numbers = [_finite("position", word) for word in words]
    if len(numbers) != 2 or abs(numbers[0]) > 90 or abs(numbers[1]) > 180:
        raise SettingsError("--position takes a latitude and then a longitude: 40.736 -111.872")
    return numbers[0], numbers[1]


def _plain(value: Any) -> Any:
    if isinstance(value, Pollutant):
        return value.to_mapping()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, str | os.PathLike | Season):
        return without_secrets(str(value))
    return value if value is None or isinstance(value, Real) else type(value).__name__
