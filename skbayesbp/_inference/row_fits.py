"""What a posterior says about each training row, with that row and without it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from skbayesbp._core.backend import (
    Floats,
    Integers,
    ignoring_false_alarms,
    moved_to,
    take,
    to_numpy,
)
from skbayesbp._core.data import Dataset, Rows, Targets
from skbayesbp._core.interfaces import Likelihood, OutputMoments
from skbayesbp._core.jacobian import Jacobian
from skbayesbp._inference.completed import RowQuadratic
from skbayesbp._posteriors.gaussian import GaussianPosterior
from skbayesbp._solvers.effects import EffectsCurvature

_LEAST_SLACK = 1e-12


@dataclass(frozen=True)
class HeldOut:
    """The outputs at every completion of n rows, each row having been left out."""

    moments: OutputMoments
    log_weights: Floats  # (n, c)

    @property
    def shared_moments(self) -> OutputMoments:
        """With each row's count shared out among its completions."""
        counts = self.moments.targets.counts * np.exp(self.log_weights).reshape(-1, 1)
        return self.moments._replace(targets=replace(self.moments.targets, counts=counts))

    def log_density(self, likelihood: Likelihood) -> Floats:
        logs = likelihood.log_predictive_density(self.moments).reshape(self.log_weights.shape)
        return np.asarray(np.logaddexp.reduce(logs + self.log_weights, axis=1))


@dataclass(frozen=True)
class RowFits:
    """One block of n rows with c completions, in NumPy; see `RowQuadratic`."""

    targets: Targets
    log_weights: Floats  # (n, c)
    outputs: Floats  # (n, c, m)
    covariance: Floats  # (n, m, m), of each row's mean output
    level_variance: Floats  # (n, m): the part of its diagonal that is due to level effects
    responsibilities: Floats
    gradient: Floats
    factor: Floats
    observed_share: Floats

    @classmethod
    def of(cls, posterior: GaussianPosterior, likelihood: Likelihood, rows: Rows) -> "RowFits":
        parts, network = [], posterior.network
        read = posterior.curvature.covariance_reader(len(rows))
        for chunk in Dataset((rows,)).chunks(posterior.values_per_row):
            forward = network.forward(posterior.weights, chunk.inputs)
            quadratic = RowQuadratic.at(likelihood, forward.outputs, chunk)
            jacobian = quadratic.mean_jacobian(forward)
            with ignoring_false_alarms():
                covariance = to_numpy(read(jacobian))
            if not np.isfinite(covariance).all():
                raise FloatingPointError("the variances of the outputs are not finite")
            counts = to_numpy(chunk.targets.counts)[..., None]
            factor = to_numpy(quadratic.factor) * np.sqrt(counts)
            variances = _given_own_row(posterior, jacobian, covariance, factor)
            arrays = (forward.outputs, *variances, *vars(quadratic).values())
            parts.append([to_numpy(array) for array in arrays])
        outputs, *rest = map(np.concatenate, zip(*parts, strict=True))
        log_weights = np.zeros((len(rows), 1)) if rows.log_weights is None else rows.log_weights
        outputs = outputs.reshape(len(rows), -1, network.n_outputs)
        return cls(rows.targets.map(to_numpy), to_numpy(log_weights), outputs, *rest)

    def moments_for_noise(self, *, discounted: bool = False) -> OutputMoments:
        """Return the completions as rows, each counted by its responsibility.

        The gaps add to the variance of y, so a row's leverage, and its information about
        the noise level, both shrink with the square of its observed share. The second
        matters only for the width of that level's posterior, which is what `discounted` is for.
        """
        shares = self.observed_share**2
        counts = self.targets.counts * self.responsibilities * (shares if discounted else 1)
        moments = self._per_completion(self.outputs, self.covariance * shares[..., None])
        return moments._replace(targets=replace(moments.targets, counts=counts.reshape(-1, 1)))

    def without(self, share: float | Floats) -> HeldOut:
        """Divide a share of each row's copies, or (n, 1) shares, out of its outputs' Gaussian."""
        counts = share * self.targets.counts
        factor = self.factor * np.sqrt(counts)[..., None]
        # A leverage is below 1, but rounding hides the gap where one row fixes a weight.
        if factor.shape[1] == 1:  # LAPACK is slow on many tiny matrices
            covariance = self.covariance / np.maximum(1 - factor**2 * self.covariance, _LEAST_SLACK)
        else:
            reach = self.covariance @ factor.mT
            leverage, axes = np.linalg.eigh(factor @ reach)
            reach = reach @ axes
            slack = np.maximum(1 - leverage, _LEAST_SLACK)
            covariance = self.covariance + (reach / slack[:, None, :]) @ reach.mT
        shift = (counts * self.gradient)[:, None, :] @ covariance
        return HeldOut(self._per_completion(self.outputs + shift, covariance), self.log_weights)

    def __getitem__(self, rows: Integers | slice) -> "RowFits":
        arrays = (getattr(self, field.name)[rows] for field in fields(self)[1:])
        return RowFits(self.targets.map(lambda array: array[rows]), *arrays)

    def redrawn(self, n_kept: int) -> "RowFits":
        """Return the same rows with at most `n_kept` completions, to hold out."""
        if self.outputs.shape[1] <= n_kept:
            return self
        kept, log_weights = _resample(self.outputs, self.responsibilities, self.log_weights, n_kept)
        outputs = np.take_along_axis(self.outputs, kept[..., None], axis=1)
        return replace(self, outputs=outputs, log_weights=log_weights)

    def with_output_variance(self, rows: Rows, factor: float) -> Rows:
        """`rows` start with those of these fits. Any others get their mean."""
        of_layers = np.diagonal(self.covariance, axis1=1, axis2=2) - self.level_variance
        variance = (factor * of_layers + self.level_variance) * self.observed_share**2
        variance = np.vstack(
            [variance, np.tile(variance.mean(axis=0), (len(rows) - len(variance), 1))]
        )
        targets = replace(rows.targets, output_variance=moved_to(rows.targets.counts, variance))
        return replace(rows, targets=targets)

    def _per_completion(self, outputs: Floats, covariance: Floats) -> OutputMoments:
        _, n_completions, n_outputs = outputs.shape
        return OutputMoments(
            outputs.reshape(-1, n_outputs),
            covariance.repeat(n_completions, axis=0),
            self.targets.repeat(n_completions),
        )


def redrawn_rows(rows: Rows, outputs: Floats, responsibilities: Floats, n_kept: int) -> Rows:
    """Return `rows` with `n_kept` of their completions, which have the (n, c, m) `outputs`."""
    kept, log_weights = _resample(outputs, responsibilities, to_numpy(rows.log_weights), n_kept)
    positions = (kept + rows.n_completions * np.arange(len(rows))[:, None]).ravel()
    inputs = take(rows.inputs, positions, axis=0)
    return Rows(inputs, rows.targets, moved_to(inputs, log_weights))


def _resample(
    outputs: Floats, responsibilities: Floats, log_weights: Floats, n_kept: int
) -> tuple[Integers, Floats]:
    """Draw completions by responsibility, with the weights that keep the mixture unbiased."""
    # Systematic draws along the outputs represent the errors well, even when they are few.
    order = outputs[..., 0].argsort(axis=1)
    cumulative = np.take_along_axis(responsibilities, order, axis=1).cumsum(axis=1)
    levels = (np.random.default_rng(0).random((len(order), 1)) + np.arange(n_kept)) / n_kept
    ranks = (cumulative[:, None, :-1] < levels[..., None]).sum(axis=2)
    kept = np.take_along_axis(order, ranks, axis=1)
    proposal = np.take_along_axis(responsibilities, kept, axis=1)
    return kept, np.take_along_axis(log_weights, kept, axis=1) - np.log(n_kept * proposal)


def _given_own_row(
    posterior: GaussianPosterior, jacobian: Jacobian, covariance: Floats, factor: Floats
) -> tuple[Floats, Floats]:
    """Return the covariance of training rows, and the variances that level effects add to it.

    A curvature that leaves out the correlations between its parts counts a row's effect once in
    each, so their sum can claim a leverage above 1. That sum is then taken as a covariance
    that has not yet seen its row, and conditioned on it. `factor` is for all the row's copies.
    """
    curvature, network = posterior.curvature, posterior.network
    identity, of_levels = np.eye(network.n_outputs), np.zeros_like(covariance)
    is_exact = not (curvature.is_layerwise and network.has_hidden_layers)
    if isinstance(curvature, EffectsCurvature):
        margin = (0, network.n_noise_outputs)
        blocks = curvature.level_covariances(jacobian.of_effects()[0])
        blocks = np.pad(blocks, [(0, 0), (0, 0), margin, margin])
        of_levels, is_coupled = blocks.sum(axis=0), curvature.coupling is not None
        if not (is_exact := is_coupled and len(blocks) == 1):
            # A level's own block does know how much it has learnt from the row.
            information, rest = factor.mT @ factor, covariance - of_levels
            unseen = np.linalg.solve(identity - blocks @ information, blocks).sum(axis=0)
            # Coupled to the effects, the layers have shown only what those could not absorb.
            growth = identity + is_coupled * unseen @ information
            covariance, of_levels = unseen + growth @ rest @ growth.mT, _seen(unseen, factor)
    return covariance if is_exact else _seen(covariance, factor), np.linalg.diagonal(of_levels)


def _seen(covariance: Floats, factor: Floats) -> Floats:
    reach = factor @ covariance
    gain = np.linalg.solve(np.eye(factor.shape[1]) + reach @ factor.mT, reach)
    return np.asarray(covariance - reach.mT @ gain)


def log_densities(likelihood: Likelihood, blocks: Sequence[HeldOut]) -> Floats:
    return np.concatenate([block.log_density(likelihood) for block in blocks])


def concatenate(blocks: Sequence[OutputMoments]) -> OutputMoments:
    means, covariances, targets = zip(*blocks, strict=True)
    return OutputMoments(
        np.concatenate(means), np.concatenate(covariances), Targets.concatenate(targets)
    )
