"""Read format 1 as the data of format 2. What is written here about format 1 never changes.

Format 1 pickled private classes by their module and name. Those modules are gone, so stand-ins
answer for them: no file of the package may take one of their names.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from skbayesbp._saving.format_3 import TAG, check_fields
from skbayesbp._saving.stamp import FormatStamp

# The public classes by their old modules. Each is now found in the module that exports it.
_PUBLIC = {
    "_basis_estimators": "BayesianBasisClassifier BayesianBasisRegressor",
    "_classifier": "BayesianMLPClassifier",
    "_ensemble": "RestartEnsemble",
    "_regressor": "BayesianMLPRegressor",
    "_search": "EvidenceSearch",
    "bases._conjunctions": "Conjunctions",
    "bases._families": "Fourier Hermite Legendre Polynomial Spline",
    "bases._radial": "Radial",
    "completion._completer": "MissingValueCompleter",
    "likelihoods._additive": "AdditiveNoise",
    "likelihoods._gaussian": "Gaussian",
    "likelihoods._heavy_tailed": "Laplace StudentT",
    "likelihoods._heteroscedastic": "Heteroscedastic",
    "priors._entropic": "Entropic",
    "priors._hyperpriors": "HalfCauchy LogUniform",
    "priors._independent": "IndependentPrior WeightElimination",
    "priors._integrated": "IntegratedScale",
    "priors._smoothness": "Smoothness",
    "priors._weight_decay": "WeightDecay",
}

_CURVATURE = "log_determinant diagonal inverse_diagonal"
_FEATURES = "layout domain is_continuous"
_NOISE = "variance variance_range mean_over_mode"
# The private classes, each with its tag in format 2 and its fields.
_PRIVATE = {
    "_architectures._Transformed": ("transformer features", f"{_FEATURES} fitted"),
    "_curvature.blocks.Diagonal": ("diagonal block", "sizes"),
    "_curvature.blocks.Kronecker": ("kronecker block", "sizes input_axes unit_axes"),
    "_curvature.blocks.PerUnit": ("per-unit block", "matrices diagonal"),
    "_curvature.dual.DualCurvature": ("dual curvature", f"prior_std whitened mixing {_CURVATURE}"),
    "_curvature.layerwise.LayerwiseCurvature": (
        "layerwise curvature",
        f"shapes parts {_CURVATURE}",
    ),
    "_curvature.layerwise._Part": ("layer part", "layer units prior_std block"),
    "_curvature.weight_space.WeightSpaceCurvature": (
        "weight space curvature",
        f"root full_root {_CURVATURE}",
    ),
    "_encoding.Encoding": ("encoding", "schema column level scaling kind ranks ramps"),
    "_inference.checkpoint.Checkpoint": (
        "checkpoint",
        "network weights precisions likelihood effective_n_params",
    ),
    "_inference.posterior.GaussianPosterior": (
        "gaussian posterior",
        "network weights curvature features reference",
    ),
    "_inference.predictive.Exponentiated": ("positives", ""),  # these two were saved as classes
    "_inference.predictive.NoisyFunction": ("reals", ""),
    "_inference.widths.Widths": ("calibration", "function_scale noise_scales noise_weights"),
    "_intake.Intake": ("input pipeline", "encoding model"),
    "_knots.Ramps": ("ramps", "knots offsets scale"),
    "_knots.Ranks": ("ranks", "knots scores outer_slope"),
    "_layouts.InputLayout": (
        "input layout",
        "names block column typical_variance initial_gain column_names",
    ),
    "_networks.activations.Cosine": ("cosine units", ""),
    "_networks.activations.Exponential": ("exponential units", ""),
    "_networks.activations.Gaussian": ("gaussian units", ""),
    "_networks.activations.Identity": ("identity units", ""),
    "_networks.activations.Logistic": ("logistic units", ""),
    "_networks.activations.Mixed": ("mixed units", "choices choice"),
    "_networks.activations.Relu": ("relu units", ""),
    "_networks.activations.Sine": ("sine units", ""),
    "_networks.activations.SmoothRelu": ("smooth_relu units", ""),
    "_networks.activations.Tanh": ("tanh units", ""),
    "_networks.mlp.MLP": ("network", "sizes activations is_direct n_noise_outputs kept"),
    "_scaling.Scaling": ("scaling", "offset scale"),
    "_tables.schema.Schema": ("schema", "names levels empty"),
    "bases._conjunctions._Literals": ("conjunction features", f"{_FEATURES} terms"),
    "bases._features.Design": ("design", "features mixing layout"),
    "bases._products.Products": ("product features", f"{_FEATURES} basis terms"),
    "bases._radial._Bumps": ("radial features", f"{_FEATURES} centres widths"),
    "completion._clusters.Clusters": ("clusters", "embedding shares gaussians"),
    "completion._embedding.Embedding": (
        "embedding",
        "typical categorical frequencies numeric spread",
    ),
    "completion._gaussians.Gaussians": ("gaussians", "means covariances"),
    "completion._input_model.InputModel": ("input model", "embedding clusters uniforms"),
    "likelihoods._additive.AdditiveLikelihood": ("additive likelihood", f"{_NOISE} family shape"),
    "likelihoods._categorical.Categorical": (
        "categorical likelihood",
        "nodes node_weights covariance_scale calibrates is_normalized logit_scale",
    ),
    "likelihoods._gaussian.GaussianLikelihood": ("gaussian likelihood", _NOISE),
    "likelihoods._heteroscedastic.VaryingNoise": (
        "heteroscedastic likelihood",
        "constant floor is_cautious is_coarse",
    ),
    "likelihoods._shapes.Shape": ("noise shape", "information log_weights shifts variances"),
}
# Cached values, which were saved if they happened to have been computed.
_CACHED = {
    "encoding": ("input_columns", "_numbers", "_positions"),
    "network": ("shapes",),
    "noise shape": ("variance", "_excess_over_bound"),
}
# The fields that format 1 lacked, at the values under which its models answer as they did.
_ADDED: dict[str, dict[str, Any]] = {
    "encoding": {"cycles": {}, "squashes": {}, "lookups": {}, "directions": {}},
    "categorical likelihood": {"is_pinned": False, "ignores_variance": False},
    "heteroscedastic likelihood": {"most_rise": None},
    "input model": {"bounds": None},
    "input pipeline": {"region": None, "groups": None, "group_codes": None},
    "network": {"n_levels": (), "n_factors": 0, "directions": None},
    "schema": {"ordered": (), "clocks": {}, "ranges": None},
}


class _Record:
    """Receives the fields of a private object."""

    tag: ClassVar[str]
    field_names: ClassVar[list[str]]


def install_stand_ins() -> None:
    """Let pickle, joblib and skops import the modules that format 1 names."""

    def module(name: str) -> dict[str, Any]:
        address = f"skbayesbp.{name}"
        return vars(sys.modules.setdefault(address, ModuleType(address)))

    module("_persistence")["FormatStamp"] = FormatStamp
    for package in ("_curvature", "_networks", "_tables"):  # which an import looks for first
        module(package)
    for name in _PUBLIC:
        module(name)["__getattr__"] = partial(_public_class, name)
    for address, (tag, names) in _PRIVATE.items():
        name, _, cls = address.rpartition(".")
        module(name)[cls] = type(cls, (_Record,), {"tag": tag, "field_names": names.split()})


def _public_class(module: str, name: str) -> Any:
    if name not in _PUBLIC[module].split():
        raise AttributeError(f"module 'skbayesbp.{module}' has no attribute {name!r}")
    return getattr(import_module(f"skbayesbp.{module}".rpartition(".")[0]), name)


def read(state: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's attributes, given those that it had in format 1."""
    old = {name: _data(value) for name, value in state.items() if name != "_format"}
    if "hidden_layer_sizes" in old:
        old |= {"solver": "lbfgs", "kernel": None, "monotonic_cst": None}
    if "curvature" in old:
        old["inference"] = "laplace"
    if "weighting" in old:
        old["cv"] = None
    if "noise_scale_" in old:
        old["masses_"] = np.zeros(0)
    if "best_params_" in old:
        old |= {"family_params_": None, "family_reason_": None}
    if "_posterior" in old:
        old |= {"group_stds_": {}, "r_hat_": np.nan, "effective_sample_size_": np.nan}
        old["_model"] = _network(old)
    elif "_correction" in old:
        old["_model"] = {TAG: "pool", "scores": _scores(old), "calibration": _calibration(old)}
        old["_model"]["labels"] = None
    return old


def _data(value: Any) -> Any:
    if isinstance(value, _Record):
        cached = _CACHED.get(value.tag, ())
        found = {name: each for name, each in vars(value).items() if name not in cached}
        check_fields(value.tag, found, value.field_names)
        if value.tag == "network":
            found["skips"] = ((0, len(found["sizes"]) - 1),) if found.pop("is_direct") else ()
        return {TAG: value.tag} | _data(found | _ADDED.get(value.tag, {}))
    if type(value) is dict:
        return {key: _data(each) for key, each in value.items()}
    return type(value)(map(_data, value)) if type(value) in (list, tuple) else value


def _network(old: dict[str, Any]) -> dict[str, Any]:
    if "_family" in old:
        target = {TAG: old.pop("_family").tag, "scaling": old.pop("_target_scaling")}
        target["has_exposure"] = False
        old |= {"masses_": np.zeros(0), "dispersion_": old.get("noise_std_", 0.0) * np.nan}
    else:
        target = {TAG: "classes", "labels": old["classes_"], "base_rates": None}
        old |= {"class_order_": None, "thresholds_": None}
    predictor = {
        "inputs": old.pop("_intake"),
        "posterior": old.pop("_posterior"),
        "likelihood": old.pop("_likelihood"),
        "target": target,
        "calibration": {
            TAG: "calibration",
            "function_scale": 1.0,
            "noise_scales": (1.0,),
            "noise_weights": (1.0,),
            "logit_scale": 1.0,
        },
    }
    if "_checkpoint" not in old:  # a callback saved it in the middle of a fit
        return {TAG: "predictor", **predictor}
    return {
        TAG: "fitted model",
        **predictor,
        "scores": _scores(old),
        "checkpoint": old.pop("_checkpoint"),
        "prior_precision": old.pop("_prior_diagonal"),
        "n_distinct_rows": old.pop("_n_distinct_rows"),
        "n_rounds": old.pop("_n_rounds_played"),
        "other_count": 0.0,
        "concerns": old.pop("_concerns"),
    }


def _scores(old: dict[str, Any]) -> dict[str, Any]:
    del old["_optimism"]  # only a pool that was being fitted ever read it
    return {
        TAG: "row scores",
        "log_density": old.pop("_held_out_log_density"),
        "counts": old.pop("_row_counts"),
        "is_normalized": old.pop("_is_normalized"),
        "check": None,
    }


def _calibration(old: dict[str, Any]) -> dict[str, Any]:
    """A pool's correction was None, a regressor's `Widths`, or a classifier's logit scale."""
    correction = old.pop("_correction")
    if isinstance(correction, dict):
        return correction | {"logit_scale": 1.0}
    unchanged = {"function_scale": 1.0, "noise_scales": (1.0,), "noise_weights": (1.0,)}
    return {TAG: "calibration", **unchanged, "logit_scale": correction or 1.0}
