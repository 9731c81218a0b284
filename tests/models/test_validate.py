import json
import runpy
import sys
from dataclasses import replace
from functools import cache
from itertools import islice

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from matplotlib.figure import Figure

from data_pipeline.cache import write_whole
from models.simulation import METHODS, Networks, Problem, Trial
from models.specs import Architecture, Schedule
from ozone.cli.main import main
from ozone.validation import huber, huber_report
from ozone.validation.huber_design import (
    MODELS,
    NOISES,
    PAPER_MODELS,
    QUICK,
    WIDE_MODELS,
    SimulationDesign,
)

UNTRAINED = Networks(Architecture(1, 2), Schedule(2, 8, 0.01))


@pytest.fixture(scope="module")
def quick_flags():
    """Flags for the quick study on a worker in this process, which sees what the tests patch."""
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        Client(processes=False, n_workers=1, threads_per_worker=1, **local) as client,
    ):
        yield ["--quick", "--scheduler", client.scheduler.address]


class EitherNoise(Problem):
    """Replicates under each noise in turn."""

    def draw(self, seed, replicate):
        return Problem(NOISES[replicate % 2], self.n).draw(seed, replicate // 2)


@pytest.fixture
def both_noises_at_once(monkeypatch):
    """A replicate does not depend on its stack, and twice the stack takes little longer."""
    run_alone = Trial.run
    run_once = cache(run_alone)

    def run(trial, device):
        if trial.method not in [METHODS[name] for name in PAPER_MODELS]:
            return run_alone(trial, device)
        problem, count = EitherNoise("t2", trial.problem.n), 2 * len(trial.replicates)
        errors = run_once(replace(trial, problem=problem, replicates=range(count)))
        return errors[NOISES.index(trial.problem.noise) :: 2]

    monkeypatch.setattr(Trial, "run", run)


def test_the_quick_study(quick_flags, both_noises_at_once, tmp_path, monkeypatch, capsys):
    def brief(method):
        return replace(method, schedule=replace(method.schedule, steps=50))

    # No tolerance or claim rests on the errors of these three.
    relu = METHODS["relu-best"]
    relu = replace(relu, pilot=brief(relu.pilot), final=brief(relu.final))
    shortened = {name: brief(METHODS[name]) for name in WIDE_MODELS} | {"relu-best": relu}
    monkeypatch.setattr(huber, "METHODS", METHODS | shortened)
    monkeypatch.setattr(huber_report, "DOTS_PER_INCH", 20)
    monkeypatch.setattr(sys, "argv", ["", *quick_flags, "--out", str(tmp_path)])
    with pytest.raises(SystemExit) as ended:
        runpy.run_module("ozone.validate", run_name="__main__")
    printed = capsys.readouterr()
    assert ended.value.code == 0, printed
    assert "silu-resnet beats relu-fnn in L2" in printed.out
    assert "Fitting stacks" in printed.err

    errors = pd.read_csv(tmp_path / "errors.csv")
    assert errors.columns.tolist() == ["noise", "threshold", "model", "n", "l2", "linf"]
    assert errors["model"].isin(PAPER_MODELS).sum() == 18
    fits = pd.read_csv(tmp_path / "replicates.csv").query("target == 'paper'")
    means = fits.groupby(["noise", "threshold", "model", "n"])[["l2", "linf"]].mean()
    pd.testing.assert_frame_equal(errors, means.reset_index())
    largest = errors.query("noise == 't4' and n == 2048").set_index("model")["l2"]
    assert largest["silu-best"] < largest["silu-resnet"] < largest["constant"] / 2

    record = json.loads((tmp_path / "validation.json").read_text())
    assert (record["format_version"], record["diverged"], record["passed"]) == (1, 0, True)
    assert "--quick" in record["command"]
    for name in ("boxplots-l2", "boxplots-linf", "dimension"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


@pytest.fixture
def validate(quick_flags, monkeypatch):
    """Runs the command with barely trained networks."""
    monkeypatch.setattr(huber, "METHODS", dict.fromkeys(MODELS, UNTRAINED))
    monkeypatch.setattr(huber, "STACK", 2)
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    return lambda out: main(["validate", *quick_flags, "--replicates", "3", "--out", str(out)])


def test_an_interrupted_study_resumes_and_poor_fits_fail_it(
    validate, tmp_path, monkeypatch, capsys
):
    def interrupted(futures, description):
        yield from islice(futures, 5)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(huber, "completed", interrupted)
        assert validate(tmp_path) == 130
    assert [path.name for path in tmp_path.iterdir()] == [".validation-resume"]
    assert len(list((tmp_path / ".validation-resume").glob("*.json"))) == 5
    trials = [trial for _, trial in huber.trials(replace(QUICK, replicates=3))]
    huber.checkpoint_path(tmp_path, trials[0]).write_text("[[[0.1")
    diverged = huber.Outcome([[np.nan, np.nan]], 1.0, "cpu")
    write_whole(huber.checkpoint_path(tmp_path, trials[1]), json.dumps(diverged).encode())

    assert validate(tmp_path) == 1
    assert "FAILED" in capsys.readouterr().out
    record = json.loads((tmp_path / "validation.json").read_text())
    assert record["stacks_resumed"] == 4
    assert not (tmp_path / ".validation-resume").exists()
    design = SimulationDesign(**record["design"])
    fresh = np.concatenate(
        [
            diverged.errors if trial == trials[1] else trial.run()
            for _, trial in huber.trials(design)
        ]
    )
    fits = pd.read_csv(tmp_path / "replicates.csv")
    assert len(fits) == 3 * len(QUICK.settings())
    assert fits["diverged"].tolist() == np.isnan(fresh[:, 0]).tolist()
    np.testing.assert_allclose(fits[["l2", "linf"]], fresh, rtol=1e-6)


def test_results_of_another_seed_or_other_code_are_not_resumed(tmp_path, monkeypatch):
    def path(seed):
        _, trial = next(huber.trials(SimulationDesign(seed)))
        return huber.checkpoint_path(tmp_path, trial)

    original = path(0)
    assert path(0) == original
    assert path(2) != original
    monkeypatch.setattr(huber, "source_digest", lambda: "edited")
    assert path(0) != original


def test_a_file_in_place_of_the_folder_is_refused_and_kept(validate, tmp_path, capsys):
    (tmp_path / "out").write_text("mine")
    assert validate(tmp_path / "out") == 1
    assert "Cannot write to" in capsys.readouterr().err
    assert (tmp_path / "out").read_text() == "mine"


@pytest.mark.parametrize("flag", ["--replicates=1", "--seed=-1", "--workers=0"])
def test_a_bad_flag_is_named_and_nothing_is_written(flag, tmp_path, capsys):
    assert main(["validate", "--out", str(tmp_path / "out"), flag]) == 1
    assert f"{flag.split('=')[0]} must be" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
