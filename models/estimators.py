"""Logistic regression, and the density ratio that follows from it (the paper's section 5.3).

Least squares, Huber and quantile regression (the paper's sections 5.1 and 5.2).

What the estimators share: settings, fitting, checked inputs and saving.

An estimator's file: safetensors arrays under a JSON header. Reading one runs no code.

A user's rows made ready for training: checked weights, one order, and unit scales.
"""

from __future__ import annotations

import json
import math
import uuid
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import ArrayLike
from rich.console import Console
from rich.progress import Progress
from scipy.special import expit
from scipy.stats import norm
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import d2_pinball_score
from sklearn.utils import (
    ClassifierTags,
    Tags,
    check_array,
    check_consistent_length,
    check_random_state,
    column_or_1d,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from models.errors import ModelError
from models.network import Network
from models.specs import (
    Architecture,
    Huber,
    Logistic,
    Loss,
    Quantile,
    Schedule,
    Squared,
    from_dict,
    to_dict,
)
from models.training import Sample, fit_stack

INLIERS = 0.9


class Standardiser(NamedTuple):
    """The centre and spread of each column, or of a single one."""

    centre: np.ndarray
    spread: np.ndarray

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.spread

    def undo(self, values: np.ndarray) -> np.ndarray:
        return values * self.spread + self.centre


UNSCALED = Standardiser(np.zeros(1), np.ones(1))


def checked_weights(sample_weight: ArrayLike | None, rows: int) -> np.ndarray:
    """One non-negative weight for each row; ones if none were given."""
    if sample_weight is None:
        return np.ones(rows)
    weight = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weight.shape != (rows,):
        raise ModelError(f"sample_weight has shape {weight.shape}, where {(rows,)} was expected.")
    if weight.min() < 0:
        raise ModelError("Negative values in sample_weight: weights must be zero or more.")
    if weight.max() == 0:
        raise ModelError("Sample weights must contain at least one non-zero number.")
    return weight


def merge_repeats(
    x: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows that have weight, sorted, each with its total weight.

    So a fit does not depend on the order of the rows, and a weight of 3 is exactly three copies.
    """
    kept = weight > 0
    rows, index = np.unique(np.column_stack([x, y])[kept], axis=0, return_inverse=True)
    return rows[:, :-1], rows[:, -1], np.bincount(index.ravel(), weight[kept])


def standard_scale(values: np.ndarray, weight: np.ndarray) -> Standardiser:
    """The weighted mean and standard deviation of each column. A constant one has spread 1."""
    columns = values.reshape(len(values), -1)
    centre = np.average(columns, axis=0, weights=weight)
    spread = np.sqrt(np.average((columns - centre) ** 2, axis=0, weights=weight))
    return Standardiser(centre, np.where(np.ptp(columns, axis=0) > 0, spread, 1.0))


def robust_scale(y: np.ndarray, weight: np.ndarray) -> Standardiser:
    """A centre and a spread that outliers cannot move, equal to the standard ones on a Gaussian."""
    centre = np.quantile(y, [0.5], weights=weight, method="inverted_cdf")
    reach = np.quantile(np.abs(y - centre), [INLIERS], weights=weight, method="inverted_cdf")
    spread = reach / norm.ppf((1 + INLIERS) / 2)
    return Standardiser(centre, spread if spread[0] > 0 else standard_scale(y, weight).spread)


FORMAT_VERSION = 1
HEADER = "ozone-estimator"


def write(path: Path, record: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """Write the file whole, or leave what was at `path` as it was."""
    versions = {"numpy": np.__version__, "torch": str(torch.__version__)}
    header = {"format_version": FORMAT_VERSION, "packages": versions, **record}
    text = json.dumps(header, default=lambda value: np.asarray(value).tolist())
    content = safetensors.numpy.save(dict(arrays), metadata={HEADER: text})
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: there is no folder {path.parent}.")
    partial = path.with_name(f".saving-{uuid.uuid4().hex[:8]}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The record and the arrays that `write` stored."""
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            record = json.loads((file.metadata() or {})[HEADER])
            version, names = record["format_version"], file.keys()
            arrays = {name: file.get_tensor(name).copy() for name in names}
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path} is damaged, or was not written by `save`.") from error
    if version != FORMAT_VERSION:
        raise ModelError(
            f"{path} has format version {version}, and this release reads {FORMAT_VERSION}. "
            "Load it with the release that saved it."
        )
    return record, arrays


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
        write(Path(path), record, self._network.to_arrays())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """The estimator that `save` wrote."""
        record, arrays = read(Path(path))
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


@dataclass(kw_only=True, repr=False, eq=False)
class NetworkRegressor(RegressorMixin, NetworkEstimator):
    """A network for the centre of y.

    Parameters
    ----------
    threshold : None for least squares, or Huber's threshold in the units of y. Residuals beyond
        it count linearly.

    The other settings are those of `NetworkEstimator`.
    """

    threshold: float | None = None

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The fitted function, (rows,)."""
        return self._outputs(X)[:, 0]

    def gradient(self, X: ArrayLike) -> np.ndarray:
        """The derivative of `predict` in each feature, (rows, features)."""
        return self._slopes(X)[:, 0]

    def _objective(self, y: np.ndarray, weight: np.ndarray) -> tuple[Standardiser, Loss]:
        if self.threshold is None:
            return standard_scale(y, weight), Squared()
        scale = robust_scale(y, weight)
        return scale, Huber(Huber(self.threshold).threshold / scale.spread[0])


@dataclass(kw_only=True, repr=False, eq=False)
class QuantileNetwork(RegressorMixin, NetworkEstimator):
    """One network for several conditional quantiles, which never cross.

    Parameters
    ----------
    quantiles : one level, or several in ascending order, strictly between 0 and 1.

    The other settings are those of `NetworkEstimator`.
    """

    quantiles: float | Sequence[float] = (0.1, 0.5, 0.9)

    def predict_quantiles(self, X: ArrayLike) -> np.ndarray:
        """Every quantile, (rows, levels)."""
        return self._outputs(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The quantile whose level is nearest to one half, (rows,)."""
        return self._outputs(X)[:, np.argmin(np.abs(self.quantiles_ - 0.5))]

    def gradient(self, X: ArrayLike) -> np.ndarray:
        """The derivative of `predict_quantiles` in each feature, (rows, levels, features)."""
        return self._slopes(X)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of a constant's check loss that the fit removes, averaged over the levels."""
        scores = [
            d2_pinball_score(y, column, sample_weight=sample_weight, alpha=level)
            for column, level in zip(self._outputs(X).T, self.quantiles_, strict=True)
        ]
        return float(np.mean(scores))

    def _objective(self, y: np.ndarray, weight: np.ndarray) -> tuple[Standardiser, Loss]:
        if np.ndim(self.quantiles) > 1:
            raise ModelError(f"quantiles must be a level or a list of them, not {self.quantiles}.")
        return robust_scale(y, weight), Quantile(tuple(np.atleast_1d(self.quantiles).tolist()))

    def _adopt(self, network: Network, x_scale: Standardiser, y_scale: Standardiser) -> None:
        super()._adopt(network, x_scale, y_scale)
        self.quantiles_ = np.array(cast(Quantile, network.loss).levels)


class _TwoClasses(NetworkEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=False)
        tags.target_tags.required = True
        return tags

    def _encode(self, y: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) > 2:
            raise ModelError(
                f"Only binary classification is supported, and y has {len(self.classes_)} classes."
            )
        if len(np.unique(codes[weight > 0])) < 2:
            raise ModelError("Two classes are needed, and the rows with weight hold one class.")
        return codes, weight

    def _objective(self, y: np.ndarray, weight: np.ndarray) -> tuple[Standardiser, Loss]:
        return UNSCALED, Logistic()

    def _log_odds(self, X: ArrayLike) -> np.ndarray:
        x = self._inputs(X)
        return self._network.raw(x)[:, 0]


class NetworkClassifier(ClassifierMixin, _TwoClasses):
    """Logistic regression for two classes, with a network as the log-odds.

    The settings are those of `NetworkEstimator`.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The log-odds of `classes_[1]`, (rows,)."""
        return self._log_odds(X)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each of `classes_`, (rows, 2)."""
        return expit(np.outer(self._log_odds(X), [-1, 1]))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likelier class, (rows,)."""
        second = self._log_odds(X) > 0
        return self.classes_[second.astype(int)]

    def gradient(self, X: ArrayLike) -> np.ndarray:
        """The derivative of the probability of `classes_[1]` in each feature, (rows, features)."""
        return self._slopes(X)[:, 0]


class DensityRatio(_TwoClasses):
    """The ratio p(x) / q(x), from rows drawn from P (y = 1) and from Q (y = 0).

    The two samples get the same total weight, whatever their sizes, so the fitted odds are the
    ratio. With other labels, the one that sorts last marks P. The settings are those of
    `NetworkEstimator`.
    """

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The ratio, (rows,)."""
        return np.exp(self._log_odds(X))

    def predict_log_ratio(self, X: ArrayLike) -> np.ndarray:
        """The ratio's natural logarithm, (rows,)."""
        return self._log_odds(X)

    def gradient(self, X: ArrayLike) -> np.ndarray:
        """The derivative of `predict` in each feature, (rows, features)."""
        x = self._inputs(X)
        log_slopes = self._network.raw_gradient(x)[:, 0] / self._x_scale.spread
        return np.exp(self._network.raw(x)) * log_slopes

    def probability(self, X: ArrayLike, inside: ArrayLike) -> float:
        """The plug-in estimate of P(A), from rows `X` drawn from Q and which of them lie in A."""
        ratio, mask = self.predict(X), np.asarray(inside)
        if mask.shape != ratio.shape or mask.dtype != bool:
            raise ModelError(f"inside must be {len(ratio)} booleans, one for each row of X.")
        return float(ratio[mask].sum() / len(ratio))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Minus the logistic loss, with both samples weighted equally. A ratio of 1 gets −log 2."""
        log_odds, labels = self._log_odds(X), column_or_1d(y)
        check_consistent_length(log_odds, labels)
        if set(labels) != set(self.classes_):
            raise ModelError(f"y must hold both of {self.classes_.tolist()}, and nothing else.")
        codes = (labels == self.classes_[1]).astype(int)
        weight = _balanced(codes, checked_weights(sample_weight, len(codes)))
        return float(np.average(codes * log_odds - np.logaddexp(0, log_odds), weights=weight))

    def _fit(self, x: np.ndarray, y: np.ndarray, weight: np.ndarray) -> None:
        super()._fit(x, y, _balanced(y.astype(int), weight))


def _balanced(codes: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return weight / np.bincount(codes, weight)[codes]
