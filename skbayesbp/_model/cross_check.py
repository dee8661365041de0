"""Check on held-out rows a network that may have fitted the noise, and tighten its prior.

The evidence can be right to prefer such a fit, which explains a few odd rows and is unsure near
them. Its mean may still be far worse than a smoother one's.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._inference.evidence_loop import Schedule
from skbayesbp._inference.laplace import retrained
from skbayesbp._inference.minimum import Minimum
from skbayesbp._model.validation import Unseen

_MOST_DETERMINED, FEWEST_ROWS = 0.25, 200  # the first is in weights for each target value
_FACTORS = [4.0**n for n in range(6)]


@dataclass
class CrossCheck:
    trained: Floats  # (n_folds, n) shares of the rows
    start: Floats  # weights that no row has touched
    schedule: Schedule
    judge: Callable[[int, Minimum], Unseen]
    unseen: list[Unseen] = field(default_factory=list)  # under the factor that was chosen

    def tightening(self, minimum: Minimum) -> float:
        """Return the highest factor on the precisions that the folds hardly tell from the best."""
        if not _may_have_fitted_noise(minimum):
            return 1.0
        whole, chosen, best = minimum.objective, 1.0, None
        objectives = [replace(whole, data=whole.data.thinned(shares)) for shares in self.trained]
        weights = [self.start] * len(objectives)
        for factor in _FACTORS:
            pairs = zip(objectives, weights, strict=True)
            fits = [retrained(*pair, self.schedule, factor) for pair in pairs]
            unseen = [self.judge(fold, fit) for fold, fit in enumerate(fits)]
            scores, weights = _scores(unseen), [fit.weights for fit in fits]
            best = scores if best is None or _lead(scores, best, unseen)[0] > 0 else best
            lead, error = _lead(scores, best, unseen)
            if lead < -2 * error:
                break
            if lead >= -error / 2:
                chosen, self.unseen = factor, unseen
        return chosen


def _may_have_fitted_noise(minimum: Minimum) -> bool:
    n_rows, network = len(minimum.objective.data), minimum.objective.network
    is_many = minimum.n_determined_in_layers > _MOST_DETERMINED * n_rows * network.n_mean_outputs
    is_plain = network.kept is None and not network.n_noise_outputs  # and so as it started
    is_free = minimum.objective.prior.has_free_scale
    return network.learns_features and is_many and is_free and is_plain and n_rows >= FEWEST_ROWS


def _scores(folds: list[Unseen]) -> Floats:
    """Return each row's log probability of its class, or minus its squared errors."""
    if folds[0].numbers is None:
        return np.concatenate([each.log_density() for each in folds])
    spreads = (
        np.concatenate([each.numbers.y for each in folds if each.numbers]).std(axis=0) + 1e-300
    )
    return np.asarray(
        -np.sum((np.concatenate([each.errors() for each in folds]) / spreads) ** 2, axis=1)
    )


def _lead(ours: Floats, theirs: Floats, folds: list[Unseen]) -> tuple[float, float]:
    """Return the mean difference, and its standard error."""
    counts = np.concatenate([each.counts for each in folds])
    mean = float(np.average(ours - theirs, weights=counts))
    return mean, float(np.average((ours - theirs - mean) ** 2, weights=counts) / len(counts)) ** 0.5
