"""Every backend and number of workers gives the same model."""

import os

import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_info

from skbayesbp import BayesianMLPRegressor, EvidenceSearch, RestartEnsemble

from support import noisy_surface

X, Y = noisy_surface(200)


def assert_same_model(first, second):
    assert_array_equal(first.log_evidences_, second.log_evidences_)
    assert_array_equal(first.predict(X, return_std=True), second.predict(X, return_std=True))


@pytest.mark.parametrize("backend", ["loky", "threading"])
@pytest.mark.parametrize("pool", [RestartEnsemble, EvidenceSearch])
def test_the_result_does_not_depend_on_n_jobs(pool, backend):
    def fit(n_jobs):
        network = BayesianMLPRegressor(6, activation="tanh")
        return pool(network, n_restarts=3, n_jobs=n_jobs, random_state=0).fit(X[:60], Y[:60])

    with parallel_config(backend):
        parallel = fit(2)
    assert_same_model(parallel, fit(None))


def test_each_fit_has_one_thread_whatever_its_worker_allows():
    def check_threads(X):
        assert {library["num_threads"] for library in threadpool_info()} == {1}
        return X

    pipeline = make_pipeline(FunctionTransformer(check_threads), BayesianMLPRegressor(()))
    with parallel_config("loky", inner_max_num_threads=2):
        assert RestartEnsemble(pipeline, n_restarts=2, n_jobs=2).fit(X, Y).weights_.size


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

    assert on_cluster.results_["n_fits"].tolist() == [1, 3, 3]
    assert len(list(tmp_path.glob("fit-*"))) > 7  # the lost fit ran again
    assert_same_model(on_cluster, fit(None))
