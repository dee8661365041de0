"""What a service sends: rows as dictionaries, and requests that are out of proportion."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skbayesbp as sk
from skbayesbp._inputs.tables import columns

RANDOM = np.random.RandomState(0)
FRAME = pd.DataFrame({"size": RANDOM.randn(60), "site": RANDOM.choice(["a", "b"], 60)})
Y = (FRAME["size"] + (FRAME.site == "b") + RANDOM.randn(60) / 3).to_numpy()
FRAME.loc[1::7, "size"] = FRAME.loc[2::7, "site"] = None
ROWS = [row.dropna().to_dict() for _, row in FRAME.iterrows()]


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (sk.BayesianMLPRegressor(()), Y),
        (sk.BayesianMLPClassifier(()), Y > 0),
        (sk.BayesianBasisRegressor("polynomial"), Y),
        (sk.RestartEnsemble(sk.BayesianMLPRegressor(()), n_restarts=1, random_state=0), Y),
        (sk.EvidenceSearch(sk.BayesianMLPRegressor(()), {}, cv=3, random_state=0), Y),
    ],
)
def test_dictionaries_are_fitted_and_predicted_as_a_frame_is(model, y):
    expected = model.fit(FRAME, y).log_predictive_density(FRAME, y)
    assert_allclose(model.log_predictive_density(ROWS, y), expected)
    assert_allclose(model.fit(ROWS, y).log_predictive_density(FRAME, y), expected)
    assert list(model.feature_names_in_) == ["size", "site"]


def test_the_completer_fills_dictionaries():
    expected, actual = (sk.MissingValueCompleter().fit_transform(each) for each in (FRAME, ROWS))
    assert_array_equal(actual, expected)


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_dictionaries_need_no_pandas(library, monkeypatch):
    model = sk.BayesianMLPRegressor(()).fit(FRAME, Y)
    monkeypatch.setattr(columns, "find_spec", library.__eq__)
    assert_allclose(model.predict(ROWS), model.predict(FRAME))


def test_mistakes_with_dictionaries_are_named(monkeypatch):
    model = sk.BayesianMLPRegressor(()).fit(FRAME, Y)
    with pytest.raises(TypeError, match=r"such as \[row\]"):
        model.predict(ROWS[0])
    with pytest.raises(TypeError, match="Row 1 of X is no dictionary"):
        model.predict([ROWS[0], [0.5, "a"]])
    with pytest.raises(ValueError, match=r"(?s)unseen at fit time.*sise"):
        model.predict([{"sise": 0.5, "site": "a"}])
    monkeypatch.setattr(columns, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match="need pandas, polars or pyarrow"):
        model.predict(ROWS)


def test_a_layer_of_very_many_units_is_refused_with_its_cost():
    with pytest.raises(ValueError, match=r"100,000 units.*Time and memory.*kernel='euclidean'"):
        sk.BayesianMLPRegressor((100_000,)).fit(FRAME, Y)
