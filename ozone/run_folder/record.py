"""``run.json``: how a result was made."""

from __future__ import annotations

import json
import platform
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, TypedDict, cast

import numpy as np

from data_pipeline.files import sha256
from data_pipeline.sources import without_secrets
from ozone import __version__
from ozone.data.preparation import Training
from ozone.run_folder.version import FORMAT_VERSION
from ozone.settings import Settings

LIBRARIES = ("torch", "numpy", "scipy", "pandas", "xarray", "dask", "cartopy", "rasterio")
EPA = "Monitors: US EPA Air Quality System"
GRIDMET = "Weather: gridMET (Abatzoglou 2013, doi:10.1002/joc.3413)"
NOTABLE_SHARE_OUTSIDE = 0.25


class Record(TypedDict, total=False):
    """The keys of ``run.json``. ``settings`` holds plain values; ``Study.settings`` is typed."""

    format_version: int
    created: str
    command: str
    settings: dict[str, Any]
    pollutant: dict[str, Any]
    region: str
    synthetic: bool
    credits: list[str]
    training_rows: int
    training_sites: int
    rows_read: int
    dropped: dict[str, int]
    first_dropped: dict[str, str]
    skipped_rules: list[str]
    exceedances_outside_season: float | None
    cells_without_weather: int
    warnings: list[str]
    inputs: list[dict[str, str]]
    versions: dict[str, str]
    device: str
    fits: int
    fits_reused: int
    timings: dict[str, float]


class Stopwatch:
    """Wall-clock seconds by stage."""

    def __init__(self) -> None:
        self.started = time.monotonic()
        self.stages: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        begun = time.monotonic()
        yield
        self.stages[name] = round(time.monotonic() - begun, 2)

    def read(self) -> dict[str, float]:
        return self.stages | {"total": round(time.monotonic() - self.started, 2)}


def describe(
    settings: Settings, training: Training, command: str, target: dict[str, Any] | None = None
) -> Record:
    """What is known before any fit: the settings, the inputs and what the cleaning did."""
    read, target = dict(training.joined.record), dict(target or {})
    titles = list(dict.fromkeys(read.pop("weather_titles") + target.pop("titles", [])))
    labels, pollutant = read.pop("monitor_labels"), settings.pollutant
    inputs = [*read.pop("inputs"), *target.pop("inputs", []), *_other_inputs(settings)]
    share = read["exceedances_outside_season"] = _share_outside_season(settings, training)
    warnings = read.pop("warnings") + target.pop("warnings", []) + _season_warning(settings, share)
    record = {
        "format_version": FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": without_secrets(command) or "ozone.run_study, with the settings in run.json",
        "settings": settings.to_record(),
        "pollutant": pollutant.to_mapping() | {"standard": settings.daily_standard},
        "region": training.grid.region.name,
        "synthetic": any("synthetic" in text.lower() for text in labels + titles),
        "credits": _credits(training, labels, titles),
        "training_rows": len(training.rows),
        "training_sites": len(training.rows.places),
        **read,
        **target,
        "warnings": warnings,
        "inputs": list({tuple(entry.values()): entry for entry in inputs}.values()),
        "versions": versions(),
    }
    return cast(Record, record)


def versions() -> dict[str, str]:
    found = {"ozone-sensitivity": __version__, "python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def write_record(record: Mapping[str, Any], path: Path) -> None:
    path.write_text(json.dumps(record, indent=1), encoding="utf-8")


def _credits(training: Training, labels: list[str], titles: list[str]) -> list[str]:
    from_aqs = training.joined.sites["site"].str.fullmatch(r"\d{9}").all()
    monitors = [f"Monitors: {label}" for label in labels]
    weather = [f"Weather: {title}" for title in titles]
    return (monitors or [EPA if from_aqs else "Monitors: the user's table"]) + (
        weather or [GRIDMET]
    )


def _other_inputs(settings: Settings) -> list[dict[str, str]]:
    given = (*settings.warming_files, settings.polygons, settings.weights, settings.exclude)
    paths = [Path(p).expanduser() for p in (*given, *settings.region) if isinstance(p, str | Path)]
    return [{"name": path.name, "sha256": sha256(path)} for path in paths if path.is_file()]


def _share_outside_season(settings: Settings, training: Training) -> float | None:
    """Of the days above the standard at the region's monitors, or else at those around it."""
    days, sites, season = training.joined.observed, training.sites, settings.season
    own = sites["site"][sites["inside"]] if sites["inside"].any() else sites["site"]
    days = days[(days["value"] >= settings.least_exceedance) & days["site"].isin(own)]
    dates = days["date"][np.isin(season.year_of(days["date"]), settings.train_years)]
    return float(1 - season.contains(dates).mean()) if len(dates) else None


def _season_warning(settings: Settings, share: float | None) -> list[str]:
    if share is None or share < NOTABLE_SHARE_OUTSIDE:
        return []
    return [
        f"The season {settings.season} leaves out {share:.0%} of the region's days above "
        f"{settings.daily_standard:g} {settings.pollutant.unit}. --season changes it."
    ]
