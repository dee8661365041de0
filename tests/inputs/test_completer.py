import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils import estimator_checks as checks

from skbayesbp import MissingValueCompleter

from support import with_gaps

METHODS = ["mean", "gaussian", "mixture"]
COVARIANCE = np.array([[1.0, 0.8, -0.3], [0.8, 4.0, 0.5], [-0.3, 0.5, 0.5]])


def completer(method="auto", **params):
    return MissingValueCompleter(method=method, random_state=0, **params)


def mixed_frame(n_rows=300, share=0.15):
    random = np.random.RandomState(0)
    kind = random.choice(3, n_rows, p=[0.6, 0.3, 0.1])
    frame = pd.DataFrame(
        {
            "size": np.array([0.0, 2, -3])[kind] + random.randn(n_rows),
            "kind": np.array(["a", "b", "c"])[kind],
            "grade": pd.Categorical(random.choice(["low", "high"], n_rows)),
            "count": pd.array(random.poisson(5, n_rows), dtype="Int64"),
            "flag": pd.array((kind == 0) ^ (random.rand(n_rows) < 0.1), dtype="boolean"),
            "mass": random.randn(n_rows).astype(np.float32),
        },
        index=np.arange(n_rows)[::-1],
    )
    return frame.mask(random.rand(*frame.shape) < share)


@checks.parametrize_with_checks([MissingValueCompleter(method=m) for m in ["auto", *METHODS]])
def test_estimator_checks(estimator, check):
    check(estimator)


# These mix frames and arrays on purpose.
@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize(
    "check",
    [
        checks.check_dataframe_column_names_consistency,
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
        checks.check_set_output_transform_polars,
    ],
)
def test_checks_of_names_and_output(check):
    check("MissingValueCompleter", MissingValueCompleter())


def test_baseline_is_the_mean_and_the_mode():
    frame = mixed_frame()
    filled = completer("mean").fit_transform(frame)
    assert_allclose(filled["size"], frame["size"].fillna(frame["size"].mean()))
    assert_array_equal(filled["kind"], frame["kind"].fillna("a"))


@pytest.mark.parametrize("observed", [[], [0], [1, 2]])
def test_gaussian_completions_have_the_conditional_moments(observed):
    X = np.random.RandomState(0).multivariate_normal([1, 2, 3], COVARIANCE, 8000)
    model = completer("gaussian", n_completions=256).fit(with_gaps(X, 0.3, seed=1))
    missing = [j for j in range(3) if j not in observed]
    row = np.full((1, 3), np.nan)
    row[0, observed] = np.array([2.0, 1.0, 3.5])[observed]
    slopes = np.linalg.solve(COVARIANCE[np.ix_(observed, observed)], COVARIANCE[observed])
    mean = [1, 2, 3] + (row - [1, 2, 3])[0, observed] @ slopes
    covariance = COVARIANCE - COVARIANCE[:, observed] @ slopes
    draws = model.complete(row).table
    assert_allclose(model.transform(row)[0], mean, atol=0.05)
    assert_allclose(draws.mean(axis=0), model.transform(row)[0])
    assert_allclose(np.cov(draws[:, missing].T), covariance[np.ix_(missing, missing)], atol=0.15)


def test_gaps_that_depend_on_another_column_do_not_bias_the_model():
    X = np.random.RandomState(0).multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 4000)
    X[X[:, 0] > 0.3, 1] = np.nan
    assert_allclose(completer("gaussian").fit(X).transform([[1.5, np.nan]])[0, 1], 1.35, atol=0.1)


def test_levels_are_enumerated_with_the_probabilities_of_discriminant_analysis():
    frame = mixed_frame(5000, share=0)[["size", "mass", "kind"]]
    reference = LinearDiscriminantAnalysis().fit(frame[["size", "mass"]], frame["kind"])
    completions = completer("gaussian").fit(frame).complete(frame[:50].assign(kind=None))
    assert_array_equal(completions.table["kind"], ["a", "b", "c"] * 50)
    expected = reference.predict_proba(frame[:50][["size", "mass"]])
    assert_allclose(completions.weights.reshape(50, 3), expected, atol=0.003)


@pytest.mark.parametrize("method", METHODS[1:])
def test_levels_and_numbers_are_drawn_together(method):
    frame = mixed_frame(4000)
    rows = frame[:100].assign(size=np.nan, kind=None, flag=None)
    draws = completer(method).fit(frame).complete(rows).table
    by_kind = draws.groupby("kind")
    assert_allclose(by_kind.size() / len(draws), [0.6, 0.3, 0.1], atol=0.05)
    assert_allclose(by_kind["size"].mean(), [0, 2, -3], atol=0.35)
    assert_allclose(by_kind["flag"].mean().astype(float), [0.9, 0.1, 0.1], atol=0.12)


def test_draws_of_levels_agree_with_their_enumeration():
    frame = mixed_frame(1000)
    row = frame.dropna()[:1].assign(kind=None, grade=None, flag=None)
    model = completer("mixture", n_completions=4096).fit(frame)
    exact = model.complete(row)
    (group,) = model._model._groups(model._read(row))
    cells, _ = group._drawn(model._model.uniforms)
    shares = np.bincount((cells[0] @ [4, 2, 1]).astype(int), minlength=12) / 4096
    assert_allclose(shares, exact.weights, atol=0.005)


def test_rows_that_lack_different_columns_are_completed_together_as_they_are_alone():
    frame = mixed_frame(200, share=0.3)
    model, rows = completer("mixture").fit(frame), frame[:30]
    assert (rows["grade"].isna() != rows["flag"].isna()).sum() > 5  # both have two levels
    together = model.complete(rows)
    alone = [model.complete(rows[i : i + 1]) for i in range(len(rows))]
    assert_allclose(together.weights, np.concatenate([each.weights for each in alone]))
    expected = pd.concat([each.table for each in alone])
    pd.testing.assert_frame_equal(together.table, expected, check_dtype=False)


def test_mixture_follows_clusters_that_one_gaussian_blurs():
    random = np.random.RandomState(0)
    centres = np.array([[-4, -4], [-4, 4], [4, 0]])
    X = with_gaps(centres[random.choice(3, 900)] + 0.3 * random.randn(900, 2), 0.2)
    draws = {m: completer(m).fit(X).complete([[-4, np.nan]]).table[:, 1] for m in METHODS[1:]}
    assert np.mean(np.abs(np.abs(draws["mixture"]) - 4) < 1) > 0.95
    assert_allclose(np.mean(draws["mixture"] > 0), 0.5, atol=0.1)
    assert np.mean(np.abs(np.abs(draws["gaussian"]) - 4) < 1) < 0.4


def test_gaussian_data_get_one_cluster_and_stratified_draws():
    X = with_gaps(np.random.RandomState(0).randn(600, 1), 0.3, seed=1)
    model = completer(n_completions=20).fit(X)
    draws = np.sort(model.complete([[np.nan]]).table[:, 0])
    assert model.n_clusters_ == 1
    assert_allclose(np.corrcoef(draws, special.ndtri(np.arange(0.5, 20) / 20))[0, 1], 1)


@pytest.mark.parametrize("method", METHODS)
class TestWithGaps:
    def test_observed_values_kinds_and_the_input_stay(self, method):
        frame = mixed_frame()
        model = completer(method).fit(frame)
        filled, completions = model.transform(frame), model.complete(frame)
        pd.testing.assert_frame_equal(frame, mixed_frame())
        for table, source in [(filled, frame), (completions.table, frame.iloc[completions.rows])]:
            assert table.notna().all().all()
            assert table.index.equals(source.index)
            assert table.drop(columns="count").dtypes.equals(frame.drop(columns="count").dtypes)
            seen = source.notna().to_numpy()
            assert_array_equal(table.to_numpy()[seen], source.to_numpy()[seen])
        assert_allclose(np.bincount(completions.rows, completions.weights), 1)

    def test_a_row_does_not_depend_on_its_batch(self, method):
        frame = mixed_frame()
        model = completer(method).fit(frame)
        together, filled = model.complete(frame), model.transform(frame)
        for row in range(0, 300, 15):
            alone, own = model.complete(frame.iloc[[row]]), together.rows == row
            assert_allclose(alone.weights, together.weights[own])
            pd.testing.assert_frame_equal(alone.table, together.table[own], check_dtype=False)
        pd.testing.assert_frame_equal(model.transform(frame[::-1])[::-1], filled)

    def test_integer_weights_equal_repeated_shuffled_rows(self, method):
        frame, random = mixed_frame(), np.random.RandomState(1)
        weights = random.randint(4, size=300)
        repeated = frame.iloc[random.permutation(np.repeat(np.arange(300), weights))]
        pd.testing.assert_frame_equal(
            completer(method).fit(frame, sample_weight=weights).transform(frame),
            completer(method).fit(repeated).transform(frame),
            check_exact=True,
        )


def test_polars_frames_and_object_arrays_come_back_in_kind():
    frame = mixed_frame()[["size", "kind", "grade", "flag"]]
    cells = frame.astype(object).where(frame.notna(), None)
    polars = pl.DataFrame(cells.to_dict("list"), schema_overrides={"grade": pl.Categorical})
    expected = completer().fit_transform(frame).to_numpy()
    filled = completer().fit_transform(polars)
    assert filled.schema == polars.schema
    assert_array_equal(np.array(filled.rows(), dtype=object), expected)
    assert_array_equal(completer().fit_transform(cells.to_numpy()), expected)


def test_unseen_levels_stay_and_empty_or_constant_columns_are_filled():
    frame = mixed_frame(share=0).assign(empty=np.nan, constant=[7.0, np.nan] * 150)
    with pytest.warns(UserWarning, match="'empty'"):
        model = completer().fit(frame)
    with pytest.warns(UserWarning, match="not seen in training"):
        filled = model.transform(frame[:2].assign(kind="z"))
    assert filled[["kind", "empty", "constant"]].to_numpy().tolist() == [["z", 0, 7]] * 2


@pytest.mark.parametrize("params", [{"method": "knn"}, {"n_completions": 0}])
def test_a_bad_parameter_is_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        MissingValueCompleter(**params).fit([[1.0]])
