"""Landmarks: the face mesh, and the iris model's eyelids. The mesh alone barely sees a blink."""

from typing import NamedTuple

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.features.faces.detect import Detection
from bestframe_plugin.features.onnx import OnnxNetwork

# Mesh points of each eye's corners, from the picture's left to its right.
EYE_CORNERS = ((33, 133), (362, 263))
_MESH_SIDE, _MESH_MARGIN = 192, 1.5
_EYE_SIDE, _EYE_MARGIN = 64, 2.3


class Eye(NamedTuple):
    """`gap` is between the lids, in image pixels. `gaze` is the iris's offset to the right, in eye widths."""

    gap: float
    gaze: float


class Landmarks(NamedTuple):
    points: Floats  # (468, 3): x, y and depth, in image pixels
    eyes: tuple[Eye, Eye]
    crop: Pixels  # (192, 192, 3) uint8: the face with its eyes level


def shows_face(mesh: OnnxNetwork, rgb: Pixels, face: Detection) -> bool:
    crop, _ = _crop(rgb, face.centre, face.width * _MESH_MARGIN, face.roll, _MESH_SIDE)
    return bool(mesh(crop[np.newaxis])[1].item() >= 0)


def find_landmarks(mesh: OnnxNetwork, iris: OnnxNetwork, rgb: Pixels, face: Detection) -> Landmarks | None:
    """None where the mesh finds no face in the detected box."""
    crop, to_image = _crop(rgb, face.centre, face.width * _MESH_MARGIN, face.roll, _MESH_SIDE)
    flat, presence = mesh(crop[np.newaxis])
    if presence.item() < 0:
        return None
    local = flat.reshape(-1, 3)
    depth = local[:, 2] * face.width * _MESH_MARGIN / _MESH_SIDE
    points = np.column_stack([local[:, :2] @ to_image[:, :2].T + to_image[:, 2], depth])
    return Landmarks(points, _measure_eyes(iris, rgb, points), crop)


def _measure_eyes(iris: OnnxNetwork, rgb: Pixels, points: Floats) -> tuple[Eye, Eye]:
    """The model knows one eye only, so the other is shown to it mirrored."""
    (left, left_span), (right, right_span) = (_eye_crop(rgb, points[list(corners)]) for corners in EYE_CORNERS)
    contours, pupils = (output.reshape(2, -1, 3) for output in iris(np.stack([left, cv2.flip(right, 1)])))
    gaps = (contours[:, 3:6, 1] - contours[:, 11:14, 1]).mean(1)  # the middle of the lower lid, and of the upper
    first, last = contours[:, 0, 0], contours[:, 8, 0]
    gazes = (pupils[:, 0, 0] - (first + last) / 2) / np.maximum(last - first, 1)
    left_gap, right_gap = (gaps.clip(0) * (left_span, right_span) / _EYE_SIDE).tolist()
    return Eye(left_gap, float(gazes[0])), Eye(right_gap, -float(gazes[1]))


def _eye_crop(rgb: Pixels, corners: Floats) -> tuple[Pixels, float]:
    """The level crop, and its side in the image's pixels."""
    across = corners[1] - corners[0]
    span = float(np.linalg.norm(across)) * _EYE_MARGIN
    return _crop(rgb, corners[:, :2].mean(0), span, float(np.arctan2(across[1], across[0])), _EYE_SIDE)[0], span


def _crop(rgb: Pixels, centre: Floats, span: float, roll: float, side: int) -> tuple[Pixels, Floats]:
    """A turned square of the image, and the 2 x 3 map from its pixels back to the image's."""
    turn = span / side * np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
    to_image = np.column_stack([turn, centre - turn @ (side / 2, side / 2)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(
        cv2.warpAffine(rgb, to_image, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    ), to_image
