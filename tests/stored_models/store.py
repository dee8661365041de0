"""Store the catalogue in the present format. A released format's archive is never replaced.

Run ``python -m stored_models.store`` in tests/, with the oldest supported scikit-learn.
"""

import io
import lzma
import pickle
import tarfile
import warnings
from functools import cache
from pathlib import Path

import joblib
import skops.io

from stored_models import catalogue


def _joblib_dumps(model):
    joblib.dump(model, file := io.BytesIO())
    return file.getvalue()


def _skops_loads(saved):
    return skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))


SAVERS = {
    "pickle": (pickle.dumps, pickle.loads),
    "joblib": (_joblib_dumps, lambda saved: joblib.load(io.BytesIO(saved))),
    "skops": (skops.io.dumps, _skops_loads),
}


@cache
def archive(folder):
    with tarfile.open(Path(__file__).parent / folder / "catalogue.tar.xz") as files:
        return {entry.name: files.extractfile(entry).read() for entry in files}


def contents():
    """Yield the name and the bytes of each file."""
    tables = catalogue.tables()
    for name, (model, table, arguments) in catalogue.models().items():
        if table is not None:
            model.set_params(random_state=0).fit(*tables[table], **arguments)
            yield f"{name}.answers", pickle.dumps(catalogue.answers(model, *tables[table]))
        for suffix, (dumps, _) in SAVERS.items():
            yield f"{name}.{suffix}", dumps(model)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # some of the models are meant to have concerns
    files = dict(contents())
    version = pickle.loads(files["completer.pickle"]).format_version_
    path = Path(__file__).parent / f"format_{version}" / "catalogue.tar.xz"
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "x:xz") as archive:
        for name, saved in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(saved)
            archive.addfile(entry, io.BytesIO(saved))

    distilled = [
        (model, table, catalogue.distilled_answers(model, table))
        for table, model in catalogue.distilled().items()
    ]
    path.with_name("distilled.pickle.xz").write_bytes(lzma.compress(pickle.dumps(distilled)))
