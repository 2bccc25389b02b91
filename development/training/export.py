"""The networks as files, for both back ends."""

import logging
import warnings
from collections.abc import Sequence

import torch
from safetensors.torch import save

from bestframe_plugin.features import backends, networks
from bestframe_plugin.features.backends import FACE_FEATURES
from bestframe_plugin.features.extractor import INPUT_SIDE
from bestframe_plugin.features.faces.measure import CROP_SIDE
from bestframe_plugin.features.network import FaceNetwork, Network


def ranker_files(network: Network) -> dict[str, bytes]:
    frame = (
        torch.zeros(1, INPUT_SIDE, INPUT_SIDE, 3, dtype=torch.uint8),
        torch.zeros(1, backends.HEATMAP_SIDE, backends.HEATMAP_SIDE),
        torch.zeros(1, FACE_FEATURES),
    )
    return {
        networks.ONNX_FILE: as_onnx(network, frame, backends.INPUT_NAMES),
        networks.TORCH_FILE: save(network.state_dict()),
    }


def face_files(network: FaceNetwork) -> dict[str, bytes]:
    crop = torch.zeros(1, CROP_SIDE, CROP_SIDE, 3, dtype=torch.uint8)
    return {
        networks.FACE_ONNX_FILE: as_onnx(network, (crop,), ["crops"]),
        networks.FACE_TORCH_FILE: save(network.state_dict()),
    }


def as_onnx(network: torch.nn.Module, example: tuple[torch.Tensor, ...], names: Sequence[str]) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(network, example, input_names=list(names), opset_version=18, verbose=False)
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]  # stack traces, with the paths of the machine that trained it
    return bytes(model.SerializeToString())
