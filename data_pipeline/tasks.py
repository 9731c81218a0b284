"""One task per file, here or on a Dask cluster.

Progress bars, shown only on a terminal and gone when the work ends.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, ProgressColumn

from data_pipeline.errors import DataError


def progress_bars(*columns: ProgressColumn) -> Progress:
    """Bars on standard error, each with its description before it and `columns` after."""
    console = Console(stderr=True)
    return Progress(
        "{task.description}",
        BarColumn(),
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )


MAX_THREADS = 4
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
    is not thread-safe.
    """
    if client is not None:
        results = _on_cluster(task, arguments, client)
    elif thread_safe:
        results = _on_threads(task, arguments)
    else:
        results = (task(*args) for args in arguments)
    with progress_bars(MofNCompleteColumn()) as bars:
        bar = bars.add_task(description, total=len(arguments))
        for result in results:
            bars.advance(bar)
            yield result


def _on_threads(task: Callable[..., T], arguments: Sequence[tuple]) -> Iterator[T]:
    # One more than the cores, to use the time that the others spend waiting for Python's lock.
    with ThreadPoolExecutor(min(MAX_THREADS, (os.cpu_count() or 1) + 1)) as pool:
        yield from pool.map(lambda args: task(*args), arguments)


def _on_cluster(task: Callable[..., T], arguments: Sequence[tuple], client: Any) -> Iterator[T]:
    sent = (client.scatter([_Job(task, args)], hash=False)[0] for args in arguments)
    futures = [client.submit(_Job.run, job, pure=False) for job in sent]
    try:
        while futures:
            result = futures.pop(0).result()
            if isinstance(result, DataError):
                raise result
            yield result
    finally:
        client.cancel(futures)


class _Job:
    """A call that Dask ships as data, without looking inside its arguments."""

    def __init__(self, task: Callable[..., Any], args: tuple) -> None:
        self.task, self.args = task, args

    def run(self) -> Any:
        """Return a user's error, since a worker would log a traceback for a raised one."""
        try:
            return self.task(*self.args)
        except DataError as error:
            return error
