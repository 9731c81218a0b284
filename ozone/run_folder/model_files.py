"""A run's ``models`` folder: every fit, the places' normal weather, and an index."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from data_pipeline.files import read_checked
from ozone.model.normals import Normals
from ozone.model.recipes import MAIN_MODEL
from ozone.runtime.staging import manifest_hashes, recover
from ozone.training.fitted import FittedModels
from ozone.training.plan import TAIL_MODEL

FORMAT_VERSION = 2
INDEX, PLACES = "models/index.json", "models/places.safetensors"


def write_models(
    folder: Path, models: FittedModels, normals: Normals, keys: Mapping[str, str]
) -> None:
    """``keys`` gives each file's name by its key in the cache."""
    (folder / "models").mkdir()
    for name, content in models.files.items():
        _path(folder, name).write_bytes(content)
    normals.save(folder / PLACES)
    index = {
        "format_version": FORMAT_VERSION,
        "models": {name: models.networks[name] for name in models.names},
        "covariates": {name: models.covariates[name] for name in models.names},
        "parts": models.parts,
        "keys": keys,
    }
    (folder / INDEX).write_text(json.dumps(index, indent=1), encoding="utf-8")


def read_models(folder: Path, covariates: Sequence[str], parts: Sequence[str]) -> FittedModels:
    """``covariates`` and ``parts`` are for a version 1 index, which holds neither."""
    index = json.loads((folder / INDEX).read_text(encoding="utf-8"))
    networks = {name: tuple(stems) for name, stems in index["models"].items()}
    inputs = {name: tuple(index.get("covariates", {}).get(name, covariates)) for name in networks}
    return FittedModels(
        networks | {TAIL_MODEL: (MAIN_MODEL,)},
        inputs | {TAIL_MODEL: inputs[MAIN_MODEL]},
        tuple(index.get("parts", parts)),
        {name: _path(folder, name).read_bytes() for name in index["keys"].values()},
    )


def earlier_fits(folder: Path) -> dict[str, bytes]:
    """The sound fits of a run that is already in the folder, by their keys in the cache.

    Version 1 took fits from the cache unchecked, so its fits count only if it made them all.
    """
    recover(folder)
    hashes = manifest_hashes(folder)

    def sound(name: str) -> bytes:
        return read_checked(folder / name, hashes.get(name)) or b""

    try:
        index = json.loads(sound(INDEX))
        if index["format_version"] == 1 and json.loads(sound("run.json"))["fits_reused"]:
            return {}
        files = {key: sound(_path(Path(), name).as_posix()) for key, name in index["keys"].items()}
    except (ValueError, KeyError):
        return {}
    return {key: content for key, content in files.items() if content}


def _path(folder: Path, name: str) -> Path:
    return folder / "models" / f"{name}.safetensors"
