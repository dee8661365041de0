"""Format 3: each of our values is a dict of its fields, under a tag that names no class.

Numbers, text, arrays, estimators and the user's own objects are left to pickle, joblib or skops.
"""

from collections.abc import Collection
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from skbayesbp import bases, inference, likelihoods, priors
from skbayesbp._core.layouts import InputLayout
from skbayesbp._families import (
    additive,
    categorical,
    dispersed,
    gaussian,
    heteroscedastic,
    masses,
    mixture,
    ordinal,
    shaped_density,
    shapes,
)
from skbayesbp._families.calibration import Calibration
from skbayesbp._families.poisson import PoissonLikelihood
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._inputs import cycles, encoding, knots, pipeline, region, scaling, tables
from skbayesbp._inputs.completion import clusters, embedding, gaussians, input_model
from skbayesbp._inputs.group_slopes import Slope
from skbayesbp._inputs.groups import Groups
from skbayesbp._inputs.tables import ranges, times
from skbayesbp._model import fitted
from skbayesbp._model.fit_check import FitCheck
from skbayesbp._model.sketch import Sketch
from skbayesbp._pooling.pool import FittedPool
from skbayesbp._pooling.sets import HeldOutLabels
from skbayesbp._posteriors.bagged import BaggedPosterior
from skbayesbp._posteriors.gaussian import GaussianPosterior
from skbayesbp._posteriors.kernel import KernelPosterior
from skbayesbp._posteriors.local_scale import LocallyScaledPosterior
from skbayesbp._posteriors.partition import Partition
from skbayesbp._posteriors.sampled import SampledPosterior
from skbayesbp._saving import packing
from skbayesbp._solvers import blocks, dual, effects, layerwise, weight_space
from skbayesbp._targets import bounded, classes, heaped, numbers
from skbayesbp._terms import networks
from skbayesbp._terms.bases import conjunctions, features, products, radial, transformer
from skbayesbp._terms.kernel import RoughKernel
from skbayesbp._terms.networks.wide import WideNetworks
from skbayesbp.distributions import _densities

TAG = "__skbayesbp__"
ABSENT = {TAG: "absent"}  # in place of an attribute that an estimator does not have

CLASSES: dict[str, type] = {
    "fitted model": fitted.FittedModel,
    "sampled model": fitted.SampledModel,
    "scored model": fitted.ScoredModel,
    "predictor": fitted.Predictor,
    "row scores": fitted.RowScores,
    "fit check": FitCheck,
    "sketch": Sketch,
    "checkpoint": Checkpoint,
    "pool": FittedPool,
    "held-out labels": HeldOutLabels,
    "groups": Groups,
    "group slope": Slope,
    "calibration": Calibration,
    "input pipeline": pipeline.InputPipeline,
    "filled pipeline": pipeline.FilledPipeline,
    "schema": tables.Schema,
    "clock": times.Clock,
    "ranges": ranges.Ranges,
    "region": region.Region,
    "cycles": cycles.Cycles,
    "squash": scaling.Squash,
    "encoding": encoding.Encoding,
    "scaling": scaling.Scaling,
    "ranks": knots.Ranks,
    "ramps": knots.Ramps,
    "input model": input_model.InputModel,
    "embedding": embedding.Embedding,
    "clusters": clusters.Clusters,
    "gaussians": gaussians.Gaussians,
    "reals": numbers.Reals,
    "positives": numbers.Positives,
    "counts": bounded.Counts,
    "amounts": bounded.Amounts,
    "shares": bounded.Shares,
    "heaped": heaped.Heaped,
    "classes": classes.Classes,
    "gaussian likelihood": gaussian.GaussianLikelihood,
    "additive likelihood": additive.AdditiveLikelihood,
    "noise shape": shapes.Shape,
    "heteroscedastic likelihood": heteroscedastic.VaryingNoise,
    "poisson likelihood": PoissonLikelihood,
    "dispersed likelihood": dispersed.DispersedLikelihood,
    "mixture likelihood": mixture.MixtureLikelihood,
    "masses likelihood": masses.MassesLikelihood,
    "shaped density": shaped_density.ShapedDensity,
    "gamma density": _densities.GammaDensity,
    "negative binomial density": _densities.NegativeBinomialDensity,
    "beta density": _densities.BetaDensity,
    "ordinal likelihood": ordinal.Ordinal,
    "categorical likelihood": categorical.Categorical,
    "gaussian posterior": GaussianPosterior,
    "sampled posterior": SampledPosterior,
    "kernel posterior": KernelPosterior,
    "locally scaled posterior": LocallyScaledPosterior,
    "rough kernel": RoughKernel,
    "partition": Partition,
    "bagged posterior": BaggedPosterior,
    "wide networks": WideNetworks,
    "network": networks.MLP,
    "mixed units": networks.activations.Mixed,
    **{f"{name} units": type(each) for name, each in networks.ACTIVATIONS.items()},
    "weight space curvature": weight_space.WeightSpaceCurvature,
    "dual curvature": dual.DualCurvature,
    "layerwise curvature": layerwise.LayerwiseCurvature,
    "effects curvature": effects.EffectsCurvature,
    "layer part": layerwise.LayerPart,
    "diagonal block": blocks.Diagonal,
    "kronecker block": blocks.Kronecker,
    "per-unit block": blocks.PerUnit,
    "design": features.Design,
    "input layout": InputLayout,
    "product features": products.Products,
    "conjunction features": conjunctions.Literals,
    "radial features": radial.Bumps,
    "transformer features": transformer.TransformerFeatures,
    # Parameters go by their public names, which never change.
    **{
        f"{module.__name__.removeprefix('skbayesbp.')}.{name}": getattr(module, name)
        for module in (bases, inference, likelihoods, priors)
        for name in module.__all__
        if is_dataclass(getattr(module, name))
    },
}
_TAGS = {cls: tag for tag, cls in CLASSES.items()}


def is_absent(data: Any) -> bool:
    return type(data) is dict and data.keys() == ABSENT.keys() and data == ABSENT


def to_data(value: Any) -> Any:
    if (kind := type(value)) is dual.DualCurvature:  # one of an earlier format holds its rows
        value = value.without_rows()
    if kind in _TAGS:
        return {TAG: _TAGS[kind]} | {name: to_data(getattr(value, name)) for name in _fields(kind)}
    if kind is dict:
        return {key: to_data(each) for key, each in value.items()}
    if kind in (list, tuple):
        return kind(map(to_data, value))
    if kind is np.ndarray and value.dtype == object and value.ndim == 1:
        return {TAG: "objects", "items": to_data(list(value))}
    if kind is np.ndarray and (parts := packing.packed(value)):
        return {TAG: "packed"} | parts
    if kind.__module__.startswith("skbayesbp._"):
        raise TypeError(f"{kind.__name__} has no tag in the format that models are saved in.")
    return value


def from_data(data: Any) -> Any:
    if type(data) in (list, tuple):
        return type(data)(map(from_data, data))
    if type(data) is not dict:
        return data
    values = {key: from_data(each) for key, each in data.items()}
    if (tag := values.pop(TAG, None)) is None:
        return values
    if tag == "objects":
        check_fields(tag, values, ["items"])
        return np.fromiter(values["items"], dtype=object)
    if tag == "packed":
        check_fields(tag, values, packing.FIELDS)
        return packing.unpacked(**values)
    if tag not in CLASSES:
        raise ValueError(f"The saved model holds an unknown part, {tag!r}. {_ADVICE}")
    check_fields(tag, values, _fields(CLASSES[tag]))
    value: Any = object.__new__(CLASSES[tag])
    vars(value).update(values)
    return value


_ADVICE = "It is damaged, or was saved by a version of skbayesbp that was never released."


def check_fields(what: str, found: Collection[str], expected: Collection[str]) -> None:
    """A default in place of a missing field would change predictions in silence."""
    missing, unknown = set(expected) - set(found), set(found) - set(expected)
    if missing or unknown:
        raise ValueError(
            f"The saved {what} lacks the fields {sorted(missing)}, and has the unknown fields "
            f"{sorted(unknown)}. {_ADVICE}"
        )


def _fields(cls: type) -> list[str]:
    """Cached values are not among them, and are computed again."""
    if is_dataclass(cls):
        return [field.name for field in fields(cls)]
    return list(getattr(cls, "array_names", ()))
