"""Write a folder of outputs whole or not at all, and never delete a file that is not ours.

Files are built in a hidden folder inside the destination and moved into place together. A manifest
there holds the hash of each file that we wrote, which is how a later run tells ours from the
user's.
"""

import hashlib
import itertools
import json
import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from ozone.errors import OzoneError

MANIFEST = ".manifest.json"
FORMAT_VERSION = 1

log = logging.getLogger(__name__)


def sha256(path: Path) -> str:
    """The file's SHA-256, in hexadecimal."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def staged(out: str | Path, *, owner: str = "", whole: bool = False) -> Iterator[Path]:
    """Yield an empty folder whose files move into ``out`` if the block succeeds.

    With ``whole``, files that the same ``owner`` wrote earlier and did not write again are removed,
    so that no map of an earlier run stands among the new ones.
    """
    out = Path(out)
    with _workroom(out) as work:
        (work / "new").mkdir()
        yield work / "new"
        with FileLock(out / ".lock"):
            _publish(work, out, owner, whole)


def check_writable(out: Path) -> None:
    """Refuse a folder that :func:`staged` could not write to, before the long work begins."""
    with _workroom(out):
        pass


@contextmanager
def _workroom(out: Path) -> Iterator[Path]:
    existed = out.exists()
    try:
        out.mkdir(parents=True, exist_ok=True)
        work = Path(tempfile.mkdtemp(prefix=".staging-", dir=out))
    except OSError as error:
        raise OzoneError(
            f"Cannot write to {out} ({error.strerror}). Give --out a folder that you can write to."
        ) from error
    try:
        yield work
    finally:
        shutil.rmtree(work, ignore_errors=True)
        if not existed:
            with suppress(OSError):
                out.rmdir()


def _publish(work: Path, out: Path, owner: str, whole: bool) -> None:
    new, old = work / "new", work / "old"
    earlier = _read_manifest(out)
    fresh = {
        path.relative_to(new).as_posix(): {"sha256": sha256(path), "owner": owner}
        for path in sorted(new.rglob("*"))
        if path.is_file()
    }
    stale = {name for name, entry in earlier.items() if whole and entry["owner"] == owner}
    files = {name: entry for name, entry in earlier.items() if name not in stale} | fresh
    manifest = {"format_version": FORMAT_VERSION, "files": files}
    (new / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")

    moves = [(out / MANIFEST, old / MANIFEST)] if (out / MANIFEST).exists() else []
    for name in sorted(stale | set(fresh)):
        path = out / name
        if path.is_file() and sha256(path) == earlier.get(name, {}).get("sha256"):
            moves.append((path, old / name))
        elif path.exists() and name in fresh:
            moves.append((path, _free_name(path)))
            log.warning("%s is not as ozone wrote it, so it is kept as %s.", path, moves[-1][1])
    _move_all(moves + [(new / name, out / name) for name in (*fresh, MANIFEST)])


def _read_manifest(out: Path) -> dict[str, dict[str, str]]:
    """What we wrote here before. Without a readable manifest, every file counts as the user's."""
    try:
        files = json.loads((out / MANIFEST).read_text(encoding="utf-8"))["files"]
    except (OSError, ValueError, KeyError):
        return {}
    inside = out.resolve()
    return {
        name: entry for name, entry in files.items() if inside in (out / name).resolve().parents
    }


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.kept-{n}") for n in itertools.count(1))
    return next(name for name in names if not name.exists())


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move, or undo those made."""
    begun = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.replace(source)
        raise
