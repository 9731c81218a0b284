"""Start or join a Dask cluster, run tasks on it, and wait for them with progress.

Dask and torch are imported only where they are used: a saved run needs neither to open.
"""

from __future__ import annotations

import ctypes
import gc
import logging
import os
import pickle
import platform
import sys
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from data_pipeline.errors import OzoneError, SettingsError
from data_pipeline.tasks import LOG_LINES, progress_bars, time_left
from ozone import __version__
from ozone.interrupts import held_back

if TYPE_CHECKING:
    from distributed import Client, Future

log = logging.getLogger(__name__)

WORKER_MEMORY = 1.25 * 2**30
CLIENT_MEMORY = 1.25 * 2**30
MOST_DEFAULT_WORKERS = 16
SCHEDULER_SECONDS = 10  # to wait for a scheduler's answer
WORKER_SECONDS = 300  # and for its first worker
LOG_SECONDS = (3, 600)  # the least and the most time between lines of progress
LOCAL_CONFIG = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "10GB",
    "distributed.scheduler.worker-ttl": None,  # a sleeping laptop is not a dead worker
}
M_TRIM_THRESHOLD = -1  # glibc's numbers for the options of mallopt
M_MMAP_THRESHOLD = -3


@contextmanager
def connect(workers: int | None = None, scheduler: str | None = None) -> Iterator[Client]:
    """Yield a client of the scheduler at that address, or of a new local cluster."""
    if workers is not None and workers < 1:
        raise SettingsError(f"--workers must be 1 or more, not {workers}.")
    with _join(scheduler) if scheduler else _start(workers or default_workers()) as client:
        client.register_worker_callbacks(_reuse_freed_memory)
        yield client


def default_workers() -> int:
    """One worker for each core that this job was given, as far as its memory allows."""
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    cores = min(CPU_COUNT, int(os.environ.get("SLURM_CPUS_ON_NODE", CPU_COUNT)))
    by_memory = int((MEMORY_LIMIT - CLIENT_MEMORY) // WORKER_MEMORY)
    return max(1, min(cores, by_memory, MOST_DEFAULT_WORKERS))


def share(client: Client, value: object) -> Future:
    """Send a value to the cluster once. Unlike a scattered one, it outlives a worker's death."""
    return client.submit(pickle.loads, pickle.dumps(value), pure=False)


def import_quickly(*modules: str) -> None:
    """Import large libraries without the garbage collector.

    It would search their objects, which never become garbage, again and again during the import,
    and once more at the process's exit.
    """
    if all(module in sys.modules for module in modules) or not gc.isenabled():
        return
    gc.disable()
    try:
        for module in modules:
            import_module(module)
        gc.freeze()
    finally:
        gc.enable()


def preload(client: Client, *modules: str) -> None:
    """Have every worker import modules while this process does other work."""
    from distributed import fire_and_forget

    for worker in client.nthreads():
        place = {"workers": worker, "allow_other_workers": True}
        fire_and_forget(client.submit(import_quickly, *modules, pure=False, **place))


def completed(futures: Collection[Future], description: str) -> Iterator[Future]:
    """Yield futures as they finish, with the time left: as a bar, or in a log as a few lines."""
    from distributed import KilledWorker, as_completed
    from rich.progress import MofNCompleteColumn

    if not futures:
        return
    client = next(iter(futures)).client
    started = logged = time.monotonic()
    with progress_bars(MofNCompleteColumn()) as bar:
        task = bar.add_task(description, total=len(futures))
        for done, future in enumerate(as_completed(futures, loop=client.loop), 1):
            if future.status == "error" and isinstance(future.exception(), KilledWorker):
                _check_python(client)  # a worker with another Python may have joined since
                raise OzoneError(
                    "Workers keep dying on one task, most often for lack of memory. "
                    "Try fewer --workers."
                )
            bar.advance(task)
            now = time.monotonic()
            whole = (now - started) * len(futures) / done
            is_due = now - logged > min(max(whole / LOG_LINES, LOG_SECONDS[0]), LOG_SECONDS[1])
            if bar.disable and is_due and done < len(futures):
                left = time_left(now - started, done, len(futures))
                log.info("%s: %d of %d, %s", description, done, len(futures), left)
                logged = now
            yield future


def resolve_device(device: str) -> str:
    """The name of the torch device that a task should use. Call it on the worker."""
    from models import devices

    problem = device == "cuda" and devices.gpu_problem()
    if problem:
        raise OzoneError(f"--device cuda: {problem} on the worker. Use --device cpu.")
    return str(devices.resolve_device(device))


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep a task to one core, which also makes its sums the same on every worker.

    Put ``@one_thread()`` on the task's function.
    """
    import torch
    from threadpoolctl import threadpool_limits

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def return_freed_memory() -> None:
    """Hand back what a stage has freed, which glibc would keep: 0.3 GB after a national map."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _reuse_freed_memory() -> None:
    """Let a worker keep the memory that it frees.

    Dask starts workers with MALLOC_TRIM_THRESHOLD_ at 64 kB. glibc then maps and unmaps every
    layer's activations at each training step, and page faults take longer than the arithmetic.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 128 * 2**20)


@contextmanager
def _start(workers: int) -> Iterator[Client]:
    import dask
    from distributed import Client, LocalCluster

    with (
        dask.config.set(LOCAL_CONFIG),
        _main_hidden(),
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        ExitStack() as running,
    ):
        with held_back():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,  # netCDF4 is not thread-safe
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
                local_directory=scratch,
            )
            running.enter_context(cluster)
            client = running.enter_context(Client(cluster, set_as_default=False))
        yield client


@contextmanager
def _main_hidden() -> Iterator[None]:
    """Spawned workers run the user's script again unless they cannot see it. No task needs it."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


@contextmanager
def _join(address: str) -> Iterator[Client]:
    from distributed import Client

    try:
        client = Client(address, timeout=SCHEDULER_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OzoneError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler` and pass "
            "the address that it prints, or leave out --scheduler to use this machine."
        ) from error
    with client:
        try:
            _check_workers(client, address)
            yield client
        except Exception as error:  # Dask raises one of several, by what it was waiting for.
            if _has_scheduler(client):
                raise
            raise OzoneError(
                f"The Dask scheduler at {address} was lost. Start it and its workers again, or "
                "leave out --scheduler, and repeat the command. Finished fits are kept."
            ) from error


def _has_scheduler(client: Client) -> bool:
    if client.status != "running":
        return False
    try:
        client.nthreads(callback_timeout=SCHEDULER_SECONDS)
    except OSError:
        return False
    return True


def _check_workers(client: Client, address: str) -> None:
    """Wait for a worker, and refuse any that has another Python or release than this one."""
    _check_python(client)
    if not client.nthreads():
        log.info("Waiting for a worker to join %s", address)
    demand = client.submit(int, pure=False)  # a cluster that scales starts a worker only for a task
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError as error:
        raise OzoneError(
            f"The scheduler at {address} has no worker. Start one with `dask worker {address}`."
        ) from error
    demand.release()
    _check_python(client)

    def installed() -> str | None:  # nested, so that it travels by value to a bare worker
        try:
            import ozone
        except ImportError:
            return None
        return getattr(ozone, "__version__", None)

    for worker, version in client.run(installed).items():
        if version != __version__:
            raise OzoneError(
                f"The worker at {worker} has ozone-sensitivity {version or 'missing'}; "
                f"install version {__version__} in its environment."
            )


def _check_python(client: Client) -> None:
    """Refuse another Python, which a function's bytecode would crash. Versions travel as text."""
    versions: Any = client.get_versions()
    ours = "{}.{}".format(*sys.version_info)
    workers = {f"worker at {address}": facts for address, facts in versions["workers"].items()}
    for name, facts in {"scheduler": versions["scheduler"], **workers}.items():
        theirs = ".".join(facts["host"]["python"].split(".")[:2])
        if theirs != ours:
            raise OzoneError(
                f"The {name} runs Python {theirs}, and this command {ours}. "
                "Start the scheduler and its workers from the same environment as the command."
            )
