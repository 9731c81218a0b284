"""What to fit and how, as plain values that need no torch and survive JSON."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, get_args

from models.errors import ModelError

ACTIVATIONS = ("relu", "silu", "gelu", "mish")
RESIDUALS = ("identity", "full", None)
DECAYS = ("cosine", "constant")


@dataclass(frozen=True)
class Architecture:
    """A network of `depth` activation layers, each `width` wide, and an affine output.

    `residual=None` is the feedforward network. "identity" is one plain layer, then blocks
    `h + σ(Ah + b)`, and has the feedforward network's parameter count. "full" is `depth` blocks
    `(id + L3 σ L2) L1` with affine L1, L2 and L3. `gated` replaces σ(z) by σ(z1) z2.
    """

    depth: int
    width: int
    activation: str = "silu"
    residual: str | None = "identity"
    gated: bool = False

    def __post_init__(self) -> None:
        _settle(self, _count, "depth", "width")
        _choice("activation", self.activation, ACTIVATIONS)
        _choice("residual", self.residual, RESIDUALS)
        _choice("gated", self.gated, (False, True))
        object.__setattr__(self, "gated", bool(self.gated))


@dataclass(frozen=True)
class Squared:
    """Half the squared residual. The network predicts the mean."""


@dataclass(frozen=True)
class Huber:
    """Half the squared residual up to `threshold`, and linear beyond it."""

    threshold: float

    def __post_init__(self) -> None:
        _settle(self, _positive, "threshold")


@dataclass(frozen=True)
class Quantile:
    """The check loss, averaged over ascending `levels`. One output a level; they never cross."""

    levels: tuple[float, ...]

    def __post_init__(self) -> None:
        levels = tuple(
            _number("a quantile level", level, lambda v: 0 < v < 1, "strictly between 0 and 1")
            for level in self.levels
        )
        if not levels or any(low >= high for low, high in pairwise(levels)):
            raise ModelError(f"Give one or more distinct, ascending quantile levels, not {levels}.")
        object.__setattr__(self, "levels", levels)


@dataclass(frozen=True)
class Logistic:
    """Cross-entropy for responses in [0, 1]. The network predicts the probability of a 1."""


Loss = Squared | Huber | Quantile | Logistic


@dataclass(frozen=True)
class Schedule:
    """`steps` steps of AdamW, each on `batch_size` rows drawn by shuffled passes.

    `warmup` is the share of steps over which the rate rises from zero, and `average` the share
    of last steps whose parameters are averaged. `weight_decay` spares the biases. `jitter` is
    empty, or for each input column the standard deviation of noise added during training.
    `gain` multiplies the initial weights between hidden layers; √6 is He's initialisation.
    """

    steps: int
    batch_size: int
    learning_rate: float
    warmup: float = 0.0
    decay: str = "cosine"
    weight_decay: float = 0.0
    average: float = 0.0
    jitter: tuple[float, ...] = ()
    gain: float = 1.0

    def __post_init__(self) -> None:
        _settle(self, _count, "steps", "batch_size")
        _settle(self, _positive, "learning_rate", "gain")
        _settle(self, _share, "warmup", "average")
        _settle(self, _non_negative, "weight_decay")
        _choice("decay", self.decay, DECAYS)
        object.__setattr__(self, "jitter", tuple(_non_negative("jitter", s) for s in self.jitter))

    def rate(self, step: int) -> float:
        """The learning rate at `step`, counted from zero.

        >>> [round(Schedule(4, 1, 1.0, warmup=0.5).rate(step), 2) for step in range(4)]
        [0.5, 1.0, 1.0, 0.5]
        """
        rising = round(self.warmup * self.steps)
        if step < rising:
            return self.learning_rate * (step + 1) / rising
        if self.decay == "constant":
            return self.learning_rate
        angle = math.pi * (step - rising) / (self.steps - rising)
        return self.learning_rate * (1 + math.cos(angle)) / 2


Spec = Architecture | Schedule | Loss


def to_dict(spec: Spec) -> dict[str, Any]:
    """The spec as a dictionary that `json.dumps` accepts and `from_dict` reverses."""
    return {"kind": type(spec).__name__, **asdict(spec)}


def from_dict(record: Mapping[str, Any]) -> Any:
    """The spec that `to_dict` described.

    >>> from_dict({"kind": "Quantile", "levels": [0.1, 0.9]})
    Quantile(levels=(0.1, 0.9))
    """
    kinds = {kind.__name__: kind for kind in get_args(Spec)}
    values = dict(record)
    kind = values.pop("kind", None)
    _choice("kind", kind, tuple(kinds))
    try:
        return kinds[kind](**values)
    except TypeError as error:
        raise ModelError(f"{dict(record)} does not describe a {kind}: {error}") from error


def _settle(spec: Spec, check: Callable[[str, Any], float], *names: str) -> None:
    """Check fields, and store them as Python numbers so that numpy's do not reach JSON."""
    for name in names:
        object.__setattr__(spec, name, check(name, getattr(spec, name)))


def _choice(name: str, value: object, options: tuple[object, ...]) -> None:
    if value not in options:
        raise ModelError(f"{name} must be one of {options}, not {value!r}.")


def _count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise ModelError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return int(value)


def _number(name: str, value: Any, allowed: Callable[[float], bool], expected: str) -> float:
    if not (isinstance(value, Real) and math.isfinite(value) and allowed(float(value))):
        raise ModelError(f"{name} must be {expected}, not {value!r}.")
    return float(value)


def _positive(name: str, value: Any) -> float:
    return _number(name, value, lambda v: v > 0, "a positive number")


def _non_negative(name: str, value: Any) -> float:
    return _number(name, value, lambda v: v >= 0, "zero or a positive number")


def _share(name: str, value: Any) -> float:
    return _number(name, value, lambda v: 0 <= v <= 1, "a share from 0 to 1")
