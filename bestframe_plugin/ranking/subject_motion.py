"""The moving points as the peak network sees them: at a steady rate, around the subject, and in units of its size."""

from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bestframe_plugin.arrays import Floats, Ints, Mask, Records
from bestframe_plugin.features.motion import SIDE
from bestframe_plugin.features.onsets import STEPS_PER_SECOND

_SHORTEST_INTERVAL_SECONDS = 1 / 120
_REPEAT_REACH = 3  # frames to each side
_REPEAT_CHANGE, _REPEAT_MOVING = 0.5, 0.08  # shares of the most on both sides, under which a frame only repeats
_CENTRE_STEPS, _DENSITY_STEPS, _SIZE_STEPS, _LEVEL_STEPS = 2.5, 8.0, 10.0, 15.0  # spreads of the filters in time
_CELLS, _CELL_SPREAD = np.linspace(0, 1, 16, dtype=np.float32), 0.06  # these and the sizes are shares of the long side
_FIRST_SIZE, _LEAST_SIZE = 0.08, 0.005
_SIZE_SHARE = 0.9  # of the points' mean distance from the centre
_ROUNDS = 3
_LOUDEST_WINDOW = 2 * STEPS_PER_SECOND + 1


class SubjectMotion(NamedTuple):
    """The network's inputs, with a row for each step. Lengths are in the subject's sizes, and times in seconds."""

    place: Floats  # (steps, points, 2)
    velocity: Floats  # (steps, points, 2)
    weight: Floats  # (steps, points): near 1 on the subject, and near 0 far from it
    trust: Floats  # (steps, points, 2): how much each point changed, and how badly it was followed
    speeds: Floats  # (steps, 5): of the camera, of the subject's centre in the picture, and of the zoom
    levels: Floats  # (steps, 8), each about -2 to 2
    onsets: Floats  # (steps, 1): of the sound

    @classmethod
    def of(cls, motion: Records, seconds: Floats, intervals: Floats, step_seconds: Floats, onsets: Floats) -> Self:
        """Each step takes the nearest of the records, whose frames lie `intervals` after those compared with them."""
        is_new = ~_are_repeats(motion)
        motion, seconds = motion[is_new], seconds[is_new]
        follows_repeat = np.diff(np.flatnonzero(is_new), prepend=-1) > 1
        intervals = np.where(follows_repeat, np.diff(seconds, prepend=0), intervals[is_new])
        rows = nearest_rows(seconds, step_seconds)
        motion = motion[rows]
        per_second = 1 / np.maximum(intervals[rows, None], _SHORTEST_INTERVAL_SECONDS)

        places = motion["point_place"].astype(np.float32) / SIDE
        presence = np.sqrt(np.minimum(motion["moving"], 1)) + 1e-6
        centre, size, weight = _subject(places, presence)
        weight *= motion["moving"][:, None] > 0
        scale = per_second / SIDE / size
        drift = np.gradient(centre, axis=0) * STEPS_PER_SECOND / size
        zoom = 10 * motion["camera_zoom"][:, None] * per_second
        found = (
            (places - centre[:, None]) / size[:, None],
            motion["point_shift"] * scale[:, None],
            weight,
            np.stack([motion["point_change"] / 30, motion["point_error"] / 20], 2),
            np.hstack([motion["camera_shift"] * scale, drift, zoom]),
            _levels(motion, size[:, 0], weight, (centre - _smoothed(centre, presence, _LEVEL_STEPS))[:, 1]),
            onsets[:, None],
        )
        return cls(*(np.asarray(part, np.float32) for part in found))

    def take(self, steps: Ints) -> Self:
        """Steps beyond an end repeat the one at that end."""
        return type(self)(*(part[np.clip(steps, 0, len(part) - 1)] for part in self))


def nearest_rows(seconds: Floats, times: Floats) -> Ints:
    return np.asarray(np.rint(np.interp(times, seconds, np.arange(len(seconds)))), int)


def _are_repeats(motion: Records) -> Mask:
    """Changes of frame rate and some slow motion show a frame twice, which is no pause in the action."""

    def most_on_both_sides(values: Floats) -> Floats:
        windows = sliding_window_view(np.pad(values, _REPEAT_REACH), 2 * _REPEAT_REACH + 1)
        return np.asarray(np.minimum(windows[:, :_REPEAT_REACH].max(1), windows[:, -_REPEAT_REACH:].max(1)))

    is_unchanged = motion["change"] < _REPEAT_CHANGE * most_on_both_sides(motion["change"])
    return np.asarray(is_unchanged & (motion["moving"] < _REPEAT_MOVING * most_on_both_sides(motion["moving"])))


def _subject(places: Floats, presence: Floats) -> tuple[Floats, Floats, Floats]:
    """The centre and size of whoever moves most, and how far each point belongs to them."""
    centre = _densest(places, presence)
    size = np.full((len(places), 1), _FIRST_SIZE)
    for _ in range(_ROUNDS):
        distances = np.linalg.norm(places - centre[:, None], axis=2)
        weight = _belonging(distances, size)
        shares = weight / weight.sum(1, keepdims=True)
        trust = presence * weight.mean(1)
        spread = _SIZE_SHARE * (shares * distances).sum(1, keepdims=True) + _LEAST_SIZE
        size = np.exp(_smoothed(np.log(spread), trust, _SIZE_STEPS))
        centre = _smoothed((shares[:, None] @ places)[:, 0], trust, _CENTRE_STEPS)
    return centre, size, _belonging(np.linalg.norm(places - centre[:, None], axis=2), size)


def _densest(places: Floats, presence: Floats) -> Floats:
    """Where most points lie in the steps around. Among several players, that is the one who acts."""
    nearness = np.exp(-0.5 * np.square((places[..., None] - _CELLS) / _CELL_SPREAD))
    density = nearness[:, :, 0].swapaxes(1, 2) @ nearness[:, :, 1]
    best = _smoothed(density.reshape(len(places), -1), presence, _DENSITY_STEPS).argmax(1)
    return np.asarray(_CELLS[np.column_stack(np.unravel_index(best, density.shape[1:]))])


def _belonging(distances: Floats, size: Floats) -> Floats:
    return np.asarray(1 / (1 + np.square(np.square(distances / (2 * size)))) + 1e-4)


def _levels(motion: Records, size: Floats, weight: Floats, sinking: Floats) -> Floats:
    moving = np.log(motion["moving"] + 0.003)
    most_moving = cv2.dilate(moving[:, None], np.ones((_LOUDEST_WINDOW, 1), np.uint8))[:, 0]
    own_change = np.log(motion["own_change"] + 0.3)
    return np.column_stack(
        [
            moving / 2 + 1.5,
            (moving - most_moving) / 1.5,
            np.log(size) + 2.5,
            3 * weight.mean(1) - 2,
            np.log(motion["camera_error"] + 0.05) / 2 + 0.5,
            own_change,
            np.log(motion["change"] + 0.3) - own_change,
            2 * sinking / size,
        ]
    )


def _smoothed(columns: Floats, weights: Floats, spread_steps: float) -> Floats:
    """A weighted mean under a Gaussian in time."""
    kernel = cv2.getGaussianKernel(int(6 * spread_steps) | 1, spread_steps)
    weighted = np.column_stack([columns * weights[:, None], weights]).astype(float)
    sums = cv2.filter2D(weighted, -1, kernel, borderType=cv2.BORDER_CONSTANT)
    return np.asarray(sums[:, :-1] / (sums[:, -1:] + 1e-12))
