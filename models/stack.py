"""Networks of one architecture, with all their parameters in one flat tensor.

Layers that act on a stack of networks at once, as tensors of shape (members, rows, columns).

Each layer carries its own derivative. On networks this small autograd's bookkeeping and its
second evaluation of the sigmoid cost as much as the arithmetic; the tests compare the two.
`forward` keeps what one call of `backward` needs, and `infer` keeps nothing. Layers work in place
where they can: an activation may overwrite its input, and any caller a layer's output.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models.devices import gpu_problem
from models.errors import ModelError
from models.specs import Architecture


class Layer(Protocol):
    def infer(self, h: Tensor) -> Tensor:
        """The output."""

    def forward(self, h: Tensor) -> Tensor:
        """The output, remembering enough for `backward`."""

    def backward(self, slope: Tensor) -> Tensor:
        """Turn a derivative with respect to the output into one with respect to the input."""


class Affine:
    """`h @ weight + bias`, with weight (members, inputs, outputs) and bias (members, 1, outputs).

    `narrow` stores results column by column, which is five times faster at width 4. `backward`
    writes the parameters' derivatives into `gradients`, if there are any.
    """

    def __init__(self, weight: Tensor, bias: Tensor, narrow: bool) -> None:
        self.weight, self.bias, self.narrow = weight, bias, narrow
        self.weight_t, self.bias_t = weight.mT, bias.mT
        self.gradients: tuple[Tensor, Tensor] | None = None
        self.first = False

    def infer(self, h: Tensor) -> Tensor:
        if self.narrow:
            return torch.baddbmm(self.bias_t, self.weight_t, h.mT).mT
        return torch.baddbmm(self.bias, h, self.weight)

    def forward(self, h: Tensor) -> Tensor:
        self.input = h
        return self.infer(h)

    def backward(self, slope: Tensor) -> Tensor:
        if self.narrow and slope.shape[-1] == 1:  # strides that make BLAS see one long row
            slope = slope.reshape(len(slope), 1, -1).mT
        if self.gradients is not None:
            torch.bmm(self.input.mT, slope, out=self.gradients[0])
            torch.sum(slope, dim=1, keepdim=True, out=self.gradients[1])
            if self.first:  # training has no use for the derivative in the data
                return slope
        if self.narrow:
            return torch.bmm(self.weight, slope.mT).mT
        return torch.bmm(slope, self.weight_t)


class Activation:
    """A function of each value alone. `forward` leaves its `derivative`."""

    derivative: Tensor

    def backward(self, slope: Tensor) -> Tensor:
        return self.derivative.mul_(slope)


class Relu(Activation):
    def infer(self, h: Tensor) -> Tensor:
        return h.relu_()

    def forward(self, h: Tensor) -> Tensor:
        self.derivative = h.relu_().sign()
        return h


class Silu(Activation):
    def infer(self, h: Tensor) -> Tensor:
        return functional.silu(h, inplace=True)

    def forward(self, h: Tensor) -> Tensor:
        gate = torch.sigmoid(h)
        output = h.mul_(gate)
        self.derivative = gate.lerp_(h.new_ones(()), output)  # gate + output (1 - gate)
        return output


class Gelu(Activation):
    def infer(self, h: Tensor) -> Tensor:
        return functional.gelu(h, approximate="tanh")

    def forward(self, h: Tensor) -> Tensor:
        self.derivative = torch.ops.aten.gelu_backward(torch.ones_like(h), h, approximate="tanh")
        return self.infer(h)


class Mish(Activation):
    def infer(self, h: Tensor) -> Tensor:
        return functional.mish(h)

    def forward(self, h: Tensor) -> Tensor:
        self.derivative = torch.ops.aten.mish_backward(torch.ones_like(h), h)
        return self.infer(h)


class Gated:
    """σ(z1) z2, for the two halves of the columns."""

    def __init__(self, activation: Layer) -> None:
        self.activation = activation

    def infer(self, h: Tensor) -> Tensor:
        gate, value = h.chunk(2, dim=-1)
        return self.activation.infer(gate) * value

    def forward(self, h: Tensor) -> Tensor:
        gate, self.value = h.chunk(2, dim=-1)
        self.gate = self.activation.forward(gate)
        return self.gate * self.value

    def backward(self, slope: Tensor) -> Tensor:
        return torch.cat([self.activation.backward(slope * self.value), slope * self.gate], dim=-1)


class Chain:
    """Layers applied in turn."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = layers

    def infer(self, h: Tensor) -> Tensor:
        for layer in self.layers:
            h = layer.infer(h)
        return h

    def forward(self, h: Tensor) -> Tensor:
        for layer in self.layers:
            h = layer.forward(h)
        return h

    def backward(self, slope: Tensor) -> Tensor:
        for layer in reversed(self.layers):
            slope = layer.backward(slope)
        return slope


class Residual(Chain):
    """The input plus the chain's output. The chain must begin with an affine layer."""

    def infer(self, h: Tensor) -> Tensor:
        return super().infer(h).add_(h)

    def forward(self, h: Tensor) -> Tensor:
        return super().forward(h).add_(h)

    def backward(self, slope: Tensor) -> Tensor:
        return super().backward(slope).add_(slope)


ACTIVATIONS: dict[str, type[Layer]] = {"relu": Relu, "silu": Silu, "gelu": Gelu, "mish": Mish}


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
