"""Lay out what a search found as columns, one row per candidate."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from skbayesbp._meta_estimators.candidates import Candidate
from skbayesbp._pooling.weighting import Scores


def results_table(candidates: Sequence[Candidate], weights: Sequence[float]) -> dict[str, Any]:
    """Return columns in the style of GridSearchCV's `cv_results_`."""
    columns: dict[str, Any] = {"params": [candidate.params for candidate in candidates]}
    for name in sorted({name for candidate in candidates for name in candidate.params}):
        values = (candidate.estimator.get_params().get(name) for candidate in candidates)
        columns[f"param_{name}"] = np.fromiter(values, dtype=object)
    columns["rank"] = rankdata([-c.log_evidence for c in candidates], method="min").astype(int)
    columns["weight"] = np.array(weights)
    rows = [_measurements(candidate) | _outcome(candidate) for candidate in candidates]
    return columns | {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _measurements(candidate: Candidate) -> dict[str, Any]:
    names = ("log_evidence", "log_evidence_std", "effective_n_params", "loo_log_density")
    if not candidate.fits:
        return dict.fromkeys(names, np.nan)
    evidences = Scores.of(candidate.fits).log_evidence
    values = (
        candidate.log_evidence,
        evidences.std(ddof=1) if len(evidences) > 1 else np.nan,
        candidate.best_fit.fitted.effective_n_params_,
        Scores.of([candidate.best_fit]).mean_held_out_log_density[0],
    )
    return dict(zip(names, values, strict=True))


def _outcome(candidate: Candidate) -> dict[str, Any]:
    errors = [repr(attempt.error) for attempt in candidate.attempts if attempt.failed]
    return {
        "n_fits": len(candidate.fits),
        "fit_time": sum(attempt.seconds for attempt in candidate.attempts),
        "status": "fitted" if candidate.fits else "failed" if errors else "out of time",
        "error": errors[0] if errors else "",
    }
