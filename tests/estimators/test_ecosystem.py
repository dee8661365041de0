"""Our estimators inside the tools that people use them with."""

import pickle
from copy import copy
from inspect import signature

import numpy as np
import pandas as pd
import pytest
from mapie.regression import SplitConformalRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import callback
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_selection import SelectFromModel
from sklearn.impute import IterativeImputer
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbayesbp import (
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    EvidenceSearch,
    MissingValueCompleter,
    RestartEnsemble,
    metrics,
    priors,
)

from support import noisy_plane, noisy_surface, with_gaps

X, Y = noisy_surface(150)
SITE = np.random.RandomState(1).choice(["a", "b"], 150)
FRAME = pd.DataFrame(
    {"u": X[:, 0], "v": with_gaps(X[:, 1], 0.03), "site": SITE, "junk": X[::-1, 0]}
)
TARGET = Y + (SITE == "b")


def network(**params):
    return BayesianMLPRegressor(4, random_state=0, **params)


def test_column_transformer():
    columns = make_column_transformer(
        (StandardScaler(), ["u"]), (MissingValueCompleter(), ["v", "site"])
    )
    pipeline = make_pipeline(columns.set_output(transform="pandas"), network()).fit(FRAME, TARGET)
    mean, std = pipeline.predict(FRAME, return_std=True)
    assert_allclose(np.std((TARGET - mean) / std), 1, atol=0.2)
    assert pipeline[-1].input_names_[-1] == "missingvaluecompleter__site=b"


def test_cross_validate_on_a_raw_frame():
    scoring = {"r2": "r2", "coverage": metrics.interval_coverage}
    scores = cross_validate(network(), FRAME, TARGET, cv=3, scoring=scoring, error_score="raise")
    assert scores["test_r2"].min() > 0.9
    assert 0.8 < scores["test_coverage"].mean() < 0.98


def test_grid_search():
    grid = {"hidden_layer_sizes": [(), (4,)]}
    search = GridSearchCV(network(), grid, cv=2, scoring=metrics.neg_log_predictive_density)
    assert search.fit(X, Y).best_params_ == {"hidden_layer_sizes": (4,)}


def test_stacking():
    stack = StackingRegressor([("network", network()), ("ridge", Ridge())], cv=2).fit(X, Y)
    assert_allclose(stack.final_estimator_.coef_, [1, 0], atol=0.1)


def test_calibrated_classifier():
    model = CalibratedClassifierCV(BayesianMLPClassifier(4, random_state=0), cv=2)
    assert model.fit(FRAME, TARGET > 0.5).score(FRAME, TARGET > 0.5) > 0.85


@pytest.fixture(scope="module")
def fitted():
    return network(prior="ard").fit(FRAME, TARGET)


def test_select_from_model():
    selector = SelectFromModel(network(prior="ard"), threshold=0.05).fit(FRAME, TARGET)
    assert selector.get_feature_names_out().tolist() == ["u", "v", "site"]


def test_permutation_importance(fitted):
    found = permutation_importance(fitted, FRAME, TARGET, n_repeats=2, random_state=0)
    assert found.importances_mean[3] < 0.01 < found.importances_mean[:3].min()


def test_partial_dependence(fitted):
    along = partial_dependence(fitted, FRAME, ["u"], grid_resolution=8)
    assert_allclose(
        np.diff(along.average[0]), np.diff(np.sin(1.5 * along.grid_values[0])), atol=0.1
    )
    levels = partial_dependence(fitted, FRAME, ["site"], categorical_features=["site"])
    assert_allclose(np.diff(levels.average[0]), 1, atol=0.1)


def test_iterative_imputer_draws_from_the_posterior():
    inputs, y = noisy_plane(400)
    table = np.column_stack([inputs, with_gaps(y, 0.5)])
    imputer = IterativeImputer(
        BayesianMLPRegressor(()), sample_posterior=True, max_iter=2, random_state=0
    )
    errors = (imputer.fit_transform(table)[:, 3] - inputs @ [1, -2, 0])[np.isnan(table[:, 3])]
    assert_allclose(errors.std(), 0.5, rtol=0.15)


def test_mapie_agrees_with_our_own_intervals():
    inputs, y = noisy_surface(1200)
    model = network().fit(inputs[:200], y[:200])
    conformal = SplitConformalRegressor(model, confidence_level=0.9).conformalize(
        inputs[200:], y[200:]
    )
    widths = np.diff(conformal.predict_interval(X)[1][..., 0]), np.diff(model.predict_interval(X))
    assert_allclose(*np.mean(widths, axis=1), rtol=0.15)


class Recorder(callback.FitCallback):
    def __init__(self, stop_after=np.inf, rows=None):
        self.stop_after, self.events, self.scores = stop_after, [], []
        self.rows = rows  # to score, in place of the training rows

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"begin {context.task_name}")

    def on_fit_task_end(self, estimator, context, *, X=None, y=None, fitted_estimator=None):
        self.events.append(f"end {context.task_name}")
        if fitted_estimator is not None:
            self.scores.append(fitted_estimator.log_predictive_density(*self.rows or (X, y)).mean())
        return len(self.scores) >= self.stop_after


class TestCallbacks:
    @pytest.mark.parametrize("estimator", [BayesianMLPRegressor, BayesianMLPClassifier])
    def test_each_round_is_a_task_that_can_predict(self, estimator):
        recorder, y = Recorder(), Y.round()
        model = estimator(4, random_state=0).set_callbacks(recorder).fit(X, y)
        rounds = ["begin round", "end round"] * model.n_iter_
        assert recorder.events == ["setup", "begin fit", *rounds, "end fit", "teardown"]
        assert len(set(recorder.scores)) > 2
        assert recorder.scores[-1] == model.log_predictive_density(X, y).mean()
        assert_array_equal(model.predict(X), estimator(4, random_state=0).fit(X, y).predict(X))

    @pytest.mark.parametrize("kind", [{"kernel": "euclidean"}, {"solver": "adam"}])
    def test_kernels_and_wide_networks_report_their_rounds_and_stop(self, kind):
        recorder = Recorder(stop_after=8, rows=noisy_surface(300, seed=1))
        model = BayesianMLPRegressor(random_state=0, **kind).set_callbacks(recorder).fit(X, Y)
        assert (model.n_iter_, model.converged_) == (8, False)
        assert recorder.scores[0] < recorder.scores[7] == recorder.scores[8]

    def test_a_callback_can_stop_the_rounds(self):
        model = network().set_callbacks(Recorder(stop_after=2)).fit(X, Y)
        assert (model.n_iter_, model.converged_) == (2, False)

    @pytest.mark.parametrize(
        "later_stage",
        [
            {"noise": "student_t"},
            {"noise": "heteroscedastic"},
            {"prune": "wald"},
            {"prior": priors.IntegratedScale(shape=1, rate=1)},
        ],
    )
    def test_a_stop_request_ends_every_stage(self, later_stage):
        recorder = Recorder(stop_after=2)
        model = network().set_params(**later_stage).set_callbacks(recorder).fit(X, Y)
        assert recorder.events.count("begin round") == recorder.events.count("end round") == 2
        assert not model.converged_
        assert all(mask.all() for mask in model.weight_mask_)
        assert model.coefs_[-1].shape[1] == 1 + (model.noise == "heteroscedastic")

    def test_a_stop_request_ends_a_search(self):
        class Impatient(Recorder):
            def on_fit_task_end(self, estimator, context):
                self.events.append("end")
                return self.events.count("end") >= 2

        search = EvidenceSearch(network()).set_callbacks(Impatient()).fit(X, Y)
        assert search.results_["n_fits"].sum() == 2
        assert set(search.results_["status"][2:]) == {"stopped"}
        assert search.score(X, Y) > 0

    def test_a_model_that_a_callback_saves_between_rounds_predicts(self):
        class Saver(Recorder):
            def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
                model = copy(fitted_estimator)
                for name in [name for name in vars(model) if "callback" in name]:
                    delattr(model, name)
                self.scores.append(pickle.loads(pickle.dumps(model)).score(X, Y))

        model = network().set_callbacks(saver := Saver()).fit(X, Y)
        assert len(saver.scores) == model.n_iter_ + 1
        assert saver.scores[-1] == model.score(X, Y)

    def test_a_pool_reports_each_fit(self):
        recorder = Recorder()
        RestartEnsemble(network(), n_restarts=2).set_callbacks(recorder).fit(X, Y)
        assert recorder.events.count("end Restarts") == 2

    def test_scikit_learns_scoring_monitor(self):
        name = next(iter(signature(callback.ScoringMonitor).parameters))  # it differs by version
        monitor = callback.ScoringMonitor(**{name: "r2"})
        model = network().set_callbacks(monitor).fit(X, Y)
        logs = monitor.get_logs()
        assert len(logs.data if hasattr(logs, "data") else logs.train_scores) == model.n_iter_ + 1
