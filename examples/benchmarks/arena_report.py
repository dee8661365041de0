"""Turn the arena's raw scores into the tables of docs/benchmarks.md."""

import pandas as pd
from scipy.stats import gmean

KINDS = {
    "linear": "Linear models",
    "small": "Small networks",
    "wide": "The bag of wide networks",
    "euclidean": "The Euclidean kernel",
    "cityblock": "The city-block kernel",
}


def report(records: pd.DataFrame, fold: int) -> str:
    records = records[records.fold == fold].sort_values("rows", kind="stable")
    searches = records[records.model == "search"]
    ours = searches[searches.seed == 0].set_index("table")
    theirs = records[(records.model == "catboost") & (records.seed == 0)].set_index("table")
    measures = ["error", "loss", "cpu_s", "predict_s"]
    ratios = (ours[measures] / theirs[measures].reindex(ours.index)).dropna()
    if ratios.empty:
        return f"No table has been fitted by both models on fold {fold}."
    by_seed = searches.groupby("table").error
    spreads = (by_seed.max() - by_seed.min()).where(by_seed.count() > 1) / by_seed.mean()

    def share(value: float) -> str:
        return "" if pd.isna(value) else f"{value:.1%}"

    scores = [["Table", "Rows", "Error", "Loss", "90% coverage", "Range over seeds", "CPU time"]]
    costs = [["Table", "Saved, MB", "`predict`", "`predict_interval`"]]
    for name, (error, loss, time, answer) in ratios.iterrows():
        own = ours.loc[name]
        cells = share(own.get("in_90")), share(spreads[name]), f"{time:.1f} ({own.cpu_s:.0f} s)"
        scores.append([name, f"{own.rows:,}", f"{error:.3f}", f"{loss:.3f}", *cells])
        interval = own.get("interval_s", pd.NA) / own.get("std_s", pd.NA)
        shown = "" if pd.isna(interval) else f"{interval:.1f}"
        costs.append([name, f"{own.saved_mb:.1f}", f"{answer:.0f}", shown])
    error, loss, time, _ = gmean(ratios)
    scores.append(["Geometric mean", "", f"{error:.3f}", f"{loss:.3f}", "", "", f"{time:.1f}"])

    ablation = [["Members", "Mean weight", "Error without them", "At worst"]]
    for kind, label in KINDS.items():
        without = ours[f"without_{kind}"].dropna()
        cells = f"{gmean(without):.3f}", f"{without.max():.2f} ({without.idxmax()})"
        ablation.append([label, f"{ours[f'weight_{kind}'].mean():.2f}", *cells])
    return "\n\n".join(map(_markdown, (scores, ablation, costs)))


def _markdown(rows: list[list[str]]) -> str:
    rows = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
