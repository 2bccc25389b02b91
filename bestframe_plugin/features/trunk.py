"""MobileNetV4-Conv-Small (Qin et al. 2024), with its batch norms folded into the convolutions."""

import torch
from torch import Tensor, nn

_TRUNK_CHANNELS = 960
# Layers that end a stage, and their channels. Blur, text and double exposure show there more than at the top.
_TAPS = {9: 64, 15: 96, 21: 128}
POOLED_SIZE = _TRUNK_CHANNELS + 2 * sum(_TAPS.values())
MAP_CHANNELS = 128
_IMAGENET_MEAN = (123.675, 116.28, 103.53)
_IMAGENET_DEVIATION = (58.395, 57.12, 57.375)
# Channels out, kernel and stride of the plain convolutions at the start.
_STEM = ((32, 3, 2), (32, 3, 2), (32, 1, 1), (96, 3, 2), (64, 1, 1))
# Channels out, kernel before and after widening (0 for none), stride and widening factor of each bottleneck.
_BOTTLENECKS = (
    (96, 5, 5, 2, 3),
    *[(96, 0, 3, 1, 2)] * 4,
    (96, 3, 0, 1, 4),
    (128, 3, 3, 2, 6),
    (128, 5, 5, 1, 4),
    (128, 0, 5, 1, 4),
    (128, 0, 5, 1, 3),
    *[(128, 0, 3, 1, 4)] * 2,
)


def _convolution(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups)


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, outputs: int, before: int, after: int, stride: int, widening: int) -> None:
        super().__init__()
        wide = inputs * widening
        layers: list[nn.Module] = [_convolution(inputs, inputs, before, groups=inputs)] if before else []
        layers += [_convolution(inputs, wide), nn.ReLU()]
        layers += [_convolution(wide, wide, after, stride, wide), nn.ReLU()] if after else []
        self.layers = nn.Sequential(*layers, _convolution(wide, outputs))
        self.residual = stride == 1 and inputs == outputs

    def forward(self, features: Tensor) -> Tensor:
        changed: Tensor = self.layers(features)
        return features + changed if self.residual else changed


def _layers() -> list[nn.Module]:
    layers: list[nn.Module] = []
    channels = 3
    for outputs, kernel, stride in _STEM:
        layers += [_convolution(channels, outputs, kernel, stride), nn.ReLU()]
        channels = outputs
    for block in _BOTTLENECKS:
        layers.append(_Bottleneck(channels, *block))
        channels = block[0]
    return [*layers, _convolution(channels, _TRUNK_CHANNELS), nn.ReLU()]


class Stages(nn.Module):
    """(N, H, W, 3) uint8 RGB through the first `depth` layers, or all."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, depth: int | None = None) -> None:
        super().__init__()
        self.layers = nn.Sequential(*_layers()[:depth])
        self.register_buffer("mean", torch.tensor(_IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor(_IMAGENET_DEVIATION).view(3, 1, 1), persistent=False)

    def normalise(self, images: Tensor) -> Tensor:
        normalised = (images.permute(0, 3, 1, 2).float() - self.mean) / self.deviation
        return normalised.to(next(self.layers.parameters()).dtype)


class Trunk(Stages):
    """(N, 224, 224, 3) uint8 RGB to pooled features (N, POOLED_SIZE) and the last maps (N, MAP_CHANNELS, 7, 7)."""

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        maps = features = self.normalise(images)
        pooled = []
        for position, layer in enumerate(self.layers):
            features = layer(features)
            if position in _TAPS:
                maps = features.float()
                centre = maps.mean((2, 3), keepdim=True)
                pooled += [centre.flatten(1), (maps - centre).abs().mean((2, 3))]
        top = (features.float().mean((2, 3)) + 1e-4).sqrt()  # the root evens out channels that fire rarely but strongly
        return torch.cat([*pooled, top], 1), maps
