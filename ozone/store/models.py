"""A run's ``models`` folder: every fit, the places' normal weather, and an index."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from data_pipeline.files import read_checked
from ozone.fit.fitted import FORMAT_VERSION, FittedModels
from ozone.fit.plan import TAIL_MODEL
from ozone.recipes import MAIN_MODEL
from ozone.rows import Normals, Places
from ozone.store import upgrades
from ozone.store.staging import manifest_hashes, recover

INDEX = "models/index.json"
PLACES = "models/places.safetensors"
FIT = "models/{}.safetensors"


def write_models(
    folder: Path, models: FittedModels, normals: Normals, keys: Mapping[str, str]
) -> None:
    """``keys`` gives each fit's name by its key in the cache."""
    (folder / "models").mkdir()
    for name, content in models.files.items():
        (folder / FIT.format(name)).write_bytes(content)

    arrays = {name: np.ascontiguousarray(array) for name, array in normals.places.arrays.items()}
    about = {
        "format_version": FORMAT_VERSION,
        "site": arrays.pop("site").tolist(),
        "covariates": normals.places.covariates,
    }
    (folder / PLACES).write_bytes(save(arrays, metadata={"ozone": json.dumps(about)}))

    index = {
        "format_version": FORMAT_VERSION,
        "models": {name: models.networks[name] for name in models.names},
        "covariates": {name: models.covariates[name] for name in models.names},
        "parts": models.parts,
        "keys": keys,
    }
    (folder / INDEX).write_text(json.dumps(index, indent=1), encoding="utf-8")


def read_models(folder: Path, variables: Sequence[str]) -> FittedModels:
    """The fits of a run with these ``variables``."""
    index = upgrades.model_index(json.loads((folder / INDEX).read_bytes()), folder, variables)
    networks = {name: tuple(fits) for name, fits in index["models"].items()}
    covariates = {name: tuple(inputs) for name, inputs in index["covariates"].items()}
    files = {
        name: upgrades.model_file((folder / FIT.format(name)).read_bytes())
        for name in index["keys"].values()
    }
    return FittedModels(
        networks | {TAIL_MODEL: (MAIN_MODEL,)},
        covariates | {TAIL_MODEL: covariates[MAIN_MODEL]},
        tuple(index["parts"]),
        files,
    )


def read_normals(path: Path, variables: Sequence[str]) -> Normals:
    """The normal weather at the places of a run with these ``variables``."""
    with safe_open(path, "numpy") as file:
        about = upgrades.places(json.loads(file.metadata()["ozone"]), variables)
        arrays = {name: file.get_tensor(name) for name in ("lat", "lon", "km", "normal")}
    site = np.array(about["site"], str)
    return Normals(Places(site, **arrays, covariates=tuple(about["covariates"])))


def earlier_fits(folder: Path) -> dict[str, bytes]:
    """The undamaged fits of a run that is already in the folder, by their keys in the cache."""
    recover(folder)
    hashes = manifest_hashes(folder)

    def read(name: str) -> bytes:
        return read_checked(folder / name, hashes.get(name)) or b""

    try:
        keys = json.loads(read(INDEX))["keys"]
    except (ValueError, KeyError):
        return {}
    files = {key: read(FIT.format(name)) for key, name in keys.items()}
    return {key: content for key, content in files.items() if content}
