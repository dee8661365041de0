"""Bayesian optimisation: measure next where the optimistic end of the error bar is highest."""

import numpy as np

from skbayesbp import BayesianMLPRegressor
from skbayesbp.acquisition import suggest
from skbayesbp.plot import PredictionBandDisplay

random = np.random.default_rng(0)


def experiment(settings):
    """A noisy yield, with a false peak near 0.2 and its best near 0.75."""
    return np.sin(11 * settings[:, 0] - 0.5) * (0.5 + settings[:, 0]) + random.normal(
        0, 0.1, len(settings)
    )


candidates = np.linspace(0, 1, 201)[:, None]
X = candidates[::28]
y = experiment(X)
model = BayesianMLPRegressor(10, activation="tanh", noise_std=0.1, random_state=0).fit(X, y)
for _ in range(12):
    chosen = candidates[suggest(model, candidates, goal="maximize", random_state=0)]
    X, y = np.vstack([X, chosen]), np.append(y, experiment(chosen))
    model.fit(X, y)

print(f"Best setting after {len(y)} runs: {candidates[model.predict(candidates).argmax(), 0]:.2f}")
display = PredictionBandDisplay.from_estimator(model, X, y, grid=candidates[:, 0])
display.ax_.set(xlabel="Setting", ylabel="Yield")
display.figure_.savefig("optimisation.png", dpi=80)
