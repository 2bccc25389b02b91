"""Pose normalisation: a face resampled so that its position, size and tilt are always the same."""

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
    steady, template = np.array([points[name] for name in _TEMPLATE]), np.array(list(_TEMPLATE.values()))
    turn = np.vdot(steady - steady.mean(), template - template.mean()) / (len(steady) * steady.var())
    shift = template.mean() - turn * steady.mean()
    placed = {name: complex(turn * point + shift) for name, point in points.items()}
    while abs(turn) < 0.5:  # or fine lines would alias
        rgb, turn = np.asarray(cv2.pyrDown(rgb)), 2 * turn
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    return Portrait(np.asarray(cv2.warpAffine(rgb, matrix, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)), placed)
