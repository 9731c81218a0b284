"""Scores of predicted quantiles against observations."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ozone.model.rows import Model, Rows

ALL = "all"


def predict_levels(model: Model, rows: Rows, levels: Sequence[float]) -> np.ndarray:
    """The model's predictions at these of its levels, (rows, levels)."""
    return model.predict(rows)[:, [model.levels.index(level) for level in levels]]


def score(predicted: np.ndarray, observed: np.ndarray, levels: Sequence[float]) -> pd.DataFrame:
    """``metric, quantile, value``: check loss and coverage by level, and the share of rows whose
    quantiles cross. Coverage is the share of observations at or below the prediction.

    >>> score(np.array([[1.0], [1.0]]), np.array([0.0, 5.0]), [0.25])["value"].tolist()
    [0.875, 0.875, 0.5, 0.0]
    """
    residual = observed[:, None].astype(float) - predicted
    losses = (residual * (np.array(levels) - (residual < 0))).mean(axis=0)
    names = [repr(level) for level in levels]
    rows = [
        ("check_loss", ALL, losses.mean()),
        *(("check_loss", *pair) for pair in zip(names, losses, strict=True)),
        *(("coverage", *pair) for pair in zip(names, (residual <= 0).mean(axis=0), strict=True)),
        ("crossing", ALL, (np.diff(predicted, axis=1) < 0).any(axis=1).mean()),
    ]
    return pd.DataFrame(rows, columns=["metric", "quantile", "value"])
