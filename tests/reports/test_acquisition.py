import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, RestartEnsemble
from skbayesbp.acquisition import _learnt, suggest

RANDOM = np.random.RandomState(0)
X, NOISE = RANDOM.uniform(-1, 1, (60, 2)), RANDOM.randn(60)
GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 11)] * 2), axis=-1).reshape(-1, 2)


@pytest.mark.parametrize(("goal", "corner"), [("maximize", [1, -1]), ("minimize", [-1, 1])])
def test_a_plane_leads_to_its_corner(goal, corner):
    model = RestartEnsemble(BayesianMLPRegressor(()), n_restarts=1).fit(X, X @ [1, -1] + NOISE / 5)
    assert GRID[suggest(model, GRID, goal=goal, random_state=0)].tolist() == [corner]


def test_a_measurement_updates_the_roots_as_kalman_says():
    factors = RANDOM.randn(5, 1, 7)
    before = factors[:, 0] @ factors[:, 0].T
    after = (factors - _learnt(factors, factors[2, 0], 0.3))[:, 0]
    assert_allclose(after @ after.T, before - np.outer(before[2], before[2]) / (before[2, 2] + 0.3))


def test_a_batch_learns_both_unknown_directions():
    rows = np.column_stack([X[:, 0], 0.01 * X[:, 1], 0.01 * NOISE])
    model = BayesianMLPRegressor((), standardize=False, noise_std=0.3, prior_precision=1)
    model.fit(rows, X[:, 0])
    candidates = [[1, 0, 0], [0, 1, 0], [0, 0.99, 0], [0, 0.98, 0], [0, 0, 0.7]]
    first, second = suggest(model, candidates, 2, "learn", random_state=0)
    assert first in (1, 2, 3)
    assert second == 4


def test_noise_attracts_nothing():
    x = np.linspace(-1, 1, 300)[:, None]
    y = np.exp(2 * x[:, 0]) * np.random.RandomState(1).randn(300) / 10 - 0.3 * x[:, 0]
    model = BayesianMLPRegressor((), noise="heteroscedastic").fit(x, y)
    assert model.predict_quantiles(x, [0.93]).argmax() == 299
    assert suggest(model, x, random_state=0) == [0]


def test_classes_are_learnt_at_their_boundary():
    model = BayesianMLPClassifier(()).fit(X, X[:, 0] + 0.1 * NOISE > 0)
    assert (abs(GRID[suggest(model, GRID, 4, "learn", random_state=0), 0]) < 0.5).all()
    assert GRID[suggest(model, GRID, output=0, random_state=0), 0] < 0


def test_equal_rows_are_chosen_once():
    table = pd.DataFrame({"dose": X[:, 0], "site": np.where(X[:, 1] > 0, "a", "b")})
    model = BayesianMLPRegressor(()).fit(table, X[:, 0] + NOISE / 5)
    candidates = pd.DataFrame({"dose": [1, 1, np.nan, np.nan, 1], "site": list("aabbb")})
    assert sorted(suggest(model, candidates, 3, random_state=0)) == [0, 2, 4]
    with pytest.raises(ValueError, match="more than the 3 distinct rows"):
        suggest(model, candidates, 4)
    with pytest.raises(ValueError, match="goal"):
        suggest(model, candidates, goal="explore")


@pytest.mark.parametrize("goal", ["learn", "maximize", "minimize"])
@pytest.mark.parametrize(
    "model",
    [
        BayesianMLPRegressor(random_state=0),
        BayesianMLPRegressor(4, noise="poisson", random_state=0),
    ],
)
def test_a_batch_spreads_out_after_equal_results(model, goal):
    model.fit(X[:8], np.zeros(8))
    batches = [suggest(model, GRID, 5, goal, np.random.default_rng(seed)) for seed in range(3)]
    assert min(pdist(GRID[batch]).min() for batch in batches) > 0.8
    assert len({batch[0] for batch in batches}) > 1


@pytest.fixture(scope="module")
def plant():
    targets = {"yield": X @ [1, 1] + NOISE / 50, "cost": X @ [2, 1] + NOISE[::-1] / 50}
    return BayesianMLPRegressor(()).fit(X, pd.DataFrame(targets))


def test_a_constraint_leads_to_the_best_row_that_keeps_to_it(plant):
    chosen = suggest(plant, GRID, random_state=0, constraints={"cost": (None, 1.1)})
    assert_allclose(GRID[chosen], [[0, 1]], atol=1e-12)
    chosen = suggest(plant, GRID, 1, "minimize", 0, output="cost", constraints={0: (0.9, 3)})
    assert_allclose(GRID[chosen], [[0, 1]], atol=1e-12)


def test_each_output_may_have_a_model_of_its_own():
    gain = BayesianMLPRegressor(()).fit(X, pd.Series(X @ [1, 0.1] + NOISE / 50, name="yield"))
    fate = BayesianMLPClassifier(()).fit(X, np.where(X[:, 0] + NOISE / 5 > 0, "burnt", "whole"))
    limits = {"burnt": (None, 0.5)}
    first, second = GRID[suggest([fate, gain], GRID, random_state=0, constraints=limits)[0]]
    assert abs(first) < 0.25
    assert second > 0.7
    with pytest.raises(ValueError, match="exactly one output"):
        suggest([gain, gain], GRID, output="yield")


@pytest.mark.parametrize("goal", ["maximize", "learn", 0.0])
def test_a_limit_that_no_row_meets_leads_towards_it(plant, goal):
    chosen = suggest(plant, GRID, 1, goal, 0, constraints={"cost": (50, np.inf)})
    assert GRID[chosen].tolist() == [[1, 1]]


def test_a_number_is_aimed_at_by_different_rows(plant):
    rows = GRID[suggest(plant, GRID, 3, 0.4, 0, output="yield")]
    assert_allclose(rows.sum(axis=1), 0.4)
    assert pdist(rows).min() > 0.5
    rows = GRID[suggest(plant, GRID, 1, 0.4, 0, constraints={"cost": (0.9, 1.1)})]
    assert_allclose(rows, [[0.6, -0.2]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"output": "price"}, r"names are \['yield', 'cost'\]"),
        ({"constraints": {"cost": (2, 1)}}, "low < high"),
        ({"constraints": {"cost": 3}}, "low < high"),
        ({"goal": np.nan}, "finite number"),
    ],
)
def test_a_bad_aim_is_refused(plant, arguments, message):
    with pytest.raises(ValueError, match=message):
        suggest(plant, GRID, **arguments)


def test_a_best_row_that_surely_keeps_to_the_limit_is_measured():
    cost = BayesianMLPRegressor(()).fit(X, X[:, 0] + NOISE / 1e4)
    gain = BayesianMLPRegressor(()).fit(X, X[:, 0] + X[:, 1] / 10 + NOISE / 1e4)
    chosen = suggest([cost, gain], GRID, 2, random_state=0, constraints={0: (None, 0.5)})
    assert_allclose(GRID[chosen[0]], [0.4, 1])
    assert GRID[chosen[1], 0] < 0.5
