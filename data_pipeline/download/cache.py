"""The download cache. A file enters it whole and verified, or not at all."""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock, Timeout
from rich import filesize, progress

from data_pipeline.download.crops import Crop, cached_crop
from data_pipeline.download.remotes import Remote
from data_pipeline.download.transfer import (
    FORMAT_VERSION,
    Failure,
    NoRanges,
    NotPublished,
    Partial,
    Ranges,
    ask_size,
    transfer,
)
from data_pipeline.errors import DownloadError, FileError
from data_pipeline.files import written_whole
from data_pipeline.sources import Sources, without_secrets
from data_pipeline.tasks import progress_bars

FILES_AT_ONCE = 3
MANY_FILES = 200
"""Past this, sizes are not asked for and progress is counted in files."""
ATTEMPTS = 3
"""In a row that bring the file no further."""
MAX_ATTEMPTS = 50
BACKOFF_SECONDS = 1.0
MAX_RETRY_AFTER_SECONDS = 120
ABSENT = ".absent"
ABSENT_SECONDS = 86_400
"""How long a server's "no such file" is believed, where it can be asked again."""
log = logging.getLogger(__name__)


def download_all(remotes: Sequence[Remote], sources: Sources) -> list[Path]:
    """The local copy of each remote file, downloading those that the cache lacks."""
    return [path for path in _Batch(sources).get(remotes) if path]


def download_published(
    remotes: Sequence[Remote], sources: Sources, purpose: str = ""
) -> list[Path | None]:
    """As `download_all`, with None for each file that the server says it does not have.

    That answer is cached too: for a day, or with `sources.offline` for good. `purpose` is shown
    with the size of the download.
    """
    return _Batch(sources, purpose, gaps=True).get(remotes)


def cached_path(remote: Remote, cache: Path) -> Path:
    """Where a whole file is kept. The whole address is the key."""
    return cache / f"downloads-v{FORMAT_VERSION}" / _digest(remote.url) / remote.name


def _digest(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()[:20]


def _failed(remote: Remote, failures: dict[str, Failure]) -> DownloadError:
    reasons = (f"{without_secrets(url)}: {str(why).rstrip('.')}" for url, why in failures.items())
    return DownloadError(
        f"Could not download {'; nor its mirror '.join(reasons)}. Check the years and try "
        f"again, or fetch that address by hand and pass the file with {remote.flag}."
    )


class _Stopped(Exception):
    """Another file failed, or the user interrupted."""


@dataclass
class _Batch:
    """Files that are fetched together, and given up together."""

    sources: Sources
    purpose: str = ""
    gaps: bool = False
    stop: threading.Event = field(default_factory=threading.Event)
    silent: set[str] = field(default_factory=set)
    """The hosts that gave no answer when asked for a size."""

    def get(self, remotes: Sequence[Remote]) -> list[Path | None]:
        cache = self.sources.cache_dir
        try:
            wanted = list({r.url: r for r in remotes if self.lacks(r)}.values())
            if wanted and self.sources.offline:
                raise DownloadError(
                    f"--offline is set, and {len(wanted)} file(s) are not in the cache {cache}, "
                    f"first {without_secrets(wanted[0].url)}. Where there is a network, run "
                    "`python -m ozone.fetch` with the same flags or this command without "
                    f"--offline, or else pass the files with {wanted[0].flag}."
                )
            if wanted:
                cache.mkdir(parents=True, exist_ok=True)
                self._download(wanted)
            return [self.held(remote) for remote in remotes]
        except OSError as error:
            raise DownloadError(
                f"Cannot write to the cache {cache}: {error.strerror or error}. "
                "Free some space, or choose another folder with --cache."
            ) from None

    def held(self, remote: Remote) -> Path | None:
        path = cached_path(remote, self.sources.cache_dir)
        if path.is_file():
            return path
        return cached_crop(path, remote.window) if remote.window else None

    def lacks(self, remote: Remote) -> bool:
        absent = cached_path(remote, self.sources.cache_dir).with_name(ABSENT)
        known = self.gaps and absent.is_file()
        if known and not self.sources.offline:
            known = time.time() - absent.stat().st_mtime < ABSENT_SECONDS
        return self.sources.refresh or not (known or self.held(remote))

    def crops(self, remote: Remote) -> bool:
        """Whether a part will do. A whole file in the cache is refreshed whole."""
        return bool(remote.window) and not cached_path(remote, self.sources.cache_dir).is_file()

    def _download(self, wanted: list[Remote]) -> None:
        many = len(wanted) > MANY_FILES
        columns = [progress.DownloadColumn(), progress.TransferSpeedColumn()]
        with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
            try:
                sizes = [None] * len(wanted) if many else list(pool.map(self._size, wanted))
                # A file of unknown size is the likeliest to be missing, so it goes first.
                order = sorted(zip(wanted, sizes, strict=True), key=lambda pair: bool(pair[1]))
                share = self._share(order)
                whole = [(size or r.typical_bytes, self.crops(r)) for r, size in order]
                total = filesize.decimal(int(sum(n * share if part else n for n, part in whole)))
                place = str(self.sources.cache_dir)
                if self.purpose:
                    place += f" ({self.purpose})"
                log.info("Downloading %d file(s), about %s, to %s", len(wanted), total, place)
                with progress_bars(*columns) as bars:
                    jobs = [pool.submit(_Download(r, self, bars).run) for r, _ in order]
                    for done, job in enumerate(as_completed(jobs), 1):
                        with suppress(_Stopped):
                            if (path := job.result()) and not many:
                                size = filesize.decimal(path.stat().st_size)
                                log.info("Downloaded %s (%s)", path.name, size)
                            elif many and (done % 100 == 0 or done == len(jobs)):
                                log.info("Downloading: %d of %d files", done, len(jobs))
            finally:
                self.stop.set()

    def _share(self, sizes: list[tuple[Remote, int | None]]) -> float:
        """The share of a weather file's bytes that is needed, judging by one of them."""
        for remote, size in reversed(sizes):
            if size and remote.window and self.crops(remote):
                with suppress(Failure, NoRanges):
                    return Crop(Ranges(remote.url), remote.window).share
                break
        return 1.0

    def _size(self, remote: Remote) -> int | None:
        """The size that a server gives. One that went silent is not asked again."""
        host = urlsplit(remote.url).netloc
        if host in self.silent:
            return None
        try:
            return ask_size(remote.url)
        except NotPublished:
            return None
        except Failure:
            self.silent.add(host)
            return None


class _Download:
    """One file: take its lock, try each address, verify, and move it into place."""

    def __init__(self, remote: Remote, batch: _Batch, bars: progress.Progress) -> None:
        self.remote, self.batch, self.bars = remote, batch, bars
        self.path = cached_path(remote, batch.sources.cache_dir)
        self.partial = Partial(self.path.parent)

    def run(self) -> Path | None:
        self._pause(0)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        lock = self._take_lock()
        self.bar = self.bars.add_task(self.remote.name, total=None)
        try:
            if self.batch.lacks(self.remote):
                self._try_addresses()
            return self.batch.held(self.remote)
        except Exception:
            self.batch.stop.set()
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
        if self.batch.stop.wait(seconds):
            raise _Stopped

    def _report(self, size: int, total: int | None) -> None:
        self.bars.update(self.bar, completed=size, total=total)
        self._pause(0)

    def _try_addresses(self) -> None:
        failures = {}
        for url in (self.remote.url, *self.remote.mirrors):
            try:
                if not self._fetch_crop(url):
                    self._fetch_whole(url)
                return self.partial.discard()
            except Failure as failure:
                failures[url] = failure
        if not (self.batch.gaps and all(isinstance(f, NotPublished) for f in failures.values())):
            raise _failed(self.remote, failures)
        self.path.with_name(ABSENT).touch()

    def _fetch_crop(self, url: str) -> bool:
        """Whether the part that is needed was to be had by itself."""
        window, ranges = self.remote.window, Ranges(url, lambda: self._pause(0))
        if window is None or not self.batch.crops(self.remote):
            return False

        def attempt() -> None:
            crop = Crop(ranges, window)
            content = crop.fetch(self._report)
            with written_whole(crop.write_note(self.path)) as temporary:
                temporary.write_bytes(content)
                self.remote.verify(temporary)

        try:
            self._keep_trying(attempt, ranges)
        except (NoRanges, FileError) as reason:
            log.debug("%s is fetched whole: %s", self.remote.name, reason)
            return False
        return True

    def _fetch_whole(self, url: str) -> None:
        def attempt() -> None:
            transfer(url, _digest(url), self.partial, self._report)
            self._verify()
            self.partial.path.replace(self.path)

        self._keep_trying(attempt, self.partial)

    def _keep_trying(self, attempt: Callable[[], None], held: Partial | Ranges) -> None:
        furthest = held.size
        fruitless = 0
        for count in range(1, MAX_ATTEMPTS + 1):
            try:
                return attempt()
            except Failure as failure:
                fruitless += 1
                if held.size > furthest:
                    furthest = held.size
                    fruitless = 0
                if failure.wait > MAX_RETRY_AFTER_SECONDS:
                    raise Failure(f"{failure} and asks to wait {failure.wait:.0f} s") from None
                if not failure.retry or fruitless >= ATTEMPTS or count == MAX_ATTEMPTS:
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
