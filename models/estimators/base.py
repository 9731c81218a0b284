"""What the estimators share: settings, fitting, checked inputs and saving."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from rich.console import Console
from rich.progress import Progress
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from models.errors import ModelError
from models.estimators import storage
from models.estimators.rows import Standardiser, checked_weights, merge_repeats, standard_scale
from models.specs import Architecture, Loss, Schedule, from_dict, to_dict
from models.training import Network, Sample, fit_stack

WARMUP = 0.05
DECAY_TIMES_ROOT_ROWS = 24.0
LABEL_ATTRIBUTES = ("classes_", "feature_names_in_")


# A dataclass writes the `__init__` that scikit-learn asks for, which subclasses then extend.
@dataclass(kw_only=True, repr=False, eq=False)
class NetworkEstimator(BaseEstimator, ABC):
    """One network, fitted by AdamW with cosine decay to standardised inputs.

    Parameters
    ----------
    depth, width : the number of activation layers, and the units in each.
    activation : "silu", "gelu", "mish" or "relu".
    residual : "identity" or "full" residual blocks, or None for a feedforward network.
    gated : whether σ(z) becomes σ(z1) z2.
    steps, batch_size, learning_rate : the length of training, and the size of a step.
    weight_decay : AdamW's. More is smoother; "auto" falls with the square root of the rows.
    random_state : fixes the initial weights and the batches.
    device : "cpu", "cuda" or "auto", for fitting. Predictions use the CPU.
    verbose : whether to show a progress bar.
    """

    depth: int = 3
    width: int = 32
    activation: str = "silu"
    residual: str | None = "identity"
    gated: bool = False
    steps: int = 2000
    batch_size: int = 256
    learning_rate: float = 0.01
    weight_decay: float | str = "auto"
    random_state: int | np.random.RandomState | None = None
    device: str = "cpu"
    verbose: bool = False

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to `X` (rows, features) and `y` (rows,). A failure keeps the previous fit."""
        before = dict(vars(self))
        try:
            x, y = validate_data(self, X, y, dtype=np.float64)
            weight = checked_weights(sample_weight, len(x))
            self._fit(*merge_repeats(x, *self._encode(np.asarray(y), weight)))
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write the settings and the fit to one safetensors file."""
        check_is_fitted(self)
        settings = self.get_params()
        if isinstance(self.random_state, np.random.RandomState):
            settings["random_state"] = None
        labels = {name: getattr(self, name) for name in LABEL_ATTRIBUTES if hasattr(self, name)}
        record = {
            "estimator": type(self).__name__,
            "settings": settings,
            "architecture": to_dict(self._network.architecture),
            "loss": to_dict(self._network.loss),
            "scales": [self._x_scale, self._y_scale],
            "labels": {name: (values, values.dtype.str) for name, values in labels.items()},
        }
        storage.write(Path(path), record, self._network.to_arrays())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """The estimator that `save` wrote."""
        record, arrays = storage.read(Path(path))
        if (kind := record.get("estimator")) != cls.__name__:
            raise ModelError(f"{path} holds a {kind}, not a {cls.__name__}: use {kind}.load.")
        try:
            return cls._restore(record, arrays)
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{path} is damaged: {error}") from error

    @classmethod
    def _restore(cls, record: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        settings = record["settings"]
        sequences = {name: tuple(v) for name, v in settings.items() if isinstance(v, list)}
        estimator = cls(**(settings | sequences))
        architecture, loss = from_dict(record["architecture"]), from_dict(record["loss"])
        x_scale, y_scale = (Standardiser(*np.array(pair)) for pair in record["scales"])
        estimator._adopt(Network.from_arrays(architecture, loss, arrays), x_scale, y_scale)
        for name in set(LABEL_ATTRIBUTES) & set(record["labels"]):
            setattr(estimator, name, np.array(*record["labels"][name]))
        return estimator

    def _encode(self, y: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The responses as numbers, and their weights."""
        numbers = y.astype(np.float64)
        if not np.isfinite(numbers).all():
            raise ModelError("Input y contains NaN or infinity.")
        return numbers, weight

    @abstractmethod
    def _objective(self, y: np.ndarray, weight: np.ndarray) -> tuple[Standardiser, Loss]:
        """How to scale the responses, and the loss on that scale."""

    def _fit(self, x: np.ndarray, y: np.ndarray, weight: np.ndarray) -> None:
        shape = Architecture(self.depth, self.width, self.activation, self.residual, self.gated)
        x_scale, (y_scale, loss) = standard_scale(x, weight), self._objective(y, weight)
        sample = Sample(x_scale.apply(x), y_scale.apply(y), weight)
        schedule = self._schedule(len(x))
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with Progress(console=Console(stderr=True), disable=not self.verbose) as bar:
            task = bar.add_task("Fitting", total=schedule.steps)
            (network,) = fit_stack(
                [sample], shape, loss, schedule, [seed], self.device, lambda n: bar.advance(task, n)
            )
        network.require_converged()
        self._adopt(network, x_scale, y_scale)

    def _schedule(self, rows: int) -> Schedule:
        decay: Any = self.weight_decay
        if decay == "auto":
            decay = min(1.0, DECAY_TIMES_ROOT_ROWS / math.sqrt(rows))
        asked = Schedule(self.steps, self.batch_size, self.learning_rate, WARMUP, "cosine", decay)
        return replace(asked, batch_size=min(asked.batch_size, rows))

    def _adopt(self, network: Network, x_scale: Standardiser, y_scale: Standardiser) -> None:
        self._network, self._x_scale, self._y_scale = network.in_double(), x_scale, y_scale
        self.n_features_in_ = network.inputs
        self.n_parameters_ = network.parameter_count

    def _inputs(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._x_scale.apply(validate_data(self, X, dtype=np.float64, reset=False))

    def _outputs(self, X: ArrayLike) -> np.ndarray:
        """Predictions in the units of y, (rows, outputs)."""
        x = self._inputs(X)
        return self._y_scale.undo(self._network.predict(x))

    def _slopes(self, X: ArrayLike) -> np.ndarray:
        """The derivatives of `_outputs` in the units of X, (rows, outputs, features)."""
        x = self._inputs(X)
        return self._network.gradient(x) * self._y_scale.spread / self._x_scale.spread
