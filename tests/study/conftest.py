import subprocess
import sys

import pytest

import ozone
from ozone.data.demo import write_inputs


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    """The demo's law around Ohio, for 2015 to 2025."""
    folder = tmp_path_factory.mktemp("inputs")
    write_inputs(folder, ozone.Settings(year=2025, region="Ohio"))
    return folder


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
def study(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    places = {"out": folder / "out", "cache": folder / "cache"}
    return ozone.run_study(ozone.Settings(**small, **places, delta=[0.7, 12], workers=1))


@pytest.fixture
def python(tmp_path, monkeypatch):
    """Run Python in an empty folder, with a cache of its own."""
    monkeypatch.setenv("OZONE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)

    def run(*words):
        command = [sys.executable, *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, errors="replace")

    return run
