import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.base import clone

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor

from support import finite_differences, noisy_surface

BENT = ["quantile", "piecewise"]
X, Y = noisy_surface(120)


def network(encoding, sizes=4, **parameters):
    return BayesianMLPRegressor(sizes, input_encoding=encoding, random_state=0, **parameters)


def inputs_of(model, table):
    return np.concatenate(
        [inputs for inputs, _ in model._model.inputs.chunks(model._model.inputs.read(table, print))]
    )


def test_quantile_inputs_are_standardised_mean_ranks():
    column = np.random.RandomState(0).choice([0.0, 1.0, 10.0, 1e3, 1e6], 120)
    model = network("quantile", ()).fit(column[:, None], Y)
    assert_allclose(inputs_of(model, column[:, None])[:, 0], stats.zscore(stats.rankdata(column)))


def test_ramps_span_the_broken_lines_through_the_quantiles():
    knots = np.quantile(X[:, 0], np.linspace(0, 1, 7), method="inverted_cdf")
    broken_line = np.interp(X[:, 0], knots, [0, 3, -1, 2, 2, 5, 0])
    model = network("piecewise", (), noise_std=1e-5).fit(X[:, :1], broken_line)
    assert_allclose(model.predict(X[:, :1]), broken_line, atol=1e-6)
    assert model.input_names_[1] == f"x0 from {knots[0]:.6g} to {knots[1]:.6g}"
    ramps = inputs_of(model, X[:, :1])[:, 1:]
    assert_allclose([*ramps.mean(axis=0), ramps.var(axis=0).sum()], [0] * 6 + [1], atol=1e-12)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("encoding", BENT)
def test_slopes_match_differences_between_at_and_beyond_the_knots(encoding, standardize):
    table = np.column_stack([X[:, 0], np.round(2 * X[:, 1]), X[:, 1] > 0])
    model = network(encoding, standardize=standardize).fit(table, np.column_stack([Y, Y**2]))
    rows = np.vstack([table, 3 * table[:10] + 0.1])
    expected = finite_differences(model.predict, rows, step=1e-7)
    assert_allclose(model.predict_gradient(rows), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore::skbayesbp.ExtrapolationWarning")
@pytest.mark.parametrize("encoding", BENT)
def test_error_bars_go_on_growing_beyond_the_data(encoding):
    stds = network(encoding, ()).fit(X, Y).predict_std([[x, 0] for x in (5, 50, 500)], "epistemic")
    assert (stds[1:] > 5 * stds[:-1]).all()


@pytest.mark.parametrize("encoding", BENT)
def test_units_order_weights_and_storage_do_not_matter(encoding):
    weights, model = np.arange(120) % 3, network(encoding, ())
    expected = model.fit(X, Y, weights).predict_std(X)
    repeated = X.repeat(weights, axis=0)[::-1], Y.repeat(weights)[::-1]
    assert_array_equal(model.fit(*repeated).predict_std(X), expected)
    assert_allclose(model.fit(sparse.csr_array(X), Y, weights).predict_std(X), expected)
    moved = 1e6 * X - 3e7
    assert_allclose(model.fit(moved, Y, weights).predict_std(moved), expected, rtol=1e-6)


@pytest.mark.parametrize("encoding", BENT)
def test_only_numeric_columns_of_three_values_bend(encoding):
    frame = pd.DataFrame({"side": np.where(X[:, 1] > 0, "up", "down"), "flag": 1.0 * (X[:, 0] > 1)})
    frame["constant"] = 7.0
    linear, encoded = (network(each).fit(frame, Y) for each in ("linear", encoding))
    assert_array_equal(encoded.predict(frame), linear.predict(frame))

    frame["dose"] = np.where(np.arange(120) % 7, X[:, 0], np.nan)
    model = BayesianMLPClassifier(8, input_encoding=encoding, prior="ard", random_state=0)
    assert model.fit(frame, X[:, 0] > -0.5).score(frame, X[:, 0] > -0.5) > 0.9
    assert list(model.prior_groups_).count("dose") == 1
    assert model.feature_importances_.argmax() == 3


@pytest.mark.parametrize(
    ("encoding", "inputs", "signal"),
    [
        ("quantile", lambda X: np.exp(4 * X), lambda X: np.sin(2 * X[:, 0]) + X[:, 1]),
        ("piecewise", lambda X: X, lambda X: np.sin(5 * X).sum(axis=1)),
    ],
)
def test_an_encoding_wins_where_it_suits(encoding, inputs, signal):
    random = np.random.RandomState(0)
    X = random.uniform(-1.5, 1.5, (1000, 3))
    table, y = inputs(X), signal(X) + 0.1 * random.randn(1000)
    linear, encoded = (
        network(each, 3 if encoding == "piecewise" else 8).fit(table[:500], y[:500])
        for each in ("linear", encoding)
    )
    assert encoded.log_evidence_ > linear.log_evidence_ + 20
    assert encoded.score(table[500:], y[500:]) > linear.score(table[500:], y[500:]) + 0.02


@pytest.mark.parametrize("encoding", BENT)
def test_warm_start_keeps_the_knots(encoding):
    model = network(encoding, warm_start=True).fit(X[:60], Y[:60])
    last, old = model._model.inputs.encoding, inputs_of(model, X)
    matrix, shift = model.fit(X, Y)._model.inputs.encoding.map_to(last)
    assert_allclose(inputs_of(model, X) @ matrix + shift, old, atol=1e-12)
    assert (
        clone(model).fit(X, Y)._model.inputs.encoding.apply(X).tolist()
        != inputs_of(model, X).tolist()
    )
    with pytest.raises(ValueError, match=f"needs the input_encoding of the last fit, '{encoding}'"):
        model.set_params(input_encoding="linear").fit(X, Y)


def test_an_unknown_encoding_is_named():
    with pytest.raises(ValueError, match="input_encoding must be one of"):
        network("ranks").fit(X, Y)
