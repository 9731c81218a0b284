"""A fitted network: numpy parameters, and predictions and gradients from them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from models.errors import DivergenceError, ModelError
from models.objectives import Objective, objective_for
from models.specs import Architecture, Loss
from models.stack import Chain, Parameters, Stack, affine_shapes, resolve_device

CPU_CHUNK_VALUES = 2**17  # one layer's activations stay in cache
GPU_CHUNK_VALUES = 2**25


@dataclass(frozen=True, eq=False)
class Network:
    """One result of `fit_stack`. Inputs are (rows, inputs), scaled as they were in training.

    `training_loss` is the final mean loss on an evenly spaced sample of the training rows.
    A network that `diverged` refuses to predict.
    """

    architecture: Architecture
    loss: Loss
    parameters: Parameters = field(repr=False)
    training_loss: float = math.nan
    diverged: bool = False

    @property
    def inputs(self) -> int:
        return self.parameters[0][0].shape[0]

    @property
    def outputs(self) -> int:
        return self.parameters[-1][0].shape[1]

    @property
    def parameter_count(self) -> int:
        return sum(weight.size + bias.size for weight, bias in self.parameters)

    def predict(self, x: np.ndarray, device: str = "cpu") -> np.ndarray:
        """Means, quantiles or probabilities, (rows, outputs). A row with a NaN gives NaN."""
        return self._by_chunks(_predict, x, (self.outputs,), device)

    def raw(self, x: np.ndarray, device: str = "cpu") -> np.ndarray:
        """The last layer before the link, (rows, outputs): log-odds for the logistic loss."""
        return self._by_chunks(_raw, x, (self.outputs,), device)

    def gradient(self, x: np.ndarray, device: str = "cpu") -> np.ndarray:
        """The derivative of `predict` in each input, (rows, outputs, inputs)."""
        return self._by_chunks(_gradient, x, (self.outputs, self.inputs), device)

    def raw_gradient(self, x: np.ndarray, device: str = "cpu") -> np.ndarray:
        """The derivative of `raw` in each input, (rows, outputs, inputs)."""
        return self._by_chunks(_raw_gradient, x, (self.outputs, self.inputs), device)

    def require_converged(self) -> None:
        """Raise `DivergenceError` if training blew up."""
        if self.diverged:
            raise DivergenceError(
                f"Training diverged (final loss {self.training_loss:.3g}). Lower the learning rate."
            )

    def in_double(self) -> Network:
        """The same network computing in float64, where other rows cannot affect the rounding."""
        doubled = [(w.astype(np.float64), b.astype(np.float64)) for w, b in self.parameters]
        return replace(self, parameters=doubled)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Everything but the architecture and the loss, ready for safetensors."""
        arrays = {
            "training_loss": np.array([self.training_loss]),
            "diverged": np.array([self.diverged]),
        }
        for index, (weight, bias) in enumerate(self.parameters):
            arrays |= {f"weight.{index}": weight, f"bias.{index}": bias}
        return arrays

    @classmethod
    def from_arrays(
        cls, architecture: Architecture, loss: Loss, arrays: Mapping[str, np.ndarray]
    ) -> Network:
        """Reverse `to_arrays`, checking that the arrays fit the architecture and the loss."""
        inputs = len(arrays.get("weight.0", ()))
        outputs = objective_for(loss, torch.device("cpu")).outputs
        shapes = affine_shapes(architecture, inputs, outputs)
        expected: dict[str, tuple[int, ...]] = {"training_loss": (1,), "diverged": (1,)}
        for index, shape in enumerate(shapes):
            expected |= {f"weight.{index}": shape, f"bias.{index}": shape[1:]}
        if {name: array.shape for name, array in arrays.items()} != expected:
            raise ModelError(f"The stored arrays are not those of {architecture} with {loss}.")
        parameters = [
            (arrays[f"weight.{i}"].astype(np.float32), arrays[f"bias.{i}"].astype(np.float32))
            for i in range(len(shapes))
        ]
        training_loss, diverged = float(arrays["training_loss"][0]), bool(arrays["diverged"][0])
        return cls(architecture, loss, parameters, training_loss, diverged)

    def _by_chunks(
        self,
        function: Callable[[Chain, Objective, Tensor], Tensor],
        x: np.ndarray,
        shape: tuple[int, ...],
        device: str,
    ) -> np.ndarray:
        x, target = self._checked(x), resolve_device(device)
        values = CPU_CHUNK_VALUES if target.type == "cpu" else GPU_CHUNK_VALUES
        rows = max(256, values // self.architecture.width)
        dtype = self.parameters[0][0].dtype
        result = np.empty((len(x), *shape), dtype=dtype)
        with torch.inference_mode():
            chain = Stack(self.architecture, [self.parameters], target).chain
            objective = objective_for(self.loss, target)
            for start in range(0, len(x), rows):
                chunk = torch.from_numpy(x[None, start : start + rows].astype(dtype, "C"))
                answer = function(chain, objective, chunk.to(target))
                result[start : start + rows] = answer[0].cpu().numpy()
        return result

    def _checked(self, x: np.ndarray) -> np.ndarray:
        self.require_converged()
        x = np.asarray(x)
        if x.ndim != 2 or x.shape[1] != self.inputs:
            raise ModelError(f"Expected inputs of shape (rows, {self.inputs}), got {x.shape}.")
        return x


def _raw(chain: Chain, objective: Objective, x: Tensor) -> Tensor:
    return chain.infer(x)


def _predict(chain: Chain, objective: Objective, x: Tensor) -> Tensor:
    return objective.link(chain.infer(x))


def _gradient(chain: Chain, objective: Objective, x: Tensor, link: bool = True) -> Tensor:
    slopes = []
    for output in range(objective.outputs):
        raw = chain.forward(x)
        slope = torch.zeros_like(raw)
        slope[..., output] = 1
        slopes.append(chain.backward(objective.pull_back(raw, slope) if link else slope))
    return torch.stack(slopes, dim=2)


def _raw_gradient(chain: Chain, objective: Objective, x: Tensor) -> Tensor:
    return _gradient(chain, objective, x, link=False)
