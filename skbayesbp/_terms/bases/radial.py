"""Gaussian bumps around training rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats
from skbayesbp._terms.bases.features import Basis, Features, Sample, terms_layout


@dataclass(frozen=True)
class Radial(Basis):
    """The inputs themselves, and Gaussian bumps of several widths around random training rows.

    Each width has its own prior precision, so the evidence chooses among them.

    Parameters
    ----------
    n_centers : int, default=100
        The most bumps of each width.
    widths : tuple of float, default=(0.125, 0.25, 0.5, 1.0)
        Their standard deviations, relative to the root mean square distance between rows.

    Examples
    --------
    >>> from skbayesbp import BayesianBasisRegressor, bases
    >>> model = BayesianBasisRegressor(bases.Radial(300, widths=(0.5,)))
    """

    n_centers: int = 100
    widths: Sequence[float] = (0.125, 0.25, 0.5, 1.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (np.ndim(self.widths) == 1 and all(0 < width < np.inf for width in self.widths)):
            raise ValueError(f"widths must be a list of positive numbers; got {self.widths!r}.")

    def _fit(self, sample: Sample, random: np.random.RandomState) -> Features:
        rows, own = np.unique(sample.inputs, axis=0), sample.layout
        count = min(self.n_centers, len(rows))
        centres = np.vstack([rows[random.permutation(len(rows))[:count]] for _ in self.widths])
        distance = np.sqrt(2 * sample.inputs.var(axis=0).sum()) or 1.0
        blocks = [f"width={width:g}" for width in self.widths for _ in range(count)]
        layout = terms_layout(
            sample,
            own.names + [f"bump {index % count}, {block}" for index, block in enumerate(blocks)],
            [*own.block, *blocks],
            [*own.column, *[-1] * len(blocks)],
        )
        widths = distance * np.repeat(self.widths, count)
        return Bumps(layout, sample.bounds, sample.is_continuous, centres, widths)


@dataclass(frozen=True)
class Bumps(Features):
    centres: Floats
    widths: Floats

    def __call__(self, inputs: Floats) -> Floats:
        # Measured from the centres' mean, so that a large offset cannot cancel digits.
        middle = self.centres.mean(axis=0)
        points, centres = inputs - middle, self.centres - middle
        closeness = points @ centres.T - np.vecdot(centres, centres) / 2
        closeness -= np.vecdot(points, points)[:, None] / 2
        return np.hstack([inputs, np.exp(closeness / self.widths**2)])

    def _spread(self, uniforms: Floats) -> Floats:
        """In many dimensions a box is nearly all empty, so look around the bumps."""
        own = np.arange(len(uniforms)) % len(self.centres)
        reach = 2 * self.widths[own, None] / np.sqrt(uniforms.shape[1])
        return np.asarray(self.centres[own] + reach * special.ndtri(uniforms))
