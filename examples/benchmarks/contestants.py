"""The models on the scoreboard. Optional peers are imported only when they are built."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch, RestartEnsemble

from benchmark_data import TASKS


class GaussianPeer:
    """Standardises for a peer with `return_std`, and gives it our scoring methods."""

    def __init__(self, model: BaseEstimator) -> None:
        self.model = model

    def fit(self, X: np.ndarray, y: np.ndarray) -> "GaussianPeer":
        self.scaler = StandardScaler().fit(X)
        self.offset, self.scale = y.mean(), y.std()
        self.model.fit(self.scaler.transform(X), (y - self.offset) / self.scale)
        return self

    def _normal(self, X: np.ndarray):
        mean, std = self.model.predict(self.scaler.transform(X), return_std=True)
        return stats.norm(self.offset + self.scale * mean, self.scale * std)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._normal(X).mean()

    def log_predictive_density(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self._normal(X).logpdf(y)

    def predict_interval(self, X: np.ndarray, coverage: float) -> np.ndarray:
        return np.column_stack(self._normal(X).interval(coverage))


class CrossValidatedNoise(GridSearchCV):
    """A grid search whose error bar is its cross-validated error."""

    def predict(self, X: np.ndarray, return_std: bool = False):
        mean = self.best_estimator_.predict(X)
        return (mean, np.full(len(X), np.sqrt(-self.best_score_))) if return_std else mean


class GaussianProcess(BaseEstimator):
    """ARD Matern 5/2 plus white noise."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> "GaussianProcess":
        signal = kernels.ConstantKernel() * kernels.Matern(np.ones(X.shape[1]), nu=2.5)
        self.process_ = GaussianProcessRegressor(signal + kernels.WhiteKernel(0.1)).fit(X, y)
        return self

    def predict(self, X: np.ndarray, return_std: bool = False):
        return self.process_.predict(X, return_std=return_std)


def _standardised(task: str, model: BaseEstimator):
    if task == "regression":
        return GaussianPeer(model)
    return make_pipeline(StandardScaler(), model)


def _network(task: str, seed: int, **params):
    model = BayesianMLPRegressor if task == "regression" else BayesianMLPClassifier
    return model(random_state=seed, **params)


def _laplace_torch(task: str, seed: int, budget: float = 1.0):
    from laplace_peer import LaplaceTorch

    return _standardised(task, LaplaceTorch(task, seed, budget))


def _mlp_grid(task: str, seed: int):
    if task == "regression":
        network, search, folds = MLPRegressor, CrossValidatedNoise, KFold
        scoring = "neg_mean_squared_error"
    else:
        network, search, folds = MLPClassifier, GridSearchCV, StratifiedKFold
        scoring = "neg_log_loss"
    model = search(
        network(
            hidden_layer_sizes=(50,),
            activation="tanh",
            solver="lbfgs",
            max_iter=500,
            random_state=seed,
        ),
        {"alpha": np.logspace(-3, 1, 5)},
        scoring=scoring,
        cv=folds(5, shuffle=True, random_state=seed),
    )
    return _standardised(task, model)


def _ngboost(task: str, seed: int):
    from ngboost import NGBRegressor

    class NGBoostWithStd(NGBRegressor):
        def predict(self, X, return_std=False):
            normal = self.pred_dist(X)
            return (normal.loc, normal.scale) if return_std else normal.loc

    return GaussianPeer(NGBoostWithStd(random_state=seed, verbose=False))


def _catboost(task: str, seed: int):
    from catboost import CatBoostClassifier

    return CatBoostClassifier(
        random_seed=seed, thread_count=1, verbose=False, allow_writing_files=False
    )


@dataclass(frozen=True)
class Contestant:
    """`build(task, seed)` gives an unfitted model; `needs` names an optional module."""

    build: Callable[[str, int], object]
    tasks: tuple[str, ...] = TASKS
    needs: str = "sklearn"
    most_rows: float = np.inf


REGRESSION, CLASSIFICATION = TASKS[:1], TASKS[1:]
CONTESTANTS = {
    "skbayesbp": Contestant(_network),
    **{
        form: Contestant(partial(_network, curvature=form))
        for form in ("kronecker", "block", "diagonal")
    },
    "ensemble": Contestant(lambda task, seed: RestartEnsemble(_network(task, seed))),
    "search": Contestant(lambda task, seed: EvidenceSearch(_network(task, seed))),
    "laplace-torch": Contestant(_laplace_torch, needs="laplace"),
    **{
        f"laplace-torch/{n}": Contestant(partial(_laplace_torch, budget=1 / n), needs="laplace")
        for n in (2, 4, 8)
    },
    "mlp-grid": Contestant(_mlp_grid),
    "gaussian-process": Contestant(
        lambda task, seed: GaussianPeer(GaussianProcess()), REGRESSION, most_rows=2000
    ),
    "ngboost": Contestant(_ngboost, REGRESSION, needs="ngboost"),
    "logistic": Contestant(
        lambda task, seed: _standardised(
            task, LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)
        ),
        CLASSIFICATION,
    ),
    "hist-boosting": Contestant(
        lambda task, seed: HistGradientBoostingClassifier(random_state=seed), CLASSIFICATION
    ),
    "catboost": Contestant(_catboost, CLASSIFICATION, needs="catboost"),
}
