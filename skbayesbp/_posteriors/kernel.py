"""A kernel's posterior, given a Gaussian site for each output at each distinct row.

With one region it is exact. With several, the additive part, the levels that cross regions and
the layers' projection on some inducing rows are shared weights w, which read the values G. What
remains of the kernel correlates only the rows of one region, whose covariance given w is C.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skbayesbp._core.backend import (
    Array,
    Floats,
    Integers,
    add_diagonal,
    invert_upper,
    times_upper,
    upper_cholesky,
)
from skbayesbp._core.data import row_slices
from skbayesbp._core.differences import leading_slopes
from skbayesbp._core.lookup import Lookup
from skbayesbp._core.memory import require_memory, working_memory
from skbayesbp._posteriors.base import independent_factors, independent_shifts
from skbayesbp._posteriors.local_scale import LocalScale
from skbayesbp._posteriors.partition import Partition
from skbayesbp._terms.kernel import ADDITIVE, EFFECTS, Kernel

_ONE_REGION, _PER_REGION, _N_INDUCING = 2000, 1000, 400  # rows
_MOST_SHARED_LEVELS = 1500
_Value = TypeVar("_Value")
_N_UNITS = 1024  # that stand in for them all, in draws of whole functions


@dataclass(frozen=True)
class KernelLayout:
    """Which region a row lies in, and what the regions share."""

    partition: Partition
    inducing: Floats  # their features
    shared_slots: Integers
    # The rows of a level in one looked-up column stay together, if too many would cross regions.
    homes: Integers  # the region of each slot, or -1, with a last -1 for new levels
    is_dropped: NDArray[np.bool_]  # like it: rare levels that still cross, and count as new ones

    @classmethod
    def of(cls, kernel: Kernel, features: Floats, lookup: Lookup) -> "KernelLayout":
        n_rows, homes = len(features), np.full(lookup.n_slots + 1, -1)
        scales = np.sqrt(kernel.layer_rates)
        most = n_rows if n_rows <= _ONE_REGION else _PER_REGION

        def by_level(slots: Integers, regions: Integers) -> tuple[Integers, Integers]:
            """Return the levels that lie in several regions, and their rows."""
            pairs = np.unique(slots * n_rows + regions[:, None])
            found, n_regions = np.unique(pairs[pairs >= 0] // n_rows, return_counts=True)
            crossing = found[n_regions > 1]
            return crossing, np.bincount(slots[slots >= 0], minlength=lookup.n_slots)[crossing]

        partition = Partition.of(features, scales, most)
        crossing, sizes = by_level(lookup.slots, regions := partition.regions_of(features))
        is_crowded = np.bincount(regions).max() > 2 * most  # by rows that differ in levels alone
        if len(crossing) > _MOST_SHARED_LEVELS or (is_crowded and lookup.n_slots):
            columns = kernel.levels.columns
            slots = lookup.slots[
                :, np.bincount(columns if is_crowded else columns[crossing]).argmax()
            ]
            counts = np.bincount(slots + 1)[slots + 1]
            is_kept = (slots >= 0) & (counts <= most // 4)
            members = sparse.csr_array((is_kept / counts, (slots + 1, np.arange(n_rows))))
            centres = np.where(is_kept[:, None], (members @ features)[slots + 1], features)
            centres += np.outer(is_kept * np.sin(slots), np.full(len(scales), 1e-6))  # parts ties
            partition = Partition.of(centres, scales, most)
            regions = partition.regions_of(centres)
            homes[slots[is_kept]] = regions[is_kept]
            crossing, sizes = by_level(lookup.slots, regions)
        size = int(np.bincount(regions).max())
        require_memory(
            6 * size**2, f"A kernel on {size:,} rows that no number tells apart", "Use kernel=None."
        )
        shared, dropped = np.split(
            crossing[np.argsort(-sizes, kind="stable")], [_MOST_SHARED_LEVELS]
        )
        inducing = features[: _N_INDUCING * (len(partition) > 1)]  # the order is as good as random
        return cls(partition, inducing, shared, homes, np.isin(np.arange(len(homes)), dropped))

    def regions_of(self, features: Floats, lookup: Lookup) -> Integers:
        homes = self.homes[lookup.slots].max(axis=1, initial=-1)
        return np.where(homes < 0, self.partition.regions_of(features), homes)


class _Points:
    """Some rows, as the kernel reads them."""

    def __init__(self, posterior: "KernelPosterior", inputs: Floats) -> None:
        kernel, layout = self.kernel, self.layout = posterior.kernel, posterior.layout
        self.whiteners, self.features = posterior.whiteners, kernel.features(inputs)
        lookup = kernel.levels.lookup(inputs)
        self.lookup = replace(
            lookup, slots=np.where(layout.is_dropped[lookup.slots], -1, lookup.slots)
        )
        self.effects = kernel.effects(self.lookup)

    @cached_property
    def to_inducing(self) -> list[Floats]:
        return self.kernel.layers(self.features, self.layout.inducing)

    def shared(self, j: int) -> Floats:
        """Return G for one output."""
        kernel = self.kernel
        if not self.whiteners:
            return self.features[:, :0]
        projected = times_upper(kernel.of_layers(self.to_inducing, j), self.whiteners[j])
        effects = self.effects[:, self.layout.shared_slots] * kernel.variances[j, EFFECTS] ** 0.5
        return np.hstack([projected, kernel.straight(self.features, j), effects.toarray()])

    def covariances(self, other: "_Points") -> Iterator[Floats]:
        """Yield each output's whole prior covariance."""
        kernel, layers = self.kernel, self.kernel.layers(self.features, other.features)
        of_levels = (self.effects @ other.effects.T).tocoo()
        for j, variances in enumerate(kernel.variances):
            total = kernel.of_layers(layers, j)
            total += kernel.straight(self.features, j) @ kernel.straight(other.features, j).T
            total[of_levels.coords] += variances[EFFECTS] * of_levels.data
            yield total


class _Factor(NamedTuple):
    """One output in one region."""

    root: Floats  # R, upper triangular, with R R' = inverse(C)
    shared: Floats  # G
    whitened: Floats  # R'G


@dataclass(frozen=True)
class KernelPosterior:
    """A `Posterior` whose outputs are independent. It holds its training rows."""

    kernel: Kernel
    layout: KernelLayout
    inputs: Floats  # (n, d), distinct
    site_variances: Floats  # (n, m), or (n, 1) if the outputs share their covariance
    offsets: Floats  # (m,), the prior's mean
    coefficients: Floats  # (n, m), of the kernel at each row in the mean
    shared_roots: list[Floats]  # of each output's covariance of w
    shared_weights: list[Floats]
    left_out: Floats | None = None  # (n, m) variances at the sites, each being left out in turn
    local_scale: LocalScale | None = None

    @classmethod
    def given(
        cls,
        kernel: Kernel,
        inputs: Floats,
        offsets: Floats,
        responses: Floats,
        variances: Floats,
        check_deadline: Callable[[], object] = bool,
    ) -> tuple["KernelPosterior", Floats, float]:
        """Also return the diagonal of the sites' inverse covariance, and their log evidence."""
        layout = KernelLayout.of(kernel, kernel.features(inputs), kernel.levels.lookup(inputs))
        self = cls(kernel, layout, inputs, variances, offsets, np.empty_like(responses), [], [])
        responses, diagonal, log_determinant = responses - offsets, np.empty_like(variances), 0.0
        grams, pulls = defaultdict[int, Any](float), defaultdict[int, Any](float)
        for region, rows in enumerate(self.members):
            check_deadline()
            for j, (root, _, whitened) in enumerate(self._factors(region)):
                grams[j] += whitened.T @ whitened
                pulls[j] += whitened.T @ (root.T @ responses[rows, self._outputs(j)])
                log_determinant -= 2 * np.log(root.diagonal()).sum()
        for j in range(len(kernel.variances)):
            root = (
                invert_upper(upper_cholesky(add_diagonal(grams[j], 1.0)))
                if self.whiteners
                else grams[j]
            )
            log_determinant -= 2 * np.log(root.diagonal()).sum()
            self.shared_roots.append(root)
            self.shared_weights.append(root @ (root.T @ pulls[j]))
        for region, rows in enumerate(self.members):
            check_deadline()
            for j, (root, _, whitened) in enumerate(self._factors(region)):
                own = rows, self._outputs(j)
                left = root.T @ responses[own] - whitened @ self.shared_weights[j]
                self.coefficients[own], diagonal[rows, j] = root @ left, np.vecdot(root, root)
                if self.whiteners:
                    solved = times_upper(whitened.T, root, transpose=True).T
                    solved = times_upper(solved, self.shared_roots[j], overwrite=True)
                    diagonal[rows, j] -= np.vecdot(solved, solved)
        misfit = np.vdot(responses, self.coefficients) + responses.size * np.log(2 * np.pi)
        log_determinant *= responses.size / variances.size
        return self, diagonal, -float(misfit + log_determinant) / 2

    def stretched(self, factor: float, shifts: Floats) -> "KernelPosterior":
        """Return the posterior of the outputs times `factor`, plus `shifts`."""
        kernel, square = self.kernel, factor**2
        kernel = replace(
            kernel,
            variances=kernel.variances * np.where(np.arange(EFFECTS + 1) < EFFECTS, square, 1),
            level_variances=kernel.level_variances * square,
            constant=kernel.constant * square,
        )
        return replace(
            self,
            kernel=kernel,
            site_variances=self.site_variances * square,
            offsets=self.offsets * factor + shifts,
            coefficients=self.coefficients / factor,
            left_out=None if self.left_out is None else self.left_out * square,
        )

    def on(self, reference: Array) -> "KernelPosterior":
        return self

    @property
    def n_dimensions(self) -> int:
        return _N_UNITS * len(self.offsets)

    @property
    def new_level_stds(self) -> Floats:
        return np.sqrt(self.kernel.level_variances)

    def mean(self, inputs: Floats) -> Floats:
        points = _Points(self, inputs)
        straight = points.features @ self.straight_weights[:-1] + self.straight_weights[-1]
        return np.asarray(
            self.mean_of_layers(inputs) + straight + points.effects @ self.level_weights
        )

    def mean_of_layers(self, inputs: Floats) -> Floats:
        means, kernel = np.empty((len(inputs), len(self.offsets))), self.kernel
        for region, rows, points in self._by_region(inputs):
            layers = kernel.layers(points.features, self._points(region).features)
            layers += points.to_inducing if self.whiteners else []
            means[rows] = sum(map(np.matmul, layers, self._layer_weights(region)))
        return means

    @cached_property
    def straight_weights(self) -> Floats:
        """The additive part's mean weights on the features, and then its intercept."""
        kernel, sums = self.kernel, self.kernel.features(self.inputs).T @ self.coefficients
        weights = np.outer(kernel.rates[ADDITIVE], kernel.variances[:, ADDITIVE]) * sums
        return np.vstack([weights, self.offsets + kernel.constant * self.coefficients.sum(axis=0)])

    @cached_property
    def level_weights(self) -> Floats:
        """The mean weights on the kernel's `effects`."""
        sums = _Points(self, self.inputs).effects.T @ self.coefficients
        return np.asarray(sums * self.kernel.variances[:, EFFECTS])

    @cached_property
    def level_shares(self) -> Floats:
        """What is left of their variances if all else is known, and a last zero for new levels."""
        squares, variances = _Points(self, self.inputs).effects ** 2, self.kernel.variances
        information = squares.T @ (variances[:, EFFECTS] / self.site_variances)
        return np.pad(1 / (1 + information), [(0, 1), (0, 0)])

    def moments(self, inputs: Floats, order: int = 1) -> tuple[Floats, Floats]:
        mean, variances = self.mean(inputs), self.variances(inputs)
        if self.local_scale:
            variances = self.local_scale.variances(mean, variances)
        return mean, variances[..., None] * np.eye(len(self.offsets))

    def variances(self, inputs: Floats) -> Floats:
        """Return them with no local scale."""
        variances = np.empty((len(inputs), len(self.kernel.variances)))
        for region, rows, points in self._by_region(inputs):
            left = (prior := self.kernel.own_variances(points.features, points.lookup)).copy()
            for j, (explained, shared, rest) in enumerate(self._reach(region, points)):
                left[:, j] -= np.vecdot(shared, shared) + np.vecdot(explained, explained)
                left[:, j] += np.vecdot(rest, rest)
            variances[rows] = np.maximum(left, np.finfo(float).eps * prior)
        return variances

    def factors(self, inputs: Floats) -> Floats:
        return independent_factors(self._deviations(inputs))

    def shifts(self, inputs: Floats, normal_draws: Floats) -> Floats:
        return independent_shifts(self._deviations(inputs), normal_draws)

    def mean_gradient(self, inputs: Floats) -> Floats:
        return leading_slopes(self.mean, inputs, self.kernel.features.n_inputs)

    @cached_property
    def whiteners(self) -> list[Floats]:
        """For each output, a root of the inverse of the layers' covariance at the inducing rows."""
        if not len(inducing := self.layout.inducing):
            return []
        layers = self.kernel.layers(inducing, inducing)
        totals = (self.kernel.of_layers(layers, j) for j in range(len(self.kernel.variances)))
        return [invert_upper(upper_cholesky(add_diagonal(t, 1e-6 * t[0, 0]))) for t in totals]

    @cached_property
    def members(self) -> list[Integers]:
        """The rows of each region."""
        points = _Points(self, self.inputs)
        regions = self.layout.regions_of(points.features, points.lookup)
        return [np.flatnonzero(regions == each) for each in np.unique(regions)]

    def _outputs(self, j: int) -> int | slice:
        """Return those that have the kernel's covariance `j`."""
        return j if len(self.kernel.variances) == len(self.offsets) else slice(None)

    def _by_region(self, inputs: Floats) -> Iterator[tuple[int, Integers, _Points]]:
        def regions_of(rows: Floats) -> Integers:
            return self.layout.regions_of(
                self.kernel.features(rows), self.kernel.levels.lookup(rows)
            )

        filled = regions_of(self.inputs[[rows[0] for rows in self.members]])
        regions = np.searchsorted(filled, regions_of(inputs)).clip(max=len(filled) - 1)
        for region in np.unique(regions).tolist():
            rows = np.flatnonzero(regions == region)
            for part in row_slices(len(rows), len(self.members[region]), budget=2**19):
                yield region, rows[part], _Points(self, inputs[rows[part]])

    def _points(self, region: int) -> _Points:
        return self._cached(
            ("points", region), lambda: _Points(self, self.inputs[self.members[region]])
        )

    def _factors(self, region: int) -> list[_Factor]:
        def factored() -> list[_Factor]:
            points, own, factors = (
                self._points(region),
                self.site_variances[self.members[region]],
                [],
            )
            own = own + self.kernel.own_variances(points.features, points.lookup)
            for j, total in enumerate(points.covariances(points)):
                np.fill_diagonal(total, own[:, j])
                if (shared := points.shared(j)).size:
                    np.subtract(total, shared @ shared.T, out=total)
                root = invert_upper(upper_cholesky(total))
                whitened = times_upper(shared.T, root).T if shared.size else shared
                factors.append(_Factor(root, shared, whitened))
            return factors

        return self._cached(("factors", region), factored)

    def _layer_weights(self, region: int) -> list[Floats]:
        """Return those of each layer's correlations with the region, then the inducing rows."""

        def weights() -> list[Floats]:
            own, points = self.coefficients[self.members[region]], self._points(region)
            parts, size = [own], len(self.layout.inducing)
            if self.whiteners:  # the other regions reach these rows through the projection alone
                parts.append(np.empty((size, own.shape[1])))
                for j, whitener in enumerate(self.whiteners):
                    reach, outputs = self.kernel.of_layers(points.to_inducing, j), self._outputs(j)
                    near = whitener.T @ (reach.T @ own[:, outputs])
                    parts[1][:, outputs] = whitener @ (self.shared_weights[j][:size] - near)
            return [p * self.kernel.variances[:, k] for p in parts for k in self.kernel.used_layers]

        return self._cached(("weights", region), weights)

    def _reach(self, region: int, points: _Points) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Yield what new rows read of the region's whitened sites, of w, and of w's deviations."""
        pairs = zip(points.covariances(self._points(region)), self._factors(region), strict=True)
        for j, (covariances, factor) in enumerate(pairs):
            if (shared := points.shared(j)).size:
                np.subtract(covariances, shared @ factor.shared.T, out=covariances)
            explained = times_upper(covariances, factor.root, overwrite=True)
            yield explained, shared, (shared - explained @ factor.whitened) @ self.shared_roots[j]

    def _deviations(self, inputs: Floats) -> Floats:
        """Correct draws from the prior by Matheron's rule, and give them the exact variances."""
        result = np.empty((len(inputs), len(self.kernel.variances), _N_UNITS))
        for region, rows, points in self._by_region(inputs):
            at_sites, at_rows = self._prior_draws(self._points(region)), self._prior_draws(points)
            for j, (explained, shared, rest) in enumerate(self._reach(region, points)):
                root, of_sites, _ = self._factors(region)[j]
                noise = np.sqrt(self.site_variances[self.members[region], j, None])
                noise = noise * _normals(region + 2, len(root))
                own, observed = at_rows[j], at_sites[j] + noise
                if size := len(self.layout.inducing):  # what remains, once w is given
                    inducing = self.whiteners[j].T @ self._layer_draws(self.layout.inducing, j)
                    own, observed = (
                        own - shared[:, :size] @ inducing,
                        observed - of_sites[:, :size] @ inducing,
                    )
                result[rows, j] = (
                    own - explained @ (root.T @ observed) + rest @ _normals(1, rest.shape[1])
                )
        wanted = self.variances(inputs) - self.kernel.of_new_levels(
            self.kernel.levels.lookup(inputs)
        )
        result *= np.sqrt(wanted.clip(0) / np.vecdot(result, result))[..., None]
        if self.local_scale:
            result = self.local_scale.deviations(self.mean(inputs), result)
        return np.broadcast_to(result, (len(inputs), len(self.offsets), _N_UNITS))

    def _layer_draws(self, features: Floats, j: int) -> Floats:
        units = [
            self.kernel.units(features, k, _N_UNITS) * self.kernel.variances[j, k] ** 0.5
            for k in self.kernel.used_layers
        ]
        return np.asarray(sum(units))

    def _prior_draws(self, points: _Points) -> list[Floats]:
        """Return each output's, without the straight weights and the levels that are in w."""
        kernel, is_own = self.kernel, np.ones(points.effects.shape[1])
        is_own[self.layout.shared_slots] = 0.0
        slots = np.unique(points.effects.indices)
        effects = (points.effects * is_own).tocsr()[:, slots] @ np.reshape(
            [_normals((0, s + 1), 1) for s in slots.tolist()], (-1, _N_UNITS)
        )
        draws = []
        for j, variances in enumerate(kernel.variances):
            straight = kernel.straight(points.features, j) * (not self.whiteners)
            own = straight @ _normals(0, straight.shape[1]) + effects * variances[EFFECTS] ** 0.5
            draws.append(own + self._layer_draws(points.features, j))
        return draws

    def _cached(self, key: tuple[str, int], make: Callable[[], _Value]) -> _Value:
        """Factors are far larger than their rows. They are not saved, and kept only if all fit."""
        if (value := self._cache.get(key)) is None:
            width = max(map(len, self.members)) + 4 * len(self.layout.inducing)
            if 8 * self.site_variances.size * width > working_memory():
                for other in [each for each in self._cache if each[0] == key[0] != "weights"]:
                    self._cache.pop(other, None)
            self._cache[key] = value = make()
        return cast(_Value, value)

    @cached_property
    def _cache(self) -> dict[tuple[str, int], Any]:
        return {}


def _normals(seed: Any, n_rows: int) -> Floats:
    """Return rows that are nearly orthonormal, and the same at every call."""
    return np.random.default_rng(seed).normal(0, _N_UNITS**-0.5, (n_rows, _N_UNITS))
