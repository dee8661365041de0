"""Measure what the noise models, pruning and the smoothness prior are for."""

import argparse
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error

from skbayesbp import BayesianBasisRegressor, BayesianMLPRegressor, EvidenceSearch, bases

from benchmark_data import find_datasets

FAMILIES = ("gaussian", "student_t", "heteroscedastic")


def surface(n_rows: int, random: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
    X = random.uniform(-2, 2, (n_rows, 3))
    return X, np.sin(1.5 * X[:, 0]) + X[:, 1] * X[:, 2] / 2


def choice_of_noise(seed: int) -> dict[str, float]:
    """Whether the evidence picks the family that made the data."""
    random = np.random.RandomState(seed)
    X, signal = surface(500, random)
    noises = [
        random.randn(500),
        random.standard_t(3, 500) / 3**0.5,
        random.randn(500) * 2 ** (X[:, 0] / 2),
    ]
    found = {}
    for family, noise in zip(FAMILIES, noises, strict=True):
        search = EvidenceSearch(
            BayesianMLPRegressor(), {"noise": FAMILIES}, n_restarts=1, random_state=seed
        )
        found[family] = search.fit(X, signal + 0.2 * noise).best_params_["noise"] == family
    return found


def outliers(seed: int) -> dict[str, float]:
    """The error on clean test rows, with 5% of the training targets far off."""
    random = np.random.RandomState(seed)
    X, signal = surface(4000, random)
    y = signal + 0.1 * random.randn(4000)
    spoiled = y[:1000].copy()
    spoiled[:50] += random.choice([-1, 1], 50) * random.uniform(5, 20, 50)
    fits = {
        "gaussian, clean": ("gaussian", y[:1000]),
        "gaussian, outliers": ("gaussian", spoiled),
        "student_t, outliers": ("student_t", spoiled),
        "laplace, outliers": ("laplace", spoiled),
    }
    errors = {}
    for name, (noise, targets) in fits.items():
        predicted = (
            BayesianMLPRegressor(noise=noise, random_state=seed)
            .fit(X[:1000], targets)
            .predict(X[1000:])
        )
        errors[name] = root_mean_squared_error(y[1000:], predicted)
        errors[f"{name} (against the true function)"] = root_mean_squared_error(
            signal[1000:], predicted
        )
    return errors


def growing_noise(seed: int) -> dict[str, float]:
    """The coverage of 90% intervals in each third of a range, as the noise grows tenfold."""
    random = np.random.RandomState(seed)
    x = random.uniform(0, 1, 7000)
    y = np.sin(8 * x) + 0.05 * (1 + 9 * x) * random.randn(7000)
    model = BayesianMLPRegressor(noise="heteroscedastic", random_state=seed)
    low, high = model.fit(x[:1000, None], y[:1000]).predict_interval(x[1000:, None]).T
    inside, third = (low < y[1000:]) & (y[1000:] < high), (3 * x[1000:]).astype(int)
    return {f"third {part + 1}": inside[third == part].mean() for part in range(3)}


def pruning(seed: int) -> dict[str, float]:
    """What is left of 50 units, on Friedman's first problem with 10 inputs and 500 rows."""
    X, y = make_friedman1(3500, noise=1.0, random_state=seed)
    results = {}
    for test in (None, "diagonal", "chi2", "wald"):
        model = BayesianMLPRegressor(50, prune=test, random_state=seed).fit(X[:500], y[:500])
        results[f"{test}: rmse"] = root_mean_squared_error(y[500:], model.predict(X[500:]))
        results[f"{test}: removed"] = 1 - sum(mask.sum() for mask in model.weight_mask_) / 550
    return results


def smoothness(seed: int) -> dict[str, float]:
    """Two priors on 60 Fourier terms, with 30 points of a smooth curve."""
    random = np.random.RandomState(seed)
    x = random.uniform(-3, 3, (1030, 1))
    y = np.sin(1.5 * x[:, 0]) + 0.3 * x[:, 0] + 0.1 * random.randn(1030)
    results = {}
    for prior in ("layerwise", "smoothness"):
        model = BayesianBasisRegressor(bases.Fourier(30), prior=prior).fit(x[:30], y[:30])
        results[f"{prior}: evidence"] = model.log_evidence_
        results[f"{prior}: rmse"] = root_mean_squared_error(y[30:], model.predict(x[30:]))
    return results


def noise_on_real_data(split: int, folder: Path) -> dict[str, float]:
    """The test NLL under each noise."""
    results = {}
    for name in ("yacht", "energy", "concrete", "wine"):
        X, y, X_test, y_test = find_datasets(folder)[name].split(split)
        for noise in FAMILIES:
            model = BayesianMLPRegressor(noise=noise, random_state=split).fit(X, y)
            results[f"{name}: {noise}"] = -model.log_predictive_density(X_test, y_test).mean()
    return results


GENERATED = [choice_of_noise, outliers, growing_noise, pruning, smoothness]

if __name__ == "__main__":
    trials = {trial.__name__: trial for trial in [*GENERATED, noise_on_real_data]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="+", choices=trials)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--data", type=Path, help="for noise_on_real_data")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    for trial in map(trials.get, arguments.trials):
        extra = () if trial in GENERATED else (arguments.data,)
        draws = Parallel(arguments.jobs)(delayed(trial)(n, *extra) for n in range(arguments.draws))
        print(trial.__doc__)
        for key in draws[0]:
            values = np.array([draw[key] for draw in draws], dtype=float)
            print(f"  {key}: {values.mean():.3f} ({values.min():.3f} to {values.max():.3f})")
