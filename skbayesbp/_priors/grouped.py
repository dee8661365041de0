"""Weight decay on one network: a Gaussian whose weights share precisions by group."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.curvature import Curvature
from skbayesbp._core.interfaces import Prior
from skbayesbp._core.quadrature import gaussian_log_width, log_width
from skbayesbp._priors.hyperpriors import Hyperprior

# One round may not move a precision further: units that die never come back.
_LARGEST_LOG_STEP = np.log(10)
# From this many well-determined weights on, a log precision is near enough to Gaussian.
_STRONG_GROUP = 20
_PROBED_DIRECTIONS = 64
_LEAST_SHARE = 1e-8  # of a direction that the data determine; any less magnifies rounding


@dataclass(frozen=True)
class GroupedGaussian(Prior):
    """The prior of a network's weights, at the current precisions."""

    group: Integers  # of each weight
    names: tuple[str, ...]
    layers: list[Integers]  # the groups that hold each layer's weights, biases aside
    typical_variance: Floats  # of each group: the hyperprior's unit
    precision: Floats  # of each group
    hyperprior: Hyperprior | None  # None holds the precisions fixed
    held: frozenset[str] = frozenset()
    entropy_weight: float = 0.0
    leads_to: Callable[["GroupedGaussian"], Prior] | None = None

    def energy_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        gradient = self.precision[self.group] * weights
        return float(weights @ gradient) / 2 + self._log_normaliser, gradient

    @cached_property
    def _log_normaliser(self) -> float:
        return float(np.bincount(self.group) @ np.log(2 * np.pi / self.precision)) / 2

    def precision_diagonal(self, weights: Floats) -> Floats:
        return self.precision[self.group]

    def restricted(self, kept: Integers) -> "GroupedGaussian":
        left, group = np.unique(self.group[kept], return_inverse=True)
        layers = [np.flatnonzero(np.isin(left, groups)) for groups in self.layers]
        return replace(
            self,
            group=group,
            names=tuple(self.names[index] for index in left),
            layers=[groups for groups in layers if len(groups)],
            typical_variance=self.typical_variance[left],
            precision=self.precision[left],
        )

    def group_precisions(self, weights: Floats) -> dict[str, float]:
        return dict(zip(self.names, self.precision.tolist(), strict=True))

    def inheriting(self, precisions: dict[str, float]) -> "GroupedGaussian":
        pairs = zip(self.names, self.precision, strict=True)
        return self.with_precision(np.array([precisions.get(name, own) for name, own in pairs]))

    def holding(self, groups: Collection[str]) -> "GroupedGaussian":
        return replace(self, held=frozenset(groups))

    def successor(self) -> Prior | None:
        return None if self.leads_to is None else self.leads_to(self)

    def n_determined(self, curvature: Curvature) -> Floats:
        """Return gamma, the number of weights in each group that the data determine."""
        shares = 1 - self.precision[self.group] * curvature.inverse_diagonal
        return np.maximum(np.bincount(self.group, shares), 0.0)

    def updated(
        self, weights: Floats, curvature: Curvature, tightening: float | None = None
    ) -> "GroupedGaussian":
        if self.hyperprior is None:
            return self
        return self.stepped(
            self.n_determined(curvature),
            np.bincount(self.group, weights**2).astype(float),
            tightening,
        )

    def stepped(
        self, gamma: Floats, squares: Floats, tightening: float | None = None
    ) -> "GroupedGaussian":
        """Move towards the precisions at which `gamma` weights would have those sums of squares."""
        if self.hyperprior is None:
            return self
        best = self.hyperprior.best_precision(
            gamma, np.maximum(squares / self.typical_variance, 1e-100)
        )
        steps = np.log(best / (self.precision * self.typical_variance))
        steps = steps.clip(-_LARGEST_LOG_STEP, _LARGEST_LOG_STEP)
        if tightening is not None and self.layers:
            by_layer = np.array([steps[groups].mean() for groups in self.layers])
            steps += max(np.log(tightening) - by_layer.sum(), 0.0) / len(by_layer)
        steps[[name in self.held for name in self.names]] = 0.0
        return self.with_precision(self.precision * np.exp(steps))

    @property
    def is_gaussian(self) -> bool:
        return True

    def redrawn(self, weights: Floats, random: np.random.Generator) -> "GroupedGaussian":
        """Propose what a flat prior on the log precisions would give, and correct for ours."""
        if self.hyperprior is None:
            return self
        squares = np.maximum(np.bincount(self.group, weights**2), 1e-100)
        proposed = random.gamma(np.bincount(self.group) / 2, 2 / squares) + 1e-300
        new, old = (np.log(each * self.typical_variance) for each in (proposed, self.precision))
        gains = self.hyperprior.log_density(new) - self.hyperprior.log_density(old)
        is_allowed = new == new.clip(*self.hyperprior.bounds)
        is_taken = is_allowed & (gains > -random.exponential(size=len(new)))
        return replace(self, precision=np.where(is_taken, proposed, self.precision))

    def rescaled(self, random: np.random.Generator) -> "tuple[GroupedGaussian, Floats] | None":
        groups = np.arange(len(self.names))
        is_chosen = (groups == random.choice(groups)) | (random.random() < 0.25)  # or all
        factors = np.exp(is_chosen * random.normal(0, 10 ** random.uniform(-1, 0.3)))
        prior = self.with_precision(wanted := self.precision / factors**2)
        return (prior, factors[self.group]) if np.array_equal(prior.precision, wanted) else None

    def sharpened(self, factor: float) -> "GroupedGaussian | None":
        prior = self.with_precision(factor * self.precision)
        return prior if np.array_equal(prior.precision, factor * self.precision) else None

    def with_precision(self, precision: Floats) -> "GroupedGaussian":
        """Move to `precision`, as far as the hyperprior allows; fixed precisions stay."""
        if self.hyperprior is None:
            return self
        limits = np.exp(self.hyperprior.bounds)[:, None] / self.typical_variance
        return replace(self, precision=precision.clip(*limits))

    def log_hyperprior(self) -> float:
        if self.hyperprior is None:
            return 0.0
        relative = self.precision * self.typical_variance
        return float(self.hyperprior.log_density(np.log(relative)).sum())

    def log_hyperparameter_volume(self, weights: Floats, curvature: Curvature) -> float:
        if self.hyperprior is None:
            return 0.0
        return sum(
            gaussian_log_width(gamma)
            if gamma >= _STRONG_GROUP
            else self._log_weak_width(self.hyperprior, group, gamma, weights, curvature)
            for group, gamma in enumerate(self.n_determined(curvature))
        )

    def _log_weak_width(
        self,
        hyperprior: Hyperprior,
        group: int,
        gamma: float,
        weights: Floats,
        curvature: Curvature,
    ) -> float:
        """Integrate the linearised model's exact evidence over one precision."""
        precision = self.precision[group]
        members = np.flatnonzero(self.group == group)
        shares, components = _principal_shares(members, precision, weights, curvature)
        # The directions that were not probed divide the rest of gamma evenly.
        n_rest = len(members) - len(shares)
        shares = np.append(shares, max(gamma - shares.sum(), 0.0) / max(n_rest, 1))
        shares = shares.clip(_LEAST_SHARE, 1)
        repeats = np.append(np.ones(len(components)), n_rest)
        centre = np.log(precision * self.typical_variance[group])

        def log_density(log_precision: Floats) -> Floats:
            ratio = np.exp(log_precision - centre)[:, None]
            growth = shares + ratio * (1 - shares)  # of the posterior precision, by direction
            occam = np.log(ratio / growth) @ repeats
            misfit = ((ratio - 1) / growth[:, :-1]) @ (precision * components**2)
            return np.asarray((occam - misfit) / 2 + hyperprior.log_density(log_precision))

        return log_width(log_density, centre, gamma, hyperprior.bounds)


def _principal_shares(
    members: Integers, precision: float, weights: Floats, curvature: Curvature
) -> tuple[Floats, Floats]:
    """Return the eigenvalues of I - precision C within a group, and the weights along them.

    A large group is probed in a subspace that holds its weights and its best-determined
    directions. That loses little, since the eigenvalues of a weak group have a small sum.
    """

    def determined_part(vectors: Floats) -> Floats:
        padded = np.zeros((len(vectors), len(weights)))
        padded[:, members] = vectors
        return np.asarray(vectors - precision * curvature.solve(padded)[:, members])

    if len(members) <= _PROBED_DIRECTIONS:
        basis = np.eye(len(members))
    else:
        probes = np.random.default_rng(0).standard_normal((_PROBED_DIRECTIONS - 1, len(members)))
        basis = np.linalg.qr(np.vstack([weights[members], determined_part(probes)]).T)[0].T
    shares, rotation = np.linalg.eigh(determined_part(basis) @ basis.T)
    return shares, rotation.T @ (basis @ weights[members])
