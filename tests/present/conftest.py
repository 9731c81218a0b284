import socket

import geopandas as gpd
import pytest
import shapely

from ozone.analyses.regions import write_regions
from ozone.present.report.page import write_report
from tests.present.fake_run import HOSTILE, FakeRun


@pytest.fixture(scope="session")
def hostile_polygons(tmp_path_factory):
    """Three boxes in Ohio, named as code that a page, a spreadsheet or a plot might run."""
    path = tmp_path_factory.mktemp("polygons") / "areas.geojson"
    boxes = [shapely.box(west, 39.5, west + 1, 40.5) for west in (-84.5, -83.5, -82.5)]
    gpd.GeoDataFrame({"name": HOSTILE}, geometry=boxes, crs=4326).to_file(path)
    return path


@pytest.fixture(scope="session")
def study(tmp_path_factory, hostile_polygons):
    """A run over Ohio and Indiana, with its regional tables and its report."""
    study = FakeRun().write(tmp_path_factory.mktemp("run"))
    write_regions(study, study.path, hostile_polygons)
    write_report(study, study.path)
    return study


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """Block sockets, and give cartopy an empty data folder that must stay empty."""
    import cartopy

    def refuse(*address):
        raise AssertionError(f"Drawing used the network: {address}")

    folder = tmp_path / "cartopy"
    folder.mkdir()
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    for key in ("data_dir", "pre_existing_data_dir"):
        monkeypatch.setitem(cartopy.config, key, folder)
    yield
    assert not list(folder.iterdir())
