"""Stacked fitting beside a plain torch loop, in CPU seconds on one core.

    python -m benchmarks.stacking

Both sides fit the Huber study's three networks with its recipe, at t4 noise, threshold 1 and
n = 2048. The stack fits a setting's 100 replicates. The loop fits the first few, one at a time,
with torch.nn, autograd and torch.optim.AdamW, slicing batches from a tensor in memory. Their
errors on those replicates show that both did the same job.
"""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from models.simulation import METHODS, Networks, Predictor, Problem, Trial
from models.specs import Architecture, Huber
from models.training import Sample
from ozone.validation.huber import STACK
from ozone.validation.huber_design import PAPER_MODELS

LOOPED = 3  # the replicates that the loop fits


def main(methods: Mapping[str, Any] = METHODS, stacked: int = STACK) -> None:
    torch.set_num_threads(1)
    torch.optim.AdamW([torch.zeros(1)]).step()  # its first use imports much of torch
    print("| Network | Loop, s a fit | Stack, s a fit | Ratio | L2, loop | L2, stack |")
    print("|---|---|---|---|---|---|")
    for name in PAPER_MODELS:
        method = methods[name]
        loop = Measured(PlainLoop(method.architecture, method.schedule), LOOPED)
        stack = Measured(method, stacked)
        print(
            f"| {name} | {loop.seconds:.2f} | {stack.seconds:.4f} "
            f"| {loop.seconds / stack.seconds:.1f} | {loop.error:.3f} | {stack.error:.3f} |",
            flush=True,
        )


class Measured:
    """A method's CPU `seconds` a fit, and its median L2 `error` where both sides fit.

    It stands in for the method in a trial, so that drawing and scoring are not timed.
    """

    def __init__(self, method: Networks, replicates: int) -> None:
        self.method = method
        errors = Trial(Problem("t4", 2048), self, 1.0, seed=0, replicates=range(replicates)).run()
        self.error = np.median(np.nan_to_num(errors[:LOOPED, 0], nan=np.inf))

    def fit(self, *arguments: Any) -> list[Predictor | None]:
        started = time.process_time()
        predictors = self.method.fit(*arguments)
        self.seconds = (time.process_time() - started) / len(predictors)
        return predictors


class PlainLoop(Networks):
    """The same networks, fitted one at a time as torch's tutorials would."""

    def fit(
        self, samples: Sequence[Sample], loss: Huber, seeds: Sequence[int], device: str
    ) -> list[Predictor | None]:
        return [self.fit_one(*pair, loss) for pair in zip(samples, seeds, strict=True)]

    def fit_one(self, sample: Sample, seed: int, loss: Huber) -> Predictor:
        torch.manual_seed(seed)
        x = torch.tensor(sample.x).float()
        y = torch.tensor(sample.y).float()
        schedule = self.schedule_for(len(y))
        network = PlainNetwork(self.architecture, x.shape[1], schedule.gain)
        weights = [layer.weight for layer in network.layers]
        biases = [layer.bias for layer in network.layers]
        optimiser = torch.optim.AdamW(weights, weight_decay=schedule.weight_decay)
        optimiser.add_param_group({"params": biases, "weight_decay": 0.0})
        passes = math.ceil(schedule.steps * schedule.batch_size / len(y))
        order = torch.cat([torch.randperm(len(y)) for _ in range(passes)])
        for step, rows in enumerate(order.split(schedule.batch_size)[: schedule.steps]):
            for group in optimiser.param_groups:
                group["lr"] = schedule.rate(step)
            optimiser.zero_grad()
            nn.functional.huber_loss(network(x[rows]), y[rows], delta=loss.threshold).backward()
            optimiser.step()
        return lambda new_x: network(torch.tensor(new_x).float()).detach().numpy()


class PlainNetwork(nn.Module):
    def __init__(self, architecture: Architecture, inputs: int, gain: float) -> None:
        super().__init__()
        width = architecture.width
        self.activation = getattr(nn.functional, architecture.activation)
        self.residual = architecture.residual
        first = nn.Linear(inputs, width)
        last = nn.Linear(width, 1)
        hidden = [nn.Linear(width, width) for _ in range(architecture.depth - 1)]
        for layer in hidden:
            layer.weight.data *= gain
        self.layers = nn.ModuleList([first, *hidden, last])

    def forward(self, x: Tensor) -> Tensor:
        first, *hidden, last = self.layers
        h = self.activation(first(x))
        for layer in hidden:
            activated = self.activation(layer(h))
            h = h + activated if self.residual else activated
        return last(h)[:, 0]


if __name__ == "__main__":
    main()
