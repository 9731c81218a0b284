import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from models.errors import DivergenceError, ModelError
from models.estimator_base import HEADER
from ozone import DensityRatio, NetworkClassifier, NetworkRegressor, QuantileNetwork

FAST = {"depth": 2, "width": 8, "steps": 40, "learning_rate": 0.03, "random_state": 0}
OUTPUTS = {
    NetworkRegressor: lambda fit, x: fit.predict(x),
    QuantileNetwork: lambda fit, x: fit.predict_quantiles(x),
    NetworkClassifier: lambda fit, x: fit.predict_proba(x)[:, 1],
    DensityRatio: lambda fit, x: fit.predict(x),
}
X = np.random.default_rng(0).normal([0, 500], [1, 20], (60, 2))
Y = 7 * (X[:, 0] + (X[:, 1] - 500) / 20 > 0)

every_kind = pytest.mark.parametrize("kind", OUTPUTS)


@parametrize_with_checks([NetworkRegressor(threshold=1.0, **FAST), *(k(**FAST) for k in OUTPUTS)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@every_kind
def test_column_names_are_checked(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind(**FAST))


@every_kind
def test_gradients_are_in_the_users_units(kind):
    fit, output = kind(**FAST).fit(X, Y), OUTPUTS[kind]
    changes = [(output(fit, X + h) - output(fit, X - h)) / 2e-5 for h in 1e-5 * np.eye(2)]
    np.testing.assert_allclose(fit.gradient(X), np.stack(changes, axis=-1), rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize(
    ("settings", "count"),
    [({}, 24 + 72 + 9), ({"gated": True}, 48 + 144 + 9), ({"residual": "full"}, 24 + 5 * 72 + 9)],
)
def test_settings_reach_the_network(settings, count):
    assert NetworkRegressor(**FAST, **settings).fit(X, Y).n_parameters_ == count


@pytest.mark.parametrize("threshold", [None, 1.0])
def test_a_constant_response_and_a_constant_column(threshold):
    x = np.column_stack([X, np.full(60, 0.1)])
    fit = NetworkRegressor(threshold=threshold, **FAST).fit(x, np.full(60, 3.0))
    assert fit.predict(x) == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        *((NetworkRegressor(threshold=t), "positive") for t in (0, -1, np.nan, np.inf, "1")),
        *((QuantileNetwork(quantiles=q), "between 0 and 1") for q in (0, 1, (0.5, 87), None)),
        *((QuantileNetwork(quantiles=q), "ascending") for q in ((), (0.9, 0.1), (0.5, 0.5))),
        (NetworkRegressor(activation="tanh"), "activation must be"),
        (NetworkRegressor(depth=0), "depth must be"),
        (NetworkClassifier(batch_size=None), "batch_size must be"),
        (DensityRatio(weight_decay="lots"), "weight_decay must be"),
    ],
)
def test_bad_settings_are_value_errors_at_fit(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, Y)


@every_kind
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.where(X > 520, np.nan, X), Y), "NaN"),
        ((X, np.where(Y, np.inf, 0)), "infinity"),
        ((X, Y[1:]), "inconsistent numbers"),
        ((X, Y, np.ones(3)), "shape"),
        ((X, Y, -np.ones(60)), "Negative"),
        ((X, Y, np.full(60, np.nan)), "NaN"),
    ],
)
def test_bad_data_is_a_value_error(kind, arguments, message):
    with pytest.raises(ValueError, match=message):
        kind(**FAST).fit(*arguments)


@every_kind
@pytest.mark.parametrize("method", ["predict", "gradient", "save"])
def test_use_before_fitting(kind, method):
    with pytest.raises(NotFittedError):
        getattr(kind(), method)(X)


def test_divergence_is_an_error_and_keeps_the_previous_fit():
    fit = NetworkRegressor(**FAST).fit(X, Y)
    before = fit.predict(X)
    with pytest.raises(DivergenceError):
        fit.set_params(learning_rate=1e6).fit(X[:, :1], Y)
    np.testing.assert_array_equal(fit.predict(X), before)


def test_a_probability_needs_a_mask():
    with pytest.raises(ModelError, match="booleans"):
        DensityRatio(**FAST).fit(X, Y).probability(X, np.arange(60))


@every_kind
def test_the_docstring_describes_every_setting(kind):
    described = " ".join(re.findall(r"^(\w.*) : ", kind.__doc__, re.MULTILINE))
    assert set(kind().get_params()) <= set(re.findall(r"\w+", described))


def test_verbose_shows_progress(capsys):
    NetworkRegressor(**FAST).fit(X, Y)
    assert capsys.readouterr() == ("", "")
    NetworkRegressor(verbose=True, **FAST).fit(X, Y)
    assert "100%" in capsys.readouterr().err


@every_kind
def test_saving_and_loading(kind, tmp_path):
    frame = pd.DataFrame(X, columns=["dose", "température"])
    fit = kind(**FAST).fit(frame, Y)
    fit.save(tmp_path / "fit")
    loaded = kind.load(str(tmp_path / "fit"))
    assert loaded.get_params() == fit.get_params()
    assert vars(loaded).keys() == vars(fit).keys()
    np.testing.assert_array_equal(loaded.predict(frame), fit.predict(frame))
    np.testing.assert_array_equal(loaded.gradient(frame), fit.gradient(frame))
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(frame.iloc[:, ::-1])
    assert [path.name for path in tmp_path.iterdir()] == ["fit"]


@pytest.mark.parametrize("labels", [Y > 0, np.where(Y, "é", "b"), pd.Series(Y).map(str)])
def test_labels_and_numpy_settings_survive_saving(labels, tmp_path):
    settings = FAST | {"width": np.int64(4), "random_state": np.random.RandomState(0)}
    fit = NetworkClassifier(**settings).fit(X, labels)
    fit.save(tmp_path / "fit")
    loaded = NetworkClassifier.load(tmp_path / "fit")
    np.testing.assert_array_equal(loaded.predict(X), fit.predict(X), strict=True)


def with_header(**changes):
    def rewrite(path):
        with safetensors.safe_open(path, "numpy") as file:
            record = json.loads(file.metadata()[HEADER])
        arrays = safetensors.numpy.load(path.read_bytes())
        safetensors.numpy.save_file(arrays, path, {HEADER: json.dumps(record | changes)})

    return rewrite


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-10]), "damaged"),
        (lambda path: path.write_text("a,b\n"), "not written by"),
        (lambda path: safetensors.numpy.save_file({"x": X}, path), "not written by"),
        (with_header(format_version=99), "version 99"),
        (with_header(scales=[]), "damaged"),
        (with_header(estimator="DensityRatio"), "use DensityRatio.load"),
    ],
)
def test_a_wrong_file_is_named(spoil, message, tmp_path):
    NetworkRegressor(**FAST).fit(X, Y).save(tmp_path / "fit")
    spoil(tmp_path / "fit")
    with pytest.raises(ModelError, match=message) as caught:
        NetworkRegressor.load(tmp_path / "fit")
    assert str(tmp_path / "fit") in str(caught.value)


def test_a_failed_save_keeps_the_earlier_file(tmp_path, monkeypatch):
    def fill_the_disk(path, content):
        path.write_text("half")
        raise OSError("No space left on device")

    (tmp_path / "fit").write_text("earlier")
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        NetworkRegressor(**FAST).fit(X, Y).save(tmp_path / "fit")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_the_manuals_example_gives_what_it_says(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "estimators.md").read_text(encoding="utf-8")
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    promised = " ".join(re.findall(r"print\(.*# about (.*?)(?::.*)?\n", code))
    number = r"-?\d+\.?\d*"
    printed = [float(word) for word in re.findall(number, capsys.readouterr().out)]
    assert len(printed) > 5
    assert printed == pytest.approx([float(w) for w in re.findall(number, promised)], abs=0.1)
