"""Pool the minima that one estimator reaches from different starts."""

from typing import Any

from sklearn.exceptions import FitFailedWarning

from skbayesbp._core.validation import Seed
from skbayesbp._estimators.base import Supervision
from skbayesbp._meta_estimators.base import BasePool
from skbayesbp._meta_estimators.candidates import Candidate, bring_up
from skbayesbp._meta_estimators.fitting import Attempt, Fitter


class RestartEnsemble(BasePool):
    """Train a network from several starts, and predict from a mixture of its minima.

    Restarts differ in their initial weights, noise level and prior strength. Those that
    reach the same minimum, or a symmetric copy of it, count once. The ensemble has the
    prediction methods of its `estimator`.

    Parameters
    ----------
    estimator : estimator
        One of this package's estimators, or a Pipeline that ends in one.
    n_restarts : int, default=8
        The number of fits; with `cv`, at least one for each split.
    weighting : {"stacking", "uniform", "evidence", "best"}, default="stacking"
        "stacking" maximises the mixture's leave-one-out density, and fits its confidence to
        rows that each restart holds out until it is nearly trained.
        "evidence" weighs each minimum by its posterior
        probability, which usually leaves one or two. "best" keeps the minimum of highest
        evidence alone.
    cv : int, splitter or iterable of (train, test), default=None
        The rows that stacking holds out, as in scikit-learn; every split is then fitted. None
        deals five random folds, and fits as many as hold enough rows. Pass a splitter if the
        rows are not exchangeable, such as ``TimeSeriesSplit`` for a forecast.
    n_jobs : int, default=None
        The number of fits that joblib runs at once; -1 uses every core. Each fit has one
        thread, and the result does not depend on this.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the restarts. None falls back on the estimator's own.
    verbose : int, default=0
        If positive, print a line after each fit.

    Attributes
    ----------
    estimators_ : list of estimators
        The distinct minima that carry weight, by falling evidence.
    weights_, log_evidences_ : ndarray of shape (n_members,)
        Their weights, which sum to one, and their evidences.
    log_evidence_ : float
        The best member's.
    loo_log_density_ : ndarray of shape (n_samples,)
        The mixture's leave-one-out log densities, before the factors below; NaN at zero
        weight.
    effective_n_params_ : float
        The members' mean, by weight.
    function_scale_, noise_scale_ : float
        In regression, the factors that stacking puts on each member's standard deviation of
        the function and of the noise. It also reshapes the noise's tails.
    logit_scale_ : float
        In classification, the factor that stacking puts on each member's mean logits.
    classes_, masses_, n_features_in_, feature_names_in_
        As in the members.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skbayesbp import BayesianMLPRegressor, RestartEnsemble
    >>> X, y = make_friedman1(200, n_features=5, noise=0.5, random_state=0)
    >>> ensemble = RestartEnsemble(BayesianMLPRegressor(8), n_restarts=3, random_state=0)
    >>> ensemble.fit(X, y).predict_interval(X[:4]).shape
    (4, 2)
    """

    def __init__(
        self,
        estimator: Any,
        *,
        n_restarts: int = 8,
        weighting: str = "stacking",
        cv: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_restarts = n_restarts
        self.weighting = weighting
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _fit_members(
        self, fitter: Fitter, seed: int, supervision: Supervision
    ) -> tuple[list[Candidate], dict[Attempt, float]]:
        bag = Candidate({}, self.estimator)
        n_splits = len(fitter.folds.splits or ()) if fitter.folds else 0
        bring_up({bag: max(self.n_restarts, n_splits)}, fitter, seed, "Restarts")
        fitter.raise_if_nothing_fitted()
        attempts = bag.attempts
        if errors := [attempt.error for attempt in attempts if attempt.failed]:
            message = (
                f"{len(errors)} of {len(attempts)} restarts failed and were left out. "
                f"The first error was {errors[0]!r}"
            )
            supervision.warn(FitFailedWarning(message))
        return [bag], self._store_pool([bag], supervision)
