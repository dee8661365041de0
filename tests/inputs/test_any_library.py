"""One table, in every type that pandas, polars, pyarrow and Dask have for its columns."""

import datetime as dt
import enum
import uuid
from decimal import Decimal
from zoneinfo import ZoneInfo

import dask
import dask.dataframe as dd
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skops.io
from dateutil import tz
from numpy.testing import assert_allclose, assert_array_equal

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, MissingValueCompleter

N_ROWS, LIBRARIES = 120, ("pandas", "polars", "pyarrow", "dask")
OFFSET = dt.timezone(dt.timedelta(hours=5, minutes=30))
ZONES = [ZoneInfo("Europe/Berlin"), ZoneInfo("America/St_Johns"), dt.UTC, OFFSET]
Colour = enum.Enum("Colour", {name: name for name in ("red", "green", "blue")})


def each(function, cells):
    return [None if cell is None else function(cell) for cell in cells]


def objects(cells):
    return pd.Series(cells, dtype=object)


def on_arrow(cells, kind=None):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(cells, kind)))


def forms_of(cells, *kinds, text=str):
    """Return, by library, the ways to hold these cells; `kinds` are Arrow's types for them."""
    texts, arrays = each(text, cells), [pa.array(cells, kind) for kind in kinds]
    gappy = [[gap if cell is None else cell for cell in cells] for gap in (None, np.nan, pd.NA)]
    return {
        "pandas": [*map(objects, gappy), pd.Series(texts), *(on_arrow(cells, k) for k in kinds)],
        "polars": [pl.Series(texts), *(pl.Series(cells) for _ in kinds[:1])],
        "pyarrow": [pa.array(texts), *arrays],
    }


def moments(random):
    steps = random.randint(400 * 86_400_000, size=N_ROWS).tolist()
    return [dt.datetime(2023, 1, 1) + dt.timedelta(milliseconds=step) for step in steps]


def zoned(random, gaps):
    zone = ZONES[random.randint(len(ZONES))]
    cells = gaps([each.replace(tzinfo=dt.UTC).astimezone(zone) for each in moments(random)])
    name = "+05:30" if zone is OFFSET else str(zone)
    forms = forms_of(
        cells, pa.timestamp("ms", name), pa.timestamp("ns", name), text=dt.datetime.isoformat
    )
    typed = pd.Series(cells)
    forms["pandas"] += [typed, typed.dt.tz_convert(tz.gettz(name) or OFFSET)]
    if zone is OFFSET:  # which polars would turn into UTC
        del forms["polars"][1]
    return forms


def naive(random, gaps):
    forms = forms_of(cells := gaps(moments(random)), pa.timestamp("us"), pa.timestamp("ms"))
    forms["pandas"] += [pd.Series(cells, dtype=f"M8[{unit}]") for unit in ("ms", "ns")]
    return forms


def dates(random, gaps):
    cells = gaps([each.date() for each in moments(random)])
    forms = forms_of(cells, pa.date32(), pa.date64())
    forms["pandas"] += [typed := pd.Series(cells, dtype="M8[s]"), typed.dt.to_period("D")]
    return forms


def times_of_day(random, gaps):
    return forms_of(
        gaps([each.time() for each in moments(random)]), pa.time64("us"), pa.time32("ms")
    )


def durations(random, gaps):
    cells = gaps([each - dt.datetime(2023, 2, 1) for each in moments(random)])
    forms = forms_of(
        cells, pa.duration("ms"), pa.duration("ns"), text=lambda c: str(pd.Timedelta(c))
    )
    forms["pandas"].append(pd.Series(cells))
    return forms


def labels(random, gaps, kind=None):
    kind = list(LABELS)[random.randint(len(LABELS))] if kind is None else kind
    (levels, *kinds), codes = LABELS[kind], gaps(random.randint(3, size=N_ROWS).tolist())
    cells = each(levels.__getitem__, codes)
    forms = forms_of(cells, *kinds, text=lambda cell: str(getattr(cell, "_value_", cell)))
    forms["pandas"].append(pd.Series(pd.Categorical(objects(cells))))
    forms["polars"].append(forms["polars"][0].cast(pl.Categorical))
    forms["pyarrow"].append(forms["pyarrow"][0].dictionary_encode())
    if kind == "long integers":
        forms["pandas"].append(pd.Series(cells, dtype="Int64"))
    if kind in ("dates", "zoned"):
        forms["pandas"].append(typed := pd.to_datetime(objects(cells)))
        forms["pandas"].append(
            typed.dt.tz_convert("UTC") if kind == "zoned" else typed.dt.to_period("D")
        )
    return forms


NOON = dt.datetime(2024, 7, 1, 12, tzinfo=ZONES[0])
LABELS = {
    "text": (["a", "b", "\u00e9"], pa.string(), pa.large_string()),
    "long integers": ([2**53, 2**53 + 1, 2**62], pa.int64(), pa.uint64()),
    "decimals": ([Decimal("0.10"), Decimal("2.00"), Decimal("2.50")], pa.decimal128(5, 2)),
    "dates": ([dt.date(2024, 1, day) for day in (1, 2, 3)], pa.date32()),
    "zoned": ([NOON.replace(month=n) for n in (1, 2, 7)], pa.timestamp("s", "Asia/Tokyo")),
    "times": ([dt.time(hour) for hour in (1, 2, 3)], pa.time32("s")),
    "uuids": ([uuid.UUID(int=2**100 + n) for n in range(3)],),
    "intervals": ([*pd.interval_range(20, 80, 3)],),
    "periods": ([*pd.period_range("2024-01", periods=3, freq="M")],),
    "enums": ([*Colour],),
    "tuples": ([("north", 1), ("north", 2), ("south", 1)],),
}
COLUMNS = (zoned, naive, dates, times_of_day, durations, labels)


def with_gaps(random):
    return lambda cells: [
        None if i == 0 or random.rand() < 0.05 else c for i, c in enumerate(cells)
    ]


def table_in(library, columns, random):
    own = {
        name: forms["pandas" if library == "dask" else library] for name, forms in columns.items()
    }
    chosen = {name: forms[random.randint(len(forms))] for name, forms in own.items()}
    if library != "dask":
        return {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}[library](
            chosen
        )
    with dask.config.set({"dataframe.convert-string": False}):  # which would rewrite the objects
        return dd.from_pandas(pd.DataFrame(chosen), npartitions=3)


def row_of(table, row):
    return table.loc[row:row] if isinstance(table, dd.DataFrame) else table[row : row + 1]


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.filterwarnings("ignore:On rows that it left out, the model does worse")
def test_fitted_in_one_library_it_predicts_the_same_in_any(seed):
    random = np.random.RandomState(seed)
    kinds = [*random.permutation(COLUMNS[:-1])[:2], labels]
    columns = {kind.__name__: kind(random, with_gaps(random)) for kind in kinds}
    tables, y = [table_in(name, columns, random) for name in LIBRARIES], random.randn(N_ROWS)
    model = BayesianMLPRegressor(
        (),
        categorical_features=["labels"],
        completer=MissingValueCompleter(method="gaussian", n_completions=4),
        prior_precision=1.0,  # so that every wave and level moves the predictions
    )
    expected = model.fit(home := tables[seed % 4], y).predict(home, return_std=True)
    expected = np.array(dask.compute(*expected))
    assert len(model.completer_.categories_[-1]) == 3
    assert len(model._model.inputs.encoding.schema.clocks) == 2
    for table in tables:
        assert_allclose(dask.compute(*model.predict(table, return_std=True)), expected, 1e-9, 1e-9)
        for row in (0, random.randint(N_ROWS)):  # the first is all gaps
            assert_allclose(model.predict(row_of(table, row)), expected[0, [row]], 1e-9, 1e-9)


@pytest.mark.parametrize("kind", LABELS)
def test_a_label_finds_its_group_and_is_saved_in_any_type(kind):
    random = np.random.RandomState(0)
    forms = [each for own in labels(random, with_gaps(random), kind).values() for each in own]
    codes = pd.factorize(forms[0])[0]
    X, y = random.rand(N_ROWS, 1), 3 * codes + random.randn(N_ROWS)
    expected = BayesianMLPRegressor(()).fit(X, y, groups=forms[0]).predict(X, groups=forms[0])
    assert np.corrcoef(expected[codes >= 0], y[codes >= 0])[0, 1] > 0.85
    for trained, later in zip(forms, forms[::-1], strict=True):
        saved = skops.io.dumps(model := BayesianMLPRegressor(()).fit(X, y, groups=trained))
        assert all(
            name.startswith("skbayesbp.") for name in skops.io.get_untrusted_types(data=saved)
        )
        assert_allclose(model.predict(X, groups=later), expected, atol=1e-6)


@pytest.mark.parametrize("kind", LABELS)
def test_a_label_is_a_class_in_any_type(kind):
    random = np.random.RandomState(0)
    forms = [each for own in labels(random, list, kind).values() for each in own]
    X = pd.factorize(forms[0])[0][:, None] + 0.1 * random.randn(N_ROWS, 1)
    for trained, later in zip(forms, forms[::-1], strict=True):
        if kind == "decimals" and not isinstance(np.asarray(trained)[0], str):
            with pytest.raises(ValueError, match="continuous"):
                BayesianMLPClassifier(()).fit(X, trained)
            continue
        model = BayesianMLPClassifier((), prior_precision=0.01).fit(X, trained)
        assert len(model.classes_) == 3
        assert model.score(X, later) == 1
        assert model.log_predictive_density(X, later).mean() > -0.3


@pytest.mark.parametrize("kind", [*COLUMNS[:-1], *LABELS], ids=lambda k: getattr(k, "__name__", k))
def test_a_filled_cell_has_the_type_and_the_zone_of_its_column(kind):
    random = np.random.RandomState(0)
    gaps, named = with_gaps(random), ["c"] if kind in LABELS else "from_dtype"
    forms = labels(random, gaps, kind) if kind in LABELS else kind(random, gaps)
    for library, own in forms.items():
        for form in own:
            table = table_in(library, {"c": {library: [form]}}, random)
            completer = MissingValueCompleter(method="mean", categorical_features=named).fit(table)
            filled = completer.transform(table)
            old, new = (nw.from_native(each).schema["c"] for each in (table, filled))
            assert old in (new, nw.Unknown)
            before, after = completer._read(table), completer._read(filled)
            assert_array_equal(after[~np.isnan(before)], before[~np.isnan(before)])
            # To the second, or to the day.
            assert_allclose(
                after, completer._model.expected(before), 0, 1 if kind is dates else 1e-5
            )
