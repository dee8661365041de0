"""The same labels and times, written another way when the model predicts."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbayesbp import BayesianMLPRegressor

RANDOM = np.random.RandomState(0)
X, CODES = RANDOM.randn(120, 2), np.arange(120) % 12
Y = X[:, 0] + RANDOM.randn(12)[CODES] + 0.1 * RANDOM.randn(120)
SPELLINGS = {
    "float32": ((CODES + 0.1).astype("f4"), CODES + 0.1),
    "day first": (
        [f"{8 + code:02}/03/2024" for code in CODES],
        [dt.date(2024, 3, 8 + code) for code in CODES],
    ),
}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("kind", SPELLINGS)
def test_a_group_is_found_in_another_spelling(kind, step):
    first, second = SPELLINGS[kind][::step]
    model = BayesianMLPRegressor(()).fit(X, Y, groups=first)
    assert_allclose(model.predict(X, groups=second), model.predict(X, groups=first))


@pytest.mark.parametrize(
    "names", [pd.date_range("2024", periods=2), pd.MultiIndex.from_product([["a"], ["b", "c"]])]
)
def test_columns_in_another_order_are_refused_whatever_their_names(names):
    model = BayesianMLPRegressor(()).fit(frame := pd.DataFrame(X, columns=names), Y)
    assert_allclose(model.predict(frame), model.predict(X))
    with pytest.raises(ValueError, match="same columns in the same order"):
        model.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("hours", "spell"), [(24, lambda s: s.astype(str)), (7, lambda s: [*map(str, s.to_numpy("O"))])]
)
def test_durations_are_read_as_they_are_written(hours, spell):
    spans = pd.Series(pd.to_timedelta(hours * CODES, "h"))
    model = BayesianMLPRegressor(()).fit(pd.DataFrame({"wait": spell(spans)}), CODES + X[:, 0])
    by_python = pd.DataFrame({"wait": [str(dt.timedelta(hours=hours * int(c))) for c in CODES]})
    assert_allclose(model.predict(by_python), model.predict(pd.DataFrame({"wait": spans})))
    assert model.score(by_python, CODES) > 0.95


@pytest.mark.parametrize("starts", [("2024-02-24", "2024-03-20"), ("2024-09-20", "2024-10-15")])
def test_text_from_london_keeps_its_wall_clock_across_daylight_saving(starts):
    old, new = (pd.date_range(m, periods=120, freq="7h", tz="Europe/London") for m in starts)
    y = np.sin(old.hour * np.pi / 12) + 0.1 * X[:, 0]
    zoned, plain = (
        BayesianMLPRegressor(())
        .fit(pd.DataFrame({"at": spell(old).astype(str)}), y)
        .predict(pd.DataFrame({"at": spell(new).astype(str)}))
        for spell in (lambda times: times, lambda times: times.tz_localize(None))
    )
    assert_allclose(zoned, plain)


@pytest.mark.parametrize("levels", [pd.interval_range(20, 80, 3), 2**53 + np.arange(3)])
def test_a_gap_does_not_change_what_the_other_cells_of_a_category_mean(levels):
    def frame(codes):
        return pd.DataFrame({"kind": pd.Categorical.from_codes(codes, levels)})

    codes = np.arange(60) % 3
    model = BayesianMLPRegressor(()).fit(frame(codes), codes + np.sin(np.arange(60)) / 10)
    assert_allclose(model.predict(frame([0, 1, 2, -1]))[:3], [0, 1, 2], atol=0.1)
