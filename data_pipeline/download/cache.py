"""The download cache. A file enters it whole and verified, or not at all."""

import hashlib
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout
from rich import filesize, progress

from data_pipeline.download.remotes import Remote, shown
from data_pipeline.download.transfer import FORMAT_VERSION, Failure, Partial, ask_size, transfer
from data_pipeline.errors import DownloadError, FileError
from data_pipeline.progress import progress_bars
from data_pipeline.sources import Sources

FILES_AT_ONCE = 3
ATTEMPTS = 3
"""In a row that bring the file no further."""
MAX_ATTEMPTS = 50
BACKOFF_SECONDS = 1.0
MAX_RETRY_AFTER_SECONDS = 120
log = logging.getLogger(__name__)


class _Stopped(Exception):
    """Another file failed, or the user interrupted."""


def cached_path(remote: Remote, cache: Path) -> Path:
    """Where a file is kept. The whole address is the key."""
    return cache / f"downloads-v{FORMAT_VERSION}" / _digest(remote.url) / remote.name


def download_all(remotes: Sequence[Remote], sources: Sources) -> list[Path]:
    """The local copy of each remote file, downloading those that the cache lacks."""
    paths = [cached_path(remote, sources.cache_dir) for remote in remotes]
    try:
        pairs = zip(remotes, paths, strict=True)
        wanted = {path: remote for remote, path in pairs if sources.refresh or not path.is_file()}
        if wanted and sources.offline:
            raise _offline_error(list(wanted.values()), sources.cache_dir)
        if wanted:
            _download(wanted, sources)
    except OSError as error:
        raise DownloadError(
            f"Cannot write to the cache {sources.cache_dir}: {error.strerror or error}. "
            "Free some space, or choose another folder with --cache."
        ) from None
    return paths


def _digest(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()[:20]


def _offline_error(missing: list[Remote], cache: Path) -> DownloadError:
    return DownloadError(
        f"--offline is set, and {len(missing)} file(s) are not in the cache {cache}, first "
        f"{shown(missing[0].url)}. Run `python -m ozone.fetch` with the same years, sources and "
        f"--cache where there is a network, or pass the files with {missing[0].flag}."
    )


def _download(wanted: dict[Path, Remote], sources: Sources) -> None:
    sources.cache_dir.mkdir(parents=True, exist_ok=True)
    stop = threading.Event()
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        try:
            sizes = dict(zip(wanted, _sizes(list(wanted.values()), pool), strict=True))
            total = filesize.decimal(sum(sizes[p] or r.typical_bytes for p, r in wanted.items()))
            log.info(
                "Downloading %d file(s), about %s, to %s", len(wanted), total, sources.cache_dir
            )
            # A file of unknown size is the likeliest to be missing, so it goes first.
            order = sorted(wanted, key=lambda path: sizes[path] is not None)
            with progress_bars(progress.DownloadColumn(), progress.TransferSpeedColumn()) as bars:
                jobs = [_Download(wanted[p], p, sources.refresh, bars, stop) for p in order]
                for future in as_completed([pool.submit(job.run) for job in jobs]):
                    with suppress(_Stopped):
                        future.result()
        finally:
            stop.set()


def _sizes(remotes: list[Remote], pool: ThreadPoolExecutor) -> list[int | None]:
    """The sizes that servers give. After one goes silent, nobody else is asked."""
    silent = threading.Event()

    def ask(remote: Remote) -> int | None:
        try:
            return None if silent.is_set() else ask_size(remote.url)
        except Failure:
            silent.set()
            return None

    return list(pool.map(ask, remotes))


class _Download:
    """One file: take its lock, try each address, verify, and move it into place."""

    def __init__(
        self,
        remote: Remote,
        path: Path,
        refresh: bool,
        bars: progress.Progress,
        stop: threading.Event,
    ) -> None:
        self.remote, self.path, self.refresh = remote, path, refresh
        self.bars, self.stop, self.partial = bars, stop, Partial(path.parent)

    def run(self) -> None:
        self._pause(0)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        lock = self._take_lock()
        self.bar = self.bars.add_task(self.remote.name, total=None)
        try:
            if self.refresh or not self.path.is_file():
                self._try_addresses()
        except Exception:
            self.stop.set()
            raise
        finally:
            self.bars.remove_task(self.bar)
            lock.release()

    def _take_lock(self) -> FileLock:
        lock, told = FileLock(self.path.parent / ".lock"), False
        while True:
            with suppress(Timeout):
                lock.acquire(timeout=0.5)
                return lock
            if not told:
                log.info("Waiting for another run that is downloading %s", self.remote.name)
            told = True
            self._pause(0)

    def _pause(self, seconds: float) -> None:
        if self.stop.wait(seconds):
            raise _Stopped

    def _report(self, size: int, total: int | None) -> None:
        self.bars.update(self.bar, completed=size, total=total)
        self._pause(0)

    def _try_addresses(self) -> None:
        reasons = []
        for url in (self.remote.url, *self.remote.mirrors):
            try:
                self._keep_trying(url)
            except Failure as failure:
                reasons.append(f"{shown(url)}: {str(failure).rstrip('.')}")
                continue
            self.partial.path.replace(self.path)
            self.partial.discard()
            log.info(
                "Downloaded %s (%s)", self.path.name, filesize.decimal(self.path.stat().st_size)
            )
            return
        raise DownloadError(
            f"Could not download {'; nor its mirror '.join(reasons)}. Check the years and try "
            f"again, or fetch that address by hand and pass the file with {self.remote.flag}."
        )

    def _keep_trying(self, url: str) -> None:
        furthest, fruitless = self.partial.size, 0
        for attempt in range(1, MAX_ATTEMPTS + 1):
            try:
                transfer(url, _digest(url), self.partial, self._report)
                return self._verify()
            except Failure as failure:
                fruitless = 0 if self.partial.size > furthest else fruitless + 1
                furthest = max(furthest, self.partial.size)
                if failure.wait > MAX_RETRY_AFTER_SECONDS:
                    raise Failure(f"{failure} and asks to wait {failure.wait:.0f} s") from None
                if not failure.retry or fruitless >= ATTEMPTS or attempt == MAX_ATTEMPTS:
                    raise
                log.info("%s: %s; trying again", self.remote.name, failure)
                self._pause(max(failure.wait, BACKOFF_SECONDS * fruitless**2))

    def _verify(self) -> None:
        pieced = self.partial.pieced
        try:
            with self.partial.path.open("rb") as file:
                if file.read(512).lstrip().startswith(b"<"):
                    raise FileError(
                        "the server sent a web page in its place (a login or a notice?)"
                    )
            self.remote.verify(self.partial.path)
        except FileError as error:
            self.partial.discard()
            cause = str(error).replace(str(self.partial.path), "the file sent").partition(". ")[0]
            raise Failure(cause, retry=pieced or "truncated" in cause) from None
