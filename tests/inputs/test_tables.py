"""Reading tables: kinds of columns and gaps, and the mistakes that get a message."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbayesbp import BayesianMLPRegressor

RANDOM = np.random.RandomState(0)
SIZE, CODE = RANDOM.randn(60), RANDOM.choice(3, 60)
Y = SIZE + np.array([0, 3, -1])[CODE] + 0.1 * RANDOM.randn(60)
FRAME = pd.DataFrame({"size": SIZE, "colour": np.array(["blue", "green", "red"])[CODE]})
DAYS = pd.date_range("2024-01-01", periods=6).repeat(10)


def fit(X, **params):
    return BayesianMLPRegressor((), **params).fit(X, Y)


def gappy(values, gap):
    return [gap if row % 7 == 0 else value for row, value in enumerate(values.tolist())]


def pandas_frame(gap, number_dtype, text_dtype):
    size, colour = (gappy(FRAME[name], gap) for name in FRAME)
    return pd.DataFrame(
        {"size": pd.Series(size, dtype=number_dtype), "colour": pd.Series(colour, dtype=text_dtype)}
    )


CELLS = {name: gappy(FRAME[name], None) for name in FRAME}
SAME_TABLE = {
    "nan": pandas_frame(np.nan, float, None),
    "none": pandas_frame(None, object, object),
    "na": pandas_frame(pd.NA, "Float64", "string"),
    "na among objects": pandas_frame(pd.NA, object, object),
    "blank": pandas_frame(" ", object, object),
    "category": pandas_frame(None, float, pd.CategoricalDtype(["red", "pink", "blue", "green"])),
    "polars": pl.DataFrame(CELLS),
    "polars nan": pl.DataFrame(CELLS).with_columns(pl.col("size").fill_null(np.nan)),
    "polars category": pl.DataFrame(CELLS, schema_overrides={"colour": pl.Categorical}),
    "polars enum": pl.DataFrame(CELLS).cast({"colour": pl.Enum(["red", "green", "blue"])}),
    "objects": np.array(list(CELLS.values()), dtype=object).T,
    "lists": pandas_frame(np.nan, float, object).to_numpy().tolist(),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_every_spelling_of_a_table_gives_the_same_fit(name):
    table, reference = SAME_TABLE[name], SAME_TABLE["nan"]
    assert_allclose(fit(table).predict_std(table), fit(reference).predict_std(reference))


def test_the_column_names_of_a_polars_frame_are_checked():
    table = pl.DataFrame({"size": SIZE, "code": CODE})
    with pytest.raises(ValueError, match="same order"):
        fit(table).predict(table.select("code", "size"))


def test_masked_entries_are_gaps():
    masked, gaps = np.ma.masked_greater(SIZE[:, None], 1), np.where(SIZE > 1, np.nan, SIZE)[:, None]
    assert_array_equal(fit(masked).predict(masked), fit(gaps).predict(gaps))


@pytest.mark.parametrize("named", [["colour"], [1], [False, True], np.array([1])])
def test_integer_codes_can_be_named_as_categories(named):
    coded = FRAME.assign(colour=10 * CODE)
    model = fit(coded, categorical_features=named)
    assert_allclose(model.predict(coded.astype(float)), fit(FRAME).predict(FRAME))


def test_kinds_of_columns():
    frame = FRAME.assign(flag=SIZE > 0, price=[Decimal(int(c)) for c in CODE], bin=pd.cut(SIZE, 2))
    frame["size"] = gappy(SIZE, np.nan)
    names = ["size", "colour=blue", "colour=green", "colour=red", "flag=True", "price"]
    model = fit(frame)
    assert list(model.input_names_[:6]) == names
    assert list(model.input_names_[7:]) == ["size is missing"]
    assert len(model.coefs_[0]) == 8


def test_a_categorical_column_has_one_group_one_importance_and_no_slope():
    model = fit(FRAME, prior="ard")
    assert list(model.prior_groups_) == ["size", "colour", "intercepts[0]"]
    effects = np.array([SIZE.std(), np.array([0, 3, -1])[CODE].std()])
    assert_allclose(model.feature_importances_, effects / effects.sum(), atol=0.01)
    assert_allclose(model.predict_gradient(FRAME[:1]), [[1, np.nan]], atol=0.03)


def test_unseen_levels_count_as_missing_with_one_warning():
    frame = FRAME.assign(shape=["flat", "round"] * 30)
    model, new = fit(frame), frame[:3].assign(colour=["pink", "Red", "pink"], shape="odd")
    with pytest.warns(UserWarning, match=r"'pink', 'Red'\] in column 'colour'.*'shape'") as caught:
        actual = model.predict(new, return_std=True)
    assert len(caught) == 1
    assert_allclose(actual, model.predict(new.assign(colour=np.nan, shape=None), return_std=True))


def test_rows_of_zero_weight_define_no_levels():
    weights = (CODE != 1).astype(int)
    model = BayesianMLPRegressor(()).fit(FRAME, Y, weights)
    assert list(model.completer_.categories_[1]) == ["blue", "red"]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"{x:.2f}".replace(".", ",") for x in SIZE], "looks numeric.*decimal"),
        ([f"{c}%" for c in CODE], "looks numeric.*'0%'"),
        ([f"${1000 * c + 5:,}" for c in CODE], "looks numeric"),
        ([f"{x:.1f} kg" for x in SIZE], "looks numeric.* kg"),
        ([str(c) for c in CODE], "looks numeric.*categorical_features"),
        (["?", *SIZE[1:]], r"looks numeric.*such as '\?'\..*na_values"),
        (["?"] * 50 + [str(x) for x in SIZE[:10]], r"looks numeric.*such as '\?'\."),
        (["<0.1", *map(str, SIZE[1:])], r"looks numeric.*such as '<0.1'\."),
        ([f"A{row}" for row in range(60)], "60 different values in 60 rows.*identifier"),
        (pd.Categorical(range(60)), "identifier"),
        (DAYS, "dates"),
        (DAYS.tz_localize("UTC"), "dates"),
        (DAYS.to_period("D"), "dates"),
        (DAYS - DAYS[0], "dates or times"),
        (DAYS.date, "dates"),
        *(
            (DAYS.strftime(form), "dates")
            for form in ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y %H:%M", "%d %b %Y", "%B %d, %Y"]
        ),
        ([np.inf, *SIZE[1:]], "infinity"),
        (SIZE + 1j, "Complex"),
    ],
)
def test_a_column_that_would_be_misread_is_named(column, message):
    with pytest.raises(ValueError, match=message) as caught:
        fit(FRAME.assign(odd=column))
    assert "'odd'" in str(caught.value)


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame({"day": [datetime.date(2024, 1, 1 + code) for code in CODE]}),
        DAYS.to_numpy()[:, None],
    ],
)
def test_dates_in_other_containers(table):
    with pytest.raises(ValueError, match="dates"):
        fit(table)


@pytest.mark.parametrize(
    "levels", [["<100", "100<=X<500", ">=500"], ["1st", "2nd", "3rd"], ["Jan", "May", "?"]]
)
def test_labels_that_hold_digits_are_levels(levels):
    assert fit(FRAME.assign(colour=np.array(levels)[CODE])).noise_std_ < 0.15


def test_naming_a_column_overrides_the_suspicion():
    frame = FRAME.assign(colour=np.array(["2", "4", "5+"])[CODE])
    assert fit(frame, categorical_features=["colour"]).noise_std_ < 0.15


def test_text_in_a_numeric_column_at_predict_time():
    with pytest.raises(ValueError, match=r"'size'.*'n/a'.*numbers in training"):
        fit(FRAME).predict(FRAME[:2].assign(size=[1.0, "n/a"]))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"odd": ["red", "Red ", "blue"] * 20}, r"'odd'.*only in case.*\['Red ', 'red'\]"),
        ({"odd": ["caf\u00e9", "cafe\u0301."] * 30}, "only in case"),
        ({"Unnamed: 0": range(60)}, "'Unnamed: 0' looks like an identifier"),
        ({"patient_id": range(60)}, "identifier"),
    ],
)
def test_a_doubtful_column_draws_a_warning(column, message):
    with pytest.warns(UserWarning, match=message):
        fit(FRAME.assign(**column))


@pytest.mark.parametrize("gap", [np.nan, None])
def test_an_empty_column_is_ignored_whatever_it_holds_later(gap):
    with pytest.warns(UserWarning, match=r"\['empty'\] have no values"):
        model = fit(FRAME.assign(empty=gap))
    assert_array_equal(
        model.predict(FRAME.assign(empty="text")), model.predict(FRAME.assign(empty=1))
    )
    assert model.feature_importances_[2] == 0


def test_a_table_with_nothing_in_it():
    with pytest.raises(ValueError, match="Every cell"):
        fit(np.full((60, 2), np.nan))


def test_no_completer_refuses_gaps_but_takes_categories():
    model = fit(FRAME, completer=None)
    with pytest.raises(ValueError, match=r"NaN, in the columns \['colour'\].*completer='auto'"):
        model.predict(FRAME.assign(colour=None))


def test_warm_start_survives_new_levels_and_new_gaps():
    model = BayesianMLPRegressor(4, warm_start=True, random_state=0)
    model.fit(FRAME[CODE > 0], Y[CODE > 0])
    last, known = model._model.inputs, FRAME[CODE > 0]
    model.fit(SAME_TABLE["nan"], Y)
    matrix, shift = model._model.inputs.encoding.map_to(last.encoding)
    old, new = (each.encoding.apply(each.read(known)) for each in (last, model._model.inputs))
    assert_allclose(new @ matrix + shift, old, atol=1e-12)
    assert model.score(FRAME, Y) > 0.95
