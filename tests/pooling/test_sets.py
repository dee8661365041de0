"""Sets of classes cover as often as they were asked to."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch, RestartEnsemble
from skbayesbp._pooling.sets import HeldOutLabels


def rare_classes(n_rows, seed):
    random = np.random.RandomState(seed)
    y = random.choice(3, n_rows, p=[0.8, 0.18, 0.02])
    return random.randn(n_rows, 2) + 1.5 * np.eye(3)[y, 1:], y


def pool(**parameters):
    return RestartEnsemble(BayesianMLPClassifier(()), n_restarts=1, **parameters)


@pytest.mark.parametrize(("n_rows", "rank"), [(8, None), (9, 9), (19, 18), (20, 19)])
def test_the_limit_is_the_conformal_quantile(n_rows, rank):
    logs = -np.arange(1.0, n_rows + 1)
    labels = HeldOutLabels.of(logs[::-1], np.zeros(n_rows, int), np.ones(n_rows))
    sets = labels.sets(-np.arange(1.0, 100)[:, None], 0.9, per_class=False)
    assert sets.sum() == (rank or 99)


def test_each_class_is_covered_on_average_over_tables():
    covered = {False: [], True: []}
    for seed in range(12):
        model, (X_new, y_new) = pool().fit(*rare_classes(2000, seed)), rare_classes(2000, 99 + seed)
        for per_class, shares in covered.items():
            holds = model.predict_set(X_new, 0.8, per_class)[np.arange(len(y_new)), y_new]
            shares.append([holds.mean(), *(np.bincount(y_new, holds) / np.bincount(y_new))])
    assert_allclose(np.mean(covered[True], axis=0), 0.8, atol=0.06)
    assert_allclose(np.mean(covered[False], axis=0)[0], 0.8, atol=0.015)
    assert np.mean(covered[False], axis=0)[-1] < 0.2  # the rare class


def test_a_rare_class_makes_a_pool_hold_out_more_folds():
    X, y = rare_classes(2000, 0)
    search = EvidenceSearch(
        BayesianMLPClassifier(tol=0.5), {"hidden_layer_sizes": [12]}, n_restarts=1
    )
    assert search.fit(X, y).results_["n_fits"].tolist() == [5]
    assert search.fit(X, y > 0).results_["n_fits"].tolist() == [1]


def test_sets_grow_with_the_coverage():
    X, y = rare_classes(300, 0)
    model = pool().fit(X, np.array(["usual", "less", "rare"])[y])
    small, large = (model.predict_set(X, coverage, per_class=True) for coverage in (0.5, 0.95))
    assert_array_equal(small & large, small)
    assert small.sum() < large.sum()
    assert large[:, list(model.classes_).index("rare")].all()  # too few rows to leave it out by


def test_what_cannot_give_sets_says_so():
    X, y = rare_classes(100, 0)
    assert not hasattr(RestartEnsemble(BayesianMLPRegressor()), "predict_set")
    with pytest.raises(ValueError, match="weighting='stacking'"):
        pool(weighting="uniform").fit(X, y).predict_set(X)
    with pytest.raises(ValueError, match="coverage must be above 0 and below 1"):
        pool().fit(X, y).predict_set(X, 90)
