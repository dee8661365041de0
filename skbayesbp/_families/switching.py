"""The likelihood of a choice among components, by logits against the first of them."""

import numpy as np

from skbayesbp._core.backend import Floats, log_sum_and_softmax


def mixed(logits: Floats, logs: Floats) -> tuple[Floats, Floats, Floats]:
    """Mix the components' (n, k) log likelihoods.

    Return the rows' (n, 1) own, the responsibilities, and the energy's gradient in the logits.
    """
    padded = _padded(logits)
    normaliser, shares = log_sum_and_softmax(padded)
    total, responsibilities = log_sum_and_softmax(np.add(padded, logs, order="F"))
    return total - normaliser, responsibilities, (shares - responsibilities)[:, 1:]


def logit_factor(logits: Floats) -> Floats:
    """Return a root of the information that the logits would get from a known component."""
    roots = np.sqrt(log_sum_and_softmax(_padded(logits))[1])
    first, others = roots[:, :1], roots[:, 1:]
    factor = others[:, :, None] * (np.eye(logits.shape[1]) - (others**2 / (1 + first))[:, None])
    return np.asarray(factor)


def _padded(logits: Floats) -> Floats:
    return np.asfortranarray(np.insert(logits, 0, 0.0, axis=1))  # for fast sums over a few columns
