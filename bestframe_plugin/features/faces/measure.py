"""The prominent faces of one picture, as numbers.

No state is kept between pictures. A frame's numbers would otherwise depend on which frames were looked at before it,
and the sparse search would part from the dense pass.
"""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from bestframe_plugin import assets
from bestframe_plugin.arrays import Floats, Pixels, Records
from bestframe_plugin.features.backends import FACE_FEATURES, READOUTS
from bestframe_plugin.features.extractor import Frame, pixels_of
from bestframe_plugin.features.faces.detect import Detection, close_up_steps, detection_steps
from bestframe_plugin.features.faces.landmarks import (
    EYE_SHARE,
    Eye,
    estimate_eyes,
    find_landmarks,
    measure_eyes,
    shows_face,
)
from bestframe_plugin.features.onnx import OnnxNetwork
from bestframe_plugin.steps import Steps, call, run
from bestframe_plugin.video.pictures.picture import Image

KEY_POINTS = {
    "left_eye_outer": 33,  # left and right are the picture's
    "left_eye_inner": 133,
    "right_eye_inner": 362,
    "right_eye_outer": 263,
    "bridge": 168,
    "nose_base": 2,
    "left_brow": 105,
    "right_brow": 334,
    "mouth_left": 61,
    "mouth_right": 291,
    "upper_lip": 0,
    "lower_lip": 17,
}
"""The mesh points that are kept, which are enough to normalise a face's pose later."""


CROP_SIDE, APPEARANCE_SIDE = 128, 6
FACE_IN_CROP, MIDDLE_OF_CROP = slice(14, 178), slice(40, 152)

FACE = np.dtype(
    [
        ("centre", "<f4", 2),  # shares of the picture's width and height
        ("size", "<f4"),  # the box's side, over that of a square with the picture's area
        ("pixels", "<f4"),  # the box's side in the pixels that were measured
        ("inside", "<f4"),  # share of the landmarks that lie in the picture
        ("eyes", "<f4"),  # gap between the lids, in eye widths: about 0.3 open and under 0.15 shut
        ("uneven_eyes", "<f4"),
        ("gaze", "<f4"),  # how far the eyes look aside from the camera
        ("brows", "<f4"),  # this and the next three are in spans between the eyes' outer corners
        ("mouth_open", "<f4"),
        ("mouth_width", "<f4"),
        ("smile", "<f4"),  # how far the mouth's corners lie above the middle of the upper lip
        ("yaw", "<f4"),  # radians
        ("pitch", "<f4"),
        ("roll", "<f4"),
        ("sharpness", "<f4"),  # log of fine detail over contrast
        ("brightness", "<f4"),
        ("appearance", "u1", 108),  # a 6 x 6 colour picture of the head, to tell people apart
        ("points", "<f4", (len(KEY_POINTS), 2)),  # shares of the picture's width and height
        ("tracked", "?"),  # whether it was looked for only where an earlier frame had it
        ("features", "<f4", FACE_FEATURES),  # the face-quality network's last hidden layer
        *((name, "<f4") for name in READOUTS),
    ]
)
NO_FACES = np.empty(0, FACE)

_MOST_FACES = 16
_PROMINENT_SHARE = 0.4  # of the largest face's width; smaller ones are bystanders
_SMALLEST_SHARE = 0.025  # of the picture's long side
_WANTED_PIXELS = 90  # a face narrower than this is measured in a larger copy, so that its lids can be seen
_CLOSE_SIDE = 1920
_HIDDEN_EYE_YAW = 0.5  # radians; past this the far eye is partly behind the nose


class Look(NamedTuple):
    """What is taken from the pixels of a level face. The first three are of the grey levels in its middle."""

    mean: float
    spread: float
    detail: float  # the spread of the Laplacian
    appearance: Pixels
    crop: Pixels  # for the face-quality network


class Located(NamedTuple):
    """A face with its mesh, before its eyes are looked at."""

    source: Pixels  # the copy of the picture in whose pixels the rest is given
    box: Detection
    points: Floats
    look: Look

    @property
    def size(self) -> float:
        """As in FACE."""
        return float(self.box.width / np.sqrt(self.source.shape[0] * self.source.shape[1]))


class FaceFinder:
    """Safe to call from several threads."""

    def __init__(self, folder: Path) -> None:
        self._detector, self._mesh, self._iris = (
            OnnxNetwork(folder / name) for name in (assets.DETECTOR, assets.MESH, assets.IRIS)
        )

    def find(self, image: Image, rgb: Pixels) -> tuple[Records, Pixels]:
        """A FACE row and a level crop for each prominent face, largest first. `rgb` is a small copy of `image`."""
        located = run(self.locate(Frame(image, ()), rgb))
        faces = np.concatenate([NO_FACES, *(run(self.measure(face, True)) for face in located)])
        return faces, np.array([face.look.crop for face in located], np.uint8).reshape(-1, CROP_SIDE, CROP_SIDE, 3)

    def measure(self, face: Located, with_iris: bool) -> Steps[Records]:
        """Its FACE row, but for what the face-quality network fills in."""
        if with_iris:
            return _measure(face, (yield from measure_eyes(self._iris, face.source, face.points)))
        return _measure(face, estimate_eyes(face.points))

    def locate(
        self, frame: Frame, rgb: Pixels, near: Records | None = None, *, is_close_up: bool = False
    ) -> Steps[list[Located]]:
        """The prominent faces, largest first. Given those of nearly the same picture, it looks only there."""
        small_side, located = max(rgb.shape[:2]), []
        least_width, close = _SMALLEST_SHARE * small_side, None
        if near is None:
            places = yield from detection_steps(self._detector, rgb, partial(shows_face, self._mesh, rgb))
            if is_close_up and not places:
                places = yield from close_up_steps(self._detector, rgb)
        else:
            size = np.array(rgb.shape[1::-1])
            places = [Detection(f["centre"] * size, f["size"] * np.sqrt(size.prod()), f["roll"]) for f in near]
        for face in places[:_MOST_FACES]:
            if face.width < least_width:
                break
            source = rgb
            if face.width < _WANTED_PIXELS and max(frame.image.size) > small_side:
                source = close = (yield from call(pixels_of, frame, _CLOSE_SIDE)) if close is None else close
            scale = max(source.shape[:2]) / small_side
            scaled = Detection(face.centre * scale, face.width * scale, face.roll)
            if landmarks := (yield from find_landmarks(self._mesh, source, scaled)):
                look = yield from call(look_of, landmarks.crop)
                located.append(Located(source, scaled, landmarks.points, look))
                least_width = max(least_width, _PROMINENT_SHARE * face.width)
        return located


def look_of(crop: Pixels) -> Look:
    grey = cv2.cvtColor(crop[MIDDLE_OF_CROP, MIDDLE_OF_CROP], cv2.COLOR_RGB2GRAY)
    mean, spread = (value.item() for value in cv2.meanStdDev(grey))
    detail = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1].item()
    appearance = cv2.resize(crop, (APPEARANCE_SIDE, APPEARANCE_SIDE), interpolation=cv2.INTER_AREA)
    smaller = cv2.resize(crop[FACE_IN_CROP, FACE_IN_CROP], (CROP_SIDE, CROP_SIDE))
    return Look(mean, spread, detail, np.asarray(appearance), np.asarray(smaller))


def _measure(located: Located, eyes: tuple[Eye, Eye]) -> Records:
    source, face, points, look = located
    picture_size = np.array(source.shape[1::-1])
    left, right = eyes
    # The head's own axes, so that turning it does not read as a change of expression.
    across = points[263] - points[33]
    span = float(np.linalg.norm(across))
    across /= span
    down = points[2] - points[10]  # forehead to the base of the nose: neither moves with the jaw
    down -= across * (down @ across)
    down /= np.linalg.norm(down)
    x, y = points @ across / span, points @ down / span
    yaw = float(np.arcsin(across[2]))
    gaps = np.array([left.gap, right.gap]) / (EYE_SHARE * span)
    turned = abs(yaw) > _HIDDEN_EYE_YAW

    row = np.zeros(1, FACE)
    row["centre"] = face.centre / picture_size
    row["size"] = located.size
    row["pixels"] = face.width
    row["inside"] = ((points[:, :2] >= 0) & (points[:, :2] < picture_size)).all(1).mean()
    row["eyes"] = gaps[int(yaw < 0)] if turned else gaps.mean()
    row["uneven_eyes"] = 0 if turned else abs(gaps[0] - gaps[1])
    row["gaze"] = (left.gaze + right.gaze) / 2
    row["brows"] = y[[33, 133, 362, 263]].mean() - y[[105, 334]].mean()
    row["mouth_open"] = y[14] - y[13]
    row["mouth_width"] = x[291] - x[61]
    row["smile"] = y[13] - y[[61, 291]].mean()
    row["yaw"], row["pitch"], row["roll"] = yaw, np.arcsin(down[2]), np.arctan2(across[1], across[0])
    row["sharpness"] = np.log((look.detail + 0.1) / (look.spread + 5))
    row["brightness"] = look.mean / 255
    row["appearance"] = look.appearance.ravel()
    row["points"] = points[list(KEY_POINTS.values()), :2] / picture_size
    return row
