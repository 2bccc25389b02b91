"""Writing a network as ONNX.

ONNX Runtime's fast convolutions keep channels in blocks, and it copies the whole tensor out of that layout and back
around a layer that lacks such a form. So PReLU and the padding of channels are written as convolutions.
"""

from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from development.conversion.tflite import Network, Weights


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | Weights, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [name := f"value_{len(self.nodes)}"], **attributes))
        return name

    def scale_channels(self, source: str, factors: Weights) -> str:
        return self.add("Conv", source, factors.reshape(-1, 1, 1, 1), group=len(factors))

    def _constant(self, value: Weights) -> str:
        self.constants.append(numpy_helper.from_array(value, name := f"constant_{len(self.constants)}"))
        return name


def to_onnx(network: Network) -> ModelProto:
    graph = _Graph()
    values: dict[str, Any] = {"images": "images", **network.weights}
    for layer in network.layers:
        values[layer["name"]] = _layer(graph, layer["kind"], *map(values.get, layer["inputs"]), **layer["options"])
    images = helper.make_tensor_value_info("images", TensorProto.UINT8, ["batch", network.side, network.side, 3])
    outputs = [
        helper.make_tensor_value_info(values[name], TensorProto.FLOAT, ["batch", length])
        for name, length in network.outputs.items()
    ]
    whole = helper.make_graph(graph.nodes, "network", [images], outputs, graph.constants)
    return helper.make_model_gen_version(whole, opset_imports=[helper.make_opsetid("", 17)])


def _layer(graph: _Graph, kind: str, source: Any, *others: Any, **options: Any) -> str:
    match kind:
        case "normalise":
            pixels = graph.add("Cast", graph.add("Transpose", source, perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
            scale, black = (np.array(options[name], np.float32) for name in ("scale", "black"))
            return graph.add("Add", graph.add("Mul", pixels, scale), black)
        case "conv":
            strides = [options["stride"]] * 2
            return graph.add("Conv", source, *others, strides=strides, pads=options["pads"], group=options["groups"])
        case "prelu":
            [slopes] = others
            below_zero = graph.add("Relu", graph.scale_channels(source, -np.ones_like(slopes)))
            return graph.add("Add", graph.scale_channels(below_zero, 1 - slopes), source)
        case "pad_channels":
            identity = np.eye(options["wanted"], options["given"], dtype=np.float32)
            return graph.add("Conv", source, identity[:, :, np.newaxis, np.newaxis])
        case "add" | "relu":
            return graph.add(kind.title(), source, *others)
        case "max_pool":
            return graph.add("MaxPool", source, kernel_shape=[options["size"]] * 2, strides=[options["size"]] * 2)
        case "upsample":
            scales = np.array([1, 1, options["scale"], options["scale"]], np.float32)
            return graph.add("Resize", source, "", scales, mode="linear")
        case "depth_to_space":
            return graph.add("DepthToSpace", source, blocksize=options["size"])
        case "flatten":
            return graph.add("Flatten", graph.add("Transpose", source, perm=[0, 2, 3, 1]))
    raise NotImplementedError(kind)
