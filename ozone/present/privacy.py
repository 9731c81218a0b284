"""Text as it may leave the machine: with no local folder, user name or secret of an address."""

import re
from collections.abc import Iterable
from pathlib import PureWindowsPath

from data_pipeline.sources import without_secrets

_WORD_START = r"""(?<![^\s'"`(=\[,])"""
_PATH = re.compile(
    _WORD_START
    + r"""
    (?: [A-Za-z]: | ~[\w.-]* | \.\.? | \\ | file:/{0,2} )?  # a drive, a home or a share,
    [/\\]
    (?: (?:[^\s/\\.,;:]+\ ){0,4} [^\s/\\]+ [/\\]+ )*    # folders, whose names may have spaces,
    (?<=[/\\]) [^\s/\\'"`]*? (?=[.,;:)\]]*(?:[\s'"`]|$))  # and the last name
    """,
    re.VERBOSE,
)


def public(text: str, paths: Iterable[str] = ()) -> str:
    r"""Return text in which each path is cut to its file's name, and addresses have no secrets.

    ``paths`` are known to be paths, though they may be relative or have spaces anywhere.

    >>> public(r"See /home/Jo Doe/in/a.csv, C:\Users\jo\b.nc or ~/jo (1 ppb / °C, highs/lows).")
    'See a.csv, b.nc or a folder (1 ppb / °C, highs/lows).'
    >>> public("From https://jo:word@example.org/a.csv?key=1 and jo/my data/c", ["jo/my data/c"])
    'From https://example.org/a.csv and a folder'
    """
    text = without_secrets(text)
    for path in sorted(paths, key=len, reverse=True):
        if path and "://" not in path:
            # A single word is taken for the path only where more of a path follows it.
            within = r"(?:[/\\][^\s'\"`,;:)]*\w)" + "?" * (len(PureWindowsPath(path).parts) > 1)
            whole = _WORD_START + re.escape(path.rstrip("/\\")) + within + r"(?![\w-])"
            text = re.sub(whole, _shortened, text)
    return _PATH.sub(_shortened, text)


def _shortened(found: re.Match[str]) -> str:
    """A folder's own name may be a user's, so only a file's is kept."""
    if not re.search(r"\w", found[0]):
        return found[0]
    path = PureWindowsPath(found[0])
    is_file = path.suffix and path.parent.name.lower() not in ("home", "users")
    return path.name if is_file else "a folder"
