"""Counts, which the likelihood explains as they are."""

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Targets
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.scaling import Scaling
from skbayesbp._parts.likelihoods.poisson import PoissonLikelihood
from skbayesbp._targets.base import EncodedTargets
from skbayesbp._targets.numbers import NumericSettings, NumericTarget
from skbayesbp.distributions._law import OutputLaw

# At this ratio of the errors' variance to the Poisson's, a 90% interval covers about 82%.
_OVERDISPERSED = 1.5


class Counts(NumericTarget):
    @classmethod
    def encode(
        cls,
        settings: NumericSettings,
        merged: MergedRows,
        y: Floats,
        y_std: Floats,
        last: tuple[NumericTarget, Checkpoint] | None,
    ) -> EncodedTargets:
        if (is_bad := (y < 0) | (y != np.floor(y))).any():
            raise ValueError(
                f"noise='poisson' needs counts, 0, 1, 2 and so on, but y holds {y[is_bad][0]}. "
                "For rates or amounts, use another noise, perhaps with target_transform='log'."
            )
        if y_std.any():
            raise ValueError("Counts have no measurement errors. Leave y_std=None.")
        # Outputs of zero mean the typical rate. With no events at all, half of one stands in.
        typical = np.maximum(merged.counts @ y, 0.5) / merged.counts.sum()
        scaling = Scaling(np.log(typical) * settings.standardize, np.ones(y.shape[1]))
        return EncodedTargets(
            cls(scaling),
            merged,
            Targets(y, merged.counts[:, None]),
            PoissonLikelihood(scaling.offset),
            output_change=None if last is None else last[0].scaling.map_to(scaling),
        )

    def in_users_units(self, law: OutputLaw) -> OutputLaw:
        return law

    def caveats(self, minimum: Minimum) -> list[str]:
        """Compare the errors with the Poisson's variance, by Pearson's statistic."""
        mean, _, targets = minimum.output_moments()
        rates = np.exp(mean + self.scaling.offset)
        pearson = float(np.sum(targets.counts * (targets.values - rates) ** 2 / rates))
        freedom = targets.counts.sum() * mean.shape[1] - minimum.effective_n_params
        if not 0 < _OVERDISPERSED * freedom < pearson:
            return []
        return [
            f"The counts vary {pearson / freedom:.1f} times as much as Poisson counts would, so "
            "the intervals are too narrow. Check them on held-out rows, or use "
            "noise='heteroscedastic'."
        ]
