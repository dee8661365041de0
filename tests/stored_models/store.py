"""Save one small model of each kind in the present format. Never replace a released format's."""

import pickle
from pathlib import Path

import numpy as np

import skbayesbp as sk
from skbayesbp._persistence import FORMAT_VERSION


def table():
    random = np.random.RandomState(0)
    numbers, site = random.randn(40, 2), random.choice(["a", "b", "c"], 40)
    y = np.sin(numbers[:, 0]) + (site == "b") + 0.1 * random.randn(40)
    X = np.column_stack([numbers.astype(object), site])
    X[::9, 1] = X[1::9, 2] = None
    return X, y


def results(model, X):
    if isinstance(model, sk.MissingValueCompleter):
        return [model.transform(X)[:, :2].astype(float), model.complete(X).weights]
    if hasattr(model, "classes_"):
        return [model.predict_proba(X), model.predict_std(X), model.log_evidence_]
    return [model.predict(X), model.predict_interval(X), model.log_evidence_]


def models():
    regressor, classifier = sk.BayesianMLPRegressor, sk.BayesianMLPClassifier
    return {
        "completer": sk.MissingValueCompleter(method="mixture"),
        "regressor": regressor(3),
        "regressor_piecewise": regressor(2, input_encoding="piecewise"),
        "classifier_quantile": classifier(2, input_encoding="quantile"),
        "regressor_dual": regressor(20, activation=("tanh", "sine"), noise="student_t"),
        "regressor_pruned": regressor(3, direct_connections=True, noise="laplace", prune="wald"),
        "regressor_varying": regressor(
            2, noise="heteroscedastic", target_transform="log", curvature="kronecker"
        ),
        "classifier": classifier(3, prior=sk.priors.Entropic(), curvature="block"),
        "basis_regressor": sk.BayesianBasisRegressor(sk.bases.Spline(2), prior="smoothness"),
        "basis_radial": sk.BayesianBasisRegressor(sk.bases.Radial(2), curvature="diagonal"),
        "basis_classifier": sk.BayesianBasisClassifier("conjunctions"),
        "ensemble": sk.RestartEnsemble(classifier(2), n_restarts=2),
        "search": sk.EvidenceSearch(regressor(), {"hidden_layer_sizes": [(), (2,)]}, n_restarts=1),
    }


if __name__ == "__main__":
    X, y = table()
    folder = Path(__file__).parent / f"format_{FORMAT_VERSION}"
    folder.mkdir()
    for name, model in models().items():
        is_classifier = "classifier" in name or name == "ensemble"
        model.set_params(random_state=0).fit(X, y > 0.3 if is_classifier else np.exp(y))
        (folder / f"{name}.pickle").write_bytes(pickle.dumps((model, X, results(model, X)), 4))
