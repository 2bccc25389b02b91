"""Lessening a frame's noise with its neighbours: each is aligned to it, and counts only where the two agree.

Every pixel of the result is a weighted mean of pixels that were filmed.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.video.pictures.picture import fit, shrink

REACH = 7  # frames to each side
_FLOW_SIDE = 640
_CELL = 4  # pixels. Agreement is judged in cells of this side
_LEVELS = 8  # of brightness, each with its own noise
_LEAST_CELLS = 200
_QUIET_SHARE = 0.35  # of the cells, which are taken to differ by noise alone
# For the fine and the coarse difference, in units of the noise's: how much is free, and over how much more a
# neighbour's weight falls by a factor of e. Set on training clips with the benchmark's kinds of noise.
_TOLERANCES = (1.2, 2.0)
_FALLS = (1.0, 4.0)
_MOST_NOISE, _CALM_SHARE = 4.0, 0.1  # times the frame's own fine detail in its calmest cells. Any more is motion
_MOST_OVER_NEAREST = 1.2
_MOST_COARSE_NOISE = 0.25  # of the fine noise
_MOST_SPREAD = 3.0  # of one brightness's noise over the whole frame's
_LEAST_LIKENESS = 0.75  # a correlation, once aligned
_LEAST_FLOW_SIDE = 64


class _Aligned(NamedTuple):
    pixels: Pixels
    is_inside: Pixels  # for each cell, whether the neighbour shows that place at all
    differences: tuple[Floats, Floats]  # for each cell, mean squares: of the pixels, and of the cells' means


def merge(frame: Pixels, before: Iterable[Pixels], after: Iterable[Pixels]) -> Pixels:
    """RGB pictures of one size. The neighbours on each side come nearest first, and are used up to a cut."""
    aligned = [*_aligned(frame, before), *_aligned(frame, after)]
    if not aligned:
        return frame
    noise = _noise(frame, aligned)
    height, width = frame.shape[:2]
    total = frame * np.float32(255)
    weights = np.full((height, width), 255, np.float32)
    while aligned:  # each is freed once it is added
        neighbour = aligned.pop()
        weight = cv2.resize(cv2.convertScaleAbs(_agreement(neighbour, noise), alpha=255), (width, height))
        cv2.accumulateProduct(neighbour.pixels, cv2.merge([weight] * 3), total)
        weights += weight
    total /= weights[..., None]
    return np.asarray(cv2.convertScaleAbs(total))


def _aligned(frame: Pixels, neighbours: Iterable[Pixels]) -> Iterable[_Aligned]:
    height, width = frame.shape[:2]
    small = _for_flow(frame)
    scale = np.array([width / small.shape[1], height / small.shape[0]], np.float32)
    grid = np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    finder.setFinestScale(1)
    finder.setPatchSize(12)
    finder.setPatchStride(6)
    finder.setVariationalRefinementIterations(3)
    flow: Any = None
    for neighbour in neighbours:
        flow = finder.calc(small, _for_flow(neighbour), flow)  # the last one's flow is the first guess
        sources = cv2.add(cv2.resize(flow * scale, (width, height)), grid)
        pixels: Any = cv2.remap(neighbour, sources, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        if _likeness(frame, pixels) < _LEAST_LIKENESS:
            return
        is_inside: Any = cv2.inRange(_cells(sources), (0, 0), (width - 1, height - 1)) // 255
        yield _Aligned(pixels, is_inside, _mean_squares(pixels, frame))


def _for_flow(rgb: Pixels) -> Pixels:
    grey: Any = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    width, height = (max(side, _LEAST_FLOW_SIDE) for side in fit((rgb.shape[1], rgb.shape[0]), _FLOW_SIDE))
    return np.asarray(cv2.GaussianBlur(shrink(grey, (width, height)), (0, 0), 0.8))


def _likeness(frame: Pixels, other: Pixels) -> float:
    """The correlation of their coarse pictures, which is low across a cut."""
    coarse = [shrink(own, (48, 48)).astype(np.float32) for own in (frame, other)]
    return float(cv2.matchTemplate(coarse[0], coarse[1], cv2.TM_CCOEFF_NORMED)[0, 0])


def _cells(values: Any) -> Any:
    size = max(values.shape[1] // _CELL, 1), max(values.shape[0] // _CELL, 1)
    return shrink(values, size)


def _mean_squares(one: Pixels, other: Any) -> tuple[Floats, Floats]:
    """Of their difference. The second shows a faint change over a wide area, which noise hides in the first."""
    difference = cv2.subtract(one, other, dtype=cv2.CV_32F)
    coarse = np.square(cv2.blur(_cells(difference), (2, 2))).mean(2)
    fine = _cells(cv2.multiply(difference, difference, difference)).mean(2)
    return cv2.GaussianBlur(fine, (0, 0), 0.8), cv2.GaussianBlur(coarse, (0, 0), 1.0)


def _noise(frame: Pixels, aligned: Sequence[_Aligned]) -> tuple[Floats, Floats]:
    """For each cell, the differences that noise alone would cause at its brightness."""
    light: Any = cv2.blur(_cells(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)), (3, 3))
    own, _ = _mean_squares(frame, cv2.blur(frame, (5, 5)))
    most = _MOST_NOISE * _quiet_level(own, light, _CALM_SHARE)
    # Noise parts a frame equally from all its neighbours, and poor alignment more from the far ones.
    levels = np.sort([np.quantile(one.differences[0], _QUIET_SHARE) for one in aligned])
    second_least = levels[:2].max()  # the very least may be a repeated frame's
    share = min(float(_MOST_OVER_NEAREST * second_least / (np.median(levels) + 1e-6)), 1)
    fine, coarse = (np.median([one.differences[scale] for one in aligned], 0) for scale in (0, 1))
    fine = np.minimum(share * _quiet_level(fine, light, _QUIET_SHARE), most)
    return fine, np.minimum(share * _quiet_level(coarse, light, _QUIET_SHARE), _MOST_COARSE_NOISE * fine)


def _quiet_level(values: Floats, light: Pixels, share: float) -> Floats:
    """For each cell, the value that this share lies under, among the cells of its brightness."""
    edges = np.linspace(0, 256, _LEVELS + 1)
    overall = np.quantile(values, share)
    levels = []
    for low, high in pairwise(edges):
        own = values[(light >= low) & (light < high)]
        level = np.quantile(own, share) if len(own) >= _LEAST_CELLS else overall
        levels.append(min(level, _MOST_SPREAD * overall))
    return np.asarray(np.interp(light, (edges[1:] + edges[:-1]) / 2, levels), np.float32)


def _agreement(neighbour: _Aligned, noise: tuple[Floats, Floats]) -> Floats:
    weight = neighbour.is_inside.astype(np.float32)
    for difference, level, tolerance, fall in zip(neighbour.differences, noise, _TOLERANCES, _FALLS, strict=True):
        excess = (difference / (level + 1e-3) - tolerance).clip(0) / fall
        weight *= np.exp(-excess)
    return weight
