"""Read a table, and choose the kind of predictions that a fitted model makes of it."""

from skbayesbp._core.backend import Array
from skbayesbp._core.user_warnings import Warn
from skbayesbp._families.base import NumericTarget
from skbayesbp._families.calibration import Calibration
from skbayesbp._inputs.tables import Table
from skbayesbp._model.fitted import Predictor, SampledModel
from skbayesbp._model.predictions import NetworkClasses, NetworkNumbers
from skbayesbp._model.sampled_predictions import SampledClasses, SampledNumbers


def predictions_of(
    model: Predictor, table: Table, reference: Array, calibration: Calibration, warn: Warn
) -> NetworkNumbers | NetworkClasses:
    """The posterior moves to the device of `reference`. `calibration` is a pool's."""
    rows, target = (model.inputs, table, model.inputs.read(table, warn)), model.target
    calibration = model.calibration.then(calibration)
    if isinstance(target, NumericTarget):
        rest = model.likelihood, target, calibration
        numbers = (
            SampledNumbers(*rows, model.draws, *rest, constants=model.constants, warn=warn)
            if isinstance(model, SampledModel)
            else NetworkNumbers(*rows, model.posterior.on(reference), *rest, warn=warn)
        )
        numbers.refuse_overflow()
        return numbers
    likelihood = model.likelihood.under(calibration)
    if isinstance(model, SampledModel):
        return SampledClasses(
            *rows, model.draws, likelihood, target.base_rates, model.constants, warn=warn
        )
    return NetworkClasses(
        *rows, model.posterior.on(reference), likelihood, target.base_rates, warn=warn
    )
