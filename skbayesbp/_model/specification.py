"""The parameters that all four estimators have, and their checks."""

from numbers import Integral

from numpy.typing import ArrayLike
from sklearn import utils

from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import check_compatible
from skbayesbp._core.devices import reference_on
from skbayesbp._core.validation import (
    Seed,
    check_flag,
    check_magnitudes,
    check_option,
    check_positive,
)
from skbayesbp._estimators.saved import VersionedEstimator
from skbayesbp._inference.pruning import TARGETS
from skbayesbp._inference.pruning_tests import TESTS
from skbayesbp._inputs.pipeline import Completer
from skbayesbp._inputs.tables import CategoricalFeatures
from skbayesbp._model.curvature_choice import CURVATURES
from skbayesbp._parts.curvature import LAYERWISE
from skbayesbp._parts.priors.family import PriorFamily
from skbayesbp._parts.priors.resolve import resolve_prior


class SharedParameters(VersionedEstimator):
    prior: str | PriorFamily
    prior_precision: ArrayLike | None
    prior_strength_init: float
    curvature: str
    prune: str | None
    prune_by: str
    prune_confidence: float
    completer: Completer
    missing_indicators: bool
    redraw_completions: bool
    categorical_features: CategoricalFeatures
    standardize: bool
    max_iter: int
    tol: float
    warm_start: bool
    device: str
    random_state: Seed
    verbose: int

    def __sklearn_tags__(self) -> utils.Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.completer is not None
        return tags

    def _check_parameters(self) -> None:
        for name in ("prior_strength_init", "tol"):
            check_positive(getattr(self, name), name)
        for name in ("missing_indicators", "redraw_completions", "standardize", "warm_start"):
            check_flag(getattr(self, name), name)
        check_option(self.curvature, "curvature", CURVATURES)
        check_option(self.prune, "prune", (None, *TESTS))
        check_option(self.prune_by, "prune_by", TARGETS)
        check_positive(self.prune_confidence, "prune_confidence", below=1)
        utils.check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        utils.check_scalar(self.verbose, "verbose", Integral, min_val=0)
        reference_on(self.device)
        check_compatible(self._traits())

    def _traits(self) -> set[str]:
        """Return the names by which the table of compatible parts knows this model."""
        fixed = self._fixed_precision
        traits = {
            "the exact Hessian": self.curvature == "exact",
            "a layerwise curvature": self.curvature in LAYERWISE,
            "pruning": self.prune is not None,
            "a fixed prior_precision": fixed is not None,
            "a prior_precision for each group": fixed is not None and fixed.size > 1,
        }
        return resolve_prior(self.prior)._traits | {name for name, has in traits.items() if has}

    @property
    def _fixed_precision(self) -> Floats | None:
        if self.prior_precision is None:
            return None
        return check_magnitudes(self.prior_precision, "prior_precision", allow_zero=False).ravel()
