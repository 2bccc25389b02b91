"""OpenCV's operations, for batches: (N, H, W, 3) uint8 pictures, and (N, H, W) int32 planes.

Sums are taken in integers, and nothing is a product of matrices. A GPU orders a sum of floats by the batch's shape, so
a frame's result would otherwise depend on its batch.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn import functional

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.gpu import transfers

LAPLACIAN = ((0, 1, 0), (1, -4, 1), (0, 1, 0))
_MOST_PIXELS = 1 << 24  # that are worked on at once: eight frames of 1080p, whose floats take 200 MB a copy

_Result = TypeVar("_Result")


def in_groups(
    kinds: Sequence[Hashable], pixel_counts: Sequence[int], work: Callable[[list[int]], Iterable[_Result]]
) -> list[_Result]:
    """A result for each item. `work` is given the places of some items of one kind."""
    groups, results = defaultdict[Hashable, list[int]](list), dict[int, _Result]()
    for place, kind in enumerate(kinds):
        groups[kind].append(place)
    for places in groups.values():
        most = max(_MOST_PIXELS // pixel_counts[places[0]], 1)
        for some in (places[start : start + most] for start in range(0, len(places), most)):
            results.update(zip(some, work(some), strict=True))
    return [results[place] for place in range(len(kinds))]


def by_shape(
    pictures: Sequence[Tensor], work: Callable[..., Iterable[_Result]], *columns: Sequence[Any]
) -> list[_Result]:
    """`work` is given a stack of those that share a shape, and their part of each column."""

    def stacked(places: list[int]) -> Iterable[_Result]:
        return work(torch.stack([pictures[n] for n in places]), *([own[n] for n in places] for own in columns))

    return in_groups([own.shape for own in pictures], [own.shape[0] * own.shape[1] for own in pictures], stacked)


def to_bytes(levels: Tensor) -> Tensor:
    return (levels + 0.5).clamp(0, 255).to(torch.uint8)


def resize(pictures: Tensor, size: tuple[int, int], antialias: bool = False) -> Tensor:
    planes = pictures.permute(0, 3, 1, 2).float()
    return to_bytes(functional.interpolate(planes, size[::-1], mode="bilinear", antialias=antialias)).movedim(1, 3)


def shrink(pictures: Tensor, size: tuple[int, int]) -> Tensor:
    """As `picture.shrink`."""
    while pictures.shape[2] >= 2 * size[0] and pictures.shape[1] >= 2 * size[1]:
        pictures = block_means(pictures, 2)
    return resize(pictures, size)


def block_means(pictures: Tensor, side: int) -> Tensor:
    rows, columns = pictures.shape[1] // side, pictures.shape[2] // side
    blocks = pictures[:, : rows * side, : columns * side].reshape(len(pictures), rows, side, columns, side, -1)
    return ((blocks.sum((2, 4), dtype=torch.int32) + side * side // 2) // (side * side)).to(torch.uint8)


def pyramid_down(pictures: Tensor) -> Tensor:
    taps = np.array([[1, 4, 6, 4, 1]])
    blurred = filtered(filtered(pictures.int(), taps)[:, :, ::2], taps.T)[:, ::2]
    return ((blurred + 128) // 256).to(torch.uint8)


def grey(pictures: Tensor) -> Tensor:
    red, green, blue = pictures.int().unbind(-1)
    return (9798 * red + 19235 * green + 3735 * blue + (1 << 14)) // (1 << 15)


def filtered(planes: Tensor, kernel: ArrayLike) -> Tensor:
    """By a small kernel of whole numbers, with the edges mirrored."""
    weights, (height, width) = np.asarray(kernel), planes.shape[1:3]
    for axis, reach in ((1, weights.shape[0] // 2), (2, weights.shape[1] // 2)):
        if reach:
            last = planes.shape[axis] - 1
            before = [planes.narrow(axis, min(step, last), 1) for step in range(reach, 0, -1)]
            after = [planes.narrow(axis, max(last - step, 0), 1) for step in range(1, reach + 1)]
            planes = torch.cat([*before, planes, *after], axis)
    total = torch.zeros_like(planes[:, :height, :width])
    for top, left in np.argwhere(weights).tolist():
        total += planes[:, top : top + height, left : left + width] * int(weights[top, left])
    return total


def warp(pictures: Tensor, to_image: Sequence[Floats], side: int) -> Tensor:
    """(N, K, side, side, 3) crops, by each picture's K maps of 2 x 3 from a crop's pixels to its own."""
    maps = transfers.upload(np.array(to_image, np.float32).reshape(len(pictures), -1, 1, 1, 2, 3), pictures.device)
    steps = torch.arange(side, dtype=torch.float32, device=pictures.device)
    places = maps[..., 0] * steps[:, None] + maps[..., 1] * steps[:, None, None] + maps[..., 2]
    shares = torch.stack([places[..., n] / max(pictures.shape[2 - n] - 1, 1) for n in (0, 1)], -1)
    grid = (2 * shares - 1).clamp(-1, 1).flatten(1, 2)  # which repeats the edges; MPS has no mode for that
    crops = functional.grid_sample(pictures.permute(0, 3, 1, 2).float(), grid, align_corners=True)
    return to_bytes(crops).movedim(1, 3).reshape(len(pictures), -1, side, side, 3)


def total(planes: Tensor) -> Tensor:
    return planes.flatten(1).sum(1, dtype=torch.int64)


def power_sums(*planes: Tensor) -> Tensor:
    """(N, planes, 2), for `mean_and_spread`."""
    return torch.stack([torch.stack([total(own), total(own * own)], 1) for own in planes], 1)


def mean_and_spread(sums: NDArray[Any], count: int) -> tuple[Floats, Floats]:
    means = sums[..., 0] / count
    return means, np.sqrt(np.maximum(sums[..., 1] / count - means**2, 0))
