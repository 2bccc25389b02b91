"""How the camera moved since the frame before, and where and how the rest of the picture moved against it.

Points are spread over whatever has changed, and then followed. So a small, far subject gets as many as a near one.
"""

from functools import cache
from typing import NamedTuple, Self

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Pixels, Records
from bestframe_plugin.features.detail import frame_samples, small_copy
from bestframe_plugin.features.extractor import Extractor, Frame, FrameBatch
from bestframe_plugin.steps import Steps, call

POINTS = 64
SIDE = 320
"""Pixels along the long side of the grey pictures that are compared. Places and shifts are given in them."""

MOTION = np.dtype(
    [
        ("camera_shift", "<f4", 2),
        ("camera_zoom", "<f4"),
        ("camera_error", "<f4"),  # how far the background is from moving as one plane
        ("change", "<f4"),  # of the whole picture, in levels of 255
        ("own_change", "<f4"),  # what is left of that once the camera's move is undone
        ("moving", "<f4"),  # and what stands out from that; 0 where there are no points
        ("point_place", "<f2", (POINTS, 2)),
        ("point_shift", "<f2", (POINTS, 2)),  # without the camera's
        ("point_change", "u1", POINTS),
        ("point_error", "u1", POINTS),  # how badly it was followed, in levels of 255
    ]
)

_USUAL_RATE = 30
_LEAST_SIDE = 32
_CELL = 4  # pixels
_FEW_CELLS = 300  # that move; about a twelfth of the picture
_CAMERA_GRID = (8, 7)
_FEWEST_BACKGROUND_POINTS = 6
_OVERLAY_GAIN = 3  # a logo that stays in place seems to move once a pan is undone, but has hardly changed
_NOISE_LEVELS, _NOISE_SHARE = 2.0, 2.5  # a cell moves if it changes by more than these, plus so many times the mean
_MOST_LEVELS = 25.0  # so that a bright ball does not draw all the points
_LOST_ERROR = 60
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.03)


class MotionExtractor(Extractor):
    name, is_light, dtype = "motion", True, MOTION

    def __init__(self, lookback: int, is_fine: bool) -> None:
        self.lookback, self.is_fine = lookback, is_fine
        self.version = "1 fine" if is_fine else "2"

    def __call__(self, batch: FrameBatch) -> Records:
        if batch.earlier is None:
            return np.zeros(1, MOTION)
        frames = [*batch.earlier.frames, *batch.frames]
        before, after = batch.run(map(grey_of, frames))
        return motion_between(before, after) if self.is_fine else motion_between(coarse(before), coarse(after))


def motion_extractor(rate: float, is_fine: bool = False) -> MotionExtractor:
    """It compares about 30 frames a second: those whose numbers its `lookback` divides.

    A fine one follows small subjects at twice SIDE, which takes nearly twice as long.
    """
    return _extractor(max(round(rate / _USUAL_RATE), 1), is_fine)


_extractor = cache(MotionExtractor)


def motion_between(before: Pixels, after: Pixels) -> Records:
    """One record, from two grey pictures whose long side is SIDE, or twice that."""
    found = np.zeros(1, MOTION)
    if before.shape != after.shape:
        return found
    fine = (before, after) if max(after.shape) > SIDE else None
    before, after = coarse(before), coarse(after)
    camera, found["camera_error"] = _camera_move(before, after)
    centre = np.array(after.shape[::-1]) / 2
    found["camera_shift"] = centre - camera[:, :2] @ centre - camera[:, 2]
    found["camera_zoom"] = 1 - np.trace(camera) / 2

    difference = _Difference.between(before, after, camera)
    found["change"] = difference.change.mean()
    found["own_change"] = difference.own_change.mean()
    found["moving"] = difference.moving.mean()
    if not difference.moving.any():
        return found
    scale = 1
    if fine and np.count_nonzero(difference.moving) < _FEW_CELLS:
        closer = _Difference.between(*fine, _doubled(camera))
        difference, scale = (closer, 2) if closer.moving.any() else (difference, 1)

    rows, columns = _spread_over(difference.moving)
    places = (np.column_stack([columns, rows]) * _CELL + (_CELL - 1) / 2).astype(np.float32)
    earlier, is_followed, errors = cv2.calcOpticalFlowPyrLK(
        difference.after, difference.aligned, places, places.copy(), winSize=(9, 9), maxLevel=2, criteria=_STOP
    )
    found["point_place"] = places / scale
    found["point_shift"] = (places - earlier) * is_followed / scale
    found["point_change"] = difference.own_change[rows, columns]
    found["point_error"] = np.where(is_followed, np.minimum(errors, _LOST_ERROR), _LOST_ERROR)[:, 0]
    return found


class _Difference(NamedTuple):
    after: Pixels
    aligned: Pixels  # the picture before, with the camera's move undone
    change: Floats  # by cell, and like the next two as in MOTION
    own_change: Floats
    moving: Floats

    @classmethod
    def between(cls, before: Pixels, after: Pixels, camera: Floats) -> Self:
        aligned = after.copy()  # what the camera had not seen yet counts as unchanged
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cv2.warpAffine(before, camera, after.shape[::-1], aligned, flags, cv2.BORDER_TRANSPARENT)
        change = _change_by_cell(before, after)
        own_change = np.minimum(_change_by_cell(aligned, after), _OVERLAY_GAIN * change)
        moving = np.clip(own_change - (_NOISE_LEVELS + _NOISE_SHARE * own_change.mean()), 0, _MOST_LEVELS)
        return cls(after, aligned, change, own_change, moving)


def grey_of(frame: Frame) -> Steps[Pixels]:
    """At twice SIDE, unless the frame came with a coarse copy.

    It stays with the frame, which is soon the earlier one of another pair.
    """
    if frame.grey is None:
        samples = yield from call(frame_samples, frame)
        scale = SIDE / max(samples.luma.shape)
        height, width = (max(round(side * scale), _LEAST_SIDE) for side in samples.luma.shape)
        grey = yield from call(small_copy, samples[:1], (2 * width, 2 * height))
        in_bytes = cv2.convertScaleAbs(grey[..., 0], alpha=1 / (1 << samples.bits - 8))
        frame.grey = np.ascontiguousarray(samples.orientation.apply(np.asarray(in_bytes)))
    return frame.grey


def coarse(grey: Pixels) -> Pixels:
    """At SIDE, from a picture of that size or twice that."""
    return _halved(grey) if max(grey.shape) > SIDE else grey


def _halved(grey: Pixels) -> Pixels:
    return np.asarray(cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


def _doubled(camera: Floats) -> Floats:
    """The same map, for pictures of twice the size."""
    turn, shift = camera[:, :2], camera[:, 2]
    return np.column_stack([turn, 2 * shift + 0.5 * (1 - turn.sum(1))])


def _camera_move(before: Pixels, after: Pixels) -> tuple[Floats, float]:
    """The affine map from `after` to `before` that most of a grid agrees on, and the grid's median error."""
    small_before, small_after = _halved(before), _halved(after)
    grid = _grid(small_after.shape)
    earlier, is_followed, _ = cv2.calcOpticalFlowPyrLK(
        small_after, small_before, grid, grid.copy(), winSize=(15, 15), maxLevel=2, criteria=_STOP, minEigThreshold=2e-4
    )
    now, then = (2 * points[is_followed[:, 0] > 0] + 0.5 for points in (grid, earlier))
    if len(now) < _FEWEST_BACKGROUND_POINTS:
        return np.eye(2, 3), 0.0
    camera, _ = cv2.estimateAffine2D(now, then, method=cv2.LMEDS, maxIters=60, refineIters=3)
    if camera is None or not np.isfinite(camera).all():
        return np.eye(2, 3), 0.0
    errors = np.linalg.norm(now @ camera[:, :2].T + camera[:, 2] - then, axis=1)
    return np.asarray(camera, float), float(np.median(errors))


@cache
def _grid(shape: tuple[int, int]) -> Floats:
    across, down = (np.linspace(0.06, 0.94, count) for count in _CAMERA_GRID)
    return (np.stack(np.meshgrid(across, down), 2).reshape(-1, 2) * shape[::-1]).astype(np.float32)


def _change_by_cell(one: Pixels, other: Pixels) -> Floats:
    difference = cv2.absdiff(one, other)
    return cv2.resize(difference, None, fx=1 / _CELL, fy=1 / _CELL, interpolation=cv2.INTER_AREA).astype(np.float32)


def _spread_over(weights: Floats) -> tuple[np.ndarray, ...]:
    """The rows and columns of POINTS cells, which lie at even steps of the weights' running sum."""
    running = np.cumsum(weights)
    cells = np.searchsorted(running, (np.arange(POINTS) + 0.5) * running[-1] / POINTS)
    return np.unravel_index(cells, weights.shape)
