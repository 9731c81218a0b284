"""What a run's record says of its settings and inputs, and how two records differ."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from data_pipeline.files import files_under
from data_pipeline.sources import as_tuple, is_url
from ozone.settings import PATH_FIELDS, Settings
from ozone.store.saved_run import SavedRun

if TYPE_CHECKING:
    from ozone.store.record import Record

NO_BEARING = ("out", "cache", "offline", "refresh", "workers", "scheduler")
"""The settings that leave the numbers alone."""
INPUT_FIELDS = tuple(name for name in (*PATH_FIELDS, "region") if name not in NO_BEARING)
SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")


def settings_in_force(run: SavedRun) -> dict[str, Any]:
    """Plain settings, with the sources that were used, and each path as it can be found today."""
    values = run.settings.to_record() | run.record.get("sources", {})
    if "humidity" not in run.record["settings"]:
        values["humidity"] = "off"
    for name in set(PATH_FIELDS) | {"region"}:
        given = values[name]
        found = [
            _located(run, name, item) for item in (given if isinstance(given, list) else [given])
        ]
        values[name] = found if isinstance(given, list) else found[0]
    return values


def left_to_default(run: SavedRun) -> list[str]:
    """The settings that the run was not given, and worked out from its other settings.

    Where the record holds only the outcome, its command may tell. Failing that, a value counts as
    given unless it is the one that the default gives.
    """
    settings = run.settings
    plain = Settings(year=settings.year, pollutant=settings.pollutant, demo=settings.demo)
    defaults = {
        "refits": _refits_before_format_3(settings),
        "train_years": plain.train_years,
        "season": plain.season,
    }
    command = run.record["command"]
    flags = {flag.replace("-", "_") for flag in re.findall(r"(?<=\s--)[a-z-]+", command)}
    requested = run.record.get("requested", {})

    def was_given(name: str) -> bool:
        if name in requested:
            return requested[name] is not None
        if name in flags:
            return True
        if command.startswith("ozone run ") and "config" not in flags:
            return False
        return getattr(settings, name) != defaults[name]

    return [name for name in defaults if not was_given(name)]


def _refits_before_format_3(settings: Settings) -> int:
    """The default of the releases whose records do not hold the request."""
    if settings.recipe == "paper":
        return 0
    years = len(settings.train_years)
    return min(years, 10) if years >= 5 else 8


def files_read(record: Record) -> list[Path]:
    """The local files that a run in progress has read, with those that it found in folders."""
    sources = _sources(record["settings"] | record["sources"])
    names = {entry["name"] for entry in record["inputs"]}
    folders = [path for path in _paths(sources) if path.is_dir()]
    found = [path for folder in folders for path in files_under(folder) if path.name in names]
    return local_files(sources) + found


def named_files(settings: Mapping[str, Any]) -> list[Path]:
    """The local files that plain settings name."""
    return local_files(_sources(settings))


def local_files(sources: Iterable[object]) -> list[Path]:
    """The files among the sources, and a shapefile's other parts."""
    paths = _paths(sources)
    shapefiles = [path for path in paths if path.suffix.lower() == ".shp"]
    paths += [path.with_suffix(suffix) for path in shapefiles for suffix in SHAPEFILE_PARTS]
    return [path for path in paths if path.is_file()]


def _sources(settings: Mapping[str, Any]) -> list[object]:
    return [source for name in INPUT_FIELDS for source in as_tuple(settings.get(name))]


def _paths(sources: Iterable[object]) -> list[Path]:
    named = (source for source in sources if isinstance(source, str | Path))
    return [Path(source).expanduser() for source in named if not is_url(source)]


def differing_settings(runs: dict[str, SavedRun]) -> pd.DataFrame:
    """A row for each setting that bears on the numbers and differs, and a column for each run."""
    values = [settings_in_force(run) for run in runs.values()]
    rows = [
        [name, *(_text(own[name]) for own in values)]
        for name in values[0]
        if name not in NO_BEARING and any(own[name] != values[0][name] for own in values)
    ]
    return pd.DataFrame(rows, columns=["setting", *runs])


def differing_inputs(first: SavedRun, second: SavedRun) -> dict[str, list[str]]:
    """The names of files that are ``changed`` in the second run, ``gone`` from it, or ``new``."""
    before, after = (
        {(entry["name"], entry["sha256"]) for entry in run.record["inputs"]}
        for run in (first, second)
    )
    gone, new = (
        {name for name, _ in one - other} for one, other in [(before, after), (after, before)]
    )
    return {"changed": sorted(gone & new), "gone": sorted(gone - new), "new": sorted(new - gone)}


def _located(run: SavedRun, name: str, value: str | None) -> str | None:
    """A relative path starts where the run did, which a relative ``--out`` also shows."""
    if value is None or is_url(value) or (name, value) == ("weights", "census"):
        return value
    folder, out = run.path.resolve(), run.settings.folder
    starts = [Path(run.record["directory"])] if "directory" in run.record else []
    if not out.is_absolute() and out.parts and folder.parts[-len(out.parts) :] == out.parts:
        starts.append(folder.parents[len(out.parts) - 1])
    paths = (start / Path(value).expanduser() for start in [*starts, Path.cwd()])
    exists = Path.is_file if name == "region" else Path.exists
    return next((str(path.absolute()) for path in paths if exists(path)), value)


def _text(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    return "not given" if value is None or not text else text
