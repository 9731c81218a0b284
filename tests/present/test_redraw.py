"""`ozone report DIR`."""

import shutil

import matplotlib.image
import numpy as np
import pytest
from matplotlib.colors import to_rgb

from ozone.cli.main import main
from tests.present.fake_run import FakeRun

FIGURES = [
    *("response", "levels", "months", "models", "intervals"),
    *("day-night", "exceedances", "slopes", "warming", "briefing"),
]


@pytest.fixture
def folder(tmp_path):
    return FakeRun(("Ohio",), (0.5,), (1.0,), ("July",), pattern=True).write(tmp_path / "run").path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.usefixtures("offline")
def test_a_saved_run_is_redrawn_offline_with_new_areas(folder, hostile_polygons, tmp_path, capsys):
    before, polygons = contents(folder), shutil.copy(hostile_polygons, tmp_path)
    assert main(["report", str(folder), "--polygons", polygons]) == 0
    drawn = contents(folder)
    assert before.items() <= drawn.items()
    for name in FIGURES:
        assert drawn[folder / "maps" / f"{name}.pdf"].startswith(b"%PDF")
        top = matplotlib.image.imread(folder / "maps" / f"{name}.png")[:100, :, :3]
        in_red = np.isclose(top, to_rgb("#b00020"), atol=0.01).all(axis=-1)
        assert in_red.sum() > 1000, f"{name} is not labelled as synthetic"
    assert b"Your areas" in drawn[folder / "report.html"]

    # New weights must reach those areas too, so their file is needed again.
    (tmp_path / "areas.geojson").unlink()
    (tmp_path / "people.csv").write_text("fips,population\n39049,7\n")
    assert main(["report", str(folder), "--weights", str(tmp_path / "people.csv")]) == 1
    assert "Give --polygons again" in capsys.readouterr().err
    assert contents(folder) == drawn


def test_a_folder_that_is_no_run_is_refused(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 1
    assert "holds no run.json" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["response.nc", "sites.csv", "skill.csv", "sites-scenarios.csv"])
def test_a_run_with_a_file_missing_names_it_and_changes_nothing(tmp_path, name, capsys):
    folder = FakeRun(("Delaware",), humidity=True).write(tmp_path).path
    (folder / name).unlink()
    before = contents(folder)
    assert main(["report", str(folder)]) == 1
    assert name.split(".")[0] in capsys.readouterr().err
    assert contents(folder) == before
