"""Error bars grow in a gap of the data and beyond it; new rows check their coverage."""

import matplotlib.pyplot as plt
import numpy as np

from skbayesbp import BayesianMLPRegressor, RestartEnsemble
from skbayesbp.plot import IntervalCalibrationDisplay, PredictionBandDisplay

random = np.random.default_rng(0)
X = random.uniform(0.8, 3.5, (1200, 1)) * random.choice([-1, 1], (1200, 1))
y = np.sin(1.7 * X[:, 0]) + 0.15 * X[:, 0] + random.normal(0, 0.15, 1200)

model = RestartEnsemble(BayesianMLPRegressor(), n_restarts=4, random_state=0).fit(X[:200], y[:200])

figure, (left, right) = plt.subplots(
    1, 2, figsize=(10, 3.6), width_ratios=[2, 1], layout="constrained"
)
PredictionBandDisplay.from_estimator(model, X[:200], y[:200], ax=left)
calibration = IntervalCalibrationDisplay.from_estimator(model, X[200:], y[200:], ax=right)
print(f"90% intervals cover {np.interp(0.9, calibration.nominal, calibration.observed):.0%}")
figure.savefig("error_bars.png")
