"""Fit a network to real targets."""

from typing import ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._core.validation import (
    all_or_nothing,
    check_magnitudes,
    check_option,
    check_positive,
    check_sample_weight,
    check_y_std,
)
from skbayesbp._estimators.callbacks import Task, with_callbacks
from skbayesbp._estimators.regressor import squeeze
from skbayesbp._inference.laplace import Result
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inputs.merging import merge_rows
from skbayesbp._inputs.scaling import Scaling
from skbayesbp._model.regression import RegressionHooks
from skbayesbp._parts.likelihoods.noise import ConstantNoise, NoiseFamily
from skbayesbp._parts.likelihoods.resolve import resolve_noise
from skbayesbp._targets.held_out import HeldOutTargets
from skbayesbp.distributions._noisy_function import Exponentiated, NoisyFunction

_FAMILIES: dict[str | None, type[NoisyFunction]] = {None: NoisyFunction, "log": Exponentiated}
_NOISE_RANGE = np.array([1e-6, 10.0])  # relative to the targets' standard deviation

Fitted = TypeVar("Fitted", bound="RegressionTask")


class RegressionTask(RegressorMixin, RegressionHooks):  # type: ignore[misc]
    noise: str | NoiseFamily
    noise_std: ArrayLike | None
    noise_init: float
    target_transform: str | None

    # Lets `return_std` through a Pipeline when metadata routing is on.
    __metadata_request__predict: ClassVar = {"return_std": True, "return_cov": True}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @with_callbacks
    def fit(
        self: Fitted,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        y_std: ArrayLike | None = None,
    ) -> Fitted:
        """Train the network, and set its priors and noise levels by the evidence.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Inputs in any units, with or without categorical columns and gaps.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Targets, in any units.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row was seen. For measurement errors, use `y_std`.
        y_std : float or array-like of shape (n_samples,) or like `y`, default=None
            Known standard deviations of the measurement errors, in y's units. They add
            in variance to the fitted noise, and are not part of predictions.

        Returns
        -------
        self : estimator
            The fitted estimator.
        """
        task = Task.begin(self, X, y)
        with all_or_nothing(self):
            check_option(self.target_transform, "target_transform", _FAMILIES)
            check_positive(self.noise_init, "noise_init")
            self._check_parameters()
            table, y = self._check_training_data(X, y)
            if len(y) == 1 and self.noise_std is None:
                raise ValueError(
                    "1 sample cannot show the noise level. Add rows, or set noise_std."
                )
            errors = check_y_std(y_std, y.shape)
            weights = check_sample_weight(sample_weight, len(y))
            schema, values = self._read_training_table(table, weights)
            merged = merge_rows([values, y, errors], weights)

            family = _FAMILIES[self.target_transform]
            targets, slopes = family.warp(y[merged.index])
            natural = Scaling.of_targets(targets, merged.counts)
            _check_spread(natural.scale)
            scaling = natural if self.standardize else Scaling.identity(y.shape[1])
            slopes /= scaling.scale
            known_variance = (slopes * errors[merged.index]) ** 2
            resumes = self._inherits and (family, y.shape[1]) == (self._family, self.n_outputs_)

            known = known_variance if known_variance.any() else None
            start = self.noise_init * natural.scale
            if resumes and isinstance(last := self._checkpoint.likelihood, ConstantNoise):
                start = np.sqrt(last.variance) * self._target_scaling.scale
            scaled = Targets(scaling.apply(targets), merged.counts[:, None], known)
            output_change = self._target_scaling.map_to(scaling) if resumes else None
            self._family, self._target_scaling = family, scaling

            result = self._fit_network(
                task,
                schema,
                values,
                merged,
                scaled,
                self._initial_likelihood(start, natural.scale, scaling.scale, scaled),
                log_jacobians=np.log(slopes).sum(axis=1),
                output_change=output_change,
            )
            self._store_noise(result)
        task.end()
        return self

    def _traits(self) -> set[str]:
        own = {"a log target": self.target_transform, "a fixed noise_std": self.noise_std}
        chosen = {name for name, value in own.items() if value is not None}
        return super()._traits() | resolve_noise(self.noise)._traits | chosen

    def _initial_likelihood(
        self, start: Floats, spread: Floats, unit: Floats, targets: Targets
    ) -> Likelihood:
        """Return the noise model, for targets of `spread` that the network sees in `unit`."""
        noise, n_rows = resolve_noise(self.noise), float(targets.counts.sum())
        if self.noise_std is None:
            limits = np.outer(spread / unit, _NOISE_RANGE) ** 2
            return noise._start(np.clip((start / unit) ** 2, *limits.T), limits, n_rows)
        std = check_magnitudes(self.noise_std, "noise_std", allow_zero=True)
        if std.shape not in ((), unit.shape):
            raise ValueError(
                f"noise_std must be one number, or one for each of the {len(unit)} outputs; "
                f"got shape {std.shape}."
            )
        variance = (std / unit) ** 2
        known = 0.0 if targets.known_variance is None else targets.known_variance
        if not (variance + known).all():
            raise ValueError("noise_std must be positive, unless y_std is positive in every row.")
        return noise._start(variance, None, n_rows)

    @property
    def _may_be_corrected(self) -> bool:
        # A known noise stays as it is, and longer tails in log y would move the mean.
        return self.noise_std is None and self.target_transform is None

    def _held_out_rows(self, minimum: Minimum, rows: Integers, counts: Floats) -> HeldOutTargets:
        blocks, scale = minimum.held_out_sample, self._target_scaling.scale
        likelihood = self._likelihood.coarsened()
        return HeldOutTargets(rows, counts, blocks, likelihood, scale, minimum.optimism)

    def _store_noise(self, result: Result) -> None:
        minimum, scale = result.training.minimum, self._target_scaling.scale
        noise = np.sqrt(minimum.mean_noise_variance()) * scale
        self.n_outputs_: int = len(noise)
        self.noise_std_ = noise if self.n_outputs_ > 1 else float(noise[0])
        by_round = np.array([record.noise_variance for record in result.training.rounds])
        self.history_["noise_std"] = squeeze(np.sqrt(by_round) * scale)


def _check_spread(spread: Floats) -> None:
    if extreme := [float(value) for value in spread if not 1e-140 < value < 1e140]:
        raise ValueError(
            f"y varies on a scale of {extreme[0]:.0e}, whose square float64 cannot hold. "
            "Express y in other units."
        )
