"""Landmarks: the face mesh, and the iris model's eyelids. The mesh alone barely sees a blink."""

from typing import NamedTuple

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.features.faces.detect import Detection
from bestframe_plugin.features.onnx import OnnxNetwork
from bestframe_plugin.steps import Steps, call

# Mesh points of each eye's corners, from the picture's left to its right.
EYE_CORNERS = ((33, 133), (362, 263))
EYE_SHARE = 0.29  # an eye's usual width, in spans between the outer corners
_LIDS = ((159, 145), (386, 374))
_ESTIMATE_GAIN, _ESTIMATE_OFFSET = 0.645, 0.053  # the line that best gives the iris model's gap, in small open eyes
MESH_SIDE, _MESH_MARGIN = 192, 1.5
EYE_SIDE, _EYE_MARGIN = 64, 2.3


class Eye(NamedTuple):
    """`gap` is between the lids, in image pixels. `gaze` is the iris's offset to the right, in eye widths."""

    gap: float
    gaze: float


class Landmarks(NamedTuple):
    points: Floats  # (468, 3): x, y and depth, in image pixels
    crop: Pixels  # (192, 192, 3) uint8: the face with its eyes level


def shows_face(mesh: OnnxNetwork, rgb: Pixels, face: Detection) -> Steps[bool]:
    _, presence, _ = yield from call(mesh_points, mesh, rgb, _face_map(face))
    return presence >= 0


def find_landmarks(mesh: OnnxNetwork, rgb: Pixels, face: Detection) -> Steps[Landmarks | None]:
    """None where the mesh finds no face in the detected box."""
    local, presence, crop = yield from call(mesh_points, mesh, rgb, to_image := _face_map(face))
    if presence < 0:
        return None
    depth = local[:, 2] * face.width * _MESH_MARGIN / MESH_SIDE
    points = np.column_stack([local[:, :2] @ to_image[:, :2].T + to_image[:, 2], depth])
    return Landmarks(points, crop)


def mesh_points(mesh: OnnxNetwork, rgb: Pixels, to_image: Floats) -> tuple[Floats, float, Pixels]:
    """The (468, 3) points in the crop, the logit that it shows a face, and the crop."""
    crop = _crop(rgb, to_image, MESH_SIDE)
    flat, presence = mesh(crop[np.newaxis])
    return flat.reshape(-1, 3), presence.item(), crop


def eye_points(iris: OnnxNetwork, rgb: Pixels, left: Floats, right: Floats) -> list[Floats]:
    """Both eyes' contours and pupils. The model knows one eye only, so the other is shown to it mirrored."""
    return iris(np.stack([_crop(rgb, left, EYE_SIDE), cv2.flip(_crop(rgb, right, EYE_SIDE), 1)]))


def estimate_eyes(points: Floats) -> tuple[Eye, Eye]:
    """From the mesh alone, for eyes that are known to be open or are too small to judge."""
    width = EYE_SHARE * np.linalg.norm(points[263] - points[33])
    gaps = (np.linalg.norm(points[upper] - points[lower]) for upper, lower in _LIDS)
    left, right = (Eye(float(_ESTIMATE_GAIN * gap + _ESTIMATE_OFFSET * width), 0.0) for gap in gaps)
    return left, right


def measure_eyes(iris: OnnxNetwork, rgb: Pixels, points: Floats) -> Steps[tuple[Eye, Eye]]:
    (left, left_span), (right, right_span) = (_eye_map(points[list(corners)]) for corners in EYE_CORNERS)
    found = yield from call(eye_points, iris, rgb, left, right)
    contours, pupils = (output.reshape(2, -1, 3) for output in found)
    gaps = (contours[:, 3:6, 1] - contours[:, 11:14, 1]).mean(1)  # the middle of the lower lid, and of the upper
    first, last = contours[:, 0, 0], contours[:, 8, 0]
    gazes = (pupils[:, 0, 0] - (first + last) / 2) / np.maximum(last - first, 1)
    left_gap, right_gap = (gaps.clip(0) * (left_span, right_span) / EYE_SIDE).tolist()
    return Eye(left_gap, float(gazes[0])), Eye(right_gap, -float(gazes[1]))


def _face_map(face: Detection) -> Floats:
    return _square_map(face.centre, face.width * _MESH_MARGIN, face.roll, MESH_SIDE)


def _eye_map(corners: Floats) -> tuple[Floats, float]:
    """That of the level crop, and its side in the image's pixels."""
    across = corners[1] - corners[0]
    span = float(np.linalg.norm(across)) * _EYE_MARGIN
    return _square_map(corners[:, :2].mean(0), span, float(np.arctan2(across[1], across[0])), EYE_SIDE), span


def _square_map(centre: Floats, span: float, roll: float, side: int) -> Floats:
    """The 2 x 3 map from the pixels of a turned square to the image's."""
    turn = span / side * np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
    return np.column_stack([turn, centre - turn @ (side / 2, side / 2)])


def _crop(rgb: Pixels, to_image: Floats, side: int) -> Pixels:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(rgb, to_image, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE))
