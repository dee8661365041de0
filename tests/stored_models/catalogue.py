"""Small models that between them hold every class and field, and all that each can be asked."""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import skbayesbp as sk
from skbayesbp import bases, export, inference, inspection, likelihoods, priors

from stored_models import user_parts

UNITS = ("tanh", "logistic", "relu", "smooth_relu", "gaussian", "identity", "exponential", "sine")


def tables():
    """Return (X, y) by name; the "numbers" have no gaps and no levels."""
    random = np.random.RandomState(0)
    numbers, site = random.randn(60, 2), random.choice(["a", "b", "c"], 60)
    signal = np.sin(numbers[:, 0]) + (site == "b")
    y = signal + 0.1 * random.randn(60)
    X = np.column_stack([numbers.astype(object), site])
    X[::9, 1] = X[1::9, 2] = None
    many = random.randn(300, 2)
    peaked = many @ [1, -2] + random.randn(300) * np.where(random.rand(300) < 0.8, 0.3, 2.0)
    hours = pd.date_range("2024-03-25", periods=60, freq="5h", tz="Europe/Berlin")
    return {
        "mixed": (X, np.exp(y)),
        "two targets": (X, np.column_stack([y, 50 * numbers[:, 1] + random.randn(60)])),
        "ripples": (many, np.sin(4 * many[:, 0]) * np.abs(many[:, 1]) + 0.02 * peaked),
        "twins": (numbers, np.column_stack([y, y + numbers[:, 1] ** 2 / 5])),
        "binary": (X, y > 0.3),
        "three classes": (X, np.array(["low", "mid", "top"])[np.digitize(y, [0, 0.8])]),
        "growth": (numbers, y + np.sin(np.arange(60) // 10) * (numbers[:, 1] + 1) ** 2),
        "ranks": (X, np.digitize(y, [0, 0.5, 1])),
        "numbers": (numbers, y),
        "frame": (pd.DataFrame({"u": numbers[:, 0], "site": site, "flag": y > 1}), numbers[:, 1]),
        "saddle": (many, np.sin(2 * many[:, 0]) * many[:, 1] + 0.02 * (peaked - many @ [1, -2])),
        "idle columns": (np.column_stack([numbers, np.ones(60), np.full(60, np.nan)]), y),
        "peaked": (many, peaked),
        "signs": (many, peaked > 0),
        "counts": (X, random.poisson(3 * np.exp(signal))),
        "shares": (numbers, (y / 2 + 0.3).clip(0, 1)),
        "raw": (_raw_table(many), peaked),
        "constant": (numbers, np.full(60, 2.0)),
        "floor": (numbers, y.clip(0)),
        "offsets": (pd.DataFrame({"at": [*map(str, hours)], "band": pd.cut(y, 3)}), y),
    }


def _raw_table(numbers):
    """Dates, an ordered category, many levels and a wild cell."""
    rows = np.arange(len(numbers))
    return pd.DataFrame(
        {
            "u": np.where(rows == 20, -999, numbers[:, 0]),
            "day": pd.date_range("2024-01-01", periods=len(rows)).strftime("%d/%m/%Y"),
            "grade": pd.Categorical.from_codes(rows % 3, ["low", "mid", "top"], ordered=True),
            "shop": [f"s{row % 70}" for row in rows],
        }
    )


def models():
    """Return (estimator, table's name, arguments of fit) by name; with no table, it is unfitted."""
    regressor, classifier = sk.BayesianMLPRegressor, sk.BayesianMLPClassifier
    on_basis, completer = sk.BayesianBasisRegressor, sk.MissingValueCompleter
    few = completer(n_completions=4)
    weighted = {"sample_weight": np.arange(60) % 3, "y_std": np.linspace(0, 0.2, 60)}
    ard = priors.WeightDecay("ard", priors.LogUniform(-8, 8))
    grid = {
        "noise": [likelihoods.StudentT(3), likelihoods.Heteroscedastic(0.1)],
        "prior": [ard],
        "basis": [bases.Spline(2)],
    }
    listed = {
        "unfitted": (sk.RestartEnsemble(regressor(prior=ard, completer=few)), None),
        "completer": (completer(method="mixture", n_completions=4), "mixed"),
        "kernel": (
            regressor(kernel="cityblock", input_encoding="tempered", noise="heteroscedastic"),
            "raw",
        ),
        "regressed_labels": (
            classifier(kernel="euclidean", inference="least_squares", completer=few),
            "three classes",
        ),
        "wide": (classifier(4, solver="adam", max_iter=2, completer=few), "three classes"),
        "monotone": (
            classifier((2, 2), monotonic_cst=[1, 0, 0], direct_connections="all", completer=few),
            "binary",
        ),
        "pinned": (classifier((), output="pinned_softmax", completer=few), "three classes"),
        "completer_of_means": (completer(method="mean"), "mixed"),
        "every_unit": (
            regressor(9, activation=(*UNITS, "cosine"), curvature="diagonal", completer=few),
            "mixed",
        ),
        "weighted": (
            regressor(2, noise="student_t", completer=few, input_encoding="quantile"),
            "mixed",
            weighted,
        ),
        "survey": (regressor(()), "numbers", {"sample_weight": np.linspace(0.3, 2.5, 60)}),
        "named_columns": (regressor((), prior="ard"), "frame"),
        "warm": (regressor((), warm_start=True).fit(*tables()["peaked"]), "numbers"),
        "two_targets": (regressor((2, 2), completer=few, curvature="kronecker"), "two targets"),
        "varying": (regressor(2, noise="heteroscedastic", completer=few), "two targets"),
        "log_target": (
            regressor((), noise="heteroscedastic", target_transform="log", completer=few),
            "mixed",
        ),
        "poisson": (regressor(2, noise=likelihoods.Poisson(), completer=few), "counts"),
        "inflated": (regressor((), noise=likelihoods.NegativeBinomial(inflated=True)), "counts"),
        "censored": (
            regressor((), noise=likelihoods.Gamma(varying=True), completer=few),
            "mixed",
            {"censored": np.arange(60) % 7 == 0},
        ),
        "shares": (regressor((), noise=likelihoods.Beta()), "shares"),
        "hurdle": (regressor((), noise=likelihoods.Hurdle(at=1)), "shares"),
        "sampled": (regressor((), inference=inference.MCMC(1, 200, 30)), "growth"),
        "grouped": (regressor(()), "growth", {"groups": np.arange(60) // 10}),
        "crossed": (regressor(()), "growth", {"groups": np.arange(60)[:, None] % [6, 5]}),
        "taught": (sk.EvidenceSearch(regressor(), n_restarts=1), "ripples"),
        "correlated": (regressor(()), "twins"),
        "modes": (regressor((), noise=likelihoods.Mixture(2)), "numbers"),
        "ordinal": (classifier((), output="ordinal", completer=few), "ranks"),
        "ordered": (
            classifier((), output="ordinal", class_order=["top", "mid", "low"], completer=few),
            "three classes",
        ),
        "sketched": (regressor(()), "constant"),
        "floor": (regressor(()), "floor"),
        "offsets": (regressor(()), "offsets"),
        "raw_table": (regressor(1, completer=few, max_iter=3), "raw"),
        "dual": (regressor(32, activation="tanh", completer=None, max_iter=1), "numbers"),
        "pruned": (
            regressor(3, direct_connections=True, noise=likelihoods.Laplace(), prune="wald"),
            "numbers",
        ),
        "exact": (regressor((), curvature="exact", noise_std=0.5, standardize=False), "numbers"),
        "idle_columns": (regressor((), input_encoding="piecewise"), "idle columns"),
        "integrated": (
            regressor(
                (),
                noise=likelihoods.Gaussian(integrate_scale=True),
                prior=priors.IntegratedScale(shape=1, rate=0.5),
            ),
            "numbers",
        ),
        "own_parts": (
            regressor((), noise=user_parts.SkewLogistic(), prior=user_parts.Cauchy()),
            "numbers",
        ),
        "subclass": (user_parts.Labelled(), "numbers"),
        "frozen_completer": (
            regressor(
                (),
                prior=priors.WeightElimination(),
                completer=FrozenEstimator(completer(random_state=0).fit(tables()["numbers"][0])),
            ),
            "numbers",
        ),
        "binary": (
            classifier(2, prior=priors.Entropic(), curvature="block", completer=few),
            "binary",
        ),
        "three_classes": (
            classifier((), output="normalized", class_weight={"low": 2.0}, completer=few),
            "three classes",
        ),
        "conjunctions": (
            sk.BayesianBasisClassifier(
                bases.Conjunctions(terms=[{"x2=b": True}, {0: True, 1: False}]), completer=few
            ),
            "binary",
        ),
        "radial": (on_basis(bases.Radial(2), completer=few), "mixed"),
        "fourier": (on_basis(bases.Fourier(1), prior=priors.Smoothness(np.eye(4))), "numbers"),
        "polynomial": (on_basis(bases.Polynomial()), "numbers"),
        "legendre": (on_basis(bases.Legendre(2, integrated=True)), "numbers"),
        "hermite": (on_basis(bases.Hermite(1)), "numbers"),
        "own_spline": (on_basis(user_parts.OwnSpline(1), prior="smoothness"), "numbers"),
        "transformer": (on_basis(PolynomialFeatures()), "numbers"),
        "calibrated": (sk.RestartEnsemble(regressor(2), n_restarts=2), "peaked"),
        "narrowed": (
            sk.RestartEnsemble(regressor(6, curvature="diagonal", activation="tanh"), n_restarts=3),
            "saddle",
        ),
        "sharpened": (
            sk.RestartEnsemble(classifier((), prior_precision=30.0), n_restarts=1),
            "signs",
        ),
        "uniform": (
            sk.RestartEnsemble(classifier(2, completer=few), n_restarts=2, weighting="uniform"),
            "binary",
        ),
        "search": (sk.EvidenceSearch(on_basis(), grid), "numbers"),
        "nested": (
            sk.EvidenceSearch(
                make_pipeline(StandardScaler(), sk.RestartEnsemble(regressor(()), n_restarts=1)),
                {"restartensemble__estimator__prior": ["layerwise", "ard"]},
            ),
            "peaked",
        ),
    }
    return {name: (*entry, {})[:3] for name, entry in listed.items()}


def distilled():
    """Return distilled models by their tables' names: of dates and levels, counts, and classes."""
    teachers = {
        "raw": sk.BayesianMLPRegressor(()),
        "counts": sk.BayesianMLPRegressor((), noise="poisson"),
        "floor": sk.BayesianMLPRegressor((), noise=likelihoods.Hurdle()),
        "three classes": sk.BayesianMLPClassifier(()),
    }
    return {
        name: export.distill(teacher.fit(*tables()[name]), tables()[name][0], random_state=0)
        for name, teacher in teachers.items()
    }


def distilled_answers(model, table):
    X = tables()[table][0][:12]
    if is_classifier(model):
        return np.hstack([model.predict_proba(X), model.predict_std(X)])
    return np.column_stack([*model.predict(X, return_std=True), model.predict_interval(X)])


def answers(model, X, y):
    """Return every prediction at a few rows, and every fitted attribute, as named arrays."""
    X, y = X[:12], y[:12]
    found = {name: value for name, value in vars(model).items() if name.endswith("_")}
    if isinstance(model, sk.MissingValueCompleter):
        found |= {"transform": model.transform(X), "complete": model.complete(X)}
    elif is_classifier(model):
        found |= _class_answers(model, X, y)
    else:
        found |= _regression_answers(model, X, y)
    if getattr(model, "log_evidence_", -np.inf) > -np.inf and not getattr(model, "kernel", None):
        found["criteria"] = inspection.information_criteria(model)
    return dict(_leaves("", found))


def _class_answers(model, X, y):
    return {
        "predict": model.predict(X),
        "proba": model.predict_proba(X),
        "log_proba": model.predict_log_proba(X),
        "std": {kind: model.predict_std(X, kind) for kind in ("total", "within", "between")},
        "entropy": {kind: model.predict_entropy(X, kind) for kind in ("epistemic", "aleatoric")},
        "density": model.log_predictive_density(X, y),
        "second_order": inspection.second_order_proba(model, X),
    }


def _regression_answers(model, X, y):
    kinds = ("total", "epistemic", "aleatoric", "within", "between")
    found = {
        "predict": model.predict(X),
        "covariance": model.predict(X, return_cov=True),
        "second_order": model.predict(X, return_std=True, order=2),
        "std": {kind: model.predict_std(X, kind) for kind in kinds},
        "quantiles": model.predict_quantiles(X, [0.001, 0.5, 0.8]),
        "interval": model.predict_interval(X),
        "density": model.log_predictive_density(X, y),
        "samples": model.sample_y(X, 3),
        "functions": model.sample_y(X, 3, noise=False),
    }
    found["blurred_density"] = model.log_predictive_density(X, y, y_std=0.3)
    if hasattr(model, "feature_importances_"):  # which a pool of Pipelines lacks too
        found |= {"gradient": model.predict_gradient(X), "importances": model.feature_importances_}
    return found


def _leaves(path, value):
    if hasattr(value, "steps"):
        value = value[-1]
    if hasattr(value, "get_params"):
        value = {name: each for name, each in vars(value).items() if name.endswith("_")}
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.ravel().tolist()
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _leaves(f"{path}/{key}", each)
    else:
        array = np.asarray(value)
        yield path, np.asarray(repr(value)) if array.dtype == object else array
