"""Let a worker reuse the memory that it frees, and give it back when the heavy stages end.

Dask starts workers with MALLOC_TRIM_THRESHOLD_ at 64 kB. glibc then maps and unmaps every layer's
activations at each training step, and page faults take longer than the arithmetic.
"""

import ctypes
import platform
from typing import Any

from distributed import Client, WorkerPlugin

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


class ReuseFreedMemory(WorkerPlugin):
    name = "ozone-reuse-freed-memory"

    def setup(self, worker: Any) -> None:
        if platform.libc_ver()[0] == "glibc":
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
            mallopt(M_TRIM_THRESHOLD, 128 * 2**20)


def give_back_memory(client: Client) -> None:
    """Return what this process and the workers have freed to the system."""
    _trim()
    client.run(_trim, on_error="ignore")


def _trim() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
