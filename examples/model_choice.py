"""One search ranks a plane, splines, radial bumps and two networks by evidence, and pools them."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_friedman1
from sklearn.pipeline import Pipeline

from skbayesbp import BayesianBasisRegressor, BayesianMLPRegressor, EvidenceSearch
from skbayesbp.inspection import summary
from skbayesbp.plot import EvidenceDisplay, HistoryDisplay

X, y = make_friedman1(300, n_features=5, noise=1.0, random_state=0)
grid = [
    {"model__hidden_layer_sizes": [(), (3,), (10,)]},
    {"model": [BayesianBasisRegressor(prior="smoothness")], "model__basis": ["spline", "radial"]},
]
search = EvidenceSearch(Pipeline([("model", BayesianMLPRegressor())]), grid, random_state=0)
print(summary(search.fit(X, y)))

figure, (left, right) = plt.subplots(1, 2, figsize=(12, 3.4), layout="constrained")
EvidenceDisplay.from_estimator(search, ax=left)
HistoryDisplay.from_estimator(search, ax=right)
figure.savefig("model_choice.png")
