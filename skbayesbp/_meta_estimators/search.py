"""Rank models by their evidence, and pool them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Any

from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import ParameterGrid

from skbayesbp._core.user_warnings import Warn
from skbayesbp._core.validation import Seed, check_flag, check_positive
from skbayesbp._estimators.base import Supervision, forget_rows
from skbayesbp._meta_estimators.base import BasePool
from skbayesbp._meta_estimators.candidates import (
    Candidate,
    favourites,
    fit_candidates,
    fit_other_folds,
)
from skbayesbp._meta_estimators.comparability import (
    check_comparable,
    check_same_masses,
    may_have_masses,
    read_alike,
)
from skbayesbp._meta_estimators.default_search import Searched, search_by_default
from skbayesbp._meta_estimators.fitting import Attempt, Fitter
from skbayesbp._meta_estimators.restarts import restart_of
from skbayesbp._meta_estimators.results import results_table
from skbayesbp._meta_estimators.wrappers import is_of_weights, last_step

Grid = Mapping[str, Sequence[Any]]


class EvidenceSearch(BasePool):
    """Fit candidate models, rank them by evidence, and pool them by held-out rows.

    It has the prediction methods of its `estimator`. Candidates whose evidences are not
    probabilities of the same thing are refused.

    Parameters
    ----------
    estimator : estimator
        One of this package's estimators, or a Pipeline that ends in one.
    param_grid : dict or list of dict, default=None
        The candidates, as in GridSearchCV. None first chooses a family for a numeric y, such as
        counts or shares. It then tries a linear model, an additive one, a kernel, and a small
        network or, on a large table, a bag of wide ones. Only the size overrides what `estimator`
        sets.
    n_restarts : int, default=2
        The number of fits per candidate; with no grid, only of the small network. A linear
        model or a kernel needs only one. Stacking adds fits until enough rows have been held out.
    weighting : {"stacking", "uniform", "evidence", "best"}, default="stacking"
        How the minima are pooled; see `RestartEnsemble`. "stacking" weighs all the
        candidates on held-out rows, and the others draw on the best few by evidence. "best"
        predicts with `best_estimator_` alone, which is usually much worse than the pool.
    cv : int, splitter or iterable of (train, test), default=None
        The rows that stacking holds out, as in scikit-learn; every split is then fitted. None
        deals five random folds, and fits as many as hold enough rows. Pass a splitter if the
        rows are not exchangeable, such as ``TimeSeriesSplit`` for a forecast.
    keep_rows : bool, default=False
        Whether the search's own kernel may stay exact, and so hold the training rows. Otherwise it
        teaches a network, which takes its place. A kernel in `param_grid` always stays exact.
    max_time : float, default=None
        Seconds after which no fit starts, and running fits are abandoned. The first fit is cut
        short instead, with a warning, so that there is a model.
    n_jobs : int, default=None
        The number of fits that joblib runs at once; -1 uses every core. Each fit has one
        thread, and without `max_time` the result does not depend on this.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the fits. None falls back on the estimator's own.
    verbose : int, default=0
        If positive, print a line after each fit.

    Attributes
    ----------
    best_estimator_ : estimator
        The single fit of highest evidence. It is not what predicts: the pool of `estimators_`
        does, and may give it no weight.
    best_params_ : dict
        Its candidate's parameters.
    best_index_ : int
        Its row in `results_`.
    log_evidence_ : float
        Its evidence.
    family_params_ : dict or None
        The `noise` and any `target_transform` that the search chose for its networks. None if it
        had no choice: for classes, with a grid or `y_std`, or if `estimator` sets the noise.
    family_reason_ : str or None
        What it read in y, and how the families that this allows compared. For reading only.
    results_ : dict of columns
        One row per candidate of that family, ready for ``pandas.DataFrame``: "params",
        "param_<name>", "rank", "weight" in the pool, "log_evidence" of its best fit,
        "log_evidence_std" over its fits, that best fit's "effective_n_params" and mean
        "loo_log_density", "n_fits", their total "fit_time" in seconds, "status" ("fitted",
        "failed", "out of time", or "stopped" by a callback) and the first "error".
    estimators_ : list of estimators
        The members of the pool, which makes every prediction.
    weights_, log_evidences_ : ndarray of shape (n_members,)
        Their weights, which sum to one, and their evidences.
    loo_log_density_, effective_n_params_, function_scale_, noise_scale_, logit_scale_
        As in `RestartEnsemble`.
    classes_, masses_, n_features_in_, feature_names_in_
        As in `RestartEnsemble`.

    Examples
    --------
    >>> import numpy as np
    >>> from skbayesbp import BayesianMLPRegressor, EvidenceSearch
    >>> random = np.random.RandomState(0)
    >>> X = random.randn(100, 2)
    >>> y = X[:, 0] - X[:, 1] + 0.3 * random.randn(100)
    >>> grid = {"hidden_layer_sizes": [(), (4,)]}
    >>> EvidenceSearch(BayesianMLPRegressor(), grid, random_state=0).fit(X, y).best_params_
    {'hidden_layer_sizes': ()}
    """

    _fitted_names = (
        *BasePool._fitted_names,
        *("results_", "best_estimator_", "best_params_", "best_index_"),
        *("family_params_", "family_reason_"),
    )

    def __init__(
        self,
        estimator: Any,
        param_grid: Grid | Sequence[Grid] | None = None,
        *,
        n_restarts: int = 2,
        weighting: str = "stacking",
        cv: Any = None,
        keep_rows: bool = False,
        max_time: float | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.n_restarts = n_restarts
        self.weighting = weighting
        self.cv = cv
        self.keep_rows = keep_rows
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def _seconds(self) -> float:
        if self.max_time is not None:
            check_positive(self.max_time, "max_time")
        return self.max_time or inf

    def _fit_members(
        self, fitter: Fitter, seed: int, supervision: Supervision
    ) -> tuple[list[Candidate], dict[Attempt, float]]:
        check_flag(self.keep_rows, "keep_rows")
        if self.param_grid is None:
            searched = search_by_default(self.estimator, self.n_restarts, fitter, seed)
        else:
            searched = Searched(grid := self._fit_grid(fitter, seed), grid)
        candidates, pooled, self.family_params_, self.family_reason_ = searched
        _warn_of_failures(candidates, supervision.warn)

        best_few = favourites(candidates)
        ranked = sorted((each for each in pooled if each.fits), key=lambda c: -c.log_evidence)
        pooled = ranked if self.weighting == "stacking" else best_few  # stacking tells for itself
        weights = self._store_pool(pooled, supervision)
        self.results_ = results_table(
            candidates, [sum(weights.get(fit, 0.0) for fit in c.fits) for c in candidates]
        )
        winner = best_few[0]
        self.best_estimator_, self.best_params_ = winner.best_fit.model, winner.params
        self.best_index_, self.log_evidence_ = (
            candidates.index(winner),
            last_step(self.best_estimator_).log_evidence_,
        )
        if not any(map(is_of_weights, (*self.estimators_, self.best_estimator_))):
            fits = (
                c.best_fit.model
                for c in sorted(candidates, key=lambda c: -c.log_evidence)
                if c.fits
            )
            self._model = replace(self._model, network=next(filter(is_of_weights, fits), None))
        if self.param_grid is None and not self.keep_rows:
            for member in (*self.estimators_, self.best_estimator_):
                forget_rows(last_step(member))
        return pooled, weights

    def _fit_grid(self, fitter: Fitter, seed: int) -> list[Candidate]:
        grid = ParameterGrid(self.param_grid)
        if not len(grid):
            raise ValueError("param_grid holds no candidates. Pass None for the default ones.")
        candidates = [Candidate.of(self.estimator, params) for params in grid]
        models = [restart_of(candidate.estimator, 0, seed) for candidate in candidates]
        check_comparable(models, fitter.X, fitter.y)
        if fitter.folds and not read_alike(models):
            fitter.folds = replace(fitter.folds, by_position=True)
        fitter.has_masses |= any(map(may_have_masses, models))
        fit_candidates(candidates, self.n_restarts, fitter, seed, "Candidates")
        fitter.raise_if_nothing_fitted()
        check_same_masses([each.best_fit.model for each in candidates if each.fits])
        fit_other_folds(candidates, fitter, seed)
        return candidates


def _warn_of_failures(candidates: Sequence[Candidate], warn: Warn) -> None:
    failures = [(c.params, a.error) for c in candidates for a in c.attempts if a.failed]
    if failures:
        params, error = failures[0]
        warn(
            FitFailedWarning(
                f"{len(failures)} fits failed and were left out; results_['error'] has the "
                f"reasons. The first was {params}: {error!r}"
            )
        )
