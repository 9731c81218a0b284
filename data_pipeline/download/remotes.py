"""The files that a study needs from servers: their addresses, and how to tell a good copy."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from data_pipeline.download.crops import Window
from data_pipeline.errors import FileError, SettingsError
from data_pipeline.grids.daily import describe_weather
from data_pipeline.grids.fields import open_field
from data_pipeline.monitors.reading import count_dated_rows
from data_pipeline.pollutants import Pollutant
from data_pipeline.sources import GRIDMET_MIRROR, GRIDMET_SERVER
from data_pipeline.tables.containers import TABLE_SUFFIXES

TYPICAL_AQS_BYTES = 4_500_000
TYPICAL_GRIDMET_BYTES = 145_000_000
_NETCDF_LOCK = threading.Lock()
"""Files are verified on the threads that download them, and netCDF4 is not thread-safe."""


@dataclass(frozen=True)
class Remote:
    """One file on a server."""

    url: str
    flag: str
    """The command's flag for passing the file by hand."""
    verify: Callable[[Path], None]
    """Raises `FileError` for a bad copy: `DamagedFileError` if it is worth fetching again."""
    typical_bytes: int
    mirrors: tuple[str, ...] = ()
    window: Window | None = None
    """The only part that is needed, of a file in gridMET's layout."""

    @property
    def name(self) -> str:
        """A file name that is safe on every system."""
        last_part = urlsplit(self.url).path.rpartition("/")[2]
        return re.sub(r"[^\w.-]", "_", unquote(last_part))[-100:]


def aqs_remotes(
    urls: Sequence[str], pollutant: Pollutant, years: Sequence[int]
) -> list[Remote]:
    """AirData's file for each year under a base address, and any files addressed directly."""
    files, base = _files_and_base(urls, TABLE_SUFFIXES, "--aqs")
    if base and not pollutant.code:
        raise SettingsError(
            f"The pollutant {pollutant.name} has no EPA parameter code, so it cannot be "
            "downloaded. Add its code, or pass your own files with --aqs."
        )
    files += [
        under(base, f"daily_{pollutant.code}_{year}.zip") for year in years if base
    ]
    return [Remote(url, "--aqs", _verify_monitors, TYPICAL_AQS_BYTES) for url in files]


def gridmet_remotes(
    urls: Sequence[str],
    variables: Sequence[str],
    years: Sequence[int],
    window: Window | None = None,
) -> list[Remote]:
    """gridMET's file for each variable and year, and any files addressed directly.

    With a `window`, only that part of each annual file is fetched, where the server allows.
    """
    files, base = _files_and_base(urls, (".nc", ".nc4"), "--gridmet")
    remotes = [
        Remote(url, "--gridmet", _verify_weather, TYPICAL_GRIDMET_BYTES)
        for url in files
    ]
    if not base:
        return remotes
    # The latest year is the likeliest to be missing, and should fail before the rest is fetched.
    for year in sorted(years, reverse=True):
        for variable in variables:
            name = f"{variable}_{year}.nc"
            mirrors = (
                (f"{GRIDMET_MIRROR}/{variable}/{name}",)
                if base == GRIDMET_SERVER
                else ()
            )
            verify = partial(_verify_weather, expected=(variable, year))
            url = under(base, name)
            remotes.append(
                Remote(url, "--gridmet", verify, TYPICAL_GRIDMET_BYTES, mirrors, window)
            )
    return remotes


def under(base: str, name: str) -> str:
    """The address of a file under a base address, whose query is kept."""
    parts = urlsplit(base)
    return parts._replace(path=f"{parts.path.rstrip('/')}/{name}").geturl()


def _files_and_base(
    urls: Sequence[str], suffixes: tuple[str, ...], flag: str
) -> tuple[list[str], str]:
    """Addresses of files, and the one base address ("" if none)."""
    try:
        files = [url for url in urls if urlsplit(url).path.lower().endswith(suffixes)]
    except ValueError as error:
        raise SettingsError(
            f"An address in {flag} is malformed ({error}). Correct it."
        ) from None
    bases = {url.rstrip("/") for url in urls if url not in files}
    if len(bases) > 1:
        raise SettingsError(f"{flag} has {len(bases)} base addresses. Give one.")
    return files, bases.pop() if bases else ""


def _verify_monitors(path: Path) -> None:
    """Read to the end, which checks a zip's checksum, and find at least one dated row."""
    if not count_dated_rows(path):
        raise FileError(f"{path} has no rows, as for a year that is not published yet.")


def _verify_weather(path: Path, expected: tuple[str, int] | None = None) -> None:
    """Find the `expected` variable and year, or any weather, and decompress every chunk of it."""
    with _NETCDF_LOCK:
        grids = describe_weather(path)
        held = {
            (grid.variable, int(str(day)[:4])) for grid in grids for day in grid.dates
        }
        if expected and expected not in held:
            raise FileError(f"{path} holds no {expected[0]} for {expected[1]}.")
        if not grids:
            raise FileError(f"{path} holds no gridMET variable.")
        for grid in grids:
            with open_field(path, grid.key) as field:
                time = field.time_dim
                depth = field.chunk_sizes.get(time, 32)
                for start in range(0, len(grid.dates), depth):
                    field.stored.isel(
                        {time: slice(start, start + depth)} if time else {}
                    ).load()
