"""The inference code runs in the namespace of its rows."""

from dataclasses import replace

import array_api_strict as xp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.optimiser import descend

from support import random_objective, rows_of


def one_round(objective, weights):
    weights, _ = descend(objective, weights, objective.curvature(weights), 5, ftol=0)
    minimum = Minimum(objective, weights)
    posterior, inputs = minimum.posterior, rows_of(objective).inputs
    return [
        list(minimum.evidence_terms().values()),
        minimum.loo_log_density(),
        minimum.next_objective().cost_and_gradient(weights)[1],
        posterior.mean_gradient(inputs),
        posterior.factors(inputs) @ posterior.factors(inputs).mT,
        replace(objective, data=minimum.data_to_descend_on(redraw=True)).cost(weights),
        posterior.sample(inputs, np.ones((2, len(weights)))),
        posterior.curvature.on_host().dense_inverse(),
    ]


@pytest.mark.parametrize(("n_rows", "completions"), [(4, 1), (30, 1), (20, 6)])
@pytest.mark.parametrize("task", ["regression", 2, 5])
def test_another_namespace_gives_the_same_results(task, n_rows, completions):
    objective, weights = random_objective(task, n_rows, completions=completions)
    strict = Objective(
        objective.network, objective.likelihood, objective.prior, objective.data.map(xp.asarray)
    )
    for actual, expected in zip(
        one_round(strict, weights), one_round(objective, weights), strict=True
    ):
        assert_allclose(actual, expected, rtol=1e-6, atol=1e-8)
