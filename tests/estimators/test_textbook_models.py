"""With no hidden layer and a weak prior, each family is the model that a textbook would fit."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special, stats
from statsmodels.base.model import GenericLikelihoodModel
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor
from skbayesbp.likelihoods import Beta, NegativeBinomial

from support import with_ones

N_ROWS = 2000
X = np.random.RandomState(0).randn(N_ROWS, 2)
DESIGN, SIGNAL = with_ones(X), X @ [0.6, -0.3] + 0.5
WEAK = {"prior_precision": 1e-8, "standardize": False, "curvature": "exact", "tol": 1e-8}
QUIETLY = {"disp": 0, "maxiter": 500, "method": "bfgs", "gtol": 1e-7}


def fitted(y, noise="gaussian", target_transform=None, curvature="exact", **arguments):
    model = BayesianMLPRegressor((), noise=noise, target_transform=target_transform, **WEAK)
    return model.set_params(curvature=curvature).fit(X, y, **arguments)


def assert_same(model, coefficients, errors, output=0, factor=1.0):
    ours = factor * np.append(model.coefs_[0][:, output], model.intercepts_[0][output])
    stds = np.append(model.coefs_std_[0][:, output], model.intercepts_std_[0][output])
    # The evidence allows for the fitted weights in the dispersion, as REML does.
    assert_allclose((ours - coefficients) / errors, 0, atol=0.06)
    assert_allclose(abs(factor) * stds, errors, rtol=0.005)


@pytest.mark.parametrize("noise", ["poisson", "negative_binomial"])
def test_counts_with_an_exposure(noise):
    random = np.random.RandomState(1)
    exposure = random.uniform(0.2, 5, N_ROWS)
    y = random.negative_binomial(3, 3 / (3 + exposure * np.exp(SIGNAL)))
    family = sm.Poisson if noise == "poisson" else sm.NegativeBinomial
    reference, model = (
        family(y, DESIGN, exposure=exposure).fit(**QUIETLY),
        fitted(y, noise, exposure=exposure),
    )
    assert_same(model, reference.params[:3], reference.bse[:3])
    assert_allclose(model.evidence_terms_["likelihood"], reference.llf, atol=0.02)
    if noise != "poisson":
        assert_allclose(model.dispersion_, reference.params[3], rtol=0.01)


def test_zero_inflated_counts():
    random = np.random.RandomState(1)
    y = random.negative_binomial(30, 30 / (30 + 4 * np.exp(SIGNAL)))
    y *= random.rand(N_ROWS) > special.expit(X[:, 1] - 1)

    def logs(y, location, p):
        zeros, counts = (
            special.expit(DESIGN @ p[:3]),
            stats.nbinom(np.exp(p[3]), special.expit(p[3] - location)),
        )
        return np.log(zeros * (y == 0) + (1 - zeros) * counts.pmf(y))

    reference, model = (
        maximum_likelihood(y, logs, [0, 0, 0, 3]),
        fitted(y, NegativeBinomial(inflated=True)),
    )
    assert_same(model, reference.params[:3], reference.bse[:3])
    assert_same(model, reference.params[3:6], reference.bse[3:6], output=1)


def test_gamma_and_the_hurdle():
    random = np.random.RandomState(1)
    y, is_zero = random.gamma(3, np.exp(SIGNAL)), random.rand(N_ROWS) < special.expit(X[:, 1])
    for noise, used in (("gamma", np.ones(N_ROWS, bool)), ("hurdle", ~is_zero)):
        model = fitted(y * used, noise, curvature="gauss_newton")
        glm = sm.GLM(y[used], DESIGN[used], sm.families.Gamma(sm.families.links.Log()))
        reference = glm.fit(scale=model.dispersion_)
        assert_same(model, reference.params, reference.bse)
        assert_allclose(model.dispersion_, glm.fit().scale, rtol=0.06)  # Pearson's estimate
    zeros = sm.Logit(is_zero, DESIGN).fit(disp=0)
    assert_same(model, zeros.params, zeros.bse, output=1)


def test_beta():
    mean = special.expit(SIGNAL)
    y = np.random.RandomState(1).beta(8 * mean, 8 * (1 - mean))
    reference, model = BetaModel(y, DESIGN).fit(**QUIETLY), fitted(y, "beta")
    assert_same(model, reference.params[:3], reference.bse[:3])
    assert_allclose(model.dispersion_, np.exp(-reference.params[3]), rtol=0.01)


def test_beta_whose_dispersion_varies():
    mean, total = special.expit(SIGNAL), 20 * np.exp(0.2 * X[:, 0])
    y = np.random.RandomState(1).beta(total * mean, total * (1 - mean))
    reference = BetaModel(y, DESIGN, exog_precision=DESIGN).fit(**QUIETLY)
    model = BayesianMLPRegressor((), noise=Beta(varying=True), prior_precision=1e-8).fit(X, y)
    assert_allclose(
        model.predict_std(X, "aleatoric") ** 2, reference.predict(which="var"), rtol=0.02
    )


@pytest.mark.parametrize("strength", [1, 10])
def test_ordered_classes(strength):
    latent = strength * SIGNAL + np.random.RandomState(1).logistic(size=N_ROWS)
    y = np.digitize(latent, strength * np.array([-0.7, 0, 0.6, 1.8]))
    reference = OrderedModel(y, X, distr="logit").fit(**QUIETLY)
    model = BayesianMLPClassifier((), output="ordinal", **WEAK).fit(X, y)
    assert_allclose(
        (model.coefs_[0][:, 0] - reference.params[:2]) / reference.bse[:2], 0, atol=0.06
    )
    assert_allclose(model.coefs_std_[0][:, 0], reference.bse[:2], rtol=0.005)
    thresholds = reference.model.transform_threshold_params(reference.params)[1:-1]
    assert_allclose(model.thresholds_ - model.intercepts_[0], thresholds, rtol=0.003, atol=0.003)


def maximum_likelihood(y, log_likelihood, start):
    """Fit by statsmodels' numerical derivatives; `start` has the other parameters."""

    class Model(GenericLikelihoodModel):
        def loglikeobs(self, params):
            return log_likelihood(y, DESIGN @ params[:3], params[3:])

    names = [f"p{j}" for j in range(len(start))]
    return Model(y, DESIGN, extra_params_names=names).fit(
        [0, 0, 0.5, *start], **QUIETLY | {"gtol": 1e-6}
    )


CENSORED = {
    "tobit": ({}, stats.norm),
    "lognormal": ({"target_transform": "log"}, lambda f, s: stats.lognorm(s, scale=np.exp(f))),
    "gamma": ({"noise": "gamma"}, lambda f, s: stats.gamma(s**-2, scale=np.exp(f) * s**2)),
    "student_t": ({"noise": "student_t"}, lambda f, s: stats.t(4, f, s)),
    "beta": ({"noise": "beta"}, lambda f, s: stats.beta(*special.expit([f, -f]) / s**2)),
}


@pytest.mark.parametrize("name", CENSORED)
def test_censoring_on_both_sides(name):
    parameters, family = CENSORED[name]
    true = family(SIGNAL, 0.5).rvs(random_state=1)
    y = true.clip(*np.quantile(true, [0.1, 0.6]))
    sides = np.sign(true - y)

    def logs(y, location, log_scale):
        each = family(location, np.exp(log_scale))
        return np.choose(1 + sides.astype(int), [each.logcdf(y), each.logpdf(y), each.logsf(y)])

    reference, model = maximum_likelihood(y, logs, [0.0]), fitted(y, **parameters, censored=sides)
    assert_same(model, reference.params[:3], reference.bse[:3])
    assert_allclose(model.evidence_terms_["likelihood"], reference.llf, atol=0.02)
    assert_allclose(model.log_predictive_density(X, y, censored=sides).sum(), reference.llf, atol=3)
