"""A DataFrame with text columns and gaps goes in as it is."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skbayesbp import BayesianMLPRegressor
from skbayesbp.inspection import summary
from skbayesbp.plot import PredictionBandDisplay, RelevanceDisplay

random = np.random.default_rng(0)
plots = pd.DataFrame(
    {
        "rain_mm": random.gamma(9, 60, 400),
        "soil": random.choice(["clay", "loam", "sand"], 400),
        "irrigated": random.random(400) < 0.3,
        "owner": random.choice(["family", "company"], 400),
    }
)
water = plots["rain_mm"] + 250 * plots["irrigated"]
fertility = plots["soil"].map({"clay": 7, "loam": 9, "sand": 4})
harvest = (fertility * np.tanh(water / 600) + random.normal(0, 0.3, 400)).rename(
    "Tonnes per hectare"
)
plots = plots.mask(random.random(plots.shape) < 0.08)

model = BayesianMLPRegressor(random_state=0).fit(plots, harvest)
print(summary(model))
new = pd.DataFrame(
    [[500, "loam", False, "family"], [500, None, False, None]], columns=plots.columns
)
print(new.assign(mean=model.predict(new), std=model.predict_std(new)).round(2))

figure, axes = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
RelevanceDisplay.from_estimator(model, ax=axes[0])
PredictionBandDisplay.from_estimator(model, plots, harvest, feature="rain_mm", ax=axes[1])
PredictionBandDisplay.from_estimator(model, plots, harvest, feature="soil", ax=axes[2])
figure.savefig("messy_table.png")
