"""Six kinds of target: Gaussian noise on the left, and the family that suits y on the right."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit

from skbayesbp import BayesianMLPRegressor
from skbayesbp.plot import PredictionBandDisplay

random = np.random.default_rng(0)
x = random.uniform(-2, 2, 400)
X, grid, curve = x[:, None], np.linspace(-2, 2, 200), np.sin(1.5 * x)
share, lifetime = expit(1.5 * curve), random.gamma(5, np.exp(curve) / 5)
is_late, is_ended = random.random(400) < expit(2 * x - 2), lifetime > 2
cases = {
    "Counts": ("negative_binomial", random.negative_binomial(3, expit(0.5 - 1.5 * curve)), None),
    "Positive amounts": ("gamma", random.gamma(2, np.exp(curve)), None),
    "Zeros and amounts": ("hurdle", lifetime * (random.random(400) < expit(2 * x)), None),
    "Shares": ("beta", np.where(is_late, 1, random.beta(6 * share, 6 * (1 - share))), None),
    "Times, censored at 2": ("gamma", lifetime.clip(max=2), is_ended),
    "Two modes": ("mixture", random.normal(random.choice([-1, 1], 400) * (x + 2), 0.3), None),
}

figure, axes = plt.subplots(6, 2, figsize=(9, 13), sharex=True, sharey="row", layout="constrained")
for row, (name, (suited, y, censored)) in zip(axes, cases.items(), strict=True):
    for ax, noise, sides in zip(row, ["gaussian", suited], [None, censored], strict=True):
        model = BayesianMLPRegressor(6, noise=noise, activation="tanh", random_state=0)
        model.fit(X, y, censored=sides)
        PredictionBandDisplay.from_estimator(model, X, y, grid=grid, ax=ax)
        ax.set(title=f'noise="{noise}"' + ", censored=" * (sides is not None), xlabel="", ylabel="")
        if ax is not axes[0, 0]:
            ax.get_legend().remove()
    row[0].set_ylabel(name)
    print(f"{name}: the lowest 5% quantile is {model.predict_interval(X).min():.2f}")
axes[-1, 1].plot(grid, model.sample_y(grid[:, None], 2), ".", color="C1", markersize=3)
axes[-1, 1].set_title('noise="mixture", with draws in orange')
figure.savefig("targets.png")
