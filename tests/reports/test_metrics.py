import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, RestartEnsemble, metrics

from support import noisy_plane

X, Y = noisy_plane(200)
WEIGHTS = np.arange(100) % 4


@pytest.mark.parametrize("y", [Y, np.column_stack([Y, 3 * Y[::-1]])], ids=["one", "two outputs"])
def test_scores_of_a_normal_distribution(y):
    model = make_pipeline(StandardScaler(), BayesianMLPRegressor(())).fit(X[:100], y[:100])
    X_test, y_test = X[100:], y[100:]
    mean, std = model.predict(X_test, return_std=True)
    z = (y_test - mean) / std

    def assert_score(scorer, per_row, rtol=1e-7):
        expected = np.average(per_row, axis=0, weights=WEIGHTS).mean()
        assert_allclose(scorer(model, X_test, y_test, sample_weight=WEIGHTS), expected, rtol=rtol)

    densities = stats.norm.logpdf(y_test, mean, std).reshape(100, -1).sum(axis=1)
    assert_score(metrics.neg_log_predictive_density, densities)
    crps = std * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    assert_score(metrics.neg_crps, -crps, rtol=2e-4)
    assert_score(partial(metrics.interval_coverage, coverage=0.5), np.abs(z) < stats.norm.ppf(0.75))
    pinball = sum(
        mean_pinball_loss(y_test, stats.norm.ppf(level, mean, std), alpha=level)
        for level in (0.1, 0.9)
    )
    assert_allclose(metrics.neg_interval_score(model, X_test, y_test, coverage=0.8), -10 * pinball)


def test_crps_of_a_skewed_distribution_matches_its_definition():
    model = BayesianMLPRegressor((), target_transform="log").fit(X, np.exp(Y))
    median, upper = model.predict_quantiles(X[:1], [0.5, stats.norm.cdf(1)])[0]
    law, y = stats.lognorm(np.log(upper / median), scale=median), 2 * median
    below = integrate.quad(lambda t: law.cdf(t) ** 2, 0, y)[0]
    above = integrate.quad(lambda t: law.sf(t) ** 2, y, np.inf)[0]
    assert_allclose(metrics.neg_crps(model, X[:1], [y]), -below - above, rtol=1e-3)


def test_every_scorer_works_on_a_pipeline_in_cross_validate():
    pool = RestartEnsemble(BayesianMLPRegressor(2), n_restarts=2, random_state=0)
    scoring = {name: getattr(metrics, name) for name in metrics.__all__}
    scores = cross_validate(make_pipeline(StandardScaler(), pool), X, Y, cv=2, scoring=scoring)
    # What an oracle scores when the noise has a standard deviation of 0.5.
    assert_allclose(scores["test_neg_log_predictive_density"].mean(), -0.726, atol=0.1)
    assert_allclose(scores["test_neg_crps"].mean(), -0.282, atol=0.03)
    assert_allclose(scores["test_neg_interval_score"].mean(), -2.063, atol=0.25)
    assert_allclose(scores["test_interval_coverage"].mean(), 0.9, atol=0.05)


def test_classifiers_have_a_log_density_and_no_intervals():
    model = make_pipeline(StandardScaler(), BayesianMLPClassifier(()))
    scoring = {"ours": metrics.neg_log_predictive_density, "theirs": "neg_log_loss"}
    scores = cross_validate(model, X, Y > 0, cv=2, scoring=scoring)
    assert_allclose(scores["test_ours"], scores["test_theirs"])
    with pytest.raises(TypeError, match="needs a regressor"):
        metrics.neg_crps(model.fit(X, Y > 0), X, Y > 0)


def weighted_fold_scores(scorer, weights, *, weighs_scores=True):
    return [
        scorer(
            BayesianMLPRegressor(()).fit(X[train], Y[train], weights[train]),
            X[test],
            Y[test],
            sample_weight=weights[test] if weighs_scores else None,
        )
        for train, test in KFold(2).split(X)
    ]


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("is_several", [False, True])
def test_a_search_passes_its_weights_to_the_scorers(routing, is_several):
    weights, narrow = np.arange(200) % 4, metrics.neg_interval_score.with_options(coverage=0.5)
    scorers = {"score": pickle.loads(pickle.dumps(narrow)), "crps": metrics.neg_crps}
    with config_context(enable_metadata_routing=routing):
        model = BayesianMLPRegressor(())
        model = model.set_fit_request(sample_weight=True) if routing else model
        scoring = scorers if is_several else scorers["score"]
        search = GridSearchCV(model, {}, scoring=scoring, cv=2, refit=False)
        results = search.fit(X, Y, sample_weight=weights).cv_results_
    expected = weighted_fold_scores(partial(metrics.neg_interval_score, coverage=0.5), weights)
    assert_allclose(results["mean_test_score"], np.mean(expected))
    if is_several:
        expected = weighted_fold_scores(metrics.neg_crps, weights)
        assert_allclose(results["mean_test_crps"], np.mean(expected))


def test_routing_can_keep_the_weights_from_one_scorer():
    weights = np.arange(200) % 4
    scoring = {"plain": metrics.neg_crps.set_score_request(sample_weight=False)}
    scoring["weighted"] = metrics.neg_crps
    with config_context(enable_metadata_routing=True):
        model = BayesianMLPRegressor(()).set_fit_request(sample_weight=True)
        scores = cross_validate(
            model, X, Y, cv=2, scoring=scoring, params={"sample_weight": weights}
        )
    for name in scoring:
        expected = weighted_fold_scores(metrics.neg_crps, weights, weighs_scores=name != "plain")
        assert_allclose(scores[f"test_{name}"], expected)


@pytest.mark.parametrize("name", metrics.__all__)
def test_a_fitted_search_or_a_frozen_model_is_scored_by_what_predicts(name):
    scorer, model = (
        getattr(metrics, name),
        make_pipeline(StandardScaler(), BayesianMLPRegressor(())),
    )
    search = GridSearchCV(model, {"bayesianmlpregressor__prior": ["ard"]}, cv=2)
    with pytest.raises(TypeError, match=r"fitted estimator.*GridSearchCV"):
        scorer(search, X, Y)
    expected = scorer(search.fit(X, Y).best_estimator_, X, Y)
    assert scorer(search, X, Y) == scorer(FrozenEstimator(search), X, Y) == expected
