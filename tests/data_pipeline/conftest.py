import os
from pathlib import Path

import pytest

from data_pipeline.download import cache as downloads
from tests.data_pipeline.loopback import Server


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """Keep the user's sources, cache and proxies out of the tests."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("OZONE_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("OZONE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(downloads, "BACKOFF_SECONDS", 0.0)


@pytest.fixture(scope="session")
def real():
    folder = Path(__file__).resolve().parents[3] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real inputs in ../shared/data are absent")
    return folder


@pytest.fixture
def server():
    with Server() as running:
        yield running
