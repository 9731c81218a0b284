"""The paper's estimators, with scikit-learn's interface."""

from models.estimators.logistic import DensityRatio, NetworkClassifier
from models.estimators.regression import NetworkRegressor, QuantileNetwork

__all__ = ["DensityRatio", "NetworkClassifier", "NetworkRegressor", "QuantileNetwork"]
