import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbayesbp import BayesianMLPRegressor
from skbayesbp._model import importances


@pytest.mark.parametrize("sizes", [(), (3, 2)])
def test_many_columns_have_the_importances_that_whole_rows_give(sizes, monkeypatch):
    random = np.random.RandomState(0)
    X = pd.DataFrame(random.randn(40, 230)).rename(columns=str)
    X["100"] = random.choice(list("abc"), 40)
    y = 3 * X["0"] + (X["100"] == "a")
    model = BayesianMLPRegressor(sizes, random_state=0)
    quick = model.fit(X, y).feature_importances_
    monkeypatch.setattr(importances, "_MANY_COLUMNS", 1000)
    assert_allclose(quick, model.fit(X, y).feature_importances_, rtol=1e-6)
