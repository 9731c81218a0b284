"""Everything that defines a study, declared once and checked at the door.

Each field of :class:`Settings` is also a flag, a key of the TOML file, and a line of its docstring.
"""

from __future__ import annotations

import difflib
import inspect
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_pipeline import COVARIATES, POLLUTANTS, Pollutant, Season, Sources, get_pollutant
from data_pipeline.covariates import TEMPERATURES
from data_pipeline.day_end import DAY_ENDS
from data_pipeline.errors import DataError, SettingsError
from data_pipeline.hourly.rules import CLOCKS, HOUR_STAMPS, utc_offset
from data_pipeline.sources import as_tuple, without_secrets
from ozone.pathways import ASSESSED, Future, futures, parse_pathways
from ozone.recipes import RECIPES

if TYPE_CHECKING:
    from pandas import DataFrame

ALIASES = {"aqs": "monitors", "gridmet": "weather"}
FIRST_YEAR = 1900
LAST_YEAR = 2199
MOST_DELTAS = 20
LARGEST_DELTA = 30.0
MOST_QUANTILES = 19
DEMO_YEAR = 2025
DEMO_TRAIN_YEARS = 5
TRAIN_YEARS = 10

CMIP6 = "cmip6"
KEYWORDS = (("weights", "census"), ("warming", CMIP6))
"""The settings that take a file or else a word, each with that word."""
AREA_KINDS = {"metro": "metropolitan area", "nonattainment": "nonattainment area"}

# The headings of `--help`.
STUDY = "study"
INPUTS = "inputs"
READING = "settling what a file means"
WARMING = "a future, or a pattern of warming"
FITTING = "fitting"
OUTPUTS = "outputs"
COMPUTING = "computing"


def parse_years(years: Any) -> tuple[int, ...]:
    """Years from text such as ``"2015-2019,2021"``, or from numbers."""
    text = " ".join(_texts(years))
    spans = re.sub(r"\s*[-–:]\s*", "-", text).strip(", ")
    years_read: set[int] = set()
    for part in re.split(r"[,;\s]+", spans):
        span = re.fullmatch(r"(\d{4})(?:-(\d{4}))?", part)
        first, last = map(int, span.groups(span[1])) if span else (0, 0)
        if not FIRST_YEAR <= first <= last <= LAST_YEAR:
            raise SettingsError(
                f"Cannot read the years {text!r}. Write them like 2015-2024 or 2017,2019."
            )
        years_read.update(range(first, last + 1))
    return tuple(sorted(years_read))


def parse_columns(values: Any) -> dict[str, str]:
    """Headings by role, from a mapping or from text such as ``"value=MDA8"``."""
    if isinstance(values, Mapping):
        values = [f"{role}={heading}" for role, heading in values.items()]
    columns: dict[str, str] = {}
    for text in _texts(values):
        role, _, heading = map(str.strip, text.partition("="))
        if not role or not heading:
            raise SettingsError(f"--column takes ROLE=NAME, such as value=MDA8, not {text!r}.")
        if columns.setdefault(role, heading) != heading:
            raise SettingsError(f"--column gives {role} two headings. Keep one.")
    return columns


def named_area(region: Iterable[str]) -> tuple[str, str] | None:
    """The kind and the name, if a region is given as one of `AREA_KINDS`.

    >>> named_area(["Metro:", "New", "York"]), named_area(["Ohio"])
    (('metro', 'New York'), None)
    """
    kind, colon, name = " ".join(region).partition(":")
    kind = kind.strip().lower()
    return (kind, name.strip()) if colon and kind in AREA_KINDS else None


def flag(name: str) -> str:
    """A setting as it is typed on the command line."""
    return "--" + name.replace("_", "-")


def by_field(given: Mapping[str, Any], source: object = "Settings") -> dict[str, Any]:
    """Settings under their fields' names. ``source`` is named if one is unknown."""
    values: dict[str, Any] = {}
    for key, value in given.items():
        name = ALIASES.get(key, key)
        if name not in FIELDS:
            close = difflib.get_close_matches(key.lower(), [*FIELDS, *ALIASES], n=1)
            advice = f"Did you mean {close[0]}?" if close else f"Use only: {', '.join(FIELDS)}."
            raise SettingsError(f"{source} has the unknown setting {key!r}. {advice}")
        if name not in values or not as_tuple(values[name]):
            values[name] = value
        elif as_tuple(value):
            alias = next(alias for alias in ALIASES if ALIASES[alias] == name)
            raise SettingsError(f"--{name} and --{alias} are one setting. Give one of them.")
    return values


def _several(values: Any) -> tuple[Any, ...]:
    if values is None:
        return ()
    is_many = isinstance(values, Iterable) and not isinstance(values, str)
    return tuple(values) if is_many else (values,)


def _texts(values: Any) -> tuple[str, ...]:
    return tuple(map(str, _several(values)))


def _words(values: Any) -> list[str]:
    return " ".join(_texts(values)).replace(",", " ").split()


def _whole(name: str, low: int, high: int, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise SettingsError(f"--{name} must be a whole number from {low} to {high}, not {value!r}.")
    return int(value)


def _finite(name: str, value: Any) -> float:
    try:
        number = float(str(value).replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise SettingsError(
            f"--{name} takes finite numbers, and {value!r} is not one. "
            "Use a decimal point, and spaces between several: 0.5 0.87"
        )
    return float(f"{number:.12g}") + 0.0  # numpy.linspace's 0.30000000000000004 is 0.3


def _positive(name: str, value: Any) -> float:
    number = _finite(name, value)
    if number <= 0:
        raise SettingsError(f"--{name} must be above zero.")
    return number


def _ascending(name: str, values: Any, most: int) -> tuple[float, ...]:
    numbers = tuple(sorted({_finite(name, value) for value in _several(values)}))
    if not 1 <= len(numbers) <= most:
        raise SettingsError(f"--{name} takes 1 to {most} values, not {len(numbers)}.")
    return numbers


def _deltas(values: Any) -> tuple[float, ...]:
    deltas = _ascending("delta", values, MOST_DELTAS)
    largest = max(deltas, key=abs)
    if abs(largest) > LARGEST_DELTA:
        raise SettingsError(
            f"--delta {largest:g} is past the limit of ±{LARGEST_DELTA:g}. "
            "It is a change in °C (or K), not a temperature."
        )
    return deltas


def _quantiles(values: Any) -> tuple[float, ...]:
    levels = _ascending("quantiles", values, MOST_QUANTILES)
    if levels[0] < 0.001 or levels[-1] > 0.999:
        raise SettingsError("--quantiles lie from 0.001 to 0.999: write 0.87 for the 87th centile.")
    return levels


def _covariates(values: Any) -> tuple[str, ...]:
    """gridMET's names in lower case. Any other is a column of the user's tables, as typed."""
    names = []
    for text in ",".join(_texts(values)).split(","):
        words = text.lower().split()
        names += words if set(words) <= set(COVARIATES) else [text.strip()]
    return tuple(name for name in dict.fromkeys(names) if name not in TEMPERATURES)


def _months(values: Any) -> tuple[int, ...]:
    """Months in the order given, from numbers, names and spans such as ``"10-9"``."""
    spans = _words(values)
    try:
        months = tuple(month for span in spans for month in Season.parse(span).months)
    except DataError:
        months = ()
    if len(set(months)) < max(len(months), len(spans)):
        raise SettingsError("--warming-months takes each month once, as in 1-12, 10-9 or 6 7 8.")
    return months


def _warming(values: Any) -> tuple[Any, ...]:
    sources = as_tuple(values)
    if CMIP6 not in (source.lower() for source in sources if isinstance(source, str)):
        return sources
    if len(sources) > 1:
        raise SettingsError(f"--warming takes {CMIP6} or your own files, and not both.")
    return (CMIP6,)


def _pathways(values: Any) -> tuple[str, ...]:
    return parse_pathways(_words(values))


def _position(values: Any) -> tuple[float, ...]:
    numbers = tuple(_finite("position", word) for word in _words(values))
    if len(numbers) != 2 or abs(numbers[0]) > 90 or abs(numbers[1]) > 180:
        raise SettingsError("--position takes a latitude and then a longitude: 40.736 -111.872")
    return numbers


def _pollutant(value: Any) -> Pollutant:
    return Pollutant.from_mapping(value) if isinstance(value, Mapping) else get_pollutant(value)


def _for_json(value: Any) -> Any:
    if isinstance(value, Pollutant):
        return value.to_mapping()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple | list):
        return [_for_json(item) for item in value]
    if isinstance(value, str | os.PathLike | Season):
        return without_secrets(str(value))
    return value if value is None or isinstance(value, Real) else type(value).__name__


def _setting(
    group: str,
    meaning: str,
    parse: Callable[[Any], Any] | None = None,
    default: Any = None,
    **argument: Any,
) -> Any:
    """A field. ``parse`` checks a value and gives it its type; ``argument`` is for argparse."""
    about = {"group": group, "parse": parse, "argument": {"help": meaning, **argument}}
    return field(default=default, metadata=about, hash=parse is not parse_columns)


def _list(group: str, meaning: str, parse: Callable, metavar: str, default: Any = ()) -> Any:
    return _setting(group, meaning, parse, default, nargs="+", metavar=metavar)


def _count(group: str, meaning: str, name: str, low: int, high: int, default: Any = None) -> Any:
    parse = partial(_whole, name, low, high)
    return _setting(group, meaning, parse, default, type=int, metavar="N")


def _switch(group: str, meaning: str) -> Any:
    return _setting(group, meaning, default=False, action="store_true")


@dataclass(frozen=True, init=False)
class Settings:
    """What a study is: its data, its warming, its fit and its outputs.

    Give each setting by name, as on the command line with ``_`` for ``-``, or as the Python object
    itself. Afterwards each has the type below. ``aqs`` and ``gridmet`` are other names for
    ``monitors`` and ``weather``, which also take DataFrames.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> ozone.Settings(year=2014, train_years="2005-2007,2010", delta=1).train_years
    (2005, 2006, 2007, 2010)
    """

    year: int = _count(STUDY, "the year whose season is warmed", "year", FIRST_YEAR, LAST_YEAR)
    delta: tuple[float, ...] = _list(
        STUDY, "warming in °C, such as 0.5 1.0 (default: 1.0)", _deltas, "C", (1.0,)
    )
    train_years: tuple[int, ...] = _list(
        STUDY,
        "2015-2024 or 2017,2019 (default: the ten years before --year)",
        parse_years,
        "YEARS",
        None,
    )
    pollutant: Pollutant = _setting(
        STUDY, f"{', '.join(POLLUTANTS)}, or a TOML file", _pollutant, "ozone", metavar="NAME"
    )
    season: Season = _setting(
        STUDY, "first and last month, such as 5-9 or 11-2", Season.parse, metavar="MONTHS"
    )
    region: tuple[str, ...] = _list(
        STUDY,
        "states, county codes, metro:NAME, nonattainment:NAME, a box as W,S,E,N, or polygons",
        _texts,
        "REGION",
    )
    quantiles: tuple[float, ...] = _list(
        STUDY,
        "levels to map (default: 0.1 0.3 0.5 0.87)",
        _quantiles,
        "LEVEL",
        (0.1, 0.3, 0.5, 0.87),
    )
    covariates: tuple[str, ...] = _list(
        STUDY, "gridMET variables, or columns of your tables, to hold fixed", _covariates, "NAME"
    )
    humidity: str = _setting(
        STUDY,
        "auto (default) adds the humidity scenarios where the weather has humidity",
        default="auto",
        choices=("auto", "off"),
    )
    demo: bool = _switch(STUDY, "make small synthetic inputs; needs no network")

    monitors: tuple[str | Path | DataFrame, ...] = _list(
        INPUTS,
        "files, folders or a base URL (default: $OZONE_AQS, else EPA's server)",
        as_tuple,
        "SOURCE",
    )
    weather: tuple[str | Path | DataFrame, ...] = _list(
        INPUTS,
        "files, folders or a base URL (default: $OZONE_GRIDMET, else gridMET's server)",
        as_tuple,
        "SOURCE",
    )
    cache: str | Path | None = _setting(
        INPUTS, "for downloads and fits (default: $OZONE_CACHE, else your own)", metavar="DIR"
    )
    offline: bool = _switch(INPUTS, "use only what is in the cache")
    refresh: bool = _switch(INPUTS, "download revised files again")
    events: str = _setting(
        INPUTS, "days with an exceptional event", default="keep", choices=("keep", "drop-flagged")
    )
    exclude: str | Path | DataFrame | None = _setting(
        INPUTS, "a table of sites and dates to leave out", metavar="FILE"
    )
    station_km: float | None = _setting(
        INPUTS,
        "how far a weather station reaches, in km (default: 50)",
        partial(_positive, "station-km"),
        metavar="KM",
    )
    implausible: str = _setting(
        INPUTS,
        "what to do about data that would spoil the map, such as a year in other units",
        default="stop",
        choices=("stop", "warn"),
    )

    column: Mapping[str, str] = _setting(
        READING,
        "which column plays a role, such as value=MDA8 tmmx=TMAX or fips=GEOID",
        parse_columns,
        (),
        nargs="+",
        action="extend",
        metavar="ROLE=NAME",
    )
    date_order: str | None = _setting(
        READING, "whether the month or the day comes first", choices=("mdy", "dmy")
    )
    unit: str | None = _setting(
        READING, "of the values in your own monitor table, such as ppm or ug/m3"
    )
    weather_unit: str | None = _setting(
        READING, "of temperatures in your weather: C, F or K", metavar="UNIT"
    )
    weather_day_ends: str | None = _setting(
        READING,
        "where your weather does not say; morning moves each high to the day before",
        choices=DAY_ENDS,
    )
    utc_offset: int | None = _setting(
        READING,
        "of your sites' standard time, such as -6, for hourly times in UTC or with an offset",
        utc_offset,
        metavar="HOURS",
    )
    clock: str | None = _setting(
        READING,
        "of hourly times that name no zone; daylight follows daylight saving (default: standard)",
        choices=CLOCKS,
    )
    hour_stamps: str | None = _setting(
        READING,
        "which side of its hour each time is, where a table does not show it (default: start)",
        choices=HOUR_STAMPS,
    )
    position: tuple[float, float] | None = _setting(
        READING,
        "of the one site of a table without any, in degrees",
        _position,
        nargs=2,
        metavar=("LAT", "LON"),
    )

    pathway: tuple[str, ...] = _list(
        WARMING,
        f"any of {', '.join(ASSESSED)}; with --warming-future, sets --warming {CMIP6} and --delta",
        _pathways,
        "SSP",
    )
    warming: tuple[str | Path, ...] = _list(
        WARMING,
        f"{CMIP6}, for which --delta is global warming; or a field of change or a projection, "
        "which --delta scales",
        _warming,
        "FILE",
    )
    warming_baseline: tuple[int, ...] | None = _setting(
        WARMING, "a projection's baseline, such as 1995-2014", parse_years, metavar="YEARS"
    )
    warming_future: tuple[int, ...] | None = _setting(
        WARMING,
        "the future years of a pathway or a projection, such as 2041-2060",
        parse_years,
        metavar="YEARS",
    )
    warming_models: tuple[str, ...] = _list(
        WARMING, "the climate models to use, as the files or their names give them", _words, "NAME"
    )
    warming_variable: tuple[str, ...] = _list(
        WARMING, "one for both temperatures, or the high's and the low's", _texts, "NAME"
    )
    warming_unit: str | None = _setting(
        WARMING, "C, F or K, where the file does not say", metavar="UNIT"
    )
    warming_layer: tuple[str, ...] = _list(
        WARMING, "which of several layers to use", _texts, "LABEL"
    )
    warming_months: tuple[int, ...] = _list(
        WARMING,
        "the month of each layer in order, such as 1-12, where the file does not say",
        _months,
        "MONTHS",
    )

    recipe: str = _setting(
        FITTING,
        "ours (default), or the paper's, which takes hours",
        default="default",
        choices=RECIPES,
    )
    epochs: int | None = _count(FITTING, "passes over the training rows", "epochs", 1, 100_000)
    refits: int | None = _count(
        FITTING,
        "refits for the intervals; 0 skips them (default: one a year; paper recipe: 0)",
        "refits",
        0,
        100,
    )
    seed: int = _count(FITTING, "of the random numbers (default: 0)", "seed", 0, 2**32 - 1, 0)

    out: str | Path | None = _setting(
        OUTPUTS,
        "the folder for the results (default: POLLUTANT-YEAR, then any region and future)",
        metavar="DIR",
    )
    standard: float | None = _setting(
        OUTPUTS,
        "count days above this value, in the pollutant's unit",
        partial(_positive, "standard"),
        metavar="VALUE",
    )
    polygons: str | Path | None = _setting(
        OUTPUTS, "also tabulate your own areas: a GeoPackage, GeoJSON or shapefile", metavar="FILE"
    )
    weights: str | Path | None = _setting(
        OUTPUTS, "the population: census, a table by county, or a raster", metavar="FILE"
    )

    workers: int | None = _count(
        COMPUTING, "local processes (default: fit cores and memory)", "workers", 1, 1024
    )
    scheduler: str | None = _setting(
        COMPUTING, "use this running Dask scheduler", metavar="ADDRESS"
    )
    device: str = _setting(
        COMPUTING,
        "auto takes a GPU where there is one",
        default="auto",
        choices=("auto", "cpu", "cuda"),
    )

    def __init__(self, **given: Any) -> None:
        given = by_field(given)
        values = {name: parse_setting(name, given.get(name)) for name in FIELDS}
        left_out = [name for name in DERIVED_FIELDS if values[name] is None]
        if values["year"] is None and not values["demo"]:
            raise SettingsError("Give --year, the season whose temperatures are warmed, or --demo.")
        year = values["year"] = values["year"] or DEMO_YEAR
        count = DEMO_TRAIN_YEARS if values["demo"] else TRAIN_YEARS
        values["train_years"] = values["train_years"] or parse_years(range(year - count, year))
        values["season"] = values["season"] or values["pollutant"].season
        if values["pathway"]:
            values["warming"] = values["warming"] or (CMIP6,)
        vars(self).update(values, _left_out=left_out)
        self._check_warming()
        if self.pathway:
            deltas = _deltas([future.delta for future in self.futures])
            if given.get("delta") is not None and self.delta != deltas:
                raise SettingsError("--pathway sets --delta. Give one or the other.")
            vars(self)["delta"] = deltas

        has_sources = bool(self.sources.monitors + self.sources.weather)
        unknown = [name for name in self.covariates if name not in COVARIATES]
        if unknown and not has_sources:
            raise SettingsError(
                f"Unknown covariate {unknown[0]!r}. Choose from {', '.join(COVARIATES)}, or pass "
                "the table that has such a column with --monitors or --weather."
            )
        if self.demo and (has_sources or self.covariates):
            raise SettingsError(
                "--demo makes its own data: drop --monitors, --weather and --covariates."
            )
        if self.refits == 1:
            raise SettingsError("One refit gives no interval. Use --refits 0, or 2 or more.")

    def _check_warming(self) -> None:
        """Refuse a flag that the source of the warming would ignore."""
        if self.pathway and not self.is_cmip6:
            raise SettingsError(
                "--pathway scales the CMIP6 patterns, and your own --warming files have their own "
                "warming. Give one or the other. --warming-layer chooses a pathway within a file."
            )
        if self.warming_future and not self.pathway and not self.warming_files:
            raise SettingsError(
                "--warming-future needs --pathway, such as ssp245, or a file from --warming."
            )
        given = [name for name in FIELDS if name.startswith("warming_") and getattr(self, name)]
        if self.is_cmip6:
            given = [name for name in given if name not in ("warming_future", "warming_models")]
        if given and not self.warming_files:
            raise SettingsError(f"{flag(given[0])} needs a file from --warming.")

    @property
    def aqs(self) -> tuple[str | Path | DataFrame, ...]:
        """Another name for ``monitors``."""
        return self.monitors

    @property
    def gridmet(self) -> tuple[str | Path | DataFrame, ...]:
        """Another name for ``weather``."""
        return self.weather

    @property
    def warming_files(self) -> list[Path]:
        """The user's own files of ``warming``."""
        return [] if self.is_cmip6 else [Path(path).expanduser() for path in self.warming]

    @property
    def is_cmip6(self) -> bool:
        """Whether Δ is global warming, which scales the CMIP6 models' patterns."""
        return self.warming == (CMIP6,)

    @property
    def futures(self) -> list[Future]:
        """Each ``pathway`` with its ``period`` and its ``delta``, in the order given."""
        return futures(self.pathway, self.warming_future, self.train_years)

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
        """Where the inputs come from, and where downloads are kept."""
        return Sources(self.monitors, self.weather, self.cache, self.offline, self.refresh)

    @property
    def variables(self) -> tuple[str, ...]:
        """The two temperatures, then the covariates that a shift holds fixed."""
        return (*TEMPERATURES, *self.covariates)

    @property
    def folder(self) -> Path:
        """Where a run writes. By default a demo, each region and each future has its own folder."""
        if self.out:
            return Path(self.out).expanduser()
        words = [self.pollutant.name, "demo" if self.demo else str(self.year)]
        if area := named_area(self.region):
            words += re.findall(r"\w+", " ".join(area).lower())
        elif self.region:
            from maps import Region

            words += Region.parse(self.region).keywords
        if self.futures:
            words += [*self.pathway, self.futures[0].period]
        elif self.is_cmip6:
            words.append(CMIP6)
        return Path("-".join(words))

    @property
    def requested(self) -> dict[str, Any]:
        """The settings whose default follows from others, as they were given: None if left out."""
        values = {name: _for_json(getattr(self, name)) for name in DERIVED_FIELDS}
        return values | dict.fromkeys(vars(self)["_left_out"])

    def to_record(self) -> dict[str, Any]:
        """Give the settings as ``run.json`` holds them.

        Returns
        -------
        dict
            Plain values by name. An address has lost its password, and a DataFrame is only named.

        Examples
        --------
        >>> ozone.Settings(year=2025, season="June-August").to_record()["season"]
        '6-8'
        """
        return {name: _for_json(getattr(self, name)) for name in FIELDS}


FIELDS = {setting.name: setting for setting in fields(Settings)}
DERIVED_FIELDS = ("train_years", "season", "refits")
"""The settings whose default follows from others."""
MACHINE_FIELDS = ("out", "cache", "offline", "refresh", "workers", "scheduler")
"""Those that leave the numbers alone."""
PATH_FIELDS = [
    name
    for name, setting in FIELDS.items()
    if setting.metadata["argument"].get("metavar") in ("FILE", "DIR", "SOURCE")
]
"""Those that may name files or folders."""

Settings.__doc__ = inspect.cleandoc(str(Settings.__doc__)).replace(
    "{parameters}",
    "\n".join(
        f"{name} : {setting.type}\n    {setting.metadata['argument']['help']}"
        for name, setting in FIELDS.items()
    ),
)


def parse_setting(name: str, value: Any) -> Any:
    """One setting, checked and typed. None stands for its default."""
    about = FIELDS[name].metadata
    default = FIELDS[name].default
    if value is None:
        value = default
    choices = (True, False) if default is False else about["argument"].get("choices")
    if choices and value not in (None, *choices):
        shown = ", ".join(map(str, choices)).lower()
        raise SettingsError(f"{flag(name)} is one of {shown}, not {value!r}.")
    return about["parse"](value) if about["parse"] and value is not None else value
