"""A kernel among a few hundred rows, held whole, and the slopes of its evidence there."""

from typing import Any

import numpy as np

from skbayesbp._core.backend import (
    Array,
    Floats,
    add_diagonal,
    contiguous,
    invert_upper,
    moved_to,
    namespace,
    take,
    times_upper,
    to_numpy,
    upper_cholesky,
)
from skbayesbp._inference.kernel_prior import LEAST_POWER, mixing_std
from skbayesbp._terms.kernel import ADDITIVE, EFFECTS, ROUNDED, Kernel


class Block:
    """Its (n, n) matrices have the device and the precision of `reference`."""

    def __init__(self, kernel: Kernel, inputs: Floats, reference: Array) -> None:
        self.kernel, self.lookup, self.xp = (
            kernel,
            kernel.levels.lookup(inputs),
            namespace(reference),
        )
        own = self.features = moved_to(reference, kernel.features(inputs))
        self.distances = {k: kernel.distances(own, own, k) for k in kernel.used_layers}
        self.parts = {
            k: kernel.correlations(self.xp.asarray(each, copy=True), k)
            for k, each in self.distances.items()
        }
        scaled = kernel.scaled(own, ADDITIVE)
        self.parts[ADDITIVE] = scaled @ contiguous(scaled.T)  # which is quicker than BLAS's syrk
        if kernel.levels.sizes:
            effects = kernel.effects(self.lookup)
            of_levels = (effects @ effects.T).toarray()
            np.fill_diagonal(of_levels, self.lookup.factors**2 @ kernel.level_variances)
            self.parts[EFFECTS] = moved_to(reference, of_levels)

    def inverses(self, precisions: Floats) -> list[Array]:
        """Return that of each output's covariance at sites of these (n, m) precisions."""
        inverses = []
        for variances, own in zip(self.kernel.variances.tolist(), precisions.T, strict=False):
            total = self.xp.full_like(self.parts[ADDITIVE], self.kernel.constant)
            for k, part in self.parts.items():
                total += variances[k] * part
            root = invert_upper(upper_cholesky(add_diagonal(total, moved_to(total, 1 / own))))
            inverses.append(times_upper(root, root, transpose=True))
        return inverses

    def slopes(self, weights: dict[int, Array]) -> Floats:
        """Return each row's sum of the covariances' slopes, times some outputs' (n, n) `weights`.

        There is a column for each hyperparameter, in the order of `KernelPrior`.
        """
        kernel, x, n = self.kernel, self.features, len(self.features)
        rates, powers = np.zeros((n, *kernel.rates.shape)), np.zeros((n, 2))
        variances = np.zeros((n, *kernel.variances.shape))
        of_levels, mixing = np.zeros((n, len(kernel.level_variances))), np.zeros((n, 0))
        for k, part in self.parts.items():
            total = self.xp.zeros_like(part)
            for j, own in weights.items():
                total += (scaled := float(kernel.variances[j, k]) * own)
                variances[:, j, k] = to_numpy(self.xp.vecdot(scaled, part))
            if k == ADDITIVE:
                rates[:, k] = to_numpy(x * (total @ x))
            elif k == EFFECTS:
                of_levels = self._level_slopes(to_numpy(total))
            else:
                powers[:, k] = self._into_distance_slopes(total, k)
                read = np.flatnonzero(kernel.rates[k])
                own = take(x, read, axis=1)
                rates[:, k, read] = to_numpy(
                    self._of_differences(total, own, own, self.xp.multiply)
                )
                if not k and kernel.mixing.size:
                    mixing = self._mixing_slopes(total)
        parts = rates * kernel.rates, powers, variances, of_levels * kernel.level_variances, mixing
        return np.hstack([each.reshape(n, -1) for each in parts])

    def _into_distance_slopes(self, weights: Array, k: int) -> Floats:
        """Multiply `weights` by a layer's slopes in D; return the rows' slopes in its power."""
        xp, distances, power = self.xp, self.distances[k], float(self.kernel.powers[k])
        logs = xp.log(distances)
        weights *= self.parts[k]
        at_zero = float(ROUNDED**power * np.log(ROUNDED)) * xp.sum(weights, axis=1)
        weights *= xp.exp(power * logs)
        slopes = to_numpy(at_zero - xp.vecdot(weights, logs))
        weights /= distances
        weights *= distances > 2 * ROUNDED  # equal rows would add nothing but rounding
        weights *= -power
        return slopes * (power - LEAST_POWER) * (1 - power) / (1 - LEAST_POWER)

    def _of_differences(self, weights: Array, a: Array, b: Array, times: Any) -> Array:
        """Return each row's weighted sum over the others of its differences in `a` times `b`."""
        both, of_a = times(a, b), weights @ a
        of_b = of_a if b is a else weights @ b
        own = times(a * self.xp.sum(weights, axis=1, keepdims=True) - of_a, b)
        return weights @ both + own - times(a, of_b)

    def _mixing_slopes(self, weights: Array) -> Floats:
        """Return them in the normal numbers that the mixing is made of."""
        mixed = np.flatnonzero(self.kernel.mixing.any(axis=1))
        x = take(self.features, mixed, axis=1)
        sums = x @ moved_to(x, self.kernel.mixing[mixed])
        total = self._of_differences(
            weights, x, sums, lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1)
        )
        return 2 * mixing_std(total.shape[1]) * to_numpy(total)

    def _level_slopes(self, weights: Floats) -> Floats:
        slopes, is_itself = np.empty(self.lookup.slots.shape), np.eye(len(weights), dtype=bool)
        for j, (column, factors) in enumerate(
            zip(self.lookup.slots.T, self.lookup.factors.T, strict=True)
        ):
            is_same = (column[:, None] == column) & (column >= 0) | is_itself
            slopes[:, j] = factors * ((weights * is_same) @ factors)
        return slopes
