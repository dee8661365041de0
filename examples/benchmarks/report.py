"""Turn benchmark records into Markdown tables."""

from collections import defaultdict

import numpy as np

COLUMNS = {
    "regression": {"nll": ".2f", "nll_new": ".2f", "rmse": ".3g", "in_90": ".1%", "in_50": ".1%"},
    "classification": {"nll": ".3f", "accuracy": ".1%"},
}
WITH_ERRORS = ("nll", "in_90", "in_50")
COSTS = {"cpu_s": ".1f", "peak_mb": ".0f", "warnings": ".1f"}


def report(records: list[dict]) -> str:
    """One table per task, then each peer's fit time relative to the first model's."""
    tables = [
        _table([r for r in records if r["task"] == task], columns | COSTS)
        for task, columns in COLUMNS.items()
    ]
    return "\n\n".join(filter(None, [*tables, _time_ratios(records + _soonest(records))]))


def _table(records: list[dict], columns: dict[str, str]) -> str:
    if not records:
        return ""
    groups = defaultdict(list)
    for record in records:
        groups[record["dataset"], record["model"]].append(record)
    rows = [["data", "model", "splits", *columns], ["---"] * (3 + len(columns))]
    for (dataset, model), group in groups.items():
        cells = {
            column: format(np.mean([r[column] for r in group]), style)
            for column, style in columns.items()
        }
        for column in cells.keys() & WITH_ERRORS if len(group) > 1 else ():
            error = np.std([r[column] for r in group], ddof=1) / np.sqrt(len(group))
            cells[column] += f" ± {error:{columns[column]}}"
        rows.append([dataset, model, str(len(group)), *cells.values()])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _soonest(records: list[dict]) -> list[dict]:
    """Of laplace-torch's budgets, take the quickest that comes within 0.02 of its best NLL."""
    runs = defaultdict(list)
    for record in records:
        if record["model"].startswith("laplace-torch"):
            runs[record["dataset"], record["split"]].append(record)
    quickest = []
    for own in (each for each in runs.values() if len(each) > 1):
        best = min(record["nll"] for record in own)
        good = min((r for r in own if r["nll"] < best + 0.02), key=lambda r: r["cpu_s"])
        quickest.append(good | {"model": "laplace-torch, stopped at its best,"})
    return quickest


def _time_ratios(records: list[dict]) -> str:
    seconds = {(r["model"], r["dataset"], r["split"]): r["cpu_s"] for r in records}
    models = list(dict.fromkeys(r["model"] for r in records))
    lines = []
    for peer in models[1:]:
        log_ratios = defaultdict(list)
        for (model, dataset, split), own in seconds.items():
            if model == models[0] and (peer, dataset, split) in seconds:
                log_ratios[dataset].append(np.log(seconds[peer, dataset, split] / own))
        if log_ratios:
            ratio = np.exp(np.mean([np.mean(logs) for logs in log_ratios.values()]))
            lines.append(
                f"{peer} takes {ratio:.2f} times the CPU time of {models[0]} "
                f"(geometric mean over {len(log_ratios)} data sets)."
            )
    return "\n".join(lines)
