"""Error bars for new and known pigs, and the coverage of sets of classes.

The pigs are geepack's dietox, through Rdatasets (Arel-Bundock).
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from sklearn.datasets import make_classification
from sklearn.model_selection import GroupKFold
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch

MODELS = {
    "linear": BayesianMLPRegressor(()),
    "network": BayesianMLPRegressor(random_state=0),
    "search": EvidenceSearch(BayesianMLPRegressor(), random_state=0),
}


def pigs(path: Path, names: list[str]) -> None:
    table = pd.read_csv(path)
    X, y, pig = table.drop(columns=["Pig", "Weight"]), table.Weight.to_numpy(), table.Pig.to_numpy()
    folds, is_late = list(GroupKFold(5).split(X, y, pig)), table.Time.to_numpy() > 8
    later = [test[is_late[test]] for _, test in folds]
    tests = {
        "new pigs": [test for _, test in folds],
        "weeks 9-12 of a fifth of the pigs": later,
        "weeks 9-12 of all the pigs": [np.concatenate(later)],
    }
    errors = []
    for train, test in folds:
        mixed = smf.mixedlm(
            "Weight ~ Evit + Cu + Start + Time", table.iloc[train], groups=pig[train]
        )
        errors += list(y[test] - mixed.fit().predict(table.iloc[test]))
    print(f"new pigs, MixedLM: RMSE {np.sqrt(np.mean(np.square(errors))):.2f}")
    for case, parts in tests.items():
        for name in names:
            errors, inside = [], []
            for test in parts:
                train = np.setdiff1d(np.arange(len(y)), test)
                model = MODELS[name].fit(X.iloc[train], y[train], groups=pig[train])
                distribution = model.predict_distribution(X.iloc[test], groups=pig[test])
                errors += list(y[test] - distribution.mean())
                inside += list(abs(distribution.cdf(y[test]) - 0.5) < 0.45)
            rmse = np.sqrt(np.mean(np.square(errors)))
            print(f"{case}, {name}: RMSE {rmse:.2f}, coverage {np.mean(inside):.1%}", flush=True)


def sets(n_tables: int) -> None:
    shares = {False: [], True: []}
    for seed in range(n_tables):
        X, y = make_classification(
            8000, 6, n_informative=4, n_classes=3, weights=[0.8, 0.18], flip_y=0, random_state=seed
        )
        search = EvidenceSearch(BayesianMLPClassifier(), random_state=0).fit(X[:1500], y[:1500])
        for per_class, found in shares.items():
            holds = search.predict_set(X[1500:], 0.9, per_class)[np.arange(6500), y[1500:]]
            found.append([holds.mean(), *(np.bincount(y[1500:], holds) / np.bincount(y[1500:]))])
    for per_class, found in shares.items():
        columns = pd.DataFrame(found, columns=["all", "80%", "18%", "2%"])
        print(f"per_class={per_class}\n{columns.agg(['mean', 'sem']).round(3)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with targets/; without it, no pigs")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["linear", "network"])
    parser.add_argument("--tables", type=int, default=5, help="how many, for the sets")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        if arguments.data:
            pigs(arguments.data / "targets" / "pig_growth.csv.gz", arguments.models)
        if arguments.tables:
            sets(arguments.tables)
