"""Which settings the study runs, and how often."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from data_pipeline.errors import SettingsError

NOISES = ("t2", "t4")
SIZES = (512, 1024, 2048)
PAPER_MODELS = ("relu-fnn", "silu-fnn", "silu-resnet")
BEST_MODELS = ("relu-best", "silu-best")
WIDE_MODELS = ("relu-wide", "silu-wide")
MODELS = (*PAPER_MODELS, *BEST_MODELS, "constant", *WIDE_MODELS)
NORMS = {"l2": "L2", "linf": "L∞"}
PAPER_REPLICATES = 100
HEADLINE_NOISE, HEADLINE_THRESHOLD, HEADLINE_SIZE = "t4", 1.0, 2048


class Setting(NamedTuple):
    """One model on one problem. `target` is "paper", or "two-coordinate" where dimension varies."""

    target: str
    dimension: int
    noise: str
    threshold: float
    model: str
    n: int


@dataclass(frozen=True)
class SimulationDesign:
    """The full study by default. Models other than the paper's run at threshold 1 only."""

    seed: int = 0
    replicates: int = PAPER_REPLICATES
    thresholds: tuple[float, ...] = (0.25, 0.5, 1.0, 2.0, 4.0)
    best_noises: tuple[str, ...] = NOISES
    best_sizes: tuple[int, ...] = SIZES
    dimensions: tuple[int, ...] = (2, 4, 8, 16, 32)
    dimension_sizes: tuple[int, ...] = (512, 1024, 2048, 4096, 8192)
    dimension_replicates: int = 30

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise SettingsError(f"--seed must be 0 or more, not {self.seed}.")
        if self.replicates < 2:
            raise SettingsError(f"--replicates must be 2 or more, not {self.replicates}.")

    def settings(self) -> dict[Setting, int]:
        """Each setting with its number of replicates."""
        one = [HEADLINE_THRESHOLD]
        paper = [
            *product(NOISES, self.thresholds, PAPER_MODELS, SIZES),
            *product(self.best_noises, one, BEST_MODELS, self.best_sizes),
            *product(NOISES, one, ["constant"], SIZES),
        ]
        varied = product(self.dimensions, [HEADLINE_NOISE], one, WIDE_MODELS, self.dimension_sizes)
        fewer = min(self.replicates, self.dimension_replicates)
        counts = {Setting("paper", 8, *values): self.replicates for values in paper}
        return counts | {Setting("two-coordinate", *values): fewer for values in varied}


QUICK = replace(
    SimulationDesign(),
    replicates=8,
    thresholds=(HEADLINE_THRESHOLD,),
    best_noises=(HEADLINE_NOISE,),
    best_sizes=(HEADLINE_SIZE,),
    dimensions=(2, 16),
    dimension_sizes=(512, 4096),
    dimension_replicates=4,
)
