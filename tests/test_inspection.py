import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbayesbp import BayesianMLPRegressor, RestartEnsemble
from skbayesbp.inspection import evidence_vs_test_error

from support import noisy_plane, noisy_surface

TRAIN, TEST = noisy_plane(), noisy_plane(500, seed=1)


def shrunk(precision):
    return make_pipeline(StandardScaler(), BayesianMLPRegressor((), prior_precision=precision))


def test_evidence_foretells_the_harm_of_too_strong_a_prior():
    fits = [shrunk(precision).fit(*TRAIN) for precision in (300, 1, 3000, 100)]
    found = evidence_vs_test_error(fits, *TEST, scoring="neg_mean_squared_error")
    assert_array_equal(found.log_evidence, [fit[-1].log_evidence_ for fit in fits])
    assert_allclose(
        found.test_error, [mean_squared_error(TEST[1], f.predict(TEST[0])) for f in fits]
    )
    assert_allclose(found.rank_correlation, -1)


def test_an_ensemble_stands_for_its_members():
    pool = RestartEnsemble(
        BayesianMLPRegressor((4, 4)), n_restarts=3, weighting="uniform", random_state=0
    )
    found = evidence_vs_test_error(pool.fit(*noisy_surface()), *noisy_surface(seed=1))
    assert_array_equal(found.log_evidence, pool.log_evidences_)
    densities = [m.log_predictive_density(*noisy_surface(seed=1)) for m in pool.estimators_]
    assert_allclose(found.test_error, -np.mean(densities, axis=1))


def test_too_few_or_incomparable_models_are_refused():
    fits = [shrunk(precision).fit(*TRAIN) for precision in (1, 100)]
    with pytest.raises(ValueError, match="at least 3"):
        evidence_vs_test_error(fits, *TEST)
    with pytest.raises(ValueError, match="not comparable"):
        evidence_vs_test_error([*fits, shrunk(10).fit(*TEST)], *TEST)
