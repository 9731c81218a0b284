"""The flags that ``run``, ``fetch`` and ``evaluate`` share, and the settings that they make.

Reading settings, or one pollutant, from TOML.
"""

import argparse
import difflib
import re
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any

from data_pipeline import POLLUTANTS
from data_pipeline.day_end import DAY_ENDS
from data_pipeline.errors import SettingsError
from ozone.cluster import add_cluster_arguments
from ozone.recipes import RECIPES
from ozone.settings import (
    GENERAL_NAMES,
    HUMIDITY_CHOICES,
    IMPLAUSIBLE_CHOICES,
    PATH_FIELDS,
    SOURCE_FIELDS,
    Settings,
)


def read_settings(path: Path) -> dict[str, Any]:
    """Arguments for :class:`Settings`. Keys are the flags; paths are relative to the file."""
    values = {key.replace("-", "_"): value for key, value in _read_toml(path).items()}
    known = [field.name for field in fields(Settings)]
    for key in values:
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, n=1)
            advice = f"Did you mean {close[0]}?" if close else f"Use only: {', '.join(known)}."
            raise SettingsError(f"{path} has the unknown setting {key!r}. {advice}")
    for key in set(values) & set(PATH_FIELDS):
        values[key] = _beside(path, key, values[key])
    for key in ("region", "pollutant"):
        if isinstance(values.get(key), str) and (path.parent / values[key]).is_file():
            values[key] = _beside(path, key, values[key])
    return values


def read_pollutant(path: Path) -> Any:
    """A pollutant's keys, from the top of a file or from its ``[pollutant]`` table."""
    values = _read_toml(path)
    if "pollutant" in values and len(values) > 1:
        raise SettingsError(f"{path} holds other settings too. Pass it as --config {path}.")
    return values.get("pollutant", values)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, as in "
            "season = \"5-9\", and a Windows path single ones, as in aqs = 'C:\\data'."
        ) from error


def _beside(path: Path, key: str, value: Any) -> Any:
    if isinstance(value, list) and key in SOURCE_FIELDS:
        return [_beside(path, key, item) for item in value]
    if not isinstance(value, str):
        raise SettingsError(f"In {path}, {key} must be a path in quotes, not {value!r}.")
    is_path = "://" not in value and (key, value) != ("weights", "census")
    return str(path.parent / Path(value).expanduser()) if is_path else value


def add_study_arguments(parser: argparse.ArgumentParser) -> None:
    """Add a flag for every field of :class:`Settings`. None has a default of its own."""
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf|nan)")  # --region -85,38,-80,42
    _add_study(parser.add_argument_group("study"))
    _add_inputs(parser.add_argument_group("inputs"))
    add_reading_arguments(parser)
    _add_warming(parser.add_argument_group("a pattern of warming"))
    _add_fitting(parser.add_argument_group("fitting"))
    _add_outputs(parser.add_argument_group("outputs"))
    add_cluster_arguments(parser)
    parser.set_defaults(**dict.fromkeys(field.name for field in fields(Settings)))


def settings_from(arguments: argparse.Namespace) -> Settings:
    return Settings(**given_settings(arguments))


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The settings file's values, overridden by any flag that was given."""
    values = read_settings(arguments.config) if arguments.config else {}
    flags = {field.name: getattr(arguments, field.name) for field in fields(Settings)}
    for general, name in GENERAL_NAMES.items():
        if flags[name] is not None:
            values.pop(general, None)
    values |= {name: value for name, value in flags.items() if value is not None}
    if str(values.get("pollutant")).lower().endswith(".toml"):
        values["pollutant"] = read_pollutant(Path(values["pollutant"]))
    return values


def _add_study(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--year", type=int, help="the season whose temperatures are warmed")
    add("--delta", nargs="+", metavar="C", help="shifts in °C, such as 0.5 1.0 (default: 1.0)")
    add(
        "--train-years",
        nargs="+",
        metavar="YEARS",
        help="2015-2024 or 2017,2019 (default: the ten years before --year)",
    )
    add("--pollutant", metavar="NAME", help=f"{', '.join(POLLUTANTS)}, or a TOML file")
    add("--season", metavar="MONTHS", help="first and last month, such as 5-9 or 11-2")
    add("--region", nargs="+", help="states, a box as W,S,E,N, or a polygon file")
    add("--quantiles", nargs="+", metavar="LEVEL", help="default: 0.1 0.3 0.5 0.87")
    add(
        "--covariates",
        nargs="+",
        metavar="NAME",
        help="gridMET variables, or columns of your tables, to hold fixed",
    )
    add(
        "--humidity",
        choices=HUMIDITY_CHOICES,
        help="auto (default) adds the humidity scenarios where sph is to be had",
    )
    add("--config", type=Path, metavar="FILE", help="a TOML file of these flags")
    add("--demo", action="store_true", help="make small synthetic inputs; needs no network")


def _add_inputs(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    sources = "files, folders or a base URL (default: ${}, else {}'s server)"
    add(
        "--monitors",
        "--aqs",
        dest="aqs",
        nargs="+",
        metavar="SOURCE",
        help=sources.format("OZONE_AQS", "EPA"),
    )
    add(
        "--weather",
        "--gridmet",
        dest="gridmet",
        nargs="+",
        metavar="SOURCE",
        help=sources.format("OZONE_GRIDMET", "gridMET"),
    )
    add("--cache", metavar="DIR", help="default: $OZONE_CACHE, else your cache folder")
    add("--offline", action="store_true", help="use only what is in the cache")
    add("--refresh", action="store_true", help="download revised files again")
    add("--events", choices=("keep", "drop-flagged"), help="days with an exceptional event")
    add("--exclude", metavar="FILE", help="a table of sites and dates to leave out")
    add(
        "--station-km",
        type=float,
        metavar="KM",
        help="how far a weather station reaches (default: 50)",
    )
    add(
        "--implausible",
        choices=IMPLAUSIBLE_CHOICES,
        help="what to do about data that would spoil the map, such as a year in other units",
    )


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that settle how a file is read, where it does not say."""
    add = parser.add_argument_group("settling what a file means").add_argument
    add(
        "--column",
        nargs="+",
        action="extend",
        metavar="ROLE=NAME",
        help="such as value=MDA8 tmmx=TMAX",
    )
    add("--date-order", choices=("mdy", "dmy"), help="whether the month or the day comes first")
    add("--unit", help="of the values in your own monitor table, such as ppm or ug/m3")
    add("--weather-unit", metavar="UNIT", help="of temperatures in your weather: C, F or K")
    add(
        "--weather-day-ends",
        choices=DAY_ENDS,
        help="where your weather does not say; morning moves each high to the day before",
    )
    add(
        "--position", nargs=2, metavar=("LAT", "LON"), help="of the one site of a table without any"
    )


def add_later_inputs(parser: argparse.ArgumentParser) -> None:
    """Add the flags for fetching and reading the files that a saved run is given."""
    add = parser.add_argument_group("fetching and reading").add_argument
    add("--cache", metavar="DIR", help="default: $OZONE_CACHE, else your cache folder")
    add("--offline", action="store_true", help="use only what is in the cache")
    add("--column", nargs="+", action="extend", metavar="ROLE=NAME", help="such as fips=GEOID")


def _add_warming(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add(
        "--warming",
        nargs="+",
        metavar="FILE",
        help="a field of temperature change, or a projection; --delta scales it",
    )
    add_warming_reading(group)


def add_warming_reading(group: argparse._ArgumentGroup) -> None:
    """Add the flags that settle how a file of warming is read."""
    add = group.add_argument
    add("--warming-baseline", metavar="YEARS", help="a projection's baseline, such as 1995-2014")
    add("--warming-future", metavar="YEARS", help="its future years, such as 2041-2060")
    add(
        "--warming-variable",
        nargs="+",
        metavar="NAME",
        help="one for both temperatures, or the high's and the low's",
    )
    add("--warming-unit", metavar="UNIT", help="C, F or K, where the file does not say")
    add("--warming-layer", nargs="+", metavar="LABEL", help="which of several layers to use")
    add(
        "--warming-months",
        nargs="+",
        metavar="MONTHS",
        help="the month of each layer in order, such as 1-12, where the file does not say",
    )


def _add_fitting(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--recipe", choices=RECIPES, help="ours (default), or the paper's, which takes hours")
    add("--epochs", type=int, metavar="N", help="passes over the training rows")
    add(
        "--refits",
        type=int,
        metavar="N",
        help="refits for the intervals; 0 skips them (default: one a year; paper recipe: 0)",
    )
    add("--seed", type=int, metavar="N", help="default: 0")


def _add_outputs(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--out", metavar="DIR", help="default: POLLUTANT-YEAR")
    add("--standard", type=float, metavar="VALUE", help="count days above this value")
    add("--polygons", metavar="FILE", help="also tabulate your own areas")
    add("--weights", metavar="FILE", help="census, a table by county, or a population raster")
