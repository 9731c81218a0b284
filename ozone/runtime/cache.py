"""Keeping arrays in the cache, under a digest of whatever made them."""

import hashlib
import logging
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

log = logging.getLogger(__name__)


def digest(*parts: Any) -> str:
    """A key for arrays, and for values whose ``repr`` says all about them."""
    summary = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            summary.update(f"{part.dtype}{part.shape}".encode())
            summary.update(np.ascontiguousarray(part).data)
        else:
            summary.update(repr(part).encode())
    return summary.hexdigest()[:32]


def read_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """The file's arrays, or None if it is missing or damaged and must be made again."""
    try:
        return load_file(path)
    except (OSError, SafetensorError):
        return None


def write_whole(path: Path, content: bytes) -> None:
    """Write a cache file whole or not at all. A full or read-only cache only costs time later."""
    temporary = path.with_name(f".{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.write_bytes(content)
        temporary.replace(path)
    except OSError as error:
        log.warning("Cannot keep %s for later runs: %s.", path, error.strerror)
    finally:
        with suppress(OSError):
            temporary.unlink()
