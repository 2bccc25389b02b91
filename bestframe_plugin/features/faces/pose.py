"""Pose normalisation: a face resampled so that its position, size and tilt are always the same."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Pixels, Records
from bestframe_plugin.features.extractor import fetched
from bestframe_plugin.features.faces.measure import KEY_POINTS
from bestframe_plugin.steps import Steps, call

SIDE = 240
"""Half that of Fiss et al., since few videos hold a face with more detail than this."""

# Where the points that no expression moves are put, as x + iy.
_TEMPLATE = {
    "left_eye_outer": 65 + 100j,
    "left_eye_inner": 98 + 101j,
    "right_eye_inner": 142 + 101j,
    "right_eye_outer": 175 + 100j,
    "bridge": 120 + 95j,
    "nose_base": 120 + 152j,
}


class Portrait(NamedTuple):
    rgb: Pixels  # (SIDE, SIDE, 3) uint8
    points: dict[str, complex]  # KEY_POINTS in it, as x + iy


def normalise_pose(rgb: Pixels, face: Records) -> Steps[Portrait]:
    """The FACE row's face, by the similarity transform that best fits its steady points to the template."""
    points = dict(zip(KEY_POINTS, face["points"] @ (rgb.shape[1], 1j * rgb.shape[0]), strict=True))
    turn, shift = similarity([points[name] for name in _TEMPLATE], list(_TEMPLATE.values()))
    placed = {name: complex(turn * point + shift) for name, point in points.items()}
    crop = yield from call(resample, rgb, turn, shift, SIDE)
    return Portrait((yield from call(fetched, crop)), placed)


def similarity(points: Sequence[complex], template: Sequence[complex]) -> tuple[complex, complex]:
    """The factor and the shift that bring the points closest to the template's."""
    own, wanted = np.array(points), np.array(template)
    turn = np.vdot(own - own.mean(), wanted - wanted.mean()) / (len(own) * own.var())
    return turn, wanted.mean() - turn * own.mean()


def resample(rgb: Pixels, turn: complex, shift: complex, side: int) -> Pixels:
    halvings, matrix = resampling(turn, shift)
    for _ in range(halvings):
        rgb = np.asarray(cv2.pyrDown(rgb))
    return np.asarray(cv2.warpAffine(rgb, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE))


def resampling(turn: complex, shift: complex) -> tuple[int, Floats]:
    """How often to halve a picture, so that fine lines do not alias, and the 2 x 3 map from that to the crop."""
    halvings = 0
    while abs(turn) < 0.5:
        halvings, turn = halvings + 1, 2 * turn
    return halvings, np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
