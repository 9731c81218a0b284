"""Finding, fingerprinting and safely writing local files."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from data_pipeline.errors import FileError
from data_pipeline.sources import is_url

_NETCDF_MARKS = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")


def existing(source: Any) -> Path:
    """The path of a file or folder that is there."""
    if is_url(source):
        raise FileError("This function reads local files. Download the address with fetch() first.")
    path = Path(source).expanduser()
    if not str(source).strip() or not path.exists():
        raise FileError(f"There is no file or folder '{source}'. Check the path.")
    return path


def is_clutter(name: str) -> bool:
    """Whether a file or folder name is one that systems and editors leave behind."""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def files_under(folder: Path) -> list[Path]:
    """Every file in a folder and below it, in a fixed order."""
    try:
        entries = sorted(path for path in folder.iterdir() if not is_clutter(path.name))
    except OSError as error:
        raise unreadable(folder, error) from None
    return [file for path in entries for file in (files_under(path) if path.is_dir() else [path])]


def is_netcdf(path: Path) -> bool:
    """Whether a file is NetCDF, or is named as if it were."""
    try:
        with path.open("rb") as file:
            return file.read(4) in _NETCDF_MARKS or path.suffix.lower() in (".nc", ".nc4")
    except OSError as error:
        raise unreadable(path, error) from None


def unreadable(path: Path, error: OSError) -> FileError:
    """The error for a file that the system will not open."""
    return FileError(
        f"Cannot open {path}: {error.strerror or error}. Check that it is there, that you may "
        "read it and that no other program has locked it."
    )


def fingerprint(path: Path) -> dict[str, str]:
    """A file's name and SHA-256."""
    try:
        with path.open("rb") as file:
            return {"name": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
    except OSError as error:
        raise unreadable(path, error) from None


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Give a temporary path that replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
