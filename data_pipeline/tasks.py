"""Running one task for each file, here or on a Dask cluster, with a progress bar."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from operator import call
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    Task,
)
from rich.text import Text

from data_pipeline.errors import DataError

MAX_THREADS = 4
LOG_LINES = 4
"""Where no bar can be shown, about so many lines tell of a stage's progress."""
T = TypeVar("T")


def run_each(
    task: Callable[..., T],
    arguments: Sequence[tuple],
    client: Any,
    description: str,
    *,
    thread_safe: bool = False,
) -> Iterator[T]:
    """Yield `task(*args)` in order, with progress.

    A client's workers must see this machine's files and have one thread each, because netCDF4
    is not thread-safe. Without a client, a `thread_safe` task runs on threads.
    """
    jobs = (partial(task, *args) for args in arguments)
    if client is not None:
        results: Iterable[T] = _on_cluster(jobs, client)
    elif thread_safe:
        results = _on_threads(jobs)
    else:
        results = map(call, jobs)
    with progress_bars(MofNCompleteColumn()) as bars:
        bar = bars.add_task(description, total=len(arguments))
        for result in results:
            bars.advance(bar)
            yield result


def progress_bars(*columns: ProgressColumn) -> Progress:
    """Bars on standard error, each with its description, then `columns` and the time left.

    They are shown only on a terminal, and are gone when the work ends.
    """
    console = Console(stderr=True)
    return Progress(
        "{task.description}",
        BarColumn(),
        *columns,
        _TimeLeft(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )


def time_left(seconds: float, done: float, total: float) -> str:
    """The time that the rest will take at the mean pace so far.

    >>> time_left(30, done=1, total=4)
    'about 0:01:30 left'
    """
    return f"about {timedelta(seconds=math.ceil(seconds * (total - done) / done))} left"


class _TimeLeft(ProgressColumn):
    """rich's own column takes the pace from the latest steps, and fits end in bursts."""

    def render(self, task: Task) -> Text:
        if not (task.elapsed and task.total and 0 < task.completed <= task.total):
            return Text()
        return Text(time_left(task.elapsed, task.completed, task.total))


def _on_threads(jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
    # One more than the cores, to use the time that the others spend waiting for Python's lock.
    with ThreadPoolExecutor(min(MAX_THREADS, (os.cpu_count() or 1) + 1)) as pool:
        yield from pool.map(call, jobs)


def _on_cluster(jobs: Iterable[Callable[[], T]], client: Any) -> Iterator[T]:
    # Scattered, a job travels as data, and Dask does not look inside its arguments.
    sent = (client.scatter([job], hash=False)[0] for job in jobs)
    futures = [client.submit(_result_or_error, job, pure=False) for job in sent]
    try:
        while futures:
            result = futures.pop(0).result()
            if isinstance(result, DataError):
                raise result
            yield result
    finally:
        client.cancel(futures)


def _result_or_error(job: Callable[[], T]) -> T | DataError:
    """Return a user's error, since a worker would log a traceback for a raised one."""
    try:
        return job()
    except DataError as error:
        return error
