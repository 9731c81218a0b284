"""One task per file, here or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from .errors import DataError

T = TypeVar("T")


def run_each(task: Callable[..., T], arguments: Iterable[tuple], client: Any) -> Iterator[T]:
    """Yield `task(*args)` in order.

    A client's workers must see this machine's files and have one thread each, because netCDF4
    is not thread-safe.
    """
    if client is None:
        yield from (task(*args) for args in arguments)
        return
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
