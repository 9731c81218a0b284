"""What a run's record says of its settings and inputs, and how two records differ."""

from pathlib import Path
from typing import Any

import pandas as pd

from data_pipeline.sources import is_url
from ozone.run_folder.saved_run import SavedRun
from ozone.settings import PATH_FIELDS

NO_BEARING = ("out", "cache", "offline", "refresh", "workers", "scheduler")
"""The settings that leave the numbers alone."""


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
