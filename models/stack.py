"""Networks of one architecture, with all their parameters in one flat tensor."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from models.devices import gpu_problem
from models.errors import ModelError
from models.layers import ACTIVATIONS, Affine, Chain, Gated, Layer, Residual
from models.specs import Architecture

NARROW_BELOW = 24

Parameters = list[tuple[np.ndarray, np.ndarray]]
"""One network's affine maps in order of use: weight (inputs, outputs) and bias (outputs,)."""


def affine_shapes(architecture: Architecture, inputs: int, outputs: int) -> list[tuple[int, int]]:
    """The (inputs, outputs) of each affine map, in order of use.

    >>> affine_shapes(Architecture(depth=2, width=4, gated=True), inputs=3, outputs=1)
    [(3, 8), (4, 8), (4, 1)]
    """
    width = architecture.width
    before_activation = 2 * width if architecture.gated else width
    shapes = []
    for columns in [inputs] + [width] * (architecture.depth - 1):
        if architecture.residual == "full":
            shapes += [(columns, width), (width, before_activation), (width, width)]
        else:
            shapes += [(columns, before_activation)]
    return [*shapes, (width, outputs)]


def random_parameters(shapes: Sequence[tuple[int, int]], rng: np.random.Generator) -> Parameters:
    """Uniform within ±1/√inputs, as torch.nn.Linear starts."""

    def draw(inputs: int, size: tuple[int, ...]) -> np.ndarray:
        return (rng.uniform(-1, 1, size) / math.sqrt(inputs)).astype(np.float32)

    return [(draw(shape[0], shape), draw(shape[0], shape[1:])) for shape in shapes]


def resolve_device(name: str) -> torch.device:
    """The torch device called `name`; "auto" is a GPU where there is one."""
    if name == "auto":
        name = "cpu" if gpu_problem() else "cuda"
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError) as error:
        raise ModelError(f"Unknown device {name!r}: use 'auto', 'cpu' or 'cuda'.") from error
    if device.type == "cuda" and (problem := gpu_problem(device)):
        raise ModelError(f"Device {name!r} was asked for, but {problem}. Use 'cpu'.")
    return device


class Stack:
    """`chain` maps (members, rows, inputs) to (members, rows, outputs).

    `values` holds every weight and then every bias, so that an optimiser updates all members
    in a few operations. `weights` views its first part.
    """

    def __init__(
        self, architecture: Architecture, members: Sequence[Parameters], device: torch.device
    ) -> None:
        maps = list(zip(*members, strict=True))
        weights = [np.stack([weight for weight, _ in layer]) for layer in maps]
        biases = [np.stack([bias[None] for _, bias in layer]) for layer in maps]
        self._shapes = [array.shape for array in weights + biases]
        flat = np.concatenate([array.ravel() for array in weights + biases])
        self.values = torch.from_numpy(flat).to(device)
        self.weights = self.values[: sum(array.size for array in weights)]
        narrow = architecture.width < NARROW_BELOW
        self.affines = [Affine(*pair, narrow) for pair in self._pairs(self.values)]
        self.chain = Chain(list(_layers(architecture, iter(self.affines))))

    def track_gradient(self) -> Tensor:
        """A tensor laid out like `values`, which every later `chain.backward` fills."""
        gradient = torch.zeros_like(self.values)
        for affine, pair in zip(self.affines, self._pairs(gradient), strict=True):
            affine.gradients = pair
        self.affines[0].first = True
        return gradient

    def members(self) -> list[Parameters]:
        """A copy of each member's parameters."""
        pairs = [(w.numpy(), b.numpy()) for w, b in self._pairs(self.values.cpu())]
        return [
            [(weight[member].copy(), bias[member, 0].copy()) for weight, bias in pairs]
            for member in range(self._shapes[0][0])
        ]

    def _pairs(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        pieces = flat.split([math.prod(shape) for shape in self._shapes])
        views = [piece.view(shape) for piece, shape in zip(pieces, self._shapes, strict=True)]
        half = len(views) // 2
        return list(zip(views[:half], views[half:], strict=True))


def _layers(architecture: Architecture, affines: Iterator[Affine]) -> Iterator[Layer]:
    for block in range(architecture.depth):
        activation = ACTIVATIONS[architecture.activation]()
        if architecture.gated:
            activation = Gated(activation)
        if architecture.residual == "full":
            yield next(affines)
            yield Residual([next(affines), activation, next(affines)])
        elif architecture.residual == "identity" and block > 0:
            yield Residual([next(affines), activation])
        else:
            yield from (next(affines), activation)
    yield next(affines)
