from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from skbayesbp import (
    BayesianBasisClassifier,
    BayesianBasisRegressor,
    BayesianMLPRegressor,
    EvidenceSearch,
    bases,
)
from skbayesbp._core.layouts import InputLayout
from skbayesbp._terms.bases.features import Sample
from skbayesbp._terms.bases.resolve import BASES
from skbayesbp.priors import Smoothness

from support import finite_differences, linear_log_evidence, noisy_surface, with_gaps, with_ones

LINE = np.linspace(-1, 1, 2001)[:, None]


def features_of(basis, inputs):
    layout = InputLayout.plain([f"x{j + 1}" for j in range(inputs.shape[1])])
    return basis._fit(
        Sample(inputs, np.ones(inputs.shape[1], bool), layout), np.random.RandomState(0)
    )


def roughness_of(basis, inputs, names):
    features = features_of(basis, inputs)
    chosen = [features.layout.names.index(name) for name in names]
    return features.roughness()[np.ix_(chosen, chosen)]


def bits(size):
    return np.array(list(product([0.0, 1.0], repeat=size)))


def test_splines_are_scikit_learns_even_beyond_the_data():
    reference = SplineTransformer(n_knots=7, extrapolation="linear").fit(LINE)
    assert_allclose(
        features_of(bases.Spline(6), LINE)(2 * LINE), reference.transform(2 * LINE), atol=1e-12
    )


def test_monomials_are_scikit_learns():
    X = np.vstack([np.random.RandomState(0).uniform(-1, 1, (20, 3)), 2 * bits(3) - 1])
    ours = features_of(bases.Polynomial(3, interactions=3), X)(X)
    theirs = PolynomialFeatures(3, include_bias=False).fit_transform(X)
    assert_allclose(ours[:, ours[0].argsort()], theirs[:, theirs[0].argsort()])


def test_legendre_and_hermite_functions_are_orthogonal():
    def gram(values, grid):
        return integrate.simpson(values[:, :, None] * values[:, None], x=grid, axis=0)

    legendre = features_of(bases.Legendre(4), LINE)(LINE)
    assert_allclose(gram(legendre, LINE[:, 0]), np.diag(2 / np.array([3, 5, 7, 9])), atol=1e-8)
    hermite = features_of(bases.Hermite(4), LINE)(6 * LINE)
    assert_allclose(gram(hermite, 12 * LINE[:, 0]), np.eye(5), atol=1e-8)
    slopes = finite_differences(features_of(bases.Legendre(5, integrated=True), LINE), LINE)[..., 0]
    assert_allclose(slopes, np.column_stack([np.ones(2001), legendre]), atol=1e-7)


def test_roughness_of_waves_and_monomials():
    fourier, square = bases.Fourier(3, interactions=2, padding=0), np.tile(LINE, 2)
    waves = [f"{wave}({n} x1)" for wave in ("sin", "cos") for n in (1, 2, 3)]
    actual = roughness_of(fourier, np.pi * LINE, waves)
    assert_allclose(actual, np.diag([0.375, 6, 30.375] * 2), atol=1e-3)
    actual = roughness_of(fourier, np.pi * square, ["sin(1 x1) * cos(2 x2)", "cos(2 x1)"])
    assert_allclose(actual, np.diag([1.171875, 1.5]), atol=0.02)
    actual = roughness_of(bases.Polynomial(), square, ["x1^2", "x2^2", "x1 * x2"])
    assert_allclose(4 * actual, [[3, 1, 0], [1, 3, 0], [0, 0, 1]], atol=0.01)


def test_roughness_of_conjunctions_is_their_change_under_flips():
    signs = product([None, True, False], repeat=4)
    terms = [{i: s for i, s in enumerate(each) if s is not None} for each in signs][1:]
    features, inputs = features_of(bases.Conjunctions(terms=terms), bits(4)), bits(4)
    changes = np.vstack([features(np.abs(inputs - flip)) - features(inputs) for flip in np.eye(4)])
    assert_allclose(features.roughness(), changes.T @ changes / 32)


def test_worked_values_for_conjunctions():
    terms = [
        {"x1": True, "x3": False, "x6": True},
        {"x1": True, "x3": True, "x5": True},
        {"x2": True, "x3": True},
        {"x1": True},
    ]
    expected = [[6, -1, -1, 2], [-1, 6, 1, 2], [-1, 1, 8, 0], [2, 2, 0, 8]]
    assert_allclose(
        16 * features_of(bases.Conjunctions(terms=terms), bits(6)).roughness(), expected
    )
    assert_allclose(features_of(bases.Conjunctions(), bits(2)).roughness().sum(), 2.5)


@pytest.mark.parametrize("basis", [*BASES, SplineTransformer(sparse_output=True)], ids=str)
def test_regression_is_the_exact_linear_model_of_its_terms(basis):
    X, y = noisy_surface(60)
    model = BayesianBasisRegressor(basis, noise_std=0.3, prior_precision=2, standardize=False)
    terms = model.fit(X, y)._model.posterior.features(X)
    design = with_ones(terms)
    weights = np.linalg.solve(design.T @ design + 0.18 * np.eye(design.shape[1]), design.T @ y)
    assert_allclose(model.predict(X), design @ weights, atol=1e-6)
    assert_allclose(model.log_evidence_, linear_log_evidence(terms, y, 2, 0.09))
    assert_allclose(model.predict_gradient(X), finite_differences(model.predict, X), atol=1e-5)
    assert len(model.input_names_) == len(model.coefs_[0]) == terms.shape[1]


def test_classification_is_multinomial_logistic_regression_on_its_terms():
    X, y = noisy_surface(300)
    labels = np.digitize(y + np.random.RandomState(1).randn(300), [-0.5, 0.5])
    model = BayesianBasisClassifier("polynomial", prior_precision=1e-5, standardize=False)
    terms = model.fit(X, labels)._model.posterior.features(X)
    reference = LogisticRegression(C=1e5, tol=1e-10, max_iter=1000).fit(terms, labels)
    actual = special.softmax(terms @ model.coefs_[0] + model.intercepts_[0], axis=1)
    assert_allclose(actual, reference.predict_proba(terms), atol=1e-3)


def test_a_singular_penalty_gives_the_gaussian_prior_that_it_stands_for():
    X, y = noisy_surface(40)
    difference = np.diff(np.eye(5), axis=0)
    penalty, level = difference.T @ difference, np.full((5, 5), 0.2)
    model = BayesianBasisRegressor(
        "polynomial",
        prior=Smoothness(penalty),
        prior_precision=[3, 0.5, 2],
        noise_std=0.3,
        standardize=False,
    ).fit(X, y)
    design = with_ones(model._model.posterior.features.features(X))
    precision = np.diag([0, 0, 0, 0, 0, 2.0])
    precision[:5, :5] = 3 * penalty + 0.5 * level
    marginal = design @ np.linalg.solve(precision, design.T) + 0.09 * np.eye(40)
    hessian = precision + design.T @ design / 0.09
    weights = np.linalg.solve(hessian, design.T @ y / 0.09)[:5]
    assert list(model.prior_groups_) == ["rough", "smooth", "intercepts[0]"]
    assert_allclose(model.log_evidence_, stats.multivariate_normal(cov=marginal).logpdf(y))
    assert_allclose(model.coefs_[0][:, 0], weights, atol=1e-6)
    assert_allclose(model.coefs_std_[0][:, 0] ** 2, np.diag(np.linalg.inv(hessian))[:5])
    assert_allclose(model.saliencies_[0][:, 0], np.diag(hessian)[:5] * weights**2 / 2, rtol=1e-4)


def test_smoothness_beats_weight_decay_on_a_smooth_curve():
    random = np.random.RandomState(0)
    x = random.uniform(-3, 3, (230, 1))
    y = np.sin(1.5 * x[:, 0]) + 0.1 * random.randn(230)
    decay, smooth = (
        BayesianBasisRegressor(bases.Fourier(30), prior=prior).fit(x[:30], y[:30])
        for prior in ("layerwise", "smoothness")
    )
    assert smooth.log_evidence_ > decay.log_evidence_ + 10
    assert smooth.score(x[30:], y[30:]) > max(decay.score(x[30:], y[30:]), 0.9)


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("prior", ["ard", "smoothness"])
def test_every_basis_takes_gaps_and_categories(basis, prior):
    random = np.random.RandomState(0)
    x, site = random.randn(80), random.choice(["a", "b", "c"], 80)
    frame = pd.DataFrame({"x": with_gaps(x, 0.03), "site": site, "same": 1.0})
    y = x + 3 * (site == "b") + 0.1 * random.randn(80)
    model = BayesianBasisRegressor(basis, prior=prior, random_state=0).fit(frame, y)
    assert model.score(frame, y) > 0.9
    assert model.feature_importances_[2] == 0


def test_one_search_ranks_a_spline_a_radial_basis_and_a_network():
    X, y = noisy_surface(150)
    models = [
        BayesianBasisRegressor("spline", prior="smoothness"),
        BayesianBasisRegressor(),
        BayesianMLPRegressor(1),
    ]
    search = EvidenceSearch(Pipeline([("model", models[0])]), {"model": models}, random_state=0)
    assert search.fit(X, y).results_["rank"].tolist() == [1, 2, 3]
    assert search.results_["n_fits"].tolist() == [1, 1, 5]


def test_the_default_search_tries_bases_and_priors():
    random = np.random.RandomState(0)
    X = random.randn(100, 2)
    search = EvidenceSearch(BayesianBasisRegressor(), random_state=0)
    assert (
        search.fit(X, X.prod(axis=1) + 0.1 * random.randn(100)).best_params_["basis"]
        == "polynomial"
    )


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"basis": "wavelet"}, "basis must be one of"),
        ({"basis": bases.Spline(200, interactions=2)}, "over 20000 terms"),
        ({"basis": bases.Conjunctions(terms=[{"age": True}])}, r"names the inputs \['age'\]"),
        ({"basis": "polynomial", "prior": Smoothness(np.eye(3))}, "has 3 rows.*5 terms"),
        ({"prior": Smoothness(-np.eye(3))}, "positive semidefinite"),
    ],
)
def test_bad_bases(params, message):
    with pytest.raises(ValueError, match=message):
        BayesianBasisRegressor(**params).fit(*noisy_surface(20))
