"""Results are written whole, by one command at a time, whatever stops it."""

import errno
import itertools
import json
import logging
import shutil
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from data_pipeline.files import files_under, sha256
from ozone import OzoneError
from ozone.store.staging import manifest_hashes, recover, staged


def write(out, files, owner="run"):
    with staged(out, owner=owner, whole=True) as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)


def contents(out):
    return {p.name: p.is_dir() or p.read_text() for p in out.glob("[!.]*")}


def test_a_new_run_replaces_its_own_files_and_keeps_the_users(tmp_path):
    write(tmp_path, {"a.csv": "1", "old.csv": "1", "edited.csv": "1"})
    for name in ("notes.txt", "edited.csv", "b.csv"):
        (tmp_path / name).write_text("mine")
    write(tmp_path, {"a.csv": "2", "b.csv": "2"})
    mine = dict.fromkeys(["notes.txt", "edited.csv", "b.kept-1.csv"], "mine")
    assert contents(tmp_path) == {"a.csv": "2", "b.csv": "2", **mine}


def test_an_interrupted_run_leaves_the_earlier_one(tmp_path):
    write(tmp_path, {"a.csv": "1"})
    with pytest.raises(KeyboardInterrupt), staged(tmp_path, owner="run", whole=True) as folder:
        (folder / "a.csv").write_text("2")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a.csv": "1"} and not list(tmp_path.glob(".staging*"))


def test_a_locked_file_undoes_the_whole_move(tmp_path, monkeypatch):
    write(tmp_path, {"a.csv": "1", "b.csv": "1"})
    replace = Path.replace

    def refuse(source, target):
        if source.parent.name == "new" and source.name == "b.csv":
            raise PermissionError("in use")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(PermissionError):
        write(tmp_path, {"a.csv": "2", "b.csv": "2"})
    assert contents(tmp_path) == {"a.csv": "1", "b.csv": "1"}


def test_a_kill_at_any_move_or_while_undoing_leaves_the_earlier_run(tmp_path, monkeypatch):
    out, replace, count = tmp_path / "out", Path.replace, itertools.count()
    write(out, {"a.csv": "1", "b.csv": "1", "gone.csv": "1"})
    (out / "b.csv").write_text("mine")
    before, hashes = contents(out), manifest_hashes(out)

    def killed_at_each_move(folder, action):
        """Copies of the folder, as a kill before and after each move would leave it."""
        copies = []

        def copying(source, target):
            copies.append(shutil.copytree(folder, tmp_path / str(next(count))))
            replace(source, target)
            copies.append(shutil.copytree(folder, tmp_path / str(next(count))))

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", copying)
            action(folder)
        return copies

    *killed, last = killed_at_each_move(out, lambda f: write(f, {"a.csv": "2", "b.csv": "2"}))
    killed += killed_at_each_move(last, recover)
    assert sum(contents(folder) not in (before, contents(out)) for folder in killed) > 10
    for folder in killed:
        recover(folder)
        assert (contents(folder), manifest_hashes(folder)) == (before, hashes)


def test_the_next_writer_clears_what_killed_ones_left(tmp_path):
    for name in (".staging/new", ".staging-notes"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "left.csv").touch()
    write(tmp_path, {"a.csv": "1"})
    assert [path.name for path in tmp_path.glob(".staging*")] == [".staging-notes"]
    assert manifest_hashes(tmp_path) == {"a.csv": sha256(tmp_path / "a.csv")}


def test_a_list_of_moves_cannot_reach_outside_its_folder(tmp_path):
    (tmp_path / "out/.staging").mkdir(parents=True)
    (tmp_path / "mine").touch()
    (tmp_path / "out/.staging/moves.json").write_text(json.dumps([["taken", "../mine"]]))
    with pytest.raises(OzoneError, match="damaged"):
        recover(tmp_path / "out")
    assert (tmp_path / "mine").exists()


def test_two_commands_take_turns_and_neither_loses_the_others_work(tmp_path, caplog):
    def add(letter):
        with staged(tmp_path, owner="run") as folder:
            (folder / "a.csv").write_text((tmp_path / "a.csv").read_text() + letter)
            inside.set()
            while letter == "x" and "Waiting" not in caplog.text and not second.is_set():
                second.wait(0.02)
        second.set()

    write(tmp_path, {"a.csv": ""})
    inside, second = threading.Event(), threading.Event()
    with caplog.at_level(logging.INFO), ThreadPoolExecutor(1) as pool:
        first = pool.submit(add, "x")
        inside.wait()
        add("y")
        first.result()
    assert contents(tmp_path) == {"a.csv": "xy"}


def test_an_analysis_replaces_its_own_files_and_a_new_run_leaves_them(tmp_path):
    write(tmp_path, {"a.csv": "1"})
    write(tmp_path, {"scores.csv": "1"}, "runner")
    for name in ("old", "new"):
        write(tmp_path, {f"trends/{name}.csv": "1"}, "run/trends")
    assert set(manifest_hashes(tmp_path)) == {"a.csv", "scores.csv", "trends/new.csv"}
    write(tmp_path, {"a.csv": "2"})
    assert contents(tmp_path) == {"a.csv": "2", "scores.csv": "1", "trends": True}
    assert "trends/new.csv" in manifest_hashes(tmp_path)


def test_a_full_disk_is_named_and_leaves_nothing(tmp_path):
    with pytest.raises(OzoneError, match="no room"), staged(tmp_path / "out") as folder:
        (folder / "a.csv").touch()
        raise OSError(errno.ENOSPC, "No space left on device")
    assert not list(tmp_path.iterdir())


def test_results_are_built_with_ordinary_permissions(tmp_path):
    (tmp_path / "plain").mkdir()
    with staged(tmp_path) as folder:
        modes = {stat.S_IMODE(p.stat().st_mode) for p in (folder, folder.parent)}
    assert modes == {stat.S_IMODE((tmp_path / "plain").stat().st_mode)}


@pytest.mark.parametrize("ours", [".", "inner", "aqs"])
def test_results_and_a_cache_among_the_inputs_are_not_inputs(tmp_path, ours):
    key = f"v4-{'0' * 32}"
    cached = ["downloads-v1/0a/a.zip", f"tables/{key}.parquet", f"fits/{key}.safetensors"]
    inputs = [tmp_path / "aqs/b.csv", tmp_path / "tables/c.parquet"]
    for path in inputs + [tmp_path / ours / name for name in cached]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    write(tmp_path / ours, {"sites.csv": "1", "regions/states.csv": "1"})
    assert files_under(tmp_path) == inputs
    if ours == "inner":  # asked for by name, a cache gives its downloads
        assert files_under(tmp_path / ours) == [tmp_path / ours / cached[0]]
