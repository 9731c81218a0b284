"""Layers that act on a stack of networks at once, as tensors of shape (members, rows, columns).

Each layer carries its own derivative. On networks this small autograd's bookkeeping and its
second evaluation of the sigmoid cost as much as the arithmetic; the tests compare the two.
`forward` keeps what one call of `backward` needs, and `infer` keeps nothing. Layers work in place
where they can: an activation may overwrite its input, and any caller a layer's output.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional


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
