"""Record NumPy's operations as ONNX nodes, so that each formula is written once."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_OPERATORS = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow"},
    **{"negative": "Neg", "remainder": "Mod", "maximum": "Max", "minimum": "Min"},
    **{"exp": "Exp", "log": "Log", "sqrt": "Sqrt", "sin": "Sin", "cos": "Cos", "floor": "Floor"},
    **{"arcsinh": "Asinh", "isnan": "IsNaN", "matmul": "MatMul"},
}
_ONLY_SINGLE = ("Cos", "Asinh")  # in onnxruntime


class Graph:
    def __init__(self) -> None:
        try:
            self.onnx = import_module("onnx")
        except ImportError as error:
            raise ImportError(
                "to_onnx needs the onnx package. Install it with: pip install 'skbayesbp[onnx]'"
            ) from error
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def type_of(self, dtype: Any) -> int:
        return int(self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def node(self, operator: str, inputs: list[Any], dtype: Any, **attributes: Any) -> "Value":
        """Any of the `inputs` that is no `Value` becomes a constant."""
        names = [each.name if isinstance(each, Value) else self._constant(each) for each in inputs]
        name = attributes.pop("output", f"skbayesbp/{operator}_{len(self.nodes)}")
        self.nodes.append(self.onnx.helper.make_node(operator, names, [name], **attributes))
        return Value(self, name, dtype)

    def _constant(self, values: Any) -> str:
        name = f"skbayesbp/constant_{len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(np.asarray(values), name))
        return name


class Value(NDArrayOperatorsMixin):
    """Stands for an array. The constants that it meets take its type."""

    def __init__(self, graph: Graph, name: str, dtype: Any) -> None:
        self.graph, self.name, self.dtype = graph, name, np.dtype(dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any) -> "Value":
        if (operator := _OPERATORS[ufunc.__name__]) in _ONLY_SINGLE and self.dtype != np.float32:
            return self.graph.node(operator, [self.astype(np.float32)], np.float32).astype(
                self.dtype
            )
        # This remainder differs from NumPy's in sign alone, which is nothing to a whole turn.
        attributes = {"fmod": 1} if operator == "Mod" else {}
        dtype = bool if operator == "IsNaN" else self.dtype
        return self.graph.node(operator, self._alike(inputs), dtype, **attributes)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.hstack:
            return self.graph.node("Concat", args[0], self.dtype, axis=1)
        if function is np.where:
            typed = next(each for each in args[1:] if isinstance(each, Value))
            return self.graph.node("Where", [args[0], *typed._alike(args[1:])], typed.dtype)
        return NotImplemented

    def __getitem__(self, index: tuple[slice, Any]) -> "Value":
        """Take some columns of every row, or add an axis for them."""
        if index[1] is None:
            return self.reshape(-1, 1)
        return self.graph.node("Gather", [self, np.asarray(index[1], np.int64)], self.dtype, axis=1)

    def astype(self, dtype: Any) -> "Value":
        if self.dtype == dtype:
            return self
        return self.graph.node("Cast", [self], dtype, to=self.graph.type_of(dtype))

    def reshape(self, *shape: int) -> "Value":
        return self.graph.node("Reshape", [self, np.array(shape, np.int64)], self.dtype)

    def sum(self, axis: int, keepdims: bool) -> "Value":
        return self._reduced("ReduceSum", axis, keepdims)

    def max(self, axis: int, keepdims: bool) -> "Value":
        return self._reduced("ReduceMax", axis, keepdims)

    def _reduced(self, operator: str, axis: int, keepdims: bool) -> "Value":
        axes = np.array([axis], np.int64)
        return self.graph.node(operator, [self, axes], self.dtype, keepdims=int(keepdims))

    def _alike(self, inputs: Any) -> list[Any]:
        return [
            each if isinstance(each, Value) else np.asarray(each, self.dtype) for each in inputs
        ]
