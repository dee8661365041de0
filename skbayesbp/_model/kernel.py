"""Fit an infinitely wide layer. Classes are fitted as a regression on their dummies."""

from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inference.class_link import fitted_link
from skbayesbp._inference.kernel_evidence import KernelEvidence
from skbayesbp._inference.kernel_sites import Conditioned, Sites
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inference.row_fits import HeldOut
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._model.architectures import InfiniteLayer
from skbayesbp._model.filled_rows import FilledRows, history_of, of_outputs
from skbayesbp._model.fitted import Fit
from skbayesbp._model.specification import Specification
from skbayesbp._posteriors.base import Posterior
from skbayesbp._posteriors.kernel import KernelPosterior
from skbayesbp._posteriors.local_scale import LocallyScaledPosterior

_MOST_SEARCHED_SITES = 800  # whose evidence sets the hyperparameters
# A rough kernel can stand in for all the noise, and would then be sure of any row it has seen.
_LEAST_NOISE_SHARE = 0.05
_EXPONENTS = np.linspace(0, 2, 21)


def fit_kernel(
    specification: Specification,
    layer: InfiniteLayer,
    rows: FilledRows,
    monitor: Monitor,
    *,
    is_pooled: bool,
) -> Fit:
    if rows.targets.known_variance is not None:
        raise ValueError("A kernel takes no y_std. Use kernel=None, or leave y_std out.")
    if rows.targets.censoring is not None:
        raise ValueError("A kernel takes no censored rows. Use kernel=None.")
    if rows.targets.sources is not None:
        raise ValueError(
            "A kernel has no masses for heaped values, as this pool's other members do."
        )
    examination, max_steps = rows.examination, specification.schedule.max_rounds
    whole = _Problem.of(rows, layer, np.ones(len(rows.inputs)))
    start = whole.evidence.start
    fold, history = examination.fold_for(len(start)) if is_pooled else None, list[float]()
    shares = examination.shares(fold)
    judged = np.flatnonzero(shares)
    part = whole if fold is None else _Problem.of(rows, layer, examination.deal.trained[fold])
    vector, has_settled = part.search(start, max_steps, monitor, history)
    if fold is not None:
        trial = part.solved(vector, monitor)
        likelihood = trial.likelihood
        block = rows.held_out(judged, *trial.posterior.moments(rows.inputs[judged]))
        if len(part.evidence.sites) < len(whole.evidence.sites):  # else it saw all that it can
            vector, has_settled = whole.search(vector, max_steps, monitor, history)
    final = whole.solved(vector, monitor)
    if fold is None:
        likelihood, block = final.likelihood, final.without(whole.one_copy, judged)

    figures = {
        "curvature": "kernel",
        "hidden_layer_sizes": (),
        "effective_n_params": final.conditioned.effective_n_params,
        "prior_groups": np.array(_groups(rows.pipeline.encoding)[0], dtype=object),
        "prior_precision": np.exp(-vector[:-3]),
        "history": history_of(len(history), len(history) - 1, cost=np.array(history)),
        **of_outputs(final.kernel.coefficients, final.intercepts),
        "n_iter": max(len(history), 1),
        "converged": has_settled and not monitor.is_stopped,
    }
    warnings = [f"The kernel's evidence was still rising after max_iter={max_steps} steps."]
    everyone = np.arange(len(rows.inputs))
    return rows.fit(
        rows.predictor(final.posterior, final.likelihood),
        (everyone, final.without(np.ones(len(everyone)), everyone)),
        figures,
        [] if has_settled else warnings,
        examination.record(judged, shares[judged], likelihood, [block], fold=fold),
    )


def _groups(encoding: Encoding) -> tuple[list[str], Integers]:
    """Give a length to each column, each cycle, and the indicators of gaps together."""
    layout = encoding.layout()
    keys = [(j, "") if j >= 0 else (j, b) for j, b in zip(layout.column, layout.block, strict=True)]
    keys += [(j, "") for j in encoding.lookups]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    names = [str(block or layout.column_names[j]) for j, block in numbers]
    return names, np.array([numbers[key] for key in keys])


@dataclass(frozen=True)
class _Problem:
    """The regression that a kernel solves, on those rows that it may see."""

    rows: FilledRows
    used: Integers
    counts: Floats  # of the rows that are used, like the next three
    values: Floats  # standardised
    precisions: Floats
    one_copy: Floats  # the share of a row that is one observation
    sites: Sites
    evidence: KernelEvidence

    @classmethod
    def of(cls, rows: FilledRows, layer: InfiniteLayer, shares: Floats) -> "_Problem":
        used, deal = np.flatnonzero(shares), rows.examination.deal
        counts, values = (rows.targets.counts[:, 0] * shares)[used], rows.targets.values[used]
        if (likelihood := rows.examination.targets.likelihood).is_categorical:
            values = values[:, -likelihood.n_outputs :]
            values = values - np.average(values, axis=0, weights=counts)
            values /= np.sqrt(np.average(values**2, axis=0, weights=counts).mean()) or 1.0
        # A weight that is no chance repeat makes one row more precise, and not several.
        n_observations = (deal.copies * shares)[used] if deal.repeats_recur else np.ones(len(used))
        precisions = counts * (n_observations.sum() / counts.sum())
        sites = Sites.of(rows.inputs[used], values, precisions, n_observations)

        encoding, few = rows.pipeline.encoding, slice(_MOST_SEARCHED_SITES)
        evidence = KernelEvidence(
            sites.inputs[few],
            sites.means[few],
            sites.noise_factors[few],
            _groups(encoding)[1],
            encoding.is_continuous & (layer.metric == "cityblock"),
            learns_power=layer.metric == "euclidean",
        )
        return cls(rows, used, counts, values, precisions, 1 / n_observations, sites, evidence)

    def search(
        self, start: Floats, max_steps: int, monitor: Monitor, costs: list[float]
    ) -> tuple[Floats, bool]:
        def after_step(vector: Floats, cost: float) -> bool:
            def snapshot() -> Any:
                solution = self.solved(vector, monitor)
                return self.rows.predictor(solution.posterior, solution.likelihood)

            monitor.check_deadline()
            monitor.begin_round()
            costs.append(cost)
            monitor.report_round(len(costs), f"cost of the kernel {cost:11.2f}", snapshot)
            return monitor.is_stopped

        return self.evidence.maximised(start, max_steps, after_step)

    def solved(self, vector: Floats, monitor: Monitor) -> "_Solution":
        kernel, noise = self.evidence.kernel_at(vector)
        conditioned = Conditioned.of(
            kernel, self.sites, noise, float(np.exp(vector[-3])), monitor.check_deadline
        )
        likelihood: Any = self.rows.examination.targets.likelihood
        size = likelihood.n_mean_outputs
        if likelihood.is_categorical:
            mean, variance = conditioned.without(self.values, self.precisions * self.one_copy)
            targets = self.rows.targets.map(itemgetter(self.used))
            targets = replace(targets, counts=self.counts[:, None])
            unit = np.exp(vector[-3])
            slope, scale, intercepts = fitted_link(likelihood, mean, unit * variance, targets)
            scales = np.full(size, unit * scale)
            return _Solution(self, conditioned, likelihood, slope, intercepts, scales)

        # The evidence saw a sample, and one scale for all targets. Each now gets its own.
        mean, variance = conditioned.without(self.values, self.precisions)
        is_new = self.one_copy == self.one_copy.max()
        noise = max(conditioned.noise, _LEAST_NOISE_SHARE * float(np.median(variance)))
        totals = variance + noise / (self.one_copy * self.precisions)
        squares = (self.values - mean) ** 2 / totals[:, None]
        varying = likelihood if likelihood.n_noise_outputs else None
        constant = varying.warm_up() if varying else likelihood
        if varying:
            sizes, foretold = conditioned.error_sizes()
            foretold = foretold[self.sites.of_rows]
            exponents = _best_exponents(squares[is_new], foretold[is_new])
            squares /= foretold ** (2 * exponents)
        scales = np.maximum(squares[is_new].mean(axis=0), constant.variance_range[:, 0] / noise)
        constant = replace(constant, variance=noise * scales)
        plain = _Solution(self, conditioned, constant, 1.0, np.zeros(size), scales)
        if not varying:
            return plain
        local = LocallyScaledPosterior(plain.kernel, sizes, exponents, np.sqrt(constant.variance))
        likelihood = varying.after(constant)[0].coarsened()
        return replace(plain, likelihood=likelihood, local=(local, foretold**exponents))


def _best_exponents(squares: Floats, foretold: Floats) -> Floats:
    """Return the powers of the `foretold` sizes that explain squared errors best, as Laplace's."""
    scales = foretold ** _EXPONENTS[:, None, None]
    costs = np.log((np.sqrt(squares) / scales).mean(axis=1) + 1e-100) + np.log(scales).mean(axis=1)
    return np.asarray(_EXPONENTS[costs.argmin(axis=0)])


@dataclass(frozen=True)
class _Solution:
    """A conditioned kernel, and what turns its predictions into the likelihood's outputs."""

    problem: _Problem
    conditioned: Conditioned
    likelihood: Any
    slope: float
    intercepts: Floats
    variance_scales: Floats
    # If the noise varies: the posterior, and each row's scale once it is left out.
    local: tuple[LocallyScaledPosterior, Floats] | None = None

    @property
    def posterior(self) -> Posterior:
        return self.kernel if self.local is None else self.local[0]

    @property
    def kernel(self) -> KernelPosterior:
        plain = self.conditioned.posterior
        return replace(
            plain,
            coefficients=self.slope * plain.coefficients,
            intercepts=self.intercepts,
            variance_scales=self.variance_scales,
        )

    def without(self, shares: Floats, rows: Integers) -> HeldOut:
        """Return the outputs at `rows`, each without its share; all rows must have been used."""
        problem = self.problem
        mean, variance = self.conditioned.without(problem.values, problem.precisions * shares)
        covariance = variance[rows, None, None] * np.diag(self.variance_scales)
        moments = self.slope * mean[rows] + self.intercepts, covariance
        if self.local is not None:
            moments = self.local[0].stretched(*moments, self.local[1][rows])
        return problem.rows.held_out(rows, *moments)
