"""How the packages' log reaches the terminal."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ozone.shadowing import SIBLINGS

MOST_WARNING_WORDS = 100  # that follow a finding


def public(text: str) -> str:
    """Text without secrets. The import waits until `data_pipeline` is known to be ours."""
    from data_pipeline.sources import without_secrets

    return without_secrets(text)


class Terminal(logging.Handler):
    """Writes to whatever ``sys.stderr`` is now: a progress bar swaps it while it is shown."""

    def __init__(self, verbose: bool) -> None:
        super().__init__()
        self.verbose = verbose
        self.held: list[str] | None = None
        for package in ("ozone", *SIBLINGS):
            logger = logging.getLogger(package)
            logger.setLevel(logging.DEBUG if verbose else logging.INFO)
            logger.handlers = [self]
        if hasattr(sys.stdout, "reconfigure"):
            # A redirected Windows console has no Δ or µ.
            sys.stdout.reconfigure(errors="replace")

    def emit(self, record: logging.LogRecord) -> None:
        text = public(record.getMessage())
        if record.levelno < logging.WARNING:
            _say(text)
        elif self.held is None:
            _say(f"warning: {text}")
        else:
            self.held.append(text)

    @contextmanager
    def warnings_last(self) -> Iterator[None]:
        """Keep the block's warnings for its end, where they are seen, unless it is verbose.

        If the block succeeds and they are many, the later ones are left to the report.
        """
        if self.verbose:
            yield
            return
        held = self.held = []
        most_words = float("inf")
        try:
            yield
            most_words = MOST_WARNING_WORDS
        finally:
            self.held = None
            words = 0
            for shown, text in enumerate(held):
                if words > most_words:
                    _say(f"warning: {len(held) - shown} more in the report, or with --verbose.")
                    break
                _say(f"warning: {text}")
                words += len(text.split())


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
