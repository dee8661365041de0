"""The examples and the snippets in the docs run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support import noisy_plane

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r"```python\n(.*?)```", re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if SNIPPET.search(page.read_text(encoding="utf-8"))
]


def run(script, folder, *arguments):
    command = [sys.executable, ROOT / "examples" / script, *arguments]
    environment = os.environ | {"MPLBACKEND": "agg"}
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=True
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("first_look", r"hold (8\d|9\d|100)% of the new"),
        ("error_bars", r"cover (8[5-9]|9[0-6])%"),
        ("model_choice", r"(?s)Highest evidence.*\(10,\)"),
        ("messy_table", "Main inputs +soil"),
        ("noise_models", "heteroscedastic: log evidence"),
        ("targets", "Zeros and amounts: the lowest 5% quantile is 0.00"),
        ("far_from_data", r"0\.0\d+ at the data"),
        ("pruning", r"\n[1-4]\d weights, test R"),
        ("smoothness", r"layerwise: log evidence -\d\d"),
        ("optimisation", r"runs: 0\.7"),
        ("study", r"best of these: (5[6-9]|6\d)"),
        ("serve_onnx", r"loses 0\.00"),
        ("dask_cluster", "(?s)Highest evidence.*ard"),
    ],
)
def test_example(name, pattern, tmp_path):
    assert re.search(pattern, run(f"{name}.py", tmp_path).stdout)
    assert (tmp_path / f"{name}.png").exists() == (ROOT / f"docs/images/{name}.png").exists()


def test_quickstart(tmp_path):
    printed = run("quickstart.py", tmp_path).stdout
    assert 82 <= int(re.search(r"cover: +(\d+)%", printed)[1]) <= 97
    assert (tmp_path / "quickstart.png").stat().st_size > 10_000


@pytest.mark.slow
def test_robot_arm(tmp_path):
    printed = run("robot_arm.py", tmp_path, "--draws", "1", "--seeds", "1").stdout
    assert float(re.search(r"search: +([\d.]+)", printed)[1]) < 1.25
    assert "last in 1 of 1" in printed
    assert (tmp_path / "robot_arm.png").stat().st_size > 10_000


@pytest.mark.slow
def test_scoreboard_runs_a_subset_and_resumes(tmp_path):
    X, y = noisy_plane(40)
    for task in ("regression", "classification"):
        (tmp_path / task).mkdir()
    np.savez(tmp_path / "regression/plane", X=X, y=y, test_index=np.arange(20).reshape(2, 10))
    np.savez(tmp_path / "classification/sides", X=X, y=y > 0, fold=np.arange(40) % 5)
    command = ["benchmarks/scoreboard.py", tmp_path, "--data", ".", "--splits", "1"]

    first = run(*command, "--models", "skbayesbp", "--datasets", "plane")
    second = run(*command, "--models", "skbayesbp", "hist-boosting", "mlp-grid")
    row = next(line for line in first.stdout.splitlines() if line.startswith("| plane"))
    assert row in second.stdout
    assert "skbayesbp on plane" not in second.stderr
    assert "| plane | mlp-grid | 1 |" in second.stdout
    assert "| sides | hist-boosting | 1 |" in second.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_snippets_run(page):
    exec("\n".join(SNIPPET.findall(page.read_text(encoding="utf-8"))), {"__name__": page.stem})


def test_the_manual_shows_the_arena_as_it_was_measured(tmp_path):
    printed = run("benchmarks/arena.py", tmp_path).stdout
    manual = (ROOT / "docs/benchmarks.md").read_text(encoding="utf-8")
    assert "| Default CatBoost, a bag of eight | 1.000 | 1.000 |" in printed
    assert [table for table in printed.strip().split("\n\n") if table not in manual] == []
