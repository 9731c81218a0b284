"""Single files that an agency publishes, for which an environment variable can stand in."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from data_pipeline.download.cache import Remote, download_all, download_published, under
from data_pipeline.errors import DownloadError, FileError
from data_pipeline.sources import Sources, is_url


@dataclass(frozen=True)
class Reference:
    """A file with its addresses, the newest edition first.

    The `variable` may hold a file or its address, or else a folder or base address that has the
    file under the agency's name for it.
    """

    variable: str
    urls: Sequence[str]
    typical_bytes: int

    def fetch(self, sources: Sources, verify: Callable[[Path], object], flag: str = "") -> Path:
        """The newest edition that is published or, offline, that is cached.

        `verify` raises `FileError` for a bad copy. `flag` also takes the file, if any does.
        """
        given = os.environ.get(self.variable, "").strip()
        names = [url.rpartition("/")[2] for url in self.urls]
        if given and not is_url(given):
            return self._local(Path(given).expanduser(), names)
        urls = self.urls
        if given:
            address = urlsplit(given)
            is_file = PurePosixPath(address.path).suffix or address.query
            urls = [given] if is_file else [under(given, name) for name in names]
        by_hand = flag or f"${self.variable}"
        remotes = [Remote(url, by_hand, verify, self.typical_bytes) for url in urls]
        if sources.offline:
            for remote in remotes:
                with suppress(DownloadError):
                    return download_all([remote], sources)[0]
            return download_all(remotes[:1], sources)[0]
        for remote in remotes[:-1]:
            if path := download_published([remote], sources)[0]:
                return path
        return download_all(remotes[-1:], sources)[0]

    def _local(self, path: Path, names: list[str]) -> Path:
        if not path.exists():
            raise FileError(f"${self.variable} is {path}, which does not exist.")
        if not path.is_dir():
            return path
        for name in names:
            if (path / name).is_file():
                return path / name
        raise FileError(
            f"${self.variable} is the folder {path}, which has no {names[0]}. Put that file there, "
            "or give the file's own path."
        )
