"""The width of a hyperparameter's posterior, which integrates it out of the evidence."""

from collections.abc import Callable

import numpy as np
from scipy.integrate import trapezoid

from skbayesbp._core.backend import Floats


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
