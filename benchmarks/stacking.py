"""Stacked fitting beside a plain torch loop, in CPU seconds on one core.

    python benchmarks/stacking.py

Both sides fit the Huber study's three networks with its recipe, at t4 noise, threshold 1 and
n = 2048. The stack fits a setting's 100 replicates. The loop fits the first few, one at a time,
with torch.nn, autograd and torch.optim.AdamW, slicing batches from a tensor in memory. Their
errors on those replicates show that both did the same job.
"""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from models.simulation import METHODS, Networks, Predictor, Problem, Replicate, errors, standardise
from models.specs import Architecture, Huber
from models.training import Sample
from ozone.validation.huber import STACK
from ozone.validation.huber_design import PAPER_MODELS

LOOPED, THRESHOLD = 3, 1.0


class PlainNetwork(nn.Module):
    def __init__(self, architecture: Architecture, inputs: int, gain: float) -> None:
        super().__init__()
        width = architecture.width
        self.activation = {"relu": nn.ReLU, "silu": nn.SiLU}[architecture.activation]()
        self.residual = architecture.residual is not None
        self.first, self.last = nn.Linear(inputs, width), nn.Linear(width, 1)
        hidden = [nn.Linear(width, width) for _ in range(architecture.depth - 1)]
        for layer in hidden:
            layer.weight.data *= gain
        self.hidden = nn.ModuleList(hidden)

    def forward(self, x: Tensor) -> Tensor:
        h = self.activation(self.first(x))
        for layer in self.hidden:
            h = h + self.activation(layer(h)) if self.residual else self.activation(layer(h))
        return self.last(h)[:, 0]


def fit_plainly(method: Networks, sample: Sample, seed: int) -> Predictor:
    torch.manual_seed(seed)
    schedule = method.schedule_for(len(sample.y))
    x, y = (torch.tensor(values, dtype=torch.float32) for values in (sample.x, sample.y))
    network = PlainNetwork(method.architecture, x.shape[1], schedule.gain)
    weights, biases = ([p for p in network.parameters() if p.ndim == rank] for rank in (2, 1))
    optimiser = torch.optim.AdamW(weights, weight_decay=schedule.weight_decay)
    optimiser.add_param_group({"params": biases, "weight_decay": 0.0})
    passes = math.ceil(schedule.steps * schedule.batch_size / len(y))
    batches = torch.cat([torch.randperm(len(y)) for _ in range(passes)]).split(schedule.batch_size)
    for step, rows in enumerate(batches[: schedule.steps]):
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate(step)
        optimiser.zero_grad()
        nn.functional.huber_loss(network(x[rows]), y[rows], delta=THRESHOLD).backward()
        optimiser.step()
    return lambda new: network(torch.tensor(new, dtype=torch.float32)).detach().numpy()


def measure(
    fit: Callable[[list[Sample], list[int]], Sequence[Predictor | None]], draws: list[Replicate]
) -> tuple[float, float]:
    """CPU seconds a fit, and the median L2 error on the replicates that both sides fit."""
    samples = [Sample(standardise(draw.x), draw.y - np.median(draw.y)) for draw in draws]
    started = time.process_time()
    fits = fit(samples, [draw.seed for draw in draws])
    seconds = (time.process_time() - started) / len(draws)
    l2 = [
        errors(predict(standardise(draw.test_x)) + np.median(draw.y), draw.test_truth)[0]
        if predict
        else math.inf
        for predict, draw in zip(fits[:LOOPED], draws, strict=False)
    ]
    return seconds, float(np.median(l2))


def loop(method: Networks, samples: list[Sample], seeds: list[int]) -> list[Predictor]:
    return [fit_plainly(method, *pair) for pair in zip(samples, seeds, strict=True)]


def stack(method: Networks, samples: list[Sample], seeds: list[int]) -> list[Predictor | None]:
    return method.fit(samples, Huber(THRESHOLD), seeds, "cpu")


def main() -> None:
    torch.set_num_threads(1)
    torch.optim.AdamW([torch.zeros(1)]).step()  # its first use imports much of torch
    draws = [Problem("t4", 2048).draw(0, replicate) for replicate in range(STACK)]
    print("| Network | Loop, s a fit | Stack, s a fit | Ratio | L2, loop | L2, stack |")
    print("|---|---|---|---|---|---|")
    for name in PAPER_MODELS:
        method = METHODS[name]
        assert isinstance(method, Networks)
        slow, slow_error = measure(partial(loop, method), draws[:LOOPED])
        fast, fast_error = measure(partial(stack, method), draws)
        print(
            f"| {name} | {slow:.2f} | {fast:.4f} | {slow / fast:.1f} "
            f"| {slow_error:.3f} | {fast_error:.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
