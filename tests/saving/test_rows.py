"""What a saved model may hold of its rows: sums over them, and nothing of any one."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbayesbp import (
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    EvidenceSearch,
    ExtrapolationWarning,
    RestartEnsemble,
)
from skbayesbp._estimators.base import fitted_model
from skbayesbp._solvers.dual import DualCurvature

from stored_models import catalogue, store
from support import noisy_plane, random_objective


def recovered_rows(model):
    """Undo the triangular mixture that a dual curvature makes of the rows' Jacobians."""
    fitted, (d, h) = fitted_model(model), model.coefs_[0].shape
    root, identity = fitted.posterior.curvature, np.eye(len(fitted.posterior.curvature.mixing))
    jacobian = (np.linalg.inv(identity - root.mixing) - identity).T @ root.whitened / root.prior_std
    first = jacobian[:, : (d + 1) * h].reshape(-1, d + 1, h)
    inputs = np.vecdot(first[:, :d], first[:, [d]]) / (first[:, [d]] ** 2).sum(axis=2)
    return fitted.inputs.encoding.scaling.undo(inputs)


def n_recovered(model, X):
    return np.sum(np.abs(recovered_rows(model)[:, None] - X).max(axis=2).min(axis=0) < 1e-4)


@pytest.mark.parametrize(
    "model",
    [
        BayesianMLPRegressor(40),
        BayesianMLPClassifier(40),
        RestartEnsemble(BayesianMLPRegressor(40), n_restarts=1),
    ],
    ids=["regressor", "classifier", "member"],
)
def test_a_network_of_more_weights_than_rows_does_not_give_them_back(model):
    X, y = noisy_plane(40)
    saved = pickle.dumps(
        model.set_params(random_state=0).fit(
            X, y.round().clip(-1, 0) if "Class" in repr(model) else y
        )
    )
    loaded = pickle.loads(saved)
    assert n_recovered(getattr(loaded, "estimators_", [loaded])[0], X) == 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("folder", ["format_1", "format_2"])
def test_an_older_model_loses_its_rows_when_it_is_saved_again(folder):
    old, (X, _) = pickle.loads(store.archive(folder)["dual.pickle"]), catalogue.tables()["numbers"]
    new = pickle.loads(pickle.dumps(old))
    assert (n_recovered(old, X), n_recovered(new, X)) == (60, 0)
    for before, after in zip(*(m.predict(X, return_cov=True) for m in (old, new)), strict=True):
        assert_allclose(after, before, atol=1e-10)


def test_what_is_kept_depends_only_on_the_sum_over_the_rows():
    objective, weights = random_objective("regression", n_rows=4)
    dual = objective.curvature(weights)
    assert isinstance(dual, DualCurvature)
    # Other rows with the same sum, since an orthogonal mixture keeps J'J.
    jacobian = np.vstack([each.dense() for each in objective.fisher_jacobians(weights)])
    mixed = np.linalg.qr(np.random.RandomState(0).randn(8, 8))[0] @ jacobian
    other = DualCurvature.build([type("Rows", (), {"dense": lambda: mixed})], dual.prior_std**-2)
    first, second = dual.without_rows(), other.without_rows()
    assert_allclose(abs(first.whitened), abs(second.whitened), atol=1e-9)
    assert_allclose(first.mixing, second.mixing)
    assert_allclose(first.dense_inverse(), dual.dense_inverse(), atol=1e-12)


@pytest.mark.parametrize("as_groups", [False, True])
def test_a_level_of_one_row_does_not_keep_that_row(as_groups):
    X, y = noisy_plane(300)
    shops = np.where(np.arange(300) < 20, np.arange(300), 20 + np.arange(300) % 70)
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    table = table if as_groups else table.assign(shop=pd.Categorical(shops))
    given = {"groups": shops} if as_groups else {}
    model = BayesianMLPRegressor(()).fit(table, y + np.sin(shops), **given)
    curvature = fitted_model(model).posterior.curvature
    assert (~curvature.coupling.any(axis=1)).tolist() == [True] * 20 + [False] * 70
    # Each effect keeps the variance that it had.
    assert_allclose(np.diag(curvature.dense_inverse()), curvature.inverse_diagonal)


def arrays_in(data):
    if isinstance(data, np.ndarray) and data.dtype.kind == "f":
        yield data
    elif isinstance(data, dict | list | tuple):
        for each in data.values() if isinstance(data, dict) else data:
            yield from arrays_in(each)
    elif type(data).__module__.startswith("skbayesbp"):
        yield from arrays_in(vars(data))


def holds(model, column):
    """Whether any array has a column with the ties of `column`, as any rising map of it would."""

    def ties(values):
        return np.unique(values.round(9), return_counts=True)[1].tolist()

    tables = (each for each in arrays_in(model) if each.shape[:1] == column.shape)
    return any(
        ties(line) == ties(column) for each in tables for line in each.reshape(len(each), -1).T
    )


def test_a_default_search_holds_no_rows_and_predicts_as_its_kernel_would():
    random = np.random.RandomState(0)
    X = random.uniform(-1, 1, (1300, 2))
    X[:, 0] = X[:, 0].round(2)
    y = (np.sin(5 * X[:, 0]) * np.abs(X[:, 1]) + 0.1 * random.randn(1300)).round(2)
    exact, default = (
        pickle.loads(
            pickle.dumps(
                EvidenceSearch(BayesianMLPRegressor(), keep_rows=keeps, random_state=0).fit(
                    X[:300], y[:300]
                )
            )
        )
        for keeps in (True, False)
    )
    assert any(member.kernel for member in default.estimators_)
    assert holds(exact, X[:300, 0])
    assert not any(holds(default, column) for column in (X[:300, 0], y[:300]))
    ours, theirs = (
        each.log_predictive_density(X[300:], y[300:]).mean() for each in (default, exact)
    )
    assert ours > theirs - 0.03
    kernel = next(member for member in default.estimators_ if member.kernel)
    with pytest.warns(ExtrapolationWarning):
        near, far = kernel.predict_std([[0.0, 0.5], [6.0, 6.0]], "epistemic")
    assert far > 4 * near
    averages = (
        each.sample_y(X[300:500], 300, noise=False).mean(axis=0) for each in (default, exact)
    )
    assert 0.5 < np.divide(*map(np.std, averages)) < 2
    draws = kernel.sample_y(X[:5], 4000, noise=False)
    assert_allclose(draws.std(axis=1), kernel.predict_std(X[:5], "epistemic"), rtol=0.06)
