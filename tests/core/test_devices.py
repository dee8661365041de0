"""The PyTorch path, on the CPU and on any GPU, against NumPy."""

import pickle
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier

from skbayesbp import (
    BayesianBasisRegressor,
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    EvidenceSearch,
    RestartEnsemble,
)
from skbayesbp._core.backend import eigh, has_true_single, moved_to, to_numpy, upper_cholesky
from skbayesbp._core.devices import reference_on
from skbayesbp._estimators.base import fitted_model

from support import LogisticNoise, noisy_surface, one_round, random_objective, with_gaps

X, Y = noisy_surface(120)


@pytest.fixture(params=["torch:cpu", "cuda"])
def device(request):
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param


@pytest.mark.parametrize(
    ("form", "n_rows", "completions"),
    [
        ("gauss_newton", 4, 1),
        *(
            (form, 30, c)
            for form in ("gauss_newton", "kronecker", "block", "diagonal")
            for c in (1, 6)
        ),
    ],
)
@pytest.mark.parametrize("task", ["regression", 2, 5])
def test_a_round_gives_the_same_results(device, task, n_rows, completions, form):
    objective, weights = random_objective(task, n_rows, completions=completions)
    objective = replace(objective, form=form)
    moved = replace(objective, data=objective.data.map(partial(moved_to, reference_on(device))))
    for actual, expected in zip(
        one_round(moved, weights), one_round(objective, weights), strict=True
    ):
        assert_allclose(actual, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    "model",
    [
        BayesianMLPRegressor(()),
        BayesianMLPRegressor(5, target_transform="log"),
        BayesianMLPRegressor(4, noise="student_t", activation="tanh", curvature="exact"),
        BayesianMLPRegressor(4, noise="heteroscedastic", direct_connections=True, prune="wald"),
        BayesianBasisRegressor("spline", prior="smoothness", noise="laplace"),
        BayesianMLPClassifier(
            5, output="normalized", prior="entropic", activation=("relu", "sine")
        ),
    ],
    ids=lambda model: " ".join(repr(model).split()),
)
@pytest.mark.filterwarnings("ignore:The exact Hessian")
def test_fits_agree_and_the_model_moves_between_devices(device, model):
    inputs = with_gaps(X, 0.02)
    y = np.digitize(Y, [-1, 0, 1]) if is_classifier(model) else np.exp(Y / 4)
    fit_params = {"y_std": 0.01} if getattr(model, "noise", "") == "student_t" else {}
    host, moved = (
        clone(model).set_params(device=each, random_state=0).fit(inputs, y, **fit_params)
        for each in ("cpu", device)
    )
    # Training is chaotic, so a network's fits agree only as well as two seeds would.
    scores = [each.log_predictive_density(X, y).mean() for each in (host, moved)]
    assert_allclose(
        *scores, atol=1e-5 if model.get_params().get("hidden_layer_sizes") == () else 0.2
    )

    methods = (
        ["predict_std", "predict_proba"]
        if is_classifier(model)
        else ["predict", "predict_std", "sample_y", "predict_gradient"]
    )
    there = [getattr(moved, name)(inputs[:20]) for name in methods]
    saved = pickle.dumps(moved.set_params(device="cpu"))
    assert b"torch" not in saved
    for name, expected in zip(methods, there, strict=True):
        assert_allclose(
            getattr(pickle.loads(saved), name)(inputs[:20]), expected, rtol=1e-6, atol=1e-8
        )


def test_restarts(device):
    pool = RestartEnsemble(BayesianMLPRegressor(4, device=device), n_restarts=2, random_state=0)
    assert pool.fit(X, Y).score(X, Y) > 0.97
    assert pool.predict(X[:3], return_cov=True)[1].shape == (3, 3)


def test_a_failed_factorisation_is_numpys_error(device):
    with pytest.raises(np.linalg.LinAlgError):
        upper_cholesky(moved_to(reference_on(device), -np.eye(2)))


def test_a_missing_gpu_is_named():
    pytest.importorskip("torch")
    with pytest.raises(RuntimeError, match=r"needs a GPU.*device='cpu'"):
        BayesianMLPRegressor(device="cuda:99").fit(X, Y)


def test_a_missing_torch_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r"skbayesbp\[gpu\]"):
        BayesianMLPRegressor(device="cuda").fit(X, Y)


def test_the_default_device_never_imports_torch():
    script = (
        "import sys, skbayesbp\n"
        "skbayesbp.BayesianMLPRegressor(2).fit([[0], [1], [3]], [0, 2, 1]).predict_std([[2]])\n"
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize("curvature", ["gauss_newton", "kronecker"])
def test_level_effects_agree_between_devices(device, curvature):
    table = np.column_stack([X, np.arange(len(X)) % 70])
    model = BayesianMLPRegressor((), categorical_features=[2], curvature=curvature, tol=1e-9)
    expected = model.fit(table, Y).predict(table[:5], return_cov=True)
    actual = model.set_params(device=device).fit(table, Y).predict(table[:5], return_cov=True)
    for pair in zip(actual, expected, strict=True):
        assert_allclose(*pair, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("noise", ["negative_binomial", "hurdle", "mixture"])
def test_the_families_fit_on_a_device(device, noise):
    counts = np.round(np.maximum(Y - Y.mean(), 0) * 5 / Y.std())
    y = Y if noise == "mixture" else counts
    here, there = (
        BayesianMLPRegressor((), noise=noise, device=each).fit(X, y) for each in ("cpu", device)
    )
    assert_allclose(there.predict(X), here.predict(X), rtol=1e-2, atol=1e-2)


def test_a_users_numpy_noise_fits_on_a_device(device):
    here, there = (
        BayesianMLPRegressor((), noise=LogisticNoise(), device=each).fit(X, Y)
        for each in ("cpu", device)
    )
    assert_allclose(there.predict(X), here.predict(X), atol=1e-4)


def test_a_monotone_network_takes_further_rows_on_a_device(device):
    model = BayesianMLPRegressor(4, monotonic_cst=[0, 1], device=device, random_state=0)
    assert model.fit(X[:60], Y[:60]).partial_fit(X[60:], Y[60:]).score(X, Y) > 0.9


def test_products_with_few_digits_switch_float32_off(device, monkeypatch):
    import torch

    def in_tf32(left, right):
        left, right = (t.half().float() if t.dtype == torch.float32 else t for t in (left, right))
        return torch.matmul(left, right)

    assert has_true_single(reference_on(device))
    monkeypatch.setattr(torch.Tensor, "__matmul__", in_tf32)
    assert not has_true_single(reference_on(device))


def test_many_small_matrices_are_decomposed_in_runs(device):
    factors = np.random.RandomState(0).randn(40_000, 2, 2)
    sizes, axes = map(to_numpy, eigh(moved_to(reference_on(device), factors @ factors.mT)))
    assert_allclose(axes * sizes[:, None] @ axes.mT, factors @ factors.mT, atol=1e-10)
    with pytest.raises(np.linalg.LinAlgError):
        eigh(moved_to(reference_on(device), np.full((3, 3), np.nan)))


def test_the_curvature_moves_once_and_is_not_saved_there(device):
    model = BayesianMLPRegressor((), device=device).fit(X, Y)
    posterior = fitted_model(model).posterior
    assert posterior.on(reference_on(device)) is posterior.on(reference_on(device))
    assert b"torch" not in pickle.dumps(model.set_params(device="cpu"))


@pytest.mark.parametrize("name", ["device", "estimator__estimator__device"])
def test_a_whole_pool_moves(name):
    inner = RestartEnsemble(BayesianMLPRegressor(()), n_restarts=1)
    search = EvidenceSearch(inner, {"estimator__prior": ["ard", "layerwise"]}).fit(X, Y)
    search.set_params(**{name: "cuda:7"})
    pools = [*search.estimators_, search.best_estimator_]
    assert {member.device for pool in pools for member in pool.estimators_} == {"cuda:7"}
    assert search.set_params(**{name: "cpu"}).score(X, Y) > 0.3


@pytest.mark.parametrize(
    "model",
    [
        BayesianMLPRegressor(kernel=("euclidean", "cityblock"), noise="heteroscedastic"),
        BayesianMLPClassifier(kernel="euclidean", inference="least_squares"),
        BayesianMLPRegressor((16, 16), solver="adam"),
    ],
    ids=repr,
)
def test_kernels_and_wide_networks_train_on_a_device(device, model, monkeypatch):
    def refuse(*_, **__):
        raise TypeError("NumPy cannot read a tensor that lies on a GPU")

    monkeypatch.setattr("torch.Tensor.__array__", refuse)
    table = np.column_stack([X, np.arange(len(X)) % 70])
    y = np.digitize(Y, [-1, 1]) if is_classifier(model) else Y
    model = clone(model).set_params(max_iter=6, categorical_features=[2], random_state=0)
    here, there = (clone(model).set_params(device=each).fit(table, y) for each in ("cpu", device))
    assert_allclose(there.loo_log_density_, here.loo_log_density_, atol=0.02)
    assert b"torch" not in pickle.dumps(there.set_params(device="cpu"))
