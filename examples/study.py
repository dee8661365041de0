"""From a raw table to a decision: what makes a glaze strong, and which recipes to fire next."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skbayesbp import BayesianMLPRegressor, EvidenceSearch, acquisition, inspection, plot


def recipes(n_rows, random):
    return pd.DataFrame(
        {
            "temperature": random.uniform(1100, 1300, n_rows).round(),
            "silica %": random.uniform(20, 45, n_rows).round(1),
            "hours": random.uniform(4, 12, n_rows).round(1),
            "kiln": random.choice(["electric", "gas", "wood"], n_rows),
            "humidity %": random.uniform(30, 80, n_rows).round(),
        }
    )


def true_strength(table):
    """Stands in for the workshop. More silica needs more heat, and humidity does nothing."""
    excess = (table["temperature"] - 1040 - 5 * table["silica %"]) / 70
    kiln = table["kiln"].map({"electric": 0, "gas": 3, "wood": -4})
    return 25 * np.exp(-(excess**2)) + 0.4 * table["silica %"] + 6 * np.log(table["hours"]) + kiln


random = np.random.default_rng(0)
X = recipes(150, random)
y = true_strength(X) + random.normal(0, 2, len(X))
X.loc[::30, "humidity %"] = np.nan

model = EvidenceSearch(BayesianMLPRegressor(), random_state=0).fit(X, y)
print(inspection.summary(model))

untried = recipes(2000, random)
chosen = untried.iloc[acquisition.suggest(model, untried, n=3, goal="maximize", random_state=0)]
low, high = model.predict_interval(chosen).T
print(chosen.assign(low=low.round(1), high=high.round(1)))
print(
    f"Best so far: {true_strength(X).max():.1f}; best of these: {true_strength(chosen).max():.1f}"
)

figure, axes = plt.subplots(2, 3, figsize=(13, 7), layout="constrained")
plot.ImportanceDisplay.from_estimator(model, untried, ax=axes[0, 0])
plot.InteractionDisplay.from_estimator(model, untried, ax=axes[0, 1])
plot.ExplanationDisplay.from_estimator(model, chosen[:1], background=X, ax=axes[0, 2])
for name, ax in zip(["temperature", "kiln", "humidity %"], axes[1], strict=True):
    plot.EffectDisplay.from_estimator(model, X, name, ax=ax)
    ax.set(ylabel="Strength", ylim=(20, 50))
figure.savefig("study.png", dpi=80)
