"""The recipes and the networks, declared as data."""

import math
from dataclasses import dataclass

from models.specs import Architecture, Schedule

MAIN_MODEL = "silu-resnet"
HUMIDITY_MODEL = "silu-resnet-humidity"
COMPARED_MODEL = "relu-fnn"
PAPER_MODELS = (MAIN_MODEL, COMPARED_MODEL)
NETWORKS = {  # the activation, and the skip connection
    MAIN_MODEL: ("silu", "identity"),
    COMPARED_MODEL: ("relu", None),
    HUMIDITY_MODEL: ("silu", "identity"),
}
TAIL_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.87, 0.95, 0.99)

NATIONAL_ROWS = 1_500_000
STEPS_POWER = 0.3
BATCH_POWER = 0.2
MOST_PASSES = 25
FEWEST_STEPS = 250


@dataclass(frozen=True)
class Recipe:
    """How both networks are trained.

    A ``local`` recipe fits all levels in one network, on anomalies, and calibrates it by monitor.
    Any other fits one network for each level, as the paper does. Training lasts for ``epochs`` or,
    without those, for ``steps`` on a national table. The last three fields are the ``Schedule``'s.
    """

    local: bool
    depth: int
    width: int
    learning_rate: float
    batch_size: int = 1024
    epochs: int | None = None
    steps: int = 0
    warmup: float = 0.0
    decay: str = "constant"
    average: float = 0.0

    def architecture(self, network: str) -> Architecture:
        return Architecture(self.depth, self.width, *NETWORKS[network])

    def level_groups(self, levels: tuple[float, ...]) -> list[tuple[float, ...]]:
        """The levels that each of a model's networks fits."""
        if self.local:
            return [tuple(sorted({*levels, *TAIL_LEVELS}))]
        return [(level,) for level in levels]

    def schedule(self, rows: int, jitter: tuple[float, ...]) -> Schedule:
        """The schedule for so many rows.

        Without ``epochs``, and with size = rows / ``NATIONAL_ROWS`` up to 2, the steps scale as
        size^0.3 and the batch as size^0.2. A small table gets at most ``MOST_PASSES`` passes,
        unless that is under ``FEWEST_STEPS`` steps.
        """
        if self.epochs:
            batch_size = self.batch_size
            steps = self.epochs * math.ceil(rows / batch_size)
        else:
            size = min(rows / NATIONAL_ROWS, 2)
            batch_size = 64 * math.ceil(self.batch_size / 64 * size**BATCH_POWER)
            most_steps = max(MOST_PASSES * rows // batch_size, FEWEST_STEPS)
            steps = min(round(self.steps * size**STEPS_POWER), most_steps)
        return Schedule(
            steps,
            batch_size,
            self.learning_rate,
            self.warmup,
            self.decay,
            average=self.average,
            jitter=jitter,
        )


RECIPES = {
    "default": Recipe(
        local=True,
        depth=4,
        width=32,
        learning_rate=6e-3,
        steps=4000,
        warmup=0.05,
        decay="cosine",
        average=0.5,
    ),
    "paper": Recipe(local=False, depth=6, width=128, learning_rate=1e-3, epochs=200),
}
