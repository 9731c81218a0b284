"""The names that the examples in docstrings take as given, as docs/reference.md says."""

from pathlib import Path

import pandas as pd
import pytest

import ozone

EXAMPLE_RUN = Path(__file__).parent / "tests" / "study" / "released" / "v3"


@pytest.fixture(scope="session", autouse=True)
def example_names(doctest_namespace):
    doctest_namespace.update(ozone=ozone, pd=pd, study=ozone.load(EXAMPLE_RUN))
