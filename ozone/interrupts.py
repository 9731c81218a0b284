"""Ctrl-C, and the SIGTERM of a batch job's time limit, as one clean `KeyboardInterrupt`."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker

STOPS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def noticed() -> Iterator[None]:
    """Raise `KeyboardInterrupt`, whatever error an import or a library turns it into.

    A second signal ends the process at once, which loses nothing that was finished.
    """
    came = []

    def stop(number: int, _: object) -> None:
        came.append(number)
        signal.signal(number, signal.SIG_DFL)
        raise KeyboardInterrupt

    try:
        with _handled_by(stop):
            yield
    except Exception:
        if came:
            raise KeyboardInterrupt from None
        raise


@contextmanager
def held_back() -> Iterator[None]:
    """Put signals off until the block ends. Processes that it starts never get Ctrl-C.

    A terminal sends that to workers too, and each would print its own traceback.
    """
    came: list[int] = []
    with _handled_by(lambda number, _: came.append(number)):
        if posix := hasattr(signal, "pthread_sigmask"):
            resource_tracker.ensure_running()  # starting it later would lift the mask
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            yield
        except Exception:
            if not came:
                raise
        finally:
            if posix:
                signal.pthread_sigmask(signal.SIG_SETMASK, before)
    if came:
        signal.raise_signal(came[0])


@contextmanager
def _handled_by(handler: Callable[[int, object], None]) -> Iterator[None]:
    numbers = STOPS if threading.current_thread() is threading.main_thread() else ()
    heeded = (n for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None))
    before = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
