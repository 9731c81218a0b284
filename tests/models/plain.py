"""The paper's definitions written out with autograd, as a reference for the stacked layers."""

import math

import torch

SIGMA = {
    "relu": lambda z: z * (z > 0),
    "silu": lambda z: z * z.exp() / (1 + z.exp()),
    "gelu": lambda z: z / 2 * (1 + torch.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z**3))),
    "mish": lambda z: z * torch.tanh(torch.log(1 + z.exp())),
}


def leaves(parameters):
    return [[torch.tensor(array, requires_grad=True) for array in pair] for pair in parameters]


def forward(architecture, parameters, h):
    maps, sigma, width = (iter(parameters), SIGMA[architecture.activation], architecture.width)

    def affine(h):
        weight, bias = next(maps)
        return h @ weight + bias

    def activate(z):
        return sigma(z[:, :width]) * z[:, width:] if architecture.gated else sigma(z)

    for block in range(architecture.depth):
        if architecture.residual == "full":
            h = affine(h)
            h = h + affine(activate(affine(h)))
        elif architecture.residual == "identity" and block:
            h = h + activate(affine(h))
        else:
            h = activate(affine(h))
    return affine(h)
