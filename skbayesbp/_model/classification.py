"""Fit a network to class labels, and average its probabilities over the posterior."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import Targets
from skbayesbp._core.validation import (
    all_or_nothing,
    check_option,
    check_positive,
    check_sample_weight,
)
from skbayesbp._estimators.callbacks import Task, with_callbacks
from skbayesbp._estimators.classifier import ClassificationMethods, ClassSpread
from skbayesbp._estimators.network import BaseBayesianModel
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inputs.merging import merge_rows
from skbayesbp._parts.likelihoods.categorical import OUTPUTS, Categorical
from skbayesbp._posteriors.gaussian import GaussianPosterior
from skbayesbp._targets.held_out import HeldOutLabels
from skbayesbp._targets.labels import class_weights

Fitted = TypeVar("Fitted", bound="ClassificationTask")


class ClassificationTask(ClassificationMethods, ClassifierMixin, BaseBayesianModel):  # type: ignore[misc]
    class_weight: Mapping[Any, float] | str | None
    covariance_scale: float | None
    output: str
    _likelihood: Categorical

    @with_callbacks
    def fit(
        self: Fitted, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Fitted:
        """Train the network, and set its priors by the evidence.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Inputs in any units, with or without categorical columns and gaps.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row was seen.

        Returns
        -------
        self : estimator
            The fitted estimator.
        """
        task = Task.begin(self, X, y)
        with all_or_nothing(self):
            self._check_parameters()
            check_option(self.output, "output", OUTPUTS)
            if self.covariance_scale is not None:
                check_positive(self.covariance_scale, "covariance_scale")
            table, y = self._check_training_data(X, y)
            check_classification_targets(y)
            classes, codes = np.unique(y, return_inverse=True)
            if self._resumes and not np.array_equal(classes, self.classes_):
                raise ValueError(
                    f"warm_start=True needs the classes of the last fit, {self.classes_.tolist()}, "
                    f"but y has {classes.tolist()}. Set warm_start=False."
                )
            weights = check_sample_weight(sample_weight, len(y))
            factors = class_weights(self.class_weight, classes, codes, weights)
            schema, values = self._read_training_table(table, weights)
            merged = merge_rows([values, codes[:, None]], weights * (factors[codes] > 0))
            codes = codes[merged.index]
            merged = replace(merged, counts=merged.counts * factors[codes])
            one_hot = (codes[:, None] == np.arange(len(classes))).astype(np.float64)
            self.classes_ = classes

            self._fit_network(
                task,
                schema,
                values,
                merged,
                Targets(one_hot, merged.counts[:, None]),
                Categorical.for_classes(len(classes), self.covariance_scale, self.output),
            )
            self.covariance_scale_ = self._likelihood.covariance_scale
        task.end()
        return self

    def _traits(self) -> set[str]:
        return super()._traits() | {"a varying entropy"}

    @property
    def _may_be_corrected(self) -> bool:
        return self.covariance_scale is None

    def _held_out_rows(self, minimum: Minimum, rows: Integers, counts: Floats) -> HeldOutLabels:
        likelihood = cast(Categorical, minimum.predictive_likelihood)  # which has few nodes
        return HeldOutLabels(rows, counts, minimum.held_out_sample, likelihood)

    def _corrected(self, logit_scale: float) -> "ClassificationTask":
        """Return a view that predicts with a pool's correction."""
        view = copy(self)
        view._likelihood = replace(self._likelihood, logit_scale=logit_scale)
        return view

    def _expanded_proba(self, X: ArrayLike) -> Floats:
        def expanded(inputs: Floats) -> Floats:
            likelihood, moments = self._likelihood.expanded(), self._posterior.second_order_moments
            at_nodes = likelihood.proba_at_nodes(*moments(inputs))
            return np.concatenate([proba @ likelihood.node_weights for proba in at_nodes])

        values = self._read(X)
        return self._intake.average(values, expanded)

    def _log_proba(self, X: ArrayLike) -> Floats:
        values, posterior = self._read(X), self._placed_posterior
        logs = [
            segments.log_mean(self._likelihood.log_proba(*posterior.moments(inputs)))
            for inputs, segments in self._intake.chunks(values)
        ]
        return np.minimum(np.concatenate(logs), 0.0)

    def _spread(self, X: ArrayLike) -> ClassSpread:
        values = self._read(X)
        # A row's completions are taken to move together with the weights. Whatever else
        # they differ in is aleatoric.
        (proba, std, information), segments = self._intake.evaluate(
            values, partial(self._spread_at, self._placed_posterior)
        )
        proba, std, information = map(segments.mean, (proba, std, information))
        return ClassSpread(
            proba, std**2, np.zeros_like(proba), entr(proba).sum(axis=1) - information
        )

    def _spread_at(self, posterior: GaussianPosterior, inputs: Floats) -> tuple[Floats, ...]:
        """Return the probabilities, their deviations, and the entropy due to the weights."""
        weights, chunks = self._likelihood.node_weights, []
        for draws in self._likelihood.proba_at_nodes(*posterior.moments(inputs)):
            proba = draws @ weights
            variance = (draws - proba[..., None]) ** 2 @ weights
            information = entr(proba).sum(axis=1) - entr(draws).sum(axis=1) @ weights
            chunks.append((proba, np.sqrt(variance), information))
        return tuple(map(np.concatenate, zip(*chunks, strict=True)))
