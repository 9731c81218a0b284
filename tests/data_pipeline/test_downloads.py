"""Downloads from a loopback server: each fault ends in a good file or a clear message."""

import hashlib
import json
import logging
import shutil
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from data_pipeline import DataError, Season, Sources
from data_pipeline.download import cache as downloads
from data_pipeline.download import transfer
from data_pipeline.options import Options
from data_pipeline.pollutants import POLLUTANTS
from data_pipeline.sources import without_secrets
from data_pipeline.synthetic import write_airdata, write_gridmet
from data_pipeline.weather import inputs
from data_pipeline.weather.joining import training_table
from tests.data_pipeline.loopback import Server
from tests.data_pipeline.made import airdata_text, fetched, own_table, row, zipped

JUNE = Season(6, 6)
ZIP, TMMX = "daily_44201_2020.zip", "tmmx_2020.nc"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, days = tmp_path_factory.mktemp("served"), JUNE.dates(2020)
    highs = np.random.default_rng(0).uniform(20, 35, (30, 20, 20))
    axes = 31 - np.arange(20) / 24, -88 + np.arange(20) / 24
    write_airdata(folder, own_table(days, np.arange(30, 60)))
    write_gridmet(folder, "tmmx", highs, days, *axes)
    write_gridmet(folder, "tmmn", highs - 9, days, *axes)
    return folder


@pytest.fixture
def server(server, folder):
    server.files = {path.name: path.read_bytes() for path in folder.iterdir()}
    return server


@pytest.fixture
def get(server, folder):
    """Download one file, with the other input local, and return its bytes."""

    def get(name=ZIP, url=server.url, **options):
        sources = Sources(*((url, folder) if name == ZIP else (folder, url)), **options)
        found = fetched(sources, JUNE, [2020], variables=["tmmx"])
        return (found.monitors if name == ZIP else found.grids)[0].read_bytes()

    return get


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{unused.getsockname()[1]}"


def cached():
    return [path.name for path in Sources().cache_dir.glob("*/*/[!.]*")]


def test_served_files_give_the_same_table_and_then_need_no_network(server, folder, caplog):
    def table(*sources, **options):
        found = fetched(Sources(*sources, **options), JUNE, [2020])
        return training_table(found, Options(), JUNE, [2020]).table

    with caplog.at_level(logging.INFO):
        pd.testing.assert_frame_equal(table(server.url, server.url), table(folder, folder))
    total = sum(map(len, server.files.values()))
    assert f"Downloading 3 file(s), about {total / 1e3:.1f} kB" in caplog.messages[0]
    assert len(table(server.url, server.url)) == len(table(server.url, server.url, offline=True))
    assert (len(server.gets), len(server.heads)) == (3, 3)


def test_the_default_addresses_without_contacting_them(monkeypatch):
    class NotSentError(Exception):
        pass

    def intercept(wanted, _):
        raise NotSentError({remote.url: remote.mirrors for remote in wanted})

    monkeypatch.setattr(inputs, "download_all", intercept)
    with pytest.raises(NotSentError) as caught:
        fetched(Sources(), Season(5, 9), range(2015, 2025), 2025)
    mirror = "https://tds-proxy.nkn.uidaho.edu/thredds/fileServer/MET"
    assert caught.value.args[0] == {
        f"https://aqs.epa.gov/aqsweb/airdata/daily_44201_{year}.zip": ()
        for year in range(2015, 2025)
    } | {
        f"https://www.northwestknowledge.net/metdata/data/{name}_{year}.nc": (
            f"{mirror}/{name}/{name}_{year}.nc",
        )
        for name in ("tmmx", "tmmn")
        for year in range(2015, 2026)
    }


def test_the_environment_names_the_sources(server, folder, monkeypatch):
    monkeypatch.setenv("OZONE_AQS", server.url)
    monkeypatch.setenv("OZONE_GRIDMET", str(folder))
    found = fetched(Sources(), JUNE, [2020])
    assert (cached(), found.grids[0].parent) == ([ZIP], folder)


def test_only_the_default_address_has_a_mirror(server, get, monkeypatch):
    monkeypatch.setattr(inputs, "GRIDMET_SERVER", server.url)
    monkeypatch.setattr(inputs, "GRIDMET_MIRROR", f"{server.url}/mirror")
    server.faults = [404]
    with pytest.raises(DataError, match="404"):
        get(TMMX, f"{server.url}/own")
    server.faults = ["drop", 404]
    assert get(TMMX) == server.files[TMMX]
    assert server.gets[-1] == (f"/mirror/tmmx/{TMMX}", None)


@pytest.mark.parametrize("name", [ZIP, TMMX])
@pytest.mark.parametrize("fault", ["drop", "stall"])
def test_a_broken_transfer_resumes_where_it_stopped(server, get, monkeypatch, name, fault):
    monkeypatch.setattr(transfer, "STALL_SECONDS", 0.5)
    server.faults = [fault]
    assert get(name) == server.files[name]
    assert server.ranges[:2] == [None, f"bytes={len(server.files[name]) // 2}-"]


@pytest.mark.parametrize(
    "faults", [["drop", "ignore-range"], ["drop"] * 6, [500, 503], ["drop", 416]]
)
def test_faults_that_pass(server, get, faults):
    server.faults = list(faults)
    assert get() == server.files[ZIP]
    assert server.faults == []


def test_a_file_revised_between_attempts_is_not_spliced(server, get, tmp_path):
    revised = zipped(tmp_path / "new.zip", {"a.csv": airdata_text(row())}).read_bytes()
    server.faults = ["drop", revised]
    assert get() == revised


def test_retry_after_is_honoured_up_to_a_limit(server, get):
    server.faults = [(429, {"Retry-After": 1})]
    assert get() == server.files[ZIP]
    assert 1 <= server.times[1] - server.times[0] < 10
    server.faults = [(429, {"Retry-After": 3600})]
    with pytest.raises(DataError, match=r"429.*asks to wait 3600 s"):
        get(refresh=True)


@pytest.mark.parametrize(("name", "flag"), [(ZIP, "--aqs"), (TMMX, "--gridmet")])
@pytest.mark.parametrize(
    ("fault", "cause", "attempts"),
    [
        (404, "404 Not Found, so the year is not published", 1),
        (429, "429", 3),
        (500, "500", 3),
        ("silent", "timed out", 3),
        (b"\n<!DOCTYPE html><title>Sign in</title>", "web page", 1),
        (b"PK\x05\x06" + bytes(18), "empty zip|not NetCDF", None),
        (b"", "is empty|not NetCDF", None),
    ],
)
def test_faults_that_last(server, get, monkeypatch, name, flag, fault, cause, attempts):
    monkeypatch.setattr(transfer, "STALL_SECONDS", 0.1 if fault == "silent" else 20)
    server.faults = [fault] * 10
    with pytest.raises(DataError, match=f"{server.url}/{name}: .*({cause}).* with {flag}"):
        get(name)
    assert cached() == []
    assert attempts is None or fault == "silent" or len(server.gets) == attempts
    server.faults = []
    monkeypatch.setattr(transfer, "STALL_SECONDS", 20)
    assert get(name) == server.files[name]


def spoiled(whole):
    middle = len(whole) * 3 // 4 if whole.startswith(b"\x89HDF") else len(whole) // 2
    return whole[:middle] + bytes(20) + whole[middle + 20 :]


@pytest.mark.parametrize("name", [ZIP, TMMX])
@pytest.mark.parametrize("damage", [lambda whole: whole[:-50], spoiled])
def test_a_damaged_copy_on_the_server_is_not_cached(server, get, name, damage):
    server.files[name] = damage(server.files[name])
    with pytest.raises(DataError, match="truncated"):
        get(name)
    assert cached() == []


@pytest.mark.parametrize("name", [TMMX, ZIP])
def test_a_copy_damaged_on_the_way_is_fetched_again(server, get, name):
    server.faults = [server.files[name][:-50]]
    assert get(name) == server.files[name]


def test_a_cache_of_format_1_is_read_and_resumed(server, get):
    url = f"{server.url}/{ZIP}"
    key = hashlib.sha256(url.encode()).hexdigest()[:20]
    folder = Sources().cache_dir / "downloads-v1" / key
    folder.mkdir(parents=True)
    whole = server.files[ZIP]
    tag = f'"{hashlib.sha256(whole).hexdigest()}"'
    note = {"format_version": 1, "origin": key, "validator": tag, "total": len(whole)}
    (folder / ".partial.json").write_text(json.dumps(note))
    (folder / ".partial").write_bytes(whole[:100])
    assert get() == (folder / ZIP).read_bytes() == whole
    assert server.ranges == ["bytes=100-"]


def test_sound_files_with_the_wrong_content_are_not_cached(server, get, tmp_path):
    header = airdata_text(row()).splitlines()[0]
    server.files[ZIP] = zipped(tmp_path / "a.zip", {"a.csv": header}).read_bytes()
    server.files[TMMX] = server.files["tmmn_2020.nc"]
    for name, cause in [(ZIP, "has no rows"), (TMMX, "holds no tmmx for 2020")]:
        with pytest.raises(DataError, match=cause):
            get(name)
    assert cached() == []
    assert len(server.gets) == 2  # asking again would not help


def test_the_limit_on_a_download(server, get, monkeypatch):
    monkeypatch.setattr(transfer, "MAX_DOWNLOAD_BYTES", 100)
    with pytest.raises(DataError, match="past the limit"):
        get()
    assert (cached(), len(server.gets)) == ([], 1)


def test_an_unreachable_server_is_named_without_its_secrets(get, closed_port):
    with pytest.raises(DataError, match=f"http://{closed_port}/{ZIP}: .*not be reached") as error:
        get(url=f"http://me:secret@{closed_port}/?key=secret")
    assert "secret" not in str(error.value)


def test_offline_names_what_is_missing_and_asks_nobody(server, get):
    with pytest.raises(DataError, match=rf"{ZIP}.*python -m ozone\.fetch"):
        get(offline=True)
    assert server.gets == server.heads == []


def test_the_key_is_the_whole_address_and_refresh_takes_revisions(server, get, tmp_path):
    original = get()
    revised = zipped(tmp_path / "new.zip", {"a.csv": airdata_text(row())}).read_bytes()
    server.files[ZIP] = revised
    assert (get(), get(url=f"{server.url}/other")) == (original, revised)
    server.faults = [404]
    with pytest.raises(DataError, match="404"):
        get(refresh=True)
    assert (get(), get(refresh=True), get()) == (original, revised, revised)


def test_a_cache_that_cannot_be_written(get, folder):
    with pytest.raises(DataError, match=r"Cannot write to the cache.*--cache"):
        get(cache=folder / ZIP)


def test_a_killed_download_is_finished_by_the_next_run(server, folder, get):
    script = (
        "import sys, data_pipeline as d; from tests.data_pipeline.made import fetched; "
        "fetched(d.Sources(*sys.argv[1:]), d.Season(6, 6), [2020])"
    )
    server.faults, half = ["stall"], len(server.files[ZIP]) // 2
    command = [sys.executable, "-c", script, server.url, str(folder)]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as process:
        pieces = Sources().cache_dir.glob
        while [p.stat().st_size for p in pieces("*/*/.partial")] != [half]:
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    assert cached() == []
    assert get() == server.files[ZIP]
    assert server.ranges == [None, f"bytes={half}-"]


def test_two_runs_share_one_download(server, caplog):
    wanted = inputs.aqs_remotes([server.url], POLLUTANTS["ozone"], [2020])
    server.faults = ["stall"]
    with caplog.at_level(logging.INFO), ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(downloads.download_all, wanted, Sources()) for _ in range(2)]
        while "Waiting for another run" not in caplog.text and not any(r.done() for r in runs):
            time.sleep(0.02)
        server.release.set()
    assert [run.result()[0].read_bytes() for run in runs] == [server.files[ZIP]] * 2
    assert len(server.gets) == 1


def test_proxies_are_honoured(server, get, monkeypatch, closed_port):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", server.url)
    assert get(url=f"http://{closed_port}") == server.files[ZIP]
    assert server.gets == [(f"http://{closed_port}/{ZIP}", None)]
    monkeypatch.setenv("http_proxy", f"http://{closed_port}")
    with pytest.raises(DataError, match="proxy could not be reached"):
        get()


@pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("openssl"),
    reason="needs openssl, and a system whose trust can be set by a variable",
)
def test_the_systems_certificates_are_trusted(server, get, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    command += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with Server(context) as secure:
        secure.files = server.files
        with pytest.raises(DataError, match="is its certificate trusted"):
            get(url=secure.url)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert get(url=secure.url) == server.files[ZIP]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("http://me:p@ss@a.org:81/b.csv?token=x&to=c@d.org#y", "http://a.org:81/b.csv"),
        ("HTTPS://me:pa/s#s?@a.org/b", "HTTPS://a.org/b"),
        ("http://a.org?to=c@d.org", "http://a.org"),
        ("http://[::1]:81/b@2#key", "http://[::1]:81/b@2"),
        ("--aqs 'http://a.org/?k=it'\"'\"'s' tls://key@b:1", "--aqs 'http://a.org/' tls://b:1"),
        ('{"aqs": ["http://a.org/b?k=1"], "n": 2}', '{"aqs": ["http://a.org/b"], "n": 2}'),
        ("See (http://a.org/b?k=1). Why? me@a.org #1", "See (http://a.org/b). Why? me@a.org #1"),
    ],
)
def test_addresses_lose_their_secrets(text, shown):
    assert without_secrets(text) == shown


def test_unpublished_files_are_remembered_but_failures_are_not(server, monkeypatch):
    def published(**options):
        wanted = [inputs.Remote(f"{server.url}/{n}", "--smoke", Path.stat, 9) for n in "ab"]
        paths = downloads.download_published(wanted, Sources(**options))
        return [path and path.read_bytes() for path in paths]

    monkeypatch.setattr(downloads, "MANY_FILES", 1)
    server.files, server.faults = {"a": b"A"}, [500] * 6
    for options, cause in [({}, "500"), ({"offline": True}, "2 file")]:
        with pytest.raises(DataError, match=cause):
            published(**options)
    server.faults = []
    assert published() == [b"A", None]
    server.files["b"] = b"B"
    assert published() == [b"A", None]
    monkeypatch.setattr(downloads, "ABSENT_SECONDS", -1)
    assert (published(offline=True), published()) == ([b"A", None], [b"A", b"B"])
    assert server.heads == ["/b"]  # sizes are asked only of a few files
