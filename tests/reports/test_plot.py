import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch, metrics, plot

from support import noisy_surface

X, Y = noisy_surface(100)
COLUMNS = {"dose": X[:, 0], "age": X[:, 1], "site": ["north", "south", "south", None] * 25}


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def search():
    grid = {"hidden_layer_sizes": [(), (6,), (8,)]}  # narrower ones can stall, by chance
    model = EvidenceSearch(
        BayesianMLPRegressor(), grid, n_restarts=3, weighting="uniform", random_state=0
    )
    return model.fit(pd.DataFrame(COLUMNS), Y)


@pytest.mark.parametrize("library", [pd, pl])
def test_band_holds_the_other_inputs_at_their_typical_values(search, library, ax):
    display = plot.PredictionBandDisplay.from_estimator(
        search, library.DataFrame(COLUMNS), Y, feature="dose", coverage=0.5, ax=ax
    )
    rows = pd.DataFrame({"dose": display.grid, "age": np.median(X[:, 1]), "site": "south"})
    assert_allclose(ax.lines[0].get_ydata(), search.predict(rows))
    assert_allclose(display.interval, search.predict_interval(rows, 0.5))
    assert_array_equal(ax.lines[1].get_xydata(), np.column_stack([X[:, 0], Y]))
    assert (ax.get_xlabel(), display.ax_, display.figure_) == ("dose", ax, ax.figure)


def test_band_over_levels(search, ax):
    display = plot.PredictionBandDisplay.from_estimator(
        search, pd.DataFrame(COLUMNS), Y, feature=2, ax=ax
    )
    assert display.grid.tolist() == ["north", "south"]
    assert len(ax.lines[1].get_ydata()) == 75


def test_band_of_a_class_probability_through_a_pipeline(ax):
    model = make_pipeline(StandardScaler(), BayesianMLPClassifier(())).fit(X, Y > 0)
    display = plot.PredictionBandDisplay.from_estimator(
        model, X, feature=1, grid=[-1, 1], output=0, ax=ax
    )
    rows = [[np.median(X[:, 0]), value] for value in (-1, 1)]
    assert_allclose(display.mean, model.predict_proba(rows)[:, 0])
    assert ax.get_ylabel() == "Probability of False"


def test_calibration_counts_what_the_scorer_does(ax):
    model = BayesianMLPRegressor(()).fit(X, Y)
    display = plot.IntervalCalibrationDisplay.from_estimator(model, X, Y, ax=ax)
    expected = [metrics.interval_coverage(model, X, Y, coverage=c) for c in display.nominal]
    assert_allclose(ax.lines[0].get_ydata(), expected)


def test_evidence_by_candidate(search, ax):
    display = plot.EvidenceDisplay.from_estimator(search, ax=ax)
    assert display.log_evidence[0] == search.log_evidence_
    assert ax.get_yticklabels()[-1].get_text() == "hidden_layer_sizes=()"


def test_the_default_candidates_go_by_their_kinds(ax):
    search = EvidenceSearch(BayesianMLPRegressor(), random_state=0).fit(X[:30], Y[:30])
    assert "linear model" in plot.EvidenceDisplay.from_estimator(search, ax=ax).names


def test_evidence_against_test_error(search, ax):
    plot.EvidenceErrorDisplay.from_estimator(search, pd.DataFrame(COLUMNS), Y, ax=ax)
    assert_array_equal(ax.lines[0].get_xdata(), search.log_evidences_)


def test_relevance_and_history(search, ax):
    plot.RelevanceDisplay.from_estimator(search, max_features=2, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["dose", "age"]
    assert_allclose([bar.get_width() for bar in ax.patches], search.feature_importances_[:2])
    display = plot.HistoryDisplay.from_estimator(search, ax=ax)
    assert_allclose(100 * display.log_evidence, search.best_estimator_.history_["log_evidence"])


def test_hinton_areas_are_the_weights_and_their_deviations(ax):
    model = BayesianMLPRegressor(2, direct_connections=True, random_state=0).fit(X, Y)
    display = plot.HintonDisplay.from_estimator(model, layer=-1, ax=ax)
    filled, outlined = (
        [np.ptp(path.vertices[:, 0]) ** 2 for path in each.get_paths()] for each in ax.collections
    )
    assert display.names == ["unit 0", "unit 1", "x0", "x1", "bias"]
    assert_allclose(
        np.divide(filled, outlined)[:4], np.abs(model.coefs_[1] / model.coefs_std_[1])[:, 0]
    )


def test_mistakes_are_named(search, monkeypatch):
    with pytest.raises(ValueError, match="feature='height' is not among"):
        plot.PredictionBandDisplay.from_estimator(search, pd.DataFrame(COLUMNS), feature="height")
    with pytest.raises(TypeError, match="needs an EvidenceSearch"):
        plot.EvidenceDisplay.from_estimator(search.best_estimator_)
    with pytest.raises(NotFittedError):
        plot.HintonDisplay.from_estimator(BayesianMLPRegressor())
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"skbayesbp\[plot\]"):
        plot.HistoryDisplay.from_estimator(search)


@pytest.mark.parametrize("name", ["$a_$ and $b$", "_first"])
def test_the_name_of_a_display_stays_text(name):
    rows = np.linspace(0, 1, 30)[:, None]
    model = BayesianMLPRegressor(()).fit(rows, y := np.sin(9 * rows[:, 0]))
    display = plot.IntervalCalibrationDisplay.from_estimator(model, rows, y, name=name)
    display.figure_.canvas.draw()  # which fails on "$a_$" as mathematics
    assert display.ax_.get_legend().get_texts()[-1].get_text() == name
