"""Streaming, sparse and memory-mapped inputs, and what is refused or chosen by size."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context

from skbayesbp import (
    BayesianBasisRegressor,
    BayesianMLPClassifier,
    BayesianMLPRegressor,
)
from skbayesbp._core import memory
from skbayesbp._inference import evidence_loop
from skbayesbp._inputs import pipeline
from skbayesbp._inputs.tables.cells import ColumnStatistics, LazyCells
from skbayesbp._model.architectures import HiddenLayers
from skbayesbp._model.curvature_choice import choose_curvature
from skbayesbp._terms.networks import MLP

from support import noisy_plane, noisy_surface, with_gaps


def memory_mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, None])
@pytest.mark.parametrize("share", [0, 0.05])
def test_sparse_and_mapped_inputs_give_the_dense_fit(container, share, tmp_path):
    X, y = noisy_plane(100)
    X = with_gaps(np.where(X > 0, X, 0), share)
    table = container(X) if container else memory_mapped(X, tmp_path)
    dense, other = (BayesianMLPRegressor(3, random_state=0).fit(each, y) for each in (X, table))
    assert_allclose(other.predict(table, return_std=True), dense.predict(X, return_std=True))


@pytest.mark.parametrize(
    "model",
    [
        BayesianMLPRegressor(4, noise="heteroscedastic"),
        BayesianBasisRegressor("spline"),
        BayesianMLPClassifier(()),
    ],
)
def test_rows_that_are_encoded_on_every_pass_give_the_same_fit(model):
    X, y = noisy_surface(100)
    X, y = with_gaps(X, 0.02), y.round()
    model.set_params(random_state=0, curvature="gauss_newton")
    held = model.fit(X, y).log_evidence_
    with config_context(working_memory=0):
        assert_allclose(
            model.fit(X, y).log_evidence_, held, atol=1e-6 if not model.hidden_layer_sizes_ else 10
        )


@pytest.mark.parametrize("is_sparse", [True, False])
def test_no_dense_copy_is_made_of_a_sparse_or_mapped_table(is_sparse, tmp_path, monkeypatch):
    X, y = noisy_plane(50)
    table = sparse.csr_array(X) if is_sparse else memory_mapped(X, tmp_path)[:, :2]
    monkeypatch.setattr(pipeline, "_SMALL_COPY", 100)
    datasets, build = [], HiddenLayers.build

    def watched(self, encoding, data, n_outputs):
        datasets.append(data)
        return build(self, encoding, data, n_outputs)

    monkeypatch.setattr(HiddenLayers, "build", watched)
    BayesianMLPRegressor(()).fit(table, y).fit(X, y)
    assert [data.is_lazy for data in datasets] == [True, False]


def test_statistics_over_many_chunks():
    X = with_gaps(np.random.RandomState(0).randn(3000, 800) + 1e6, 0.1)
    statistics = ColumnStatistics.of(LazyCells(X), np.ones(3000))
    assert_allclose(statistics.mean, np.nanmean(X, axis=0), rtol=1e-12)
    assert_allclose(statistics.std, np.nanstd(X, axis=0))
    assert_allclose(statistics.missing_share, np.isnan(X).mean(axis=0))


def test_a_sparse_table_has_no_categories():
    X, y = noisy_plane()
    with pytest.raises(ValueError, match="sparse X cannot have categorical"):
        BayesianMLPRegressor(categorical_features=[0]).fit(sparse.csr_array(X), y)


@pytest.mark.parametrize(
    ("sizes", "n_rows", "megabytes", "expected"),
    [
        ((20, 16, 16, 1), 10**6, 1024, "gauss_newton"),
        ((20, 16, 16, 1), 10**6, 1, "kronecker"),
        ((100, 256, 256, 1), 100, 1024, "gauss_newton"),
        ((100, 256, 256, 1), 20_000, 1024, "kronecker"),
        ((9, 64, 64, 1), 40_000, 1024, "kronecker"),
        ((20_000, 4, 1), 20_000, 1024, "diagonal"),
    ],
)
def test_auto_follows_the_size_and_the_working_memory(sizes, n_rows, megabytes, expected):
    with config_context(working_memory=megabytes):
        assert (
            choose_curvature("auto", MLP(sizes), n_rows, prunes=False, reference=None) == expected
        )


def test_the_choice_is_reported(capsys):
    with config_context(working_memory=0):
        model = BayesianMLPRegressor(2, verbose=1, random_state=0).fit(*noisy_plane())
    assert model.curvature_ == "kronecker"
    assert "curvature='kronecker'" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"curvature": "gauss_newton"}, r"94,519 weights needs about \d+\.\d GiB.*'kronecker'"),
        ({"prune": "wald"}, "GiB.*fewer units"),
        ({"curvature": "exact"}, "GiB.*fewer units"),
    ],
)
def test_a_fit_that_cannot_fit_is_refused_with_its_size(params, message, monkeypatch):
    monkeypatch.setattr(memory, "_available", lambda reference: 2**30)
    X, y = noisy_plane(3000)
    with pytest.raises(MemoryError, match=message):
        BayesianMLPRegressor((300, 309), **params).fit(X, y)


@pytest.mark.parametrize(("limit", "gibibytes"), [("max", "3.0"), (str(2**30), "0.5")])
def test_free_memory_is_the_machines_or_the_containers(limit, gibibytes, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=3 * 2**30))
    used = SimpleNamespace(rss=2**29 + 2**31, shared=2**31)  # most of it a memory-mapped file
    process = SimpleNamespace(memory_info=lambda: used)
    monkeypatch.setattr(psutil, "Process", lambda: process)
    monkeypatch.setattr(Path, "read_text", lambda path: limit)
    with pytest.raises(MemoryError, match=f"8.0 GiB of memory, but {gibibytes} GiB are"):
        memory.require_memory(2**30, "This", "")


def test_predictions_that_cannot_fit_are_refused():
    model, many = BayesianMLPRegressor(()).fit(*noisy_plane()), np.zeros((2 * 10**6, 3))
    with pytest.raises(MemoryError, match=r"covariance of 2,000,000 rows.*return_std"):
        model.predict(many, return_cov=True)
    with pytest.raises(MemoryError, match="fewer samples"):
        model.sample_y(many, 10**7)


def test_plentiful_rows_are_trained_on_a_share_first(monkeypatch):
    X, y = noisy_surface(4000)
    direct = BayesianMLPRegressor(4, random_state=0).fit(X, y)
    monkeypatch.setattr(evidence_loop, "_FEWEST_COUNTED", 1)
    staged = BayesianMLPRegressor(4, random_state=0).fit(X, y)
    assert staged.n_iter_ < direct.n_iter_
    assert_allclose(staged.noise_std_, direct.noise_std_, rtol=0.01)
    assert_allclose(
        staged.predict_std(X, "epistemic").mean(),
        direct.predict_std(X, "epistemic").mean(),
        rtol=0.2,
    )


@pytest.mark.parametrize(("noise", "last_dtype"), [(0.1, np.float32), (1e-5, np.float64)])
def test_descents_use_float32_only_while_its_error_is_harmless(noise, last_dtype, monkeypatch):
    X, y = noisy_plane(100)
    dtypes, descend = [], evidence_loop.descend

    def watched(objective, *arguments):
        dtypes.append(objective.data.first_input.dtype)
        return descend(objective, *arguments)

    monkeypatch.setattr(evidence_loop, "descend", watched)
    model = BayesianMLPRegressor(1, activation="identity", noise_std=noise, random_state=0)
    model.fit(X, X[:, 0] + noise * y)
    assert dtypes[-1] == last_dtype
