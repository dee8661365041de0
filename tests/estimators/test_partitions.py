import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone

from skbayesbp import (
    BayesianBasisRegressor,
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    RestartEnsemble,
)
from skbayesbp._partitions.rows import PartitionedRows

from support import EXACT_LINEAR, linear_log_evidence, noisy_plane, noisy_surface, with_gaps


@pytest.fixture(autouse=True)
def small_samples():
    """The sample then has 100 to 200 rows."""
    with config_context(working_memory=0.1), dask.config.set(scheduler="synchronous"):
        yield


def test_a_linear_model_is_that_of_the_table_in_memory():
    X, y = noisy_plane(1000)
    weights = np.arange(1000) % 3
    whole = BayesianMLPRegressor(**EXACT_LINEAR, noise_std=0.5, prior_precision=2.0)
    # y and the weights are cut otherwise than X, which has an empty chunk and split columns.
    parts = da.from_array(X, ((300, 0, 700), 2)), da.from_array(y, 450)
    split = clone(whole).fit(*parts, sample_weight=weights)
    whole.fit(X, y, sample_weight=weights)
    assert len(split.loo_log_density_) < 200
    assert_allclose(split.predict(X, return_std=True), whole.predict(X, return_std=True), atol=1e-6)
    expected = linear_log_evidence(X.repeat(weights, axis=0), y.repeat(weights), 2.0, 0.25)
    assert_allclose(split.log_evidence_, expected, rtol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        BayesianMLPRegressor(5, random_state=0),
        BayesianMLPRegressor(4, noise="heteroscedastic", random_state=0),
        BayesianBasisRegressor("spline"),
    ],
    ids=["network", "varying noise", "basis"],
)
def test_it_predicts_like_a_fit_in_memory(model):
    X, y = noisy_surface(3000)
    y = 10 * y
    split = clone(model).fit(da.from_array(X[:2000], (700, 2)), y[:2000])
    with config_context(working_memory=1024):
        whole = clone(model).fit(X[:2000], y[:2000])
    scores = [each.log_predictive_density(X[2000:], y[2000:]).mean() for each in (split, whole)]
    assert_allclose(*scores, atol=0.04)
    assert_allclose(split.log_evidence_, whole.log_evidence_, rtol=0.03)
    stds = [each.predict_std(X[2000:], "epistemic").mean() for each in (split, whole)]
    assert_allclose(*stds, rtol=0.3)


def test_a_frame_keeps_its_rare_levels_classes_and_gaps():
    X, y = noisy_plane(2000)
    frame = pd.DataFrame({"u": with_gaps(X[:, 0], 0.05), "v": X[:, 1], "site": "usual"})
    frame["label"] = np.where(y > 0, "high", "low")
    frame.loc[1234, "site"], frame.loc[1500, "label"], frame.loc[77, "v"] = "rare", "odd", np.nan
    parts = dd.from_pandas(frame, npartitions=12)
    model = BayesianMLPClassifier(()).fit(parts.drop(columns="label"), parts["label"])
    assert list(model.classes_) == ["high", "low", "odd"]
    assert {"site=usual", "v is missing"} <= {*model.input_names_}
    assert model.score(parts.drop(columns="label"), parts["label"]) > 0.88


def test_predictions_come_back_in_partitions():
    X, y = noisy_plane(90)
    parts, groups = da.from_array(X, (40, 3)), np.arange(90) % 5
    regressor = RestartEnsemble(BayesianMLPRegressor(()), n_restarts=1).fit(parts, y, groups=groups)
    classifier = BayesianMLPClassifier(()).fit(parts, y > 0)
    for predict in (
        lambda rows: regressor.predict(rows, groups=groups),
        lambda rows: regressor.predict(rows, return_std=True)[1],
        lambda rows: regressor.predict_interval(rows, 0.5),
        lambda rows: regressor.log_predictive_density(rows, y),
        lambda rows: classifier.predict_proba(X=rows),
        classifier.predict,
    ):
        lazy, expected = predict(parts), predict(X)
        assert (lazy.chunks[0], lazy.shape, lazy.dtype) == (
            (40, 40, 10),
            expected.shape,
            expected.dtype,
        )
        assert_allclose(lazy.compute(), expected)
    lazy, expected = classifier.predict(parts), classifier.predict(X)
    classifier.fit(X, y < 0)
    assert_array_equal(lazy.compute(), expected)


def test_settings_that_need_the_whole_table_say_that_they_gather_it():
    X, y = noisy_plane(500)
    model = BayesianMLPRegressor((), curvature="diagonal")
    with pytest.warns(UserWarning, match="gathered in one process.*'gauss_newton'"):
        model.fit(da.from_array(X, (100, 3)), y)
    assert_array_equal(model.predict(X), clone(model).fit(X, y).predict(X))
    with pytest.raises(MemoryError, match=r"Gathering 10,000,000,000 rows.*'gauss_newton'"):
        model.fit(da.ones((10**10, 20), chunks=(10**9, 20)), da.ones(10**10, chunks=10**9))


def test_mistakes_are_named():
    X, y = noisy_plane(500)
    parts, model = da.from_array(X, (100, 3)), BayesianMLPRegressor((), noise="poisson")
    with pytest.raises(ValueError, match="X has 500 rows, but y has 499"):
        model.fit(parts, y[1:])
    counts = np.arange(500.0)
    counts[333] = -1
    with pytest.raises(ValueError, match=r"In a sample of the rows: .* holds -1"):
        model.fit(parts, counts)
    counts = np.random.RandomState(0).permutation(5000) * 1.0
    parts, counts[3033] = da.from_array(noisy_plane(5000)[0], (3000, 3)), 7.5
    with pytest.raises(ValueError, match=r"starts at row 3,000: .* 7\.5 in row 33"):
        model.fit(parts, counts)
    assert not hasattr(model, "coefs_")


@pytest.mark.slow
def test_a_cluster_gives_the_same_fit_though_a_worker_is_killed(monkeypatch):
    X, y = noisy_surface(2000)
    parts, model = (da.from_array(X, (250, 2)), y), BayesianMLPRegressor(4, random_state=0)
    expected = clone(model).fit(*parts).predict(X, return_std=True)
    n_passes, summed = 0, PartitionedRows.cost_and_gradient

    def killing(*arguments):
        nonlocal n_passes
        if (n_passes := n_passes + 1) == 5:
            next(iter(cluster.workers.values())).process.process.kill()
        return summed(*arguments)

    monkeypatch.setattr(PartitionedRows, "cost_and_gradient", killing)
    settings = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster):
        mean, std = dask.compute(*model.fit(*parts).predict(parts[0], return_std=True))
    assert n_passes > 5
    assert_allclose([mean, std], expected, atol=1e-6)
