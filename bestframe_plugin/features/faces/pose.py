"""Pose normalisation: a face resampled so that its position, size and tilt are always the same."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from bestframe_plugin.arrays import Pixels, Records
from bestframe_plugin.features.faces.measure import KEY_POINTS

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


def normalise_pose(rgb: Pixels, face: Records) -> Portrait:
    """The FACE row's face, by the similarity transform that best fits its steady points to the template."""
    points = dict(zip(KEY_POINTS, face["points"] @ (rgb.shape[1], 1j * rgb.shape[0]), strict=True))
    turn, shift = similarity([points[name] for name in _TEMPLATE], list(_TEMPLATE.values()))
    placed = {name: complex(turn * point + shift) for name, point in points.items()}
    return Portrait(resample(rgb, turn, shift, SIDE), placed)


def similarity(points: Sequence[complex], template: Sequence[complex]) -> tuple[complex, complex]:
    """The factor and the shift that bring the points closest to the template's."""
    own, wanted = np.array(points), np.array(template)
    turn = np.vdot(own - own.mean(), wanted - wanted.mean()) / (len(own) * own.var())
    return turn, wanted.mean() - turn * own.mean()


def resample(rgb: Pixels, turn: complex, shift: complex, side: int) -> Pixels:
    while abs(turn) < 0.5:  # or fine lines would alias
        rgb, turn = np.asarray(cv2.pyrDown(rgb)), 2 * turn
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    return np.asarray(cv2.warpAffine(rgb, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE))
