"""Logistic regression, and the density ratio that follows from it (the paper's section 5.3)."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.utils import ClassifierTags, Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from models.errors import ModelError
from models.estimators.base import NetworkEstimator
from models.estimators.rows import UNSCALED, Standardiser, checked_weights
from models.specs import Logistic, Loss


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
