"""What the regressor and the classifier share: build the parts, train, store the result."""

import warnings
from dataclasses import replace
from numbers import Integral
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import (
    Tags,
    assert_all_finite,
    check_consistent_length,
    check_random_state,
    check_scalar,
    column_or_1d,
    get_tags,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from skbayesbp._backend import Floats, blas_threads_for
from skbayesbp._data import Affine, Targets
from skbayesbp._encoding import Encoding
from skbayesbp._importances import importances
from skbayesbp._inference.evidence_loop import NUMERICAL_FAILURES, Outcome, Round, Training, train
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.posterior import GaussianPosterior
from skbayesbp._intake import Completer, Intake, read_training_table
from skbayesbp._interfaces import Likelihood
from skbayesbp._merging import MergedRows
from skbayesbp._networks import ACTIVATIONS, MLP
from skbayesbp._tables import CategoricalFeatures, Schema, Table, as_table
from skbayesbp._validation import (
    Seed,
    check_flag,
    check_layer_sizes,
    check_magnitudes,
    check_option,
    check_positive,
    check_real_targets,
    check_targets_present,
)
from skbayesbp.priors import WeightDecay
from skbayesbp.priors._grouped import GroupedGaussian
from skbayesbp.priors._weight_decay import resolve_prior

_PRECISION_ADVICE = (
    "This happens when the data fix some weights far more tightly than the prior fixes "
    "others. Keep standardize=True and sample weights moderate, raise prior_precision, or, "
    "for noise-free targets, set noise_std to the smallest error that matters."
)


class BaseBayesianMLP(BaseEstimator):  # type: ignore[misc]
    """A subclass validates and encodes its targets, chooses a likelihood, and predicts."""

    hidden_layer_sizes: tuple[int, ...] | int
    activation: str
    prior: str | WeightDecay
    prior_precision: ArrayLike | None
    prior_strength_init: float
    curvature: str
    completer: Completer
    missing_indicators: bool
    redraw_completions: bool
    categorical_features: CategoricalFeatures
    standardize: bool
    max_iter: int
    tol: float
    warm_start: bool
    random_state: Seed
    verbose: int

    _posterior: GaussianPosterior
    _prior: GroupedGaussian
    _intake: Intake
    effective_n_params_: float

    @property
    def _resumes(self) -> bool:
        return bool(self.warm_start) and hasattr(self, "_posterior")

    @property
    def _inherits(self) -> bool:
        """Whether a warm start has more than intercepts to keep: dead units never revive."""
        return self._resumes and self.effective_n_params_ > self._posterior.network.n_outputs + 1

    def _check_parameters(self) -> None:
        check_layer_sizes(self.hidden_layer_sizes)
        check_option(self.activation, "activation", ACTIVATIONS)
        check_positive(self.prior_strength_init, "prior_strength_init")
        check_option(self.curvature, "curvature", ("auto", "gauss_newton"))
        for name in ("missing_indicators", "redraw_completions", "standardize", "warm_start"):
            check_flag(getattr(self, name), name)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        check_positive(self.tol, "tol")
        check_scalar(self.verbose, "verbose", Integral, min_val=0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.completer is not None
        return tags

    def _check_training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[Table, NDArray[Any]]:
        table = as_table(X)
        validate_data(self, table, y, reset=not self._resumes, skip_check_array=True)
        check_targets_present(y)
        if get_tags(self).target_tags.multi_output:
            targets = check_real_targets(y)
        else:
            targets = column_or_1d(y, warn=True)
            assert_all_finite(targets, input_name="y")
        check_consistent_length(table, targets)
        return table, targets

    def _read_training_table(self, table: Table, weights: Floats) -> tuple[Schema, Floats]:
        self.completer_, schema, values = read_training_table(
            table, weights, self.completer, self.categorical_features
        )
        return schema, values

    def _read(self, X: ArrayLike) -> Floats:
        """Return the cells of rows to predict at."""
        check_is_fitted(self)
        table = as_table(X)
        validate_data(self, table, reset=False, skip_check_array=True)
        return self._intake.read(table)

    def _fit_network(
        self,
        schema: Schema,
        values: Floats,
        merged: MergedRows,
        targets: Targets,
        likelihood: Likelihood,
        *,
        log_jacobians: Floats | float = 0.0,
        output_change: Affine | None = None,
    ) -> Training:
        """Train on the merged rows of `values`, and set the attributes that both tasks have.

        `targets` and `log_jacobians` have one entry per merged row; the last turns a log
        density into the user's units. `output_change` takes a warm start's outputs to the
        present target scaling.
        """
        encoding = Encoding.learn(
            schema, values, merged, standardize=self.standardize, indicators=self.missing_indicators
        )
        intake = Intake(encoding, None if self.completer_ is None else self.completer_._model)
        data, order = intake.dataset(values, merged.index, targets)
        merged = merged.reordered(order)
        hidden = check_layer_sizes(self.hidden_layer_sizes)
        network = MLP(
            (encoding.n_inputs, *hidden, likelihood.n_outputs), ACTIVATIONS[self.activation]
        )
        objective = Objective(network, likelihood, self._initial_prior(network, encoding), data)
        weights = self._initial_weights(network, encoding, output_change)

        log_jacobians = (log_jacobians * np.ones(len(data)))[order]
        with blas_threads_for(network.n_weights):
            training = self._train(objective, weights, float(merged.counts @ log_jacobians))
            self._store_weights(training.minimum)
            self._store_scores(training, merged, log_jacobians)
            self.feature_importances_ = importances(self._posterior, data, encoding.layout())
        self._intake = intake
        self.input_names_ = np.array(encoding.input_names(), dtype=object)
        return training

    def _initial_prior(self, network: MLP, encoding: Encoding) -> GroupedGaussian:
        fixed = None
        if self.prior_precision is not None:
            fixed = check_magnitudes(self.prior_precision, "prior_precision", allow_zero=False)
            fixed = fixed.ravel()
        layout = network.layout(encoding.layout())
        prior = resolve_prior(self.prior).start(layout, self.prior_strength_init, fixed)
        if self._inherits and prior.names == self._prior.names:
            return prior.with_precision(self._prior.precision)
        return prior

    def _initial_weights(
        self, network: MLP, encoding: Encoding, output_change: Affine | None
    ) -> Floats:
        if self._resumes and (sizes := self._posterior.network.sizes[1:]) != network.sizes[1:]:
            raise ValueError(
                f"warm_start=True needs the layer sizes of the last fit, {sizes}, but "
                f"hidden_layer_sizes and y now give {network.sizes[1:]}. Set warm_start=False."
            )
        if not self._inherits:
            return network.initial_weights(
                network.layout(encoding.layout()), check_random_state(self.random_state)
            )
        output_change = output_change or (np.eye(network.n_outputs), np.zeros(network.n_outputs))
        last = self._posterior
        input_change = encoding.map_to(self._intake.encoding)
        return last.network.rescaled(last.weights, input_change, output_change)

    def _train(self, objective: Objective, weights: Floats, log_jacobian: float) -> Training:
        def print_round(number: int, record: Round) -> None:
            loo = record.mean_held_out_log_density + log_jacobian / objective.data.total_count
            print(
                f"Round {number:3d}: log evidence {record.log_evidence + log_jacobian:11.2f}, "
                f"leave-one-out log density {loo:7.3f}, "
                f"{record.effective_n_params:.1f} of {len(weights)} weights determined",
                flush=True,
            )

        try:
            training = train(
                objective,
                weights,
                max_rounds=self.max_iter,
                tol=self.tol,
                redraw=self.redraw_completions,
                on_round=print_round if self.verbose else None,
            )
        except NUMERICAL_FAILURES as error:
            raise ValueError(
                f"The posterior cannot be computed in float64: {error}. {_PRECISION_ADVICE}"
            ) from error
        if self.verbose:
            print(f"Kept round {training.chosen + 1}, and finished training its weights.")
        self._warn_unless_settled(training.outcome)
        return training

    def _warn_unless_settled(self, outcome: Outcome) -> None:
        if outcome is Outcome.SETTLED:
            return
        message = (
            f"The fit was still improving by more than tol={self.tol} nats per row after "
            f"max_iter={self.max_iter} rounds. Raise max_iter, or raise tol to accept it."
            if outcome is Outcome.STILL_IMPROVING
            else "Training stopped at the limit of float64 precision, and kept the best round "
            f"before that; its error bars may be too wide. {_PRECISION_ADVICE}"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=5)

    def _store_weights(self, minimum: Minimum) -> None:
        posterior, prior = minimum.posterior, minimum.objective.prior
        assert isinstance(prior, GroupedGaussian)
        self._posterior = replace(posterior, curvature=posterior.curvature.on_host())
        self._prior = prior
        self.curvature_ = "gauss_newton"
        self.prior_groups_ = np.array(prior.names, dtype=object)
        self.prior_precision_ = prior.precision.copy()
        self.effective_n_params_ = minimum.effective_n_params
        self.coefs_, self.intercepts_ = _by_layer(posterior.network, posterior.weights)
        self.coefs_std_, self.intercepts_std_ = _by_layer(
            posterior.network, np.sqrt(posterior.curvature.inverse_diagonal)
        )

    def _store_scores(self, training: Training, merged: MergedRows, log_jacobians: Floats) -> None:
        log_jacobian = float(merged.counts @ log_jacobians)
        self.evidence_terms_ = training.minimum.evidence_terms()
        self.evidence_terms_["likelihood"] += log_jacobian
        self.log_evidence_ = sum(self.evidence_terms_.values())
        self.loo_log_density_ = merged.spread(training.minimum.loo_log_density() + log_jacobians)
        self._held_out_log_density = merged.spread(
            training.minimum.held_out_log_density + log_jacobians
        )
        self._row_counts = merged.shares()
        self.converged_ = training.outcome is Outcome.SETTLED
        self.n_iter_ = len(training.rounds)

        def column(name: str) -> Any:
            return np.array([attrgetter(name)(record) for record in training.rounds])

        self.history_ = {
            "log_evidence": column("log_evidence") + log_jacobian,
            "loo_log_density": column("mean_held_out_log_density")
            + log_jacobian / merged.counts.sum(),
            "effective_n_params": column("effective_n_params"),
            "prior_precision": column("objective.prior.precision"),
            "chosen": np.arange(self.n_iter_) == training.chosen,
        }


def _by_layer(network: MLP, values: Floats) -> tuple[list[Floats], list[Floats]]:
    matrices = network.matrices(values)
    return [matrix[:-1].copy() for matrix in matrices], [matrix[-1].copy() for matrix in matrices]
