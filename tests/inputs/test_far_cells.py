"""Wild cells in training, and rows far from the data in prediction."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skbayesbp as sk
from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, ExtrapolationWarning
from skbayesbp.inspection import novelty

RANDOM = np.random.RandomState(0)
X, NEW = (pd.DataFrame(RANDOM.rand(400, 3), columns=["age", "b", "c"]) for _ in range(2))


def signal(frame):
    return (np.sin(4 * frame["age"]) + 2 * frame["b"]).to_numpy()


Y, NEW_Y = (signal(frame) + 0.1 * RANDOM.randn(400) for frame in (X, NEW))


def rmse(model, new=NEW):
    return np.sqrt(np.mean((model.predict(new) - NEW_Y) ** 2))


def with_age(frame, rows, value):
    frame = frame.copy()
    frame.loc[rows, "age"] = value
    return frame


@pytest.mark.parametrize(
    ("value", "encoding"),
    [(9999, "linear"), (-999, "quantile"), (1e300, "linear"), (99, "piecewise")],
)
def test_a_network_survives_a_wild_cell_and_names_it(value, encoding):
    model = BayesianMLPRegressor(8, input_encoding=encoding, random_state=0)
    clean = rmse(model.fit(X, Y))
    with pytest.warns(UserWarning, match=f"'age' holds {value:g} in row 17".replace("+", ".")):
        model.fit(with_age(X, 17, value), Y)
    assert rmse(model) < 1.15 * clean
    assert "['age'] have cells far outside" in sk.inspection.summary(model)
    assert np.isfinite(model.predict_std(with_age(X, 17, value))).all()


def test_a_code_in_many_rows_spoils_neither_the_network_nor_the_completions():
    frame = with_age(X, slice(0, 79), -999).assign(twin=X["age"].mask(X.index % 10 == 0))
    with pytest.warns(UserWarning, match="-999 in row 0.*80 rows in all"):
        model = BayesianMLPRegressor(8, random_state=0).fit(frame, Y)
    new = NEW.assign(twin=np.nan)
    assert_allclose(model.completer_.transform(new)["twin"], NEW["age"], atol=0.1)
    assert rmse(model, NEW.assign(twin=NEW["age"])) < 0.15


def test_slopes_beyond_a_fence():
    with pytest.warns(UserWarning, match="9999"):
        model = BayesianMLPRegressor(4, random_state=0).fit(with_age(X, 17, 9999), Y)
    at = X[:3].assign(age=[0.5, 1.5, 30])
    up, down = (model.predict(at.assign(age=at["age"] + step)) for step in (1e-6, -1e-6))
    assert_allclose(model.predict_gradient(at)[:, 0], (up - down) / 2e-6, atol=1e-6)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_linear_model_stays_linear_and_warns(container):
    wild = with_age(X, 17, 9999).to_numpy()
    with pytest.warns(UserWarning, match="Column 0 holds 9999 in row 17"):
        model = BayesianMLPRegressor(()).fit(container(wild), wild @ [1e-3, 20, 0] + Y / 10)
    line = np.outer([0, 1, 5000, 9999], [1, 0, 0])
    assert_allclose(np.diff(model.predict(line)) / np.diff(line[:, 0]), 1e-3, rtol=0.02)
    assert np.ptp(model.predict_gradient(line), axis=0).max() < 1e-12


def test_a_row_of_no_weight_is_not_wild():
    weights = 1.0 * (X.index != 17)
    model = BayesianMLPRegressor(2, random_state=0)
    expected = model.fit(X, Y, weights).predict(NEW)
    assert_array_equal(model.fit(with_age(X, 17, 9999), Y, weights).predict(NEW), expected)


@pytest.mark.parametrize("centre", [0.0, 0.5], ids=["positive", "around zero"])
def test_a_row_of_totals_is_named(centre):
    frame = X - centre
    frame.loc["Total"] = frame.sum().round(4)
    with pytest.warns(UserWarning, match=r"row 400 \(index Total\) are the totals.*skipfooter"):
        BayesianMLPClassifier(()).fit(frame, np.append(Y > 1, True))


def test_a_wild_target_is_named_unless_the_noise_expects_it():
    y = np.where(X.index == 5, -999, Y)
    with pytest.warns(UserWarning, match="y holds -999 in row 5.*student_t"):
        BayesianMLPRegressor(()).fit(X, y)
    assert BayesianMLPRegressor((), noise="student_t").fit(X, y).score(NEW, NEW_Y) > 0.6


@pytest.mark.parametrize("through_file", [False, True])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_a_column_of_rounding_errors_is_constant(offset, through_file):
    price = (5000 * X["c"]).round(2)
    tax = (0.19 * price).round(2)
    frame = X.assign(rest=(price + tax).round(2) - price - tax + offset)
    if through_file:
        frame = pd.read_csv(io.StringIO(frame.to_csv(index=False)))
    assert offset or 0 < frame["rest"].abs().max() < 1e-11
    model = BayesianMLPRegressor(()).fit(frame, Y)
    assert_array_equal(model.predict(NEW.assign(rest=0.01)), model.predict(NEW.assign(rest=0.0)))
    assert "['rest'] were constant" in sk.inspection.summary(model)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_column_that_is_really_tiny_is_used(dtype):
    tiny = X.assign(b=(1e-13 * X["b"]).astype(dtype))
    assert BayesianMLPRegressor(()).fit(tiny, Y).feature_importances_.argmax() == 1


@pytest.mark.parametrize(
    "draw",
    [stats.norm(), stats.expon(), stats.lognorm(1), stats.poisson(0.3), stats.bernoulli(0.02)],
)
def test_ordinary_rows_give_no_warning(draw):
    rows = draw.rvs((2400, 5), random_state=0)
    assert np.isfinite(BayesianMLPRegressor(()).fit(rows[:400], Y).predict(rows)).all()


MODELS = {
    "linear": BayesianMLPRegressor(()),
    "network": BayesianMLPRegressor(4),
    "polynomial": sk.BayesianBasisRegressor("polynomial"),
    "classifier": BayesianMLPClassifier(4),
    "pool": sk.RestartEnsemble(BayesianMLPRegressor(2), n_restarts=3, weighting="uniform"),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_far_cell_gets_one_warning_and_a_hopeless_one_an_error(name):
    model = MODELS[name].set_params(random_state=0).fit(X, Y > 1 if name == "classifier" else Y)
    with pytest.warns(ExtrapolationWarning, match="'age' holds -999 in row 2") as caught:
        assert np.isfinite(model.predict_std(with_age(NEW, 2, -999))).all()
    assert len(caught) == 1
    assert caught[0].filename == __file__
    for value in (1e300, -1.7e308):
        with pytest.raises(ValueError, match=r"'age' holds -?1.*e\+30. in row 2.*so far out"):
            model.predict(with_age(NEW, 2, value))


@pytest.mark.parametrize("params", [{"target_transform": "log"}, {"noise": "poisson"}])
@pytest.mark.parametrize("method", ["predict", "predict_interval", "sample_y", "predict_gradient"])
def test_an_exponential_that_overflows_names_the_cell(params, method):
    model = BayesianMLPRegressor((), **params).fit(X, np.ceil(np.exp(Y)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ExtrapolationWarning)
        with pytest.raises(ValueError, match=r"row 1 is an exponential.*'age' holds -9999"):
            getattr(model, method)(with_age(NEW[:3], 1, -9999))


@pytest.mark.filterwarnings("ignore::skbayesbp.ExtrapolationWarning")
@pytest.mark.parametrize("sizes", [(), (8,)])
def test_far_rows_get_the_base_rates_and_their_uncertainty_is_epistemic(sizes):
    labels = np.digitize(Y, [0.5, 1.0])
    model = BayesianMLPClassifier(sizes, random_state=0).fit(X, labels)
    rates, far = np.bincount(labels) / len(labels), 100 * (NEW[:50] - 0.5)
    # Ignorance has over 99% of even the nearest row, so this holds whatever the network says.
    assert_allclose(model.predict_proba(far), np.tile(rates, (50, 1)), atol=0.01)
    assert_allclose(model.predict_std(far), np.tile(np.sqrt(rates * (1 - rates)), (50, 1)), 0.05)
    assert_allclose(model.predict_entropy(far, "epistemic"), stats.entropy(rates), rtol=0.05)
    on_the_way = NEW[:50] * 4
    entropies = stats.entropy(model.predict_proba(on_the_way), axis=1)
    assert_allclose(model.predict_entropy(on_the_way), entropies, atol=1e-14)  # rounding of 1
    assert model.predict_proba(NEW).max() > 0.99


@pytest.mark.parametrize("shape", [(400, 1), (400, 8), (150, 200)])
def test_novelty_is_uniform_on_new_rows_of_the_same_kind(shape):
    rows = np.random.RandomState(0).standard_exponential((2000, shape[1])).cumsum(axis=1)
    model = BayesianMLPRegressor(()).fit(rows[: shape[0]], Y[: shape[0]])
    assert stats.kstest(novelty(model, rows[shape[0] :]), "uniform").statistic < 0.15


def test_novelty_is_unbiased_with_far_more_columns_than_rows():
    rows = np.random.RandomState(0).randn(300, 2000)
    model = BayesianMLPRegressor((), noise_std=1.0, completer=None).fit(rows[:100], Y[:100])
    assert novelty(model, rows[100:]).mean() == pytest.approx(0.5, abs=0.12)


def test_novelty_finds_extremes_broken_correlations_and_holes():
    side = 10.0 * (X["b"] > 0.5) + X["c"]
    frame = X[["age"]].assign(twin=X["age"] + X["b"] / 50, side=side)
    rows = [
        [0.5, 0.51, 0.5],
        [0.5, np.nan, 10.5],
        [-999, 0.5, 0.5],
        [0.2, 0.8, 0.5],
        [0.5, 0.51, 5],
    ]
    new = pd.DataFrame(rows, columns=frame.columns)
    network = BayesianMLPRegressor(())
    pool = make_pipeline(
        StandardScaler(), sk.RestartEnsemble(BayesianMLPRegressor(2), n_restarts=2)
    )
    for model in (network, pool):
        shares = novelty(model.fit(frame, Y), new)
        assert shares[:2].max() < 0.95
        assert shares[2:].min() > 0.98


def test_a_scale_whose_gaps_were_imputed_has_no_wild_cells():
    random = np.random.RandomState(0)
    ratings = random.choice([2.0, 3, 4, 5], 500)
    X = np.where(random.rand(500) < 0.2, random.normal(3.5, 0.02, 500), ratings)[:, None]
    model = BayesianMLPRegressor(4, random_state=0).fit(X, X[:, 0] + random.randn(500) / 10)
    assert np.abs(model.predict([[2.0], [3], [4], [5]]) - [2, 3, 4, 5]).max() < 0.05


def test_wild_cells_that_training_has_shown_do_not_make_a_row_far():
    X = np.random.RandomState(0).randn(600, 2)
    X[::25, 1] = 500.0
    with pytest.warns(UserWarning, match="far outside"):
        model = BayesianMLPClassifier(()).fit(X[:300], X[:300, 0] > 0)
    assert model.predict_proba([[2.0, 500.0]])[0, 1] > 0.95
