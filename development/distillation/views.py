"""Altered frames and their maps. Rows 2n and 2n + 1 are a pair: frames of one clip, or views of one photo."""

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, avg_pool2d, conv2d, grid_sample, pad

from bestframe_plugin.features.scene_network import INPUT_SIDE, MAP_SIDE, MAPS
from development.distillation.stacks import DEVICE, Stacks, as_floats

FIXATION, BALL, TEXT = (MAPS.index(name) for name in ("fixation", "ball", "text"))

_NEAR_FRAMES = 3
_PHOTO_WEIGHT, _BALL_WEIGHT = 1.3, 2.5  # how often they are drawn, against a frame of a short clip
_SHORT_CLIP_FRAMES = 19
_BLUR_RADIUS = 7


def _uniform(count: int, low: float = 0, high: float = 1) -> Tensor:
    return torch.empty(count, 1, 1, 1, device=DEVICE).uniform_(low, high)


def _chance(count: int, chance: float) -> Tensor:
    return _uniform(count) < chance


def _paired(values: Tensor, shared: Tensor | None = None) -> Tensor:
    """The second of each pair takes the first's value: always, or where `shared`."""
    firsts = values[::2].repeat_interleave(2, 0)
    return firsts if shared is None else torch.where(shared, firsts, values)


def _some(count: int, share: float) -> Tensor:
    return torch.randperm(count, device=DEVICE)[: max(1, round(count * share))]


class Views:
    def __init__(self, stacks: Stacks, maps: Tensor, overlays: Tensor) -> None:
        self._pictures, self._maps, self._overlays = stacks.pictures, maps, overlays
        lengths = torch.tensor(stacks.lengths, device=DEVICE)
        photos = torch.tensor(["photos" in about for about in stacks.about.values()], device=DEVICE)
        self._first, self._length, self._photo = (
            values.repeat_interleave(lengths) for values in (lengths.cumsum(0) - lengths, lengths, photos)
        )
        self._weights = torch.where(self._photo, _PHOTO_WEIGHT, (_SHORT_CLIP_FRAMES / self._length).clamp(max=1) ** 0.3)
        self._weights *= torch.where(maps[:, BALL].amax((1, 2)) > 200, _BALL_WEIGHT, 1)

    def plain(self, count: int) -> Tensor:
        """Pairs of frames of one clip, as they are."""
        pictures = as_floats(self._pictures[self._rows(count, self._weights * ~self._photo)])
        return torch.nn.functional.interpolate(pictures, INPUT_SIDE, mode="bilinear")

    def altered(self, count: int) -> tuple[Tensor, Tensor]:
        """Pictures (count, 3, INPUT_SIDE, INPUT_SIDE) from 0 to 1, and their maps of MAP_SIDE cells a side."""
        rows = self._rows(count, self._weights)
        shared = _paired(_chance(count, 0.75)) & ~self._photo[rows].view(-1, 1, 1, 1)
        pictures, maps = _cropped(as_floats(self._pictures[rows]), self._maps[rows] / 255, shared)
        maps[:, FIXATION] = _shares(maps[:, FIXATION] ** 2)
        pictures, maps = _mixed(_recoloured(pictures), maps)
        rows = _some(count, 0.12)
        pictures[rows] = _blurred(pictures[rows])
        drawn = _paired(
            torch.randint(len(self._overlays), (count, 1, 1, 1), device=DEVICE), _paired(_chance(count, 0.5))
        )
        colour, alpha, mask = as_floats(self._overlays[drawn.flatten()]).split([3, 1, 1], 1)
        shown = _paired(_chance(count, 0.2), _paired(_chance(count, 0.5)))
        pictures = torch.lerp(pictures, colour, alpha * shown * _uniform(count, 0.7, 2).clamp(max=1))
        maps[:, TEXT] = torch.maximum(maps[:, TEXT], avg_pool2d(mask * shown, INPUT_SIDE // MAP_SIDE)[:, 0])
        maps[:, FIXATION] = _shares(maps[:, FIXATION])
        return pictures.clamp(0, 1), maps

    def _rows(self, count: int, weights: Tensor) -> Tensor:
        rows = torch.multinomial(weights, count // 2, replacement=True)
        first, length = self._first[rows], self._length[rows]
        reach = torch.where(_chance(len(rows), 0.5).flatten(), _NEAR_FRAMES, length - 1)
        others = first + (rows - first + 1 + (_uniform(len(rows)).flatten() * reach).long()) % length
        return torch.stack([rows, torch.where(self._photo[rows], rows, others)], 1).flatten()


def _shares(maps: Tensor) -> Tensor:
    return (maps + 1e-6) / (maps + 1e-6).sum((1, 2), keepdim=True)


def _cropped(pictures: Tensor, maps: Tensor, shared: Tensor) -> tuple[Tensor, Tensor]:
    count = len(pictures)
    cropping, zoom = _chance(count, 0.7), _uniform(count) ** 1.5 * 0.55
    width, height = ((1 - cropping * (zoom + _uniform(count, -0.15, 0.15))).clamp(max=1) for _ in "xy")
    width = torch.where(_chance(count, 0.05), _uniform(count, 0.3, 0.5), width)  # as in a vertical video
    x, y = ((1 - side) * _uniform(count, -1, 1) for side in (width, height))
    turn = cropping * _chance(count, 0.25) * _uniform(count, -0.2, 0.2)
    mirror = 1 - 2 * _paired(_chance(count, 0.4))
    matrices = _paired(torch.cat([width, -turn * height, x, turn * width, height, y], 1), shared).view(count, 2, 3)
    matrices[:, :, 0] *= mirror.view(-1, 1)

    def sample(values: Tensor, side: int) -> Tensor:
        grid = affine_grid(matrices, [count, 1, side, side], align_corners=False)
        return grid_sample(values, grid, padding_mode="reflection", align_corners=False)

    return sample(pictures, INPUT_SIDE), avg_pool2d(sample(maps, 2 * MAP_SIDE), 2)


def _recoloured(pictures: Tensor) -> Tensor:
    """Alike for a pair, but for a few that are badly exposed."""
    count = len(pictures)
    strength = _paired(_chance(count, 0.6))

    def factor(spread: float) -> Tensor:
        return (strength * _paired(_uniform(count, -spread, spread))).exp()

    pictures = torch.where(_paired(_chance(count, 0.06)), pictures.flip(1), pictures)
    grey = pictures.mean(1, keepdim=True)
    pictures = grey + (pictures - grey) * factor(0.5) * _paired(_chance(count, 0.96))
    sharpening = _paired(_chance(count, 0.5) * _uniform(count, 0, 0.9))  # stored frames are softer than real ones
    pictures = pictures + sharpening * (pictures - avg_pool2d(pictures, 3, 1, 1, count_include_pad=False))
    gains = (
        torch.cat([factor(0.1) for _ in "rgb"], 1)
        * factor(0.2)
        * (_chance(count, 0.05) * _uniform(count, -2.2, 0.9)).exp()
    )
    noise = torch.randn_like(grey) * _paired(_chance(count, 0.15) * _uniform(count, 0, 0.03))
    return (pictures.clamp(0, 1) ** factor(0.35) * gains + noise).clamp(0, 1)


def _mixed(pictures: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
    """Some are dissolved into another clip, and some have a part of it pasted over them."""
    count, line = len(pictures), torch.linspace(0, 1, MAP_SIDE, device=DEVICE)
    shared = _paired(_chance(count, 0.6))
    across, down = (
        (along - _paired(_uniform(count), shared)).abs() < _paired(_uniform(count, 0.1, 0.4), shared)
        for along in (line, line[:, None])
    )
    kind = _paired(_uniform(count), shared)
    share = (kind < 0.1) * _paired(_uniform(count, 0.1, 0.5), shared) + ((kind > 0.88) & across & down)
    large = torch.nn.functional.interpolate(share, INPUT_SIDE)
    return torch.lerp(pictures, pictures.roll(2, 0), large), torch.lerp(maps, maps.roll(2, 0), share)


def _blurred(pictures: Tensor) -> Tensor:
    """Out of focus, or smeared in one direction."""
    count, x = len(pictures), torch.arange(-_BLUR_RADIUS, _BLUR_RADIUS + 1, device=DEVICE)
    angle, length = _uniform(count, 0, torch.pi), _uniform(count, -0.6, 1.4).exp()
    width = torch.where(_chance(count, 0.6), 0.4, 0.7 * length)
    along, aside = x * angle.cos() + x[:, None] * angle.sin(), x[:, None] * angle.cos() - x * angle.sin()
    kernels = (-0.5 * ((along / length) ** 2 + (aside / width) ** 2)).exp()
    padded = pad(pictures, [_BLUR_RADIUS] * 4, "reflect").transpose(0, 1).contiguous()
    return conv2d(padded, kernels / kernels.sum((2, 3), keepdim=True), groups=count).transpose(0, 1)
