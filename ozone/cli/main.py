"""Dispatch to a command, and turn the failures that a user can mend into one message."""

import argparse
import errno
import shlex
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from ozone import __version__
from ozone.cli.messages import Terminal, public
from ozone.interrupts import interruptible
from ozone.shadowing import find_shadow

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
            arguments.command = shlex.join(["ozone", *map(public, words)])
            arguments.client = client
            arguments.terminal = Terminal(arguments.verbose)
            return arguments.execute(arguments) or 0
    except KeyboardInterrupt:
        _fail("interrupted. No result is left half-written; run the command again to resume.")
        return 130
    except _mendable_errors() as error:
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        return _fail(public(f"{error}. {NO_ROOM}" if full else str(error)))


class _CommandParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(public(message))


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
            about = "also print how the inputs were read, and a run's checks and finding in full"
            subparser.add_argument("--verbose", action="store_true", help=about)
            subparser.set_defaults(execute=command.execute)
    return parser


def _mendable_errors() -> tuple[type[Exception], ...]:
    from data_pipeline.errors import OzoneError
    from maps import MapError
    from models.errors import ModelError

    return (OzoneError, MapError, ModelError, OSError)


def _fail(message: str) -> int:
    print(f"error: {message}", file=sys.stderr)
    return 1
