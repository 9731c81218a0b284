"""Dispatch to a command, and turn the failures that a user can mend into one message."""

import argparse
import errno
import logging
import shlex
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from ozone import __version__
from ozone.interrupts import noticed
from ozone.shadowing import SIBLINGS, find_shadow

COMMANDS = {
    "run": "fit the networks and map the response to warming",
    "fetch": "fill the download cache and stop",
    "inspect": "say what each file would be read as, or why it would be refused",
    "evaluate": "score the networks and the baselines on held-out years and sites",
    "report": "redraw the report and the figures of a saved run",
    "trends": "take the weather out of a run's trends, and follow its sensitivity to heat",
    "compare": "set runs side by side, and map their differences",
    "rerun": "repeat a study from its record, and say whether the numbers agree",
    "smoke": "flag a saved run's smoke days, and find the excess on them",
    "health": "screen the deaths a year that a saved run implies, and write BenMAP's files",
    "validate": "repeat the paper's Huber simulation study",
}
NO_ROOM = "Free some space for the results, the cache (--cache) and temporary files ($TMPDIR)."


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        with noticed():
            if shadow := find_shadow():
                return _fail(shadow)
            arguments = _parser(words[:1]).parse_args(words)
            arguments.command_line = shlex.join(["ozone", *map(_public, words)])
            _prepare_terminal()
            return int(arguments.execute(arguments))
    except KeyboardInterrupt:
        _fail("interrupted. No result is left half-written; run the command again to resume.")
        return 130
    except _mendable_errors() as error:
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        return _fail(_public(f"{error}. {NO_ROOM}" if full else str(error)))


def _public(text: str) -> str:
    from data_pipeline.sources import without_secrets  # only once it is known to be ours

    return without_secrets(text)


class _CommandParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(_public(message))


def _parser(chosen: Sequence[str]) -> argparse.ArgumentParser:
    parser = _CommandParser(
        prog="ozone", description="Map how US ground-level ozone changes when summers warm."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        # An abbreviated flag would stop working as soon as a later release added a similar one.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in chosen:
            module = import_module(f"ozone.cli.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(execute=module.execute)
    return parser


def _mendable_errors() -> tuple[type[Exception], ...]:
    from data_pipeline import DataError
    from data_pipeline.errors import OzoneError
    from maps import MapError
    from models.errors import ModelError

    return (OzoneError, DataError, MapError, ModelError, OSError)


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
        sys.stdout.reconfigure(errors="replace")  # Δ and µ in a redirected Windows console


def _fail(message: str) -> int:
    print(f"error: {message}", file=sys.stderr)
    return 1
