"""The scene network in torch: MobileNetV3-Large (Howard et al. 2019) with its batch norms folded in, and its heads."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, scaled_dot_product_attention

INPUT_SIDE, MAP_SIDE, EMBEDDING_SIZE, CONCEPT_COUNT = 224, 28, 256, 40
MAPS = ("subject", "fixation", "head", "ball", "text")
TOKEN_SIZE = 192

_IMAGENET_MEAN, _IMAGENET_DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
# Channels widened, squeezed (0 for no gate) and out, then kernel and stride, of each block. A stage ends at a tap.
_STAGES = (
    ((16, 0, 16, 3, 1), (64, 0, 24, 3, 2), (72, 0, 24, 3, 1), (72, 24, 40, 5, 2), *[(120, 32, 40, 5, 1)] * 2),
    ((240, 0, 80, 3, 2), (200, 0, 80, 3, 1), *[(184, 0, 80, 3, 1)] * 2, (480, 120, 112, 3, 1), (672, 168, 112, 3, 1)),
    ((672, 168, 160, 5, 2), *[(960, 240, 160, 5, 1)] * 2),
)
_FINE, _MIDDLE, _TOP = 40, 112, 960  # channels at 28, 14 and 7 cells a side
_ATTENTION_HEADS, _HIDDEN_UNITS, _MAP_CHANNELS = 4, 640, 48


def _convolution(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups)


def _separable(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(_convolution(inputs, inputs, 5, groups=inputs), _convolution(inputs, outputs), nn.ReLU())


class _Gate(nn.Sequential):
    def __init__(self, wide: int, squeezed: int) -> None:
        narrow, widen = _convolution(wide, squeezed), _convolution(squeezed, wide)
        super().__init__(nn.AdaptiveAvgPool2d(1), narrow, nn.ReLU(), widen, nn.Hardsigmoid())

    def forward(self, features: Tensor) -> Tensor:
        gains: Tensor = super().forward(features)  # type: ignore[no-untyped-call]
        return features * gains


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, shape: tuple[int, ...], activation: type[nn.Module]) -> None:
        super().__init__()
        wide, squeezed, outputs, kernel, stride = shape
        layers = [_convolution(inputs, wide), activation()] if wide != inputs else []
        layers += [_convolution(wide, wide, kernel, stride, wide), activation()]
        layers += [_Gate(wide, squeezed)] if squeezed else []
        self.layers = nn.Sequential(*layers, _convolution(wide, outputs))
        self.residual = stride == 1 and inputs == outputs

    def forward(self, features: Tensor) -> Tensor:
        changed: Tensor = self.layers(features)
        return features + changed if self.residual else changed


class _Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        size = TOKEN_SIZE
        self.split = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, 3 * size))
        self.join = nn.Linear(size, size)
        self.mix = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, 3 * size), nn.ReLU(), nn.Linear(3 * size, size))

    def forward(self, tokens: Tensor) -> Tensor:
        shape = (-1, tokens.shape[1], 3, _ATTENTION_HEADS, TOKEN_SIZE // _ATTENTION_HEADS)
        query, key, value = self.split(tokens).reshape(shape).permute(2, 0, 3, 1, 4)
        tokens = tokens + self.join(scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))
        mixed: Tensor = tokens + self.mix(tokens)
        return mixed


def _backbone() -> nn.ModuleList:
    stages, channels = [nn.Sequential(_convolution(3, 16, 3, 2), nn.Hardswish()), nn.Sequential(), nn.Sequential()], 16
    for stage, shapes, activation in zip(stages, _STAGES, (nn.ReLU, nn.Hardswish, nn.Hardswish), strict=True):
        for shape in shapes:
            stage.append(_Bottleneck(channels, shape, activation))
            channels = shape[2]
    stages[-1].append(_convolution(channels, _TOP)).append(nn.Hardswish())
    return nn.ModuleList(stages)


class Normalise(nn.Module):
    """(N, H, W, 3) RGB from 0 to 255, to (N, 3, H, W) as ImageNet's networks take it, in the module's precision."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(_IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor(_IMAGENET_DEVIATION).view(3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return (images.permute(0, 3, 1, 2).to(self.mean.dtype) - self.mean) / self.deviation


class SceneNetwork(nn.Module):
    """(N, INPUT_SIDE, INPUT_SIDE, 3) uint8 RGB to an embedding, concepts, MAPS and pooled features.

    The fixation map sums to 1. In the others each cell is a probability of its own.
    """

    def __init__(self) -> None:
        super().__init__()
        self.normalise, self.backbone = Normalise(), _backbone()
        self.to_tokens = _convolution(_TOP, TOKEN_SIZE)
        self.places = nn.Parameter(0.2 * torch.randn((INPUT_SIDE // 32) ** 2, TOKEN_SIZE))
        self.summary = nn.Parameter(0.2 * torch.randn(1, TOKEN_SIZE))
        self.attention = nn.Sequential(_Attention(), _Attention(), nn.LayerNorm(TOKEN_SIZE))
        self.hidden = nn.Sequential(nn.Linear(_FINE + _MIDDLE + _TOP + 2 * TOKEN_SIZE, _HIDDEN_UNITS), nn.GELU())
        self.readout = nn.Linear(_HIDDEN_UNITS + 2 * TOKEN_SIZE, EMBEDDING_SIZE + CONCEPT_COUNT)
        self.from_top, self.from_middle = _convolution(TOKEN_SIZE, 96), _convolution(_MIDDLE, 96)
        self.coarse_maps, self.from_fine = _separable(96, _MAP_CHANNELS), _convolution(_FINE, _MAP_CHANNELS)
        self.fine_maps = nn.Sequential(_separable(_MAP_CHANNELS, _MAP_CHANNELS), _convolution(_MAP_CHANNELS, len(MAPS)))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        values, logits, pooled = (part.float() for part in self.unscaled(self.normalise(images))[:3])
        fixation = logits[:, 1].flatten(1).softmax(1).view(-1, 1, MAP_SIDE, MAP_SIDE)
        maps = torch.cat([logits[:, :1].sigmoid(), fixation, logits[:, 2:].sigmoid()], 1)
        return values[:, :EMBEDDING_SIZE], values[:, EMBEDDING_SIZE:], maps, pooled

    def unscaled(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """The embedding and concepts in one row, the maps' logits, and features: pooled, and at 14 and 7 cells."""
        fine = self.backbone[0](pixels)
        middle = self.backbone[1](fine)
        top = self.backbone[2](middle)
        tokens = self.to_tokens(top).flatten(2).transpose(1, 2) + self.places
        tokens = self.attention(torch.cat([self.summary.expand(tokens.shape[0], 1, -1), tokens], 1))
        cells = tokens[:, 1:].transpose(1, 2).unflatten(2, top.shape[2:])
        whole = torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)
        pooled = torch.cat([whole, *(part.mean((2, 3)) for part in (fine, middle, top))], 1)
        coarse = self.coarse_maps((_doubled(self.from_top(cells)) + self.from_middle(middle)).relu())
        logits = self.fine_maps((_doubled(coarse) + self.from_fine(fine)).relu())
        return self.readout(torch.cat([whole, self.hidden(pooled)], 1)), logits, pooled, middle, cells


def _doubled(features: Tensor) -> Tensor:
    doubled: Tensor = interpolate(features, scale_factor=2)
    return doubled
