"""What must hold for any table and any options, unless a clear error is raised."""

import _thread
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

import skbayesbp as sk
from skbayesbp._core.compatibility import RULES, WITHOUT_EFFECT
from skbayesbp._families.classes import OUTPUTS
from skbayesbp._model.curvature_choice import CURVATURES
from skbayesbp._priors.resolve import PRIORS
from skbayesbp._terms.bases.resolve import BASES
from skbayesbp._terms.kernel import METRICS
from skbayesbp._terms.networks import ACTIVATIONS
from skbayesbp.likelihoods import _NOISES as NOISES

from support import noisy_surface, with_gaps

CLEAR_ERRORS = (
    *(rule.statement for rule in RULES),
    "The posterior cannot be computed in float64",
    "At least 2 classes",
    "Every cell of X is missing",
)
COUNTS = ("poisson", "negative_binomial")
BOUNDED = (*COUNTS, "gamma", "hurdle", "beta")


def random_case(seed):
    random = np.random.RandomState(seed)

    def one_of(*options, first=0.0):
        return options[0 if random.rand() < first else random.randint(len(options))]

    n_rows, n_columns = one_of(2, 3, 8, 25, 50), one_of(1, 2, 5)
    plain = one_of(random.randn, random.rand)(n_rows, n_columns).round(one_of(0, 8, 8))
    signal = np.tanh(plain.sum(axis=1)) + one_of(0, 0.1, 3) * random.randn(n_rows)
    X = (plain + one_of(0, 1e6)) * 10.0 ** random.randint(-8, 9, n_columns)
    X = pd.DataFrame(with_gaps(X, one_of(0, 0, 0.1, 0.6), seed)).add_prefix("x")
    if random.rand() < 0.4:
        X["level"] = random.choice(np.array(["a", "b", "c", None])[: one_of(1, 2, 4)], n_rows)
    fit_params = one_of(
        {}, {"sample_weight": np.append([1, 1], random.randint(4, size=n_rows - 2))}
    )

    params = {
        "prior": one_of("layerwise", *PRIORS, first=0.4),
        "curvature": one_of(*CURVATURES, first=0.4),
        "prune": one_of(None, "diagonal", "chi2", "wald", first=0.7),
        "completer": sk.MissingValueCompleter(
            method=one_of("auto", "mean"), n_completions=one_of(1, 5)
        ),
        "missing_indicators": one_of(True, False),
        "max_iter": 6,
        "random_state": seed,
    }
    if is_basis := random.rand() < 0.3:
        params["basis"] = one_of(*BASES)
    else:
        params["hidden_layer_sizes"] = one_of((), (1,), (4,), (3, 2))
        params |= {"activation": one_of(*ACTIVATIONS), "direct_connections": one_of(False, True)}
    if random.rand() < 0.4:
        y = signal.argsort().argsort() * one_of(2, 3, 5) // n_rows
        estimator = sk.BayesianBasisClassifier if is_basis else sk.BayesianMLPClassifier
        return estimator(output=one_of(*OUTPUTS), **params), X, y, fit_params
    params |= {"noise": one_of(*NOISES), "target_transform": one_of(None, "log", first=0.7)}
    y = one_of(signal, np.column_stack([signal, random.randn(n_rows)]))
    y = (np.exp(y / 10) if params["target_transform"] else y) * 10.0 ** random.randint(-8, 9)
    fit_params |= one_of({}, {"y_std": np.abs(y) / 10}, first=0.6)
    if (noise := params["noise"]) in BOUNDED:
        fit_params.pop("y_std", None)
        shares = np.abs(y) / (np.abs(y).max() or 1)
        y = np.floor(shares * one_of(1, 10, 1e4)) if noise in COUNTS else np.abs(y) + (y == 0)
        if noise in ("beta", "hurdle"):
            y = (shares if noise == "beta" else y).reshape(n_rows, -1)[:, 0] * (signal < 1)
            y[0] = 0.5
    if noise != "beta" and random.rand() < 0.2:
        fit_params["exposure"] = 10 ** random.uniform(-2, 2, n_rows)
    if not (noise in COUNTS or "y_std" in fit_params) and random.rand() < 0.3:
        sides = random.randint(-1, 2, n_rows) * ~np.isin(y, (0, 1)).reshape(n_rows, -1)[:, 0]
        fit_params["censored"] = sides * (np.arange(n_rows) > 1)
    return (
        (sk.BayesianBasisRegressor if is_basis else sk.BayesianMLPRegressor)(**params),
        X,
        y,
        fit_params,
    )


def with_other_terms(seed, model, X, y, fit_params):
    """Add a date, groupings, and a kernel or a wide network in place of the layers, by chance."""
    random = np.random.RandomState([seed, 1])
    if random.rand() < 0.3:
        X["day"] = pd.Timestamp("2024") + pd.to_timedelta(random.randint(900, size=len(X)), "D")
    if random.rand() < 0.3:
        fit_params["groups"] = np.arange(len(X))[:, None] % [2, 5][: random.randint(1, 3)]
    if "hidden_layer_sizes" in model.get_params() and random.rand() < 0.4:
        choice, value = [("kernel", "euclidean"), ("kernel", METRICS), ("solver", "adam")][seed % 3]
        defaults = type(model)().get_params()
        own = {name: defaults[name] for name in WITHOUT_EFFECT[choice]}
        model.set_params(**own | {choice: value, "hidden_layer_sizes": 4})
    return model, X, y, fit_params


@pytest.mark.parametrize(
    "seed", [*range(50), *(pytest.param(each, marks=pytest.mark.slow) for each in range(50, 150))]
)
def test_results_are_sound_or_the_error_is_clear(seed):
    model, X, y, fit_params = with_other_terms(seed, *random_case(seed))
    before = deepcopy((X, y, fit_params))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The columns .* have no values|Levels that were not seen")
        warnings.filterwarnings("ignore", "On rows that it left out")
        try:
            model.fit(X, y, **fit_params)
        except ValueError as error:
            if not str(error).startswith(CLEAR_ERRORS):
                raise
            assert not hasattr(model, "n_features_in_")
            return
        new = pd.concat([X[:6], X[:1].mask(np.ones((1, X.shape[1]), dtype=bool))])
        given = {name: fit_params[name] for name in {"exposure", "censored"} & fit_params.keys()}
        logs = model.log_predictive_density(X, y, **given)
        assert np.isfinite(logs).all()
        assert np.isfinite(model.log_evidence_) == (model.solver != "adam")
        assert np.isfinite(model.feature_importances_).all()
        assert "Log evidence" in sk.inspection.summary(model)
        if is_classifier(model):
            assert_sound_classes(model, new)
        else:
            assert_sound_targets(model, new, 1.0 if "exposure" in given else None)
    pd.testing.assert_frame_equal(X, before[0])
    np.testing.assert_equal((y, fit_params), before[1:])


def assert_sound_classes(model, X):
    proba = model.predict_proba(X)
    assert_allclose(proba.sum(axis=1), 1)
    assert (proba >= 0).all()
    assert ((model.predict_std(X) >= 0) & (model.predict_std(X) <= 0.5)).all()


def assert_sound_targets(model, X, exposure):
    mean, std = model.predict(X, return_std=True, exposure=exposure)
    assert np.isfinite([mean, std]).all()
    assert (std > 0).all()
    ends = model.predict_quantiles(X, [0.025, 0.25, 0.75, 0.975], exposure=exposure)
    # Quantiles can coincide at a whole number, a mass or a bound.
    may_coincide = model.noise in BOUNDED or len(model.masses_)
    assert (np.diff(ends) >= 0 if may_coincide else np.diff(ends) > 0).all()
    assert np.isfinite(draws := model.sample_y(X, 2, exposure=exposure)).all()
    assert model.noise not in BOUNDED or min(ends.min(), draws.min()) >= 0
    assert model.noise != "beta" or max(ends.max(), draws.max()) <= 1


@pytest.mark.parametrize("is_pool", [False, True])
def test_an_interrupt_stops_a_fit_and_leaves_it_unfitted(is_pool, request):
    # A process that was started in the background ignores the signal.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    model = sk.BayesianMLPRegressor((32, 32), tol=1e-12, max_iter=100)
    model = sk.RestartEnsemble(model) if is_pool else model
    timer = threading.Timer(0.5, _thread.interrupt_main)
    started = time.perf_counter()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(*noisy_surface(5000))
    assert time.perf_counter() - started < 10  # uninterrupted, it takes far longer
    assert not hasattr(model, "log_evidence_")


@pytest.mark.parametrize("estimator", [sk.BayesianMLPRegressor, sk.BayesianMLPClassifier])
def test_several_threads_can_predict_at_once(estimator):
    X, y = noisy_surface(100)
    X = with_gaps(X, 0.05)
    model = sk.RestartEnsemble(estimator(3), n_restarts=2, random_state=0).fit(X, y.round())
    batches = np.array_split(X, 16)
    with ThreadPoolExecutor(8) as threads:
        together = list(threads.map(model.predict_std, batches))
    assert_array_equal(
        np.concatenate(together), np.concatenate([model.predict_std(b) for b in batches])
    )
