"""Pruning leaves a network small enough to read. Only the first five inputs matter here."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_friedman1

from skbayesbp import BayesianMLPRegressor
from skbayesbp.plot import HintonDisplay

X, y = make_friedman1(2500, noise=1.0, random_state=0)
figure, axes = plt.subplots(1, 2, figsize=(10, 4), width_ratios=[2, 1], layout="constrained")
for ax, prune in zip(axes, [None, "wald"], strict=True):
    model = BayesianMLPRegressor(20, prune=prune, random_state=0).fit(X[:500], y[:500])
    HintonDisplay.from_estimator(model, ax=ax)
    n_weights = sum(mask.sum() for mask in model.weight_mask_)
    ax.set_title(f"{n_weights} weights, test R² {model.score(X[500:], y[500:]):.3f}")
    print(ax.get_title())
figure.savefig("pruning.png")
