"""The pretrained trunk, from its publisher."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from bestframe_plugin.assets import sha256_of
from bestframe_plugin.errors import SetupError
from bestframe_plugin.features.trunk import Trunk

BACKBONE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
_BACKBONE_SHA256 = "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4"
_BATCH_NORM_EPSILON = 1e-5
_PARTS = ("dw_start", "pw_exp", "dw_mid", "pw_proj")  # a bottleneck's convolutions, in the order that they run


def pretrained_trunk() -> Trunk:
    path = Path(hf_hub_download(BACKBONE, "model.safetensors"))
    if sha256_of(path) != _BACKBONE_SHA256:
        raise SetupError(f"{path} is not the pinned version of {BACKBONE}.")
    published = load_file(path)
    trunk = Trunk().eval().requires_grad_(False)
    ours = [module for module in trunk.modules() if isinstance(module, torch.nn.Conv2d)]
    for convolution, (name, norm) in zip(ours, _layer_names(set(published)), strict=True):
        gain = published[f"{norm}.weight"] / (published[f"{norm}.running_var"] + _BATCH_NORM_EPSILON).sqrt()
        convolution.load_state_dict(
            {
                "weight": published[f"{name}.weight"] * gain.view(-1, 1, 1, 1),
                "bias": published[f"{norm}.bias"] - published[f"{norm}.running_mean"] * gain,
            }
        )
    return trunk


def _layer_names(keys: set[str]) -> list[tuple[str, str]]:
    """The published names of each convolution and its batch norm, in the order that they run."""
    names = [("conv_stem", "bn1")]
    for block in sorted({".".join(key.split(".")[:3]) for key in keys if key.startswith("blocks.")}):
        candidates = [(f"{block}.conv", f"{block}.bn1"), *((f"{block}.{p}.conv", f"{block}.{p}.bn") for p in _PARTS)]
        names += [pair for pair in candidates if f"{pair[0]}.weight" in keys]
    return names
