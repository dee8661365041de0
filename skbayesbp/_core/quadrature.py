"""Rules for averages over a normal variable, and the width of a hyperparameter's posterior."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import special, stats
from scipy.integrate import trapezoid

from skbayesbp._core.backend import Floats


@cache
def hermite_rule(n_nodes: int) -> tuple[Floats, Floats]:
    nodes, weights = special.roots_hermitenorm(n_nodes)
    return nodes, weights / weights.sum()


@cache
def normal_rule(n_dimensions: int, *, fine: bool) -> tuple[Floats, Floats]:
    """Return the trapezoid rule in one dimension, and mirrored Sobol points in several."""
    if n_dimensions == 1:
        nodes = np.linspace(-6, 6, 257 if fine else 33)
        return nodes[:, None], special.softmax(-(nodes**2) / 2)
    size = max(512, 2 ** (2 * n_dimensions).bit_length()) if fine else 64
    half = special.ndtri(stats.qmc.Sobol(n_dimensions, rng=0).random(size))
    if fine:  # with their covariance made exact, half as many points will do
        left, _, right = np.linalg.svd(half, full_matrices=False)
        half = left @ right * size**0.5
    return np.vstack([half, -half]), np.full(2 * len(half), 0.5 / len(half))


def gaussian_log_width(n_determined: float) -> float:
    """Return the log width of a log precision that `n_determined` values measure.

    This is MacKay's Gaussian approximation, with variance 2 / n_determined. It diverges
    as `n_determined` nears zero.
    """
    return float(np.log(4 * np.pi / n_determined) / 2)


def log_width(
    log_density: Callable[[Floats], Floats],
    centre: float,
    n_determined: float,
    bounds: tuple[float, float],
) -> float:
    """Return log(area / height) of an unnormalised density of a log precision.

    Dividing by the peak's height, and not by the height at `centre`, gives no credit for
    a gain in evidence that the linearised model promises but no training has realised.
    """
    # Nodes are dense within the expected width and thin out over the tails.
    spread = np.sqrt(2 / max(n_determined, 1.0))
    ends = np.arcsinh((np.array(bounds) - centre) / spread)
    steps = np.linspace(ends[0], ends[1], 201)
    heights = log_density(np.clip(centre + spread * np.sinh(steps), *bounds))
    area = trapezoid(np.exp(heights - heights.max()) * spread * np.cosh(steps), steps)
    return float(np.log(area))


@cache
def coarse_rule(n_dimensions: int) -> tuple[Floats, Floats]:
    """Return a few (k, n_dimensions) nodes of the unit normal, and their weights."""
    if n_dimensions == 1:
        nodes, weights = hermite_rule(7)
        return nodes[:, None], weights
    half = special.ndtri(stats.qmc.Sobol(n_dimensions, rng=0).random(8))
    return np.vstack([half, -half]) / np.sqrt(np.mean(half**2, axis=0)), np.full(16, 1 / 16)
