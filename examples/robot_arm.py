"""MacKay's robot arm: the evidence chooses the width, and foretells the test error.

Errors are mean squares on 4,000 test rows, as multiples of what the noise alone gives.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from skbayesbp import BayesianMLPRegressor, EvidenceSearch
from skbayesbp.plot import EvidenceErrorDisplay

NOISE = 0.05
WIDTHS = [6, 8, 10, 12, 16, 20]


def draw_arm(n_rows, random):
    """Return two joint angles, and the noisy position of the hand."""
    shoulder = random.uniform(0.453, 1.932, n_rows) * random.choice([-1, 1], n_rows)
    elbow = random.uniform(0.534, 3.142, n_rows)
    hand = 2 * np.exp(1j * shoulder) + 1.3 * np.exp(1j * (shoulder + elbow))
    position = np.column_stack([hand.real, hand.imag])
    return np.column_stack([shoulder, elbow]), position + random.normal(0, NOISE, (n_rows, 2))


def relative_error(model, X, y):
    return np.mean((model.predict(X) - y) ** 2) / NOISE**2


def plot_evidence(n_seeds):
    random = np.random.default_rng(0)
    train, test = draw_arm(200, random), draw_arm(4000, random)
    widths = np.repeat(WIDTHS, n_seeds)
    figure, (by_width, *by_error) = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
    priors = {"isotropic": "One prior class", "layerwise": "Several prior classes"}
    for (prior, title), axes, colour in zip(priors.items(), by_error, ["C1", "C0"], strict=True):
        fits = [
            BayesianMLPRegressor(width, activation="tanh", prior=prior, random_state=seed).fit(
                *train
            )
            for seed, width in enumerate(widths)
        ]
        found = EvidenceErrorDisplay.from_estimator(
            fits, *test, scoring=lambda *a: -relative_error(*a), ax=axes
        )
        print(f"{title}: rank correlation of evidence and error {found.rank_correlation:.2f}")
        by_width.plot(widths, found.log_evidence, ".", color=colour, label=title)
        axes.set(title=title, ylabel="Test error / noise")
    by_width.set(title="Occam's hill", xlabel="Hidden units", ylabel="Log evidence")
    by_width.legend()
    figure.savefig("robot_arm.png", dpi=90)
    print("Saved robot_arm.png")


def compare_with_gaussian_process(n_draws):
    errors = {"search": [], "Gaussian process": []}
    for seed in range(n_draws):
        random = np.random.default_rng(seed)
        train, test = draw_arm(200, random), draw_arm(4000, random)
        search = EvidenceSearch(BayesianMLPRegressor(), random_state=seed)
        kernel = kernels.ConstantKernel() * kernels.RBF([1, 1]) + kernels.WhiteKernel(0.01)
        process = GaussianProcessRegressor(kernel, normalize_y=True)
        for model, own in zip([search, process], errors.values(), strict=True):
            own.append(relative_error(model.fit(*train), *test))
    for name, own in errors.items():
        print(f"Mean error over {n_draws} draws, {name}: {np.mean(own):.3f}")


def rank_inputs(n_draws):
    """Neal's variant adds noisy copies of the two angles, and two inputs of pure noise."""
    n_right = 0
    for seed in range(n_draws):
        random = np.random.default_rng(seed)
        angles, position = draw_arm(200, random)
        X = np.hstack([angles, random.normal(angles, 0.02), random.normal(size=(200, 2))])
        search = EvidenceSearch(BayesianMLPRegressor(prior="ard"), random_state=seed)
        importances = search.fit(X, position).feature_importances_
        n_right += set(importances.argsort()[:2]) == {4, 5}
    print(f"With ARD, the two noise inputs rank last in {n_right} of {n_draws} draws")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=10, help="draws of the data")
    parser.add_argument("--seeds", type=int, default=5, help="fits per width in the plot")
    arguments = parser.parse_args()
    plot_evidence(arguments.seeds)
    compare_with_gaussian_process(arguments.draws)
    rank_inputs(arguments.draws)
