"""The present format: what it names, what it covers, and what it refuses."""

import copy
import pickle
import pickletools
import re

import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone

from skbayesbp import BayesianMLPRegressor, RestartEnsemble
from skbayesbp._saving import format_1, format_3, stamp

from stored_models import catalogue, store
from support import noisy_plane

MODELS, TABLES = catalogue.models(), catalogue.tables()
PRESENT = f"format_{stamp.FORMAT_VERSION}"

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore:mml is undefined"),
    pytest.mark.filterwarnings("ignore:At some rows the network's expansion"),
]


def stored(name, folder=PRESENT):
    return pickle.loads(store.archive(folder)[f"{name}.pickle"])


def tagged(data):
    """Yield every tagged dict in an estimator's state."""
    if isinstance(data, dict):
        if format_3.TAG in data and data != format_3.ABSENT:
            yield data
        data = list(data.values())
    if isinstance(data, list | tuple):
        for each in data:
            yield from tagged(each)


def rebuilt(model, state):
    type(model).__new__(type(model)).__setstate__(state)


def test_the_stored_models_hold_every_class_of_each_format():
    assert {file.split(".")[0] for file in store.archive(PRESENT)} == set(MODELS)
    models = [*map(stored, MODELS), stored("taught").best_estimator_]
    tags = {each[format_3.TAG] for model in models for each in tagged(model.__getstate__())}
    # Only a callback sees a bare predictor, and saving one has its own test.
    of_format_2 = {tag for tag, cls in format_3.CLASSES.items() if "format_2" in cls.__module__}
    assert tags == set(format_3.CLASSES) - {"predictor"} - of_format_2 | {"objects", "packed"}
    assert of_format_2 <= {
        each[format_3.TAG] for each in tagged(stored("kernel", "format_2").__getstate__())
    }
    old = b"".join(saved for file, saved in store.archive("format_1").items() if ".pickle" in file)
    texts = set(re.findall(rb"[A-Za-z_]+", old))
    assert [name for name in format_1._PRIVATE if name.split(".")[-1].encode() not in texts] == []


@pytest.mark.parametrize("name", MODELS)
def test_a_pickle_names_only_public_classes_and_the_stamp(name):
    model = stored(name)
    texts = {
        text for _, text, _ in pickletools.genops(pickle.dumps(model)) if isinstance(text, str)
    }
    assert {text for text in texts if text.startswith("skbayesbp")} == {
        "skbayesbp",
        "skbayesbp._persistence",
    }
    assert set(model.__getstate__()["others"]) == (
        {"label", "n_rows_"} if name == "subclass" else set()
    )
    untrusted = skops.io.get_untrusted_types(data=skops.io.dumps(model))
    assert all(each.startswith(("skbayesbp.", "stored_models.")) for each in untrusted)


@pytest.mark.parametrize("name", MODELS)
def test_dropping_or_renaming_any_stored_field_is_an_error(name):
    model = stored(name)
    state = model.__getstate__()
    one_of_each = {each[format_3.TAG]: each for each in tagged(state)}
    for fields in [state["fields"], *one_of_each.values()]:
        for field in set(fields) - {format_3.TAG}:
            value = fields.pop(field)
            with pytest.raises(ValueError, match=rf"lacks the fields \['{field}'\]"):
                rebuilt(model, state)
            fields[field] = fields["renamed"] = value
            with pytest.raises(ValueError, match=r"unknown fields \['renamed'\]"):
                rebuilt(model, state)
            del fields["renamed"]


def test_a_renamed_field_of_format_1_is_an_error():
    saved = store.archive("format_1")["calibrated.pickle"]
    with pytest.raises(ValueError, match=r"calibration lacks the fields \['noise_scales'\]"):
        pickle.loads(saved.replace(b"noise_scales", b"noise_widths"))


def test_an_unknown_part_is_an_error():
    saved = pickle.dumps(stored("dual")).replace(b"dual curvature", b"duel curvature")
    with pytest.raises(ValueError, match="unknown part, 'duel curvature'"):
        pickle.loads(saved)


def test_a_private_object_with_no_tag_is_not_saved():
    with pytest.raises(TypeError, match="_Record has no tag"):
        format_3.to_data([format_1._Record()])


def test_the_version_that_a_model_reports_is_the_one_in_its_file():
    model = stored("pruned", "format_1")
    steps = [(opcode.name, value) for opcode, value, _ in pickletools.genops(pickle.dumps(model))]
    after_the_key = steps[[value for _, value in steps].index("version") :]
    written = next(value for name, value in after_the_key if name == "BININT1")
    assert model.format_version_ == written == 3


def test_a_later_format_is_refused_before_its_classes_are_looked_for(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(stamp, "FORMAT_VERSION", 99)
        saved = pickle.dumps(stored("calibrated")).replace(b"MLPRegressor", b"NewRegressor")
    with pytest.raises(ValueError, match=r"saved in format 99.*upgrade skbayesbp"):
        pickle.loads(saved)


@pytest.mark.parametrize("folder", ["format_1", "format_2", PRESENT])
def test_a_stored_model_can_start_a_warm_fit(folder):
    model = stored("two_targets", folder)
    last, before = model.prior_precision_, model.score(*TABLES["two targets"])
    model.set_params(warm_start=True).fit(*TABLES["two targets"])
    ratios = model.history_["prior_precision"][0] / last  # a round scales them all alike
    assert_allclose(ratios, ratios[0])
    assert model.score(*TABLES["two targets"]) > before - 0.05


@pytest.mark.parametrize("saver", store.SAVERS)
def test_a_new_fit_comes_back_exactly(saver):
    (dumps, loads), (X, y) = store.SAVERS[saver], TABLES["mixed"]
    model = BayesianMLPRegressor(2, warm_start=True, random_state=0).fit(X, y).fit(X[9:], y[9:])
    expected, actual = (catalogue.answers(each, X, y) for each in (model, loads(dumps(model))))
    np.testing.assert_equal(actual, expected)


def test_copies_keep_requests_for_metadata_and_members_keep_nothing_of_their_pool():
    with config_context(enable_metadata_routing=True):
        model = BayesianMLPRegressor(()).set_fit_request(sample_weight="counts")
        routing = copy.deepcopy(model).get_metadata_routing()
        assert routing.consumes("fit", ["counts", "sample_weight"]) == {"counts"}
    (member,) = RestartEnsemble(BayesianMLPRegressor(())).fit(*noisy_plane()).estimators_
    assert vars(member).keys() == vars(BayesianMLPRegressor(()).fit(*noisy_plane())).keys()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("is_upper", "dtype", "most"), [(1, "d", 0.53), (0, "f", 0.52), (1, "f", 0.28), (1, "e", 0.15)]
)
def test_packed_arrays_are_smaller_and_lose_nothing(order, is_upper, dtype, most):
    array = np.random.RandomState(0).randn(100, 100).astype(dtype)
    array = (np.triu(array) if is_upper else array).astype(float, order)
    saved = pickle.dumps(format_3.to_data(array))
    loaded = format_3.from_data(pickle.loads(saved))
    assert len(saved) < most * array.nbytes
    assert (loaded.strides, loaded.tobytes()) == (array.strides, array.tobytes())


def test_an_array_of_few_distinct_values_is_saved_as_codes():
    random = np.random.RandomState(0)
    array = random.choice(random.randn(9), (300, 100))
    saved = pickle.dumps(format_3.to_data(array))
    assert len(saved) < 0.13 * array.nbytes
    assert format_3.from_data(pickle.loads(saved)).tobytes() == array.tobytes()


@pytest.mark.parametrize("n_rows", [30, 200])  # which give the dual form, and the triangle
def test_a_members_compact_posterior_keeps_its_error_bars(n_rows):
    X, y = noisy_plane(n_rows)
    pool = RestartEnsemble(
        BayesianMLPRegressor(30), n_restarts=1, weighting="best", random_state=0
    ).fit(X, y)
    (member,) = pool.estimators_
    alone = clone(member).fit(X, y)
    assert_allclose(member.predict_std(2 * X, "within"), alone.predict_std(2 * X, "within"), 1e-4)
    assert len(pickle.dumps(member)) < 0.8 * len(pickle.dumps(alone))


def test_a_model_of_format_1_takes_further_rows():
    model, (X, y) = stored("named_columns", "format_1"), TABLES["frame"]
    before = model.predict_std(X, "epistemic")
    assert (model.partial_fit(X, y).predict_std(X, "epistemic") < before).all()
