"""Damaged files, interruptions, secrets and clusters."""

import errno
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster, versions
from safetensors.numpy import save

from data_pipeline.cache import read_arrays, write_whole
from data_pipeline.weather import joining as table_cache
from ozone import OzoneError, Settings, cluster, load
from ozone.cli.commands import COMMANDS, Command
from ozone.cli.main import main
from ozone.fit.jobs import METHOD_VERSION, FitCache
from ozone.fit.plan import Fit
from ozone.interrupts import held_back
from ozone.recipes import RECIPES
from ozone.store.models import earlier_fits
from ozone.store.staging import staged

KEY = f"v1-{'0' * 32}"
RELEASED = Path(__file__).parent / "released" / "v1"


def damage(path):
    """Zeros in the middle, which leave a file that still opens."""
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 64] = bytes(64)
    path.write_bytes(content)


def test_a_damaged_fit_in_the_cache_is_made_again(tmp_path):
    cache, fit = (
        FitCache({"net": "rows"}, tmp_path, {}),
        Fit("net", RECIPES["default"], (0.5,), 0),
    )
    cache.keep(fit, content := (RELEASED / "models/relu-fnn.safetensors").read_bytes())
    assert cache.find(fit) == content
    damage(*tmp_path.glob("fits/v*"))
    assert cache.find(fit) is None


def test_a_released_folder_gives_only_the_fits_that_its_manifest_vouches_for(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "run")
    sound = earlier_fits(folder)
    assert len(sound) == 6
    damage(folder / "models/relu-fnn.safetensors")
    lost = [sound[key] for key in sound.keys() - earlier_fits(folder).keys()]
    assert lost == [(RELEASED / "models/relu-fnn.safetensors").read_bytes()]
    with pytest.raises(OzoneError, match=r"relu-fnn\.safetensors has changed"):
        _ = load(folder).models
    # That release took fits from its cache unchecked, so no later run may ask for one.
    assert not [key for key in sound if key.startswith(f"v{METHOD_VERSION}-")]


def test_an_open_study_never_gives_a_later_runs_numbers(tmp_path, monkeypatch):
    folder = shutil.copytree(RELEASED, tmp_path / "run")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    study = load("~/run")
    assert len(study.table("skill"))
    with staged(folder) as fresh:
        (fresh / "run.json").write_text(json.dumps(study.record | {"created": "later"}))
    for read in (lambda: study.response, lambda: study.table("skill"), lambda: study.models):
        with pytest.raises(OzoneError, match="Another run has replaced"):
            read()


@pytest.mark.parametrize("name", ["run.json", "response.nc", "models/index.json", "refits.nc"])
def test_a_damaged_run_folder_is_named(tmp_path, name):
    folder = shutil.copytree(RELEASED, tmp_path / "run")
    (folder / name).write_bytes((folder / name).read_bytes()[:200])
    with pytest.raises(OzoneError, match=r"damaged.*Repeat the run"):
        study = load(folder)
        _ = study.response, study.models


def test_levels_from_linspace_are_the_levels_meant():
    settings = Settings(year=2020, quantiles=np.linspace(0.1, 0.9, 5), delta=np.arange(3) * 0.1)
    assert (settings.quantiles, settings.delta) == ((0.1, 0.3, 0.5, 0.7, 0.9), (0, 0.1, 0.2))


def test_a_cached_table_with_one_changed_character_is_built_again(tmp_path):
    path, frame = table_cache.path_for(tmp_path, []), pd.DataFrame({"lat": [39.25]})
    table_cache.save(path, table_cache.Joined(frame, frame, frame, {}))
    assert table_cache.load(path).sites.equals(frame)
    path.write_bytes(path.read_bytes().replace(b"39.25", b"38.25"))
    assert table_cache.load(path) is None


def test_cached_arrays_that_changed_or_have_no_checksum_are_not_read(tmp_path):
    path, content = tmp_path / f"{KEY}.safetensors", save({"normal": np.ones(100)})
    path.write_bytes(content)
    assert read_arrays(path) is None
    write_whole(path, content)
    assert read_arrays(path)["normal"].sum() == 100
    path.write_bytes(content[:-8] + bytes(8))
    assert read_arrays(path) is None


@pytest.mark.parametrize(("name", "removed"), [(f"{KEY}.parquet", 1), ("mine.csv", 1)])
def test_old_unfinished_files_are_cleared_and_no_others(tmp_path, name, removed):
    ours = [".a.01234567.unfinished", f".{'a' * 32}", f".{KEY}.parquet.01234567"]
    for old in (*ours, ".notes"):
        (tmp_path / old).touch()
        os.utime(tmp_path / old, (0, 0))
    (tmp_path / ".in-progress.01234567.unfinished").touch()
    before = set(tmp_path.iterdir())
    write_whole(tmp_path / name, b"")
    assert {path.name for path in before - set(tmp_path.iterdir())} == set(ours[:removed])


@pytest.fixture
def command(monkeypatch, capsys):
    """Add a command of these two functions, run it, and give its exit code and message."""

    def run(execute, add_arguments=lambda _: None, words=()):
        monkeypatch.setitem(COMMANDS, "planted", Command(add_arguments, execute))
        return main(["planted", *words]), capsys.readouterr().err

    return run


@pytest.fixture(autouse=True)
def as_in_a_terminal():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_is_one_line_whatever_it_is_turned_into(command, number):
    def importing(_):
        try:
            signal.raise_signal(number)
        except KeyboardInterrupt as error:
            raise ImportError("initialization failed") from error

    for code, message in (command(importing), command(None, importing)):
        assert code == 130 and message.startswith("error: interrupted")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_full_disk_says_what_to_do(command):
    def writing(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    code, message = command(writing)
    assert code == 1 and "No space left on device. Free some space" in message


def test_no_password_or_token_is_printed_or_recorded(command, capsys):
    address, shown = "https://me:SECRET@127.0.0.1/a.csv?token=SECRET", "127.0.0.1/a.csv"

    def failing(args):
        record = Settings(year=2020, monitors=address, weather=[address]).to_record()
        assert "SECRET" not in f"{record} {args.command}" and shown in args.command
        raise OzoneError(f"Neither {address} nor {Path(address).as_posix()} is there.")

    _, message = command(failing, lambda parser: parser.add_argument("--aqs"), ["--aqs", address])
    assert message == f"error: Neither https://{shown} nor https:/{shown} is there.\n"
    with pytest.raises(SystemExit):
        command(failing, words=["--misspelt", address])
    assert capsys.readouterr().err.endswith(f"--misspelt https://{shown}\n")


def test_a_runs_files_have_ordinary_permissions(study, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    results, plain = (
        {stat.S_IMODE(path.stat().st_mode) for path in folder.rglob("[!.]*")}
        for folder in (study.path, tmp_path)
    )
    assert results == plain


def test_conda_and_pip_ask_for_the_same_versions():
    root = Path(__file__).parents[2]
    project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]
    conda = (root / "environment.yml").read_text("utf-8")
    names = {"dask[array,distributed]": "distributed", "matplotlib": "matplotlib-base"}
    names |= {"torch": "pytorch", "cf-xarray": "cf_xarray"}
    for name, version in (line.lower().split(">=") for line in project["dependencies"]):
        assert f"  - {names.get(name, name)}>={version}\n" in conda


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signal masks")
def test_ctrl_c_waits_for_the_workers_to_start_and_never_reaches_them():
    script = "import signal; signal.raise_signal(signal.SIGINT)"
    with pytest.raises(KeyboardInterrupt), held_back():
        signal.raise_signal(signal.SIGINT)
        worker = subprocess.run([sys.executable, "-S", "-c", script], capture_output=True)
    assert (worker.returncode, worker.stderr) == (0, b"")


def test_a_cluster_that_scales_on_demand_starts_and_another_python_is_refused(monkeypatch):
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 60)
    with LocalCluster(n_workers=0, processes=False, threads_per_worker=1, **local) as scaling:
        scaling.adapt(minimum=0, maximum=1, interval="20ms", wait_count=10**6)
        with cluster.connect(scheduler=scaling.scheduler_address) as client:
            assert client.submit(abs, -2).result() == 2
        (worker,) = scaling.workers.values()
        other = versions.get_versions() | {"host": {"python": "3.9.18.final.0"}}
        for server, name in [(worker, f"worker at {worker.address}"), (scaling.scheduler, "sched")]:
            server.handlers["versions"] = lambda packages=None: other
            with (
                pytest.raises(OzoneError, match=f"The {name}.* runs Python 3.9, and this command"),
                cluster.connect(scheduler=scaling.scheduler_address),
            ):
                pass
