import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch, RestartEnsemble
from skbayesbp.inspection import coefficients

RANDOM, N = np.random.RandomState(0), 800
X = pd.DataFrame({"age": RANDOM.normal(50, 10, N), "site": RANDOM.choice(list("abc"), N)})
X["smokes"] = RANDOM.rand(N) < 0.3
DESIGN = np.column_stack([np.ones(N), X["age"], X["site"] == "b", X["site"] == "c", X["smokes"]])
LINK = DESIGN @ [-1.5, 0.04, 0.5, -0.4, 0.3]
YEARS, NOISE = RANDOM.uniform(1, 3, N), RANDOM.randn(N)
COUNTS, AMOUNTS = RANDOM.poisson(YEARS * np.exp(LINK)), RANDOM.gamma(5, 20 * np.exp(LINK))
RANKS = np.digitize(LINK + RANDOM.logistic(size=N), [0, 1.5])
WEAK = {"hidden_layer_sizes": (), "prior_precision": 1e-6, "tol": 1e-8}
GAMMA = sm.families.Gamma(sm.families.links.Log())

CASES = {
    "gaussian": ({}, 100 + 30 * (LINK + NOISE), lambda y: sm.OLS(y, DESIGN)),
    "log": ({"target_transform": "log"}, AMOUNTS, lambda y: sm.OLS(np.log(y), DESIGN)),
    "gamma": ({"noise": "gamma"}, AMOUNTS, lambda y: sm.GLM(y, DESIGN, GAMMA)),
    "poisson": ({"noise": "poisson"}, COUNTS, lambda y: sm.Poisson(y, DESIGN, exposure=YEARS)),
    "negative binomial": (
        {"noise": "negative_binomial"},
        RANDOM.poisson(AMOUNTS / 20),
        lambda y: sm.NegativeBinomial(y, DESIGN),
    ),
    "beta": (
        {"noise": "beta"},
        RANDOM.beta(20 * expit(LINK), 20 * expit(-LINK)),
        lambda y: BetaModel(y, DESIGN),
    ),
    "logistic": ({"output": "softmax"}, 1 * (RANKS > 0), lambda y: sm.Logit(y, DESIGN)),
    "softmax": ({"output": "softmax"}, RANKS, lambda y: sm.MNLogit(y, DESIGN)),
    "pinned": ({"output": "pinned_softmax"}, RANKS, lambda y: sm.MNLogit(y, DESIGN)),
    "ordinal": (
        {"output": "ordinal"},
        RANKS,
        lambda y: OrderedModel(y, DESIGN[:, 1:], distr="logit"),
    ),
}


def assert_matches(table, params, errors, rows=slice(None)):
    """Within a share of a standard error; an estimated dispersion differs a little by method."""
    size = len(table["name"][rows])
    params, errors = (np.ravel(each, order="F")[:size] for each in (params, errors))
    assert_allclose((table["estimate"][rows] - params) / errors, 0, atol=0.05)
    assert_allclose(table["std"][rows], errors, rtol=0.05)


@pytest.mark.parametrize("name", CASES)
def test_each_family_matches_statsmodels(name):
    settings, y, peer = CASES[name]
    kind = BayesianMLPClassifier if "output" in settings else BayesianMLPRegressor
    model = kind(**WEAK, **settings).fit(X, y, **({"exposure": YEARS} if name == "poisson" else {}))
    is_glm = isinstance(peer := peer(y), sm.GLM | sm.OLS)
    found = peer.fit() if is_glm else peer.fit(method="bfgs", maxiter=500, disp=False)
    assert_matches(coefficients(model), found.params, found.bse)


def test_levels_name_their_reference_and_intervals_have_their_coverage():
    y = LINK + NOISE
    table = coefficients(RestartEnsemble(BayesianMLPRegressor(**WEAK)).fit(X, y), 0.95)
    names = ["intercept", "age", "site=b vs a", "site=c vs a", "smokes=True vs False"]
    assert list(table) == ["name", "estimate", "std", "low", "high"]
    assert table["name"].tolist() == names
    ends = np.column_stack([table["low"], table["high"]])
    assert_allclose(ends, sm.OLS(y, DESIGN).fit().conf_int(0.05), atol=2e-3)


def test_groups_match_a_mixed_model():
    groups = np.arange(N) % 40
    y = 10 * (LINK + NOISE + np.random.RandomState(1).randn(40)[groups])
    model = BayesianMLPRegressor(**WEAK | {"prior_precision": [1e-6, 1e-6]})
    table = coefficients(model.fit(X, y, groups=groups))
    found = sm.MixedLM(y, DESIGN, groups).fit()
    assert_matches(table, found.params, found.bse)


@pytest.mark.parametrize("groups", [None, np.arange(N) % 40])
def test_the_prior_that_the_evidence_chose_is_taken_out(groups):
    y = LINK / 4 + NOISE + (0 if groups is None else np.random.RandomState(1).randn(40)[groups])
    model = BayesianMLPRegressor(()).fit(X, y, groups=groups)
    found = (sm.OLS(y, DESIGN) if groups is None else sm.MixedLM(y, DESIGN, groups)).fit()
    assert_matches(coefficients(model), found.params, found.bse)
    model.set_params(prior_precision=model.prior_precision_).fit(X, y, groups=groups)
    assert found.params[1] - coefficients(model)["estimate"][1] > 0.15 * found.bse[1]


def sandwich(y, design, weights):
    found = sm.GLM(y, design, sm.families.Binomial(), var_weights=weights).fit()
    slopes = (weights * (y - found.mu))[:, None] * design @ found.cov_params()
    return found.params, np.linalg.norm(slopes, axis=0)


@pytest.mark.parametrize(("oversampling", "slack"), [(1, 1), (6, 2.5)])  # few events count less
@pytest.mark.parametrize("columns", [[0, 1, 2, 3, 4], [0, 2, 3, 4]])  # without age, rows repeat
def test_survey_weights_give_the_errors_of_a_sandwich(oversampling, slack, columns):
    y, design = 1 * (RANKS > 1), DESIGN[:, columns]
    weights = np.random.RandomState(1).lognormal(7, 0.4, N) / np.where(y, oversampling, 1)
    estimates, errors = sandwich(y, design, weights)
    table = X if 1 in columns else X.drop(columns="age")
    table = coefficients(BayesianMLPClassifier(()).fit(table, y, weights))
    assert_allclose((table["estimate"] - estimates) / errors, 0, atol=0.1 * slack)
    assert_allclose(table["std"], errors, rtol=0.05 * slack)


def test_widely_spread_survey_weights_give_them_too():
    weights, y = np.random.RandomState(1).lognormal(7, 0.7, N).round(), 1 * (RANKS > 0)
    estimates, errors = sandwich(y, DESIGN, weights)
    table = coefficients(BayesianMLPClassifier(()).fit(X, y, weights))
    assert_allclose((table["estimate"] - estimates) / errors, 0, atol=0.1)
    assert_allclose(table["std"], errors, rtol=0.05)


def test_a_hurdle_has_a_part_for_its_amounts_and_one_for_its_zeros():
    is_zero = RANKS == 0
    table = coefficients(BayesianMLPRegressor(**WEAK, noise="hurdle").fit(X, AMOUNTS * ~is_zero))
    amounts = sm.GLM(AMOUNTS[~is_zero], DESIGN[~is_zero], GAMMA).fit()
    zeros = sm.Logit(1 * is_zero, DESIGN).fit(disp=False)
    assert table["name"][6] == "mass at 0: age"
    assert_matches(table, amounts.params, amounts.bse, slice(5))
    assert_matches(table, zeros.params, zeros.bse, slice(5, None))


def test_several_targets_go_by_their_names():
    y = pd.DataFrame({"a": LINK + NOISE, "b": 1000 * (NOISE[::-1] - LINK)})
    table, found = (
        coefficients(BayesianMLPRegressor(**WEAK).fit(X, y)),
        sm.OLS(y["b"], DESIGN).fit(),
    )
    assert table["name"][6] == "b: age"
    assert_matches(table, found.params, found.bse, slice(5, None))


def test_gaps_times_ordered_levels_and_constants():
    days = np.arange(N)
    table = pd.DataFrame({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"), "one": 1})
    table["size"] = pd.Categorical.from_codes(RANKS, ["s", "m", "l"], ordered=True)
    table["dose"] = np.where(is_gap := np.random.RandomState(1).rand(N) < 0.2, np.nan, YEARS)
    y = 0.01 * days + np.array([0, 3, 4])[RANKS] + 2 * is_gap + NOISE / 10
    found = coefficients(BayesianMLPRegressor(**WEAK).fit(table, y))
    names = ["day", "size=m vs s", "size=l vs s", "dose", "dose is missing"]
    assert found["name"][1:].tolist() == names
    assert_allclose(found["estimate"][1:], [0.01, 3, 4, 0, 2], atol=0.03)
    assert_allclose(found["estimate"][1], 0.01, rtol=0.02)


@pytest.mark.parametrize(
    "model",
    [
        BayesianMLPRegressor(2, random_state=0),
        BayesianMLPRegressor((), input_encoding="piecewise"),
        BayesianMLPRegressor(kernel="euclidean"),
        EvidenceSearch(
            BayesianMLPRegressor(()), {"prior": ["ard", "isotropic"]}, weighting="uniform"
        ),
    ],
)
def test_other_models_are_refused(model):
    with pytest.raises(ValueError, match=r"has no coefficients.*hidden_layer_sizes=\(\)"):
        coefficients(model.fit(X[:60], (LINK + NOISE)[:60]))
