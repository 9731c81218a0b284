"""Dispatch to a command, and turn the failures that a user can mend into one message."""

import argparse
import errno
import logging
import shlex
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from ozone import __version__
from ozone.interrupts import interruptible
from ozone.shadowing import SIBLINGS, find_shadow

if TYPE_CHECKING:
    from distributed import Client

NO_ROOM = "Free some space for the results, the cache (--cache) and temporary files ($TMPDIR)."


def main(argv: Sequence[str] | None = None, client: "Client | None" = None) -> int:
    """Run one command and return its exit code. A study works on ``client``, if one is given."""
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        with interruptible():
            if shadow := find_shadow():
                return _fail(shadow)
            arguments = _parser(words[:1]).parse_args(words)
            arguments.command = shlex.join(["ozone", *map(_public, words)])
            arguments.client = client
            _prepare_terminal()
            return arguments.execute(arguments) or 0
    except KeyboardInterrupt:
        _fail("interrupted. No result is left half-written; run the command again to resume.")
        return 130
    except _mendable_errors() as error:
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        return _fail(_public(f"{error}. {NO_ROOM}" if full else str(error)))


def _public(text: str) -> str:
    """Text without secrets. The import waits until `data_pipeline` is known to be ours."""
    from data_pipeline.sources import without_secrets

    return without_secrets(text)


class _CommandParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(_public(message))


def _parser(chosen: Sequence[str]) -> argparse.ArgumentParser:
    """Only the ``chosen`` command gets its arguments, since some need heavy imports."""
    from ozone.cli.commands import COMMANDS

    parser = _CommandParser(
        prog="ozone", description="Map how US ground-level ozone changes when summers warm."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        summary = command.execute.__doc__
        # An abbreviated flag would stop working as soon as a later release added a similar one.
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in chosen:
            command.add_arguments(subparser)
            subparser.set_defaults(execute=command.execute)
    return parser


def _mendable_errors() -> tuple[type[Exception], ...]:
    from data_pipeline.errors import OzoneError
    from maps import MapError
    from models.errors import ModelError

    return (OzoneError, MapError, ModelError, OSError)


class _Terminal(logging.Handler):
    """Writes to whatever ``sys.stderr`` is now: a progress bar swaps it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + _public(record.getMessage()), file=sys.stderr, flush=True)


def _prepare_terminal() -> None:
    for package in ("ozone", *SIBLINGS):
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.handlers = [_Terminal()]
    if hasattr(sys.stdout, "reconfigure"):
        # A redirected Windows console has no Δ or µ.
        sys.stdout.reconfigure(errors="replace")


def _fail(message: str) -> int:
    print(f"error: {message}", file=sys.stderr)
    return 1
