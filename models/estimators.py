"""The paper's networks as four scikit-learn estimators, for a user's own arrays.

They are least-squares, Huber and quantile regression (the paper's sections 5.1 and 5.2), logistic
regression, and the density ratio that follows from it (section 5.3).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import d2_pinball_score
from sklearn.utils import ClassifierTags, Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from models.errors import ModelError
from models.estimator_base import (
    NetworkEstimator,
    Standardiser,
    checked_weights,
    robust_scale,
    standard_scale,
    with_shared_settings,
)
from models.specs import Huber, Logistic, Loss, Quantile, Squared


@with_shared_settings
@dataclass(kw_only=True, repr=False, eq=False)
class NetworkRegressor(RegressorMixin, NetworkEstimator):
    """A network for the centre of y: its mean, or a location that outliers barely move.

    Parameters
    ----------
    threshold : float or None, default None
        None for least squares, or Huber's threshold in the units of y. A residual beyond it
        counts in proportion to its size rather than to its square.
    {settings}

    Attributes
    ----------
    n_features_in_, n_parameters_ : int
        The number of input columns, and of the network's weights and biases.

    Examples
    --------
    >>> X = np.linspace(0, 1, 50)[:, None]
    >>> y = 2 * X[:, 0]
    >>> y[25] = 1000  # a spike
    >>> model = NetworkRegressor(threshold=0.5, steps=100, random_state=0).fit(X, y)
    >>> model.predict([[0.5]]).round()
    array([1.])
    """

    threshold: float | None = None

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Evaluate the fitted function.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Inputs, with the columns and units that `fit` was given.

        Returns
        -------
        array of shape (rows,)
            The centre of y at each row, in the units of y.

        Examples
        --------
        >>> X = np.linspace(0, 1, 50)[:, None]
        >>> model = NetworkRegressor(steps=100, random_state=0).fit(X, 2 * X[:, 0])
        >>> model.predict([[0.5]]).round(1)
        array([1.])
        """
        return self._outputs(X)[:, 0]

    def gradient(self, X: ArrayLike) -> np.ndarray:
        """Differentiate `predict` in each feature.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Inputs, with the columns and units that `fit` was given.

        Returns
        -------
        array of shape (rows, features)
            Slopes, in the units of y per unit of the feature.

        Examples
        --------
        >>> X = np.linspace(0, 1, 50)[:, None]
        >>> model = NetworkRegressor(steps=100, random_state=0).fit(X, 2 * X[:, 0])
        >>> model.gradient([[0.5]]).round()
        array([[2.]])
        """
        return self._slopes(X)[:, 0]

    def _scale_and_loss(self, y: np.ndarray, weight: np.ndarray) -> tuple[Standardiser, Loss]:
        if self.threshold is None:
            return standard_scale(y, weight), Squared()
        unscaled = Huber(self.threshold)  # refuses a bad threshold as the user gave it
        scale = robust_scale(y, weight)
        return scale, Huber(unscaled.threshold / scale.spread[0])


@with_shared_settings
@dataclass(kw_only=True, repr=False, eq=False)
class QuantileNetwork(RegressorMixin, NetworkEstimator):
    """One network for several conditional quantiles, which never cross.

    Parameters
    ----------
    quantiles : float or sequence of float, default (0.1, 0.5, 0.9)
        One level, or several in ascending order, strictly between 0 and 1.
    {settings}

    Attributes
    ----------
    n_features_in_, n_parameters_ : int
        The number of input columns, and of the network's weights and biases.

    Examples
    --------
    >>> X = np.repeat([[0], [1]], 101, axis=0)
    >>> y = np.append(np.linspace(0, 4, 101), np.linspace(0, 8, 101))
    >>> model = QuantileNetwork(quantiles=(0.25, 0.75), steps=100, random_state=0).fit(X, y)
    >>> model.predict_quantiles([[0], [1]]).round()
    array([[1., 3.],
           [2., 6.]])
    """

    quantiles: float | Sequence[float] = (0.1, 0.5, 0.9)

    @property
    def quantiles_(self) -> np.ndarray:
        """The levels that were fitted, in ascending order."""
        return np.array(cast(Quantile, self._network.loss).levels)

    def predict_quantiles(self, X: ArrayLike) -> np.ndarray:
        """Predict every quantile.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Inputs, with the columns and units that `fit` was given.

        Returns
        -------
        array of shape (rows, levels)
            Quantiles in the units of y, ascending along each row.

        Examples
        --------
        >>> y = np.linspace(0, 4, 101)
        >>> model = QuantileNetwork(quantiles=(0.25, 0.5, 0.75), steps=50, random_state=0)
        >>> model = model.fit(np.zeros((101, 1)), y)
        >>> model.predict_quantiles([[0]]).round()
        array([[1., 2., 3.]])
        """
        return self._outputs(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the quantile whose level is nearest to one half.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Inputs, with the columns and units that `fit` was given.

        Returns
        -------
        array of shape (rows,)
            That quantile, in the units of y.

        Examples
        --------
        >>> y = np.linspace(0, 4, 101)
        >>> model = QuantileNetwork(quantiles=(0.25, 0.5, 0.75), steps=50, random_state=0)
        >>> model = model.fit(np.zeros((101, 1)), y)
        >>> model.predict([[0]]).round()
        array([2.])
        """
        return self._outputs(X)[:, np.argmin(np.abs(self.quantiles_ - 0.5))]

    def gradient(self, X: ArrayLike) -> np.ndarray:
        """Differentiate `predict_quantiles` in each feature.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Inputs, with the columns and units that `fit` was given.

        Returns
        -------
        array of shape (rows, levels, features)
            Slopes, in the units of y per unit of the feature.

        Examples
        --------
        >>> X = np.linspace(0, 1, 50)[:, None]
        >>> model = QuantileNetwork(quantiles=0.5, steps=100, random_state=0).fit(X, 2 * X[:, 0])
        >>> model.gradient([[0.5]]).round()
        array([[[2.]]])
        """
        return self._slopes(X)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the share of a constant's check loss that the fit removes.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Inputs, with the columns and units that `fit` was given.
        y : array of shape (rows,)
            The observed responses.
        sample_weight : array of shape (rows,), optional
            The weight of each row.

        Returns
        -------
        float
            1 − (the fit's loss) / (the best constant's), averaged over the levels. 1 is perfect.

        Examples
        --------
        >>> X = np.linspace(0, 1, 50)[:, None]
        >>> model = QuantileNetwork(steps=100, random_state=0).fit(X, 2 * X[:, 0])
        >>> model.score(X, 2 * X[:, 0]) > 0.8
        True
        """
        scores = [
            d2_pinball_score(y, column, sample_weight=sample_weight, alpha=level)
            for column, level in zip(self._outputs(X).T, self.quantiles_, strict=True)
        ]
        return float(np.mean(scores))

    def _scale_and_loss(self, y: np.ndarray, weight: np.ndarray) -> tuple[Standardiser, Loss]:
        if np.ndim(self.quantiles) > 1:
            raise ModelError(f"quantiles must be a level or a list of them, not {self.quantiles}.")
        return robust_scale(y, weight), Quantile(tuple(np.atleast_1d(self.quantiles).tolist()))


class _TwoClasses(NetworkEstimator):
    """A network for the log-odds of the second of two labels."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=False)
        tags.target_tags.required = True
        return tags

    def _encode(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) > 2:
            raise ModelError(
                f"Only binary classification is supported, and y has {len(self.classes_)} classes."
            )
        if len(np.unique(codes[weight > 0])) < 2:
            raise ModelError("Two classes are needed, and the rows with weight hold one class.")
        return codes

    def _scale_and_loss(self, y: np.ndarray, weight: np.ndarray) -> tuple[Standardiser, Loss]:
        return Standardiser(centre=np.zeros(1), spread=np.ones(1)), Logistic()

    def _log_odds(self, X: ArrayLike) -> np.ndarray:
        x = self._inputs(X)
        return self._network.without_link().predict(x)[:, 0]


@with_shared_settings
class NetworkClassifier(ClassifierMixin, _TwoClasses):
    """Logistic regression for two classes, with a network as the log-odds.

    Parameters
    ----------
    {settings}

    Attributes
    ----------
    classes_ : array of shape (2,)
        The two labels, sorted.
    n_features_in_, n_parameters_ : int
        The number of input columns, and of the network's weights and biases.

    Examples
    --------
    >>> highs = np.arange(20, 40)[:, None]
    >>> exceeded = highs[:, 0] >= 32
    >>> NetworkClassifier(steps=50, random_state=0).fit(highs, exceeded).predict([[25], [37]])
    array([False,  True])
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False  # ClassifierMixin has just reset it
        return tags

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Predict the log-odds of the second class.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Inputs, with the columns and units that `fit` was given.

        Returns
        -------
        array of shape (rows,)
            log(p / (1 − p)), where p is the probability of ``classes_[1]``.

        Examples
        --------
        >>> X, y = [[0], [0], [1], [1]], ["no", "yes", "no", "yes"]
        >>> model = NetworkClassifier(steps=100, random_state=0).fit(X, y, [4, 1, 1, 4])
        >>> np.exp(model.decision_function([[1]])).round()
        array([4.])
        """
        return self._log_odds(X)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Inputs, with the columns and units that `fit` was given.

        Returns
        -------
        array of shape (rows, 2)
            Probabilities from 0 to 1, in the order of `classes_`.

        Examples
        --------
        >>> X, y = [[0], [0], [1], [1]], ["no", "yes", "no", "yes"]
        >>> model = NetworkClassifier(steps=100, random_state=0).fit(X, y, [4, 1, 1, 4])
        >>> model.predict_proba([[1]]).round(1)
        array([[0.2, 0.8]])
        """
        return expit(np.outer(self._log_odds(X), [-1, 1]))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the likelier class.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Inputs, with the columns and units that `fit` was given.

        Returns
        -------
        array of shape (rows,)
            One of `classes_` for each row.

        Examples
        --------
        >>> X, y = [[0], [0], [1], [1]], ["no", "yes", "no", "yes"]
        >>> model = NetworkClassifier(steps=100, random_state=0).fit(X, y, [4, 1, 1, 4])
        >>> model.predict([[0], [1]]).tolist()
        ['no', 'yes']
        """
        is_second = self._log_odds(X) > 0
        return self.classes_[is_second.astype(int)]

    def gradient(self, X: ArrayLike) -> np.ndarray:
        """Differentiate the probability of ``classes_[1]`` in each feature.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Inputs, with the columns and units that `fit` was given.

        Returns
        -------
        array of shape (rows, features)
            Slopes, in probability per unit of the feature.

        Examples
        --------
        >>> X, y = [[0], [0], [1], [1]], ["no", "yes", "no", "yes"]
        >>> model = NetworkClassifier(steps=100, random_state=0).fit(X, y, [4, 1, 1, 4])
        >>> model.gradient([[0.5]]) > 0
        array([[ True]])
        """
        return self._slopes(X)[:, 0]


@with_shared_settings
class DensityRatio(_TwoClasses):
    """The ratio p(x) / q(x), from rows drawn from P (y = 1) and from Q (y = 0).

    The two samples get the same total weight, whatever their sizes, so the fitted odds are the
    ratio. With other labels, the one that sorts last marks P.

    Parameters
    ----------
    {settings}

    Attributes
    ----------
    classes_ : array of shape (2,)
        The labels of Q and of P.
    n_features_in_, n_parameters_ : int
        The number of input columns, and of the network's weights and biases.

    Examples
    --------
    Hot days (1) are three in four of the later sample, and half of the earlier one.

    >>> later, earlier = [[0], [1], [1], [1]], [[0], [1]]
    >>> model = DensityRatio(steps=100, random_state=0).fit(later + earlier, [1, 1, 1, 1, 0, 0])
    >>> model.predict([[1]]).round(1)
    array([1.5])
    """

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the ratio.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Inputs, with the columns and units that `fit` was given.

        Returns
        -------
        array of shape (rows,)
            p(x) / q(x), which has no unit.

        Examples
        --------
        >>> X, y = [[0], [1], [1], [1], [0], [1]], [1, 1, 1, 1, 0, 0]
        >>> model = DensityRatio(steps=100, random_state=0).fit(X, y)
        >>> model.predict([[0], [1]]).round(1)
        array([0.5, 1.5])
        """
        return np.exp(self._log_odds(X))

    def predict_log_ratio(self, X: ArrayLike) -> np.ndarray:
        """Predict the ratio's natural logarithm.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Inputs, with the columns and units that `fit` was given.

        Returns
        -------
        array of shape (rows,)
            log p(x) − log q(x).

        Examples
        --------
        >>> X, y = [[0], [1], [1], [1], [0], [1]], [1, 1, 1, 1, 0, 0]
        >>> model = DensityRatio(steps=100, random_state=0).fit(X, y)
        >>> model.predict_log_ratio([[0], [1]]).round(1)
        array([-0.7,  0.4])
        """
        return self._log_odds(X)

    def gradient(self, X: ArrayLike) -> np.ndarray:
        """Differentiate `predict` in each feature.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Inputs, with the columns and units that `fit` was given.

        Returns
        -------
        array of shape (rows, features)
            The ratio's slopes, per unit of the feature.

        Examples
        --------
        >>> X, y = [[0], [1], [1], [1], [0], [1]], [1, 1, 1, 1, 0, 0]
        >>> model = DensityRatio(steps=100, random_state=0).fit(X, y)
        >>> model.gradient([[0.5]]) > 0
        array([[ True]])
        """
        x = self._inputs(X)
        log_ratio = self._network.without_link()
        log_slopes = log_ratio.gradient(x)[:, 0] / self._x_scale.spread
        return np.exp(log_ratio.predict(x)) * log_slopes

    def probability(self, X: ArrayLike, inside: ArrayLike) -> float:
        """Estimate the probability under P of an event A, from rows `X` drawn from Q.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Inputs, with the columns and units that `fit` was given.
        inside : array of bool of shape (rows,)
            Whether each row lies in A.

        Returns
        -------
        float
            The plug-in estimate of P(A): the ratio's sum over the rows in A, over all rows' count.

        Examples
        --------
        >>> X, y = [[0], [1], [1], [1], [0], [1]], [1, 1, 1, 1, 0, 0]
        >>> model = DensityRatio(steps=100, random_state=0).fit(X, y)
        >>> round(model.probability([[0], [1]], inside=[True, False]), 2)
        0.25
        """
        ratio = self.predict(X)
        mask = np.asarray(inside)
        if mask.shape != ratio.shape or mask.dtype != bool:
            raise ModelError(f"inside must be {len(ratio)} booleans, one for each row of X.")
        return float(ratio[mask].sum() / len(ratio))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give minus the logistic loss, with both samples weighted equally.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Inputs, with the columns and units that `fit` was given.
        y : array of shape (rows,)
            Which sample each row is from. Both of `classes_` must occur.
        sample_weight : array of shape (rows,), optional
            The weight of each row.

        Returns
        -------
        float
            The weighted mean of y log r − log(1 + r), for the ratio r. A ratio of 1 gets −log 2.

        Examples
        --------
        >>> X, y = [[0], [1], [1], [1], [0], [1]], [1, 1, 1, 1, 0, 0]
        >>> model = DensityRatio(steps=100, random_state=0).fit(X, y)
        >>> round(model.score(X, y), 2)
        -0.66
        """
        log_odds = self._log_odds(X)
        labels = column_or_1d(y)
        check_consistent_length(log_odds, labels)
        if set(labels) != set(self.classes_):
            raise ModelError(f"y must hold both of {self.classes_.tolist()}, and nothing else.")
        codes = (labels == self.classes_[1]).astype(int)
        weight = _balanced(codes, checked_weights(sample_weight, len(codes)))
        return float(np.average(codes * log_odds - np.logaddexp(0, log_odds), weights=weight))

    def _fit(self, x: np.ndarray, y: np.ndarray, weight: np.ndarray) -> None:
        super()._fit(x, y, _balanced(y.astype(int), weight))


def _balanced(codes: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The weights, scaled so that those of each class add up to 1."""
    return weight / np.bincount(codes, weight)[codes]
