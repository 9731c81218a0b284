import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from models.errors import DivergenceError, ModelError
from models.objectives import objective_for
from models.specs import (
    Architecture,
    Huber,
    Logistic,
    Quantile,
    Schedule,
    Squared,
    from_dict,
    to_dict,
)
from models.training import Sample, Table, fit_stack, initial_parameters
from tests.models import plain

CPU = torch.device("cpu")
SMALL, SHORT = Architecture(3, 4), Schedule(30, 16, 0.01)


def sample(seed, rows=40):
    rng = np.random.default_rng(seed)
    return Sample(rng.normal(size=(rows, 3)), rng.random(rows), rng.random(rows))


def flat(parameters):
    return np.concatenate([np.ravel(array) for pair in parameters for array in pair])


@pytest.mark.parametrize("loss", [Squared(), Huber(0.3), Quantile((0.2, 0.7)), Logistic()])
@pytest.mark.parametrize("architecture", [SMALL, Architecture(2, 32, "mish", "full", gated=True)])
def test_a_stacked_fit_equals_a_single_one(architecture, loss):
    samples, seeds = [sample(0, 40), sample(1, 25), sample(2, 70)], [5, 6, 7]
    schedule = Schedule(70, 16, 0.003, 0.1, weight_decay=0.1, average=0.3, jitter=(0, 0.1, 0))
    stacked = fit_stack(samples, architecture, loss, schedule, seeds)
    for member, rows, seed in zip(stacked, samples, seeds, strict=True):
        (single,) = fit_stack([rows], architecture, loss, schedule, [seed])
        np.testing.assert_allclose(flat(member.parameters), flat(single.parameters), atol=1e-4)
    assert np.abs(flat(stacked[0].parameters) - flat(stacked[1].parameters)).max() > 0.1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("loss", [Squared(), Huber(0.3), Quantile((0.2, 0.7)), Logistic()])
@pytest.mark.parametrize("activation", ["relu", "silu", "gelu", "mish"])
@pytest.mark.parametrize("shape", [SMALL, Architecture(2, 32, residual="full", gated=True)])
def test_a_gpu_fits_and_predicts_as_the_cpu_does(shape, activation, loss):
    architecture = replace(shape, activation=activation)
    samples, seeds = [sample(0, 40), sample(1, 25), sample(2, 70)], [5, 6, 7]
    schedule = Schedule(70, 16, 0.003, 0.1, weight_decay=0.1, average=0.3, jitter=(0, 0.1, 0))
    fits = (fit_stack(samples, architecture, loss, schedule, seeds, d) for d in ("cpu", "cuda"))
    for cpu, gpu, rows in zip(*fits, samples, strict=True):
        np.testing.assert_allclose(flat(gpu.parameters), flat(cpu.parameters), atol=1e-4)
        np.testing.assert_allclose(cpu.predict(rows.x, "cuda"), cpu.predict(rows.x), atol=1e-5)
        np.testing.assert_allclose(cpu.gradient(rows.x, "cuda"), cpu.gradient(rows.x), atol=1e-5)


@pytest.mark.parametrize("averaged", [1, 10])
def test_training_equals_torchs_adamw_on_the_weighted_huber_loss(averaged):
    rows = sample(0)
    schedule = Schedule(40, 40, 0.02, 0.1, weight_decay=0.5, average=averaged / 40)
    leaves = plain.leaves(initial_parameters(SMALL, 3, objective_for(Huber(0.3), CPU), 9))
    weights, biases = zip(*leaves, strict=True)
    groups = [{"params": weights, "weight_decay": 0.5}, {"params": biases, "weight_decay": 0}]
    optimiser, history = torch.optim.AdamW(groups), []
    x, y, weight = (torch.tensor(a, dtype=torch.float32) for a in (rows.x, rows.y, rows.weight))
    for step in range(40):
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate(step)
        gap = (y - plain.forward(SMALL, leaves, x)[:, 0]).abs()
        losses = torch.where(gap <= 0.3, gap**2 / 2, 0.3 * gap - 0.3**2 / 2)
        optimiser.zero_grad()
        (losses @ weight / weight.sum()).backward()
        optimiser.step()
        history.append(flat([[leaf.detach() for leaf in pair] for pair in leaves]))
    (network,) = fit_stack([rows], SMALL, Huber(0.3), schedule, [9])
    np.testing.assert_allclose(flat(network.parameters), np.mean(history[-averaged:], 0), atol=1e-4)


def test_gain_scales_only_the_weights_between_hidden_layers():
    frozen = Schedule(1, 16, 1e-12)
    (one,), (three,) = (
        fit_stack([sample(0)], SMALL, Squared(), replace(frozen, gain=gain), [0]) for gain in (1, 3)
    )
    pairs = zip(one.parameters, three.parameters, strict=True)
    assert [np.mean(b[0] / a[0]) for a, b in pairs] == pytest.approx([1, 3, 3, 1])


def test_each_pass_draws_every_row_once_and_jitter_touches_only_its_column():
    table = Table([Sample(np.zeros((500, 2)), np.arange(500.0))], CPU)
    batches = list(table.batches(Schedule(100, 30, 0.1, jitter=(0, 2.0)), [0]))
    passes = torch.cat([batch.y.ravel() for batch in batches]).reshape(6, 500)
    assert (passes.sort().values == torch.arange(500)).all()
    assert (passes[0] != passes[1]).any()
    spread = torch.cat([batch.x[0] for batch in batches]).std(dim=0)
    assert spread.tolist() == pytest.approx([0, 2], rel=0.05)


def test_a_member_that_diverges_is_marked_and_spares_the_rest():
    good = sample(0)
    wild = Sample(good.x * 1e30, good.y)
    fine, blown = fit_stack([good, wild], SMALL, Squared(), SHORT, [0, 1])
    (alone,) = fit_stack([good], SMALL, Squared(), SHORT, [0])
    assert (fine.diverged, blown.diverged) == (False, True)
    np.testing.assert_allclose(fine.predict(good.x), alone.predict(good.x), atol=1e-5)
    with pytest.raises(DivergenceError, match="learning rate"):
        blown.predict(good.x)


def test_progress_adds_up_to_the_steps():
    seen = []
    fit_stack([sample(0)], SMALL, Squared(), Schedule(120, 8, 0.01), [0], progress=seen.append)
    assert sum(seen) == 120
    assert len(seen) > 1


@pytest.mark.parametrize(
    "spec",
    [SMALL, Squared(), Huber(np.float32(2)), Quantile((0.1, 0.9)), Schedule(1, 2, 3, jitter=(1,))],
)
def test_specs_survive_json(spec):
    assert from_dict(json.loads(json.dumps(to_dict(spec)))) == spec


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Sample(np.zeros((3, 2)), np.zeros(4)), "shape"),
        (lambda: Sample(np.zeros((1, 2)), np.array([np.inf])), "infinite"),
        (lambda: Sample(np.zeros((1, 2)), np.zeros(1), np.zeros(1)), "all zero"),
        (lambda: fit_stack([sample(0)], SMALL, Squared(), SHORT, [0, 1]), "one seed a sample"),
        (lambda: fit_stack([sample(0)], SMALL, Squared(), SHORT, [-1]), "from 0 up"),
        (lambda: fit_stack([sample(0)], SMALL, "huber", SHORT, [0]), "loss must be"),
        (lambda: fit_stack([sample(0)], SMALL, Squared(), SHORT, [0], "abacus"), "Unknown device"),
        (lambda: from_dict({"kind": "Huber", "delta": 1}), "does not describe"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ModelError, match=message):
        call()
