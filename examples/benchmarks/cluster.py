"""Fit Friedman's first problem on two Dask workers, each capped at 1.5 GB."""

import argparse
import os
import threading
import time

import dask
import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster

from skbayesbp import BayesianMLPRegressor

from measure import peak_megabytes
from scaling import friedman

N_INPUTS = 20
X_TEST, Y_TEST = friedman(20_000, N_INPUTS, seed=10**6)


def table(n_rows: int, per_part: int) -> tuple[da.Array, da.Array]:
    parts = [dask.delayed(friedman)(per_part, N_INPUTS, seed) for seed in range(n_rows // per_part)]
    X = da.concatenate([da.from_delayed(p[0], (per_part, N_INPUTS), float) for p in parts])
    return X, da.concatenate([da.from_delayed(p[1], (per_part,), float) for p in parts])


def report(name: str, X, y, seed: int = 0) -> None:
    started = time.perf_counter()
    model = BayesianMLPRegressor(random_state=seed).fit(X, y)
    seconds, nll = (
        time.perf_counter() - started,
        -model.log_predictive_density(X_TEST, Y_TEST).mean(),
    )
    std = model.predict_std(X_TEST, "epistemic").mean()
    print(f"{name}: {seconds:.0f} s, NLL {nll:.4f}, error bar of the mean {std:.4f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["large", "small"])
    settings = {"threads_per_worker": 1, "memory_limit": "1.5GB", "host": "127.0.0.1"}
    case = parser.parse_args().case
    with (
        LocalCluster(2, dashboard_address="127.0.0.1:0", **settings) as cluster,
        Client(cluster) as client,
    ):
        if case == "large":
            processes = client.run(os.getpid)
            report("10,000,000 rows", *table(10**7, 200_000))
            print(
                f"Peaks in MB: client {peak_megabytes():.0f}, workers {client.run(peak_megabytes)}"
            )
            print("No worker was restarted:", processes == client.run(os.getpid))
        else:
            X, y = table(400_000, 50_000)
            report("On the workers", X, y)
            victim, *_ = client.run(os.getpid).values()
            threading.Timer(25, psutil.Process(victim).kill).start()
            report("With one killed after 25 s", X, y)
            print("It has gone:", victim not in client.run(os.getpid).values())
            for seed in range(3):
                report(f"In memory, seed {seed}", np.asarray(X), np.asarray(y), seed)
