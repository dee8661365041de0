import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from skbayesbp import (
    BayesianBasisClassifier,
    BayesianBasisRegressor,
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    EvidenceSearch,
    RestartEnsemble,
)
from skbayesbp.likelihoods import Gaussian

from support import noisy_surface

NETWORKS = [BayesianMLPRegressor(), BayesianMLPClassifier()]
LINEAR = [type(network)(()) for network in NETWORKS]
# Small pools keep the suite quick; nothing in the contract depends on their size.
POOLS = [
    pool
    for small in (BayesianMLPRegressor(3), BayesianMLPClassifier(3))
    for pool in (
        RestartEnsemble(small, n_restarts=2),
        EvidenceSearch(small, {"hidden_layer_sizes": [(), (3,)]}, n_restarts=1),
    )
]
OTHER_KINDS = [
    BayesianMLPRegressor(kernel="euclidean"),
    BayesianMLPClassifier(kernel="cityblock"),
    BayesianMLPRegressor(16, solver="adam", max_iter=10),
    BayesianMLPClassifier(16, solver="adam", max_iter=10),
]
BASES = [BayesianBasisRegressor(), BayesianBasisClassifier()]
ESTIMATORS = [*NETWORKS, *POOLS, *OTHER_KINDS, *BASES]
# Between them, these have every option.
OPTIONS = [
    BayesianMLPRegressor(
        2, curvature="kronecker", noise="heteroscedastic", prior="entropic", direct_connections=True
    ),
    BayesianMLPRegressor((), noise="laplace", prior="weight_elimination", prune="diagonal"),
    BayesianMLPRegressor(2, noise=Gaussian(integrate_scale=True), curvature="exact"),
    BayesianMLPClassifier(3, activation=("sine", "tanh"), output="normalized", prune="wald"),
    BayesianBasisRegressor("legendre", noise="student_t", prior="smoothness"),
    BayesianBasisClassifier("conjunctions", prior="integrated", prune="chi2"),
]
OPTIONS = [each.set_params(tol=0.05) for each in OPTIONS]  # fewer rounds, for a quick suite


@pytest.fixture(autouse=True)
def seeded():
    np.random.seed(0)  # noqa: NPY002, since some checks leave random_state at None


# Some checks fit random labels, which rightly draws our warning.
@pytest.mark.filterwarnings("ignore:On rows that it left out, the model does worse")
@parametrize_with_checks(NETWORKS + LINEAR)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:On rows that it left out, the model does worse")
@pytest.mark.slow
@parametrize_with_checks(OTHER_KINDS + BASES)
def test_estimator_checks_of_other_kinds(estimator, check):
    check(estimator)


# On the checks' random labels, these options rightly report a collapse or a saddle. Varying noise
# can also settle on the three values of iris's labels, and then rightly reports a biased mean.
@pytest.mark.filterwarnings("ignore:With its scale integrated out", "ignore:The exact Hessian")
@pytest.mark.filterwarnings("ignore:On rows that it left out")
@pytest.mark.slow
@parametrize_with_checks(POOLS + OPTIONS)
def test_estimator_checks_of_pools_and_options(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:On rows that it left out")
@pytest.mark.slow
@parametrize_with_checks(
    [EvidenceSearch(clone(each).set_params(tol=0.1), n_restarts=1) for each in NETWORKS]
)
def test_estimator_checks_of_the_search_with_no_grid(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_no_tag_switches_checks_off(estimator):
    tags = get_tags(estimator)
    assert not any([tags.non_deterministic, tags.no_validation, tags._skip_test])
    assert not (tags.regressor_tags or tags.classifier_tags).poor_score


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("argument", ["return_std", "return_cov"])
@pytest.mark.parametrize(
    "model", [BayesianMLPRegressor(4), *POOLS[:2]], ids=lambda m: type(m).__name__
)
def test_error_bars_pass_through_a_pipeline(model, routing, argument):
    X, y = noisy_surface(40)
    with config_context(enable_metadata_routing=routing):
        pipeline = make_pipeline(MinMaxScaler(), clone(model).set_params(random_state=0)).fit(X, y)
        piped = pipeline.predict(X, **{argument: True})
    direct = pipeline[-1].predict(pipeline[0].transform(X), **{argument: True})
    assert_array_equal(piped[0], direct[0])
    assert_array_equal(piped[1], direct[1])


def test_y_std_is_routed():
    X, y = noisy_surface(40)
    with config_context(enable_metadata_routing=True):
        model = BayesianMLPRegressor(()).set_fit_request(y_std=True)
        make_pipeline(MinMaxScaler(), model).fit(X, y, y_std=np.ones(40))
    assert_allclose(model.log_evidence_, clone(model).fit(X, y, y_std=1).log_evidence_)


@pytest.mark.parametrize("estimator", NETWORKS)
def test_pickled_model_gives_the_same_error_bars_and_holds_no_rows(estimator):
    X, y = noisy_surface(2000)
    X = np.tile(X, 3)
    model = clone(estimator).set_params(hidden_layer_sizes=3, random_state=0).fit(X, y > 0)
    saved = pickle.dumps(model)
    assert_array_equal(pickle.loads(saved).predict_std(X), model.predict_std(X))
    assert len(saved) < X.nbytes
