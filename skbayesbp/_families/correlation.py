"""The correlation between the noises of several targets."""

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.interfaces import OutputMoments

_LEAST_SIZE = 1e-4  # of an eigenvalue


def noise_correlation(fit: OutputMoments, variances: Floats, *, is_held_out: bool) -> Floats | None:
    """Return the (m, m) matrix, or None unless it raises the evidence.

    `variances` are the noise's. The function's own covariance adds to the errors of held-out rows,
    and is lacking from those of training rows.
    """
    (mean, covariance, targets), size = fit, variances.shape[-1]
    known = 0.0 * targets.values if targets.known_variance is None else targets.known_variance
    counts, scales = targets.counts[:, 0], np.sqrt(variances) / (variances + known)
    scores, shares = (targets.values - mean[:, :size]) * scales, scales * np.sqrt(variances)
    own = np.einsum("n,ni,nij,nj->ij", counts, scales, covariance[:, :size, :size], scales)
    sums = (counts * scores.T) @ scores + (-own if is_held_out else own)
    n_pairs = (counts * shares.T) @ shares + 1
    products = (sums - np.diag(counts @ (known * scales**2))) / n_pairs
    stds = np.sqrt(np.diag(products).clip(0.25 if is_held_out or known.any() else 1e-300))
    found = np.triu(products / np.outer(stds, stds), 1).clip(-1, 1)

    # Shrink by the share of their squares that chance would give (Schäfer and Strimmer).
    by_chance = np.triu((1 - found**2) ** 2 / n_pairs, 1).sum()
    found *= max(1 - by_chance / (np.sum(found**2) + 1e-300), 0.0)
    sizes, axes = np.linalg.eigh(found + found.T + np.eye(size))
    root = axes * np.sqrt(sizes.clip(max(_LEAST_SIZE, size / counts.sum() ** 2)))
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    n_rows = float(np.median(n_pairs))
    gain = -n_rows * np.linalg.slogdet(root)[1] + log_occam_factor(size, n_rows)
    return root @ root.T if gain > 0 else None


def log_occam_factor(n_targets: int, n_rows: float) -> float:
    """Each coefficient is uniform beforehand, and then known to about one over the root of n."""
    return float(-n_targets * (n_targets - 1) / 4 * np.log1p(2 * n_rows / np.pi))
