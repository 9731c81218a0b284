"""``run.json``: how a result was made."""

from __future__ import annotations

import json
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from ozone import __version__
from ozone.data.preparation import Training
from ozone.runtime.staging import sha256
from ozone.settings import Settings, without_passwords
from ozone.study import FORMAT_VERSION

LIBRARIES = ("torch", "numpy", "scipy", "pandas", "xarray", "dask", "cartopy", "rasterio")
EPA = "Monitors: US EPA Air Quality System"
GRIDMET = "Weather: gridMET (Abatzoglou 2013, doi:10.1002/joc.3413)"
NOTABLE_SHARE_OUTSIDE = 0.25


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
) -> dict[str, Any]:
    """What is known before any fit: the settings, the inputs and what the cleaning did."""
    read, target = dict(training.joined.record), dict(target or {})
    titles = list(dict.fromkeys(read.pop("weather_titles") + target.pop("titles", [])))
    labels, pollutant = read.pop("monitor_labels"), settings.pollutant
    inputs = [*read.pop("inputs"), *target.pop("inputs", []), *_other_inputs(settings)]
    warnings = read.pop("warnings") + target.pop("warnings", []) + _season_warning(settings, read)
    return {
        "format_version": FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": without_passwords(command) or "ozone.run_study, with the settings in run.json",
        "settings": settings.to_record(),
        "pollutant": pollutant.to_mapping() | {"standard": settings.standard or pollutant.standard},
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


def versions() -> dict[str, str]:
    found = {"ozone-sensitivity": __version__, "python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def write_record(record: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(record, indent=1), encoding="utf-8")


def _credits(training: Training, labels: list[str], titles: list[str]) -> list[str]:
    from_aqs = training.joined.sites["site"].str.fullmatch(r"\d{9}").all()
    monitors = [f"Monitors: {label}" for label in labels]
    weather = [f"Weather: {title}" for title in titles]
    return (monitors or [EPA if from_aqs else "Monitors: the user's table"]) + (
        weather or [GRIDMET]
    )


def _other_inputs(settings: Settings) -> list[dict[str, str]]:
    given = (settings.warming, settings.polygons, settings.weights, settings.exclude)
    paths = [Path(p).expanduser() for p in (*given, *settings.region) if isinstance(p, str | Path)]
    return [{"name": path.name, "sha256": sha256(path)} for path in paths if path.is_file()]


def _season_warning(settings: Settings, read: dict[str, Any]) -> list[str]:
    share, pollutant = read["exceedances_outside_season"], settings.pollutant
    if share is None or share < NOTABLE_SHARE_OUTSIDE:
        return []
    return [
        f"The season {settings.season} leaves out {share:.0%} of the files' days above "
        f"{pollutant.standard:g} {pollutant.unit}. --season changes it."
    ]
