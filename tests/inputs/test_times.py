"""Dates, durations and times of day as inputs."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from skbayesbp import (
    BayesianMLPRegressor,
    EvidenceSearch,
    ExtrapolationWarning,
    MissingValueCompleter,
)
from skbayesbp._inputs.tables.columns import Column
from skbayesbp._inputs.tables.times import Clock
from skbayesbp.plot import PredictionBandDisplay

N_DAYS, NOISE = 1000, 0.5
DAYS, ELAPSED = pd.date_range("2021-01-01", periods=N_DAYS), np.arange(N_DAYS)
SIGNAL = ELAPSED / 100 + 3 * (DAYS.day_of_week >= 5) + 2 * np.sin(2 * np.pi * ELAPSED / 365.25)
Y = np.asarray(SIGNAL) + NOISE * np.random.RandomState(0).randn(N_DAYS)
FRAME = pd.DataFrame({"day": DAYS})


def fit(X, y=Y, **params):
    return BayesianMLPRegressor((), **params).fit(X, y)


def as_text(form):
    return {"day": list(DAYS.strftime(form))}


SAME_DAYS = {
    "nanoseconds": FRAME.astype("datetime64[ns]"),
    "zone": pd.DataFrame({"day": DAYS.tz_localize("Europe/Berlin")}),
    "periods": pd.DataFrame({"day": DAYS.to_period("D")}),
    "objects": pd.DataFrame({"day": DAYS.date}),
    "durations": pd.DataFrame({"day": DAYS - pd.Timestamp(0)}),
    "array": DAYS.to_numpy()[:, None],
    "lists of text": [[text] for text in as_text("%d/%m/%Y")["day"]],
    "polars": pl.DataFrame({"day": list(DAYS.date)}),
    "polars zone": pl.DataFrame({"day": DAYS.to_numpy().astype("M8[us]")}).with_columns(
        pl.col("day").dt.replace_time_zone("Asia/Tokyo")
    ),
    "pyarrow": pa.table({"day": list(DAYS.date)}),
    **{
        f"{make.__module__} {form}": make(as_text(form))
        for make in (pd.DataFrame, pl.DataFrame, pa.table)
        for form in ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%d.%m.%Y", "%m/%d/%y")
    },
    **{
        form: pd.DataFrame(as_text(form))
        for form in ("%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%Y/%m/%d", "%Y-%m-%dT%H:%M:%SZ")
    },
}


@pytest.mark.parametrize("name", SAME_DAYS)
def test_every_spelling_of_the_days_gives_the_same_predictions(name):
    table, expected = SAME_DAYS[name], fit(FRAME).predict(FRAME)
    model = fit(table)
    assert_allclose(model.predict(table), expected, rtol=1e-6, atol=1e-6)
    # The second of January alone could be the first of February.
    assert_allclose(model.predict(table[1:2]), expected[1:2], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("is_test", [ELAPSED % 5 == 0, ELAPSED >= 850], ids=["between", "later"])
def test_a_default_network_learns_trend_and_cycles_from_the_date_alone(is_test):
    model = BayesianMLPRegressor(random_state=0).fit(FRAME[~is_test], Y[~is_test])
    errors, noise = (Y - model.predict(FRAME))[is_test], (Y - np.asarray(SIGNAL))[is_test]
    assert np.linalg.norm(errors) < 1.15 * np.linalg.norm(noise)
    assert list(model.feature_importances_) == [1.0]


def test_the_evidence_switches_off_a_cycle_that_is_not_there():
    model = fit(FRAME, Y - 3 * (DAYS.day_of_week >= 5), tol=1e-6)
    precision = dict(zip(model.prior_groups_, model.prior_precision_, strict=True))
    assert precision["day week"] > 100 * max(precision["day year"], precision["day trend"])


@pytest.mark.parametrize(
    ("times", "cycles"),
    [
        (pd.date_range("2021", periods=200, freq="h"), ["day"]),
        (pd.date_range("2021", periods=200, freq="5h"), ["day", "week"]),
        (pd.date_range("2021", periods=200, freq="D"), ["week"]),
        (pd.date_range("2021", periods=200, freq="7D"), ["year"]),
        (pd.date_range("1821", periods=200, freq="s"), []),
        (pd.date_range("2021", periods=200, freq="7min").time, ["day"]),
        (pd.date_range("2021", periods=200, freq="7min").strftime("%H:%M"), ["day"]),
    ],
)
def test_the_cycles_are_those_that_the_times_support(times, cycles):
    groups = fit(pd.DataFrame({"t": times}), Y[:200], prior="ard").prior_groups_
    assert list(groups) == ["t", *(f"t {name}" for name in cycles), "intercepts[0]"]


@pytest.mark.parametrize("encoding", ["linear", "quantile", "piecewise"])
def test_slopes_are_per_day(encoding):
    model = BayesianMLPRegressor(2, input_encoding=encoding, random_state=0).fit(FRAME, Y)
    at, step = FRAME[5::99] + pd.Timedelta(hours=7), pd.Timedelta(minutes=1)
    slopes = (model.predict(at + step) - model.predict(at - step)) * 720
    assert_allclose(model.predict_gradient(at)[:, 0], slopes, atol=1e-4)


def test_a_time_in_another_zone_is_the_same_moment():
    hours = pd.DataFrame({"t": pd.date_range("2021", periods=300, freq="h", tz="Europe/Berlin")})
    model = fit(hours, Y[:300] + 5 * (hours["t"].dt.hour > 12))
    elsewhere = hours.assign(t=hours["t"].dt.tz_convert("Asia/Tokyo"))
    assert_allclose(model.predict(elsewhere), model.predict(hours))
    with pytest.raises(ValueError, match="'t' holds dates, but held dates with a time zone"):
        model.predict(hours.assign(t=hours["t"].dt.tz_localize(None)))


HOURS = pd.date_range("2021-01-01", periods=N_DAYS, freq="7h", tz="Europe/Berlin")
DAILY = np.cos(2 * np.pi * HOURS.hour.to_numpy() / 24) + Y / 100
WRITTEN = [*map(str, HOURS)]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("n_trained", [290, 500], ids=["winter", "winter and summer"])
def test_text_with_offsets_keeps_its_wall_clock(make, n_trained):
    wall = pd.DataFrame({"t": HOURS.tz_localize(None)})
    expected = fit(wall[:n_trained], DAILY[:n_trained]).predict(wall[:500])
    model = fit(make({"t": WRITTEN[:n_trained]}), DAILY[:n_trained])
    for later in (WRITTEN[:500], HOURS[:500]):
        assert_allclose(model.predict(pd.DataFrame({"t": later})), expected)
    for zone in ("UTC", "Europe/Helsinki", "Asia/Tokyo"):  # pyarrow's reader gives the first
        moved = pd.DataFrame({"t": HOURS[:n_trained].tz_convert(zone)})
        assert_allclose(model.predict(moved), expected[:n_trained])


def test_offsets_of_both_seasons_show_the_zone_of_later_moments():
    model = fit(pd.DataFrame({"t": WRITTEN[:600]}), DAILY[:600])
    later = pd.DataFrame({"t": pd.date_range("2021-10-20", periods=99, freq="5h", tz=HOURS.tz)})
    assert_allclose(
        model.predict(later.assign(t=later.t.dt.tz_convert("UTC"))), model.predict(later)
    )


@pytest.mark.parametrize("form", [str, lambda time: time])
def test_rows_from_several_zones_keep_their_own_clocks(form):
    cells = [time.tz_convert(zone) for time in HOURS[:200] for zone in ("Asia/Tokyo", "EST")]
    table, y = pd.DataFrame({"t": [*map(form, cells)]}), np.array([each.hour for each in cells])
    wall = pd.DataFrame({"t": [each.tz_localize(None) for each in cells]})
    assert_allclose((model := fit(table, y)).predict(table), fit(wall, y).predict(wall))
    with pytest.raises(ValueError, match="in UTC, but held the local times of several zones"):
        model.predict(pd.DataFrame({"t": HOURS.tz_convert("UTC")}))


@pytest.mark.parametrize("first", [0, 1])
def test_text_with_and_without_offsets_is_refused_whichever_comes_first(first):
    texts = [text[: 19 if i % 2 == first else None] for i, text in enumerate(WRITTEN)]
    with pytest.raises(ValueError, match="mixes dates and dates with a time zone"):
        fit(pd.DataFrame({"t": texts}))


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2021-03-04 05:06:07.123456789", "2021-03-04 05:06:07.123456"),
        ("2021/3/4 5:06:07.5 PM", "2021-03-04 17:06:07.5"),
        ("9999-12-31 23:59:59.999", "9999-12-31 23:59:59.999"),
        ("9999-12-31T12:00:00+01:00", "9999-12-31 12:00"),
        ("Thu Mar 04 2021 05:06:07 GMT+0200", "2021-03-04 05:06:07"),
        ("2021Q2", "2021-04-01"),
        ("2021-W05", "2021-02-01"),
        ("06/2021", "2021-06-01"),
        ("-1 days +23:00:00.5", "1969-12-31 23:00:00.5"),
    ],
)
def test_the_time_that_a_text_spells(text, moment):
    column = Column("t", np.array([text, None]))
    expected = (np.datetime64(moment, "us") - np.datetime64("1970")) / np.timedelta64(1, "D")
    assert_array_equal(Clock.of(column).read(column), [expected, np.nan])


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m", "%b %Y", "%m/%Y"])
@pytest.mark.parametrize("n_months", [6, 36])
def test_a_few_repeated_dates_in_text_are_dates(form, n_months):
    months = pd.DataFrame({"t": pd.date_range("2021", periods=n_months + 2, freq="MS").repeat(8)})
    texts, y = months.assign(t=months.t.dt.strftime(form)), Y[: len(months)]
    models = [fit(table[:-16], y[:-16]) for table in (texts, months)]
    assert_allclose(models[0].predict(texts), models[1].predict(months))


@pytest.mark.parametrize("name", ["zone", "polars", "pyarrow", "%d %b %Y", "array"])
def test_the_band_runs_along_the_dates(name):
    model, ax = fit(SAME_DAYS[name]), Figure().subplots()
    display = PredictionBandDisplay.from_estimator(model, SAME_DAYS[name], Y, ax=ax)
    assert (display.grid == DAYS.to_numpy()).all()
    assert_allclose(display.mean, model.predict(SAME_DAYS[name]))


FIRST_DAYS = DAYS[DAYS.day <= 12]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (FIRST_DAYS.strftime("%d/%m/%Y"), "order of day and month is ambiguous"),
        ([*DAYS.strftime("%d/%m/%Y"), "12/25/2021"], "order of day and month is ambiguous"),
        (DAYS.strftime("%y-%m-%d"), "is ambiguous"),
        (pd.date_range("1955", periods=300).strftime("%d.%m.%y"), "century is ambiguous"),
        (
            pd.date_range("1980", periods=300, freq="MS").strftime("%b-%y"),
            "'Jan-80' is not a whole",
        ),
        (["Jan-21", "Feb-21", "Mar-21"] * 9, "'Jan-21' is not a whole"),
        (["01/02/2021", "01/03/2021"] * 9, "order of day and month is ambiguous"),
        (["2021-01-01", "2021-02-01", "?"] * 9, "looks like dates, but holds text"),
        (DAYS.strftime("%Y-%m-%d 10:00 CST"), "'CST' is ambiguous"),
        ([*DAYS.strftime("%Y-%m-%d"), "2021-02-30"], "looks like dates or times.*but"),
        (["?", *DAYS.strftime("%Y-%m-%d")], r"looks like dates, but holds text, such as '\?'"),
    ],
)
def test_dates_that_could_be_misread_are_refused(texts, message):
    with pytest.raises(ValueError, match=f"'day'.*{message}"):
        fit(pd.DataFrame({"day": texts}), np.resize(Y, len(texts)))


def test_numbers_are_not_taken_for_the_dates_of_training():
    with pytest.raises(ValueError, match="'day' should hold times, but holds 0"):
        fit(FRAME).predict(FRAME.assign(day=ELAPSED))


@pytest.mark.parametrize("name", ["nanoseconds", "zone", "polars", "pyarrow", "%d %b %Y"])
def test_gaps_among_dates_are_completed(name):
    table, is_gap = SAME_DAYS[name], ELAPSED % 50 == 1
    if isinstance(table, pd.DataFrame):
        table = table.assign(day=table["day"].mask(is_gap), elapsed=ELAPSED / 2)
    else:
        days = [None if gap else day for gap, day in zip(is_gap, DAYS.date, strict=True)]
        cells = {"day": days, "elapsed": ELAPSED / 2}
        table = pl.DataFrame(cells) if name == "polars" else pa.table(cells)
    stds = fit(table).predict_std(table)
    assert stds[is_gap].min() > stds[~is_gap].max()
    filled = MissingValueCompleter(random_state=0).fit_transform(table)
    assert type(filled) is type(table)
    model = fit(table, ELAPSED + Y / 100)
    assert_allclose(model.predict(filled), ELAPSED, atol=30)


def test_far_dates_are_named_as_dates():
    days = [dt.date(9999, 12, 31), *DAYS.date[1:]]
    with pytest.warns(UserWarning, match="9999-12-31 in row 0.*2021-01-02 to 2023-09-27"):
        fit(pd.DataFrame({"day": days}))
    with pytest.warns(ExtrapolationWarning, match="1900-01-01 in row 0"):
        fit(FRAME).predict(pd.DataFrame({"day": ["1900-01-01"]}))


def test_a_warm_start_gains_the_cycles_of_a_longer_span():
    model = BayesianMLPRegressor(3, warm_start=True, random_state=0).fit(FRAME[:300], Y[:300])
    assert model.fit(FRAME, Y).noise_std_ == pytest.approx(NOISE, rel=0.1)


@pytest.mark.slow
def test_the_search_forecasts_with_error_bars_that_grow():
    random, day = np.random.RandomState(0), np.arange(500)
    drift = signal.lfilter([0.3], [1, -0.9], random.randn(500))
    X = pd.DataFrame({"date": pd.date_range("2020-01-06", periods=500)})
    y = day / 100 + (day % 7 > 4) + drift + 0.1 * random.randn(500)
    is_seen = (day < 400) & (day % 10 > 0)
    search = EvidenceSearch(BayesianMLPRegressor(), random_state=0).fit(X[is_seen], y[is_seen])
    mean, std = search.predict(X, return_std=True)
    scores = (y - mean) / std
    assert 0.7 < scores[:400:10].std() < 1.4
    assert 0.6 < np.sqrt(np.mean(scores[400:] ** 2)) < 1.5
    assert 1.5 * std[:400:10].mean() < std[450:].mean()
