"""One set of inputs and one fitted run, made once for all tests and all their workers."""

import os
import subprocess
import sys

import pytest
from filelock import FileLock

import ozone
from ozone.cluster import connect
from ozone.prepare.demo import write_inputs


def made_once(tmp_path_factory, name, make):
    root = tmp_path_factory.getbasetemp()
    folder = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / f"shared-{name}"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.with_suffix(".done").exists():
            folder.mkdir(exist_ok=True)
            make(folder)
            folder.with_suffix(".done").touch()
    return folder


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    """The demo's law around Ohio, for 2015 to 2025."""
    settings = ozone.Settings(year=2025, region="Ohio")
    return made_once(tmp_path_factory, "inputs", lambda folder: write_inputs(folder, settings))


@pytest.fixture(scope="session")
def small(inputs):
    """Settings for a quick study, without its folders."""
    sources = {"aqs": inputs / "aqs", "gridmet": inputs / "gridmet"}
    study = {"year": 2025, "train_years": "2022-2024", "season": "6-7", "region": "Ohio"}
    return {**sources, **study, "refits": 3, "epochs": 40}


@pytest.fixture(scope="session")
def flags(small):
    return [f"--{name.replace('_', '-')}={value}" for name, value in small.items()]


@pytest.fixture(scope="session")
def study(small, run_quickly, tmp_path_factory):
    """The quick study, with humidity. Copy its folder before writing in it."""

    def run(folder):
        run_quickly(**small, out=folder / "out", cache=folder / "cache", delta=[0.7, 12])

    return ozone.load(made_once(tmp_path_factory, "study", run) / "out")


@pytest.fixture(scope="session")
def smallest(small):
    """Settings for a run whose numbers do not matter."""
    temperatures = sorted(small["gridmet"].glob("tm*_202[2-5].nc"))
    data = {"gridmet": temperatures, "season": "7-7", "humidity": "off"}
    return small | data | {"quantiles": 0.5, "refits": 0, "epochs": 1}


@pytest.fixture(scope="session")
def cluster():
    """One worker, started once for the runs that need no cluster of their own."""
    with connect(1) as client:
        yield client


@pytest.fixture(scope="session")
def run_quickly(cluster):
    """Run a study on that cluster and draw no figures, which take most of a small run."""
    return lambda **settings: ozone.run_study(
        ozone.Settings(**settings), client=cluster, figures=False
    )


@pytest.fixture
def python(tmp_path, monkeypatch):
    """Run Python in an empty folder, with a cache of its own."""
    monkeypatch.setenv("OZONE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)

    def run(*words):
        command = [sys.executable, *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, errors="replace")

    return run
