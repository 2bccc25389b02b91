"""Reading a TFLite file into plain layers, with channels first. It knows only what the pinned face models use."""

from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.float32]


@dataclass
class Network:
    """From (N, side, side, 3) bytes, named `images`, to outputs that are flattened for each image.

    A layer has a `kind`, the `name` of its result, the names of its `inputs`, weights among them, and its `options`.
    """

    side: int
    outputs: dict[str, int] = field(default_factory=dict)  # their lengths
    layers: list[dict[str, Any]] = field(default_factory=list)
    weights: dict[str, Weights] = field(default_factory=dict)

    def add(self, kind: str, *inputs: str | Weights, **options: Any) -> str:
        name = f"{kind}_{len(self.layers)}"
        names = [value if isinstance(value, str) else f"{name}_{place}" for place, value in enumerate(inputs)]
        for key, value in zip(names, inputs, strict=True):
            if not isinstance(value, str):
                self.weights[key] = np.ascontiguousarray(value, np.float32)
        self.layers.append({"kind": kind, "name": name, "inputs": names, "options": options})
        return name


def read_network(schema: ModuleType, content: bytes, black: float) -> Network:
    model = schema.ModelT.InitFromObj(schema.Model.GetRootAsModel(content, 0))
    [graph] = model.subgraphs
    kinds = {code: kind for kind, code in vars(schema.BuiltinOperator).items() if kind.isupper()}
    shapes = [tensor.shape.tolist() for tensor in graph.tensors]
    values: dict[int, Any] = {  # a constant's array, or the name of a layer's result
        number: _constant(schema, tensor, data.tobytes())
        for number, tensor in enumerate(graph.tensors)
        if (data := model.buffers[tensor.buffer].data) is not None and len(data)
    }
    network = Network(side=shapes[graph.inputs[0]][1])
    values[graph.inputs[0]] = network.add("normalise", "images", scale=(1 - black) / 255, black=black)
    borders: dict[int, list[int]] = {}  # padding of height and width, left to the convolution that follows it

    for operator in graph.operators:
        code, options, [result] = model.operatorCodes[operator.opcodeIndex], operator.builtinOptions, operator.outputs
        source, *others = (values[number] for number in operator.inputs)
        shape = shapes[operator.inputs[0]]
        match kind := kinds[max(code.builtinCode, code.deprecatedBuiltinCode)]:
            case "DENSIFY" | "DEQUANTIZE" | "RESHAPE":  # only outputs are reshaped, and they are flattened anyway
                value = source
            case "PAD" if others[0][3].any():
                value = network.add("pad_channels", source, given=shape[3], wanted=shapes[result][3])
            case "PAD":
                value, borders[result] = source, others[0][1:3].T.ravel().tolist()
            case "CONV_2D" | "DEPTHWISE_CONV_2D":
                order, groups = ((0, 3, 1, 2), 1) if kind == "CONV_2D" else ((3, 0, 1, 2), shape[3])
                kernel, stride = others[0].transpose(order), options.strideH
                pads = borders.get(operator.inputs[0], [0] * 4)
                if options.padding == schema.Padding.SAME:
                    missing = max(0, (shapes[result][1] - 1) * stride + kernel.shape[2] - shape[1])
                    pads = [missing // 2] * 2 + [missing - missing // 2] * 2
                value = network.add("conv", source, kernel, others[1], stride=stride, pads=pads, groups=groups)
            case "ADD":
                value = network.add("add", source, *others)
            case "PRELU":
                value = network.add("prelu", source, others[0].ravel())
            case "MAX_POOL_2D":
                value = network.add("max_pool", source, size=options.filterHeight)
            case "RESIZE_BILINEAR":
                value = network.add("upsample", source, scale=shapes[result][1] // shape[1])
            case "DEPTH_TO_SPACE":
                value = network.add("depth_to_space", source, size=options.blockSize)
            case _:
                raise NotImplementedError(kind)
        is_rectified = getattr(options, "fusedActivationFunction", None) == schema.ActivationFunctionType.RELU
        values[result] = network.add("relu", value) if is_rectified else value

    network.outputs = {network.add("flatten", values[n]): int(np.prod(shapes[n])) for n in graph.outputs}
    return network


def _constant(schema: ModuleType, tensor: Any, data: bytes) -> NDArray[Any]:
    types = schema.TensorType
    stored = np.frombuffer(data, {types.FLOAT32: "<f4", types.FLOAT16: "<f2", types.INT32: "<i4"}[tensor.type])
    if not tensor.sparsity:
        return stored.reshape(tensor.shape)
    compressed = tensor.sparsity.dimMetadata[-1]  # compressed sparse rows, of the last axis alone
    lengths = np.diff(compressed.arraySegments.values).astype(int)
    dense = np.zeros((len(lengths), tensor.shape[-1]), stored.dtype)
    dense[np.repeat(np.arange(len(lengths)), lengths), compressed.arrayIndices.values] = stored
    return dense.reshape(tensor.shape)
