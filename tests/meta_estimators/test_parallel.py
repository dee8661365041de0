"""Every backend and number of workers gives the same model."""

import os
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_info, threadpool_limits

from skbayesbp import BayesianMLPRegressor, EvidenceSearch, RestartEnsemble

from support import noisy_surface

X, Y = noisy_surface(200)


def assert_same_model(first, second):
    assert_array_equal(first.log_evidences_, second.log_evidences_)
    assert_array_equal(first.predict(X, return_std=True), second.predict(X, return_std=True))


@pytest.mark.filterwarnings("ignore:.*use of fork")  # in a test runner that has threads
@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
@pytest.mark.parametrize("pool", [RestartEnsemble, EvidenceSearch])
@pytest.mark.slow
def test_the_result_does_not_depend_on_n_jobs(pool, backend):
    def fit(n_jobs):
        network = BayesianMLPRegressor(6, activation="tanh", input_encoding="quantile", tol=0.05)
        return pool(network, n_restarts=3, n_jobs=n_jobs, random_state=0).fit(X[:60], Y[:60])

    with parallel_config(backend):
        parallel = fit(2)
    assert_same_model(parallel, fit(None))


@pytest.mark.slow
def test_each_fit_has_one_thread_whatever_its_worker_allows():
    def check_threads(X):
        assert {library["num_threads"] for library in threadpool_info()} == {1}
        return X

    pipeline = make_pipeline(FunctionTransformer(check_threads), BayesianMLPRegressor(()))
    with parallel_config("loky", inner_max_num_threads=2):
        assert RestartEnsemble(pipeline, n_restarts=2, n_jobs=2).fit(X, Y).weights_.size


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_fits_that_overlap_in_threads_keep_one_thread_and_then_give_the_others_back():
    first_is_in, second_is_in, first_is_out = (threading.Event() for _ in range(3))
    seen, filters = [], warnings.filters

    def first(X):
        first_is_in.set()
        assert second_is_in.wait(30)
        return X

    def second(X):
        second_is_in.set()
        assert first_is_out.wait(30)
        seen.extend([blas_threads(), warnings.filters is filters])
        return X

    def fit(step):
        pipeline = make_pipeline(FunctionTransformer(step), BayesianMLPRegressor(()))
        RestartEnsemble(pipeline, n_restarts=1).fit(X, Y)

    with ThreadPoolExecutor(1) as brief:  # while it lives, no other thread could change this
        two_threads = brief.submit(threadpool_limits, 2, "blas").result()
    with two_threads, ThreadPoolExecutor(2) as threads:
        early = threads.submit(fit, first)
        assert first_is_in.wait(30)
        late = threads.submit(fit, second)
        early.result()
        first_is_out.set()
        late.result()
        assert seen == [{1}, True]
        assert blas_threads() == {2}
    assert warnings.filters is filters


@pytest.mark.parametrize("backend", ["loky", "threading"])
@pytest.mark.slow
def test_workers_get_the_configuration_and_send_their_warnings_home(backend):
    def step(X):
        warnings.warn(f"working_memory is {get_config()['working_memory']}", stacklevel=1)
        return X

    pipeline = make_pipeline(FunctionTransformer(step), BayesianMLPRegressor(3, max_iter=1))
    with (
        parallel_config(backend),
        config_context(working_memory=77),
        pytest.warns((UserWarning, ConvergenceWarning)) as caught,
    ):
        RestartEnsemble(pipeline, n_restarts=2, n_jobs=2).fit(X, Y)
    messages = [str(warning.message) for warning in caught]
    assert "working_memory is 77" in messages
    assert sum("max_iter" in message for message in messages) == 1


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # the dead worker's sockets
@pytest.mark.slow
def test_a_dask_search_survives_the_death_of_a_worker(tmp_path):
    client_process = os.getpid()

    def kill_the_worker_of_the_third_fit(X):
        if os.getpid() != client_process:
            for number in range(99):
                try:
                    (tmp_path / f"fit-{number}").touch(exist_ok=False)
                except FileExistsError:
                    continue
                if number == 2:
                    os._exit(1)
                break
        return X

    def fit(n_jobs):
        pipeline = make_pipeline(
            FunctionTransformer(kill_the_worker_of_the_third_fit), BayesianMLPRegressor()
        )
        grid = {"bayesianmlpregressor__hidden_layer_sizes": [(), (3,), (6,)]}
        return EvidenceSearch(pipeline, grid, n_restarts=3, n_jobs=n_jobs, random_state=0).fit(X, Y)

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster),
        parallel_config("dask"),
    ):
        on_cluster = fit(-1)

    assert on_cluster.results_["n_fits"].tolist() == [1, 5, 5]
    assert len(list(tmp_path.glob("fit-*"))) > 11  # the lost fit ran again
    assert_same_model(on_cluster, fit(None))


def test_kernels_and_wide_networks_come_back_from_workers_unchanged():
    grid = [{"kernel": ["cityblock"]}, {"solver": ["adam"], "max_iter": [3]}]
    search = EvidenceSearch(BayesianMLPRegressor(), grid, random_state=0)
    assert_same_model(clone(search).set_params(n_jobs=2).fit(X, Y), search.fit(X, Y))
