"""Carry a fit on from its minimum by Markov chains, and check that they have mixed."""

from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats, Integers, to_numpy
from skbayesbp._core.data import Dataset
from skbayesbp._core.interfaces import Likelihood, OutputMoments
from skbayesbp._core.memory import require_memory
from skbayesbp._families.calibration import UNCALIBRATED
from skbayesbp._families.categorical import Categorical
from skbayesbp._inference.mcmc import MCMC, run_chains
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.mixing import r_hat_and_size
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inference.row_fits import HeldOut
from skbayesbp._model.fitted import Fit, FittedModel, SampledModel
from skbayesbp._model.sampled_predictions import smoothed
from skbayesbp._posteriors.sampled import TINY_VARIANCE, SampledPosterior

_N_WATCHED_ROWS, _WORST_SHARE = 200, 0.1
_MOST_R_HAT, _FEWEST_EFFECTIVE = 1.1, 40
_MOST_JUDGED_DRAWS = 32


@dataclass(frozen=True)
class Sampled:
    """The draws that chains have made from one minimum."""

    minimum: Minimum
    draws: SampledPosterior  # which reads the rows as the minimum holds them
    constants: Floats
    n_chains: int

    @classmethod
    def of(
        cls, settings: MCMC, minimum: Minimum, random: np.random.Generator, monitor: Monitor
    ) -> "Sampled":
        n_draws, size = settings.n_chains * settings.n_draws, len(minimum.weights)
        require_memory(
            (2 * n_draws + settings.n_warmup) * size,
            f"Keeping {n_draws:,} draws of {size:,} weights",
            "Ask MCMC for fewer n_draws, and for more max_steps between them.",
        )
        if (data := minimum.objective.data).blocks[0].targets.effect_variance is not None:
            exact = Dataset(tuple(rows.blurred_by(None) for rows in data.blocks))
            minimum = Minimum(
                replace(minimum.objective, data=exact), minimum.weights, minimum.curvature
            )
        chains = run_chains(settings, minimum, random, monitor)
        draws = SampledPosterior(minimum.objective.network, chains.weights, chains.level_variances)
        return cls(minimum, draws, chains.constants, settings.n_chains)

    @property
    def likelihood(self) -> Likelihood:
        """At the mean of its constants, and with none of the Gaussian's corrections."""
        likelihood = self.minimum.objective.likelihood.given(self.constants.mean(axis=0))
        if isinstance(likelihood, Categorical):
            return replace(likelihood, covariance_scale=1.0)
        return likelihood

    def held_out(self, rows: Integers) -> list[HeldOut]:
        """Return the outputs at rising `rows` that had no weight; draws count as completions."""
        every = slice(None, None, -(-len(self.constants) // _MOST_JUDGED_DRAWS))
        few, blocks, start = replace(self.draws, weights=self.draws.weights[every]), [], 0
        for placed in self.minimum.objective.data.chunks(len(few.weights)):
            chunk = placed.map(to_numpy)
            own = rows[(start <= rows) & (rows < start + len(chunk))] - start
            start += len(chunk)
            if not len(own):
                continue
            inputs = chunk.inputs.reshape(len(chunk), chunk.n_completions, -1)[own]
            centres, covariance = smoothed(few.outputs(inputs.reshape(-1, inputs.shape[2])))
            _, size, n_draws = centres.shape
            logs = np.zeros((len(chunk), 1)) if chunk.log_weights is None else chunk.log_weights
            targets = chunk.targets.map(itemgetter(own))
            moments = OutputMoments(
                centres.mT.reshape(-1, size),
                (covariance + TINY_VARIANCE * np.eye(size)).repeat(n_draws, axis=0),
                targets.repeat(chunk.n_completions * n_draws),
            )
            blocks.append(HeldOut(moments, logs[own].repeat(n_draws, axis=1) - np.log(n_draws)))
        return blocks

    def fit(self, laplace: Fit, model: FittedModel) -> Fit:
        """Return the `laplace` fit of this minimum, whose `model` now predicts by the draws."""
        r_hats, sizes = r_hat_and_size(self._watched(model.target))
        r_hat = float(np.quantile(r_hats, 1 - _WORST_SHARE, method="higher"))
        size, warnings = float(np.quantile(sizes, _WORST_SHARE)), []
        if not (r_hat <= _MOST_R_HAT and size >= _FEWEST_EFFECTIVE):
            warnings.append(
                f"The chains have not mixed: a tenth of the predictions have an R-hat of "
                f"{r_hat:.2f} or more, or an effective sample size of {size:.0f} or less. The "
                "error bars may be too narrow. Pass inference=MCMC(...) with more max_steps or "
                "n_draws, or use fewer units."
            )
        changes: dict[str, Any] = {
            "likelihood": self.likelihood,
            "calibration": UNCALIBRATED,
            "concerns": model.concerns + warnings,
            "draws": replace(self.draws, features=model.posterior.features),
            "constants": self.constants,
        }
        return replace(
            laplace,
            model=SampledModel(**vars(model) | changes),
            report=laplace.report | {"r_hat": r_hat, "effective_sample_size": size},
            warnings=laplace.warnings + warnings,
        )

    def _watched(self, target: Any) -> Floats:
        """Return each chain's predictions of some training rows, with the rows last."""
        inputs = self.minimum.objective.data.sample(_N_WATCHED_ROWS)[0]
        outputs, likelihood = self.draws.outputs(inputs), self.likelihood
        known, means = self.draws.of_means(np.zeros(len(inputs))), []
        for draw, constants in enumerate(self.constants):
            own, given = likelihood.given(constants), outputs[..., draw]
            if isinstance(own, Categorical):
                means.append(own.log_proba_given(given))
            else:
                means.append(target.law(own, (given, known)).mean)
        return np.reshape(means, (self.n_chains, len(means) // self.n_chains, -1))
