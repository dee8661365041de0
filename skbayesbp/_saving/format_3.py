"""Format 3: each of our values is a dict of its fields, under a tag that names no class.

Numbers, text, arrays, estimators and the user's own objects are left to pickle, joblib or skops.
"""

from collections.abc import Collection
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from skbayesbp import bases, inference, likelihoods, priors
from skbayesbp._core.layouts import InputLayout
from skbayesbp._core.lookup import Levels
from skbayesbp._families.additive import AdditiveLikelihood
from skbayesbp._families.beta import Shares
from skbayesbp._families.calibration import Calibration
from skbayesbp._families.categorical import Categorical
from skbayesbp._families.classes import Classes
from skbayesbp._families.dispersed import DispersedLikelihood
from skbayesbp._families.gamma import Amounts
from skbayesbp._families.gaussian import GaussianLikelihood
from skbayesbp._families.heaped import Heaped
from skbayesbp._families.linked import LinkedFamily
from skbayesbp._families.ordinal import Ordinal
from skbayesbp._families.poisson import Counts, PoissonDensity, PoissonLikelihood
from skbayesbp._families.reals import Positives, Reals
from skbayesbp._families.shapes import Normal, Shape, ShapedDensity
from skbayesbp._families.switching import SwitchedLikelihood
from skbayesbp._families.variation import Variation
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._inputs.completion.clusters import Clusters
from skbayesbp._inputs.completion.embedding import Embedding
from skbayesbp._inputs.completion.gaussians import Gaussians
from skbayesbp._inputs.completion.input_model import InputModel
from skbayesbp._inputs.cycles import Cycles
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._inputs.group_slopes import Slope
from skbayesbp._inputs.groups import Grouping, Groups
from skbayesbp._inputs.knots import Ramps, Ranks
from skbayesbp._inputs.pipeline import FilledPipeline, InputPipeline
from skbayesbp._inputs.region import Region
from skbayesbp._inputs.scaling import Scaling, Squash
from skbayesbp._inputs.tables.ranges import Ranges
from skbayesbp._inputs.tables.schema import Schema
from skbayesbp._inputs.tables.times import Clock
from skbayesbp._model.fit_check import FitCheck
from skbayesbp._model.fitted import FittedModel, Predictor, RowScores, SampledModel, ScoredModel
from skbayesbp._model.sketch import Sketch
from skbayesbp._model.skill import Skill
from skbayesbp._pooling.pool import FittedPool
from skbayesbp._pooling.sets import HeldOutLabels
from skbayesbp._posteriors.bagged import BaggedPosterior
from skbayesbp._posteriors.gaussian import GaussianPosterior
from skbayesbp._posteriors.kernel import KernelLayout, KernelPosterior
from skbayesbp._posteriors.local_scale import LocalScale
from skbayesbp._posteriors.partition import Partition
from skbayesbp._posteriors.sampled import SampledPosterior
from skbayesbp._posteriors.student import StudentPosterior
from skbayesbp._saving import packing
from skbayesbp._saving.format_2_kernels import LocallyScaledPosterior, RegionalKernel, RoughKernel
from skbayesbp._saving.format_2_noise import SigmoidNoise
from skbayesbp._solvers.blocks import Diagonal, Kronecker, PerUnit
from skbayesbp._solvers.dual import DualCurvature
from skbayesbp._solvers.effects import EffectsCurvature
from skbayesbp._solvers.layerwise import LayerPart, LayerwiseCurvature
from skbayesbp._solvers.weight_space import WeightSpaceCurvature
from skbayesbp._terms.bases.conjunctions import Literals
from skbayesbp._terms.bases.features import Design
from skbayesbp._terms.bases.products import Products
from skbayesbp._terms.bases.radial import Bumps
from skbayesbp._terms.bases.transformer import TransformerFeatures
from skbayesbp._terms.kernel import Kernel, KernelFeatures
from skbayesbp._terms.networks.activations import ACTIVATIONS, Mixed
from skbayesbp._terms.networks.mlp import MLP
from skbayesbp._terms.networks.wide import WideNetworks
from skbayesbp.likelihoods import _NOISES

TAG = "__skbayesbp__"
ABSENT = {TAG: "absent"}  # in place of an attribute that an estimator does not have

_DISPERSED = "dispersion dispersion_range density base variation"
_NOISE = f"{_DISPERSED} mean_over_mode is_coupled correlation"
# Each tag has a class, and its saved fields. If a field is renamed, write "saved_name=new_name".
_PARTS: dict[str, tuple[type, str]] = {
    "fitted model": (
        FittedModel,
        "inputs posterior likelihood target calibration scores n_distinct_rows concerns "
        "checkpoint prior_precision n_rounds other_count sketch score_root",
    ),
    "sampled model": (
        SampledModel,
        "inputs posterior likelihood target calibration scores n_distinct_rows concerns "
        "checkpoint prior_precision n_rounds other_count sketch score_root draws constants",
    ),
    "scored model": (
        ScoredModel,
        "inputs posterior likelihood target calibration scores n_distinct_rows concerns",
    ),
    "predictor": (Predictor, "inputs posterior likelihood target calibration"),
    "row scores": (RowScores, "log_density counts is_normalized check skill"),
    "skill": (Skill, "n_rows squared_errors lags coverage of_classes"),
    "fit check": (FitCheck, "observed predicted standard_error size is_tied advice"),
    "sketch": (Sketch, "models counts ends is_whole widths"),
    "checkpoint": (Checkpoint, "network weights precisions likelihood effective_n_params"),
    "pool": (FittedPool, "scores calibration labels network"),
    "held-out labels": (HeldOutLabels, "log_proba classes counts"),
    "groups": (Groups, "groupings slopes"),
    "grouping": (Grouping, "name levels n_effects"),
    "group slope": (Slope, "input pivot scale knots"),
    "calibration": (Calibration, "function_scale noise_scales noise_weights logit_scale"),
    "input pipeline": (InputPipeline, "encoding model region groups group_codes"),
    "filled pipeline": (FilledPipeline, "encoding model region groups group_codes"),
    "schema": (Schema, "names levels empty ordered clocks ranges"),
    "clock": (Clock, "kind zone day_first seen"),
    "ranges": (Ranges, "ordinary fences limits"),
    "region": (Region, "embedding mean axes stds centres quantiles radius"),
    "cycles": (Cycles, "names harmonics frequencies amplitudes"),
    "squash": (Squash, "low high unit"),
    "encoding": (
        Encoding,
        "schema column level scaling kind ranks ramps cycles squashes lookups directions",
    ),
    "scaling": (Scaling, "offset scale"),
    "ranks": (Ranks, "knots scores outer_slope"),
    "ramps": (Ramps, "knots offsets scale"),
    "input model": (InputModel, "embedding clusters uniforms bounds"),
    "embedding": (Embedding, "typical categorical frequencies numeric spread"),
    "clusters": (Clusters, "embedding shares gaussians"),
    "gaussians": (Gaussians, "means covariances"),
    "reals": (Reals, "scaling has_exposure log_cells"),
    "positives": (Positives, "scaling has_exposure log_cells"),
    "counts": (Counts, "scaling has_exposure log_cells"),
    "amounts": (Amounts, "scaling has_exposure log_cells"),
    "shares": (Shares, "scaling has_exposure log_cells"),
    "heaped": (Heaped, "scaling has_exposure log_cells inner values origin sign"),
    "classes": (Classes, "labels base_rates"),
    "dispersed likelihood": (DispersedLikelihood, _DISPERSED),
    "poisson likelihood": (PoissonLikelihood, _DISPERSED),
    "gaussian likelihood": (GaussianLikelihood, _NOISE),
    "additive likelihood": (AdditiveLikelihood, _NOISE),
    "heteroscedastic likelihood": (SigmoidNoise, f"{_NOISE} is_cautious is_coarse"),
    "switched likelihood": (SwitchedLikelihood, "inner base modes"),
    "variation": (Variation, "most_fall most_rise n_nodes surprise"),
    "normal density": (Normal, ""),
    "poisson density": (PoissonDensity, ""),
    "shaped density": (ShapedDensity, "family shape"),
    "noise shape": (Shape, "information log_weights shifts variances"),
    "ordinal likelihood": (
        Ordinal,
        "nodes node_weights covariance_scale calibrates is_normalized logit_scale is_pinned "
        "ignores_variance ranks log_gaps anchor",
    ),
    "categorical likelihood": (
        Categorical,
        "nodes node_weights covariance_scale calibrates is_normalized logit_scale is_pinned "
        "ignores_variance",
    ),
    "gaussian posterior": (GaussianPosterior, "network weights curvature features reference"),
    "sampled posterior": (SampledPosterior, "network weights level_variances features"),
    "kernel posterior": (
        RegionalKernel,
        "kernel partition sites regions nuggets site_variance coefficients intercepts "
        "variance_scales",
    ),
    "kernel": (Kernel, "features levels rates powers variances level_variances constant mixing"),
    "kernel features": (KernelFeatures, "n_inputs sources ends scaling"),
    "kernel layout": (KernelLayout, "partition inducing shared_slots homes is_dropped"),
    "process": (
        KernelPosterior,
        "kernel layout inputs site_variances offsets coefficients shared_roots shared_weights "
        "left_out local_scale",
    ),
    "local scale": (LocalScale, "variation usual"),
    "student": (
        StudentPosterior,
        "kernel box network scaling squared_errors straight_weights level_weights "
        "level_shares roots reach local_scale",
    ),
    "levels": (Levels, "sizes n_factors"),
    "locally scaled posterior": (LocallyScaledPosterior, "plain error_sizes exponents noise_stds"),
    "rough kernel": (RoughKernel, "rates is_absolute power constant"),
    "partition": (Partition, "normals offsets"),
    "bagged posterior": (BaggedPosterior, "networks roots new_level_stds n_mean_outputs"),
    "wide networks": (WideNetworks, "numbers n_levels activations arrays"),
    "network": (MLP, "sizes activations skips n_noise_outputs kept n_levels n_factors directions"),
    "mixed units": (Mixed, "choices choice"),
    "weight space curvature": (
        WeightSpaceCurvature,
        "root log_determinant diagonal inverse_diagonal full_root",
    ),
    "dual curvature": (
        DualCurvature,
        "prior_std whitened mixing log_determinant diagonal inverse_diagonal",
    ),
    "layerwise curvature": (
        LayerwiseCurvature,
        "shapes parts log_determinant diagonal inverse_diagonal",
    ),
    "effects curvature": (
        EffectsCurvature,
        "layers coupling places roots new_variances log_determinant diagonal inverse_diagonal "
        "shared spread",
    ),
    "layer part": (LayerPart, "layer units prior_std block"),
    "diagonal block": (Diagonal, "sizes"),
    "kronecker block": (Kronecker, "sizes input_axes unit_axes"),
    "per-unit block": (PerUnit, "matrices diagonal"),
    "design": (Design, "features mixing layout"),
    "input layout": (InputLayout, "names block column typical_variance initial_gain column_names"),
    "product features": (Products, "layout domain is_continuous basis terms"),
    "conjunction features": (Literals, "layout domain is_continuous terms"),
    "radial features": (Bumps, "layout domain is_continuous centres widths"),
    "transformer features": (TransformerFeatures, "layout domain is_continuous fitted"),
    **{f"{name} units": (type(each), "") for name, each in ACTIVATIONS.items()},
    **{
        f"{name.replace('_', ' ')} density": (type(each._density), "")
        for name, each in _NOISES.items()
        if isinstance(each, LinkedFamily) and not isinstance(each, likelihoods.Hurdle)
    },
    # Parameters go by their public names, which never change.
    **{
        f"{module.__name__.removeprefix('skbayesbp.')}.{name}": (
            cls,
            " ".join(each.name for each in fields(cls)),
        )
        for module in (bases, inference, likelihoods, priors)
        for name in module.__all__
        if is_dataclass(cls := getattr(module, name)) and isinstance(cls, type)
    },
}
CLASSES = {tag: cls for tag, (cls, _) in _PARTS.items()}
_TAGS = {cls: tag for tag, cls in CLASSES.items()}


def is_absent(data: Any) -> bool:
    return type(data) is dict and data.keys() == ABSENT.keys() and data == ABSENT


def to_data(value: Any) -> Any:
    if (kind := type(value)) is DualCurvature:  # one of an earlier format holds its rows
        value = value.without_rows()
    if kind in _TAGS:
        return {TAG: _TAGS[kind]} | {
            saved: to_data(getattr(value, name))
            for saved, name in attributes_of(_TAGS[kind]).items()
        }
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
    check_fields(tag, values, names := attributes_of(tag))
    value: Any = object.__new__(CLASSES[tag])
    vars(value).update({names[saved]: each for saved, each in values.items()})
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


def attributes_of(tag: str) -> dict[str, str]:
    """Return the attribute that each saved field is. Cached values are computed again."""
    return {each.split("=")[0]: each.split("=")[-1] for each in _PARTS[tag][1].split()}
