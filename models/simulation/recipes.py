"""The study's models by name. Their settings were chosen on `TUNING_SEED` alone."""

from __future__ import annotations

import math

from models.simulation.methods import Constant, Method, Networks, Rescaled
from models.specs import Architecture, Schedule

TUNING_SEED = 1

SHARED = Schedule(4000, 64, 0.01, warmup=0.05, weight_decay=0.45, gain=math.sqrt(6))


def _best(activation: str, weight_decay: float) -> Rescaled:
    """The two-stage estimator, with the weight decay of its second stage."""

    def stage(rate: float, decay: float, members: int) -> Networks:
        schedule = Schedule(1000, 128, rate, 0.05, "constant", decay, average=0.4)
        return Networks(Architecture(3, 16, activation), schedule, members)

    return Rescaled(stage(0.02, 1.0, 2), stage(0.01, weight_decay, 3), stretch=2.0, power=4.0)


METHODS: dict[str, Method] = {
    "relu-fnn": Networks(Architecture(4, 4, "relu", residual=None), SHARED),
    "silu-fnn": Networks(Architecture(4, 4, "silu", residual=None), SHARED),
    "silu-resnet": Networks(Architecture(4, 4, "silu"), SHARED),
    "relu-best": _best("relu", 0.4),
    "silu-best": _best("silu", 0.2),
    "constant": Constant(),
    "relu-wide": Networks(Architecture(4, 16, "relu", residual=None), SHARED),
    "silu-wide": Networks(Architecture(4, 16, "silu", residual=None), SHARED),
}
