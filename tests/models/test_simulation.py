from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks import stacking
from models.simulation import (
    METHODS,
    SHARED_SCHEDULE,
    TUNING_SEED,
    Constant,
    Networks,
    Problem,
    Replicate,
    Rescaled,
    Trial,
    paper_scale,
    paper_target,
)
from models.specs import Architecture, Huber, Schedule
from models.training import Sample
from ozone.validation.huber_design import MODELS, PAPER_MODELS, SimulationDesign

BRIEF = Networks(Architecture(2, 8), Schedule(200, 64, 0.03, weight_decay=0.1))
WILD = replace(BRIEF, schedule=Schedule(20, 64, 1e9))


def test_the_papers_functions_by_hand():
    x = np.array([[0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]])
    assert paper_target(x) == pytest.approx(0.809017 + 0.622459 + 0.145794 + 0.425410, abs=1e-5)
    assert paper_scale(x) == pytest.approx(0.453990 + 0.003594 + 0.628668, abs=1e-5)


@pytest.mark.parametrize(("noise", "freedom", "other"), [("t2", 2, 4), ("t4", 4, 2)])
def test_the_noise_is_students(noise, freedom, other):
    draw = Problem(noise, 20_000).draw(0, 0)
    residuals = (draw.y - paper_target(draw.x)) / paper_scale(draw.x)
    assert stats.kstest(residuals, stats.t(freedom).cdf).pvalue > 1e-3
    assert stats.kstest(residuals, stats.t(other).cdf).pvalue < 1e-3


def test_test_points_and_replicates_are_fresh():
    first, second, reseeded = (Problem("t4", 50).draw(*key) for key in [(0, 0), (0, 1), (1, 0)])
    assert first.test_x.shape == (10_000, 8)
    values = np.concatenate([first.x, first.test_x, second.x, reseeded.x])
    assert len(np.unique(values)) == values.size


def test_a_constant_errs_by_the_targets_standard_deviation():
    deviation = paper_target(np.random.default_rng(0).random((100_000, 8))).std()
    errors = Trial(Problem("t4", 2048), Constant(), 1.0, 0, range(3)).run()
    assert errors[:, 0].mean() == pytest.approx(deviation, abs=0.01)


def test_the_constant_is_hubers_location():
    # Three residuals of -m and one clipped to the threshold 1.5 add up to zero at m = 0.5.
    sample = Sample(np.zeros((4, 1)), np.array([0, 0, 0, 100.0]))
    (predict,) = Constant().fit([sample], Huber(1.5), [0], "cpu")
    assert predict(np.ones((1, 1))) == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize("method", [BRIEF, Rescaled(BRIEF, replace(BRIEF, members=2), 2, 2)])
def test_a_replicates_errors_do_not_depend_on_its_stack(method):
    trial = Trial(Problem("t4", 256), method, 1.0, 0, range(3))
    alone = replace(trial, replicates=range(2, 3))
    np.testing.assert_allclose(trial.run()[2:], alone.run(), rtol=0.01)


@pytest.mark.parametrize("method", [WILD, Rescaled(WILD, BRIEF, 2, 2), Rescaled(BRIEF, WILD, 2, 2)])
def test_a_diverged_fit_has_no_errors(method):
    assert np.isnan(Trial(Problem("t4", 64), method, 1.0, 0, range(2)).run()).all()


def test_silu_best_learns_another_target_with_other_columns():
    def target(x):
        return np.sin(2 * x[:, 3]) + 0.2 * x[:, 1]

    rng = np.random.default_rng(0)
    x, fresh = rng.uniform(-1.7, 1.7, (2, 1024, 5))
    sample = Sample(x, target(x) + rng.normal(0, 0.3, 1024))
    (predict,) = METHODS["silu-best"].fit([sample], Huber(1), [0], "cpu")
    assert np.sqrt(np.mean((predict(fresh) - target(fresh)) ** 2)) < 0.08


def test_the_default_design_is_the_papers():
    counts = {
        key: n for key, n in SimulationDesign().settings().items() if key.model in PAPER_MODELS
    }
    assert (len(counts), sum(counts.values())) == (90, 9000)
    assert {key.model for key in SimulationDesign().settings()} == set(MODELS) == set(METHODS)
    assert SimulationDesign().seed != TUNING_SEED
    methods = [METHODS[name] for name in PAPER_MODELS]
    assert len({method.schedule for method in methods}) == 1
    assert [method.architecture for method in methods] == [
        Architecture(4, 4, "relu", None),
        Architecture(4, 4, "silu", None),
        Architecture(4, 4, "silu", "identity"),
    ]


def test_the_errors_are_the_root_mean_square_and_the_largest():
    class ByHand:
        def draw(self, seed, replicate):
            x = np.zeros((2, 1))
            return Replicate(x, np.full(2, 3.0), x, test_truth=np.array([2.0, 10.0]), seed=0)

    assert Trial(ByHand(), Constant(), 1.0, 0, range(1)).run().tolist() == [[5, 7]]


def test_the_stacking_benchmark_at_a_tiny_size(capsys):
    schedule = replace(SHARED_SCHEDULE, steps=30)
    brief = {name: replace(METHODS[name], schedule=schedule) for name in PAPER_MODELS}
    stacking.main(brief, stacked=stacking.LOOPED)
    rows = [line.split("|")[1:-1] for line in capsys.readouterr().out.splitlines()[2:]]
    assert tuple(row[0].strip() for row in rows) == PAPER_MODELS
    for *_, looped, stacked in rows:
        assert float(stacked) == pytest.approx(float(looped), abs=0.1)
