"""What to fit and how, as plain values that need no torch and survive JSON."""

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
class _Range:
    """The numbers that a setting may take, how a message names them, and their Python type."""

    description: str
    contains: Callable[[Any], bool]
    convert: type = float

    def checked(self, name: str, value: Any) -> Any:
        if not (isinstance(value, Real) and math.isfinite(value) and self.contains(value)):
            raise ModelError(f"{name} must be {self.description}, not {value!r}.")
        return self.convert(value)


_COUNT = _Range(
    "a whole number of at least 1", lambda n: isinstance(n, Integral) and int(n) > 0, int
)
_POSITIVE = _Range("a positive number", lambda value: value > 0)
_NON_NEGATIVE = _Range("zero or a positive number", lambda value: value >= 0)
_SHARE = _Range("a share from 0 to 1", lambda value: 0 <= value <= 1)
_LEVEL = _Range("strictly between 0 and 1", lambda value: 0 < value < 1)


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
        _settle(self, _COUNT, "depth", "width")
        _require_one_of(ACTIVATIONS, "activation", self.activation)
        _require_one_of(RESIDUALS, "residual", self.residual)
        _require_one_of((False, True), "gated", self.gated)
        object.__setattr__(self, "gated", bool(self.gated))


@dataclass(frozen=True)
class Squared:
    """Half the squared residual. The network predicts the mean."""


@dataclass(frozen=True)
class Huber:
    """Half the squared residual up to `threshold`, and linear beyond it."""

    threshold: float

    def __post_init__(self) -> None:
        _settle(self, _POSITIVE, "threshold")


@dataclass(frozen=True)
class Quantile:
    """The check loss, averaged over ascending `levels`. One output a level; they never cross."""

    levels: tuple[float, ...]

    def __post_init__(self) -> None:
        levels = tuple(_LEVEL.checked("a quantile level", level) for level in self.levels)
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
        _settle(self, _COUNT, "steps", "batch_size")
        _settle(self, _POSITIVE, "learning_rate", "gain")
        _settle(self, _SHARE, "warmup", "average")
        _settle(self, _NON_NEGATIVE, "weight_decay")
        _require_one_of(DECAYS, "decay", self.decay)
        jitter = tuple(_NON_NEGATIVE.checked("jitter", deviation) for deviation in self.jitter)
        object.__setattr__(self, "jitter", jitter)

    def rate(self, step: int) -> float:
        """The learning rate at `step`, counted from zero.

        It rises linearly during the warm-up. Cosine decay then multiplies it by (1 + cos πt) / 2,
        where t is the share of the remaining steps that have been taken.

        >>> [round(Schedule(4, 1, 1.0, warmup=0.5).rate(step), 2) for step in range(4)]
        [0.5, 1.0, 1.0, 0.5]
        """
        warmup_steps = round(self.warmup * self.steps)
        if step < warmup_steps:
            return self.learning_rate * (step + 1) / warmup_steps
        if self.decay == "constant":
            return self.learning_rate
        angle = math.pi * (step - warmup_steps) / (self.steps - warmup_steps)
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
    _require_one_of(tuple(kinds), "kind", kind)
    try:
        return kinds[kind](**values)
    except TypeError as error:
        raise ModelError(f"{dict(record)} does not describe a {kind}: {error}") from error


def _settle(spec: Spec, allowed: _Range, *names: str) -> None:
    """Check fields, and store them as Python numbers so that numpy's do not reach JSON."""
    for name in names:
        object.__setattr__(spec, name, allowed.checked(name, getattr(spec, name)))


def _require_one_of(options: tuple[object, ...], name: str, value: object) -> None:
    if value not in options:
        raise ModelError(f"{name} must be one of {options}, not {value!r}.")
