"""The search on a real table, and what two of its columns do."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes

from skbayesbp import BayesianMLPRegressor, EvidenceSearch, plot

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
model = EvidenceSearch(BayesianMLPRegressor(), random_state=0).fit(X[:400], y[:400])
low, high = model.predict_interval(X[400:], coverage=0.9).T
print(f"The 90% intervals hold {((low < y[400:]) & (y[400:] < high)).mean():.0%} of the new rows.")

figure, axes = plt.subplots(1, 2, figsize=(9, 3), sharey=True, layout="constrained")
for name, ax in zip(["bmi", "age"], axes, strict=True):
    plot.EffectDisplay.from_estimator(model, X, name, ax=ax, random_state=0)
axes[0].set(ylabel="Progression of diabetes")
axes[1].set(ylabel="")
figure.savefig("first_look.png", dpi=90)
