"""Dask frames as people get them: read from files, merged, filtered and shuffled."""

from collections import Counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, RestartEnsemble, metrics

RANDOM, COLUMNS = np.random.RandomState(0), ["x", "site"]
FRAME = pd.DataFrame(
    {"id": np.arange(800), "x": RANDOM.randn(800), "site": RANDOM.choice(["a", "b", "c"], 800)}
)
FRAME["w"], FRAME["g"] = RANDOM.randint(1, 4, 800), RANDOM.randint(9, size=800)
FRAME["y"] = 2 * FRAME.x + (FRAME.site == "b") + 0.1 * RANDOM.randn(800)
MODEL = BayesianMLPRegressor((), noise_std=0.1, prior_precision=1.0, standardize=False)


@pytest.fixture(params=[1024, 0.1], ids=["gathered", "on the workers"])
def memory(request):
    with config_context(working_memory=request.param):
        yield


def parts(frame=FRAME):
    return dd.from_pandas(frame, npartitions=8)


def merged():
    right = FRAME[["id", "y", "w"]].sample(frac=1, random_state=0, ignore_index=True)
    return parts(FRAME.drop(columns=["y", "w"])).merge(parts(right), on="id")


def from_parquet(folder):
    parts().to_parquet(folder)
    return dd.read_parquet(folder)


def from_csv(folder):
    return dd.read_csv(parts().to_csv(folder / "*.csv", index=False))


SOURCES = {
    "parquet": from_parquet,
    "csv": from_csv,
    "merged": lambda _: merged(),
    "merged, extended and filtered": lambda _: merged().assign(u=1).query("w > 1"),
    "with empty partitions": lambda _: parts().query("150 < id < 650"),
    "shuffled": lambda _: parts().shuffle("g"),
    "indexed": lambda _: parts().set_index("g"),
}


@pytest.mark.parametrize("source", SOURCES)
def test_fit_and_score_are_those_of_the_frame_in_memory(source, memory, tmp_path):
    table = SOURCES[source](tmp_path)
    whole = table.compute()
    expected = clone(MODEL).fit(whole[COLUMNS], whole.y, whole.w)
    model = clone(MODEL).fit(table[COLUMNS], table.y, table.w)
    assert_allclose(model.predict(FRAME[COLUMNS]), expected.predict(FRAME[COLUMNS]), atol=1e-5)
    assert_allclose(model.log_evidence_, expected.log_evidence_, rtol=1e-5)
    for scorer in (type(model).score, metrics.neg_log_predictive_density):
        scores = [scorer(model, t[COLUMNS], t.y, sample_weight=t.w) for t in (table, whole)]
        assert_allclose(*scores)


def test_pools_classifiers_groups_and_scorers_pair_a_merged_frame():
    table = merged()
    pool = RestartEnsemble(BayesianMLPRegressor(()), n_restarts=1)
    pool.fit(table[COLUMNS], table.y + table.g, groups=table.g)
    assert pool.score(table[COLUMNS], table.y + table.g, groups=table.g) > 0.99
    assert metrics.interval_coverage(pool, table[COLUMNS], table.y + table.g, groups=table.g) > 0.85
    assert (
        BayesianMLPClassifier(())
        .fit(table[COLUMNS], table.y > 0)
        .score(table[COLUMNS], table.y > 0)
        > 0.95
    )


def assert_refuses_other_shuffles():
    table = merged()
    for y in (table.y.to_dask_array(), table.y.compute(), parts().y):
        with pytest.raises(ValueError, match=r"X and of y cannot be paired.*persist"):
            clone(MODEL).fit(table[COLUMNS], y)
    kept = table.persist()
    assert clone(MODEL).fit(kept[COLUMNS], kept.y.compute()).score(table[COLUMNS], table.y) > 0.99


def test_rows_from_different_shuffles_are_refused():
    assert_refuses_other_shuffles()


@pytest.mark.slow
def test_so_it_is_on_a_cluster():
    settings = {"dashboard_address": "127.0.0.1:0", "host": "127.0.0.1", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster):
        assert_refuses_other_shuffles()
        with config_context(working_memory=0.1):
            for table in (merged(), parts().shuffle("g")):
                assert (
                    clone(MODEL).fit(table[COLUMNS], table.y).score(table[COLUMNS], table.y) > 0.99
                )
        with pytest.raises(ValueError, match="cannot be paired"):
            clone(MODEL).fit(table[COLUMNS], FRAME.y)


def test_a_fit_reads_each_partition_once(memory):
    reads = Counter()

    def read(start):
        reads[start] += 1
        return FRAME[start : start + 100]

    with dask.config.set({"dataframe.convert-string": False}):
        table = dd.from_map(read, range(0, 800, 100), meta=FRAME[:0])
    clone(MODEL).fit(table[COLUMNS], table.y, table.w)
    assert list(reads.values()) == [1] * 8


def test_the_sample_may_turn_out_to_hold_every_row():
    table = parts(FRAME.assign(x=FRAME.x.map(repr)))  # each text gets a row in the sample
    with config_context(working_memory=0.1):
        model = clone(MODEL).fit(table[COLUMNS], table.y)
    assert_allclose(model.coefs_[0], clone(MODEL).fit(FRAME[COLUMNS], FRAME.y).coefs_[0], atol=1e-6)


def test_a_category_of_unknown_levels_stays_one(memory):
    frame = FRAME.assign(site=np.where(FRAME.id > 790, 50, 10 * FRAME.g))
    table = parts(frame).astype({"site": "category"})
    levels = clone(MODEL).fit(table[COLUMNS], table.y).completer_.categories_[1]
    assert list(levels) == list(range(0, 90, 10))


def test_predictions_keep_empty_partitions_and_the_names_of_columns():
    table, model = SOURCES["with empty partitions"](None), clone(MODEL).fit(FRAME[COLUMNS], FRAME.y)
    whole, intervals = table.compute(), model.predict_interval(table[COLUMNS])
    assert intervals.chunks == ((0, 49, 100, 100, 100, 100, 50, 0), (2,))
    assert_allclose(intervals, model.predict_interval(whole[COLUMNS]))
    assigned = table.assign(predicted=model.predict(table[COLUMNS])).compute()
    assert_allclose(assigned.predicted, model.predict(whole[COLUMNS]))
    assert_allclose(model.predict_distribution(table[COLUMNS]).mean(), assigned.predicted)
    with pytest.raises(ValueError, match="same order"):
        model.sample_y(table[COLUMNS[::-1]])


def test_masked_cells_stay_gaps(memory):
    cells = np.ma.masked_greater(FRAME[["x", "w"]].to_numpy(), 2.5)
    X, gaps = da.from_array(cells, (100, 2)), cells.filled(np.nan)
    model = BayesianMLPRegressor(()).fit(X, FRAME.y)
    assert "x1 is missing" in model.input_names_
    assert_allclose(model.predict(X), model.predict(gaps))
    with pytest.raises(ValueError, match="y contains NaN"):
        model.fit(X, np.ma.masked_greater(FRAME.y.to_numpy(), 5))


@pytest.mark.parametrize("form", ["categorical", "series", "polars", "dask"])
def test_labels_keep_their_order(form, memory):
    order = ["low", "mid", "high"]
    series = pd.cut(FRAME.y + RANDOM.randn(800), [-99, -1, 1, 99], labels=order)
    y = {
        "categorical": series.array,
        "series": series,
        "polars": pl.Series(series.tolist(), dtype=pl.Enum(order)),
        "dask": dd.from_pandas(series, npartitions=3),
    }[form]
    model = BayesianMLPClassifier((), output="ordinal").fit(parts()[COLUMNS], y)
    assert_array_equal(model.class_order_, order)


@pytest.mark.parametrize("wrap", [clone, lambda model: RestartEnsemble(model, n_restarts=1)])
def test_a_shuffled_y_is_refused_beside_a_table_in_memory(wrap):
    pipeline, frame = make_pipeline(StandardScaler(), wrap(MODEL)), merged()
    with pytest.raises(ValueError, match="X and of y cannot be paired"):
        pipeline.fit(frame[["x"]], frame.y)
    kept = frame.persist()
    assert pipeline.fit(kept[["x"]], kept.y).score(kept[["x"]], kept.y) > 0.9
    with pytest.raises(ValueError, match="X and of y cannot be paired"):
        pipeline.score(frame[["x"]], frame.y)
