"""Where the training rows lie, and how far from them another row is."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import vq
from sklearn.utils.extmath import randomized_svd

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inputs.completion.embedding import Embedding
from skbayesbp._inputs.shared import Fingerprinted
from skbayesbp._inputs.tables.cells import ColumnStatistics
from skbayesbp._inputs.tables.levels import MOST_DUMMIES

_MOST_SHAPING_ROWS, _MOST_AXES, _MOST_CENTRES = 2000, 64, 32
_ROWS_PER_CENTRE, _FEWEST_ROWS_IN_CENTRE, _LLOYD_STEPS = 20, 3, 5
_LEAST_VARIANCE = 0.01  # so that leaving an exact relation between columns is not infinitely odd
_N_QUANTILES = 500
_FURTHEST = 1e15  # standard deviations; squares stay finite


@dataclass(frozen=True)
class Region(Fingerprinted):
    """Distance is Mahalanobis's, to the nearest of a few centres.

    A row is thus far if it is extreme, if it breaks a correlation, or if it lies between clusters.
    """

    embedding: Embedding
    mean: Floats
    axes: Floats  # (r, size): the main ones
    stds: Floats  # (r + 1,): along each of them, and then along any other
    centres: Floats  # (n_centres, r), whitened
    quantiles: Floats  # of the distances of training rows that had no part in the above
    radius: float  # the largest distance of any training row that was looked at

    @classmethod
    def of(cls, filled: Floats, counts: Floats, n_levels: Integers) -> "Region":
        """`filled` holds cells with no gaps, in an order that is as good as random."""
        first = slice(min((len(filled) + 1) // 2, _MOST_SHAPING_ROWS))
        statistics = ColumnStatistics.of(filled[first], counts[first], None, n_levels)
        embedding = Embedding.of(statistics, n_levels, MOST_DUMMIES)
        shaping = _points(embedding, filled[first])
        centred = shaping - (mean := shaping.mean(axis=0))
        (n_rows, size), n_axes = shaping.shape, min(*shaping.shape, _MOST_AXES)
        _, lengths, axes = randomized_svd(centred, n_axes, n_iter=2, random_state=0)
        rest = max(np.sum(centred**2) - np.sum(lengths**2), 0.0) / max(size - n_axes, 1)
        # The fewer the rows, the less their small variances are to be believed.
        stds = np.sqrt((np.append(lengths**2, rest) + size) / n_rows + _LEAST_VARIANCE)
        centres = _centres(centred @ axes.T / stds[:-1])

        distances = cls(embedding, mean, axes, stds, centres, np.zeros(0), 0.0).distances(filled)
        others = slice(min(n_rows, len(filled) - 1), None)
        levels = (np.arange(_N_QUANTILES) + 0.5) / _N_QUANTILES
        quantiles = np.quantile(
            distances[others], levels, weights=counts[others], method="inverted_cdf"
        )
        return cls(embedding, mean, axes, stds, centres, quantiles, float(distances.max()))

    def distances(self, filled: Floats) -> Floats:
        centred = _points(self.embedding, filled) - self.mean
        along = centred @ self.axes.T
        rest = np.maximum(np.vecdot(centred, centred) - np.vecdot(along, along), 0.0)
        nearest = vq(along / self.stds[:-1], self.centres, check_finite=False)[1]
        return np.asarray(np.sqrt(nearest**2 + rest / self.stds[-1] ** 2))

    def novelty(self, filled: Floats) -> Floats:
        """Return the share of the training rows that are nearer; rounding decides no tie."""
        nearer = np.searchsorted(self.quantiles, self.distances(filled) - 1e-6)
        return nearer / len(self.quantiles)

    def strangeness(self, filled: Floats) -> Floats:
        """Return 0 as far out as any training row, 1/2 at half as far again, and 1 in the limit.

        With few columns the radius is small, so that step is at least two standard deviations.
        """
        excess = np.maximum(self.distances(filled) - self.radius, 0) / max(self.radius / 2, 2)
        return np.asarray(excess**2 / (1 + excess**2))


def _points(embedding: Embedding, filled: Floats) -> Floats:
    if not embedding.size:
        return np.zeros((len(filled), 1))
    with np.errstate(over="ignore"):
        return embedding.points(filled).clip(-_FURTHEST, _FURTHEST)


def _centres(points: Floats) -> Floats:
    """A centre is the mean of several rows, so a saved model gives no row away."""
    centres = points[: int(np.clip(len(points) // _ROWS_PER_CENTRE, 1, _MOST_CENTRES))]
    for _ in range(_LLOYD_STEPS):
        members = vq(points, centres, check_finite=False)[0] == np.arange(len(centres))[:, None]
        members = members[members.sum(axis=1) >= min(_FEWEST_ROWS_IN_CENTRE, len(points))]
        centres = members @ points / members.sum(axis=1, keepdims=True)
    return centres
