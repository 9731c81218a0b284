"""Where the inputs come from, and where downloads are kept."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from data_pipeline.errors import SettingsError

AQS_SERVER = "https://aqs.epa.gov/aqsweb/airdata"
GRIDMET_SERVER = "https://www.northwestknowledge.net/metdata/data"
GRIDMET_MIRROR = "https://tds-proxy.nkn.uidaho.edu/thredds/fileServer/MET"
_ADDRESS = re.compile(
    r"""
    (?: (?<=\w://) | (?:(?<=http:/)|(?<=https:/))(?!/) )  # one slash, if taken for a path
    (?: [^\s/?\#]*@                                 # a user name and password,
      | [^\s/?\#:\[]*:(?!\d*[/?\#\s])\S*@           # also with a bare / ? or # in it
    )?
    (?P<kept>[^\s?\#]*)
    (?: [?\#]\S*?(?=['".,;:)\]}>]*(?:\s|$)) )?      # up to the sentence's own punctuation
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Sources:
    """Files, folders or addresses for each input; `monitors` may also hold DataFrames.

    An empty `monitors` or `weather` means $OZONE_AQS or $OZONE_GRIDMET, else the agency's server.
    """

    monitors: tuple[Any, ...] = ()
    weather: tuple[Any, ...] = ()
    cache: str | os.PathLike[str] | None = None
    offline: bool = False
    refresh: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "monitors", as_tuple(self.monitors))
        object.__setattr__(self, "weather", as_tuple(self.weather))
        if self.offline and self.refresh:
            raise SettingsError("--refresh downloads and --offline forbids it. Drop one of them.")

    @property
    def cache_dir(self) -> Path:
        """`cache`, else $OZONE_CACHE, else the user's cache folder."""
        chosen = self.cache or os.environ.get("OZONE_CACHE")
        if chosen:
            return Path(chosen).expanduser()
        return user_cache_path("ozone-sensitivity", appauthor=False)


def monitor_sources(sources: Sources) -> tuple[Any, ...]:
    """The monitor sources in force."""
    return sources.monitors or _from_environment("OZONE_AQS") or (AQS_SERVER,)


def weather_sources(sources: Sources) -> tuple[Any, ...]:
    """The weather sources in force."""
    return sources.weather or _from_environment("OZONE_GRIDMET") or (GRIDMET_SERVER,)


def is_url(source: object) -> bool:
    """Whether a source is a web address."""
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def local_and_remote(sources: Sequence[Any]) -> tuple[list[Any], list[str]]:
    """The files, folders and DataFrames among some sources, and the web addresses."""
    local = [source for source in sources if not is_url(source)]
    return local, list(filter(is_url, sources))


def without_secrets(text: str) -> str:
    """Text whose addresses have lost their user names, passwords, queries and fragments.

    >>> without_secrets("ozone run --aqs 'https://me:word@example.org/a.csv?token=1' --year 2025")
    "ozone run --aqs 'https://example.org/a.csv' --year 2025"
    """
    return _ADDRESS.sub(r"\g<kept>", text)


def as_tuple(sources: Any) -> tuple[Any, ...]:
    """One source or many, as a tuple."""
    if sources is None:
        return ()
    is_frame = hasattr(sources, "columns")  # asked without loading pandas
    if is_frame or isinstance(sources, str | os.PathLike):
        return (sources,)
    return tuple(sources)


def _from_environment(name: str) -> tuple[str, ...]:
    """The sources in an environment variable: one address, or paths separated as in $PATH."""
    value = os.environ.get(name, "").strip()
    if is_url(value):
        return (value,)
    return tuple(filter(None, value.split(os.pathsep)))
