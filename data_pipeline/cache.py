"""The cache of derived results: each is a file named by a digest of whatever made it.

A file is written whole, with its checksum beside it. One that is missing or damaged is made again,
so the cache can be deleted at any time. Downloads have a cache of their own, in `download.cache`.
"""

import hashlib
import logging
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load

from data_pipeline.files import checksum_path, read_checked, written_whole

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
    content = read_checked(path)
    return None if content is None else load(content)


def write_whole(path: Path, content: bytes) -> bool:
    """Write a cache file and its checksum, and say whether that could be done.

    A full or read-only cache only costs time later, so it gives a warning.
    """
    try:
        with written_whole(path) as file, written_whole(checksum_path(path)) as checksum:
            file.write_bytes(content)
            checksum.write_text(hashlib.sha256(content).hexdigest(), "ascii")
    except OSError as error:
        log.warning("Cannot keep %s for later runs: %s.", path, error.strerror)
        return False
    return True
