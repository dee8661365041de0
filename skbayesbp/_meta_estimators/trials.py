"""Turn the settings that a search wants to try into fitted candidates, within the user's own."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone

from skbayesbp._estimators.parameters import specification_of
from skbayesbp._estimators.saved import own_defaults
from skbayesbp._meta_estimators.candidates import Candidate, fit_candidates
from skbayesbp._meta_estimators.fitting import Fitter
from skbayesbp._meta_estimators.wrappers import layers, network_of
from skbayesbp._model.validation import HeldOutRows

Settings = dict[str, Any]
# Without one of these, a candidate would be another kind of model, and is not tried.
_ESSENTIAL = ("kernel", "solver", "noise", "target_transform", "output", "inference")
_OVERRIDING = ("hidden_layer_sizes", "output", "inference")


@dataclass
class Trials:
    """The candidates so far. Parameters that the user has set stay as they are."""

    estimator: Any
    fitter: Fitter
    seed: int
    candidates: list[Candidate] = field(default_factory=list)
    common: Settings = field(default_factory=dict)  # to all further ones

    @property
    def network(self) -> Any:
        return network_of(self.estimator)

    def fit(self, settings: Sequence[Settings], label: str) -> list[Candidate]:
        """Fit any that are new, and return all those that are allowed and could be fitted."""
        wanted = []
        for params in (
            self.prefixed(own) for own in map(self.allowed, settings) if own is not None
        ):
            if not any(params == each.params for each in self.candidates):
                self.candidates.append(Candidate.of(self.estimator, params))
            wanted.append(next(each for each in self.candidates if params == each.params))
        fit_candidates(wanted, 1, self.fitter, self.seed, label)
        return [each for each in dict.fromkeys(wanted) if each.fits]

    def prefixed(self, settings: Settings) -> Settings:
        *_, (prefix, _) = layers(self.estimator)
        return {prefix + name: value for name, value in settings.items()}

    def allowed(self, settings: Settings) -> Settings | None:
        """Leave out what the user has set, or has ruled out. Chains are too slow to try widely."""
        network, defaults = self.network, own_defaults(type(self.network))
        kept = {} if network.inference == "laplace" else {"inference": "laplace"}
        for name, value in sorted(
            (settings | self.common).items(), key=lambda pair: pair[0] not in _ESSENTIAL
        ):
            is_free = name in defaults and (
                name in _OVERRIDING or getattr(network, name) == defaults[name]
            )
            is_free &= name != "prior" or network.prior_precision is None
            if is_free and _is_valid(clone(network).set_params(**kept | {name: value})):
                kept[name] = value
            elif name in _ESSENTIAL:
                return None
        return kept

    def on_rows(self, held_out: HeldOutRows, most: int) -> "Trials":
        """Return trials on a sample of those rows, or these if the rows are few."""
        if len(held_out.rows) <= most or (self.fitter.folds and self.fitter.folds.splits):
            return self
        weights = np.zeros(len(self.candidates[0].best_fit.member.scores.counts))
        weights[held_out.rows[:most]] = held_out.counts[:most]
        fitter = copy(self.fitter)
        fitter.fit_params = fitter.fit_params | {"sample_weight": weights}
        return Trials(self.estimator, fitter, self.seed, common=self.common)


def _is_valid(network: Any) -> bool:
    try:
        specification_of(network)
    except ValueError:
        return False
    return True
