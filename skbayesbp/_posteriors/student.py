"""A network that stands in for a kernel's posterior, and holds none of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Array, Floats
from skbayesbp._core.data import row_slices
from skbayesbp._core.differences import leading_slopes
from skbayesbp._core.lookup import Lookup
from skbayesbp._posteriors.base import independent_factors, independent_shifts
from skbayesbp._posteriors.local_scale import LocalScale
from skbayesbp._terms.kernel import ADDITIVE, EFFECTS, Kernel
from skbayesbp._terms.networks.wide import WideNetworks

_N_UNITS = 256  # that give draws of whole functions their fine detail
_DECAY = 3.0  # of the log correlation of that detail, at `reach`, however rough the layer is


@dataclass(frozen=True)
class StudentPosterior:
    """A `Posterior`. The additive part and the level effects are the kernel's own weights.

    The network gives the mean of the kernel's layers, and the log variance of the whole. It has
    learnt them within a box, beyond which they return to the prior as the kernel would.
    """

    kernel: Kernel
    box: Floats  # (2, n_inputs)
    network: WideNetworks  # reads the kernel's features, and whether each level is new
    scaling: Floats  # the offsets, then the factors, of its outputs
    squared_errors: Floats  # (2, m), of its mean: a constant, and a factor on the kernel's variance
    straight_weights: Floats
    level_weights: Floats
    level_shares: Floats  # (n_slots + 1, m) of their prior variance, given the rest of the function
    # (m, h, h) roots of the covariance of weights on its last layer and the inputs. Those carry the
    # part of the variance that distant rows share; the rest is shared within about `reach`.
    roots: Floats
    reach: float
    local_scale: LocalScale | None

    def on(self, reference: Array) -> "StudentPosterior":
        return self

    @property
    def n_dimensions(self) -> int:
        return int(self.squared_errors.shape[1] * (self.roots.shape[1] + _N_UNITS))

    @property
    def new_level_stds(self) -> Floats:
        return np.sqrt(self.kernel.level_variances)

    def mean(self, inputs: Floats) -> Floats:
        return np.concatenate([each[0] for each in self._passes(inputs)])

    def moments(self, inputs: Floats, order: int = 1) -> tuple[Floats, Floats]:
        mean, variance = map(
            np.concatenate, zip(*(e[:2] for e in self._passes(inputs)), strict=True)
        )
        if self.kernel.levels.sizes:
            variance += self.kernel.of_new_levels(self.kernel.levels.lookup(inputs))
        return mean, variance[..., None] * np.eye(mean.shape[1])

    def factors(self, inputs: Floats) -> Floats:
        return independent_factors(self._deviations(inputs))

    def shifts(self, inputs: Floats, normal_draws: Floats) -> Floats:
        return independent_shifts(self._deviations(inputs), normal_draws)

    def mean_gradient(self, inputs: Floats) -> Floats:
        return leading_slopes(self.mean, inputs, self.box.shape[1])

    def last_layer(self, inputs: Floats) -> Floats:
        """Return what the `roots` read."""
        parts = [np.hstack([each[2], np.ones((len(each[2]), 1))]) for each in self._passes(inputs)]
        return np.hstack([np.concatenate(parts), inputs[:, : self.box.shape[1]]])

    def of_known_levels(self, lookup: Lookup) -> Floats:
        """Return the (n, m) variances that their effects have, given the rest."""
        own = lookup.factors**2 * self.kernel.level_variances
        shares = self.level_shares[lookup.slots] * self.kernel.variances[:, EFFECTS]
        return np.asarray(np.einsum("nc,ncm->nm", own, shares))

    def _passes(self, inputs: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Yield the means, the variances but for new levels, and the last hidden layer."""
        kernel, size = self.kernel, self.box.shape[1]
        for rows in row_slices(len(inputs), self.network.values_per_row, budget=2**18):
            features, lookup = kernel.features(inputs[rows]), kernel.levels.lookup(inputs[rows])
            mean = features @ self.straight_weights[:-1] + self.straight_weights[-1]
            inside, excess = features[:, :size].clip(*self.box), None
            if (inside != features[:, :size]).any():
                excess = features - (features := kernel.features(inside))
            done = self.network.of_same_rows(np.hstack([features, lookup.slots < 0]))
            outputs = done.outputs[0] * self.scaling[1] + self.scaling[0]
            own, variance = outputs[:, : mean.shape[1]], np.exp(outputs[:, mean.shape[1] :])
            if excess is not None:
                of_layers = kernel.variances[:, kernel.used_layers].sum(axis=1)
                beyond = excess**2 @ kernel.rates.T
                beyond[:, 0] += ((excess[:, :size] @ kernel.mixing) ** 2).sum(axis=1)
                lost = 1 - np.exp(-(beyond[:, :ADDITIVE] ** kernel.powers))
                kept = 1 - lost @ kernel.variances[:, :ADDITIVE].T / of_layers
                own, variance = kept * own, kept**2 * variance + (1 - kept**2) * of_layers
                variance += beyond[:, ADDITIVE:] * kernel.variances[:, ADDITIVE]
            if kernel.levels.sizes:
                mean += kernel.effects(lookup) @ self.level_weights
                variance += self.of_known_levels(lookup)
            if self.local_scale:
                variance = self.local_scale.variances(mean + own, variance)
            variance = self.squared_errors[0] + (1 + self.squared_errors[1]) * variance
            yield mean + own, variance, done.layers[-1][0]

    def _deviations(self, inputs: Floats) -> Floats:
        variances = np.concatenate([each[1] for each in self._passes(inputs)])
        shared = (self.last_layer(inputs) @ self.roots).swapaxes(0, 1)
        sizes = np.vecdot(shared, shared)
        near = self.kernel.features(inputs) / self.reach
        scales = _DECAY ** (0.5 / self.kernel.powers)
        # The product of the layers' units has the product of their correlations.
        layers = [self.kernel.units(near * scales[k], k, _N_UNITS) for k in self.kernel.used_layers]
        units = np.prod(layers, axis=0)
        rest = np.sqrt((variances - sizes).clip(0) / np.vecdot(units, units)[:, None])
        shared = shared * np.sqrt(np.minimum(variances / sizes, 1))[..., None]
        return np.concatenate([shared, rest[..., None] * units[:, None]], axis=2)
