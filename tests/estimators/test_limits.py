"""Requests that are too large, and fits that take too long."""

import io
import sys
import time
import warnings
from itertools import count
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from sklearn.exceptions import ConvergenceWarning

import skbayesbp as sk
from skbayesbp._core import memory, progress
from skbayesbp._estimators.mlp_regressor import BayesianMLPRegressor
from skbayesbp._inference import monitor
from skbayesbp._meta_estimators import fitting
from skbayesbp.bases import Fourier, Spline

from support import noisy_plane, noisy_surface

X, Y = noisy_plane(1000)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (sk.BayesianMLPRegressor((2000, 2000)), Y, "4,000,000 weights.*kernel='euclidean'"),
        (sk.BayesianMLPRegressor((2000, 2000), solver="adam"), Y, "over the limit"),
        (sk.BayesianMLPClassifier(), np.arange(1000) % 500, "500 classes.*OneVsRest"),
        (sk.EvidenceSearch(sk.BayesianMLPClassifier()), np.arange(1000) % 500, "500 classes"),
        (sk.BayesianMLPRegressor(), np.tile(X, 200), "600 outputs.*MultiOutputRegressor"),
        (sk.BayesianBasisRegressor(Spline(10**12)), Y, "over 20000 terms"),
        (sk.BayesianBasisRegressor(Fourier(10**12)), Y, "over 20000 terms"),
        (sk.MissingValueCompleter(n_completions=10**9), None, "n_completions=1,000,000,000"),
    ],
)
@pytest.mark.filterwarnings("ignore:y holds 500 different numbers")
def test_an_oversized_request_is_refused_by_name(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@pytest.mark.skipif(sys.platform != "linux", reason="psutil reads the limit only there")
def test_the_limit_of_the_process_counts():
    import resource

    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**29, limits[1]))
    try:
        assert memory.has_room(2**25)
        assert not memory.has_room(2**27)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


@pytest.mark.parametrize(
    ("room", "advice"), [(2**31, "or curvature='kronecker'.$"), (2**27, "terms or inputs.$")]
)
def test_only_a_curvature_that_fits_is_advised(monkeypatch, room, advice):
    monkeypatch.setattr(memory, "_available", lambda reference: room)
    with pytest.raises(MemoryError, match=advice):
        sk.BayesianMLPRegressor((400, 400), curvature="gauss_newton").fit(X, Y)


@pytest.fixture
def ticking(monkeypatch):
    """A clock that moves on by a second whenever it is read."""
    ticks = count()
    for module in (monitor, fitting):
        clock = SimpleNamespace(time=ticks.__next__, perf_counter=lambda: 0.0)
        monkeypatch.setattr(module, "time", clock)
    return ticks


def test_the_first_fit_is_cut_short_within_a_descent(ticking):
    grid = {"hidden_layer_sizes": [(8,), (4,)]}
    search = sk.EvidenceSearch(sk.BayesianMLPRegressor(), grid, max_time=30, random_state=0)
    with pytest.warns(ConvergenceWarning, match="max_time ran out"):
        search.fit(*noisy_surface())
    assert next(ticking) < 100
    assert list(search.results_["status"]) == ["fitted", "out of time"]
    assert search.score(*noisy_surface(seed=1)) > 0.5


def test_a_large_first_fit_then_scores_only_a_sample(ticking):
    rows, y = noisy_plane(12_000)
    search = sk.EvidenceSearch(sk.BayesianMLPClassifier(), max_time=10)
    with pytest.warns(ConvergenceWarning, match="max_time ran out"):
        search.fit(rows, y > 0)
    assert 0.3 < np.isnan(search.loo_log_density_).mean() < 0.7
    assert search.score(X, Y > 0) > 0.9


@pytest.mark.parametrize("is_terminal", [False, True])
@pytest.mark.parametrize(
    ("model", "line"),
    [
        (sk.BayesianMLPRegressor(()), "s] Round"),
        (sk.RestartEnsemble(sk.BayesianMLPRegressor(()), n_restarts=2), "2 fits are done"),
    ],
)
def test_a_long_fit_tells_someone_who_is_watching(monkeypatch, model, line, is_terminal):
    monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
    stream.isatty = lambda: is_terminal
    model.fit(X, Y)
    assert not stream.getvalue()
    monkeypatch.setattr(progress, "_PATIENCE", 0.0)
    model.fit(X, Y)
    assert (line in stream.getvalue()) == is_terminal


def test_errors_that_go_to_no_terminal_do_not_stop_a_fit(monkeypatch):
    monkeypatch.setattr(progress, "_PATIENCE", 0.0)
    for stream in (None, SimpleNamespace(write=pytest.fail)):
        monkeypatch.setattr(sys, "stderr", stream)
        assert (
            sk.RestartEnsemble(sk.BayesianMLPRegressor(()), n_restarts=1).fit(X, Y).score(X, Y)
            > 0.9
        )


def test_a_deadline_rules_out_a_curvature_that_would_take_longer_to_factor(monkeypatch):
    monkeypatch.setattr(monitor.Monitor, "seconds_left", 2.0)
    labels = np.arange(240) % 60
    rows = np.random.RandomState(0).randn(60, 50)[labels]
    assert (
        sk.BayesianMLPClassifier((), max_iter=99, tol=9)
        .fit(rows + X[:1, :1] * np.linspace(0, 0.1, 240)[:, None], labels)
        .curvature_
        == "kronecker"
    )


def test_a_fit_hurries_if_leaving_every_row_out_would_end_too_late():
    late, timely = (
        monitor.Monitor(time.time() + 100, finishes=True, round_seconds=2) for _ in "ab"
    )
    late.expect(n_rounds=60)
    timely.expect(n_rounds=10)
    assert (late.is_late(), timely.is_late()) == (True, False)


def test_very_many_quantiles_of_very_many_rows_are_refused():
    X = np.random.RandomState(0).randn(200_000, 1)
    model = BayesianMLPRegressor(()).fit(X[:20], X[:20, 0] + np.sin(np.arange(20)))
    with (
        warnings.catch_warnings(action="ignore"),
        pytest.raises(MemoryError, match="fewer rows or quantiles"),
    ):
        model.predict_quantiles(X, np.linspace(0.001, 0.999, 99_999))
