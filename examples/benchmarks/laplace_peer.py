"""laplace-torch behind fit and predict, with settings under which it trains well."""

import math

import numpy as np
import torch
from laplace import marglik_training
from sklearn.base import BaseEstimator

MOST_ROWS_IN_FULL_BATCH = 4000


class Batches:
    """Stands in for a DataLoader, whose row-by-row collation would dominate the time."""

    def __init__(self, X: torch.Tensor, y: torch.Tensor, size: int) -> None:
        self.dataset = torch.utils.data.TensorDataset(X, y)
        self.batch_size = size

    def __len__(self) -> int:
        return math.ceil(len(self.dataset) / self.batch_size)

    def __iter__(self):
        for rows in torch.randperm(len(self.dataset)).split(self.batch_size):
            yield self.dataset[rows]


class LaplaceTorch(BaseEstimator):
    """50 tanh units trained by marginal likelihood, with Kronecker curvature."""

    def __init__(self, task: str, random_state: int, budget: float = 1.0) -> None:
        self.budget = budget  # the share of the usual epochs
        self.task = task
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> "LaplaceTorch":
        torch.set_num_threads(1)
        torch.manual_seed(self.random_state)
        if self.task == "regression":
            targets, n_outputs = _tensor(y[:, None]), 1
            schedule = {"n_epochs": int(3000 * self.budget), "marglik_frequency": 50}
        else:
            targets, n_outputs = torch.as_tensor(y), int(y.max()) + 1
            schedule = {"n_epochs": int(1000 * self.budget), "marglik_frequency": 25}
        full_batch = len(X) <= MOST_ROWS_IN_FULL_BATCH
        batches = Batches(_tensor(X), targets, len(X) if full_batch else 512)
        if not full_batch:
            schedule = {
                "n_epochs": int(500 * self.budget),
                "marglik_frequency": 20,
                "scheduler_cls": torch.optim.lr_scheduler.CosineAnnealingLR,
                "scheduler_kwargs": {"T_max": int(500 * self.budget) * len(batches)},
            }
        network = torch.nn.Sequential(
            torch.nn.Linear(X.shape[1], 50), torch.nn.Tanh(), torch.nn.Linear(50, n_outputs)
        )
        self.posterior_, *_ = marglik_training(
            network,
            batches,
            likelihood=self.task,
            hessian_structure="kron",
            prior_structure="layerwise",
            optimizer_kwargs={"lr": 0.01},
            lr_hyp=0.1,
            n_hypersteps=10,
            **schedule,
        )
        return self

    def predict(self, X: np.ndarray, return_std: bool = False):
        mean, variance = self.posterior_(_tensor(X), pred_type="glm")
        std = (variance.flatten() + self.posterior_.sigma_noise**2).sqrt()
        mean, std = _array(mean.flatten()), _array(std)
        return (mean, std) if return_std else mean

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return _array(self.posterior_(_tensor(X), pred_type="glm", link_approx="probit"))


def _tensor(values: np.ndarray) -> torch.Tensor:
    return torch.as_tensor(values, dtype=torch.float32)


def _array(values: torch.Tensor) -> np.ndarray:
    return values.detach().double().numpy()
