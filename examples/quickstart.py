"""Fit the diabetes data as it comes, print scores, and save a plot with error bars."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from skbayesbp import BayesianMLPRegressor

data = load_diabetes(scaled=False)
X_train, X_test, y_train, y_test = train_test_split(data.data, data.target, random_state=1)

model = BayesianMLPRegressor(random_state=0).fit(X_train, y_train)
mean = model.predict(X_test)
lower, upper = model.predict_interval(X_test, coverage=0.9).T
inside = (lower <= y_test) & (y_test <= upper)

print(f"R2 on {len(y_test)} test rows:   {model.score(X_test, y_test):.2f}")
print(f"Mean log density:      {model.log_predictive_density(X_test, y_test).mean():.2f}")
print(f"90% intervals cover:   {inside.mean():.0%}")
print(f"Noise sd:              {model.noise_std_:.1f}")
print(f"Effective parameters:  {model.effective_n_params_:.1f}")
print(f"Log evidence:          {model.log_evidence_:.1f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), sharey=True, layout="constrained")
rank = mean.argsort().argsort()
left.vlines(rank, lower, upper, color="C0", alpha=0.35, label="90% interval")
left.plot(np.sort(mean), color="C0", label="prediction")
left.plot(rank, y_test, "k.", label="observed")
left.set(xlabel="Test patients, by prediction", ylabel="Disease progression after a year")
left.legend(loc="upper left")

# One input varies, past both ends of the data; the others stay at their medians.
column = data.feature_names.index("bmi")
bmi = np.linspace(10, 55, 100)
patients = np.tile(np.median(X_train, axis=0), (len(bmi), 1))
patients[:, column] = bmi
curve, half = model.predict(patients), 1.645 * model.predict_std(patients, kind="epistemic")
right.fill_between(bmi, *model.predict_interval(patients).T, alpha=0.2, label="a new patient, 90%")
right.fill_between(bmi, curve - half, curve + half, color="C0", alpha=0.4, label="the mean, 90%")
right.plot(bmi, curve)
right.plot(X_train[:, column], y_train, "k.", markersize=2, label="training rows")
right.set(xlabel="Body mass index")
right.legend(loc="upper left")

figure.savefig("quickstart.png", dpi=120)
print("Saved quickstart.png")
