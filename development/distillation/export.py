"""Writes a model's folder from the weights that `train` saved."""

import argparse
import hashlib
import io
import json
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnx.external_data_helper import set_external_data
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from safetensors.torch import load_file, save
from torch import nn
from torch.nn.utils import parametrize

from bestframe_plugin.features.scene_network import EMBEDDING_SIZE, INPUT_SIDE, MAP_SIDE, MAPS, SceneNetwork
from development.distillation.prompts import CONCEPTS
from development.distillation.students import BLOCK_SIZE, FinalistNetwork

_OUTPUTS = ("embedding", "concepts", "maps", "pooled")
_WEIGHTS_FILE = "network.safetensors"
_LENGTH_BYTES = 8  # at the start of a safetensors file, for the length of its header
_LEAST_HALVED = 4  # values in a tensor; smaller ones are constants of the graph, such as the pixels' mean
_INT8_ARITHMETIC = 4  # MatMulNBits's accuracy level


def scene_files(network: SceneNetwork) -> dict[str, bytes]:
    weights = {name: tensor.half().contiguous() for name, tensor in network.state_dict().items()}
    stored = save(weights)
    return {
        "network.onnx": _pointing_into(stored, _halved(_as_onnx(network, _OUTPUTS, fold=False))),
        _WEIGHTS_FILE: stored,
    }


def finalist_file(network: FinalistNetwork) -> bytes:
    for layer in list(network.modules()):
        if parametrize.is_parametrized(layer):
            parametrize.remove_parametrizations(layer, "weight")
    model = _as_onnx(network, _OUTPUTS[:2], fold=True)
    quantiser = MatMulNBitsQuantizer(model, block_size=BLOCK_SIZE, is_symmetric=True, accuracy_level=_INT8_ARITHMETIC)
    quantiser.process()
    return bytes(_halved(quantiser.model.model).SerializeToString())


def _as_onnx(network: nn.Module, outputs: Sequence[str], fold: bool) -> onnx.ModelProto:
    """Without `fold`, weights keep their names and layout."""
    file, example = io.BytesIO(), torch.zeros(2, INPUT_SIDE, INPUT_SIDE, 3, dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (example,),
            file,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=list(outputs),
            dynamic_axes={name: {0: "batch"} for name in ("images", *outputs)},
            opset_version=18,
            do_constant_folding=fold,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def _halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """Weights stored in half precision. ONNX Runtime widens them once, on loading."""
    widened = {}
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and np.prod(tensor.dims) >= _LEAST_HALVED:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), tensor.name))
            widened[tensor.name] = f"{tensor.name}.wide"
    for node in model.graph.node:
        node.input[:] = [widened.get(name, name) for name in node.input]
    for name, wide in widened.items():
        model.graph.node.insert(0, helper.make_node("Cast", [name], [wide], to=onnx.TensorProto.FLOAT))
    return model


def _pointing_into(stored: bytes, model: onnx.ModelProto) -> bytes:
    """The graph, with its weights as external data inside the safetensors file, so that they are stored once."""
    start = _LENGTH_BYTES + int.from_bytes(stored[:_LENGTH_BYTES], "little")
    header = json.loads(stored[_LENGTH_BYTES:start])
    for tensor in model.graph.initializer:
        if tensor.name in header:
            first, end = header[tensor.name]["data_offsets"]
            set_external_data(tensor, _WEIGHTS_FILE, start + first, end - first)
            tensor.ClearField("raw_data")
    return bytes(model.SerializeToString())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("model", type=Path)
    options = parser.parse_args()
    scene, finalist = SceneNetwork(), FinalistNetwork(options.work / "teachers")
    scene.load_state_dict(load_file(options.work / "scene.safetensors"))
    finalist.load_state_dict(load_file(options.work / "finalist.safetensors"))
    files = scene_files(scene) | {"finalist.onnx": finalist_file(finalist)}
    manifest = {
        "input_side": INPUT_SIDE,
        "embedding_size": EMBEDDING_SIZE,
        "concepts": list(CONCEPTS),
        "map_side": MAP_SIDE,
        "maps": MAPS,
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    options.model.mkdir(parents=True, exist_ok=True)
    for name, content in (files | {"manifest.json": json.dumps(manifest, indent=1).encode() + b"\n"}).items():
        (options.model / name).write_bytes(content)


if __name__ == "__main__":
    main()
