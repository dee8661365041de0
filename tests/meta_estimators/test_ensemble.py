import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, RestartEnsemble

from support import noisy_plane, noisy_surface

X, Y = noisy_surface(80)


def ensemble(estimator, **parameters):
    return RestartEnsemble(estimator, **{"n_restarts": 3, "random_state": 0} | parameters)


def test_regression_is_the_mixture_of_diverse_members():
    pool = ensemble(BayesianMLPRegressor((4, 4)), weighting="uniform").fit(X, Y)
    members = pool.estimators_
    starts = [(m.random_state, m.noise_init, m.prior_strength_init) for m in members]
    assert [len(set(column)) for column in zip(*starts, strict=True)] == [3, 3, 3]
    assert_array_equal(pool.log_evidences_, [m.log_evidence_ for m in members])
    assert pool.log_evidence_ == pool.log_evidences_[0] == pool.log_evidences_.max()

    means, stds = np.stack([m.predict(2 * X, return_std=True) for m in members], axis=1)
    assert_allclose(pool.predict(2 * X), means.mean(axis=0))
    assert_allclose(pool.predict_std(2 * X, "between"), means.std(axis=0))
    parts = [pool.predict_std(2 * X, kind) ** 2 for kind in ("aleatoric", "within")]
    assert_allclose(sum(parts), (stds**2).mean(axis=0))
    assert_allclose(pool.predict_std(2 * X) ** 2, sum(parts) + means.var(axis=0))
    upper = pool.predict_interval(2 * X)[:, 1]
    assert_allclose(stats.norm.cdf(upper, means, stds).mean(axis=0), 0.95)
    density = stats.norm.pdf(upper, means, stds).mean(axis=0)
    assert_allclose(pool.log_predictive_density(2 * X, upper), np.log(density))
    assert not hasattr(pool, "predict_proba")


def test_classification_is_the_mixture_of_its_members():
    labels = np.array(["low", "mid", "top"])[np.digitize(Y, [-0.5, 0.5])]
    pool = ensemble(BayesianMLPClassifier(6), weighting="uniform").fit(X, labels)
    members = pool.estimators_
    proba = np.array([m.predict_proba(X) for m in members])
    within = np.mean([m.predict_std(X) ** 2 for m in members], axis=0)
    aleatoric = np.mean([m.predict_entropy(X, "aleatoric") for m in members], axis=0)
    assert len(members) == 3
    assert_allclose(pool.predict_proba(X), proba.mean(axis=0))
    assert_allclose(pool.predict_std(X) ** 2, within + proba.var(axis=0))
    epistemic = stats.entropy(proba.mean(axis=0), axis=1) - aleatoric
    assert_allclose(pool.predict_entropy(X, "epistemic"), epistemic, atol=1e-12)
    assert pool.score(X, labels) > 0.85
    assert not hasattr(pool, "predict_interval")


def test_symmetric_copies_of_a_minimum_count_once():
    x = np.linspace(-3, 3, 80)[:, None]
    y = np.tanh(2 * x[:, 0]) + 0.1 * np.random.RandomState(0).randn(80)
    network = BayesianMLPRegressor(1, activation="tanh")
    signs = {
        np.sign(network.set_params(random_state=s).fit(x, y).coefs_[1].item()) for s in range(6)
    }
    assert signs == {-1, 1}
    assert_array_equal(ensemble(network, n_restarts=6, weighting="uniform").fit(x, y).weights_, [1])


@pytest.mark.parametrize("weighting", ["stacking", "evidence", "best"])
@pytest.mark.slow
def test_only_members_with_weight_are_kept(weighting):
    everyone = ensemble(BayesianMLPRegressor(2), n_restarts=6, weighting="uniform").fit(X, Y)
    pool = ensemble(BayesianMLPRegressor(2), n_restarts=6, weighting=weighting).fit(X, Y)
    assert len(pool.estimators_) == len(pool.weights_) < len(everyone.estimators_)
    assert_allclose(pool.weights_.sum(), 1)
    assert pool.loo_log_density_.mean() > everyone.loo_log_density_.mean()


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_gets_the_frame_and_its_network_the_weights_and_errors(routing, tmp_path):
    frame = pd.DataFrame({"x": X[:, 0], "side": np.where(X[:, 1] > 0, "up", "down")})
    encoder = make_column_transformer((OneHotEncoder(), ["side"]), remainder="passthrough")
    pipeline = make_pipeline(encoder, "passthrough", BayesianMLPRegressor(()), memory=str(tmp_path))
    extras = {"sample_weight": np.arange(80) % 3, "y_std": np.linspace(0, 1, 80)}
    with config_context(enable_metadata_routing=routing):
        pool = ensemble(pipeline).fit(frame, Y, **extras)
        std = pool.predict_std(frame)
    encoded = encoder.fit_transform(frame)
    assert_allclose(
        std, BayesianMLPRegressor(()).fit(encoded, Y, **extras).predict_std(encoded), rtol=0.02
    )
    assert_array_equal(pool.feature_names_in_, ["x", "side"])
    assert not hasattr(pool, "feature_importances_")
    with pytest.raises(ValueError, match="cannot differentiate a Pipeline"):
        pool.predict_gradient(frame)


def test_the_estimators_own_seed_is_the_fallback():
    first, second = (
        RestartEnsemble(BayesianMLPRegressor(3, random_state=5), n_restarts=2).fit(X, Y)
        for _ in range(2)
    )
    assert_array_equal(first.predict(X), second.predict(X))


def test_members_warnings_reach_the_caller_once():
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        ensemble(BayesianMLPRegressor(3, max_iter=1), n_jobs=2).fit(X, Y)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_failed_restart_is_reported_and_left_out():
    class FailsFromOtherStarts(BayesianMLPRegressor):
        def fit(self, X, y):
            if self.noise_init != 0.3:
                raise FloatingPointError("bad start")
            return super().fit(X, y)

    with pytest.warns(FitFailedWarning, match="2 of 3 restarts failed.*bad start"):
        assert len(ensemble(FailsFromOtherStarts(3)).fit(X, Y).estimators_) == 1


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"estimator": Ridge()}, "estimator from skbayesbp"),
        ({"estimator": make_pipeline(StandardScaler(), Ridge())}, "estimator from skbayesbp"),
        ({"estimator__activation": "swish"}, "activation must be"),
        ({"estimator__noise_init": "low"}, "noise_init"),
        ({"n_restarts": 0}, "n_restarts"),
        ({"weighting": "equal"}, "weighting must be"),
    ],
)
def test_a_bad_parameter_is_named_and_the_last_fit_survives(parameters, message):
    X, y = noisy_plane()
    pool = ensemble(BayesianMLPRegressor(())).fit(X, y)
    members = pool.estimators_
    with pytest.raises((TypeError, ValueError), match=message):
        pool.set_params(**parameters).fit(X, y)
    assert pool.estimators_ is members


@pytest.mark.parametrize("completer", ["auto", None])
def test_warnings_about_the_data_reach_the_caller_once(completer):
    table = np.column_stack([X.astype(object), np.resize(["a", "A"], len(X))])
    with pytest.warns(UserWarning, match="differ only in case") as caught:
        ensemble(BayesianMLPRegressor((), completer=completer)).fit(table, Y)
    assert [warning.filename for warning in caught] == [__file__]
