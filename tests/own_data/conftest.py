from pathlib import Path

import pytest

import ozone
from benchmarks.stations import planted_tables


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """Whatever a test forgets to give is looked for in the cache, and not on a server."""
    for name in ("OZONE_AQS", "OZONE_GRIDMET"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OZONE_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def tables():
    """Four monitors in Ohio and a station 11 km from each, from 2021 to 2023."""
    return [table.reset_index(drop=True) for table in planted_tables(0, 2)]


@pytest.fixture
def settings(tables):
    def make(**changes):
        study = {"year": 2023, "train_years": "2021-2022", "offline": True}
        return ozone.Settings(**study | {"monitors": tables[0], "weather": tables[1]} | changes)

    return make


@pytest.fixture(scope="session")
def samples():
    folder = Path(__file__).resolve().parents[3] / "shared" / "data" / "samples" / "own"
    if not folder.is_dir():
        pytest.skip("the real inputs in ../shared/data are absent")
    return folder
