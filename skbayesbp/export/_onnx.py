"""Write a distilled model as an ONNX graph, from its raw columns to its predictions."""

import json
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag
from sklearn.utils.validation import check_is_fitted

from skbayesbp._core.validation import check_quantiles
from skbayesbp._inputs.tables import Schema
from skbayesbp._inputs.tables.labels import plain_label
from skbayesbp._terms.networks.wide import WideNetworks
from skbayesbp.export._distilled import Distilled, StudentPredictions
from skbayesbp.export._law import softmax
from skbayesbp.export._tracing import Graph, Value

_OPSETS, _IR_VERSION = {"": 19, "ai.onnx.ml": 4}, 9
_DAYS = {
    "dates": "days since 1970-01-01, on the column's own clock",
    "durations": "days",
    "times of day": "the fraction of a day since midnight",
}


def to_onnx(estimator: Any, *, quantiles: ArrayLike = (0.05, 0.5, 0.95)) -> Any:
    """Return a distilled model as an ONNX graph that takes raw columns.

    Each column is an input of shape (n, 1) under its name, or "x0", "x1" and so on if it has
    none. Levels that are text are strings, and all else is float64. A date is the days since
    1970-01-01. NaN, "" and an unknown level are gaps.

    Parameters
    ----------
    estimator : DistilledRegressor or DistilledClassifier
        What `distill` returned.
    quantiles : array-like of shape (n_quantiles,), default=(0.05, 0.5, 0.95)
        The levels of a regressor's quantiles.

    Returns
    -------
    model : onnx.ModelProto
        Its outputs are `probabilities`, or `mean`, `std` and `quantiles`, shaped as the
        estimator's own are. Its metadata list the "classes" or the "quantiles", as JSON.
    """
    if not isinstance(estimator, Distilled):
        raise TypeError(
            f"to_onnx cannot express a {type(estimator).__name__}. Distill it first: "
            "export.to_onnx(export.distill(estimator, X))."
        )
    check_is_fitted(estimator)
    graph, student, levels = Graph(), estimator._student, check_quantiles(quantiles).tolist()
    helper, schema = graph.onnx.helper, student.reading.schema
    inputs, cells = zip(*(_column(graph, schema, j) for j in range(len(schema.names))), strict=True)
    raw = _through(student.network, student.reading.inputs(np.hstack(cells)))
    outputs: Any = student.scaling.undo(raw.astype(np.float64))

    if student.support is None:
        results = {"probabilities": (softmax(outputs[:, np.arange(student.size)]), [student.size])}
        metadata = {"classes": [*map(plain_label, estimator.classes_)]}
    else:
        law = StudentPredictions(outputs, student.support, student.size).law()
        targets, metadata = [student.size] if student.size > 1 else [], {"quantiles": levels}
        results = {
            "mean": (law.mean, targets),
            "std": (np.sqrt(law.variance), targets),
            "quantiles": (np.hstack([*map(law.quantiles, levels)]), [*targets, len(levels)]),
        }
    names = [each.name for each in inputs]
    if clashes := sorted(
        {name for name in names if name in ("", *results) or names.count(name) > 1}
    ):
        raise ValueError(
            f"The columns {clashes} cannot be inputs of a graph, whose names must be distinct, not "
            f"empty, and none of {list(results)}. Rename them, and fit again."
        )
    described = []
    for name, (value, shape) in results.items():
        graph.node("Identity", [value.reshape(-1, *shape)], float, output=name)
        described.append(helper.make_tensor_value_info(name, graph.type_of(float), ["n", *shape]))
    model = helper.make_model(
        helper.make_graph(
            graph.nodes, type(estimator).__name__, inputs, described, graph.constants
        ),
        opset_imports=[helper.make_opsetid(*pair) for pair in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="skbayesbp",
    )
    helper.set_model_props(model, {key: json.dumps(each) for key, each in metadata.items()})
    return model


def _column(graph: Graph, schema: Schema, j: int) -> tuple[Any, Value]:
    """Return the description of an input, and its cells as `Schema.read` gives them."""
    name, levels = schema.names[j], schema.levels.get(j, ())
    dtype = object if any(isinstance(level, str) for level in levels) else np.float64
    cells = Value(graph, name if isinstance(name, str) else f"x{name}", dtype)
    meaning = _DAYS[schema.clocks[j].kind] if j in schema.clocks else ""
    described = graph.onnx.helper.make_tensor_value_info(
        cells.name, graph.type_of(dtype), ["n", 1], meaning
    )
    if levels:
        tables = {
            "keys_tensor": np.array([*map(str if dtype is object else float, levels)], dtype),
            "values_tensor": np.arange(len(levels), dtype=np.float64),
            "default_tensor": np.array([np.nan]),
        }
        tensors = {key: graph.onnx.numpy_helper.from_array(each) for key, each in tables.items()}
        cells = graph.node("LabelEncoder", [cells], np.float64, domain="ai.onnx.ml", **tensors)
    return described, cells


def _through(network: WideNetworks, rows: Any) -> Any:
    """Follow `WideNetworks.forward`, for one network of rectifiers."""
    own, graph = {name: array[0] for name, array in network.arrays.items()}, rows.graph
    parts = [rows[:, np.arange(network.n_inputs)] * own["gains"][:, 0]] if network.n_inputs else []
    if len(numbers := network.numbers):
        repeated = rows[:, numbers.repeat(own["phases"].shape[1])]
        waves = np.cos(repeated * own["frequencies"].ravel() + own["phases"].ravel())
        parts.append(waves @ block_diag(*(own["mixing"] * own["gains"][numbers, None])).T)
    for j in range(len(network.n_levels)):
        codes = rows[:, network.n_inputs + j].astype(np.int64)  # -1 is the last row, as in NumPy
        parts.append(graph.node("Gather", [own[f"table {j}"], codes], np.float32))
    values = np.hstack(parts)
    for layer, (weights, biases) in enumerate(network.layers):
        values = graph.node("Relu", [values], np.float32) if layer else values
        values = values @ weights[0] + biases[0, 0]
    return values
