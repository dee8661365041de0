"""The architecture: what lies at the root, which way imports point, and who may read what."""

import ast
import sys
from pathlib import Path

import pytest

import skbayesbp

ROOT = Path(skbayesbp.__file__).parent
LAYERS = [
    "_core",
    "distributions",
    "_inputs _priors _solvers _terms",
    "_families _posteriors",
    "bases likelihoods priors _inference",
    "inference",
    "_model",
    "_partitions _pooling",
    "_saving",
    "_estimators",
    "completion _meta_estimators",
    "acquisition export metrics",
    "inspection",
    "plot",
    "__init__",
]
LAYER_OF = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
READERS = ("_pooling", "_meta_estimators", "acquisition", "metrics", "inspection", "plot")
SOURCES = sorted(ROOT.rglob("*.py"))


def layer(path):
    return path.relative_to(ROOT).parts[0].removesuffix(".py")


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(ROOT)))


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "use absolute imports"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def private_reads(source):
    """Yield the private names that are read of anything but the object's own self or class."""
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "cls"):
            # A class may extend what its own base class lists.
            names = [] if node.attr == "_fitted_names" else [node.attr]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("attr"):
            names = [each.value for each in node.args[1:2] if isinstance(each, ast.Constant)]
        yield from (name for name in names if name.startswith("_") and not name.endswith("__"))


def test_the_root_holds_only_public_modules_and_layer_folders():
    assert {layer(path) for path in SOURCES} == set(LAYER_OF)
    assert [path.name for path in ROOT.glob("_*.py")] == ["__init__.py"]


@each(SOURCES)
def test_imports_point_down(path):
    own = layer(path)
    for package, *inner in imported_modules(path):
        assert package not in ("contextvars", "pandas")
        if package == "skbayesbp" and inner[0] != own:
            assert LAYER_OF[inner[0]] < LAYER_OF[own]


@each([path for path in SOURCES if layer(path) in READERS])
def test_pools_and_reports_read_nothing_private_of_an_estimator(path):
    # A named tuple's `_replace` is public.
    assert set(private_reads(path.read_text())) <= {"_replace"}


def test_the_search_for_private_names_finds_them():
    source = "self._own; self.member._posterior; getattr(model, '_counts'); model.__class__"
    assert set(private_reads(source)) == {"_posterior", "_counts"}


@each(SOURCES)
def test_no_file_takes_a_name_that_format_1_needs(path):
    name = ".".join(["skbayesbp", *path.relative_to(ROOT).with_suffix("").parts])
    module = sys.modules.get(name.removesuffix(".__init__"))
    assert Path(module.__file__) == path
