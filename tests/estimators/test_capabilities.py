"""Every term takes every family, and everything that a row can come with."""

import pickle
import re
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import skbayesbp as sk
from skbayesbp._core.compatibility import RULES, WITHOUT_EFFECT

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::skbayesbp.ExtrapolationWarning"),
]
TERMS = {
    "linear": {"hidden_layer_sizes": ()},
    "network": {"hidden_layer_sizes": (6,), "activation": "tanh", "max_iter": 12},
    "basis": {"basis": "spline"},
    "kernel": {"kernel": "euclidean", "max_iter": 15},
    "wide": {"hidden_layer_sizes": (24,), "solver": "adam", "max_iter": 30},
}
# Each family's parameters, and how it draws y about a function f.
NUMBERS = {
    "gaussian": lambda f, r: f + 0.3 * r.randn(len(f)),
    "laplace": lambda f, r: f + r.laplace(0, 0.2, len(f)),
    "student_t": lambda f, r: f + 0.2 * r.standard_t(4, len(f)),
    "heteroscedastic": lambda f, r: f + 0.2 * np.exp(f / 3) * r.randn(len(f)),
    "mixture": lambda f, r: f + r.choice([-0.5, 0.5], len(f)) + 0.2 * r.randn(len(f)),
    "log": lambda f, r: np.exp(f + 0.3 * r.randn(len(f))),
    "poisson": lambda f, r: r.poisson(np.exp(f + 1)),
    "negative_binomial": lambda f, r: r.poisson(r.gamma(8, np.exp(f + 1) / 8)),
    "gamma": lambda f, r: r.gamma(8, np.exp(f) / 8),
    "hurdle": lambda f, r: r.gamma(8, np.exp(f) / 8) * (r.rand(len(f)) < special.expit(f + 1)),
    "beta": lambda f, r: r.beta(20 * special.expit(f), 20 * special.expit(-f)),
}
CLASSES = {
    "two classes": lambda f, r: 1 * (2 * f > r.logistic(size=len(f))),
    "softmax": lambda f, r: np.digitize(2 * f + r.logistic(size=len(f)), [-1, 1]),
    "ordinal": lambda f, r: np.digitize(2 * f + r.logistic(size=len(f)), [-1, 1]),
}
EXTRAS = ("nothing", "groups", "dates", "gaps", "weights", "exposure", "censored", "y_std")
COUNTS, LINKED = {"poisson", "negative_binomial"}, {"gamma", "hurdle", "beta"}
REFUSED = {
    *((family, "y_std") for family in COUNTS | LINKED),
    *((family, "censored") for family in COUNTS),
    ("beta", "exposure"),
}
N_TRAINED, N_ROWS = 200, 500


def estimator(term, family):
    kind = "Basis" if term == "basis" else "MLP"
    if family in CLASSES:
        own = {"output": "ordinal"} if family == "ordinal" else {}
        return getattr(sk, f"Bayesian{kind}Classifier")(**TERMS[term], **own, random_state=0)
    own = {"target_transform": "log"} if family == "log" else {"noise": family}
    if (term, family) == ("linear", "mixture"):  # modes that take turns are no linear model
        own = {}
    return getattr(sk, f"Bayesian{kind}Regressor")(**TERMS[term], **own, random_state=0)


@cache
def problem(family, extra):
    """Return X, y, and the arguments that have an entry for each row."""
    random, per_row = np.random.RandomState(0), {}
    X = pd.DataFrame(random.uniform(-2, 2, (N_ROWS, 2)), columns=["a", "b"])
    f = (1.5 * np.cos(1.5 * X.a) + 0.3 * X.b).to_numpy()
    if extra == "groups":
        per_row["groups"] = random.randint(12, size=N_ROWS)
        f = f + 0.5 * random.randn(12)[per_row["groups"]]
    if extra == "dates":
        X["day"] = pd.Timestamp("2024") + pd.to_timedelta(random.randint(200, size=N_ROWS), "D")
    if extra == "gaps":
        X.loc[::10, "b"] = np.nan
    y = (NUMBERS | CLASSES)[family](f, random)
    if extra == "weights":
        per_row["sample_weight"] = random.uniform(0.5, 1.5, N_ROWS)
    if extra == "exposure":
        per_row["exposure"] = exposure = random.uniform(0.8, 1.25, N_ROWS)
        y = NUMBERS[family](f + np.log(exposure), random) if family in COUNTS else y
        y = y if family in (*COUNTS, "beta") else y * exposure
    if extra == "censored":
        limits = random.choice(np.quantile(y, [0.8, 0.9, 1], method="nearest"), N_ROWS)
        y, per_row["censored"] = np.minimum(y, limits), y > limits
    if extra == "y_std":
        per_row["y_std"] = random.uniform(0, 0.05, N_ROWS) * (y if family == "log" else 1)
    return X, y, per_row


@cache
def fitted(term, family, extra):
    X, y, per_row = problem(family, extra)
    seen = {name: each[:N_TRAINED] for name, each in per_row.items()}
    with warnings.catch_warnings():
        if term == "linear":  # which does not suit these problems, and says so
            warnings.simplefilter("ignore", UserWarning)
        return estimator(term, family).fit(X[:N_TRAINED], y[:N_TRAINED], **seen)


def log_densities(model, family, extra):
    X, y, per_row = problem(family, extra)
    unseen = {name: each[N_TRAINED:] for name, each in per_row.items() if name != "sample_weight"}
    return model.log_predictive_density(X[N_TRAINED:], y[N_TRAINED:], **unseen)


def cells():
    """Each term meets each family and each extra in the quick suite, and the rest are slow."""
    for t, term in enumerate(list(TERMS)[1:]):
        for f, family in enumerate(NUMBERS | CLASSES):
            for e, extra in enumerate(EXTRAS[: 5 if family in CLASSES else None]):
                is_quick = e == (t + f) % (5 if family in CLASSES else len(EXTRAS))
                yield pytest.param(term, family, extra, marks=[] if is_quick else pytest.mark.slow)


@pytest.mark.parametrize(("term", "family", "extra"), list(cells()))
def test_every_cell_beats_the_linear_model_and_saves(term, family, extra):
    if (family, extra) in REFUSED:
        with pytest.raises(ValueError, match="A model with") as caught:
            fitted(term, family, extra)
        assert any(str(caught.value).startswith(rule.statement) for rule in RULES)
        return
    model = fitted(term, family, extra)
    logs = log_densities(model, family, extra)
    assert logs.mean() > log_densities(fitted("linear", family, extra), family, extra).mean() + 0.05
    assert_allclose(log_densities(pickle.loads(pickle.dumps(model)), family, extra), logs)
    if term == "wide":
        assert np.isnan(model.log_evidence_)
    else:
        assert model.log_evidence_ > fitted("linear", family, extra).log_evidence_


@pytest.mark.parametrize("term", ["network", "kernel"])
@pytest.mark.parametrize("family", NUMBERS)
def test_randomised_probability_integral_transforms_are_uniform(term, family):
    (X, y, _), new = problem(family, "nothing"), slice(N_TRAINED, None)
    distribution = fitted(term, family, "nothing").predict_distribution(X[new])
    low, high = distribution.cdf(np.nextafter(y[new], -np.inf)), distribution.cdf(y[new])
    values = np.random.RandomState(0).uniform(low, high)
    # Both the training rows and the new ones are a sample, so this is the limit of two at 1%.
    assert stats.kstest(values, "uniform").statistic < 1.63 * np.sqrt(
        1 / N_TRAINED + 1 / len(values)
    )


def test_the_manual_lists_the_refusals_that_the_code_has():
    lines = ["| Refusal | What to do |", "| --- | --- |"]
    lines += [f"| {rule.statement} | {rule.advice} |" for rule in RULES]
    for choice, names in WITHOUT_EFFECT.items():
        listed = ", ".join(f"`{name}`" for name in names)
        lines.append(
            f"| Setting `{choice}` leaves {listed} with no effect. | Keep their defaults. |"
        )
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
    table = re.search(r"\| Refusal \|.*?(?=\n\n|\n\Z)", page, re.DOTALL)
    assert (table and table[0]) == "\n".join(lines), "Put this into docs/limits.md:\n" + "\n".join(
        lines
    )
