"""Models of every format load, by every saver, and give the answers that they gave."""

import lzma
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skbayesbp as sk
from skbayesbp._model import predictions
from skbayesbp._saving import stamp

from stored_models import catalogue, store
from stored_models.store import archive

FOLDER = Path(store.__file__).parent
MODELS, TABLES = catalogue.models(), catalogue.tables()

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore:mml is undefined"),
    pytest.mark.filterwarnings("ignore:At some rows the network's expansion"),
]


def stored(*suffixes):
    folders = sorted(path.name for path in FOLDER.glob("format_*"))
    return [(each, file) for each in folders for file in archive(each) if file.endswith(suffixes)]


def load(folder, file):
    return store.SAVERS[file.split(".")[1]][1](archive(folder)[file])


def answers(model, file):
    return catalogue.answers(model, *TABLES[MODELS[file.split(".")[0]][1]])


def assert_same(actual, expected, rtol):
    assert actual.keys() >= expected.keys()
    for name, value in expected.items():
        if value.dtype.kind == "f":
            assert_allclose(actual[name], value, rtol=rtol, atol=rtol / 100, err_msg=name)
        else:
            assert_array_equal(actual[name], value, err_msg=name)


@pytest.mark.parametrize(("folder", "file"), stored(*store.SAVERS))
def test_a_stored_model_gives_its_old_answers(folder, file, monkeypatch):
    if folder in ("format_1", "format_2"):  # which used the second order where it does not hold
        monkeypatch.setattr(predictions, "_MOST_SECOND_ORDER", 1e100)
    model, name = load(folder, file), file.split(".")[0]
    assert type(model) is type(MODELS[name][0])
    assert model.get_params().keys() == MODELS[name][0].get_params().keys()
    if MODELS[name][1] is None:
        assert repr(model) == repr(MODELS[name][0])
    else:
        assert_same(answers(model, file), pickle.loads(archive(folder)[f"{name}.answers"]), 1e-6)


@pytest.mark.parametrize("version", range(3, stamp.FORMAT_VERSION + 1))
def test_stored_distilled_models_give_their_old_answers(version):
    saved = (FOLDER / f"format_{version}" / "distilled.pickle.xz").read_bytes()
    models = pickle.loads(lzma.decompress(saved))
    assert len(models) == 4
    for model, table, expected in models:  # they compute in float32
        assert_allclose(catalogue.distilled_answers(model, table), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("format_1/*.pickle")), ids=lambda p: p.stem)
def test_a_model_that_the_first_release_stored_predicts_what_it_did(path):
    model, X, expected = pickle.loads(path.read_bytes())
    if isinstance(model, sk.MissingValueCompleter):
        actual = [model.transform(X)[:, :2].astype(float), model.complete(X).weights]
    elif hasattr(model, "classes_"):
        actual = [model.predict_proba(X), model.predict_std(X), model.log_evidence_]
    else:
        actual = [model.predict(X), model.predict_interval(X), model.log_evidence_]
    for each, old in zip(actual, expected, strict=True):
        assert_allclose(each, old, rtol=1e-6, atol=1e-9)


@pytest.mark.slow
def test_a_new_process_loads_models_before_it_has_imported_the_package(tmp_path):
    files = [f"{name}.pickle" for name, (_, table, _) in MODELS.items() if table]
    (tmp_path / "old").write_bytes(archive("format_1")["varying.pickle"])
    models = [load("format_3", file) for file in files]
    joblib.dump(models, tmp_path / "new")
    script = f"""
import joblib, pickle, sys
old = pickle.load(open("old", "rb"))
sys.path.insert(0, {str(FOLDER.parent)!r})
from stored_models import catalogue
tables, models = catalogue.tables(), catalogue.models()
tables = [tables[table] for _, table, _ in models.values() if table]
mapped = zip(joblib.load("new", mmap_mode="r"), tables)
pickle.dump([catalogue.answers(model, *table) for model, table in mapped], open("out", "wb"))
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], cwd=tmp_path, check=True)
    found = pickle.loads((tmp_path / "out").read_bytes())
    for model, file, actual in zip(models, files, found, strict=True):
        assert_same(actual, answers(model, file), 1e-12)
