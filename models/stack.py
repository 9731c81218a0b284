"""Networks of one architecture that compute together, on tensors (members, rows, columns).

Each layer carries its own derivative. On networks this small, autograd's bookkeeping and its
second evaluation of the sigmoid cost as much as the arithmetic; the tests compare the two.
Layers work in place where they can: an activation may overwrite its input, and any caller may
overwrite a layer's output.
"""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models.specs import Architecture

NARROW_BELOW = 24
"""Layers of fewer units store their results column by column: five times faster at width 4."""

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
    for _ in range(architecture.depth):
        if architecture.residual == "full":
            shapes += [(inputs, width), (width, before_activation), (width, width)]
        else:
            shapes += [(inputs, before_activation)]
        inputs = width
    return [*shapes, (width, outputs)]


class Stack:
    """The networks `members`, whose `chain` maps (members, rows, inputs) to their raw outputs.

    `values` is one flat tensor of every weight and then every bias, so that an optimiser updates
    all members in a few operations. `weights` is a view of its first part.
    """

    def __init__(
        self, architecture: Architecture, members: Sequence[Parameters], device: torch.device
    ) -> None:
        by_layer = list(zip(*members, strict=True))
        weights = [np.stack([weight for weight, _ in layer]) for layer in by_layer]
        biases = [np.stack([bias[None] for _, bias in layer]) for layer in by_layer]
        self._shapes = [array.shape for array in weights + biases]
        flat = np.concatenate(weights + biases, axis=None)
        self.values = torch.from_numpy(flat).to(device)
        self.weights = self.values[: sum(array.size for array in weights)]
        narrow = architecture.width < NARROW_BELOW
        self.affines = [Affine(*pair, narrow) for pair in self._by_layer(self.values)]

        affines = iter(self.affines)
        layers: list[Layer] = []
        for block in range(architecture.depth):
            activation = ACTIVATION_LAYERS[architecture.activation]()
            if architecture.gated:
                activation = Gated(activation)
            if architecture.residual == "full":
                layers += [next(affines), Residual([next(affines), activation, next(affines)])]
            elif architecture.residual == "identity" and block > 0:
                layers += [Residual([next(affines), activation])]
            else:
                layers += [next(affines), activation]
        self.chain = Chain([*layers, next(affines)])

    def track_gradient(self) -> Tensor:
        """A tensor laid out like `values`, which every later `chain.backward` fills."""
        gradient = torch.zeros_like(self.values)
        for affine, pair in zip(self.affines, self._by_layer(gradient), strict=True):
            affine.gradients = pair
        self.affines[0].ends_backward_pass = True  # training needs no derivative in the data
        return gradient

    def member(self, index: int) -> Parameters:
        """A copy of one member's parameters."""
        return [
            (affine.weight[index].cpu().numpy().copy(), affine.bias[index, 0].cpu().numpy().copy())
            for affine in self.affines
        ]

    def _by_layer(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Views of each affine map's weight and bias, in a tensor laid out like `values`."""
        pieces = flat.split([math.prod(shape) for shape in self._shapes])
        views = list(map(Tensor.view, pieces, self._shapes))
        half = len(views) // 2
        return list(zip(views[:half], views[half:], strict=True))


class Layer(Protocol):
    """One step of a network, with its derivative."""

    def forward(self, h: Tensor, remember: bool) -> Tensor:
        """The output. With `remember`, the layer keeps what one call of `backward` needs."""

    def backward(self, slope: Tensor) -> Tensor:
        """Turn a derivative with respect to the output into one with respect to the input."""


class Chain:
    """Layers applied in turn."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = layers

    def forward(self, h: Tensor, remember: bool) -> Tensor:
        for layer in self.layers:
            h = layer.forward(h, remember)
        return h

    def backward(self, slope: Tensor) -> Tensor:
        for layer in reversed(self.layers):
            slope = layer.backward(slope)
        return slope


class Residual(Chain):
    """The input plus the chain's output. The chain must begin with an affine layer."""

    def forward(self, h: Tensor, remember: bool) -> Tensor:
        return super().forward(h, remember).add_(h)

    def backward(self, slope: Tensor) -> Tensor:
        return super().backward(slope).add_(slope)


class Affine:
    """`h @ weight + bias`, with weight (members, inputs, outputs) and bias (members, 1, outputs).

    A `narrow` layer computes the transposed product: see `NARROW_BELOW`. `backward` writes the
    derivatives in the weight and the bias into `gradients`, if there are any.
    """

    gradients: tuple[Tensor, Tensor] | None = None
    ends_backward_pass = False

    def __init__(self, weight: Tensor, bias: Tensor, narrow: bool) -> None:
        self.weight = weight
        self.bias = bias
        self.narrow = narrow
        self.weight_transposed = weight.mT
        self.bias_transposed = bias.mT

    def forward(self, h: Tensor, remember: bool) -> Tensor:
        if remember:
            self.input = h
        if self.narrow:
            return torch.baddbmm(self.bias_transposed, self.weight_transposed, h.mT).mT
        return torch.baddbmm(self.bias, h, self.weight)

    def backward(self, slope: Tensor) -> Tensor:
        if self.narrow and slope.shape[-1] == 1:  # strides that make BLAS see one long row
            slope = slope.reshape(len(slope), 1, -1).mT
        if self.gradients:
            torch.bmm(self.input.mT, slope, out=self.gradients[0])
            torch.sum(slope, dim=1, keepdim=True, out=self.gradients[1])
        if self.ends_backward_pass:
            return slope
        if self.narrow:
            return torch.bmm(self.weight, slope.mT).mT
        return torch.bmm(slope, self.weight_transposed)


class Gated:
    """σ(z1) z2, for the two halves z1 and z2 of the columns."""

    def __init__(self, activation: Layer) -> None:
        self.activation = activation

    def forward(self, h: Tensor, remember: bool) -> Tensor:
        first_half, self.value = h.chunk(2, dim=-1)
        self.gate = self.activation.forward(first_half, remember)
        return self.gate * self.value

    def backward(self, slope: Tensor) -> Tensor:
        return torch.cat([self.activation.backward(slope * self.value), slope * self.gate], dim=-1)


class Activation:
    """A function of each value alone. What its `forward` remembers is its `derivative`."""

    derivative: Tensor

    def backward(self, slope: Tensor) -> Tensor:
        return self.derivative.mul_(slope)


class Relu(Activation):
    """max(h, 0)."""

    def forward(self, h: Tensor, remember: bool) -> Tensor:
        h.relu_()
        if remember:
            self.derivative = h.sign()
        return h


class Silu(Activation):
    """h sigmoid(h)."""

    def forward(self, h: Tensor, remember: bool) -> Tensor:
        if not remember:
            return functional.silu(h, inplace=True)
        gate = torch.sigmoid(h)
        output = h.mul_(gate)
        self.derivative = gate.lerp_(h.new_ones(()), output)  # gate + output (1 - gate)
        return output


class Gelu(Activation):
    """h Φ(h), with the normal distribution function Φ in its tanh approximation."""

    def forward(self, h: Tensor, remember: bool) -> Tensor:
        if remember:
            ones = torch.ones_like(h)
            self.derivative = torch.ops.aten.gelu_backward(ones, h, approximate="tanh")
        return functional.gelu(h, approximate="tanh")


class Mish(Activation):
    """h tanh(log(1 + exp(h)))."""

    def forward(self, h: Tensor, remember: bool) -> Tensor:
        if remember:
            self.derivative = torch.ops.aten.mish_backward(torch.ones_like(h), h)
        return functional.mish(h)


ACTIVATION_LAYERS: dict[str, type[Layer]] = {"relu": Relu, "silu": Silu, "gelu": Gelu, "mish": Mish}
