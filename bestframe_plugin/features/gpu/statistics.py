"""The sums over pixels behind the image statistics and the subject's detail."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from bestframe_plugin.features import cards, scene, statistics
from bestframe_plugin.features.gpu import pixels, transfers
from bestframe_plugin.features.gpu.pixels import LAPLACIAN, filtered, total
from bestframe_plugin.features.statistics import CENTRE, SIGNATURE_SOURCE_SIZE, THUMBNAIL_SHAPE, Moments

_SOBEL = np.outer((1, 2, 1), (-1, 0, 1))
_CHROMA_GAINS = {0: 0.713, 2: 0.564}  # of OpenCV's Cr and Cb, by channel


def moments(pictures: Tensor) -> Iterator[Moments]:
    """As `statistics.moments`."""
    small = pixels.shrink(pictures, SIGNATURE_SOURCE_SIZE)
    grey, luma = pixels.grey(pictures), pixels.grey(small)
    chroma = [pixels.to_bytes((small[..., n] - luma) * gain + 128).int() for n, gain in _CHROMA_GAINS.items()]
    edges = filtered(luma, LAPLACIAN).abs()
    averaged = [luma < statistics.CRUSHED_LEVEL, luma > statistics.BLOWN_LEVEL, edges, edges[CENTRE], luma[CENTRE]]
    coarse = pixels.shrink(pixels.pyramid_down(pictures), cards.COARSE_SIZE).int()
    tops = cards.tops(coarse)
    fine, sums, totals, thumbnails, counts, ranges, *stripes = transfers.download_rows(
        pixels.power_sums(*(filtered(grey, kernel) for kernel in statistics.DIRECTIONS)),
        pixels.power_sums(luma, filtered(luma, _SOBEL), filtered(luma, _SOBEL.T), *chroma),
        torch.stack([total(own) for own in averaged], 1),
        pixels.block_means(luma, SIGNATURE_SOURCE_SIZE[1] // THUMBNAIL_SHAPE[0])[..., 0].long(),
        _histogram(small),
        _level_range(coarse),
        *(part for top in tops for part in _stripes(top)),
    )
    fine, area = pixels.mean_and_spread(fine, grey[0].numel())[1], luma[0].numel()
    means, spreads = pixels.mean_and_spread(sums, area)
    averages = totals / [own[0].numel() for own in averaged]
    lines = [own / 2 for own in stripes[::2]]
    steady = [own / top[0].numel() for own, top in zip(stripes[1::2], tops, strict=True)]
    for n, (contrast, across, down, red, blue) in enumerate(spreads):
        signature = statistics.signature_of(thumbnails[n], means[n, 0], contrast, (across, down), (red, blue))
        flaw = cards.flaw_of(ranges[n], ((line[n], share[n]) for line, share in zip(lines, steady, strict=True)))
        crushed, blown, edge, centre_edge, centre_light = averages[n]
        palette = statistics.palette_of(counts[n] / area)
        yield Moments(signature, list(fine[n]), crushed, blown, edge, centre_edge, centre_light, palette, flaw)


def edge_map(pictures: Tensor) -> Tensor:
    """As one of `scene.edge_maps`."""
    edges = (scene.EDGE_GAIN * filtered(pixels.grey(pictures), LAPLACIAN).abs()).clamp(max=255)
    return pixels.shrink(edges[..., None], (scene.MAP_SIDE, scene.MAP_SIDE))[..., 0]


def _histogram(small: Tensor) -> Tensor:
    red, green, blue = (small.long() // 64).flatten(1, 2).unbind(2)
    bins = 16 * red + 4 * green + blue
    ones = torch.ones_like(bins, dtype=torch.float32)  # whole numbers, which add up alike in any order
    return ones.new_zeros(len(small), 64).scatter_add_(1, bins, ones).long()


def _level_range(coarse: Tensor) -> Tensor:
    pairs = coarse[:, 1:] + coarse[:, :-1]
    blurred = ((pairs[:, :, 1:] + pairs[:, :, :-1] + 2) // 4).flatten(1, 2)
    return (blurred.amax(1) - blurred.amin(1)).amax(1).long()


def _stripes(top: Tensor) -> tuple[Tensor, Tensor]:
    """Twice the median line, and how many values lie near it."""
    ordered = top[:, ::4].contiguous().sort(1).values
    doubled = ordered[:, (ordered.shape[1] - 1) // 2] + ordered[:, ordered.shape[1] // 2]
    return doubled.long(), total((2 * top - doubled[:, None]).abs() <= 2 * cards.BARS_LEVEL)
