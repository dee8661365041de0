"""Lay out what a search found as columns, one row per candidate."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from skbayesbp._meta_estimators.candidates import Candidate
from skbayesbp._meta_estimators.fitting import StoppedError
from skbayesbp._meta_estimators.wrappers import last_step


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
    evidences = np.array([fit.member.log_evidence for fit in candidate.fits])
    values = (
        last_step(candidate.best_fit.model).log_evidence_,
        evidences.std(ddof=1) if np.isfinite(evidences).sum() > 1 else np.nan,
        candidate.best_fit.member.effective_n_params,
        candidate.best_fit.member.scores.mean_log_density,
    )
    return dict(zip(names, values, strict=True))


def _outcome(candidate: Candidate) -> dict[str, Any]:
    errors = [repr(attempt.error) for attempt in candidate.attempts if attempt.failed]
    is_stopped = any(isinstance(attempt.error, StoppedError) for attempt in candidate.attempts)
    unfinished = "stopped" if is_stopped else "out of time"
    return {
        "n_fits": len(candidate.fits),
        "fit_time": sum(attempt.seconds for attempt in candidate.attempts),
        "status": "fitted" if candidate.fits else "failed" if errors else unfinished,
        "error": errors[0] if errors else "",
    }
