"""Files that releases wrote. Never write them again: add a new version beside them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ozone
from ozone.fit.fitted import loads
from ozone.report.figures import briefing, sheets
from ozone.report.publishing import redraw
from ozone.report.view import View
from ozone.store.upgrades import model_file
from tests.study import planted_rows

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("version", ["v1", "v2", "v3"])
def test_a_run_predicts_what_it_did(version):
    study = ozone.load(RELEASED / version)
    frames = pd.read_csv(RELEASED / f"{version}-predictions.csv").groupby("model")
    assert set(frames.groups) == set(study.models.names)
    for model, frame in frames:
        found = study.predict(frame, model)
        assert found.to_numpy() == pytest.approx(frame[["0.5", "0.87"]].to_numpy(), abs=2e-3)


@pytest.mark.parametrize(
    ("name", "method", "expected"),
    [
        ("NetworkRegressor", "predict", [1.63758]),
        ("QuantileNetwork", "predict", [1.52897]),
        ("NetworkClassifier", "predict_proba", [0.10756, 0.89244]),
    ],
)
def test_a_version_1_estimator_predicts_what_it_did(name, method, expected):
    estimator = getattr(ozone, name).load(RELEASED / f"v1-{name}.safetensors")
    assert getattr(estimator, method)([[0.5, 1.0]]).ravel() == pytest.approx(expected, abs=1e-4)


def test_version_2_has_its_rows_and_scenarios():
    study = ozone.load(RELEASED / "v2")
    assert len(study.rows) == len(study.observed) == study.record["training_rows"]
    assert len(study.scenarios) == 3 and "scenario_change" in study.refits


def test_todays_tables_have_the_columns_that_were_released(study):
    released = ozone.load(RELEASED / "v2")
    for path in released.path.rglob("*.csv"):
        name = path.relative_to(released.path).as_posix()
        assert list(study.table(name)) == list(released.table(name)), name


def test_version_2_is_redrawn_with_the_tables_that_it_had(tmp_path):
    folder = shutil.copytree(RELEASED / "v2", tmp_path / "run")
    redraw(folder, tabulate=True, figures=False)
    for path in (RELEASED / "v2/regions").glob("*.csv"):
        again = pd.read_csv(folder / "regions" / path.name)
        pd.testing.assert_frame_equal(again, pd.read_csv(path), atol=2e-4)
    assert "intervals are too narrow" in (folder / "report.html").read_text(encoding="utf-8")


def test_a_version_1_model_of_the_paper_recipe_predicts_what_it_did():
    model = loads(model_file((RELEASED / "v1-paper-recipe.safetensors").read_bytes()))
    row = planted_rows.rows()[:1]
    row.weather[:] = [31, 17]
    assert model.predict(row)[0, 0] == pytest.approx(56.9957, abs=2e-3)


@pytest.mark.parametrize("version", ["v1", "v2", "v3"])
def test_a_run_is_redrawn_with_the_scenarios_and_extra_days_that_it_has(version, tmp_path):
    folder = shutil.copytree(RELEASED / version, tmp_path / "run")
    redraw(folder, figures=False)
    assert "Delaware" in (folder / "report.html").read_text(encoding="utf-8")
    view = View(ozone.load(folder))
    figures = dict(sheets(view))
    assert ("scenarios" in figures) == (version != "v1")
    before, change = figures["exceedances"].panels
    assert np.isfinite([before.values, change.values])[:, view.filled].all()
    assert "Delaware" in briefing(view).title


def test_version_1_says_how_to_get_its_rows():
    study = ozone.load(RELEASED / "v1")
    assert list(study.models.refits("silu-resnet")) == ["2021+2023", "2022+2024"]
    with pytest.raises(ozone.OzoneError, match="ozone rerun"):
        study.rows  # noqa: B018


def test_a_later_version_asks_for_an_upgrade(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ozone.OzoneError, match="Upgrade"):
        ozone.load(tmp_path)
