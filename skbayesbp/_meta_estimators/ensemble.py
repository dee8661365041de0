"""Pool the minima that one estimator reaches from different starts."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.exceptions import FitFailedWarning

from skbayesbp._core.validation import Seed
from skbayesbp._estimators.callbacks import with_callbacks
from skbayesbp._meta_estimators.base import BasePool
from skbayesbp._meta_estimators.fitting import distinct_fits
from skbayesbp._meta_estimators.restarts import restart_of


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
        The number of fits.
    weighting : {"stacking", "uniform", "evidence", "best"}, default="stacking"
        "stacking" maximises the mixture's leave-one-out density, first by the weights and
        then by how confident the members are. "evidence" weighs each minimum by its posterior
        probability, which usually leaves one or two. "best" keeps the minimum of highest
        evidence alone.
    n_jobs : int, default=None
        The number of fits that joblib runs at once; -1 uses every core. Each fit has one
        thread, and the result does not depend on this.
    random_state : int, RandomState instance or None, default=None
        Seeds the restarts. None falls back on the estimator's own.
    verbose : int, default=0
        If positive, show progress: as a bar, if tqdm is installed.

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
    classes_, n_features_in_, feature_names_in_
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
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_restarts = n_restarts
        self.weighting = weighting
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @with_callbacks
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        y_std: ArrayLike | None = None,
    ) -> "RestartEnsemble":
        """Fit the restarts on all the rows, and weigh them.

        Parameters
        ----------
        X, y
            As for the estimator.
        sample_weight, y_std : array-like, default=None
            As for the estimator. In a Pipeline, they go to the last step only.

        Returns
        -------
        self : RestartEnsemble
            The fitted ensemble.
        """
        with self._fitting(X, y) as (task, supervision):
            fitter, seed = self._start(task, supervision, (X, y, sample_weight, y_std))
            restarts = [restart_of(self.estimator, n, seed) for n in range(self.n_restarts)]
            attempts = fitter.fit(restarts, "Restarts")
            fitter.raise_if_nothing_fitted()
            if errors := [attempt.error for attempt in attempts if attempt.failed]:
                message = (
                    f"{len(errors)} of {len(attempts)} restarts failed and were left out. "
                    f"The first error was {errors[0]!r}"
                )
                supervision.warn(FitFailedWarning(message))
            fits = [attempt for attempt in attempts if attempt.error is None]
            self._store_pool(distinct_fits(fits), supervision.warn)
        return self
