"""Climb a kernel's evidence on blocks of rows, and then condition it on all of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skbayesbp._core.backend import (
    Array,
    Floats,
    Integers,
    add_diagonal,
    contiguous,
    has_true_single,
    moved_to,
    single,
    to_numpy,
)
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._families.noise import NoiseLikelihood
from skbayesbp._inference.kernel_block import Block
from skbayesbp._inference.kernel_prior import KernelPrior
from skbayesbp._inference.sites import (
    Marginals,
    divergence,
    log_ratio,
    redundancy,
    sites_at,
    sites_given,
    with_scale_sites,
)
from skbayesbp._inputs.folds import MOST_MEAN_COPIES
from skbayesbp._inputs.merging import merge_rows
from skbayesbp._posteriors.kernel import KernelPosterior
from skbayesbp._posteriors.local_scale import LocalScale
from skbayesbp._terms.kernel import Kernel

EVIDENCE_TERMS = "likelihood", "prior", "posterior_volume", "hyperparameters", "symmetry"
_STEP_SIZE, _BLOCK_ROWS = 0.15, 700
MOST_STEPS, _FEWEST_STEPS, _ROWS_PER_STEP = 160, 60, 40
_FIRST_SPREAD, _LEAST_PRIOR_SHARE = 0.1, 0.1
_LOCAL_STEPS, _DAMPING = 8, 0.7
_SOLVES, _MOST_SOLVED_VALUES = (3, 20), 100_000  # on many rows, each has little say in its own site
_USUAL_SHARE = 0.9  # of the rows, whose whole error bar follows their noise
_MOST_LEVERAGE = 0.97  # on average, beyond which the rows say nothing of the noise
_BLOCK_TOL = 0.02  # nats per row, which a second solve of a block has to promise
_SINGLE_RANGE = 2e3  # of the prior's variance over a site's, within which float32 will do


@dataclass(frozen=True)
class Conditioned:
    """A kernel's posterior, and what it says of the training rows."""

    posterior: KernelPosterior
    likelihood: Likelihood
    outputs: Marginals
    sites: Marginals
    log_evidence_of_sites: float


class KernelTraining:
    """Holds the hyperparameters so far, and each row's outputs as the last block left them."""

    eagerness = 1  # to fit the noise with its hyperparameters, which flatters leave-one-out

    def __init__(
        self, prior: KernelPrior, likelihood: Likelihood, inputs: Floats, targets: Targets
    ) -> None:
        self.prior, self.inputs, self.targets = prior, inputs, targets
        self.random = np.random.default_rng(0)
        # Zero is a saddle: there the layers read categories alike, and the sums have no slope.
        self.z = self.random.normal(0, _FIRST_SPREAD, prior.size)
        self.likelihood = likelihood.warm_up() or likelihood
        self.wanted = None if self.likelihood is likelihood else likelihood
        self.offsets = np.zeros(self.likelihood.n_outputs)
        most = _BLOCK_ROWS / min(likelihood.n_mean_outputs, len(prior.typical.variances)) ** 0.15
        self.block_size = min(len(inputs), int(most))
        start = np.broadcast_to(self._best_constant(), (len(inputs), len(self.offsets)))
        ones = np.ones((len(inputs), len(self.kernel.variances)))
        self.others, self.outputs = Marginals(start.copy(), ones), Marginals(start.copy(), ones / 4)

    @property
    def kernel(self) -> Kernel:
        kernel = self.prior.kernel_at(self.z)
        return replace(kernel, variances=kernel.variances[: len(self.offsets)])

    @property
    def _redundancy(self) -> float:
        return redundancy(self.likelihood)

    def steps(self, most: int, reference: Array) -> Iterator[float]:
        """Yield how well each step's block is predicted, row by row. A harder noise comes last.

        The steps run on the device of `reference`. Noise that varies leaves the layers as they are:
        it would pass off fine detail as its own.
        """
        n_steps = min(max(len(self.inputs) // _ROWS_PER_STEP, _FEWEST_STEPS), MOST_STEPS, most)
        n_last = 0 if self.wanted is None else min(n_steps, _FEWEST_STEPS) // 3
        yield from self._ascent(n_steps - n_last, np.ones(len(self.z), bool), reference)
        self.end_warm_up()
        is_free = np.ones(len(self.z), bool)
        if self.likelihood.n_noise_outputs:
            is_free = ~self.prior.shaping(self.likelihood.n_mean_outputs)
        yield from self._ascent(n_last, is_free, reference)

    def _ascent(
        self, n_steps: int, is_free: NDArray[np.bool_], reference: Array
    ) -> Iterator[float]:
        """Take steps of Adam, which shrink over the second half."""
        momentum, squares = np.zeros((2, len(self.z)))
        # A block bears its share of the prior, but the steps see too few to outweigh it further.
        prior_share = max(self.block_size / len(self.inputs), _LEAST_PRIOR_SHARE)
        for step in range(1, n_steps + 1):
            gradient, score = self._gradient(self._rows(step), reference)
            gradient = (gradient - self.z * prior_share) * is_free
            momentum += (gradient - momentum) / min(step, 5)
            squares += (gradient**2 - squares) / min(step, 20)
            self.z += (
                _STEP_SIZE
                * min(1, 2 - 2 * (step - 1) / n_steps)
                * momentum
                / np.sqrt(squares + 0.01)
            )
            yield score

    def end_warm_up(self) -> None:
        if self.wanted is None:
            return
        self.likelihood, levels = self.wanted.after(self.likelihood)
        self.wanted, self.offsets = None, np.append(self.offsets, levels)
        added = np.broadcast_to(levels, (len(self.inputs), len(levels)))
        self.others, self.outputs = (
            Marginals(np.hstack([mean, added]), np.hstack([variance, np.full_like(added, 0.1)]))
            for mean, variance in (self.others, self.outputs)
        )

    def conditioned(self, tol: float, check_deadline: Callable[[], object]) -> Conditioned:
        """Solve for all the rows, until new sites would gain less than `tol` nats per row."""
        self.end_warm_up()
        kernel, likelihood, everyone = self.kernel, self.likelihood, slice(None)
        distinct = merge_rows([self.inputs], np.ones(len(self.inputs)))
        inputs, at = self.inputs[distinct.index], distinct.position
        sites, adding = self._sites(everyone), sparse.eye_array(len(inputs), format="csr")[at].T
        for n_left in reversed(
            range(int(np.clip(_MOST_SOLVED_VALUES / sites.mean.size, *_SOLVES)))
        ):
            variances = 1 / (adding @ (1 / sites.variance))
            responses = variances * (adding @ (sites.mean / sites.variance))
            given = kernel, inputs, self.offsets, responses, variances, check_deadline
            posterior, diagonal, log_evidence = KernelPosterior.given(*given)
            outputs = _at_sites(responses, variances, posterior.coefficients, diagonal).at(at)
            likelihood = self.likelihood
            self._keep(everyone, outputs, sites)
            if not n_left or divergence(sites, self._sites(everyone), outputs) < tol:
                break
            self._update_noise(self.targets, outputs, sites, 1.0)
            # All the rows move at once, so each goes only part of the way.
            new = self._sites(everyone)
            sites = Marginals(new.mean, new.variance / _DAMPING).times(
                Marginals(sites.mean, sites.variance / (1 - _DAMPING))
            )
        # Rows that share their inputs have lost their scatter about their mean.
        scatter = (sites.mean - responses[at]) ** 2 / sites.variance + np.log(
            2 * np.pi * sites.variance
        )
        log_evidence += (np.log(2 * np.pi * variances).sum() - scatter.sum()) / 2
        # Inputs that many rows share will recur, so most of those rows stay in.
        kept = (1 - MOST_MEAN_COPIES / (adding @ self.targets.counts)).clip(0)
        alone = np.maximum(1 / diagonal - variances, 1e-12 * variances)
        posterior = replace(posterior, left_out=1 / (1 / alone + kept / variances))
        if scale := self._local_scale():
            usual = np.quantile(alone[:, : len(scale.usual)], _USUAL_SHARE, axis=0)
            posterior = replace(posterior, local_scale=replace(scale, usual=usual))
        return Conditioned(posterior, likelihood, outputs, sites, float(log_evidence))

    def evidence_terms(self, fit: Conditioned) -> dict[str, float]:
        (mean, _), likelihood = fit.outputs, fit.likelihood
        total = fit.log_evidence_of_sites + log_ratio(
            likelihood, self.targets, fit.outputs, fit.sites
        )
        misfit = np.vdot(self.targets.counts, likelihood.energy_and_gradient(mean, self.targets)[0])
        penalty = np.vdot(mean - self.offsets, (fit.sites.mean - mean) / fit.sites.variance) / 2
        of_noise = likelihood.log_hyperparameter_volume(fit.outputs.moments(self.targets))
        volume = (total + misfit + penalty) / self._redundancy
        occam = self._log_occam_factor(fit.sites) + likelihood.log_hyperprior() + of_noise
        terms = -float(misfit), -float(penalty), float(volume), occam, 0.0
        return dict(zip(EVIDENCE_TERMS, terms, strict=True))

    def _log_occam_factor(self, sites: Marginals) -> float:
        """Return the log of the hyperparameters' prior density times their posterior's volume.

        Their information is the mean of the observed and the expected one, V' inverse(K) V / 2,
        where V holds the slopes of K a. One block's stands for that of all the rows.
        """
        rows, root, parts = slice(self.block_size), self.prior.root, []
        block, own = Block(self.kernel, self.inputs[rows], self.inputs), sites.at(rows)
        for j, inverse in enumerate(block.inverses(1 / own.variance)):
            solved = inverse @ (own.mean[:, j] - self.offsets[j])
            slopes = block.slopes({j: np.broadcast_to(solved, inverse.shape)})
            parts.append(np.linalg.cholesky(inverse).T @ slopes @ root)
        whitened = np.vstack(parts) * (len(self.inputs) / self.block_size / 2) ** 0.5
        information = (
            whitened @ whitened.T if len(whitened) < len(self.z) else whitened.T @ whitened
        )
        return -float(self.z @ self.z + np.linalg.slogdet(add_diagonal(information, 1.0))[1]) / 2

    def _best_constant(self) -> Floats:
        few = self.targets.map(itemgetter(slice(4 * self.block_size)))
        constant = np.zeros(len(self.offsets))
        for _ in range(_LOCAL_STEPS):
            at = np.broadcast_to(constant, (len(few.counts), len(constant)))
            mean, variance = sites_at(self.likelihood, few, Marginals(at, 0 * at))
            constant += (
                ((mean - at) / variance).sum(axis=0) / (1 + (1 / variance).sum(axis=0))
            ).clip(-1, 1)
        return constant

    def _rows(self, step: int) -> Integers:
        """Random rows hardly show what near ones share, or those of one level."""
        n_rows, kernel = len(self.inputs), self.kernel
        rows = self.random.permutation(n_rows)
        if n_rows > 2 * self.block_size and step % 3 == 1:
            rows = rows[: 30 * self.block_size]
            features = kernel.features(self.inputs[rows])
            distances = kernel.total_distances(features, features[:1])
            rows = rows[np.argsort(np.ravel(distances), kind="stable")]
        elif n_rows > 2 * self.block_size and step % 3 == 2 and kernel.levels.sizes:
            slots = kernel.levels.lookup(self.inputs[rows]).slots[
                :, step // 3 % len(kernel.levels.sizes)
            ]
            order = self.random.permutation(slots.max() + 2)[slots]
            if np.count_nonzero(order == order.min()) < self.block_size / 10:
                rows = rows[np.argsort(order, kind="stable")]
        return rows[: self.block_size]

    def _gradient(self, rows: Integers, reference: Array) -> tuple[Floats, float]:
        """Return the slopes of one block's log evidence, at fixed sites."""
        kernel, sites = self.kernel, self._sites(rows)
        prior = kernel.own_variances(
            kernel.features(self.inputs[rows]), kernel.levels.lookup(self.inputs[rows])
        )
        is_mild = (prior / sites.variance).max() < _SINGLE_RANGE and has_true_single(reference)
        try:
            return self._gradient_in(rows, sites, single(reference) if is_mild else reference)
        except np.linalg.LinAlgError:
            return self._gradient_in(rows, sites, reference)

    def _gradient_in(
        self, rows: Integers, sites: Marginals, reference: Array
    ) -> tuple[Floats, float]:
        block = Block(self.prior.kernel_at(self.z), self.inputs[rows], reference)
        targets = self.targets.map(itemgetter(rows))
        for is_last in (False, True):
            inverses = block.inverses(1 / sites.variance)
            pairs = zip(inverses, np.hsplit(sites.mean - self.offsets, len(inverses)), strict=True)
            solved = [inverse @ moved_to(inverse, own) for inverse, own in pairs]
            diagonals = np.transpose([to_numpy(each.diagonal()) for each in inverses])
            outputs = _at_sites(*sites, np.hstack([*map(to_numpy, solved)]), diagonals)
            self._keep(rows, outputs, sites)
            if is_last or divergence(sites, new := self._sites(rows), outputs) < _BLOCK_TOL:
                break
            sites = new
        self._update_noise(targets, outputs, sites, 1.0 if len(rows) == len(self.inputs) else 0.3)
        weights = {
            j: (a * a.T if a.shape[1] == 1 else a @ contiguous(a.T))
            - inverse * (a.shape[1] / self._redundancy)
            for j, (a, inverse) in enumerate(zip(solved, inverses, strict=True))
        }
        others = self.others.at(rows)
        energies, _ = self.likelihood.energy_and_gradient(others.mean, targets)
        return block.slopes(weights).sum(axis=0) / 2 @ self.prior.root, -float(
            np.average(energies, weights=targets.counts)
        )

    def _sites(self, rows: Any) -> Marginals:
        given = self.targets.map(itemgetter(rows)), self.others.at(rows), self.outputs.at(rows)
        sites = sites_given(self.likelihood, *given, _LOCAL_STEPS)
        if scale := self._local_scale():
            sites = with_scale_sites(self.likelihood, *given, sites, scale, _LOCAL_STEPS)
        return sites

    def _local_scale(self) -> LocalScale | None:
        """Only noise that adds to the outputs has their unit."""
        core, size = getattr(self.likelihood, "core", None), self.likelihood.n_noise_outputs
        if not (size and isinstance(core, NoiseLikelihood)):
            return None
        return LocalScale(core.variation, np.full(size, np.inf))

    def _keep(self, rows: Any, outputs: Marginals, sites: Marginals) -> None:
        if not all(np.isfinite(each).all() for each in outputs):
            raise FloatingPointError("the kernel's outputs are not finite")
        for kept, new in zip(
            (*self.outputs, *self.others), (*outputs, *outputs.times(sites, -1)), strict=True
        ):
            kept[rows] = new

    def _update_noise(
        self, targets: Targets, outputs: Marginals, sites: Marginals, share: float
    ) -> None:
        """A rough kernel can pass all noise off as function, and be sure of any repeated row."""
        if len(old := self.likelihood.drawn_constants):
            step = self.likelihood.updated(outputs.moments(targets)).drawn_constants - old
            leverages = np.resize(np.mean(outputs.variance / sites.variance, axis=0), len(old))
            step = np.where(leverages < _MOST_LEVERAGE, step, step.clip(0))
            self.likelihood = self.likelihood.given(old + share * step)


def _at_sites(responses: Floats, variances: Floats, solved: Floats, diagonal: Floats) -> Marginals:
    """Return the outputs, given inverse(K) times the responses, and that inverse's diagonal."""
    leverages = (1 - variances * diagonal).clip(1e-12, 1 - 1e-12)
    return Marginals(responses - variances * solved, variances * leverages)
