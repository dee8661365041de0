"""Each group's own effect."""

from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.validation import checked_output
from skbayesbp._estimators.base import fitted_model
from skbayesbp._model.grouping import effects_of_groups
from skbayesbp.distributions._mixtures import blend
from skbayesbp.inspection._members import weighted_networks


def group_effects(estimator: Any, *, output: int = -1) -> dict[str, Any]:
    """Return how far each group of the training rows lies from a typical one.

    The effects are in the units of y, or of its link. A group that has slopes has this effect at
    their pivot. A pool averages its members, leaving out any wide network, whose groups do not add.

    Parameters
    ----------
    estimator : estimator
        A model, ensemble or search that was fitted with `groups`, or a Pipeline that ends in one.
    output : int, default=-1
        The position of the target, or of the class whose logit is meant.

    Returns
    -------
    effects : dict of columns
        "grouping", "label", "estimate" and "std", ready for ``pandas.DataFrame``.

    Examples
    --------
    >>> import numpy as np
    >>> from skbayesbp import BayesianMLPRegressor, inspection
    >>> x, noise = np.random.RandomState(0).randn(2, 300)
    >>> site = np.arange(300) % 3
    >>> model = BayesianMLPRegressor(()).fit(x[:, None], x + site + 0.1 * noise, groups=site)
    >>> np.diff(inspection.group_effects(model)["estimate"]).round(1)
    array([1., 1.])
    """
    members = [(weight, fitted_model(each)) for weight, each in weighted_networks(estimator)]
    if (groups := members[0][1].inputs.groups) is None:
        raise ValueError("This model was fitted with no groups. Pass them to fit.")
    found = [(weight, own) for weight, each in members if (own := effects_of_groups(each))]
    if not found:
        raise ValueError("A wide network's groups have no effects that add. Use solver='lbfgs'.")
    shares = np.array([weight for weight, _ in found]) / sum(weight for weight, _ in found)
    output = checked_output(output, found[0][1][0].shape[1])
    means, variances = (np.array([own[i][:, output] for _, own in found]) for i in (0, 1))
    mean: Floats = blend(shares, means)
    pairs = [(each.name, label) for each in groups.groupings for label in each.levels]
    order = np.roll(np.arange(len(pairs)), groups.n_known[-1])  # the user's first grouping first
    names, labels = (np.fromiter(each, object)[order] for each in zip(*pairs, strict=True))
    std = np.sqrt(blend(shares, variances + (means - mean) ** 2))
    return {"grouping": names, "label": labels, "estimate": mean[order], "std": std[order]}
