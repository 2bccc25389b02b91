"""The teacher of the identity network: Espressif's MobileFaceNet, read from ESP-DL's own format and run in floats."""

from pathlib import Path

import numpy as np
from flatbuffers.number_types import Int64Flags
from flatbuffers.table import Table
from onnx import NodeProto, TensorProto, helper, numpy_helper

from bestframe_plugin.features.onnx import OnnxNetwork

_HEADER_BYTES, _LANES = 16, 16
# The places of fields in the file's tables.
_GRAPH, _NODES, _CONSTANTS = 7, 0, 2
_INPUTS, _OUTPUTS, _KIND, _ATTRIBUTES = 0, 1, 3, 5
_ATTRIBUTE_NAME, _INTEGER, _INTEGERS = 0, 5, 11
_SHAPE, _CONSTANT_NAME, _DATA, _EXPONENTS = 0, 6, 8, 13


class Teacher:
    """An aligned RGB crop to its embedding (512,), of unit length, and to its last residual maps (128, 7, 7)."""

    def __init__(self, path: Path) -> None:
        self._network = OnnxNetwork(_as_onnx(path.read_bytes()[_HEADER_BYTES:]))

    def __call__(self, crop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        embedding, maps = self._network(crop.transpose(2, 0, 1)[None, ::-1].astype(np.float32) / 127.5 - 1)
        return embedding.ravel() / np.linalg.norm(embedding), maps[0]


def _as_onnx(data: bytes) -> bytes:
    model = Table(data, int.from_bytes(data[:4], "little"))
    graph = Table(data, model.Indirect(model.Pos + _field(model, _GRAPH)))
    constants = {_text(own, _CONSTANT_NAME): _floats(own) for own in _tables(graph, _CONSTANTS)}
    nodes = []
    for node in _tables(graph, _NODES):
        kind, given = _text(node, _KIND), {_text(own, _ATTRIBUTE_NAME): own for own in _tables(node, _ATTRIBUTES)}
        if kind == "PRelu":
            nodes += _prelu(*_texts(node, _INPUTS), *_texts(node, _OUTPUTS), constants)
            continue
        options = {"axis": 1} if kind == "Concat" else {}
        if kind == "Conv":
            options = {name: _array(given[name], _INTEGERS, "<i8").tolist() for name in ("pads", "strides")}
            options["group"] = given["group"].GetSlot(4 + 2 * _INTEGER, 0, Int64Flags)
        nodes.append(helper.make_node(kind, _texts(node, _INPUTS), _texts(node, _OUTPUTS), **options))
    [last_sum] = [_texts(node, _OUTPUTS) for node in _tables(graph, _NODES) if _text(node, _KIND) == "Add"][-1]
    source = helper.make_tensor_value_info("input", TensorProto.FLOAT, (1, 3, 112, 112))
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("embedding", last_sum)]
    weights = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    whole = helper.make_graph(nodes, "teacher", [source], results, weights)
    return helper.make_model(whole, opset_imports=[helper.make_opsetid("", 18)], ir_version=9).SerializeToString()


def _prelu(source: str, slopes: str, result: str, constants: dict[str, np.ndarray]) -> list[NodeProto]:
    """As two depthwise convolutions, which is twice as quick in ONNX Runtime."""
    below, rectified, above, whole = (
        constants[slopes][..., None],
        f"{result} relu",
        f"{result} above",
        f"{result} whole",
    )
    constants |= {f"{above} gain": 1 - below, f"{whole} gain": below}
    return [
        helper.make_node("Relu", [source], [rectified]),
        helper.make_node("Conv", [rectified, f"{above} gain"], [above], group=len(below)),
        helper.make_node("Conv", [source, f"{whole} gain"], [whole], group=len(below)),
        helper.make_node("Add", [above, whole], [result]),
    ]


def _floats(constant: Table) -> np.ndarray:
    """Biases have 32 bits and the rest 8. Kernels are stored for sixteen output channels at a time."""
    shape = _array(constant, _SHAPE, "<i8").tolist()
    values = _array(constant, _DATA, "<i4" if len(shape) == 1 else "i1", int(np.prod(shape)))
    values = (values * 2.0 ** _array(constant, _EXPONENTS, "<i8").item()).astype(np.float32)
    if len(shape) < 4:
        return values.reshape(shape)
    height, width, inputs = *shape[:2], 1 if shape[3] == 1 else shape[2]
    by_lanes = values.reshape(-1, height, width, inputs, _LANES)
    return np.ascontiguousarray(by_lanes.transpose(0, 4, 3, 1, 2).reshape(-1, inputs, height, width))


def _field(table: Table, place: int) -> int:
    return table.Offset(4 + 2 * place)


def _items(table: Table, place: int) -> list[int]:
    field = _field(table, place)
    return [table.Vector(field) + 4 * item for item in range(table.VectorLen(field))] if field else []


def _tables(table: Table, place: int) -> list[Table]:
    return [Table(table.Bytes, table.Indirect(item)) for item in _items(table, place)]


def _texts(table: Table, place: int) -> list[str]:
    return [table.String(item).decode() for item in _items(table, place)]


def _text(table: Table, place: int) -> str:
    return table.String(table.Pos + _field(table, place)).decode()


def _array(table: Table, place: int, dtype: str, count: int | None = None) -> np.ndarray:
    field = _field(table, place)
    return np.frombuffer(table.Bytes, dtype, count or table.VectorLen(field), table.Vector(field))
