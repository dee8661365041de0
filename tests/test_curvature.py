import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from skbayesbp._backend import upper_cholesky
from skbayesbp._curvature.dual import DualCurvature
from skbayesbp._curvature.weight_space import WeightSpaceCurvature
from skbayesbp._inference.posterior import GaussianPosterior

from support import finite_differences, random_objective, rows_of

TASKS = ["regression", 2, 3, 6]


def dense_reference(objective, weights):
    """Return the outputs' Jacobian, by differences, and Fisher information plus prior."""
    network, rows = objective.network, rows_of(objective)
    jacobian = finite_differences(lambda w: network.forward(w, rows.inputs).outputs, weights)
    outputs = network.forward(weights, rows.inputs).outputs
    identity = np.eye(network.n_outputs)
    if rows.targets.known_variance is not None:
        fisher = identity / (objective.likelihood.variance + rows.targets.known_variance)[:, None]
    else:
        p = special.expit(outputs) if network.n_outputs == 1 else special.softmax(outputs, axis=1)
        fisher = p[:, :, None] * (identity - p[:, None, :])
    hessian = np.einsum(
        "n,nak,nab,nbl->kl", rows.targets.counts[:, 0], jacobian, fisher, jacobian, optimize=True
    )
    return jacobian, hessian + np.diag(objective.prior.precision_diagonal(weights))


@pytest.mark.parametrize("form", [WeightSpaceCurvature, DualCurvature])
@pytest.mark.parametrize("n_rows", [4, 40])
@pytest.mark.parametrize("task", TASKS)
def test_both_forms_equal_the_dense_matrix(form, n_rows, task):
    objective, weights = random_objective(task, n_rows, hidden=(9, 7))
    jacobian, hessian = dense_reference(objective, weights)
    covariance = np.linalg.inv(hessian)
    chunks = []
    for chunk in (rows_of(objective)[0:3], rows_of(objective)[3:n_rows]):
        forward = objective.network.forward(weights, chunk.inputs)
        factor = objective.likelihood.fisher_factor(forward.outputs, chunk.targets)
        chunks.append(forward.jacobian(factor * np.sqrt(chunk.targets.counts)[..., None]))
    curvature = form.build(chunks, objective.prior.precision_diagonal(weights))

    assert_allclose(curvature.log_determinant, np.linalg.slogdet(hessian)[1], rtol=1e-7)
    assert_allclose(curvature.inverse_diagonal, np.diag(covariance), rtol=1e-6)
    assert_allclose(curvature.dense_inverse(), covariance, atol=1e-7)
    assert_allclose(curvature.solve(weights), covariance @ weights, atol=1e-6)
    deviations = curvature.displace(np.eye(len(weights)))
    assert_allclose(deviations.T @ deviations, covariance, atol=1e-7)
    posterior = GaussianPosterior(objective.network, weights, curvature)
    _, within_rows = posterior.moments(rows_of(objective).inputs)
    assert_allclose(within_rows, jacobian @ covariance @ jacobian.mT, atol=1e-6)


@pytest.mark.parametrize(("n_rows", "form"), [(5, DualCurvature), (50, WeightSpaceCurvature)])
def test_the_cheaper_form_is_chosen(n_rows, form):
    objective, weights = random_objective(2, n_rows)
    assert isinstance(objective.curvature(weights), form)


@pytest.mark.parametrize("task", TASKS)
def test_fisher_is_the_exact_hessian_of_a_linear_model_over_many_chunks(task):
    objective, weights = random_objective(task, 300_000 if task == "regression" else 40_000, ())
    hessian = finite_differences(lambda w: objective.cost_and_gradient(w)[1], weights, 1e-4)
    actual = np.linalg.inv(objective.curvature(weights).dense_inverse())
    assert_allclose(actual, hessian, atol=1e-6 * hessian.max())


def test_a_pivot_lost_in_rounding_is_reported():
    with pytest.raises(np.linalg.LinAlgError, match="rounding"):
        upper_cholesky(np.array([[1.0, 1.0], [1.0, 1.0 + 1e-15]]))
