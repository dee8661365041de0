import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal

from skbayesbp import BayesianMLPRegressor, _persistence

from stored_models import store
from support import noisy_plane

FOLDER = Path(store.__file__).parent
STORED = sorted(FOLDER.glob("format_*/*.pickle"))
EACH_STORED = pytest.mark.parametrize("path", STORED, ids=lambda p: f"{p.parent.name}-{p.stem}")


def test_every_kind_of_model_is_stored_in_the_present_format():
    present = FOLDER.glob(f"format_{_persistence.FORMAT_VERSION}/*.pickle")
    assert {path.stem for path in present} == set(store.models())


@EACH_STORED
def test_a_stored_model_predicts_what_it_did(path):
    model, X, expected = pickle.loads(path.read_bytes())
    for actual, stored in zip(store.results(model, X), expected, strict=True):
        assert_allclose(actual, stored, rtol=1e-6, atol=1e-9)
    assert model.format_version_ == _persistence.FORMAT_VERSION
    assert set(model.get_params(deep=False)) <= set(vars(model))


@EACH_STORED
def test_skops_gives_identical_predictions(path):
    model, X, _ = pickle.loads(path.read_bytes())
    saved = skops.io.dumps(model)
    untrusted = skops.io.get_untrusted_types(data=saved)
    assert all(name.startswith("skbayesbp.") for name in untrusted)
    copy = skops.io.loads(saved, trusted=untrusted)
    for actual, expected in zip(store.results(copy, X), store.results(model, X), strict=True):
        assert_array_equal(actual, expected)


def test_pickle_and_joblib_give_identical_predictions_in_a_new_process(tmp_path):
    X, y = store.table()
    models = [BayesianMLPRegressor(3, random_state=0).fit(X, y)]
    models += [pickle.loads(path.read_bytes())[0] for path in STORED]
    (tmp_path / "models.pickle").write_bytes(pickle.dumps(models))
    joblib.dump(models, tmp_path / "models.joblib")
    script = f"""
import joblib, pickle, runpy
store = runpy.run_path({store.__file__!r})
both = pickle.load(open("models.pickle", "rb")), joblib.load("models.joblib", mmap_mode="r")
X, _ = store["table"]()
pickle.dump([[store["results"](m, X) for m in models] for models in both], open("out", "wb"))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for loaded in pickle.loads((tmp_path / "out").read_bytes()):
        for model, results in zip(models, loaded, strict=True):
            for actual, expected in zip(results, store.results(model, X), strict=True):
                assert_array_equal(actual, expected)


def test_a_later_format_is_refused_before_its_classes_are_looked_for(monkeypatch):
    model = BayesianMLPRegressor(()).fit(*noisy_plane())
    with monkeypatch.context() as later:
        later.setattr(_persistence, "FORMAT_VERSION", 99)
        saved = pickle.dumps(model).replace(b"GaussianPosterior", b"RenamedPosterior2")
    with pytest.raises(ValueError, match=r"saved in format 99.*upgrade skbayesbp"):
        pickle.loads(saved)
