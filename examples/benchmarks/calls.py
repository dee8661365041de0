"""Time every public call of the default search, for each family, kind of column and size.

Each case runs on one core in a process of its own, under caps on memory and time. Its times are
appended to the results file, so a run resumes. The report sets them beside those of the plainest
case of its kind, and beside default CatBoost's.
"""

import argparse
import json
import multiprocessing
import pickle
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from threadpoolctl import threadpool_limits

import skbayesbp as sk
from skbayesbp import acquisition, inspection
from skbayesbp.bases import Spline

N_ROWS, N_COLUMNS, N_ASKED, N_EXPLAINED, N_BACKGROUND = 500, 8, 2000, 1, 50
MOST_BYTES, SHORT = 4 * 2**30, 0.1  # a call of fewer seconds is repeated, and its best time kept
RANDOM = np.random.default_rng(0)


class Case(NamedTuple):
    model: object
    X: pd.DataFrame
    y: np.ndarray
    fit_params: dict


def signal(n_rows: int, n_columns: int, n_outputs: int = 1) -> tuple[pd.DataFrame, np.ndarray]:
    """Return correlated columns, and functions of the first five with a variance of about one."""
    X = RANDOM.normal(size=(n_rows, n_columns)) + RANDOM.normal(size=(n_rows, 1)) / 2
    terms = np.column_stack([X[:, 0], np.sin(2 * X[:, 1]), X[:, 2] * X[:, 3] / 2, abs(X[:, 4])])
    weights = RANDOM.choice([-0.6, 0.6], (4, n_outputs)) * RANDOM.uniform(0.5, 1.5, (4, n_outputs))
    return pd.DataFrame(X).add_prefix("x"), (terms - terms.mean(axis=0)) @ weights


def noisy(f: np.ndarray) -> np.ndarray:
    return f + RANDOM.normal(size=f.shape) / 2


def search(network, **parameters) -> sk.EvidenceSearch:
    return sk.EvidenceSearch(network, random_state=0, **parameters)


def numbers(draw=noisy, n_rows=N_ROWS, n_columns=N_COLUMNS, n_targets=1, **fit_params) -> Case:
    X, f = signal(n_rows, n_columns, n_targets)
    return Case(search(sk.BayesianMLPRegressor()), X, draw(f.squeeze()), fit_params)


def classes(n_classes: int, n_rows: int = N_ROWS, **parameters) -> Case:
    X, f = signal(n_rows, N_COLUMNS, n_classes)
    y = (2 * f + RANDOM.gumbel(size=f.shape)).argmax(axis=1)
    y[: 2 * n_classes] = np.arange(2 * n_classes) % n_classes
    return Case(search(sk.BayesianMLPClassifier(), **parameters), X, y, {})


def ordinal() -> Case:
    case = numbers(lambda f: np.digitize(noisy(f), [-1, -0.3, 0.3, 1]))
    return case._replace(model=search(sk.BayesianMLPClassifier(output="ordinal")))


def censored() -> Case:
    case, ends = numbers(lambda f: np.exp(noisy(f))), RANDOM.exponential(3, N_ROWS)
    return case._replace(y=np.minimum(case.y, ends), fit_params={"censored": case.y > ends})


def recast(case: Case, change: Callable, columns: slice = slice(4, None)) -> Case:
    return case._replace(
        X=case.X.assign(**{name: change(case.X[name]) for name in case.X.columns[columns]})
    )


def text(n_levels: int, column: pd.Series) -> pd.Series:
    return "level " + pd.qcut(column, n_levels, labels=False).astype(str)


def dates(column: pd.Series) -> pd.Series:
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(300 * column, "D")


def with_gaps(case: Case) -> Case:
    return case._replace(X=case.X.mask(RANDOM.random(case.X.shape) < 0.1))


def alone(model, case: Case) -> Case:
    return case._replace(model=model)


# The first of each kind is the one that the others are set beside.
CASES = {
    "numbers": {
        "plain": numbers,
        "counts": lambda: numbers(lambda f: RANDOM.negative_binomial(3, 3 / (3 + np.exp(1 + f)))),
        "amounts": lambda: numbers(lambda f: RANDOM.gamma(2, np.exp(f))),
        "zeros": lambda: numbers(lambda f: RANDOM.gamma(2, np.exp(f)) * (noisy(f) > 0)),
        "shares": lambda: numbers(lambda f: RANDOM.beta(2 + 2 * np.exp(f), 2 + 2 * np.exp(-f))),
        "outliers": lambda: numbers(lambda f: f + RANDOM.standard_t(2, len(f)) / 4),
        "modes": lambda: numbers(lambda f: noisy(f) + RANDOM.choice([-2, 2], len(f))),
        "censored": censored,
        "weights": lambda: numbers(sample_weight=RANDOM.uniform(0.5, 2, N_ROWS)),
        "groups": lambda: numbers(groups=np.arange(N_ROWS) % 50),
        "levels": lambda: recast(numbers(), partial(text, 6)),
        "ordered": lambda: recast(numbers(), lambda x: pd.qcut(x, 6, labels=range(6))),
        "many_levels": lambda: recast(numbers(), partial(text, 100), slice(4, 5)),
        "dates": lambda: recast(numbers(), dates, slice(4, 5)),
        "gaps": lambda: with_gaps(numbers()),
        "gaps_in_levels": lambda: with_gaps(recast(numbers(), partial(text, 6))),
        "10x_rows": lambda: numbers(n_rows=10 * N_ROWS),
        "10x_columns": lambda: numbers(n_columns=10 * N_COLUMNS),
        "10x_targets": lambda: numbers(n_targets=10),
    },
    "classes": {
        "3_classes": lambda: classes(3),
        "2_classes": lambda: classes(2),
        "ordinal": ordinal,
        "classes_with_gaps": lambda: with_gaps(classes(3)),
        "30_classes": lambda: classes(30),
    },
    # These are only fitted. Each should be served within the caps, or else refused at once.
    "oversized": {
        "50000_levels": lambda: alone(
            sk.BayesianMLPRegressor(),
            recast(numbers(n_rows=100_000, n_columns=5), partial(text, 50_000)),
        ),
        "500_classes": lambda: alone(sk.BayesianMLPClassifier(), classes(500, 5000)),
        "20000_columns": lambda: alone(sk.BayesianMLPRegressor(), numbers(noisy, 60, 20_000)),
        "2000x2000_units": lambda: alone(sk.BayesianMLPRegressor((2000, 2000)), numbers()),
        "10^6_knots": lambda: alone(sk.BayesianBasisRegressor(Spline(10**6)), numbers()),
        "10^9_completions": lambda: alone(
            sk.BayesianMLPRegressor(completer=sk.MissingValueCompleter(n_completions=10**9)),
            with_gaps(numbers()),
        ),
        "100_classes_in_1_s": lambda: classes(100, 5000, max_time=1),
        "100000_rows_in_5_s": lambda: classes(2, 100_000, max_time=5),
    },
}
KINDS = {name: kind for kind, cases in CASES.items() for name in cases}


def catboost_for(X: pd.DataFrame, *, has_classes: bool, n_targets: int = 1) -> tuple:
    """Return default CatBoost on one core, and the function that prepares its input."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = list(X.select_dtypes(exclude=["number", "bool", "datetime"]))

    def prepared(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(
            **{name: table[name].astype(object).fillna("missing").astype(str) for name in text}
        )

    settings = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    settings |= {"loss_function": "MultiRMSE"} if n_targets > 1 else {}
    booster = CatBoostClassifier if has_classes else CatBoostRegressor
    return booster(random_seed=0, cat_features=text, **settings), prepared


def calls_of(case: Case, *, has_peer: bool) -> Iterator[tuple[str, Callable]]:
    model, X, y, fit_params = case
    rows = RANDOM.integers(len(X), size=N_ASKED)
    asked, one, few, has_classes = X.iloc[rows], X[:1], X[:N_EXPLAINED], is_classifier(model)
    predict = model.predict_proba if has_classes else model.predict
    yield "predict", partial(predict, asked)
    yield "one row", partial(predict, one)
    yield "std", partial(model.predict_std, asked)
    yield "interval", partial(model.predict_set if has_classes else model.predict_interval, asked)
    yield "density", partial(model.log_predictive_density, asked, y[rows])
    yield "sample", partial(model.sample_y, asked, 20)
    if not has_classes:
        yield "gradient", partial(model.predict_gradient, asked)
    yield "save", partial(pickle.dumps, model)
    yield "load", partial(pickle.loads, pickle.dumps(model))
    yield "summary", lambda: str(inspection.summary(model))
    yield "novelty", partial(inspection.novelty, model, asked)
    yield "effect", partial(inspection.effect, model, X, "x0")
    yield "contrast", partial(inspection.contrast, model, X, {"x0": 1}, {"x0": 0})
    yield "explain", partial(inspection.explain, model, few, X[-N_BACKGROUND:])
    yield "importances", partial(inspection.importances, model, X)
    yield "interactions", partial(inspection.interactions, model, X, features=list(X)[:4])
    yield "suggest", partial(acquisition.suggest, model, asked, 5, output=0, random_state=0)
    if has_peer:
        peer, prepared = catboost_for(X, has_classes=has_classes, n_targets=y[0].size)
        yield (
            "CatBoost fit",
            partial(peer.fit, prepared(X), y, sample_weight=fit_params.get("sample_weight")),
        )
        predict = partial(peer.predict_proba if has_classes else peer.predict, thread_count=1)
        yield "CatBoost predict", partial(predict, prepared(asked))
        yield "CatBoost one row", partial(predict, prepared(one))


def seconds_of(call: Callable) -> float:
    times = []
    while sum(times) < SHORT and len(times) < 10:
        started = time.process_time()
        call()
        times.append(time.process_time() - started)
    return min(times)


def run(name: str, arguments: argparse.Namespace) -> None:
    import resource  # which Windows lacks

    case = CASES[KINDS[name]][name]()
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    warnings.simplefilter("ignore")
    fit = partial(case.model.fit, case.X, case.y, **case.fit_params)
    with threadpool_limits(1):
        try:
            record(arguments.results, name, "fit", seconds=seconds_of(fit))
        except (MemoryError, ValueError) as error:
            record(arguments.results, name, "fit", outcome=f"Refused: {error}")
            return
        if KINDS[name] != "oversized":
            for call, function in calls_of(case, has_peer=not arguments.no_peer):
                record(arguments.results, name, call, seconds=seconds_of(function))


def record(results: Path, case: str, call: str, **found) -> None:
    with results.open("a") as file:
        file.write(json.dumps({"case": case, "call": call, **found}) + "\n")


def records_in(results: Path) -> pd.DataFrame:
    lines = [*map(json.loads, results.read_text().splitlines())]
    return pd.DataFrame(lines, columns=["case", "call", "seconds", "outcome"])


def report(records: pd.DataFrame) -> Iterator[str]:
    """Yield tables: of each kind's first case in milliseconds, and of the others beside it."""
    seconds = records.pivot_table("seconds", "case", "call", "last", sort=False)
    for kind, cases in CASES.items():
        own = seconds.reindex([name for name in cases if name in seconds.index]).dropna(
            axis=1, how="all"
        )
        if kind == "oversized":
            yield from (f"{name}: served in {each:.1f} s" for name, each in own.sum(axis=1).items())
        elif (plain := next(iter(cases))) in own.index:
            ours = own.loc[:, ~own.columns.str.startswith("CatBoost")]
            table = ours / ours.loc[plain]
            table.loc[plain] = 1000 * ours.loc[plain]
            for call in own.columns.difference(ours.columns):
                table[f"Over {call}"] = own[call.removeprefix("CatBoost ")] / own[call]
            yield f"| Case | {' | '.join(table.columns)} |\n{'|---' * (table.shape[1] + 1)}|"
            for name, row in table.rename({plain: f"{plain}, in ms"}).iterrows():
                cells = (f"{each:.{int(each < 10)}f}".replace("nan", "") for each in row)
                yield f"| {name} | {' | '.join(cells)} |"
            yield ""
    for _, row in records.dropna(subset="outcome").iterrows():
        yield f"{row.case}: {row.outcome}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="*", choices=KINDS, default=list(KINDS))
    parser.add_argument("--seconds", type=int, default=120, help="the most for one case")
    parser.add_argument("--no-peer", action="store_true", help="leave CatBoost out")
    parser.add_argument("--results", type=Path, default=Path("calls.jsonl"))
    arguments = parser.parse_args()
    arguments.results.touch()
    for name in arguments.cases:
        if not (records_in(arguments.results).query("call == 'end'").case == name).any():
            process = multiprocessing.get_context("spawn").Process(
                target=run, args=(name, arguments)
            )
            process.start()
            process.join(arguments.seconds)
            process.kill()
            process.join()
            outcome = "Failed, or ran out of time." if process.exitcode else None
            record(arguments.results, name, "end", outcome=outcome)
    print(*report(records_in(arguments.results)), sep="\n")


if __name__ == "__main__":
    main()
