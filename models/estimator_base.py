"""What the four estimators of `models.estimators` share: settings, scaling, fitting and files.

An estimator's file is safetensors: the network's arrays, and a JSON record under the metadata key
`HEADER`. Reading one runs no code.
"""

import inspect
import json
import math
import uuid
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import ArrayLike
from rich.console import Console
from rich.progress import Progress
from scipy.special import ndtri
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from models.errors import ModelError
from models.network import Network
from models.specs import Architecture, Loss, Schedule, from_dict, to_dict
from models.training import Sample, fit_stack

FORMAT_VERSION = 1
HEADER = "ozone-estimator"
LABEL_ATTRIBUTES = ("classes_", "feature_names_in_")

WARMUP = 0.05
DECAY_TIMES_ROOT_ROWS = 24.0
INLIERS = 0.9  # the share of responses that set their robust scale

SHARED_SETTINGS = """\
depth, width : int, default 3 and 32
    The number of activation layers, and the units in each.
activation : {"silu", "gelu", "mish", "relu"}, default "silu"
    The function σ. "gelu" is the tanh form.
residual : {"identity", "full", None}, default "identity"
    "identity" is one plain layer and then blocks ``h + σ(Ah + b)``, "full" has three affine maps
    in each block, and None is a feedforward network.
gated : bool, default False
    Whether σ(z) becomes σ(z1) z2.
steps, batch_size : int, default 2000 and 256
    The number of steps of AdamW, and the rows in each. There is no early stopping.
learning_rate : float, default 0.01
    The highest rate, which is reached after 5% of the steps and then decays as a cosine.
weight_decay : float or "auto", default "auto"
    More is smoother. "auto" is 24 / √(distinct rows), and at most 1.
random_state : int, numpy.random.RandomState or None, default None
    Fixes the initial weights and the batches.
device : {"cpu", "cuda", "auto"}, default "cpu"
    Where to fit. Predictions use the CPU.
verbose : bool, default False
    Whether to show a progress bar."""

Documented = TypeVar("Documented")


def with_shared_settings(estimator: Documented) -> Documented:
    """Put `SHARED_SETTINGS` in place of "{settings}" in a class's docstring."""
    estimator.__doc__ = (inspect.getdoc(estimator) or "").replace("{settings}", SHARED_SETTINGS)
    return estimator


class Standardiser(NamedTuple):
    """The centre and spread of each column, or of a single one."""

    centre: np.ndarray
    spread: np.ndarray

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.spread


# A dataclass writes the `__init__` that scikit-learn asks for, which subclasses then extend.
@with_shared_settings
@dataclass(kw_only=True, repr=False, eq=False)
class NetworkEstimator(BaseEstimator, ABC):
    """One network, fitted by AdamW to standardised inputs. A subclass chooses the loss.

    Parameters
    ----------
    {settings}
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
        """Fit the network. A fit that fails keeps the previous one.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            The inputs, in any units. Each column is standardised inside.
        y : array of shape (rows,)
            The responses in any unit, or two kinds of label for a classifier or a density ratio.
        sample_weight : array of shape (rows,), optional
            Zero or more. A weight of 3 gives exactly the fit of three copies of the row.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        ValueError
            If the data or a setting cannot be used. It is a `ModelError` if training diverges.

        Examples
        --------
        >>> from ozone import NetworkRegressor
        >>> model = NetworkRegressor(steps=100, random_state=0)
        >>> model = model.fit([[0], [0], [1]], [0, 4, 3], sample_weight=[3, 1, 4])
        >>> model.predict([[0], [1]]).round()
        array([1., 3.])
        """
        previous_fit = dict(vars(self))
        try:
            x, y = validate_data(self, X, y, dtype=np.float64)
            weight = checked_weights(sample_weight, len(x))
            table = np.column_stack([x, self._encode(np.asarray(y), weight)])
            # Sort the rows and merge repeats, so that their order does not matter, and a weight is
            # the same as copies.
            kept = weight > 0
            distinct, positions = np.unique(table[kept], axis=0, return_inverse=True)
            total_weight = np.bincount(positions.ravel(), weight[kept])
            self._fit(distinct[:, :-1], distinct[:, -1], total_weight)
        except BaseException:
            self.__dict__ = previous_fit
            raise
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write the settings and the fit to one safetensors file, which `load` reads.

        Parameters
        ----------
        path : str or path
            The file, in a folder that exists. A failure leaves an earlier file as it was.

        Examples
        --------
        >>> import tempfile
        >>> from ozone import NetworkRegressor
        >>> model = NetworkRegressor(steps=20, random_state=0).fit([[0], [1]], [0, 2])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/model.safetensors")
        """
        check_is_fitted(self)
        path = Path(path)
        if not path.parent.is_dir():
            raise FileNotFoundError(f"Cannot save {path}: there is no folder {path.parent}.")
        settings = self.get_params()
        if isinstance(self.random_state, np.random.RandomState):
            settings["random_state"] = None
        record = {
            "format_version": FORMAT_VERSION,
            "packages": {"numpy": np.__version__, "torch": torch.__version__},
            "estimator": type(self).__name__,
            "settings": settings,
            "architecture": to_dict(self._network.architecture),
            "loss": to_dict(self._network.loss),
            "scales": [self._x_scale, self._y_scale],
            "labels": {
                name: (labels, labels.dtype.str)
                for name, labels in vars(self).items()
                if name in LABEL_ATTRIBUTES
            },
        }
        header = json.dumps(record, default=lambda value: np.asarray(value).tolist())
        unfinished = path.with_name(f".saving-{uuid.uuid4().hex[:8]}")
        try:
            content = safetensors.numpy.save(self._network.to_arrays(), {HEADER: header})
            unfinished.write_bytes(content)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read an estimator that `save` wrote. This runs no code from the file.

        Parameters
        ----------
        path : str or path
            A file that an estimator of this class saved.

        Returns
        -------
        estimator
            Fitted, with the settings, labels and column names that it had.

        Raises
        ------
        ModelError
            If the file is damaged, or is of another estimator or format version.

        Examples
        --------
        >>> import tempfile
        >>> from ozone import NetworkRegressor
        >>> model = NetworkRegressor(steps=20, random_state=0).fit([[0], [1]], [0, 2])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/model.safetensors")
        ...     NetworkRegressor.load(f"{folder}/model.safetensors")
        NetworkRegressor(random_state=0, steps=20)
        """
        try:
            with safetensors.safe_open(Path(path), framework="numpy") as file:
                record = json.loads(file.metadata()[HEADER])
                version = record["format_version"]
                names = file.keys()
                arrays = {name: file.get_tensor(name).copy() for name in names}
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{path} is damaged, or was not written by `save`.") from error
        if version != FORMAT_VERSION:
            raise ModelError(
                f"{path} has format version {version}, and this release reads {FORMAT_VERSION}. "
                "Load it with the release that saved it."
            )
        kind = record.get("estimator")
        if kind != cls.__name__:
            raise ModelError(f"{path} holds a {kind}, not a {cls.__name__}: use {kind}.load.")
        try:
            settings: dict[str, Any] = {
                name: tuple(value) if isinstance(value, list) else value
                for name, value in record["settings"].items()
            }
            estimator = cls(**settings)
            architecture = from_dict(record["architecture"])
            network = Network.from_arrays(architecture, from_dict(record["loss"]), arrays)
            x_scale, y_scale = (Standardiser(*np.array(pair)) for pair in record["scales"])
            estimator._adopt(network, x_scale, y_scale)
            for name in LABEL_ATTRIBUTES:
                if name in record["labels"]:
                    setattr(estimator, name, np.array(*record["labels"][name]))
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{path} is damaged: {error}") from error
        return estimator

    @abstractmethod
    def _scale_and_loss(self, y: np.ndarray, weight: np.ndarray) -> tuple[Standardiser, Loss]:
        """How to scale the responses, and the loss on that scale."""

    def _encode(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The responses as numbers."""
        numbers = y.astype(np.float64)
        if not np.isfinite(numbers).all():
            raise ModelError("Input y contains NaN or infinity.")
        return numbers

    def _fit(self, x: np.ndarray, y: np.ndarray, weight: np.ndarray) -> None:
        """Train on distinct rows, whose responses are numbers."""
        shape = Architecture(self.depth, self.width, self.activation, self.residual, self.gated)
        x_scale = standard_scale(x, weight)
        y_scale, loss = self._scale_and_loss(y, weight)
        sample = Sample(x_scale.apply(x), y_scale.apply(y), weight)
        decay: Any = self.weight_decay
        if decay == "auto":
            decay = min(1.0, DECAY_TIMES_ROOT_ROWS / math.sqrt(len(x)))
        asked = Schedule(self.steps, self.batch_size, self.learning_rate, WARMUP, "cosine", decay)
        schedule = replace(asked, batch_size=min(asked.batch_size, len(x)))
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        with Progress(console=Console(stderr=True), disable=not self.verbose) as bar:
            task = bar.add_task("Fitting", total=schedule.steps)
            (network,) = fit_stack(
                [sample], shape, loss, schedule, [seed], self.device, lambda n: bar.advance(task, n)
            )
        network.require_converged()
        self._adopt(network, x_scale, y_scale)

    def _adopt(self, network: Network, x_scale: Standardiser, y_scale: Standardiser) -> None:
        """Become fitted, after training or loading."""
        self._network = network.in_double()
        self._x_scale = x_scale
        self._y_scale = y_scale
        self.n_features_in_ = network.inputs
        self.n_parameters_ = network.parameter_count

    def _inputs(self, X: ArrayLike) -> np.ndarray:
        """Checked and standardised inputs. Call it first: it refuses an unfitted estimator."""
        check_is_fitted(self)
        return self._x_scale.apply(validate_data(self, X, dtype=np.float64, reset=False))

    def _outputs(self, X: ArrayLike) -> np.ndarray:
        """Predictions in the units of y, (rows, outputs)."""
        x = self._inputs(X)
        return self._network.predict(x) * self._y_scale.spread + self._y_scale.centre

    def _slopes(self, X: ArrayLike) -> np.ndarray:
        """The derivatives of `_outputs` in the units of X, (rows, outputs, features)."""
        x = self._inputs(X)
        return self._network.gradient(x) * self._y_scale.spread / self._x_scale.spread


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


def standard_scale(values: np.ndarray, weight: np.ndarray) -> Standardiser:
    """The weighted mean and standard deviation of each column. A constant one has spread 1."""
    columns = values.reshape(len(values), -1)
    centre = np.average(columns, axis=0, weights=weight)
    spread = np.sqrt(np.average((columns - centre) ** 2, axis=0, weights=weight))
    return Standardiser(centre, np.where(np.ptp(columns, axis=0) > 0, spread, 1.0))


def robust_scale(y: np.ndarray, weight: np.ndarray) -> Standardiser:
    """A centre and a spread that outliers cannot move, equal to the standard ones on a Gaussian.

    They are the median, and the 90th percentile of |y − median| divided by Φ⁻¹(0.95). If that is
    zero, the spread is the standard deviation.
    """
    centre = np.quantile(y, [0.5], weights=weight, method="inverted_cdf")
    reach = np.quantile(np.abs(y - centre), [INLIERS], weights=weight, method="inverted_cdf")
    spread = reach / ndtri((1 + INLIERS) / 2)
    return Standardiser(centre, spread if spread[0] > 0 else standard_scale(y, weight).spread)
