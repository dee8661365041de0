"""What the four estimators of one network share: fit, fit further, and store."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn import utils
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import validate_data

from skbayesbp._core.backend import Floats
from skbayesbp._core.devices import reference_on
from skbayesbp._core.progress import Progress
from skbayesbp._core.user_warnings import OneCall, Warn, located
from skbayesbp._core.validation import (
    all_or_nothing,
    check_weights,
)
from skbayesbp._estimators.base import BasePredictor, Supervision, has_relative_weights
from skbayesbp._estimators.callbacks import CallbackTask, RoundListener, with_callbacks
from skbayesbp._estimators.completer import read_training_table
from skbayesbp._estimators.doubts import warn_of_poor_fit
from skbayesbp._estimators.parameters import specification_of
from skbayesbp._estimators.row_arguments import names_of_targets
from skbayesbp._families.calibration import Calibration
from skbayesbp._families.targets import Observations, Task
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inputs.groups import Groups
from skbayesbp._inputs.shared import SharedTable
from skbayesbp._inputs.tables import Table, as_table
from skbayesbp._inputs.tables.columns import is_partitioned, names_of
from skbayesbp._inputs.weights import weight_of_one
from skbayesbp._model.batches import add_batch, sketched
from skbayesbp._model.continuing import obstacle_in_model, obstacle_in_settings
from skbayesbp._model.fit import fit_model
from skbayesbp._model.fitted import Fit, FittedModel, Predictor
from skbayesbp._model.predicting import predictions_of
from skbayesbp._model.specification import Specification
from skbayesbp._model.validation import HeldOutRows
from skbayesbp._partitions.blocks import Blocks
from skbayesbp._partitions.fit import fit_partitions
from skbayesbp._partitions.sample import sample_of, sample_size
from skbayesbp._solvers.compacting import compacted


class BaseNetwork(BasePredictor):
    _fitted_names: ClassVar[tuple[str, ...]] = (
        *BasePredictor._fitted_names,
        *("completer_", "input_names_", "feature_importances_", "curvature_", "evidence_terms_"),
        *("coefs_", "coefs_std_", "intercepts_", "intercepts_std_", "saliencies_", "weight_mask_"),
        *("hidden_layer_sizes_", "prior_groups_", "prior_precision_"),
        *("history_", "converged_", "n_iter_", "group_stds_"),
        *("r_hat_", "effective_sample_size_", "_target_names", "_weight_unit"),
    )

    # On a fixed basis, these are no parameters: its minimum does not depend on the start.
    input_encoding = "linear"
    prior_strength_init = 1.0
    noise_init = 0.3
    redraw_completions = False
    warm_start = False
    prune_by = "weights"
    solver = "lbfgs"
    kernel: str | tuple[str, ...] | None = None
    monotonic_cst: Any = None

    @abstractmethod
    def _task(self) -> Task:
        """Check the parameters that say how y is modelled."""

    @abstractmethod
    def _target_attributes(self, model: Predictor) -> dict[str, Any]: ...

    def __sklearn_tags__(self) -> utils.Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.completer is not None
        return tags

    @abstractmethod
    def _read(
        self, specification: Specification, table: Table, per_row: dict[str, Any], warn: Warn
    ) -> tuple[Specification, Observations]:
        """Check y and its companions, which `per_row` holds by name, and note what they declare."""

    def _counts(self, table: Table, y: Any, sample_weight: Any) -> Floats:
        """The first rows of a fit settle how weights are read, also for all that follow."""
        weights = check_weights(sample_weight, table.shape[0])
        if getattr(self, "_weight_unit", 1.0) is None:
            self._weight_unit: float | None = weight_of_one(table, y, weights)
        return weights / (1.0 if sample_weight is None else getattr(self, "_weight_unit", 1.0))

    def _checked(
        self, specification: Specification, observed: Observations, supervision: Supervision
    ) -> Specification:
        """Check what only a first fit asks of its rows, and adapt to the supervision."""
        return specification

    @property
    def _last_model(self) -> FittedModel | None:
        """What a warm start goes on from."""
        model = getattr(self, "_model", None)
        return model if self.warm_start and isinstance(model, FittedModel) else None

    @with_callbacks
    def _fit_under(
        self,
        X: Any,
        per_row: dict[str, Any],
        supervision: Supervision,
        labels: Any = None,
        *,
        is_batch: bool = False,
    ) -> HeldOutRows | None:
        """`labels` are a classifier's, if y need not have them all."""
        per_row = dict.fromkeys(("sample_weight", "y_std", "exposure", "censored")) | per_row
        with self._fitting(X, per_row["y"]) as task:
            specification = specification_of(self)
            if labels is not None:
                declared = replace(cast(Any, specification.task), declared_labels=labels)
                specification = replace(specification, task=declared)
            if not is_partitioned(X):
                return self._fit(specification, X, per_row, task, supervision, is_batch=is_batch)
            self._fit_partitions(specification, {"X": X} | per_row, task, supervision)
            return None

    def _fit_partitions(
        self,
        specification: Specification,
        arguments: dict[str, Any],
        task: CallbackTask,
        supervision: Supervision,
    ) -> None:
        """Fit a sample, and go on from there with all the rows."""
        obstacle = obstacle_in_settings(specification)
        blocks = Blocks.of(arguments, keep=obstacle is None).without_empty()
        if (is_large := blocks.n_rows > sample_size(blocks.n_columns)) and obstacle is None:
            sample, at_hand = sample_of(blocks)
            with located("In a sample of the rows", supervision.warn) as warn:
                table, of_sample = sample.pop("X"), replace(supervision, warn=warn)
                self._fit(specification, table, sample, task, of_sample)
            if (obstacle := obstacle_in_model(self._model)) is None:
                model, unfitted = self._model, clone(self)
                unfitted._weight_unit = self._weight_unit
                reader = partial(unfitted._read, specification)
                observed = reader(table, sample, lambda said_already: None)[1]
                given = specification, model, self._precisions, table, observed
                monitor = self._monitor(task, supervision)
                fit = fit_partitions(*given, blocks, at_hand, reader, monitor, supervision.warn)
                self._store(fit, supervision)
                return
        why = f"Fitting on the workers needs {obstacle}." if obstacle else "Use fewer columns."
        whole = blocks.gathered(why)
        if is_large:
            supervision.warn(UserWarning(f"X is gathered in one process. {why}"))
        self._fit(specification, whole.pop("X"), whole, task, supervision)

    def _fit_further(self, X: ArrayLike, per_row: dict[str, Any], labels: Any = None) -> None:
        specification, supervision = specification_of(self), Supervision()
        if not hasattr(self, "_model"):
            with all_or_nothing(self):
                self._fit_under(X, per_row, supervision, labels, is_batch=True)
                _refuse_batches(obstacle_in_model(self._model))
        else:
            _refuse_batches(obstacle_in_model(self._model))
            self._add_batch(specification, X, per_row)

    @with_callbacks
    def _add_batch(
        self, specification: Specification, X: ArrayLike, per_row: dict[str, Any]
    ) -> None:
        supervision = Supervision()
        with self._fitting(X, per_row["y"]) as task:
            table = as_table(X, names=getattr(self, "feature_names_in_", ()))
            validate_data(self, table, per_row["y"], reset=False, skip_check_array=True)
            specification, observed = self._read(specification, table, per_row, supervision.warn)
            earlier = self._model, self._precisions, self.evidence_terms_["likelihood"]
            monitor = self._monitor(task, supervision)
            fit = add_batch(specification, *earlier, table, observed, monitor, supervision.warn)
            self._store(fit, supervision)

    @property
    def _precisions(self) -> dict[str, float]:
        return dict(zip(self.prior_groups_, self.prior_precision_, strict=True))

    def _fit(
        self,
        specification: Specification,
        X: ArrayLike,
        per_row: dict[str, Any],
        task: CallbackTask,
        supervision: Supervision,
        *,
        is_batch: bool = False,
    ) -> HeldOutRows | None:
        table, groups = as_table(X), per_row.get("groups")
        is_new, self._weight_unit = self._last_model is None, None
        validate_data(self, table, per_row["y"], reset=is_new, skip_check_array=True)
        specification, observed = self._read(specification, table, per_row, supervision.warn)
        specification = self._checked(specification, observed, supervision)
        observed = replace(observed, has_relative_weights=has_relative_weights(self))
        self._target_names = names_of_targets(per_row["y"])
        settings = self.completer, self.categorical_features
        self.completer_, training = read_training_table(
            table, observed.weights, *settings, supervision.warn, supervision.completer
        )
        if groups is not None:
            known = Groups.of(groups, observed.weights, supervision.warn)
            training = replace(training, groups=known)
            observed = replace(
                observed, groups=known.codes(groups, table.shape[0], lambda said_already: None)
            )
        monitor = self._monitor(task, supervision)
        fit = fit_model(
            specification, training, observed, monitor, self._last_model, supervision.hold_out
        )
        if not supervision.is_member:
            fit = sketched(specification, fit, training.cells, observed, is_batch * table.shape[0])
        self._store(fit, supervision)
        return fit.held_out

    def _monitor(self, task: CallbackTask, supervision: Supervision) -> Monitor:
        listener = RoundListener(task, self._attributes_of)
        progress = Progress(
            None if supervision.is_member else type(self).__name__, self.verbose > 0
        )
        return Monitor(supervision.deadline, listener, supervision.finishes, progress)

    def _attributes_of(self, model: Predictor) -> dict[str, Any]:
        return {"_model": model, **self._target_attributes(model)}

    def _store(self, fit: Fit, supervision: Supervision) -> None:
        if supervision.is_member and isinstance(model := fit.model, FittedModel):
            curvature = compacted(model.posterior.curvature, model.prior_precision)
            posterior = replace(model.posterior, curvature=curvature)
            fit = replace(fit, model=replace(model, posterior=posterior))
        self.r_hat_ = self.effective_sample_size_ = np.nan
        self.__dict__.update({f"{name}_": value for name, value in fit.report.items()})
        self.__dict__.update(self._attributes_of(fit.model))
        for message in fit.warnings:
            supervision.warn(ConvergenceWarning(message))
        if not supervision.is_member:
            warn_of_poor_fit(self, self, supervision.warn)

    def _predictions(self, X: Any, calibration: Calibration, call: OneCall) -> Any:
        given, fitted_to = SharedTable.of(X), tuple(getattr(self, "feature_names_in_", ()))

        def checked() -> SharedTable:
            table = as_table(given.X, names=fitted_to)
            names = tuple(names_of(table))
            if names != fitted_to and call.is_first((self.n_features_in_, fitted_to, names)):
                validate_data(self, table, reset=False, skip_check_array=True)
            return SharedTable(table)

        table = given.once((self.n_features_in_, fitted_to), checked)
        return predictions_of(self._model, table, reference_on(self.device), calibration, call.warn)


def _refuse_batches(obstacle: str | None) -> None:
    if obstacle is not None:
        raise ValueError(f"partial_fit needs {obstacle}. Otherwise, call fit on all the rows.")
