"""An estimator's file: safetensors arrays under a JSON header. Reading one runs no code."""

from __future__ import annotations

import json
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from models.errors import ModelError

FORMAT_VERSION = 1
HEADER = "ozone-estimator"


def write(path: Path, record: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """Write the file whole, or leave what was at `path` as it was."""
    versions = {"numpy": np.__version__, "torch": str(torch.__version__)}
    header = {"format_version": FORMAT_VERSION, "packages": versions, **record}
    text = json.dumps(header, default=lambda value: np.asarray(value).tolist())
    content = safetensors.numpy.save(dict(arrays), metadata={HEADER: text})
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: there is no folder {path.parent}.")
    partial = path.with_name(f".saving-{uuid.uuid4().hex[:8]}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The record and the arrays that `write` stored."""
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            record = json.loads((file.metadata() or {})[HEADER])
            version, names = record["format_version"], file.keys()
            arrays = {name: file.get_tensor(name).copy() for name in names}
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path} is damaged, or was not written by `save`.") from error
    if version != FORMAT_VERSION:
        raise ModelError(
            f"{path} has format version {version}, and this release reads {FORMAT_VERSION}. "
            "Load it with the release that saved it."
        )
    return record, arrays
