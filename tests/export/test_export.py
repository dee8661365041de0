"""A distilled model follows its teacher, and its ONNX graph follows it."""

import json
import pickle
import sys
from functools import cache

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import skbayesbp as sk
from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, export, metrics
from skbayesbp.export import _distilling, _lessons

N_ROWS = 200
TRAIN, TEST = slice(N_ROWS), slice(N_ROWS, None)
RANDOM = np.random.RandomState(0)
NUMBERS, NOISE = RANDOM.randn(2 * N_ROWS, 2), RANDOM.randn(2 * N_ROWS)
SIGNAL = NUMBERS @ [0.8, -0.4]
NOISY = SIGNAL + 0.5 * NOISE
STEPS = np.arange(2 * N_ROWS)
RAW = pd.DataFrame(
    {
        "size": np.where(STEPS % 11, NUMBERS[:, 0], np.nan),
        "site": np.where(STEPS % 13, RANDOM.choice(["a", "b", "c"], len(STEPS)), None),
        "shop": [f"s{step % 70}" for step in STEPS],
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RANDOM.randint(0, 90, len(STEPS)), "D"),
        "flag": NUMBERS[:, 1] > 0,
    }
)
SALES = NOISY + (RAW.site == "b") + (RAW.day.dt.day_of_week > 4) + STEPS % 70 % 2
RAW.loc[::17, "day"] = pd.NaT
COUNTS = RANDOM.poisson(3 * np.exp(SIGNAL))


def linear(**settings):
    return BayesianMLPRegressor((), **settings)


def one_hot_pipeline():
    columns = make_column_transformer((OneHotEncoder(), ["shop"]), ("passthrough", ["size"]))
    return make_pipeline(columns.set_params(sparse_threshold=0), linear())


QUICK = {
    "raw": (linear(), RAW, SALES),
    "counts": (linear(noise="poisson"), NUMBERS, COUNTS),
    "hurdle": (linear(noise="hurdle"), NUMBERS, np.exp(NOISY) * (NUMBERS[:, 1] < NOISE)),
    "two targets": (linear(), NUMBERS, np.column_stack([NOISY, 50 * RANDOM.randn(len(STEPS))])),
    "classes": (BayesianMLPClassifier(()), RAW, np.array([*"xyz"])[np.digitize(SALES, [0.5, 1.5])]),
}
SLOW = {
    "heavy tails": (linear(noise="student_t"), NUMBERS, SIGNAL + RANDOM.standard_t(3, len(STEPS))),
    "two modes": (linear(noise="mixture"), NUMBERS, NOISY + 6 * (STEPS % 3 == 0)),
    "wide log": (linear(target_transform="log"), NUMBERS, np.exp(SIGNAL + 2 * NOISE)),
    "log": (linear(target_transform="log"), NUMBERS, np.exp(NOISY)),
    "gamma": (linear(noise="gamma"), NUMBERS, np.exp(NOISY)),
    "two masses": (linear(noise="beta"), NUMBERS, (NOISY / 3 + 0.5).clip(0, 1)),
    "rare counts": (linear(noise="poisson"), NUMBERS, RANDOM.poisson(0.1 * np.exp(SIGNAL))),
    "large counts": (linear(noise="negative_binomial"), NUMBERS, np.exp(NOISY + 6).round()),
    "varying noise": (
        linear(noise="heteroscedastic"),
        NUMBERS,
        SIGNAL + NOISE * np.exp(SIGNAL / 2),
    ),
    "kernel": (BayesianMLPRegressor(kernel="euclidean"), NUMBERS, np.sin(2 * SIGNAL) + NOISE / 3),
    "only levels": (linear(categorical_features=[0]), STEPS[:, None] % 5, NOISY + STEPS % 5),
    "ordinal": (
        BayesianMLPClassifier((), output="ordinal"),
        NUMBERS,
        np.digitize(NOISY, [-1, 0, 1]),
    ),
    "pipeline": (one_hot_pipeline(), RAW, SALES),
    "search at a ceiling": (
        sk.EvidenceSearch(linear(), random_state=0),
        NUMBERS,
        NOISY.clip(max=0.5),
    ),
    "search of classes": (
        sk.EvidenceSearch(BayesianMLPClassifier(), random_state=0),
        RAW,
        SALES > 1,
    ),
}
CASES = QUICK | SLOW
TWO_MASSES = pytest.param("two masses", marks=pytest.mark.slow)
each_case = pytest.mark.parametrize(
    "name", [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)]
)


@pytest.fixture(scope="module", autouse=True)
def brief_teaching():
    """Less than the usual training is enough for small tables."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_distilling, "_N_COURSES", 1)
        patch.setattr(_distilling, "_MADE_UP_PER_ROW", 20)
        patch.setattr(_distilling, "_N_CHECKED", 300)
        patch.setattr(_lessons, "N_DETAILED", 400)
        yield


@cache
def pair(name):
    """Return the teacher, the distilled model, and test rows."""
    teacher, X, y = CASES[name]
    teacher.fit(X[TRAIN], y[TRAIN])
    return teacher, export.distill(teacher, X[TRAIN], random_state=0), X[TEST], np.asarray(y)[TEST]


def served(model, X, **options):
    graph = export.to_onnx(model, **options)
    onnx.checker.check_model(graph, full_check=True)
    session, feeds = onnxruntime.InferenceSession(graph.SerializeToString()), {}
    for each, (_, column) in zip(session.get_inputs(), pd.DataFrame(X).items(), strict=True):
        if each.type == "tensor(string)":
            cells = column.fillna("").to_numpy(object)
        elif column.dtype.kind == "M":
            cells = ((column - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()
        else:
            cells = column.to_numpy(float)
        feeds[each.name] = cells[:, None]
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


@each_case
def test_it_scores_new_rows_as_its_teacher_does(name):
    teacher, small, X, y = pair(name)
    ours, theirs = (metrics.neg_log_predictive_density(each, X, y) for each in (small, teacher))
    assert ours == pytest.approx(theirs, abs=0.04)
    assert 0 <= small.divergence_ < 0.03
    assert 0 < small.difference_ < 0.15
    if hasattr(small, "classes_"):
        assert np.abs(small.predict_proba(X) - teacher.predict_proba(X)).mean() < 0.02
        assert np.mean(small.predict(X) == teacher.predict(X)) > 0.9
        assert np.median(small.predict_std(X) / teacher.predict_std(X)) == pytest.approx(1, 0.1)
        ratios = small.predict_entropy(X, "epistemic") / teacher.predict_entropy(X, "epistemic")
        assert np.median(ratios) == pytest.approx(1, 0.15)
    else:
        (mean, std), (true_mean, true_std) = (
            m.predict(X, return_std=True) for m in (small, teacher)
        )
        assert np.mean(np.abs(mean - true_mean) / true_std) < 0.1
        assert np.mean(np.abs(np.log(std / true_std))) < 0.08


@each_case
def test_onnxruntime_gives_the_same_answers(name):
    _, small, X, _ = pair(name)
    if hasattr(small, "classes_"):
        expected = {"probabilities": small.predict_proba(X)}
    else:
        expected = {"mean": small.predict(X), "std": small.predict_std(X)}
        expected["quantiles"] = small.predict_quantiles(X, [0.01, 0.5, 0.9])
    actual = served(small, X, quantiles=[0.01, 0.5, 0.9])
    assert actual.keys() == expected.keys()
    for key, values in expected.items():
        assert_allclose(actual[key], values, rtol=1e-4, atol=1e-4, strict=True)


@pytest.mark.parametrize("name", ["raw", "counts", "hurdle", "two targets", TWO_MASSES])
def test_its_distributions_are_coherent_and_have_the_teachers_support(name):
    teacher, small, X, _ = pair(name)
    ours, theirs = (each.predict_distribution(X[:5]) for each in (small, teacher))
    assert_array_equal(ours.interval(1.0), theirs.interval(1.0))
    draws = ours.rvs(20_000, random_state=0)
    assert_allclose((draws.mean(axis=0) - ours.mean()) / ours.std(), 0, atol=0.06)
    assert_allclose(draws.std(axis=0), ours.std(), rtol=0.06)
    for level in (0.03, 0.4, 0.9):
        y = ours.ppf(level)
        assert_allclose(ours.cdf(y), np.mean(draws <= y, axis=0), atol=0.015)
        assert_allclose(ours.cdf(y) + ours.sf(y), 1)
        is_mass = np.mean(draws == y, axis=0) > 0
        slopes = (ours.cdf(y + 1e-7) - ours.cdf(y - 1e-7)) / np.where(is_mass, 1, 2e-7)
        assert_allclose(np.exp(ours.logpdf(y)), slopes, rtol=1e-3, atol=1e-4)
    ratios = small.predict_std(X, "epistemic") / teacher.predict_std(X, "epistemic")
    assert np.median(ratios) == pytest.approx(1, 0.1)


@pytest.mark.parametrize(("name", "values"), [("counts", [-1, 0.5]), ("hurdle", [-0.1, -5])])
def test_values_outside_the_support_have_no_density(name, values):
    _, small, X, _ = pair(name)
    assert_array_equal(small.predict_distribution(X[:2]).logpdf(values), -np.inf)


def test_new_levels_and_rows_of_gaps_are_answered_alike_by_all_three():
    teacher, small, X, _ = pair("raw")
    X = X.assign(shop="new", site=None)
    with pytest.warns(UserWarning, match="not seen in training"):
        mean = small.predict(X)
    assert np.abs(mean - teacher.predict(X)).mean() < 0.15
    assert_allclose(served(small, X)["mean"], mean, atol=1e-4)


def test_the_graph_names_its_columns_and_classes():
    graph = export.to_onnx(pair("classes")[1])
    assert [each.name for each in graph.graph.input] == list(RAW)
    assert json.loads(graph.metadata_props[0].value) == ["x", "y", "z"]


@pytest.mark.parametrize("name", ["raw", "hurdle", "classes"])
def test_it_is_saved_small_and_comes_back_exactly(name):
    _, small, X, y = pair(name)
    saved, by_skops = pickle.dumps(small), skops.io.dumps(small)
    assert len(saved) < 100_000
    assert b"export._" not in saved
    trusted = skops.io.get_untrusted_types(data=by_skops)
    for loaded in (pickle.loads(saved), skops.io.loads(by_skops, trusted=trusted)):
        assert_array_equal(loaded.log_predictive_density(X, y), small.log_predictive_density(X, y))
        assert loaded.divergence_ == small.divergence_


def test_a_seed_gives_the_same_model():
    teacher, small, X, _ = pair("counts")
    assert_array_equal(export.distill(teacher, NUMBERS[TRAIN], 0).predict(X), small.predict(X))


def test_a_teacher_too_sure_to_follow_gives_a_warning_and_wider_intervals():
    teacher = linear(noise_std=1e-4).fit(NUMBERS, SIGNAL)
    with pytest.warns(UserWarning, match="loses .* nats for each row"):
        small = export.distill(teacher, NUMBERS[TRAIN], 0)
    low, high = small.predict_interval(NUMBERS[TEST]).T
    assert small.difference_ > 10
    assert np.mean((low < SIGNAL[TEST]) & (SIGNAL[TEST] < high)) > 0.6  # unwidened, hardly any


def test_it_predicts_for_one_unit_of_exposure_and_refuses_gaps_as_its_teacher_does():
    teacher = linear(noise="poisson", completer=None).fit(NUMBERS, COUNTS, exposure=2.0)
    small = export.distill(teacher, NUMBERS[TRAIN], 0)
    ratios = small.predict(NUMBERS) / teacher.predict(NUMBERS, exposure=1)
    assert np.median(ratios) == pytest.approx(1, 0.02)
    with pytest.raises(ValueError, match="takes no exposure: it predicts for one unit"):
        small.predict(NUMBERS, exposure=2.0)
    with pytest.raises(ValueError, match=r"columns \[1\] have gaps"):
        small.predict([[0.0, np.nan]])


def test_mistakes_are_named(monkeypatch):
    teacher, small, X, y = pair("raw")
    for call, error, message in [
        (lambda: export.to_onnx(teacher), TypeError, "Distill it first"),
        (lambda: export.to_onnx(small, quantiles=[1.5]), ValueError, "between 0 and 1"),
        (lambda: export.distill(linear(), X), NotFittedError, "not fitted"),
        (lambda: export.distill(small, X), TypeError, "distilled already"),
        (lambda: export.distill(teacher, X[:3]), ValueError, "at least 10 rows"),
        (lambda: export.distill(teacher, X[["size"]]), ValueError, "feature names"),
        (lambda: small.predict(X[["size"]]), ValueError, "feature names"),
        (lambda: small.predict(X, return_cov=True), ValueError, "Ask its teacher"),
        (lambda: small.predict(X, groups=y), ValueError, "new group"),
        (lambda: small.fit(X, y), TypeError, "Fit its teacher"),
    ]:
        with pytest.raises(error, match=message):
            call()
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"skbayesbp\[onnx\]"):
        export.to_onnx(small)


def test_a_column_may_not_have_the_name_of_an_output():
    X = pd.DataFrame(NUMBERS, columns=["mean", "other"])
    with pytest.raises(ValueError, match=r"\['mean'\] cannot be inputs"):
        export.to_onnx(export.distill(linear().fit(X, NOISY), X[TRAIN], 0))


def test_it_matches_dictionaries_by_key_and_takes_absent_keys_for_gaps():
    _, small, X, _ = pair("raw")
    rows = [dict(reversed(row.dropna().to_dict().items())) for _, row in X.iterrows()]
    assert_allclose(small.predict(rows), small.predict(X))
    assert_allclose(
        [small.predict([row])[0] for row in rows[:22]], small.predict(X[:22]), atol=1e-5
    )
