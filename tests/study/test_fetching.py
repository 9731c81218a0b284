"""A regional study from a server: what it fetches, and that its numbers are the whole files'."""

import logging

import numpy as np
import pandas as pd
import pytest

from data_pipeline import Season, synthetic
from ozone import Settings
from ozone.cli.main import main
from ozone.prepare.preparation import prepare_target, prepare_training
from tests.data_pipeline.loopback import Server

STUDY = {"year": 2024, "train_years": "2023", "season": "6-7", "region": "DC"}
RANGES = {"tmmx": (25, 35), "tmmn": (10, 20), "sph": (0.005, 0.02), "vs": (1, 6)}
LAT = 44 - np.arange(48) / 6
LON = -87 + np.arange(80) / 6
SITES = {"110010001": (38.9, -77.0), "240010002": (39.7, -77.0), "390010003": (41.0, -84.0)}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    rng = np.random.default_rng(0)
    days = Season(6, 7).dates(2023).append(Season(6, 7).dates(2024))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(synthetic, "CHUNKS", (61, 12, 16))
        for name, limits in RANGES.items():
            values = rng.uniform(*limits, (len(days), len(LAT), len(LON)))
            synthetic.write_gridmet(folder, name, values, days, LAT, LON)
    sites = pd.DataFrame([(k, *v) for k, v in SITES.items()], columns=["site", "lat", "lon"])
    table = sites.merge(pd.DataFrame({"date": days[:61]}), how="cross")
    synthetic.write_airdata(folder, table.assign(value=rng.uniform(30, 70, len(table))))
    return folder


@pytest.fixture
def server(files, monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("OZONE_CACHE", str(tmp_path))
    with Server() as running:
        running.files = {path.name: path.read_bytes() for path in files.iterdir()}
        yield running


def fetch(server, *more):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in STUDY.items()]
    return main(["fetch", *flags, "--monitors", server.url, "--weather", server.url, *more])


def prepared(monitors, weather, **more):
    settings = Settings(**STUDY, monitors=monitors, weather=weather, **more)
    training = prepare_training(settings)
    return training, prepare_target(settings, training)[0]


def test_a_region_is_fetched_in_part_and_then_needs_no_network(server, files, capsys, caplog):
    with caplog.at_level(logging.INFO):
        assert fetch(server) == 0
    printed = capsys.readouterr()
    assert "1 monitor file(s) and 8 weather file(s)" in printed.out
    said = printed.err + caplog.text
    assert said.index("(sph for the humidity scenarios") < said.rindex("Downloading: ")
    assert server.sent < 0.6 * sum(map(len, server.files.values()))
    server.gets.clear()
    server.heads.clear()
    part, part_target = prepared(server.url, server.url, offline=True)
    assert server.gets == server.heads == []
    whole, whole_target = prepared(files, files)
    assert part.rows.covariates == whole.rows.covariates == tuple(RANGES)
    assert part.sites["site"].tolist() == list(SITES)[:2]
    assert part.joined.notes.warnings == []
    assert part.joined.notes.dropped == {"more than 100 km outside the region": 61}
    np.testing.assert_array_equal(part.rows.weather, whole.rows.weather)
    np.testing.assert_array_equal(part_target.weather, whole_target.weather)
    np.testing.assert_array_equal(part_target.places.normal, whole_target.places.normal)


def test_humidity_is_not_asked_for_when_off_and_is_found_among_addressed_files(server):
    assert fetch(server, "--humidity", "off") == 0
    assert not any("sph" in path or "vs" in path for path in server.heads)
    addresses = [f"{server.url}/{name}" for name in server.files if name.endswith(".nc")]
    assert prepared(server.url, addresses)[0].rows.covariates == tuple(RANGES)
