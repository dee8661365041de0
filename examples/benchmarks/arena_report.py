"""Turn the arena's raw scores into the tables of docs/benchmarks.md. Each has one denominator."""

import pandas as pd
from scipy.stats import gmean

KINDS = {
    "linear": "The linear and additive models",
    "small": "The small network",
    "wide": "The bag of wide networks",
    "kernel": "The kernel's student",
}
# TabArena's errors on repeat 0, fold 0. A model that it trains is a bag of eight.
PUBLISHED = {
    "catboost": "Default CatBoost, a bag of eight",
    "catboost_tuned": "CatBoost, tuned and ensembled",
    "tabm_tuned": "TabM, tuned and ensembled",
    "realmlp_tuned": "RealMLP, tuned and ensembled",
    "tabpfn_3": "TabPFN-3",
    "realtabpfn_tuned": "RealTabPFN, tuned and ensembled",
}


def report(records: pd.DataFrame, fold: int) -> str:
    """Each score is a mean over the seeds."""
    records = records[records.fold == fold].sort_values("rows", kind="stable")
    ours, theirs = (
        records[records.model == model].groupby("table", sort=False)
        for model in ("search", "catboost")
    )
    ours = ours.first().assign(**ours.mean(numeric_only=True))
    theirs = theirs.mean(numeric_only=True).reindex(ours.index).dropna(subset="error")
    if (ours := ours.loc[theirs.index]).empty:
        return f"No table has been fitted by both models on fold {fold}."
    tables = _over_the_published_bag(ours, theirs) if fold == 0 else []
    return "\n\n".join(
        [*tables, _over_one_fit(ours, theirs, fold), _ablation(ours), _selection(ours)]
    )


def _over_the_published_bag(ours: pd.DataFrame, theirs: pd.DataFrame) -> list[str]:
    errors = {"The default search": ours.error, "With `keep_rows=True`": ours.error_with_rows}
    errors |= {"Default CatBoost, one fit": theirs.error}
    errors |= {label: ours[name] for name, label in PUBLISHED.items()}
    ratios = pd.DataFrame(errors).div(ours.catboost, axis=0)
    by_suite = ratios.groupby(ours.suite).agg(gmean).T.rename(columns="Suite {}".format)
    by_table = ratios.iloc[:, [0, 1, 2, 4, 7]].map("{:.3f}".format)
    by_table.insert(0, "Rows", ours.rows.map("{:,.0f}".format))
    by_table.insert(0, "Suite", ours.suite)
    return [
        _markdown("Error over the published bag's", by_suite.map("{:.3f}".format)),
        _markdown("Table", by_table.sort_values("Suite", kind="stable")),
    ]


def _over_one_fit(ours: pd.DataFrame, theirs: pd.DataFrame, fold: int) -> str:
    # On the other folds, which are for tuning, no error is published.
    names = {"error": "Error"} if fold else {}
    names |= {"loss": "Loss", "cpu_s": "CPU time", "predict_s": "`predict`"}
    ratios = (ours[[*names]] / theirs[[*names]]).rename(columns=names)
    ratios.loc["Geometric mean"] = gmean(ratios)
    cells = ratios.map(lambda each: f"{each:.0f}" if each >= 100 else f"{each:#.3g}")
    own = ours.reindex(columns=["cpu_s", "saved_mb", "in_90", "interval_s", "std_s"])
    cells["Fit, s"] = own.cpu_s.map("{:.0f}".format)
    cells["Saved, MB"] = own.saved_mb.map("{:.1f}".format)
    cells["90% coverage"] = own.in_90.dropna().map("{:.1%}".format)
    cells["Intervals"] = (own.interval_s / own.std_s).dropna().map("{:.1f}".format)
    return _markdown("Table", cells.fillna(""))


def _ablation(ours: pd.DataFrame) -> str:
    rows = {}
    for kind, label in KINDS.items():
        without = ours[f"without_{kind}"].dropna()
        rows[label] = {
            "Mean weight": f"{ours[f'weight_{kind}'].mean():.2f}",
            "Error without them": f"{gmean(without):.3f}",
            "At worst": f"{without.max():.2f} ({without.idxmax()})",
        }
    return _markdown("Members", pd.DataFrame(rows).T)


def _selection(ours: pd.DataFrame) -> str:
    correlations = ours.rank_correlation.dropna()
    rows = {
        "Mean lead of the best member over `best_estimator_`": f"{ours.best_trails.mean():.3f}",
        f"Median rank correlation with test density, on the {len(correlations)} tables where "
        "several members have an evidence": f"{correlations.median():.2f}",
    }
    return _markdown("Selection by evidence", pd.DataFrame({"Result": rows}))


def _markdown(corner: str, cells: pd.DataFrame) -> str:
    header = [corner, *cells.columns]
    rows = [header, ["---"] * len(header), *cells.itertuples()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
