"""Loading the pretrained trunk, and exporting the finished network for both back ends."""

import logging
import warnings
from pathlib import Path

import onnx
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save

from bestframe_plugin.assets import sha256_of
from bestframe_plugin.errors import SetupError
from bestframe_plugin.results import Array
from bestframe_plugin.scoring.backends import INPUT_SIDE, ONNX_FILE, TORCH_FILE
from bestframe_plugin.scoring.network import Network

BACKBONE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
_BACKBONE_SHA256 = "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4"
_BATCH_NORM_EPSILON = 1e-5
_PARTS = ("dw_start", "pw_exp", "dw_mid", "pw_proj")  # a bottleneck's convolutions, in the order that they run


def pretrained_network(projection: Array, offset: Array) -> Network:
    """The published trunk, followed by `features @ projection + offset`."""
    path = Path(hf_hub_download(BACKBONE, "model.safetensors"))
    if sha256_of(path) != _BACKBONE_SHA256:
        raise SetupError(f"{path} is not the pinned version of {BACKBONE}.")
    published = load_file(path)
    network = Network(len(offset)).eval().requires_grad_(False)
    ours = [module for module in network.trunk.modules() if isinstance(module, torch.nn.Conv2d)]
    for convolution, (name, norm) in zip(ours, _layer_names(set(published)), strict=True):
        gain = published[f"{norm}.weight"] / (published[f"{norm}.running_var"] + _BATCH_NORM_EPSILON).sqrt()
        convolution.load_state_dict(
            {
                "weight": published[f"{name}.weight"] * gain.view(-1, 1, 1, 1),
                "bias": published[f"{norm}.bias"] - published[f"{norm}.running_mean"] * gain,
            }
        )
    network.projection.load_state_dict({"weight": torch.tensor(projection.T), "bias": torch.tensor(offset)})
    return network


def export(network: Network, folder: Path) -> None:
    """Write the weights for torch, and the same network as ONNX."""
    (folder / TORCH_FILE).write_bytes(save(network.state_dict()))
    example = torch.zeros(1, INPUT_SIDE, INPUT_SIDE, 3, dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(network, (example,), input_names=["images"], opset_version=18, verbose=False)
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]  # stack traces, with the paths of the machine that trained it
    onnx.save(model, folder / ONNX_FILE)


def _layer_names(keys: set[str]) -> list[tuple[str, str]]:
    """The published names of each convolution and its batch norm, in the order that they run."""
    names = [("conv_stem", "bn1")]
    for block in sorted({".".join(key.split(".")[:3]) for key in keys if key.startswith("blocks.")}):
        candidates = [(f"{block}.conv", f"{block}.bn1"), *((f"{block}.{p}.conv", f"{block}.{p}.bn") for p in _PARTS)]
        names += [pair for pair in candidates if f"{pair[0]}.weight" in keys]
    return names
