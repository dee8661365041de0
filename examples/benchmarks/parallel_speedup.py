"""Time the default ensemble on one worker and on two, alternately."""

import time

from sklearn.datasets import make_friedman1

from skbayesbp import BayesianMLPRegressor, RestartEnsemble

X, y = make_friedman1(2000, noise=1, random_state=0)


def seconds(n_jobs: int) -> float:
    started = time.perf_counter()
    RestartEnsemble(BayesianMLPRegressor(), n_jobs=n_jobs, random_state=0).fit(X, y)
    return time.perf_counter() - started


if __name__ == "__main__":
    # The first trial includes starting the workers; joblib keeps them for the others.
    for trial in range(3):
        one, two = seconds(1), seconds(2)
        print(
            f"Trial {trial}: {one:.1f} s on one, {two:.1f} s on two: {one / two:.2f} times as fast"
        )
