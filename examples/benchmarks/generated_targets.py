"""Score the default search on a nonlinear problem of each family, beside a GLM and boosters.

Each problem has 1,500 training rows, 2,000 test rows and six inputs, of which two are idle.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from catboost import CatBoostClassifier, CatBoostRegressor
from lifelines import LogNormalAFTFitter
from ngboost import NGBRegressor, NGBSurvival, distns
from scipy import optimize, special, stats
from sklearn.model_selection import KFold
from target_tables import Rows, counts, ratings, shares, spending
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch

N_TRAIN, N_TEST = 1500, 2000
QUIET = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "random_seed": 0}


def generated(name: str, n_rows: int, random: np.random.RandomState) -> Rows:
    X, per_row = random.uniform(-2, 2, (n_rows, 6)), {}
    f = np.sin(2 * X[:, 0]) + 0.3 * X[:, 1] * X[:, 2]
    is_heaped = random.rand(n_rows) < special.expit(X[:, 3] ** 2 - 2 + X[:, 1])
    if name == "poisson":
        per_row["exposure"] = random.uniform(0.5, 3, n_rows)
        y = random.poisson(per_row["exposure"] * np.exp(f))
    elif name == "negative_binomial":
        y = random.negative_binomial(2, 2 / (2 + np.exp(1.5 + f)))
    elif name in ("gamma", "hurdle"):
        shape = 3 * np.exp(np.tanh(X[:, 3]))
        y = random.gamma(shape, 100 * np.exp(f) / shape) * ~(is_heaped & (name == "hurdle"))
    elif name == "beta":
        y = np.where(is_heaped, 1.0, random.beta(8 * special.expit(f), 8 * special.expit(-f)))
    elif name == "ordinal":
        y = np.digitize(2 * f + random.logistic(size=n_rows), [-2.5, -1, 0.5, 2])
    else:
        true, limits = np.exp(f + 0.5 * random.randn(n_rows)), random.exponential(3, n_rows)
        y, per_row["censored"] = np.minimum(true, limits), true > limits
    return Rows(pd.DataFrame(X).add_prefix("x"), sm.add_constant(X), y, per_row)


def early_stopped(booster: Any, train: Rows, *targets: Any) -> Any:
    """NGBoost overfits at its defaults, so a fifth of the rows stop it."""
    fit, watch = next(KFold(5).split(train.y))
    X = train.table.to_numpy()
    own, watched = ([each[rows] for each in (X, *targets)] for rows in (fit, watch))
    booster.set_params(n_estimators=2000, learning_rate=0.03, verbose=False, random_state=0)
    booster.fit(*own, *watched, early_stopping_rounds=50)
    return lambda rows: booster.pred_dist(rows.table.to_numpy(), booster.best_val_loss_itr)


def catboost_mean(train: Rows, test: Rows, family: Callable[[Any, float], Any], loss: str) -> Any:
    """Return the family at CatBoost's means. The rows that stop it set the dispersion."""
    fit, watch = (train.at(rows) for rows in next(KFold(5).split(train.y)))
    to_link, from_link = (special.logit, special.expit) if loss == "RMSE" else (np.asarray, np.exp)
    unit = 1.0 if loss == "RMSE" else train.y.mean()
    model = CatBoostRegressor(loss_function=loss, **QUIET)
    model.fit(fit.table, to_link(fit.y / unit), eval_set=(watch.table, to_link(watch.y / unit)))
    held, new = (unit * from_link(model.predict(r.table, "RawFormulaVal")) for r in (watch, test))
    best = optimize.minimize_scalar(lambda d: -family(held, d, watch.y).sum(), bounds=(1e-3, 5))
    return family(new, best.x, test.y)


def catboost_proba(train: Rows, test: Rows, labels: Callable[[Any], Any]) -> Any:
    fit, watch = (train.at(rows) for rows in next(KFold(5).split(train.y)))
    model = CatBoostClassifier(**QUIET)
    model.fit(fit.table, labels(fit.y), eval_set=(watch.table, labels(watch.y)))
    return model.predict_log_proba(test.table)[np.arange(len(test.y)), labels(test.y)]


def gamma_logs(mean: Any, dispersion: float, y: Any) -> Any:
    return stats.gamma.logpdf(y, 1 / dispersion, scale=mean * dispersion)


def peers(name: str, train: Rows, test: Rows) -> tuple[float, float]:
    """Return the mean log scores of the GLM, and of the booster."""
    if name == "poisson":
        exposure, rates = train.per_row["exposure"], train.y / train.per_row["exposure"]
        model, (fit, watch) = (
            CatBoostRegressor(loss_function="Poisson", **QUIET),
            next(KFold(5).split(rates)),
        )
        watched = train.table.iloc[watch], rates[watch]
        model.fit(train.table.iloc[fit], rates[fit], sample_weight=exposure[fit], eval_set=watched)
        boosted = stats.poisson.logpmf(test.y, model.predict(test.table) * test.per_row["exposure"])
        return counts(train, test)["Poisson"].mean(), boosted.mean()
    if name == "negative_binomial":
        boosted = catboost_mean(
            train, test, lambda m, d, y: stats.nbinom.logpmf(y, 1 / d, 1 / (1 + d * m)), "Poisson"
        )
        return counts(train, test)["negative binomial"].mean(), boosted.mean()
    if name == "ordinal":
        return ratings(train, test)["ordered logit"].mean(), catboost_proba(
            train, test, np.asarray
        ).mean()
    if name == "censored":
        events = [~rows.per_row["censored"] for rows in (train, test)]
        glm = LogNormalAFTFitter().fit(train.table.assign(t=train.y, e=events[0]), "t", "e")
        each = early_stopped(NGBSurvival(distns.LogNormal), train, train.y, events[0])(test).dist
        boosted = np.where(events[1], each.logpdf(test.y), each.logsf(test.y))
        return glm.score(test.table.assign(t=test.y, e=events[1])), boosted.mean()

    heap = float(name == "beta")
    inside, new = (rows.at(np.flatnonzero(rows.y != heap)) for rows in (train, test))
    of_heap = (
        0 if name == "gamma" else catboost_proba(train, test, lambda y: 1 * (y == heap)).mean()
    )
    if name == "beta":
        boosted = catboost_mean(
            inside, new, lambda m, d, y: stats.beta.logpdf(y, m / d, (1 - m) / d), "RMSE"
        )
        return shares(train, test)["one-inflated beta"].mean(), of_heap + boosted.sum() / N_TEST
    natural = early_stopped(NGBRegressor(distns.Gamma), inside, inside.y)(new).dist.logpdf(new.y)
    tweedie = catboost_mean(inside, new, gamma_logs, "Tweedie:variance_power=1.99")
    boosted = of_heap + max(natural.sum(), tweedie.sum()) / N_TEST
    if name == "hurdle":
        return spending(train, test)["two-part lognormal"].mean(), boosted
    glm = sm.GLM(train.y, train.design, sm.families.Gamma(sm.families.links.Log())).fit()
    return gamma_logs(glm.predict(test.design), glm.scale, test.y).mean(), boosted


def randomised_pit(search: Any, test: Rows, random: np.random.RandomState) -> Any:
    if hasattr(search, "classes_"):
        below = np.pad(search.predict_proba(test.table).cumsum(axis=1), [(0, 0), (1, 0)])
        return random.uniform(*(below[np.arange(N_TEST), test.y + step] for step in (0, 1)))
    distribution = search.predict_distribution(test.table, exposure=test.per_row.get("exposure"))
    low, high = distribution.cdf(np.nextafter(test.y, -np.inf)), distribution.cdf(test.y)
    return random.uniform(low, np.where(test.per_row.get("censored", False), 1.0, high))


def inverse_arm(name: str, n_rows: int, random: np.random.RandomState) -> tuple[Any, Any]:
    """Return the hand's position, and the two angles that put it there."""
    first = random.uniform(0.453, 1.932, n_rows) * random.choice([-1, 1], n_rows)
    second = random.uniform(0.534, 3.142, n_rows)
    if name == "either elbow":
        second *= random.choice([-1, 1], n_rows)
    hand = 2 * np.exp(1j * first) + 1.3 * np.exp(1j * (first + second))
    X = np.column_stack([hand.real, hand.imag]) + 0.05 * random.randn(n_rows, 2)
    return X, np.column_stack([first, second])


FAMILIES = ("poisson", "negative_binomial", "gamma", "hurdle", "beta", "censored", "ordinal")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", default=[*FAMILIES, "arm"])
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("| Problem | Search | GLM | Booster | PIT p-value | Chosen | CPU s |")
    for name in (each for each in arguments.problems if each != "arm"):
        random = np.random.RandomState(arguments.seed)
        train, test = (generated(name, n_rows, random) for n_rows in (N_TRAIN, N_TEST))
        is_ordinal, started = name == "ordinal", time.process_time()
        estimator = (
            BayesianMLPClassifier(output="ordinal") if is_ordinal else BayesianMLPRegressor()
        )
        search = EvidenceSearch(estimator, random_state=0).fit(
            train.table, train.y, **train.per_row
        )
        seconds = time.process_time() - started
        ours = search.log_predictive_density(test.table, test.y, **test.per_row).mean()
        p_value = stats.kstest(randomised_pit(search, test, random), "uniform").pvalue
        scores = " | ".join(f"{score:.3f}" for score in (ours, *peers(name, train, test)))
        print(
            f"| {name} | {scores} | {p_value:.2f} | {search.family_params_} | {seconds:.0f} |",
            flush=True,
        )
    for name in ("MacKay's angles", "either elbow") * ("arm" in arguments.problems):
        random = np.random.RandomState(arguments.seed)
        train, test = (inverse_arm(name, n_rows, random) for n_rows in (1000, N_TEST))
        for noise in ("heteroscedastic", "mixture"):
            models = (BayesianMLPRegressor(noise=noise, random_state=seed) for seed in range(3))
            scores = [model.fit(*train).log_predictive_density(*test).mean() for model in models]
            print(f"Inverse arm, {name}, {noise}: {np.round(scores, 2)}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
