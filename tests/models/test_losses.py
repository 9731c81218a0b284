import math

import pytest
import torch

from models.objectives import objective_for
from models.specs import Huber, Logistic, Quantile, Squared

CPU = torch.device("cpu")


def column(*values):
    return torch.tensor(values, dtype=torch.float64)[:, None]


@pytest.mark.parametrize(
    ("loss", "raw", "y", "values", "slopes"),
    [
        (Squared(), [1, 5], [4, 3], [4.5, 2], [-3, 2]),
        (Huber(2), [0, 0, 0], [1, 5, -3], [0.5, 2 * 5 - 2, 2 * 3 - 2], [-1, -2, 2]),
        (Quantile((0.9,)), [0, 0], [2, -2], [1.8, 0.2], [-0.9, 0.1]),
        (Logistic(), [0, math.log(3)], [1, 0], [math.log(2), math.log(4)], [-0.5, 0.75]),
        (Logistic(), [1000, -1000], [0, 0], [1000, 0], [1, 0]),
    ],
)
def test_by_hand(loss, raw, y, values, slopes):
    objective = objective_for(loss, CPU)
    assert objective.value(column(*raw), column(*y))[:, 0].tolist() == pytest.approx(values)
    assert objective.slope(column(*raw), column(*y))[:, 0].tolist() == pytest.approx(slopes)


def test_several_levels_by_hand():
    objective = objective_for(Quantile((0.1, 0.5, 0.8)), CPU)
    raw = torch.tensor([[10, math.log(math.e - 1), math.log(math.e**3 - 1)]])  # gaps of 1 and 3
    assert objective.link(raw)[0].tolist() == pytest.approx([9, 10, 13])
    expected = (0.1 * 2 + 0.5 * 1 + 0.2 * 2) / 3
    assert objective.value(raw, torch.tensor([[11.0]])).item() == pytest.approx(expected)


def test_the_slope_of_several_levels_is_the_derivative_of_their_loss():
    objective = objective_for(Quantile((0.1, 0.3, 0.5, 0.87)), CPU)
    generator = torch.Generator().manual_seed(0)
    raw, y = (torch.randn(50, k, generator=generator, dtype=torch.float64) for k in (4, 1))
    steps = 1e-6 * torch.eye(4, dtype=torch.float64)
    changes = [(objective.value(raw + h, y) - objective.value(raw - h, y)) / 2e-6 for h in steps]
    torch.testing.assert_close(objective.slope(raw, y), torch.cat(changes, 1), atol=1e-6, rtol=0)


def test_quantiles_never_cross_whatever_the_network_puts_out():
    generator = torch.Generator().manual_seed(0)
    raw = torch.randn(20_000, 5, generator=generator)
    raw *= 10 ** (3 * torch.randn(20_000, 5, generator=generator))
    quantiles = objective_for(Quantile((0.01, 0.3, 0.5, 0.51, 0.99)), CPU).link(raw)
    assert (quantiles.diff() >= 0).all()
