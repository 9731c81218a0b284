"""Ctrl-C, and the SIGTERM of a batch job's time limit, as one clean `KeyboardInterrupt`."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
HAS_SIGNAL_MASKS = hasattr(signal, "pthread_sigmask")  # Windows has none


@contextmanager
def interruptible() -> Iterator[None]:
    """End the block with `KeyboardInterrupt` on a signal, even if a library raises another error.

    A second signal ends the process at once, which loses nothing that was finished.
    """
    received = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)
        raise KeyboardInterrupt

    try:
        with _handled_by(stop):
            yield
    except Exception:
        if received:
            raise KeyboardInterrupt from None
        raise


@contextmanager
def held_back() -> Iterator[None]:
    """Put signals off until the block ends. Processes that it starts never get Ctrl-C.

    A terminal sends that to workers too, and each would print its own traceback.
    """
    received: list[int] = []
    with _handled_by(lambda number, _: received.append(number)):
        if HAS_SIGNAL_MASKS:
            resource_tracker.ensure_running()  # starting it later would lift the mask
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            yield
        except Exception:
            if not received:
                raise
        finally:
            if HAS_SIGNAL_MASKS:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    if received:
        signal.raise_signal(received[0])


@contextmanager
def _handled_by(handler: Callable[[int, object], None]) -> Iterator[None]:
    """Handle the signals for the block, but for any that is ignored or handled outside Python."""
    earlier_handlers = {}
    if threading.current_thread() is threading.main_thread():  # no other may set a handler
        for number in STOP_SIGNALS:
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                earlier_handlers[number] = signal.signal(number, handler)
    try:
        yield
    finally:
        for number, earlier in earlier_handlers.items():
            signal.signal(number, earlier)
