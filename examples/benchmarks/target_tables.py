"""Cross-validate the default search against the textbook model, on six awkward targets.

The tables come through Rdatasets (Arel-Bundock). Each has its target in the last column. Every
finished fold is appended to the results file, so an interrupted run resumes.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from lifelines import KaplanMeierFitter, LogLogisticAFTFitter, LogNormalAFTFitter, WeibullAFTFitter
from scipy import special, stats
from sklearn.model_selection import KFold
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch


class Rows(NamedTuple):
    table: pd.DataFrame
    design: Any  # dummies and standardised numbers, after a column of ones
    y: Any
    per_row: dict[str, Any]

    def at(self, rows: Any) -> "Rows":
        per_row = {name: values[rows] for name, values in self.per_row.items()}
        return Rows(self.table.iloc[rows], self.design[rows], self.y[rows], per_row)


Scores = dict[str, Any]  # each textbook model's log scores of the test rows


def counts(train: Rows, test: Rows) -> Scores:
    given, exposure = train.per_row, test.per_row.get("exposure", 1.0)
    poisson = sm.Poisson(train.y, train.design, **given).fit(disp=0)
    start = np.append(poisson.params, 0.1)
    model = sm.NegativeBinomial(train.y, train.design, **given)
    # Without overdispersion, alpha runs towards zero and never converges.
    fit = model.fit(start, maxiter=500, disp=0, skip_hessian=True, warn_convergence=False)
    *slopes, alpha = fit.params
    mean = np.exp(test.design @ slopes) * exposure
    return {
        "Poisson": stats.poisson.logpmf(test.y, np.exp(test.design @ poisson.params) * exposure),
        "negative binomial": stats.nbinom.logpmf(test.y, 1 / alpha, 1 / (1 + alpha * mean)),
    }


def _of_mass(train: Rows, test: Rows, value: float) -> Any:
    logits = test.design @ sm.Logit(train.y == value, train.design).fit(disp=0).params
    return special.log_expit(np.where(test.y == value, logits, -logits))


def spending(train: Rows, test: Rows) -> Scores:
    positive, y = train.at(np.flatnonzero(train.y)), np.where(test.y > 0, test.y, 1.0)
    logs = sm.OLS(np.log(positive.y), positive.design).fit()
    amounts = stats.lognorm.logpdf(y, logs.scale**0.5, scale=np.exp(logs.predict(test.design)))
    return {"two-part lognormal": _of_mass(train, test, 0) + (test.y > 0) * amounts}


def shares(train: Rows, test: Rows) -> Scores:
    inside, y = train.at(np.flatnonzero(train.y < 1)), np.where(test.y < 1, test.y, 0.5)
    *slopes, log_total = BetaModel(inside.y, inside.design).fit(disp=0).params
    mean, total = special.expit(test.design @ slopes), np.exp(log_total)
    others = stats.beta.logpdf(y, total * mean, total * (1 - mean))
    return {"one-inflated beta": _of_mass(train, test, 1) + (test.y < 1) * others}


def ratings(train: Rows, test: Rows) -> Scores:
    model = OrderedModel(train.y, train.design[:, 1:], distr="logit")
    proba = model.fit(method="bfgs", disp=0, skip_hessian=True).predict(test.design[:, 1:])
    codes = np.searchsorted(np.unique(train.y), test.y)
    return {"ordered logit": np.log(proba[np.arange(len(codes)), codes])}


def survival(train: Rows, test: Rows) -> Scores:
    def frame(rows: Rows) -> pd.DataFrame:
        inputs = pd.DataFrame(rows.design[:, 1:]).add_prefix("x")
        return inputs.assign(time=rows.y, event=~rows.per_row["censored"])

    fitters = {"lognormal": LogNormalAFTFitter, "log-logistic": LogLogisticAFTFitter}
    fitters["Weibull"] = WeibullAFTFitter
    fits = {name: each().fit(frame(train), "time", "event") for name, each in fitters.items()}
    return {name: np.full(len(test.y), fit.score(frame(test))) for name, fit in fits.items()}


TEXTBOOK: dict[str, Callable[[Rows, Rows], Scores]] = {
    "doctor_visits": counts,
    "insurance_claims": counts,
    "medical_spending": spending,
    "pension_participation": shares,
    "survey_rating": ratings,
    "breast_cancer_survival": survival,
}


def read(path: Path) -> Rows:
    table, per_row = pd.read_csv(path), {}
    y = table.pop(table.columns[-1]).to_numpy()
    if "Holders" in table:
        per_row["exposure"] = table.pop("Holders").to_numpy()
    if "status" in table:
        per_row["censored"] = table.pop("status").to_numpy() == 0
    design = pd.get_dummies(table, drop_first=True, dtype=float)
    if "District" in table:  # a code, which the search is left to take as a number
        design = pd.get_dummies(design, columns=["District"], drop_first=True, dtype=float)
    design = ((design - design.mean()) / design.std()).fillna(0.0)
    return Rows(table, sm.add_constant(design.to_numpy()), y, per_row)


def score_fold(name: str, train: Rows, test: Rows) -> dict[str, Any]:
    is_rating = TEXTBOOK[name] is ratings
    estimator = BayesianMLPClassifier(output="ordinal") if is_rating else BayesianMLPRegressor()
    started = time.process_time()
    search = EvidenceSearch(estimator, random_state=0).fit(train.table, train.y, **train.per_row)
    record = {
        "seconds": time.process_time() - started,
        "family": str(search.family_params_),
        "search": search.log_predictive_density(test.table, test.y, **test.per_row).mean(),
        "textbook": {model: logs.mean() for model, logs in TEXTBOOK[name](train, test).items()},
        "observed": test.y.mean(),
    }
    if is_rating:
        return record | {"mean": (search.predict_proba(test.table) @ search.classes_).mean()}
    distribution = search.predict_distribution(test.table, exposure=test.per_row.get("exposure"))
    values = np.vstack([distribution.ppf([[1e-3], [0.999]]), distribution.rvs(100, 0)])
    record |= {"mean": distribution.mean().mean(), "range": [values.min(), values.max()]}
    if "censored" in test.per_row:
        record["survival"] = distribution.sf(DAYS[:, None]).mean(axis=1).tolist()
    return record


DAYS = 365.25 * np.arange(0.25, 6.1, 0.25)


def report(name: str, rows: Rows, records: list[dict[str, Any]]) -> str:
    def column(key: str) -> Any:
        return np.array([record[key] for record in records])

    textbook = pd.DataFrame(list(column("textbook")))
    best = textbook.mean().idxmax()
    leads = column("search") - textbook[best]
    cells = [name, f"{column('search').mean():.3f}", f"{textbook[best].mean():.3f}, {best}"]
    cells.append(f"{leads.mean():+.3f} ± {leads.sem():.3f}")
    if "censored" in rows.per_row:
        curve = KaplanMeierFitter().fit(rows.y, ~rows.per_row["censored"]).predict(DAYS)
        gap = np.abs(column("survival").mean(axis=0) - curve).max()
        cells.append(f"within {gap:.3f} of Kaplan-Meier")
    else:
        cells.append(f"{column('mean').mean():.4g} for {column('observed').mean():.4g}")
    return "| " + " | ".join([*cells, f"{column('seconds').mean():.0f}"]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with targets/")
    parser.add_argument("--tables", nargs="+", choices=TEXTBOOK, default=list(TEXTBOOK))
    parser.add_argument("--seed", type=int, default=0, help="of the folds")
    parser.add_argument("--results", type=Path, default=Path("targets.jsonl"))
    arguments = parser.parse_args()
    arguments.results.touch()
    print("| Table | Search | Best textbook model | Lead | Mean prediction | CPU s |")
    for name in arguments.tables:
        rows = read(arguments.data / "targets" / f"{name}.csv.gz")
        lines = map(json.loads, arguments.results.read_text().splitlines())
        records = [record for record in lines if record["table"] == name]
        splits = list(KFold(5, shuffle=True, random_state=arguments.seed).split(rows.y))
        for train, test in splits[len(records) :]:
            records.append({"table": name} | score_fold(name, rows.at(train), rows.at(test)))
            with arguments.results.open("a") as file:
                print(json.dumps(records[-1]), file=file)
        print(report(name, rows, records), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
