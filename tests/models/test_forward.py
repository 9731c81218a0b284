import numpy as np
import pytest
import torch

from models.errors import ModelError
from models.network import Network
from models.objectives import objective_for
from models.specs import ACTIVATIONS, RESIDUALS, Architecture, Logistic, Quantile, Squared
from models.stack import Stack, affine_shapes
from models.training import initial_parameters
from tests.models import plain

CPU = torch.device("cpu")


def by_hand(architecture, *maps):
    """A network of one input, from (weights, biases) for each affine map."""
    parameters = [(np.array([w], float), np.array(b, float)) for w, b in maps]
    return Network(architecture, Squared(), parameters)


def random_network(architecture, loss=Squared()):  # noqa: B008
    parameters = initial_parameters(architecture, 3, objective_for(loss, CPU), seed=0)
    return Network(architecture, loss, parameters).in_double()


@pytest.mark.parametrize(
    ("activation", "expected"),
    [
        ("relu", [0, 0, 2]),
        ("silu", [-0.268941, 0, 1.761594]),
        ("gelu", [-0.158808, 0, 1.954598]),  # the erf form has -0.158655
        ("mish", [-0.303401, 0, 1.943959]),
    ],
)
def test_activations(activation, expected):
    network = by_hand(Architecture(1, 1, activation), ([1], [0]), ([1], [0]))
    assert network.predict([[-1], [0], [2]])[:, 0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("residual", "expected"), [(None, [41, 11]), ("identity", [71, 11])])
def test_the_skip_connection(residual, expected):
    # At 1: h = relu(2 + 1) = 3, and relu(3 + 1) = 4, or 3 + 4 with the skip. At -1: h = 0.
    maps = ([2], [1]), ([1], [1]), ([10], [1])
    network = by_hand(Architecture(2, 1, "relu", residual), *maps)
    assert network.predict([[1], [-1]])[:, 0].tolist() == expected


def test_a_full_block():
    # L1 = 2 + 1 = 3, L2 = 3 - 1 = 2, L3 = 5 × 2 + 1 = 11, and the block gives 3 + 11.
    maps = ([2], [1]), ([1], [-1]), ([5], [1]), ([2], [0])
    assert by_hand(Architecture(1, 1, "relu", "full"), *maps).predict([[1]]).item() == 28


def test_a_gate_activates_its_first_half_only():
    network = by_hand(Architecture(1, 1, "relu", None, gated=True), ([2, -3], [0, 1]), ([1], [0]))
    assert network.predict([[1], [-1]])[:, 0].tolist() == [2 * -2, 0]


@pytest.mark.parametrize("residual", [None, "identity"])
def test_the_studys_networks_have_matched_sizes(residual):
    shapes = affine_shapes(Architecture(4, 4, residual=residual), 8, 1)
    assert sum((inputs + 1) * outputs for inputs, outputs in shapes) == 36 + 3 * 20 + 5


@pytest.mark.parametrize("width", [4, 32])  # the two memory layouts
@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("residual", RESIDUALS)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_values_and_derivatives_equal_autograds(activation, residual, gated, width):
    architecture = Architecture(3, width, activation, residual, gated)
    network = random_network(architecture)
    rows = np.random.default_rng(1).normal(size=(7, 3))
    x, leaves = torch.tensor(rows, requires_grad=True), plain.leaves(network.parameters)
    expected = plain.forward(architecture, leaves, x)
    expected.sum().backward()

    np.testing.assert_allclose(network.predict(rows), expected.detach(), atol=1e-12)
    np.testing.assert_allclose(network.gradient(rows)[:, 0], x.grad, atol=1e-12)

    stack = Stack(architecture, [network.parameters], CPU)
    stack.track_gradient()
    raw = stack.chain.forward(torch.tensor(rows[None]), remember=True)
    stack.chain.backward(torch.ones_like(raw))
    for affine, (weight, bias) in zip(stack.affines, leaves, strict=True):
        np.testing.assert_allclose(affine.gradients[0][0], weight.grad, atol=1e-12)
        np.testing.assert_allclose(affine.gradients[1][0, 0], bias.grad, atol=1e-12)


@pytest.mark.parametrize("loss", [Logistic(), Quantile((0.1, 0.6, 0.9))])
def test_gradients_pass_through_the_link(loss):
    network = random_network(Architecture(2, 5), loss)
    x = np.random.default_rng(1).normal(size=(4, 3))
    steps = [(network.predict(x + h) - network.predict(x - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(network.gradient(x), np.stack(steps, axis=-1), atol=1e-8)


def test_long_inputs_are_predicted_in_chunks_without_a_seam():
    network = random_network(Architecture(1, 512))
    x = np.random.default_rng(1).normal(size=(700, 3))
    expected = plain.forward(
        network.architecture, plain.leaves(network.parameters), torch.tensor(x)
    )
    np.testing.assert_allclose(network.predict(x), expected.detach(), atol=1e-12)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_row_with_nan_gives_nan_and_spares_the_others(activation):
    predicted = random_network(Architecture(2, 4, activation)).predict([[0, np.nan, 0], [1, 2, 3]])
    assert np.isnan(predicted[:, 0]).tolist() == [True, False]


def test_arrays_of_another_architecture_are_refused():
    arrays = random_network(Architecture(2, 4)).to_arrays()
    with pytest.raises(ModelError, match="not those of"):
        Network.from_arrays(Architecture(3, 4), Squared(), arrays)
