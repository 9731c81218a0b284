"""Files that releases wrote. Never write them again: add a new version beside them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import ozone
from ozone.model.storage import loads
from ozone.present.redraw import redraw
from tests.study import planted_rows

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("model", ["silu-resnet", "relu-fnn"])
def test_version_1_predicts_what_it_did(model):
    frame = pd.read_csv(RELEASED / "v1-predictions.csv").query("model == @model")
    found = ozone.load(RELEASED / "v1").predict(frame, model)
    assert found.to_numpy() == pytest.approx(frame[["0.5", "0.87"]].to_numpy(), abs=2e-3)


def test_a_version_1_model_of_the_paper_recipe_predicts_what_it_did():
    model = loads((RELEASED / "v1-paper-recipe.safetensors").read_bytes())
    row = planted_rows.rows()[:1]
    row.weather[:] = [31, 17]
    assert model.predict(row)[0, 0] == pytest.approx(56.9957, abs=2e-3)


def test_version_1_is_redrawn(tmp_path):
    folder = shutil.copytree(RELEASED / "v1", tmp_path / "run")
    redraw(folder)
    assert "Delaware" in (folder / "report.html").read_text(encoding="utf-8")


def test_version_1_says_how_to_get_its_rows():
    study = ozone.load(RELEASED / "v1")
    assert list(study.models.refits("silu-resnet")) == ["2021+2023", "2022+2024"]
    with pytest.raises(ozone.OzoneError, match="ozone rerun"):
        study.rows  # noqa: B018


def test_a_later_version_asks_for_an_upgrade(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ozone.OzoneError, match="Upgrade"):
        ozone.load(tmp_path)
