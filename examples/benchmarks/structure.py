"""Rows that come with more than X and y: groups, weights, further targets, and idle additions."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, root_mean_squared_error
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch, inspection

ADDED_TO = (
    "concrete_compressive_strength",
    "airfoil_self_noise",
    "QSAR_fish_toxicity",
    "Another-Dataset-on-used-Fiat-500",
)


def search() -> EvidenceSearch:
    return EvidenceSearch(BayesianMLPRegressor(), random_state=0)


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def timed(fit, *arguments, **more) -> tuple:
    started = time.process_time()
    return fit(*arguments, **more), time.process_time() - started


def is_inside(model, X, y, **groups) -> np.ndarray:
    return abs(model.predict_distribution(X, **groups).cdf(y) - 0.5) < 0.45


def holds(model, name: str, truth: float) -> bool:
    own = pd.DataFrame(inspection.coefficients(model)).set_index("name").loc[name]
    return own.low < truth < own.high


def additions(data: Path) -> None:
    """The RMSE and the time with something that says nothing, over those without it."""
    for name in ADDED_TO:
        table = pd.read_csv(data / "arena" / f"{name}.csv.gz")
        found = np.mean([with_additions(table, seed) for seed in range(3)], axis=0)
        row(name, *(f"{error:.2f}, {cost:.1f}" for error, cost in found[1:] / found[0]))


def with_additions(whole: pd.DataFrame, seed: int) -> list[list[float]]:
    X, random = whole.sample(frac=1, random_state=seed), np.random.RandomState(seed)
    y = X.pop("target").to_numpy()
    days = pd.Timestamp("2020") + pd.to_timedelta(random.randint(1000, size=len(y)), "D")
    cases = [
        (X, {}),
        (X.assign(day=days), {}),
        (X, {"groups": random.randint(50, size=500)}),
        (X, {"censored": np.arange(500) == 0}),
        (X, {"y_std": 1e-4 * y.std()}),
    ]
    found = []
    for table, per_row in cases:
        model, seconds = timed(search().fit, table[:500], y[:500], **per_row)
        found.append([root_mean_squared_error(y[500:], model.predict(table[500:])), seconds])
    return found


def clusters(data: Path) -> None:
    """The mean spread that is found, and the coverage of an effect that whole clusters share."""
    for kind, spread in (("Binary", 2.0), ("Counts", 1.0)):
        cells = []
        for size in (2, 4, 10):
            found = []
            for random in map(np.random.RandomState, range(100)):
                groups = np.arange(1000) // size
                dose, own = random.randn(2, 1000 // size)[:, groups]
                link, model = 0.5 * dose + spread * own, BayesianMLPClassifier(())
                y = random.rand(1000) < expit(link)
                if kind == "Counts":
                    y, model = (
                        random.poisson(np.exp(link - 1)),
                        BayesianMLPRegressor((), noise="poisson"),
                    )
                model.fit(dose[:, None], y, groups=groups)
                found.append([model.group_stds_["groups"], holds(model, "x0", 0.5)])
            cells.append("{:.2f}, {:.0%}".format(*np.mean(found, axis=0)))
        row(f"{kind}, with a spread of {spread:g}", *cells)


def targets(data: Path) -> None:
    """Three targets whose noises have a correlation of 0.8, in 300 rows."""
    found = []
    for seed in range(5):
        random, (X, signal) = np.random.RandomState(seed), make_friedman1(2300, random_state=seed)
        means = np.column_stack([signal, 0.5 * signal + 5 * X[:, 5], 10 * X[:, 6] - signal])
        y = means + 2 * random.multivariate_normal(np.zeros(3), 0.8 + 0.2 * np.eye(3), 2300)
        gappy = np.where(random.rand(300, 3) < 0.3, np.nan, y[:300])
        some, whole = ~np.isnan(gappy).all(axis=1), ~np.isnan(gappy).any(axis=1)
        joint, *others = (
            BayesianMLPRegressor(random_state=0).fit(X[:300][rows], own[rows])
            for rows, own in [
                (..., y[:300]),
                (some, gappy),
                (whole, gappy),
                *((..., each) for each in y[:300].T),
            ]
        )
        predicted = [each.predict(X[300:]) for each in (joint, *others)]
        predicted[3:] = [np.column_stack(predicted[3:])]
        low, high = np.quantile(joint.sample_y(X[300:], 500).sum(axis=1), [0.05, 0.95], axis=1)
        covered = np.mean((low < y[300:].sum(axis=1)) & (y[300:].sum(axis=1) < high))
        found.append([*(root_mean_squared_error(means[300:], each) for each in predicted), covered])
    names = ["Joint", "With gaps", "Without those rows", "One network each", "Coverage of the sum"]
    print(pd.DataFrame(found, columns=names).agg(["mean", "sem"]).round(3))


def weights(data: Path) -> None:
    """Log-normal weights of about 1,000: a linear model's coverage, and the search's error."""
    covered, ratios = [], []
    for random in map(np.random.RandomState, range(400)):
        X, own = random.randn(1500, 3), random.lognormal(7, 0.7, 500).round()
        y, labels = X[:, 0] + random.randn(1500), random.rand(1500) < expit(X[:, 0])
        line = BayesianMLPRegressor(()).fit(X[:500], y[:500], own)
        logistic = BayesianMLPClassifier(()).fit(X[:500], labels[:500], own)
        covered.append(
            [
                is_inside(line, X[500:], y[500:]).mean(),
                holds(line, "x0", 1),
                holds(logistic, "x0", 1),
            ]
        )
        if len(covered) <= 2:
            numbers = [
                search().fit(X[:500], y[:500], w).predict(X[500:]) for w in (own, own / 1000)
            ]
            pool = EvidenceSearch(BayesianMLPClassifier(), random_state=0)
            classes = [
                pool.fit(X[:500], labels[:500], w).predict_proba(X[500:]) for w in (own, own / 1000)
            ]
            errors = [root_mean_squared_error(y[500:], each) for each in numbers]
            losses = [log_loss(labels[500:], each) for each in classes]
            ratios.append([errors[0] / errors[1], losses[0] / losses[1]])
    print(
        "Coverage of new rows, of a slope, and of a logistic slope:",
        np.mean(covered, axis=0).round(3),
    )
    print(
        "Error over that with weights near 1, for numbers and classes:",
        np.mean(ratios, axis=0).round(3),
    )


def surveys(data: Path) -> None:
    """The coverage of a slope, from about 500 rows whose chance of being sampled varies."""
    found = []
    for random in map(np.random.RandomState, range(400)):
        X, errors, lot = random.randn(8000, 2), random.randn(8000), random.rand(8000)
        y, labels = X[:, 0] + errors, random.rand(8000) < expit(X[:, 0] - 2)
        designs = [
            (BayesianMLPRegressor, y, expit(-1.5 * abs(X[:, 0]) - 1.7)),
            (BayesianMLPRegressor, y, expit(-1.2 * abs(errors) - 2)),
            (BayesianMLPClassifier, labels, np.where(labels, 0.21, 0.033)),
        ]
        fits = (kind(()).fit(X[lot < p], t[lot < p], 1 / p[lot < p]) for kind, t, p in designs)
        found.append([holds(each, "x0", 1) for each in fits])
    print("Sampled by X, by the error, and by the class:", np.mean(found, axis=0).round(3))


def panels(data: Path) -> None:
    """The five folds of Sigrist's tables as they are read, beside CatBoost."""
    from catboost import CatBoostRegressor

    for name in ("wages", "spotify"):
        X = pd.read_csv(data / "grouped" / f"{name}.csv.gz")
        y, folds = X.pop("target").to_numpy(), X.pop("fold").to_numpy()
        labels, found, rows = list(X.select_dtypes(exclude="number")), [], []
        for is_test in folds == np.unique(folds)[:, None]:
            train, test = (X[~is_test], y[~is_test]), (X[is_test], y[is_test])
            booster = CatBoostRegressor(thread_count=1, verbose=False, allow_writing_files=False)
            fits = timed(search().fit, *train), timed(booster.fit, *train, cat_features=labels)
            found.append([[np.mean((m.predict(test[0]) - test[1]) ** 2), s] for m, s in fits])
            is_known = test[0][labels[0]].isin(train[0][labels[0]]).to_numpy()
            rows.append([is_inside(fits[0][0], *test), is_known])
        (ours, theirs), (inside, is_known) = np.mean(found, axis=0), np.hstack(rows)
        coverage = f"{inside[is_known].mean():.1%}, {inside[~is_known].mean():.1%}"
        row(name, f"{ours[0]:.3g}", f"{theirs[0]:.3g}", coverage, f"{ours[1] / theirs[1]:.1f}")


if __name__ == "__main__":
    trials = {
        each.__name__: each for each in (additions, clusters, targets, weights, surveys, panels)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="+", choices=trials)
    parser.add_argument("--data", type=Path, help="folder with arena/ and grouped/")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    with threadpool_limits(1):
        for name in arguments.trials:
            trials[name](arguments.data)
