"""What all four estimators share: read the table, build the parts, train, store the result."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import utils
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from skbayesbp._core.backend import Floats, Integers, moved_to, to_numpy
from skbayesbp._core.data import Dataset, Targets
from skbayesbp._core.devices import reference_on
from skbayesbp._core.interfaces import Curvature, Likelihood, Prior
from skbayesbp._core.layouts import Affine, InputLayout
from skbayesbp._core.threads import blas_threads_for
from skbayesbp._core.validation import (
    check_real_targets,
    check_targets_present,
)
from skbayesbp._estimators.callbacks import FIT_CALLER, CallbackSupport, Task
from skbayesbp._inference.evidence_loop import NUMERICAL_FAILURES, Schedule, Watcher
from skbayesbp._inference.laplace import LaplaceInference, Result
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.pruning import Pruning
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.pipeline import InputPipeline, read_training_table
from skbayesbp._inputs.tables import Schema, Table, as_table
from skbayesbp._inputs.tables.cells import Cells
from skbayesbp._inputs.tables.names import check_columns
from skbayesbp._model import report as _reporting
from skbayesbp._model.curvature_choice import choose_curvature
from skbayesbp._model.importances import importances
from skbayesbp._model.specification import SharedParameters
from skbayesbp._parts.bases.features import Design
from skbayesbp._parts.curvature import LAYERWISE
from skbayesbp._parts.networks import MLP
from skbayesbp._parts.priors.resolve import resolve_prior
from skbayesbp._posteriors.gaussian import GaussianPosterior
from skbayesbp._targets.held_out import HeldOutRows, hand_over


@dataclass(frozen=True)
class Structure:
    """A network, and the training rows as it reads them."""

    network: MLP
    inputs: InputLayout
    data: Dataset
    design: Design | None = None


class BaseBayesianModel(CallbackSupport, SharedParameters, ABC):  # type: ignore[misc]
    """One subclass handles the targets and predicts, and another builds the `Structure`."""

    _posterior: GaussianPosterior
    _checkpoint: Checkpoint
    _intake: InputPipeline
    history_: dict[str, Any]

    @abstractmethod
    def _structure(self, encoding: Encoding, data: Dataset, n_outputs: int) -> Structure: ...

    @property
    @abstractmethod
    def _may_be_corrected(self) -> bool:
        """Whether a pool may change how confident this member is."""

    @abstractmethod
    def _held_out_rows(self, minimum: Minimum, rows: Integers, counts: Floats) -> HeldOutRows: ...

    @property
    def _resumes(self) -> bool:
        return bool(self.warm_start) and hasattr(self, "_checkpoint")

    @property
    def _inherits(self) -> bool:
        return self._resumes and self._checkpoint.is_alive

    def _check_training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[Table, NDArray[Any]]:
        table = as_table(X)
        check_columns(self, table, y, reset=not self._resumes)
        if utils.get_tags(self).target_tags.multi_output:
            targets = check_real_targets(y)
        else:
            check_targets_present(y)
            targets = utils.column_or_1d(y, warn=True)
            utils.assert_all_finite(targets, input_name="y")
        utils.check_consistent_length(table, targets)
        return table, targets

    def _read_training_table(self, table: Table, weights: Floats) -> tuple[Schema, Cells]:
        self.completer_, schema, values = read_training_table(
            table, weights, self.completer, self.categorical_features
        )
        return schema, values

    def _read(self, X: ArrayLike) -> Cells:
        """Return the cells of rows to predict at."""
        check_is_fitted(self)
        table = as_table(X)
        check_columns(self, table, reset=False)
        return self._intake.read(table)

    @property
    def _placed_posterior(self) -> GaussianPosterior:
        """The fitted state is plain NumPy, and goes to the device for each prediction."""
        return self._posterior.on(reference_on(self.device))

    def _fit_network(
        self,
        task: Task,
        schema: Schema,
        values: Cells,
        merged: MergedRows,
        targets: Targets,
        likelihood: Likelihood,
        *,
        log_jacobians: Floats | float = 0.0,
        output_change: Affine | None = None,
    ) -> Result:
        """Train on the merged rows of `values`, and set the attributes that both tasks have.

        `targets` and `log_jacobians` have one entry per merged row; the last turns a log
        density into the user's units. `output_change` takes a warm start's outputs to the
        present target scaling.
        """
        encoding = self._encoding_of(schema, values, merged)
        intake = InputPipeline(
            encoding, None if self.completer_ is None else self.completer_._model
        )
        data, order = intake.dataset(values, merged.index, targets)
        merged, log_jacobians = merged.reordered(order), (log_jacobians * np.ones(len(data)))[order]
        structure = self._structure(
            encoding, data, likelihood.n_outputs - likelihood.n_noise_outputs
        )
        predictor_at = partial(self._predictor_at, structure.design)
        shift = float(np.average(log_jacobians, weights=merged.counts))
        reporter = _reporting.RoundReporter(task, predictor_at, shift, verbose=bool(self.verbose))
        procedure = self._procedure(structure.inputs, reporter)
        objective = self._objective(structure, likelihood, procedure)
        objective, weights = self._start(objective, structure.inputs, encoding, output_change)
        self._intake = intake

        with blas_threads_for(structure.network.n_weights):
            try:
                result = procedure.run(objective, weights)
            except NUMERICAL_FAILURES as error:
                raise ValueError(
                    f"The posterior cannot be computed in float64: {error}. "
                    + _reporting.PRECISION_ADVICE
                ) from error
            self._store_posterior(result, structure)
            self.__dict__.update(_reporting.score_attributes(result, merged, log_jacobians))
            self.feature_importances_ = importances(self._posterior, data, encoding.input_columns)
            if self._may_be_corrected:
                minimum, few = result.training.minimum, result.training.minimum.sampled_rows
                hand_over(
                    partial(self._held_out_rows, minimum, merged.index[few], merged.counts[few])
                )
        self._n_rounds_played = reporter.n_rounds
        self._concerns = _reporting.concerns(result, procedure.schedule)
        if self.verbose:
            print(f"Kept round {result.training.chosen + 1}, and finished training its weights.")
        for concern in self._concerns:
            warnings.warn(concern, ConvergenceWarning, stacklevel=FIT_CALLER + 1)
        return result

    def _encoding_of(self, schema: Schema, values: Cells, merged: MergedRows) -> Encoding:
        return Encoding.learn(
            schema, values, merged, standardize=self.standardize, indicators=self.missing_indicators
        )

    def _procedure(self, inputs: InputLayout, watcher: Watcher | None) -> LaplaceInference:
        def prior_for(network: MLP) -> Prior:
            family, layout = resolve_prior(self.prior), network.layout(inputs)
            return family._start(layout, self.prior_strength_init, self._fixed_precision)

        return LaplaceInference(
            Schedule(self.max_iter, self.tol, self.redraw_completions, watcher),
            prior_for,
            Pruning(self.prune, self.prune_by, self.prune_confidence) if self.prune else None,
            is_exact=self.curvature == "exact",
        )

    def _objective(
        self, structure: Structure, likelihood: Likelihood, procedure: LaplaceInference
    ) -> Objective:
        network, reference = structure.network, reference_on(self.device)
        self.curvature_ = choose_curvature(
            self.curvature,
            replace(network, sizes=(*network.sizes[:-1], likelihood.n_outputs)),
            len(structure.data),
            prunes=self.prune is not None,
            reference=reference,
        )
        if self.verbose:
            print(f"Training {network.n_weights} weights with curvature={self.curvature_!r}.")
        return Objective(
            network,
            likelihood,
            procedure.prior_for(network),
            structure.data.map(partial(moved_to, reference)),
            form=self.curvature_ if self.curvature_ in LAYERWISE else "gauss_newton",
            may_round=not network.has_convex_cost,
        )

    def _start(
        self,
        objective: Objective,
        inputs: InputLayout,
        encoding: Encoding,
        output_change: Affine | None,
    ) -> tuple[Objective, Floats]:
        network = objective.network
        if self._resumes:
            last, new = ((n.sizes[1:], n.is_direct) for n in (self._checkpoint.network, network))
            if last != new:
                raise ValueError(
                    f"warm_start=True needs the layer sizes of the last fit, {last[0]}, and its "
                    f"direct_connections, but hidden_layer_sizes and y now give {new[0]}. Set "
                    "warm_start=False."
                )
        if not self._inherits:
            random = utils.check_random_state(self.random_state)
            return objective, network.initial_weights(network.layout(inputs), random)
        output_change = output_change or (np.eye(network.n_outputs), np.zeros(network.n_outputs))
        input_change, checkpoint = encoding.map_to(self._intake.encoding), self._checkpoint
        weights = checkpoint.network.rescaled(checkpoint.weights, input_change, output_change)
        return replace(objective, prior=objective.prior.inheriting(checkpoint.precisions)), weights

    def _predictor_at(
        self, design: Design | None, minimum: Minimum, curvature: Curvature | None = None
    ) -> dict[str, Any]:
        """Return the attributes that make predictions those of `minimum`."""
        on_host = (curvature or minimum.curvature).map(to_numpy)
        return {
            "_posterior": GaussianPosterior(
                minimum.objective.network, minimum.weights, on_host, design
            ),
            "_likelihood": minimum.predictive_likelihood.refined(),
        }

    def _store_posterior(self, result: Result, structure: Structure) -> None:
        minimum, design = result.training.minimum, structure.design
        self.__dict__.update(self._predictor_at(design, minimum, result.curvature))
        self._checkpoint = result.checkpoint
        self._prior_diagonal = minimum.objective.prior.precision_diagonal(minimum.weights)
        self._is_normalized = resolve_prior(self.prior).is_normalized
        self.input_names_ = np.array(structure.inputs.names, dtype=object)
        mixing = None if design is None else design.mixing
        self.__dict__.update(_reporting.weight_attributes(self._posterior, mixing))
