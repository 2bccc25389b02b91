"""Writing the finalist network with 8-bit matrices, which a CPU multiplies twice as fast as the 4-bit ones.

Building the package does it. As a command, it takes the `models` folder and the folder to write to.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bestframe_plugin.features.four_bits import widened

_MOST_STEPS = 63  # without VNNI, pairs of products are added in 16 bits, which larger weights would overflow


def with_eight_bits(model: onnx.ModelProto) -> onnx.ModelProto:
    """Changes it in place. Each output of a matrix has a scale of its own."""
    graph = model.graph
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    casts = {node.output[0]: node for node in graph.node if node.op_type == "Cast" and node.input[0] in arrays}
    replaced = set()
    for node in graph.node:
        if node.op_type != "MatMulNBits":
            continue
        source, packed, wide_scales = node.input
        scales = casts[wide_scales].input[0]
        matrix = widened(arrays[packed], arrays[scales].astype(np.float32)).T
        step = np.abs(matrix).max(0) / _MOST_STEPS
        steps = numpy_helper.from_array(np.rint(matrix / step).astype(np.int8), f"{packed}.steps")
        step_sizes = numpy_helper.from_array(step, f"{packed}.step")
        graph.initializer.extend([steps, step_sizes])
        inputs = [source, steps.name, step_sizes.name]
        node.CopyFrom(helper.make_node("DynamicQuantizeMatMul", inputs, list(node.output), domain="com.microsoft"))
        replaced |= {packed, scales, wide_scales}
    nodes = [node for node in graph.node if node.output[0] not in replaced]
    tensors = [tensor for tensor in graph.initializer if tensor.name not in replaced]
    model.graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, tensors))
    return model


def convert_finalist(models: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    model = with_eight_bits(onnx.load(models / "scene-1" / "finalist.onnx"))
    (folder / "finalist.onnx").write_bytes(model.SerializeToString())


if __name__ == "__main__":
    convert_finalist(*map(Path, sys.argv[1:]))
