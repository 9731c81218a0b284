"""A fitted network: numpy parameters, and predictions and gradients from them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from models.devices import resolve_device
from models.errors import DivergenceError, ModelError
from models.objectives import Objective, objective_for
from models.specs import Architecture, Loss, Squared
from models.stack import NARROW_BELOW, Chain, Parameters, Stack, affine_shapes

# How many of one layer's activations are computed at once. On the CPU they stay in cache.
CPU_CHUNK_VALUES = 2**17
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
        first_weight, _ = self.parameters[0]
        return len(first_weight)

    @property
    def outputs(self) -> int:
        _, last_bias = self.parameters[-1]
        return len(last_bias)

    @property
    def parameter_count(self) -> int:
        return sum(weight.size + bias.size for weight, bias in self.parameters)

    def predict(self, x: np.ndarray, device: str = "cpu") -> np.ndarray:
        """Means, quantiles or probabilities, (rows, outputs). A row with a NaN gives NaN."""

        def predictions(chain: Chain, objective: Objective, rows: Tensor) -> Tensor:
            return objective.link(chain.forward(rows, remember=False))

        return self._in_chunks(predictions, x, (self.outputs,), device)

    def gradient(self, x: np.ndarray, device: str = "cpu") -> np.ndarray:
        """The derivative of `predict` in each input, (rows, outputs, inputs)."""

        def derivatives(chain: Chain, objective: Objective, rows: Tensor) -> Tensor:
            slopes = []
            for output in range(self.outputs):
                raw = chain.forward(rows, remember=True)
                chosen = torch.zeros_like(raw)
                chosen[..., output] = 1
                slopes.append(chain.backward(objective.pull_back(raw, chosen)))
            return torch.stack(slopes, dim=2)

        return self._in_chunks(derivatives, x, (self.outputs, self.inputs), device)

    def require_converged(self) -> None:
        """Raise `DivergenceError` if training blew up."""
        if self.diverged:
            raise DivergenceError(
                f"Training diverged (final loss {self.training_loss:.3g}). Lower the learning rate."
            )

    def without_link(self) -> Self:
        """The network that predicts this one's last layer: log-odds, for the logistic loss."""
        return replace(self, loss=Squared())  # whose link is the identity

    def in_double(self) -> Self:
        """The same network computing in float64, where other rows cannot affect the rounding."""
        doubled = [(weight.astype(float), bias.astype(float)) for weight, bias in self.parameters]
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
    ) -> Self:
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
            (arrays[f"weight.{index}"].astype("float32"), arrays[f"bias.{index}"].astype("float32"))
            for index in range(len(shapes))
        ]
        training_loss = float(arrays["training_loss"][0])
        return cls(architecture, loss, parameters, training_loss, bool(arrays["diverged"][0]))

    @torch.inference_mode()
    def _in_chunks(
        self,
        function: Callable[[Chain, Objective, Tensor], Tensor],
        x: np.ndarray,
        row_shape: tuple[int, ...],
        device: str,
    ) -> np.ndarray:
        """Apply `function`, which gives `row_shape` values a row, to `x` as a stack of one."""
        self.require_converged()
        x = np.asarray(x)
        if x.ndim != 2 or x.shape[1] != self.inputs:
            raise ModelError(f"Expected inputs of shape (rows, {self.inputs}), got {x.shape}.")
        target = resolve_device(device)
        stack = Stack(self.architecture, [self.parameters], target)
        stack.affines[-1].narrow |= self.outputs < NARROW_BELOW  # which speeds the link
        objective = objective_for(self.loss, target)
        chunk_values = CPU_CHUNK_VALUES if target.type == "cpu" else GPU_CHUNK_VALUES
        chunk_rows = max(256, chunk_values // self.architecture.width)
        result = np.empty((len(x), *row_shape), dtype=self.parameters[0][0].dtype)
        for start in range(0, len(x), chunk_rows):
            rows = slice(start, start + chunk_rows)
            chunk = torch.from_numpy(x[None, rows].astype(result.dtype, "C")).to(target)
            result[rows] = function(stack.chain, objective, chunk)[0].cpu().numpy()
        return result
