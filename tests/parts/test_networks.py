import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from skbayesbp._terms.networks import ACTIVATIONS, MLP, layer_activation, log_equivalent_minima
from skbayesbp._terms.networks.surgery import single_weights, without

from support import finite_differences, random_objective, rows_of

DEFINITIONS = {
    "tanh": np.tanh,
    "logistic": special.expit,
    "relu": lambda a: np.maximum(a, 0),
    "smooth_relu": lambda a: (a + np.hypot(a, 1)) / 2,
    "gaussian": lambda a: np.exp(-(a**2)),
    "identity": lambda a: a,
    "exponential": lambda a: np.exp(np.minimum(a, 20)) * np.maximum(a - 19, 1),
    "sine": np.sin,
    "cosine": np.cos,
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation_values_even_at_extremes(name):
    preactivation = np.array([-1e9, -800, -2.5, -1e-3, 0, 0.7, 800, 1e9])
    activation = ACTIVATIONS[name]
    value, slope = activation.value_and_slope(preactivation)
    assert_allclose(value, DEFINITIONS[name](preactivation), rtol=1e-12, atol=1e-12)
    assert np.isfinite([slope, activation.second_derivative(preactivation, value)]).all()


@pytest.mark.parametrize(
    ("hidden", "activation", "direct"),
    [
        *(
            (hidden, "tanh", direct)
            for hidden in [(), (1, 3), (4, 3, 2)]
            for direct in (False, True)
        ),
        *(
            ((4, 3), name, False)
            for name in [*ACTIVATIONS, "sine tanh identity"]
            if name != "exponential"
        ),
        ((3,), "exponential", True),
        ((3, 2, 3), "tanh", "all"),
        ((2, 3, 2), "tanh sine", [(0, 2), (1, -1)]),
    ],
)
class TestDerivatives:
    @pytest.fixture(params=["whole", "pruned"])
    def case(self, hidden, activation, direct, request):
        objective, weights = random_objective("regression", 5, hidden, activation, direct=direct)
        network, weights = objective.network, weights / 2
        if request.param == "pruned":
            network, weights, _ = without(
                network, weights, np.concatenate(single_weights(network)[::3])
            )
        return network, weights, rows_of(objective).inputs

    def test_weight_jacobian(self, case):
        network, weights, inputs = case
        expected = finite_differences(lambda w: network.forward(w, inputs).outputs.ravel(), weights)
        assert_allclose(network.forward(weights, inputs).jacobian().dense(), expected, atol=1e-7)

    def test_input_jacobian(self, case):
        network, weights, inputs = case
        expected = finite_differences(lambda x: network.forward(weights, x).outputs, inputs)
        assert_allclose(network.forward(weights, inputs).input_jacobian(), expected, atol=1e-7)

    def test_hessian_in_the_weights(self, case):
        network, weights, inputs = case
        along = np.random.RandomState(1).randn(5, 2)
        expected = finite_differences(
            lambda w: network.forward(w, inputs).jacobian(along[:, None]).dense(), weights
        )
        forward = network.forward(weights, inputs)
        half = forward.preactivation_jacobian().mT @ forward.hessian_factor(along)
        assert_allclose(half + half.mT, expected, atol=1e-6)

    @pytest.mark.parametrize("task", ["regression", 2, 5])
    def test_gradient_of_the_cost(self, hidden, activation, direct, task):
        objective, weights = random_objective(task, 8, hidden, activation, direct=direct)
        weights /= 2
        expected = finite_differences(lambda w: objective.cost_and_gradient(w)[0], weights)
        assert_allclose(objective.cost_and_gradient(weights)[1], expected, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("hidden", [(), (4, 3)])
def test_rescaled_weights_give_the_same_function_in_new_units(hidden):
    objective, weights = random_objective("regression", hidden=hidden, direct="all")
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
        ("tanh logistic", [1, 2, 3], [1, 1, 1], 8),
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
    network = MLP((1, 3, 1), (layer_activation(activation.split(), 3),))
    weights = np.array([*incoming, 0, 0, 0, *outgoing, 0.0])
    assert_allclose(np.exp(log_equivalent_minima(network, weights, np.full(10, 0.05**2))), copies)
