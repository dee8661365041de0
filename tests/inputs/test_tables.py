"""Reading tables: kinds of columns and gaps, and the mistakes that get a message."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal

from skbayesbp import (
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    EvidenceSearch,
    MissingValueCompleter,
    RestartEnsemble,
)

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
    "pyarrow": pa.table(CELLS),
    "pyarrow dictionary": pa.table(
        CELLS | {"colour": pa.array(CELLS["colour"]).dictionary_encode()}
    ),
    "pandas on pyarrow": pa.table(CELLS).to_pandas(types_mapper=pd.ArrowDtype),
    "numbers as text": pandas_frame(None, object, object).astype({"size": "string"}),
    "objects": np.array(list(CELLS.values()), dtype=object).T,
    "lists": pandas_frame(np.nan, float, object).to_numpy().tolist(),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_every_spelling_of_a_table_gives_the_same_fit(name):
    table, reference = SAME_TABLE[name], SAME_TABLE["nan"]
    assert_allclose(fit(table).predict_std(table), fit(reference).predict_std(reference))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_the_column_names_of_any_frame_are_checked(make):
    model = fit(make({"size": SIZE, "code": CODE}))
    assert list(model.feature_names_in_) == ["size", "code"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(make({"code": CODE, "size": SIZE}))


def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match="collect"):
        fit(pl.DataFrame(CELLS).lazy())


WHOLE = gappy((1000 * SIZE).astype(int), None)
DECIMALS = [None if value is None else Decimal(value) for value in WHOLE]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"n": DECIMALS}),
        pd.DataFrame({"n": pd.array(WHOLE, dtype="Int64")}),
        pa.table({"n": DECIMALS}).to_pandas(types_mapper=pd.ArrowDtype),
        pl.DataFrame({"n": DECIMALS}),
        pl.DataFrame({"n": WHOLE}).cast(pl.Int128),
        pa.table({"n": DECIMALS}),
        pa.table({"n": WHOLE}),
    ],
)
def test_every_type_of_number_with_gaps(table):
    floats = pd.DataFrame({"n": WHOLE}, dtype=float)
    assert_array_equal(fit(table).predict(table), fit(floats).predict(floats))
    filled, expected = (MissingValueCompleter().fit_transform(each) for each in (table, floats))
    assert_allclose(np.array(filled["n"], dtype=float), expected["n"])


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
        ([f"{row}%" for row in range(60)], "looks numeric.*'0%'"),
        ([f"${1000 * (row // 2) + 5:,}" for row in range(60)], "looks numeric"),
        *(
            ([form.format(row // 2) for row in range(60)], "looks numeric.*categorical_features")
            for form in ["{} m2", "USD {}", "<0.{}", "Rs. {}.50", "1 {}00", "({})", "\u2212{}"]
        ),
        ([f"{x:.1f} kg" for x in SIZE], "looks numeric.* kg"),
        (["?", *SIZE[1:]], r"looks numeric.*such as '\?'\..*na_values"),
        (["?"] * 50 + [str(x) for x in SIZE[:10]], r"looks numeric.*such as '\?'\."),
        (["<0.1", *map(str, SIZE[1:])], r"looks numeric.*such as '<0.1'\."),
        ([f"A{row}" for row in range(60)], "60 different values in 60 rows.*identifier"),
        (pd.Categorical(range(60)), "identifier"),
        ([np.inf, *SIZE[1:]], "infinity"),
        (SIZE + 1j, "Complex"),
    ],
)
def test_a_column_that_would_be_misread_is_named(column, message):
    with pytest.raises(ValueError, match=message) as caught:
        fit(FRAME.assign(odd=column))
    assert "'odd'" in str(caught.value)


@pytest.mark.parametrize(
    "levels",
    [
        ["<100", "100<=X<500", ">=500"],
        ["1st", "2nd", "3rd"],
        ["Jan", "May", "?"],
        ["4", "6", "8+"],
        ["1 BHK", "2 BHK", "3 BHK"],
        ["1", "2", "3", "5", "not_applicable"],
        ["2024-01-02", "01/02/2024", "12:30"],
        ["<18", *map(str, range(18, 46)), ">45"],
        *(
            [form.format(number, chr(65 + number % 26)) for number in range(100)]
            for form in ["{:05}", "10{:03}", "SW{} 1{}A", "1{:03} A{}", "90210-{:04}", "shop {}"]
        ),
        [f"c_{number / 10}" for number in range(100)],
    ],
    ids=lambda levels: levels[-1],
)
def test_labels_that_hold_digits_are_levels(levels):
    frame = pd.DataFrame({"label": levels * 4})
    model = BayesianMLPRegressor(()).fit(frame, np.resize(Y, len(frame)))
    assert sorted(model.completer_.categories_[0]) == sorted(levels)


@pytest.mark.parametrize(
    ("in_training", "later"),
    [
        (["2", "4", "many"], [2, 4]),
        (["2", "4", "many"], [2.0, 4.0]),
        (["01067", "10115", "abroad"], [1067, 10115]),
        (["TRUE", "FALSE", "maybe"], [True, False]),
        (pd.Categorical([2, 4, 6]), ["2", "4"]),
    ],
)
def test_levels_match_whichever_type_a_file_gave_them(in_training, later):
    model, levels = fit(FRAME.assign(colour=pd.Series(in_training).array[CODE])), in_training[:2]
    expected = model.predict(FRAME[:2].assign(colour=levels))
    assert_array_equal(model.predict(FRAME[:2].assign(colour=later)), expected)


def test_a_number_and_its_text_are_one_level():
    mixed = [code if row < 30 else str(code) for row, code in enumerate(CODE.tolist())]
    assert list(fit(FRAME.assign(colour=mixed)).completer_.categories_[1]) == ["0", "1", "2"]


@pytest.mark.parametrize("levels", [DAYS, DAYS.tz_localize("UTC"), DAYS - DAYS[0]])
def test_skops_saves_levels_that_are_times(levels):
    frame = FRAME.assign(colour=pd.Categorical(levels))
    saved = skops.io.dumps(model := fit(frame))
    loaded = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    assert_array_equal(loaded.predict(frame), model.predict(frame))


GRADES = list("QWERTYUIOPASDFGHJKLZ")  # not in the alphabet's order


@pytest.mark.parametrize(
    "make",
    [
        lambda values: pd.DataFrame({"grade": pd.Categorical(values, GRADES, ordered=True)}),
        lambda values: pl.DataFrame({"grade": values}, schema={"grade": pl.Enum(GRADES)}),
        lambda values: pa.table({"grade": pd.Categorical(values, GRADES, ordered=True)}),
    ],
    ids=["pandas", "polars", "pyarrow"],
)
def test_an_ordered_category_uses_its_order(make):
    random, truth = np.random.RandomState(0), 2 * np.sin(np.arange(20) / 4)
    codes = np.delete(np.arange(20), 9).repeat(4)
    values, errors = [GRADES[code] for code in codes], []
    unordered = pd.DataFrame({"grade": values})
    for y in truth[codes] + random.randn(10, len(codes)):
        ordered, plain = (BayesianMLPRegressor(()).fit(X, y) for X in (make(values), unordered))
        each = ordered.predict(make(GRADES)) - truth
        errors.append(
            [each[9], *map(np.std, (each[codes], plain.predict(unordered) - truth[codes]))]
        )
    of_unseen_grade, with_order, without = np.sqrt(np.mean(np.square(errors), axis=0))
    assert with_order < 0.8 * without
    assert of_unseen_grade < without
    assert ordered.input_names_[1] == "grade from Q to W"
    assert np.isnan(ordered.predict_gradient(make(GRADES))).all()
    assert ordered.predict_std(make(["Q", None]))[1] > 1


def test_naming_a_column_overrides_the_suspicion():
    frame = FRAME.assign(colour=[f"{row // 2} kg" for row in range(60)])
    assert len(fit(frame, categorical_features=["colour"]).completer_.categories_[1]) == 30


def test_text_in_a_numeric_column_at_predict_time():
    with pytest.raises(ValueError, match=r"'size'.*'n/a'.*numbers in training"):
        fit(FRAME).predict(FRAME[:2].assign(size=[1.0, "n/a"]))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"odd": ["red", "Red ", "blue"] * 20}, r"'odd'.*only in case.*\['Red ', 'red'\]"),
        ({"odd": ["caf\u00e9", "cafe\u0301."] * 30}, "only in case"),
        ({"Unnamed: 0": range(60)}, "'Unnamed: 0' looks like an identifier"),
        ({"patient_id": 977 * np.arange(60)}, "identifier"),
        *(({name: range(1, 61)}, f"'{name}' looks like.*row number") for name in ("", "X", "No")),
        ({"rownames": RANDOM.choice(100, 60, replace=False) + 1.0}, "row number"),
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
    old, new = (
        each.encoding.apply(each.read(known, print)) for each in (last, model._model.inputs)
    )
    assert_allclose(new @ matrix + shift, old, atol=1e-12)
    assert model.score(FRAME, Y) > 0.95


def test_a_column_of_years_or_the_only_column_is_no_row_number():
    assert fit(FRAME.assign(year=range(1960, 2020))).n_features_in_ == 3
    assert fit(pd.DataFrame({"step": range(60)})).n_features_in_ == 1


def test_one_message_lists_every_problem_with_its_fix():
    frame = FRAME.assign(
        area=[f"{row} m2" for row in range(60)],
        price=[f"{x:.2f}".replace(".", ",") for x in SIZE],
        key=[f"A{row}" for row in range(60)],
        ratio=[np.inf, *SIZE[1:]],
        day=[f"{1 + row % 12}/{1 + row // 12}/2024" for row in range(60)],
        age=[-999, *SIZE[1:]],
    )
    with pytest.raises(ValueError, match="y contains NaN") as caught:
        BayesianMLPRegressor(()).fit(frame, [np.nan, *Y[1:]])
    message = str(caught.value)
    assert all(f"'{name}'" in message for name in frame.columns[2:])
    fixes = ["dropna", "to_numeric", "make it the index", "to_datetime", "with NaN"]
    assert all(fix in message for fix in fixes)
    assert message.count("to_numeric") == 1


@pytest.mark.parametrize(
    ("change", "fix"),
    [
        (lambda lines: ["Trial 7,,,", *lines], "title.*skiprows"),
        (lambda lines: [lines[0], "cm,,kg,m", *lines[1:]], "units.*skiprows"),
        (lambda lines: [*lines, "Mean of all,,1,1"], "skipfooter"),
    ],
    ids=["title", "units", "footer"],
)
def test_a_row_that_is_no_data_is_given_as_the_likely_cause(change, fix):
    lines = FRAME.assign(weight=SIZE**2, y=Y).to_csv(index=False).splitlines()
    frame = pd.read_csv(io.StringIO("\n".join(change(lines))))
    with pytest.raises(ValueError, match=fix):
        BayesianMLPRegressor(()).fit(frame.iloc[:, :-1], frame.iloc[:, -1])


def test_a_title_above_columns_of_text():
    rows = "\n".join(["Survey,,,", "a,b,c,d", *["yes,no,no,yes", "no,no,yes,yes"] * 29, "no,,,"])
    with pytest.raises(ValueError, match=r"no name.*skiprows"):
        fit(pd.read_csv(io.StringIO(rows)))


@pytest.mark.parametrize("y", [Y, Y > 0, np.where(Y > 0, "up", "down")])
def test_blank_rows_are_left_out(y):
    model = (BayesianMLPRegressor if y.dtype == float else BayesianMLPClassifier)(())
    blank = FRAME.assign(y=y).reindex(range(-2, 63))
    expected = model.fit(FRAME, y).predict_std(FRAME)
    assert_allclose(model.fit(blank[FRAME.columns], blank["y"]).predict_std(FRAME), expected)


def test_labels_that_are_objects():
    model = BayesianMLPClassifier(()).fit(FRAME, pd.Series(Y > 0, dtype=object))
    assert model.classes_.tolist() == [False, True]
    for mixed in ([1, "1", 0] * 20, pd.Series([1, "1", 0] * 20)):
        with pytest.raises(ValueError, match="mixes text, such as '1', with other labels"):
            model.fit(FRAME, mixed)
    with pytest.warns(UserWarning, match=r"y has labels.*\['Yes', 'yes', 'yes '\]"):
        model.fit(FRAME, ["yes", "Yes", "yes ", "no"] * 15)


def test_a_missing_duration_in_y_is_a_gap():
    with pytest.raises(ValueError, match="missing value in 1 of 60 rows"):
        BayesianMLPRegressor(()).fit(FRAME, pd.Series(pd.to_timedelta([np.nan, *Y[1:]], "D")))


def test_durations_in_y_are_given_their_unit():
    with pytest.warns(UserWarning, match="numbers of the unit 'ms'"):
        model = BayesianMLPRegressor(()).fit(FRAME, (1000 * Y).astype("m8[ms]"))
    assert_allclose(model.predict(FRAME) / 1000, fit(FRAME).predict(FRAME), atol=0.01)


def test_the_same_index_in_another_order_draws_a_warning():
    with pytest.warns(UserWarning, match=r"X and y have the same index.*y.loc\[X.index\]"):
        BayesianMLPRegressor(()).fit(FRAME, pd.Series(Y).sort_values())
    assert BayesianMLPRegressor(()).fit(FRAME, pd.Series(Y, index=range(60, 120))).noise_std_ < 0.15


@pytest.mark.parametrize("completer", ["auto", None])
def test_a_pool_says_each_thing_once(completer):
    network = BayesianMLPRegressor(2, completer=completer)
    inner = RestartEnsemble(network, n_restarts=2, weighting="uniform")
    pool = EvidenceSearch(inner, {"estimator__prior": ["layerwise", "ard"]}, n_restarts=1)
    with pytest.warns(UserWarning, match="row number") as caught:
        pool.fit(FRAME.assign(No=range(60)), Y)
    assert len(caught) == 1
    with pytest.warns(UserWarning, match="valid feature names|far outside") as caught:
        pool.predict(FRAME.assign(No=1e6).to_numpy(), return_cov=True)
    assert len(caught) == 2


AGES = [str(20 + row % 15) for row in range(60)]


def test_repeated_numbers_as_text_do_not_become_levels_without_a_word():
    with pytest.raises(ValueError, match=r"'age' looks numeric.*such as '\?'"):
        fit(FRAME.assign(age=[*AGES[:30], "?", *AGES[31:]]))
    for ages in (AGES, [f"{age},5" for age in AGES], [f"{age} years" for age in AGES]):
        with pytest.warns(UserWarning, match="'age' holds 15 numbers as text.*to_numeric"):
            fit(FRAME.assign(age=ages))


def test_long_integers_in_a_list_of_rows_stay_apart():
    rows = [[size, 2**53 + int(code)] for size, code in zip(SIZE.tolist(), CODE, strict=True)]
    assert_allclose(fit(rows, categorical_features=[1]).predict(rows), fit(FRAME).predict(FRAME))


def test_numbered_columns_are_checked_like_named_ones():
    table = pd.DataFrame({0: SIZE, 1: CODE, 2: SIZE**2})
    model = fit(table)
    with pytest.raises(ValueError, match=r"columns \[2, 1, 0\], but had \[0, 1, 2\]"):
        model.predict(table[[2, 1, 0]])
    with pytest.warns(UserWarning, match="matched by position"):
        model.predict(table.rename(columns={0: 3}))
    assert_allclose(model.predict(table.to_numpy()), model.predict(table))


@pytest.mark.parametrize("pool", [False, True])
def test_predictions_check_the_index_and_the_spelling_of_groups(pool):
    model, groups = BayesianMLPRegressor(()), FRAME.colour
    model = RestartEnsemble(model, n_restarts=1) if pool else model
    X = FRAME[["size"]]
    with pytest.warns(UserWarning, match=r"groups has labels that differ.*\['Red ', 'red'\]"):
        model.fit(X, Y, groups=["Red ", *groups[1:]])
    model.fit(X, Y, groups=groups)
    with pytest.warns(UserWarning, match="X and groups have the same index in different orders"):
        model.predict_interval(X, groups=groups.sort_values())
    with pytest.warns(UserWarning, match="X and y have the same index in different orders"):
        model.score(X, pd.Series(Y).sort_values(), groups=groups)
    with pytest.warns(UserWarning, match=r"groups \['Blue'\] count as new") as caught:
        model.predict(X[:2], groups=["Blue", "pink"])
    assert len(caught) == 1


@pytest.mark.parametrize("inputs", [["size", "colour"], ["colour"]])
def test_a_row_of_units_is_named_before_the_text_in_y(inputs):
    header, *lines = FRAME.assign(y=Y).to_csv(index=False).splitlines()
    frame = pd.read_csv(io.StringIO("\n".join([header, "cm,,kg", *lines])))
    with pytest.raises(ValueError, match=r"(?s)row of units.*y holds text"):
        BayesianMLPRegressor(()).fit(frame[inputs], frame["y"])
