import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from skbayesbp._networks import ACTIVATIONS, MLP

from support import finite_differences, random_objective, rows_of

DEFINITIONS = {
    "tanh": np.tanh,
    "logistic": special.expit,
    "relu": lambda a: np.maximum(a, 0),
    "smooth_relu": lambda a: (a + np.hypot(a, 1)) / 2,
    "gaussian": lambda a: np.exp(-(a**2)),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation_values_even_at_extremes(name):
    drive = np.array([-1e9, -800, -2.5, -1e-3, 0, 0.7, 800, 1e9])
    activation = ACTIVATIONS[name]
    value, slope = activation.value_and_slope(drive)
    assert_allclose(value, DEFINITIONS[name](drive), rtol=1e-12, atol=1e-12)
    assert np.isfinite([slope, activation.bend(drive, value)]).all()


@pytest.mark.parametrize("hidden", [(), (4,), (1, 3), (4, 3, 2)])
@pytest.mark.parametrize("activation", ACTIVATIONS)
class TestDerivatives:
    @pytest.fixture
    def case(self, hidden, activation):
        objective, weights = random_objective("regression", 5, hidden, activation)
        return objective.network, weights, rows_of(objective).inputs

    def test_weight_jacobian(self, case):
        network, weights, inputs = case
        expected = finite_differences(lambda w: network.forward(w, inputs).outputs.ravel(), weights)
        assert_allclose(network.forward(weights, inputs).jacobian().dense(), expected, atol=1e-7)

    def test_input_jacobian(self, case):
        network, weights, inputs = case
        expected = finite_differences(lambda x: network.forward(weights, x).outputs, inputs)
        assert_allclose(network.forward(weights, inputs).input_jacobian(), expected, atol=1e-7)

    def test_change_of_input_jacobian(self, case):
        network, weights, inputs = case
        steps = np.random.RandomState(1).randn(5, 2, len(weights))
        mixed = finite_differences(lambda w: network.forward(w, inputs).input_jacobian(), weights)
        actual = network.forward(weights, inputs).input_jacobian_change(steps)
        assert_allclose(actual, np.einsum("nmdk,nmk->nmd", mixed, steps), atol=1e-6)

    @pytest.mark.parametrize("task", ["regression", 2, 5])
    def test_gradient_of_the_cost(self, hidden, activation, task):
        objective, weights = random_objective(task, 8, hidden, activation)
        expected = finite_differences(lambda w: objective.cost_and_gradient(w)[0], weights)
        assert_allclose(objective.cost_and_gradient(weights)[1], expected, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("hidden", [(), (4, 3)])
def test_rescaled_weights_give_the_same_function_in_new_units(hidden):
    objective, weights = random_objective("regression", hidden=hidden)
    network, inputs = objective.network, rows_of(objective).inputs
    random = np.random.RandomState(1)
    into, out = (random.randn(3, 3), random.randn(3)), (random.randn(2, 2), random.randn(2))
    expected = network.forward(weights, inputs @ into[0] + into[1]).outputs @ out[0] + out[1]
    assert_allclose(network.forward(network.rescaled(weights, into, out), inputs).outputs, expected)


@pytest.mark.parametrize(
    ("activation", "incoming", "outgoing", "copies"),
    [
        ("tanh", [1, 2, 3], [1, 1, 1], 48),
        ("gaussian", [1, 2, 3], [1, 1, 1], 48),
        ("logistic", [1, 2, 3], [1, 1, 1], 6),
        ("relu", [1, -1, 3], [1, 1, 1], 6),
        ("tanh", [1, 2, 3], [1, 1, 0.01], 8),
        ("tanh", [1, 2, 0.01], [1, 1, 1], 8),
        ("tanh", [1, -1.01, 3], [1, 1, 1], 8),
        ("tanh", [0, 0, 0], [0, 0, 0], 1),
    ],
)
def test_only_distinct_well_determined_units_count_as_symmetric(
    activation, incoming, outgoing, copies
):
    network = MLP((1, 3, 1), ACTIVATIONS[activation])
    weights = np.array([*incoming, 0, 0, 0, *outgoing, 0.0])
    assert_allclose(np.exp(network.log_equivalent_minima(weights, np.full(10, 0.05**2))), copies)
