"""Outliers, and noise that grows along the input: the evidence tells which noise fits."""

import matplotlib.pyplot as plt
import numpy as np

from skbayesbp import BayesianMLPRegressor
from skbayesbp.plot import PredictionBandDisplay

random = np.random.default_rng(0)
X = random.uniform(0, 1, (300, 1))
curve, errors = np.sin(8 * X[:, 0]), random.normal(size=300)
cases = {
    "student_t": curve + errors * np.where(random.random(300) < 0.06, 2.5, 0.1),
    "heteroscedastic": curve + errors * (0.05 + 0.6 * X[:, 0]),
}

figure, axes = plt.subplots(2, 2, figsize=(10, 6), sharex=True, sharey="row", layout="constrained")
for row, (suited, y) in zip(axes, cases.items(), strict=True):
    for ax, noise in zip(row, ["gaussian", suited], strict=True):
        model = BayesianMLPRegressor(10, noise=noise, random_state=0).fit(X, y)
        PredictionBandDisplay.from_estimator(model, X, y, grid=np.linspace(0, 1, 200), ax=ax)
        ax.set_title(f"{noise}: log evidence {model.log_evidence_:.0f}")
        print(ax.get_title())
figure.savefig("noise_models.png")
