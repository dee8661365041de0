"""Away from the data, a classifier's uncertainty is epistemic: labels there teach it most."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

from skbayesbp import BayesianMLPClassifier, ExtrapolationWarning, RestartEnsemble

X, y = make_moons(150, noise=0.2, random_state=0)
network = BayesianMLPClassifier(12, activation="tanh")
model = RestartEnsemble(network, n_restarts=4, random_state=0).fit(X, y)

warnings.simplefilter("ignore", ExtrapolationWarning)  # the grid goes far out on purpose
grid = np.stack(np.meshgrid(np.linspace(-4, 5, 120), np.linspace(-4, 4, 120)), axis=-1)
points = grid.reshape(-1, 2)
panels = {
    "Probability of the red class": (model.predict_proba(points)[:, 1], "RdBu_r"),
    "Epistemic entropy, nats": (model.predict_entropy(points, "epistemic"), "Greys"),
}
figure, axes = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
for ax, (title, (values, colours)) in zip(axes, panels.items(), strict=True):
    filled = ax.contourf(grid[..., 0], grid[..., 1], values.reshape(120, 120), 12, cmap=colours)
    figure.colorbar(filled, ax=ax)
    ax.scatter(*X.T, c=np.where(y, "C3", "C0"), s=12, edgecolors="white", linewidths=0.4)
    ax.set_title(title)
near, far = (model.predict_entropy(rows, "epistemic").mean() for rows in (X, points))
print(f"Epistemic entropy: {near:.3f} at the data, {far:.3f} over the plot")
figure.savefig("far_from_data.png")
