from pathlib import Path

import pytest

from ozone.runtime.staging import staged


def write(out, files):
    with staged(out, owner="run", whole=True) as folder:
        for name, text in files.items():
            (folder / name).write_text(text)


def contents(out):
    return {path.name: path.read_text() for path in out.glob("[!.]*")}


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
