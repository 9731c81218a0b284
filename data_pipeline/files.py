"""Finding, fingerprinting and safely writing local files."""

import hashlib
import json
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from data_pipeline.errors import FileError
from data_pipeline.sources import is_url

MANIFEST = ".manifest.json"
"""In a folder of our results, the list of them."""
ABANDONED_SECONDS = 3600
"""A temporary file this old was left by a run that was killed."""
NETCDF_SUFFIXES = (".nc", ".nc4")
_CACHED = re.compile(r"downloads-v\d+|v\d+-[0-9a-f]{32}\.(\w+\.)?(parquet|safetensors)")
_UNFINISHED = re.compile(r"\..+\.[0-9a-f]{8}\.unfinished")
_NETCDF_MARKS = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")


def existing(source: Any) -> Path:
    """The path of a file or folder that is there."""
    if is_url(source):
        raise FileError("This function reads local files. Download the address first.")
    path = Path(source).expanduser()
    if not str(source).strip() or not path.exists():
        raise FileError(f"There is no file or folder '{source}'. Check the path.")
    return path


def is_clutter(name: str) -> bool:
    """Whether a file or folder name is one that systems and editors leave behind."""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def files_under(folder: Path) -> list[Path]:
    """Every file in a folder and below it, in a fixed order, but for our own results and cache.

    A cache that is itself given as the folder yields its downloads, and a file yields itself.
    """
    if not folder.is_dir():
        return [folder]
    files = _users_files(folder, set())
    if not files:
        for downloads in sorted(folder.glob("downloads-v[0-9]")):
            files += _users_files(downloads, set())
    return files


def _users_files(folder: Path, results: set[Path]) -> list[Path]:
    """The files below a folder. `results` are ours, as the manifests above it list them."""
    results = results | {folder / name for name in read_manifest(folder)}
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise unreadable(folder, error) from None
    files = []
    for path in entries:
        if not (is_clutter(path.name) or path in results or _CACHED.fullmatch(path.name)):
            files += _users_files(path, results) if path.is_dir() else [path]
    return files


def read_manifest(folder: Path) -> dict[str, dict[str, str]]:
    """The "sha256" and "owner" of each result that we wrote in a folder, by its path there.

    Without a readable manifest, every file counts as the user's.
    """
    try:
        files = json.loads((folder / MANIFEST).read_bytes())["files"]
        root = folder.resolve()
        return {
            name: {"sha256": entry["sha256"], "owner": entry["owner"]}
            for name, entry in files.items()
            if root in (folder / name).resolve().parents
        }
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}


def is_netcdf(path: Path) -> bool:
    """Whether a file is NetCDF, or is named as if it were."""
    try:
        with path.open("rb") as file:
            return file.read(4) in _NETCDF_MARKS or path.suffix.lower() in NETCDF_SUFFIXES
    except OSError as error:
        raise unreadable(path, error) from None


def unreadable(path: Path, error: OSError) -> FileError:
    """The error for a file that the system will not open."""
    return FileError(
        f"Cannot open {path}: {error.strerror or error}.",
        "Check that it is there, that you may read it and that no other program has locked it.",
    )


def sha256(path: Path) -> str:
    """The file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(path: Path) -> dict[str, str]:
    """A file's name and SHA-256."""
    try:
        return {"name": path.name, "sha256": sha256(path)}
    except OSError as error:
        raise unreadable(path, error) from None


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Give a temporary path that replaces `path` only if the block succeeds.

    Such files that killed runs left in the same folder are removed.
    """
    path.parent.mkdir(parents=True, exist_ok=True)

    for other in path.parent.glob(".*"):
        with suppress(OSError):
            unfinished = _UNFINISHED.fullmatch(other.name)
            if unfinished and time.time() - other.stat().st_mtime > ABANDONED_SECONDS:
                other.unlink()
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.unfinished")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def read_checked(path: Path, expected: str | None = None) -> bytes | None:
    """A file's content, or None unless it has this SHA-256, by default the one beside it."""
    with suppress(OSError, ValueError):
        content = path.read_bytes()
        expected = expected or checksum_path(path).read_text("ascii")
        if hashlib.sha256(content).hexdigest() == expected:
            return content
    return None


def checksum_path(path: Path) -> Path:
    """Where the SHA-256 of a cached file is kept."""
    return path.with_name(f".{path.name}.sha256")
