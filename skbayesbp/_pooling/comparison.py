"""Compare fits of different families on equal terms, by rows that they all held out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._model.validation import HeldOutRows, Lead
from skbayesbp._pooling.stacking import HeldOutTable

Bag = Sequence[HeldOutRows]


def lead_of(ours: Bag, theirs: Bag) -> Lead:
    """As in stacking, the mean's own Gaussian log likelihood is added to the log score."""
    table = HeldOutTable.of([[*map(_on_equal_terms, bag)] for bag in (ours, theirs)])
    if not len(table.rows):
        return Lead(0.0, np.inf)
    shares = table.counts / table.counts.sum()
    logs = np.maximum(table.log_densities(), -1e100)
    squares = np.array([*table.errors()]).clip(-1e150, 1e150) ** 2 + 1e-300
    means = np.einsum("knm,n->km", squares, shares)[:, None]
    # To first order, that is a mean over the rows too, and so has a standard error.
    scores: Floats = logs - (np.log(means) + squares / means).sum(axis=2) / 2
    return Lead.of(scores[0] - scores[1], table.counts)


def _on_equal_terms(record: HeldOutRows) -> HeldOutRows:
    assert record.reading is not None
    kept = ~np.isnan(scores := record.reading.log_scores)
    own = {
        name: getattr(record, name)[kept]
        for name in ("rows", "counts", "is_new", "strata", "errors")
    }
    return replace(record, log_density=scores[kept], **own)
