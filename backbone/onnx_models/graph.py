"""Writes an ONNX graph node by node, with its weights in a file that processes can map."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from backbone.onnx_models.checkpoint import Weights
from backbone.onnx_models.sessions import save_mapped

Floats = NDArray[np.float32]

_OPSETS = {"": 17, "com.microsoft": 1}
_IR_VERSION = 9
_LARGEST_INLINE_BYTES = 1024
_ALIGNMENT_BYTES = 4096
# Without VNNI, an x86 processor adds two products of bytes in 16 bits. Larger weights overflow it.
_LARGEST_WEIGHT = 64


class Graph:
    """A value is known by its name. An array that is given in place of one becomes a constant."""

    def __init__(self, file: Path) -> None:
        self._file, self._weights = file, file.with_suffix(".unpacked")
        self._graph = onnx.GraphProto(name=file.stem)

    def input(self, name: str, kind: int = TensorProto.FLOAT) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, None))
        return name

    def op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        return self._node(kind, inputs, 1, attributes)[0]

    def split(self, value: str, parts: int, axis: int = -1) -> list[str]:
        return self._node("Split", (value,), parts, {"axis": axis})

    def reshape(self, value: str, *shape: int) -> str:
        return self.op("Reshape", value, np.array(shape))

    def norm(self, rows: str, weights: Weights, epsilon: float = 1e-5) -> str:
        return self.op("LayerNormalization", rows, weights.weight, weights.bias, epsilon=epsilon)

    def look_up(self, table: Floats, indices: str) -> str:
        """Rows of `table`, which is kept in int8."""
        whole, scales = _quantized(table, 127)
        rows = self.op("Cast", self.op("Gather", whole, indices), to=TensorProto.FLOAT)
        return self.op("Mul", rows, self.op("Gather", scales[:, None], indices))

    def linear(self, rows: str, weight: Floats, bias: Floats | None = None) -> str:
        """`rows @ weight.T + bias`, in int8. Each row has its own scale, as has each output."""
        whole, scales = _quantized(weight, _LARGEST_WEIGHT)
        peaks = self.op("ReduceMax", self.op("Abs", rows), axes=[-1])
        peaks = self.op("Max", peaks, np.array(1e-12, np.float32))
        step, zero = np.array(1 / 127, np.float32), np.array(128, np.uint8)
        levels = self.op("QuantizeLinear", self.op("Div", rows, peaks), step, zero)
        product = self.op(
            "MatMulIntegerToFloat", levels, whole.T, step, scales, zero, domain="com.microsoft"
        )
        product = self.op("Mul", product, peaks)
        return product if bias is None else self.op("Add", product, bias)

    def save(self, **outputs: str) -> None:
        for name, value in outputs.items():
            self._graph.node.append(helper.make_node("Identity", [value], [name]))
            self._graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
        opsets = [helper.make_opsetid(*opset) for opset in _OPSETS.items()]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=_IR_VERSION)
        draft = self._file.with_suffix(".draft")
        draft.write_bytes(model.SerializeToString())
        save_mapped(draft, self._file)
        draft.unlink()
        self._weights.unlink(missing_ok=True)

    def _node(
        self,
        kind: str,
        inputs: tuple[str | NDArray[Any], ...],
        outputs: int,
        attributes: dict[str, Any],
    ) -> list[str]:
        given = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        names = [f"{kind}_{len(self._graph.node)}_{index}" for index in range(outputs)]
        self._graph.node.append(helper.make_node(kind, given, names, **attributes))
        return names

    def _constant(self, array: NDArray[Any]) -> str:
        """A large one goes straight to disk, so that a model is never in memory whole."""
        name = f"constant_{len(self._graph.initializer)}"
        tensor = numpy_helper.from_array(array, name)
        if array.nbytes > _LARGEST_INLINE_BYTES:
            with self._weights.open("ab") as weights:
                weights.write(bytes(-weights.tell() % _ALIGNMENT_BYTES))
                place = self._weights.name, weights.tell(), array.nbytes
                weights.write(tensor.raw_data)
            onnx.external_data_helper.set_external_data(tensor, *place)
            tensor.ClearField("raw_data")
        self._graph.initializer.append(tensor)
        return name


def _quantized(rows: Floats, largest: int) -> tuple[NDArray[np.int8], Floats]:
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-12) / largest
    return np.rint(rows / scales[:, None]).astype(np.int8), scales
