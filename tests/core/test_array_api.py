"""The inference code runs in the namespace of its rows."""

import array_api_strict as xp
import pytest
from numpy.testing import assert_allclose

from skbayesbp._inference.objective import Objective

from support import one_round, random_objective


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
