import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor
from skbayesbp._core.backend import upper_cholesky
from skbayesbp._core.jacobian import Jacobian
from skbayesbp._posteriors.gaussian import GaussianPosterior
from skbayesbp._saving.format_3 import to_data
from skbayesbp._solvers import compacting
from skbayesbp._solvers.compacting import compacted
from skbayesbp._solvers.dual import DualCurvature
from skbayesbp._solvers.row_kernel import RowKernelCurvature
from skbayesbp._solvers.weight_space import WeightSpaceCurvature

from support import (
    finite_differences,
    noisy_plane,
    noisy_surface,
    random_objective,
    rows_of,
    with_gaps,
)

TASKS = ["regression", 2, 3, 6]


def dense_reference(objective, weights):
    """Return the outputs' Jacobian, by differences, and Fisher information plus prior."""
    network, rows = objective.network, rows_of(objective)
    jacobian = finite_differences(lambda w: network.forward(w, rows.inputs).outputs, weights)
    outputs = network.forward(weights, rows.inputs).outputs
    identity = np.eye(network.n_outputs)
    if rows.targets.known_variance is not None:
        fisher = identity / (objective.likelihood.dispersion + rows.targets.known_variance)[:, None]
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
    assert_allclose(curvature.diagonal, np.diag(hessian), rtol=1e-6)

    assert_allclose(curvature.log_determinant, np.linalg.slogdet(hessian)[1], rtol=1e-7)
    assert_allclose(curvature.inverse_diagonal, np.diag(covariance), rtol=1e-6)
    assert_allclose(curvature.dense_inverse(), covariance, atol=1e-7)
    assert_allclose(curvature.solve(weights), covariance @ weights, atol=1e-6)
    deviations = curvature.displace(np.eye(len(weights)))
    assert_allclose(deviations.T @ deviations, covariance, atol=1e-7)
    posterior = GaussianPosterior(objective.network, weights, curvature)
    _, within_rows = posterior.moments(rows_of(objective).inputs)
    assert_allclose(within_rows, jacobian @ covariance @ jacobian.mT, atol=1e-6)
    _, rounded = replace(posterior, curvature=curvature.rounded()).moments(
        rows_of(objective).inputs
    )
    assert_allclose(rounded, within_rows, atol=1e-4 * within_rows.max())


@pytest.mark.parametrize("task", TASKS)
def test_the_rows_kernel_equals_the_dense_matrix(task):
    objective, weights = random_objective(task, 12, hidden=(9, 7))
    jacobian, hessian = dense_reference(objective, weights)
    covariance = np.linalg.inv(hessian)
    curvature = replace(objective, form="row_kernel").curvature(weights)
    assert isinstance(curvature, RowKernelCurvature)
    assert_allclose(curvature.log_determinant, np.linalg.slogdet(hessian)[1], rtol=1e-7)
    assert_allclose(curvature.diagonal, np.diag(hessian), rtol=1e-6)
    assert_allclose(curvature.solve(weights), covariance @ weights, atol=1e-6)
    deviations = curvature.displace(np.eye(len(weights)))
    assert_allclose(deviations.T @ deviations, covariance, atol=1e-7)
    by_group = [
        np.bincount(objective.prior.group, each)
        for each in (curvature.inverse_diagonal, np.diag(covariance))
    ]
    assert_allclose(*by_group, rtol=1e-6)
    posterior = GaussianPosterior(objective.network, weights, curvature)
    _, within_rows = posterior.moments(rows_of(objective).inputs)
    assert_allclose(within_rows, jacobian @ covariance @ jacobian.mT, atol=1e-6)


@pytest.mark.parametrize(
    ("size", "n_rows", "form", "least", "most"),
    [(2000, 150, DualCurvature, 0.9999, 1.04), (500, 1000, WeightSpaceCurvature, 0.997, 1.003)],
)
def test_a_compacted_curvature_keeps_its_variances(size, n_rows, form, least, most):
    random = np.random.RandomState(0)
    precision = random.uniform(0.5, 2, size)
    rows = random.randn(n_rows + 50, size) * np.geomspace(1, 1e-3, n_rows + 50)[:, None]
    hessian = rows.T @ rows + np.diag(precision)
    whole = WeightSpaceCurvature.of_matrix(hessian.copy())
    small = compacted(whole, precision)
    gradients = np.vstack([rows, random.randn(20, size)])
    ratios = (small.project(gradients) ** 2).sum(axis=1) / np.vecdot(
        gradients, np.linalg.solve(hessian, gradients.T).T
    )
    assert isinstance(small, form)
    assert least < ratios.min() < ratios.max() < most
    assert len(pickle.dumps(to_data(small))) < 0.14 * whole.root.nbytes


@pytest.mark.parametrize(("size", "most_bytes"), [(0.01, 0.3), (10.0, 0.55), (1e6, 1.1)])
def test_a_large_dual_curvature_keeps_the_digits_that_matter(size, most_bytes, monkeypatch):
    monkeypatch.setattr(compacting, "_MANY_VALUES", 1)
    rows = size * np.random.RandomState(0).randn(20, 1, 1000)
    whole = DualCurvature.build([Jacobian([np.ones((20, 1))], [rows])], np.ones(1000))
    short = compacting.shortened_if_large(whole := whole.without_rows())
    stds = (np.linalg.norm(each.project(rows[:, 0]), axis=1) for each in (short, whole))
    assert_allclose(*stds, rtol=3e-3)
    assert len(pickle.dumps(to_data(short.whitened))) < most_bytes * whole.whitened.nbytes


def approximated(form, objective, weights):
    """Return what `form` should keep of the dense matrix, built from its definition."""
    _, hessian = dense_reference(objective, weights)
    network, root = objective.network, objective.prior.precision_diagonal(weights) ** 0.5
    whitened, kept = hessian / np.outer(root, root), np.zeros_like(hessian)
    for positions in network.matrices(np.arange(len(weights))):
        height, width = positions.shape
        own = np.ix_(positions.ravel(), positions.ravel())
        block = whitened[own]
        if form == "kronecker":
            # The inputs' axes are those of the sum over the units' own blocks.
            by_input = np.einsum("iaja->ij", block.reshape(height, width, height, width))
            biases = np.ix_(positions[-1], positions[-1])  # whose input is 1
            axes = np.kron(np.linalg.eigh(by_input)[1], np.linalg.eigh(whitened[biases])[1])
            kept[own] = (axes * np.diag(axes.T @ block @ axes)) @ axes.T
        else:
            inputs = np.ones((height, height)) if form == "block" else np.eye(height)
            kept[own] = block * np.kron(inputs, np.eye(width))
    return kept * np.outer(root, root)


@pytest.mark.parametrize("form", ["kronecker", "block", "diagonal"])
@pytest.mark.parametrize("task", TASKS)
def test_layerwise_forms_equal_their_part_of_the_dense_matrix(form, task):
    objective, weights = random_objective(task, 40)
    jacobian, _ = dense_reference(objective, weights)
    hessian = approximated(form, objective, weights)
    covariance, curvature = np.linalg.inv(hessian), replace(objective, form=form).curvature(weights)
    deviations = curvature.displace(np.eye(len(weights)))
    assert_allclose(deviations.T @ deviations, covariance, atol=1e-6)
    assert_allclose(curvature.dense_inverse(), covariance, atol=1e-6)
    assert_allclose(curvature.log_determinant, np.linalg.slogdet(hessian)[1], rtol=1e-6)
    assert_allclose(
        [curvature.diagonal, curvature.inverse_diagonal],
        [np.diag(hessian), np.diag(covariance)],
        rtol=1e-5,
    )
    _, within_rows = GaussianPosterior(objective.network, weights, curvature).moments(
        rows_of(objective).inputs
    )
    assert_allclose(within_rows, jacobian @ covariance @ jacobian.mT, atol=1e-5)


@pytest.mark.parametrize("form", ["kronecker", "block"])
@pytest.mark.parametrize("task", ["regression", 2])
def test_two_forms_are_exact_for_a_linear_model_with_independent_outputs(form, task):
    X, y = noisy_plane()
    estimator, targets = (
        (BayesianMLPClassifier, y > 0)
        if task == 2
        else (BayesianMLPRegressor, np.c_[y, X[:, 0] + np.random.RandomState(1).randn(len(y))])
    )
    full, layerwise = (
        estimator((), prior="ard", curvature=c).fit(X, targets) for c in ("auto", form)
    )
    assert_allclose(layerwise.log_evidence_, full.log_evidence_, atol=1e-4)
    assert_allclose(layerwise.loo_log_density_, full.loo_log_density_, atol=1e-4)


@pytest.mark.parametrize("form", ["kronecker", "block", "diagonal"])
def test_layerwise_forms_fit_gaps_and_varying_noise(form):
    X, y = noisy_surface(700)
    model = BayesianMLPRegressor(6, noise="heteroscedastic", curvature=form, random_state=0)
    low, high = model.fit(with_gaps(X[:200], 0.02), y[:200]).predict_interval(X[200:]).T
    assert model.curvature_ == form
    assert np.mean((low < y[200:]) & (y[200:] < high)) > 0.85
    assert np.mean(high - low) < 0.5


def test_an_ill_conditioned_curvature_is_not_rounded():
    curvature = WeightSpaceCurvature.of_matrix(np.array([[1, 1], [1, 1 + 1e-9]]))
    assert curvature.rounded() is curvature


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
