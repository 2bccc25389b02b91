"""The networks that learn, as they are while they do."""

from pathlib import Path

import timm
import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torch.nn.utils import fuse_conv_bn_eval, parametrize

from bestframe_plugin.features.scene_network import CONCEPT_COUNT, EMBEDDING_SIZE, Normalise, SceneNetwork

FINALIST_SIDE, BLOCK_SIZE = 140, 128
_FINALIST_TAPS = (4, 8)


class _Normalised(nn.Sequential):
    """A convolution and its batch norm."""


def pretrained_scene_network(teachers: Path) -> SceneNetwork:
    """With the backbone's published weights and batch norms, which `folded` takes out again."""
    published = timm.create_model("mobilenetv3_large_100")
    published.load_state_dict(load_file(teachers / "backbone" / "model.safetensors"))
    layers = [layer for layer in published.modules() if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)]
    network = SceneNetwork()
    for name, own in list(network.backbone.named_modules()):
        if isinstance(own, nn.Conv2d):
            layer = layers.pop(0)
            if isinstance(layers[0], nn.BatchNorm2d):
                norm = nn.BatchNorm2d(own.out_channels, momentum=0.03)
                norm.load_state_dict(layers.pop(0).state_dict())  # timm's has the activation built in
                network.backbone.set_submodule(name, _Normalised(layer, norm))
            else:
                network.backbone.set_submodule(name, layer)
    for layer in (network.to_tokens, network.from_middle, network.from_fine):
        layer.weight.data *= 0.3  # the backbone's features are large
    return network


def folded(network: SceneNetwork) -> SceneNetwork:
    """Changes it in place."""
    for name, layer in list(network.eval().named_modules()):
        if isinstance(layer, _Normalised):
            network.set_submodule(name, fuse_conv_bn_eval(*layer))
    return network


class _FourBits(nn.Module):
    """Rounds weights as ONNX Runtime's symmetric quantiser will, and lets gradients through."""

    def forward(self, weight: Tensor) -> Tensor:
        blocks = weight.detach().view(-1, BLOCK_SIZE)
        step = blocks.gather(1, blocks.abs().argmax(1, keepdim=True)) / -8
        return weight + ((blocks / step).round().clamp(-8, 7) * step - blocks).view_as(weight)


class FinalistNetwork(nn.Module):
    """DINOv2-Small with 4-bit weights. It takes what SceneNetwork takes, and gives its embedding and concepts."""

    def __init__(self, teachers: Path) -> None:
        super().__init__()
        self.normalise = Normalise()
        self.backbone = transformers.Dinov2Model.from_pretrained(teachers / "dino")
        config, embeddings = self.backbone.config, self.backbone.embeddings
        tokens = torch.zeros(1, 1 + (FINALIST_SIDE // config.patch_size) ** 2, config.hidden_size)
        places = embeddings.interpolate_pos_encoding(tokens, FINALIST_SIDE, FINALIST_SIDE)
        self.places = nn.Parameter(places.detach())
        del embeddings.position_embeddings, embeddings.mask_token
        for layer in list(self.backbone.encoder.modules()):
            if isinstance(layer, nn.Linear):
                parametrize.register_parametrization(layer, "weight", _FourBits())
        self.readout = nn.Linear((2 + len(_FINALIST_TAPS)) * config.hidden_size, EMBEDDING_SIZE + CONCEPT_COUNT)
        nn.init.zeros_(self.readout.weight)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        values = self.unscaled(self.normalise(images)).float()
        return values[:, :EMBEDDING_SIZE], values[:, EMBEDDING_SIZE:]

    def unscaled(self, pixels: Tensor) -> Tensor:
        embeddings, pooled = self.backbone.embeddings, []
        tokens = embeddings.patch_embeddings(interpolate(pixels, FINALIST_SIDE, mode="bilinear"))
        tokens = torch.cat([embeddings.cls_token.expand(tokens.shape[0], 1, -1), tokens], 1) + self.places
        for depth, layer in enumerate(self.backbone.encoder.layer, 1):
            tokens = layer(tokens)
            if depth in _FINALIST_TAPS:
                pooled.append(nn.functional.layer_norm(tokens[:, 1:].mean(1), (embeddings.config.hidden_size,)))
        tokens = self.backbone.layernorm(tokens) / 2
        values: Tensor = self.readout(torch.cat([*pooled, tokens[:, 0], tokens[:, 1:].mean(1)], 1))
        return values
