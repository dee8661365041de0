"""Whether chains have mixed: the rank-normalised, split R-hat and effective sample size.

Both follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
"""

import numpy as np
from scipy import fft, special, stats

from skbayesbp._core.backend import Floats


def r_hat_and_size(draws: Floats) -> tuple[Floats, Floats]:
    """Take (n_chains, n_draws, q) draws, and return two (q,) arrays."""
    length, size = draws.shape[1] // 2, draws.shape[2]
    halves = np.concatenate([draws[:, :length], draws[:, -length:]])
    ranks = stats.rankdata(halves.reshape(-1, size), axis=0)
    scores = special.ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(halves.shape)
    means = scores.mean(axis=1, keepdims=True)
    power = abs(fft.rfft(scores - means, 2 * length, axis=1)) ** 2
    autocovariance = fft.irfft(power, axis=1)[:, :length].mean(axis=0) / length
    within = autocovariance[0] * length / (length - 1)
    total = autocovariance[0] + means[:, 0].var(axis=0, ddof=1)
    is_stuck = within < 1e-12
    correlations = 1 - (within - autocovariance) / np.where(is_stuck, 1.0, total)
    correlations[0] = 1.0
    # Sums of neighbouring lags are positive and fall. Once they do not, they are noise.
    pairs = correlations[: length // 2 * 2].reshape(-1, 2, size).sum(axis=1)
    time = 2 * np.minimum.accumulate(pairs.clip(0)).sum(axis=0) - 1
    r_hat = np.where(is_stuck, np.inf, np.sqrt(total / np.where(is_stuck, 1.0, within)))
    return r_hat, len(ranks) / np.maximum(time, 1 / np.log10(len(ranks)))
