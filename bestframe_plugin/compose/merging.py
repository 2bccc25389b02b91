"""Lessening a frame's noise with its neighbours: each is aligned to it, and counts only where the two agree.

Every pixel of the result is a weighted mean of pixels that were filmed.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Mask, Pixels
from bestframe_plugin.video.pictures.picture import fit, shrink

REACH = 7  # frames to each side
_FLOW_SIDE = 640
_CELL = 4  # pixels. Agreement is judged in cells of this side
_STRIP = 16 * _CELL  # rows that are worked on together, which stay in the processor's cache
_CHANNEL_MEAN = np.full((1, 3), 1 / 3)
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
    is_inside: Mask  # for each cell, whether the neighbour shows that place at all
    differences: tuple[Floats, Floats]  # for each cell, mean squares: of the pixels, and of the cells' means


def merge(frame: Pixels, before: Iterable[Pixels], after: Iterable[Pixels]) -> Pixels:
    """RGB pictures of one size. The neighbours on each side come nearest first, and are used up to a cut.

    Only `after` is read on the caller's thread, so it may still be decoding while those before are aligned.
    """
    with ThreadPoolExecutor(1) as thread:
        earlier = thread.submit(lambda: [*_aligned(frame, before)])
        later = [*_aligned(frame, after)]
    aligned = earlier.result() + later
    del earlier, later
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
    small, coarse = _for_flow(frame), _coarse(frame)
    scale = np.array([width / small.shape[1], height / small.shape[0]], np.float32)
    columns, rows = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    across, down = np.empty((2, height, width), np.float32)  # where in the neighbour each pixel lies
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    finder.setFinestScale(1)
    finder.setPatchSize(12)
    finder.setPatchStride(6)
    finder.setVariationalRefinementIterations(3)
    flow: Any = None
    for neighbour in neighbours:
        flow = finder.calc(small, _for_flow(neighbour), flow)  # the last one's flow is the first guess
        for axis, (sources, places) in enumerate(((across, columns), (down, rows))):
            cv2.resize(flow[..., axis] * scale[axis], (width, height), sources)
            sources += places
        pixels: Any = cv2.remap(neighbour, across, down, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        if cv2.matchTemplate(coarse, _coarse(pixels), cv2.TM_CCOEFF_NORMED)[0, 0] < _LEAST_LIKENESS:
            return
        x, y = (cv2.resize(sources, _cell_counts(frame)) for sources in (across, down))
        is_inside = (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1)
        yield _Aligned(pixels, is_inside, _mean_squares(pixels, frame))


def _for_flow(rgb: Pixels) -> Pixels:
    grey: Any = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    width, height = (max(side, _LEAST_FLOW_SIDE) for side in fit((rgb.shape[1], rgb.shape[0]), _FLOW_SIDE))
    return np.asarray(cv2.GaussianBlur(shrink(grey, (width, height)), (0, 0), 0.8))


def _coarse(rgb: Pixels) -> Floats:
    """Across a cut, two of these hardly correlate."""
    return shrink(rgb, (48, 48)).astype(np.float32)


def _cell_counts(values: Any) -> tuple[int, int]:
    return max(values.shape[1] // _CELL, 1), max(values.shape[0] // _CELL, 1)


def _cells(values: Any) -> Any:
    return shrink(values, _cell_counts(values))


def _mean_squares(one: Pixels, other: Any) -> tuple[Floats, Floats]:
    """Of their difference. The second shows a faint change over a wide area, which noise hides in the first."""
    means, squares = [], []
    for top in range(0, _CELL * _cell_counts(one)[1], _STRIP):
        difference = cv2.subtract(one[top : top + _STRIP], other[top : top + _STRIP], dtype=cv2.CV_32F)
        means.append(_cells(difference))
        squares.append(_cells(cv2.multiply(difference, difference, difference)))
    fine: Any = cv2.transform(np.vstack(squares), _CHANNEL_MEAN)
    coarse: Any = cv2.transform(np.square(cv2.blur(np.vstack(means), (2, 2))), _CHANNEL_MEAN)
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
    fine, coarse = (_median([one.differences[scale] for one in aligned]) for scale in (0, 1))
    fine = np.minimum(share * _quiet_level(fine, light, _QUIET_SHARE), most)
    return fine, np.minimum(share * _quiet_level(coarse, light, _QUIET_SHARE), _MOST_COARSE_NOISE * fine)


def _median(maps: Sequence[Floats]) -> Floats:
    """Of so few, sorting is several times quicker than `np.median`."""
    ordered = np.sort(np.dstack(maps))
    return np.asarray((ordered[..., (len(maps) - 1) // 2] + ordered[..., len(maps) // 2]) / 2)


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
