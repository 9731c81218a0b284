"""The commands, as processes."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import psutil
import pytest

import ozone
from ozone.cli.main import main
from ozone.prepare.demo import true_response


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, is_running):
    while not condition():
        assert is_running(), "the run ended first"
        time.sleep(0.02)


def same_numbers(study, folder):
    other = ozone.load(folder)
    return other.response.equals(study.response) and all(
        other.table(name).equals(study.table(name)) for name in ("diagnostics", "skill", "sites")
    )


@pytest.fixture
def start(python):
    started = []

    def launch(*words, **options):
        started.append(psutil.Popen([sys.executable, *map(str, words)], **options))
        return started[-1]

    yield launch
    for process in started:
        if process.poll() is None:
            process.kill()
        process.wait()


def test_the_headline_command_on_a_server_without_humidity(python, inputs, monkeypatch, capsys):
    shutil.copytree(inputs, "served", ignore=shutil.ignore_patterns("sph*", "vs*"))
    handler = partial(SimpleHTTPRequestHandler, directory="served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("OZONE_AQS", f"http://127.0.0.1:{server.server_port}/aqs")
        monkeypatch.setenv("OZONE_GRIDMET", f"http://127.0.0.1:{server.server_port}/gridmet")
        brief = "--season 7-7 --quantiles 0.5 --epochs 1 --workers 1"
        done = python("-m", "ozone.run", "--year", "2025", "--delta", "1.0", *brief.split())
        server.shutdown()
    assert done.returncode == 0, done.stderr
    assert "Table 3" not in done.stdout and "report.html" in done.stdout
    assert len((done.stdout + done.stderr).split()) < 450
    study = ozone.load("ozone-2025")
    assert study.record["settings"]["refits"] == 10
    for name in ("briefing.png", "response.pdf"):
        assert (study.path / "maps" / name).is_file()
    assert "no humidity scenarios" in done.stderr and not study.has_humidity
    assert "contiguous" not in study.record["region"]
    assert main(["fetch", "--year", "2025", "--season", "7-7", "--offline"]) == 0
    assert "10 monitor file(s) and 22 weather file(s)" in capsys.readouterr().out


def test_the_demo_recovers_its_law(python, cluster, capsys, monkeypatch):
    # Extra days are not checked here, so a few days of each year's weather will do.
    monkeypatch.setattr("ozone.prepare.weather.FEWEST_SAMPLED_DAYS", 3)
    monkeypatch.setattr("ozone.prepare.weather.SAMPLED_PLACE_DAYS", 0)
    brief = "--refits 0 --humidity off --quantiles 0.5 --season 6-8 --no-figures"
    brief += " --train-years 2022-2024"
    assert main(["run", "--demo", *brief.split()], cluster) == 0
    assert "SYNTHETIC" in capsys.readouterr().out
    data = ozone.load("ozone-demo").response.sel(model="silu-resnet", period="Overall", delta=1)
    truth = true_response(data["lat"], data["lon"]).where(data["supported"] == 1)
    error = data["change"] - truth
    assert truth.count() > 15_000 and truth.std() > 0.5
    assert np.sqrt((error**2).mean()) < 0.12 and abs(error).max() < 0.6
    assert data["lower"].isnull().all()


def test_a_rerun_on_a_scheduler_and_workers_started_apart_gives_the_same_numbers(
    start, study, tmp_path, capsys, monkeypatch
):
    monkeypatch.delenv("OMP_NUM_THREADS")  # as on a worker that a user starts
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    start("-m", "dask", "scheduler", "--port", port, *local, cwd=elsewhere)
    worker = ["worker", address, "--no-nanny", "--nthreads", 1]
    for _ in range(2):
        start("-m", "dask", *worker, *local, cwd=elsewhere)

    options = f"--out again --cache cache --scheduler {address} --no-figures"
    assert main(["rerun", str(study.path), *options.split()]) == 0
    assert ozone.load("again").record["fits_reused"] == 0
    assert same_numbers(study, "again")
    assert len(ozone.load("again").table("rerun/agreement")) == 6
    printed = capsys.readouterr().out
    assert "agree exactly" in printed and "same content" in printed
    assert "differ" not in printed


def test_killing_the_client_and_then_a_worker_changes_nothing(
    start, flags, study, cluster, tmp_path
):
    def finished():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/fits/v*")}

    words = [*flags, "--delta", "0.7", "12", "--no-figures"]
    first = start("-m", "ozone.run", *words, "--workers", 1)
    wait_for(finished, lambda: first.poll() is None)
    for process in [*first.children(recursive=True), first]:
        process.kill()
    first.wait()
    kept = finished()

    (worker,) = cluster.run(os.getpid).values()

    def kill_the_worker():
        wait_for(lambda: len(finished()) > len(kept), lambda: not ended.is_set())
        psutil.Process(worker).kill()

    ended = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill_the_worker)
        try:
            assert main(["run", *words], cluster) == 0
        finally:
            ended.set()
        killing.result()
    assert worker not in cluster.run(os.getpid).values()
    assert kept.items() < finished().items()
    assert ozone.load("ozone-2025-ohio").record["fits_reused"] == len(kept)
    assert same_numbers(study, "ozone-2025-ohio")


def test_the_paper_recipe_on_a_single_year(python, cluster, flags):
    options = "--recipe paper --epochs 3 --train-years 2024 --refits 2 --season 7-7"
    options += " --quantiles 0.2 0.5 --humidity off --no-figures"
    assert main(["run", *flags, *options.split()], cluster) == 0
    study = ozone.load("ozone-2025-ohio")
    assert set(study.table("skill")["split"]) == {"date-blocks"}
    models = json.loads((study.path / "models" / "index.json").read_text())["models"]
    assert models["relu-fnn"] == ["relu-fnn.q0.2", "relu-fnn.q0.5"]
    day = {"lat": 40, "lon": [-83, 277, -118], "date": "2024-07-01", "tmmx": 30, "tmmn": 18}
    near, wrapped, far = study.predict(pd.DataFrame(day))[0.5]
    assert near == pytest.approx(wrapped) and np.isnan(far)
    assert any("2 refits" in warning for warning in study.record["warnings"])
    assert study.response["exceedance_lower"].count() == study.response["mask"].sum()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--year", "2026"], "2026"),
        (["--delta", "nan"], "finite"),
        (["--out", "a-file/out"], "--out"),
        (["--aqs", "{here}/cut"], "daily_44201_2023.zip"),
        (["--aqs", "http://127.0.0.1:{port}"], "http://127.0.0.1.*/daily_44201_202.*--aqs"),
        (["--scheduler", "tcp://127.0.0.1:{port}"], "dask scheduler"),
        (["--region", "Oregon"], "No monitor"),
        (["--weights", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_gets_one_message_before_any_training(
    python, cluster, flags, inputs, tmp_path, capsys, monkeypatch, words, cause
):
    monkeypatch.setattr("ozone.cluster.SCHEDULER_SECONDS", 0.5)
    monkeypatch.setattr("data_pipeline.download.cache.BACKOFF_SECONDS", 0)
    (tmp_path / "a-file").touch()
    os.truncate(shutil.copytree(inputs / "aqs", tmp_path / "cut") / "daily_44201_2023.zip", 5000)
    words = [word.format(port=free_port(), here=tmp_path) for word in words]
    client = None if "--scheduler" in words else cluster
    assert main(["run", *flags, "--cache", str(tmp_path / "cache"), *words], client) == 1
    (message,) = capsys.readouterr().err.split("error: ")[1:]
    assert all(part in message for part in cause.split(".*"))
    assert not list(tmp_path.glob("cache/fits/*")) and not (tmp_path / "ozone-2025-ohio").exists()


def test_a_users_own_models_file_is_named(python, tmp_path):
    (tmp_path / "models.py").touch()
    done = python("-m", "ozone.run", "--demo")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert str(tmp_path / "models.py") in done.stderr


def test_help_loads_neither_torch_nor_cartopy():
    command = [sys.executable, "-X", "importtime", "-m", "ozone.run", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert "--train-years" in done.stdout and "ozone.settings" in done.stderr
    assert "torch" not in done.stderr and "cartopy" not in done.stderr
