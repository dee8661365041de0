import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor
from skbayesbp._inputs import merging

from support import noisy_surface

X = np.array([[0.0, 1.0], [1.0, 0.0], [-0.0, 1.0], [0.0, 1.0], [5.0, 5.0]])
Y = np.array([[1.0], [1.0], [1.0], [2.0], [3.0]])
WEIGHTS = np.array([1.0, 2.0, 3.0, 5.0, 0.0])


def test_equal_rows_merge_and_rows_that_differ_in_y_stay_apart():
    merged = merging.merge_rows([X, Y], WEIGHTS)
    assert_array_equal(merged.spread(merged.counts), [4, 2, 4, 5, np.nan])


def test_hash_collisions_lose_no_row(monkeypatch):
    monkeypatch.setattr(merging, "hashes_of", lambda bits: np.zeros(len(bits), np.uint64))
    merged = merging.merge_rows([X, Y], WEIGHTS)
    assert_array_equal(X[merged.index][merged.position[:4]], X[:4])
    assert_array_equal(Y[merged.index][merged.position[:4]], Y[:4])
    assert merged.counts.sum() == WEIGHTS.sum()


@pytest.mark.parametrize("estimator", [BayesianMLPRegressor, BayesianMLPClassifier])
def test_weights_equal_shuffled_repeats_exactly(estimator):
    X, y = noisy_surface(50)
    random = np.random.RandomState(0)
    y, weights = np.round(y), random.randint(0, 4, 50)
    repeated = random.permutation(np.repeat(np.arange(50), weights))
    first = estimator(5, random_state=0).fit(X, y, weights)
    second = estimator(5, random_state=0).fit(X[repeated], y[repeated])
    assert first.log_evidence_ == second.log_evidence_
    assert_array_equal(first.predict_std(X), second.predict_std(X))
