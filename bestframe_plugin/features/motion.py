"""How the camera moved since the frame before, and where and how the rest of the picture moved against it.

Points are spread over whatever has changed, and then followed. So a small, far subject gets as many as a near one.
"""

from functools import cache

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
_CAMERA_GRID = (8, 7)
_FEWEST_BACKGROUND_POINTS = 6
_OVERLAY_GAIN = 3  # a logo that stays in place seems to move once a pan is undone, but has hardly changed
_NOISE_LEVELS, _NOISE_SHARE = 2.0, 2.5  # a cell moves if it changes by more than these, plus so many times the mean
_MOST_LEVELS = 25.0  # so that a bright ball does not draw all the points
_LOST_ERROR = 60
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.03)


class _Motion(Extractor):
    name, version, is_light, dtype = "motion", "1", True, MOTION

    def __init__(self, lookback: int) -> None:
        self.lookback = lookback

    def __call__(self, batch: FrameBatch) -> Records:
        if batch.earlier is None:
            return np.zeros(1, MOTION)
        before, after = batch.run(map(grey_of, [*batch.earlier.frames, *batch.frames]))
        return motion_between(before, after)


def motion_extractor(rate: float) -> Extractor:
    """It compares about 30 frames a second: those whose numbers its `lookback` divides."""
    return _with_lookback(max(round(rate / _USUAL_RATE), 1))


_with_lookback = cache(_Motion)


def motion_between(before: Pixels, after: Pixels) -> Records:
    """One record, from two grey pictures."""
    found = np.zeros(1, MOTION)
    if before.shape != after.shape:
        return found
    camera, found["camera_error"] = _camera_move(before, after)
    centre = np.array(after.shape[::-1]) / 2
    found["camera_shift"] = centre - camera[:, :2] @ centre - camera[:, 2]
    found["camera_zoom"] = 1 - np.trace(camera) / 2

    aligned = after.copy()  # what the camera had not seen yet counts as unchanged
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    cv2.warpAffine(before, camera, after.shape[::-1], aligned, flags, cv2.BORDER_TRANSPARENT)
    change = _change_by_cell(before, after)
    own_change = np.minimum(_change_by_cell(aligned, after), _OVERLAY_GAIN * change)
    moving = np.clip(own_change - (_NOISE_LEVELS + _NOISE_SHARE * own_change.mean()), 0, _MOST_LEVELS)
    found["change"] = change.mean()
    found["own_change"] = own_change.mean()
    found["moving"] = moving.mean()
    if not moving.any():
        return found

    rows, columns = _spread_over(moving)
    places = (np.column_stack([columns, rows]) * _CELL + (_CELL - 1) / 2).astype(np.float32)
    earlier, is_followed, errors = cv2.calcOpticalFlowPyrLK(
        after, aligned, places, places.copy(), winSize=(9, 9), maxLevel=2, criteria=_STOP
    )
    found["point_place"] = places
    found["point_shift"] = (places - earlier) * is_followed
    found["point_change"] = own_change[rows, columns]
    found["point_error"] = np.where(is_followed, np.minimum(errors, _LOST_ERROR), _LOST_ERROR)[:, 0]
    return found


def grey_of(frame: Frame) -> Steps[Pixels]:
    """It stays with the frame, which is soon the earlier one of another pair."""
    if frame.grey is None:
        samples = yield from call(frame_samples, frame)
        scale = SIDE / max(samples.luma.shape)
        height, width = (max(round(side * scale), _LEAST_SIDE) for side in samples.luma.shape)
        double = yield from call(small_copy, samples[:1], (2 * width, 2 * height))
        halved = cv2.resize(double, (width, height), interpolation=cv2.INTER_AREA)
        in_bytes = cv2.convertScaleAbs(halved, alpha=1 / (1 << samples.bits - 8))
        frame.grey = np.ascontiguousarray(samples.orientation.apply(np.asarray(in_bytes)))
    return frame.grey


def _camera_move(before: Pixels, after: Pixels) -> tuple[Floats, float]:
    """The affine map from `after` to `before` that most of a grid agrees on, and the grid's median error."""
    small_before, small_after = (
        cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for grey in (before, after)
    )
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
