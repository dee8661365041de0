"""Spread a search over a Dask cluster. Give Client your scheduler's address to use a real one."""

import joblib
from distributed import Client
from sklearn.datasets import make_friedman1

from skbayesbp import BayesianMLPRegressor, EvidenceSearch
from skbayesbp.inspection import summary

if __name__ == "__main__":
    X, y = make_friedman1(300, noise=1.0, random_state=0)
    grid = {"hidden_layer_sizes": [(4,), (8,)], "prior": ["layerwise", "ard"]}
    search = EvidenceSearch(BayesianMLPRegressor(), grid, n_restarts=2, n_jobs=-1, random_state=0)
    with (
        Client(n_workers=2, threads_per_worker=1, dashboard_address=None),
        joblib.parallel_config("dask"),
    ):
        search.fit(X, y)
    print(summary(search))
