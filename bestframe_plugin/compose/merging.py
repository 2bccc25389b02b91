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
# neighbour's weight falls by a factor of e. Set on eight clips with the benchmark's kinds of noise.
_TOLERANCES = (1.2, 2.0)
_FALLS = (1.0, 4.0)
_MOST_NOISE = 3.0  # times the frame's own fine detail where it is calmest. Any more is motion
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
    total, weights = frame.astype(np.float32), np.ones((height, width), np.float32)
    for neighbour in aligned:
        weight = cv2.resize(_agreement(neighbour, noise), (width, height))
        cv2.accumulateProduct(neighbour.pixels.astype(np.float32), cv2.merge([weight] * 3), total)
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
        difference: Any = cv2.subtract(pixels, frame, dtype=cv2.CV_32F)
        yield _Aligned(pixels, is_inside, _mean_squares(difference))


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


def _mean_squares(difference: Floats) -> tuple[Floats, Floats]:
    """The second shows a faint change over a wide area, which noise hides in the first."""
    fine = _cells(cv2.multiply(difference, difference)).mean(2)
    coarse = np.square(cv2.blur(_cells(difference), (2, 2))).mean(2)
    return cv2.GaussianBlur(fine, (0, 0), 0.8), cv2.GaussianBlur(coarse, (0, 0), 1.0)


def _noise(frame: Pixels, aligned: Sequence[_Aligned]) -> tuple[Floats, Floats]:
    """For each cell, the differences that noise alone would cause at its brightness."""
    light: Any = cv2.blur(_cells(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)), (3, 3))
    pixels = frame.astype(np.float32)
    own, _ = _mean_squares(pixels - cv2.blur(pixels, (5, 5)))
    most = _MOST_NOISE * _quiet_level(own, light)
    fine, coarse = (_quiet_level(np.median([one.differences[scale] for one in aligned], 0), light) for scale in (0, 1))
    fine = np.minimum(fine, most)
    return fine, np.minimum(coarse, _MOST_COARSE_NOISE * fine)


def _quiet_level(values: Floats, light: Pixels) -> Floats:
    """For each cell, how low the values are among the cells of its brightness."""
    edges = np.linspace(0, 256, _LEVELS + 1)
    overall = np.quantile(values, _QUIET_SHARE)
    levels = []
    for low, high in pairwise(edges):
        own = values[(light >= low) & (light < high)]
        level = np.quantile(own, _QUIET_SHARE) if len(own) >= _LEAST_CELLS else overall
        levels.append(min(level, _MOST_SPREAD * overall))
    return np.asarray(np.interp(light, (edges[1:] + edges[:-1]) / 2, levels), np.float32)


def _agreement(neighbour: _Aligned, noise: tuple[Floats, Floats]) -> Floats:
    weight = neighbour.is_inside.astype(np.float32)
    for difference, level, tolerance, fall in zip(neighbour.differences, noise, _TOLERANCES, _FALLS, strict=True):
        excess = (difference / (level + 1e-3) - tolerance).clip(0) / fall
        weight *= np.exp(-excess)
    return weight
