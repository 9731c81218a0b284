"""What holds for the tests and for the examples in docstrings alike."""

import os
from pathlib import Path

import pytest

import ozone

EXAMPLE_RUN = Path(__file__).parent / "tests" / "study" / "released" / "v3"

# Threads only slow arrays this small, and tenfold when the cores are busy. Torch and BLAS read
# this as they load, here and in every process that a test starts.
os.environ["OMP_NUM_THREADS"] = "1"

# A cluster that watches itself takes a twentieth of a core, for as long as the tests run.
os.environ["DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL"] = "1s"
os.environ["DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL"] = "1h"


@pytest.fixture(scope="session", autouse=True)
def example_names(doctest_namespace):
    """The names that the examples take as given, as docs/reference.md says."""
    import pandas as pd

    doctest_namespace.update(ozone=ozone, pd=pd, study=ozone.load(EXAMPLE_RUN))
