import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer

from skbayesbp import BayesianBasisRegressor, BayesianMLPClassifier, BayesianMLPRegressor
from skbayesbp._model import setting

from support import noisy_plane

X, Y = noisy_plane(20)
LABELS = np.arange(20) % 2
BOTH = pytest.mark.parametrize("estimator", [BayesianMLPRegressor, BayesianMLPClassifier])
SHARED = {
    "hidden_layer_sizes": [0, (4, -1), (2.5,), "wide", None],
    "activation": ["swish", ["tanh", "swish"], ()],
    "direct_connections": ["yes", [(0, 1)], [(2, 0)], [(0, 9)], 1.5],
    "monotonic_cst": ["up", 1, [0.5]],
    "prune": [True],
    "prune_by": ["layers"],
    "prune_confidence": [99],
    "prior": ["lasso", None],
    "prior_precision": [0, -1, np.nan, np.inf, "auto", [1, 2, 3]],
    "prior_strength_init": [0, None],
    "curvature": ["full"],
    "completer": ["mean", SimpleImputer()],
    "missing_indicators": ["auto"],
    "redraw_completions": [4],
    "categorical_features": ["auto", None, ["height"], [3], [True]],
    "device": ["gpu", None],
    "standardize": ["no"],
    "warm_start": [None],
    "max_iter": [0, 2.5],
    "tol": [-1, np.nan, "small"],
    "verbose": [-1],
}
OWN = {
    BayesianMLPRegressor: {
        "noise_std": [0, -1, np.nan, [1, 2]],
        "noise": ["cauchy", None],
        "noise_init": [-1],
        "target_transform": ["sqrt"],
    },
    BayesianMLPClassifier: {
        "output": ["linear"],
        "class_weight": ["even", {0: -1}, {"0": 2}],
        "covariance_scale": [0, "auto"],
    },
}


@pytest.mark.parametrize(
    ("estimator", "name", "value"),
    [
        (estimator, name, value)
        for estimator, own in OWN.items()
        for name, values in (SHARED | own).items()
        for value in values
    ],
)
def test_a_bad_parameter_is_named(estimator, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        estimator(**{name: value}).fit(X, LABELS)


@BOTH
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_values_that_are_not_finite(estimator, value, word):
    with pytest.raises(ValueError, match=f"X contains {word}"):
        estimator(completer=None).fit(np.where(X > 2, value, X), LABELS)
    with pytest.raises(ValueError, match=f"y contains {word}"):
        estimator().fit(X, np.where(Y > 2, value, LABELS))


@BOTH
@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
@pytest.mark.parametrize("container", [list, pd.Series])
def test_missing_targets_of_every_kind(estimator, missing, container):
    present = ["a", "b"] if estimator is BayesianMLPClassifier else [0.5, 1.5]
    with pytest.raises(ValueError, match=r"y contains NaN.* 2 of 20 rows. Drop"):
        estimator().fit(X, container([*present * 9, missing, missing]))


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("sample_weight", -np.ones(20)),
        ("sample_weight", np.full(20, np.nan)),
        ("sample_weight", np.ones(19)),
        ("y_std", -1),
        ("y_std", np.ones(19)),
        ("y_std", np.ones((20, 2))),
    ],
)
def test_bad_weights_and_errors(argument, value):
    with pytest.raises(ValueError, match=argument):
        BayesianMLPRegressor().fit(X, Y, **{argument: value})


@pytest.mark.parametrize(
    ("inputs", "targets", "message"),
    [
        (X[:1], Y[:1], "1 sample cannot show the noise"),
        (X, 1e-200 * Y, "other units"),
        (X, 1e200 * Y, "other units"),
        (X, ["1,5"] * 20, "y holds text"),
        (X, np.ma.masked_greater(Y, 1), f"missing value in {np.sum(Y > 1)} of 20 rows"),
    ],
)
def test_data_that_would_be_misread(inputs, targets, message):
    with pytest.raises(ValueError, match=message):
        BayesianMLPRegressor().fit(inputs, targets)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (BayesianMLPRegressor(noise="laplace", curvature="exact"), "noise='student_t'"),
        (BayesianMLPRegressor(noise="student_t", target_transform="log"), "no mean"),
        (BayesianMLPRegressor(noise="heteroscedastic", noise_std=1), "noise_std=None"),
        (BayesianMLPRegressor(noise="heteroscedastic", prior_precision=[1, 2]), "one number"),
        (BayesianMLPRegressor(prior="entropic"), "works with the classifiers"),
        (BayesianMLPClassifier(prior="smoothness"), "works with BayesianBasis"),
        (BayesianMLPClassifier(prior="integrated", prior_precision=1), "prior_precision=None"),
        (BayesianMLPRegressor(prune="wald", curvature="block"), "full matrix"),
        (BayesianBasisRegressor(prior="smoothness", prune="wald"), "prune=None"),
    ],
)
def test_parts_that_do_not_go_together_are_refused_with_those_that_do(model, message):
    with pytest.raises(ValueError, match=f"A model with .*{message}"):
        model.fit(X, LABELS + 1)


def test_log_target_must_be_positive():
    with pytest.raises(ValueError, match=f"needs y > 0, but y holds .* {np.sum(Y <= 0)} rows"):
        BayesianMLPRegressor(target_transform="log").fit(X, Y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.predict_std(X[:, :2]), "X has 2 features"),
        (lambda m: m.predict(X, return_std=True, return_cov=True), "at most one"),
        (lambda m: m.predict_std(X, kind="noise"), "kind must be one of"),
        (lambda m: m.predict_interval(X, 90), "coverage must be"),
        (lambda m: m.predict_quantiles(X, [5, 95]), "quantiles must be"),
        (lambda m: m.sample_y(X, 0), "n_samples"),
        (lambda m: m.log_predictive_density(X, Y[:1]), "y has 1 rows"),
    ],
)
def test_bad_arguments_to_predictions(call, message):
    with pytest.raises(ValueError, match=message):
        call(BayesianMLPRegressor(()).fit(X, Y))


def test_an_unknown_label_is_named():
    with pytest.raises(ValueError, match="label 2, which is not among"):
        BayesianMLPClassifier(()).fit(X, LABELS).log_predictive_density(X, LABELS + 1)


@BOTH
def test_a_failed_or_interrupted_fit_changes_nothing(estimator, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    fresh, fitted = estimator(()), estimator(()).fit(X, LABELS)
    state, before = dict(vars(fitted)), fitted.predict_std(X)
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"])
    monkeypatch.setattr(setting, "importances", interrupt)
    for model in (fresh, fitted):
        with pytest.raises(ValueError, match="sample_weight"):
            model.fit(frame, LABELS, -LABELS)
        with pytest.raises(KeyboardInterrupt):
            model.fit(frame, LABELS)
    with pytest.raises(NotFittedError):
        fresh.predict(X)
    assert vars(fitted).keys() == state.keys()
    assert all(vars(fitted)[name] is value for name, value in state.items())
    assert_array_equal(fitted.predict_std(X), before)
