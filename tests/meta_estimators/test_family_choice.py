"""The default search reads y, and compares the families that it allows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from skbayesbp import (
    BayesianBasisRegressor,
    BayesianMLPRegressor,
    EvidenceSearch,
    ExtrapolationWarning,
)
from skbayesbp._estimators.base import Supervision, fit_member
from skbayesbp._families.support import Support
from skbayesbp._inputs.folds import Folds, HoldOut
from skbayesbp._meta_estimators.families import MODES, OUTLIERS, families_for, suggested_by
from skbayesbp.inspection import summary
from skbayesbp.likelihoods import Beta, Hurdle

from support import mostly_zeros

RANDOM = np.random.RandomState(0)
X = RANDOM.uniform(-1, 1, (300, 1))
F, NOISE = X[:, 0], RANDOM.randn(300)
COUNTS = RANDOM.negative_binomial(1, 1 / (1 + np.exp(F)))
TARGETS = {
    "counts": COUNTS,
    "positive amounts": np.exp(F + NOISE),
    "zeros and amounts": np.exp(F + NOISE) * (RANDOM.rand(300) < 0.6),
    "shares": RANDOM.beta(special.expit(F), special.expit(-F)),
    "amounts above a floor": np.maximum(F + NOISE, -0.5),
    "several modes": F + np.sign(NOISE) + 0.1 * RANDOM.randn(300),
    "real numbers": np.round(12 + 10 * F + NOISE / 2),  # whole, but far less noisy than counts
}


def searched(y, estimator=None, X=X, **arguments):
    estimator = estimator or BayesianMLPRegressor(tol=0.01)
    return EvidenceSearch(estimator, n_restarts=1, random_state=0).fit(X, y, **arguments)


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.slow
def test_it_finds_the_family_and_says_why(name):
    search = searched(TARGETS[name])
    assert f"It is modelled as {name}." in search.family_reason_
    assert "nats per row against" in " ".join(summary(search).split())


@pytest.mark.slow
def test_zeros_no_longer_pull_the_mean_to_nothing():
    (X, y), (X_new, _) = mostly_zeros(200), mostly_zeros(2000, seed=1)
    search = searched(y, BayesianMLPRegressor(tol=0.05), X)
    assert isinstance(search.family_params_["noise"], Hurdle)
    assert search.masses_.tolist() == [0]
    distribution = search.predict_distribution(X_new)
    assert_allclose(distribution.mean().mean(), y.mean(), rtol=0.15)
    assert_allclose(distribution.cdf(0).mean(), np.mean(y == 0), atol=0.02)
    assert distribution[:20].ppf(1e-6).min() == 0


@pytest.mark.parametrize("weighting", ["stacking", "evidence"])
@pytest.mark.slow
def test_on_a_basis_and_with_an_exposure(weighting):
    search = EvidenceSearch(BayesianBasisRegressor(tol=0.05), weighting=weighting, random_state=0)
    exposure = 1.0 + np.arange(300) % 5
    y = np.random.RandomState(0).poisson(exposure * np.exp(1 + F))
    assert search.fit(X, y, exposure=exposure).family_params_ == {"noise": "poisson"}
    assert_allclose(search.predict([[0.0]], exposure=10), 10 * np.e, rtol=0.1)


@pytest.mark.parametrize(
    ("parameters", "arguments"),
    [({"noise": "laplace"}, {}), ({"noise_std": 1.0}, {}), ({}, {"y_std": 0.1})],
)
def test_the_users_choices_leave_no_family_to_choose(parameters, arguments):
    search = searched(COUNTS + 0.1 * NOISE, BayesianMLPRegressor(**parameters), **arguments)
    assert search.family_params_ is search.family_reason_ is None


@pytest.mark.parametrize(
    ("low", "high", "is_whole", "heaps", "names"),
    [
        (-1, 5, True, (), ["real numbers"]),
        (0, 9, True, (0,), ["counts", "zeros and amounts", "real numbers"]),
        (3, 9, True, (), ["real numbers", "positive amounts", "counts"]),
        (0, 9, False, (), ["real numbers", "zeros and amounts"]),
        (0.1, 0.9, False, (), ["real numbers", "positive amounts", "shares"]),
        (5, 100, False, (100,), ["shares", "amounts below a ceiling", "real numbers"]),
        (-5, 2, False, (2,), ["amounts below a ceiling", "real numbers"]),
    ],
)
def test_the_families_that_y_allows(low, high, is_whole, heaps, names):
    support = Support(low, high, 7, is_whole, heaps, bool(heaps))
    families = families_for(support, has_exposure=False, is_censored=False)
    assert [family.name for family in families] == names
    assert names[0] != "shares" or families[0].variants[0][0] == {"noise": Beta(high=100)}


def test_a_density_is_compared_with_counts_by_its_mass_on_each_whole_number():
    y = 1 + (F > 0) + (NOISE > 1.5) + (NOISE < -1.5) * 2.0
    model, (train, test) = BayesianMLPRegressor(()), np.split(np.arange(300), [299])
    supervision = Supervision(hold_out=HoldOut(Folds(((train, test),)), 0, is_read=True))
    record = fit_member(model, X, {"y": y}, supervision)
    normal = stats.norm(*BayesianMLPRegressor(()).fit(X[train], y[train]).predict(X[test], True))
    mass = normal.cdf(y[test] + 0.5) - normal.cdf(y[test] - 0.5)
    assert_allclose(record.reading.log_scores, np.log(mass), atol=0.01)


@pytest.mark.parametrize(
    ("errors", "expected"),
    [(stats.norm, []), (stats.expon, []), (stats.arcsine, [MODES]), (stats.t(2), [OUTLIERS])],
)
def test_what_the_shape_of_the_errors_suggests(errors, expected):
    assert (
        suggested_by(errors.ppf(np.linspace(0.001, 0.999, 999))[:, None], np.ones(999)) == expected
    )


def test_a_grid_gives_masses_to_all_its_noises_or_refuses():
    X, y = mostly_zeros(200)
    search = EvidenceSearch(
        BayesianMLPRegressor(()), {"noise": ["gaussian", "student_t", "hurdle"]}
    )
    assert isinstance(search.fit(X, y).best_estimator_.dispersion_, float)
    assert search.best_params_ == {"noise": "hurdle"}
    assert np.ptp(search.results_["log_evidence"]) < 30
    with pytest.raises(ValueError, match=r"masses at \[\] and at \[0.0\]"):
        search.fit(X, np.where(X[:, 0] < 0.03, 0, 1 + y + X[:, 1]))


def test_a_cell_far_along_a_long_tail_does_not_explode_through_the_link():
    size = np.exp(F + NOISE)
    y = size * np.exp(0.2 * np.random.RandomState(1).randn(300))
    search = searched(y, BayesianMLPRegressor(target_transform="log"), size[:, None])
    with pytest.warns(ExtrapolationWarning):
        assert y.max() / 3 < search.predict([[30 * size.max()]])[0] < 3 * y.max()
