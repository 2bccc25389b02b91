"""Running an ONNX file in torch, for the networks that are shipped in no other form: the finalist's and identity's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from bestframe_plugin.features.four_bits import widened
from bestframe_plugin.features.gpu import transfers


class OnnxGraph:
    """In single precision. Shapes and indices stay on the CPU, so that a run never waits for the device."""

    def __init__(self, path: Path, device: torch.device) -> None:
        graph = onnx.load_from_string(path.read_bytes()).graph
        self._inputs, self._outputs = ([own.name for own in names] for names in (graph.input, graph.output))
        arrays, self._nodes = {own.name: numpy_helper.to_array(own) for own in graph.initializer}, []
        for node in graph.node:
            options, names = {own.name: helper.get_attribute_value(own) for own in node.attribute}, list(node.input)
            if node.op_type == "Constant":
                arrays[node.output[0]] = numpy_helper.to_array(options["value"])
            elif node.op_type == "Cast" and names[0] in arrays:
                arrays[node.output[0]] = arrays[names[0]].astype(helper.tensor_dtype_to_np_dtype(options["to"]))
            else:
                if node.op_type == "MatMulNBits":
                    arrays[names[1]] = widened(arrays[names[1]], arrays[names.pop(2)])
                elif node.op_type == "DynamicQuantizeMatMul":
                    arrays[names[1]] = arrays[names[1]].astype(np.float32) * arrays[names.pop(2)]
                self._nodes.append((_OPERATORS[node.op_type], names, options, node.output[0]))
        self._takes_one = graph.input[0].type.tensor_type.shape.dim[0].dim_value == 1
        self._last_reader = {name: output for _, names, _, output in self._nodes for name in names}
        self._constants = {
            name: transfers.upload(array, device) if array.dtype.kind == "f" else torch.tensor(array)
            for name, array in arrays.items()
            if name in self._last_reader
        }

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        if self._takes_one:
            return [own[:, 0] for own in torch.vmap(self._run)(*(own[:, None] for own in inputs))]
        return self._run(*inputs)

    def _run(self, *inputs: Tensor) -> list[Tensor]:
        values = self._constants | dict(zip(self._inputs, inputs, strict=True))
        for operator, names, options, output in self._nodes:
            values[output] = operator(*(values[name] if name else None for name in names), **options)
            for name in set(names).difference(self._outputs):
                if name and self._last_reader[name] == output:
                    del values[name]
        return [values[name] for name in self._outputs]


def _slice(data: Tensor, starts: Tensor, ends: Tensor, axes: Tensor, steps: Tensor | None = None) -> Tensor:
    """With steps of 1 or -1."""
    for n, axis in enumerate(axes.tolist()):
        kept = range(data.shape[axis])[int(starts[n]) : int(ends[n]) : None if steps is None else int(steps[n])]
        data = data.narrow(axis, min(kept), len(kept))
        data = data.flip(axis) if kept.step < 0 else data
    return data


def _conv(data: Tensor, kernel: Tensor, bias: Tensor, *, strides: Any, pads: Any, group: int, **_: Any) -> Tensor:
    return functional.conv2d(data, kernel, bias, strides, pads[:2], groups=group)


def _filled(shape: Tensor, value: onnx.TensorProto) -> Tensor:
    return torch.full(shape.tolist(), numpy_helper.to_array(value).item())


# Only what torch's exporter writes for these networks, with the options that it gives. Tests hold them to ONNX Runtime.
_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "BatchNormalization": lambda data, gain, bias, mean, variance, epsilon, **_: functional.batch_norm(
        data, mean, variance, gain, bias, eps=epsilon
    ),
    "Cast": lambda data, to: data.to({onnx.TensorProto.FLOAT: torch.float32, onnx.TensorProto.INT64: torch.int64}[to]),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "ConstantOfShape": _filled,
    "Conv": _conv,
    "Div": lambda a, b: torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc"),
    "DynamicQuantizeMatMul": torch.matmul,
    "Equal": torch.eq,
    "Erf": torch.erf,
    "Expand": lambda data, shape: data.expand(torch.broadcast_shapes(data.shape, shape.tolist())),  # type: ignore[no-untyped-call]
    "Gather": lambda data, index, axis: data.select(axis, int(index)),
    "Gemm": lambda data, weights, bias=None, **_: functional.linear(data, weights, bias),
    "LayerNormalization": lambda data, gain, bias, axis, epsilon: functional.layer_norm(
        data, data.shape[axis:], gain, bias, epsilon
    ),
    "MatMul": torch.matmul,
    "MatMulNBits": lambda data, weights, **_: functional.linear(data, weights),
    "Mul": torch.mul,
    "ReduceMean": lambda data, axes, keepdims, **_: data.mean(axes.tolist(), keepdim=bool(keepdims)),
    "Relu": torch.relu,
    "Reshape": lambda data, shape, **_: data.reshape(shape.tolist()),
    "Resize": lambda data, _, __, sizes, **___: functional.interpolate(data, sizes.tolist()[2:], mode="bilinear"),
    "Shape": lambda data: torch.tensor(data.shape),
    "Slice": _slice,
    "Softmax": lambda data, axis: data.softmax(axis),
    "Sub": torch.sub,
    "Transpose": lambda data, perm: data.permute(perm),
    "Unsqueeze": lambda data, axes: data.unsqueeze(int(axes)),
    "Where": torch.where,
}
