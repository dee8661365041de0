"""Sixty Fourier terms and thirty points: the prior decides what happens between the points."""

import matplotlib.pyplot as plt
import numpy as np

from skbayesbp import BayesianBasisRegressor, bases
from skbayesbp.plot import PredictionBandDisplay

random = np.random.default_rng(0)
X = random.uniform(-3, 3, (30, 1))
y = np.sin(1.5 * X[:, 0]) + 0.3 * X[:, 0] + random.normal(0, 0.1, 30)

figure, axes = plt.subplots(1, 2, figsize=(10, 3.6), sharey=True, layout="constrained")
for ax, prior in zip(axes, ["layerwise", "smoothness"], strict=True):
    model = BayesianBasisRegressor(bases.Fourier(30), prior=prior).fit(X, y)
    PredictionBandDisplay.from_estimator(model, X, y, ax=ax)
    ax.set_title(f"{prior}: log evidence {model.log_evidence_:.0f}")
    print(ax.get_title())
figure.savefig("smoothness.png")
