"""Write a folder of outputs whole or not at all, and never delete a file that is not ours.

One command at a time builds its files in a hidden folder inside the destination, lists the moves
that will put them in place, and makes them. If it is killed among the moves, the next to open the
folder undoes them. A manifest holds the hash of each file that we wrote, which is how a later run
tells ours from the user's.
"""

import errno
import itertools
import json
import logging
import shutil
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from data_pipeline.errors import OzoneError
from data_pipeline.files import MANIFEST, read_manifest, sha256, written_whole

FORMAT_VERSION = 1
LOCK = ".lock"
WORK = ".staging"
MOVES = ".staging/moves.json"

log = logging.getLogger(__name__)


@contextmanager
def staged(
    out: str | Path,
    *,
    owner: str = "",
    whole: bool = False,
    outdated: Callable[[], Iterable[Path]] = tuple,
    inputs: Collection[Path] = (),
) -> Iterator[Path]:
    """Yield an empty folder whose files move into ``out`` if the block succeeds.

    Other writers to ``out`` wait until the block ends, so read from it inside the block.

    With ``whole``, files that the same ``owner`` wrote earlier and did not write again are removed,
    so that no map of an earlier run stands among the new ones.

    ``outdated`` gives further files that must not stay under their names, whoever wrote them.
    ``inputs`` are never replaced, moved or removed: a new file that differs from one is an error.
    """
    out = Path(out)
    with _writing(out), _locked(out):
        _clear(out)
        try:
            (out / WORK / "new").mkdir(parents=True)
            yield out / WORK / "new"
            _publish(out, owner, whole, outdated(), inputs)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise OzoneError(
                f"There is no room for the results in {out} ({error.strerror}). What it held is "
                "untouched. Free some space, or choose another folder."
            ) from error
        finally:
            _clear(out)


def check_writable(out: Path) -> None:
    """Refuse a folder that :func:`staged` could not write to, before the long work begins."""
    with _writing(out):
        pass


def recover(folder: Path) -> None:
    """Before reading a folder: wait for a move that is under way, or undo one that was killed."""
    if (folder / MOVES).exists():
        try:
            _try_writing(folder)
            with _locked(folder):
                _clear(folder)
        except OSError as error:
            raise OzoneError(
                f"A command was killed while it replaced the files in {folder}, and they cannot be "
                f"put back ({error.strerror}). Open the folder once with leave to write to it."
            ) from error


def manifest_hashes(folder: Path) -> dict[str, str]:
    """The SHA-256 of each file as we wrote it, by its path in the folder; none with no manifest."""
    return {name: entry["sha256"] for name, entry in read_manifest(folder).items()}


@contextmanager
def _writing(out: Path) -> Iterator[None]:
    """Make the folder, and remove it again if it is new and nothing was put in it."""
    existed = out.exists()
    try:
        out.mkdir(parents=True, exist_ok=True)
        _try_writing(out)
    except OSError as error:
        raise OzoneError(
            f"Cannot write to {out} ({error.strerror}). Give --out a folder that you can write to."
        ) from error
    try:
        yield
    finally:
        with suppress(OSError):
            if not existed and {path.name for path in out.iterdir()} <= {LOCK}:
                (out / LOCK).unlink(missing_ok=True)
                out.rmdir()


def _try_writing(folder: Path) -> None:
    """Try once. On Windows, ``tempfile`` and a lock keep trying in a folder that is read-only."""
    probe = folder / f".{uuid.uuid4().hex}"
    probe.touch(exist_ok=False)
    probe.unlink()


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    lock = FileLock(out / LOCK)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        log.info("Waiting for another command that is writing to %s", out)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _publish(
    out: Path, owner: str, whole: bool, outdated: Iterable[Path], inputs: Collection[Path]
) -> None:
    """Move the new files into place, and those that they replace out of it."""
    new = out / WORK / "new"
    old = out / WORK / "old"
    earlier = read_manifest(out)
    fresh = {
        path.relative_to(new).as_posix(): {"sha256": sha256(path), "owner": owner}
        for path in sorted(new.rglob("*"))
        if path.is_file()
    }
    vacated = {*fresh, *(path.relative_to(out).as_posix() for path in outdated)}
    stale = set(vacated)
    if whole:
        stale |= {name for name, entry in earlier.items() if entry["owner"] == owner}
    protected = {path.resolve() for path in inputs}
    staying = {name for name in stale if (out / name).resolve() in protected}
    for name in staying & set(fresh):
        if sha256(out / name) != fresh[name]["sha256"]:
            raise OzoneError(
                f"{out / name} is an input, and a result of that name would replace it. Nothing "
                "was written. Keep that file outside the folder, or give the run another --out."
            )
    stale -= staying
    files = {name: entry for name, entry in earlier.items() if name not in stale} | fresh
    manifest = {"format_version": FORMAT_VERSION, "files": files}
    (new / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")

    moves = [(out / MANIFEST, old / MANIFEST)] if (out / MANIFEST).exists() else []
    for name in sorted(stale):
        path = out / name
        if path.is_file() and sha256(path) == earlier.get(name, {}).get("sha256"):
            moves.append((path, old / name))
        elif path.exists() and name in vacated:
            names = (path.with_stem(f"{path.stem}.kept-{n}") for n in itertools.count(1))
            kept = next(itertools.filterfalse(Path.exists, names))
            moves.append((path, kept))
            log.warning("%s is not as ozone wrote it, so it is kept as %s.", path, kept)
    moves += [(new / name, out / name) for name in (*fresh, MANIFEST) if name not in staying]
    with written_whole(out / MOVES) as listing:
        pairs = [[path.relative_to(out).as_posix() for path in move] for move in moves]
        listing.write_text(json.dumps(pairs), encoding="utf-8")
    for source, target in moves:
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)
    (out / MOVES).unlink()  # from here on, the new files stand
    parents = {parent for name in stale for parent in Path(name).parents[:-1]}
    for parent in sorted(parents, reverse=True):
        with suppress(OSError):  # only an empty one goes
            (out / parent).rmdir()


def _clear(out: Path) -> None:
    """Undo any moves that were begun, and remove work in progress. The caller holds the lock."""
    if (out / MOVES).exists():
        try:
            pairs = json.loads((out / MOVES).read_bytes())
            moves = [(out / source, out / target) for source, target in pairs]
            for path in itertools.chain(*moves):
                if out.resolve() not in path.resolve().parents:
                    raise ValueError
        except (ValueError, TypeError):
            raise OzoneError(
                f"{out / MOVES} is damaged. Delete {out / WORK} and repeat the run."
            ) from None
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                target.replace(source)
        (out / MOVES).unlink()
    shutil.rmtree(out / WORK, ignore_errors=True)
