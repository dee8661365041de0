"""Read a table, and choose the kind of predictions that a fitted model makes of it."""

from typing import Any

from skbayesbp._core.backend import Array
from skbayesbp._core.user_warnings import Warn
from skbayesbp._families.base import NumericTarget
from skbayesbp._families.calibration import Calibration
from skbayesbp._inputs.shared import SharedTable
from skbayesbp._model.fitted import Predictor, SampledModel
from skbayesbp._model.predictions import NetworkClasses, NetworkNumbers
from skbayesbp._model.sampled_predictions import SampledClasses, SampledNumbers


def predictions_of(
    model: Predictor, table: SharedTable, reference: Array, calibration: Calibration, warn: Warn
) -> NetworkNumbers | NetworkClasses:
    """The posterior moves to the device of `reference`. `calibration` is a pool's."""
    inputs, target, calibration = model.inputs, model.target, model.calibration.then(calibration)
    reader = (
        inputs.encoding.schema.fingerprint,
        tuple(inputs.encoding.lookups),
        inputs.model is None,
    )
    cells, shared = table.once(reader, lambda: (inputs.read(table.X, warn), SharedTable()))
    given: dict[str, Any] = {"warn": warn, "shared": shared}
    is_sampled, posterior = False, model.posterior.on(reference)
    if isinstance(model, SampledModel):
        is_sampled, posterior, given["constants"] = True, model.draws, model.constants
    rows: tuple[Any, Any, Any, Any] = inputs, table.X, cells, posterior
    if not isinstance(target, NumericTarget):
        classes = SampledClasses if is_sampled else NetworkClasses
        return classes(*rows, model.likelihood.under(calibration), target.base_rates, **given)
    kind = SampledNumbers if is_sampled else NetworkNumbers
    numbers = kind(*rows, model.likelihood, target, calibration, **given)
    numbers.refuse_overflow()
    return numbers
