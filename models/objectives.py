"""The arithmetic of each loss: its link, its value and its derivative.

`raw` is the last affine layer's output, (..., outputs), and `y` is (..., 1).
"""

from abc import ABC, abstractmethod
from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models.errors import ModelError
from models.specs import Huber, Logistic, Loss, Quantile, Squared


class Objective(ABC):
    """A loss, and the link from `raw` to the prediction, which by default is the identity."""

    outputs = 1

    def start(self, weight: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The output layer's initial parameters, given random ones."""
        return weight, bias

    def link(self, raw: Tensor) -> Tensor:
        """The prediction."""
        return raw

    def pull_back(self, raw: Tensor, slope: Tensor) -> Tensor:
        """Turn a derivative with respect to the prediction into one with respect to `raw`."""
        return slope

    @abstractmethod
    def value(self, raw: Tensor, y: Tensor) -> Tensor:
        """Each row's loss, (..., 1)."""

    @abstractmethod
    def slope(self, raw: Tensor, y: Tensor) -> Tensor:
        """The derivative of each row's loss with respect to `raw`."""


class SquaredObjective(Objective):
    """r² / 2, for the residual r = raw − y."""

    def value(self, raw: Tensor, y: Tensor) -> Tensor:
        return (raw - y).square() / 2

    def slope(self, raw: Tensor, y: Tensor) -> Tensor:
        return raw - y


class HuberObjective(Objective):
    """r² / 2 where |r| is at most the threshold t, and t |r| − t² / 2 beyond it."""

    def __init__(self, threshold: float) -> None:
        self.threshold = threshold

    def value(self, raw: Tensor, y: Tensor) -> Tensor:
        return functional.huber_loss(raw, y, reduction="none", delta=self.threshold)

    def slope(self, raw: Tensor, y: Tensor) -> Tensor:
        return (raw - y).clamp_(-self.threshold, self.threshold)


class LogisticObjective(Objective):
    """log(1 + exp(raw)) − y raw, where `raw` is the log-odds."""

    def link(self, raw: Tensor) -> Tensor:
        return torch.sigmoid(raw)

    def pull_back(self, raw: Tensor, slope: Tensor) -> Tensor:
        return slope * torch.sigmoid(raw) * torch.sigmoid(-raw)

    def value(self, raw: Tensor, y: Tensor) -> Tensor:
        return functional.softplus(raw) - y * raw

    def slope(self, raw: Tensor, y: Tensor) -> Tensor:
        return torch.sigmoid(raw).sub_(y)


class QuantileObjective(Objective):
    """The check loss τ r − min(r, 0), for r = y − quantile, averaged over the levels τ.

    Raw output 0 is the quantile nearest the median, the anchor. The softplus of raw output k is
    the gap between levels k − 1 and k. Gaps are positive, so the quantiles cannot cross.
    """

    def __init__(self, levels: tuple[float, ...], device: torch.device) -> None:
        self.outputs = len(levels)
        self.normal_quantiles = np.array([NormalDist().inv_cdf(level) for level in levels])
        self.anchor = int(np.argmin(np.abs(self.normal_quantiles)))
        self.levels = torch.tensor(levels, dtype=torch.float32, device=device)
        below = torch.ones(self.outputs, self.outputs, device=device).tril()
        self.signs = below - below[self.anchor]  # [level, gap]: added, subtracted or unused
        self.signs[:, 0] = 1

    def start(self, weight: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Begin near the quantiles of a standard normal, whatever the inputs."""
        raw_gaps = np.log(np.expm1(np.diff(self.normal_quantiles)))  # the inverse of softplus
        anchor = self.normal_quantiles[self.anchor]
        return weight / 10, np.array([anchor, *raw_gaps], dtype=bias.dtype)

    def link(self, raw: Tensor) -> Tensor:
        gaps = functional.softplus(raw)
        gaps[..., 0] = 0
        heights = gaps.cumsum_(dim=-1)  # every operation is monotone, even after rounding
        return (heights - heights[..., self.anchor, None]).add_(raw[..., :1])

    def pull_back(self, raw: Tensor, slope: Tensor) -> Tensor:
        steepness = torch.sigmoid(raw)
        steepness[..., 0] = 1
        return steepness.mul_(slope @ self.signs.to(slope.dtype))

    def value(self, raw: Tensor, y: Tensor) -> Tensor:
        residual = y - self.link(raw)
        return (residual * self.levels - residual.clamp(max=0)).mean(dim=-1, keepdim=True)

    def slope(self, raw: Tensor, y: Tensor) -> Tensor:
        too_high = self.link(raw).gt_(y)
        return self.pull_back(raw, too_high.sub_(self.levels).div_(self.outputs))


def objective_for(loss: Loss, device: torch.device) -> Objective:
    """The arithmetic of `loss`, for tensors on `device`."""
    match loss:
        case Squared():
            return SquaredObjective()
        case Huber(threshold):
            return HuberObjective(threshold)
        case Quantile(levels):
            return QuantileObjective(levels, device)
        case Logistic():
            return LogisticObjective()
    raise ModelError(f"loss must be Squared, Huber, Quantile or Logistic, not {loss!r}.")
