"""Least squares, Huber and quantile regression (the paper's sections 5.1 and 5.2)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score

from models.errors import ModelError
from models.estimators.base import NetworkEstimator
from models.estimators.rows import Standardiser, robust_scale, standard_scale
from models.network import Network
from models.specs import Huber, Loss, Quantile, Squared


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
