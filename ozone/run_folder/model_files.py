"""A run's ``models`` folder: every fit, the places with known normals, and an index."""

import json
from pathlib import Path
from typing import Any

from ozone.errors import OzoneError, SettingsError
from ozone.model.normals import Normals
from ozone.model.rows import Model
from ozone.training.jobs import FitCache, open_model
from ozone.training.plan import Fit, Plan

FORMAT_VERSION = 1
INDEX, PLACES = "models/index.json", "models/places.safetensors"


def write_models(
    folder: Path, plan: Plan, files: dict[Fit, bytes], fit_cache: FitCache, normals: Normals
) -> None:
    (folder / "models").mkdir()
    for fit, content in files.items():
        _path(folder, fit.name).write_bytes(content)
    normals.save(folder / PLACES)
    index = {
        "format_version": FORMAT_VERSION,
        "models": {name: [fit.name for fit in model] for name, model in plan.main.items()},
        "keys": {fit_cache.key(fit): fit.name for fit in files},
    }
    (folder / INDEX).write_text(json.dumps(index, indent=1), encoding="utf-8")


def earlier_fits(folder: Path) -> dict[str, Path]:
    """The fits of a run that is already in the folder, by their keys on a :class:`FitCache`."""
    try:
        return {key: _path(folder, name) for key, name in _index(folder)["keys"].items()}
    except OzoneError:
        return {}


def read_model(folder: Path, name: str) -> Model:
    models = _index(folder)["models"]
    if name not in models:
        raise SettingsError(f"This run has no model {name!r}. Choose from: {', '.join(models)}.")
    try:
        return open_model(_path(folder, part).read_bytes() for part in models[name])
    except OSError as error:
        raise OzoneError(f"Cannot open {error.filename}. Repeat the run.") from error


def read_normals(folder: Path) -> Normals:
    return Normals.load(folder / PLACES)


def _path(folder: Path, name: str) -> Path:
    return folder / "models" / f"{name}.safetensors"


def _index(folder: Path) -> dict[str, Any]:
    try:
        index = json.loads((folder / INDEX).read_text(encoding="utf-8"))
        return {key: dict(index[key]) for key in ("models", "keys")}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise OzoneError(f"{folder / INDEX} is missing or damaged. Repeat the run.") from error
