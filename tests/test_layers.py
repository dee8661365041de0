"""Imports point down the layers only."""

import ast
from pathlib import Path

import pytest

import skbayesbp

ROOT = Path(skbayesbp.__file__).parent
LAYERS = [
    "_backend _data _interfaces _jacobian _quadrature _segments "
    "_differences _normal_mixture _devices _threads _layouts",
    "_curvature _networks bases likelihoods priors",
    "_inference",
    "_base _classification_methods _classifier _labels _merging _regression_methods _regressor "
    "_knots _scaling _validation _encoding _importances _intake _tables completion "
    "_architectures _basis_estimators _classification_task _compatibility _regression_hooks "
    "_regression_task _reporting _curvature_choice _memory _callbacks _persistence _parameters",
    "__init__ _ensemble _pooling _search inspection metrics plot",
]
LAYER_OF = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
PARTS, ESTIMATORS = 1, 3


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "use absolute imports"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("path", sorted(ROOT.rglob("*.py")), ids=lambda p: str(p.relative_to(ROOT)))
def test_imports_point_down(path):
    own = path.relative_to(ROOT).parts[0].removesuffix(".py")
    level = LAYER_OF[own]
    for package, *inner in imported_modules(path):
        if package == "skbayesbp" and inner[0] != own:
            assert LAYER_OF[inner[0]] <= level
            assert not LAYER_OF[inner[0]] == level == PARTS
        if level < ESTIMATORS:
            assert package not in ("sklearn", "pandas")
